"""A plug-in is scored on its own standard errors and intervals, and on nothing in their place."""

import numpy as np
import pytest
from helpers import TRIAL, draws, run, score, world
from pytest import approx

import simjury
from simjury import InputError
from simjury.api import Estimates, Estimator
from simjury.core.estimates import FIELDS
from simjury.simulation.guard import estimate_safely

NAN, INF = np.nan, np.inf
NAMES = ["prevalence"]
WIDE = {"se": 0.1, "lower": 0.2, "upper": 0.9}


def tables(*first_cells):
    cells = np.array([[first, 5, 5, 5] for first in first_cells])
    return draws(world(**TRIAL), len(cells)).resampled(cells)


def as_function(parts_for, **options):
    """`parts_for` maps a table's first cell to what is returned beside an estimate of a half."""

    def plugin(table):
        parts = parts_for(int(table[0, 0]))
        return {"prevalence": 0.5 if parts is None else {"estimate": 0.5} | parts}

    return simjury.make_estimator(plugin, **options)


def as_class(parts_for, **options):
    class Plugin(Estimator):
        def estimands(self, layout):
            return ["prevalence"]

        def point(self, counts, names):
            result = Estimates.empty(names, len(counts))
            result.estimate[:] = 0.5
            for table, first in enumerate(counts.table()[:, 0, 0]):
                for field, value in (parts_for(int(first)) or {}).items():
                    result.values[FIELDS.index(field), table] = value
            return result

    return Plugin(**options)


both_forms = pytest.mark.parametrize("form", [as_function, as_class])


@both_forms
@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ({"se": 0.1}, {"se": NAN}, [NAN, NAN, NAN]),
        ({"se": 0.1}, {"se": None}, [NAN, NAN, NAN]),
        ({"se": 0.1}, {"se": INF}, [NAN, NAN, NAN]),
        ({"se": 0.1}, {}, [NAN, NAN, NAN]),
        ({"se": 0.1}, None, [NAN, NAN, NAN]),
        (WIDE, None, [NAN, NAN, NAN]),
        (WIDE, WIDE | {"upper": NAN}, [0.1, 0.2, NAN]),
        (WIDE, {"lower": 0.2, "upper": 0.9}, [NAN, 0.2, 0.9]),
        (WIDE, {"lower": -INF, "upper": INF}, [NAN, 0, 1]),
        ({}, {}, [0, 0.5, 0.5]),
        (None, None, [0, 0.5, 0.5]),
    ],
)
def test_what_is_missing_stays_missing_in_any_batch(form, usual, odd, expected):
    plugin = form(lambda first: odd if first % 2 else usual)
    for batch in tables(7), tables(7, 9), tables(7, 8):
        result = plugin.estimate(batch, NAMES)
        assert not result.failures
        assert result.values[1:, 0, 0] == approx(expected, nan_ok=True)


@both_forms
@pytest.mark.parametrize(("omitted", "expected"), [(None, NAN), ({"se": 0.1}, 0.1)])
def test_stand_ins_are_dropped_once_another_batch_gives_its_own(form, omitted, expected):
    plugin = form(lambda first: WIDE if first > 20 else omitted)
    result = estimate_safely(plugin, tables(7, 8, 30), NAMES)
    assert result.values[1:, 0, 0] == approx([expected, NAN, NAN], nan_ok=True)
    assert result.values[1:, 2, 0] == approx([0.1, 0.2, 0.9])


@both_forms
def test_an_own_standard_error_gives_the_interval_unless_another_is_asked_for(form):
    def parts_for(first):
        return {"se": 0.1} if first > 20 else None

    own = form(parts_for).estimate(tables(30), NAMES)
    assert own.values[1:, 0, 0] == approx([0.1, 0.304, 0.696], abs=1e-3)
    chosen = estimate_safely(form(parts_for, interval="jackknife"), tables(7, 30), NAMES)
    assert chosen.se[:, 0].tolist() == [0, 0]


def test_a_fault_of_the_machine_in_a_resample_is_not_a_missing_interval():
    def parts_for(first):
        if first == 6:
            raise MemoryError

    assert estimate_safely(as_function(parts_for), tables(7), NAMES).transient == {0}


def test_stand_ins_are_dropped_across_the_blocks_of_a_run():
    def plugin(table):
        return {"prevalence": {"estimate": 0.5, "se": 1.0} if table[0, 0] > 75 else 0.5}

    results = run(TRIAL, {"mine": plugin}, replications=100)
    assert results.data.se.min() == 1
    assert 0 < score(results, "coverage", "prevalence", "n_used") < 20


def test_coverage_counts_only_the_plugins_own_intervals():
    def plugin(table):
        return {"prevalence": {"estimate": 0.5, "se": NAN if table[0, 0] % 2 else 1.0}}

    results = run(TRIAL, {"mine": plugin})
    with_se = int(results.data.se.notnull().sum())
    assert 5 < with_se < 35 and results.data.se.min() == 1
    assert score(results, "coverage", "prevalence") == 1
    assert score(results, "coverage", "prevalence", "n_used") == with_se


@both_forms
@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"se": -0.1}, "returned a negative standard error"),
        (WIDE | {"se": -INF}, "returned a negative standard error"),
        ({"lower": 0.6, "upper": 0.4}, "returned a reversed interval"),
        ({"lower": INF, "upper": INF}, "returned a reversed interval"),
    ],
)
def test_impossible_uncertainty_is_a_failure(form, parts, reason):
    plugin = form(lambda first: parts if first % 2 else WIDE)
    result = estimate_safely(plugin, tables(8, 7), NAMES)
    assert result.failures == {1: reason} and np.isnan(result.values[:, 1]).all()

    always = form(lambda first: parts)
    with pytest.raises(InputError, match=reason):
        simjury.plan(
            rates={"judge": (0.9, 0.9), "jury": (0.8, 0.8)},
            prevalence=0.5,
            estimator=always,
            estimand="prevalence",
            width=0.1,
            replications=50,
        )
    with pytest.raises(InputError, match=reason):
        simjury.estimate("ncsc-verdicts", always)
