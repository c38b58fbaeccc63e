"""Experiments on crowds, and plug-ins that take a row a rating."""

import numpy as np
import pandas as pd
import pytest

import simjury
from simjury.api import Estimator, Scope
from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.experiment.preparation import prepare
from simjury.scoring.crowd_scores import SCORES, label_accuracy, rater_scores
from simjury.simulation.draws import crowds

CROWD = {"kind": "crowd", "n": 150, "raters": 12, "raters_per_case": 4, "classes": 3}


def vote(rating_rows):
    votes = np.zeros((rating_rows.case.max() + 1, len(rating_rows.attrs["classes"])))
    np.add.at(votes, (rating_rows.case, rating_rows.label), 1)
    return votes.argmax(axis=1)


def vote_with_intervals(rating_rows):
    if list(rating_rows) != ["case", "rater", "label"]:
        raise ValueError("it was shown the truth")
    labels = vote(rating_rows)
    agreement = (rating_rows.label == labels[rating_rows.case]).groupby(rating_rows.rater).mean()
    own = {
        f"accuracy[{rater}]": {"estimate": share, "lower": share - 0.1, "upper": share + 0.1}
        for rater, share in agreement.items()
    }
    return own | {"cases": labels}


def config(generator=CROWD, **more):
    return {"replications": 4, "generator": generator, "estimators": {"dawid-skene": {}}} | more


def test_scores_are_what_each_crowd_shows():
    estimators = {"vote": vote_with_intervals, "dawid-skene": {}}
    settings = config(CROWD | {"odds_ratio": 2.5}, estimators=estimators, focus="accuracy[w3]")
    results = simjury.run(settings, jobs=1, report=False)
    assert not len(results.messages)
    own = [name for name in results.data.estimand.values if name not in SCORES]
    assert own == [*(f"class_share[{k}]" for k in "012"), "mean_accuracy", "accuracy[w3]"]

    arm = prepare(settings).scenarios[0].arms["vote"]
    true = pd.Series(
        {name: truth(arm.world.joint)[f"accuracy[{name}]"] for name in arm.world.layout.names}
    )
    by_hand = []
    for crowd, classes in crowds(arm.world, arm.seed, arm.stream, 0, 4):
        rating_rows = crowd.frame()
        rating_rows.attrs["classes"] = "012"
        labels = vote(rating_rows)
        agrees = (rating_rows.label == labels[rating_rows.case]).groupby(rating_rows.rater)
        error = agrees.mean() - true
        by_hand.append(
            {
                "label_accuracy": np.mean(labels == classes),
                "rater_bias": error.mean(),
                "rater_rmse": (error**2).mean() ** 0.5,
                "rater_rank_correlation": agrees.mean().rank().corr(true.rank()),
                "rater_coverage": (error.abs() <= 0.1)[
                    agrees.size().reindex(error.index) >= 30
                ].mean(),
            }
        )
    expected = pd.DataFrame(by_hand)
    summary = results.summary.query("estimator == 'vote'").set_index(["measure", "estimand"])
    found = summary.loc["mean"].loc[expected.columns]
    assert found.value.tolist() == pytest.approx(expected.mean().tolist())
    assert found.mcse.tolist() == pytest.approx(expected.sem().tolist())
    assert not set(summary.loc["bias"].index) & set(SCORES)
    assert results.data.truth.sel(estimand="label_accuracy").isnull()
    assert f"labelled right is {expected.label_accuracy.mean():.3f}" in " ".join(
        str(results).split()
    )

    # The parts of the bias come from a sample, and say so.
    parts = results.data.sel(estimator="dawid-skene", estimand="mean_accuracy")
    assumption, dependence = (parts.sel(measure=f"{m}_bias") for m in ("assumption", "dependence"))
    assert abs(assumption.value) < 0.015 < dependence.value
    assert 0 < assumption.mcse < dependence.mcse


def test_storage_does_not_grow_with_the_raters_unless_they_are_named():
    def names(raters, **more):
        return prepare(config(CROWD | {"raters": raters}, **more)).estimands

    assert names(12) == names(500)
    assert names(4, estimands="accuracy,rater_rmse") == [
        *(f"accuracy[w{k}]" for k in "1234"),
        "rater_rmse",
    ]


def test_a_large_crowd_says_why_its_bias_is_not_split():
    settings = config(CROWD | {"n": 11_000}, replications=2, estimands="mean_accuracy")
    settings["estimators"] = {"majority-vote": {}}
    results = simjury.run(settings, jobs=1, report=False)
    assert "dependence_bias" not in set(results.summary.measure)
    assert "not split" in str(results)


def test_ties_and_missing_labels_count_as_guesses():
    chances = np.array([[0.4, 0.4, 0.2], [np.nan] * 3, [0.1, 0.2, 0.7], [0.5, 0.3, 0.2]])
    assert label_accuracy(chances, np.array([0, 1, 2, 2])) == pytest.approx((1 / 2 + 1 / 3 + 1) / 4)


def test_raters_without_an_estimate_are_counted_and_their_ranges_scored():
    result = Estimates.empty(list("abcd"), 1)
    result.estimate[0, 0] = 0.8
    result.ranges = np.array([[[np.nan, 0.5, 0.8, 0.0]], [[np.nan, 0.9, 1.0, 0.1]]])
    scores = rater_scores(result, list("abcd"), np.full(4, 0.7), np.array([40, 30, 30, 29]))
    assert scores == pytest.approx(
        {"raters_estimated": 0.25, "rater_bias": 0.1, "rater_rmse": 0.1}
        | {"rater_range_coverage": 0.5, "rater_range_width": 0.3}
    )


@pytest.fixture
def panel():
    raters = {name: {"sensitivity": 0.8, "specificity": 0.9} for name in "abc"}
    world = simjury.make_generator("panel", n=200, prevalence=0.3, raters=raters).world()
    return world.draw(np.random.default_rng(0), 2)


def test_estimates_follow_from_labels_on_a_panel_with_one_call_a_table(panel):
    calls = []

    def counted(rating_rows):
        calls.append(len(rating_rows))
        return pd.Series(vote(rating_rows)).iloc[::-1]

    names = ["prevalence", "sensitivity[b]"]
    theirs = simjury.make_estimator(counted).estimate(panel, names)
    ours = simjury.make_estimator("majority-vote").estimate(panel, names)
    assert theirs.estimate == pytest.approx(ours.estimate)
    assert calls == [600, 600]
    assert np.isnan(theirs.lower).all()


@pytest.mark.parametrize(
    ("returned", "fault"),
    [
        (np.zeros(7), "label for each case"),
        (pd.Series(0, range(1, 201)), "each case once"),
        (np.full(200, 2), "number from 0 to 1"),
        (np.full(200, np.nan), "number from 0 to 1"),
        (np.ones((200, 2)), "add up to 1"),
        ({"acuracy[a]": 1}, "did you mean"),
    ],
    ids=range(6),
)
def test_a_faulty_answer_is_named(panel, returned, fault):
    with pytest.raises(InputError, match=fault):
        simjury.make_estimator(lambda rating_rows: returned).estimate(panel)


def test_check_tries_a_function_of_ratings_on_a_crowd():
    def only_two_classes(rating_rows):
        assert rating_rows.label.max() < 2, "a third class"
        return vote(rating_rows)

    failed = [c for c in simjury.check(only_two_classes).checks if c.outcome == "FAIL"]
    assert [(c.name, c.detail) for c in failed] == [
        ("copes with a crowd", failed[0].detail),
    ]
    assert "a third class" in failed[0].detail


@pytest.fixture
def real_crowd():
    """Some cases have no truth, and one rater saw only those."""
    ratings = simjury.make_generator("crowd", n=120, raters=40, classes=3).world().cases()
    ratings["gold"] = ratings.pop("U").astype("Int8").where(ratings.case >= 20)
    ratings.loc[ratings.drop_duplicates("case").index[:20], "rater"] = "stray"
    ratings.rename(columns={"case": "item", "rater": "worker"}).to_csv("crowd.csv", index=False)
    return ratings


def from_file(kind, **options):
    read = {"labels": "all", "truth": "gold"}
    return simjury.make_generator(kind, data="crowd.csv", read=read, **options)


def test_an_empirical_crowd_repeats_whole_cases_and_knows_their_truth(real_crowd):
    generator = from_file("empirical", n=3000)
    world, known = generator.world(), real_crowd.dropna()
    right = known.label == known.gold
    expected = right.groupby(known.rater).mean().rename("accuracy[{}]".format).to_dict()
    expected["mean_accuracy"] = right.mean()
    assert truth(world.joint, expected) == pytest.approx(expected)
    assert "stray" not in world.layout.names
    assert "rated no case that has a truth" in generator.notes()[0]

    drawn = world.draw(np.random.default_rng(0), 1)
    assert (drawn.known < 0).all()
    assert len(set(drawn.marks())) == known.case.nunique()
    independent = world.without_dependence()
    assert len(set(independent.draw(np.random.default_rng(0), 1).marks())) > 500
    ratings = independent.cases()
    assert (ratings.label == ratings.U).mean() == pytest.approx(right.mean(), abs=0.015)


def test_a_fitted_crowd_can_be_changed_or_says_why_not(real_crowd):
    world = from_file("fitted", n=50, raters_per_case=7, odds_ratio=2).world()
    assert world.ratings_per_case == pytest.approx(7)
    assert world.dependence()["odds_ratio"] == pytest.approx(2)
    for kind, option in (
        ("fitted", "delta"),
        ("fitted", "smoothing"),
        ("empirical", "raters_per_case"),
    ):
        with pytest.raises(InputError, match=f"{option} does not apply"):
            from_file(kind, n=50, **{option: 1}).world()


def test_a_crowd_is_resampled_only_on_request():
    class Shares(Estimator):
        scope = Scope.CROWDS

        def point(self, counts, names):
            result = Estimates.empty(names, len(counts))
            result.estimate[:, 0] = counts.values[:, :50].sum(axis=1) / counts.n
            return result

    crowd = simjury.make_generator("crowd", n=100).world().draw(np.random.default_rng(0), 1)
    assert np.isnan(Shares().estimate(crowd, ["prevalence"]).se).all()
    for interval in "jackknife", "bootstrap":
        se = Shares(interval=interval).estimate(crowd, ["prevalence"]).se
        assert se == pytest.approx(0.05, abs=0.006)


def test_replay_shows_the_accuracies_behind_the_scores():
    again = simjury.replay(config(), "dawid-skene", 1)
    assert again.estimates.estimate[["mean_accuracy", "accuracy[w12]"]].between(0.3, 1).all()
