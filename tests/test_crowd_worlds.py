"""Crowd worlds: their exact truth is checked against large draws, counted with pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import simjury
from simjury.core.crowd_distributions import RecordedCrowd
from simjury.core.crowd_world import CrowdWorld
from simjury.core.errors import Impossible, InputError
from simjury.core.estimands import estimands_of, truth, values_in
from simjury.simulation.draws import crowds, draw
from simjury.simulation.sampling import samples

EVERYTHING = {
    "raters": 12,
    "raters_per_case": 4.5,
    "classes": {"cat": 0.5, "dog": 0.3, "fox": 0.2},
    "spammers": 0.15,
    "blocs": 2,
    "bloc_share": 0.5,
    "hard_cases": 0.2,
    "abstention": 0.1,
    "repeats": 0.1,
}


def crowd_world(n=100, **options):
    return simjury.make_generator("crowd", n=n, **options).world()


def odds_ratio_in(ratings):
    """Mantel and Haenszel's, of being right, by pair of raters and class."""
    firsts = ratings.drop_duplicates(["case", "rater"]).assign(right=lambda d: d.label == d.U)
    firsts = firsts.assign(rater=pd.factorize(firsts.rater)[0])[["case", "U", "rater", "right"]]
    pairs = firsts.merge(firsts, on=["case", "U"]).query("rater_x < rater_y")
    strata = pairs.groupby(["U", "rater_x", "rater_y", "right_x", "right_y"]).size()
    neither, second, first, both = strata.unstack([3, 4], 0).sort_index(axis=1).to_numpy().T
    cases = neither + second + first + both
    return (neither * both / cases).sum() / (first * second / cases).sum()


def test_draws_match_the_truth_under_every_kind_of_dependence():
    world = crowd_world(40_000, **EVERYTHING)
    ratings, true = world.cases(), truth(world.joint)
    right = ratings.label == ratings.U
    assert right.mean() == pytest.approx(true["mean_accuracy"], abs=0.005)
    assert (ratings.label == 3).mean() == pytest.approx(0.1, abs=0.003)
    assert len(ratings) / world.n == pytest.approx(4.5 * 1.1, abs=0.02)
    for rater, own in right.groupby(ratings.rater):
        assert abs(own.mean() - true[f"accuracy[{rater}]"]) < 2 / len(own) ** 0.5
    said = ratings[(ratings.rater == "w3") & (ratings.U == 1)].label
    assert (said == 2).mean() == pytest.approx(true["confusion[w3,dog,fox]"], abs=0.02)
    assert odds_ratio_in(ratings) == pytest.approx(world.dependence()["odds_ratio"], rel=0.04)

    # Two members of one bloc, with the truth.
    members = np.flatnonzero(world.joint.blocs == 0)
    axes = [0, *members[np.argsort(world.joint.workloads[members])[-2:]]]
    drawn = RecordedCrowd(world.joint.sample(np.random.default_rng(0), world.n))
    exact = world.joint.marginal(axes)
    assert np.abs(drawn.marginal(axes) - exact).max() < 0.012
    assert np.abs(world.without_dependence().joint.marginal(axes) - exact).max() > 0.03


def test_truth_from_margins_is_that_of_each_expression():
    joint = crowd_world(**EVERYTHING).joint
    true = truth(joint)
    names = [name for name in true if "[w2" in name or name.startswith("class")]
    one_by_one = values_in(joint, (estimands_of(joint.layout)[name].expression for name in names))
    assert [true[name] for name in names] == pytest.approx(one_by_one)


def test_the_odds_ratio_is_met_and_moves_no_rate():
    plain = crowd_world(raters=20, classes=4, skill=0.7)
    assert truth(plain.joint)["mean_accuracy"] == pytest.approx(0.7)
    assert plain.dependence()["odds_ratio"] == pytest.approx(1)
    linked = crowd_world(20_000, raters=20, classes=4, skill=0.7, odds_ratio=2.5, blocs=1)
    assert truth(linked.joint) == pytest.approx(truth(plain.joint))
    assert linked.dependence()["odds_ratio"] == pytest.approx(2.5)
    assert odds_ratio_in(linked.cases()) == pytest.approx(2.5, rel=0.05)
    with pytest.raises(Impossible, match="feasible range is 1 to"):
        crowd_world(raters=20, odds_ratio=500)


def test_spammers_ignore_the_case_and_hard_cases_leave_them_alone():
    joint = crowd_world(raters=10, spammers=0.3, hard_cases=0.3).joint
    by_rater = joint.rates[1:].reshape(10, 2, -1)
    assert (np.ptp(by_rater, axis=2).max(axis=1) < 1e-12).sum() == 3


@pytest.mark.parametrize("per_case", [1, 2.5, 6])
def test_each_rater_has_exactly_its_chance_and_no_case_twice(per_case):
    world = crowd_world(20_000, raters=6, raters_per_case=per_case, workload_spread=2)
    crowd = world.draw(np.random.default_rng(0), 1)
    assert not crowd.is_repeat.any()
    assert set(crowd.sizes) == {np.floor(per_case), np.ceil(per_case)}
    assert crowd.workloads / world.n == pytest.approx(world.joint.workloads, abs=0.012)


def test_raters_of_equal_workload_all_meet_equally_often():
    ratings = crowd_world(20_000, raters=6, raters_per_case=2, workload_spread=0).cases()
    pairs = np.sort(pd.factorize(ratings.rater)[0].reshape(-1, 2)) @ [6, 1]
    assert pd.Series(pairs).value_counts(normalize=True).tolist() == pytest.approx(
        [1 / 15] * 15, abs=0.012
    )


def test_the_rater_seed_fixes_the_raters():
    def accuracy(**options):
        return truth(crowd_world(raters=5, **options).joint)["accuracy[w1]"]

    assert accuracy() == accuracy(n=7, verified=0.5) != accuracy(rater_seed=1)


def test_groups_have_their_own_shares():
    world = crowd_world(5000, raters=5, groups={"a": 0.2, "b": 0.7})
    assert truth(world.joint)["prevalence[b]"] == pytest.approx(0.7)
    drawn = RecordedCrowd(world.joint.sample(np.random.default_rng(0), world.n))
    assert truth(drawn)["prevalence[b]"] == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"missing": 0.1},
        {"clusters": 4},
        {"fixed_groups": True},
        {"observe": {"truth": {"if_positive": "w1"}}},
        {"loyalty": 0.5},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_cannot_apply_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        crowd_world(**options)


def test_too_many_ratings_are_refused():
    with pytest.raises(InputError, match="ratings; the limit"):
        crowd_world(10**9)


def test_a_real_crowd_keeps_its_raters_unless_asked():
    made = crowd_world(300, verified=0.2, repeats=0.2)
    real = made.draw(np.random.default_rng(0), 1)
    world = CrowdWorld.of(real, made.joint.margins[0], made.joint.rates)
    random = np.random.default_rng(1)
    again = world.draw(random, 1)
    assert np.array_equal(again.axis_of_entry(), real.axis_of_entry())
    assert not np.array_equal(again.codes, real.codes)
    assert world.observation.verified == (real.known >= 0).mean()

    larger = replace(world, n=10_000).with_verified(0.5)
    assert larger.draw(random, 1).workloads / 10_000 == pytest.approx(
        real.workloads / 300, abs=0.03
    )
    fuller = larger.with_raters_per_case(8).draw(random, 1)
    assert set(fuller.per_row(~fuller.is_repeat)) == {8}
    assert fuller.is_repeat.mean() == pytest.approx(real.is_repeat.mean(), abs=0.01)
    assert (fuller.known >= 0).mean() == pytest.approx(0.5, abs=0.02)


def test_a_replication_is_the_same_whoever_draws_it():
    world, stream = crowd_world(verified=0.3), "0123456789abcdef" * 2
    *_, (crowd, classes) = crowds(world, 1, stream, 0, 3)
    assert np.array_equal(crowd.codes, draw(world, 1, stream, 2, 3).codes)
    is_verified = crowd.known >= 0
    assert 0 < is_verified.mean() < 0.5
    assert np.array_equal(crowd.known[is_verified], classes[is_verified])
    first, second = samples(world, 2, 1, "name")
    assert not np.array_equal(first.codes, second.codes)
