import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVR
from skopt.learning import ExtraTreesRegressor

from sk_egonn import BanditOptimizer, EGONNRegressor, EGOOptimizer, minimize
from sk_egonn.acquisition.criteria import log_chance_within, log_ei, log_lcb, log_pi

from .benchmarks.field import problems, runners
from .functions import branin
from .helpers import SQUARE, bowl, coordinates, drive

UNIT_SQUARE = [(0.0, 1.0)] * 2
BRANIN_MINIMUM = 0.397887


@pytest.mark.parametrize("z", [-1e4, -2e3, -300, -40, -5, -1.001, -1, -0.3, 0, 2, 30])
def test_log_ei_equals_its_integral_far_into_the_tail(z):
    # EI = pdf(z) * the integral of t * exp(z t - t²/2), which stays in range for z below 0.
    peak, reach = max(z, 0) ** 2 / 2, max(z, 0) + 50 / max(-z, 1)
    area = integrate.quad(
        lambda t: t * np.exp(z * t - t * t / 2 - peak), 0, reach, epsabs=0, points=[max(z, 0)]
    )[0]
    expected = np.log(2) + stats.norm.logpdf(z) + peak + np.log(area)
    assert log_ei(np.array([1 - 2 * z]), np.array([2.0]), 1)[0] == pytest.approx(expected, rel=1e-9)


def test_the_other_criteria_on_made_up_beliefs():
    mean, std = np.random.default_rng(0).random((2, 200)) * [[40], [3]]
    assert np.allclose(log_pi(mean, std, 5), stats.norm.logcdf(5, mean, std))
    assert list(np.argsort(-log_lcb(mean, std, 5))) == list(np.argsort(mean - 1.96 * std))
    band = stats.norm.cdf(6, mean, std) - stats.norm.cdf(4, mean, std)
    assert np.allclose(np.exp(log_chance_within(mean, std, 4, 6)), band)
    assert np.allclose(log_chance_within(mean, std, 50, np.inf), stats.norm.logsf(50, mean, std))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator", [None, GaussianProcessRegressor(ConstantKernel() * Matern(nu=2.5))]
)
def test_branin_is_solved(estimator):
    run = minimize(branin, UNIT_SQUARE, 40, estimator=estimator, random_state=0)
    assert run.best_value_ == pytest.approx(BRANIN_MINIMUM, abs=1e-3)


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianProcessRegressor(),
        make_pipeline(PolynomialFeatures(3), BayesianRidge()),
        ExtraTreesRegressor(20),
        EGONNRegressor(nn_y=SVR()),
    ],
)
def test_any_regressor_with_a_spread_improves_on_the_start(estimator):
    def share_left(seed):
        start = {"n_initial_points": 10, "initial_design": "halton", "random_state": seed}
        run = minimize(branin, UNIT_SQUARE, 35, estimator=estimator, **start)
        regrets = run.history_["value"] - BRANIN_MINIMUM
        return regrets.min() / regrets[:10].min()

    assert np.median([share_left(seed) for seed in (0, 3, 4)]) < 0.5  # these start far off


@pytest.mark.parametrize(
    "options",
    [
        {"acquisition": "pi"},
        {"acquisition": "lcb"},
        {"acquisition": lambda mean, std, best: std - mean},
        {"search": "differential-evolution", "local_search": False, "warp": False},
    ],
)
def test_other_criteria_and_searches_find_the_bowl(options):
    assert minimize(bowl, SQUARE, 25, random_state=0, **options).best_value_ < 1e-3


@pytest.mark.parametrize("estimator", [SVR(), make_pipeline(PolynomialFeatures(), SVR())])
def test_no_spread_is_refused_before_any_evaluation(estimator):
    with pytest.raises(TypeError, match=r"EGONNRegressor\(nn_y="):
        EGOOptimizer(SQUARE, estimator).ask()


class FixedSpread(RegressorMixin, BaseEstimator):
    def __init__(self, spread):
        self.spread = spread

    def fit(self, X, y):
        self.model_ = SVR().fit(X, y)
        return self

    def predict(self, X, return_std=False):
        return self.model_.predict(X), np.full(len(X), self.spread)


@pytest.mark.parametrize("spread", [0.0, np.nan])
def test_a_useless_spread_does_not_stall_the_search(spread):
    optimizer = EGOOptimizer(SQUARE, FixedSpread(spread), random_state=0)
    assert len(np.unique(coordinates(drive(optimizer, bowl, 30)).round(4), axis=0)) == 30
    assert optimizer.best_value_ < 1e-3


def mixed(p):
    return (np.log10(p["rate"]) + 2) ** 2 + (p["n"] - 4) ** 2 / 4 + "bacd".index(p["kind"])


MIXED = {"rate": (1e-5, 1.0, "log-uniform"), "n": (1, 8), "kind": ["a", "b", "c", "d"]}


def test_a_mixed_space_is_solved():
    best = minimize(mixed, MIXED, 35, random_state=0).best_params_
    assert best == {"rate": pytest.approx(0.01, rel=0.05), "n": 4, "kind": "b"}


def test_the_bandit_beats_random_search():
    at_random = {"initial_design": "random", "n_initial_points": 40}
    ours, theirs = (
        [
            minimize(mixed, MIXED, 40, optimizer=BanditOptimizer, random_state=s, **o).best_value_
            for s in range(7)
        ]
        for o in ({}, at_random)
    )
    assert np.median(ours) < np.median(theirs) / 5


def test_predictions_are_in_the_users_units():
    optimizer = EGOOptimizer(
        SQUARE, direction="maximize", n_initial_points=30, initial_design="halton", random_state=0
    )
    drive(optimizer, lambda p: 500 - 100 * bowl(p), 30)
    mean, std = optimizer.predict([{"x": 0.5, "y": 0.5}, {"x": 0.2, "y": 0.8}], return_std=True)
    assert mean == pytest.approx([495, 495], abs=0.3)
    assert np.all((std > 0) & (std < 1))


def test_under_noise_the_recommendation_beats_the_luckiest_observation():
    regrets = []
    for seed in range(12):
        noise = np.random.default_rng(seed)
        run = minimize(
            lambda p, n=noise: bowl(p) + n.normal(0, 0.085), SQUARE, 30, random_state=seed
        )
        regrets.append([bowl(run.recommend()), bowl(run.best_params_)])
    recommended, luckiest = np.mean(regrets, axis=0)
    assert recommended < 0.7 * luckiest


def test_a_polished_optimum_neither_blinds_the_model_nor_ends_exploration():
    run = minimize(bowl, SQUARE, 50, random_state=0)
    assert run.best_value_ < 1e-9
    assert (run.history_["value"][30:] > 0.01).sum() >= 5
    points = [{"x": 0.6, "y": 0.4}, {"x": 0.1, "y": 0.8}]
    assert run.predict(points) == pytest.approx(list(map(bowl, points)), abs=0.02)


def test_a_corner_beyond_a_gentle_plateau_is_found_as_surely_as_at_random():
    """A fifteenth of each grid is high, which 50 random points miss once in thirty times."""

    def finds_corner(table, seed):
        problem = problems.plateau(table)
        run = EGOOptimizer(runners.dimensions(problem.space), random_state=seed)
        run.run(lambda p: problem.truth([p])[0], 50, callback=lambda run: run.best_value_ < -4)
        return run.best_value_ < -4

    assert sum(finds_corner(table, seed) for table in range(5) for seed in range(2)) >= 9


def test_a_stalled_batch_holds_every_kind_of_step():
    optimizer = EGOOptimizer([(0.0, 1.0)] * 2, random_state=0)
    optimizer.tell([0.3, 0.6], -1e-3)  # which no later result beats
    optimizer.run(lambda x: (x[0] - 0.3) ** 2 + (x[1] - 0.6) ** 2, 20)
    optimizer.ask(9)
    counts = optimizer.pending_["origin"].value_counts()
    assert min(counts["global"], counts["explore"]) >= 3 >= counts.get("local", 0)


def test_a_long_run_takes_local_steps_though_the_function_passes_for_noise():
    X = np.random.default_rng(0).random((50, 2))

    def rough(x):
        return np.sum((np.array(x) - 0.4) ** 2) + 0.05 * np.sin(200 * x[0] * x[1])

    optimizer = EGOOptimizer(UNIT_SQUARE, random_state=0).fit(X, list(map(rough, X)))
    assert "local" in set(optimizer.run(rough, 56).history_["origin"])
