"""Find the best design or model setting in very few expensive evaluations."""

from skopt.space import Categorical, Integer, Real

from .networks.fourier_regressor import FourierNetRegressor
from .networks.nn_regressor import NNRegressor
from .optimizers.bandit import BanditOptimizer
from .optimizers.ego import EGOOptimizer
from .optimizers.gabo import GABOOptimizer
from .optimizers.minimize import minimize
from .plots import (
    plot_comparison,
    plot_comparison_curves,
    plot_convergence,
    plot_evaluations,
    plot_hyperparameters,
    plot_importance,
    plot_predictions,
    plot_surrogate,
)
from .space.constraints import Constraint
from .space.dimensions import Ordinal
from .space.domain import SpaceExhausted
from .surrogates.egonn import EGONNRegressor
from .surrogates.kriging import Kriging
from .tuning.adaptive import AdaptiveHPO
from .tuning.compare import compare_tuners, summarize_comparison
from .tuning.tuners import EGOSearchCV, GABOSearchCV

__all__ = [
    "AdaptiveHPO",
    "BanditOptimizer",
    "Categorical",
    "Constraint",
    "EGONNRegressor",
    "EGOOptimizer",
    "EGOSearchCV",
    "FourierNetRegressor",
    "GABOOptimizer",
    "GABOSearchCV",
    "Integer",
    "Kriging",
    "NNRegressor",
    "Ordinal",
    "Real",
    "SpaceExhausted",
    "compare_tuners",
    "minimize",
    "plot_comparison",
    "plot_comparison_curves",
    "plot_convergence",
    "plot_evaluations",
    "plot_hyperparameters",
    "plot_importance",
    "plot_predictions",
    "plot_surrogate",
    "summarize_comparison",
]
