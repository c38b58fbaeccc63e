"""An estimand's estimate and interval from one table's strata.

The interval is the Bayesian bootstrap's, with one further, doubtful case. That pulls the estimand
down in half of the draws and up in the others, which for one proportion and a whole case is the
mid-p interval. A prior in every stratum would pull all towards a half, and the biases would add up.
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from simjury.core.definitions import Estimand
from simjury.core.tables import TRUTH, Array, Counts, share
from simjury.inference.blind_strata import Extreme
from simjury.inference.effective_cases import cluster_effect, student_penalty
from simjury.inference.level_formulas import Formula
from simjury.inference.resampling import table_stream
from simjury.inference.strata import Strata, Sums

_DOUBT = 0.8
"""The doubtful case's weight: the least at which no rare error is missed over 7.5% of the time."""
_NO_RANGE = 1e-6
_DOWN_AND_UP = np.array([[-1.0], [1.0]])
_CLASSES = np.arange(2)


class Answer(NamedTuple):
    estimate: float
    se: float
    lower: float
    upper: float
    range_low: float = np.nan
    range_high: float = np.nan
    """Where there is a range, the estimate rests on a forecast alone and is not to be shown."""

    @property
    def is_range(self) -> bool:
        return not math.isnan(self.range_low)

    def shown(self) -> "Answer":
        return self._replace(estimate=np.nan, se=np.nan) if self.is_range else self

    def moved_to(self, estimate: float, estimand: Estimand) -> "Answer":
        """With another estimate of the same thing.

        The interval stretches as far as the estimate moves. It gives up nothing at its other end,
        since the move is noise: with few verified cases, a shifted interval would not cover.
        """
        move = estimate - self.estimate
        lower = max(self.lower + min(move, 0), estimand.low)
        upper = min(self.upper + max(move, 0), estimand.high)
        return Answer(estimate, math.hypot(self.se, move), lower, upper)


class Chance(NamedTuple):
    """One table's random numbers."""

    seed: int
    doubt: Array
    """The doubtful case's weight, (2, half of the draws): where it pulls down, and then up."""

    @classmethod
    def of(cls, table: Counts, draws: int) -> Self:
        random = table_stream(table, 0)
        return cls(
            int(random.integers(2**63)), random.standard_gamma(_DOUBT, (2, (draws + 1) // 2))
        )


class Posterior:
    """What every estimand of the same variables shares."""

    def __init__(self, table: Counts, strata: Strata, chance: Chance, level: float) -> None:
        self.table = table
        self.strata = strata
        self.chance = chance
        self.level = level

        sums = strata.sums
        self.known = sums.known()
        one_more = sums.with_case(strata.one_case[:, None], _CLASSES, strata.surprise.T)
        self.moves = one_more.filled() - sums.filled()
        """What one more verified case of each truth adds: (2, strata, truths)."""

    def answer(self, estimand: Estimand, formula: Formula, never: bool) -> Answer:
        """`never` says that some kind of case is never verified."""
        value = formula.valuer(self.strata.levels)
        on_the_verified = value(self.known).item()
        estimate, slopes = self.strata.estimate_and_slopes(value)
        if math.isnan(on_the_verified if formula.reads_truth else estimate):
            limits = estimand.low, estimand.high  # no case meets its condition
            return Answer(np.nan, np.nan, *limits, *limits)

        drawn, penalty = self._drawn_for(slopes)
        if self.strata.blind.any():
            lowest, highest = (Extreme.of(self.strata, value, sign) for sign in (-1, 1))
            low, high = min(lowest.value, estimate), max(highest.value, estimate)
            downwards = np.sort(value(lowest.filled(drawn)))
            upwards = np.sort(value(highest.filled(drawn)))
            variance = (downwards.var() + upwards.var()) / 2
        else:
            low = high = estimate
            downwards = upwards = np.sort(value(drawn.filled()))
            variance = upwards.var()

        beyond = max(round((len(upwards) + 1) * (1 - self.level) / 2) - 1, 0)
        lower = max(min(downwards[beyond], low - _NO_RANGE), estimand.low)
        upper = min(max(upwards[-1 - beyond], high + _NO_RANGE), estimand.high)
        # A forecast cannot show that something happens which no verified case shows.
        if math.isnan(penalty) or (formula.reads_truth and on_the_verified == estimand.low):
            lower = estimand.low
        if math.isnan(penalty) or (formula.reads_truth and on_the_verified == estimand.high):
            upper = estimand.high

        # A stratum that is blind by chance only widens the interval, unless it is most of it.
        allowed = _NO_RANGE if never else max((upper - lower) / 2, _NO_RANGE)
        ends = (low, high) if high - low > allowed else ()
        return Answer(estimate, math.sqrt(variance / penalty), lower, upper, *ends)

    def _drawn_for(self, slopes: Array) -> tuple[Sums, float]:
        """The draws, and how far a lack of clusters inflates their variance: NaN if only one."""
        table, strata = self.table, self.strata
        if table.clusters is None:
            return self._doubted(self._unclustered, slopes, 1.0), 1.0
        category = 2 * strata.stratum + table.patterns[:, TRUTH]
        effect, clusters = cluster_effect(table, strata.influence(table, slopes), category)
        if clusters < 2:
            return self._doubted(self._unclustered, slopes, 1.0), np.nan
        penalty = float(student_penalty(clusters, self.level))
        return self._doubted(self._drawn(effect * penalty), slopes, effect * penalty), penalty

    @cached_property
    def _unclustered(self) -> Sums:
        return self._drawn(1.0)

    def _drawn(self, effect: float) -> Sums:
        """Each shaped (strata, 2, half of the draws)."""
        # Its own stream keeps an estimand's answer the same whichever others are asked for.
        random = np.random.default_rng([self.chance.seed, *self.strata.axes])
        doubt = self.chance.doubt
        sums = self.strata.drawn(random, doubt.size, effect)
        return Sums(*(each.reshape(-1, *doubt.shape) for each in sums))

    def _doubted(self, drawn: Sums, slopes: Array, effect: float) -> Sums:
        """With the doubtful case put mostly where it moves the value most."""
        strata = self.strata
        changes = np.einsum("cs,cst->st", slopes, self.moves)
        gains = _DOWN_AND_UP * changes[:, None]  # (strata, directions, truths)
        claims = gains.max(axis=2, initial=0) ** 2
        weight = effect * strata.one_case[:, None] * share(claims, claims.sum(axis=0))
        truth = gains.argmax(axis=2)
        error = strata.surprise[truth, np.arange(len(truth))[:, None]]
        return drawn.with_case(
            weight[..., None] * self.chance.doubt, truth[..., None], error[..., None]
        )
