"""Each rule of `validate`, each departure, and each way that the data were observed, on its own."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel, raters, world
from pytest import approx
from scipy.special import expit, logit

import simjury
from simjury.estimation.claims import Claim
from simjury.estimation.clusters import FewClusters, few_clusters
from simjury.validation.advice import NO_ADVICE
from simjury.validation.bands import Band
from simjury.validation.records import Estimate, Rung
from simjury.validation.support import judge_claim
from simjury.validation.verdicts import judge_estimand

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
    ("options", "verdict", "cause"),
    [
        ({}, "reliable", None),
        ({"fails": True}, "unreliable", "failures"),
        ({"half_width": 0.005}, "unreliable", "coverage"),
    ],
)
def test_an_accurate_estimator_that_fails_or_is_too_sure(options, verdict, cause):
    data = typical(panel([(0.9, 0.9)] * 3, n=2002, prevalence=0.5))
    found = simjury.validate(data, first_rater, max_odds_ratio=1, **options, **QUICK)
    judged = found.findings.verdicts["prevalence"]
    assert (judged.verdict, judged.cause) == (verdict, cause)
    assert bool(judged.to_settle) == (verdict != "reliable")


NAME = "accuracy[a]"


@pytest.fixture(scope="module")
def sound():
    """A reliable estimate of 0.9, whose figures the tests below spoil one at a time."""
    data = typical(panel([(0.9, 0.9)] * 3, n=4000, prevalence=0.5))
    return simjury.validate(data, estimands=[NAME], max_odds_ratio=2, **FAST_FIT, **QUICK).findings


class NoAdviser:
    def for_verdict(self, *_):
        return NO_ADVICE

    for_claim = for_verdict


def spoilt(record, *, interval=(0.89, 0.91), bounds=None, measures=None, **assessed):
    """The estimates and the assessment, with these figures in place of their own."""
    estimate = Estimate(estimate=0.9, se=0.005, lower=interval[0], upper=interval[1])
    assumed = record.assessment.assumed
    own = assumed.measures[NAME].model_copy(update=measures)
    assessed["worlds"] = (assumed.model_copy(update={"measures": {NAME: own}}),)
    if bounds:
        assessed["rungs"] = tuple(Rung(odds_ratio=k, ends={NAME: bounds[k]}) for k in bounds)
    estimated = record.estimated.model_copy(update={"estimates": {NAME: estimate}})
    return estimated, record.assessment.model_copy(update=assessed), NoAdviser()


NARROW, LOW, HIGH, REJECTED = (0.88, 0.92), (0.84, 0.92), (0.88, 0.96), (np.nan, np.nan)
FEW = FewClusters(holding=4, in_all=40)


@pytest.mark.parametrize(
    ("changes", "verdict", "cause"),
    [
        ({}, "reliable", None),
        ({"fit_p_value": 0.02}, "reliable", None),
        ({"bounds": {1: REJECTED, 2: NARROW}}, "reliable", None),
        ({"measures": {"within": 0.85, "within_mcse": 0.05}}, "reliable", None),
        ({"measures": {"within": 0.5}, "from_verified_cases": True}, "reliable", None),
        ({"range_if_copies": {NAME: NARROW}, "range_if_skips": {NAME: NARROW}}, "reliable", None),
        ({"range_if_copies": {NAME: LOW}}, "conditional", "copies"),
        (
            {"range_if_copies": {NAME: NARROW}, "range_if_skips": {NAME: LOW}},
            "conditional",
            "skips",
        ),
        ({"few_clusters": FEW}, "conditional", "few clusters"),
        ({"bounds": {1: NARROW, 2: LOW}}, "conditional", "dependence"),
        ({"bounds": {1: NARROW, 2: HIGH}}, "conditional", "dependence"),
        ({"bounds": {1: LOW, 2: LOW}}, "conditional", "wide bounds"),
        ({"bounds": {1: REJECTED, 2: LOW}}, "conditional", "wide bounds"),
        ({"bounds": {2: LOW}, "interval": LOW, "fit_p_value": 0.02}, "conditional", "wide bounds"),
        ({"bounds": {2: LOW}, "interval": LOW}, "unreliable", "noise"),
        ({"measures": {"within": 0.8}}, "unreliable", "noise"),
        ({"measures": {"bias": -0.06}}, "unreliable", "bias"),
        ({"fit_p_value": 0.009}, "unreliable", "model rejected"),
        ({"bounds": {1: REJECTED, 2: REJECTED}}, "unreliable", "limits rejected"),
        ({"free": {NAME: (0.87, 0.93)}}, "unreliable", "not identified"),
    ],
)
def test_each_rule_of_a_verdict(sound, changes, verdict, cause):
    found = judge_estimand(Band.around(NAME, 0.9, 0.05), *spoilt(sound, **changes))
    assert (found.verdict, found.cause) == (verdict, cause)


@pytest.mark.parametrize(
    ("changes", "reason", "overturned_at"),
    [
        ({}, "The data support it", None),
        ({"fit_p_value": 0.04, "bounds": {1: NARROW, 2: LOW}}, "model that the data reject", None),
        ({"range_if_copies": {NAME: LOW}}, "only if no rater is a copy", None),
        ({"few_clusters": FEW}, "in 4 of the 40 clusters", None),
        ({"bounds": {1: REJECTED, 2: REJECTED}}, "No world fits", None),
        ({"interval": (0.845, 0.91)}, "chance could explain", None),
        ({"bounds": {1: NARROW, 1.5: NARROW, 2: LOW}}, "holds up to an odds ratio of 1.5", 1.5),
    ],
)
def test_each_rule_of_a_claim(sound, changes, reason, overturned_at):
    found = judge_claim(Claim("", NAME, above=True, threshold=0.85), *spoilt(sound, **changes))
    assert found.supported == (not changes)
    assert reason in found.reason and found.overturning_odds_ratio == overturned_at


def test_a_tipping_point_comes_with_the_doubts_that_it_leaves_out(sound):
    changes = {"bounds": {1.5: NARROW, 2: LOW}, "range_if_copies": {NAME: (0.5, 1.0)}}
    found = judge_estimand(Band.around(NAME, 0.9, 0.05), *spoilt(sound, **changes))
    assert (found.cause, found.open_doubts) == ("dependence", ("copies",))
    assert "1.5, but only if no rater is a copy" in found.reason
    assert "0.500 to 1.000" in found.reason


@pytest.mark.parametrize(
    ("lowest_rung", "p_value", "source"),
    [(LOW, 0.5, "departures"), (LOW, 0.04, None), (NARROW, 0.04, "bounds"), (NARROW, 0.009, None)],
)
def test_a_rejected_model_gives_no_tipping_point(sound, lowest_rung, p_value, source):
    estimated, assessment, adviser = spoilt(
        sound, bounds={1: lowest_rung, 2: LOW}, fit_p_value=p_value
    )
    far_off = sound.assessment.worlds[1].model_copy(update={"truth": {NAME: 0.8}})
    assessment = assessment.model_copy(update={"worlds": (assessment.assumed, far_off)})
    found = judge_estimand(Band.around(NAME, 0.9, 0.05), estimated, assessment, adviser)
    assert found.tipping_source == source
    assert ("refitted" in found.reason) == (source == "departures")


def test_the_bounds_alone_can_support_a_claim(sound):
    estimated, *others = spoilt(sound)
    unknown = Estimate(estimate=np.nan, se=np.nan, lower=np.nan, upper=np.nan)
    estimated = estimated.model_copy(update={"estimates": {NAME: unknown}})
    found = judge_claim(Claim("", NAME, above=True, threshold=0.85), estimated, *others)
    assert found.supported and found.reason.startswith("It holds for every value")


@pytest.mark.parametrize(
    ("verified", "holding"),
    [
        ([50] * 4 + [0] * 36, 4),
        ([50] * 19 + [0] * 21, 19),
        ([50] * 4 + [1] * 36, 6),
        ([50] * 20 + [0] * 20, None),
        ([5] * 8, None),
        ([0] * 8, None),
    ],
)
def test_how_few_clusters_may_hold_the_verified_cases(verified, holding):
    cases = panel(FIVE[:2], n=50 * len(verified)).cases()
    cases["site"] = cases.index // 50
    cases["truth"] = cases.U.where(cases.index % 50 < np.repeat(verified, 50))
    roles = {"truth": "truth"} if any(verified) else {}
    found = few_clusters(simjury.read(cases, raters="a,b", cluster="site", **roles).counts)
    assert (found and found.holding) == holding


def test_a_rate_that_is_fitted_as_one_is_not_simulated_as_one():
    data = typical(panel([(0.9999, 0.8), (0.85, 0.8), (0.85, 0.8)], n=40))
    found = simjury.validate(data, estimands=["sensitivity[a]"], max_odds_ratio=1, **QUICK)
    assumed = found.findings.assessment.assumed
    assert assumed.truth["sensitivity[a]"] > 0.99
    assert assumed.measures["sensitivity[a]"].within < 0.6


def distance(found, family, truths):
    """How near the nearest open world of a family comes to all of these truths."""
    curves = found.curves[found.curves.open & (found.curves.family == family)]
    errors = (curves.truth - curves.estimand.map(truths)).abs()
    return errors.groupby(curves["size"]).max().min()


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
    limits = {"max_odds_ratio": 1, "max_group_ratio": 2}
    found = simjury.validate(
        pd.concat(rows), "hui-walter", estimands=list(truths), **limits, **QUICK
    )
    assert distance(found, f"more errors in {worse}", truths) < 1e-3


def test_a_group_that_errs_more_is_never_swapped_for_the_other():
    """The mirror image of a fit, relabelled, once passed for a world with an accuracy of 0.8."""
    found = simjury.validate("hui-walter", estimands=["accuracy[tine]"], max_odds_ratio=1, **QUICK)
    assert found.curves[found.curves.open].truth.min() > 0.95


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
