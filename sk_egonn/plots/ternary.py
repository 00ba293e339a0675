"""Three ingredients of a mixture as a triangle, with the others held."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array
from ..space.space import Space
from .canvas import plain

CORNERS = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
N_DIVISIONS = 120  # of a side, into cells of one colour


class Triangle:
    """A ternary plot of three `columns`, through the codes `centre`.

    They divide the amount that they have there above their lower bounds, and in a corner one of
    them has all of it. `codes` is a lattice of points that fills the triangle.
    """

    def __init__(self, space: Space, centre: Array, columns: Sequence[int]) -> None:
        self.names = [space.axes[column].name for column in columns]
        self.columns, self.least = list(columns), space.least[columns]
        self.shared = np.sum(centre[columns] - self.least)
        if self.shared <= 0:
            raise ValueError(
                f"The recommended recipe has the least it can of {self.names}, so they have "
                "nothing to share in a triangle. Choose one that it uses, or plot them one by one."
            )
        first, second = np.triu_indices(N_DIVISIONS + 1)
        shares = np.c_[first, second - first, N_DIVISIONS - second] / N_DIVISIONS
        self.codes = np.tile(centre, (len(shares), 1))
        self.codes[:, columns] = self.least + self.shared * shares

    def places(self, codes: Array) -> Array:
        """(2, n): where rows lie by the proportions of the three. NaN for a row with none."""
        parts = (np.atleast_2d(codes)[:, self.columns] - self.least).clip(min=0)
        sums = parts.sum(axis=1, keepdims=True)
        return (parts / np.where(sums > 0, sums, np.nan) @ CORNERS).T

    def draw(self, ax: Any, heights: Array) -> Any:
        """Colour it by the `heights` of its `codes`, and return the mesh."""
        from matplotlib.tri import Triangulation

        mesh = ax.tripcolor(Triangulation(*self.places(self.codes)), heights, rasterized=True)
        ax.fill(*CORNERS.T, fill=False, edgecolor="black", lw=0.8)
        for corner in range(3):
            self._draw_scale(ax, corner)
        ax.set(aspect="equal", xlim=(-0.15, 1.15), ylim=(-0.22, 0.95))
        ax.set_axis_off()
        return mesh

    def _draw_scale(self, ax: Any, corner: int) -> None:
        """One ingredient's scale, along the side that rises to its corner, and its grid lines."""
        from matplotlib.ticker import MaxNLocator

        top, far, start = np.roll(CORNERS, -corner, axis=0)
        least, outwards = self.least[corner], start - far
        for amount in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(least, least + self.shared):
            if -1e-9 <= (share := (amount - least) / self.shared) <= 1 + 1e-9:
                near, across = (end + share * (top - end) for end in (start, far))
                ax.plot(*np.c_[near, across], color="white", alpha=0.35, lw=0.5)
                ax.plot(*np.c_[near, near + 0.02 * outwards], color="black", lw=0.8)
                place = near + 0.065 * outwards
                ax.text(*place, f"{amount:g}", ha="center", va="center", fontsize="small")
        middle, (run, rise) = (start + top) / 2, top - start
        ax.text(
            *(middle + 0.22 * (middle - far)),
            plain(self.names[corner]),
            ha="center",
            va="center",
            rotation=np.degrees(np.arctan(rise / run)),
        )
