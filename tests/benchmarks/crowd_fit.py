"""The size and power of the test of fit for crowds."""

import os
import time
from dataclasses import replace
from functools import partial

import numpy as np
from made_up_crowds import Recipe, drawn

from simjury.crowds.fit import fit_crowd
from simjury.crowds.fit_test import check_default_fit, check_fit

SAMPLES = int(os.environ.get("SAMPLES", 50))
SPARSE = Recipe(250, 1000, 5)
DESIGNS = {
    "20 ratings a rater": SPARSE,
    "the same, 30% spammers": replace(SPARSE, spammers=0.3),
    "the same, in batches of 20": replace(SPARSE, spammers=0.3, batch=20),
    "the same, 4 classes": replace(SPARSE, spammers=0.3, batch=20, classes=4),
    "5 ratings a rater": Recipe(1000, 1000, 5, spammers=0.2),
    "skewed workloads": Recipe(150, 800, 10, spammers=0.2, skew=1.5),
    "a rare class": Recipe(100, 2000, 5, rarest=0.05, skew=1),
    "3 a case": Recipe(100, 2000, 3, skew=1, spammers=0.1),
    "3 a case, 5 classes": Recipe(100, 2000, 3, 5, skew=1, spammers=0.1),
    "40 a case": Recipe(40, 100, 40, spammers=0.2),
    "20 classes": Recipe(100, 1000, 5, 20, skew=1, spammers=0.2, rarest=0.1),
    "20 classes, 3 a case": Recipe(100, 1000, 3, 20, skew=1, spammers=0.2, batch=10),
    "weak raters": Recipe(100, 1000, 6, 3, skill=(0.35, 0.65)),
    "weak raters, all alike": Recipe(200, 2000, 5, skill=(0.6, 0.66)),
    "strong raters": Recipe(50, 500, 5, 3, skill=(0.92, 0.99)),
    "alike but for skill": Recipe(200, 5000, 5, 4, alike=True),
    "alike, a panel of 10 classes": Recipe(6, 500, 6, 10, alike=True),
    "tiny": Recipe(10, 20, 5, 3),
    "panel of 3, 3 classes": Recipe(3, 1000, 3, 3),
    "panel of 4, 4 classes": Recipe(4, 500, 4, 4),
    "panel of 5, 10 classes": Recipe(5, 100, 5, 10),
    "panel of 6, abstentions": Recipe(6, 500, 6, abstain=0.15),
    "panel of 5, 5 grades": Recipe(5, 500, 5, scale=5),
    "groups": Recipe(50, 1000, 5, 3, groups=3),
    "tiebreak": Recipe(30, 3000, 3, 3, tiebreak=True),
    "three more on a tie": Recipe(200, 2000, 5, tiebreak=True, spammers=0.2),
    "repeats": Recipe(30, 300, 3, 3, repeats=2),
    "a tenth verified": Recipe(100, 1000, 3, verified=100),
    "weights": Recipe(100, 1000, 5, 3, weights=True),
    "each case thrice": Recipe(100, 500, 5, 3, thrice=True),
    "huge, 20 ratings a rater": Recipe(25_000, 100_000, 5, spammers=0.3),
    "huge, 4 classes, 3 a case": Recipe(15_000, 100_000, 3, 4, spammers=0.2, skew=1),
    "huge, weak raters": Recipe(10_000, 100_000, 5, skill=(0.57, 0.69)),
    "huge, alike": Recipe(5000, 400_000, 5, 4, alike=True),
    "huge, busy raters": Recipe(200, 100_000, 5, 4, spammers=0.2, skew=1),
}
FAULTS = {
    "hard cases": {"hard": 0.25},
    "a bloc": {"misleading": 0.3, "bloc": 0.4},
    "copies": {"copying": 1.0},
    "a missing class": {"hidden": 0.2},
    "memory": {"memory": 0.5},
}


def rejected(recipe, samples):
    crowds = (drawn(recipe, seed)[0] for seed in range(samples))
    return np.mean([check_default_fit(crowd).p_value < 0.05 for crowd in crowds])


def size_and_power(recipe):
    samples = 2 if recipe.cases > 10_000 else SAMPLES
    cells = [f"{samples} samples, size {rejected(recipe, samples):.1%}"]
    for name, fault in FAULTS.items():
        if samples >= 10 and (name != "memory" or recipe.repeats > 1):
            faulty = replace(recipe, skill=(0.75, 0.95), **fault)
            cells.append(f"{name} {rejected(faulty, samples // 10):.0%}")
    yield ", ".join(cells)


def speed():
    for recipe in Recipe(164, 800, 10), Recipe(5000, 10**6, 5, 4), Recipe(40, 125_000, 40, 4):
        crowd = drawn(recipe, 0)[0]
        fit = fit_crowd(crowd)
        check_fit(crowd, fit)
        start = time.process_time()
        check_fit(crowd, fit)
        seconds = time.process_time() - start
        yield f"{len(crowd.codes):,} ratings by {recipe.raters:,} raters, {seconds:.3f} s"


ROWS = {name: partial(size_and_power, recipe) for name, recipe in DESIGNS.items()}
ROWS["speed"] = speed
