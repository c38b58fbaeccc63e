"""Worlds without a full table, dependence by class, and what the error split means."""

import itertools

import numpy as np
import pytest
import xarray as xr
from helpers import FIVE, TRIAL, draws, panel, raters, run, score, world
from pytest import approx
from scipy import stats

import simjury
from simjury.api import MISSING, World

MANY = (FIVE * 7)[:32]
NAMED = {f"r{k}": {"sensitivity": se, "specificity": sp} for k, (se, sp) in enumerate(MANY)}
GROUPS = {"groups": {"low": 0.1, "high": 0.6}}


@pytest.fixture
def nothing_is_listed(monkeypatch):
    def switch():
        monkeypatch.setattr(World, "is_listed", False)
        monkeypatch.setattr("simjury.worlds.panel.ALWAYS_LISTED", 0)

    return switch


SMALL = {
    "pairs": ("panel", {"pairs": {"a:c": 5}, "missing": 0.2, "verified": 0.3} | GROUPS),
    "trait": (
        "random-effects",
        {"loading": {"positive": 1.5}, "raters_per_case": 2, "prevalence": 0.3},
    ),
    "fixed": ("panel", {"fixed_groups": True, "observe": {"c": {"if_disagree": "a,b"}}} | GROUPS),
}


@pytest.mark.parametrize("name", SMALL)
def test_a_world_drawn_case_by_case_is_the_same_world(name, nothing_is_listed):
    kind, options = SMALL[name]
    listed = world(kind, n=50_000, raters=raters(FIVE[:3]), **options)
    patterns, chances = listed.observed
    nothing_is_listed()
    sampled = world(kind, n=50_000, raters=raters(FIVE[:3]), **options)
    assert sampled.joint.probabilities == approx(listed.joint.probabilities)
    assert simjury.truth(sampled.joint) == approx(simjury.truth(listed.joint))
    independent = (each.without_dependence().joint.probabilities for each in (sampled, listed))
    assert next(independent) == approx(next(independent))
    table = draws(sampled, 1)
    drawn = dict(zip(map(tuple, table.patterns.tolist()), table.values[0], strict=True))
    counts = [drawn.pop(tuple(pattern), 0) for pattern in patterns.tolist()]
    assert not drawn and stats.chisquare(counts, 50_000 * chances).pvalue > 0.001


def test_clusters_drawn_case_by_case_have_their_correlation(nothing_is_listed):
    nothing_is_listed()
    table = draws(panel(FIVE[:2], n=20_000, clusters=1000, cluster_correlation=0.1), 1)
    positives = table.clusters[0] @ (table.patterns[:, 1] == 1)
    rate = positives.mean() / 20
    assert positives.var() / (20 * rate * (1 - rate)) == approx(1 + 19 * 0.1, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("loglinear", {"model": "U*group + U*a*b + U*c + U*d + U*e", "classes": 3}),
        ("loglinear", {"model": "U*a + U*b + U*c + V*c + V*d + U*e + group*e", "latent": {"V": 2}}),
        ("loglinear", {"model": "U*a*b + U*b*c + c*d + d*e + e*group"}),
        ("random-effects", {}),
    ],
)
def test_a_fitted_model_is_the_same_as_a_mixture_and_as_a_table(kind, options):
    source = panel(prevalence=None, odds_ratio=2, missing=0.3, verified=0.2, **GROUPS)
    counts = draws(source, 1)
    fit = simjury.make_estimator(kind, starts=1, **options).fit(counts)
    table, mixtures = fit.engine.joint(fit.beta[0]).probabilities, fit.engine.mixtures(fit.beta)
    assert mixtures[0].probabilities == approx(table)
    patterns = counts.patterns[::97]
    products = mixtures.moments(np.zeros(len(patterns), int), patterns).products
    levels = np.indices(table.shape)
    for pattern, found in zip(patterns, products, strict=True):
        fits = np.all(
            [(own == k) | (k == MISSING) for own, k in zip(levels, pattern, strict=True)], axis=0
        )
        for a, b in itertools.combinations(range(5), 2):
            both = (table * fits * levels[a + 1] * levels[b + 1]).sum()
            assert found[a, b] == approx(both / (table * fits).sum(), abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "options", "ratio"),
    [
        ("panel", {}, 1),
        ("panel", {"pairs": {"r0:r1": 6, "r1:r31": 3}}, 6),
        ("panel", {"odds_ratio": 4}, 4),
        ("random-effects", {"loading": 0.0}, 1),
    ],
)
def test_32_raters_have_exact_rates_and_their_dependence(kind, options, ratio):
    source = world(kind, n=100, raters=NAMED, missing=0.3, **GROUPS, **options)
    known = simjury.truth(source.joint)
    assert (
        known["sensitivity[r31]"],
        known["specificity[r4]"],
        known["prevalence[low]"],
    ) == approx((0.85, 0.8, 0.1))
    assert source.dependence()["odds_ratio"] == approx(ratio, rel=0.05)
    assert source.cases().drop(columns=["U", "group"]).isna().mean(axis=None) == approx(
        0.3, abs=0.03
    )


def test_32_raters_are_simulated_and_bootstrapped(monkeypatch):
    monkeypatch.setattr("simjury.core.world.STAND_IN_CASES", 2000)
    generator = {"kind": "panel", "n": 100, "prevalence": 0.3, "raters": NAMED, "missing": 0.2}
    estimator = {"kind": "latent-class", "starts": 1, "interval": "none"}
    results = run(generator, {"it": estimator}, replications=6, estimands="prevalence")
    cases = world(**generator).cases().drop(columns="U")
    found = simjury.estimate(
        cases, interval="parametric-bootstrap", resamples=20, starts=1, estimands=["prevalence"]
    )
    assert found.estimates.se["prevalence"] == approx(0.046, rel=0.4)
    assert score(results, "rmse", "prevalence") == approx(0.046, rel=0.5)
    assert abs(score(results, "identification_bias", "prevalence")) < 1e-3


def in_classes(source):
    tables = source.joint.marginal([0, 1, 2])
    return [own[0, 0] * own[1, 1] / (own[0, 1] * own[1, 0]) for own in tables]


BY_CLASS = {"negative": 2, "positive": 19}
THREE = {"n": 99, "prevalence": 0.3, "raters": raters(FIVE[:3])}


@pytest.mark.parametrize(
    "generator",
    [
        TRIAL | {"odds_ratio": BY_CLASS, "evidence": True},
        {"kind": "fitted", "data": "ncsc", "n": 99, "odds_ratio": BY_CLASS},
        {"kind": "panel", "odds_ratio": BY_CLASS} | THREE,
        {"kind": "panel", "pairs": {"a:b": BY_CLASS}} | THREE,
    ],
)
def test_dependence_can_differ_between_the_classes(generator):
    assert in_classes(world(**generator)) == approx([2, 19])


def test_a_trait_can_sway_one_class_only():
    negative, positive = in_classes(world("random-effects", loading={"positive": 1}, **THREE))
    assert negative == approx(1) and positive == approx(
        in_classes(world("random-effects", loading=1, **THREE))[1]
    )


def copying(share):
    """A user's generator, in which evidence follows each rater's own verdict."""
    right = np.array([[0.85, 0.15], [0.15, 0.85]])
    verdicts = (1 - share) * right[:, :, None] * right[:, None, :] + share * right[
        :, :, None
    ] * np.eye(2)
    evidence = np.array([[[0.7, 0.2, 0.1], [0.4, 0.4, 0.2]], [[0.3, 0.4, 0.3], [0.1, 0.2, 0.7]]])
    table = np.einsum("u,uab,uac,ubd->uabcd", [0.3, 0.7], verdicts, evidence, evidence)
    return xr.DataArray(table, dims=["U", "judge", "jury", "judge_evidence", "jury_evidence"])


RATIOS = [1, 3, 9]
PAPERS = {"3b": {"kind": "loglinear", "interval": "none"}, "closed-form": {}}
PANELS = {"latent-class": {"interval": "none"}, "two": {"kind": "closed-form", "variables": "b,c"}}


@pytest.mark.parametrize(
    ("generator", "estimators"),
    [
        (TRIAL | {"evidence": True, "delta": 0.05, "odds_ratio": RATIOS}, PAPERS),
        (
            TRIAL
            | {
                "evidence": True,
                "hard_case_evidence": 0,
                "difficulty_share": 0.5,
                "hung": 0.1,
                "gamma": [0, 0.02, 0.05],
            },
            PAPERS,
        ),
        ({"kind": "fitted", "data": "ncsc", "n": 99, "hung": 0.05, "odds_ratio": RATIOS}, PAPERS),
        ({"kind": copying, "n": 99, "share": [0, 0.1, 0.3]}, PAPERS),
        (
            {
                "kind": "panel",
                "odds_ratio": {"positive": RATIOS},
                "observe": {"c": {"if_positive": "a", "otherwise": 0.3}},
            }
            | THREE,
            PANELS,
        ),
        ({"kind": "random-effects", "loading": [0, 0.5, 1]} | THREE, PANELS),
    ],
)
def test_dependence_moves_only_the_dependence_and_survey_parts(generator, estimators):
    results = run(generator, estimators, replications=2, estimands="accuracy")
    name = results.data.estimand.values[-1]
    for part in "identification_bias", "specification_bias":
        values = score(results, part, name)
        assert values == approx(np.tile(values[0], (3, 1)), abs=1e-6)
    dependence = score(results, "dependence_bias", name)
    assert dependence[0] == approx(0, abs=1e-6) and (np.abs(dependence[2]) > 0.005).all()


def test_a_model_has_no_bias_of_any_kind_in_its_own_fitted_world():
    results = run(
        {"kind": "fitted", "data": "ncsc", "n": 99, "smoothing": 0.1},
        {"3b": PAPERS["3b"]},
        replications=2,
    )
    assert score(results, ["specification_bias", "dependence_bias"]) == approx(0, abs=1e-6)


def test_a_world_fitted_to_many_raters_can_be_given_dependence():
    panel(MANY[:24], n=300).cases().drop(columns="U").to_csv("many.csv", index=False)
    plain, linked = (
        world("fitted", data="many.csv", n=9, **more) for more in ({}, {"odds_ratio": 4})
    )
    assert linked.dependence()["odds_ratio"] == approx(4)
    assert simjury.truth(linked.joint) == approx(simjury.truth(plain.joint))
