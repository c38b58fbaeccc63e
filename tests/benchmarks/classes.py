"""Latent class models with more classes, abstentions and scales: coverage, size and time."""

import os
import sys
import time
from pathlib import Path

import numpy as np

import simjury
from simjury.inference.goodness import fit_statistics
from simjury.plugins.defaults import REJECTED_BELOW

sys.path.append(str(Path(__file__).parents[1]))
from class_worlds import SHARES, TOWNS, graded, hung_juries, of_accuracy
from helpers import world

SAMPLES = int(os.environ.get("SAMPLES", 100))
MANY_STARTS = 400
CHECKED = 10
"""So many samples are also fitted from many starts."""


def panel(n, raters, **options):
    return world("panel", n=n, raters=raters, **options)


def worlds():
    abstaining = {"abstention": {"negative": 0.15, "positive": 0.05}}
    yield "3 classes, 3 raters", panel(300, of_accuracy(3), classes=SHARES)
    yield "3 classes, 5 raters", panel(100, of_accuracy(5), classes=SHARES)
    yield "3 classes, groups, gaps", panel(500, of_accuracy(3), groups=TOWNS, missing=0.2)
    yield "4 classes, 4 raters", panel(300, of_accuracy(4), classes=4)
    yield "3 abstain", panel(300, of_accuracy(3, **abstaining), prevalence=0.3)
    yield "5 abstain", panel(100, of_accuracy(5, **abstaining), prevalence=0.3)
    yield "3 scales", panel(100, graded(0.9, 0.85, 0.8), prevalence=0.3)
    yield "3 scales", panel(500, graded(0.9, 0.85, 0.8), prevalence=0.3)
    yield (
        "a scale, 2 tests",
        panel(1000, graded(0.9, grades=10) | of_accuracy(2, 0.9, 0.8), prevalence=0.15),
    )
    yield "2 scales, groups", panel(600, graded(0.9, 0.85), groups={"low": 0.1, "high": 0.7})
    yield "3b, juries hang", hung_juries(300)
    yield "3b, juries hang", hung_juries(3000)
    # These are large enough for the quick interval.
    yield "8 scales", panel(500, graded(*[0.75] * 8, grades=8), prevalence=0.3)
    yield "32 abstain", panel(320, of_accuracy(32, **abstaining), prevalence=0.3)
    yield "5 classes, 4 raters", panel(600, of_accuracy(4, 0.85, 0.7), classes=5)
    yield "a rare class", panel(300, of_accuracy(4), classes={"x": 0.6, "y": 0.37, "z": 0.03})


def measured(name, source):
    kind = "loglinear" if source.layout.evidence or source.layout.groups else "latent-class"
    estimator, random = simjury.make_estimator(kind), np.random.default_rng(1)
    true = simjury.truth(source.joint)
    values = np.array(list(true.values()))
    covers, rejected, found, seconds = [], [], [], 0.0
    for sample in range(SAMPLES):
        table = source.draw(random, 1)
        table = table.keep(table.values[0] > 0)
        start = time.process_time()
        result = estimator.estimate(table, list(true))
        seconds += time.process_time() - start
        # A failure has no interval, and so counts as a miss.
        covers.append((result.lower[0] <= values + 1e-9) & (values - 1e-9 <= result.upper[0]))
        rejected.append(fit_statistics(result.fit)["p_value"] < REJECTED_BELOW)
        if sample < CHECKED:
            best = estimator.but(starts=MANY_STARTS).fit(table).loglik[0]
            found.append(result.fit.loglik[0] > best - 1e-4)
    coverage = np.mean(covers, axis=0)
    return (
        f"{name}, n = {source.n}: coverage {coverage.mean():.1%}, lowest {coverage.min():.1%} "
        f"({list(true)[coverage.argmin()]}); rejected {np.mean(rejected):.1%}; the best of "
        f"{MANY_STARTS} starts reached in {np.mean(found):.0%}; {seconds / SAMPLES:.2f} s a table"
    )


def each_world():
    for name, source in worlds():
        yield measured(name, source)


ROWS = {"classes": each_world}
