"""The coverage and width of `verified`: on real raters whose truth is known, and in hard worlds.

SIMJURY_FIELD_DATA and SIMJURY_REFERENCE_DATA name the folders of the data. Its figures come from
an ordinary config. Wilson's interval and, if `ppi-python` is installed, PPI++ stand beside it.
"""

import importlib.util
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd

import simjury
from simjury.api import MISSING, TRUTH, Estimates, Estimator, Interval, estimands_of
from simjury.inference.forecast import forecast_of
from simjury.plugins.discovery import make_generator

SAMPLES = int(os.environ.get("SAMPLES", 150))
CASES = 2000
BUSIEST = int(os.environ.get("BUSIEST", 5))
ESTIMANDS = ["prevalence", "accuracy", "sensitivity", "specificity"]
PREDICTIVE = ["false_discovery_rate", "false_omission_rate"]
TARGET = 0.925
CROWDS = ("bluebird", "rte", "product", "dog", "face", "web", "fact_eval")
JUDGES = {
    "llmbar": ["GPT-4", "ChatGPT", "ChatGPT-0301", "LLaMA2", "PaLM2", "Falcon"],
    "pandalm": ["gpt35", "pandalm"],
}


class Proportions(Estimator):
    """Each estimand as a proportion of cases. A subclass gives `ends`."""

    def estimands(self, layout):
        return [name for name, each in estimands_of(layout).items() if each.proportion]

    def point(self, counts, names):
        result = Estimates.empty(names, len(counts))
        for table, values in enumerate(counts.values):
            cases = np.repeat(counts.patterns, np.round(values).astype(int), axis=0)
            for column, name in enumerate(names):
                event, given = estimands_of(counts.layout)[name].proportion
                read = [axis for axis, _ in event[0] if axis != TRUTH]
                rated = cases[(cases[:, read] != MISSING).all(axis=1)]
                lower, upper = self.ends(rated, event, given)
                result.values[:, table, column] = (lower + upper) / 2, np.nan, lower, upper
        return result

    def chosen_interval(self, counts, result):
        return Interval.of(result)


def holds(cases, event):
    cells = (np.all([cases[:, axis] == level for axis, level in cell], axis=0) for cell in event)
    return sum(cells).astype(float)


class Wilson(Proportions):
    """On the verified cases alone."""

    def ends(self, cases, event, given):
        cases = cases[cases[:, TRUTH] != MISSING]
        size = holds(cases, [given]).sum() if given else len(cases)
        if not size:
            return 0.0, 1.0
        z = NormalDist().inv_cdf(0.975)
        found = holds(cases, event).sum()
        centre = (found + z**2 / 2) / (size + z**2)
        half = z * np.sqrt(found * (size - found) / size + z**2 / 4) / (size + z**2)
        return centre - half, centre + half


class PredictionPowered(Proportions):
    """PPI++ for a mean, with the share of positive ratings as the prediction of the truth."""

    def estimands(self, layout):
        return [name for name in estimands_of(layout) if name.startswith(("prev", "accuracy"))]

    def ends(self, cases, event, given):
        from ppi_py import ppi_mean_ci

        ratings = cases[:, 1:]
        positive = (ratings == 1).sum(axis=1) / (ratings != MISSING).sum(axis=1)
        if_negative, if_positive = (
            holds(np.column_stack([np.full(len(cases), truth), ratings]), event) for truth in (0, 1)
        )
        predicted = if_negative + positive * (if_positive - if_negative)
        known = cases[:, TRUTH] != MISSING
        if known.sum() < 2 or known.all():
            return 0.0, 1.0
        ends = ppi_mean_ci(holds(cases[known], event), predicted[known], predicted[~known], 0.05)
        return np.clip(np.ravel(ends), 0, 1)


def world_of(generator):
    options = dict(generator)
    return make_generator(options.pop("kind"), **options).world()


@dataclass(frozen=True)
class Panel:
    generator: dict
    raters: list

    def verifying(self, cases, rule=None):
        """Options that verify about so many: four times as often where `rule` holds."""
        if rule is None:
            return {"verified": cases / CASES}
        options = self.generator | {"observe": {"truth": rule | {"otherwise": 0.25}}}
        table = world_of(options).expected(CASES)
        scale = cases / table.values[0, table.patterns[:, TRUTH] != MISSING].sum()
        return {"observe": {"truth": rule | {"chance": scale, "otherwise": scale / 4}}}


def real_panel(name, most=None, busiest=BUSIEST, complete=False):
    """The busiest raters, on the commonest class against the rest; or only the cases all rated."""
    if name in JUDGES:
        path = Path(os.environ["SIMJURY_REFERENCE_DATA"]) / f"{name}_judges.csv"
        cases, raters, shape = pd.read_csv(path), JUDGES[name], {}
    else:
        path = Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz"
        ratings = pd.read_csv(path)
        if ratings.duplicated(["item", "worker"]).any():  # the reader takes no repeats
            ratings, path = ratings.drop_duplicates(["item", "worker"]), Path(path.name).resolve()
            ratings.to_csv(path, index=False)
        scored = ratings.dropna(subset="gold")
        raters = list(map(str, scored.worker.value_counts().index[:busiest]))
        if complete:
            own = scored[scored.worker.astype(str).isin(raters)]
            scored = own[own.groupby("item").worker.transform("size") == busiest]
            path = Path(f"{name}-{busiest}-complete.csv").resolve()
            scored.to_csv(path, index=False)
        cases, shape = scored.drop_duplicates("item"), {"long": "item,worker,label"}
    raters = raters[:most]
    commonest, *others = (str(int(label)) for label in cases.gold.value_counts().index)
    labels = {"positive": commonest, "negative": ",".join(others)}
    read = {"raters": ",".join(raters), "truth": "gold", **shape, **labels}
    return Panel({"kind": "empirical", "data": str(path), "read": read, "n": CASES}, raters)


def made_up(*rates, prevalence=0.3, **options):
    raters = {f"r{k}": {"sensitivity": se, "specificity": sp} for k, (se, sp) in enumerate(rates)}
    generator = {"kind": "panel", "n": CASES, "prevalence": prevalence, "raters": raters}
    return Panel(generator | options, list(raters))


FAIR = (0.85, 0.9), (0.75, 0.8), (0.9, 0.7)
HARD_WORLDS = {
    "rare positives": made_up(*FAIR, prevalence=0.03),
    "near-perfect": made_up((0.99, 0.995), (0.98, 0.99), (0.97, 0.97)),
    "worse than chance": made_up((0.3, 0.35), (0.4, 0.2), (0.85, 0.8)),
    "no better than chance": made_up((0.5, 0.5), (0.6, 0.4), (0.3, 0.7)),
    "odds ratio 30": made_up(*FAIR, (0.8, 0.8), odds_ratio=30),
    "half missing": made_up(*FAIR, *FAIR, missing=0.5),
    "three groups": made_up(*FAIR, prevalence=None, groups={"x": 0.05, "y": 0.3, "z": 0.7}),
    "20 clusters": made_up(*FAIR, clusters=20, cluster_correlation=0.1),
}


def at_random(panel):
    return {str(cases): panel.verifying(cases) for cases in (30, 100, 300)}


def by_the_ratings(panel):
    rules = {"if positive": {"if_positive": panel.raters[0]}}
    if len(panel.raters) > 1:
        rules["on disagreement"] = {"if_disagree": ",".join(panel.raters)}
    return {
        f"{cases} {name}": panel.verifying(cases, rule)
        for name, rule in rules.items()
        for cases in (30, 100)
    }


def scores(panel, designs, estimands=ESTIMANDS):
    """Coverage and mean width of `verified`, by design and estimand."""
    config = {
        "replications": SAMPLES,
        "estimands": estimands,
        "generator": panel.generator,
        "scenarios": [{"name": name, **options} for name, options in designs.items()],
        "estimators": {"verified": {}},
    }
    summary = simjury.run(config, jobs=1, progress=False, report=False).summary
    rows = ["scenario", "estimand"]
    return summary.pivot(index=rows, columns="measure", values="value")


def peer_scores(panel, design, estimator):
    """The same for one design, directly: a run would start a process and load the peer anew."""
    world = world_of(panel.generator | design)
    names = estimator.estimands(world.layout)
    names = [name for name in names if name.startswith(tuple(ESTIMANDS))]
    true = np.array(list(simjury.api.truth(world.joint, names).values()))
    random = np.random.default_rng(0)
    tables = (world.draw(random, 1) for _ in range(SAMPLES))
    lower, upper = np.hstack([estimator.estimate(table, names).values[2:] for table in tables])
    covers = (lower <= true) & (true <= upper)
    return pd.DataFrame({"coverage": covers.mean(0), "width": (upper - lower).mean(0)}, names)


def in_words(own, wilson):
    covers = own.coverage
    error = np.sqrt(TARGET * (1 - TARGET) / SAMPLES)
    words = (
        f"covers {covers.mean():.1%}, at least {covers.min():.1%} ({covers.idxmin()}; "
        f"{(covers < TARGET - 2 * error).sum()} of {len(covers)} clearly under {TARGET:.1%})"
    )
    if wilson is None:
        return words
    ratio = (own.width / wilson.width).dropna()
    means = ratio[ratio.index.str.startswith(("prevalence", "accuracy"))]
    return (
        f"{words}; width over Wilson's: median {ratio.median():.2f}, most {ratio.max():.2f}, "
        f"median for prevalence and accuracy {means.median():.2f}"
    )


def further_estimands(panel):
    """Predictive values, and the differences between the first rater and the next two."""
    first, *others = panel.raters[:3]
    kinds = "accuracy", "sensitivity", "specificity"
    return PREDICTIVE + [f"{kind}[{first}] - {kind}[{other}]" for kind in kinds for other in others]


def by_sort(found):
    """One design's scores: the usual estimands, and then each further sort."""
    is_difference = found.index.str.contains(" - ")
    is_predictive = found.index.str.startswith(tuple(PREDICTIVE))
    sorts = {
        "": ~is_difference & ~is_predictive,
        " FDR, FOR": is_predictive,
        " differences": is_difference,
    }
    return {sort: found[own] for sort, own in sorts.items() if own.any()}


def least_widths(panel, names, verified=100):
    """Normal widths at the efficiency bound, for two forecasts that no study could have.

    One knows the true share of positives of every pattern of ratings, even if just one case has it.
    The other is `verified`'s own, learnt from the truth of all the set's other cases.
    """
    table = simjury.read(panel.generator["data"], **panel.generator["read"]).counts
    table = table.keep(table.patterns[:, TRUTH] != MISSING)
    patterns, shares = table.patterns, table.values[0] / table.n[0]
    truth = patterns[:, TRUTH]
    alike = np.unique(patterns[:, 1:], axis=0, return_inverse=True)[1]
    known = (np.bincount(alike, shares * truth) / np.bincount(alike, shares))[alike]
    errors = {"known": truth - known, "learnt": truth - forecast_of(table).held_out}

    widths = {}
    for name in names:
        event, given = estimands_of(table.layout)[name].proportion
        read = [axis for axis, _ in event[0] if axis != TRUTH]
        rated = (patterns[:, read] != MISSING).all(axis=1)
        either = [np.column_stack([np.full(len(truth), k), patterns[:, 1:]]) for k in (0, 1)]
        part = np.array([holds(cases, event) for cases in either])
        whole = np.array([rated * (holds(cases, [given]) if given else 1) for cases in either])
        own = truth, np.arange(len(truth))
        size = shares @ whole[own]
        influence = (part - whole * (shares @ part[own]) / size) / size
        at_stake = influence[1] - influence[0]
        widths[name] = {
            label: shares @ influence[own] ** 2 / CASES
            + (1 / verified - 1 / CASES) * shares @ (at_stake * error) ** 2
            for label, error in errors.items()
        }
    return 2 * NormalDist().inv_cdf(0.975) * np.sqrt(pd.DataFrame(widths).T)


def limits_in_words(panel, wilson):
    ratios = least_widths(panel, wilson.index).div(wilson.width, axis=0).median()
    return f"least possible width: {ratios.known:.2f} if known, {ratios.learnt:.2f} if learnt"


def measure_width(make_panel):
    """With 100 verified only."""
    panel = make_panel()
    design = panel.verifying(100)
    found = scores(panel, {"100": design}).loc["100"]
    wilson = peer_scores(panel, design, Wilson())
    yield f"{in_words(found, wilson)}; {limits_in_words(panel, wilson)}"


def measure(make_panel):
    panel = make_panel()
    is_real = panel.generator["kind"] == "empirical"
    designs = at_random(panel)
    by_ratings = by_the_ratings(panel)
    found = scores(panel, designs | by_ratings, ESTIMANDS + further_estimands(panel))
    for name, design in designs.items():
        wilson = peer_scores(panel, design, Wilson())
        for sort, own in by_sort(found.loc[name]).items():
            yield f"{name}: verified{sort} {in_words(own, None if sort else wilson)}"
        yield f"{name}: wilson {in_words(wilson, None)}"
        if is_real and importlib.util.find_spec("ppi_py"):
            powered = peer_scores(panel, design, PredictionPowered())
            yield f"{name}: ppi++ {in_words(powered, wilson)}"
        if is_real and name == "100":
            yield f"{name}: {limits_in_words(panel, wilson)}"

    # The other intervals hold only for a random sample.
    for name in by_ratings:
        for sort, own in by_sort(found.loc[name]).items():
            yield f"{name}: verified{sort} {in_words(own, None)}"


COMPLETE = [("rte", 3), ("rte", 5), ("product", 3), ("face", 3), ("face", 5)]
"""Where at least 100 cases have all the busiest raters. Bluebird's always do."""
OTHER_PANELS = {
    **{
        f"{k} busiest, {name}": partial(real_panel, name, busiest=k)
        for k in (3, 8, 12)
        for name in CROWDS
    },
    **{
        f"{k} complete, {name}": partial(real_panel, name, busiest=k, complete=True)
        for name, k in COMPLETE
    },
}
ROWS = {
    **{f"real {name}": partial(measure, partial(real_panel, name)) for name in (*CROWDS, *JUDGES)},
    **{f"panel of {name}": partial(measure_width, make) for name, make in OTHER_PANELS.items()},
    "one real rater": partial(measure, partial(real_panel, "llmbar", most=1)),
    **{
        f"made up, {name}": partial(measure, partial(HARD_WORLDS.get, name)) for name in HARD_WORLDS
    },
}
