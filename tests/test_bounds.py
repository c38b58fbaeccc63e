"""The bounds, held to theory, to SciPy, and to worlds that no test of fit can see."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import FIVE, draws, panel, run, score
from plain_bounds import KINDS, accuracy_bounds, log_odds_ratios, random_table
from plain_crowds import random_world, sample

import simjury
from simjury.api import Counts, Joint, Layout, Variable, World
from simjury.bounds.kinship import Kinship
from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.bounds.views import Views
from simjury.core.estimands import estimands_of
from simjury.inference.model_intervals import CALIBRATION

GOOD = [(0.9, 0.9)] * 3


def world_of(table, n=1000):
    layout = Layout(tuple(Variable(name) for name in "abcdefgh"[: table.ndim - 1]))
    return World(Joint(layout, table), n)


def bounds(counts, name, odds_ratio=20, **limits):
    (found,) = bounds_at(counts, [name], [Limits(odds_ratio, **limits)])
    return found.lower[0], found.upper[0]


def holds(world, odds_ratio, names=None, cases=1e6, **limits):
    truth = simjury.truth(world.joint, names)
    (found,) = bounds_at(world.expected(cases), list(truth), [Limits(odds_ratio, **limits)])
    return (found.lower <= list(truth.values())) & (list(truth.values()) <= found.upper)


@pytest.mark.parametrize("kind", KINDS)
def test_endless_data_hold_the_truth_at_its_own_odds_ratio(kind):
    table = random_table(np.random.default_rng(3), 4, kind, 0.3)
    assert holds(world_of(table), np.exp(log_odds_ratios(table)).max()).all()


def test_a_world_past_the_limit_is_not_held():
    table = random_table(np.random.default_rng(3), 4, "misleading", 0.5)
    assert not holds(world_of(table), 2, ["accuracy[a]"]).any()


def test_they_agree_with_scipy():
    counts = draws(panel(GOOD, n=500), 1)
    drop = CALIBRATION * 1.96**2 / 2
    expected = accuracy_bounds(counts.table()[0], 0, 5, drop, starts=3)
    assert bounds(counts, "accuracy[a]", 5) == pytest.approx(expected, abs=0.003)


def test_agreement_is_bounded_by_its_likelihood_ratio_interval():
    """It needs no truth, so only sampling error is left."""
    counts = simjury.read("ncsc-verdicts").counts
    fitted = 223 * np.log(223 / 290) + 67 * np.log(67 / 290)
    for end in bounds(counts, "agreement"):
        fall = fitted - 223 * np.log(end) - 67 * np.log(1 - end)
        assert fall == pytest.approx(CALIBRATION * 1.92, abs=0.02)


def test_raters_who_agree_no_more_than_the_limit_allows_may_know_nothing():
    """Judge and jury have an odds ratio of 8.4, so every defendant may be innocent."""
    counts = simjury.read("ncsc-verdicts").counts
    assert bounds(counts, "prevalence", 9) == (0, 1)
    assert bounds(counts, "prevalence", 2)[0] > 0.2


def test_the_mirror_image_is_ruled_out_unless_verified_cases_show_it():
    assert bounds(panel(GOOD).expected(1000), "accuracy[a]", 2)[0] > 0.8
    mirrored = panel([(0.1, 0.1)] * 3, verified=0.05).expected(1000)
    low, high = bounds(mirrored, "accuracy[a]", 2)
    assert low < 0.1 < high < 0.2


def test_limits_that_the_data_reject_give_no_bounds():
    counts = panel([(0.8, 0.8)] * 4, pairs={"a:b": 50, "c:d": 50}).expected(5000)
    tight, loose = bounds_at(counts, ["accuracy[a]"], [Limits(2), Limits(100)])
    assert tight.rejected
    assert not loose.rejected


def test_copies_may_err_together_without_limit():
    world = panel(GOOD, pairs={"a:c": 5000})
    assert not holds(world, 20, ["accuracy[a]"]).any()
    assert holds(world, 20, ["accuracy[a]"], copies=(("c", "a"),)).all()


def test_groups_narrow_them_only_as_far_as_their_rates_are_held_alike():
    raters = {name: {"sensitivity": 0.8, "specificity": 0.8} for name in "ab"}
    world = simjury.make_generator("panel", n=1, raters=raters, groups={"x": 0.2, "y": 0.7}).world()
    counts = world.expected(1e6)
    assert bounds(counts, "accuracy[a]", 1, group_ratio=1) == pytest.approx((0.8, 0.8), abs=0.01)
    assert bounds(counts, "accuracy[a]", 1)[1] > 0.9


def test_many_groups_and_many_raters_are_held_too():
    raters = {
        name: {"sensitivity": se, "specificity": sp}
        for name, (se, sp) in zip("abcdefg", FIVE * 2, strict=False)
    }
    groups = {f"g{k}": 0.1 * k for k in range(1, 8)}
    world = simjury.make_generator("panel", n=1, raters=raters, groups=groups).world()
    names = ["prevalence[g1]", "prevalence[g7]", "accuracy[g]", "accuracy[e] - accuracy[g]"]
    assert holds(world, 2, names).all()
    assert bounds(world.expected(1e6), "prevalence[g1]", 2)[1] < 0.3


def test_a_view_takes_the_raters_who_tell_most():
    counts = panel([(0.55, 0.55)] * 3 + [(0.9, 0.9)] * 4).expected(1e4)
    expression = estimands_of(counts.layout)["accuracy[a]"].expression
    assert Views(counts).view_for(expression, ()).raters == (1, 4, 5, 6, 7)


def test_a_view_keeps_those_who_decided_whether_its_rater_was_asked():
    rates = [(0.7, 0.7)] * 2 + [(0.95, 0.95)] * 5
    world = panel(rates, observe={"g": {"if_disagree": "a,b"}})
    expression = estimands_of(world.layout)["accuracy[g]"].expression
    assert {1, 2, 7} <= set(Views(world.expected(1e5)).view_for(expression, ()).raters)
    assert holds(world, 1, ["accuracy[g]", "sensitivity[g]"]).all()


def test_an_answer_does_not_depend_on_what_else_is_asked():
    counts = draws(panel(FIVE[:4], n=200), 1)
    names = list(estimands_of(counts.layout))
    (found,) = bounds_at(counts, names, [Limits(5)])
    place = names.index("sensitivity[b]")
    alone = bounds(counts, "sensitivity[b]", 5)
    assert alone == pytest.approx((found.lower[place], found.upper[place]), abs=1e-5)


def test_clusters_of_copies_count_once():
    counts = draws(panel(GOOD, n=200), 1)
    single = np.repeat(np.eye(len(counts.patterns)), counts.values[0], axis=0)
    tenfold = Counts(counts.layout, counts.patterns, 10 * counts.values, clusters=10 * single[None])
    expected = bounds(counts, "accuracy[a]", 2)
    assert bounds(tenfold, "accuracy[a]", 2) == pytest.approx(expected, abs=0.002)
    assert bounds(replace(tenfold, clusters=None), "accuracy[a]", 2)[0] > expected[0] + 0.01


def test_an_experiment_scores_them_and_counts_rejections():
    raters = {name: {"sensitivity": 0.8, "specificity": 0.8} for name in "abcd"}
    generator = {"kind": "panel", "n": 3000, "prevalence": 0.3, "raters": raters}
    estimators = {
        "bounds": {"max_odds_ratio": 50},
        "tight": {"kind": "bounds", "max_odds_ratio": 1},
    }
    generator["pairs"] = {"a:b": 40, "c:d": 40}
    results = run(generator, estimators, replications=4, estimands=["accuracy[a]"])
    assert score(results, "coverage", "accuracy[a]", estimator="bounds") == 1
    assert score(results, "range_width", "accuracy[a]", estimator="bounds") > 0.1
    assert score(results, "failure_rate", "accuracy[a]", estimator="tight") == 1


def test_a_rater_whose_deciders_are_too_many_is_reweighted():
    rule = {"if_disagree": "a,b,c,d,e,f", "otherwise": 0.1}
    world = panel([(0.9, 0.9)] * 7, odds_ratio=2, observe={"g": rule})
    low, high = bounds(world.expected(1e6), "accuracy[g]", 2)
    assert 0.85 < low < 0.9 < high < 0.95
    only_on_disagreement = panel([(0.9, 0.9)] * 7, observe={"g": rule | {"otherwise": 0}})
    assert bounds(only_on_disagreement.expected(1e6), "accuracy[g]", 2) == (0, 1)


def test_raters_who_go_against_the_panel_keep_their_side_in_a_view():
    world = panel([(0.75, 0.75)] * 6 + [(0.05, 0.05)] * 2, prevalence=0.4)
    assert holds(world, 2, ["prevalence", "accuracy[a]", "accuracy[h]"]).all()
    assert bounds(world.expected(1e6), "accuracy[h]", 2)[1] < 0.2


def sparse_panel(seed, cases=400, reversed_raters=0):
    """Twenty like raters, three to a case."""
    random = np.random.default_rng(seed)
    world = random_world(random, "independent", 20, 2, 0.8, 0)
    rates = np.tile([[[0.75, 0.25]], [[0.25, 0.75]]], (20, 1, 2, 1))
    rates[:reversed_raters] = 1 - rates[:reversed_raters]
    world = world._replace(rates=rates, workloads=np.ones(20))
    return sample(random, world, cases, 3).as_panel()


def test_chance_puts_nobody_against_a_sparse_panel():
    for seed in range(10):
        assert (Kinship.of(sparse_panel(seed)).sides == 1).all()
    sides = Kinship.of(sparse_panel(0, 3000, reversed_raters=3)).sides
    assert np.flatnonzero(sides < 0).tolist() == [1, 2, 3]


def test_a_sparse_panels_views_are_not_of_those_who_agreed_by_luck():
    counts = sparse_panel(0)
    closeness = Kinship.of(counts).closeness
    tables = sum(counts.crosstab([k, closeness[k].argmax()])[0] for k in counts.layout.raters)
    assert np.trace(tables) / tables.sum() == pytest.approx(0.625, abs=0.05)


def test_a_group_that_is_unlike_the_rest_is_not_merged_with_them():
    easy, hard = (panel([(rate, rate)] * 3).joint.probabilities for rate in (0.97, 0.62))
    layout = Layout((*map(Variable, "abc"), Variable("site", "group", tuple("uvwxyz"))))
    world = World(Joint(layout, np.stack([easy] * 5 + [hard], axis=-1) / 6), 1000)
    assert holds(world, 1, ["accuracy[a]", "prevalence[z]"]).all()


def test_six_raters_accuracies_get_the_full_search():
    counts = panel([(0.9, 0.9)] * 6).expected(2000)
    (full,) = bounds_at(counts, ["accuracy[a]"], [Limits(5)], most_cells=128)
    assert bounds(counts, "accuracy[a]", 5) == (full.lower[0], full.upper[0])
