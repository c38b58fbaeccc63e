"""How many of the cases in hand must be verified for `verified` to reach a given precision.

Let an estimand's influence function have the variance V, and let E_k be the part of it that the
forecast of the truth misses in cases of kind k. With N cases, of which kind k has the share r_k
verified, the estimate has the variance

    (V + ∑_k E_k (1 / r_k - 1)) / N.

Nothing is simulated, so this is quick. A number above N means that even all the cases are too few:
it is then the size of a study in which every case is verified.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from simjury.core.design_reading import design_of
from simjury.core.distributions import Distribution
from simjury.core.estimands import estimands_of
from simjury.core.observation import Observation
from simjury.core.tables import MISSING, TRUTH, Array, Counts, share
from simjury.core.world import World
from simjury.estimation.plausible import plausible_worlds, range_of
from simjury.inference.forecast import Forecast, Regression
from simjury.inference.level_formulas import Formula, formula_of
from simjury.inference.strata import Strata
from simjury.plugins.discovery import make_estimator

MOST_CASES = 10_000_000
"""Stands for a number that is not enough either."""

_SIZES = np.geomspace(5, MOST_CASES, 160)
"""Widths are worked out at these numbers of verified cases, and read off between them."""
DOUBTFUL_CASES = 2.6
"""Where no verified case pulls an estimate one way, the interval allows for so many that do."""
_LEARNT_FROM = (40, 800)
"""A forecast improves with the verified cases. Widths are blended from forecasts at these."""
_SHARE_OF_LATER = np.interp(np.log(_SIZES), np.log(_LEARNT_FROM), [0, 1])
_HELD_OUT = 0.5
"""Of a case. A sample's forecast beats the world's on its own cases, and does worse on others, by
equal amounts. Holding out a whole case would span both."""
_RATED = 10_000
"""The cases in a world's table."""
_MOST_LISTED = 4096
"""A world with more patterns is stood for by a sample of so many cases."""
LEAST_CLASS_RATIO = 0.5
"""With none verified, each class is taken to be at least half as common as the raters say."""


@dataclass(frozen=True)
class CasesInHand:
    """Rated cases, of which further ones can be verified at random."""

    cases: float
    verified: float
    """How many are verified already."""
    observation: Observation
    """How a table was observed in which that made up `share_then` of the cases."""
    share_then: float

    @classmethod
    def of(cls, counts: Counts, cases: float | None = None) -> Self:
        """Those of one table, or so many `cases` of which the table is a part."""
        verified = float(counts.values[0, counts.truth != MISSING].sum())
        rated = float(counts.n[0])
        is_binary = counts.layout.is_binary_panel
        observation = design_of(counts) if is_binary else Observation(verified=verified / rated)
        return cls(max(cases or rated, rated), verified, observation, verified / rated)

    def _kept_and_added(self, total: Array | float) -> tuple[Array, Array]:
        """With `total` verified: a factor on the table's own chances, and a chance for the rest."""
        kept = np.minimum(total, self.verified) / self.cases
        unverified = max(self.cases - self.verified, 1)
        added = np.where(total >= self.cases, 1, np.maximum(total - self.verified, 0) / unverified)
        return share(kept, np.asarray(self.share_then)), added

    def rates(self, chances: Array, totals: Array) -> Array:
        """The shares verified of kinds of case that had these chances: (totals, kinds)."""
        kept, added = self._kept_and_added(totals[:, None])
        return 1 - (1 - kept * chances) * (1 - added)

    def world(self, joint: Distribution, total: int) -> World:
        """The study in which so many are verified in all."""
        kept, added = map(float, self._kept_and_added(total))
        rules = tuple(
            replace(rule, chances=kept * rule.chances) if rule.name is None else rule
            for rule in self.observation.rules
        )
        at_random = 1 - (1 - kept * self.observation.verified) * (1 - added)
        observation = replace(self.observation, rules=rules, verified=at_random)
        return World(joint, round(max(self.cases, total)), observation)


class _Cases:
    """One world's cases with their truth, as the study would rate them."""

    def __init__(self, joint: Distribution, observation: Observation) -> None:
        world = World(joint, _MOST_LISTED, replace(observation, verified=1.0))
        if world.possible_patterns <= 3 * _MOST_LISTED:
            table = world.expected(_RATED)
        else:
            table = world.stand_in(_RATED, _MOST_LISTED)
        self.table = table.keep(table.values[0] > 0)
        self.shares = self.table.values[0] / _RATED
        own_chances = observation.steps(joint.layout)[-1].chance(joint.layout, self.table.patterns)
        self.chances, self.kind = np.unique(
            np.broadcast_to(own_chances, self.shares.shape), return_inverse=True
        )
        regression = Regression.of(self.table)
        self.forecasts = [regression.learnt_from(n).forecast(_HELD_OUT) for n in _LEARNT_FROM]

    @np.errstate(divide="ignore", invalid="ignore")
    def half_widths(self, name: str, in_hand: CasesInHand, z: float, effect: float) -> Array:
        """At each of `_SIZES`. They are as wide as can be if no case meets its condition."""
        layout = self.table.layout
        formula = formula_of(estimands_of(layout)[name].expression, layout.shape)
        cases = np.maximum(in_hand.cases, _SIZES) / effect
        rates = np.maximum(in_hand.rates(self.chances, _SIZES), 1 / MOST_CASES)
        early, later = (self._half_widths(formula, f, cases, rates, z) for f in self.forecasts)
        return np.nan_to_num(early + _SHARE_OF_LATER * (later - early), nan=1.0)

    def _half_widths(
        self, formula: Formula, forecast: Forecast, cases: Array, rates: Array, z: float
    ) -> Array:
        table = self.table
        strata = Strata.of(table, self.kind, forecast, formula.axes)
        _, slopes = strata.estimate_and_slopes(formula.valuer(strata.levels))
        slopes = slopes * _RATED
        of_truth = strata.by_pattern(slopes[1] - slopes[0])
        whole = self.shares @ strata.influence(table, slopes) ** 2
        missed = np.bincount(self.kind, self.shares * (of_truth * strata.errors(table)) ** 2)
        variance = (whole + (1 / rates - 1) @ missed) / cases

        # One more verified case stands for as many as the others of its kind do.
        kind = np.zeros(len(strata.levels) + 1, np.intp)
        kind[strata.stratum] = self.kind
        reach = 1 / (cases[:, None] * rates[:, kind[:-1]])
        pulls = (slopes[1] - slopes[0]) * strata.surprise

        def arm(sign: int) -> Array:
            moves = reach * (sign * pulls).max(axis=0)
            mostly_the_largest = share((moves**3).sum(axis=1), (moves**2).sum(axis=1))
            return np.hypot(z * np.sqrt(variance), DOUBTFUL_CASES * mostly_the_largest)

        return (arm(-1) + arm(1)) / 2


@dataclass(frozen=True, eq=False)
class ToVerify:
    """How many cases must be verified in all, counting those that are already."""

    by_world: Array

    @property
    def n(self) -> int:
        """In the median world."""
        return int(np.ceil(np.median(self.by_world)))

    @property
    def low(self) -> int:
        return int(np.ceil(range_of(self.by_world)[0]))

    @property
    def high(self) -> int:
        return int(np.ceil(range_of(self.by_world)[1]))


def cases_to_verify(
    counts: Counts | CasesInHand,
    worlds: Sequence[Distribution],
    names: Sequence[str],
    half_width: float | Array,
    level: float,
    effect: float = 1.0,
) -> dict[str, ToVerify]:
    """For each estimand, how many verified cases give an interval of this half width.

    Args:
        counts: One table, on the worlds' variables. Further cases are verified at random.
        worlds: From `plausible_worlds`; or from `worlds_without_truth`, where the largest number
            is the worst case and needs no model.
        half_width: One for all worlds, or one for each.
        effect: The design effect of weights or clusters.
    """
    in_hand = counts if isinstance(counts, CasesInHand) else CasesInHand.of(counts)
    z = NormalDist().inv_cdf(0.5 + level / 2)
    wanted = np.log(np.maximum(np.broadcast_to(half_width, len(worlds)), np.finfo(float).tiny))
    needed = np.empty((len(names), len(worlds)))
    for place, joint in enumerate(worlds):
        cases = _Cases(joint, in_hand.observation)
        for row, name in enumerate(names):
            widths = np.maximum(cases.half_widths(name, in_hand, z, effect), np.finfo(float).eps)
            needed[row, place] = np.interp(-wanted[place], -np.log(widths), np.log(_SIZES))
    return {name: ToVerify(np.exp(own).round(6)) for name, own in zip(names, needed, strict=True)}


def worlds_without_truth(counts: Counts, size: int, seed: int) -> list[Distribution]:
    """Up to `size` worlds with this table's ratings, in which the truth may be nearly anything.

    Only a class that is far rarer than the raters say is ruled out: as it vanishes, its error
    rates need endless cases.
    """
    patterns = counts.patterns.copy()
    patterns[:, TRUTH] = MISSING
    ratings = Counts(counts.layout, patterns, counts.values)
    worlds = plausible_worlds(ratings, make_estimator("verified"), size, seed, effect=1.0)

    def is_allowed(world: Distribution) -> bool:
        said = np.mean([world.marginal([axis]) for axis in world.layout.raters], axis=0)
        return bool((world.marginal([TRUTH]) >= LEAST_CLASS_RATIO * said).all())

    return list(filter(is_allowed, worlds)) or worlds
