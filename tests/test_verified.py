"""The estimator that rests on verified cases."""

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, draws, panel, raters, run, score

import simjury
from simjury.api import MISSING, Counts, InputError, Layout, Variable, truth
from simjury.core.design_reading import design_of
from simjury.estimation.claims import Claim
from simjury.inference.forecast import forecast_of
from simjury.inference.verification import kinds_of_case

VERIFIED = simjury.make_estimator("verified", draws=400)
COLUMNS = ["scan", "biopsy", "count"]


def one_test(*rows, **options):
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return simjury.estimate(frame, truth="biopsy", count="count", **options)


def table_of(names, *rows):
    """From rows of the truth, the ratings and a count."""
    layout = Layout(tuple(map(Variable, names)))
    return Counts(layout, np.array(rows, np.int16)[:, :-1], np.array(rows, float)[None, :, -1])


def width(estimation, name="prevalence"):
    row = estimation.estimates.loc[name]
    return row.upper - row.lower


FOLLOWED_UP = (1, 1, 80), (1, 0, 20), (1, None, 100), (0, 1, 4), (0, 0, 36), (0, None, 760)


def test_one_test_gets_the_correction_for_verification_by_default():
    found = one_test(*FOLLOWED_UP).estimates.estimate
    assert found["sensitivity[scan]"] == pytest.approx(160 / (160 + 80))
    assert found["specificity[scan]"] == pytest.approx(720 / (720 + 40))
    assert found["prevalence"] == pytest.approx(0.24)


def test_one_rater_is_refused_by_all_that_needs_two():
    frame = pd.DataFrame(FOLLOWED_UP, columns=COLUMNS)
    with pytest.raises(InputError, match="one with --truth"):
        simjury.estimate(frame.drop(columns="biopsy"))
    with pytest.raises(InputError, match="at least 2 raters"):
        simjury.estimate(frame, "latent-class", truth="biopsy")


def test_a_kind_that_is_never_verified_gives_a_range():
    estimation = one_test((1, 1, 80), (1, 0, 20), (1, None, 100), (0, None, 800))
    found = estimation.estimates
    ends = ["range_low", "range_high"]
    assert found.loc["sensitivity[scan]", ends].tolist() == pytest.approx([160 / 960, 1])
    assert found.loc["prevalence", ends].tolist() == pytest.approx([0.16, 0.96])
    assert found.estimate.dropna().to_dict() == pytest.approx({"false_discovery_rate[scan]": 0.2})
    assert found.lower["prevalence"] < 0.16 and found.upper["prevalence"] > 0.96
    assert "80.0% are of a kind that was never verified" in " ".join(estimation.notes)


def test_even_a_small_kind_that_is_never_verified_gives_a_range():
    found = one_test((1, 1, 300), (1, 0, 300), (0, None, 12)).estimates.loc["prevalence"]
    assert np.isnan(found.estimate)
    assert found.range_high - found.range_low == pytest.approx(12 / 612)


def test_with_nothing_verified_only_agreement_is_estimated():
    counts = draws(panel(FIVE[:2]), 1)
    found = VERIFIED.estimate(counts, ["sensitivity[a]", "agreement"])
    assert [found.lower[0, 0], found.upper[0, 0]] == [0, 1] and np.isnan(found.estimate[0, 0])
    assert found.estimate[0, 1] == pytest.approx(np.trace(counts.crosstab([1, 2])[0]) / 1000)


def test_a_range_finds_an_extreme_between_none_and_all_positive():
    table = table_of("a", (1, 1, 80), (0, 1, 20), (MISSING, 1, 100), (MISSING, 0, 800))
    missed = np.arange(801)
    gaps = 40 / (840 - missed) - missed / (160 + missed)
    found = VERIFIED.estimate(table, ["error_gap[a]"]).ranges.ravel()
    assert found == pytest.approx([gaps.min(), gaps.max()], abs=1e-3)


def test_a_forecast_does_not_rule_out_a_perfect_rater():
    # The unverified cases that `a` calls negative look far more positive than the verified ones.
    rows = (0, 0, 0, 40), (1, 1, 1, 40), (0, 0, 1, 1), (MISSING, 0, 1, 5), (MISSING, 1, 1, 40)
    table = table_of("ab", *rows, (MISSING, 0, 0, 40), (1, 1, 0, 1))
    found = VERIFIED.estimate(table, ["sensitivity[a]", "accuracy[a]"])
    assert found.upper.tolist() == [[1, 1]]


def test_no_error_seen_is_not_taken_for_no_error():
    found = VERIFIED.estimate(table_of("a", (1, 1, 30)), ["sensitivity[a]"])
    assert found.upper[0, 0] == 1
    assert 0.88 < found.lower[0, 0] < 0.94  # Wilson's is 0.886, and Jeffreys's 0.920


def test_an_answer_depends_on_neither_the_batch_nor_the_other_estimands():
    counts = draws(panel(verified=0.1, missing=0.2), 3)
    names = ["prevalence", "accuracy[b]", "sensitivity[a]"]
    together = VERIFIED.estimate(counts, names).values
    last = counts[[2]].keep(counts.values[2] > 0)
    alone = Counts(last.layout, last.patterns[::-1], last.values[:, ::-1])
    assert np.array_equal(VERIFIED.estimate(alone, names[2:]).values, together[:, 2:, 2:])


@pytest.mark.parametrize(
    "design",
    [
        {"verified": 0.1},
        {"observe": {"truth": {"if_positive": "b", "chance": 0.25, "otherwise": 0.04}}},
        {"observe": {"truth": {"if_disagree": "a,b", "chance": 0.4, "otherwise": 0.05}}},
    ],
)
def test_intervals_cover_when_raters_err_together(design):
    world = panel([(0.9, 0.9), (0.8, 0.7), (0.4, 0.45)], odds_ratio=10, **design)
    names = ["prevalence", "sensitivity[a]", "accuracy[c]", "accuracy[a] - accuracy[b]"]
    true = np.array(list(truth(world.joint, names).values()))
    found = VERIFIED.estimate(draws(world, 60), names)
    assert ((found.lower <= true) & (true <= found.upper)).mean() > 0.91
    assert np.nanmean(found.estimate, axis=0) == pytest.approx(true, abs=0.025)


def test_good_ratings_narrow_the_interval():
    found = VERIFIED.estimate(draws(panel(n=3000, verified=1 / 30), 10), ["prevalence"])
    on_the_verified_alone = 2 * 1.96 * np.sqrt(0.3 * 0.7 / 100)
    assert (found.upper - found.lower).mean() < 0.6 * on_the_verified_alone


def test_no_truth_shapes_its_own_forecast():
    noise = np.random.default_rng(0).integers(2, size=(200, 33))
    table = table_of([f"r{k}" for k in range(32)], *np.column_stack([noise, np.ones(200, int)]))
    fitted, held_out = np.corrcoef([*forecast_of(table), noise[:, 0]])[2, :2]
    assert held_out < 0.15 and fitted > 0.3


def test_a_design_too_faint_to_be_read_still_splits_the_cases():
    rows = (1, 1, 15), (MISSING, 1, 585), (0, 0, 15), (MISSING, 0, 1385)
    table = table_of("a", *rows)
    assert not design_of(table).rules
    assert kinds_of_case(table).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_each_rater_is_judged_on_the_cases_that_it_rated():
    rows = (1, 1, 1, 30), (0, 0, 1, 10), (0, MISSING, 0, 50), (1, MISSING, 0, 10)
    found = VERIFIED.estimate(table_of("ab", *rows), ["accuracy[b] - accuracy[a]"])
    assert found.estimate[0, 0] == pytest.approx(80 / 100 - 40 / 40)


GAP = "accuracy[a] - accuracy[c]"


@pytest.mark.parametrize("estimator", ["verified", "latent-class"])
def test_a_difference_can_be_named_like_any_estimand(estimator):
    cases = draws(panel(FIVE[:3], verified=0.2), 1).frame()
    found = simjury.estimate(cases, estimator, truth="truth", estimands=[GAP, "accuracy"])
    own = found.estimates.estimate
    assert own[GAP] == pytest.approx(own["accuracy[a]"] - own["accuracy[c]"])
    claim = Claim.parse(f"{GAP} > 0.05", found.choice.estimator, found.counts.layout)
    assert (claim.estimand, claim.threshold) == (GAP, 0.05)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("delta", "accuracy[a]", "accuracy[b]"),
        ("type_i_difference", "type_i_error[a]", "type_i_error[b]"),
        ("type_ii_difference", "type_ii_error[a]", "type_ii_error[b]"),
        ("sensitivity[b] - accuracy[a]", "sensitivity[b]", "accuracy[a]"),
        ("delta - prevalence", "delta", "prevalence"),
    ],
)
def test_a_difference_is_that_of_its_sides_estimates(name, one, other):
    tables = draws(panel(FIVE[:2], verified=0.04, odds_ratio=30), 6)
    sides = VERIFIED.estimate(tables, [one, other]).estimate
    found = VERIFIED.estimate(tables, [name])
    assert found.estimate[:, 0] == pytest.approx(sides[:, 0] - sides[:, 1])
    assert ((found.lower < found.estimate) & (found.estimate < found.upper)).all()


def test_a_difference_covers_where_its_sides_are_noisier_than_it():
    world = panel([(0.97, 0.97)] * 2, n=2000, verified=0.02, odds_ratio=100)
    found = VERIFIED.estimate(draws(world, 40), ["delta"])
    assert ((found.lower <= 0) & (found.upper >= 0)).mean() > 0.95


def test_verified_disagreements_give_a_difference_whose_sides_are_unknown():
    agreed = (MISSING, 0, 0, 500), (MISSING, 1, 1, 400)
    table = table_of("ab", *agreed, (1, 1, 0, 40), (0, 1, 0, 10), (0, 0, 1, 40), (1, 0, 1, 10))
    found = VERIFIED.estimate(table, ["accuracy[a]", "delta"]).estimate[0]
    assert found == pytest.approx([np.nan, 0.06], nan_ok=True)


def test_an_estimator_without_differences_says_which_have_them():
    cases = draws(panel(FIVE[:3]), 1).frame()
    with pytest.raises(InputError, match="a model or `verified` does"):
        simjury.estimate(cases, "majority-vote", estimands=[GAP])


def test_a_config_scores_a_difference():
    generator = {"kind": "panel", "raters": raters(FIVE[:3]), "n": 500, "prevalence": 0.3}
    estimators = {"verified": {"draws": 200}, "majority-vote": {}}
    results = run(
        generator | {"verified": 0.3}, estimators, estimands=["prevalence", GAP], replications=10
    )
    assert results.data.truth.sel(estimand=GAP).item() == pytest.approx(0.1)
    assert abs(score(results, "bias", GAP, estimator="verified")) < 0.02


def test_groups_have_their_own_prevalence():
    world = panel(FIVE[:2], prevalence=None, groups={"x": 0.1, "y": 0.7}, verified=0.1)
    found = VERIFIED.estimate(world.expected(1e6), ["prevalence[x]", "prevalence[y]"])
    assert found.estimate[0] == pytest.approx([0.1, 0.7], abs=1e-3)


def cases_in_tens():
    """Forty different cases, each entered ten times."""
    gold = np.arange(40) % 2
    return pd.DataFrame({"scan": gold ^ (np.arange(40) < 8), "gold": gold, "site": np.arange(40)})


def test_copies_of_a_case_in_one_cluster_count_as_one():
    once = cases_in_tens()
    copies = pd.concat([once] * 10)
    options = {"raters": "scan", "truth": "gold", "ignore": "site"}
    clustered = simjury.estimate(copies, raters="scan", truth="gold", cluster="site")
    assert width(clustered) == pytest.approx(width(simjury.estimate(once, **options)), rel=0.15)


def test_cases_of_no_weight_add_no_precision():
    once = cases_in_tens().drop(columns="site")
    padded = pd.concat([once.assign(w=1.0), *[once.assign(w=1e-4)] * 9])
    options = {"raters": "scan", "truth": "gold"}
    weighted = simjury.estimate(padded, weight="w", **options)
    assert width(weighted) > 0.7 * width(simjury.estimate(once, **options))


def test_errors_that_were_not_seen_are_taken_to_cluster_like_the_rest():
    once = cases_in_tens().assign(scan=lambda cases: cases.gold)
    copies = pd.concat([once] * 10)
    found = simjury.estimate(copies, raters="scan", truth="gold", cluster="site")
    assert width(found, "accuracy[scan]") > 0.015  # 400 separate cases give 0.006


def test_clusters_that_do_not_differ_cost_little_width():
    tables = draws(panel(FIVE[:3], verified=0.1, clusters=20), 10)
    clustered = VERIFIED.estimate(tables, ["accuracy[a]"])
    plain = VERIFIED.estimate(tables.resampled(tables.values), ["accuracy[a]"])
    assert 1 < (clustered.upper - clustered.lower).mean() / (plain.upper - plain.lower).mean() < 1.3


def test_clusters_are_not_taken_for_a_design_of_verification():
    tables = draws(panel(FIVE[:3], verified=0.05, clusters=20, cluster_correlation=0.1), 20)
    kinds = [fit.kinds for fit in VERIFIED.estimate(tables, ["prevalence"]).fit.values()]
    assert np.mean(np.array(kinds) > 1) < 0.3


def test_a_case_gets_its_truth_or_the_share_among_its_like():
    found = one_test(*FOLLOWED_UP).cases().probability
    assert found.tolist() == pytest.approx([1, 0, 0.8, 1, 0, 0.1], abs=0.02)


def test_a_kind_that_is_never_verified_gets_no_probability():
    found = one_test((1, 1, 80), (1, 0, 20), (1, None, 100), (0, None, 800)).cases().probability
    assert found.tolist() == pytest.approx([1, 0, 0.8, np.nan], abs=0.01, nan_ok=True)


def test_probabilities_follow_verified_cases_that_no_regression_could():
    ratings = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    table = table_of("ab", *((a ^ b, a, b, 500) for a, b in ratings))
    unseen = np.column_stack([np.full(4, MISSING), ratings])
    found = VERIFIED.case_probabilities(table, VERIFIED.estimate(table), unseen)
    assert found == pytest.approx([0, 1, 1, 0], abs=0.02)


def test_many_patterns_are_learnt_from_a_sample_of_their_cases(monkeypatch):
    table = draws(panel(FIVE * 2, n=5000, verified=0.5), 1)
    from_all = forecast_of(table).fitted
    monkeypatch.setattr("simjury.inference.forecast._MOST_PATTERNS", 500)
    monkeypatch.setattr("simjury.inference.forecast._MOST_ENTRIES", 5000)
    change = np.average(np.abs(forecast_of(table).fitted - from_all), weights=table.values[0])
    assert 0 < change < 0.02
