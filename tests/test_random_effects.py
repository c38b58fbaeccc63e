"""The random-effects estimator: its integration, its limit on loadings, and its default."""

import numpy as np
import pytest
from benchmarks.exact_effects import ExactFit
from helpers import FIVE, draws, raters, world
from pytest import approx
from scipy.special import ndtri

import simjury
from simjury import make_estimator
from simjury.core.estimates import Flag
from simjury.core.tables import Counts, all_cells
from simjury.latent.engine import Likelihood
from simjury.latent.model import LARGEST_LOADING


def swayed(rates, n, loading):
    return world("random-effects", n=n, prevalence=0.3, raters=raters(rates), loading=loading)


def exact_fit(counts, loadings=2):
    return ExactFit(counts.patterns[:, 1:], counts.values[0], loadings, LARGEST_LOADING)


@pytest.mark.parametrize("rates", [FIVE[:3], FIVE, FIVE * 2], ids=len)
def test_the_fewest_nodes_integrate_accurately_at_the_largest_loading(rates):
    counts = swayed(rates, 1000, LARGEST_LOADING).expected(1000)
    probits = ndtri([[1 - sp for _, sp in rates], [se for se, _ in rates]])
    loadings = [LARGEST_LOADING] * 2
    intercepts = probits.T.ravel() * np.hypot(1, LARGEST_LOADING)
    beta = np.r_[np.log(0.3 / 0.7), intercepts, loadings]

    model = make_estimator("random-effects", nodes=5).specify(counts.layout)
    found = Likelihood(model, counts).climb([0], beta[None], iterations=1).loglik[0]
    exact = exact_fit(counts).loglik_by_quad(np.r_[0.3, probits.ravel(), loadings])
    assert found == approx(exact, abs=1e-3)


def test_a_loading_that_runs_away_stops_at_the_boundary():
    # Each rater says positive whenever a stricter one does, which an endless loading fits best.
    layout = swayed(FIVE[:4], 1, 0).layout
    patterns = np.column_stack([np.full(5, -1), np.tri(5, 4, -1)]).astype(np.int16)
    counts = Counts(layout, patterns, np.array([[90.0, 40, 30, 40, 60]]))
    estimator = make_estimator("random-effects", loadings="all", interval="none")
    found = estimator.estimate(counts, ["prevalence"])
    assert abs(found.fit.loadings[0, 0]) == approx(LARGEST_LOADING, abs=0.02)
    assert found.fit.loglik[0] == approx(exact_fit(counts, 1).maximum(4)[0], abs=0.02)
    assert found.fit.at_loading_limit[0]


def test_a_maximum_at_a_large_loading_is_found_and_flagged():
    counts = swayed(FIVE, 1000, 3).draw(np.random.default_rng(5), 1)
    estimator = make_estimator("random-effects", loadings="all", interval="none")
    found = estimator.estimate(counts, ["prevalence"])
    # As `ExactFit` finds. A second maximum, 0.09 lower, has a prevalence of 0.31.
    assert found.fit.loglik[0] == approx(-1662.6276, abs=2e-3)
    assert found.estimate[0, 0] == approx(0.5527, abs=1e-3)
    assert Flag.BOUNDARY in Flag(int(found.flags[0]))
    assert any("loading is at its limit" in note for note in estimator.notes(counts, found))


@pytest.mark.parametrize("dependent", ["positive", "negative"])
def test_the_default_is_right_with_dependence_in_one_class(dependent):
    counts = swayed(FIVE, 1, {dependent: 1.5}).expected(5000)
    estimator = make_estimator("random-effects", interval="none", starts=16)
    found = estimator.estimate(counts, ["prevalence", "sensitivity[a]"])
    assert found.estimate[0] == approx([0.3, 0.9], abs=1e-3)


def test_the_default_interval_allows_a_larger_drop_for_two_loadings():
    counts = draws(swayed(FIVE[:4], 20_000, {"positive": 1}), 1)
    found = make_estimator("random-effects", starts=16).estimate(counts, ["prevalence"])
    exact = exact_fit(counts)
    loglik, point = exact.maximum(2)
    for end in found.lower[0, 0], found.upper[0, 0]:
        assert loglik - exact.profile(0, end, point, 2) == approx(1.8 * 1.9207, abs=0.05)


def test_three_raters_get_a_range_even_where_one_corner_fits_best():
    patterns = all_cells((1, 2, 2, 2)) - np.int16([1, 0, 0, 0])
    values = np.array([[109.0, 16, 13, 1, 10, 3, 0, 48]])
    counts = Counts(swayed(FIVE[:3], 1, 0).layout, patterns, values)
    found = make_estimator("random-effects", interval="none").estimate(counts, ["sensitivity[a]"])
    assert found.fit.at_loading_limit[0]
    assert np.isnan(found.estimate[0, 0])
    assert found.ranges[0, 0, 0] < 0.9 < found.ranges[1, 0, 0]


def test_three_raters_get_a_range():
    cases = swayed(FIVE[:3], 5000, {"positive": 1.5}).cases(seed=1)[list("abc")]
    options = {"estimands": ["prevalence"], "interval": "none", "starts": 16}
    row = simjury.estimate(cases, "random-effects", **options).estimates.loc["prevalence"]
    assert np.isnan(row.estimate)
    assert row.range_low < 0.3 < row.range_high
