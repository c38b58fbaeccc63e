"""Estimates from verified cases, post-stratified, with no model of the raters.

An interval's ends are quantiles of the Bayesian bootstrap within the strata. Each end is found
with part of a further case that pulls its way, as Clopper and Pearson's is with a whole one. A
prior in every stratum would instead pull all of them towards a half, and the biases would add up.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simjury.core.estimands import Estimand
from simjury.core.estimates import Estimates, Flag
from simjury.core.tables import MISSING, TRUTH, Array, Counts, distinct_rows, share, sum_by
from simjury.inference.distinct import Distinct
from simjury.inference.forecast import sorted_by_forecast, unsorted
from simjury.inference.resampling import table_stream
from simjury.inference.strata import UNVERIFIED, Strata, axes_of, variables_of
from simjury.inference.verification import kinds_of_case

_DOUBT = 0.45
"""The part of a case that pulls each end outwards. One would be too cautious, as it is for a
single proportion; below a third, the intervals of rare errors stop covering."""
_TRACE = 1e-9
"""Of a case: enough to settle a stratum's shares where nothing else does."""
_SWEEPS = 3
"""Which class of a blind stratum raises a difference of ratios can depend on the other strata."""
_STEP = 1e-4
"""Of a case, for derivatives."""
_NEVER = 5.0
"""A kind of case with none verified, where the overall rate would give so many, never is."""
_NO_RANGE = 1e-6

Valuer = Callable[[Array], Array]


class _Answer(NamedTuple):
    estimate: float
    se: float
    lower: float
    upper: float
    range_low: float = np.nan
    range_high: float = np.nan


@dataclass(frozen=True)
class VerifiedFit:
    """How one table's cases were verified."""

    kinds: int
    """How many kinds of case seem to have been verified at different rates."""
    never_verified: float
    """The share of the cases that are of a kind that was never verified."""


def _nudged(value: Valuer, tally: Array, step: Array) -> Array:
    """The change in the value when each entry of the tally in turn grows by its stratum's step."""
    steps = np.diag(np.tile(step, 3)).reshape(*tally.shape, -1)
    values = value(tally[..., None] + np.dstack([steps, np.zeros(tally.shape)]))
    return np.nan_to_num(values[:-1] - values[-1]).reshape(tally.shape)


class _Posterior:
    """The draws that every estimand of the same variables shares."""

    def __init__(
        self, table: Counts, strata: Strata, random: np.random.Generator, draws: int
    ) -> None:
        self.table = table
        self.strata = strata
        self.blind = strata.blind
        # Weighted cases count as fewer cases of one weight, with the same total and variance.
        weight = share(strata.squares, strata.tally)
        cases = share(strata.tally, weight)
        self.drawn = weight[..., None] * random.standard_gamma(
            cases[..., None], (*cases.shape, draws)
        )
        self.doubt = random.standard_gamma(_DOUBT, draws)
        one_case = share(strata.squares.sum(axis=0), strata.tally.sum(axis=0))
        self.one_case = np.where(one_case > 0, one_case, 1.0)

        self.evenly = np.zeros_like(strata.tally)
        self.evenly[:UNVERIFIED] = _TRACE

    def _extreme(self, value: Valuer, sign: int) -> Array:
        """Traces that put all of each blind stratum in the class that moves the value this way."""
        traces = self.evenly.copy()
        for _ in range(_SWEEPS if self.blind.any() else 0):
            gains = sign * _nudged(value, self.strata.tally + traces, self.blind * _STEP)
            traces[:UNVERIFIED, self.blind] = _TRACE * np.eye(2)[:, gains[:2].argmax(0)[self.blind]]
        return traces

    def _pulled(self, value: Valuer, traces: Array, sign: int) -> Array:
        """Draws of the value, with the doubtful case put mostly where it moves the value most."""
        gains = np.maximum(sign * _nudged(value, self.strata.tally + traces, self.one_case), 0)
        gains[UNVERIFIED] = 0
        pull = self.one_case * share(gains**2, (gains**2).sum())
        return value(self.drawn + traces[..., None] + pull[..., None] * self.doubt)

    def _typical_clustering(self, by_cluster: Array) -> Array:
        """The design effect of the verified cases' shares of each class and stratum, pooled."""
        strata = self.strata
        parts = strata.parts
        tallies = sum_by(
            strata.place, by_cluster[:, parts.pattern] * parts.portion, strata.tally.size
        )
        verified = tallies[:, : strata.tally[:UNVERIFIED].size]
        shares = verified.sum(axis=0) / verified.sum()
        together = ((verified - verified.sum(axis=1, keepdims=True) * shares) ** 2).sum()
        return share(together, (strata.squares[:UNVERIFIED].ravel() * (1 - shares)).sum())

    def _clustering(self, value: Valuer, level: float) -> tuple[float, float]:
        """How many times clusters multiply the standard error, and the interval's arms."""
        table = self.table
        if table.clusters is None:
            return 1.0, 1.0
        from scipy.special import stdtrit

        parts = self.strata.parts
        slopes = _nudged(value, self.strata.tally + self.evenly, np.full(len(self.blind), _STEP))
        of_parts = slopes.ravel()[self.strata.place] * parts.portion
        influence = np.bincount(parts.pattern, of_parts, len(table.patterns))
        squares = table.values if table.squares is None else table.squares
        singly = (squares[0] * influence**2).sum()
        together = ((table.clusters[0] @ influence) ** 2).sum()

        counted = parts.pattern[table.patterns[parts.pattern, TRUTH] != MISSING]
        clusters = table.clusters[0][:, counted].any(axis=1).sum()
        if clusters < 2:
            return np.nan, np.inf
        # A sample with few errors cannot show how they cluster, so the other cases set a floor.
        ratio = max(share(together, singly), self._typical_clustering(table.clusters[0]))
        effect = np.sqrt(max(ratio * clusters / (clusters - 1), 1))
        tail = 0.5 + level / 2
        return effect, effect * stdtrit(clusters - 1, tail) / NormalDist().inv_cdf(tail)

    def answer(self, estimand: Estimand, level: float, some_never_verified: bool) -> _Answer:
        value = self.strata.valuer(estimand.expression)
        halves = self.evenly * self.blind
        plain = self.strata.tally + (0 if TRUTH in axes_of(estimand.expression) else halves)
        if np.isnan(value(plain[..., None])[0]):  # no verified case meets its condition
            limits = estimand.low, estimand.high
            return _Answer(np.nan, np.nan, *limits, *limits)

        lowest = self._extreme(value, -1)
        highest = self._extreme(value, 1)
        fillings = np.dstack([halves, lowest, highest])
        estimate, low, high = value(self.strata.tally[..., None] + fillings)
        downwards = np.sort(self._pulled(value, lowest, -1))
        upwards = np.sort(self._pulled(value, highest, 1))
        beyond = max(round((len(upwards) + 1) * (1 - level) / 2) - 1, 0)
        effect, widening = self._clustering(value, level)
        lower = low - widening * max(low - downwards[beyond], _NO_RANGE)
        upper = high + widening * max(upwards[-1 - beyond] - high, _NO_RANGE)
        lower, upper = np.clip([lower, upper], estimand.low, estimand.high)

        # A stratum that is blind by chance only widens the interval, unless it is most of it.
        allowed = _NO_RANGE if some_never_verified else max((upper - lower) / 2, _NO_RANGE)
        if high - low > allowed:
            return _Answer(np.nan, np.nan, lower, upper, low, high)
        se = effect * np.concatenate([downwards - low, upwards - high]).std()
        return _Answer(estimate, se, lower, upper)


def _alone(counts: Counts, table: int) -> Counts:
    """One table on just its own patterns, in order, so that nothing of its batch is left."""
    own = counts[[table]].keep(counts.values[table] > 0)
    patterns, place = distinct_rows(own.patterns, own.layout.shape)
    values = sum_by(place, own.values, len(patterns))
    squares, clusters = (
        None if each is None else sum_by(place, each, len(patterns))
        for each in (own.squares, own.clusters)
    )
    return Counts(own.layout, patterns, values, squares, clusters)


def _fit(table: Counts, kind: Array) -> VerifiedFit:
    cases = np.bincount(kind, table.values[0])
    is_verified = table.patterns[:, TRUTH] != MISSING
    verified = np.bincount(kind, table.values[0] * is_verified)
    separate_picks = verified.sum()
    if table.clusters is not None:
        separate_picks = table.clusters[0][:, is_verified].any(axis=1).sum()
    shares = cases / cases.sum()
    never = (verified == 0) & (shares * separate_picks >= _NEVER)
    return VerifiedFit(len(cases), float(shares[never].sum()) if verified.any() else 1.0)


def _answers(
    table: Counts, estimands: Sequence[Estimand], level: float, draws: int, sharpen: bool
) -> tuple[list[_Answer], VerifiedFit]:
    random = table_stream(table, 0)
    seed = int(random.integers(2**63))
    kind = kinds_of_case(table)
    fit = _fit(table, kind)
    parts = sorted_by_forecast(table, random) if sharpen else unsorted(table)

    by_variables = defaultdict(list)
    for estimand in estimands:
        by_variables[variables_of(estimand.expression)].append(estimand)
    answers = {}
    for axes, alike in by_variables.items():
        # Its own stream keeps an estimand's answer the same whichever others are asked for.
        own_random = np.random.default_rng([seed, *axes])
        posterior = _Posterior(table, Strata.of(table, kind, parts, axes), own_random, draws)
        for estimand in alike:
            answers[estimand.name] = posterior.answer(estimand, level, fit.never_verified > 0)
    return [answers[estimand.name] for estimand in estimands], fit


def from_verified_cases(
    counts: Counts, names: Sequence[str], level: float, draws: int, sharpen: bool = True
) -> Estimates:
    """Estimates and intervals, or ranges. `fit` maps each table that has cases to a `VerifiedFit`.

    Args:
        draws: Of the posterior, for each table.
        sharpen: Whether strata also follow a forecast of the truth from all the ratings.
    """
    distinct = Distinct(counts.layout, names)
    found = np.full((len(_Answer._fields), len(counts), len(distinct.estimands)), np.nan)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    for table in np.flatnonzero(counts.n > 0).tolist():
        own = _alone(counts, table)
        answers, result.fit[table] = _answers(own, distinct.estimands, level, draws, sharpen)
        found[:, table] = np.transpose(answers)

    result.estimate[:] = distinct.points(found[0])
    result.se[:] = distinct.spread(found[1])
    result.values[2:] = distinct.ends(found[2:4])
    if not np.isnan(found[4:]).all():
        result.ranges = distinct.ends(found[4:])
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    return result
