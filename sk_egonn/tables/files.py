"""CSV files and workbooks as grids of cells, with a header somewhere near the top."""

import csv
import io
import math
import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError

from ..space.labels import folded, is_blank
from .percentages import check_no_percentages
from .rows import check_size

if TYPE_CHECKING:  # openpyxl takes a while to load, and only workbooks need it
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

ONLY_READ = (".xls", ".xlsb", ".xlsm", ".ods")
SEPARATORS = ",;\t"
MAX_TITLE_ROWS = 100
LEAST_WIDTH = 12  # of a new column, in characters

NUMBER = re.compile(r"\s*[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")
# A spreadsheet takes text that begins with these signs for a formula, unless it has an apostrophe.
FORMULA = re.compile(r"'*[=+\-@\t\r]")

Rows = list[list[object]]


def escaped(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def unescaped(cell: object) -> object:
    if isinstance(cell, str) and cell.startswith("'") and FORMULA.match(cell):
        return cell[1:]
    return cell


def open_grid(path: Path, names: Sequence[str]) -> "Grid":
    """`names` are the columns by which the header is known."""
    grid = new_grid(path)
    grid.load(names)
    check_size(len(grid.rows) - grid.header - 1)
    width = max(map(len, grid.rows))
    for row in grid.rows:
        row += [""] * (width - len(row))
    return grid


def new_grid(path: Path) -> "Grid":
    return Workbook(path) if path.suffix.lower() in (".xlsx", *ONLY_READ) else TextFile(path)


class Header(NamedTuple):
    n_found: int
    row: int


def _find_header(rows: Iterable[Sequence[object]], names: Sequence[str]) -> Header:
    """The first row that has the most of these names."""
    wanted = set(map(folded, names))
    counts = [
        len(wanted & {folded(unescaped(cell)) for cell in row})
        for row in islice(rows, MAX_TITLE_ROWS + 1)
    ]
    return Header(max(counts), counts.index(max(counts))) if counts else Header(0, 0)


class Grid(ABC):
    """All the cells of a file. A blank one is ""."""

    def __init__(self, path: Path) -> None:
        self.path, self.header, self.decimal_mark = path, 0, "."
        self.rows: Rows = [[]]

    @abstractmethod
    def load(self, names: Sequence[str]) -> None: ...

    @abstractmethod
    def _write(self, target: Path, columns: Collection[int]) -> None: ...

    def table(self) -> pd.DataFrame:
        """What is below the header, with the rows numbered as a spreadsheet numbers them."""
        header, *body = self.rows[self.header :]
        index = range(self.header + 2, len(self.rows) + 1)
        return pd.DataFrame(body, index=index, columns=header, dtype=object)

    def add_column(self, name: str, cells: Iterable[object] = ()) -> int:
        for row in self.rows:
            row.append("")
        self.rows[self.header][-1] = name
        for row, cell in zip(self.rows[self.header + 1 :], cells, strict=False):
            row[-1] = cell
        return len(self.rows[0]) - 1

    def add_rows(self, count: int) -> Rows:
        """Below the last one that has anything."""
        while all(map(is_blank, self.rows[-1])):
            self.rows.pop()
        added: Rows = [[""] * len(self.rows[0]) for _ in range(count)]
        self.rows += added
        return added

    def save(self, columns: Collection[int]) -> None:
        """Only these columns have changed. A crash leaves the old file or the new one."""
        draft = self.path.with_name(f".{uuid.uuid4().hex}{self.path.suffix}")
        try:
            self._write(draft, columns)
            if self.path.exists():
                shutil.copymode(self.path, draft)
            os.replace(draft, self.path)
        except PermissionError as error:
            raise PermissionError(
                f"{self.path} cannot be replaced ({error.strerror}). Close it in the spreadsheet, "
                "or write to another folder."
            ) from None
        finally:
            draft.unlink(missing_ok=True)

    def _no_header(self, names: Sequence[str]) -> ValueError:
        return ValueError(
            f"{self.path} is no sheet of this run: none of its first {MAX_TITLE_ROWS} rows is a "
            f"header with {list(names)}. Check the path, and that the file is a workbook, or text "
            "with commas, semicolons or tabs between its cells."
        )


class TextFile(Grid):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.separator = "\t" if path.suffix.lower() == ".tsv" else ","

    def load(self, names: Sequence[str]) -> None:
        """A title has fewer cells than the table, so rows may differ in length."""

        def parsed(separator: str, strict: bool) -> Iterable[list[str]]:
            lines = io.StringIO(text, newline="")
            return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

        try:
            text = self.path.read_bytes().decode("utf-8-sig")
            headers = {s: _find_header(parsed(s, strict=False), names) for s in SEPARATORS}
            self.separator = max(headers, key=lambda separator: headers[separator].n_found)
            if not headers[self.separator].n_found:
                raise self._no_header(names)
            self.rows = []
            for row in parsed(self.separator, strict=True):
                self.rows.append(list(map(unescaped, row)))
        except UnicodeDecodeError:
            raise ValueError(
                f"{self.path} is not in the encoding UTF-8. Save it as 'CSV UTF-8', or as a "
                "workbook whose name ends in .xlsx."
            ) from None
        except csv.Error as error:
            raise ValueError(
                f"Row {len(self.rows) + 1} of {self.path} has a stray quotation mark ({error}). "
                "Remove it, or save the file from a spreadsheet."
            ) from None
        self.header = headers[self.separator].row
        self.decimal_mark = "," if self.separator == ";" else "."
        self._check_lengths()

    def _check_lengths(self) -> None:
        width = len(self.rows[self.header])
        for label, row in enumerate(self.rows[self.header :], self.header + 1):
            if not all(map(is_blank, row[width:])):
                raise ValueError(
                    f"Row {label} has more cells than the header: {row}. Put quotation marks "
                    f"round any number or text that has a {self.separator!r} in it."
                )

    def _write(self, target: Path, columns: Collection[int]) -> None:
        """The byte-order mark tells Excel that it is UTF-8."""
        with target.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=self.separator)
            writer.writerows(map(self._text, row) for row in self.rows)

    def _text(self, cell: object) -> str:
        if isinstance(cell, float):  # a spreadsheet saves only three digits of one with an exponent
            return np.format_float_positional(cell, trim="-").replace(".", self.decimal_mark)
        return escaped(str(cell))


def _put(cell: "Cell", value: object) -> None:
    if value == "":
        if cell.value is not None and cell.data_type != "f":  # a formula may yet give a value
            cell.value = None
    elif isinstance(value, str) and value.startswith(tuple("=+-@#")):
        cell.value = value
        cell.data_type, cell.quotePrefix = "s", True
    elif isinstance(value, str) and value.startswith("'"):
        cell.value = escaped(value)
    else:
        cell.value = str(value) if value in (math.inf, -math.inf) else value


def _as_shown(cell: object) -> object:
    """Its numbers are all floats, its errors are not text, and it may have been a CSV file."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.value if isinstance(cell, CellError) else unescaped(cell)


class Workbook(Grid):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.worksheet: str | None = None  # its name, if the file has it already

    def load(self, names: Sequence[str]) -> None:
        try:
            with CalamineWorkbook.from_path(self.path) as book:
                tables = {
                    name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False, preserve_errors=True
                    )
                    for name in book.sheet_names
                }
        except CalamineError as error:
            raise ValueError(
                f"{self.path} cannot be read as a workbook ({error}). Save it again, without a "
                "password; if it is text, end its name in .csv."
            ) from None
        headers = {name: _find_header(rows, names) for name, rows in tables.items()}
        most = max(header.n_found for header in headers.values())
        self.worksheet, *others = [name for name in headers if headers[name].n_found == most]
        if not most:
            raise self._no_header(names)
        if others:
            raise ValueError(
                f"The worksheets {[self.worksheet, *others]} of {self.path} have the same columns, "
                "so it is unclear which to read. Move all but one to another file."
            )
        self.rows = [list(map(_as_shown, row)) for row in tables[self.worksheet]]
        self.header = headers[self.worksheet].row

    def check_formats(self, names: Mapping[int, str]) -> None:
        """Refuse a number in these columns, by position, that is not what its cell shows."""
        if self.worksheet is not None and self.path.suffix.lower() in (".xlsx", ".xlsm"):
            check_no_percentages(self.path, self.worksheet, self.header + 2, names)

    def _unmerge(self, worksheet: "Worksheet", columns: Collection[int]) -> None:
        """Of merged cells only the first can hold a value, so split those in which others must."""
        for merged in list(worksheet.merged_cells.ranges):
            if any(
                self.header < label <= len(self.rows) and self.rows[label - 1][column - 1] != ""
                for label, column in islice(merged.cells, 1, None)
                if column - 1 in columns
            ):
                worksheet.unmerge_cells(merged.coord)

    def _write(self, target: Path, columns: Collection[int]) -> None:
        """All else in the workbook stays: its formats, formulas and other worksheets."""
        import openpyxl

        if self.worksheet is None:
            book = openpyxl.Workbook()
            worksheet = book.active
            worksheet.freeze_panes = "B2"
            for column, name in enumerate(self.rows[0], 1):
                letter = openpyxl.utils.get_column_letter(column)
                worksheet.column_dimensions[letter].width = max(len(str(name)) + 2, LEAST_WIDTH)
        else:
            book = openpyxl.load_workbook(self.path)
            worksheet = book[self.worksheet]
            self._unmerge(worksheet, columns)
        for label, row in enumerate(self.rows[self.header :], self.header + 1):
            for column in columns:
                _put(worksheet.cell(label, column + 1), row[column])
        book.save(target)
