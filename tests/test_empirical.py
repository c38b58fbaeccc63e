"""Real cases as a world."""

import numpy as np
import pandas as pd
import pytest
from helpers import draws, run, score, world

import simjury
from simjury.api import MISSING, TRUTH, InputError, truth
from simjury.core.dependence import odds_ratio


def saved(raters=3, gaps=0.0, cases=400):
    """Raters who err together, and who skip positive cases twice as often as negative ones."""
    random = np.random.default_rng(3)
    gold = random.random(cases) < 0.4
    is_hard = random.random(cases) < 0.2
    wrong = random.random((cases, raters)) < np.where(is_hard, 0.6, 0.1)[:, None]
    frame = pd.DataFrame(gold[:, None] ^ wrong, dtype=float).add_prefix("r")
    skipped = random.random(frame.shape) < gaps * (1 + gold[:, None])
    skipped[:, -1] = False
    frame = frame.mask(skipped).assign(gold=gold.astype(float))
    frame.to_csv("cases.csv", index=False)
    read = {"raters": ",".join(frame.columns[:-1]), "truth": "gold"}
    return frame, {"data": "cases.csv", "read": read, "n": 500}


@pytest.mark.parametrize("raters", [1, 3, 32])
def test_endless_data_are_the_file_with_its_truth_hidden(raters):
    frame, options = saved(raters, gaps=0.3)
    hidden = world("empirical", **options).expected(len(frame))
    assert (hidden.patterns[:, TRUTH] == MISSING).all()
    assert hidden.crosstab([1])[0] == pytest.approx(frame.r0.value_counts().sort_index().values)

    partly = world("empirical", **options, verified=0.25).expected(len(frame))
    assert partly.crosstab([TRUTH, 1])[0] == pytest.approx(
        pd.crosstab(frame.gold, frame.r0).values / 4
    )


def test_true_rates_are_those_of_the_file():
    frame, options = saved(gaps=0.3)
    true = truth(world("empirical", **options).joint)
    assert true["prevalence"] == pytest.approx(frame.gold.mean())
    assert true["sensitivity[r0]"] == pytest.approx(frame.r0[frame.gold == 1].mean())
    assert true["accuracy[r2]"] == pytest.approx((frame.r2 == frame.gold).mean())


@pytest.mark.parametrize("raters", [3, 32])
def test_without_dependence_the_rates_and_the_gaps_stay(raters):
    frame, options = saved(raters, gaps=0.3)
    real = world("empirical", **options, verified=1.0)
    independent = real.without_dependence()
    assert truth(independent.joint) == pytest.approx(truth(real.joint))
    assert odds_ratio(real.joint, 1, raters) > 2
    assert odds_ratio(independent.joint, 1, raters) == pytest.approx(1)
    assert independent.expected(len(frame)).crosstab([TRUTH, 1])[0] == pytest.approx(
        pd.crosstab(frame.gold, frame.r0).values, rel=1e-3
    )


@pytest.mark.parametrize("raters", [3, 32])
def test_a_design_applies_on_top_of_the_real_gaps(raters):
    frame, options = saved(raters, gaps=0.3)
    design = {"missing": 0.5, "observe": {"truth": {"if_positive": "r0"}}, "n": 20_000}
    table = draws(world("empirical", **options | design), 1)
    first, verified = table.patterns[:, 1], table.patterns[:, TRUTH] != MISSING
    assert (verified == (first == 1)).all()
    rated = table.values[0, first != MISSING].sum() / table.n[0]
    assert rated == pytest.approx(frame.r0.notna().mean() / 2, abs=0.015)


def test_rows_with_no_truth_are_left_out_and_the_report_says_so():
    frame, options = saved()
    frame.assign(gold=frame.gold.where(frame.index >= 150)).to_csv("cases.csv", index=False)
    generator = simjury.make_generator("empirical", **options)
    assert truth(generator.joint())["prevalence"] == pytest.approx(frame.gold[150:].mean())
    assert "150 cases have no truth" in generator.notes()[0]
    with pytest.raises(InputError, match=r"read\.truth"):
        world("empirical", **options | {"read": {}})


def test_the_error_split_blames_the_real_dependence():
    _, options = saved()
    estimators = {"latent-class": {"interval": "none"}}
    name = "sensitivity[r2]"
    results = run({"kind": "empirical", **options}, estimators, replications=4, estimands=[name])
    assert score(results, "dependence_bias", name) > 0.03
    assert score(results, "specification_bias", name) == pytest.approx(0, abs=1e-3)


def test_it_conforms_though_no_case_is_complete():
    frame, options = saved()
    is_even = frame.index % 2 == 0
    frame.assign(r0=frame.r0.mask(is_even), r1=frame.r1.where(is_even)).to_csv("cases.csv")
    result = simjury.check("empirical", generator=True, **options)
    assert result.passed, str(result)


def test_a_raters_true_figures_are_over_the_cases_that_it_rated():
    frame, options = saved(gaps=0.3)
    rated = frame.dropna(subset="r0")
    true = truth(world("empirical", **options).joint)
    assert true["accuracy[r0]"] == pytest.approx((rated.r0 == rated.gold).mean())
    assert true["false_discovery_rate[r0]"] == pytest.approx(1 - rated.gold[rated.r0 == 1].mean())
