from .fronts import plot_pareto
from .matching import plot_match
from .runs import plot_convergence, plot_evaluations
from .summary import plot_summary
from .surrogate import plot_importance, plot_predictions, plot_surrogate
from .tuning import plot_comparison, plot_comparison_curves, plot_hyperparameters

__all__ = [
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
]
