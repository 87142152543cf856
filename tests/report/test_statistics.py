import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from drybench.report.statistics import estimate, holm, paired

SHARE, POSITIVE = (0, 1), (0, math.inf)
TRIALS = 400
LOWEST_COVERAGE = 0.95 - 2 * math.sqrt(0.95 * 0.05 / TRIALS)

# How to draw a score for each of n tasks, the true mean, and the bounds.
POPULATIONS = {
    "rarely solved": (lambda rng, n: 1.0 * (rng.random(n) < 0.05), 0.05, SHARE),
    "half solved": (lambda rng, n: 1.0 * (rng.random(n) < 0.5), 0.5, SHARE),
    "skewed": (lambda rng, n: rng.beta(0.3, 3, n), 0.3 / 3.3, SHARE),
    "even": (lambda rng, n: rng.random(n), 0.5, SHARE),
    "rare disasters": (lambda rng, n: np.where(rng.random(n) < 0.03, 1, 0.1), 0.127, SHARE),
    "unbounded": (lambda rng, n: rng.lognormal(0, 1, n), math.exp(0.5), POSITIVE),
}


@pytest.mark.parametrize("tasks", [3, 12, 137])
@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_cover_the_true_mean(population, tasks):
    draw, mean, bounds = POPULATIONS[population]
    rng = np.random.default_rng(0)
    found = [estimate(draw(rng, tasks), bounds) for _ in range(TRIALS)]
    assert np.mean([one.ci_low <= mean <= one.ci_high for one in found]) >= LOWEST_COVERAGE


@pytest.mark.parametrize("tasks", [12, 137])
@pytest.mark.parametrize("population", ["half solved", "skewed", "unbounded"])
def test_paired_intervals_cover_the_true_difference(population, tasks):
    draw, mean, bounds = POPULATIONS[population]
    rng = np.random.default_rng(0)
    for share in (1, 0.5):
        found = [paired(draw(rng, tasks) - share * draw(rng, tasks), bounds)[0] for _ in range(TRIALS)]
        assert np.mean([one.ci_low <= mean * (1 - share) <= one.ci_high for one in found]) >= LOWEST_COVERAGE


def test_many_tasks_give_about_the_t_interval():
    values = np.random.default_rng(0).random(137)
    found, usual = estimate(values, SHARE), stats.ttest_1samp(values, 0).confidence_interval()
    assert 1 < (found.ci_high - found.ci_low) / (usual.high - usual.low) < 1.1


@pytest.mark.parametrize(("solved", "tasks"), [(0, 12), (12, 12), (1, 2), (3, 7), (20, 57)])
def test_zeros_and_ones_give_the_exact_binomial_interval(solved, tasks):
    found = estimate([1] * solved + [0] * (tasks - solved), SHARE)
    assert (found.ci_low, found.ci_high) == pytest.approx(stats.binomtest(solved, tasks).proportion_ci())


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.0, 0.1, 1.0]), min_size=1, max_size=30))
def test_an_interval_has_width_and_holds_the_mean_within_the_bounds(values):
    found = estimate(values, SHARE)
    assert 0 <= found.ci_low <= found.mean <= found.ci_high <= 1
    assert found.ci_low < found.ci_high


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30))
def test_a_paired_test_agrees_with_its_interval_and_ignores_the_order_of_the_pair(differences):
    gap, p = paired(differences, SHARE)
    mirrored, same_p = paired(-np.array(differences), SHARE)
    assert (p < 0.05) == (not gap.ci_low <= 0 <= gap.ci_high)
    assert (gap.ci_low, p) == pytest.approx((-mirrored.ci_high, same_p), abs=1e-9)


def test_equal_small_gains_give_the_sign_test():
    assert paired([0.01] * 6, SHARE)[1] == pytest.approx(stats.binomtest(6, 6).pvalue)
    assert paired([1e-16] * 50, SHARE)[1] == 1


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
