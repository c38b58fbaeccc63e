"""The test of fit for crowds, on crowds drawn apart from simjury's generators."""

import math
from dataclasses import replace

import pytest
from benchmarks.made_up_crowds import Recipe, drawn

from simjury.crowds.fit import fit_crowd
from simjury.crowds.fit_test import check_fit

GOOD = Recipe(20, 600, 5, 3, skill=(0.75, 0.9))


def checked(recipe, seed=0):
    crowd = drawn(recipe, seed)[0]
    return check_fit(crowd, fit_crowd(crowd))


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(30, 300, 5, 3, skill=(0.92, 0.99)),
        Recipe(60, 240, 5, 4, spammers=0.3, batch=20),
        Recipe(150, 1500, 5, 3, skill=(0.5, 0.55)),
        Recipe(10, 400, 4, 3, tiebreak=True, groups=2),
        Recipe(10, 100, 3, abstain=0.1, repeats=2, thrice=True),
    ],
    ids=[
        "strong raters",
        "spammers in batches",
        "weak raters",
        "tiebreaks and groups",
        "repeats in clusters",
    ],
)
def test_independent_raters_are_seldom_rejected(recipe):
    assert sum(checked(recipe, seed).p_value < 0.05 for seed in range(12)) <= 1


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ({"hard": 0.3}, "some are hard"),
        ({"copying": 1.0, "cases": 1000, "each": 8}, "'r0' and 'r1'"),
        ({"repeats": 2, "memory": 0.5, "each": 4}, "repeat their own errors"),
    ],
)
def test_a_misfit_is_found_and_named(fault, finding):
    check = checked(replace(GOOD, **fault))
    assert check.p_value < 0.001
    assert finding in check.finding


@pytest.mark.parametrize("recipe", [replace(GOOD, each=2), Recipe(3, 200, 3)])
def test_too_few_ratings_allow_no_test(recipe):
    assert math.isnan(checked(recipe).p_value)


def test_raters_who_are_more_alike_than_the_prior_expects_are_not_rejected():
    assert checked(Recipe(400, 10_000, 5, 4, alike=True)).p_value > 0.05
