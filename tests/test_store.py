"""No result is lost, and no stale one is reused."""

import copy
import gc
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import types
from pathlib import Path

import psutil
import pytest
import xarray as xr
from helpers import TRIAL, numbers, run

import simjury
from simjury import InputError
from simjury.core.estimates import Estimates
from simjury.experiment import computing
from simjury.experiment.preparation import prepare
from simjury.plugins import sources
from simjury.simulation.guard import Lost
from simjury.store.block_store import Store

BOUND = {"bound": "closed-form"}
SHIFTED = {"bound": {"kind": "closed-form", "delta": 0.05}}
RELEASED = Path(__file__).parent / "stored" / "format-1"

pytestmark = pytest.mark.usefixtures("without_figures")


def interrupt(*arguments, after=2, **options):
    """A run that gets Ctrl-C once it has stored a few blocks."""
    add, calls = Store.add, itertools.count(1)

    def add_then_interrupt(*block):
        add(*block)
        if next(calls) == after:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "add", add_then_interrupt)
        run(*arguments, **options)


def stored_keys():
    return {path.name.partition(".")[0] for path in Path("out/blocks").iterdir()}


# Replacing results


@pytest.mark.parametrize("estimators", [BOUND, SHIFTED])
def test_an_interrupted_rerun_leaves_the_finished_results(estimators, cli):
    run(TRIAL, BOUND)
    before = numbers("out")
    shutil.rmtree("out/blocks")
    interrupt(TRIAL, estimators)
    assert "A rerun is unfinished" in cli("report", "out")[1]
    assert simjury.Results("out").unfinished_rerun
    xr.testing.assert_equal(numbers("out"), before)
    resumed = run(TRIAL, estimators)
    assert 0 < resumed.computed < 40 and not resumed.unfinished_rerun


@pytest.mark.parametrize(
    ("estimators", "target"), [(SHIFTED, 0.002), (BOUND, 0.02)], ids=["different", "fewer"]
)
def test_replaced_results_are_kept_whole(estimators, target, capsys):
    rule = {"least": 10, "most": 500}
    run(TRIAL, BOUND, replications=rule | {"target_mcse": 0.002}).write_report()
    names = "results.nc", "summary.csv", "manifest.json", "report.html"
    before = {name: Path("out", name).read_bytes() for name in names}
    results = run(TRIAL, estimators, replications=rule | {"target_mcse": target})
    kept = Path("out/earlier/1")
    assert results.earlier == [kept]
    assert str(kept) in str(results) and str(kept) in capsys.readouterr().err
    assert not Path("out/report.html").exists()
    assert {name: (kept / name).read_bytes() for name in names} == before
    assert simjury.report(kept).data.replications > 10


def test_results_from_other_code_are_kept_even_with_the_same_replications(monkeypatch):
    run(TRIAL, BOUND)
    monkeypatch.setattr(sources, "_library_versions", lambda: {"numpy": "upgraded"})
    results = run(TRIAL, BOUND)
    assert (results.computed, len(results.earlier)) == (40, 1)


@pytest.mark.parametrize("replications", [40, 50])
def test_results_whose_decomposition_changes_are_kept(replications, monkeypatch):
    run(TRIAL, BOUND)
    shutil.rmtree("out/blocks")
    limits = computing.limits
    monkeypatch.setattr(computing, "limits", lambda *arguments: 0.9 * limits(*arguments))
    assert run(TRIAL, BOUND, replications=replications).earlier == [Path("out/earlier/1")]


def test_a_limit_that_was_never_reached_binds_nobody():
    rule = {"target_mcse": 0.02, "least": 30, "most": 50_000}
    assert run(TRIAL, BOUND, replications=rule).data.replications == 30
    with pytest.raises(InputError, match="more replications, 30"):
        run(TRIAL, BOUND, replications=20)
    assert run(TRIAL, BOUND, replications=40).computed == 10


def test_a_released_folder_survives_an_interrupted_rerun_and_a_whole_one():
    shutil.copytree(RELEASED, "out")
    config = json.loads(Path("out/manifest.json").read_text())["config"]
    stored = (RELEASED / "results.nc").read_bytes()
    interrupt(**config, after=1)
    assert simjury.report("out").unfinished_rerun
    assert Path("out/results.nc").read_bytes() == stored
    assert run(**config).earlier == [Path("out/earlier/1")]
    assert Path("out/earlier/1/results.nc").read_bytes() == stored


def test_growing_repeating_and_forcing_make_no_copies():
    run(TRIAL, BOUND, estimands=["agreement"])
    run(TRIAL, BOUND)
    grid = TRIAL | {"n": [100, 290]}
    run(grid, BOUND)
    config = {"generator": grid, "estimators": {"a": SHIFTED["bound"]} | BOUND, "replications": 50}
    assert simjury.run(config, "out", report=False).computed == 2 * (50 + 10)
    assert simjury.run(config, "out", force=True, dry_run=True).needs.replications == 200
    assert simjury.run(config, "out", report=False).computed == 0
    forced = simjury.run(config, "out", force=True, report=False)
    assert (forced.computed, forced.earlier) == (200, [])
    assert simjury.run(config, "out", report=False).computed == 0


@pytest.mark.parametrize(
    ("flags", "advice"), [([], "same command resumes"), (["--force"], "without --force resumes")]
)
@pytest.mark.parametrize("trouble", [KeyboardInterrupt, OSError])
def test_a_stopped_run_says_how_to_resume(flags, advice, trouble, cli, monkeypatch):
    def stop(*arguments):
        raise trouble

    monkeypatch.setattr("simjury.commands.run.prepare", stop)
    assert advice in cli("run", "quickstart", *flags)[2]


def test_stale_blocks_do_not_pile_up():
    def shifted(delta):
        return {"bound": {"kind": "closed-form", "delta": delta}}

    run(TRIAL, BOUND)
    for delta in 0.01, 0.02, 0.03, 0.04:
        interrupt(TRIAL, shifted(delta))
    assert len(stored_keys()) == 3  # the finished run's, and the last two attempts'
    assert run(TRIAL, BOUND).computed == 0
    assert len(stored_keys()) == 1


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("reported", [False, True])
def test_a_mistyped_count_does_not_lock_the_folder(finished, reported):
    run(TRIAL, BOUND, "meant")
    if finished:
        run(TRIAL, BOUND)
    interrupt(TRIAL, BOUND, replications=600_000)
    if reported:
        shown = str(simjury.report("out"))
        assert ("A rerun is unfinished" if finished else "5 of 600,000") in shown
    assert run(TRIAL, BOUND).earlier == []
    xr.testing.assert_equal(numbers("out"), numbers("meant"))


def test_a_report_follows_a_first_run_as_it_is_resumed():
    for done in 5, 10:
        interrupt(TRIAL, BOUND)
        partial = simjury.report("out")
        assert f"{done} of 40" in str(partial) and partial.earlier == []


@pytest.mark.parametrize("name", ["results.nc", "summary.csv"])
def test_a_report_restores_a_deleted_file(name):
    run(TRIAL, BOUND)
    before, summary = numbers("out"), Path("out/summary.csv").read_bytes()
    Path("out", name).unlink()
    assert simjury.report("out").earlier == []
    xr.testing.assert_equal(numbers("out"), before)
    assert Path("out/summary.csv").read_bytes() == summary


def test_a_report_removes_its_own_stale_tables_and_no_others():
    run(TRIAL, BOUND, focus="agreement").write_report()
    Path("out/tables/summary_mine.tex").touch()
    run(TRIAL, BOUND, focus="accuracy[jury]")
    simjury.report("out")
    stems = {path.stem for path in Path("out/tables").iterdir()}
    assert stems == {"summary_accuracy_jury", "summary_mine", "estimators"}


def test_a_kill_at_any_step_of_a_replacement_loses_nothing():
    """A copy of the folder before each rename or deletion is what a kill would leave there."""
    run(TRIAL, BOUND, replications=1)
    old, moments = numbers("out"), {}

    def photographed(step):
        def copy_then_step(*arguments, **options):
            paths = sorted(Path("out").rglob("*"))
            state = tuple((path, path.is_file() and path.read_bytes()) for path in paths)
            if state not in moments:
                moments[state] = shutil.copytree("out", f"moment-{len(moments)}")
            return step(*arguments, **options)

        return copy_then_step

    with pytest.MonkeyPatch.context() as patch:
        for name in "replace", "rename", "unlink":
            patch.setattr(Path, name, photographed(getattr(Path, name)))
        run(TRIAL, SHIFTED, replications=1)
    new, new_summary = numbers("out"), Path("out/summary.csv").read_bytes()
    assert len(moments) > 8
    for folder in moments.values():
        assert numbers(folder).equals(old) or numbers(f"{folder}/earlier/1").equals(old)
        (kept,) = run(TRIAL, SHIFTED, folder, replications=1).earlier
        assert numbers(kept).equals(old) and numbers(folder).equals(new)
        assert Path(folder, "summary.csv").read_bytes() == new_summary


# Open files, and results that are still held


def test_no_file_is_open_when_it_is_replaced_and_held_results_keep_their_numbers(monkeypatch):
    def replace_as_on_windows(source, target):
        is_open = {Path(file.path) for file in psutil.Process().open_files()}
        if is_open & {source.resolve(), target.resolve()}:
            raise PermissionError(f"{target} is open")
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace_as_on_windows)
    held, expected = [], []
    for estimators, count in (BOUND, 40), (BOUND, 50), (SHIFTED, 50):
        results = run(TRIAL, estimators, replications=count)
        assert results.data.estimate[0, 0, 0].notnull()
        held += [results.data, copy.deepcopy(simjury.report("out").data)]
        expected += [numbers("out")] * 2
    for data, before in zip(held, expected, strict=True):
        xr.testing.assert_equal(data, before)


def test_a_held_results_copy_goes_when_it_does(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    held = run(TRIAL, BOUND)
    run(TRIAL, SHIFTED)
    with pytest.raises(InputError, match="other results now"):
        held.write_report()
    assert len(list(temporary.iterdir())) == 1
    del held
    gc.collect()
    assert not list(temporary.iterdir())


def test_held_results_refuse_a_file_that_another_process_replaced():
    held = pickle.loads(pickle.dumps(run(TRIAL, BOUND)))
    before = numbers("out")
    run(TRIAL, SHIFTED, "other")
    Path("other/results.nc").replace("out/results.nc")
    xr.testing.assert_equal(held.data.value, before.value)
    with pytest.raises(InputError, match="was replaced"):
        held.data.estimate.load()


# Failures of the machine


def test_only_the_machines_failures_are_tried_again():
    def needs_a_file(table):
        return {"prevalence": float(Path("value.txt").read_text())}

    def always_fails(table):
        return 1 / 0

    estimators = {"file": {"kind": needs_a_file, "interval": "none"}, "zero": always_fails}
    first = run(TRIAL, estimators, replications=3)
    assert (first.computed, first.totals.failed.tolist()) == (6, [3, 3])
    Path("value.txt").write_text("0.5")
    second = run(TRIAL, estimators, replications=3)
    assert (second.computed, second.totals.failed.tolist()) == (3, [0, 3])
    assert second.messages.estimator.tolist() == ["zero"]
    assert run(TRIAL, estimators, replications=3).computed == 0


@pytest.mark.parametrize("lost", [True, False], ids=["lost", "failed fit"])
def test_a_decomposition_that_the_machine_spoilt_is_tried_again(lost):
    def lose(*arguments):
        raise Lost("its process died")

    def fail(estimator, counts, names):
        return Estimates.failed(len(counts), "OSError", transient=True)

    def has_decomposition(results):
        return bool(results.data.value.sel(measure="dependence_bias").notnull().any())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(computing, *(("guarded", lose) if lost else ("attempt", fail)))
        assert not has_decomposition(run(TRIAL, BOUND))
    assert has_decomposition(run(TRIAL, BOUND))


# What the key tracks. In each source, VALUE stands for a number that is edited.


@pytest.fixture
def importable(tmp_path, monkeypatch):
    """The working folder is on the path, and what is imported from it is forgotten afterwards."""
    monkeypatch.syspath_prepend(tmp_path)
    yield
    forget_modules()


def forget_modules():
    for name in list(sys.modules):
        if name.partition(".")[0] in ("mine", "helper", "deeper", "tools"):
            del sys.modules[name]


def write(files, value):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(source.replace("VALUE", str(value)))


def key(kind, generator=TRIAL):
    (scenario,) = prepare({"generator": generator, "estimators": {"it": kind}}).scenarios
    return scenario.arms["it"].key


def function(*lines):
    return "def it(table):\n" + "".join(f"    {line}\n" for line in lines)


LAZY = function("import helper", "return {'prevalence': helper.X}")
FILES = {
    "its own file": {"mine.py": "X = VALUE\n" + function("return globals()['X']")},
    "an import in the function": {"mine.py": LAZY, "helper.py": "X = VALUE"},
    "an import of an import": {
        "mine.py": LAZY,
        "helper.py": "from deeper import X",
        "deeper.py": "X = VALUE",
    },
    "import_module": {
        "mine.py": function("import importlib", "return importlib.import_module('helper').X"),
        "helper.py": "X = VALUE",
    },
    "a submodule": {
        "mine.py": function("import tools", "return tools.rates.X"),
        "tools/__init__.py": "from . import rates",
        "tools/rates.py": "X = VALUE",
    },
}


@pytest.mark.parametrize("files", FILES.values(), ids=FILES)
@pytest.mark.parametrize("given_as", ["file", "object"])
def test_the_key_follows_edits_to_files(files, given_as, importable):
    def key_with(value):
        forget_modules()
        if given_as == "object":
            write(files, value)
            return key(__import__("mine").it)
        write({f"study/{name}": source for name, source in files.items()}, value)
        return key("study/mine.py:it")

    assert key_with(1) == key_with(1) != key_with(22)


CLASS = "from simjury.api import Estimator\nclass it(Estimator):\n    "
CALLABLE = "class Rule:\n    def __call__(self, table): return self.x\n    "
NOTEBOOKS = {
    "a global": "X = VALUE\n" + function("return [X for _ in table]"),
    "a helper": "def f(): return VALUE\n" + function("return f()"),
    "a cached helper": "import functools\n@functools.cache\ndef f(): return VALUE\n"
    + function("return f()"),
    "a compiled helper": "import numba\n@numba.njit\ndef f(): return VALUE\n"
    + function("return f()"),
    "a frame": "import pandas\nX = pandas.DataFrame({'a': [VALUE], 'b': ['c']})\n"
    + function("return X"),
    "a default": "def it(table, x=VALUE): return x",
    "a closure": "it = (lambda x: lambda table: x)(VALUE)",
    "a partial": "import functools\nit = functools.partial(lambda table, x: x, x=VALUE)",
    "a named partial": "from functools import *\ndef f(table, x=0): return x\n"
    "it = update_wrapper(partial(f, x=VALUE), f)",
    "__init__": "class Rule:\n    def __init__(self): self.x = VALUE\n" + function("return Rule()"),
    "an instance's state": CALLABLE + "pass\nit = Rule()\nit.x = VALUE",
    "an instance's class": CALLABLE + "x = property(lambda self: VALUE)\nit = Rule()",
    "a method's global": "X = VALUE\n" + CLASS + "def point(self, counts, names): return X",
    "a private attribute": CLASS + "_x: int = VALUE",
    "a class that a library made": "import dataclasses\n"
    "Rule = dataclasses.make_dataclass('Rule', [('x', int, VALUE)])\n" + function("return Rule()"),
    "an import": "Path('helper.py').write_text('X = VALUE')\n" + LAZY,
}


@pytest.mark.parametrize("source", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_the_key_follows_a_notebook(source, importable):
    def key_with(value):
        namespace = {"__name__": "__main__", "Path": Path}
        exec(source.replace("VALUE", str(value)), namespace)
        return key(namespace["it"])

    assert key_with(1) == key_with(1) != key_with(2)


def test_only_equal_built_ins_share_a_key():
    def mine(table):
        return {}

    estimators = {"a": mine, "b": mine, "c": "closed-form", "d": "closed-form"}
    (scenario,) = prepare({"generator": TRIAL, "estimators": estimators}).scenarios
    a, b, c, d = (arm.key for arm in scenario.arms.values())
    assert a != b and c == d


@pytest.mark.parametrize(
    ("line", "is_reused"),
    [
        ("import sys; sys.path.insert(0, 'lib'); import helper", False),
        ("import importlib; importlib.import_module('hel' + 'per')", False),
        ("import sys; sys.path.insert(0, 'lib'); from json import loads", True),
        ("import an_optional_library", True),
    ],
)
def test_nothing_is_reused_if_an_import_cannot_be_followed(line, is_reused, capsys):
    Path("mine.py").write_text(function(line))
    assert (key("mine.py:it") == key("mine.py:it")) == is_reused
    assert ("never reused" not in capsys.readouterr().err) == is_reused


def test_the_key_follows_a_generator():
    source = (
        "from simjury.worlds.trial import Trial\n"
        "from simjury.core.world import World\n"
        "class Odd(World):\n"
        "    def draw(self, random, size): return super().draw(random, size + VALUE)[VALUE:]\n"
        "class Mine(Trial):\n"
        "    def world(self): return Odd(self.joint(), self.n)\n"
    )

    def key_with(value):
        write({"mine.py": source}, value)
        return key("closed-form", TRIAL | {"kind": "mine.py:Mine"})

    assert key_with(1) == key_with(1) != key_with(2)


@pytest.mark.parametrize("file", ["simjury/simulation/draws.py", "estimators/closed_form.py"])
def test_the_key_follows_simjurys_source(file, monkeypatch):
    for package in simjury, simjury.estimators:
        name = package.__name__.rpartition(".")[2]
        shutil.copytree(package.__path__[0], name, ignore=shutil.ignore_patterns("__pycache__"))
    copies = types.SimpleNamespace(
        __path__=["simjury"], estimators=types.SimpleNamespace(__path__=["estimators"])
    )
    monkeypatch.setattr(sources, "simjury", copies)
    before = key("closed-form")
    Path(file).write_text("# edited")
    with_old_code_in_memory = key("closed-form")
    monkeypatch.setattr(sources, "_OWN_SOURCE_AT_IMPORT", sources._own_source())
    assert len({before, with_old_code_in_memory, key("closed-form")}) == 3


def test_an_edit_of_simjury_after_an_estimate_is_seen_by_the_first_run():
    program = (
        "import pathlib, simjury.estimators\n"
        "simjury.estimators.__path__.insert(0, '.')\n"
        "simjury.estimate('ncsc-verdicts', 'closed-form')\n"
        "pathlib.Path('edited.py').touch()\n"
        "from simjury.plugins import sources\n"
        "print(len(sources._OWN_SOURCE_AT_IMPORT | sources._own_source()))"
    )
    # The core, and the estimators both before and after the edit.
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "3"


@pytest.mark.parametrize("imported", ["from helper import X", "import helper"])
def test_old_code_in_memory_does_not_take_the_new_sources_key(imported, importable):
    def current_key():
        namespace = {"__name__": "__main__"}
        exec(f"{imported}\n" + function("import helper as _", "return X or helper.X"), namespace)
        return key(namespace["it"])

    write({"helper.py": "X = VALUE"}, 1)
    before = current_key()
    write({"helper.py": "X = VALUE"}, 2)
    with_old_code_in_memory = current_key()
    forget_modules()
    assert len({before, with_old_code_in_memory, current_key()}) == 3


def test_a_rerun_in_one_process_runs_the_edited_module(importable):
    namespace = {"__name__": "__main__"}
    exec(LAZY, namespace)
    estimators = {"it": {"kind": namespace["it"], "interval": "none"}}
    for value in 0.25, 0.75:
        write({"helper.py": "X = VALUE"}, value)
        assert (run(TRIAL, estimators, replications=2).data.estimate == value).all()


def test_an_edit_that_python_would_miss_is_imported(importable, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write({"helper.py": "X = VALUE"}, 1)
    __import__("helper")
    forget_modules()
    first_written = Path("helper.py").stat().st_mtime_ns
    write({"helper.py": "X = VALUE"}, 2)
    for path in Path("helper.py"), *Path("__pycache__").iterdir():
        os.utime(path, ns=(first_written, first_written))
    sources.checksums([], ["helper"])
    assert __import__("helper").X == 2


def test_keys_are_the_same_in_another_process_and_beside_another_estimator():
    Path("mine.py").write_text(
        "import dataclasses, enum, logging, threading\n"
        "from random import random\n"
        "from numpy.random import normal\n"
        "from scipy.stats import norm, ttest_ind as t\n"
        "from simjury.api import Estimator\n"
        "NAMES, LOG, LOCK = {'a', 'b', 'c', 'd'}, logging.getLogger('mine'), threading.Lock()\n"
        "Colour = enum.Enum('Colour', 'red green')\n"
        "@dataclasses.dataclass\n"
        "class Rule:\n"
        "    x: float = 0.5\n"
        "class it(Estimator):\n"
        "    rule: Rule = Rule()\n"
        "    def point(self, counts, names):\n"
        "        return random, normal, norm, t, NAMES, LOG, LOCK, Colour, counts in {'e', 'f'}\n"
    )
    Path("other.py").write_text(LAZY)
    config = {"generator": TRIAL, "estimators": {"it": "mine.py:it", "other": "other.py:it"}}
    program = (
        "from simjury.experiment.preparation import prepare\n"
        f"print(prepare({config}).scenarios[0].arms['it'].key)"
    )
    elsewhere = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert elsewhere.strip() == key("mine.py:it")
