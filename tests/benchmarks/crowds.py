"""`dawid-skene` on crowds: its labels and speed beside crowd-kit, and its coverage.

SIMJURY_FIELD_DATA names the folder of the real crowds. Install crowd-kit to have it beside.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from made_up_crowds import Recipe, drawn, long_table
from timing import command, process

import simjury

FIELD = ("bluebird", "rte", "product", "dog", "face", "web", "fact_eval")
SAMPLES = int(os.environ.get("SAMPLES", 200))
ENOUGH_RATINGS = 30
SKEWED = {"spammers": 0.15, "skew": 1.0}
WORLDS = {
    "like rte": Recipe(160, 800, 10, batch=20, **SKEWED),
    "like product": Recipe(170, 8000, 3, rarest=0.14, **SKEWED),
    "like dog": Recipe(100, 800, 5, classes=4, **SKEWED),
    "3,000 light raters": Recipe(3000, 25_000, 3, rarest=0.3, spammers=0.15, skew=0.5),
    "fixed teams": Recipe(60, 3000, 3, batch=100, spammers=0.1),
    "20 classes": Recipe(100, 2000, 5, classes=20, **SKEWED),
    "experts": Recipe(30, 400, 3, classes=3, skill=(0.93, 1.0), spammers=0.1),
    "a third on disagreement": Recipe(40, 3000, 3, skill=(0.7, 0.95), tiebreak=True),
    "abstentions": Recipe(50, 1500, 4, classes=3, abstain=0.1, **SKEWED),
    "repeats": Recipe(5, 45, 5, classes=4, skill=(0.7, 0.9), repeats=2),
    "3 raters, 150 cases": Recipe(3, 150, 3, classes=3, skill=(0.65, 0.9)),
    "2 raters in 3 groups": Recipe(2, 1000, 2, classes=3, skill=(0.7, 0.9), groups=3),
    "weights": Recipe(40, 1000, 4, classes=3, weights=True),
    "weak, with a rare class": Recipe(50, 2000, 3, skill=(0.6, 0.8), rarest=0.11),
    "near chance": Recipe(60, 1000, 4, skill=(0.55, 0.75), spammers=0.3, skew=1.0),
}


def field(name):
    return pd.read_csv(Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz")


def crowd_kit(ratings, **options):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene(**options).fit_predict(ratings.rename(columns={"item": "task"}))


def quickest(work, times):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(times))


def labels():
    scores = {}
    for name in FIELD:
        table = field(name)
        gold = table.groupby("item").gold.first().dropna()
        ratings = table.drop(columns="gold")
        own = simjury.estimate(ratings, labels="all").cases().set_index("item").label.astype(int)
        found = {"simjury": own.set_axis(own.index.astype(int)), "crowd-kit": crowd_kit(ratings)}
        scores[name] = {who: (label[gold.index] == gold).mean() for who, label in found.items()}
    table = pd.DataFrame(scores)
    yield "\n" + table.assign(mean=table.mean(axis=1)).round(4).to_string()


def same_iterations(name, iterations):
    ratings = field(name).drop(columns="gold")
    plain = {"shrink": False, "iterations": iterations, "interval": "none", "labels": "all"}
    own = quickest(lambda: simjury.estimate(ratings, "dawid-skene", **plain).estimates, 10)
    peer = quickest(lambda: crowd_kit(ratings, n_iter=iterations, tol=-np.inf), 3)
    yield f"{iterations} iterations: {own:.3f} s, crowd-kit {peer:.2f} s: {peer / own:.0f} times"


def whole_answer():
    ratings = field("fact_eval").drop(columns="gold")
    own = quickest(lambda: simjury.estimate(ratings, labels="all").to_dict(), 3)
    peer = quickest(lambda: crowd_kit(ratings, n_iter=33, tol=-np.inf), 3)
    yield f"{own:.2f} s, crowd-kit's 33 iterations {peer:.2f} s: {peer / own:.1f} times"


def large(*sizes):
    for raters, cases in sizes:
        table = long_table(Recipe(raters, cases, 5, classes=4, **SKEWED), seed=0)
        table = table.drop(columns="gold").drop_duplicates(["case", "rater"])
        table.to_csv("ratings.csv", index=False)
        script = "import pandas; pandas.read_csv('ratings.csv')"
        reading = min(process(sys.executable, "-c", script) for _ in range(3))
        own = min(command("estimate", "ratings.csv", "--labels", "all") for _ in range(2))
        read = quickest(partial(pd.read_csv, "ratings.csv"), 3)
        call = quickest(lambda: str(simjury.estimate("ratings.csv", labels="all")), 2)
        yield (
            f"{len(table):,} ratings by {raters:,}: command {own}, pandas {reading} "
            f"({own.seconds / reading.seconds:.1f} times); in Python {call:.2f} s, pandas "
            f"{read:.2f} s ({call / read:.1f} times)"
        )


def _held(recipe, seed):
    """For each kind of estimand, whether each interval holds the truth, and its width."""
    crowd, _, shares, rates = drawn(recipe, seed)
    some = range(min(recipe.classes, 4))
    truths = {f"class_share[{k}]": shares[k] for k in range(recipe.classes)}
    for rater in np.flatnonzero(crowd.workloads[1 : recipe.raters + 1] >= ENOUGH_RATINGS)[:200]:
        truths[f"accuracy[r{rater}]"] = np.diagonal(rates[rater]) @ shares
        truths |= {f"confusion[r{rater},{a},{b}]": rates[rater, a, b] for a in some for b in some}
    result = simjury.make_estimator("dawid-skene").estimate(crowd, list(truths))
    truth, lower, upper = np.array(list(truths.values())), result.lower[0], result.upper[0]
    kind = [name.partition("[")[0] for name in truths]
    holds = (lower <= truth) & (truth <= upper)  # a failure is a miss
    return pd.DataFrame({"kind": kind, "holds": holds, "width": upper - lower})


def coverage(recipe):
    samples = SAMPLES if recipe.cases * recipe.classes < 20_000 else SAMPLES // 2
    found = pd.concat(_held(recipe, seed) for seed in range(samples))
    means = found.groupby("kind", sort=False).mean()
    yield "; ".join(f"{kind} {row.holds:.1%} ({row.width:.2f})" for kind, row in means.iterrows())


ROWS = {
    "labels": labels,
    "EM on fact_eval": partial(same_iterations, "fact_eval", 33),
    "EM on product": partial(same_iterations, "product", 80),
    "the default answer on fact_eval": whole_answer,
    "large": partial(large, (5000, 100_000), (5000, 1_000_000), (20_000, 4_000_000)),
    **{f"coverage, {name}": partial(coverage, recipe) for name, recipe in WORLDS.items()},
}
