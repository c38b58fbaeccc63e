"""The worlds in which a validation tries the estimator: the plausible ones, and departures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.crowd import design_effect as crowd_design_effect
from simjury.core.crowd_world import CrowdWorld
from simjury.core.distributions import Distribution
from simjury.core.estimands import choose, truth
from simjury.core.tables import Counts
from simjury.core.world import World
from simjury.estimation.crowd_worlds import model_crowds, model_free_crowds
from simjury.estimation.plausible import design_effect, is_model_free, plausible_worlds
from simjury.inference.resampling import design_effects
from simjury.inference.residuals import Events
from simjury.plugins.estimator import Estimator
from simjury.simulation.progress import progress_bar
from simjury.simulation.workers import Workers
from simjury.validation.departures import Departure, Departures
from simjury.validation.fit_test import power, sample_residuals
from simjury.validation.records import Scale, TriedWorld
from simjury.validation.settings import Settings
from simjury.validation.trials import Outcome, Trial, run_trials

OPEN_WITHIN = 3.84
"""A departure is open unless its L² exceeds the model's by more than this: a test at 5%."""
PLAUSIBLE_WORLDS = 50
_REJECTIONS_TO_LEAVE = 2
"""A family is left after this many rejections in a row. One alone may be a poor refit."""


@dataclass(frozen=True)
class Tried:
    worlds: tuple[TriedWorld, ...]
    """The first has no departure."""
    design_effect: float


@dataclass(frozen=True, eq=False)
class _Candidate:
    departure: Departure
    extra_deviance: float
    open: bool


def _plausible_trial(
    counts: Counts, estimator: Estimator, names: list[str], effect: float, settings: Settings
) -> Trial:
    """Samples are observed as the data were, and have as many cases as theirs are worth."""
    joints: Sequence[Distribution]
    if counts.layout.is_binary_panel:
        joints = plausible_worlds(counts, estimator, PLAUSIBLE_WORLDS, settings.seed, effect=effect)
        world = World.like(joints[0], counts)
    else:
        drawn = model_free_crowds if is_model_free(estimator, counts.layout) else model_crowds
        size = min(PLAUSIBLE_WORLDS, settings.replications)
        joints = drawn(crowd_of_table(counts), size, np.random.default_rng(settings.seed))
        world = CrowdWorld.like(joints[0], counts)
    return Trial(
        place=0,
        joints=joints,
        observed_as=replace(world, n=max(round(world.n / effect), 1)),
        replications=settings.replications,
        estimator=estimator,
        residuals_of=None,
        names=names,
        stretch=np.ones(len(names)),
        settings=settings,
    )


def try_without_departures(
    counts: Counts, estimator: Estimator, names: list[str], settings: Settings, progress: bool
) -> Tried:
    """For an estimator that assumes nothing of the raters, and for all but binary panels."""
    if counts.layout.is_binary_panel:
        effect = design_effect(counts, estimator)
    else:
        effect = crowd_design_effect(crowd_of_table(counts))
    trial = _plausible_trial(counts, estimator, names, effect, settings)
    with progress_bar(progress) as show:
        outcome = trial.run(show)
    world = TriedWorld(
        family="none",
        scale=Scale.ODDS_RATIO,
        size=1.0,
        gamma=math.nan,
        extra_deviance=math.nan,
        open=True,
        power=math.nan,
        truth=dict(zip(names, trial.truths.mean(axis=0).tolist(), strict=True)),
        measures=outcome.measures,
        failures=outcome.failures,
    )
    return Tried((world,), effect)


def _typical_effect(departures: Departures) -> float:
    """The typical factor by which weights or clusters inflate the model's variances."""
    counts = departures.counts
    if counts.is_simple_sample:
        return 1.0
    modeller = departures.modeller
    names = choose(modeller.estimands(counts.layout), ["accuracy"])
    if len(counts.layout.raters) == 2:
        names.append("agreement")  # two raters may identify no accuracy
    result = modeller.point(counts, names)
    return float(np.median(design_effects(counts, modeller.local_refit(result), result.se)))


def _candidates(departures: Departures, settings: Settings, effect: float) -> list[_Candidate]:
    """The assumed world, then each family's departures as far as the data let them go."""

    def candidate(departure: Departure) -> _Candidate:
        extra = 2 * (departures.best_loglik - departure.loglik) / effect
        return _Candidate(departure, extra, open=extra <= OPEN_WITHIN)

    candidates = [replace(candidate(departures.none), open=True)]
    together, *others = departures.families(
        settings.max_odds_ratio, settings.max_group_ratio, settings.max_delta
    )
    # The first family goes all the way, since it gives the γ of any tipping point.
    candidates += map(candidate, together)
    for family in others:
        rejections = 0
        for departure in family:
            candidates.append(candidate(departure))
            rejections = 0 if candidates[-1].open else rejections + 1
            if rejections == _REJECTIONS_TO_LEAVE:
                break
    return candidates


def _tried_world(
    candidate: _Candidate, outcome: Outcome | None, assumed: Outcome, names: list[str]
) -> TriedWorld:
    departure = candidate.departure
    return TriedWorld(
        family=departure.family,
        scale=departure.scale,
        size=departure.size,
        gamma=departure.gamma,
        extra_deviance=candidate.extra_deviance,
        open=candidate.open,
        power=power(assumed.residuals, outcome.residuals if outcome else None),
        truth=truth(departure.joint, names),
        measures=outcome.measures if outcome else {},
        failures=outcome.failures if outcome else {},
    )


def try_with_departures(
    departures: Departures,
    names: list[str],
    settings: Settings,
    workers: Workers,
    progress: bool,
) -> Tried:
    """Of each family, only the largest open departure is sampled. It shows what is at stake."""
    counts = departures.counts
    effect = _typical_effect(departures)
    candidates = _candidates(departures, settings, effect)
    largest = {each.departure.family: place for place, each in enumerate(candidates) if each.open}

    plausible = replace(
        _plausible_trial(counts, departures.estimator, names, effect, settings),
        residuals_of=partial(sample_residuals, Events.of(counts), departures.modeller),
        stretch=np.sqrt(departures.design_effects(names) / effect),
    )
    departed = [
        replace(plausible, place=place, joints=[candidates[place].departure.joint])
        for place in largest.values()
        if place
    ]
    outcomes = run_trials([plausible, *departed], workers, progress)
    worlds = (
        _tried_world(candidate, outcomes.get(place), outcomes[0], names)
        for place, candidate in enumerate(candidates)
    )
    return Tried(tuple(worlds), effect)
