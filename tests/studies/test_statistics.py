import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from pgzoo.studies import statistics
from tests.studies.null_studies import DISTRIBUTIONS, false_rates

# Written by tests/bench/drivers/ask_rliable.py.
RLIABLE = json.loads(Path(__file__).with_name("rliable.json").read_text())


def strata(name):
    return list(np.array(RLIABLE[name]["scores"]).T)


def one_env(*scores):
    return [np.array(scores, float)]


@pytest.mark.parametrize("name", ["x", "y"])
def test_estimates_agree_with_rliable(name):
    theirs, scores = RLIABLE[name], strata(name)
    assert statistics.mean(scores) == pytest.approx(theirs["mean"], abs=1e-12)
    assert statistics.iqm(scores) == pytest.approx(theirs["iqm"], abs=1e-12)
    profile = statistics.profile(scores, np.array(RLIABLE["levels"]))
    assert profile == pytest.approx(theirs["profile"], abs=1e-12)
    assert statistics.iqm_interval(scores) == pytest.approx(theirs["interval"], abs=0.003)
    assert statistics.iqm_interval(scores) == statistics.iqm_interval(scores)


def test_the_probability_of_improvement_agrees_with_rliable():
    ours = statistics.probability_of_improvement(strata("x"), strata("y"))
    assert ours == pytest.approx(RLIABLE["x_improves_on_y"], abs=1e-12)


def test_an_environment_with_fewer_seeds_weighs_the_same():
    many, few = np.arange(8.0), np.array([2.5, 3.5, 20, 30])
    assert statistics.iqm([many, few]) == pytest.approx(statistics.iqm([many, few.repeat(2)]))


def test_the_bootstrap_never_moves_a_score_to_another_environment():
    assert statistics.iqm_interval([np.zeros(4), np.ones(4)]) == (0.5, 0.5)


def test_the_interval_on_a_difference_is_welchs():
    ours, theirs = one_env(1, 4, 2, 8), one_env(5, 5.5, 7, 6, 9, 3)
    expected = stats.ttest_ind(*ours, *theirs, equal_var=False).confidence_interval(0.99)
    assert statistics.difference_interval(ours, theirs, 0.01) == pytest.approx(tuple(expected))


def test_the_permutation_test_finds_the_exact_chance():
    # Of the 70 ways to split eight scores in half, two are this far apart.
    chance = statistics.chance_of_spread([one_env(1, 2, 3, 4), one_env(5, 6, 7, 8)])
    assert chance == pytest.approx(2 / 70, abs=0.005)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("cells", [2, 5])
def test_equal_cells_rarely_get_a_verdict(distribution, seeds, cells):
    count = 500
    _, any_verdict = false_rates(distribution, seeds, cells, 1, count)
    assert any_verdict <= 0.05 + 2 * (0.05 * 0.95 / count) ** 0.5


@pytest.mark.parametrize(("seeds", "cells", "lead"), [(3, 2, 10), (5, 4, 8), (10, 4, 3)])
def test_a_real_lead_is_found(seeds, cells, lead):
    scores = np.random.default_rng(0).normal(size=(cells, 1, seeds))
    scores[0] += lead
    assert all(contrast.worse for contrast in statistics.contrasts([scores])[0])


def test_two_seeds_never_give_a_verdict_and_more_comparisons_widen_the_interval():
    assert not statistics.contrasts([[one_env(500, 500), one_env(9, 9)]])[0][0].worse
    pair = [one_env(5, 6, 7, 9), one_env(1, 2, 4, 5)]
    alone, among_others = (statistics.contrasts([pair] * n)[0][0].interval for n in (1, 3))
    assert alone == statistics.difference_interval(pair[1], pair[0], 0.05)
    assert among_others == statistics.difference_interval(pair[1], pair[0], 0.05 / 3)


@pytest.mark.parametrize("distribution", ["normal", "all-or-nothing"])
@pytest.mark.parametrize("worse", ["one far below", "several"])
@pytest.mark.parametrize(("seeds", "cells"), [(3, 2), (3, 6), (5, 4)])
def test_truly_worse_cells_unlock_no_verdicts_among_equal_ones(distribution, worse, seeds, cells):
    count = 200
    _, any_verdict = false_rates(distribution, seeds, cells, 1, count, worse)
    assert any_verdict <= 0.05 + 2 * (0.05 * 0.95 / count) ** 0.5


def test_a_cell_far_below_is_found_among_equal_ones():
    scores = np.random.default_rng(0).normal(size=(6, 1, 5)) - np.eye(6)[5, :, None, None] * 20
    assert [each.worse for each in statistics.contrasts([scores])[0]] == [False] * 4 + [True]
