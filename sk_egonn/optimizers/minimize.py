"""A whole run in one call."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from .._types import SpaceSpec
from .base import BaseOptimizer
from .ego import EGOOptimizer
from .evaluation import Objective


def minimize(
    func: Objective,
    space: SpaceSpec,
    n_calls: int,
    *,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    callback: Callable[[Any], Any] | None = None,
    target: float | None = None,
    max_seconds: float | None = None,
    max_cost: float | None = None,
    timeout: float | None = None,
    patience: int | None = None,
    optimizer: Callable[..., BaseOptimizer] = EGOOptimizer,
    **optimizer_params: Any,
) -> Any:
    """Evaluate `func` at the points that an optimiser asks for, and return the optimiser.

    It is ``optimizer(space, **optimizer_params).run(func, n_calls, ...)``, and its other
    parameters are those of `EGOOptimizer.run`.

    Parameters
    ----------
    space : dict or list
        As for `EGOOptimizer`.
    optimizer : class, default=EGOOptimizer
        `GABOOptimizer` and `BanditOptimizer` serve too.
    **optimizer_params
        Passed to the optimiser: ``direction``, ``constraints``, ``storage``, ``random_state``...

    Examples
    --------
    >>> run = minimize(lambda p: (p["x"] - 1) ** 2, {"x": (-3.0, 3.0)}, 15, random_state=0)
    >>> round(run.best_params_["x"], 2)
    1.0
    """
    return optimizer(space, **optimizer_params).run(
        func,
        n_calls,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
        callback=callback,
        target=target,
        max_seconds=max_seconds,
        max_cost=max_cost,
        timeout=timeout,
        patience=patience,
    )
