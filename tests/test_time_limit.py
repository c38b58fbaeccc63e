"""`time_limit` is for one replication's own work: not for imports, restarts or a whole batch."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from helpers import TRIAL, draws, world

import simjury
from simjury.simulation.guard import estimate_safely

LIMIT = 1.0


def numbered_tables(count):
    """Each table's first cell holds its number."""
    cells = np.array([[number, 5, 5, 5] for number in range(count)])
    return draws(world(**TRIAL), count).resampled(cells)


def failures(function, count):
    estimator = simjury.make_estimator(function, interval="none")
    return estimate_safely(estimator, numbered_tables(count), ["prevalence"], LIMIT).failures


def test_a_slow_import_is_not_timed_even_after_a_death():
    Path("slow.py").write_text(f"import time\ntime.sleep({1.2 * LIMIT})\n")
    Path("mine.py").write_text(
        "import os\n"
        "def mine(table):\n"
        "    import slow\n"
        "    return os._exit(3) if table[0, 0] == 0 else {'prevalence': 0.5}\n"
    )
    assert failures("mine.py:mine", 4) == {0: "its process died"}


def test_a_hang_after_an_import_costs_one_replication_and_leaves_no_process(tmp_path):
    def hangs(table):
        if table[0, 0] == 0:
            import colorsys  # noqa: F401

            helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            (tmp_path / "helper").write_text(str(helper.pid))
            helper.wait()
        return {"prevalence": 0.5}

    Path("random.py").write_text(
        "raise SystemExit"
    )  # the new process must not take it for Python's
    assert failures(hangs, 4) == {0: "ran past the time limit of 1 s"}
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(Path("helper").read_text())).status() == psutil.STATUS_ZOMBIE


def test_many_quick_replications_are_not_killed_for_their_total(tmp_path):
    log = tmp_path / "processes"

    def quick(table):
        time.sleep(LIMIT / 50)
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return {"prevalence": 0.5}

    assert not failures(quick, 70)
    processes = log.read_text().split()
    assert len(processes) == 70 and len(set(processes)) == 1
