"""A study's design: stated by a generator, read off its data, and used by every test of fit."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, draws, panel
from pytest import approx

import simjury
from simjury import InputError
from simjury.api import MISSING, Flag, World

GROUPS = {"prevalence": None, "groups": {"low": 0.1, "high": 0.5}}
AFTER_SCREEN = {"b": {"if_positive": "a", "otherwise": 0.1}} | {
    name: {"if_rated": "b"} for name in "cd"
}
# The raters, the design, and its degrees of freedom: observable probabilities less parameters.
DESIGNS = {
    "two-phase": (4, {"observe": AFTER_SCREEN}, 15 - 9),
    "positives only": (4, {"observe": AFTER_SCREEN | {"b": {"if_positive": "a"}}}, 8 - 8),
    "tiebreak": (3, {"observe": {"c": {"if_disagree": "a,b"}}}, 5 - 5),
    "tiebreak of five": (5, {"observe": {"e": {"if_disagree": "a,b,c,d"}}}, 29 - 11),
    "one group": (
        3,
        GROUPS | {"observe": {"c": {"groups": {"high": 1}}}, "fixed_groups": True},
        10 - 8,
    ),
    "two a case": (5, {"raters_per_case": 2}, 15 - 10),
    "verified if positive": (
        2,
        {"observe": {"truth": {"if_positive": "a", "chance": 0.6, "otherwise": 0.1}}},
        7 - 5,
    ),
    "verified if discordant": (3, {"observe": {"truth": {"if_disagree": "a,b,c"}}}, 13 - 7),
    "a chain": (
        4,
        {
            "observe": {
                "b": {"if_positive": "a"},
                "c": {"if_positive": "b"},
                "d": {"if_positive": "c"},
            }
        },
        4 - 4,
    ),
    "if two of five differ": (5, {"observe": {"e": {"if_disagree": "a,b"}}}, 23 - 11),
    "at random": (4, {"missing": 0.2}, 15 - 9),
}


def designed(name, **options):
    size, design, _ = DESIGNS[name]
    return panel(FIVE[:size], **{"n": 2000} | design | options)


def fitted(source):
    return simjury.make_estimator(
        "hui-walter" if source.layout.groups else "latent-class", interval="none", starts=4
    )


def chances(source):
    return dict(zip(map(tuple, source.observed[0].tolist()), source.observed[1], strict=True))


def estimated(source, seed=0, **options):
    cases = source.cases(seed)
    names = [source.layout[axis].name for axis in source.layout.raters]
    named = {role: role for role in ("truth", "cluster") if role in cases}
    return simjury.estimate(cases, raters=names, interval="none", starts=4, **named | options)


def test_stated_designs_have_the_chances_that_they_state():
    tiebreak = chances(designed("tiebreak"))
    both_positive = 0.3 * 0.9 * 0.85 + 0.7 * 0.05 * 0.1
    assert tiebreak[MISSING, 1, 1, MISSING] == approx(both_positive) and len(tiebreak) == 6
    patterns, shares = designed("two a case").observed
    assert ((patterns != MISSING).sum(axis=1) == 2).all()
    assert shares @ (patterns[:, 1:] != MISSING) == approx([0.4] * 5)
    cases = designed("verified if positive", n=20000).cases()
    assert cases.truth.notna().groupby(cases.a).mean().tolist() == approx([0.1, 0.6], abs=0.02)


def test_fixed_groups_have_the_same_size_in_every_sample():
    source = designed("one group", n=101, group_shares={"low": 3, "high": 1})
    assert (draws(source, 20).crosstab([4]) == [76, 25]).all()
    assert np.array_equal(draws(source, 20).values[:5], draws(source, 5).values)


@pytest.mark.parametrize(
    ("observe", "message"),
    [
        ({"a": {"if_positive": "b"}, "b": {"if_positive": "a"}}, "wait for each other"),
        ({"a": {"if_positive": "bb"}}, "no rater 'bb'"),
        ({"z": {"if_positive": "a"}}, "cannot observe 'z'"),
        ({"a": {"groups": {"x": 1}}}, "no groups"),
        ({"a": {"chance": 0.5}}, "give one of"),
    ],
)
def test_designs_that_make_no_sense(observe, message):
    with pytest.raises(InputError, match=message):
        panel(observe=observe)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_design_is_read_off_the_data(name):
    source = designed(name, n=20000)
    stated, read = chances(source), chances(World.like(source.joint, draws(source, 1)))
    assert read == approx(stated, abs=0.01)


def test_an_arbiter_is_found_among_readers_who_each_see_fewer_cases():
    design = {"raters_per_case": 2, "observe": {"a": {"if_disagree": "b,c,d,e,f,g"}}}
    source = panel([(0.6, 0.6)] * 7, n=20000, **design)
    assert chances(World.like(source.joint, draws(source, 1))) == approx(chances(source), abs=0.01)


@pytest.mark.parametrize("name", DESIGNS)
def test_degrees_of_freedom_count_what_was_observed(name):
    assert estimated(designed(name)).fit["df"] == DESIGNS[name][2]


@pytest.mark.parametrize("name", DESIGNS)
def test_no_design_looks_like_dependence(name):
    source = designed(name)
    flags = fitted(source).estimate(draws(source, 60), ["prevalence"]).flags
    assert np.mean(flags & Flag.RESIDUAL_DEPENDENCE > 0) <= 0.05


@pytest.mark.parametrize("name", ["two-phase", "tiebreak of five", "at random"])
def test_dependence_shows_under_a_design(name):
    source = designed(name, pairs={"c:d": 15})
    flags = fitted(source).estimate(draws(source, 20), ["prevalence"]).flags
    assert np.mean(flags & Flag.RESIDUAL_DEPENDENCE > 0) >= 0.8


def weighted(source, seed):
    cases = source.cases(seed).drop(columns="U")
    cases["w"] = np.random.default_rng(seed).lognormal(0, 1, len(cases))
    return simjury.estimate(
        cases, raters=source.layout.names, weight="w", interval="none", starts=4
    )


def copied(source, seed):
    """Each case stands four times, as one cluster."""
    cases = pd.concat([source.cases(seed).drop(columns="U").assign(case=range(source.n))] * 4)
    return simjury.estimate(
        cases, raters=source.layout.names, cluster="case", interval="none", starts=4
    )


@pytest.mark.parametrize(
    ("options", "analyse"),
    [
        ({"rates": FIVE + FIVE[:2], "n": 150}, estimated),
        ({"rates": FIVE[:4], "observe": AFTER_SCREEN, "n": 1500}, estimated),
        ({"n": 1500}, weighted),
        ({"n": 400}, copied),
    ],
)
def test_the_fit_test_is_calibrated_and_finds_misfit(options, analyse):
    """`python tests/benchmarks designs` measures its size; this sees only a gross fault."""
    source = panel(**options)
    results = [analyse(source, seed) for seed in range(20)]
    p_values = np.array([result.fit["p_value"] for result in results])
    assert (p_values < 0.05).sum() <= 3 and 0.3 < p_values.mean() < 0.75
    assert sum("Residual" in note for result in results for note in result.notes) <= 1
    assert analyse(panel(pairs={"c:d": 60}, **options), 0).fit["p_value"] < 0.01


def test_the_fit_test_with_32_raters():
    options = {"rates": (FIVE * 7)[:32], "n": 600, "missing": 0.2}
    assert estimated(panel(**options)).fit["p_value"] > 0.05
    assert estimated(panel(pairs={"c:d": 20}, **options)).fit["p_value"] < 0.01


def test_a_table_beyond_a_saturated_models_reach_is_rejected():
    """No two classes make every pair of three raters disagree more than chance."""
    rows = [(0, 0, 1), (0, 1, 0), (1, 0, 0)] * 60 + [(0, 0, 0), (1, 1, 1)] * 5
    fit = simjury.estimate(pd.DataFrame(rows, columns=list("abc")), raters="a,b,c").fit
    assert fit["df"] == 0 and fit["p_value"] < 0.01


def test_validate_and_plan_simulate_the_design():
    """The third test is given only where positives are, so it is known better than at random."""
    source = designed("one group", n=2400, group_shares={"low": 5, "high": 1})
    name, cases = "sensitivity[c]", source.cases().drop(columns="U")
    spread = fitted(source).estimate(draws(source, 400), [name]).estimate.std()
    found = simjury.validate(
        cases, estimands=[name], max_odds_ratio=1, max_group_ratio=1, replications=150
    )
    assert found.curves.rmse[0] == approx(spread, rel=0.15)
    planned = simjury.plan(cases, estimand=name, rmse=spread, replications=200, verify=0, jobs=1)
    assert planned.designs.n["more cases"] == approx(2400, rel=0.3)
    options = {"interval": "parametric-bootstrap", "resamples": 200, "starts": 2}
    assert simjury.estimate(cases, estimands=[name], **options).estimates.se[name] == approx(
        spread, rel=0.15
    )


def test_a_plan_with_raters_who_err_apart():
    from simjury.validation.departures import Departures, median_odds_ratio

    departures = Departures(panel(FIVE[:3]).expected(1e4), simjury.make_estimator("latent-class"))
    assert median_odds_ratio(next(departures.all_together([0.5])).joint) == approx(0.5, rel=0.05)


@pytest.mark.parametrize(
    ("file", "options", "df", "below"),
    [
        ("covid_tests_by_week.csv", {"group": "pop"}, 16, 1e-10),
        ("carcinoma.csv", {"positive": 2}, 112, 0.01),
        ("llmbar_judges.csv", {"positive": 1}, 4070, 0.01),
    ],
)
def test_real_misfit_in_sparse_tables(file, options, df, below, reference_data):
    fit = simjury.estimate(reference_data / file, interval="none", **options).fit
    assert fit["df"] == df and fit["p_value"] < below


@pytest.mark.parametrize(
    ("name", "df"), [("two-phase", 6), ("tiebreak", 0), ("third-test-one-group", 2)]
)
def test_the_collected_designs(name, df, case_files, cli):
    record = json.loads(cli("estimate", case_files / "designs" / f"{name}.csv", "--json")[1])
    assert record["df"] == df and "Residual" not in " ".join(record["notes"])


def from_a_pool(n, seed):
    """Two of four readers at random, and a third if they disagree."""
    random = np.random.default_rng(seed)
    ratings = panel(FIVE[:4], n=n).cases(seed).drop(columns="U").astype(float)
    turn = random.random((n, 4)).argsort(axis=1)
    agree = ratings.where(turn < 2).nunique(axis=1).to_numpy() == 1
    return ratings.mask((turn == 3) | ((turn == 2) & agree[:, None]))


def test_readers_who_come_from_a_pool(monkeypatch):
    found = simjury.estimate(from_a_pool(20000, 0), interval="none")
    source = World.like(panel(FIVE[:4]).joint, found.counts)
    seen = dict(
        zip(map(tuple, found.counts.patterns.tolist()), found.counts.values[0] / 20000, strict=True)
    )
    assert chances(source) == approx(seen, abs=0.006)
    assert found.fit["p_value"] > 0.01
    monkeypatch.setattr(World, "is_listed", False)
    drawn = draws(source, 1)
    assert np.array_equal(drawn.patterns, found.counts.patterns)
    assert drawn.values[0] / 20000 == approx(list(seen.values()), abs=0.01)


def test_validate_and_plan_allow_for_clusters_in_each_estimand():
    """Clusters differ in prevalence, which makes that noisy and leaves the accuracies alone."""
    random, cluster = np.random.default_rng(0), np.arange(1000) // 40
    truth = random.random(1000) < np.linspace(0.05, 0.65, 25)[cluster]
    cases = pd.DataFrame(truth[:, None] ^ (random.random((1000, 4)) > 0.88), columns=list("abcd"))
    options = {
        "data": cases.assign(herd=cluster),
        "cluster": "herd",
        "replications": 200,
        "jobs": 1,
    }
    names = ["prevalence", "accuracy[a]"]
    se = simjury.estimate(options["data"], cluster="herd").estimates.se[names]
    found = simjury.validate(estimands=names, max_odds_ratio=1, **options)
    assert found.curves.rmse.tolist() == approx(se.tolist(), rel=0.2) and se.iloc[0] > 0.033
    planned = simjury.plan(estimand="prevalence", rmse=se.iloc[0], verify=0, **options)
    assert planned.designs.n["more cases"] == approx(1000, rel=0.3)


def test_too_few_clusters_get_no_test():
    found = estimated(panel(clusters=4, pairs={"a:b": 50}))
    assert np.isnan(found.fit["p_value"]) and "fewer than 8 clusters" in " ".join(found.notes)
