"""Kappa and Krippendorff's α, against published values and sums over pairs."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import simjury
from simjury import read
from simjury.estimation.records import EstimationRecord
from simjury.inference.agreement import agreement

# The example with four observers in Krippendorff's "Computing Krippendorff's Alpha-Reliability".
OBSERVERS = {"a": "123321412...", "b": "1233224125.3", "c": ".3332342251.", "d": "12332441251."}
UNITS = pd.DataFrame({name: list(ratings) for name, ratings in OBSERVERS.items()})
LONG = UNITS.rename_axis("item").reset_index().melt("item", var_name="rater", value_name="label")


def of(frame, **options):
    return agreement(read(frame, **options).counts)


def figures(found):
    return found.observed, found.chance, found.alpha


def test_krippendorffs_example():
    assert of(UNITS, labels="all").alpha == approx(0.743421, abs=1e-6)
    assert of(UNITS, scale="1,2,3,4,5").alpha == approx(0.815388, abs=1e-6)


def test_a_rater_does_not_agree_with_itself():
    again = LONG[LONG.rater == "a"].replace({"label": {"1": "2"}})
    for raters in "a,b,c,d", "a,b":
        options = {"labels": "all", "raters": raters}
        with_repeats = of(pd.concat([LONG, again]), repeats="all", **options)
        assert figures(with_repeats) == approx(figures(of(LONG, **options)))


def test_a_crowd_against_sums_over_pairs():
    random = np.random.default_rng(0)
    item = np.repeat(np.arange(5000), random.integers(1, 5, 5000))
    label = np.where(random.random(len(item)) < 0.6, item % 3, random.integers(3, size=len(item)))
    long = pd.DataFrame({"item": item, "worker": np.arange(len(item)) % 41, "label": label})
    cases = [own for own in np.split(label, np.flatnonzero(np.diff(item)) + 1) if len(own) > 1]
    agreeing = [[a == b for a, b in itertools.permutations(own.tolist(), 2)] for own in cases]
    agreeing = [sum(pairs) / len(pairs) for pairs in agreeing]
    shares = np.mean([np.bincount(own, minlength=3) / len(own) for own in cases], axis=0)
    totals = np.bincount(np.concatenate(cases))
    expected = 1 - totals @ (totals - 1) / (totals.sum() * (totals.sum() - 1))
    alpha = 1 - (1 - np.average(agreeing, weights=list(map(len, cases)))) / expected
    assert figures(of(long, labels="all")) == approx((np.mean(agreeing), shares @ shares, alpha))


def test_cohens_kappa_where_one_rater_abstains():
    cells = pd.DataFrame(
        itertools.product(["no", "yes"], ["no", "yes", "hung"]), columns=["judge", "jury"]
    ).assign(count=[30, 5, 5, 10, 40, 10])
    found = of(cells, abstain="hung")
    assert (found.observed, found.chance) == approx((0.7, 0.4 * 0.4 + 0.6 * 0.45))


def test_grades_beside_verdicts_count_as_their_side():
    frame = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": ["no", "no", "no", "yes", "no"]})
    assert of(frame, scale="1,2,3,4,5", raters="a,b").observed == approx(0.6)


@pytest.mark.parametrize("second", [[1, 1, None, None], [None, None, 0, 1]])
def test_nothing_to_compare_is_no_number(second):
    found = of(pd.DataFrame({"a": [1, 1, None, None], "b": second}), raters="a,b", blanks="missing")
    assert math.isnan(found.kappa)
    assert math.isnan(found.alpha)


def test_alpha_is_reported_and_older_records_lack_it():
    estimation = simjury.estimate("ncsc-verdicts")
    stored = estimation.to_dict()
    assert stored["agreement"]["alpha"] == approx(1 - 579 * 67 / (141 * 439))
    assert "Krippendorff's α 0.373" in " ".join(str(estimation).split())
    del stored["agreement"]["alpha"]
    assert math.isnan(EstimationRecord.from_dict(stored).agreement.alpha)
