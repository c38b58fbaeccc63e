"""A test of fit that holds its size in sparse tables, and under any design.

Three statistics are taken of the standardised residuals: the sum of squares over the cells, the
same over pairs of raters, and the largest pair's square. The most surprising of the three is
compared with the most surprising in samples for which the model is true. There are two ways to get
those samples, and where both apply the data must be surprising by both.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simjury.core.tables import Array, Counts, share
from simjury.core.world import World
from simjury.inference.resampling import table_stream
from simjury.inference.residuals import Events, Residuals, overall_moments, slices
from simjury.latent.engine import Engine, Likelihood
from simjury.latent.fit import Fit

RESAMPLES, CHEAP_RESAMPLES = 199, 399
_CHEAP_WORK, _MOST_WORK = 2e5, 1e7
"""Patterns in a batch of refits, times the numbers in the information of each."""
FEWEST_CLUSTERS = 8
"""Fewer have too few patterns of signs for any p to fall below 0.01."""
_CELL_FLOOR, _PAIR_FLOOR = 0.5, 0.25
"""Added to variances, so that one stray case where next to none are expected decides nothing."""
_NOTHING_LEFT = 1e-3
"""A smaller statistic is one that the model fits exactly, but for rounding."""
_LEAST_SCALE = 0.1
"""Of a statistic that is zero in nearly every draw."""
_STATISTICS = 3
_OFF_THE_BOUNDARY = 0.5
"""Pseudo-cases in a refit's start, since a rate that starts at zero tends to stay there."""
_LEAST_SHRINKAGE = 0.1
_CASES_FOR_A_SCALE = 5000


def _statistics(residuals: Residuals, variances: Residuals) -> Array:
    """(statistics, tables)"""
    cells = residuals.cells**2 / (variances.cells + _CELL_FLOOR)
    pairs = residuals.pairs**2 / (variances.pairs + _PAIR_FLOOR)
    return np.array([cells.sum(axis=1), pairs.sum(axis=1), pairs.max(axis=1, initial=0)])


class Reference:
    """The residuals of samples for which the model is true.

    Each residual is standardised by its spread in `scale`, or by default in the draws themselves.
    """

    def __init__(self, draws: Residuals, scale: Residuals | None = None) -> None:
        self._size = len(draws.pairs)
        self._variances = draws.mean_squares()
        if scale is None:
            # A draw, like the data, must have no part in its own scale.
            statistics = _statistics(draws, draws.mean_squares_of_others())
        else:
            self._variances = scale.mean_squares().with_totals_of(self._variances)
            statistics = _statistics(draws, self._variances)
        self._mean, self._variance = statistics.mean(axis=1), statistics.var(axis=1)
        self._surprises = np.sort(self._least_tail(statistics))

    def _least_tail(self, statistics: Array) -> Array:
        """Rough tail chances put the statistics on one scale; the smallest for each table."""
        from scipy.special import chdtrc, gammaincc

        scale = np.maximum(share(self._variance, self._mean), _LEAST_SCALE)[:2, None]
        of_sums = gammaincc(
            np.maximum(self._mean[:2, None], _LEAST_SCALE) / scale, statistics[:2] / scale
        )
        of_largest = self._variances.pairs.size * chdtrc(1, statistics[2])
        tails = np.where(statistics > _NOTHING_LEFT, np.vstack([of_sums, of_largest]), 1.0)
        return tails.min(axis=0, initial=1.0)

    def p_values(self, residuals: Residuals) -> Array:
        """The share of the draws that are as surprising. Beyond them all, the rough tail chance."""
        tail = self._least_tail(_statistics(residuals, self._variances))
        as_surprising = np.searchsorted(self._surprises, tail, side="right")
        counted = (1 + as_surprising) / (1 + self._size)
        return np.where(as_surprising > 0, counted, np.minimum(counted, _STATISTICS * tail))


def _refitted(fit: Fit, events: Events, world: World, resamples: int) -> Residuals:
    """The parametric bootstrap: samples of the fitted world, under the study's own design."""
    engine, random = fit.engine, table_stream(fit.likelihood.counts, 0)
    start = fit.likelihood.climb(np.zeros(1, int), fit.beta[:1], barrier=_OFF_THE_BOUNDARY).beta
    parts = []
    for first in range(0, resamples, world.batch_size):
        drawn = world.draw(random, min(world.batch_size, resamples - first)).select(world.layout)
        drawn = drawn.keep(drawn.values.any(axis=0))
        starts = np.repeat(start, len(drawn), axis=0)
        peaks = Likelihood(engine.model, drawn).climb(np.arange(len(drawn)), starts, tolerance=1e-6)
        parts.append(events.residuals(engine, peaks.beta, drawn))
    return Residuals.stacked(parts)


def _scores(engine: Engine, beta: Array, patterns: Array) -> Array:
    """The gradient of each pattern's log probability: (patterns, parameters)."""
    step = 1e-6
    betas = beta + step * np.eye(len(beta) + 1, len(beta), -1)
    logs = np.log(np.maximum(engine.probabilities(engine.patterns(patterns), betas), 1e-300))
    return (logs[:, 1:] - logs[:, :1]) / step


def _flipped_counts(counts: Counts, parts: list[slice], size: int) -> Iterator[Array]:
    """Each pattern's count, with every cluster, or else every case, taken at a random sign."""
    random = table_stream(counts, 0)
    if counts.clusters is not None:
        signs = random.choice([-1.0, 1.0], (size, counts.clusters.shape[1]))
        yield from (signs @ counts.clusters[0, :, part] for part in parts)
        return
    squares = (counts.values if counts.squares is None else counts.squares)[0]
    cases = np.maximum(np.rint(counts.values[0] ** 2 / squares), 1).astype(np.int64)
    for part in parts:
        own = cases[part]
        yield (2 * random.binomial(own, 0.5, (size, len(own))) - own) * np.sqrt(squares[part] / own)


def _sign_flipped(fit: Fit, events: Events, counts: Counts) -> Residuals:
    """The wild bootstrap: each unit's share of the residuals, less what fitting takes out of it.

    It needs no refits, and whatever weights and clusters do to the data, they do to its draws.
    """
    engine, beta, cases = fit.engine, fit.beta[0], counts.values[0]
    parts = list(slices(len(cases), max(CHEAP_RESAMPLES, len(events.layout.raters) ** 2)))
    squares = cases if counts.squares is None else counts.squares[0]
    information, variability = np.zeros((2, len(beta), len(beta)))
    for part in parts:
        scores = _scores(engine, beta, counts.patterns[part])
        information += (scores.T * cases[part]) @ scores
        variability += (scores.T * squares[part]) @ scores
    inverse = np.linalg.pinv(information, rcond=1e-9, hermitian=True)
    sandwich = inverse @ variability @ inverse

    mixtures, chances = engine.mixtures(beta[None]), events.cell_chances(engine, beta[None])
    expected = np.hstack([overall_moments(mixtures).products[0][events.pairs], chances[0]])
    sums = np.zeros((CHEAP_RESAMPLES + len(beta), len(expected)))
    flipped_scores = np.zeros((CHEAP_RESAMPLES, len(beta)))
    for part, flipped in zip(parts, _flipped_counts(counts, parts, CHEAP_RESAMPLES), strict=True):
        patterns, first_fit = counts.patterns[part], np.zeros(len(cases[part]), int)
        scores = _scores(engine, beta, patterns)
        # A fit follows its own cases, so their residuals are too small by this much.
        leverage = squares[part] / cases[part] * ((scores @ inverse) * scores).sum(axis=1)
        shrinkage = 1 - 2 * leverage + ((scores @ sandwich) * scores).sum(axis=1)
        flipped = flipped / np.sqrt(np.maximum(shrinkage, _LEAST_SHRINKAGE))
        by_pattern = np.vstack([flipped, scores.T * cases[part]])
        pairs = mixtures.moments(first_fit, patterns).products[:, *events.pairs]
        cells = events.cell_shares(chances, first_fit, patterns)
        sums += np.hstack([by_pattern @ pairs, by_pattern @ cells])
        sums -= np.outer(by_pattern.sum(axis=1), expected)
        flipped_scores += flipped @ scores
    raw, covariances = np.split(sums, [CHEAP_RESAMPLES])
    draws = raw - flipped_scores @ inverse @ covariances
    return Residuals(*np.split(draws, [len(events.pairs[0])], axis=1))


def _work(engine: Engine, world: World) -> float:
    lanes = 16
    states = len(engine.parametrisation.components[0].levels)
    patterns = min(world.possible_patterns, lanes * world.n)
    return patterns * engine.parameters * max(engine.parameters, states)


def calibrated_p_value(fit: Fit, refits: bool = True) -> float:
    """Of the first table; NaN if it has too few clusters. Without `refits` it is quicker."""
    counts, engine = fit.likelihood.counts[:1], fit.engine
    counts = counts.keep(counts.values[0] > 0)
    if counts.clusters is not None and counts.clusters.shape[1] < FEWEST_CLUSTERS:
        return math.nan
    events = Events.of(counts)
    observed = events.residuals(engine, fit.beta[:1], counts)

    # Unequal weights leave as much information as this share of the cases would have.
    efficiency = 1.0 if counts.squares is None else counts.n[0] / counts.squares[0].sum()
    world = World.like(engine.joint(fit.beta[0]), counts)
    world = replace(world, n=max(round(world.n * efficiency), 1))
    work, p_values = _work(engine, world), []
    if refits and work <= _MOST_WORK:
        draws = _refitted(fit, events, world, CHEAP_RESAMPLES if work <= _CHEAP_WORK else RESAMPLES)
        p_values.append(Reference(draws).p_values(observed.scaled(efficiency)))
    # Signs need no design, so they also guard against one that was misread.
    is_selective = world.observation.pool or world.observation.rules
    if not p_values or is_selective or not counts.is_simple_sample:
        # The scale is the model's: in the data, a rare event that is absent would seem certain.
        typical = replace(world, n=_CASES_FOR_A_SCALE).draw(np.random.default_rng(0), 1)
        scale = _sign_flipped(fit, events, typical.keep(typical.values[0] > 0))
        p_values.append(Reference(_sign_flipped(fit, events, counts), scale).p_values(observed))
    return float(np.max(p_values))
