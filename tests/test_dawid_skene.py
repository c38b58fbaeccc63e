"""The fit by EM, its intervals, and the default answer for crowds and many classes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benchmarks.made_up_crowds import Recipe, drawn, long_table
from pytest import approx

import simjury
from simjury.core.errors import InputError
from simjury.crowds import fit as em
from simjury.crowds import intervals
from simjury.crowds.estimates import UNSETTLED

CROWD = Recipe(40, 600, 4, classes=3, skill=(0.7, 0.9), spammers=0.1, skew=0.8)


def ratings(recipe=CROWD, seed=0):
    return long_table(recipe, seed).drop(columns="gold")


def fitted(crowd, names, **options):
    return simjury.make_estimator("dawid-skene", **options).estimate(crowd, names)


def test_maximum_likelihood_reproduces_the_anaesthesia_shares(reference_data):
    file = reference_data / "anaesthesia.csv"
    found = simjury.estimate(file, "dawid-skene", labels="all", shrink=False).estimates
    shares = found.estimate[[f"class_share[{k}]" for k in "1234"]]
    assert list(shares) == approx([0.4000, 0.4216, 0.1118, 0.0667], abs=1e-4)


def test_an_iteration_is_dawid_and_skenes():
    crowd = drawn(Recipe(20, 60, 15, classes=5, repeats=2), 0)[0]  # long rows, and two quads
    given = np.zeros((60, 20, 5))
    np.add.at(given, (crowd.row_of_entry(), crowd.axis_of_entry() - 1, crowd.level_of_entry()), 1)
    chances = given.sum(axis=1) / 30
    tables = np.einsum("ic,irl->rcl", chances, given) + 1e-12
    logs = np.einsum("irl,rcl->ic", given, np.log(tables / tables.sum(axis=2, keepdims=True)))
    expected = np.exp(logs) * chances.mean(axis=0)
    found = em.fit_crowd(crowd, shrink=False, iterations=1)
    assert found.chances == approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-8)


def test_labels_on_real_crowds_are_as_good_as_crowd_kits(field_data):
    published = {
        "bluebird": 0.889, "rte": 0.928, "product": 0.940, "dog": 0.843,
        "face": 0.640, "web": 0.829, "fact_eval": 0.892,
    }  # fmt: skip
    scores = []
    for name in published:
        table = pd.read_csv(field_data / f"{name}.csv.gz")
        crowd = simjury.read(table, labels="all", truth="gold").counts
        known = simjury.api.crowd_of_table(crowd)
        labels = em.fit_crowd(known.without_truth()).chances.argmax(axis=1)
        scores.append(
            np.average(labels == known.known, weights=known.values[0] * (known.known >= 0))
        )
    assert np.mean(scores) > np.mean(list(published.values())) - 0.005


def test_intervals_cover_where_the_model_is_true():
    holds = {"class_share": [], "accuracy": [], "error_gap": []}
    for seed in range(12):
        crowd, _, shares, rates = drawn(Recipe(40, 700, 4, spammers=0.15, skew=0.5), seed)
        truths = {"class_share[1]": shares[1]}
        for rater in np.flatnonzero(crowd.workloads[1:] >= 30):
            truths[f"accuracy[r{rater}]"] = np.diagonal(rates[rater]) @ shares
            truths[f"error_gap[r{rater}]"] = rates[rater, 0, 1] - rates[rater, 1, 0]
        found = fitted(crowd, list(truths))
        for name, lower, upper in zip(truths, found.lower[0], found.upper[0], strict=True):
            holds[name.partition("[")[0]].append(lower <= truths[name] <= upper)
    assert sum(holds["class_share"]) >= 11
    assert 0.925 < np.mean(holds["accuracy"]) < 0.995
    assert np.mean(holds["error_gap"]) > 0.925


def test_standard_errors_of_a_panel_are_the_newton_engines():
    table = ratings(Recipe(3, 5000, 3, skill=(0.75, 0.9)))
    own = simjury.estimate(table, "dawid-skene").estimates.se
    theirs = simjury.estimate(table, "latent-class", interval="information").estimates.se
    ratios = (own / theirs).dropna()
    assert len(ratios) == 25
    assert ratios.between(0.85, 1.45).all()


def test_thousands_of_light_raters_do_not_bias_the_class_shares():
    recipe = Recipe(4000, 30_000, 3, rarest=0.3, spammers=0.15, skill=(0.7, 0.95))
    crowd, _, shares, _ = drawn(recipe, 1)
    found = fitted(crowd, ["class_share[0]"], interval="none")
    assert (
        abs(found.estimate[0, 0] - shares[0]) < abs(em.fit_crowd(crowd).shares[0] - shares[0]) / 2
    )


def test_a_rater_with_few_ratings_is_shrunk_but_not_its_interval():
    table = long_table(CROWD, 0)
    lucky = table.drop_duplicates("case").head(3).assign(rater="lucky", label=lambda t: t.gold)
    table = pd.concat([table, lucky]).drop(columns="gold")
    shrunk = simjury.estimate(table, labels="all").estimates.loc["accuracy[lucky]"]
    assert 0.7 < shrunk.estimate < 0.92
    assert shrunk.lower < 0.5
    assert shrunk.upper == approx(1)


def test_a_rater_who_shares_no_case_has_no_estimate():
    alone = pd.DataFrame({"case": range(1000, 1100), "rater": "alone", "label": [0, 1] * 50})
    found = simjury.estimate(pd.concat([ratings(), alone]), labels="all").estimates
    assert not found.identified["accuracy[alone]"]
    assert (found.lower["accuracy[alone]"], found.upper["accuracy[alone]"]) == (0, 1)
    assert found.identified["accuracy[r0]"]


def test_two_ratings_a_case_give_ranges_and_no_labels():
    recipe = Recipe(40, 2000, 2, classes=3, skill=(0.8, 0.9))
    found = simjury.estimate(ratings(recipe), labels="all", estimands="class_share")
    shares = drawn(recipe, 0)[2]
    assert not found.estimates.identified.any()
    assert ((found.estimates.range_low < shares) & (shares < found.estimates.range_high)).all()
    assert (found.estimates.range_high < 0.9).all()
    with pytest.raises(InputError, match="identify no case"):
        found.cases()


def test_a_label_that_raters_hardly_use_does_not_become_the_class_of_hard_cases():
    table = ratings(Recipe(40, 3000, 5, skill=(0.9, 0.97), hard=0.25))
    table.loc[::300, "label"] = 2
    default = simjury.estimate(table, "dawid-skene", labels="all")
    plain = simjury.estimate(table, "dawid-skene", labels="all", shrink=False, iterations=300)
    assert (plain.cases().label == "2").mean() > 0.05
    assert (default.cases().label == "2").mean() < 0.005
    assert "hardly ever agree on '2'" in " ".join(default.notes)
    assert default.estimates.upper["class_share[2]"] > 0.5
    assert default.bounds.high_20["class_share[2]"] > 0.1


def test_a_crowd_near_chance_is_not_swept_into_one_class():
    recipe = Recipe(60, 1000, 4, skill=(0.55, 0.75), spammers=0.3, skew=1.0)
    largest = [em.fit_crowd(drawn(recipe, seed)[0]).shares.max() for seed in range(12)]
    assert sum(share > 0.9 for share in largest) <= 2


def test_a_fit_that_does_not_settle_is_a_failure(monkeypatch):
    monkeypatch.setattr(em, "_MOST_ITERATIONS", 2)
    assert fitted(drawn(CROWD, 0)[0], ["class_share[0]"]).failures == {0: UNSETTLED}


def test_weights_widen_the_intervals():
    def se(**options):
        return fitted(drawn(Recipe(10, 500, 5, **options), 0)[0], ["prevalence"]).se[0, 0]

    assert se(weights=True) > 1.1 * se()


def test_a_rejected_model_gives_way_to_the_bounds():
    found = simjury.estimate(ratings(Recipe(40, 1500, 5, classes=3, hard=0.3)), labels="all")
    assert found.to_dict()["basis"] == "bounds"
    assert (found.estimates.lower <= found.bounds.low_20).all()
    assert "rely on the bounds" in str(found)


def test_a_crowd_is_summarised_on_screen_and_whole_in_files(cli):
    table = long_table(CROWD, 0)
    table = table.assign(label=table.label.map(dict(enumerate(["ant", "bee", "cat"]))))
    table.drop(columns="gold").to_csv("crowd.csv", index=False)
    options = "--labels", "all", "--csv", "all.csv", "--cases", "cases.csv", "--out", "out"
    code, screen, _ = cli("estimate", "crowd.csv", *options)
    assert code == 0
    assert screen.count("accuracy[r") == 10
    assert "confusion[" not in screen

    everything = pd.read_csv("all.csv", index_col="estimand")
    assert len(everything) == 3 + 1 + 40 * (1 + 9)
    row = [f"confusion[r1,bee,{label}]" for label in ("ant", "bee", "cat")]
    assert everything.estimate[row].sum() == approx(1)

    cases = pd.read_csv("cases.csv", index_col="case")
    each = cases[["probability[ant]", "probability[bee]", "probability[cat]"]]
    assert each.sum(axis=1).to_numpy() == approx(1)
    assert list(cases.probability) == list(each.max(axis=1))
    gold = table.groupby("case").gold.first().map(dict(enumerate(["ant", "bee", "cat"])))
    assert (cases.label == gold).mean() > 0.9

    stored = json.loads(Path("out/estimates.json").read_text(encoding="utf-8"))
    assert len(stored["workloads"]) == 40
    assert "The best and the worst" in str(simjury.report("out").document())


def test_the_worst_raters_shown_are_the_spammers():
    screen = str(
        simjury.estimate(ratings(Recipe(50, 1500, 4, spammers=0.1, skill=(0.85, 0.9), rarest=1)))
    )
    shown = [line.split()[0] for line in screen.splitlines() if line.startswith("accuracy[")]
    assert set(shown[5:]) == {f"accuracy[r{k}]" for k in range(45, 50)}


def test_a_scale_gets_a_figure_of_its_cuts():
    table = ratings(Recipe(3, 400, 3, scale=3, skill=(0.75, 0.85)))
    found = simjury.estimate(table, "dawid-skene", scale="0,1,2")
    cuts = found.record.cuts()["r0"]
    assert len(cuts) == 2
    assert cuts[0][0].estimate > cuts[1][0].estimate
    (roc,) = (part for part in found.document().parts(object) if getattr(part, "name", "") == "roc")
    assert len(roc.draw().axes[0].lines) == 1 + 3


@pytest.mark.parametrize("kind", ["closed-form", "latent-class"])
def test_an_estimator_for_panels_points_a_crowd_to_dawid_skene(kind):
    with pytest.raises(InputError, match="dawid-skene"):
        simjury.estimate(ratings(Recipe(40, 200, 4)), kind)


def test_the_answer_says_when_the_verified_cases_are_no_random_sample():
    table = long_table(CROWD, 0)
    votes_for_zero = (table.label == 0).groupby(table.case).transform("mean")

    def answer(is_verified):
        verified = table.assign(gold=table.gold.where(is_verified))
        return " ".join(str(simjury.estimate(verified, labels="all", truth="gold")).split())

    assert "no random sample" in answer((votes_for_zero > 0.5) | (table.case % 8 == 0))
    assert "no random sample" not in answer(table.case % 4 == 0)


def test_a_crowd_with_a_scale_is_ranked_by_areas_that_hold_the_truth():
    crowd, _, _, rates = drawn(Recipe(40, 1500, 4, scale=4), 0)
    negatives_below = rates[:, 0].cumsum(axis=1) - rates[:, 0] / 2
    truth = (rates[:, 1] * negatives_below).sum(axis=1)
    found = fitted(crowd, [*(f"auc[r{k}]" for k in range(40)), "auc[r0] - auc[r1]"])
    estimate, _, lower, upper = found.values[:, 0]
    assert np.abs(estimate[:40] - truth).mean() < 0.04
    assert np.mean((lower[:40] <= truth) & (truth <= upper[:40])) > 0.925
    assert estimate[40] == approx(estimate[0] - estimate[1])
    screen = str(simjury.estimate(crowd.frame()[["case", "rater", "label"]], scale="0,1,2,3"))
    assert screen.count("auc[r") == 10


def test_specialists_are_not_taken_for_raters_who_always_give_one_label():
    random = np.random.default_rng(0)
    truth = random.choice(3, 1500, p=[0.5, 0.3, 0.2])
    keenness = 3.0 * (np.arange(45) % 3 == truth[:, None]) + random.gumbel(size=(1500, 45))
    raters = np.argsort(-keenness, axis=1)[:, :4]
    slips = random.integers(1, 3, raters.shape) * (random.random(raters.shape) > 0.75)
    labels = (truth[:, None] + slips) % 3
    columns = {"case": np.repeat(range(1500), 4), "rater": raters.ravel(), "label": labels.ravel()}
    found = simjury.estimate(pd.DataFrame(columns), labels="all")
    assert (found.cases().label.astype(int) == truth).mean() > 0.95
    assert found.estimates.estimate["mean_accuracy"] == approx(0.75, abs=0.02)
    assert "different mixes" in " ".join(found.notes)


def test_an_adjudicator_is_no_specialist():
    table = ratings(Recipe(40, 3000, 3, skill=(0.8, 0.9), rarest=0.15, tiebreak=True))
    table.loc[table.groupby("case").cumcount() == 2, "rater"] = "adjudicator"
    assert "different mixes" not in " ".join(simjury.estimate(table).notes)


def test_a_flat_likelihood_widens_the_intervals(monkeypatch):
    crowds = [drawn(Recipe(50, 2000, 3, skill=(0.6, 0.8), rarest=0.11), k)[0] for k in range(6)]

    def lowest():
        return np.array([fitted(crowd, ["prevalence"]).lower[0, 0] for crowd in crowds])

    followed = lowest()
    monkeypatch.setattr(intervals, "flatness", lambda *_: 1.0)
    assert (followed < 0.1).sum() > (lowest() < 0.1).sum()


def test_repeats_alone_identify_nothing():
    table = ratings(Recipe(2, 300, 2, repeats=2))
    assert not simjury.estimate(table, repeats="all").estimates.identified["mean_accuracy"]
