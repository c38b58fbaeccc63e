import json

import numpy as np
import pytest
from helpers import FIVE, panel
from pytest import approx

import simjury
from simjury import InputError
from simjury.validation.departures import Departures

QUICK = {"replications": 60, "jobs": 1}


def test_departures_move_the_truth_and_keep_the_data():
    counts = panel(FIVE[:3], odds_ratio=4).expected(1e5)
    departures = Departures(counts, simjury.make_estimator("latent-class"))
    (refitted,) = departures.all_together([4.0])
    assert refitted.joint.probabilities.sum(axis=0).ravel() == approx(
        counts.values[0] / 1e5, abs=1e-7
    )
    assumed, allowed = (simjury.truth(d.joint)["accuracy[c]"] for d in (departures.none, refitted))
    assert allowed == approx(0.835, abs=0.006) and assumed > 0.865


def test_the_closed_forms_tipping_point_follows_from_equation_2():
    found = simjury.validate("ncsc-verdicts", **QUICK).verdicts.iloc[0]
    # Accuracy 0.05 below the bound of 0.8667 leaves this much of the agreement to dependence.
    assert found.verdict == "conditional"
    assert found.tipping_gamma == approx(223 / 290 - 0.8167**2 - 0.1833**2, abs=0.002)
    assert (
        simjury.validate(
            "ncsc-verdicts", max_odds_ratio=1.3, max_delta=0.01, **QUICK
        ).verdicts.verdict.iloc[0]
        == "reliable"
    )


def test_it_does_not_cry_wolf():
    cases = panel([(a, a) for a in np.linspace(0.8, 0.95, 5)], n=5000).cases(seed=1)
    assert (
        simjury.validate(cases, estimands=["accuracy"], **QUICK).verdicts.verdict == "reliable"
    ).all()
    assert (
        simjury.validate("hui-walter", estimands=["prevalence"], **QUICK).verdicts.verdict
        != "unreliable"
    ).all()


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
        data(), estimands=["accuracy"], max_odds_ratio=1.5, **options, **QUICK
    ).verdicts.iloc[-1]
    assert found.verdict == "unreliable" and reason in found.reason


def test_hidden_dependence_is_never_called_reliable(reference_data):
    options = {"raters": "ChatGPT,LLaMA2,PaLM2", "positive": 1, "estimands": ["accuracy"]}
    found = simjury.validate(reference_data / "llmbar_judges.csv", **options, **QUICK)
    assert "reliable" not in set(found.verdicts.verdict)
    assert found.curves.power.max() < 0.5  # three raters leave the fit test little to see


def test_known_truth_narrows_the_plausible_dependence():
    found = simjury.validate(
        panel(FIVE[:3], n=8000, verified=0.5).cases(),
        truth="truth",
        estimands=["accuracy"],
        **QUICK,
    )
    assert 1 < found.findings.assessment.max_odds_ratio < 2.2
    assert (found.verdicts.verdict == "reliable").all()


def test_claims_plugins_and_saving():
    cases = panel(FIVE[:3], n=4000).cases()
    found = simjury.validate(
        cases,
        claim=["accuracy[c] > 0.8", "prevalence > accuracy[a]"],
        estimands=["prevalence"],
        out="v",
        **QUICK,
    )
    true, false = found.to_dict()["claims"]
    assert true["supported"] and 1 < true["overturning_odds_ratio"] < 10
    assert not false["supported"] and "goes against" in false["reason"]
    assert simjury.report("v", ["svg"]).to_dict() == json.loads(
        json.dumps(found.to_dict(), allow_nan=False)
    )
    with pytest.raises(InputError, match="another validation"):
        simjury.validate("ncsc-verdicts", out="v", **QUICK)

    def first_rater(tables):
        return {"prevalence": tables.sel(a=1).sum(["b", "c"]) / tables.sum(["a", "b", "c"])}

    assert list(
        simjury.validate(cases, first_rater, max_odds_ratio=1.5, **QUICK).verdicts.index
    ) == ["prevalence"]


def test_with_no_dependence_allowed_there_is_still_a_report():
    found = simjury.validate("ncsc-verdicts", max_odds_ratio=1, out="v", **QUICK)
    assert (
        found.verdicts.tipping_odds_ratio.isna().all() and (found.folder / "report.html").exists()
    )


def test_among_many_raters_each_pair_is_simulated_once(monkeypatch):
    monkeypatch.setattr("simjury.validation.departures.MOST_LINKED_RATERS", 3)
    cases = panel(FIVE[:4], n=2000).cases()
    found = simjury.validate(cases, estimands=["prevalence"], max_odds_ratio=1.3, **QUICK)
    pairs = found.curves[found.curves.family.str.contains(" and ") & found.curves.open]
    simulated = pairs.dropna(subset="rmse").set_index("family")["size"]
    assert simulated.to_dict() == pairs.groupby("family")["size"].max().to_dict()
    assert len(simulated) == 6 < len(pairs) and found.verdicts.verdict.iloc[0] == "reliable"
