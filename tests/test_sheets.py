"""Reading a sheet: each rule of the merge, by `read_sheet` and by `partial_fit`."""

import contextlib
import datetime
import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest

from sk_egonn import Constraint, EGOOptimizer

from .sheets import Open, hand_out

SPACE = {"heat": (40.0, 90.0), "minutes": (10, 120), "solvent": ["water", "ethanol"]}
YIELDS = [41, 58, 630, 47]
PH = [Constraint("pH", low=6.8, high=7.2)]


def campaign(space=SPACE, n=4, seed=0, **options):
    options = {"direction": {"yield": "maximize"}, "n_initial_points": 50} | options
    run = EGOOptimizer(space, random_state=seed, **options)
    run.ask(n)
    return run


@pytest.fixture(params=["csv", "xlsx", "column", "index"])
def route(request):
    return request.param


@pytest.fixture
def run():
    return campaign()


@pytest.fixture
def sheet(run, tmp_path, route):
    return hand_out(run, tmp_path, route)


def yields(run):
    return [None if np.isnan(y) else y for y in run.history_["yield"]]


@contextlib.contextmanager
def unchanged(run):
    before = run.history_
    yield
    pd.testing.assert_frame_equal(run.history_, before)


@contextlib.contextmanager
def refused(run, message):
    with unchanged(run), pytest.raises(ValueError, match=message) as caught:
        yield caught


def follow_advice(run, caught):
    eval("run." + re.search(r"call (\w+\(.*\))\.$", str(caught.value))[1])


def test_results_are_read_once(run, sheet):
    asked = run.history_["heat"]
    sheet.type("yield", [41, "Failed", "n/a", 47.5]).type("note", {1: "it foamed"}).read(run)
    assert list(run.history_["status"]) == ["ok", "failed", "pending", "ok"]
    assert (run.best_value_, run.history_["note"][1]) == (47.5, "it foamed")
    assert run.history_["heat"].equals(asked)
    revision = run.study_.revision
    sheet.rows.reverse()
    sheet.read(run)
    assert run.study_.revision == revision


def test_every_change_is_in_the_table_that_is_returned(run, tmp_path):
    sheet = hand_out(run, tmp_path).type("yield", YIELDS)
    assert sheet.read(run)["new"].tolist() == YIELDS
    solvent = run.history_["solvent"][0]
    other = {"water": "ethanol", "ethanol": "water"}[solvent]
    sheet.type("solvent", [other]).type("yield", {1: "failed", 2: 63, 3: "cancelled"})
    assert sheet.read(run).values.tolist() == [
        [0, "solvent", solvent, other],
        [1, "yield", 58, "failed"],
        [2, "yield", 630, 63],
        [3, "yield", 47, "cancelled"],
    ]
    assert list(changes := sheet.read(run)) == ["trial", "column", "old", "new"]
    assert changes.empty


@pytest.mark.parametrize(("first", "mended"), [(7.3, 7.0), (7.0004, 7), (1000.4, 1000), (7, 7.001)])
def test_a_retyped_number_is_a_correction_however_near(tmp_path, route, first, mended):
    run = campaign({"dose": (0.0, 3000.0), "heat": (40.0, 90.0)}, constraints=PH)
    sheet = hand_out(run, tmp_path, route).type("yield", YIELDS)
    for cell in (first, mended):
        sheet.type("pH", [cell]).type("dose", [cell]).read(run)
        assert run.history_.loc[0, ["pH", "dose"]].tolist() == [cell, cell]
    assert run.history_["feasible"][0] == (mended < 8)


def test_a_level_is_not_taken_for_a_rounding_of_another(tmp_path, route):
    run = campaign({"pH": [6.1, 7.3, 8.4]}, n=3)
    sheet = hand_out(run, tmp_path, route)
    with refused(run, r"'pH' is 7(\.0)?, but must be one of"):
        sheet.type("pH", {list(run.history_["pH"]).index(7.3): 7.0}).read(run)


@pytest.mark.parametrize("read_first", [False, True])
def test_an_unchanged_sheet_undoes_no_call(run, sheet, read_first):
    if read_first:
        sheet.type("yield", [41, 58]).read(run)
    else:
        run.tell(None, 41, trial=0)
        run.tell(None, 58, trial=1)
    run.correct(0, y=14, x={"minutes": 11}, note="misread")
    run.cancel(1)
    run.tell({"heat": 61.5}, 52, trial=2)
    run.correct(3, x={"heat": 77.7})
    with unchanged(run):
        for _ in range(2):
            sheet.read(run)


def test_correct_takes_a_setting_as_it_is_given():
    run = EGOOptimizer({"pH": (0.0, 14.0)}).fit([[7.004]], [1])
    run.correct(0, x={"pH": 7.0})
    assert run.best_params_ == {"pH": 7.0}


def test_an_old_copy_is_refused_and_the_advice_brings_its_value_back(run, sheet):
    old = sheet.type("yield", YIELDS).copy()
    old.read(run)
    sheet.type("yield", {2: 63}).read(run)
    with refused(run, r"'yield' is 630.0, but trial 2 has 63.0.*old copy") as caught:
        old.read(run)
    follow_advice(run, caught)
    old.read(run)
    assert yields(run) == YIELDS


def test_an_old_file_beside_its_mended_copy_changes_nothing(run, tmp_path):
    old = hand_out(run, tmp_path).type("yield", YIELDS)
    old.read(run)
    old.copy("mended").type("yield", {2: 63}).read(run)
    assert old.read(run).empty
    assert run.best_value_ == 63


def test_an_old_file_that_was_never_read_is_known_by_its_date(run, tmp_path):
    sheet = hand_out(run, tmp_path).type("yield", YIELDS)
    old = sheet.copy("old").save()
    sheet.type("yield", {2: 63}).read(run)
    with refused(run, "'yield' is 630.*saved before"):
        run.read_sheet(old)


def test_a_sheet_may_be_read_by_either_call(run, tmp_path):
    sheet = hand_out(run, tmp_path).type("yield", YIELDS)
    sheet.read(run)
    sheet.route = "column"
    sheet.type("yield", {2: 63}).read(run)
    sheet.route = "csv"
    assert sheet.type("yield", {0: 14}).read(run).values.tolist() == [[0, "yield", 41, 14]]
    assert run.best_value_ == 63


def test_yesterdays_sheet_still_brings_its_late_results(run, tmp_path):
    monday = hand_out(run, tmp_path, name="monday").type("yield", [41, 58, 630])
    monday.read(run)
    run.ask()
    hand_out(run, tmp_path, name="tuesday").type("yield", {2: 63, 4: 70}).read(run)
    assert monday.type("yield", {3: 47}).read(run).values.tolist() == [[3, "yield", None, 47]]
    assert yields(run) == [41, 58, 63, 47, 70]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("yield", 50),
        ("yield", "failed"),
        ("yield", "cancelled"),
        ("pH", 7.1),
        ("heat", 61.2),
        ("note", "b"),
    ],
)
def test_a_cell_that_changed_on_both_sides_is_refused_until_they_agree(
    tmp_path, route, column, cell
):
    run = campaign(constraints=PH)
    sheet = hand_out(run, tmp_path, route).type(column, [cell])
    run.tell({"heat": 61.5}, 52, {"pH": 7}, trial=0, note="a")
    with refused(run, f"'{column}' is .*, but trial 0 has .*Both have changed") as caught:
        sheet.read(run)
    follow_advice(run, caught)
    with unchanged(run):
        sheet.read(run)


@pytest.mark.parametrize("columns", [slice(None), slice(None, "yield")])
def test_a_copy_of_the_history_can_be_mended(run, columns):
    for number, y in enumerate([41.237, 58, 630, 47]):
        run.tell(None, y, trial=number)
    table = run.history_.loc[:, columns].replace({"yield": {41.237: 41.24, 630: 63}})
    assert yields(run.partial_fit(table, table["yield"])) == [41.237, 58, 63, 47]


def test_a_result_in_the_wrong_row_is_not_left_there(run, sheet):
    sheet.type("yield", [41, 58]).read(run)
    with refused(run, "'yield' is blank, but trial 1 has 58.*'erase'"):
        sheet.type("yield", [41, "", 58]).read(run)
    sheet.type("yield", {1: "erase"}).read(run)
    assert (yields(run), list(run.pending_.index)) == ([41, None, 58, None], [1, 3])
    old = sheet.copy()
    sheet.type("yield", {1: 33}).read(run)
    assert yields(run) == [41, 33, 58, None]
    with refused(run, "'yield' is 'erase'.*old copy"):
        old.read(run)


def test_an_emptied_cell_is_refused(run, tmp_path):
    sheet = hand_out(run, tmp_path).type("yield", [41])
    sheet.read(run)
    with refused(run, "Row 2: 'yield' is blank"):
        sheet.type("yield", [""]).read(run)


def test_an_emptied_cell_is_refused_under_a_new_name_too(run, tmp_path):
    sheet = hand_out(run, tmp_path).type("yield", [41, 58])
    sheet.read(run)
    with refused(run, "Row 2: 'yield' is blank"):
        sheet.copy("final").type("yield", [""]).read(run)


def test_two_benches_fill_in_two_copies(run, sheet):
    copies = sheet.copy("b").type("yield", {2: 63, 3: 47}), sheet.type("yield", [41, 58])
    for bench in 2 * copies:
        bench.read(run)
    assert yields(run) == [41, 58, 63, 47]


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_another_campaigns_sheet_is_refused(run, sheet, tmp_path, route, seed, is_finished):
    if is_finished:
        sheet.type("yield", YIELDS).read(run)
    other = hand_out(campaign(seed=seed), tmp_path, route, "other").type("yield", [1, 2, 3, 4])
    with refused(run, "another run"):
        other.read(run)


def test_a_written_sheet_is_known_even_from_a_run_with_the_same_points(run, tmp_path):
    other = hand_out(campaign(), tmp_path, name="other").type("yield", YIELDS)
    for other.route in ("csv", "column"):
        with refused(run, "another run"):
            other.read(run)
    with refused(run, "another run"):
        run.write_sheet(other.path)


def test_settings_that_were_all_rounded_by_hand_are_this_runs(run, sheet):
    heats = [5.0 * round(float(heat) / 5) for heat in sheet.column("heat")]
    sheet.type("heat", heats).type("yield", YIELDS).read(run)
    assert list(run.history_["heat"]) == heats


def test_a_sheet_sorted_without_its_numbers_is_refused(run, sheet):
    sheet.type("yield", YIELDS).read(run)
    with refused(run, "part of the sheet sorted"):
        sheet.type("trial", [1, 0]).read(run)


def test_another_runs_history_adds_its_results(run):
    other = campaign(seed=1).run(lambda p: p["heat"], 6).history_.dropna(subset="yield")
    for _ in range(2):
        assert yields(run.partial_fit(other, other["yield"])) == [None] * 4 + list(other["yield"])


@pytest.mark.parametrize("route", ["csv", "column", "index"])
def test_fit_honours_the_numbers_of_a_sheet(sheet):
    sheet.type("yield", YIELDS).rows.reverse()
    table = pd.read_csv(sheet.save(), index_col="trial" if sheet.route == "index" else None)
    new = EGOOptimizer(SPACE, direction={"yield": "maximize"}).fit(table, table["yield"])
    assert yields(new) == YIELDS
    with unchanged(new):
        sheet.read(new)
    sheet.type("yield", {1: 63}).read(new)
    assert new.best_value_ == 63


@pytest.mark.parametrize("numbers", [[1, 2], [0, 0], ["A1", "A2"]])
def test_fit_refuses_numbers_that_it_cannot_honour(numbers):
    table = pd.DataFrame({"Trial": numbers, "x": [0.1, 0.2]})
    with pytest.raises(ValueError, match="rename or drop the column"):
        EGOOptimizer({"x": (0.0, 1.0)}).fit(table, [1, 2])


@pytest.mark.parametrize("date", [datetime.datetime(2026, 3, 7), datetime.time(7, 30)])
def test_a_result_that_became_a_date_is_named(run, tmp_path, date):
    sheet = hand_out(run, tmp_path, "xlsx").type("yield", {2: date})
    with refused(run, r"'yield' is not a number in rows \[4\]"):
        sheet.read(run)


@pytest.mark.parametrize("kind", ["datetime64[ns]", "datetime64[s]", "timedelta64[ns]"])
@pytest.mark.parametrize("form", [pd.Series, np.asarray, list])
def test_a_column_of_dates_and_blanks_is_not_read_as_numbers(run, kind, form):
    dates = np.array(["NaT", "NaT", 10**9, "NaT"], dtype=kind)
    with refused(run, r"not a number in rows \[2\]"):
        run.partial_fit(run.pending_, form(dates))


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_result_on_a_cancelled_row_is_refused(run, sheet, tmp_path, route, rewritten):
    run.cancel(1)
    if rewritten and route in ("csv", "xlsx"):
        sheet = hand_out(run, tmp_path, route)
        assert sheet.column("yield")[1] == "cancelled"
    elif rewritten:
        sheet.type("status", ["pending", "cancelled"])
    with refused(run, "'yield' is 58.0, but trial 1 is cancelled"):
        sheet.type("yield", [41, 58]).read(run)
    sheet.type("yield", {1: "cancelled"}).read(run)
    assert yields(run) == [41, None, None, None]


@pytest.mark.parametrize("header", ["status", "Status", " STATUS "])
def test_a_column_of_our_statuses_is_read(run, sheet, header):
    sheet.type(header, ["pending", "Cancelled", "failed"]).type("yield", [41]).read(run)
    assert list(run.history_["status"]) == ["ok", "cancelled", "failed", "pending"]


def test_a_status_column_of_the_users_own_changes_no_result(run, sheet):
    sheet.type("status", ["done", "cancelled", "stopped", "failed"]).type("yield", YIELDS[:3])
    sheet.read(run)
    assert list(run.history_["status"]) == ["ok", "ok", "ok", "pending"]
    table = pd.DataFrame(sheet.rows[:3])[[*SPACE, "status"]]
    assert set(EGOOptimizer(SPACE).fit(table, YIELDS[:3]).history_["status"]) == {"ok"}


@pytest.mark.parametrize("mended", [{"yield": 63}, {"heat": 66.5}, {"yield": 63, "heat": 66.5}])
@pytest.mark.parametrize("way", ["correct", "both", "sheet, then correct", "sheet, then number"])
def test_a_mended_row_without_a_number_stays_one_trial(run, sheet, way, mended):
    own = {"heat": 65, "minutes": 30, "solvent": "water", "yield": 630}
    sheet.type("yield", [41]).add(**own).read(run)
    own |= mended
    if way != "correct":
        sheet.rows[4] |= mended
    if "then" in way:
        with refused(run, r"type 4 in its column 'trial'.*correct\(4, "):
            sheet.read(run)
    if "number" in way:
        sheet.type("trial", {4: 4})
    else:
        run.correct(4, x={"heat": own["heat"]}, y=own["yield"])
    for _ in range(2):
        sheet.read(run)
        assert run.history_[list(own)][4:].to_dict("records") == [own]


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("row", [0, 1])
@pytest.mark.parametrize("column", ["x", "value"])
def test_a_mended_table_without_any_numbers_adds_no_trial(first, row, column):
    table, run = (
        pd.DataFrame({"x": [0.1, 0.5, 0.9], "value": [1.0, 2, 3]}),
        EGOOptimizer({"x": (0.0, 1.0)}),
    )
    getattr(run, first)(table, table["value"])
    table.loc[row, column] = 0.7
    with refused(run, f"the row of trial {row} is gone"):
        run.partial_fit(table, table["value"])


def test_a_copied_row_is_a_replicate_once_its_number_is_cleared(run, sheet):
    sheet.type("yield", YIELDS).read(run)
    with refused(run, "'trial' is 0, as in row"):
        sheet.add(**sheet.rows[0] | {"yield": 43}).read(run)
    sheet.type("trial", {4: ""}).add(**sheet.rows[4])
    for _ in range(2):
        sheet.read(run)
        assert yields(run) == [*YIELDS, 43, 43]


def test_each_days_table_may_have_its_own_control(tmp_path):
    run = campaign(n=0)
    for day in range(3):
        run.ask(2)
        sheet = hand_out(run, tmp_path, "column").type("yield", [1])
        sheet.read(run)
        sheet.type("yield", [1, 2]).add(heat=60, minutes=60, solvent="water", **{"yield": 50 + day})
        sheet.read(run)
    assert yields(run) == [1, 2, 50, 1, 2, 51, 1, 2, 52]


def test_rounded_rows_without_numbers_settle_their_trials(run, tmp_path):
    table = pd.DataFrame(hand_out(run, tmp_path, "column").rows)[list(SPACE)][::-1]
    run.write_sheet(tmp_path / "rounded.csv")
    assert yields(run.partial_fit(table, YIELDS[::-1])) == YIELDS


@pytest.mark.parametrize("bound", [{"equals": 100}, {"high": 100}])
def test_shares_that_were_retyped_to_sum_to_the_total_do_so(tmp_path, route, bound):
    total = Constraint("total", func=lambda p: p["a"] + p["b"] + p["c"], **bound)
    run = campaign(dict.fromkeys("abc", (10.0, 60.0)), n=12, constraints=[total])
    sheet = hand_out(run, tmp_path, route)
    for row in sheet.rows:
        row["a"] = round(float(row["a"]) + 0.3, 1)
        row |= {"b": round(100 - row["a"] - float(row["c"]), 2), "yield": 1}
    sheet.rows = [row for row in sheet.rows if 10 <= row["b"] <= 60]
    sheet.read(run)
    assert run.history_["feasible"].sum() == len(sheet.rows) > 6


def test_four_digits_of_a_narrow_range_are_what_was_run(tmp_path):
    run = campaign({"nm": (1549.0, 1551.0)}, n=2)
    sheet = hand_out(run, tmp_path, "column").type("yield", [1, 2])
    sheet.read(run)
    assert list(run.history_["nm"]) == pytest.approx(list(map(float, sheet.column("nm"))), abs=0.02)


def test_several_objectives_come_one_at_a_time(tmp_path, route):
    run = campaign(direction={"yield": "maximize", "cost": "minimize"}, constraints=PH)
    sheet = hand_out(run, tmp_path, route)
    sheet.type("yield", [41, "failed", None, 47]).type("pH", [7] * 4).type("cost", {3: "failed"})
    sheet.read(run)
    assert list(run.history_["status"]) == ["ok", "failed", "pending", "failed"]
    assert not run.history_["feasible"].any()
    sheet.type("cost", {0: 3, 3: 4}).type("yield", {1: 58}).read(run)
    assert list(run.history_["status"]) == ["ok", "ok", "pending", "ok"]
    assert list(run.history_["feasible"]) == [True, False, False, True]


BOTH = {"yield": "maximize", "ee": "maximize"}


def test_a_late_objective_that_failed_can_be_taken_back(tmp_path):
    sheet = hand_out(run := campaign(direction=BOTH), tmp_path)
    sheet.type("yield", [41]).type("ee", ["failed"]).type("note", ["a bad column"]).read(run)
    with refused(run, "'ee' is blank, but trial 0 has 'failed'"):
        sheet.type("ee", [""]).read(run)
    sheet.type("ee", ["erase"]).type("note", ["erase"]).read(run)
    assert run.history_.loc[0, ["yield", "status", "note"]].tolist() == [41, "ok", ""]


def test_the_advice_for_one_failed_objective_keeps_the_other(tmp_path):
    sheet = hand_out(run := campaign(direction=BOTH), tmp_path).type("yield", [41])
    sheet.read(run)
    run.tell(None, {"ee": 90}, trial=0)
    with refused(run, "'ee' is 'failed'.*Both have changed") as caught:
        sheet.type("ee", ["failed"]).read(run)
    follow_advice(run, caught)
    sheet.read(run)
    assert run.history_.loc[0, ["yield", "status"]].tolist() == [41, "failed"]


def test_erase_is_not_ignored_where_the_sheet_was_blank(run, sheet):
    run.tell(None, 41, trial=0)
    with refused(run, "'yield' is 'erase', but trial 0 has 41"):
        sheet.type("yield", ["erase"]).read(run)


def test_failed_over_a_measured_limit_takes_it_back(tmp_path):
    sheet = hand_out(run := campaign(constraints=PH), tmp_path)
    sheet.type("yield", [41]).type("pH", [7]).read(run)
    assert sheet.type("pH", ["failed"]).read(run).values.tolist() == [[0, "pH", 7, None]]


@pytest.mark.parametrize("is_copied", [False, True])
def test_an_own_row_with_the_next_number_overwrites_no_later_trial(run, tmp_path, is_copied):
    sheet = hand_out(run, tmp_path)
    run.ask()
    own = {"trial": 4, "heat": 41, "minutes": 11, "solvent": "water", "yield": 9}
    sheet.add(**(sheet.rows[3] if is_copied else {}) | own)
    for call in (run.read_sheet, run.write_sheet):
        with refused(run, "Row 6: 'trial' is 4, but that trial came after"):
            call(sheet.save())
    sheet.type("trial", {4: ""}).read(run)
    assert yields(run) == [None] * 5 + [9]


def test_a_row_moves_to_another_subspace(tmp_path, route):
    run = campaign(
        [{"shape": ["rod"], "x": (0.0, 1.0)}, {"shape": ["tube"], "x": (0.0, 1.0), "wall": (1, 5)}],
        n=8,
    )
    sheet = hand_out(run, tmp_path, route)
    rod, tube = (sheet.column("shape").index(shape) for shape in ("rod", "tube"))
    sheet.rows[rod] |= {"shape": "tube", "wall": 2, "yield": 1}
    sheet.rows[tube] |= {"shape": "rod", "wall": "", "yield": 2}
    sheet.read(run)
    assert list(run.best_params_) == ["shape", "x"]
    assert run.history_.loc[rod, ["shape", "wall"]].tolist() == ["tube", 2]


def test_a_row_outside_the_space_is_refused_unless_it_is_to_teach(run, tmp_path):
    path = hand_out(run, tmp_path).add(heat=95, minutes=30, solvent="oil", **{"yield": 9}).save()
    with refused(run, r"Rows \[6\] are outside.*'heat' is 95"):
        run.read_sheet(path)
    assert len(run.read_sheet(path, outside="learn")) == 4
    run.write_sheet(path)
    assert run.read_sheet(path).empty


def test_what_sheets_showed_is_stored_and_pickled(tmp_path, stored):
    old = hand_out(campaign(**stored), tmp_path).type("yield", YIELDS)
    old.read(campaign(n=0, **stored))
    old.copy().type("yield", {2: 63}).read(pickle.loads(pickle.dumps(campaign(n=0, **stored))))
    with refused(run := campaign(n=0, **stored), "earlier value"):
        old.read(run)
    assert Open(old.path).column("yield")[2] == "630"


def test_replicates_cost_no_more_each_as_they_grow():
    def steps(n):
        """The lines of Python that it takes to add them, and then as many again."""
        count, run = 0, EGOOptimizer({"x": (0.0, 1.0)})
        table = pd.DataFrame({"x": 0.5, "y": np.random.default_rng(0).normal(50, 5, 2 * n)})

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            for part in (table[:n], table[n:], table[::-1]):
                run.partial_fit(part, part["y"])
        finally:
            sys.settrace(previous)
        assert len(run.history_) == 2 * n
        return count

    assert steps(2000) < 12 * steps(200)
