"""Two doubts that the bounds leave out: raters who copy, and ratings that are skipped."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import simjury
from simjury.estimation.copies import possible_copies
from simjury.validation.skips import skipped_shares, widened

QUICK = {"replications": 50, "jobs": 1, "estimands": ["accuracy[a]"]}
N = 5000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rated(random, *accuracies):
    """The ratings of independent raters, and the truth."""
    truth = random.random(N) < 0.4
    wrong = random.random((N, len(accuracies))) > accuracies
    names = list("abcdef"[: len(accuracies)])
    return pd.DataFrame(truth[:, None] ^ wrong, columns=names).astype(float), truth


def copying(random, cases, who, share):
    return cases.assign(
        **{name: cases.a.where(random.random(N) < share, cases[name]) for name in who}
    )


def counted(cases):
    return simjury.read(cases, raters=list(cases.columns)).counts


@pytest.mark.parametrize(
    ("accuracies", "who", "share", "pairs"),
    [
        ((0.8, 0.84, 0.88, 0.91, 0.95), "", 0, ""),
        ((0.95, 0.95, 0.95, 0.95, 0.8), "", 0, ""),
        ((0.88, 0.88, 0.6), "", 0, ""),
        ((0.9, 0.999, 0.9, 0.8), "c", 0.7, "ac"),
        ((0.8, 0.85, 0.8, 0.8), "cd", 0.75, "ac ad cd"),
        ((0.8, 0.8), "b", 0.7, "ab"),
        ((0.85, 0.85), "", 0, ""),
        ((0.85, 0.85, 0.85), "bc", 0.8, "ab ac bc"),
        ((0.8, 0.8, 0.8, 0.8), "bcd", 0.95, "ab ac ad bc bd cd"),
    ],
)
def test_who_may_be_a_copy(random, accuracies, who, share, pairs):
    cases = copying(random, rated(random, *accuracies)[0], who, share)
    assert list(map("".join, possible_copies(counted(cases)))) == pairs.split()


def test_a_copy_makes_a_rater_look_perfect_and_only_the_user_can_vouch_for_it(random):
    cases = copying(random, rated(random, 0.9, 0.99, 0.9)[0], "c", 0.75)
    doubted = simjury.validate(cases, **QUICK).findings
    assert doubted.estimated.estimates["accuracy[a]"].estimate > 0.97
    assert doubted.assessment.widest("accuracy[a]")[0] < 0.9
    verdict = doubted.verdicts["accuracy[a]"]
    assert verdict.cause == "copies" and "--not-copies" in verdict.to_settle
    vouched = simjury.validate(cases, not_copies=True, **QUICK)
    assert vouched.verdicts.verdict.item() == "reliable"


def from_a_pool(random, cases):
    return cases.where(random.random(cases.shape).argsort(axis=1) < 2)


@pytest.mark.parametrize(
    ("hide", "shares"),
    [
        (lambda random, cases: cases.assign(c=cases.c.where(cases.a != cases.b)), {}),
        (from_a_pool, {}),
        (
            lambda random, cases: cases.where(random.random((N, 4)) > 0.1),
            dict.fromkeys("abcd", 0.1),
        ),
        (
            lambda random, cases: cases.where((random.random((N, 1)) > 0.2) | (np.arange(4) < 2)),
            dict.fromkeys("cd", 0.2),
        ),
    ],
    ids=["a tie-breaker", "two of four", "each at random", "two skip the same cases"],
)
def test_gaps_are_skips_unless_the_rater_was_never_asked(random, hide, shares):
    cases = hide(random, rated(random, 0.9, 0.85, 0.8, 0.8)[0])
    assert skipped_shares(counted(cases)) == approx(shares, abs=0.015)


@pytest.mark.parametrize(
    ("name", "ends", "expected"),
    [
        ("accuracy[a]", (0.9, 0.9), (0.86, 0.9)),
        ("sensitivity[a]", (0.9, 0.9), (0.7, 0.9)),
        ("type_i_error[a]", (0.1, 0.1), (0.1, 0.15)),
        ("accuracy[b] - accuracy[a]", (0.0, 0.0), (0.0, 0.04)),
        ("accuracy[b]", (0.9, 0.9), (0.9, 0.9)),
    ],
)
def test_how_far_skips_widen_a_range(random, name, ends, expected):
    """A tenth are skipped. At nine times the odds, errors there rise from 0.1 to 0.5."""
    layout = counted(rated(random, 0.9, 0.9)[0]).layout
    rates = {"prevalence": 0.2, "type_i_error[a]": 0.1, "type_ii_error[a]": 0.1}
    known = {each: (rate, rate) for each, rate in rates.items()} | {name: ends}
    assert widened(name, known, layout, {"a": 0.1}, odds_ratio=9) == approx(expected)


def test_verified_cases_say_nothing_of_ratings_that_were_skipped(random):
    cases, truth = rated(random, 0.85, 0.85)
    cases["a"] = cases.a.mask((cases.a != truth) & (random.random(N) < 0.6))
    cases["truth"] = np.where(np.arange(N) < 2000, truth, np.nan)
    found = simjury.validate(cases, truth="truth", **QUICK).findings
    verdict = found.verdicts["accuracy[a]"]
    assert found.estimated.estimates["accuracy[a]"].estimate > 0.92
    assert (verdict.verdict, verdict.cause) == ("conditional", "skips")
    assert "rate the skipped cases" in verdict.to_settle and verdict.cases_to_verify is None

    stated = simjury.validate(cases, truth="truth", gaps_by_design=True, **QUICK)
    assert stated.verdicts.verdict.item() == "reliable"


def test_cases_that_a_lone_rater_skipped_count_though_they_hold_no_rating():
    rows = [(1, 1, 570), (1, 0, 30), (0, 1, 60), (0, 0, 940), (None, 1, 300), (None, None, 100)]
    study = pd.DataFrame(rows, columns=["a", "truth", "count"])
    found = simjury.validate(study, truth="truth", **QUICK).findings
    assert found.assessment.skipped == approx({"a": 0.2})
    assert found.verdicts["accuracy[a]"].cause == "skips"
