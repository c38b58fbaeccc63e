"""Memory and time as experiments grow, through `simjury run` with its report."""

import numpy as np
from timing import command, panel, run

TRIAL = {"kind": "trial", "n": 290, "prevalence": 0.72, "jury_accuracy": 0.85}


def tenfold(small, large):
    less, more = run(small), run(large)
    yield f"a tenth: {less}; all: {more}; ratio {more.seconds / less.seconds:.1f}"
    yield f"simjury report on it: {command('report', 'out')}"


def replications(count):
    return {"replications": count, "generator": TRIAL, "estimators": {"closed-form": {}}}


def scenarios(deltas, estimator="closed-form", generator=TRIAL):
    grid = {
        "delta": np.linspace(0, 0.05, deltas).tolist(),
        "gamma": np.linspace(0, 0.1, 100).tolist(),
    }
    return {"replications": 20, "generator": generator | grid, "estimators": {estimator: {}}}


def two_workers():
    config = {
        "replications": 20_000,
        "generator": {"kind": "fitted", "data": "ncsc", "n": 271},
        "estimators": {"loglinear": {}},
    }
    one, two = run(config), run(config, jobs=2)
    yield f"one: {one}; two: {two}; ratio {one.seconds / two.seconds:.2f}"


def raters():
    for size in 3, 7, 12, 16:
        config = {
            "replications": 300,
            "generator": panel(size),
            "estimators": {"latent-class": {}},
            "estimands": ["prevalence", "accuracy"],
        }
        yield f"{size} raters: {run(config, '--no-report')}"


GROUPED = {"kind": "trial", "n": 500, "groups": {"a": 0.3, "b": 0.8}, "jury_accuracy": 0.85}
ROWS = {
    "10^8 closed-form replications": lambda: tenfold(replications(10**7), replications(10**8)),
    "10,000 scenarios, closed form": lambda: tenfold(scenarios(10), scenarios(100)),
    "1,000 scenarios, Hui-Walter": lambda: [run(scenarios(10, "hui-walter", GROUPED))],
    "workers, on 3b with default intervals": two_workers,
    "300 replications with intervals": raters,
}
