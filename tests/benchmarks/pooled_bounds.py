"""The bounds for crowds and many classes: coverage, width and time.

SIMJURY_FIELD_DATA and SIMJURY_REFERENCE_DATA name the folders of the real data.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from field import CROWDS, JUDGES

from simjury.bounds.limits import Limits
from simjury.bounds.search import bounds_at
from simjury.core.estimands import estimands_of, family
from simjury.crowds.shrunk import default_fit

sys.path.append(str(Path(__file__).parents[1]))
from plain_crowds import KINDS, crowd_of, light_sample, random_world, sample, true_values

WORLDS = int(os.environ.get("WORLDS", 540))
FIRST_SEED = int(os.environ.get("FIRST_SEED", 1000))
"""The method was worked out on lower seeds."""
SHOWN = [Limits(2), Limits(5), Limits(20)]
SCORED = 30


def scores_of(found, truth):
    covers = (found.lower <= truth) & (truth <= found.upper)
    scores = pd.DataFrame({"covers": covers, "width": found.upper - found.lower})

    def sort_of(name):
        is_right = family(name) == "confusion" and len(set(name[:-1].split(",")[1:])) == 1
        return "sensitivity" if is_right else family(name)

    return scores.groupby(sort_of).mean().rename_axis("estimand").reset_index()


def scored_world(seed):
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    classes = random.choice([2, 2, 3, 4, 8, 20])
    ratings = random.choice([2, 3, 5, 10])
    raters = random.choice([ratings, 20, 100])
    skill, swayed = random.uniform(0.65, 0.95), 0.2 * random.random() ** 2
    abstention = random.choice([0, 0, 0, 0.1])
    world = random_world(random, kind, raters, classes, skill, swayed, abstention)
    if world.odds_ratio > 50:
        return None
    cases = round(10 ** random.uniform(2, 4.3))
    crowd = sample(random, world, cases, ratings)
    truth = pd.Series(true_values(world, min(len(crowd.layout.raters), 12)))
    (found,) = bounds_at(crowd, list(truth.index), [Limits(world.odds_ratio)])
    size = "under 1,000" if cases < 1000 else "1,000 or more"
    scores = scores_of(found, truth)
    return scores.assign(kind=kind, classes=classes, ratings=ratings, cases=size, seed=seed)


def made_up():
    """Each at the very odds ratio of its own most dependent pair. A rejection is a miss."""
    rows = pd.concat(map(scored_world, range(FIRST_SEED, FIRST_SEED + WORLDS)))
    yield from tables_of(rows, ("kind", "classes", "ratings", "cases"))


def tables_of(rows, factors):
    rejected = rows.seed[rows.width.isna()].nunique()
    yield f"{rows.seed.nunique():,} worlds, {rejected} rejected"
    for factor in factors:
        table = rows.pivot_table(["covers", "width"], factor, "estimand", margins=True)
        yield f"\n{table.round(3).to_string()}"


def scored_light_world(seed):
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    classes, ratings = random.choice([2, 2, 3, 5]), random.choice([3, 5])
    workload = random.choice([2, 5, 15, 40, 100])
    skill, swayed = random.uniform(0.7, 0.95), 0.1 * random.random() ** 2
    world = random_world(random, kind, 20, classes, skill, swayed)
    if random.random() < 0.5:
        states = world.states * np.where(np.arange(classes), 1, 0.15)[:, None]
        world = world._replace(states=states / states.sum())
    if world.odds_ratio > 50:
        return None
    crowd, mean = light_sample(random, world, 6000, ratings, workload)
    truth = pd.Series(true_values(world, 12) | {"mean_accuracy": mean})
    (found,) = bounds_at(crowd, list(truth.index), [Limits(world.odds_ratio)])
    return scores_of(found, truth).assign(kind=kind, workload=workload, seed=seed)


def light_raters():
    """Hundreds or thousands of them. In half of the worlds, one class is rare."""
    rows = pd.concat(map(scored_light_world, range(FIRST_SEED, FIRST_SEED + WORLDS // 6)))
    yield from tables_of(rows, ("kind", "workload"))


def scored_scale(seed):
    """Each label of a world with two classes is split into a firm grade and a faint one."""
    random = np.random.default_rng(seed)
    kind, ratings = KINDS[seed % len(KINDS)], random.choice([3, 5])
    skill, swayed = random.uniform(0.75, 0.95), 0.1 * random.random() ** 2
    world = random_world(random, kind, 6, 2, skill, swayed)
    if world.odds_ratio > 50:
        return None
    firm = np.where(np.eye(2), random.uniform(0.5, 0.9), random.uniform(0.1, 0.5))[:, None]
    firmly, faintly = world.rates * firm, world.rates * (1 - firm)
    graded = world._replace(rates=np.concatenate([firmly[..., :1], faintly, firmly[..., 1:]], 3))
    crowd = sample(random, graded, round(10 ** random.uniform(2.3, 4)), ratings)
    scales = [replace(rater, is_scale=True) for rater in crowd.layout.variables]
    crowd = replace(crowd, layout=crowd.layout.with_variables(scales))
    low, high = graded.confusions.swapaxes(0, 1)
    areas = (high * (low.cumsum(axis=1) - low / 2)).sum(axis=1)
    truth = pd.Series({f"auc[r{k}]": area for k, area in enumerate(areas)})
    (found,) = bounds_at(crowd, list(truth.index), [Limits(world.odds_ratio)])
    return scores_of(found, truth).assign(kind=kind, seed=seed)


def scales():
    rows = pd.concat(map(scored_scale, range(FIRST_SEED, FIRST_SEED + WORLDS // 3)))
    yield from tables_of(rows, ["kind"])


def field_ratings(name):
    """A row for each rating: `item`, `worker`, `label` and `gold`, all as numbers."""
    if name in CROWDS:
        table = pd.read_csv(Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz")
    else:
        wide = pd.read_csv(Path(os.environ["SIMJURY_REFERENCE_DATA"]) / f"{name}_judges.csv")
        wide = wide.assign(item=wide.index)
        table = wide.melt(["item", "gold"], JUDGES[name], "worker", "label").dropna()
        labels = pd.Index(sorted(table.gold.unique()))
        table = table.assign(
            label=labels.get_indexer(table.label), gold=labels.get_indexer(table.gold)
        )
        table = table[table.label >= 0]
    return table.assign(item=pd.factorize(table.item)[0], worker=pd.factorize(table.worker)[0])


def as_crowd(table):
    return crowd_of(*table[["item", "worker", "label"]].to_numpy(int).T, int(table.label.max()) + 1)


def real_raters():
    found = []
    for name in (*CROWDS, *JUDGES):
        table = field_ratings(name)
        scored = table.dropna().eval("right = label == gold").groupby("worker").right
        truth = scored.mean()[scored.size() >= SCORED]
        bounds = bounds_at(as_crowd(table), [f"accuracy[r{k}]" for k in truth.index], SHOWN)
        covers = [((own.lower <= truth) & (truth <= own.upper)).mean() for own in bounds]
        found.append([covers, [(own.upper - own.lower).mean() for own in bounds]])
        yield f"{name}, {len(truth)} raters: {in_words(*found[-1])}"
    yield f"the mean set: {in_words(*np.nanmean(found, axis=0))}"


def in_words(covers, widths):
    return "; ".join(f"{a:.0%} ({b:.2f})" for a, b in zip(covers, widths, strict=True))


def good_crowds():
    """The width for 50 independent raters with an accuracy of 0.92, on 10,000 cases."""
    for classes, ratings in ((2, 2), (2, 3), (2, 10), (4, 5), (20, 5)):
        random = np.random.default_rng(0)
        world = random_world(random, "independent", 50, classes, 0.92, 0)
        crowd = sample(random, world._replace(workloads=np.ones(50)), 10_000, ratings)
        groups = {
            "accuracy": [f"accuracy[r{r}]" for r in range(50)],
            "share": [f"class_share[{c}]" for c in range(classes)],
            "sensitivity": [f"confusion[r{r},{c},{c}]" for r in range(50) for c in range(classes)],
        }
        widths = {
            group: [f"{(b.upper - b.lower).mean():.2f}" for b in bounds_at(crowd, names, SHOWN)]
            for group, names in groups.items()
        }
        words = "; ".join(f"{group} {', '.join(own)}" for group, own in widths.items())
        yield f"{classes} classes, {ratings} ratings: {words}"


def beside_the_full_search():
    rows = []
    for seed in range(90):
        random = np.random.default_rng(seed)
        raters = random.choice([2, 3, 4, 5])
        limits = SHOWN[seed // len(KINDS) % 3]
        world = random_world(
            random, KINDS[seed % len(KINDS)], raters, 2, random.uniform(0.7, 0.95), 0.005
        )
        crowd = sample(random, world, round(10 ** random.uniform(2.3, 3.7)), raters)
        names = ["accuracy[r0]", "prevalence", "sensitivity[r0]"]
        (own,), (full,) = (bounds_at(data, names, [limits]) for data in (crowd, crowd.as_panel()))
        rows.append([limits.odds_ratio, *((own.upper - own.lower) / (full.upper - full.lower))])
    rows = pd.DataFrame(rows, columns=["odds ratio", *names])
    yield f"median {rows[names].median().round(2).to_dict()}"
    yield f"\n{rows.groupby('odds ratio').quantile([0.1, 0.5, 0.9]).round(2).to_string()}"


def large_crowd(cases):
    random = np.random.default_rng(0)
    rater = (random.integers(5000, size=(cases, 1)) + np.arange(5) * 997) % 5000
    is_right = random.random(rater.shape) < random.uniform(0.5, 0.95, 5000)[rater]
    label = np.where(
        is_right, random.integers(4, size=(cases, 1)), random.integers(4, size=rater.shape)
    )
    return crowd_of(np.repeat(np.arange(cases), 5), rater.ravel(), label.ravel(), 4)


def speed():
    """All names at three odds ratios, once the fit is made; then at one more."""
    crowds = {name: as_crowd(field_ratings(name)) for name in ("rte", "fact_eval")}
    crowds |= {f"{5 * cases:,} ratings": large_crowd(cases) for cases in (100_000, 1_000_000)}
    bounds_at(replace(crowds["rte"]), ["prevalence"], SHOWN)
    for name, crowd in crowds.items():
        names = list(estimands_of(crowd.layout))
        default_fit(crowd)
        times = [time.process_time()]
        for limits in (SHOWN, [Limits(3)]):
            bounds_at(crowd, names, limits)
            times.append(time.process_time())
        first, further = np.diff(times)
        yield f"{name}, {len(names):,} names: {first:.3f} s; then {further:.3f} s"


ROWS = {
    "made-up worlds": made_up,
    "light raters": light_raters,
    "scales": scales,
    "real raters": real_raters,
    "good crowds": good_crowds,
    "beside the full search": beside_the_full_search,
    "speed": speed,
}
