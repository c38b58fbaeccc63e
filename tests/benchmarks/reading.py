"""How often the reader stops an ordinary panel, and how often it notices a covariate."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

import simjury

PANELS = 200
HARD_PANELS = 1000
# Accuracies, prevalence and cases: good raters look like copies, and a poor one like a covariate.
HARD_MIXES = [
    ((0.99, 0.99, 0.75), 0.4, 50),
    ((0.99, 0.99, 0.75), 0.4, 100),
    ((0.99, 0.99, 0.7), 0.5, 330),
    ((0.99, 0.99, 0.7), 0.1, 50),
    ((0.95, 0.95, 0.7), 0.1, 100),
    ((0.99, 0.99, 0.99, 0.99, 0.7), 0.3, 400),
    ((0.99, 0.99, 0.99, 0.7, 0.7, 0.7), 0.1, 100),
]


def ratings(random, n, prevalence, sensitivity, specificity):
    truth = random.random((n, 1)) < prevalence
    positive = random.random((n, len(sensitivity))) < np.where(truth, sensitivity, 1 - specificity)
    return pd.DataFrame(positive.astype(int)).add_prefix("rater")


def panel(random, n, raters, best):
    return ratings(random, n, random.uniform(0.1, 0.9), *random.uniform(0.7, best, (2, raters)))


def is_stopped(frame):
    try:
        simjury.read(frame)
    except simjury.InputError:
        return True
    return False


def stops(n):
    random, ordinary, noticed = np.random.default_rng(n), [], []
    for raters, best in itertools.product([2, 3, 5, 10], [0.7, 0.99]):
        frames = [panel(random, n, raters, best) for _ in range(PANELS)]
        ordinary.append(np.mean(list(map(is_stopped, frames))))
        if best > 0.7:
            with_coin = (frame.assign(coin=random.integers(2, size=n)) for frame in frames[:100])
            noticed += map(is_stopped, with_coin)
    yield (
        f"{np.mean(ordinary):.2%} of {8 * PANELS:,} panels stopped (at worst {max(ordinary):.1%} "
        f"of one kind); an unrelated column noticed in {np.mean(noticed):.0%}"
    )


def hard_mixes():
    """The last rater, who is the poorest, is also headed unlike the others."""
    for accuracies, prevalence, n in HARD_MIXES:
        random, rates = np.random.default_rng(n), np.array(accuracies)
        odd_heading = {f"rater{len(rates) - 1}": "gpt"}
        frames = (ratings(random, n, prevalence, rates, rates) for _ in range(HARD_PANELS))
        stopped = np.mean([is_stopped(frame.rename(columns=odd_heading)) for frame in frames])
        yield f"{accuracies}, prevalence {prevalence}, {n} cases: {stopped:.1%} stopped"


ROWS = {f"{n} cases": partial(stops, n) for n in (50, 200, 1000)} | {"hard mixes": hard_mixes}
