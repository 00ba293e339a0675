"""Efficient global optimisation: model the outcomes, and ask where the criterion is highest."""

from typing import TYPE_CHECKING, Any

from sklearn.exceptions import NotFittedError

from .._sklearn import StrOptions
from .._types import Estimator, Seed, SpaceSpec
from ..acquisition.criteria import CRITERIA, Criterion
from ..acquisition.search import SEARCHES
from ..samplers.base import Sampler
from ..study.problem import Constraints, Direction, Problem
from ..study.storage.location import Location
from .base import BaseOptimizer

if TYPE_CHECKING:
    from ..surrogates.run_model import RunModel

N_INITIAL = 6  # from 3 to 8 do alike on real problems, and 11 worse
N_INITIAL_FOR_TARGETS = 4  # outputs say where a target lies, so a model can lead sooner; 3 is worse


class EGOOptimizer(BaseOptimizer):
    """Propose the point where a surrogate expects the most improvement.

    Parameters
    ----------
    space : dict, list of dimensions, or list of dicts
        A dict gives dict points and a list gives list points. A list of dicts is a choice
        between sub-spaces.
    estimator : regressor, optional
        Anything with ``predict(X, return_std=True)``. By default `EGONNRegressor`. An output that
        is a curve always has the default network.
    direction : {"minimize", "maximize"} or dict, default="minimize"
        A dict names the objectives. Each has a direction, a `Target` or a `Formula`.
    constraints : list of Constraint, optional
    related : list, optional
        Earlier runs on similar problems: optimisers, fitted searches, Optuna studies or tables. A
        table has some of the space's columns and ``value``, on any scale; unless it is a
        ``history_``, it is in this run's direction. They guide as far as they prove right.
    acquisition : {"ei", "pi", "lcb"} or callable, default="ei"
        A callable takes arrays ``(mean, std, best)`` of a standardised loss and returns scores,
        higher being better. The log chance of feasibility is added to them.
    local_search : bool, default=True
        Alternate global steps with trust-region steps while the noise is low, and explore when the
        search stalls. False maximises the plain criterion at every step.
    n_initial_points : int, optional
        By default 6; with a `Target`, or a highly trusted source, as few as 4.
    initial_design : str, default="centred"
        The centre, then a Latin hypercube around it. Or "halton", "plain-halton", "sobol", "lhs"
        or "random", which fill the space.
    search : {"multistart", "differential-evolution"}, default="multistart"
        How the criterion is maximised.
    warp : bool, default=True
        Compress the tail of bad values before the global model sees them.
    cost_aware : bool, default=False
        Prefer points that are quick to evaluate, as the timings so far predict.
    allow_repeats : bool, default=False
        Ask a point again when noise makes that the best use of an experiment. A finite space is
        then never exhausted.
    storage : path or URL, optional
        A SQLite file, or ``"postgresql+psycopg://..."``. It records every change, a run resumes
        from it, and several processes may share it.
    run_name : str, default="default"
        One storage holds any number of runs.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> optimizer = EGOOptimizer({"x": (-2.0, 2.0), "n": (1, 9)}, random_state=0)
    >>> for _ in range(25):
    ...     point = optimizer.ask()
    ...     optimizer.tell(point, (point["x"] - 1) ** 2 + (point["n"] - 4) ** 2)
    >>> round(optimizer.best_params_["x"], 2), optimizer.best_params_["n"]
    (1.0, 4)
    """

    uses_cheap_levels = True
    covers_gaps = True
    _parameter_constraints = {
        **BaseOptimizer._parameter_constraints,
        "acquisition": [StrOptions(set(CRITERIA)), callable],
        "local_search": ["boolean"],
        "search": [StrOptions(set(SEARCHES))],
        "warp": ["boolean"],
        "cost_aware": ["boolean"],
    }

    def __init__(
        self,
        space: SpaceSpec,
        estimator: Estimator | None = None,
        *,
        direction: Direction = "minimize",
        constraints: Constraints = None,
        acquisition: str | Criterion = "ei",
        local_search: bool = True,
        related: Any = None,
        n_initial_points: int | None = None,
        initial_design: str = "centred",
        search: str = "multistart",
        warp: bool = True,
        cost_aware: bool = False,
        allow_repeats: bool = False,
        storage: Location = None,
        run_name: str = "default",
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            space,
            direction=direction,
            constraints=constraints,
            related=related,
            n_initial_points=n_initial_points,
            initial_design=initial_design,
            allow_repeats=allow_repeats,
            storage=storage,
            run_name=run_name,
            random_state=random_state,
        )
        self.estimator = estimator
        self.acquisition = acquisition
        self.local_search = local_search
        self.search = search
        self.warp = warp
        self.cost_aware = cost_aware

    def design_size(self, problem: Problem) -> int:
        return N_INITIAL_FOR_TARGETS if problem.targets else N_INITIAL

    def models(self, problem: Problem, seed: int) -> "RunModel":
        from ..surrogates.run_model import RunModel

        return RunModel(problem, self.surrogate(), seed, self.warp)

    def surrogate(self) -> Estimator:
        return super().surrogate() if self.estimator is None else self.estimator

    def make_sampler(self, problem: Problem, seed: int) -> Sampler:
        from ..samplers.ego import ModelBasedSampler

        if len(problem.objectives) > 1 and self.acquisition != "ei":
            raise ValueError(
                "With several objectives the gain is in hypervolume; leave acquisition at 'ei'."
            )
        criterion = self.acquisition if callable(self.acquisition) else CRITERIA[self.acquisition]
        steps = criterion, SEARCHES[self.search], self.local_search, self.warp
        return ModelBasedSampler(problem, self.surrogate(), seed, *steps, self.cost_aware)

    @property
    def estimator_(self) -> Any:
        """The objective's surrogate, as the last global step left it.

        For a `Target` or a `Formula` it is a dict of the outputs' models.

        With cheap levels such steps are rare, so it is the one behind `predict`.
        """
        if len(self.run_.study.problem.space.rungs) > 1:
            return self.run_.analysis.posterior(self.study_.problem.objectives[0]).surrogate.model
        models = getattr(self.run_.proposers.sampler, "models", None)
        if models is None or not len(models.numbers):
            raise NotFittedError("No surrogate has been fitted yet; ask past the initial design.")
        return models.objectives[0].model
