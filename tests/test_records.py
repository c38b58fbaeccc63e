"""Validations and plans as records: stored ones open whole, and failures keep their reasons."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel
from pytest import approx

import simjury
from simjury import InputError
from simjury.commands import records
from simjury.core.estimates import Estimates
from simjury.planning.stated import from_rates
from simjury.planning.target import PlanSettings
from simjury.plugins.estimator import Estimator
from simjury.store import folders
from simjury.validation.departures import Departures, median_odds_ratio

STORED = Path(__file__).parent / "stored"
QUICK = {"replications": 50, "jobs": 1}
THREE = {"rates": dict(zip("abc", FIVE, strict=False)), "prevalence": 0.3, "verify": 0}
NINE = [(0.85, 0.8)] * 9


def words(result):
    return " ".join(str(result).split())


def stored_copy(kind):
    """A folder that version 0.1.0 wrote. It is never regenerated."""
    return Path(shutil.copytree(STORED / f"format-1-{kind}", kind)) / f"{kind}.json"


def holds(whole, part):
    """Whether JSON has all that other JSON has."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        ("validation", ["its error passes 0.05 at δ = 0.11", "0.3 to 110.2", "Read 8 rows"]),
        ("plan", ["needs about 51 cases", "444 to 608"]),
    ],
)
def test_an_older_folder_is_reported_whole_and_left_as_it_is(kind, shown, monkeypatch):
    for module in records, folders:
        monkeypatch.setattr(module, "FORMAT_VERSION", folders.FORMAT_VERSION + 1)
    file = stored_copy(kind)
    before = file.read_bytes(), file.stat().st_ino
    found = simjury.report(kind, ["png"])

    assert (file.read_bytes(), file.stat().st_ino) == before
    assert found.to_dict() == json.loads(before[0])
    assert holds(found.findings.to_json() | {"format_version": 1}, found.to_dict())
    page = (file.parent / "report.html").read_text(encoding="utf-8")
    assert [text for text in shown if text not in page] == []


def test_a_damaged_record_is_refused():
    file = stored_copy("plan")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"designs": [{}]}))
    with pytest.raises(InputError, match="is damaged"):
        simjury.report("plan")


class Brittle(Estimator):
    """Takes the first rater for the truth. It fails on a share of the tables below some size."""

    tenths: int = 3
    below: float = np.inf

    def estimands(self, layout):
        return ["prevalence"]

    def point(self, counts, names):
        positives = counts.crosstab([1])[:, 1]
        result = Estimates.empty(["prevalence"], len(counts))
        result.estimate[:, 0] = positives / counts.n
        result.se[:, 0] = 0.5 / np.sqrt(counts.n)
        is_sample = ~np.isclose(counts.n, self.endless)
        unlucky = np.rint(positives) % 10 < self.tenths
        result.fail(is_sample & unlucky & (counts.n < self.below), "the solver stalled")
        return result


@pytest.mark.parametrize("target", [{"width": 0.2}, {"claim": "prevalence > 0.2"}])
def test_a_plan_says_that_the_estimator_fails_too_often_and_why(target):
    found = simjury.plan(estimator=Brittle, **target, **THREE, **QUICK)
    design = found.designs.loc["more cases"]
    assert pd.isna(design.n)
    assert "fails too often" in design.obstacle and "the solver stalled" in design.obstacle


def test_failures_that_more_cases_cure_are_shown_but_are_no_obstacle():
    found = simjury.plan(estimator=Brittle, below=1500, width=0.2, **THREE, **QUICK)
    assert 1000 < found.designs.n["more cases"] < 3000
    assert "failed: the solver stalled" in words(found)


def test_a_plan_with_no_answers_has_a_figure():
    found = simjury.plan(estimator=Brittle, tenths=10, width=0.2, **THREE, **QUICK).save()
    low, high = found.figure().axes[0].get_xlim()
    assert 0 < low < 250 and high > 16000


def test_a_validation_says_why_samples_failed():
    cases = pd.DataFrame(itertools.product((0, 1), repeat=3), columns=list("abc"))
    cases["count"] = [400, 40, 40, 20, 25, 40, 40, 400]  # it does not fail on 505 positives
    found = simjury.validate(cases, Brittle, max_odds_ratio=1, **QUICK)
    assert "like this one: the solver stalled" in found.verdicts.reason["prevalence"]
    assert "samples failed: the solver stalled" in words(found)


def test_a_plan_for_agreement_adds_no_rater_and_goes_to_the_usual_folder():
    found = simjury.plan("ncsc-verdicts", estimand="agreement", rmse=0.05, verify=0, **QUICK)
    assert found.save(formats=[]).folder == Path("results/plan")
    assert list(found.designs.index) == ["more cases", "a second group"]


@pytest.mark.parametrize(
    ("raters", "first"), [(8, "raters err together"), (9, "shared difficulty")]
)
def test_shared_difficulty_stands_for_linking_many_raters(raters, first):
    counts = panel(NINE[:raters]).expected(1000)
    departures = Departures(counts, simjury.make_estimator("latent-class", starts=2))
    mildest = next(next(departures.families(2, 1, 0)))
    assert mildest.family == first
    assert median_odds_ratio(mildest.joint) == approx(mildest.size, rel=0.03)


def test_many_stated_raters_keep_their_rates_and_get_their_odds_ratio():
    rates = dict(zip("abcdefghi", NINE, strict=True))
    world = from_rates(rates, 0.3, PlanSettings(width=1, odds_ratio=3), None, {}).world
    assert world.difficulty_share == 1
    assert median_odds_ratio(world.joint) == approx(3, rel=1e-3)
    assert simjury.truth(world.joint)["sensitivity[i]"] == approx(0.85, abs=1e-6)
    with pytest.raises(InputError, match="at least 1"):
        from_rates(rates, 0.3, PlanSettings(width=1, odds_ratio=0.5), None, {})
