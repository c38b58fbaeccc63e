"""Benchmarks and long checks. Run `python tests/benchmarks --help`."""

import argparse
import importlib
import os
import platform
import tempfile

# One core for everything that is compared, set before NumPy loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

SUITES = {
    "peers": "simjury beside other tools, with their answers compared",
    "waiting": "whole commands, on small and large inputs",
    "scale": "memory and time as experiments grow",
    "bounds": "the coverage and width of the bounds, in made-up worlds and on real raters",
    "classes": "models with more classes, abstentions and scales: coverage, size and time",
    "crowds": "`dawid-skene` beside crowd-kit, on large crowds, and its coverage",
    "crowd_fit": "the size and power of the fit test for crowds and many classes",
    "pooled_bounds": "the bounds for crowds and many classes: coverage, width and time",
    "crowd_verdicts": "how often validate is wrong on crowds and many classes, and its time",
    "designs": "the size and power of the fit test under real designs",
    "effects": "`random-effects` beside an exact fit, and its coverage",
    "field": "the coverage and width of `verified`, on real raters and in hard worlds",
    "plans": "how often the range of a plan holds the cases that are truly needed",
    "crowd_plans": "the same for crowds, and their time",
    "surveys": "`verified` with weights and clusters, and its time and memory",
    "files": "the time and memory that reading a crowd takes, beside pandas",
    "reading": "how often the reader stops an ordinary panel",
    "verified_crowds": "`verified` on whole crowds and many classes, and its time",
    "verdicts": "how often validate's verdicts are wrong",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="; ".join(f"{k}: {v}" for k, v in SUITES.items()))
    parser.add_argument("suite", choices=SUITES, nargs="?", default="peers")
    parser.add_argument(
        "only", nargs="*", help="run only the rows whose names contain one of these"
    )
    arguments = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, row in importlib.import_module(arguments.suite).ROWS.items():
            if not arguments.only or any(part in name for part in arguments.only):
                for line in row():
                    print(f"{name}: {line}", flush=True)
