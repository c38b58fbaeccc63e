"""Real processes and signals: whatever happens, the same command ends with the same results."""

import errno
import io
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import MagicMock

import psutil
import pytest
import xarray as xr
from helpers import numbers

import simjury
from simjury.simulation.child import Child, Lost

CONFIG = """
replications = 300
estimands = ["accuracy", "prevalence"]
[generator]
kind = "fitted"
data = "ncsc"
n = [271, 300, 400, 500]
[estimators.loglinear]
[estimators.mine]
kind = "mine.py:agreement"
interval = "none"
"""
PLUGIN = """
def agreement(tables):
    pairs = tables.values.sum(axis=(3, 4))
    return {"accuracy[jury]": (pairs[:, 0, 0] + pairs[:, 1, 1]) / pairs.sum(axis=(1, 2))}
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "config.toml").write_text(CONFIG)
    (folder / "mine.py").write_text(PLUGIN)
    simjury.run(folder / "config.toml", folder / "out", jobs=1, report=False)
    return folder


def start(unbroken, *more, **options):
    command = [
        sys.executable,
        "-m",
        "simjury",
        "run",
        unbroken / "config.toml",
        "--out",
        "out",
        "--no-report",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [*command, *(more or ["--jobs", "2"])], start_new_session=True, **pipes, **options
    )


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def blocks():
    return len(list(Path("out/blocks").glob("[!.]*")))


def assert_finishes_unchanged(process, unbroken):
    _, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    xr.testing.assert_equal(numbers("out"), numbers(unbroken / "out"))
    assert Path("out/summary.csv").read_bytes() == (unbroken / "out/summary.csv").read_bytes()


def test_signals_at_random_moments(unbroken):
    moments = random.Random(6)
    for number in signal.SIGKILL, signal.SIGINT, signal.SIGKILL:
        process, before = start(unbroken), blocks()
        wait_for(lambda before=before: blocks() > before)
        time.sleep(moments.uniform(0, 0.5))
        os.killpg(process.pid, number)
        _, errors = process.communicate(timeout=60)
        if number == signal.SIGINT:
            assert process.returncode == 130 and "resumes" in errors and "Traceback" not in errors
    partial = simjury.report("out", ["png"])
    done = int((partial.data.status == 0).sum())
    assert 0 < done < 2400 and f"{done:,} of 2,400" in str(partial)
    assert partial.data.n_used.sel(measure="failure_rate", estimand="accuracy[jury]").sum() == done
    assert_finishes_unchanged(start(unbroken), unbroken)


def test_a_dead_worker_and_a_second_run(unbroken):
    process = start(unbroken)

    def workers():
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(process.pid).children()
            return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]

    worker, before = wait_for(workers)[0], blocks()
    with pytest.raises(simjury.InputError, match="another simjury process"):
        simjury.run(unbroken / "config.toml", "out")
    wait_for(lambda: blocks() > before)
    worker.kill()
    assert_finishes_unchanged(process, unbroken)


@pytest.mark.parametrize("room", [9_000, 150_000])
def test_a_full_disk(unbroken, room):
    """A limit on file size makes writes fail as a full disk does: in a block, or in results.nc."""
    subprocess.run(["cp", "-r", unbroken / "out", "out"], check=True)
    if room < 100_000:
        # A first run that has one arm left to compute.
        largest = max(Path("out/blocks").iterdir(), key=lambda path: path.stat().st_size)
        arm = largest.name.partition(".")[0]
        for path in *Path("out/blocks").glob(f"{arm}.*"), Path("out/results.nc"):
            path.unlink()
    process = start(
        unbroken, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    _, errors = process.communicate(timeout=200)
    assert process.returncode == 1 and "resumes" in errors and "Traceback" not in errors
    assert not list(Path("out").rglob("*.part"))
    assert_finishes_unchanged(start(unbroken), unbroken)


WATCHER = """
import os, sys, time
from simjury.simulation.parent_watch import exit_with

os.getppid = lambda: int(sys.argv[1])  # as on Windows, it never changes
exit_with(int(sys.argv[1]))
print("watching", flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("reaped", [True, False])
def test_a_helper_exits_with_its_parent(reaped):
    with ExitStack() as stack:

        def python(*arguments):
            process = subprocess.Popen([sys.executable, "-c", *arguments], stdout=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        parent = python("import time; time.sleep(600)")
        helper = python(WATCHER, str(parent.pid))
        assert helper.stdout.readline() and helper.poll() is None
        parent.kill()
        if reaped:
            parent.wait()
        assert helper.wait(timeout=60) == 1


def test_a_dead_pipe_as_windows_reports_it():
    class DeadPipe(io.BytesIO):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    child = Child()
    child.process.kill()
    child.process.stdin.close()
    child.process.stdin = DeadPipe()
    with pytest.raises(Lost, match="its process died"):
        child.call(60, print)


def test_on_windows_the_child_gets_a_process_group_of_its_own(monkeypatch):
    popen = MagicMock()
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
        windows.setattr(subprocess, "Popen", popen)
        Child()
    assert popen.call_args.kwargs["creationflags"] == 0x200
