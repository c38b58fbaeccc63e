"""The bounds: their coverage in made-up worlds and on real raters, and their width.

SIMJURY_FIELD_DATA and SIMJURY_REFERENCE_DATA name the folders of the real data.
"""

import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from field import CROWDS, JUDGES, real_panel, world_of

import simjury
from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.dependence import odds_ratio

sys.path.append(str(Path(__file__).parents[1]))
import plain_crowds
from plain_bounds import KINDS, accuracy_bounds, cells_of, log_odds_ratios, random_table

WORLDS = 1400
SPARSE_WORLDS = 120
SAMPLES = 10
USUAL_DROP = 1.92


def sample(random, table, cases, missing=0.0):
    truth, ratings = cells_of(table.ndim - 1)
    drawn = ratings[random.choice(len(truth), cases, p=table.ravel())]
    frame = pd.DataFrame(drawn).add_prefix("r").where(random.random(drawn.shape) >= missing)
    return simjury.read(frame, raters=list(frame), positive=1, rows="cases").counts


def true_values(table):
    by_class = np.einsum(table, range(table.ndim), [0, 1])
    right = np.diag(by_class)
    names = "specificity[r0]", "sensitivity[r0]", "accuracy[r0]", "prevalence"
    values = *(right / by_class.sum(axis=1)), right.sum(), by_class[1].sum()
    return dict(zip(names, values, strict=True))


def made_up():
    """Each at the very odds ratio of its own most dependent pair."""
    rows = []
    for seed in range(WORLDS):
        random = np.random.default_rng(seed)
        raters, kind = (2, 3, 3, 4, 5, 8)[seed % 6], KINDS[seed % len(KINDS)]
        table = random_table(random, raters, kind, random.random() ** 2)
        ratios = np.exp(log_odds_ratios(table))
        if not 0.999 < ratios.min() <= ratios.max() < 50:
            continue
        cases = round(10 ** random.uniform(1.4, 4.5))
        try:
            counts = sample(random, table, cases, missing=random.choice([0, 0, 0.2]))
        except simjury.InputError:  # the reader doubts some tiny tables
            continue
        truth = true_values(table)
        (found,) = bounds_at(counts, list(truth), [Limits(max(ratios.max(), 1))])
        covers = (found.lower <= list(truth.values())) & (list(truth.values()) <= found.upper)
        size = "under 100" if cases < 100 else "100 or more"
        rows += [(kind, raters, size, *each) for each in zip(truth, covers, strict=True)]
    rows = pd.DataFrame(rows, columns=["kind", "raters", "cases", "estimand", "covers"])
    yield f"{len(rows) // 4:,} worlds cover {rows.covers.mean():.1%}"
    for factor in rows.columns[:-1]:
        by_level = rows.groupby(factor).covers.mean()
        yield f"by {factor}: " + ", ".join(f"{k} {v:.1%}" for k, v in by_level.items())


def sparse_panels():
    """Each case has a few of the raters. Where they are independent, some may be reversed."""
    rows = []
    for seed in range(SPARSE_WORLDS):
        random = np.random.default_rng(seed)
        raters, ratings = random.choice([8, 12, 20, 30]), random.choice([2, 3, 5])
        kind = plain_crowds.KINDS[seed % len(plain_crowds.KINDS)]
        skill, swayed = random.uniform(0.7, 0.92), 0.1 * random.random() ** 2
        world = plain_crowds.random_world(random, kind, raters, 2, skill, swayed)
        if kind in ("independent", "spammers") and seed % 2:
            world.rates[1::6] = 1 - world.rates[1::6]
        panel = plain_crowds.sample(random, world, random.choice([200, 400, 1500]), ratings)
        truth = {f"accuracy[r{k}]": world.accuracies[k] for k in range(3)}
        truth["prevalence"] = world.shares[1]
        (found,) = bounds_at(panel.as_panel(), list(truth), [Limits(world.odds_ratio)])
        covers = (found.lower <= list(truth.values())) & (list(truth.values()) <= found.upper)
        rows.append((raters, covers.mean(), (found.upper - found.lower).mean()))
    rows = pd.DataFrame(rows, columns=["raters", "covers", "width"])
    yield f"{len(rows)} worlds cover {rows.covers.mean():.1%} ({rows.width.mean():.2f})"
    yield in_words(rows.groupby("raters").mean())


def width_against(raters, tables, other_search):
    ratios = []
    for seed in range(tables):
        random = np.random.default_rng(seed)
        most = (2, 5, 20)[seed % 3]
        table = random_table(random, raters, KINDS[seed % len(KINDS)], 0.05)
        counts = sample(random, table, round(10 ** random.uniform(2.3, 3.7)))
        (own,) = bounds_at(counts, ["accuracy[r0]"], [Limits(most)])
        low, high = other_search(counts, most)
        ratios.append((own.upper[0] - own.lower[0]) / (high - low))
    low, middle, high = np.nanquantile(ratios, [0, 0.5, 1])
    found = np.isfinite(ratios).sum()
    yield f"width ratio {middle:.2f} ({low:.2f} to {high:.2f}) in {found} of {tables} tables"


def by_scipy(counts, most):
    return accuracy_bounds(counts.table()[0], 0, most, USUAL_DROP)


def in_one_view(counts, most):
    (found,) = bounds_at(counts, ["accuracy[r0]"], [Limits(most)], most_cells=2**9)
    return found.lower[0], found.upper[0]


def panels_of(name):
    """A set's panel, and each three of its raters, with as many cases as have a truth."""
    whole = real_panel(name)
    triples = list(itertools.combinations(whole.raters, 3))
    for raters in [whole.raters, *triples]:
        read = whole.generator["read"] | {"raters": ",".join(raters)}
        counts = simjury.read(whole.generator["data"], **read).counts
        cases = round(counts.crosstab([0]).sum())
        yield whole.generator | {"read": read, "n": cases}


def typical_odds_ratio(name):
    joint = world_of(real_panel(name).generator).joint
    pairs = itertools.combinations(joint.layout.raters, 2)
    return np.nanmedian([odds_ratio(joint.among(pair), *pair) for pair in pairs])


def scores(generator):
    """Of each accuracy. A sample with no answer counts as a miss."""
    estimators = {f"up to {k}": {"kind": "bounds", "max_odds_ratio": k} for k in (2, 5, 20)}
    config = {
        "replications": SAMPLES,
        "estimands": ["accuracy"],
        "generator": generator,
        "estimators": {"model": {"kind": "latent-class"}, "auto": {}, **estimators},
    }
    summary = simjury.run(config, jobs=1, progress=False, report=False).summary
    by = ["estimator", "estimand"]
    coverage = summary[summary.measure == "coverage"].set_index(by)
    width = summary[summary.measure == "width"].set_index(by).value
    covers = (coverage.value * coverage.n_used / SAMPLES).fillna(0)
    return pd.DataFrame({"covers": covers, "width": width})


def in_words(found):
    return "; ".join(f"{k} {row.covers:.0%} ({row.width:.2f})" for k, row in found.iterrows())


def real_raters():
    by_set = {}
    for name in (*CROWDS, *JUDGES):
        by_set[name] = pd.concat(map(scores, panels_of(name))).groupby("estimator").mean()
        yield f"{name}, odds ratio {typical_odds_ratio(name):.1f}: {in_words(by_set[name])}"
    yield f"the mean set: {in_words(pd.concat(by_set).groupby('estimator').mean())}"


ROWS = {
    "made-up worlds": made_up,
    "sparse panels": sparse_panels,
    "real raters": real_raters,
    **{f"beside SciPy, {k} raters": partial(width_against, k, 12, by_scipy) for k in (3, 4)},
    **{f"beside one view, {k} raters": partial(width_against, k, 12, in_one_view) for k in (7, 8)},
}
