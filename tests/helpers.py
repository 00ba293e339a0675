import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def bowl(point):
    return (point["x"] - 0.3) ** 2 + (point["y"] - 0.6) ** 2


def drive(optimizer, objective, n):
    """Ask and tell `n` times; return the points."""
    points = []
    for _ in range(n):
        points.append(optimizer.ask())
        optimizer.tell(points[-1], objective(points[-1]))
    return points


def coordinates(points):
    return np.array([list(point.values()) for point in points])


def in_fresh_process(subject, expression):
    """Unpickle `subject` in another process, and return the expression's value there."""
    code = (
        "import pickle, sys; from tests.helpers import *; subject = pickle.load(sys.stdin.buffer);"
        f"pickle.dump({expression}, sys.stdout.buffer)"
    )
    options = {"input": pickle.dumps(subject), "stdout": subprocess.PIPE, "cwd": ROOT}
    return pickle.loads(subprocess.run([sys.executable, "-c", code], check=True, **options).stdout)
