"""The time and memory that reading a crowd takes, beside pandas."""

import os
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import process

from simjury import read
from simjury.inference.agreement import agreement

RATINGS_A_CASE = 5
CLASSES = np.array(["bird", "cat", "dog", "fox"])


def seconds(work, repeat=3):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def write(ratings, raters, as_text, shuffled):
    random = np.random.default_rng(0)
    cases = ratings // RATINGS_A_CASE
    item, turn = np.divmod(np.arange(ratings), RATINGS_A_CASE)
    step = random.integers(1, raters // RATINGS_A_CASE, cases)[item]
    worker = (random.integers(raters, size=cases)[item] + turn * step) % raters
    truth = random.integers(len(CLASSES), size=cases)[item]
    label = np.where(random.random(ratings) < 0.7, truth, random.permutation(truth))
    frame = pd.DataFrame({"item": item, "worker": worker, "label": label})
    if as_text:
        ids = frame.astype(str)
        frame = frame.assign(
            item="item_" + ids["item"], worker="w" + ids.worker, label=CLASSES[label]
        )
    (frame.sample(frac=1, random_state=0) if shuffled else frame).to_csv("crowd.csv", index=False)


def crowd(as_text, shuffled, sizes=(500_000, 5_000_000), raters=5000):
    for ratings in sizes:
        write(ratings, raters, as_text, shuffled)
        ours = seconds(lambda: read("crowd.csv", labels="all"))
        theirs = seconds(lambda: pd.read_csv("crowd.csv"))
        code = "import simjury; simjury.read('crowd.csv', labels='all')"
        megabytes = process(sys.executable, "-c", code).megabytes
        kappa = seconds(partial(agreement, read("crowd.csv", labels="all").counts), repeat=1)
        yield (
            f"{ratings:,} rows in {ours:.2f} s, {ours / theirs:.1f} times pandas's {theirs:.2f} s; "
            f"{megabytes:,.0f} MB; agreement in {kappa / ratings * 1e9:.0f} ns a rating"
        )


def frames():
    for name in "fact_eval", "product":
        frame = pd.read_csv(Path(os.environ["SIMJURY_FIELD_DATA"]) / f"{name}.csv.gz")
        taken = seconds(partial(read, frame, labels="all"), repeat=15)
        yield f"{name}, {len(frame):,} rows: {taken * 1e3:.1f} ms"


ROWS = {
    "DataFrame": frames,
    "numbers, sorted": partial(crowd, False, False),
    "numbers, shuffled": partial(crowd, False, True),
    "text, sorted": partial(crowd, True, False),
    "text, shuffled": partial(crowd, True, True),
    "20,000 raters": partial(crowd, False, False, [20_000_000], 20_000),
}
