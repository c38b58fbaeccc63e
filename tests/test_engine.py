import numpy as np
import pytest
from helpers import FIVE, draws, ncsc_resamples, panel, raters, world
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit

import simjury
from simjury import InputError, make_estimator, truth
from simjury.core.estimands import estimands_of
from simjury.core.tables import Layout, Variable
from simjury.latent.formula import parse

GROUPS = {"groups": {"low": 0.2, "high": 0.7}, "prevalence": None}


def test_default_starts_reach_the_best_of_200():
    tables = ncsc_resamples(600, seed=7)
    usual, best = (make_estimator("loglinear", starts=starts).fit(tables) for starts in (None, 200))
    assert usual.converged.all()
    assert (usual.loglik > best.loglik - 1e-5).mean() >= 0.99


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("loglinear", {}),
        ("loglinear", {"model": "3a"}),
        ("loglinear", {"interval": "jackknife"}),
        ("stabilised", {}),
        ("closed-form", {}),
        ("loglinear", {"interval": "bootstrap", "resamples": 20, "starts": 2}),
        ("majority-vote", {}),
        ("bayes", {"draws": 500}),
    ],
)
def test_an_answer_is_the_same_anywhere_in_a_batch(kind, options):
    estimator, tables = make_estimator(kind, **options), ncsc_resamples(19)
    together = estimator.estimate(tables).values
    assert np.isfinite(together).any()
    for place in 0, 17:
        alone = tables[[place]].keep(tables.values[place] > 0)
        np.testing.assert_array_equal(estimator.estimate(alone).values[:, 0], together[:, place])


@pytest.mark.parametrize(
    ("kind", "options", "of"),
    [
        ("latent-class", {}, lambda: panel()),
        ("latent-class", {}, lambda: panel(FIVE[:3], missing=0.3)),
        ("latent-class", {}, lambda: panel(FIVE[:2], verified=0.2)),
        ("hui-walter", {}, lambda: panel(FIVE[:3], **GROUPS)),
        ("hui-walter", {"odds_ratio": 5}, lambda: panel(FIVE[:2], odds_ratio=5, **GROUPS)),
        ("loglinear", {"model": "U*a*b + U*c + U*d + U*e"}, lambda: panel(pairs={"a:b": 6})),
        ("loglinear", {}, lambda: world("fitted", data="ncsc", smoothing=0.15, n=9, missing=0.1)),
        (
            "random-effects",
            {},
            lambda: world("random-effects", n=9, prevalence=0.3, loading=1.2, raters=raters(FIVE)),
        ),
    ],
)
def test_endless_data_from_the_right_model_give_the_truth(kind, options, of):
    source = of()
    found = make_estimator(kind, interval="none", **options).estimate(source.expected(1e6))
    assert found.estimate[0] == approx(list(truth(source.joint, found.names).values()), abs=2e-5)


def test_agrees_with_scipy_on_missing_ratings_and_verified_cases():
    counts = draws(panel(FIVE[:3], n=400, missing=0.2, verified=0.1), 1).select(
        panel(FIVE[:3]).layout
    )
    patterns, cases = counts.patterns, counts.values[0]

    def loss(logits):
        prevalence, rates = expit(logits[0]), expit(logits[1:]).reshape(2, 1, 3)
        ratings = np.where(patterns[:, 1:] < 0, 1, np.where(patterns[:, 1:] == 1, rates, 1 - rates))
        by_class = np.array([[1 - prevalence], [prevalence]]) * ratings.prod(axis=2)
        return -cases @ np.log((by_class * [patterns[:, 0] != 1, patterns[:, 0] != 0]).sum(axis=0))

    best = minimize(loss, [0, -1, -1, -1, 1, 1, 1], tol=1e-8)
    found = make_estimator("latent-class", interval="profile").estimate(counts, ["prevalence"])
    assert found.fit.loglik[0] == approx(-best.fun, abs=1e-6)
    for end in found.lower[0, 0], found.upper[0, 0]:
        pinned = minimize(
            lambda rest, end=end: loss(np.r_[np.log(end / (1 - end)), rest]), best.x[1:]
        )
        assert 2 * (pinned.fun - best.fun) == approx(3.8415, abs=0.01)


def test_classes_are_oriented_by_the_raters_not_by_the_truth():
    found = make_estimator("latent-class").estimate(
        panel([(0.2, 0.3)] * 3).expected(1e5), ["prevalence", "sensitivity[a]"]
    )
    assert found.estimate[0] == approx([0.7, 0.7], abs=1e-5)


def test_verified_cases_overrule_the_orientation():
    counts = panel([(0.2, 0.3)] * 3, verified=0.1).expected(1e5)
    assert make_estimator("latent-class").estimate(counts, ["prevalence"]).estimate[0, 0] == approx(
        0.3, abs=1e-5
    )


@pytest.mark.parametrize(
    "cells",
    [[50, 0, 0, 0, 0, 0, 0, 0], [30, 0, 0, 0, 0, 0, 0, 20], [0, 0, 1, 0, 0, 0, 0, 0], [10**9] * 8],
)
def test_degenerate_tables_give_no_false_precision(cells):
    counts = panel(FIVE[:3]).expected(1).resampled(np.array([cells]))
    found = make_estimator("latent-class").estimate(counts)
    assert not found.failures
    assert np.isnan(found.estimate[0, 0]) == (np.count_nonzero(cells) != 2)
    assert (found.upper - found.lower > 1e-6).all()
    limits = np.array([[e.low, e.high] for e in estimands_of(counts.layout).values()])
    assert ((found.lower >= limits[:, 0]) & (found.upper <= limits[:, 1])).all()


def test_an_empty_table_fails_and_spares_the_others():
    tables = ncsc_resamples(3)
    tables.values[1] = 0
    found = make_estimator("loglinear").estimate(tables, ["prevalence"])
    assert list(found.failures) == [1]
    assert np.isfinite(found.values[:, [0, 2]]).all()


def test_sixteen_raters():
    source = panel(FIVE * 3 + FIVE[:1], n=3000)
    counts = draws(source, 1)
    found = make_estimator("latent-class").estimate(
        counts.keep(counts.values[0] > 0), ["prevalence", "accuracy[p]"]
    )
    assert found.estimate[0] == approx([0.3, 0.935], abs=0.025)


def test_formulas():
    layout = Layout((Variable("GPT-4"), Variable("dr x"), Variable("C"), Variable("site", "group")))
    assert parse("U*GPT-4 + U : `dr x`, UC U*group", layout) == ((0, 1), (0, 2), (0, 3), (0, 4))
    assert parse("UA VB", layout, {"V": 3}) == ((0, 1), (2, 5))
    for formula, message in (
        ("U*GPT4", "GPT-4"),
        ("U*", "complete"),
        ("*U", "no name"),
        ("AB", "link U"),
        ("U*exit()", "not a variable"),
    ):
        with pytest.raises(InputError, match=message):
            parse(formula, layout)


def test_a_model_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limits are 400 parameters"):
        simjury.estimate(panel(FIVE * 2).cases(), model="Uabcdefgh Uij")
