"""How often the reader stops an ordinary panel, and how often it notices a covariate."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

import simjury

PANELS = 300


def panel(random, n, raters, best):
    truth = random.random((n, 1)) < random.uniform(0.1, 0.9)
    sensitivity, specificity = random.uniform(0.7, best, (2, raters))
    positive = random.random((n, raters)) < np.where(truth, sensitivity, 1 - specificity)
    return pd.DataFrame(positive.astype(int)).add_prefix("rater")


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
            with_coin = (frame.assign(smokes=random.integers(2, size=n)) for frame in frames[:100])
            noticed += map(is_stopped, with_coin)
    yield (
        f"{np.mean(ordinary):.2%} of {8 * PANELS:,} panels stopped (at worst {max(ordinary):.1%} "
        f"of one kind); an unrelated column noticed in {np.mean(noticed):.0%}"
    )


ROWS = {f"{n} cases": partial(stops, n) for n in (50, 200, 1000)}
