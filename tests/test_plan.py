import json

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, draws, panel, raters, world
from pytest import approx

import simjury
from simjury import InputError
from simjury.planning.alternatives import designs
from simjury.planning.stated import from_rates
from simjury.planning.target import PlanSettings

QUICK = {"replications": 50, "jobs": 1}
BARE = QUICK | {"verify": 0}
WORST_CASE = approx(1.96**2 * 0.25 / 0.05**2, rel=0.1)
"""The verified cases that put a proportion of one half within 0.05."""


@pytest.fixture(autouse=True)
def quick_starts(monkeypatch):
    """These small models have one maximum."""
    monkeypatch.setattr("simjury.plugins.latent_estimator.DEFAULT_STARTS", 4)


@pytest.fixture(autouse=True)
def short_curves(monkeypatch):
    """These points only lengthen the figure."""
    monkeypatch.setattr("simjury.planning.search._CURVE_ENDS", [])
    monkeypatch.setattr("simjury.planning.search._CURVE_WITHOUT_ANSWER", [])


@pytest.fixture
def as_it_is(monkeypatch):
    """Size only the first design."""
    monkeypatch.setattr("simjury.planning.sizing.designs", lambda *a: [next(designs(*a))])


@pytest.fixture
def by_formula(monkeypatch):
    """Draw few worlds, and do not simulate the cases to verify, as with many raters."""
    monkeypatch.setattr("simjury.planning.pilot._WORLDS", 39)
    monkeypatch.setattr("simjury.planning.search.is_quick", lambda world: False)


def words(result):
    return " ".join(str(result).split())


def table(source, cases):
    """A pilot that is just what the world expects."""
    frame = source.expected(cases).frame()
    return frame.assign(count=frame["count"].round().astype(int))


def test_a_plan_matches_the_delta_method(as_it_is):
    found = simjury.plan("ncsc-verdicts", rmse=0.005, replications=3000, verify=0, jobs=1)
    design = found.designs.loc["more cases"]
    assert design.n == approx(290 * (0.016876 / 0.005) ** 2, rel=0.1)
    assert design.n_low < 0.85 * design.n and 1.2 * design.n < design.n_high < 2 * design.n


def test_a_rate_fitted_as_one_does_not_shrink_the_study(as_it_is):
    """Raters like these, with a sensitivity of 0.9, need about 1,500 cases."""
    pilot = table(panel([(1.0, 0.95), *FIVE[1:3]]), 100)
    found = simjury.plan(pilot, estimand="sensitivity[a]", width=0.1, **BARE)
    design = found.designs.loc["more cases"]
    assert design.n_low < 400 < design.n < 1500 < design.n_high < 10_000
    assert found.to_dict()["truth"] < 0.98 and not design.open_ended


def test_a_claim_that_the_pilot_leaves_in_doubt_has_a_range_with_no_end(as_it_is):
    pilot = table(panel(FIVE[:3]), 100)
    likely = simjury.plan(pilot, claim="accuracy[a] > accuracy[c]", **BARE)
    design = json.loads(json.dumps(likely.to_dict(), allow_nan=False))["designs"][0]
    assert design["open_ended"] and design["n_low"] < 307 < design["n_high"] == 10_000_000
    assert 0.025 < design["unserved"] < 0.3 and "The range has no end" in words(likely)

    unlikely = simjury.plan(pilot, claim="accuracy[a] < accuracy[b]", **BARE).designs.iloc[0]
    assert pd.isna(unlikely.n) and unlikely.n_low > 20 and "more likely false" in unlikely.obstacle
    with pytest.raises(InputError, match="false in all that the pilot allows"):
        simjury.plan(pilot, claim="accuracy[a] < 0.6", **BARE)


def test_stated_priors_choose_the_worlds_and_can_set_a_floor(as_it_is, monkeypatch):
    monkeypatch.setattr("simjury.planning.pilot._WORLDS_WITH_PRIORS", 19)
    pilot = table(panel([(0.3, 0.95), (0.85, 0.7)], prevalence=0.75), 160)
    options = {"priors": {"sensitivity[a]": (4, 13), "specificity": (20, 4)}, "draws": 500}
    own = simjury.estimate(pilot, estimands=["prevalence"], **options).estimates.iloc[0]
    found = simjury.plan(pilot, estimand="prevalence", width=0.15, **options, **BARE)
    assert found.to_dict()["truth"] == approx(own.estimate, abs=0.06)
    assert "too vague" in found.designs.obstacle["more cases"]


def test_nothing_is_built_on_a_rejected_fit(by_formula):
    pilot = table(panel(pairs={"a:b": 30}), 3000)
    found = simjury.plan(pilot, width=0.1, **QUICK).save(formats=[])
    record = found.to_dict()
    assert record["rejected"] and record["truth"] is None and found.designs.n.isna().all()
    assert "a and b err together does fit: plan with --model" in words(found)
    assert found.to_verify.n == WORST_CASE and found.to_verify.basis == "worst case"


@pytest.mark.parametrize(("true", "stated", "rejected"), [(1, 6, True), (6, 6, False)])
def test_a_stated_odds_ratio_is_tested_too(true, stated, rejected, as_it_is, by_formula):
    pilot = table(panel(odds_ratio=true), 5000)
    record = simjury.plan(pilot, rmse=0.01, odds_ratio=stated, **BARE).to_dict()
    assert record["rejected"] == rejected and (record["worlds"] == 0) == rejected


def test_one_rater_with_no_truth_gets_the_worst_case(by_formula):
    pilot = pd.DataFrame({"judge": [0, 1], "count": [1400, 600]})
    found = simjury.plan(pilot, width=0.1, **QUICK)
    assert found.to_verify.n == found.to_verify.n_high == WORST_CASE and found.to_verify.enough
    with pytest.raises(InputError, match="one with --truth"):
        simjury.estimate(pilot)
    with pytest.raises(InputError, match="it has 2,000"):
        simjury.plan(pilot, width=0.1, have=500)
    assert found.figure().axes

    too_few = simjury.plan(pilot.assign(count=[70, 30]), width=0.1, **QUICK)
    assert not too_few.to_dict()["to_verify"]["enough"]
    assert "Even verifying all 100 cases" in words(too_few)


def test_a_bound_says_nothing_of_what_verifying_will_find(as_it_is, by_formula):
    always_agree = pd.DataFrame({"a": [0, 1], "b": [0, 1], "count": [60, 40]})
    found = simjury.plan(always_agree, raters="a,b", width=0.1, **QUICK).to_verify
    assert found.basis == "worst case" and found.n == WORST_CASE
    claimed = simjury.plan(always_agree, raters="a,b", claim="accuracy[b] > 0.8", **QUICK).to_verify
    assert claimed.n is claimed.n_low is None and "nothing shows yet" in claimed.obstacle


def test_a_few_verified_cases_narrow_it_and_the_number_gives_the_width(monkeypatch):
    monkeypatch.setattr("simjury.planning.sizing.designs", lambda *_: [])
    monkeypatch.setattr("simjury.planning.pilot._WORLDS", 39)
    three = panel(FIVE[1:4], verified=0.25)
    one = three.select(three.layout.select([1]))
    found = simjury.plan(table(one, 200), truth="truth", width=0.1, have=3000, **QUICK).to_verify
    assert (found.cases, found.verified) == (3000, approx(50, abs=2))
    assert found.n_low < found.n < found.n_high < 330

    stated = simjury.plan(rates={"b": FIVE[1]}, prevalence=0.3, width=0.1, have=3000, **QUICK)
    needed = stated.to_verify.n
    assert found.n_low < needed < found.n_high
    study = panel(FIVE[1:3], n=3000, verified=needed / 3000)
    result = simjury.make_estimator("verified", variables="a").estimate(
        draws(study, 40), ["accuracy[a]"]
    )
    assert np.mean(result.upper - result.lower) == approx(0.1, rel=0.08)


def test_until_cases_are_verified_the_upper_limit_trusts_no_model(as_it_is, by_formula):
    found = simjury.plan(table(panel(FIVE[:3]), 3000), width=0.1, **QUICK).to_verify
    assert found.basis == "model" and found.n < 250 and found.n_high == WORST_CASE


@pytest.mark.parametrize(
    ("named", "used"), [(None, "verified"), ("latent-class",) * 2, ("closed-form", "verified")]
)
def test_the_verified_design_uses_what_estimate_would(named, used):
    settings = PlanSettings(width=0.1)
    premise = from_rates(dict(zip("ab", FIVE, strict=False)), 0.3, settings, named, {})
    *_, last = designs(premise, premise.world, 0.1)
    assert last.name == "verify 10%" and type(last.estimator) is type(simjury.make_estimator(used))


def test_many_raters_with_verified_cases_are_sized_from_few_samples(as_it_is, monkeypatch):
    monkeypatch.setattr("simjury.planning.pilot._SLOW_WORLDS", 5)
    pilot = draws(panel(FIVE * 3 + FIVE[:1], n=300, verified=0.5), 1).frame()
    found = simjury.plan(pilot, truth="truth", width=0.04, **BARE).findings.designs[0]
    assert 600 < found.n < 1500
    assert found.samples < 50 * len(found.curve)


def test_a_planned_study_has_its_power():
    rates = dict(zip("abc", FIVE, strict=False))
    found = simjury.plan(
        rates=rates,
        prevalence=0.3,
        claim="accuracy[a] > accuracy[c]",
        jobs=1,
        replications=200,
        verify=0,
    ).designs
    assert found.n["another rater"] < found.n["more cases"]
    tables = draws(
        world("panel", raters=raters(FIVE[:3]), prevalence=0.3, n=int(found.n["more cases"])), 600
    )
    lower = (
        simjury.make_estimator("latent-class").estimate(tables, ["accuracy[a] - accuracy[c]"]).lower
    )
    assert (lower > 0).mean() == approx(0.8, abs=0.06)


def test_a_plan_says_when_bias_sets_a_floor():
    found = simjury.plan(
        rates=dict(zip("abc", FIVE, strict=False)), prevalence=0.3, rmse=0.01, odds_ratio=4, **BARE
    )
    assert found.designs.n.isna().all() and "floor that no n can beat" in " ".join(
        str(found).split()
    )


def test_the_papers_model_is_correctly_specified_in_each_design_and_sized_in_a_typical_world():
    found = simjury.plan("ncsc", rmse=0.04, **BARE).designs
    assert np.abs(found.bias).max() < 1e-4 and len(found) == 3
    assert found.n["more cases"] < 500  # the mean of the pilot's worlds needs far more than most
