"""A run as scikit-optimize's result, for its plots."""

from scipy.optimize import OptimizeResult
from skopt import space as skopt
from skopt.learning import ExtraTreesRegressor
from skopt.utils import create_result

from ..space.axes import Axis, Choice
from ..study.study import Study


def to_skopt(study: Study) -> OptimizeResult:
    """scikit-optimize knows no failures, constraints or sub-spaces, and always minimises."""
    seen, space = study.observations(), study.problem.space
    if len(space.branches) > 1:
        raise ValueError("scikit-optimize's results have no sub-spaces; use sk_egonn.plots.")
    dimensions = [_dimension(axis) for axis in space.axes]
    points = [
        [
            dimension.categories[int(code - axis.low)]
            if isinstance(dimension, skopt.Categorical)
            else axis.value(code)
            for axis, dimension, code in zip(space.axes, dimensions, row, strict=True)
        ]
        for row in study.table.codes[seen.numbers[seen.feasible]]
    ]
    theirs, losses = skopt.Space(dimensions), seen.losses[seen.feasible, 0]
    # Their plots call a model on their own encoding, so they get one of their own.
    model = ExtraTreesRegressor(100, random_state=0).fit(theirs.transform(points), losses)
    return create_result(points, losses, theirs, models=[model])


def _dimension(axis: Axis) -> skopt.Dimension:
    if isinstance(axis, Choice):
        texts = all(isinstance(category, str) for category in axis.categories)
        return skopt.Categorical(axis.categories if texts else axis.labels, name=axis.name)
    if axis.low == axis.high:
        return skopt.Categorical([axis.low], name=axis.name)
    kind = skopt.Integer if axis.discrete else skopt.Real
    return kind(axis.low, axis.high, "log-uniform" if axis.log else "uniform", name=axis.name)
