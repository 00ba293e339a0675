"""The CPU seconds and the memory of an ask, with 10 parameters and 100 results that are curves."""

import time
import tracemalloc

import numpy as np

import sk_egonn as sk

SPACE = {f"x{i}": (0.0, 1.0) for i in range(10)}


def waves(x, length):
    places = np.linspace(0, 3, length)
    return sum((1 + x[i - 1]) * np.sin((i + 1) * places + 2 * x[i]) for i in range(len(x)))


def started(length):
    *X, hidden = np.random.default_rng(0).random((101, len(SPACE)))
    direction = {"curve": sk.Target(waves(hidden, length))}
    optimizer = sk.EGOOptimizer(SPACE, direction=direction, random_state=0)
    return optimizer.fit(np.array(X), np.array([waves(x, length) for x in X]))


def seconds_of_asks(length, count):
    optimizer = started(length)
    for _ in range(count):
        began, point = time.process_time(), optimizer.ask()
        yield time.process_time() - began
        optimizer.tell(point, waves([*point.values()], length))


def megabytes_of_an_ask(length):
    """The peak of numpy's and Python's allocations."""
    optimizer = started(length)
    tracemalloc.start()
    optimizer.ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    started(10).ask()  # imports are not to be timed
    for length in (10, 1_000, 10_000):
        first, *later = seconds_of_asks(length, 6)
        print(
            f"{length:6} outputs: the first ask {first:.3f} s, later ones {np.mean(later):.3f} s, "
            f"{megabytes_of_an_ask(length):.1f} MB"
        )


if __name__ == "__main__":
    main()
