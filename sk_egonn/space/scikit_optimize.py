"""scikit-optimize's dimensions, which are ours too."""

from skopt.space import Categorical, Integer, Real

__all__ = ["Categorical", "Integer", "Real"]
