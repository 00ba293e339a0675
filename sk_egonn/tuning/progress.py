"""A search's progress bar."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from tqdm.auto import tqdm

from ..optimizers.limits import UNLIMITED
from .parts import Part


@contextmanager
def progress_bar(
    parts: Sequence[Part], budgets: Sequence[int], progress: bool | None
) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each candidate. The bar shows the best score so far."""

    def show() -> None:
        if bar.disable:
            return
        snapshots = [part.optimizer.study_.observations() for part in parts]
        losses = np.concatenate([seen.losses[seen.feasible] for seen in snapshots])
        if len(losses):
            bests = losses.min(axis=0) * snapshots[0].problem.signs
            bar.set_postfix(best=", ".join(f"{best:.6g}" for best in bests), refresh=False)
        bar.update()

    total = None if UNLIMITED in budgets else sum(budgets)
    done = sum(len(part.finished()) for part in parts)
    hidden = None if progress is None else not progress
    with tqdm(total=total, initial=done, disable=hidden, leave=None, unit="candidate") as bar:
        yield show
