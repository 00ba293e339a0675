"""The two tuners."""

from typing import Any

import numpy as np

from .._types import Seed
from ..optimizers.ego import EGOOptimizer
from ..optimizers.gabo import GABOOptimizer
from .search import OptimizerSearchCV


class EGOSearchCV(OptimizerSearchCV):
    """A cross-validated search whose candidates come from `EGOOptimizer`.

    It takes the other parameters, and has the attributes and methods, of
    :class:`~sklearn.model_selection.RandomizedSearchCV`.

    Parameters
    ----------
    estimator : estimator
    search_spaces : dict, list of dicts, or list of (dict, int), optional
        Dimensions by parameter name. A list of dicts shares one budget; a pair has its own. By
        default, the built-in space of an estimator that `Experience` knows.
    param_distributions : dict or list of dicts
        In place of ``search_spaces``, and read as ``RandomizedSearchCV`` does: any list or tuple
        is choices.
    n_iter : int, optional
        The number of distinct candidates begun, or all there are if that is fewer. By default 50,
        unless there is ``max_seconds``.
    n_points : int, optional
        Candidates evaluated at a time. By default, as few as keep ``n_jobs`` workers busy.
    initial_points : list of dicts, optional
        Settings to try first. By default the estimator's own, moved into the space.
    related : list, optional
        Earlier searches, ours or scikit-learn's, or tables or optimisers as for `EGOOptimizer`.
    use_experience : bool, default=True
        Start from what `Experience` has learned about this kind of estimator, if it knows it.
    prune : bool, default=False
        Run the folds one at a time, drop a candidate that trails the others, and weigh each
        candidate's expected improvement against its training time.
    resource : str, optional
        ``"n_samples"`` or a parameter's name: candidates are tried with less of it first.
    min_resources, max_resources : int or str, default="smallest", "auto"
        Its range, as in ``HalvingRandomSearchCV``.
    max_seconds : float, optional
        Begin no candidate after this long, once one has succeeded. Without ``n_iter``, the search
        uses all this time, and prefers quick candidates.
    timeout : float, optional
        Seconds for all the folds of one candidate, after which it is ended as a failure. The fits
        then run in processes of their own.
    patience : int, optional
        Stop after this many candidates without a gain that exceeds its standard error.
    objectives : list of str or dict, optional
        Scorers' names, ``"fit_time"`` or ``"score_time"``. Scores are maximised and times
        minimised, unless a dict gives the directions. With several, ``refit`` names one.
    constraints : list of Constraint, optional
        On the same names, or cheap ones on the parameters.
    surrogate : regressor, optional
        `EGOOptimizer`'s ``estimator``.
    warm_start : bool, default=False
        Continue the last search up to ``n_iter``. Raises if the data, folds, scoring, estimator
        or space have changed.
    progress : bool, optional
        Whether to show a progress bar. By default, in terminals and notebooks.

    Attributes
    ----------
    search_spaces_ : dict or list
        The space that was searched: the given one, or the built-in one.
    optimizer_ : EGOOptimizer
        It has been told each candidate's mean score, or a failure.
    pareto_ : DataFrame
        The feasible rows of ``cv_results_`` that no other dominates.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = EGOSearchCV(SVC(), {"C": (1e-3, 1e3, "log-uniform")}, n_iter=8, random_state=0)
    >>> bool(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95)
    True
    """

    _usual_n_iter = 50

    def __init__(
        self,
        estimator: Any,
        search_spaces: Any = None,
        *,
        n_iter: int | None = None,
        n_points: int | None = None,
        param_distributions: Any = None,
        initial_points: Any = None,
        related: Any = None,
        use_experience: bool = True,
        prune: bool = False,
        resource: str | None = None,
        min_resources: int | str = "smallest",
        max_resources: int | str = "auto",
        max_seconds: float | None = None,
        timeout: float | None = None,
        patience: int | None = None,
        objectives: Any = None,
        constraints: Any = None,
        surrogate: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        warm_start: bool = False,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.search_spaces = search_spaces
        self.n_iter = n_iter
        self.n_points = n_points
        self.param_distributions = param_distributions
        self.initial_points = initial_points
        self.related = related
        self.use_experience = use_experience
        self.prune = prune
        self.resource = resource
        self.min_resources = min_resources
        self.max_resources = max_resources
        self.max_seconds = max_seconds
        self.timeout = timeout
        self.patience = patience
        self.objectives = objectives
        self.constraints = constraints
        self.surrogate = surrogate
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.warm_start = warm_start
        self.progress = progress

    def _new_optimizer(self, space: Any, **shared: Any) -> EGOOptimizer:
        return EGOOptimizer(space, self.surrogate, cost_aware=self._is_cost_aware, **shared)


class GABOSearchCV(OptimizerSearchCV):
    """A cross-validated search whose candidates come from `GABOOptimizer`.

    The other parameters and the attributes are those of `EGOSearchCV`.

    Parameters
    ----------
    n_iter : int, optional
        The number of distinct candidates; by default 100. Elites and repeats do not count.
    population_size, elite_rate, mutation_rate, pressure, brood, guide
        As for `GABOOptimizer`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> search = GABOSearchCV(KNeighborsClassifier(), {"n_neighbors": (1, 12)}, random_state=0)
    >>> len(search.fit(*load_iris(return_X_y=True)).cv_results_["params"])
    12
    """

    _usual_n_iter = 100

    def __init__(
        self,
        estimator: Any,
        search_spaces: Any = None,
        *,
        n_iter: int | None = None,
        n_points: int | None = None,
        param_distributions: Any = None,
        initial_points: Any = None,
        related: Any = None,
        use_experience: bool = True,
        prune: bool = False,
        resource: str | None = None,
        min_resources: int | str = "smallest",
        max_resources: int | str = "auto",
        max_seconds: float | None = None,
        timeout: float | None = None,
        patience: int | None = None,
        objectives: Any = None,
        constraints: Any = None,
        population_size: int = 10,
        elite_rate: float = 0.4,
        mutation_rate: float = 0.05,
        pressure: float = 1.5,
        brood: int = 20,
        guide: Any = "matern",
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        warm_start: bool = False,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.search_spaces = search_spaces
        self.n_iter = n_iter
        self.n_points = n_points
        self.param_distributions = param_distributions
        self.initial_points = initial_points
        self.related = related
        self.use_experience = use_experience
        self.prune = prune
        self.resource = resource
        self.min_resources = min_resources
        self.max_resources = max_resources
        self.max_seconds = max_seconds
        self.timeout = timeout
        self.patience = patience
        self.objectives = objectives
        self.constraints = constraints
        self.population_size = population_size
        self.elite_rate = elite_rate
        self.mutation_rate = mutation_rate
        self.pressure = pressure
        self.brood = brood
        self.guide = guide
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.warm_start = warm_start
        self.progress = progress

    def _new_optimizer(self, space: Any, **shared: Any) -> GABOOptimizer:
        if self.resource is not None:
            raise ValueError(
                "GABOSearchCV evaluates at full size only; for resource, use EGOSearchCV."
            )
        own = ("population_size", "elite_rate", "mutation_rate", "pressure", "brood", "guide")
        return GABOOptimizer(space, **shared, **{name: getattr(self, name) for name in own})
