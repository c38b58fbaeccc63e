"""One table's cases in strata, within each of which the verified ones stand for the rest."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simjury.core.tables import MISSING, TRUTH, Array, Counts, all_cells, share
from simjury.inference.effective_cases import squares_of
from simjury.inference.forecast import Forecast

_TINY = 1e-300
"""Keeps an empty stratum from dividing by zero."""
_ROUNDING = 1e-12
_STEP = 1e-4
"""Of a case, for derivatives."""
_UNVERIFIED = 2
"""Tallies are shaped (3, 2, strata): negative, positive or this; by the way the forecast leans."""


class Sums(NamedTuple):
    """Each is shaped (strata, ...)."""

    verified: Array
    positive: Array
    """Among the verified."""
    error: Array
    """The sum of the verified cases' truths, less their forecasts."""
    unverified: Array
    forecast: Array
    """The mean over the unverified."""

    def with_case(self, weight: Array, truth: Array, error: Array) -> Sums:
        """With one more verified case in each stratum."""
        return self._replace(
            verified=self.verified + weight,
            positive=self.positive + weight * truth,
            error=self.error + weight * error,
        )

    def corrected(self) -> Array:
        """The share of the unverified that are positive: their forecast, plus its mean error."""
        chance = self.forecast + self.error / (self.verified + _TINY)
        return chance.clip(0, 1, out=chance)

    def known(self) -> Array:
        """The verified negatives and positives, (2, strata, ...)."""
        return np.array([self.verified - self.positive, self.positive])

    def filled(self, chance: Array | None = None) -> Array:
        """The same of all cases, if the unverified ones have this chance of being positive."""
        positive = self.unverified * (self.corrected() if chance is None else chance)
        table = np.empty((2, *positive.shape))
        np.add(self.positive, positive, out=table[1])
        np.add(self.verified - self.positive, self.unverified - positive, out=table[0])
        return table


@dataclass(frozen=True, eq=False)
class Strata:
    """The cases by their kind, and by their levels on some variables."""

    axes: tuple[int, ...]
    levels: Array
    """Of each stratum, as a row of `level_combinations`."""
    stratum: Array
    """Of each pattern; one past the last if it has none of the variables."""
    forecast: Array
    """Of each pattern."""
    tally: Array
    squares: Array
    """The sums of squared weights, shaped like `tally`."""
    forecasts: Array
    """Their means, shaped like `tally`."""
    scatter: Array
    """The variance that forecasts add to each stratum's share by straying from those means."""
    surprise: Array
    """(2, strata): the forecast's error on a case of each class that looks like the other."""

    @classmethod
    def of(cls, table: Counts, kind: Array, given: Forecast, axes: tuple[int, ...]) -> Strata:
        levels, stratum = _numbered(table, kind, axes)
        size = len(levels) + 1
        forecast = _forecast_within(stratum, given)
        truth = table.patterns[:, TRUTH].astype(np.intp)
        state = np.where(truth == MISSING, _UNVERIFIED, truth)
        # A few bad forecasts skew the errors; among the unverified, only the mean matters.
        leans_positive = (forecast > 0.5) & (truth != MISSING)
        place = (2 * state + leans_positive) * size + stratum

        def tallied(values: Array) -> Array:
            return np.bincount(place, values, 6 * size).reshape(3, 2, size)

        cases, squares = table.values[0], squares_of(table)
        tally = tallied(cases)
        means = share(tallied(cases * forecast), tally)
        straying = tallied(squares * (forecast - means.ravel()[place]) ** 2)
        scatter = sum(
            share(straying[part].sum(axis=(0, 1)), tally[part].sum(axis=(0, 1)) ** 2)
            for part in (slice(_UNVERIFIED), slice(_UNVERIFIED, None))
        )

        chances = np.array([forecast, 1 - forecast])
        expected = np.array([np.bincount(stratum, cases * each, size) for each in chances])
        certain = np.array([np.bincount(stratum, cases * each**2, size) for each in chances])
        surprise = share(certain, expected) * [[-1], [1]]
        parts = tally, tallied(squares), means, scatter, surprise
        return cls(axes, levels, stratum, forecast, *(np.asarray(part)[..., :-1] for part in parts))

    @cached_property
    def sums(self) -> Sums:
        """As observed, each shaped (strata, 1)."""
        return self._summed(self.tally[..., None], 0.0)

    @cached_property
    def blind(self) -> Array:
        """The strata that have cases, but no verified one."""
        return (self.sums.unverified[:, 0] > 0) & (self.sums.verified[:, 0] == 0)

    @cached_property
    def one_case(self) -> Array:
        """The weight of a typical case in each stratum."""
        weight = share(self.squares.sum(axis=(0, 1)), self.tally.sum(axis=(0, 1)))
        return np.where(weight > 0, weight, 1.0)

    def _summed(self, tally: Array, noise: Array | float) -> Sums:
        cases = tally[:, 0] + tally[:, 1]
        forecasts = np.einsum("tlsd,tls->tsd", tally, self.forecasts)
        negative, positive, unverified = cases
        return Sums(
            verified=negative + positive,
            positive=positive,
            error=positive - forecasts[0] - forecasts[1],
            unverified=unverified,
            forecast=forecasts[_UNVERIFIED] / (unverified + _TINY) + noise,
        )

    def drawn(self, random: np.random.Generator, draws: int, effect: float = 1.0) -> Sums:
        """The Bayesian bootstrap, (strata, draws), of cases with this design effect."""
        # Weighted cases count as fewer cases of one weight, with the same total and variance.
        weight = effect * share(self.squares, self.tally)
        tally = np.zeros((*self.tally.shape, draws))
        for place in zip(*np.nonzero(weight), strict=True):
            random.standard_gamma(self.tally[place] / weight[place], out=tally[place])
        tally *= weight[..., None]
        noise = random.standard_normal((len(self.levels), draws))
        return self._summed(tally, np.sqrt(effect * self.scatter)[:, None] * noise)

    @cached_property
    def _nudged(self) -> Array:
        """The filled table, and then that with a little more in each of its cells."""
        filled = self.sums.filled()
        steps = _STEP * np.eye(filled.size).reshape(2, len(self.levels), -1)
        return np.dstack([filled, filled + steps])

    def estimate_and_slopes(self, value: Callable[[Array], Array]) -> tuple[float, Array]:
        """The slopes are for one more case of each class in each stratum: (2, strata)."""
        values = value(self._nudged)
        return float(values[0]), (values[1:] - values[0]).reshape(2, -1) / _STEP

    def by_pattern(self, values: Array) -> Array:
        """From a value for each stratum. A pattern that is in none gets zero."""
        return np.append(values, 0.0)[self.stratum]

    def errors(self, table: Counts) -> Array:
        """Each verified pattern's truth, less its forecast as its stratum corrects that."""
        return table.patterns[:, TRUTH] - self._corrected

    @cached_property
    def _corrected(self) -> Array:
        return self.forecast + self.by_pattern(share(self.sums.error, self.sums.verified))

    def influence(self, table: Counts, slopes: Array) -> Array:
        """Each pattern's, on an estimand with these slopes in each class of each stratum."""
        truth = table.patterns[:, TRUTH]
        stands_for = self.by_pattern(share(self.sums.unverified, self.sums.verified))
        if_verified = truth + stands_for * self.errors(table)
        positives = np.where(truth == MISSING, self._corrected, if_verified)
        return self.by_pattern(slopes[0]) + self.by_pattern(slopes[1] - slopes[0]) * positives


@lru_cache(maxsize=64)
def level_combinations(sizes: tuple[int, ...]) -> Array:
    """A row for each way that variables of these sizes can be seen, the wholly missing first."""
    return all_cells([size + 1 for size in sizes]) + MISSING


def _forecast_within(stratum: Array, given: Forecast) -> Array:
    """Held out, unless a stratum's cases all have one forecast, which then cancels."""
    example = np.zeros(stratum.max() + 1)
    example[stratum] = given.fitted
    varies = np.bincount(stratum, np.abs(given.fitted - example[stratum]) > _ROUNDING) > 0
    return np.where(varies[stratum], given.held_out, given.fitted)


def _numbered(table: Counts, kind: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Each stratum's levels, and each pattern's stratum."""
    sizes = tuple(table.layout.shape[axis] for axis in axes)
    is_known = level_combinations(sizes) != MISSING
    combinations = math.prod(size + 1 for size in sizes)
    place = kind
    for axis, size in zip(axes, sizes, strict=True):
        place = place * (size + 1) + (table.patterns[:, axis] + 1)

    kept = np.bincount(place, minlength=(kind.max() + 1) * combinations) > 0
    kept = kept.reshape(-1, combinations)
    # Levels that no case has get an empty stratum, since the next case might have them.
    kept[0] |= is_known.all(axis=1) & ~kept.any(axis=0)
    if axes:
        kept &= is_known.any(axis=1)
    number = np.where(kept.ravel(), kept.cumsum() - 1, kept.sum())
    return np.nonzero(kept)[1], number[place]
