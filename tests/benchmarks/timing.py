"""Run simjury as a user does, as a whole process, and measure it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

FIVE = [(0.9, 0.95), (0.85, 0.9), (0.8, 0.85), (0.75, 0.9), (0.7, 0.8)]


class Usage(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


# A child's peak memory starts from its parent's, so a small process does the launching.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def process(*command, **environment):
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    return Usage(*map(float, subprocess.check_output(launch, env=os.environ | environment).split()))


def command(*arguments, **environment):
    return process(sys.executable, "-m", "simjury", *arguments, **environment)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value)


def run(config, *options, jobs=1):
    """`simjury run` into a fresh `out`, with storage, summary and report."""
    shutil.rmtree("out", ignore_errors=True)
    Path("bench.toml").write_text(
        "".join(f"{key} = {toml(value)}\n" for key, value in config.items())
    )
    return command("run", "bench.toml", "--out", "out", "--jobs", jobs, *options)


def panel(size, **options):
    rates = (FIVE * 4)[:size]
    raters = {
        f"r{k + 1}": {"sensitivity": se, "specificity": sp} for k, (se, sp) in enumerate(rates)
    }
    mix = {} if "groups" in options else {"prevalence": 0.3}
    return {"kind": "panel", "n": 1000, "raters": raters} | mix | options
