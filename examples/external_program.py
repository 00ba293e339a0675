"""Optimise an external program that sometimes hangs. Stop it at any time; run it again to resume.

Without --calls, it shows that: it stops after 12 evaluations, and resumes up to 25.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from sk_egonn import minimize

SPACE = {"width": (0.5, 3.0), "height": (0.5, 3.0)}
# A stand-in for your solver: the sheet metal in an open box of volume 4. Tall, thin boxes hang it.
SOLVER = """
import sys, time
width, height = map(float, sys.argv[1:])
time.sleep(60 if height > 3 * width else 0)
print(2 * width * height + 4 / height + 8 / width)
"""


def evaluate(design):
    command = [sys.executable, "-c", SOLVER, repr(design["width"]), repr(design["height"])]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=2, check=True)
    except subprocess.TimeoutExpired:
        return None  # an expected failure; any other error is recorded with its message
    return float(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int)
    parser.add_argument("--storage", type=Path, default=Path("out/box.db"))
    args = parser.parse_args()
    args.storage.parent.mkdir(parents=True, exist_ok=True)
    for n_calls in [args.calls] if args.calls else [12, 25]:
        run = minimize(evaluate, SPACE, n_calls, n_jobs=2, storage=args.storage, random_state=0)
        print(run.history_["status"].value_counts().to_dict(), run.stop_reason_)
    print(f"Least metal: {run.best_value_:.3f} at {run.best_params_}")


if __name__ == "__main__":
    main()
