"""A spreadsheet stores 45% as 0.45. Only the cell's format tells that from a typed 0.45."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format, text that is shown as it stands


def check_no_percentages(
    path: Path, worksheet: str, first_row: int, names: Mapping[int, str]
) -> None:
    """Refuse percentages in these columns. Cells are read only if the file has such a format."""
    import openpyxl

    if not (names and any(map(_is_percentage, _number_formats(path)))):
        return
    with path.open("rb") as file:
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[worksheet]
        cells.reset_dimensions()  # some programs state a wrong size
        for row in cells.iter_rows(min_row=first_row, max_col=max(names) + 1):
            for column, name in names.items():
                cell = row[column]
                if isinstance(cell.value, int | float) and _is_percentage(cell.number_format):
                    raise ValueError(
                        f"Row {cell.row}: {name!r} is a percentage, which may be "
                        f"{100 * cell.value:g} or {cell.value:g}. Give the column a plain number "
                        "format, and type the number that you mean, without %."
                    )


def _is_percentage(number_format: str) -> bool:
    return "%" in LITERAL.sub("", number_format)


def _number_formats(path: Path) -> list[str]:
    """Those that the workbook's cells have."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS
    from openpyxl.styles.stylesheet import Stylesheet
    from openpyxl.xml.constants import ARC_STYLE
    from openpyxl.xml.functions import fromstring

    with zipfile.ZipFile(path) as archive:
        if ARC_STYLE not in archive.namelist():
            return []
        styles = Stylesheet.from_tree(fromstring(archive.read(ARC_STYLE)))
    builtin = [BUILTIN_FORMATS.get(style.numFmtId, "") for style in styles.cellXfs.xf]
    return [*builtin, *styles.custom_formats.values()]
