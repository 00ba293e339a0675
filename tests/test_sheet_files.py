"""Writing a sheet, and reading it as people really save it."""

import csv
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.svm import SVR

from sk_egonn import Constraint, EGOOptimizer, Real

from .sheets import Open, hand_out
from .test_sheets import PH, SPACE, YIELDS, campaign, refused, unchanged, yields


@pytest.fixture(params=["csv", "xlsx"])
def route(request):
    return request.param


def digits(cell):
    return len(f"{float(cell):.12e}".split("e")[0].replace(".", "").strip("-0"))


def test_the_trials_hold_the_short_numbers_that_the_sheet_shows(tmp_path, route):
    space = {"heat": (40.0, 90.0), "dose": Real(1e-6, 1.0, "log-uniform"), "shift": (-0.2, 0.2)}
    run = campaign(space, n=20)
    asked = run.history_[list(space)]
    sheet = hand_out(run, tmp_path, route)
    assert list(sheet.rows[0]) == ["trial", *space, "yield", "note", "sheet_id"]
    for name in space:
        assert list(map(float, sheet.column(name))) == list(run.history_[name])
        assert max(map(digits, sheet.column(name))) <= 3
    assert np.allclose(run.history_["dose"], asked["dose"], rtol=0.04, atol=0)
    assert np.allclose(run.history_["heat"], asked["heat"], rtol=0, atol=0.05)
    with unchanged(run):
        assert run.read_sheet(sheet.path).empty
        run.write_sheet(sheet.path)


def test_results_and_typed_numbers_keep_their_digits(tmp_path, route):
    run = campaign(n=1)
    run.tell(None, 1 / 3, trial=0)
    run.ask(fixed={"heat": 61.537})
    with unchanged(run):
        sheet = hand_out(run, tmp_path, route)
        sheet.type("yield", ["0.333333333"]).read(run)  # as a spreadsheet saves it


def test_a_rounded_point_of_the_initial_design_is_not_asked_again(tmp_path):
    whole, by_days = campaign(n=6), campaign(n=0)
    for _ in range(3):
        by_days.ask(2)
        by_days.write_sheet(tmp_path / "sheet.csv")
    assert np.allclose(by_days.history_["heat"], whole.history_["heat"], rtol=0, atol=0.05)


def test_each_optimiser_goes_on_from_its_sheets(tmp_path, kind):
    run = kind({"x": (0.0, 1.0), "y": (0.0, 1.0)}, n_initial_points=4, random_state=0)
    for _ in range(4):
        run.ask(4)
        sheet = hand_out(run, tmp_path)
        sheet.type("value", [(float(x) - 0.3) ** 2 for x in sheet.column("x")])
        assert len(sheet.read(run)) == 4
    assert not run.history_.duplicated(["x", "y"]).any()
    assert run.best_value_ < 0.01


def test_a_point_is_still_told_as_it_was_asked(tmp_path):
    run = campaign(n=0)
    points = run.ask(3)
    run.write_sheet(tmp_path / "sheet.csv")
    for point in points:
        run.tell(point, 1)
    assert yields(run) == [1, 1, 1]


@pytest.mark.parametrize(
    ("constraint", "most_digits"),
    [
        (Constraint("total", equals=100, func=lambda p: sum(p.values())), 5),
        (Constraint("thin", low=99.9, high=100, func=lambda p: sum(p.values())), 5),
        (Constraint("area", equals=900, tol=0.01, func=lambda p: p["a"] * p["b"]), 7),
    ],
)
def test_rounding_keeps_the_cheap_constraints(tmp_path, constraint, most_digits):
    run = campaign(
        {"a": (0.0, 100.0), "b": (10.0, 60.0), "c": (0.0, 5.0)}, 15, constraints=[constraint]
    )
    sheet = hand_out(run, tmp_path).type("yield", range(15))
    sheet.read(run)
    assert run.history_["feasible"].all()
    assert max(digits(row[name]) for row in sheet.rows for name in "abc") <= most_digits


def test_rounding_keeps_points_apart_and_in_bounds(tmp_path):
    run = campaign({"x": (0.00004, 1.0)}, n=0)
    for x in (0.5 + 1e-4 / 3, 0.5 + 1e-4 / 7, 1e-3 / 7):
        run.ask(fixed={"x": x})
    assert hand_out(run, tmp_path).column("x") == ["0.5", "0.50001", "0.00004"]


def test_writing_again_keeps_the_users_order_columns_and_unread_entries(tmp_path, route):
    run = campaign()
    sheet = hand_out(run, tmp_path, route).type("yield", [41, 58]).type("bench", list("ABCD"))
    sheet.read(run)
    sheet.type("yield", {1: 85, 2: 63}).add(heat=65, minutes=30, solvent="water", bench="E")
    sheet.rows.reverse()
    sheet.save()
    run.correct(0, y=14)
    run.ask()
    sheet = hand_out(run, tmp_path, route)
    assert [cell or "" for cell in sheet.column("bench")] == [*"EDCBA", ""]
    assert [str(cell or "") for cell in sheet.column("yield")] == ["", "", "63", "85", "14", ""]
    changes = run.read_sheet(sheet.path)
    assert changes.query("column == 'yield'")[["trial", "new"]].values.tolist() == [
        [1, 85],
        [2, 63],
    ]
    assert list(map(int, hand_out(run, tmp_path, route).column("trial"))) == [5, 3, 2, 1, 0, 4]


@pytest.mark.parametrize(
    "text", ["name,age\nA,3\n", "trial,heat,minutes,solvent,yield\n0,50,20,water,6o\n"]
)
def test_a_file_that_cannot_be_read_is_not_overwritten(tmp_path, text):
    (path := tmp_path / "sheet.csv").write_text(text)
    with refused(run := campaign(), "no sheet of this run|'6o'"):
        run.write_sheet(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


def test_a_sheet_from_pandas_becomes_a_written_one(tmp_path):
    run = campaign()
    sheet = hand_out(run, tmp_path, "column").type("yield", [41])
    sheet.read(run)
    sheet.type("yield", {1: 58}).save()
    hand_out(run, tmp_path).type("yield", {2: 63}).read(run)
    assert yields(run) == [41, 58, 63, None]


def test_a_sheet_outlives_an_amendment(tmp_path, route):
    run = campaign(SPACE | {"layers": [(8,), (8, 8)]})
    sheet = hand_out(run, tmp_path, route).type("yield", [41])
    space = SPACE | {"solvent": ["water"], "layers": [(8,), (4,)], "stirred": [False, True]}
    run.amend(space, PH, fill={"stirred": False})
    assert len(sheet.read(run)) == 1
    sheet.type("yield", {1: 58}).save()
    sheet = hand_out(run, tmp_path, route)
    assert sheet.column("stirred") == ["False"] * 4
    assert len(sheet.type("pH", [7, 7]).read(run)) == 3


@pytest.mark.parametrize("is_read", [False, True])
def test_own_rows_get_the_value_that_an_amendment_filled_in(tmp_path, is_read):
    rod, tube = ({"shape": [shape], "x": (0.0, 1.0)} for shape in ("rod", "tube"))
    sheet = hand_out(run := campaign([rod, tube], n=8), tmp_path)
    sheet.add(shape="rod", x=0.5).add(shape="Tube", x=0.5).save()
    if is_read:
        sheet.read(run)
    run.amend([rod, tube | {"wall": (1, 5)}], fill={"wall": 2})
    run.correct(sheet.column("shape").index("tube"), x={"wall": 4})
    hand_out(run, tmp_path).read(run)
    assert run.history_["wall"][8:].fillna(0).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("number_format", "is_scaled"), [("0%", True), ("0.000%", True), ('0.0"%"', False)]
)
def test_a_result_that_is_shown_as_a_percentage_is_named(tmp_path, number_format, is_scaled):
    path = hand_out(run := campaign(), tmp_path, "xlsx").path
    book = openpyxl.load_workbook(path)
    for cell in ("E3", "H2"):  # a result, and a cell of the user's own
        book.active[cell].value, book.active[cell].number_format = 0.45, number_format
    book.save(path)
    if is_scaled:
        with refused(run, "Row 3: 'yield' is a percentage, which may be 45 or 0.45"):
            run.read_sheet(path)
        book.active["E3"].number_format = "General"
        book.save(path)
    assert list(run.read_sheet(path)["new"]) == [0.45]


def test_merged_cells_are_split_only_where_a_trial_needs_them(tmp_path):
    path = hand_out(run := campaign(), tmp_path, "xlsx").path
    book = openpyxl.load_workbook(path)
    for cells in ("F2:F3", "A6:G6"):
        book.active.merge_cells(cells)
    book.save(path)
    run.ask()
    sheet = hand_out(run, tmp_path, "xlsx")
    assert sheet.column("heat") == list(run.history_["heat"])
    assert str(openpyxl.load_workbook(path).active.merged_cells) == "F2:F3"


@pytest.mark.parametrize("column", ["trial", "heat", "yield"])
def test_a_renamed_column_is_missed(tmp_path, column):
    sheet = hand_out(run := campaign(), tmp_path)
    for row in sheet.rows:
        row[f"{column} (new)"] = row.pop(column)
    with refused(run, f"needs one column named '{column}'"):
        sheet.read(run)


def test_a_workbook_keeps_its_title_formats_formulas_and_other_worksheets(tmp_path):
    path = hand_out(run := campaign(), tmp_path, "xlsx").path
    book = openpyxl.load_workbook(path)
    worksheet = book.active
    worksheet.insert_rows(1, 2)
    worksheet["A1"], worksheet["H3"], worksheet["H4"], worksheet["E4"] = (
        "March",
        "twice",
        "=2*E4",
        41,
    )
    worksheet["E4"].number_format = "0.00"
    book.create_sheet("Stock", 0)["A1"] = "solvent"
    book.save(path)
    run.read_sheet(path)
    run.ask()
    run.write_sheet(path)
    stock, worksheet = openpyxl.load_workbook(path)
    assert [worksheet[cell].value for cell in ("A1", "H4", "E4", "A8")] == ["March", "=2*E4", 41, 4]
    assert (stock["A1"].value, worksheet["E4"].number_format) == ("solvent", "0.00")
    book.copy_worksheet(book["Sheet"])
    book.save(path)
    with refused(run, "worksheets .* have the same columns"):
        run.read_sheet(path)


def test_text_stays_text_and_comes_back(tmp_path, route):
    texts = ["=1+1", "-OH", "+NH3", "@x", "#N/A", 'a,"b";\nc', "éthanol 温", "'=x"]
    run = campaign({"-group": texts}, n=len(texts))
    for number, text in enumerate(texts):
        run.tell(None, -1.5, trial=number, note=text + "\x1b")
    with unchanged(run):
        sheet = hand_out(run, tmp_path, route)
        assert run.read_sheet(sheet.path).empty
    if route == "xlsx":
        rows = openpyxl.load_workbook(sheet.path).active
        assert {row[i].data_type for row in rows for i in (1, 3)} == {"s"}
        assert sheet.column("note")[:-1] == texts[:-1]
    else:
        risky = {x for row in sheet.rows for x in [*row, *row.values()] if x[0] in "=+-@"}
        assert risky == {"-1.5"}
        with unchanged(run):
            Open(sheet.path, "column").read(run, save=False)
            sheet.path = sheet.path.with_suffix(".xlsx")  # saved as a workbook, apostrophes and all
            sheet.read(run)


@pytest.mark.parametrize(
    "categories",
    [
        [None, "None", ""],
        [1, "1", 1.5, True],
        ["007", "7", "NA"],
        [(8,), SVR(C=2), np.mean, digits],
        [0.1, 1 / 3, 7],
    ],
)
def test_any_categories_come_back(tmp_path, route, categories):
    run = campaign({"c": categories}, n=len(categories))
    changes = hand_out(run, tmp_path, route).type("yield", range(len(categories))).read(run)
    assert list(changes["column"]) == ["yield"] * len(categories)


def test_parameters_may_have_the_names_of_our_columns(tmp_path, route):
    run = campaign({"trial": (0.0, 1.0), "Note": ["a", "b"], "Status": ["failed", "ok"]})
    sheet = hand_out(run, tmp_path, route).type("yield", YIELDS[:2]).type("note", ["c"])
    assert list(sheet.read(run)["new"]) == [41, "c", 58]
    assert len(run.pending_) == 2


def european(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


SAVINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: european(text).replace(";", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "Mac line ends": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Yield, March; by heat\n\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n,,,,,,\n\n"),
    "full-width letters": lambda text: re.sub("[a-z]", lambda m: chr(ord(m[0]) + 0xFEE0), text),
    "capitals": str.upper,
    "spaces": lambda text: text.replace(",", " , "),
    "all at once": lambda text: (
        "\ufeffsep=;\r\nMarch\r\n" + european(text).upper().replace("\n", ";\r\n;;\r\n")
    ),
}


@pytest.fixture
def typed(tmp_path):
    """A run, and its sheet's path and text."""
    sheet = hand_out(run := campaign(), tmp_path).type("yield", [41.5, "failed", 1.234])
    return run, sheet.save(), sheet.path.read_text()


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_way_of_saving_gives_the_clean_result_and_can_be_written_again(typed, saving):
    run, path, text = typed
    path.write_bytes(SAVINGS[saving](text).encode())
    assert run.read_sheet(path)[["trial", "new"]].values.tolist() == [
        [0, 41.5],
        [1, "failed"],
        [2, 1.234],
    ]
    run.ask()
    run.write_sheet(path)
    assert run.read_sheet(path).empty
    assert ("41,5" in path.read_text("utf-8")) == ("41,5" in SAVINGS[saving](text))


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: (text + ",,,,,é").encode("cp1252"), "UTF-8"),
        (lambda text: text.replace(",", "|").encode(), "commas, semicolons or tabs"),
        (lambda text: b"", "no sheet of this run"),
        (lambda text: text.replace("41.5", "41,5").encode(), "Row 2 has more cells"),
        (lambda text: text.replace("41.5", '"41.5').encode(), "Row 2 .* quotation mark"),
        (lambda text: text.replace("41.5", "41.5 %").encode(), r"rows \[2\], such as '41.5 %'"),
        (lambda text: text.replace("41.5", "41_5").encode(), r"rows \[2\], such as '41_5'"),
        (lambda text: text.replace("41.5", "07-Mar").encode(), r"rows \[2\], such as '07-Mar'"),
        (lambda text: text.replace("1.234", '"1,234"').encode(), "Row 4.* may be 1.234 or 1234"),
        (lambda text: european(text).replace("1,234", "1.234").encode(), "may be 1.234 or 1234"),
    ],
)
def test_any_other_way_is_named(typed, save, cause):
    run, path, text = typed
    path.write_bytes(save(text))
    with refused(run, cause):
        run.read_sheet(path)


def test_an_error_in_a_workbook_is_named(tmp_path):
    sheet = hand_out(run := campaign(), tmp_path, "xlsx").type("yield", ["#DIV/0!"])
    with refused(run, r"rows \[2\], such as '#DIV/0!'"):
        sheet.read(run)


def test_text_that_is_named_as_a_workbook_is_named(typed):
    run, path, _ = typed
    with refused(run, "cannot be read as a workbook"):
        run.read_sheet(path.rename(path.with_suffix(".xlsx")))


def test_an_empty_run_gives_a_sheet_to_type_in(tmp_path):
    run, path = EGOOptimizer({"x": (0.0, 1.0)}), tmp_path / "sheet.csv"
    run.write_sheet(path)
    assert run.read_sheet(path).empty
    with path.open("a", newline="") as file:
        csv.writer(file).writerow(["", 0.5, 630])
    run.read_sheet(path)
    path.write_bytes(path.read_bytes().replace(b"630", b"63"))
    with refused(run, "type 0 in its column 'trial'"):
        run.read_sheet(path)
    path.write_bytes(path.read_bytes().replace(b",0.5", b"0,0.5"))
    run.read_sheet(path)
    run.write_sheet(path)
    assert pd.read_csv(path)[["trial", "value"]].values.tolist() == [[0, 63]]
