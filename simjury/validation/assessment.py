"""The figures behind a validation: which departures are open, and what each does."""

import math
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from simjury.core.estimands import choose, truth
from simjury.core.options import Options, Proportion
from simjury.core.tables import Array, share
from simjury.core.world import World
from simjury.inference.resampling import design_effects
from simjury.inference.residuals import Events, Residuals
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator
from simjury.scoring.measures import measure
from simjury.simulation.guard import estimate_safely
from simjury.simulation.progress import progress_bar
from simjury.simulation.sampling import samples
from simjury.simulation.workers import Workers
from simjury.validation.departures import Departure, Departures
from simjury.validation.dependence import measured_dependence, plausible_odds_ratio
from simjury.validation.failures import failure_reasons
from simjury.validation.fit_test import FitTest, sample_residuals
from simjury.validation.records import Assessment, Measures, TriedWorld

OPEN_WITHIN = 3.84
"""A departure is open unless its L² exceeds the model's by more than this: a test at 5%."""
_REJECTIONS_TO_LEAVE = 2
"""A family is left after this many rejections in a row. One alone may be a poor refit."""
_TIMING_SAMPLES = 8
"""So many samples are timed, to learn whether worker processes would pay."""


class Settings(Options):
    tolerance: Proportion = 0.05
    max_odds_ratio: float | None = Field(None, ge=1, le=1000)
    max_group_ratio: float = Field(2.0, ge=1, le=100)
    max_delta: float = Field(0.2, ge=0, lt=1)
    replications: int = Field(200, ge=50, le=100_000)
    seed: int = Field(1, ge=0)


@dataclass(frozen=True, eq=False)
class _Candidate:
    departure: Departure
    extra_deviance: float
    open: bool


@dataclass(frozen=True, eq=False)
class _Outcome:
    place: int
    measures: dict[str, Measures]
    failures: Counter[str]
    residuals: Residuals


def _stretched(values: Array, stretch: Array) -> Array:
    """Estimates and intervals, shaped (fields, replications, estimands), moved from their mean."""
    if (stretch == 1).all():
        return values
    estimate, se, lower, upper = values
    mean = share(np.nansum(estimate, axis=0), np.isfinite(estimate).sum(axis=0))
    estimate, lower, upper = (mean + stretch * (own - mean) for own in (estimate, lower, upper))
    return np.array([estimate, stretch * se, lower, upper])


@dataclass(frozen=True, eq=False)
class _Trial:
    """The estimator on samples of one world."""

    place: int
    """The world's place among the candidates, which also sets its draws apart."""
    world: World
    replications: int
    estimator: Estimator
    modeller: LatentEstimator
    events: Events
    names: list[str]
    stretch: Array
    """How many times as noisy each estimate is under the real weights or clusters."""
    settings: Settings

    def run(self) -> _Outcome:
        batches, residuals = [], []
        failures: Counter[str] = Counter()
        for counts in samples(self.world, self.replications, self.settings.seed, self.place):
            result = estimate_safely(self.estimator, counts, self.names)
            values = result.on(self.names)
            batches.append(values)
            failures += failure_reasons(result, np.isnan(values).all(axis=(0, 2)))
            residuals.append(sample_residuals(self.events, self.modeller, counts, result))
        measures = self._measures(_stretched(np.concatenate(batches, axis=1), self.stretch))
        return _Outcome(self.place, measures, failures, Residuals.stacked(residuals))

    def _measures(self, values: Array) -> dict[str, Measures]:
        """`values` is shaped (fields, replications, estimands)."""
        truths = np.array(list(truth(self.world.joint, self.names).values()))
        found = measure(values, truths)
        within = (np.abs(values[0] - truths) <= self.settings.tolerance).mean(axis=0)
        return {
            name: Measures(
                bias=found["bias"].value[column],
                rmse=found["rmse"].value[column],
                coverage=found["coverage"].value[column],
                failure_rate=found["failure_rate"].value[column],
                bias_mcse=found["bias"].mcse[column],
                coverage_mcse=found["coverage"].mcse[column],
                within=within[column],
            )
            for column, name in enumerate(self.names)
        }


def _design_effect(departures: Departures) -> float:
    """The typical factor by which weights or clusters inflate variances."""
    counts = departures.counts
    if counts.is_simple_sample:
        return 1.0
    modeller = departures.modeller
    names = choose(modeller.estimands(counts.layout), ["accuracy"])
    if len(counts.layout.raters) == 2:
        names.append("agreement")  # two raters may identify no accuracy
    result = modeller.point(counts, names)
    return float(np.median(design_effects(counts, modeller.local_refit(result), result.se)))


def _candidates(
    departures: Departures, settings: Settings, max_odds_ratio: float, design_effect: float
) -> list[_Candidate]:
    """The assumed world, then each family's departures as far as the data let them go."""
    best = float(departures.fit.loglik[0])

    def extra_deviance(departure: Departure) -> float:
        return 2 * (best - departure.loglik) / design_effect

    candidates = [_Candidate(departures.none, extra_deviance(departures.none), open=True)]
    for family in departures.families(max_odds_ratio, settings.max_group_ratio, settings.max_delta):
        rejections = 0
        for departure in family:
            extra = extra_deviance(departure)
            candidates.append(_Candidate(departure, extra, open=extra <= OPEN_WITHIN))
            rejections = rejections + 1 if extra > OPEN_WITHIN else 0
            if rejections == _REJECTIONS_TO_LEAVE:
                break
    return candidates


def _to_simulate(candidates: list[_Candidate], departures: Departures) -> list[_Candidate]:
    """The open worlds. One pair among many raters moves little, so its largest is enough."""
    still_open = [candidate for candidate in candidates if candidate.open]
    if departures.can_link_all:
        return still_open
    largest = {candidate.departure.family: candidate for candidate in still_open}
    return [
        candidate
        for candidate in still_open
        if not candidate.departure.single_pair or candidate is largest[candidate.departure.family]
    ]


def _sampled_world(departures: Departures, design_effect: float) -> World:
    """Observed as the data were, with as many cases as theirs are worth."""
    world = World.like(departures.none.joint, departures.counts)
    return replace(world, n=max(round(world.n / design_effect), 1))


def _run_trials(trials: list[_Trial], workers: Workers, progress: bool) -> dict[int, _Outcome]:
    each = trials[0].settings.replications
    total = each * len(trials)

    began = time.perf_counter()
    replace(trials[0], replications=_TIMING_SAMPLES).run()
    # So small a batch fills only half of the kernel's lanes.
    seconds = (time.perf_counter() - began) / (2 * _TIMING_SAMPLES) * total

    outcomes = {}
    with progress_bar(progress) as show:
        for outcome in workers.map(_Trial.run, [(trial,) for trial in trials], seconds):
            outcomes[outcome.place] = outcome
            show(each * len(outcomes), total)
    return outcomes


def _tried_world(
    candidate: _Candidate, outcome: _Outcome | None, names: list[str], fit_test: FitTest
) -> TriedWorld:
    departure = candidate.departure
    return TriedWorld(
        family=departure.family,
        single_pair=departure.single_pair,
        scale=departure.scale,
        size=departure.size,
        gamma=departure.gamma,
        extra_deviance=candidate.extra_deviance,
        open=candidate.open,
        power=fit_test.power(outcome.residuals) if outcome else math.nan,
        truth=truth(departure.joint, names),
        measures=outcome.measures if outcome else {},
        failures=outcome.failures if outcome else {},
    )


def _free_ranges(departures: Departures, names: list[str]) -> dict[str, tuple[float, float]]:
    """What the data leave free, for estimators that return a number all the same."""
    if departures.delta is not None:
        return {}  # a bound is identified, though the accuracy is not
    ranges = departures.modeller.point(departures.counts, names).ranges
    if ranges is None:
        return {}
    lows, highs = ranges[:, 0]
    ends = zip(names, lows, highs, strict=True)
    return {name: (low, high) for name, low, high in ends if not np.isnan(low)}


def assess(
    departures: Departures, names: list[str], settings: Settings, workers: Workers, progress: bool
) -> Assessment:
    """Find the worlds that the data leave open, and try the estimator on `names` in each."""
    design_effect = _design_effect(departures)
    measured = measured_dependence(departures.counts)
    max_odds_ratio = settings.max_odds_ratio or plausible_odds_ratio(measured)
    candidates = _candidates(departures, settings, max_odds_ratio, design_effect)

    stretch = np.sqrt(departures.design_effects(names) / design_effect)
    simulated = _to_simulate(candidates, departures)
    assumed = _sampled_world(departures, design_effect)
    trials = [
        _Trial(
            place=place,
            world=replace(assumed, joint=candidate.departure.joint),
            # The assumed world gets twice the samples, since it also calibrates the fit test.
            replications=2 * settings.replications if place == 0 else settings.replications,
            estimator=departures.estimator,
            modeller=departures.modeller,
            events=Events.of(departures.counts),
            names=names,
            stretch=stretch,
            settings=settings,
        )
        for place, candidate in enumerate(candidates)
        if candidate in simulated
    ]
    outcomes = _run_trials(trials, workers, progress)
    fit_test = FitTest.of(departures.fit, candidates[0].extra_deviance, outcomes[0].residuals)

    return Assessment(
        tolerance=settings.tolerance,
        max_odds_ratio=max_odds_ratio,
        max_group_ratio=settings.max_group_ratio,
        max_delta=settings.max_delta,
        replications=settings.replications,
        seed=settings.seed,
        measured_dependence=measured,
        design_effect=design_effect,
        fit_p_value=fit_test.p_value,
        free=_free_ranges(departures, names),
        worlds=tuple(
            _tried_world(candidate, outcomes.get(place), names, fit_test)
            for place, candidate in enumerate(candidates)
        ),
    )
