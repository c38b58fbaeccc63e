import string

import numpy as np
import xarray as xr

import simjury

FIVE = [(0.9, 0.95), (0.85, 0.9), (0.8, 0.85), (0.75, 0.9), (0.7, 0.8)]
TRIAL = {"kind": "trial", "n": 290, "prevalence": 0.72, "jury_accuracy": 0.85}
GROUPED = {"kind": "trial", "n": 400, "groups": {"a": 0.3, "b": 0.8}, "jury_accuracy": 0.85}


def raters(rates):
    named = zip(string.ascii_letters, rates, strict=False)
    return {name: {"sensitivity": se, "specificity": sp} for name, (se, sp) in named}


def world(kind, **options):
    return simjury.make_generator(kind, **options).world()


def panel(rates=FIVE, **options):
    return world("panel", raters=raters(rates), **{"n": 1000, "prevalence": 0.3} | options)


def draws(of, size, seed=0):
    return of.draw(np.random.default_rng(seed), size)


def ncsc_resamples(size, seed=0):
    counts = simjury.read("ncsc").counts
    random = np.random.default_rng(seed)
    return counts.resampled(random.multinomial(271, counts.values[0] / 271, size))


def run(generator, estimators, out="out", jobs=1, **config):
    config = {"replications": 40, "generator": generator, "estimators": estimators} | config
    return simjury.run(config, out, jobs=jobs, report=False)


def score(results, measure, estimand="accuracy[jury]", part="value", **where):
    return results.data[part].sel(measure=measure, estimand=estimand, **where).values.squeeze()


def numbers(folder):
    """A results file without its attributes, which hold timings."""
    return xr.load_dataset(f"{folder}/results.nc").drop_attrs()
