"""`verified` beyond binary panels: on whole field crowds, in made-up ones, and its time.

Samples are drawn with NumPy alone. SIMJURY_FIELD_DATA and SIMJURY_REFERENCE_DATA name the data.
"""

import os
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from field import CASES, CROWDS, JUDGES, SAMPLES, TARGET

import simjury
from simjury.api import MISSING, Crowd, Layout, Variable, crowd_of_table, family
from simjury.core.margins import Parts
from simjury.crowds.passes import by_code
from simjury.crowds.verified_forecast import Opinions, busiest, log_rates_of

VERIFIED = simjury.make_estimator("verified")
BUSY = 0.2
"""A busy rater has this share of the cases."""
SORTS = {"class_share": "shares", "mean_accuracy": "mean", "accuracy": "accuracy", "auc": "auc"}
SORTS |= dict.fromkeys(["confusion", "sensitivity", "specificity"], "confusion")
Z = 1.959964


def field_crowd(name):
    if name in JUDGES:
        path = Path(os.environ["SIMJURY_REFERENCE_DATA"]) / f"{name}_judges.csv"
        shape = {"raters": ",".join(JUDGES[name])}
    else:
        path = Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz"
        shape = {"long": "item,worker,label"}
    return crowd_of_table(simjury.read(path, truth="gold", labels="all", **shape).counts)


def taken(crowd, rows):
    """These rows, as one case each."""
    sizes = crowd.sizes[rows]
    starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
    entries = np.repeat(crowd.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
    own = {"starts": starts, "codes": crowd.codes[entries], "known": crowd.known[rows]}
    return Crowd(replace(crowd.layout, is_crowd=True), np.ones((1, len(rows))), **own)


def margins_of(crowd):
    return by_code(crowd, crowd.known[:, None] == np.arange(len(crowd.layout.classes)))


def true_values(population, names):
    margins, layout = margins_of(population), population.layout
    areas = {name for name in VERIFIED.estimands(layout) if family(name) == "auc"}
    parts = Parts(layout, names, areas)
    values = list(parts.proportions.values(margins))
    for name in parts.further:
        negative, positive = margins[layout.axis_of_code == layout.axis(name[4:-1])].T
        values.append(
            positive @ (negative.cumsum() - negative / 2) / positive.sum() / negative.sum()
        )
    return parts.values(np.array(values))


def wilson_widths(table, proportions):
    """On the verified cases alone. The mean accuracy's is as if each case had one rating."""
    margins = margins_of(table)
    size = proportions.below(margins)
    value = np.nan_to_num(proportions.values(margins))
    size[proportions.axes < 0] = margins[0].sum()
    return 2 * Z * np.sqrt(size * value * (1 - value) + Z**2 / 4) / (size + Z**2)


def names_and_sorts(population):
    layout = population.layout
    names = [name for name in VERIFIED.estimands(layout) if family(name) in SORTS]
    places = simjury.api.estimands_of(layout).places
    is_busy = population.workloads >= BUSY * population.n[0]

    def sort_of(name):
        is_small = name in places and not is_busy[places[name].axis]
        return SORTS[family(name)] + (" (not busy)" if is_small else "")

    sorts = {name: sort_of(name) for name in names}
    first, *others = (layout[axis] for axis in busiest(population, 4))
    rate = "auc" if first.is_scale else "accuracy"
    sorts |= {f"{rate}[{first.name}] - {rate}[{other.name}]": "differences" for other in others}
    return pd.Series(sorts)


def scored(sorts, true, tables):
    """A line on the coverage of each sort of estimand, and its width over Wilson's."""
    names = list(sorts.index)
    plain = [name for name in names if sorts[name] not in ("differences", "auc", "auc (not busy)")]
    covers, widths, wilson, ranged, proportions = [], [], [], [], None
    for table in tables:
        proportions = proportions or Parts(table.layout, plain).proportions
        estimate, _, lower, upper = VERIFIED.estimate(table, names).values[:, 0]
        covers.append((lower <= true + 1e-9) & (true - 1e-9 <= upper))
        widths.append(upper - lower)
        wilson.append(wilson_widths(table, proportions))
        ranged.append(np.isnan(estimate[0]))
    found = pd.DataFrame({"sort": sorts, "covers": np.mean(covers, axis=0)})
    ratio = pd.Series(np.mean(widths, axis=0), names) / pd.Series(np.mean(wilson, axis=0), plain)
    found = found.assign(ratio=ratio)[~np.isnan(true)]
    under = (found.covers < TARGET - 2 * np.sqrt(TARGET * (1 - TARGET) / SAMPLES)).sum()
    each = (
        f"{sort} {100 * own.covers.mean():.1f} ({100 * own.covers.min():.0f})"
        + (f" {own.ratio.median():.2f}" if own.ratio.notna().any() else "")
        for sort, own in found.groupby("sort", sort=False)
    )
    return (
        f"{under} of {len(found)} clearly under; width {found.ratio.median():.2f}; "
        f"first share a range in {np.mean(ranged):.0%}; {'; '.join(each)}"
    )


def hidden(random, table, preference, verified):
    """With about so many cases verified, in proportion to each one's `preference`."""
    is_verified = random.random(len(preference)) < verified * preference / preference.sum()
    return replace(table, known=np.where(is_verified, table.known, MISSING).astype(np.int8))


def preferences(crowd):
    """Each row's, by design. A preferred case is verified four times as often."""
    opinions = Opinions(crowd, log_rates_of(crowd))
    agreement = opinions.votes.max(axis=0) / np.maximum(opinions.votes.sum(axis=0), 1)
    commonest = np.bincount(opinions.majority).argmax()
    preferred = {
        "by majority": opinions.majority == (commonest + 1) % (opinions.majority.max() + 1),
        "by disagreement": agreement < max(np.median(agreement), agreement.min() + 0.01),
        "by ratings": crowd.sizes > np.median(crowd.sizes),
    }
    return {name: 1.0 + 3 * rows for name, rows in preferred.items() if rows.any()}


def on_real_raters(name, at_random):
    crowd = field_crowd(name)
    population = crowd.keep(crowd.known != MISSING)
    sorts = names_and_sorts(population)
    true = true_values(population, list(sorts.index))
    designs = {"": np.ones(len(population.known))} if at_random else preferences(population)
    random = np.random.default_rng(0)

    def table(preference, verified):
        rows = random.choice(len(preference), CASES, p=population.values[0] / population.n[0])
        return hidden(random, taken(population, rows), preference[rows], verified)

    for design, preference in designs.items():
        for verified in (30, 100, 300) if at_random else (30, 100):
            tables = (table(preference, verified) for _ in range(SAMPLES))
            yield f"{verified} {design}: {scored(sorts, true, tables)}"


@dataclass(frozen=True)
class MadeUp:
    """Four ratings a case, by twelve raters whose skills and workloads differ."""

    shares: tuple[float, ...] = (0.5, 0.3, 0.2)
    fooling: float = 0.0
    """The share of cases on which all raters agree on one wrong class."""
    repeats: int = 1
    grades: int = 0
    weighting: float = 0.0
    """How far log weights differ. Hard cases weigh more."""
    clusters: int = 0
    """They differ in their classes, and in each rater's skill."""

    def cases(self, random, size, clusters):
        classes, raters = len(self.shares), 12
        cluster = np.arange(size) % max(clusters, 1)
        effects = (
            0.7 * bool(self.clusters) * random.standard_normal((clusters + 1, raters + classes))
        )
        liking = np.log(self.shares) + effects[cluster, raters:]
        truth = (liking + random.gumbel(size=liking.shape)).argmax(axis=1)
        who = (random.exponential(size=(size, raters)) * np.arange(1, raters + 1)).argsort()[:, :4]
        hardness = random.standard_normal(size)
        skill = np.linspace(2.5, 0.5, raters)[who] + effects[cluster[:, None], who]
        skill += random.logistic(size=who.shape) - hardness[:, None]
        seems = (truth + (random.random(size) < self.fooling))[:, None]
        labels = (seems + (skill < 0) * random.integers(1, classes, who.shape)) % classes
        levels = names = tuple(map(str, range(classes)))
        if self.grades:
            levels = tuple(map(str, range(self.grades)))
            labels = np.digitize(
                skill * (2 * truth[:, None] - 1), np.linspace(-2, 2, self.grades - 1)
            )

        variables = (Variable(f"r{k}", "rater", levels, self.grades > 0) for k in range(raters))
        entries = np.repeat(np.arange(size), 4), who.ravel() + 1, labels.ravel()
        entries = (np.repeat(each, self.repeats) for each in entries)
        layout = Layout(tuple(variables), names, is_crowd=True)
        crowd = Crowd.from_entries(layout, *entries, truth.astype(np.int8))
        if clusters == self.clusters > 0:
            crowd = replace(crowd, clusters=np.eye(clusters)[None, :, cluster])
        weights = np.exp(self.weighting * (0.6 * hardness + 0.8 * random.standard_normal(size)))
        return crowd.weighted(weights / weights.mean()) if self.weighting else crowd


MADE_UP = {
    "4% fool everyone": MadeUp(fooling=0.04),
    "a class of 2%": MadeUp((0.8, 0.18, 0.02)),
    "20 classes": MadeUp((0.05,) * 20),
    "every rating thrice": MadeUp(repeats=3),
    "five grades": MadeUp((0.7, 0.3), grades=5),
    "mild weights": MadeUp(weighting=0.5),
    "wild weights": MadeUp(weighting=1.0),
    "20 clusters": MadeUp(clusters=20),
}


def on_made_up_raters(world):
    random = np.random.default_rng(0)
    population = world.cases(random, 400_000, 400_000)
    sorts = names_and_sorts(population)
    true = true_values(population, list(sorts.index))
    for verified in 30, 100, 300:
        whole = (world.cases(random, CASES, world.clusters) for _ in range(SAMPLES))
        tables = (hidden(random, table, np.ones(CASES), verified) for table in whole)
        yield f"{verified}: {scored(sorts, true, tables)}"


def five_million(random):
    truth = random.integers(4, size=1_000_000)
    labels = np.repeat(truth, 5)
    labels = np.where(
        random.random(len(labels)) < 0.7, labels, random.integers(4, size=len(labels))
    )
    classes = tuple("abcd")
    layout = Layout(tuple(Variable(f"r{k}", "rater", classes) for k in range(5000)), classes, True)
    entries = np.arange(len(labels)) // 5, random.integers(1, 5001, len(labels)), labels
    return Crowd.from_entries(layout, *entries, truth.astype(np.int8))


def times():
    """Of every estimand, and of one. The fit by EM is timed apart, and taken off."""

    def seconds(work, crowd):
        found = []
        for _ in range(3):
            start = time.process_time()
            work(replace(crowd))
            found.append(time.process_time() - start)
        return min(found)

    random = np.random.default_rng(0)
    rte, large = field_crowd("rte"), five_million(random)
    crowds = {
        "rte, 100 verified": hidden(random, rte, np.ones(len(rte.known)), 100),
        "fact_eval": field_crowd("fact_eval"),
        "5 million, 1,000 verified": hidden(random, large, np.ones(len(large.known)), 1000),
        "5 million, half verified": hidden(random, large, np.ones(len(large.known)), 500_000),
    }
    for name, crowd in crowds.items():
        fit = seconds(log_rates_of, crowd)
        every = seconds(VERIFIED.estimate, crowd) - fit
        one = seconds(partial(VERIFIED.estimate, names=VERIFIED.estimands(crowd.layout)[:1]), crowd)
        yield f"{name}: EM {fit:.3f} s; beyond it, all {every:.3f} s, one {one - fit:.3f} s"


SETS = (*CROWDS, "pandalm")
ROWS = {
    **{f"random {name}": partial(on_real_raters, name, True) for name in SETS},
    **{f"chosen {name}": partial(on_real_raters, name, False) for name in SETS},
    **{f"made up, {name}": partial(on_made_up_raters, world) for name, world in MADE_UP.items()},
    "time": times,
}
