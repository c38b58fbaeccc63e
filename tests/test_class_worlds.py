"""Worlds with more than two classes, raters who abstain, and ordered scales."""

import itertools

import numpy as np
import pytest
from helpers import draws, world
from pytest import approx

from simjury import InputError, truth
from simjury.core.dependence import odds_ratio
from simjury.core.errors import Impossible
from simjury.core.recorded import Recorded
from simjury.core.tables import MISSING, Counts
from simjury.core.world import World

PETS = {"cat": 0.5, "dog": 0.3, "bird": 0.2}
MUDDLED = {
    "cat": {"cat": 0.7, "dog": 0.2, "abstain": 0.1},
    "dog": {"cat": 0.3, "dog": 0.6, "bird": 0.1},
    "bird": {"bird": 0.9, "dog": 0.1},
}
OF_PETS = {
    "a": {"accuracy": 0.8},
    "b": {"accuracy": {"cat": 0.9, "dog": 0.7, "bird": 0.6}, "abstention": {"bird": 0.25}},
    "c": {"confusion": MUDDLED},
    "d": {"accuracy_if_decided": 0.75, "abstention": 0.2},
}
GRADED = {
    "negative": {"low": 0.6, "mid": 0.3, "high": 0.1},
    "positive": {"low": 0.1, "mid": 0.2, "high": 0.7},
}
OF_TWO = {
    "a": {"sensitivity": 0.8, "specificity": 0.7, "abstention": {"negative": 0.2}},
    "b": {"auc": 0.85, "grades": 6},
    "c": {"scale": GRADED},
}
STATED = {
    "pets": (
        {"classes": PETS, "raters": OF_PETS},
        {
            "class_share[dog]": 0.3,
            "confusion[a,dog,bird]": 0.1,
            "accuracy[b]": 0.78,
            "abstention[b]": 0.05,
            "confusion[c,cat,abstain]": 0.1,
            "accuracy[d]": 0.6,
            "accuracy_if_decided[d]": 0.75,
        },
    ),
    "two classes": (
        {"groups": {"x": 0.2, "y": 0.6}, "raters": OF_TWO},
        {"specificity[a]": 0.7, "type_i_error[a]": 0.1, "auc[b]": 0.85, "sensitivity[c>=mid]": 0.9},
    ),
    "too large for a table": (
        {"classes": 20, "raters": {f"r{k}": {"accuracy": 0.7} for k in range(32)}},
        {"class_share[19]": 0.05, "accuracy[r31]": 0.7, "confusion[r0,3,4]": 0.3 / 19},
    ),
}


@pytest.mark.parametrize("ratio", [1, 4])
@pytest.mark.parametrize(("options", "expected"), STATED.values(), ids=STATED)
def test_raters_keep_their_rates_and_are_right_together_as_asked(options, expected, ratio):
    made = world("panel", n=50, odds_ratio=ratio, **options)
    independent = made.without_dependence().joint
    assert truth(made.joint, expected) == approx(expected, abs=1e-7)
    assert truth(independent, expected) == approx(expected, abs=1e-7)
    for pair in itertools.combinations(made.layout.raters[:3], 2):
        assert odds_ratio(made.joint, *pair) == approx(ratio, rel=1e-4)
        assert odds_ratio(independent, *pair) == approx(1)
    assert draws(made, 1).n == [50]


def test_the_odds_ratio_is_that_of_being_right():
    made = world("panel", n=9, classes=PETS, raters=OF_PETS, pairs={"a:b": 6})
    among_dogs = made.joint.marginal([0, 1, 2])[1] / 0.3
    both = among_dogs[1, 1]
    assert both * (1 - 0.8 - 0.7 + both) / ((0.8 - both) * (0.7 - both)) == approx(6)
    assert made.dependence()["delta"] == approx(0.02)


def test_groups_have_their_own_shares():
    groups = {"town": PETS, "farm": {"dog": 0.9, "bird": 0.1}}
    found = truth(world("panel", n=9, groups=groups, raters=OF_PETS).joint)
    assert (found["class_share[cat|farm]"], found["class_share[dog]"]) == approx((0, 0.6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 0.3}, "only one of"),
        ({"classes": 21}, "20"),
        ({"classes": {"cat": 0.5, "dog": 0.3}}, "adds up to 0.8"),
        ({"classes": {"cat": 0.5, "abstain": 0.5}}, "none called"),
        ({"classes": None, "groups": {"x": PETS, "y": 0.3}}, "every group"),
        ({"odds_ratio": {"positive": 3}}, "one number"),
        ({"observe": {"a": {"if_positive": "b"}}}, "needs two classes"),
        ({"a": {"sensitivity": 0.9, "specificity": 0.9}}, "raters.a: with more than two"),
        ({"a": {"auc": 0.9}}, "with more than two"),
        ({"a": {"auc": 0.9, "abstention": 0.1}}, "no abstention"),
        ({"a": {"accuracy": 0.9, "confusion": MUDDLED}}, "give one of"),
        ({"a": {"accuracy": 0.9, "grades": 4}}, "goes with auc"),
        ({"a": {"accuracy": {"cat": 0.9}}}, "a value for each"),
        ({"a": {"accuracy": 0.5, "abstention": {"dgo": 0.1}}}, "did you mean 'dog'"),
        ({"a": {"confusion": MUDDLED, "abstention": 0.1}}, "give the abstentions"),
        ({"a": {"confusion": {"cat": {"cat": 1}}}}, "a row for each"),
        ({"classes": 2, "a": {"scale": GRADED | {"positive": {"high": 1}}}}, "same 3 to 20"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    options = {"classes": PETS} | options
    raters = {"a": options.pop("a", {"accuracy": 0.8}), "b": {"accuracy": 0.8}}
    with pytest.raises(InputError, match=message):
        world("panel", n=9, raters=raters, **options)


def test_too_many_abstentions_are_impossible_so_a_grid_skips_them():
    raters = dict.fromkeys("ab", {"accuracy": 0.9, "abstention": 0.2})  # noqa: RUF024
    with pytest.raises(Impossible, match=r"feasible range is 0 to 0\.1"):
        world("panel", n=9, classes=3, raters=raters)


def test_a_fitted_world_keeps_its_classes_and_cannot_be_adjusted():
    world("panel", n=200, classes=PETS, raters=OF_PETS).cases()[["a", "b", "c"]].to_csv(
        "pets.csv", index=False
    )
    options = {"n": 9, "data": "pets.csv", "read": {"labels": "cat,dog,bird", "abstain": "abstain"}}
    assert truth(world("fitted", **options).joint)["class_share[cat]"] == approx(0.5, abs=0.15)
    with pytest.raises(InputError, match="does not apply to more classes"):
        world("fitted", odds_ratio=3, **options)


def test_designs_follow_the_votes():
    observe = {"a": {"if_disagree": "b,c"}}
    cases = world("panel", n=300, classes=PETS, raters=OF_PETS, observe=observe).cases()
    assert (cases.a.notna() == (cases.b != cases.c)).all()
    observe = {"a": {"if_positive": "b"}}
    cases = world("panel", n=300, prevalence=0.4, raters=OF_TWO, observe=observe).cases()
    assert (cases.a.notna() == cases.b.isin(["4", "5", "6"])).all()


def test_a_third_reader_from_a_pool_is_called_whichever_two_labels_differ():
    made, random = world("panel", n=1, classes=PETS, raters=OF_PETS), np.random.default_rng(0)
    rows = made.joint.mixture.sample(random, 20_000)
    turn = random.random((len(rows), 4)).argsort(axis=1)
    first, second = (rows[:, 1:][turn == k] for k in (0, 1))
    rows[:, 1:][(turn == 3) | ((turn == 2) & (first == second)[:, None])] = MISSING
    rows[:, 0] = MISSING
    table = Counts(made.layout, rows, np.ones((1, len(rows)))).recoded(made.layout, rows)

    read = World.like(made.joint, table)
    assert read.observation.pool.stopping[2, :2] == approx([1, 0])
    drawn = read.observation.hide(made.layout, made.joint.mixture.sample(random, 20_000), random)
    again = Counts(made.layout, drawn, np.ones((1, len(drawn))))
    for other in read.expected(20_000), again.recoded(made.layout, drawn):
        seen, expected = Counts.stacked([table, other]).values
        assert (np.abs(seen - expected) < 4 * np.sqrt(seen + expected)).all()


def test_real_cases_of_three_classes_are_a_world():
    made = world("panel", n=1, classes=PETS, raters=OF_PETS, odds_ratio=5, verified=1, missing=0.1)
    cases = made.expected(1)
    assert (cases.patterns == MISSING).any()
    recorded = Recorded.of(cases.layout, cases.patterns, cases.values[0])
    independent = recorded.with_independent_raters()
    assert truth(recorded) == approx(truth(made.joint))
    assert independent.probabilities == approx(made.without_dependence().joint.probabilities)
    assert np.isclose(odds_ratio(recorded.among([1, 2]), 1, 2), 5)
