"""Plan from pilots of crowds, and compare with the cases that NumPy's own crowds truly need."""

import os
import time
from functools import partial
from unittest.mock import patch

import made_up_crowds as made_up
import numpy as np
import pandas as pd
from made_up_crowds import Recipe

import simjury
from simjury.core.crowd import Crowd
from simjury.core.tables import Layout, Variable
from simjury.planning.crowd_designs import crowd_designs

PILOTS = int(os.environ.get("PILOTS", "20"))
PILOT_CASES = 100
SAMPLES = 30


def sample(recipe, cases, random, each=None, verified=0.0):
    """The raters are the same in every sample. The first cases are verified."""
    rates = made_up.confusions(recipe, np.random.default_rng(0))
    recipe = Recipe(**vars(recipe) | {"cases": cases, "each": each or recipe.each})
    shares = np.geomspace(1, recipe.rarest, recipe.classes)
    truth = random.choice(recipe.classes, cases, p=shares / shares.sum())
    who = made_up.assignment(recipe, random)
    labels = made_up.ratings(recipe, rates, who, truth, random)
    known = np.where(np.arange(cases) < verified * cases, truth, -1).astype(np.int8)
    return np.repeat(np.arange(cases), recipe.each), who.ravel(), labels.ravel(), known


def truly_needed(recipe, name, width, each, verified):
    classes = tuple(map(str, range(recipe.classes)))
    raters = tuple(Variable(f"r{i}", "rater", classes) for i in range(recipe.raters))
    layout, random = Layout(raters, classes, True), np.random.default_rng(0)
    estimator = simjury.make_estimator("verified" if verified else "dawid-skene")

    def one_width(cases):
        row, who, labels, known = sample(recipe, cases, random, each, verified)
        found = estimator.estimate(Crowd.from_entries(layout, row, who + 1, labels, known), [name])
        return found.upper - found.lower

    cases = 1000
    for samples in 5, 10, SAMPLES:
        cases = round(cases * (np.mean([one_width(cases) for _ in range(samples)]) / width) ** 2)
    return cases


def planned(recipe, seed, design, verified, **options):
    """Just one design of a plan."""
    random = np.random.default_rng(seed)
    row, who, labels, known = sample(recipe, PILOT_CASES, random, verified=verified)
    table = pd.DataFrame({"case": row, "rater": [f"r{i}" for i in who], "label": labels})
    if verified:
        table["gold"] = pd.array(np.where(known < 0, None, known)[row], "Int64")
        options["truth"] = "gold"
    if recipe.classes > 2:
        options["labels"] = "all"

    def only(*arguments):
        return [each for each in crowd_designs(*arguments) if each.name == design]

    with patch("simjury.planning.sizing.crowd_designs", only):
        found = simjury.plan(table, long=list(table)[:3], verify=0, seed=seed, jobs=1, **options)
    return found.findings.designs[0]


def row(recipe, estimand, width, each=None, verified=0.0):
    """A pilot that gets no range, as when it rejects the model, counts as a miss."""
    needed = truly_needed(recipe, estimand, width, each, verified)
    design = f"{each} ratings a case" if each else "more cases"
    plans = [
        planned(recipe, seed, design, verified, estimand=estimand, width=width)
        for seed in range(1, PILOTS + 1)
    ]
    ranged = [plan for plan in plans if plan.n_low]
    low, n, high = np.array([[p.n_low, p.n or np.inf, p.n_high] for p in ranged]).T / needed
    yield (
        f"needs {needed:,}; held by {np.sum((low <= 1) & (high >= 1))} of {PILOTS} "
        f"({np.sum(high < 1)} too low, {np.sum(low > 1)} too high); medians over that: "
        f"n {np.median(n):.2f}, range {np.median(low):.2f} to {np.median(high):.1f}"
    )


def field(name, **options):
    path = f"{os.environ['SIMJURY_FIELD_DATA']}/{name}.csv.gz"
    start = time.process_time()
    simjury.plan(path, long=["item", "worker", "label"], width=0.03, jobs=1, **options)
    yield f"{time.process_time() - start:.0f} CPU seconds"


TWO = Recipe(40, 0, 6)
FOUR = Recipe(40, 0, 5, classes=4)
HARD = Recipe(40, 0, 5, hard=0.2)
ROWS = {
    "mean accuracy": partial(row, TWO, "mean_accuracy", 0.03),
    "three ratings a case": partial(row, TWO, "mean_accuracy", 0.04, each=3),
    "a share of four classes": partial(row, FOUR, "class_share[3]", 0.06),
    "one rater": partial(row, FOUR, "accuracy[r0]", 0.15),
    "hard cases, 30 verified": partial(row, HARD, "mean_accuracy", 0.05, verified=0.3),
}
if "SIMJURY_FIELD_DATA" in os.environ:
    ROWS |= {
        "time, rte": partial(field, "rte"),
        "time, rte with truth": partial(field, "rte", truth="gold"),
        "time, fact_eval": partial(field, "fact_eval", labels="all"),
        "time, fact_eval with truth": partial(field, "fact_eval", labels="all", truth="gold"),
    }
