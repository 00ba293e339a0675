"""What the default network believes of its scales, gains and noise before it sees data."""

import math
from collections.abc import Sequence

import numpy as np

from .._tune import T
from .._types import Array, Kind

TRUST = 0.5


class Prior:
    def __init__(self, kinds: Array, groups: Sequence[str], n_mixing: int) -> None:
        LOG_GAINS = {
            "ordered": T.linear,
            "category": T.cat_gain,
            "square": -1.5,
            "product": -2.5,
            "bowl": T.bowl,
            "additive": T.additive,
            "descriptors": T.desc_gain,
            "hint": T.hint_gain - math.log(max(np.sum(kinds == Kind.HINT), 1)) / 2,
        }
        b, g = len(kinds), len(groups)
        self.scales, self.gains, self.noise = slice(b), slice(b, b + g), b + g
        self.mixing = slice(b + g + 1, None)
        self.is_factor = np.isin(kinds, [Kind.ORDERED, Kind.CATEGORY])
        self.usual_scale = T.scale / math.sqrt(max(self.is_factor.sum(), 1))
        gains = [LOG_GAINS[name.split()[0]] for name in groups]
        self.centre = np.r_[
            np.where(
                kinds == Kind.HINT,
                math.log(T.hint_scale / max(np.sum(kinds == Kind.HINT), 1) ** 0.5),
                math.log(self.usual_scale)
                + T.desc_scale * (kinds == Kind.DESCRIPTORS)
                + T.cat_off * np.append(kinds[1:] == Kind.DESCRIPTORS, False),
            ),
            gains,
            T.noise,
            np.zeros(n_mixing),
        ]
        counts = b, g, 1, n_mixing
        self.width = np.repeat([T.scale_sd, T.gain_sd, T.noise_sd, 0.3], counts)
        self.nu = np.repeat([1e6, T.nu, T.nu, 1e6], counts)
        self.limits = np.repeat([[-7, -7, T.floor, -5], [4, 7, 2, 5]], counts, axis=1).astype(float)
        self.groups = groups

    def cost(self, weights: Array) -> tuple[float, Array]:
        z, nu = (weights - self.centre) / self.width, self.nu
        cost = (nu + 1) / 2 @ np.log1p(z * z / nu)
        gradient = (nu + 1) * z / (nu + z * z) / self.width
        factors = np.flatnonzero(self.is_factor)
        if len(factors):
            apart = weights[factors] - weights[factors].mean()
            if T.multi:
                k = T.pull_w * len(apart)
                q = T.pull**2 + np.mean(apart**2)
                gradient[factors] += T.pull_w * apart / q
                return cost + k / 2 * math.log(q), gradient
            pull = T.pull_w * apart / (T.pull**2 + apart**2)
            gradient[factors] += pull - pull.mean()
            cost += T.pull_w * np.log1p(apart**2 / T.pull**2).sum() / 2
        return cost, gradient
