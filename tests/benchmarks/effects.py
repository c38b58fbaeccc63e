"""`random-effects` beside an exact fit, and the coverage of its default in simulated worlds."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from exact_effects import ExactFit
from scipy import special

import simjury
from simjury.latent.model import LARGEST_LOADING

RATES = [(0.9, 0.95), (0.85, 0.9), (0.8, 0.85), (0.75, 0.9), (0.7, 0.8), (0.85, 0.8), (0.8, 0.95)]
NAMES = ["prevalence", "sensitivity[a]", "specificity[a]"]
SIZES = (200, 1000, 5000)
REPLICATIONS = int(os.environ.get("REPLICATIONS", 20))
PROFILE_DROP = 1.9207
NEAR = 0.003
"""An end is right if the exact profile crosses its drop within this distance."""

DEPENDENCE = {
    "none": ("random-effects", {"loading": 0}),
    "positives": ("random-effects", {"loading": {"positive": 1.5}}),
    "negatives": ("random-effects", {"loading": {"negative": 1.5}}),
    "both": ("random-effects", {"loading": 1}),
    "positives, by odds ratio": ("panel", {"odds_ratio": {"positive": 5}}),
}
FILES = {"hiv_alvord": {}, "dentistry": {}, "carcinoma": {"positive": "2"}}


def panel(raters, n, kind, options):
    rates = {
        name: {"sensitivity": se, "specificity": sp}
        for name, (se, sp) in zip("abcdefg", RATES[:raters], strict=False)
    }
    return simjury.make_generator(kind, n=n, prevalence=0.3, raters=rates, **options).world()


def _wrong_ends(exact, loglik, point, place, ends):
    """The ends that the exact profile does not cross its drop beside, or comes back beyond."""

    def is_within(value):
        coordinate = special.ndtri(value) if place else value
        return loglik - exact.profile(place, coordinate, point) < PROFILE_DROP

    for end, side in zip(ends, (-1, 1), strict=True):
        beyond = [value for value in end + side * np.array([NEAR, 0.1]) if 0 < value < 1]
        if any(map(is_within, beyond)):
            yield f"{end:.3f} is short"
        elif not is_within(end - side * NEAR):
            yield f"{end:.3f} is long"


def beside_exact(counts):
    """The maximum, and the profile intervals of the prevalence and of the first sensitivity."""
    names = ["prevalence", f"sensitivity[{counts.layout.names[0]}]"]
    for loadings, sharing in enumerate(["all", "class"], 1):
        estimator = simjury.make_estimator("random-effects", loadings=sharing, interval="profile")
        found = estimator.estimate(counts, names)
        exact = ExactFit(counts.patterns[:, 1:], counts.values[0], loadings, LARGEST_LOADING)
        loglik, point = exact.maximum()
        wrong = [
            fault
            for place, *ends in zip(
                (0, 1 + exact.raters), found.lower[0], found.upper[0], strict=True
            )
            for fault in _wrong_ends(exact, loglik, point, place, ends)
        ]
        yield (
            f"{sharing}: loadings {np.abs(found.fit.loadings[0]).round(2)}, "
            f"log-likelihood {found.fit.loglik[0]:.4f} ({exact.loglik_by_quad(point):.4f}), "
            f"prevalence {found.estimate[0, 0]:.4f} ({point[0]:.4f}); "
            f"ends: {', '.join(wrong) or 'right'}"
        )


def on_file(name):
    path = Path(os.environ["SIMJURY_REFERENCE_DATA"], f"{name}.csv")
    return beside_exact(simjury.read(path, **FILES[name]).counts)


def on_large_loading(raters, n, loading):
    world = panel(raters, n, "random-effects", {"loading": loading})
    return beside_exact(world.draw(np.random.default_rng(raters), 1))


def coverage(raters, dependence):
    """A failed replication counts as a miss."""
    for n in SIZES:
        world = panel(raters, n, *DEPENDENCE[dependence])
        tables = world.draw(np.random.default_rng([raters, n]), REPLICATIONS)
        found = simjury.make_estimator("random-effects").estimate(tables, NAMES)
        truth = np.array([0.3, *RATES[0]])
        covers = (found.lower <= truth) & (truth <= found.upper)
        yield (
            f"n = {n}: covers {covers.sum(axis=0)} of {REPLICATIONS}, "
            f"median width {np.nanmedian(found.upper - found.lower, axis=0).round(2)}, "
            f"ranges {np.isnan(found.estimate).sum(axis=0)}, failures {len(found.failures)}"
        )


ROWS = {
    **{f"exact, {name}": partial(on_file, name) for name in FILES},
    "exact, loading 3": partial(on_large_loading, 5, 1000, 3),
    "exact, loading 5": partial(on_large_loading, 4, 5000, 5),
    "exact, loading 4 in positives": partial(on_large_loading, 6, 500, {"positive": 4}),
    **{
        f"coverage, {raters} raters, {dependence}": partial(coverage, raters, dependence)
        for raters in range(3, 8)
        for dependence in DEPENDENCE
    },
}
