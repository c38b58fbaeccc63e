import numpy as np
import pandas as pd
import pytest
from pytest import approx

import simjury
from simjury import InputError
from simjury.core.crowd_distributions import RecordedCrowd
from simjury.core.estimands import truth
from simjury.planning.crowd_designs import crowd_designs
from simjury.planning.excerpt import Excerpt
from simjury.planning.restaffing import Recruits, Thinned, reinforced

LONG = {"long": ["case", "rater", "label"], "jobs": 1}
WORST_CASE = approx(1.96**2 * 0.25 / 0.05**2, rel=0.15)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr("simjury.planning.crowd_pilot.FEWEST_WORLDS", 3)
    monkeypatch.setattr("simjury.planning.target._REPLICATIONS_OF_CROWDS", 50)
    monkeypatch.setattr("simjury.planning.crowd_search._ROUGH_RATINGS", 0)
    monkeypatch.setattr("simjury.planning.crowd_search.MOST_SIMULATED_RATINGS", 4000)


def only(monkeypatch, *names):
    def some(*arguments):
        return [design for design in crowd_designs(*arguments) if design.name in names]

    monkeypatch.setattr("simjury.planning.sizing.crowd_designs", some)


def crowd(n, **options):
    return simjury.make_generator("crowd", n=n, **({"raters": 40} | options)).world()


def pilot(n, **options):
    return crowd(n, **options).cases()[["case", "rater", "label", "U"]]


def words(result):
    return " ".join(str(result).split())


def test_changed_crowds_have_the_margins_that_they_claim():
    base = crowd(1, raters=8, raters_per_case=4, groups={"x": 0.2, "y": 0.6}).joint
    hard = crowd(1, raters=8, abstention=0.1, odds_ratio=5, groups={"x": 0.2, "y": 0.6}).joint
    recorded = RecordedCrowd(hard.sample(np.random.default_rng(0), 300))
    all_but_one = np.isin(np.arange(10), range(2, 9))
    for joint in (
        Thinned(base, all_but_one, 0.5),
        reinforced(base, Recruits.twins(base)),
        reinforced(base, Recruits.one(base.layout)),
        reinforced(recorded, Recruits.twins(recorded)),
    ):
        drawn = joint.sample(np.random.default_rng(0), 20_000)
        assert drawn.tallies / 20_000 == approx(joint.margins.sum(axis=1), abs=0.012)
        assert joint.workloads[1] == approx(joint.base.workloads[1])


def test_an_excerpt_keeps_a_light_raters_cases_and_the_shares(monkeypatch):
    monkeypatch.setattr("simjury.planning.excerpt._MOST_RATINGS", 5000)
    whole = crowd(5000, raters=200, workload_spread=0).expected(5000)
    excerpt = Excerpt.of(whole, "accuracy[w7]", np.random.default_rng(0))
    assert len(excerpt.evidence.codes) < 5000
    assert excerpt.evidence.workloads[7] == whole.workloads[7]
    part = excerpt.in_proportion
    assert excerpt.focus > 3
    assert part.workloads[7] / part.n[0] == approx(excerpt.focus * whole.workloads[7] / 5000, 0.1)


def test_a_size_too_large_to_simulate_gives_the_width(monkeypatch):
    only(monkeypatch, "more cases")
    found = simjury.plan(crowd={"raters": 40}, width=0.012, verify=0, jobs=1)
    design = found.findings.designs[0]
    assert found.findings.estimand == "mean_accuracy" and "square-root law" in words(found)
    assert design.ratings == 5 * design.n > 20_000
    world, model = crowd(design.n), simjury.make_estimator("dawid-skene")
    results = [
        model.estimate(world.draw(np.random.default_rng(seed), 1), ["mean_accuracy"])
        for seed in range(4)
    ]
    assert np.mean([each.upper - each.lower for each in results]) == approx(0.012, rel=0.2)


def test_a_light_raters_accuracy_needs_its_share_of_the_cases(monkeypatch):
    only(monkeypatch, "more cases")
    data = pilot(3000, raters=150, workload_spread=0)
    found = simjury.plan(data, truth="U", estimand="accuracy[w7]", width=0.1, verify=0, **LONG)
    accuracy = found.findings.truth
    ratings = 1.96**2 * accuracy * (1 - accuracy) / 0.05**2
    share = (data["rater"] == "w7").sum() / 3000
    assert found.designs.n["more cases"] == approx(ratings / share, rel=0.2)


def test_the_price_of_verifying_ranks_the_designs(monkeypatch):
    only(monkeypatch, "more cases", "3 ratings a case", "verify 10%")
    monkeypatch.setattr("simjury.planning.search._SETTLED_WIDTH", 0.1)
    found = simjury.plan(pilot(400), truth="U", width=0.05, verify_cost=100, **LONG)
    table = found.designs
    assert table.n["more cases"] < table.n["3 ratings a case"] < table.n["verify 10%"]
    assert (table.cost == table.ratings + 100 * table.verified_cases).all()
    assert table.ratings.idxmin() != "verify 10%" == table.cost.idxmin()
    assert "The cheapest design is verify 10%" in words(found)


def test_a_rejected_crowd_gets_only_the_worst_case():
    data = pilot(1500, odds_ratio=5, classes=3).drop(columns="U")
    found = simjury.plan(data, labels="all", estimand="class_share[1]", width=0.1, **LONG)
    assert found.findings.rejected and found.designs.n.isna().all()
    assert found.to_verify.basis == "worst case" and found.to_verify.n == WORST_CASE
    with pytest.raises(InputError, match="--odds-ratio takes only"):
        simjury.plan(data, labels="all", width=0.1, odds_ratio=5, **LONG)


def test_a_handful_of_verified_cases_gets_only_the_worst_case():
    data = pilot(200, classes=3)
    data["U"] = data.U.where(data["case"].isin(data["case"].unique()[:5]))
    found = simjury.plan(data, labels="all", truth="U", width=0.1, **LONG)
    assert "Verify at least 20" in words(found) and found.to_verify.basis == "worst case"


def test_two_raters_who_may_abstain_get_no_model_and_no_claim():
    data = pd.DataFrame(
        {"judge": list("001101"), "jury": list("0101hh"), "count": [900, 100, 90, 700, 50, 60]}
    )
    found = simjury.plan(data, abstain="h", width=0.1, jobs=1)
    assert found.findings.estimand == "accuracy[jury]"
    assert "not who is wrong" in words(found) and found.to_verify.n == WORST_CASE
    claimed = simjury.plan(data, abstain="h", claim="accuracy[jury] > 0.02", jobs=1)
    assert claimed.to_verify.n is None and "nothing shows yet" in words(claimed)


def test_a_stated_odds_ratio_biases_a_crowds_model(monkeypatch):
    only(monkeypatch, "more cases")
    found = simjury.plan(crowd={"raters": 40}, odds_ratio=4, rmse=0.005, verify=0, jobs=1)
    assert "sets a floor" in found.designs.obstacle["more cases"]
    assert "an odds ratio of 4 given" in words(found)
    with pytest.raises(InputError, match="1 in 500"):
        simjury.plan(crowd={"raters": 900, "workload_spread": 0}, estimand="accuracy[w1]", rmse=0.1)


def test_recruits_leave_the_mean_accuracy_as_it_was():
    world = crowd(1)
    doubled = reinforced(world.joint, Recruits.twins(world.joint))
    assert truth(doubled, ["mean_accuracy"]) == approx(truth(world.joint, ["mean_accuracy"]))


@pytest.mark.parametrize("is_recorded", [False, True])
def test_recruits_find_the_same_cases_hard(is_recorded):
    random = np.random.default_rng(0)
    options = {"classes": 3, "odds_ratio": 5, "workload_spread": 0}
    joint = crowd(1, raters_per_case=5, **options).joint
    if is_recorded:
        joint = RecordedCrowd(joint.sample(random, 5000))
    doubled = reinforced(joint, Recruits.twins(joint))

    def share_right(world):
        drawn = world.sample(random, 8000)
        row = drawn.row_of_entry()
        return np.bincount(row, drawn.level_of_entry() == drawn.known[row]) / drawn.sizes

    found, real = share_right(doubled), share_right(crowd(1, raters_per_case=10, **options).joint)
    assert found.var() == approx(real.var(), rel=0.12)
    assert found.mean() == approx(truth(doubled, ["mean_accuracy"])["mean_accuracy"], abs=0.01)
