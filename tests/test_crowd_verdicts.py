"""`validate` beyond binary panels, on crowds drawn apart from simjury's generators."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.made_up_crowds import Recipe, drawn, long_table

import simjury
from simjury.core.estimands import truth
from simjury.estimation.copies import possible_copies
from simjury.estimation.crowd_worlds import model_crowds, model_free_crowds
from simjury.validation.crowd_needs import CrowdNeeds
from simjury.validation.settings import Settings

CROWD = Recipe(50, 1500, 5, 3, skill=(0.75, 0.95), skew=0.5)


def test_a_copy_is_found_among_many_raters_who_seldom_meet():
    recipe = Recipe(300, 6000, 4, 3, skill=(0.7, 0.95), spammers=0.1)
    assert possible_copies(drawn(recipe, 0)[0]) == ()
    assert possible_copies(drawn(replace(recipe, copying=1.0), 0)[0]) == (("r0", "r1"),)


def test_a_copy_is_found_in_a_panel_of_three_classes():
    panel = drawn(Recipe(5, 300, 5, 3, copying=0.95), 0)[0].as_panel()
    assert possible_copies(panel) == (("r0", "r1"),)


def validated(recipe, verified=0, change=lambda table: table, **options):
    table = change(long_table(recipe, 0))
    if verified:
        options["truth"] = "gold"
        table = table.assign(gold=table.gold.where(table["case"] < verified))
    else:
        table = table.drop(columns="gold")
    return simjury.validate(
        table, long="case,rater,label", labels="all", replications=5, progress=False, **options
    )


@pytest.fixture(scope="module")
def unverified():
    return validated(CROWD, claim="mean_accuracy > 0.5")


def test_a_crowd_is_judged_in_full_and_shown_in_brief(unverified):
    assert len(unverified.verdicts) == 3 + 1 + CROWD.raters
    assert "reliable" not in set(unverified.verdicts.verdict)
    shown = unverified.findings.assessment.featured
    assert shown[:4] == ("class_share[0]", "class_share[1]", "class_share[2]", "mean_accuracy")
    assert 4 < len(shown) < 14
    assert len(str(unverified).splitlines()) < 100
    stored = type(unverified)(json.loads(json.dumps(unverified.to_dict())))
    assert stored.report_document().text() == unverified.report_document().text()


def test_the_samples_of_a_crowd_come_from_many_worlds(unverified):
    crowd = drawn(CROWD, 0)[0]
    worlds = model_crowds(crowd, 20, np.random.default_rng(0))
    spread = np.std([world.margins[0, 0] for world in worlds])
    assert 0.5 < spread / math.sqrt(0.25 / CROWD.cases) < 2
    assert abs(unverified.findings.assessment.assumed.measures["mean_accuracy"].bias) < 0.01


def test_verifying_as_advised_settles_a_verdict(unverified):
    needed = unverified.verdicts.cases_to_verify["class_share[0]"]
    assert needed < CROWD.cases / 2
    found = validated(CROWD, needed, estimands=["class_share[0]"], claim="mean_accuracy > 0.5")
    assert found.verdicts.verdict.tolist() == ["reliable"]
    assert found.findings.claims[0].supported
    (measured,) = found.findings.assessment.measured_dependence
    assert measured.lower < 1 < measured.upper


def test_a_crowd_with_hard_cases_is_rejected_and_told_why():
    found = validated(replace(CROWD, hard=0.3), estimands=["mean_accuracy"]).verdicts.iloc[0]
    assert found.cause == "model rejected"
    assert "some are hard" in found.reason


def test_advice_that_serves_one_estimand_names_it():
    words = " ".join(str(validated(replace(CROWD, cases=500, hard=0.4))).split())
    assert "For example, class_share[0]. The data reject" in words


def partly_verified(table, verified):
    table = table.assign(gold=table.gold.where(table["case"] < verified))
    return simjury.read(table, long="case,rater,label", labels="all", truth="gold").counts


def test_the_cases_for_a_mean_allow_for_ratings_that_err_together():
    table = long_table(Recipe(40, 150, 15, 3, hard=0.4), 0)
    by_case = (table.label == table.gold).groupby(table["case"]).mean()
    needs = CrowdNeeds(partly_verified(table, 150), 0.95).for_reach(["mean_accuracy"], 0.02)
    by_hand = by_case.var() * (1.96 / (0.8 * 0.02)) ** 2
    assert needs["mean_accuracy"] == pytest.approx(by_hand, rel=0.2)


def unanimous(table):
    return table.assign(label=table.groupby("case").label.transform("first"))


def test_a_few_verified_cases_do_not_rule_out_misleading_ones():
    table = long_table(replace(CROWD, skill=(0.98, 0.99)), 0)
    crowd = partly_verified(table, 20)
    few, many = (
        CrowdNeeds(own, 0.95).for_reach(["class_share[0]"], 0.04)["class_share[0]"]
        for own in (crowd, partly_verified(table, 1000))
    )
    assert few > 1.4 * many
    worlds = model_free_crowds(crowd, 10, np.random.default_rng(0))
    assert np.std([truth(world, ["mean_accuracy"])["mean_accuracy"] for world in worlds]) > 0.01


def test_a_unanimous_crowd_may_have_one_source():
    options = {"change": unanimous, "estimands": ["mean_accuracy"]}
    recipe = Recipe(100, 400, 4, 3, skew=0)
    assert validated(recipe, **options).verdicts.cause.tolist() == ["copies"]
    assert validated(recipe, not_copies=True, **options).verdicts.verdict.tolist() == ["reliable"]


def test_copies_in_a_crowd_widen_only_their_own_range():
    recipe = Recipe(100, 2000, 3, 3, skill=(0.8, 0.9), copying=1.0)
    assessment = validated(recipe, max_odds_ratio=1.5).findings.assessment
    assert set(assessment.range_if_copies) == {"accuracy[r0]", "accuracy[r1]"}
    for name, (low, _) in assessment.range_if_copies.items():
        assert low < min(0.85, assessment.bounds(name)[0])


def test_gaps_are_doubted_only_where_raters_see_most_cases(unverified):
    assert unverified.findings.assessment.skipped == {}

    def skipping(table):
        return table[(table.rater != "r0") | (table.label == table.gold) | (table["case"] % 3 > 0)]

    recipe = Recipe(34, 600, 34, 3, skill=(0.7, 0.8))
    options = {"estimands": ["accuracy[r0]", "accuracy[r1]"], "change": skipping}
    assert validated(recipe, 500, **options).verdicts.cause.fillna("").tolist() == ["skips", ""]


def test_a_larger_crowd_gets_fewer_samples():
    crowd = drawn(CROWD, 0)[0]
    sizes = [
        Settings().for_data(crowd.resampled(times * crowd.values), False, True).replications
        for times in (1, 20, 1000)
    ]
    assert sizes == [50, 13, 5]
