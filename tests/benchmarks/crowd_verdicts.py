"""Check `validate` on crowds whose truth is known, and withheld from it in whole or in part.

A verdict is wrong if it says `reliable` of an estimate that misses by more than the tolerance. The
truth is that of the cases in hand. There are few replications, since more could only take some
`reliable` verdicts away. SIMJURY_FIELD_DATA names the folder of the real crowds.
"""

import itertools
import os
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from made_up_crowds import Recipe, long_table

import simjury

TOLERANCE = 0.05
CROWDS = ("bluebird", "rte", "product", "dog", "face", "web", "fact_eval")
SHAPES = (
    Recipe(40, 3000, 5, skill=(0.85, 0.99), skew=1),
    Recipe(60, 3000, 4, 4, skill=(0.7, 0.99), skew=1.5, spammers=0.1),
    Recipe(6, 3000, 6, 3, skill=(0.9, 0.995)),
)
FAULTS = (
    {},
    {"hard": 0.15},
    {"misleading": 0.15, "bloc": 0.5},
    {"misleading": 0.08},
    {"copying": 0.9},
    {"copying": 0.8, "misleading": 0.2, "bloc": 0.34},
)


def real_crowd(name):
    table = pd.read_csv(Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz")
    return table.set_axis(["case", "rater", "label", "gold"], axis=1)


def validated(table, verified, seed=0, **options):
    if verified:
        shown = np.random.default_rng(seed).permutation(table["case"].unique())[:verified]
        table = table.assign(truth=table.gold.where(table["case"].isin(shown)))
        options["truth"] = "truth"
    options |= {"labels": "all"} if table.label.max() > 1 else {"positive": 1}
    table = table.drop(columns="gold")
    return simjury.validate(table, long="case,rater,label", jobs=1, progress=False, **options)


def true_values(table):
    is_right = table.label == table.gold
    shares = table.groupby("case").gold.first().value_counts(normalize=True)
    values = {f"class_share[{label:g}]": share for label, share in shares.items()}
    values |= {"prevalence": shares.get(1), "mean_accuracy": is_right.mean()}
    among = {"accuracy": table.gold >= 0, "sensitivity": table.gold == 1}
    for rate, cases in (among | {"specificity": table.gold == 0}).items():
        by_rater = is_right[cases].groupby(table.rater).mean()
        values |= {f"{rate}[{rater}]": value for rater, value in by_rater.items()}
    return values


def tally(tables, verified, **options):
    counts = Counter()
    for seed, table in enumerate(tables):
        values = true_values(table)
        claims = [f"accuracy[{rater}]" for rater in table.rater.value_counts().index[:3]]
        claims = [f"{name} > {values[name] + 1e-4:.4f}" for name in claims]
        found = validated(table, verified, seed, replications=5, claim=claims, **options).findings
        counts.update(sets=1, false=len(claims), supported=sum(c.supported for c in found.claims))
        for name, verdict in found.verdicts.items():
            misses = abs(found.estimated.estimates[name].estimate - values.get(name, np.nan))
            counts[verdict.verdict] += 1
            counts["wrong"] += verdict.verdict == "reliable" and misses > TOLERANCE
    yield (
        f"{counts['sets']} sets; {counts['reliable']:,} reliable, of which {counts['wrong']} "
        f"wrong; {counts['conditional']:,} conditional; {counts['unreliable']:,} unreliable; "
        f"{counts['supported']} of {counts['false']} false claims supported"
    )


def made_up(verified, faults=FAULTS, seeds=2, **options):
    worlds = enumerate(itertools.product(SHAPES, faults, range(seeds)))
    tables = (long_table(replace(shape, **fault), seed) for seed, (shape, fault, _) in worlds)
    return tally(tables, verified, **options)


def real(verified, seeds):
    """Only the cases that have a gold label."""
    return tally((real_crowd(name).dropna() for name in CROWDS for _ in range(seeds)), verified)


def speed():
    tables = {name: partial(real_crowd, name) for name in ("rte", "fact_eval")}
    tables["5 million"] = partial(long_table, Recipe(5000, 10**6, 5, 4, skew=1), 0)
    for name, make in tables.items():
        table = make()
        start = time.process_time()
        found = validated(table, 0)
        str(found)
        seconds = time.process_time() - start
        yield f"{name}, {found.findings.assessment.replications} replications, {seconds:.1f} s"


ROWS = {
    "made up, none verified": partial(made_up, 0),
    "made up, independent, odds ratio 2": partial(made_up, 0, [{}], 4, max_odds_ratio=2),
    "made up, 100 verified": partial(made_up, 100),
    "made up, 500 verified": partial(made_up, 500),
    "real, none verified": partial(real, 0, 1),
    "real, 100 verified": partial(real, 100, 5),
    "real, 500 verified": partial(real, 500, 3),
    "speed": speed,
}
