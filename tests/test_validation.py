import json

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel
from pytest import approx

import simjury
from simjury import InputError
from simjury.validation.departures import Departures
from simjury.validation.dependence import measured_dependence, plausible_odds_ratio

QUICK = {"replications": 50, "jobs": 1}


def test_departures_move_the_truth_and_keep_the_data():
    counts = panel(FIVE[:3], odds_ratio=4).expected(1e5)
    departures = Departures(counts, simjury.make_estimator("latent-class"))
    (refitted,) = departures.all_together([4.0])
    assert refitted.joint.probabilities.sum(axis=0).ravel() == approx(
        counts.values[0] / 1e5, abs=1e-7
    )
    assumed, allowed = (simjury.truth(d.joint)["accuracy[c]"] for d in (departures.none, refitted))
    assert allowed == approx(0.835, abs=0.006) and assumed > 0.865


@pytest.fixture(scope="module")
def two_raters():
    claims = ["accuracy[jury] > 0.8", "accuracy[jury] < 0.8"]
    return simjury.validate("ncsc-verdicts", claim=claims, estimands=["accuracy[jury]"], **QUICK)


def test_the_closed_forms_tipping_point_follows_from_equation_2(two_raters):
    found = two_raters.findings
    assert "off at OR" in str(two_raters) and "tips at OR" not in str(two_raters)
    verdict = found.verdicts["accuracy[jury]"]
    assert (verdict.verdict, verdict.tipping_source) == ("conditional", "departures")
    assert "upper bound" in verdict.reason and "too wide even at 1" in verdict.reason
    # Accuracy 0.05 below the bound of 0.8667 leaves this much of the agreement to dependence.
    assert verdict.tipping_gamma == approx(223 / 290 - 0.8167**2 - 0.1833**2, abs=0.002)

    # The bound's interval lies above 0.8, which shows nothing either way.
    assert [claim.supported for claim in found.claims] == [False, False]
    assert "cannot show it" in found.claims[1].reason


def good_panel(**options):
    return panel([(a, a) for a in np.linspace(0.8, 0.95, 5)], n=5000, **options).cases(seed=1)


def test_it_does_not_cry_wolf():
    options = {"estimands": ["accuracy"], **QUICK}
    found = simjury.validate(good_panel(), max_odds_ratio=2, **options)
    assert set(found.verdicts.verdict) == {"reliable"}
    found = simjury.validate(good_panel(verified=0.1), truth="truth", **options)
    assert set(found.verdicts.verdict) == {"reliable"}


def test_verified_cases_in_a_few_clusters_settle_nothing():
    cases = panel([(0.9, 0.9)] * 2, n=4000).cases().assign(site=np.arange(4000) // 100)
    cases["truth"] = cases.U.where(cases.site < 12)
    found = simjury.validate(cases, truth="truth", cluster="site", estimands=["accuracy[a]"])
    verdict = found.findings.verdicts["accuracy[a]"]
    assert verdict.cause == "few clusters" and "in more clusters" in verdict.to_settle


def test_a_conditional_verdict_is_settled_in_either_way_that_it_names():
    name, cases = "accuracy[a]", panel(FIVE[:3], n=5000).cases()

    def verdict(data, **options):
        return simjury.validate(data, estimands=[name], **options, **QUICK).findings.verdicts[name]

    found = verdict(cases)
    assert (found.verdict, found.tipping_source) == ("conditional", "bounds")
    assert verdict(cases, max_odds_ratio=found.tipping_odds_ratio).verdict == "reliable"
    assert verdict(cases, max_odds_ratio=1.2 * found.tipping_odds_ratio).verdict == "conditional"

    assert "a first round" in found.to_settle
    assert 100 < found.cases_to_verify < 384  # the most that a proportion needs with no ratings
    cases["truth"] = cases.U.where(cases.index < found.cases_to_verify)
    assert verdict(cases, truth="truth").verdict == "reliable"


def test_one_rater_is_judged_by_the_verified_cases():
    rows = [(1, 1, 800), (1, 0, 200), (1, None, 1000), (0, 1, 4), (0, 0, 36), (0, None, 7960)]
    study = pd.DataFrame(rows, columns=["scan", "biopsy", "count"])
    found = simjury.validate(
        study, truth="biopsy", claim="specificity[scan] > 0.9", **QUICK
    ).findings
    assert found.verdicts["false_discovery_rate[scan]"].verdict == "reliable"
    assert found.verdicts["sensitivity[scan]"].cause == "noise"
    assert found.verdicts["sensitivity[scan]"].cases_to_verify > 1040
    assert found.claims[0].supported


def test_with_stated_priors_the_worlds_follow_them():
    """Two tests leave a ridge, on which these priors put the prevalence near 0.3."""
    priors = {"sensitivity": [160, 40], "specificity": [180, 20]}
    cases = panel([(0.8, 0.9)] * 2, n=2000).cases()
    options = {"estimands": ["prevalence"], "max_odds_ratio": 1.5, "draws": 500}
    found = simjury.validate(cases, priors=priors, **options, **QUICK)
    assert found.curves.truth.tolist() == approx([0.3] * len(found.curves), abs=0.04)


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (lambda: "ncsc-verdicts", {"estimator": "latent-class"}, "do not identify"),
        (lambda: "ncsc-verdicts", {"estimator": "reference-rater"}, "do not identify"),
        (lambda: panel(FIVE[:3], n=60).cases(), {}, "too noisy"),
        (lambda: panel(n=3000, pairs={"a:b": 15, "d:e": 9}).cases(), {}, "reject"),
        (
            lambda: panel([(0.7, 0.7)] * 3, n=50000).cases(),
            {"estimator": "majority-vote"},
            "even when its own",
        ),
    ],
)
def test_each_way_to_be_unreliable(data, options, reason):
    found = simjury.validate(
        data(), estimands=["accuracy"], max_odds_ratio=1, **options, **QUICK
    ).verdicts.iloc[-1]
    assert found.verdict == "unreliable" and reason in found.reason


def test_hidden_dependence_is_never_called_reliable(reference_data):
    options = {"raters": "ChatGPT,LLaMA2,PaLM2", "positive": 1, "estimands": ["accuracy"]}
    found = simjury.validate(reference_data / "llmbar_judges.csv", **options, **QUICK)
    assert "reliable" not in set(found.verdicts.verdict)
    assert found.curves.power.max() < 0.5  # three raters leave the fit test little to see


def test_a_model_with_verified_cases_is_judged_by_bounds_that_use_them():
    options = {"truth": "truth", "estimands": ["accuracy"], "starts": 2, **QUICK}
    cases = panel(FIVE[:3], n=8000, verified=0.5).cases()
    found = simjury.validate(cases, "latent-class", **options)
    assert found.findings.assessment.max_odds_ratio == 20
    assert set(found.verdicts.verdict) == {"reliable"}


def test_only_randomly_verified_cases_move_the_plausible_odds_ratio():
    cases = panel(FIVE[:2], n=4000, odds_ratio=60).cases()

    def measured(verified):
        shown = cases.assign(truth=cases.U.where(verified))
        return measured_dependence(simjury.read(shown, truth="truth").counts)

    assert 60 < plausible_odds_ratio(measured(cases.index < 2000)) < 150
    assert measured(cases.a != cases.b) == ()


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("discordant-verified", {"truth": "truth"}),
        ("small-sample", {}),
        ("misleading-cases", {}),
        ("hidden-subtype", {}),
        ("near-copy", {}),
        ("skips-when-wrong", {}),
        (
            "rates-differ-by-group",
            {"group": "district", "claim": "prevalence[east] > prevalence[west]"},
        ),
    ],
)
def test_the_collected_traps(file, options, case_files):
    path = case_files / "verdicts" / f"{file}.csv"
    found = simjury.validate(path, estimands=["sensitivity"], **options, **QUICK).findings
    assert all(each.verdict != "reliable" and each.to_settle for each in found.verdicts.values())
    assert all(not each.supported and each.cases_to_verify for each in found.claims)


def test_claims_and_plugins():
    cases = panel(FIVE[:3], n=4000).cases()
    found = simjury.validate(
        cases,
        claim=["accuracy[c] > 0.7", "accuracy[c] > 0.8", "prevalence > accuracy[a]"],
        estimands=["prevalence"],
        max_odds_ratio=3,
        **QUICK,
    )
    true, fragile, false = found.to_dict()["claims"]
    assert true["supported"] and true["overturning_odds_ratio"] is None
    assert not fragile["supported"] and 1 <= fragile["overturning_odds_ratio"] < 3
    assert f"Verify about {fragile['cases_to_verify']:,} cases" in fragile["to_settle"]
    assert not false["supported"] and "goes against" in false["reason"]
    assert "it is false" in false["to_settle"] and false["cases_to_verify"] is None

    def first_rater(tables):
        return {"prevalence": tables.sel(a=1).sum(["b", "c"]) / tables.sum(["a", "b", "c"])}

    assert list(simjury.validate(cases, first_rater, max_odds_ratio=1, **QUICK).verdicts.index) == [
        "prevalence"
    ]


@pytest.mark.parametrize(
    ("data", "name", "doubt"),
    [
        (lambda: "hui-walter", "accuracy[tine]", "copies"),
        (lambda: panel(FIVE[:3], missing=0.1).cases(), "accuracy[a]", "skips"),
    ],
)
def test_its_bounds_are_those_of_estimate_whatever_else_is_in_doubt(data, name, doubt):
    options = {"data": data(), "estimands": [name], "max_odds_ratio": 3}
    shown = simjury.estimate(**options).bounds.loc[name, ["low_3", "high_3"]]
    found = simjury.validate(**options, **QUICK)
    judged = found.bounds.set_index("odds_ratio").loc[3]
    assert [judged.lower, judged.upper] == shown.tolist()
    assert found.findings.verdicts[name].open_doubts == (doubt,)
    assert f"{judged.upper:.3f}†" in str(found)
    with pytest.raises(InputError, match="no estimate to judge"):
        simjury.validate(estimator="bounds", **options)


def test_even_with_no_dependence_allowed_a_report_is_saved_and_read_back():
    options = {"estimands": ["accuracy[jury]"], "max_odds_ratio": 1, "out": "v", **QUICK}
    found = simjury.validate("ncsc-verdicts", **options)
    assert found.verdicts.tipping_odds_ratio.isna().all()
    assert (found.folder / "report.html").exists()
    stored = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert simjury.report("v", ["svg"]).to_dict() == stored
    with pytest.raises(InputError, match="another validation"):
        simjury.validate("ncsc-verdicts", tolerance=0.1, **options)


def test_only_the_largest_open_departure_of_each_kind_is_sampled(two_raters):
    curves = two_raters.curves
    sampled = curves.dropna(subset="rmse").set_index("family")["size"]
    assert sampled.to_dict() == curves[curves.open].groupby("family")["size"].max().to_dict()
