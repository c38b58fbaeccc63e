"""What a user gets who names no estimator."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel, raters, world

import simjury
from simjury.api import Basis
from simjury.display.estimate_report import estimate_document

ACCURACY = "accuracy[a]"
THREE = [(0.8, 0.8)] * 3


def cases_of(drawn, seed=0):
    return drawn.cases(seed).drop(columns="U")


@pytest.fixture(scope="module")
def linked():
    """Two of four raters err together, which the test of fit sees."""
    return cases_of(panel(FIVE[:4], n=3000, pairs={"b:d": 8}))


@pytest.fixture(scope="module")
def misled():
    """Three raters err together, which no test of fit can see, and some cases are verified."""
    world = panel(THREE, n=2000, odds_ratio=8, verified=0.1)
    return cases_of(world), simjury.truth(world.joint)[ACCURACY]


def test_verified_cases_decide_and_contradict_the_model(misled):
    cases, truth = misled
    found = simjury.estimate(cases, truth="truth", estimands="accuracy")
    stored = found.to_dict()
    own, model = stored["estimates"][ACCURACY], stored["model"]["estimates"][ACCURACY]
    assert (stored["estimator"], stored["basis"]) == ("verified", "verified")
    assert own["lower"] < truth < own["upper"]
    assert model["lower"] > truth
    assert ACCURACY in stored["model"]["contradicted"]
    assert "contradict the model" in str(found)


def test_verified_cases_do_not_contradict_a_true_model():
    cases = cases_of(panel(THREE, n=2000, verified=0.1))
    assert simjury.estimate(cases, truth="truth").record.beside.contradicted == ()


@pytest.mark.parametrize("options", [{"starts": 4}, {"interval": "profile"}])
def test_an_option_of_the_models_still_gets_a_model(misled, options):
    found = simjury.estimate(misled[0], truth="truth", estimands="prevalence", **options)
    assert found.choice.label == "latent-class"


def test_cases_that_are_never_verified_fall_under_the_bounds():
    world = panel([(0.95, 0.95)] * 2, n=5000, observe={"truth": {"if_disagree": "a,b"}})
    cases = cases_of(world)
    default = simjury.estimate(cases, truth="truth", estimands=ACCURACY).estimates.iloc[0]
    unassuming = simjury.estimate(cases, "verified", truth="truth").estimates.loc[ACCURACY]
    assert not default.identified
    assert unassuming.lower < 0.1
    assert 0.8 < default.lower < 0.95 < default.upper


def test_a_model_that_fits_keeps_its_interval_beside_nested_bounds():
    cases = cases_of(panel(FIVE[:4]))
    found = simjury.estimate(cases, estimands=ACCURACY)
    named = simjury.estimate(cases, "latent-class", estimands=ACCURACY)
    assert found.estimates.equals(named.estimates)
    row = found.bounds.iloc[0]
    assert row.low_20 < row.low_5 < row.low_2 < 0.935 < row.high_2 < row.high_5 <= row.high_20
    assert "If raters err independently" in str(found)


def test_a_rejected_model_gives_way_to_the_bounds(linked):
    found = simjury.estimate(linked, estimands=ACCURACY, max_odds_ratio=10)
    named = simjury.estimate(linked, "latent-class", estimands=ACCURACY).estimates.iloc[0]
    row = found.to_dict()["estimates"][ACCURACY]
    assert list(row["bounds"]) == ["2", "5", "10"]
    assert [row["lower"], row["upper"]] == row["bounds"]["10"]
    assert (row["estimate"], row["se"]) == (named.estimate, None)
    assert named.lower > row["lower"] + 0.02
    assert f"{named.lower:.3f} to" not in str(found)


def test_the_model_that_it_names_does_fit(linked, cli):
    better = simjury.estimate(linked, estimands="prevalence").record.better_model
    # Among four raters, a link between two looks just like one between the other two.
    assert {better.description, better.rival} == {"b and d err together", "a and c err together"}
    linked.to_csv("linked.csv", index=False)
    arguments = *shlex.split(better.arguments), "--estimands", "prevalence", "--json"
    _, printed, _ = cli("estimate", "linked.csv", *arguments)
    assert json.loads(printed)["fit"]["p_value"] == pytest.approx(better.p_value)


def test_nothing_is_claimed_where_the_data_reject_the_limits_too():
    cases = cases_of(panel([(0.8, 0.8)] * 4, n=5000, pairs={"a:b": 50, "c:d": 50}))
    found = simjury.estimate(cases, estimands=ACCURACY, max_odds_ratio=2)
    row = found.to_dict()["estimates"][ACCURACY]
    assert (row["lower"], row["upper"], row["bounds"]["2"]) == (0, 1, None)
    assert "sets no bound" in " ".join(str(found).split())


def test_auto_is_what_estimate_gives(linked, misled):
    independent = cases_of(panel(FIVE[:4]))
    inputs = {Basis.BOUNDS: linked, Basis.MODEL: independent, Basis.VERIFIED: misled[0]}
    for basis, cases in inputs.items():
        options = {"truth": "truth"} if "truth" in cases else {}
        found = simjury.estimate(cases, estimands=ACCURACY, **options)
        result = simjury.make_estimator("auto").estimate(found.ratings.counts, [ACCURACY])
        np.testing.assert_allclose(result.values, found.result.values)
        assert result.choice[0] == basis


def test_the_first_screen_holds_the_answer():
    lines = str(simjury.estimate(cases_of(panel()))).splitlines()[:24]
    assert sum(line.startswith(("prevalence ", "accuracy[")) for line in lines) == 6
    assert max(map(len, lines)) <= 100


def test_the_hiv_assays_get_a_useful_answer(reference_data):
    found = simjury.estimate(reference_data / "hiv_alvord.csv", estimands="accuracy[A]")
    row = found.estimates.iloc[0]
    assert (row.lower, row.upper) == pytest.approx((0.93, 0.995), abs=0.01)
    assert found.record.possible_copies == ()
    assert found.record.better_model.description in ("A and D err together", "B and C err together")


@pytest.mark.parametrize("arguments", [["ncsc-verdicts"], ["hui-walter", "--estimator", "bounds"]])
def test_a_stored_estimate_shows_what_was_printed(cli, tmp_path, arguments):
    _, printed, _ = cli(
        "estimate", *arguments, "--estimands", "accuracy", "--out", "kept", "--csv", "rows.csv"
    )
    assert (tmp_path / "kept" / "figures" / "intervals.png").stat().st_size
    assert printed.startswith(str(simjury.report("kept", formats=[])))
    assert pd.read_csv("rows.csv").low_20.notna().all()


def test_a_stored_comparison_shows_what_was_printed():
    found = simjury.estimate("ncsc", model="3b,3d", estimands="prevalence", out="kept")
    assert str(simjury.report("kept")) == str(found)


def test_a_near_copy_is_named_in_the_answer():
    cases = cases_of(panel([(0.9, 0.9), (0.7, 0.7), (0.85, 0.85), (0.8, 0.8)], n=3000)).astype(int)
    cases["e"] = cases.b.mask(cases.index % 100 == 0, 1 - cases.b)
    found = simjury.estimate(cases, raters=list("abcde"), estimands="accuracy[b]")
    (copy,) = found.record.possible_copies
    assert copy.raters == ("b", "e")
    assert copy.lowest_accuracy < 0.7
    assert found.record.better_model.description == "b and e err together"
    assert "copies (b and e)" in " ".join(str(found).split())


def test_an_estimate_outside_its_bounds_is_pointed_out():
    record = simjury.estimate("hui-walter", estimands="prevalence").record
    astray = record.with_bounds(["prevalence"], {20: np.array([[0.1], [0.2]])})
    assert "outside" not in estimate_document(record).text()
    assert "outside" in estimate_document(astray).text()


def test_a_shared_trait_is_named_where_no_two_links_would_do():
    options = {"n": 3000, "prevalence": 0.3, "raters": raters(FIVE), "loading": 1.2}
    cases = cases_of(world("random-effects", **options))
    better = simjury.estimate(cases, estimands="prevalence").record.better_model
    assert better.arguments == "--estimator random-effects"
