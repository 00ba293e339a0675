from .experience.experience import Experience
from .networks.fourier_regressor import FourierNetRegressor
from .networks.nn_regressor import NNRegressor
from .optimizers.bandit import BanditOptimizer
from .optimizers.base import BaseOptimizer
from .optimizers.ego import EGOOptimizer
from .optimizers.gabo import GABOOptimizer
from .optimizers.loading import load_run
from .optimizers.minimize import minimize
from .plots.fronts import plot_pareto
from .plots.matching import plot_match
from .plots.runs import plot_convergence, plot_evaluations
from .plots.summary import plot_summary
from .plots.surrogate import plot_importance, plot_predictions, plot_surrogate
from .plots.tuning import plot_comparison, plot_comparison_curves, plot_hyperparameters
from .samplers.base import Sampler
from .space.catalog import Catalog
from .space.constraints import Constraint
from .space.dimensions import Ordinal
from .space.domain import SpaceExhausted
from .space.fidelity import Fidelity
from .space.mixture import Mixture
from .space.scikit_optimize import Categorical, Integer, Real
from .space.steps import Steps
from .study.objectives import Formula, Target
from .study.storage.base import StorageError
from .surrogates.egonn import EGONNRegressor
from .surrogates.kriging import Kriging
from .tuning.adaptive import AdaptiveHPO
from .tuning.compare import compare_tuners, summarize_comparison
from .tuning.tuners import EGOSearchCV, GABOSearchCV

__all__ = [
    "AdaptiveHPO",
    "BanditOptimizer",
    "BaseOptimizer",
    "Catalog",
    "Categorical",
    "Constraint",
    "EGONNRegressor",
    "EGOOptimizer",
    "EGOSearchCV",
    "Experience",
    "Fidelity",
    "Formula",
    "FourierNetRegressor",
    "GABOOptimizer",
    "GABOSearchCV",
    "Integer",
    "Kriging",
    "Mixture",
    "NNRegressor",
    "Ordinal",
    "Real",
    "Sampler",
    "SpaceExhausted",
    "Steps",
    "StorageError",
    "Target",
    "compare_tuners",
    "load_run",
    "minimize",
    "plot_comparison",
    "plot_comparison_curves",
    "plot_convergence",
    "plot_evaluations",
    "plot_hyperparameters",
    "plot_importance",
    "plot_match",
    "plot_pareto",
    "plot_predictions",
    "plot_summary",
    "plot_surrogate",
    "summarize_comparison",
]
