"""The figures behind a validation: which departures are open, and what each does."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from simjury.core.estimands import choose, truth
from simjury.core.options import Options, Proportion
from simjury.core.tables import Array
from simjury.core.world import World
from simjury.inference.goodness import deviance
from simjury.inference.resampling import design_effects
from simjury.latent.fit import Fit
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator
from simjury.scoring.measures import measure
from simjury.simulation.guard import estimate_safely
from simjury.simulation.progress import progress_bar
from simjury.simulation.sampling import samples
from simjury.simulation.workers import Workers
from simjury.validation.departures import Departure, Departures, measured_dependence

PLAUSIBLE_ODDS_RATIO = 20.0
OPEN_WITHIN = 3.84
"""A departure is open unless its L² exceeds the model's by more than this: a test at 5%."""


class Settings(Options):
    tolerance: Proportion = 0.05
    max_odds_ratio: float | None = Field(None, ge=1, le=1000)
    max_group_ratio: float = Field(2.0, ge=1, le=100)
    max_delta: float = Field(0.2, ge=0, lt=1)
    replications: int = Field(200, ge=50, le=100_000)
    seed: int = Field(1, ge=0)


def _trial(
    place: int,
    estimator: Estimator,
    modeller: LatentEstimator,
    world: World,
    names: list[str],
    size: int,
    settings: Settings,
) -> tuple[int, dict[str, Any], Array]:
    """In one world: each estimand's measures, and the model's deviance on the same samples."""
    parts, misfits = [], []
    for counts in samples(world, size, settings.seed, place):
        result = estimate_safely(estimator, counts, names)
        fitted = isinstance(result.fit, Fit)
        fit = result.fit if fitted else modeller.fit(counts.select(world.layout))
        parts.append(result.on(names))
        misfits.append(deviance(fit))
    values = np.concatenate(parts, axis=1)
    theta = np.array(list(truth(world.joint, names).values()))
    found = measure(values, theta)
    columns = {name: found[name].value for name in ("bias", "rmse", "coverage", "failure_rate")}
    columns |= {f"{name}_mcse": found[name].mcse for name in ("bias", "coverage")}
    columns["within"] = (np.abs(values[0] - theta) <= settings.tolerance).mean(axis=0)
    by_name = {name: {key: own[k] for key, own in columns.items()} for k, name in enumerate(names)}
    return place, by_name, np.concatenate(misfits)


def _plausible(settings: Settings, measured: list[dict[str, Any]]) -> float:
    """The user's limit; else the default, unless verified cases show it too wide or too narrow."""
    if settings.max_odds_ratio is not None or not measured:
        return settings.max_odds_ratio or PLAUSIBLE_ODDS_RATIO
    upper, likeliest = (max(pair[key] for pair in measured) for key in ("upper", "odds_ratio"))
    return float(np.clip(upper, 1, max(PLAUSIBLE_ODDS_RATIO, 2 * likeliest)))


def _explore(
    departures: Departures, settings: Settings, most_odds: float, effect: float
) -> list[tuple[Departure, float]]:
    """Each world with its extra deviance. A family is left once the data have twice rejected it."""
    best, worlds = float(departures.fit.loglik[0]), [departures.none]
    for members in departures.families(most_odds, settings.max_group_ratio, settings.max_delta):
        rejected = 0
        for world in members:
            worlds.append(world)
            rejected = (rejected + 1) * (2 * (best - world.loglik) / effect > OPEN_WITHIN)
            if rejected == 2:
                break
    return [(world, 2 * (best - world.loglik) / effect) for world in worlds]


def _design_effect(departures: Departures) -> float:
    """The typical factor by which weights or clusters inflate variances."""
    if departures.counts.is_simple_sample:
        return 1.0
    modeller, counts = departures.modeller, departures.counts
    names = choose(modeller.estimands(counts.layout), ["accuracy"])
    names += ["agreement"] if len(counts.layout.raters) == 2 else []
    result = modeller.point(counts, names)
    return float(np.median(design_effects(counts, modeller.local_refit(result), result.se)))


def _free_ranges(departures: Departures, names: list[str]) -> dict[str, Any]:
    """What the data leave free, for estimators that return a number all the same."""
    if departures.estimator.upper_bound:
        return {}
    ranges = departures.modeller.point(departures.counts, names).ranges
    ends = () if ranges is None else zip(names, ranges[:, 0].T, strict=True)
    return {name: own for name, own in ends if not np.isnan(own[0])}


def assess(
    departures: Departures, names: list[str], settings: Settings, workers: Workers, progress: bool
) -> dict[str, Any]:
    counts, effect = departures.counts, _design_effect(departures)
    measured = measured_dependence(counts)
    most_odds = _plausible(settings, measured)
    explored = _explore(departures, settings, most_odds, effect)
    worlds: list[dict[str, Any]] = [
        {"family": world.family, "scale": world.scale, "size": world.size, "gamma": world.gamma}
        | {"extra_deviance": extra, "open": place == 0 or extra <= OPEN_WITHIN, "power": np.nan}
        | {"truth": truth(world.joint, names), "measures": {}}
        for place, (world, extra) in enumerate(explored)
    ]

    def task(place: int, size: int) -> tuple[Any, ...]:
        world = World.like(explored[place][0].joint, counts)
        world = replace(world, n=max(round(world.n / effect), 1))
        return place, departures.estimator, departures.modeller, world, names, size, settings

    # The assumptions' own world gets twice the samples, since it also calibrates the fit test.
    tasks = [
        task(k, settings.replications * (1 + (k == 0))) for k, w in enumerate(worlds) if w["open"]
    ]
    began, misfits = time.perf_counter(), {}
    _trial(*task(0, 8))
    seconds = (time.perf_counter() - began) / 16 * settings.replications * len(tasks)
    with progress_bar(progress) as show:
        for place, found, own in workers.map(_trial, tasks, seconds):
            worlds[place]["measures"], misfits[place] = found, own
            show(len(misfits) * settings.replications, len(tasks) * settings.replications)
    observed, null = deviance(departures.fit)[0] / effect + explored[0][1], misfits[0]
    p_value = np.nan
    if not np.isnan([observed, *null]).any():
        p_value = (1 + (null >= observed - 1e-3).sum()) / (1 + len(null))
        for place, own in misfits.items():
            worlds[place]["power"] = (own > np.quantile(null, 0.95) + 1e-6).mean()
    return {
        "max_odds_ratio": most_odds,
        "measured_dependence": measured,
        "design_effect": effect,
        "fit_p_value": p_value,
        "free": _free_ranges(departures, names),
        "worlds": worlds,
    }
