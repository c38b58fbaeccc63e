"""Each rule of `validate`, each departure, and each way that the data were observed, on its own."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel, raters, world
from pytest import approx
from scipy.special import expit, logit

import simjury

QUICK = {"replications": 50, "jobs": 1, "progress": False}
FAST_FIT = {"estimator": "latent-class", "interval": "information", "starts": 2}


def typical(source):
    """A row for each pattern of ratings, with the count that the world leads one to expect."""
    names, table = source.layout.names, source.joint.probabilities.sum(axis=0)
    rows = pd.DataFrame(itertools.product((0, 1), repeat=len(names)), columns=names)
    return rows.assign(count=np.rint(source.n * table.ravel()))


def first_rater(tables, fails=False, half_width=0.1):
    """Takes rater a for the truth. If it `fails`, that is on one sample in four."""
    positives = tables.sel(a=1).sum(["b", "c"]).values
    share = positives / tables.sum(["a", "b", "c"]).values
    if fails:
        share = np.where(positives % 4 == 0, np.nan, share)
    ends = {"lower": share - half_width, "upper": share + half_width}
    return {"prevalence": {"estimate": share, **ends}}


@pytest.mark.parametrize(
    ("options", "verdict", "reason"),
    [
        ({}, "reliable", "stays within"),
        ({"fails": True}, "unreliable", "fails on"),
        ({"half_width": 0.005}, "unreliable", "intervals hold the truth only"),
    ],
)
def test_an_accurate_estimator_that_fails_or_is_too_sure(options, verdict, reason):
    data = typical(panel([(0.9, 0.9)] * 3, n=2002, prevalence=0.5))
    found = simjury.validate(data, first_rater, max_odds_ratio=1, **options, **QUICK).verdicts
    assert found.verdict["prevalence"] == verdict
    assert reason in found.reason["prevalence"]


@pytest.mark.parametrize(
    ("n", "options", "verdict", "reason"),
    [
        (500, {"max_odds_ratio": 1, "level": 0.9999}, "reliable", "stays within"),
        (500, {"max_odds_ratio": 2.5, "level": 0.9999}, "conditional", "often misses"),
        (10**5, {"max_odds_ratio": 1}, "reliable", "stays within"),
        (10**5, {"max_odds_ratio": 2}, "conditional", "stop covering"),
    ],
)
def test_a_departure_that_moves_the_truth_by_less_than_the_tolerance(n, options, verdict, reason):
    """Noise then carries a small sample past the tolerance, and a large one's interval misses."""
    data = typical(panel([(0.85, 0.85)] * 3, n=n, prevalence=0.5))
    found = simjury.validate(data, estimands=["accuracy[a]"], **options, **FAST_FIT, **QUICK)
    assert (found.curves.truth - 0.85).abs().max() < 0.045
    assert found.verdicts.verdict["accuracy[a]"] == verdict
    assert reason in found.verdicts.reason["accuracy[a]"]


def distance(found, family, truths):
    """How near the nearest open world of a family comes to all of these truths."""
    curves = found.curves[found.curves.open & (found.curves.family == family)]
    errors = (curves.truth - curves.estimand.map(truths)).abs()
    return errors.groupby(curves["size"]).max().min()


def test_the_world_in_which_one_pair_errs_together_is_tried():
    source = panel(FIVE[:3], n=10**5, pairs={"b:c": 4})
    found = simjury.validate(
        typical(source), estimands=["accuracy"], max_odds_ratio=4, **FAST_FIT, **QUICK
    )
    assert distance(found, "b and c err together", simjury.truth(source.joint)) < 1e-3


def test_the_world_of_shared_difficulty_is_tried():
    """This loading gives the median pair an odds ratio of 3.9."""
    source = world("random-effects", n=10**5, prevalence=0.3, loading=0.8, raters=raters(FIVE[:3]))
    found = simjury.validate(
        typical(source), estimands=["accuracy"], max_odds_ratio=3.9, **FAST_FIT, **QUICK
    )
    assert distance(found, "shared difficulty", simjury.truth(source.joint)) < 5e-3


@pytest.mark.parametrize(("ratio", "worse"), [(2, "west"), (0.5, "east")])
def test_the_world_in_which_one_group_errs_more_is_tried(ratio, worse):
    prevalences, rows = {"east": 0.2, "west": 0.7}, []
    for group, tilt in ("east", ratio**-0.5), ("west", ratio**0.5):
        rates = expit(logit(FIVE[:3]) - np.log(tilt)).tolist()
        source = panel(rates, n=10**5, prevalence=prevalences[group])
        rows.append(typical(source).assign(group=group))
    truths = {f"prevalence[{group}]": value for group, value in prevalences.items()}
    found = simjury.validate(
        pd.concat(rows), "hui-walter", estimands=list(truths), max_odds_ratio=1, **QUICK
    )
    assert distance(found, f"more errors in {worse}", truths) < 1e-3


def clustered():
    """Four copies of each case, so a design effect of 4."""
    cases = panel(FIVE[:3], n=600).cases().assign(cluster=range(600))
    return pd.concat([cases] * 4), {"cluster": "cluster"}


def weighted():
    """A tenth of the cases carry most of the weight, for a design effect of about 5."""
    cases = panel(FIVE[:3], n=5000).cases()
    return cases.assign(w=np.where(np.arange(5000) % 10, 1, 25)), {"weight": "w"}


def incomplete():
    return panel(FIVE[:3], n=8000, missing=0.5).cases(), {}


def partly_verified():
    return panel([(0.7, 0.7)] * 3, n=4000, verified=0.3).cases(), {"truth": "truth"}


@pytest.mark.parametrize("study", [clustered, weighted, incomplete, partly_verified])
def test_simulated_samples_are_as_noisy_as_the_study(study):
    """Leaving out how the study was observed would halve the noise, or double it."""
    cases, roles = study()
    options = {"estimands": ["accuracy[a]"], **roles, **FAST_FIT}
    se = simjury.estimate(cases, **options).estimates.se["accuracy[a]"]
    curves = simjury.validate(cases, max_odds_ratio=1, **options, **QUICK).curves
    assert curves.rmse[curves.family == "none"].item() == approx(se, rel=0.25)


@pytest.mark.parametrize("study", [incomplete, partly_verified])
def test_the_parametric_bootstrap_is_as_noisy_as_the_study(study):
    cases, roles = study()
    options = {"estimands": ["accuracy[a]"], "resamples": 200, "starts": 2, **roles}
    information, bootstrap = (
        simjury.estimate(cases, "latent-class", interval=name, **options).estimates.se.item()
        for name in ("information", "parametric-bootstrap")
    )
    assert bootstrap == approx(information, rel=0.2)
