"""The bounds for crowds, many classes, abstentions and scales."""

from dataclasses import replace

import numpy as np
import pytest
from plain_crowds import (
    KINDS,
    World,
    crowd_of,
    draw,
    light_sample,
    random_world,
    sample,
    true_values,
)

from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.crowd import Crowd, as_crowd
from simjury.core.estimands import estimands_of
from simjury.core.tables import Layout, Variable

ACCURACY = "accuracy[r0]"


def ends(data, name=ACCURACY, odds_ratio=2, **limits):
    (found,) = bounds_at(data, [name], [Limits(odds_ratio, **limits)])
    return np.array([found.lower[0], found.upper[0]])


def width(*arguments, **limits):
    return np.diff(ends(*arguments, **limits))[0]


def plain_world(accuracies, classes=2, misled=0.0):
    right = np.array(accuracies)[:, None, None]
    usual = np.where(np.eye(classes), right, (1 - right) / (classes - 1))
    states = np.tile([1 - misled, misled], (classes, 1)) / classes
    return World(states, np.stack([usual, np.roll(usual, 1, axis=1)], 2), np.ones(len(right)))


def ratings(world, cases=3000, each=None):
    return draw(np.random.default_rng(0), world, cases, each or len(world.rates))


def compact(data):
    """With one row for all the cases that are alike, which is quicker to fit."""
    return replace(as_crowd(data.as_panel()), layout=data.layout)


def crowd(world, cases=3000, each=None):
    return compact(crowd_of(*ratings(world, cases, each)[:3], len(world.shares)))


@pytest.mark.parametrize("kind", KINDS)
def test_they_cover_worlds_at_their_own_odds_ratio(kind):
    random = np.random.default_rng(KINDS.index(kind))
    for classes, each, abstention in ((2, 5, 0), (4, 5, 0.1), (3, 2, 0)):
        world = random_world(random, kind, 8, classes, 0.9, 0.02, abstention)
        truth = true_values(world, 8)
        data = compact(sample(random, world, 2000, each))
        (found,) = bounds_at(data, list(truth), [Limits(world.odds_ratio)])
        values = list(truth.values())
        assert ((found.lower <= values) & (values <= found.upper)).mean() > 0.94


def test_cases_that_mislead_everyone_need_their_odds_ratio():
    world = plain_world([0.9] * 6, classes=4, misled=0.04)
    data = crowd(world, 10_000)
    assert (
        ends(data, odds_ratio=world.odds_ratio)[0]
        < world.accuracies[0]
        < ends(data, odds_ratio=1)[0]
    )


def test_an_expert_can_be_better_than_the_fit_says():
    world = plain_world([0.97] + [0.88] * 5, misled=0.05)
    world.rates[0, :, 1] = world.rates[0, :, 0]
    data = crowd(world, 10_000)
    assert ends(data, odds_ratio=1)[1] < 0.97 < ends(data, odds_ratio=world.odds_ratio)[1]


def test_a_good_crowd_gets_useful_bounds_that_nest_whatever_its_spammers():
    data = crowd(plain_world([0.93] * 10 + [0.34] * 10, classes=3), each=10)
    names = list(estimands_of(data.layout))
    found = [bounds_at(data, names, [Limits(ratio)])[0] for ratio in (1, 2, 5, 20, 1000)]
    assert (np.diff([each.lower for each in found], axis=0) <= 0).all()
    assert (np.diff([each.upper for each in found], axis=0) >= 0).all()
    assert width(data) < 0.09
    assert width(data, odds_ratio=5) < 0.25
    assert width(data, "class_share[0]") < 0.12
    assert width(data, "mean_accuracy") < 0.09


@pytest.mark.parametrize("workload", [5, 35])
def test_light_raters_are_not_picked_for_their_luck(workload):
    world = plain_world([0.8] * 5)
    world.states[:, 0] = 0.9, 0.1
    data, mean = light_sample(np.random.default_rng(0), world, 4000, 5, workload)
    for name, truth in {"prevalence": 0.1, "mean_accuracy": mean}.items():
        low, high = ends(data, name, 1)
        assert low < truth < high


def test_they_are_near_the_full_search():
    data = crowd(plain_world([0.9] * 4))
    for name in (ACCURACY, "prevalence", "sensitivity[r0]", "false_discovery_rate[r0]"):
        assert 0.8 < width(data, name) / width(data.as_panel(), name) < 2


def test_either_of_two_raters_may_be_the_truth():
    data = crowd(plain_world([0.99, 0.8], classes=3)).as_panel()
    for name in (ACCURACY, "accuracy[r1]", "confusion[r1,2,2]"):
        low, high = ends(data, name, 1)
        assert 0.55 < low < 0.8
        assert high == 1
    assert ends(data, "gamma").tolist() == [-0.5, 0.5]


def test_accuracies_differ_no_more_than_their_raters():
    data = crowd(plain_world([0.8] * 3, classes=3))
    assert ends(data, "accuracy[r0] - accuracy[r1]", 100) == pytest.approx([-0.36, 0.36], abs=0.02)


def test_repeats_are_no_further_evidence():
    case, rater, label, _ = ratings(plain_world([0.85] * 3))
    again = np.repeat(np.arange(len(case)), np.where(rater == 0, 4, 1))
    repeated = crowd_of(case[again], rater[again], label[again], 2)
    assert ends(repeated) == pytest.approx(ends(crowd_of(case, rater, label, 2)))


def test_a_copy_vouches_for_nothing():
    case, rater, label, _ = ratings(plain_world([0.75, 0.75, 0.9, 0.9, 0.9], classes=3))
    label[rater == 1] = label[rater == 0]
    low, high = ends(compact(crowd_of(case, rater, label, 3)), copies=(("r0", "r1"),))
    assert 0.6 < low < 0.75 < high
    three = rater < 3
    fooled = compact(crowd_of(case[three], rater[three], label[three], 3))
    assert ends(fooled, copies=(("r0", "r1"),))[0] < 0.75 < ends(fooled)[0]


def test_unequal_weights_count_for_fewer_cases():
    data = crowd_of(*ratings(plain_world([0.9] * 5), 1000)[:3], 2)
    weights = np.random.default_rng(0).lognormal(0, 1, (1, 1000))
    weights /= weights.mean()
    assert width(replace(data, values=weights, squares=weights**2)) > 1.2 * width(data)


def test_raters_whom_verified_cases_show_to_be_reversed_bound_nothing():
    case, rater, label, true = ratings(plain_world([0.15] * 4))
    known = np.where(np.arange(len(true)) < 30, true, -1)
    assert ends(crowd_of(case, rater, label, 2, known=known)).tolist() == [0, 1]


def test_a_third_rating_on_dissent_does_not_flatter_the_first_two():
    world = plain_world([0.9] * 3, misled=0.03)
    case, rater, label, _ = ratings(world, 20_000)
    asked = (rater < 2) | (label[rater == 0] != label[rater == 1])[case]
    data = compact(crowd_of(case[asked], rater[asked], label[asked], 2))
    for name in (ACCURACY, "accuracy[r2]"):
        low, high = ends(data, name, world.odds_ratio)
        assert low < world.accuracies[0] < high


def test_a_second_look_at_positives_alone_bounds_nothing():
    case, rater, label, _ = ratings(plain_world([0.9] * 3))
    asked = (rater == 0) | (label[rater == 0] == 1)[case]
    assert ends(crowd_of(case[asked], rater[asked], label[asked], 2)).tolist() == [0, 1]


def test_a_scale_in_groups():
    random = np.random.default_rng(0)
    group = np.arange(4000) % 2
    true = random.random(4000) < np.where(group, 0.6, 0.2)
    grades = np.digitize(random.normal(2.6 * true[:, None] - 1.3, 1, (4000, 4)), [-1, 0, 1])
    raters = (Variable(name, "rater", tuple("1234"), is_scale=True) for name in "abcd")
    layout = Layout((*raters, Variable("site", "group", ("x", "y"))))
    rows, axes = np.indices((4000, 5)).reshape(2, -1)
    levels = np.column_stack([grades, group]).ravel()
    data = Crowd.from_entries(layout, rows, axes + 1, levels, np.full(4000, -1)).as_panel()
    truths = {"sensitivity[a>=3]": 0.903, "sensitivity[a>=4]": 0.618, "prevalence[x]": 0.2}
    truths["auc[a]"] = 0.953
    for name, truth in truths.items():
        low, high = ends(data, name)
        assert truth - 0.15 < low < truth < high < truth + 0.15
    low, high = ends(data, "auc[a] - auc[b]")
    assert -0.15 < low < 0 < high < 0.15


def test_raters_who_plainly_err_together_reject_a_small_odds_ratio():
    world = plain_world([0.99] * 10)
    world.rates[:, :, 1] = 0.5
    world.states[:] = [0.4, 0.1]
    tight, loose = bounds_at(crowd(world), [ACCURACY], [Limits(1), Limits(50)])
    assert tight.rejected
    assert loose.lower[0] < world.accuracies[0] < loose.upper[0]


def test_the_words_say_that_only_typical_pairs_are_limited():
    assert "typical" in Limits().in_words(crowd(plain_world([0.9] * 3), 10).layout)
