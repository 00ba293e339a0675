"""A sheet as a person has it open: rows of text, which they change and save."""

import copy
import csv
import itertools
import os

import openpyxl
import pandas as pd

CLOCK = itertools.count(1_700_000_000, 60)  # each save is later than the last


class Open:
    """`rows` has one dict a row. `route` says how it reaches the run: see `read`."""

    def __init__(self, path, route="csv"):
        self.path, self.route = path, route
        if path.suffix == ".xlsx":
            header, *rows = openpyxl.load_workbook(path).active.values
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                header, *rows = csv.reader(file)
        self.rows = [dict(zip(header, row, strict=True)) for row in rows]

    def column(self, name):
        return [row.get(name) for row in self.rows]

    def type(self, name, cells):
        """A list from the first row down, or a dict by the rows' positions."""
        for i, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            self.rows[i][name] = cell
        return self

    def add(self, **cells):
        self.rows.append(cells)
        return self

    def copy(self, name=None):
        other = copy.deepcopy(self)
        other.path = self.path.with_stem(name or self.path.stem)
        return other

    def save(self):
        table = pd.DataFrame(self.rows, dtype=object)
        if self.path.suffix == ".xlsx":
            table.to_excel(self.path, index=False)
        else:
            table.to_csv(self.path, index=False)
        os.utime(self.path, (now := next(CLOCK), now))
        return self.path

    def read(self, run, save=True):
        """By `read_sheet`, or by pandas with the numbers as a column or as the index."""
        path = self.save() if save else self.path
        if self.route in ("csv", "xlsx"):
            return run.read_sheet(path)
        table = pd.read_csv(path, index_col="trial" if self.route == "index" else None)
        run.partial_fit(table, table[list(run.direction)])
        return None


def hand_out(run, folder, route="csv", name="sheet"):
    """The sheet that `write_sheet` makes, or for the pandas routes the pending rows."""
    path = folder / f"{name}.{'xlsx' if route == 'xlsx' else 'csv'}"
    if route in ("csv", "xlsx"):
        run.write_sheet(path)
    else:
        run.pending_.loc[:, :"status"].drop(columns="status").to_csv(path, float_format="%.4g")
    return Open(path, route)
