"""One table's cases in strata, within each of which the verified ones stand for the rest."""

from __future__ import annotations

import math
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

    def influence(self, table: Counts, slopes: Array) -> Array:
        """Each pattern's, on an estimand with these slopes in each class of each stratum."""

        def by_pattern(values: Array) -> Array:
            return np.append(values, 0.0)[self.stratum]

        truth = table.patterns[:, TRUTH]
        sums = self.sums
        corrected = self.forecast + by_pattern(share(sums.error, sums.verified))
        stands_for = by_pattern(share(sums.unverified, sums.verified))
        positives = np.where(truth == MISSING, corrected, truth + stands_for * (truth - corrected))
        return by_pattern(slopes[0]) + by_pattern(slopes[1] - slopes[0]) * positives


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
