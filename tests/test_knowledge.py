"""Related runs, descriptors and pools."""

import pickle
from dataclasses import dataclass

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

from sk_egonn import Catalog, Constraint, EGOOptimizer, Formula, Target, minimize
from sk_egonn._types import Posterior
from sk_egonn.surrogates.hints import Hint, Source

from .helpers import SQUARE, bowl, coordinates, drive

CUBE = dict.fromkeys("abcd", (0.0, 1.0))


def waves(p):
    return sum(np.sin(5 * p[name] + i) for i, name in enumerate(CUBE))


def earlier(change=lambda y: y, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).random((60, 4)), columns=list(CUBE))
    return table.assign(value=change(waves(table)))


def mean_best(n_calls, **options):
    runs = (minimize(waves, CUBE, n_calls, random_state=seed, **options) for seed in range(3))
    return np.mean([run.best_value_ for run in runs])


def test_a_related_run_on_another_scale_saves_evaluations():
    assert mean_best(8, related=[earlier(lambda y: 1e3 * np.exp(y))]) < min(mean_best(10), -3.7)


def test_weights_tell_a_true_source_from_a_reversed_and_an_idle_one():
    def weight(change):
        table = earlier(seed=1)
        optimizer = EGOOptimizer(CUBE, related=[earlier(change)])
        return optimizer.fit(table, table["value"]).related_weights_[0]

    assert weight(lambda y: y) > 0.5
    assert weight(lambda y: -y) < -0.5
    assert abs(weight(np.random.default_rng(0).permutation)) < 0.3


def test_sources_may_have_other_bounds_and_parameters_and_are_never_results(kind, tmp_path):
    options = {"storage": tmp_path / "old.db", "direction": "maximize"}
    minimize(lambda p: -bowl(p), {"x": (-1.0, 2.0), "y": (0.0, 1.0), "z": (1, 3)}, 8, **options)
    old = EGOOptimizer({"x": (-1.0, 2.0), "y": (0.0, 1.0), "z": (1, 3)}, **options)
    fewer = pd.DataFrame({"X ": [0.1, 0.3, None, 0.9], "Value": [2, 1, None, 5]})
    optimizer = clone(kind(SQUARE, related=[old, fewer], random_state=0))
    drive(optimizer, bowl, 11)
    assert (len(optimizer.history_), len(optimizer.related_weights_)) == (11, 2)
    assert pickle.loads(pickle.dumps(optimizer)).ask() == optimizer.ask()


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"x": [0, 1], "y": [0, 1]}, "no column 'value'"),
        ({"u": [0, 1], "value": [0, 1]}, "no column 'x'"),
        ({"x": [0, "warm"], "value": [0, 1]}, "row 1: 'x' is 'warm'"),
    ],
)
def test_a_source_that_does_not_match_is_named(table, named):
    with pytest.raises(ValueError, match=rf"related\[0\].*{named}"):
        EGOOptimizer(SQUARE, related=[pd.DataFrame(table)]).ask()


def test_a_tuner_starts_where_scikit_learns_search_did_well(tuner):
    X, y = load_diabetes(return_X_y=True)
    model, grid = (
        KernelRidge(kernel="rbf"),
        dict.fromkeys(["alpha", "gamma"], np.logspace(-6, 4, 6)),
    )
    old = GridSearchCV(model, grid, cv=2).fit(X[:150], y[:150])
    space = dict.fromkeys(grid, (1e-6, 1e4, "log-uniform"))
    search = tuner(model, space, related=[old], n_iter=4, cv=2, random_state=0)
    assert clone(search).fit(X[150:], y[150:]).best_score_ > 0.42


def beam(p):
    """The lightest beam that is stiff enough has four equal sides, of 0.25."""
    sides = np.array([p[name] for name in CUBE])
    return sides.sum(), {"sag": np.mean((0.3 / (sides + 0.05)) ** 3)}


def beam_run(n_calls, seed, limit=1, **options):
    limits = [Constraint("sag", high=limit)]
    optimizer = EGOOptimizer(CUBE, constraints=limits, random_state=seed, **options)
    for _ in range(n_calls):
        optimizer.tell(point := optimizer.ask(), *beam(point))
    return optimizer


@pytest.fixture(scope="module")
def converged():
    return beam_run(35, seed=0)


def test_a_constrained_run_starts_at_the_earlier_feasible_optimum(converged):
    run = beam_run(10, seed=1, related=[converged])
    first = run.history_[:3]
    assert first[list(CUBE)].iloc[0].to_numpy() == pytest.approx(0.25, abs=0.03)
    assert first["feasible"].iloc[0]
    assert first["sag"].max() < 1.2
    assert run.best_value_ < 1.01 < beam_run(10, seed=1).best_value_


def test_an_earlier_runs_points_are_judged_by_the_present_limit(converged):
    point = beam_run(0, seed=1, limit=0.7, related=[converged.history_]).ask()
    meeting_it = converged.history_.query("sag <= 0.7")
    assert beam(point)[0] == pytest.approx(meeting_it["value"].min())


def test_an_earlier_run_teaches_the_shape_of_a_constraint():
    table, later = earlier(), earlier(seed=1)
    table["heat"], table["value"] = table["value"], table["a"]

    def error(related):
        run = EGOOptimizer(CUBE, constraints=[Constraint("heat", high=0)], related=related)
        run.fit(later[:10].assign(heat=later["value"] + 1), later["a"][:10])
        return np.std(run.predict(later[10:], outcome="heat") - later["value"][10:])

    assert error([table]) < 0.5 * error(None)


def crashing(p):
    return None if abs(p["x"] - 0.5) < 0.15 or p["y"] > 0.7 else bowl(p)


def crashed_run():
    table = pd.DataFrame(np.random.default_rng(0).random((80, 2)), columns=list(SQUARE))
    return table.assign(value=[crashing(point) for point in table.to_dict("records")])


def test_an_earlier_runs_failures_are_avoided():
    def failures(related):
        runs = (EGOOptimizer(SQUARE, related=related, random_state=seed) for seed in range(2))
        return sum(crashing(p) is None for run in runs for p in drive(run, crashing, 12))

    assert failures([crashed_run()]) < 0.5 * failures(None)


def test_failures_that_have_been_mended_do_not_ban_their_region():
    def mended(p):
        return (p["x"] - 0.5) ** 2 + (p["y"] - 0.9) ** 2

    assert minimize(mended, SQUARE, 15, related=[crashed_run()], random_state=0).best_value_ < 1e-3


def as_study(table, directions):
    """Its rows as trials; one with a blank has failed."""
    study = optuna.create_study(directions=directions)
    ranges = dict.fromkeys(SQUARE, optuna.distributions.FloatDistribution(0, 1))
    for row in table.to_dict("records"):
        study.enqueue_trial({name: row.pop(name) for name in SQUARE})
        values = list(row.values())
        if np.isnan(values).any():
            study.tell(study.ask(ranges), state=optuna.trial.TrialState.FAIL)
        else:
            study.tell(study.ask(ranges), values)
    return study


@pytest.mark.parametrize("directions", [["maximize"], ["maximize", "minimize"]])
def test_a_source_means_the_same_as_an_optimiser_a_history_or_a_study(directions):
    table = crashed_run()[:30]
    table = table.assign(gain=-table["value"], cost=table["value"] + table["x"])
    ways = dict(zip(["gain", "cost"], directions, strict=False))
    table = table[[*SQUARE, *ways]]
    old = EGOOptimizer(SQUARE, direction=ways).fit(table, table[list(ways)])

    def minimised(p):
        return dict(zip(ways, [bowl(p), bowl(p) + p["x"]], strict=False))

    paths = []
    for source in old, old.history_, as_study(table, directions):
        direction = dict.fromkeys(ways, "minimize")
        run = EGOOptimizer(SQUARE, direction=direction, related=source, random_state=0)
        paths.append(coordinates(drive(run, minimised, 7)))
        assert run.related_weights_[0] > 0.5
    np.testing.assert_allclose(paths[1:], [paths[0]] * 2, atol=1e-6)


def test_a_history_that_the_user_has_negated_is_in_this_runs_direction():
    table = earlier(lambda y: 10 - y)
    history = EGOOptimizer(CUBE, direction="maximize").fit(table, table["value"]).history_
    point = EGOOptimizer(CUBE, related=[history.assign(value=-history["value"])]).ask()
    assert waves(point) == pytest.approx(waves(table).min())


def test_an_earlier_runs_outputs_are_judged_by_the_present_target_or_formula():
    def simulate(p):
        return {"curve": p["x"] + p["y"] * np.linspace(0, 1, 5), "mass": p["x"] + p["y"]}

    old = EGOOptimizer(SQUARE, direction={"curve": Target(np.zeros(5))})
    grid = np.linspace(0, 1, 6)
    for point in ({"x": x, "y": y} for x in grid for y in grid):
        old.tell(point, simulate(point))
    history, wanted = old.history_, {"x": 0.8, "y": 0.4}
    for direction, best in [
        ({"curve": Target(simulate(wanted)["curve"])}, wanted),
        ({"curve_miss": Formula(lambda o: o["mass"], "maximize")}, {"x": 1, "y": 1}),
    ]:
        run = EGOOptimizer(SQUARE, direction=direction, related=[history])
        assert run.ask() == pytest.approx(best)
    assert history.attrs == old.history_.attrs


class Brittle(BaseEstimator):
    """Its score is negative, and best at 0.3. It crashes above 0.6."""

    def __init__(self, x=0.0):
        self.x = x

    def fit(self, X, y=None):
        if self.x > 0.6:
            raise ArithmeticError("It diverged.")
        return self

    def score(self, X, y=None):
        return -1 - (self.x - 0.3) ** 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_searchs_crashes_are_failures_whatever_their_score(error_score, tuner):
    X, grid, space = np.zeros((4, 1)), {"x": np.linspace(0, 1, 11)}, {"x": (0.0, 1.0)}
    options = {"cv": 2, "error_score": error_score, "refit": False}
    theirs = GridSearchCV(Brittle(), grid, **options).fit(X)
    ours = tuner(Brittle(), space, n_iter=6, related=[theirs], random_state=0, **options).fit(X)
    assert pytest.approx(0.3) in [params["x"] for params in ours.cv_results_["params"][:2]]
    for search in theirs, ours:
        assert EGOOptimizer(space, related=[search]).ask()["x"] == pytest.approx(0.3, abs=0.05)


def test_a_studys_constraints_count_here_and_in_the_optuna_sampler():
    from sk_egonn.integrations.optuna import EGOSampler

    def objective(trial):
        layers = trial.suggest_int("layers", 2, 20, step=2)
        rate = trial.suggest_float("rate", 1e-4, 1, log=True)
        is_adam = trial.suggest_categorical("solver", ["sgd", "adam"]) == "adam"
        trial.set_constraint("memory", layers - 10)
        return layers + 5 * is_adam - (np.log10(rate) + 2) ** 2

    old = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    old.optimize(objective, 40)
    assert max(trial.value for trial in old.trials) > old.best_value
    new = optuna.create_study(direction="maximize", sampler=EGOSampler(seed=0, related=[old]))
    new.optimize(objective, 2)
    assert new.trials[1].params == pytest.approx(old.best_params)
    space = {"layers": (2, 20), "rate": (1e-4, 1.0, "log-uniform"), "solver": ["sgd", "adam"]}
    run = EGOOptimizer(space, constraints=[Constraint("memory", high=0)], related=old)
    assert run.ask() == pytest.approx(old.best_params)


def test_an_empty_study_and_a_stranger_are_refused():
    with pytest.raises(ValueError, match=r"related\[1\].*no finished trials"):
        EGOOptimizer(CUBE, related=[earlier(), optuna.create_study()]).ask()
    with pytest.raises(TypeError, match=r"related\[0\].*Optuna study"):
        EGOOptimizer(CUBE, related=["last month"]).ask()


def terms_of_waves(X):
    return np.sin(5 * X + np.arange(4)).T


@dataclass
class Theory:
    """A source that is no run. It expects `waves` times `sign`, give or take each of its terms."""

    sign: int = 1
    has_basis: bool = False

    def basis(self, X):
        slopes = 5 * np.cos(5 * X + np.arange(4))
        return Posterior(terms_of_waves(X), 0 * X.T, lambda d_terms, _: d_terms.T * slopes)

    def mean(self, X):
        (terms, _, pull_back), shares = self.basis(X), np.full(4, self.sign / 2**0.5)
        return Posterior(
            shares @ terms, 0 * X[:, 0], lambda d, _: pull_back(shares[:, None] * d, 0)
        )

    def source_for(self, problem):
        hint = Hint(self.mean, weight=0.9, basis=self.basis if self.has_basis else None)
        return Source(np.random.default_rng(0).random((3, 4)), {0: hint})


def agreement(source, n_results, function=waves):
    """The correlation of the predictions with the function, at points that were not told."""
    told, others = earlier()[:n_results], earlier(seed=1)
    run = EGOOptimizer(CUBE, related=[source]).fit(told, function(told))
    return np.corrcoef(run.predict(others), function(others))[0, 1]


def test_a_mean_can_be_trusted_from_the_first_results():
    assert agreement(Theory(), 2) > 0.9
    run = minimize(waves, CUBE, 6, related=[Theory()], random_state=0)
    assert run.history_["origin"][:5].tolist() == [*["related"] * 3, "initial", "global"]
    assert run.best_value_ < -3


def test_a_trusted_mean_that_proves_wrong_is_turned_round():
    assert agreement(Theory(sign=-1), 6) > 0.9
    run = minimize(waves, CUBE, 14, related=[Theory(sign=-1)], random_state=0)
    assert run.related_weights_[0] < -0.5
    assert run.best_value_ < -3.5


def test_a_trusted_mean_that_says_nothing_is_dropped():
    def slope(p):
        return p["a"] - p["b"]

    assert agreement(Theory(), 12, slope) > 0.95


def test_basis_functions_are_learned_from_a_few_results():
    def reweighted(p):
        return np.array([2, -1, 0.5, 1]) @ terms_of_waves(p[list(CUBE)].to_numpy())

    with_basis = agreement(Theory(has_basis=True), 8, reweighted)
    assert agreement(Theory(), 8, reweighted) < 0.95 < with_basis


def parts(count):
    """Two sizes, seen through many columns on wild scales; some are constant, blank or text."""
    rng = np.random.default_rng(0)
    sizes = rng.random((count, 2))
    table = pd.DataFrame(sizes @ rng.normal(size=(2, 100)) * 10.0 ** rng.integers(-6, 6, 100))
    table = table.mask(rng.random(table.shape) < 0.02).assign(same=1, blank=np.nan, maker="acme")
    table.index = [f"part {i}" for i in range(count)]
    return table, pd.Series(np.sum((sizes - [0.3, 0.6]) ** 2, axis=1), table.index)


@pytest.mark.parametrize("count", [60, 3000])
def test_descriptors_predict_choices_that_were_never_tried(count):
    table, losses = parts(count)
    run = minimize(lambda p: losses[p["part"]], {"part": Catalog(table)}, 20, random_state=0)
    assert run.best_value_ <= losses.quantile(0.02)
    assert np.corrcoef(run.predict(pd.DataFrame({"part": table.index})), losses)[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_many_copies_of_a_useless_descriptor_cost_nothing(seed):
    rng = np.random.default_rng(seed)
    useful = rng.random((400, 2))
    copies = rng.random((400, 1)) * rng.choice([-2, 1], 200) + rng.normal(0, 0.05, (400, 200))
    pool = {"part": Catalog(pd.DataFrame(np.c_[copies[:, :90], useful, copies[:, 90:]]))}
    losses = np.sum((useful - [0.25, 0.7]) ** 2, axis=1)
    run = minimize(lambda p: losses[p["part"]], pool, 20, random_state=seed)
    assert run.best_value_ <= np.sort(losses)[1]


def test_idle_descriptors_leave_plain_categories():
    table, effects = parts(8)[0], np.random.default_rng(1).normal(size=8)
    rows = pd.DataFrame({"part": np.repeat(table.index, 3), "x": np.tile([0, 0.5, 1], 8)})
    run = EGOOptimizer({"part": Catalog(table), "x": (0.0, 1.0)})
    run.fit(rows, np.repeat(effects, 3) + rows["x"])
    assert run.predict(rows[::3].assign(x=0.25)) == pytest.approx(effects + 0.25, abs=0.1)


def test_a_catalog_is_stored_by_its_labels(kind, stored):
    table, losses = parts(30)
    first = minimize(
        lambda p: losses[p["part"]], {"part": Catalog(table)}, 12, optimizer=kind, **stored
    )
    again = kind({"part": Catalog(table.iloc[::-1, :5])}, **stored)
    assert again.history_["part"].equals(first.history_["part"])
    assert again.ask()["part"] not in set(first.history_["part"][:12])


def test_a_catalog_with_twin_labels_or_too_many_rows_is_refused():
    with pytest.raises(ValueError, match=r"\['a'\] repeat"):
        Catalog(pd.DataFrame({"x": [1, 2]}, index=["a", "a"]))
    with pytest.raises(ValueError, match="100000 rows"):
        Catalog(pd.DataFrame({"x": range(100_001)}))
