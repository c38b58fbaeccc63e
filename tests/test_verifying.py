import numpy as np
import pytest
from helpers import FIVE, draws, panel
from pytest import approx

import simjury
from simjury.core.observation import Cue, Observation, Rule, Sign
from simjury.core.world import World
from simjury.estimation.verifying import CasesInHand, cases_to_verify, worlds_without_truth
from simjury.inference.verification import kinds_of_case

THREE = panel(FIVE[:3], odds_ratio=8)
ONE = THREE.select(THREE.layout.select([1]))


def half_width(in_hand, joint, name, verified):
    tables = draws(in_hand.world(joint, verified), 30)
    found = simjury.make_estimator("verified", draws=400).estimate(tables, [name])
    return np.mean(found.upper - found.lower) / 2


@pytest.mark.parametrize(
    ("world", "name"),
    [
        (ONE, "sensitivity[a]"),
        (THREE, "accuracy[a] - accuracy[b]"),
        (panel(FIVE[:3], missing=0.3), "accuracy[a]"),
        (panel([(0.98, 0.98)] * 3), "prevalence"),
        (panel([(0.7, 0.7)] * 12), "prevalence"),
    ],
)
def test_so_many_verified_cases_give_the_width(world, name):
    in_hand = CasesInHand.of(world.expected(3000))
    needed = cases_to_verify(in_hand, [world.joint], [name], 0.05, 0.95)[name].n
    assert 0.04 < half_width(in_hand, world.joint, name, needed) < 0.053


def test_a_stand_in_shows_no_rule_of_verification_that_its_world_lacks():
    table = panel(FIVE * 2, verified=0.1).stand_in(1e6, 500)
    assert not kinds_of_case(table).any()
    assert CasesInHand.of(table).verified == approx(1e5)


def test_cases_verified_on_disagreement_do_not_stand_for_the_rest():
    rule = Rule(None, (Cue(Sign.DISAGREEMENT, ("a", "b", "c")),), np.array([0.0, 1.0]))
    in_hand = CasesInHand.of(World(THREE.joint, 1, Observation(rules=(rule,))).expected(3000))
    needed = cases_to_verify(in_hand, [THREE.joint], ["accuracy[a]"], 0.03, 0.95)["accuracy[a]"].n
    assert needed > in_hand.verified + 30 > 600
    assert half_width(in_hand, THREE.joint, "accuracy[a]", needed) == approx(0.03, rel=0.2)


def test_with_no_truth_the_worst_case_is_a_coin_and_may_need_more_cases_than_there_are():
    for cases in 100_000, 100:
        counts = ONE.expected(cases)
        worlds = worlds_without_truth(counts, 80, 1)
        found = cases_to_verify(counts, worlds, ["accuracy[a]"], 0.05, 0.95)["accuracy[a]"]
        assert found.by_world.max() == approx(1.96**2 * 0.25 / 0.05**2, rel=0.03)
        assert found.low < 120
