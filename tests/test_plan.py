import numpy as np
from helpers import FIVE, draws, raters, world
from pytest import approx

import simjury

QUICK = {"replications": 60, "jobs": 1}


def test_a_plan_matches_the_delta_method():
    found = simjury.plan(
        "ncsc-verdicts", rmse=0.005, replications=3000, verify=0, jobs=1
    ).designs.loc["more cases"]
    assert found.n_low < 290 * (0.016876 / 0.005) ** 2 < found.n_high < 1.1 * found.n_low


def test_a_planned_study_has_its_power():
    rates = dict(zip("abc", FIVE, strict=False))
    found = simjury.plan(
        rates=rates, prevalence=0.3, claim="accuracy[a] > accuracy[c]", jobs=1, replications=200
    ).designs
    assert found.n["another rater"] < found.n["more cases"]
    tables = draws(
        world("panel", raters=raters(FIVE[:3]), prevalence=0.3, n=int(found.n["more cases"])), 600
    )
    lower = (
        simjury.make_estimator("latent-class").estimate(tables, ["accuracy[a] - accuracy[c]"]).lower
    )
    assert (lower > 0).mean() == approx(0.8, abs=0.06)


def test_a_plan_says_when_bias_sets_a_floor():
    found = simjury.plan(
        rates=dict(zip("abc", FIVE, strict=False)), prevalence=0.3, rmse=0.01, odds_ratio=4, **QUICK
    )
    assert found.designs.n.isna().all() and "floor that no n can beat" in " ".join(
        str(found).split()
    )


def test_every_design_for_the_papers_model_is_correctly_specified():
    assert np.abs(simjury.plan("ncsc", rmse=0.04, **QUICK).designs.bias).max() < 1e-4
