"""How an estimator does on samples like the user's: what the bounds cannot show."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simjury.core.crowd_world import CrowdWorld
from simjury.core.distributions import Distribution
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts, share
from simjury.core.world import World
from simjury.inference.residuals import Residuals
from simjury.plugins.estimator import Estimator
from simjury.scoring.measures import measure
from simjury.simulation.guard import estimate_safely
from simjury.simulation.progress import progress_bar
from simjury.simulation.sampling import samples
from simjury.simulation.workers import Workers
from simjury.validation.failures import failure_reasons
from simjury.validation.records import Measures
from simjury.validation.settings import Settings

_PANELS_AT_ONCE = 16
_TIMING_SAMPLES = 8
"""So many samples are timed, to learn whether worker processes would pay."""


@dataclass(frozen=True, eq=False)
class Outcome:
    place: int
    measures: dict[str, Measures]
    failures: Counter[str]
    residuals: Residuals | None


def _stretched(errors: Array, stretch: Array) -> Array:
    """Estimates and intervals, shaped (fields, replications, estimands), moved from their mean."""
    if (stretch == 1).all():
        return errors
    estimate, se, lower, upper = errors
    mean = share(np.nansum(estimate, axis=0), np.isfinite(estimate).sum(axis=0))
    estimate, lower, upper = (mean + stretch * (own - mean) for own in (estimate, lower, upper))
    return np.array([estimate, stretch * se, lower, upper])


@dataclass(frozen=True, eq=False)
class Trial:
    """The estimator on samples that some worlds share equally."""

    place: int
    """Its place among the departures, which also sets its draws apart."""
    joints: Sequence[Distribution]
    observed_as: World
    replications: int
    estimator: Estimator
    residuals_of: Callable[[Counts, Estimates], Residuals] | None
    """For the power of the fit test, if there is one."""
    names: list[str]
    stretch: Array
    """How many times as noisy each estimate is under the real weights or clusters."""
    settings: Settings

    @cached_property
    def truths(self) -> Array:
        """(worlds, estimands)"""
        return np.array([list(truth(joint, self.names).values()) for joint in self.joints])

    @property
    def _samples_by_world(self) -> list[int]:
        worlds = len(self.joints)
        return [(self.replications + number) // worlds for number in range(worlds)]

    def _batches(self) -> Iterator[Counts]:
        """Several worlds share a batch, so that the kernel's lanes are full."""
        parts: list[Counts] = []
        is_drawn_as_crowds = isinstance(self.observed_as, CrowdWorld)
        for number, size in enumerate(self._samples_by_world):
            world = replace(self.observed_as, joint=self.joints[number])
            batch_size = _PANELS_AT_ONCE if is_drawn_as_crowds else world.batch_size
            for part in samples(world, size, self.settings.seed, (self.place, number)):
                if part.layout.is_crowd:
                    yield part
                    continue
                parts.append(part.as_panel())
                if sum(map(len, parts)) >= batch_size:
                    yield Counts.stacked(parts)
                    parts = []
        if parts:
            yield Counts.stacked(parts)

    def run(self, show: Callable[[int, int], None] = lambda done, total: None) -> Outcome:
        batches, residuals = [], []
        failures: Counter[str] = Counter()
        for counts in self._batches():
            result = estimate_safely(self.estimator, counts, self.names)
            values = result.on(self.names)
            batches.append(values)
            failures += failure_reasons(result, np.isnan(values).all(axis=(0, 2)))
            show(sum(batch.shape[1] for batch in batches), self.replications)
            if self.residuals_of:
                residuals.append(self.residuals_of(counts, result))
        errors = _stretched(self._less_truths(np.concatenate(batches, axis=1)), self.stretch)
        stacked = Residuals.stacked(residuals) if residuals else None
        return Outcome(self.place, self._measures(errors), failures, stacked)

    def _less_truths(self, values: Array) -> Array:
        """Each sample's figures less its own world's truth: (fields, replications, estimands)."""
        truths = np.repeat(self.truths, self._samples_by_world, axis=0)
        estimate, se, lower, upper = values
        return np.array([estimate - truths, se, lower - truths, upper - truths])

    def _measures(self, errors: Array) -> dict[str, Measures]:
        found = measure(errors, np.zeros(len(self.names)))
        within = (np.abs(errors[0]) <= self.settings.tolerance).mean(axis=0)
        return {
            name: Measures(
                bias=found["bias"].value[column],
                rmse=found["rmse"].value[column],
                coverage=found["coverage"].value[column],
                failure_rate=found["failure_rate"].value[column],
                bias_mcse=found["bias"].mcse[column],
                coverage_mcse=found["coverage"].mcse[column],
                within=within[column],
                within_mcse=np.sqrt(within[column] * (1 - within[column]) / self.replications),
            )
            for column, name in enumerate(self.names)
        }


def _seconds_for(trials: Sequence[Trial], workers: Workers) -> float:
    """About how long they would take in one process, if there is a choice."""
    if len(trials) == 1 or workers.count == 1:
        return 0.0
    began = time.perf_counter()
    replace(trials[-1], replications=_TIMING_SAMPLES).run()
    # So small a batch fills only half of the kernel's lanes.
    each = (time.perf_counter() - began) / (2 * _TIMING_SAMPLES)
    return each * sum(trial.replications for trial in trials)


def run_trials(trials: Sequence[Trial], workers: Workers, progress: bool) -> dict[int, Outcome]:
    """Each one's outcome, by its place."""
    sizes = {trial.place: trial.replications for trial in trials}
    seconds = _seconds_for(trials, workers)
    outcomes = {}
    with progress_bar(progress) as show:
        for outcome in workers.map(Trial.run, [(trial,) for trial in trials], seconds):
            outcomes[outcome.place] = outcome
            show(sum(sizes[place] for place in outcomes), sum(sizes.values()))
    return outcomes
