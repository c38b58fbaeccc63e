"""A plug-in's file imports the modules and packages beside it."""

import os
import sys
from pathlib import Path

import pytest
from helpers import TRIAL, run

import simjury
from simjury.simulation import workers

PLUGIN = """
import helper

def at_the_top(table):
    return {"prevalence": helper.value()}

def inside(table):
    import tools.rates
    return {"prevalence": tools.rates.VALUE}
"""


def write(folder, files):
    for name, source in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        os.utime(path, (1e9, 1e9))  # as if edited within a second, which a .pyc cannot tell


def project(folder, value):
    files = {
        "mine.py": PLUGIN,
        "helper.py": "def value():\n    from tools import rates\n    return rates.VALUE\n",
        "tools/__init__.py": "",
        "tools/rates.py": "from .constants import VALUE\n",
        "tools/constants.py": f"VALUE = {value}\n",
    }
    write(folder, files)
    return {
        f"{folder} {name}": {"kind": f"{folder}/mine.py:{name}", "interval": "none"}
        for name in ("at_the_top", "inside")
    }


@pytest.mark.parametrize("jobs", [1, 2])
def test_edits_are_seen_and_folders_do_not_mix(jobs, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_PROCESSES_SECONDS", 1e-9)
    monkeypatch.setattr("simjury.experiment.runner._TIMING_SECONDS", 0)

    def estimates(first, second, out):
        estimators = project("first", first) | project("second", second)
        results = run(TRIAL, estimators, out, jobs, replications=3)
        return results.data.estimate.sel(estimand="prevalence").values.T.tolist()

    assert estimates(0.1, 0.2, "out") == [[0.1, 0.1, 0.2, 0.2]] * 3
    assert estimates(0.3, 0.2, "again") == [[0.3, 0.3, 0.2, 0.2]] * 3
    assert not {"helper", "tools"} & sys.modules.keys()


def test_moving_a_project_recomputes_nothing():
    def computed(folder):
        kinds = {name: f"{folder}/mine.py:{name}" for name in ("at_the_top", "inside")}
        return run(TRIAL, kinds, replications=1).computed

    project("here", 0.1)
    assert computed("here") == 2
    Path("here").rename("there")
    assert computed("there") == 0


def test_the_other_commands_see_edits_too():
    for value in 0.25, 0.75:
        estimators = project("study", value)
        for label, options in estimators.items():
            assert simjury.check(options["kind"]).passed
            found = simjury.estimate("ncsc-verdicts", options["kind"])
            assert found.estimates.estimate.tolist() == [value]
            again = simjury.replay({"generator": TRIAL, "estimators": estimators}, label, 0)
            assert again.estimates.estimate.tolist() == [value]


@pytest.mark.parametrize(
    "source",
    [
        "import math, helper as h; VALUE = h.VALUE",
        "from helper import *",
        "from . import helper; VALUE = helper.VALUE",
        "import bare.part as part; VALUE = part.VALUE",
        "from bare.part import VALUE",
        "import numpy, json; VALUE = numpy.float64(json.loads('0.25'))",
        "import pandas; VALUE = pandas.Series([0.25])[0]",
    ],
)
def test_forms_of_import(source):
    """The last two must get the real libraries, despite the files that share their names."""
    files = dict.fromkeys(["helper.py", "bare/part.py", "json.py", "numpy/a.py"], "VALUE = 0.25")
    plugin = f"{source}\ndef mine(table):\n    return {{'prevalence': VALUE}}\n"
    write("study", files | {"pandas.py": plugin})
    found = simjury.estimate("ncsc-verdicts", "study/pandas.py:mine", interval="none")
    assert found.estimates.estimate.tolist() == [0.25]


def test_a_class_with_its_base_beside_it():
    base = (
        "from simjury.api import Estimates, Estimator\n"
        "class Base(Estimator):\n"
        "    def point(self, counts, names):\n"
        "        result = Estimates.empty(names, len(counts))\n"
        "        result.estimate[:] = self.value()\n"
        "        return result\n"
    )
    mine = (
        "from base import Base\n"
        "class Mine(Base):\n"
        "    def value(self):\n"
        "        from helper import VALUE\n"
        "        return VALUE\n"
    )
    write("study", {"base.py": base, "mine.py": mine, "helper.py": "VALUE = 0.25"})
    results = run(TRIAL, {"mine": "study/mine.py:Mine"}, replications=2)
    assert (results.data.estimate == 0.25).all()
