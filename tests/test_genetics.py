import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sk_egonn import EGONNRegressor, GABOOptimizer, minimize
from sk_egonn.samplers.genetics import cross, mutate, select

from .helpers import drive


@given(st.integers(2, 20), st.integers(1, 40), st.floats(1, 2), st.integers(0, 99))
def test_universal_sampling_gives_each_rank_its_share_to_within_one(size, count, pressure, seed):
    expected = (pressure - 2 * (pressure - 1) * np.arange(size) / (size - 1)) * count / size
    chosen = select(size, count, pressure, np.random.default_rng(seed))
    assert np.all(abs(np.bincount(chosen, minlength=size) - expected) < 1 + 1e-9)


def test_selection_follows_linear_ranking_and_pairs_at_random():
    rng = np.random.default_rng(0)
    firsts = [select(5, 6, 1.5, rng)[0] for _ in range(3000)]
    assert stats.chisquare(np.bincount(firsts), [900, 750, 600, 450, 300]).pvalue > 0.01


def test_crossover_swaps_the_tails_at_one_uniform_cut():
    children = cross(np.tile([[0.0], [1.0]], (2000, 5)), np.random.default_rng(0))
    assert np.all(children[::2] + children[1::2] == 1)
    assert np.all(np.diff(children[::2]) >= 0)
    cuts = np.bincount(children[::2].sum(axis=1).astype(int), minlength=6)
    assert cuts[0] == cuts[5] == 0
    assert stats.chisquare(cuts[1:5]).pvalue > 0.01


def test_mutation_resets_each_gene_alone_and_uniformly():
    genomes = mutate(np.full((5000, 4), 2.0), 0.05, np.random.default_rng(0))
    counts = np.bincount((genomes < 2).sum(axis=1).clip(max=2))
    expected = 5000 * np.append(stats.binom.pmf([0, 1], 4, 0.05), stats.binom.sf(1, 4, 0.05))
    assert stats.chisquare(counts, expected).pvalue > 0.01
    assert stats.kstest(genomes[genomes < 2], "uniform").pvalue > 0.01


def sphere(x):
    return np.sum((np.array(x) - 0.4) ** 2)


@pytest.mark.parametrize("options", [{"guide": None}, {"brood": 1}])
def test_the_published_forms_keep_four_elites_and_evaluate_only_new_children(options):
    optimizer = GABOOptimizer([(0.0, 1.0)] * 5, mutation_rate=0, random_state=0, **options)
    first = np.array(drive(optimizer, sphere, 10))
    child = np.array(optimizer.ask())
    assert (child == first).any(axis=0).all()
    assert not (child == first).all(axis=1).any()
    assert np.allclose(
        optimizer.run_.proposers.sampler.population[6:],
        first[np.argsort(list(map(sphere, first)))[:4]],
    )


@pytest.mark.parametrize("guide", ["matern", EGONNRegressor()])
def test_a_guided_brood_beats_the_plain_algorithm(guide):
    guided, plain = (
        [
            minimize(
                sphere, [(0.0, 1.0)] * 5, 60, optimizer=GABOOptimizer, guide=g, random_state=s
            ).best_value_
            for s in range(5)
        ]
        for g in (guide, None)
    )
    assert np.median(guided) < np.median(plain) / 2


@pytest.mark.parametrize("guide", ["matern", None])
def test_a_reopened_run_keeps_its_population(tmp_path, guide):
    space = {"x": (0.0, 1.0), "n": (1, 99), "kind": ["a", "b", "c"]}

    def objective(p):
        return (p["x"] - 0.4) ** 2 + abs(p["n"] - 30) / 99 + (p["kind"] != "b")

    options = {"guide": guide, "random_state": 0}
    whole = drive(GABOOptimizer(space, **options), objective, 26)
    options["storage"] = tmp_path / "run.db"
    parts = [drive(GABOOptimizer(space, **options), objective, n) for n in (12, 1, 8, 5)]
    assert [point for part in parts for point in part] == whole
    amended = GABOOptimizer(space, **options).amend(space | {"z": (0, 5)}, fill={"z": 1})
    assert "z" in amended.ask()
