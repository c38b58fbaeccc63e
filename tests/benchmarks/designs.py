"""The size and power of the fit test and of the note on residual dependence, under real designs.

The samples are drawn here, with none of simjury's generators.
"""

import os
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import simjury

SAMPLES = int(os.environ.get("SAMPLES", 400))


@dataclass(frozen=True)
class Study:
    raters: int
    n: int
    design: str = "complete"
    lowest: float = 0.72
    highest: float = 0.93

    def cases(self, random, copying):
        """The second rater repeats the first on a share `copying` of the cases."""
        n, k = self.n, self.raters
        group, cluster = random.integers(2, size=n), random.integers(25, size=n)
        prevalence = np.where(group, 0.6, 0.15) if self.design == "by group" else np.full(n, 0.35)
        if self.design == "clusters":
            prevalence = random.beta(2, 3.7, 25)[cluster]
        truth = random.random(n) < prevalence
        accuracy = np.tile(np.linspace(self.lowest, self.highest, k), (n, 1))
        if self.design == "clusters":  # each rater has good and bad days, unrelated to the others'
            accuracy += random.uniform(-0.06, 0.06, (25, k))[cluster]
        ratings = (truth[:, None] ^ (random.random((n, k)) > accuracy)).astype(float)
        ratings[:, 1] = np.where(random.random(n) < copying, ratings[:, 0], ratings[:, 1])
        frame, options = pd.DataFrame(ratings).add_prefix("r"), {}
        options["raters"] = list(frame)
        if self.design == "two-phase":
            frame.iloc[(ratings[:, 0] == 0) & (random.random(n) > 0.1), 1:] = np.nan
        elif self.design == "tiebreak":
            frame.iloc[(ratings[:, :-1] == ratings[:, :1]).all(axis=1), -1] = np.nan
        elif self.design == "two of a pool, and a tiebreak":
            turn = random.random((n, k)).argsort(axis=1)
            agree = frame.where(turn < 2).nunique(axis=1).to_numpy() == 1
            frame = frame.mask((turn > 2) | ((turn == 2) & agree[:, None]))
        elif self.design == "by group":
            frame.iloc[group == 0, -1] = np.nan
            frame["group"] = group
        elif self.design == "30% missing":
            frame = frame.mask(random.random((n, k)) < 0.3)
        elif self.design == "four a case":
            frame = frame.mask(random.random((n, k)).argsort(axis=1) >= 4)
        elif self.design == "verified if positive":
            chance = np.where(ratings[:, 0], 0.5, 0.05)
            frame["truth"], options["truth"] = (
                np.where(random.random(n) < chance, truth, np.nan),
                "truth",
            )
        elif self.design == "weights":
            frame["w"], options["weight"] = random.lognormal(0, 0.8, n), "w"
        elif self.design == "clusters":
            frame["cluster"], options["cluster"] = cluster, "cluster"
        elif self.design == "each case thrice":
            frame = pd.concat([frame.assign(cluster=range(n))] * 3)
            options["cluster"] = "cluster"
        return frame, options


def rates(study, copying, samples):
    rejected, noted = [], []
    for seed in range(samples):
        frame, options = study.cases(np.random.default_rng([seed, study.raters, study.n]), copying)
        found = simjury.estimate(
            frame, interval="none", starts=8, estimands=["prevalence"], **options
        )
        rejected.append(found.fit["p_value"] < 0.05)
        noted.append(any("Residual dependence" in note for note in found.notes))
    return np.mean(rejected), np.mean(noted)


def row(study):
    samples, began = SAMPLES if study.raters < 12 else SAMPLES // 2, time.process_time()
    size, power = rates(study, 0.0, samples), rates(study, 0.5, samples // 4)
    each = (time.process_time() - began) / (1.25 * samples)
    yield (
        f"test {size[0]:.1%} and {power[0]:.0%}; note {size[1]:.1%} and {power[1]:.0%} "
        f"({samples} and {samples // 4} samples, {each:.2f} s each)"
    )


STUDIES = [
    Study(4, 60),
    Study(4, 300, lowest=0.9, highest=0.99),
    Study(7, 120),
    Study(12, 400),
    Study(32, 1000),
    Study(4, 1000, "by group"),
    Study(3, 1000, "verified if positive"),
    Study(4, 2000, "two-phase"),
    Study(4, 5000, "two of a pool, and a tiebreak"),
    Study(5, 1000, "tiebreak"),
    Study(6, 300, "30% missing"),
    Study(5, 300, "30% missing", lowest=0.9, highest=0.99),
    Study(32, 500, "30% missing"),
    Study(12, 2000, "four a case"),
    Study(5, 500, "weights"),
    Study(32, 500, "weights"),
    Study(5, 1000, "clusters"),
    Study(16, 1000, "clusters"),
    Study(5, 200, "each case thrice"),
]
ROWS = {
    f"{s.raters} raters from {s.lowest}, n = {s.n}, {s.design}": partial(row, s) for s in STUDIES
}
