"""A real Dask cluster on this machine, whose workers come and go."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import xarray as xr
from helpers import numbers

import simjury
from simjury.plugins import sources
from simjury.simulation.cluster import map_on_cluster

distributed = pytest.importorskip("distributed", reason="needs the dask extra")

CONFIG = """
replications = 300
estimands = ["accuracy", "prevalence"]
generator = { kind = "fitted", data = "ncsc", n = [271, 500] }
estimators.loglinear = { interval = "none", starts = 2 }
estimators.mine = { kind = "mine.py:agreement", interval = "none" }
"""
PLUGIN = """
import os, time
from pathlib import Path

def agreement(tables):
    from helper import share_agreeing
    # Who started this process. The test keeps the work slow for as long as it needs some left.
    Path(LOG, str(os.getppid())).touch()
    if Path(LOG).with_name("slow").exists():
        time.sleep(0.2 * len(tables))
    return {"accuracy[jury]": share_agreeing(tables.values.sum(axis=(3, 4)))}
"""
HELPER = """
def share_agreeing(pairs):
    return (pairs[:, 0, 0] + pairs[:, 1, 1]) / pairs.sum(axis=(1, 2))
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_growing_from_none_to_four_workers_and_losing_them_all(tmp_path):
    for folder in "study", "log", "elsewhere":
        Path(folder).mkdir()
    Path("study/config.toml").write_text(CONFIG)
    Path("study/mine.py").write_text(f"LOG = {str(tmp_path / 'log')!r}\n{PLUGIN}")
    Path("study/helper.py").write_text(HELPER)
    simjury.run("study/config.toml", "local", jobs=1, report=False)
    next(Path("log").iterdir()).unlink()
    Path("slow").touch()

    def at_work():
        return {int(path.name) for path in Path("log").iterdir()}

    def times_waiting():
        return Path("errors").read_text().count("waiting for Dask workers")

    with ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )

        def start(*arguments, **options):
            process = subprocess.Popen([sys.executable, "-m", *arguments], **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def start_worker():
            options = ["--nthreads", "1", "--no-nanny", "--host", "127.0.0.1", "--no-dashboard"]
            options += ["--dashboard-address", "127.0.0.1:0", cluster.scheduler_address]
            return start("dask", "worker", *options, cwd="elsewhere", stderr=subprocess.DEVNULL)

        command = ["run", "study/config.toml", "--out", "out", "--no-report", "--scheduler"]
        errors = stack.enter_context(Path("errors").open("w"))
        client = start("simjury", *command, cluster.scheduler_address, stderr=errors)
        wait_for(lambda: times_waiting() == 1)
        assert not at_work() and not list(Path("out").glob("blocks/*"))
        Path("study").rename("gone")  # the workers have no shared disk

        workers = [start_worker()]
        wait_for(lambda: len(list(Path("out").glob("blocks/*"))) > 10 and at_work())
        workers += [start_worker() for _ in range(3)]
        wait_for(lambda: at_work() == {worker.pid for worker in workers})

        for worker in workers:
            worker.kill()
        wait_for(lambda: times_waiting() == 2)
        Path("slow").unlink()
        workers.append(start_worker())
        assert client.wait(timeout=120) == 0, Path("errors").read_text()

    assert at_work() == {worker.pid for worker in workers}
    xr.testing.assert_equal(numbers("out"), numbers("local"))
    assert Path("out/summary.csv").read_bytes() == Path("local/summary.csv").read_bytes()


@pytest.fixture
def in_threads():
    """A cluster within this process."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        yield cluster


def test_a_worker_with_other_versions_is_refused(in_threads, monkeypatch):
    cores = iter([{"numpy": "2.0"}, {"numpy": "1.0"}])  # the client asks first
    monkeypatch.setattr(sources, "core", lambda: next(cores))
    with pytest.raises(simjury.InputError, match=r"numpy is 1\.0 there and 2\.0 here"):
        list(map_on_cluster(in_threads.scheduler_address, len, iter([b"task"])))
