"""A plug-in gives in its own process what it gives in the user's."""

import importlib
import os
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import TRIAL, draws, run, world

import simjury
from simjury import InputError
from simjury.simulation.guard import estimate_safely

TABLE = draws(world(**TRIAL), 1)
HELPER = """
K = 0.1
RULES = {}
def configure(k):
    global K
    K = k
def register(rule):
    RULES[rule.__name__] = rule
    return rule
def from_the_plugin():
    from mine import X
    return X
def of(table):
    return {"prevalence": K}
"""


def returning(value):
    return f"\ndef it(table):\n    return {{'prevalence': {value}}}\n"


def in_the_child(kind):
    estimator = simjury.make_estimator(kind, interval="none")
    result = estimate_safely(estimator, TABLE, ["prevalence"])
    assert not result.failures
    return result.estimate.item()


FILES = {
    "configures a neighbour": "helper.configure(0.9)" + returning("helper.K"),
    "offers a neighbour's function": "helper.configure(0.9)\nit = helper.of",
    "fills a registry": "@helper.register\ndef a(): return 0.9" + returning("helper.RULES['a']()"),
    "is imported by a neighbour": "X = 0.9" + returning("helper.from_the_plugin()"),
    "caches": "import functools\n@functools.cache\ndef k(): return 0.9" + returning("k()"),
    "holds a database": "import sqlite3\nDB = sqlite3.connect(':memory:')\n"
    "it = lambda table: {'prevalence': DB.execute('select 0.9').fetchone()[0]}",
    "reads the working folder": "X = 0.9 if open('mine.py').read() else 0" + returning("X"),
    "has a sentinel": "NONE = object()\ndef k(x=NONE): return 0.9 if x is NONE else 0.1"
    + returning("k()"),
    "reads what differs there": f"import os\nX = 0.9 if os.getpid() == {os.getpid()} else 0.1"
    + returning("X"),
}


@pytest.mark.parametrize("source", FILES.values(), ids=FILES)
def test_a_file_that(source):
    Path("helper.py").write_text(HELPER)
    Path("mine.py").write_text(f"import helper\n{source}")
    assert in_the_child("mine.py:it") == 0.9


def test_a_neighbour_can_be_sent_to_the_plugins_own_workers():
    Path("helper.py").write_text(HELPER)
    sent = "pickle.loads(cloudpickle.dumps(helper.of))"  # as joblib sends it
    source = "import cloudpickle, helper, pickle" + returning(f"{sent} is not helper.of")
    Path("mine.py").write_text(source)
    assert in_the_child("mine.py:it") == 1


def test_a_plugins_process_starts_without_the_engine():
    Path("mine.py").write_text("import sys" + returning("'numba' in sys.modules"))
    mine = {"kind": "mine.py:it", "interval": "none"}
    assert run(TRIAL, {"mine": mine}, replications=1).data.estimate.item() == 0


def test_numba_keeps_no_cache_that_an_edit_could_outlive():
    Path("mine.py").write_text("import numba\n@numba.njit(cache=True)\ndef it(table): return 1")
    assert simjury.make_estimator("mine.py:it").function.stats.cache_path is None


LIBRARY = """
import functools
K = 0.1
class Rule:
    k = 0.1
@functools.cache
def cached():
    return K
def plain(table):
    return {"prevalence": K}
def through_a_cache(table):
    return {"prevalence": cached()}
def of_a_class(table):
    return {"prevalence": Rule.k}
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A module that the session has imported."""
    Path("session_library.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("session_library")
    del sys.modules["session_library"]


def test_what_the_session_sets_in_a_module_counts(library, monkeypatch):
    def imports_it_late(table):
        import session_library

        return {"prevalence": session_library.LATE}

    library.K = 0.9
    library.Rule.k = 0.8
    library.LATE = 0.7
    kinds = library.through_a_cache, library.plain, library.of_a_class, imports_it_late
    estimators = {kind.__name__: {"kind": kind, "interval": "none"} for kind in kinds}
    found = run(TRIAL, estimators, replications=1).data.estimate
    assert found.values.ravel().tolist() == [0.9, 0.9, 0.8, 0.7]
    library.K = 0.6
    assert in_the_child(library.plain) == 0.6


def test_an_edited_module_is_refused_until_it_is_reloaded(library):
    assert in_the_child(library.plain) == 0.1
    Path("session_library.py").write_text(LIBRARY.replace(": K}", ": 2 * K}"))
    with pytest.raises(InputError, match="edited after it was imported"):
        in_the_child(library.plain)
    assert in_the_child(importlib.reload(library).plain) == 0.2


def test_what_cannot_be_sent_is_refused():
    database = sqlite3.connect(":memory:")
    with pytest.raises(InputError, match=r"cannot be sent.*Connection"):
        in_the_child(lambda table: database)
    database.close()


def test_every_command_runs_the_file_again():
    Path("helper.py").write_text("import pathlib\nK = float(pathlib.Path('k.txt').read_text())")
    Path("mine.py").write_text("from helper import K" + returning("K"))
    config = {"generator": TRIAL, "estimators": {"it": "mine.py:it"}}
    for value in 0.1, 0.9:
        Path("k.txt").write_text(str(value))
        assert simjury.replay(config, "it", 0).estimates.estimate.tolist() == [value]


def test_a_masked_value_is_missing():
    def answer(value):
        estimator = simjury.make_estimator(lambda table: {"prevalence": value})
        return estimator.point(TABLE, ["prevalence"])

    assert answer(np.ma.masked).failures == {0: "returned NaN or infinity"}
    assert np.isnan(answer({"estimate": 0.8, "se": np.ma.masked}).se).all()
