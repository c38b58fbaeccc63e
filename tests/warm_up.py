"""`python warm_up.py PART` compiles one part of the kernels into Numba's cache, by using them."""

import gc
import sys

import numpy as np
import pandas as pd

import simjury


def tables():
    simjury.estimate("hui-walter", "bayes", draws=500).estimates.to_dict()


def bounds_and_crowds():
    simjury.estimate("hui-walter", "bounds").estimates.to_dict()
    random = np.random.default_rng(0)
    truth = random.integers(3, size=(200, 1))
    labels = np.where(random.random((200, 4)) < 0.8, truth, random.integers(3, size=(200, 4)))
    simjury.estimate(pd.DataFrame(labels, columns=list("abcd")), labels="all").to_dict()


if __name__ == "__main__":
    gc.disable()
    globals()[sys.argv[1]]()
