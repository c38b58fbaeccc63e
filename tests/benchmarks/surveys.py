"""`verified` with weights and clusters, drawn apart from simjury's generators; and its cost."""

import time
import tracemalloc
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from field import CASES, ESTIMANDS, FAIR, SAMPLES, in_words, made_up, world_of

import simjury
from simjury.api import MISSING, Counts, Layout, Variable, truth
from simjury.core.estimands import choose
from simjury.core.recorded import Recorded
from simjury.core.tables import distinct_rows

VERIFIED = simjury.make_estimator("verified")
LAYOUT = Layout(tuple(map(Variable, "abc")))
NAMES = [*choose(VERIFIED.estimands(LAYOUT), ESTIMANDS), "accuracy[a] - accuracy[b]"]
SKILLS = np.array([2.2, 1.5, 1.2])
"""The log odds of being right on a typical case."""


def happens(random, log_odds):
    return random.logistic(size=log_odds.shape) < log_odds


@dataclass(frozen=True)
class Survey:
    clusters: int = 0
    between: float = 0.0
    """How far clusters differ in their log odds: of a positive, and of each rater's error."""
    weighting: float = 0.0
    """How far log weights differ. Hard cases weigh more."""
    whole_clusters: bool = False
    """Whether a third of the clusters hold all the verified cases."""

    def cases(self, random, cluster):
        """Their patterns, with the truth, and their weights."""
        effects = self.between * random.standard_normal((cluster.max() + 1, 5))[cluster]
        hardness = random.standard_normal(len(cluster))
        positive = happens(random, effects[:, 0] + 0.5 * hardness - 0.8)
        right = happens(random, SKILLS - (hardness + effects[:, 1])[:, None] + effects[:, 2:] / 2)
        weights = np.exp(
            self.weighting * (0.6 * hardness + 0.8 * random.standard_normal(len(cluster)))
        )
        patterns = np.column_stack([positive, right == positive[:, None]]).astype(np.int16)
        return patterns, weights / weights.mean()

    def true_values(self, random):
        rows, weights = self.cases(random, np.arange(2_000_000))
        patterns, place = distinct_rows(rows, LAYOUT.shape)
        population = Recorded.of(LAYOUT, patterns, np.bincount(place, weights))
        return np.array(list(truth(population, NAMES).values()))

    def table(self, random, verified):
        cluster = np.arange(CASES) % (self.clusters or 1)
        rows, weights = self.cases(random, cluster)
        eligible = cluster % 3 == 0 if self.whole_clusters else np.ones(CASES)
        rows[random.random(CASES) >= verified * eligible / eligible.sum(), 0] = MISSING
        patterns, place = distinct_rows(rows, LAYOUT.shape)
        by_cluster = np.zeros((1, cluster.max() + 1, len(patterns)))
        np.add.at(by_cluster[0], (cluster, place), weights)
        squares = np.bincount(place, weights**2)[None] if self.weighting else None
        values = by_cluster.sum(axis=1)
        return Counts(LAYOUT, patterns, values, squares, by_cluster if self.clusters else None)


SURVEYS = {
    "mild weights": Survey(weighting=0.5),
    "wild weights": Survey(weighting=1.0),
    "8 clusters": Survey(8, 0.7),
    "20 clusters that do not differ": Survey(20),
    "20 clusters": Survey(20, 0.7),
    "20 clusters, 7 verified": Survey(20, 0.7, whole_clusters=True),
    "200 clusters, weighted": Survey(200, 1.0, 0.5),
}


def measure(survey):
    random = np.random.default_rng(0)
    true = survey.true_values(random)
    for verified in 30, 100, 300:
        tables = (survey.table(random, verified) for _ in range(SAMPLES))
        found = np.array([VERIFIED.estimate(table, NAMES).values[:, 0] for table in tables])
        estimate, _, lower, upper = found.transpose(1, 0, 2)
        own = pd.DataFrame({"coverage": ((lower <= true) & (true <= upper)).mean(axis=0)}, NAMES)
        needed = 2 * 1.96 * np.sqrt(np.nanmean((estimate - true) ** 2, axis=0))
        ratio = np.median((upper - lower).mean(axis=0) / needed)
        yield f"{verified}: {in_words(own, None)}; width over 3.92 RMSE {ratio:.2f}"


def small_tables():
    for raters in 3, 5, 12:
        world = world_of(made_up(*(FAIR * 4)[:raters], verified=0.05).generator)
        tables = world.draw(np.random.default_rng(0), 100)
        for names in None, ["sensitivity[r0]"]:
            start = time.process_time()
            VERIFIED.estimate(tables, names)
            each = (time.process_time() - start) / len(tables)
            yield f"{raters} raters, {names or 'all estimands'}: {1000 * each:.1f} ms"


def large_tables():
    designs = {
        "1,000 at random": {"verified": 0.001},
        "by a rating": {
            "observe": {"truth": {"if_positive": "r0", "chance": 0.4, "otherwise": 0.1}}
        },
    }
    for raters in 16, 32:
        for name, design in designs.items():
            panel = made_up(*(FAIR * 11)[:raters], missing=0.3, n=1_000_000, **design)
            table = world_of(panel.generator).draw(np.random.default_rng(0), 1)
            tracemalloc.start()
            start = time.process_time()
            VERIFIED.estimate(table)
            seconds = time.process_time() - start
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            yield f"{raters} raters, {name}: {seconds:.1f} s, {peak / 1e6:.0f} MB more"


ROWS = {
    **{name: partial(measure, survey) for name, survey in SURVEYS.items()},
    "time for 2,000 cases": small_tables,
    "time for a million cases": large_tables,
}
