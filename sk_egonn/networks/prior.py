"""The prior of the default network's hyperparameters: its scales, gains and noise.

All are logs, for inputs in [-1, 1] and standardised targets. The values were chosen on the field's
and the textbook race's development suites.
"""

import math
from collections.abc import Sequence

import numpy as np

from .._types import Array, Kind

SCALE = 1.5  # of a factor, times the root of their number
HINT_SCALE = 0.3  # likewise. A hint is mostly a straight line
TRUST = 0.3  # the hints' total weight before any result; at 0.7 a misleading one cost a quarter
LOG_GAINS = {
    Kind.ORDERED: -1.0,
    Kind.CATEGORY: 0.0,
    Kind.DESCRIPTORS: -0.3,
    Kind.HINT: 0.3,  # wide enough that a few results can overrule a hint's prior weight
    Kind.BASIS: 0.0,
    "square": -1.5,
    "product": -2.5,
    "bowl": 0.5,
    "additive": -1.3,
}
LOG_NOISE, LOG_LOW_NOISE = -2.3, -7.0  # starts for noisy data, and for noise-free data
# For the scales, the gains, the noise and the mixing matrix:
WIDTHS = 1.0, 1.0, 0.8, 0.3
DEGREES = 1e6, 1, 1, 1e6  # of a Student-t: the data may switch a gain or the noise off
LIMITS = (-7, -7, -11, -5), (4, 7, 2, 5)
# A Cauchy prior shrinks the factors' scales towards their mean, but lets a few differ. With few
# factors the data can tell them apart, so the shrinkage has its full strength from FULL_PULL on.
PULL_WIDTH, FULL_PULL = 0.5, 12


def shared_weights(trust: Array) -> Array:
    """The hints' weights side by side. They sum to the weight of one, since hints tend to agree."""
    return trust**2 / (trust.sum() or 1)


class Prior:
    """`kinds` are the blocks', and `groups` names each gain; a block's own ends in its number."""

    def __init__(self, kinds: Array, groups: Sequence[str], n_mixing: int) -> None:
        b, g = len(kinds), len(groups)
        self.scales, self.gains, self.noise = slice(b), slice(b, b + g), b + g
        self.mixing, self.groups = slice(b + g + 1, None), groups
        self.factors = np.flatnonzero(np.isin(kinds, [Kind.ORDERED, Kind.CATEGORY]))
        self.usual_scale = SCALE / math.sqrt(max(len(self.factors), 1))
        self.pull = min(len(self.factors) / FULL_PULL, 1) ** 2

        share = max(np.sum(kinds == Kind.HINT), 1) ** -0.5
        scales = np.log(np.where(kinds == Kind.HINT, HINT_SCALE * share, self.usual_scale))
        names = [group.split()[0] for group in groups]
        gains = [LOG_GAINS[name] + math.log(share) * (name == Kind.HINT) for name in names]
        self.centre = np.r_[scales, gains, LOG_NOISE, np.zeros(n_mixing)]
        self.width, self.degrees, *self.limits = np.repeat(
            [WIDTHS, DEGREES, *LIMITS], (b, g, 1, n_mixing), axis=1
        )

    def cost(self, weights: Array) -> tuple[float, Array]:
        """Minus its log, and the gradient of that."""
        z, nu = (weights - self.centre) / self.width, self.degrees
        cost = (nu + 1) / 2 @ np.log1p(z * z / nu)
        gradient = (nu + 1) * z / (nu + z * z) / self.width
        if len(self.factors):
            apart = weights[self.factors] - weights[self.factors].mean()
            slopes = self.pull * apart / (PULL_WIDTH**2 + apart**2)
            gradient[self.factors] += slopes - slopes.mean()
            cost += self.pull * np.log1p((apart / PULL_WIDTH) ** 2).sum() / 2
        return cost, gradient
