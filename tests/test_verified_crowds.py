"""`verified` for crowds, many classes, abstentions and scales."""

from dataclasses import replace

import numpy as np
import pytest

import simjury
from simjury.api import MISSING, Counts, Crowd, Layout, Variable
from simjury.core.margins import Parts
from simjury.crowds import verified_kinds
from simjury.crowds.passes import by_code
from simjury.crowds.verified_forecast import Opinions, forecast_of, log_rates_of
from simjury.crowds.verified_intervals import Side
from simjury.crowds.verified_margins import _possible

VERIFIED = simjury.make_estimator("verified")
SHARE, ACCURACY, GAP = "class_share[0]", "accuracy[r0]", "accuracy[r0] - accuracy[r1]"
NAMES = [SHARE, "mean_accuracy", ACCURACY, "confusion[r1,2,2]", GAP]


def crowd_from(who, labels, truth, classes=3):
    """`who` and `labels` are (cases, ratings)."""
    names = tuple(map(str, range(classes)))
    raters = tuple(Variable(f"r{k}", "rater", names) for k in range(who.max() + 1))
    row = np.repeat(np.arange(len(who)), who.shape[1])
    layout = Layout(raters, names, is_crowd=True)
    return Crowd.from_entries(layout, row, who.ravel() + 1, labels.ravel(), truth.astype(np.int8))


def ratings(cases=1000, fooled=0.0, seed=0):
    """By three of six raters, all of whom take a share `fooled` of the cases for the next class."""
    random = np.random.default_rng(seed)
    truth = random.integers(3, size=cases)
    seems = (truth + (random.random(cases) < fooled))[:, None] % 3
    who = random.random((cases, 6)).argsort()[:, :3]
    labels = np.where(random.random(who.shape) < 0.8, seems, random.integers(3, size=who.shape))
    return who, labels, truth


def verifying(crowd, rows):
    return replace(crowd, known=np.where(rows, crowd.known, MISSING).astype(np.int8))


def first(crowd, cases):
    return verifying(crowd, np.arange(len(crowd.known)) < cases)


def plain(crowd, names):
    parts = Parts(crowd.layout, names)
    return parts.values(parts.proportions.values(by_code(crowd, np.eye(3)[crowd.known])))


def widths(counts, names=NAMES):
    result = VERIFIED.estimate(counts, names)
    return (result.upper - result.lower)[0]


def panel_of(rater, classes, *rows):
    """From rows of the truth, the rating and a count."""
    rows = np.array(rows)
    return Counts(Layout((rater,), classes), rows[:, :2].astype(np.int16), rows[None, :, 2] * 1.0)


def test_with_every_case_verified_it_gives_plain_proportions():
    crowd = crowd_from(*ratings())
    result = VERIFIED.estimate(crowd, NAMES)
    assert result.estimate[0] == pytest.approx(plain(crowd, NAMES))
    value = result.estimate[0, 0]
    assert result.se[0, 0] == pytest.approx(np.sqrt(value * (1 - value) / 1000))
    assert widths(crowd)[0] == pytest.approx(3.92 * result.se[0, 0], rel=0.01)


def test_with_no_forecast_and_no_skew_the_interval_is_wilsons():
    side = Side(np.array([0.3]), np.array([0.3 * 0.7 / 20]), np.array([6.0]))
    assert side.lower(1.96, np.zeros(1), np.ones(1)) == pytest.approx(0.1455, abs=1e-4)


def test_a_forecast_with_no_error_seen_still_allows_for_some():
    truth = np.arange(3000) % 3
    crowd = first(crowd_from(np.tile([0, 1, 2], (3000, 1)), np.tile(truth, (3, 1)).T, truth), 60)
    result = VERIFIED.estimate(crowd, [ACCURACY, SHARE])
    assert 0.93 < result.lower[0, 0] < 0.96
    assert result.upper[0, 1] > 1 / 3 + 0.03


def test_it_covers_when_all_raters_are_fooled_together_and_is_narrower_than_the_verified_alone():
    true = plain(crowd_from(*ratings(100_000, fooled=0.1)), NAMES)
    tables = (first(crowd_from(*ratings(fooled=0.1, seed=seed)), 100) for seed in range(40))
    estimate, _, lower, upper = np.hstack([VERIFIED.estimate(t, NAMES).values for t in tables])
    assert ((lower <= true) & (true <= upper)).mean() >= 0.925
    assert estimate.mean(axis=0) == pytest.approx(true, abs=0.035)
    assert (upper - lower)[:, 0].mean() < 0.85 * 3.92 * np.sqrt(2 / 9 / 100)


def test_a_rater_with_no_verified_case_gets_a_range_and_no_estimate():
    who, labels, truth = ratings()
    who[-20:, 0] = 6
    crowd = first(crowd_from(who, labels, truth), 200)
    result = VERIFIED.estimate(crowd, ["accuracy[r6]", "accuracy[r6] - accuracy[r0]", ACCURACY])
    assert np.isnan(result.estimate[0]).tolist() == [True, True, False]
    assert result.ranges[:, 0, 0].tolist() == [0, 1]
    assert result.ranges[:, 0, 1] == pytest.approx(np.array([0, 1]) - result.estimate[0, 2])
    assert "No case is verified for 1 of the 7 raters." in VERIFIED.notes(crowd, result)


def test_with_no_case_verified_nothing_is_estimated():
    result = VERIFIED.estimate(first(crowd_from(*ratings(100)), 0), NAMES)
    assert np.isnan(result.estimate).all()
    assert result.ranges[:, 0].tolist() == [[0, 0, 0, 0, -1], [1] * 5]


@pytest.mark.parametrize("design", ["label", "disagreement", "ratings"])
def test_verification_that_follows_the_ratings_is_allowed_for(design):
    crowd = crowd_from(*ratings(4000, fooled=0.1))
    if design == "ratings":
        crowd = crowd.with_entries((np.arange(12_000) % 3 > 0) | (np.arange(12_000) < 3000))
    votes = Opinions(crowd, log_rates_of(crowd)).votes
    rules = {"label": votes.argmax(axis=0) == 0, "disagreement": votes.max(axis=0) < 3}
    preferred = rules.get(design, crowd.sizes == 3)
    rows = np.random.default_rng(1).random(4000) < np.where(preferred, 0.3, 0.05)
    result = VERIFIED.estimate(verifying(crowd, rows), NAMES)
    assert result.fit[0].kinds == 2
    assert (np.abs(result.estimate - plain(crowd, NAMES)) < 2.5 * result.se).all()


ONE_RATER = Variable("a", "rater", ("x", "y", "z"))
FOLLOWED_UP = [(0, 0, 80), (1, 0, 20), (-1, 0, 100), (1, 1, 30), (2, 1, 10), (-1, 1, 760)]


def test_one_rater_gets_the_correction_for_verification():
    table = panel_of(ONE_RATER, ONE_RATER.levels, *FOLLOWED_UP)
    names = ["class_share[x]", "class_share[z]", "accuracy[a]", "confusion[a,y,x]"]
    expected = [0.16, 0.2, 0.76, 40 / 640]
    assert VERIFIED.estimate(table, names).estimate[0] == pytest.approx(expected, abs=0.005)


def test_a_kind_that_is_never_verified_may_have_any_truth():
    rows = (0, 0, 45), (1, 0, 5), (-1, 0, 410), (1, 1, 50), (-1, 1, 410), (-1, 2, 80)
    table = panel_of(ONE_RATER, ONE_RATER.levels, *rows)
    result = VERIFIED.estimate(table, ["class_share[x]", "accuracy[a]"])
    assert result.fit[0].never_verified == pytest.approx(0.08)
    assert np.isnan(result.estimate).all()
    assert result.ranges[:, 0].T.ravel() == pytest.approx([0.414, 0.494, 0.874, 0.954], abs=0.005)
    chances = VERIFIED.class_chances(table, result, table)
    assert chances[0].tolist() == [1, 0, 0]
    assert chances[2] == pytest.approx([0.9, 0.1, 0], abs=0.03)
    assert np.isnan(chances[5]).all()


def test_batches_whose_raters_are_never_verified_give_a_range():
    who, labels, truth = ratings(3000)
    who += 6 * (np.arange(3000) // 30)[:, None]
    rows = (np.arange(3000) < 2400) & (np.arange(3000) % 4 == 0)
    result = VERIFIED.estimate(verifying(crowd_from(who, labels, truth), rows), NAMES[:2])
    assert result.fit[0].never_verified == pytest.approx(0.2)
    assert (np.diff(result.ranges, axis=0) > 0.15).all()


def test_a_sample_of_many_rows_is_not_taken_for_a_design(monkeypatch):
    monkeypatch.setattr(verified_kinds, "_SAMPLE_ROWS", (100, 100))
    assert VERIFIED.estimate(first(crowd_from(*ratings(4000)), 2000), [SHARE]).fit[0].kinds == 1


def test_repeats_of_a_case_are_not_independent():
    who, labels, truth = ratings()
    once = crowd_from(who, labels, truth)
    thrice = crowd_from(np.tile(who, 3), np.tile(labels, 3), truth)
    assert widths(thrice) == pytest.approx(widths(once))


def test_weights_count_as_their_effective_number():
    crowd = first(crowd_from(*ratings()), 300)
    assert widths(crowd.weighted(np.full(1000, 50.0))) == pytest.approx(widths(crowd), rel=0.02)
    assert (widths(crowd.weighted(np.tile([0.1, 1.9], 500))) > 1.1 * widths(crowd)).all()


def test_clusters_widen_the_intervals_of_what_differs_between_them():
    who, labels, truth = ratings()
    cluster = np.arange(1000) % 20
    labels = np.where((who == 0) & (cluster < 5)[:, None], (truth[:, None] + 1) % 3, labels)
    crowd = first(crowd_from(who, labels, truth), 600)
    clustered = replace(crowd, clusters=np.eye(20)[None, :, cluster])
    names = [ACCURACY, "accuracy[r1]"]
    differing, alike = widths(clustered, names) / widths(crowd, names)
    assert differing > 2.5
    assert 1 < alike < 1.6
    assert widths(replace(crowd, clusters=np.ones((1, 1, 1000))), names).tolist() == [1, 1]


def test_a_difference_allows_for_shared_errors():
    _, labels, truth = ratings(fooled=0.4)
    crowd = crowd_from(np.tile([0, 1, 2], (1000, 1)), labels, truth)
    gaps = (labels[:, 0] == truth) * 1.0 - (labels[:, 1] == truth)
    assert widths(crowd, [GAP]) == pytest.approx(3.92 * gaps.std() / np.sqrt(1000), rel=0.03)


def test_a_scale_gets_its_area_and_cuts():
    scale = Variable("s", "rater", ("1", "2", "3"), is_scale=True)
    rows = (0, 0, 60), (0, 1, 30), (0, 2, 10), (1, 0, 10), (1, 1, 20), (1, 2, 70)
    table = panel_of(scale, ("0", "1"), *rows)
    result = VERIFIED.estimate(table, ["auc[s]", "sensitivity[s>=2]"])
    assert result.estimate[0] == pytest.approx([0.845, 0.9])
    # DeLong's standard error.
    wins = np.array([[0.3, 0.75, 0.95], [0.95, 0.8, 0.35]])
    spreads = ((wins - 0.845) ** 2 * [[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]]).sum()
    assert result.se[0, 0] == pytest.approx(np.sqrt(spreads / 100))
    assert "auc[s]" in VERIFIED.estimands(table.layout)

    top_unverified = panel_of(scale, ("0", "1"), *rows[:2], *rows[3:5], (-1, 2, 80))
    ranges = VERIFIED.estimate(top_unverified, ["auc[s]"]).ranges[:, 0, 0]
    assert ranges == pytest.approx([1800 / 5100, 9000 / 9900])


def test_an_abstention_rate_needs_no_verified_case():
    rater = Variable("a", "rater", ("0", "1", "hung"))
    rows = (0, 0, 3), (1, 1, 3), (-1, 0, 447), (-1, 1, 447), (-1, 2, 100)
    result = VERIFIED.estimate(panel_of(rater, ("0", "1"), *rows), ["abstention[a]"])
    assert result.values[[0, 2, 3], 0, 0] == pytest.approx([0.1, 0.0825, 0.1198], abs=0.001)


def test_a_group_rests_on_its_own_verified_cases():
    layout = Layout((ONE_RATER, Variable("site", "group", ("p", "q"))), ONE_RATER.levels)
    patterns = np.array([(0, 0, 0), (1, 1, 0), (-1, 0, 0), (-1, 1, 0), (-1, 0, 1)], np.int16)
    table = Counts(layout, patterns, np.array([[10.0, 30, 100, 300, 8]]))
    estimate = VERIFIED.estimate(table, ["class_share[x|p]", "class_share[x|q]"]).estimate[0]
    assert estimate == pytest.approx([0.25, np.nan], abs=0.01, nan_ok=True)


def test_a_verified_case_is_held_out_of_its_own_forecast():
    crowd = first(crowd_from(*ratings(300)), 30)
    log_rates = log_rates_of(crowd)
    changed = crowd.known.copy()
    changed[0] = (changed[0] + 1) % 3
    tables = crowd, replace(crowd, known=changed)
    one, other = (forecast_of(Opinions(table, log_rates), 1.0)[:, 0] for table in tables)
    assert one == pytest.approx(other, abs=0.03)


def test_rare_cells_below_zero_are_not_made_up_from_the_likeliest():
    found = _possible(np.array([[8.0, 4, -2], [12, -1, -1]]), np.array([[8.0, 1, 1]] * 2))
    assert found.tolist() == [[8, 2, 0], [10, 0, 0]]


def test_an_answer_depends_on_neither_the_batch_nor_the_other_names():
    crowd = first(crowd_from(*ratings(300)), 100)
    batch = crowd.resampled(np.array([np.arange(300) % 3, np.ones(300)], float))
    alone = VERIFIED.estimate(crowd, [GAP]).values[:, 0, 0]
    assert VERIFIED.estimate(batch, NAMES).values[:, 1, -1] == pytest.approx(alone)


def test_raters_who_agree_on_the_few_verified_cases_may_still_differ():
    _, labels, truth = ratings(fooled=0.4)
    labels[:20, 1] = labels[:20, 0]
    crowd = crowd_from(np.tile([0, 1, 2], (1000, 1)), labels, truth).keep(np.arange(1000) < 20)
    assert widths(crowd, [GAP]) > 0.28


def test_a_rater_verified_only_on_a_much_verified_kind_is_not_taken_as_known():
    who, labels, truth = ratings(4000)
    is_preferred = np.arange(4000) < 1000
    who[np.arange(4000) % 20 == 1, 0] = 6
    crowd = crowd_from(who, labels, truth)
    crowd = crowd.with_entries((np.arange(12_000) % 3 < 2) | np.repeat(is_preferred, 3))
    crowd = verifying(crowd, np.arange(4000) % np.where(is_preferred, 3, 100) == 0)
    # Its 17 verified cases say nothing of three quarters of its work.
    assert widths(crowd, ["accuracy[r6]"]) > 0.5
