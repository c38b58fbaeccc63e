import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from helpers import TRIAL, draws, numbers, run, score, world
from pytest import approx

import simjury
from simjury import InputError
from simjury.plugins.discovery import registered
from simjury.simulation.guard import estimate_safely

FILE = """
SCALE = 1.0

def helper(table):
    return float(table[0, 0] + table[1, 1]) / float(table.sum())

def first(table, shift=0.0):
    return {"accuracy[jury]": SCALE * helper(table) + shift}

def second(cases):
    return {"accuracy[jury]": (cases.judge == cases.jury).mean()}

def third(tables):
    return {"accuracy[jury]": (tables[:, 0, 0] + tables[:, 1, 1]) / tables.sum(["judge", "jury"])}
"""
THREE = {name: f"mine.py:{name}" for name in ("first", "second", "third")}


def test_three_forms_agree_and_get_intervals_and_a_decomposition():
    Path("mine.py").write_text(FILE)
    results = run(TRIAL | {"odds_ratio": 3}, THREE | {"closed-form": {"interval": "jackknife"}})
    for field in "estimate", "se", "upper":
        builtin = results.data[field].sel(estimator="closed-form", estimand="agreement").values
        own = results.data[field].sel(estimator=list(THREE), estimand="accuracy[jury]").values
        assert own == approx(np.tile(builtin, (3, 1)))
    parts = score(results, ["assumption_bias", "dependence_bias", "survey_bias"], estimator="third")
    assert parts[0] == approx(0.85**2 + 0.15**2 - 0.85)
    assert parts.sum() == approx(score(results, "bias", estimator="third"))


def test_failures_of_the_machine_are_told_from_those_of_the_table():
    def estimator(table):
        trouble = int(table[0, 0])
        if trouble == 6:
            os._exit(3)
        if trouble > 1:
            raise [ValueError, ImportError, MemoryError, OSError][trouble - 2]("no")
        return {"prevalence": 0.5}

    tables = draws(world(**TRIAL), 6)
    tables = tables.resampled(np.array([[trouble, 5, 5, 5] for trouble in range(1, 7)]))
    plugin = simjury.make_estimator(estimator, interval="none")
    result = estimate_safely(plugin, tables, ["prevalence"])
    assert set(result.failures) == {1, 2, 3, 4, 5}
    assert result.transient == {2, 3, 4, 5}


def test_a_bad_plugin_harms_only_its_own_results():
    def troubled(trouble):
        def estimator(table):
            return (
                trouble()
                if int(table[0, 0]) % 5 == 0 and table.sum() < 1000
                else {"prevalence": 0.5}
            )

        return {"kind": estimator, "interval": "none"}

    troubles = {
        "ZeroDivisionError": lambda: 1 / 0,
        "NaN": lambda: {"prevalence": np.nan},
        "wrong shape": lambda: {"prevalence": [1, 2]},
        "not a dict": lambda: 0.5,
        "did you mean 'prevalence'": lambda: {"prevalance": 0.5},
        "SystemExit": exit,
        "process died": lambda: os._exit(3),
        "careful": lambda: (
            print("noise") or warnings.warn("careful", stacklevel=1) or {"prevalence": 0.5}
        ),
    }
    estimators = {name: troubled(trouble) for name, trouble in troubles.items()} | {
        "bound": "closed-form"
    }
    results = run(TRIAL, estimators, replications=8, seed=2)
    failed = (results.data.status == 1).to_pandas()
    assert 0 < failed.iloc[0].sum() < 8
    assert (failed.iloc[:7] == failed.iloc[0]).all(axis=None) and not failed.iloc[7:].any(axis=None)
    for row in results.messages.itertuples():
        assert row.estimator in row.message
        assert row.count == failed.iloc[0].sum()
    assert len(results.messages) == len(troubles) and (results.totals.seconds > 0).all()

    run(TRIAL, {"bound": "closed-form"}, "alone", replications=8, seed=2)
    alone = numbers("alone").estimate
    xr.testing.assert_equal(
        numbers("out").estimate.sel(estimator=["bound"], estimand=alone.estimand), alone
    )
    config = {"generator": TRIAL, "estimators": estimators, "seed": 2}
    again = simjury.replay(config, "ZeroDivisionError", int(failed.iloc[0].argmax()))
    assert isinstance(again.exception, ZeroDivisionError) and again.table["count"][0] % 5 == 0


def test_the_reason_is_shown_when_the_only_plugin_always_dies(cli, blank_figure_files):
    Path("mine.py").write_text("import os\ndef dies(table):\n    os._exit(3)\n")
    Path("mine.toml").write_text(
        'replications = 1\nestimators.mine = "mine.py:dies"\n'
        'generator = { kind = "trial", n = 100, prevalence = 0.5, jury_accuracy = 0.8 }\n'
    )
    code, printed, _ = cli("run", "mine.toml", "--out", "out")
    finding = "mine: every replication failed. The reason: its process died"
    assert code == 0 and finding in printed
    assert "failure_rate,1," in Path("out/summary.csv").read_text()
    assert finding in Path("out/report.html").read_text(encoding="utf-8")


def test_a_class_in_a_file_with_options():
    Path("mine.py").write_text(
        "from simjury.api import LatentEstimator, Model, independence\n"
        "class Mine(LatentEstimator):\n"
        "    classes: int = 2\n"
        "    def specify(self, layout):\n"
        "        return Model(layout, independence(layout), self.classes)\n"
    )
    generator, estimators = TRIAL | {"verified": 0.3}, {"mine": "mine.py:Mine", "latent-class": {}}
    mine, builtin = run(generator, estimators, replications=5).data.lower.values
    assert np.isfinite(mine).all() and mine == approx(builtin)
    assert run(generator, estimators, replications=5).computed == 0


def test_a_generator_function():
    def coin(accuracy, prevalence=0.5):
        right = np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])
        return xr.DataArray(
            np.einsum("u,ua,ub->uab", [1 - prevalence, prevalence], right, right),
            dims=["U", "x", "y"],
        )

    results = run({"kind": coin, "n": 500, "accuracy": [0.7, 0.9]}, {"closed-form": {}})
    assert results.data.truth.sel(estimand="accuracy[y]").values == approx([0.7, 0.9])
    assert simjury.check(coin, generator=True, accuracy=0.8).passed
    assert not simjury.check(coin, generator=True, accuracy=1.8).passed


def test_entry_points(tmp_path, monkeypatch):
    Path("theirs.py").write_text(FILE)
    Path("theirs-1.dist-info").mkdir()
    Path("theirs-1.dist-info/METADATA").write_text("Name: theirs\nVersion: 1\n")
    Path("theirs-1.dist-info/entry_points.txt").write_text(
        "[simjury.estimators]\ntheirs = theirs:first\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registered.cache_clear()
    try:
        assert "shift" in str(simjury.list("theirs"))
        assert simjury.estimate("ncsc-verdicts", "theirs", shift=0.1).estimates.estimate.iloc[
            0
        ] == approx(223 / 290 + 0.1)
        with pytest.raises(InputError, match="did you mean 'shift'"):
            simjury.make_estimator("theirs", shfit=1)
    finally:
        registered.cache_clear()


def test_check_finds_faults():
    def erratic(table):
        return {"prevalence": 1 + np.random.default_rng().random()}

    failed = {check.name for check in simjury.check(erratic).checks if check.outcome == "FAIL"}
    assert failed == {
        "repeats its answers",
        "answers each table on its own",
        "stays in each estimand's range",
    }
