"""Models and baselines on tables with more than two classes, abstentions and ordered scales."""

import itertools

import numpy as np
import pytest
from class_worlds import SHARES, TOWNS, graded, hung_juries, of_accuracy
from helpers import draws, run, score, world
from pytest import approx

from simjury import InputError, make_estimator, truth
from simjury.core.crowd import Crowd
from simjury.core.estimates import Estimates, Flag
from simjury.core.tables import MISSING, TRUTH, Counts, Layout, Variable
from simjury.estimation.better_model import better_model
from simjury.estimation.copies import possible_copies
from simjury.inference.goodness import fit_statistics
from simjury.inference.large_models import is_large_and_clear

MODEL = make_estimator("loglinear", starts=8)
POINTS = MODEL.without_intervals()


def panel(raters, n=1000, **options):
    return world("panel", n=n, raters=raters, **options)


def by_name(result):
    return dict(zip(result.names, result.estimate[0], strict=True))


ABSTAINING = of_accuracy(4, abstention=0.1)
MIXED = graded(0.9, 0.8) | of_accuracy(1, abstention={"positive": 0.15})
WORLDS = {
    "binary, with gaps": lambda: panel(of_accuracy(4), prevalence=0.3, missing=0.2),
    "abstentions, in groups": lambda: panel(ABSTAINING, groups={"a": 0.2, "b": 0.6}),
    "scales": lambda: panel(MIXED, prevalence=0.3),
    "three classes": lambda: panel(of_accuracy(3), classes=SHARES, verified=0.05),
    "three classes, with everything": lambda: panel(ABSTAINING, groups=TOWNS, missing=0.2),
}
each_world = pytest.mark.parametrize("source", WORLDS.values(), ids=WORLDS)


@each_world
def test_the_two_solvers_agree(source):
    table = draws(source(), 1)
    by_em = by_name(make_estimator("dawid-skene", shrink=False, interval="none").estimate(table))
    assert by_name(POINTS.estimate(table, list(by_em))) == approx(by_em, abs=1e-4)


@pytest.mark.parametrize("source", [*WORLDS.values(), lambda: hung_juries(1)])
def test_endless_data_give_the_truth(source):
    source = source()
    assert by_name(POINTS.estimate(source.expected(1e6))) == approx(truth(source.joint), abs=1e-4)


def test_a_scale_recovers_a_known_roc_curve():
    negative, positive = [0.5, 0.3, 0.15, 0.05], [0.1, 0.1, 0.2, 0.6]
    rows = {"negative": negative, "positive": positive}
    scale = {true: dict(zip("abcd", row, strict=True)) for true, row in rows.items()}
    table = panel({"s": {"scale": scale}} | of_accuracy(2), prevalence=0.4).expected(5000)
    curve = {"sensitivity[s>=c]": 0.8, "specificity[s>=c]": 0.8, "sensitivity[s>=d]": 0.6}
    curve["auc[s]"] = 0.1 * 0.25 + 0.1 * 0.65 + 0.2 * 0.875 + 0.6 * 0.975
    result = MODEL.but(interval="profile").estimate(table, list(curve))
    assert by_name(result) == approx(curve, abs=1e-5)
    assert result.upper - result.lower == approx(2 * 1.96 * result.se, rel=0.03)


@pytest.mark.parametrize("name", ["scales", "three classes, with everything"])
def test_every_order_of_the_classes_is_put_right(name):
    fit = MODEL.fit(WORLDS[name]().expected(1000))
    orders = np.array(list(itertools.permutations(range(fit.engine.model.classes))))
    betas = np.repeat(fit.beta, len(orders), axis=0)
    shuffled = fit.engine.relabelled(betas, orders)
    assert fit.likelihood.oriented(np.zeros(len(orders), int), shuffled) == approx(betas)


def test_a_rare_class_that_passes_for_a_common_one_keeps_its_own_label():
    rows = {
        "x": {"x": 0.7, "y": 0.1, "z": 0.2},
        "y": {"x": 0.1, "y": 0.8, "z": 0.1},
        "z": {"x": 0.5, "y": 0.1, "z": 0.4},
    }
    source = panel({name: {"confusion": rows} for name in "abcde"}, classes=SHARES)
    assert by_name(POINTS.estimate(source.expected(1e6))) == approx(truth(source.joint), abs=1e-3)


def test_a_class_that_the_raters_do_not_name_is_pointed_out():
    rows = {"x": {"x": 0.8, "z": 0.2}, "y": {"y": 0.9, "z": 0.1}, "z": {"x": 0.5, "y": 0.5}}
    table = panel({name: {"confusion": rows} for name in "abcd"}, classes=SHARES).expected(1e4)
    notes = POINTS.notes(table, POINTS.estimate(table))
    assert [note[:20] for note in notes if "something else" in note] == ["The class called 'z'"]


def test_a_label_that_nobody_uses_gets_no_class():
    table = WORLDS["three classes"]().expected(300)
    result = POINTS.estimate(table.recoded(table.layout, np.minimum(table.patterns, 1)))
    assert "no case has the label 'z'" in result.failures[0]


def test_an_interval_goes_on_where_two_of_three_classes_would_swap():
    rows = np.array([[-1, 0, 2, 0, 0], [-1, 0, 0, 0, 0], [-1, 1, 1, 2, 1], [-1, 1, 2, 1, 1]])
    table = Counts(panel(of_accuracy(4), classes=SHARES).layout, rows, np.ones((1, 4)))
    result = MODEL.estimate(table, ["class_share[y]", "class_share[z]"])
    assert result.lower[0, 0] < 0.1 and result.upper[0, 1] > 0.3


def test_cases_verified_in_one_class_leave_the_others_to_the_raters():
    table = WORLDS["three classes"]().expected(1000)
    fit = MODEL.fit(table.keep(table.truth <= 0))
    swapped = fit.engine.relabelled(np.repeat(fit.beta, 2, 0), np.array([[0, 2, 1], [1, 0, 2]]))
    free, fixed = fit.likelihood.class_order(np.zeros(2, int), swapped)
    assert (list(free), fixed[0]) == ([0, 2, 1], 0)


def test_two_raters_get_ranges_that_hold_the_truth():
    source = panel(of_accuracy(2), classes=SHARES)
    true = truth(source.joint, ["class_share[x]", "accuracy[r0]", "agreement"])
    result = MODEL.estimate(source.expected(1000), list(true))
    assert list(np.isnan(result.estimate[0])) == [True, True, False]
    (low, high), values = result.ranges[:, 0, :2], list(true.values())[:2]
    assert (low < values).all() and (values < high).all()


def test_a_large_model_takes_a_quick_interval_only_if_its_classes_are_clear(monkeypatch):
    monkeypatch.setattr("simjury.inference.large_models._MOST_WORK", 0)
    names = ["prevalence", "auc[s0]", "sensitivity[s1>=3]"]

    def widths(auc, interval):
        table = panel(graded(*[auc] * 4, grades=3), prevalence=0.4).expected(2000)
        result = MODEL.but(interval=interval).estimate(table, names)
        return is_large_and_clear(result)[0], (result.upper - result.lower)[0]

    is_quick, quick = widths(0.9, "default")
    assert is_quick and quick == approx(1.2**0.5 * widths(0.9, "profile")[1], rel=0.02)
    assert not widths(0.7, "none")[0]

    # So many rates on so few cases make the classes only seem clear.
    few = draws(panel(graded(*[0.68] * 8, grades=8), n=50, prevalence=0.3), 1)
    fit = MODEL.but(starts=1).fit(few)
    assert not is_large_and_clear(Estimates(["prevalence"], np.zeros((4, 1, 1)), 0, 0, fit=fit))


def test_an_answer_does_not_depend_on_its_batch():
    tables = draws(panel(of_accuracy(3), n=200, classes=SHARES), 3)
    for estimator in MODEL, make_estimator("majority-vote"):
        together = estimator.estimate(tables, ["class_share[z]", "accuracy[r1]"])
        alone = estimator.estimate(tables[[2]], together.names)
        np.testing.assert_array_equal(alone.values[:, 0], together.values[:, 2])


@pytest.mark.parametrize(
    ("options", "df"),
    [
        ({"raters": of_accuracy(4), "classes": SHARES}, 80 - 26),
        ({"raters": graded(0.9, 0.8, 0.8, 0.8, grades=3), "prevalence": 0.4}, 80 - 17),
        ({"raters": ABSTAINING, "prevalence": 0.4}, 80 - 17),
    ],
)
def test_raters_who_err_together_are_found(options, df):
    table = draws(panel(n=3000, pairs={":".join(list(options["raters"])[2:]): 8}, **options), 1)
    result = POINTS.estimate(table)
    statistics = fit_statistics(result.fit)
    pair = " and ".join(table.layout.names[2:])
    assert statistics["df"] == df and statistics["p_value"] < 0.01
    assert any(f"{pair} agree more" in note for note in POINTS.notes(table, result))
    assert not POINTS.estimate(panel(**options).expected(3000)).flags[0]


def test_a_model_that_fits_is_named():
    table = panel(of_accuracy(4), classes=SHARES, pairs={"r2:r3": 8}).expected(3000)
    assert better_model(MODEL.fit(table)).description == "r2 and r3 err together"


def test_verified_cases_of_every_class_count_in_the_fit():
    statistics = fit_statistics(MODEL.fit(WORLDS["three classes"]().expected(1e5)))
    assert (statistics["deviance"], statistics["df"]) == approx((0, 80 - 20), abs=1e-2)


def test_a_copy_and_a_rater_who_is_worse_than_chance_are_named():
    raters = of_accuracy(4, 0.7, 0.7) | {"bad": {"accuracy": 0.2}}
    table = panel(raters, classes=SHARES).expected(1000)
    result = POINTS.estimate(table)
    assert result.flags[0] & Flag.WORSE_THAN_CHANCE and not possible_copies(table)
    assert [note[:3] for note in POINTS.notes(table, result) if "chance" in note] == ["bad"]
    copied = table.recoded(table.layout, table.patterns[:, [0, 1, 1, 3, 4, 5]])
    assert possible_copies(copied) == (("r0", "r1"),)


def test_each_case_has_a_chance_of_each_class():
    source = WORLDS["three classes"]()
    table = source.expected(1e6)
    chances = POINTS.class_chances(table, POINTS.estimate(table), table)
    joint = source.joint.probabilities[:, *table.patterns[:, 1:].T].T
    by_bayes = joint / joint.sum(axis=1, keepdims=True)
    expected = np.where(table.patterns[:, [TRUTH]] == MISSING, by_bayes, np.eye(3)[table.truth])
    assert chances == approx(expected, abs=1e-4)


def test_bayes_takes_classes_and_a_prior_on_the_test_beside_a_scale():
    bayes, source = make_estimator("bayes", draws=500), WORLDS["three classes"]()
    table, true = source.expected(5000), truth(source.joint, ["class_share[z]", "accuracy[r2]"])
    assert by_name(bayes.estimate(table, list(true))) == approx(true, abs=0.005)

    table = panel(graded(0.85, grades=3) | {"test": {"accuracy": 0.9}}, prevalence=0.4).expected(
        5000
    )
    known = {"sensitivity[test]": (900, 100), "specificity[test]": (900, 100)}
    assert bayes.but(priors=known).estimate(table, ["auc[s0]"]).estimate == approx(0.85, abs=0.01)
    with pytest.raises(InputError, match="Beta prior is for"):
        bayes.but(priors={"sensitivity[s0>=2]": (9, 1)}).sees(table.layout)


def test_the_models_that_choose_stabilise_or_use_groups_take_abstentions():
    table = hung_juries(1).expected(1e5)
    for kind, options in ("stabilised", {}), ("model-choice", {"models": "3d,3b"}):
        found = make_estimator(kind, interval="none", **options).estimate(
            table, ["abstention[jury]"]
        )
        assert found.estimate == approx(0.1, abs=1e-3)
    grouped = WORLDS["abstentions, in groups"]().layout
    assert make_estimator("hui-walter").sees(grouped) == grouped
    with pytest.raises(InputError, match="fixed odds_ratio"):
        make_estimator("hui-walter", odds_ratio=2).sees(grouped)


@pytest.mark.parametrize(
    ("kind", "options", "source", "message"),
    [
        ("latent-class", {}, (3, 7), "up to 6 classes.*dawid-skene"),
        ("latent-class", {}, (14, 6), "400 parameters.*dawid-skene"),
        ("latent-class", {"classes": 2}, (3, 3), "leave out classes"),
        ("random-effects", {}, (4, 3), "only two classes"),
        ("closed-form", {}, (2, 3), "only two classes"),
    ],
)
def test_refusals(kind, options, source, message):
    raters, classes = source
    with pytest.raises(InputError, match=message):
        make_estimator(kind, **options).sees(panel(of_accuracy(raters), classes=classes).layout)


def test_a_run_splits_the_error():
    generator = {"kind": "panel", "n": 300, "classes": SHARES, "raters": of_accuracy(3)}
    estimators = {"latent-class": {"interval": "none", "starts": 4}, "reference-rater": {}}
    config = {"replications": 4, "estimands": ["accuracy[r1]"]}
    results = run(generator | {"odds_ratio": 3}, estimators, **config)

    def part(name, estimator):
        return score(results, f"{name}_bias", "accuracy[r1]", estimator=estimator)

    assert part("dependence", "latent-class") > 0.03
    assert part("specification", "latent-class") == approx(0, abs=1e-4)
    assert part("specification", "reference-rater") == approx(0.8 * 0.725 + 0.1 * 0.275 - 0.725)


XYZ = tuple("xyz")
VOTERS = Layout(tuple(Variable(name, levels=(*XYZ, "?")) for name in "abc"), XYZ)
BALLOTS = np.array(
    [[-1, 0, 0, 1], [-1, 0, 1, 2], [-1, 3, 3, 2], [-1, 3, -1, 3], [1, 0, 0, 0]], np.int16
)


def test_the_vote_shares_ties_and_skips_abstentions():
    table, vote = Counts(VOTERS, BALLOTS, np.ones((1, 5))), make_estimator("majority-vote")
    result = vote.estimate(table)
    expected = [[1, 0, 0], [1 / 3] * 3, [0, 0, 1], [np.nan] * 3, [0, 1, 0]]
    np.testing.assert_allclose(vote.class_chances(table, result, table), expected)
    found = by_name(result)
    assert (found["class_share[x]"], found["accuracy[a]"]) == approx((1 / 3, 1 / 3))
    assert found["accuracy_if_decided[a]"] == approx(4 / 9)


@pytest.mark.parametrize("kind", ["majority-vote", "reference-rater"])
def test_the_baselines_take_crowds(kind):
    table = draws(panel(ABSTAINING, n=200, groups=TOWNS, missing=0.3), 1)
    rows = np.repeat(table.patterns, table.values[0], axis=0)
    row, column = np.nonzero(rows[:, 1:] != MISSING)
    layout = Layout(table.layout.variables, table.layout.classes, is_crowd=True)
    crowd = Crowd.from_entries(layout, row, column + 1, rows[row, column + 1], rows[:, TRUTH])
    baseline = make_estimator(kind)
    of_table = baseline.estimate(table)
    of_crowd = baseline.estimate(crowd)
    assert of_crowd.on(of_table.names) == approx(of_table.values)
    assert ("mean_accuracy" in of_crowd.names) == (kind == "majority-vote")
    with pytest.raises(InputError, match="no jackknife"):
        baseline.but(interval="jackknife").estimate(crowd)


def test_a_scale_is_scored_against_a_reference_that_is_none():
    source = panel(graded(0.9) | {"gold": {"accuracy": 1.0}}, prevalence=0.3)
    found = by_name(make_estimator("reference-rater").estimate(source.expected(100)))
    assert "sensitivity[s0>=3]" in found and found == approx(truth(source.joint, found))
    with pytest.raises(InputError, match="is a scale"):
        make_estimator("reference-rater", reference="s0").offered(source.layout)
