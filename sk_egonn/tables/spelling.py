"""How numbers and categories are spelled in a file."""

import re

import pandas as pd

from .._types import Plain
from ..space.axes import Choice
from ..space.labels import is_number, literal
from ..space.space import Space
from ..study.trial import Curve, Output
from .files import NUMBER, Grid

THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")  # 1,234 may be 1234 or 1.234


class Spelling:
    """The text for each category that is not a plain number, both ways."""

    def __init__(self, space: Space) -> None:
        self.texts: dict[str, dict[Plain, object]] = {name: {} for name in space.names}
        self.categories: dict[str, dict[object, object]] = {}
        for name in space.names:
            axes = [space.axes[column] for column in space.columns_named(name)]
            known = {
                label: category
                for axis in axes
                if isinstance(axis, Choice) and not all(map(is_number, axis.categories))
                for label, category in zip(axis.labels, axis.categories, strict=True)
            }
            texts = [str(category).strip() for category in known.values()]
            # Descriptions tell 1 from "1", and have no address that changes with the process.
            if len(set(texts)) < len(texts) or any(not t or " at 0x" in t for t in texts):
                texts = list(known)
            if known:
                self.texts[name] = dict(zip(known, texts, strict=True))
                self.categories[name] = dict(zip(texts, known.values(), strict=True))

    def written(self, name: str, cell: Output) -> object:
        if isinstance(cell, Curve):
            return str(cell)
        if name not in self.texts or not isinstance(cell, str):
            return cell
        if cell in self.texts[name]:
            return self.texts[name][cell]
        return value if is_number(value := literal(cell)) else str(value)

    def read(self, name: str, cells: pd.Series) -> pd.Series:
        known = self.categories[name]
        return pd.Series([known.get(cell, cell) for cell in cells], cells.index, dtype=object)


def with_numbers(grid: Grid, columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """These columns with numbers in place of their spellings. It sets the grid's decimal mark.

    The mark is taken from the numbers that are unambiguous.
    """
    texts = {cell for cells in columns.values() for cell in cells.tolist() if isinstance(cell, str)}
    texts = set(filter(NUMBER.fullmatch, texts))
    unclear = set(filter(THOUSANDS.fullmatch, texts))
    marks = set("".join(texts - unclear)) & {".", ","} or {grid.decimal_mark}
    if len(marks) == 1:
        (grid.decimal_mark,) = marks
        unclear = {text for text in unclear if grid.decimal_mark not in text}
    numbers: dict[object, float] = {text: float(text.replace(",", ".")) for text in texts}
    for name, cells in columns.items() if unclear else ():
        for label, text in cells[cells.isin(unclear)].items():
            raise ValueError(
                f"Row {label}: {name!r} is {text!r}, which may be {numbers[text]:g} or "
                f"{1000 * numbers[text]:g}. Use one decimal mark in the whole sheet, and none "
                "between thousands."
            )
    return {
        name: pd.Series([numbers.get(x, x) for x in cells.tolist()], cells.index, dtype=object)
        for name, cells in columns.items()
    }
