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
    search_spaces : dict, list of dicts, or list of (dict, int)
        Dimensions by parameter name. A list of dicts shares one budget; a pair has its own.
    n_iter : int, default=50
        The number of distinct candidates, or all there are if that is fewer.
    n_points : int, default=1
        Candidates evaluated at a time. Raise it when ``n_jobs`` exceeds the number of folds.
    surrogate : regressor, optional
        `EGOOptimizer`'s ``estimator``.
    warm_start : bool, default=False
        Continue the last search up to ``n_iter``. Raises if the data, folds, scoring, estimator
        or space have changed.
    progress : bool, optional
        Whether to show a progress bar. By default, in terminals and notebooks.

    Attributes
    ----------
    optimizer_ : EGOOptimizer
        It has been told each candidate's mean score, or a failure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = EGOSearchCV(SVC(), {"C": (1e-3, 1e3, "log-uniform")}, n_iter=8, random_state=0)
    >>> bool(search.fit(*load_iris(return_X_y=True)).best_score_ > 0.95)
    True
    """

    def __init__(
        self,
        estimator: Any,
        search_spaces: Any,
        *,
        n_iter: int = 50,
        n_points: int = 1,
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

    def _new_optimizer(self, space: Any) -> EGOOptimizer:
        return EGOOptimizer(
            space, self.surrogate, direction="maximize", random_state=self.random_state
        )


class GABOSearchCV(OptimizerSearchCV):
    """A cross-validated search whose candidates come from `GABOOptimizer`.

    The other parameters and the attributes are those of `EGOSearchCV`.

    Parameters
    ----------
    n_iter : int, default=100
        The number of distinct candidates. Elites and repeated children do not count.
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

    def __init__(
        self,
        estimator: Any,
        search_spaces: Any,
        *,
        n_iter: int = 100,
        n_points: int = 1,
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

    def _new_optimizer(self, space: Any) -> GABOOptimizer:
        shared = ("population_size", "elite_rate", "mutation_rate", "pressure", "brood", "guide")
        settings = {name: getattr(self, name) for name in (*shared, "random_state")}
        return GABOOptimizer(space, direction="maximize", **settings)
