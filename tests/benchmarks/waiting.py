"""How long whole commands take, and the same work through Python once it is imported."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import command, panel, process

import simjury


def both(name, data=None, *flags, **options):
    """The better of two runs of the command, and one call of its function."""
    given = [data] if data else []
    spelt = [
        part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)
    ]
    first = command(name, *given, *spelt, *flags)
    best = first if first.seconds > 5 else min(first, command(name, *given, *spelt, *flags))
    function = getattr(simjury, name)
    began = time.perf_counter()
    str(function(*given, **options))
    yield f"command {best}; Python {time.perf_counter() - began:.2f} s"


def on_cases(name, generator, **options):
    world = simjury.make_generator(
        "panel", **{k: v for k, v in generator.items() if k != "kind"}
    ).world()
    world.cases().drop(columns="U").to_csv("cases.csv", index=False)
    return both(name, "cases.csv", **options)


def many_rows(raters, rows, missing=0.0):
    random = np.random.default_rng(0)
    truth = random.random(rows) < 0.3
    columns = {
        f"r{k}": (truth ^ (random.random(rows) < 0.15)).astype(np.int8) for k in range(raters)
    }
    blanked = {
        k: pd.Categorical.from_codes(np.where(random.random(rows) < missing, -1, v), ["0", "1"])
        for k, v in columns.items()
    }
    pd.DataFrame(blanked).rename_axis("id").to_csv("cases.csv")
    reading = process(sys.executable, "-c", "import pandas; pandas.read_csv('cases.csv')")
    yield f"pandas.read_csv alone {reading}"
    yield from both("estimate", "cases.csv")


def first_time(*arguments):
    yield str(command(*arguments, NUMBA_CACHE_DIR=str(Path(f"cache-{arguments[0]}").resolve())))


GROUPS = {f"g{k}": 0.1 + 0.04 * k for k in range(20)}
ROWS = {
    "--help": lambda: [str(min(command("--help") for _ in range(3)))],
    "first estimate, with the compile": partial(first_time, "estimate", "ncsc"),
    "first quickstart, with the compile": partial(first_time, "run", "quickstart"),
    **{
        f"estimate ncsc, model {m}": partial(both, "estimate", "ncsc", model=m)
        for m in ("3b", "3a", "4")
    },
    **{
        f"estimate, {k} raters": partial(on_cases, "estimate", panel(k, n=5000))
        for k in (3, 7, 12, 16)
    },
    **{
        f"estimate, 7 raters, {k} classes": partial(on_cases, "estimate", panel(7), classes=k)
        for k in (3, 4)
    },
    "estimate, 20 groups": partial(on_cases, "estimate", panel(3, n=20_000, groups=GROUPS)),
    "estimate, 10 raters, half missing": partial(
        on_cases, "estimate", panel(10, n=20_000, missing=0.5)
    ),
    "estimate, 500 clusters": partial(
        on_cases,
        "estimate",
        panel(7, n=20_000, clusters=500, cluster_correlation=0.05),
        cluster="cluster",
    ),
    "estimate, random effects": partial(
        on_cases, "estimate", panel(5, n=4000, odds_ratio=2), estimator="random-effects"
    ),
    "estimate, Bayes": partial(both, "estimate", "hui-walter", estimator="bayes"),
    "estimate, 10 million rows of 5 raters": partial(many_rows, 5, 10**7),
    "estimate, 10 million rows of 16 raters": partial(many_rows, 16, 10**7),
    "estimate, 100,000 rows of 16 raters, 20% missing": partial(many_rows, 16, 10**5, 0.2),
    "reproduce": partial(both, "reproduce"),
    "validate ncsc, model 3b": partial(both, "validate", "ncsc", model="3b"),
    **{f"validate, {k} raters": partial(on_cases, "validate", panel(k, n=2000)) for k in (5, 12)},
    "plan ncsc": partial(both, "plan", "ncsc", width=0.1),
}
