"""How many of the cases in hand must be verified for `verified` to reach a given precision.

If an estimand's influence function has the variance B between strata and W_s within stratum s,
then with N cases, of which stratum s has the share r_s verified, the estimate has the variance

    (B + ∑_s W_s / r_s) / N.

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
from simjury.core.estimands import Event, Expression, estimands_of
from simjury.core.observation import Observation
from simjury.core.tables import MISSING, TRUTH, Array, Counts, distinct_rows, share
from simjury.core.world import World
from simjury.estimation.model_free import votes_of
from simjury.estimation.plausible import plausible_worlds, range_of
from simjury.plugins.discovery import make_estimator

MOST_CASES = 10_000_000
"""Stands for a number that is not enough either."""

_SIZES = np.geomspace(5, MOST_CASES, 160)
"""Widths are worked out at these numbers of verified cases, and read off between them."""
_ARM_WITH_NO_ERRORS = 2.0
"""Where no verified case pulls an estimate one way, the interval allows for so many that do."""
_BAND_CUTS = (0.25, 0.5, 0.75)
_MOST_LISTED = 4096
"""A world with more patterns is stood for by a sample of so many cases."""
_LEAST_CLASS_RATIO = 0.5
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
        verified = float(counts.values[0, counts.patterns[:, TRUTH] != MISSING].sum())
        rated = float(counts.n[0])
        return cls(max(cases or rated, rated), verified, design_of(counts), verified / rated)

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


def _occurs(event: Event, patterns: Array) -> Array:
    occurs = np.zeros(len(patterns), bool)
    for cell in map(dict, event):
        occurs |= (patterns[:, list(cell)] == list(cell.values())).all(axis=1)
    return occurs


def _influence(expression: Expression, patterns: Array, shares: Array) -> Array:
    """How far a case of each pattern moves the value. Each term is over the cases that it sees."""
    influence = np.zeros(len(patterns))
    for coefficient, powers in expression.terms:
        reads = list(Expression(((coefficient, powers),)).variables)
        among = (patterns[:, reads] != MISSING).all(axis=1)
        value = coefficient
        relative = np.zeros(len(patterns))
        for event, power in powers:
            occurs = _occurs(event, patterns) & among
            chance = max(shares @ occurs / (shares @ among), np.finfo(float).eps)
            value *= chance**power
            relative += power * (occurs / chance - among) / (shares @ among)
        influence += value * relative
    return influence


class _Cases:
    """One world's cases with their truth, as the study would rate them."""

    def __init__(self, joint: Distribution, observation: Observation) -> None:
        world = World(joint, _MOST_LISTED, replace(observation, verified=1.0))
        if world.possible_patterns <= 3 * _MOST_LISTED:
            table = world.expected(1)
        else:
            table = world.draw(np.random.default_rng(0), 1)
        table = table.keep(table.values[0] > 0)
        self.layout = joint.layout
        self.patterns = table.patterns
        self.shares = table.values[0] / table.n[0]
        own_chances = observation.steps(self.layout)[-1].chance(self.layout, self.patterns)
        self.chances, self.kind = np.unique(
            np.broadcast_to(own_chances, self.shares.shape), return_inverse=True
        )
        self.band = self._bands()

    def _bands(self) -> Array:
        """Those of the best linear forecast of the truth."""
        layout = self.layout
        columns = [np.ones(len(self.shares)), *votes_of(layout.raters, self.patterns).T]
        for axis in layout.evidence + layout.groups:
            columns += [self.patterns[:, axis] == level for level in range(layout.shape[axis])]
        features = np.column_stack(columns)
        weighted = features.T * self.shares
        slopes = np.linalg.lstsq(weighted @ features, weighted @ self.patterns[:, TRUTH])[0]
        return np.digitize(features @ slopes, _BAND_CUTS)

    def half_widths(self, name: str, in_hand: CasesInHand, z: float, effect: float) -> Array:
        """At each of `_SIZES`."""
        expression = estimands_of(self.layout)[name].expression
        influence = _influence(expression, self.patterns, self.shares)
        axes = list(expression.variables)
        described = np.column_stack([self.patterns[:, axes], self.kind, self.band])
        _, stratum = distinct_rows(described, (described.max(axis=0) + 1).tolist())
        means = np.bincount(stratum, self.shares * influence) / np.bincount(stratum, self.shares)
        between = self.shares @ means[stratum] ** 2
        surprise = influence - means[stratum]
        within = np.bincount(self.kind, self.shares * surprise**2)

        cases = np.maximum(in_hand.cases, _SIZES) / effect
        rates = np.maximum(in_hand.rates(self.chances, _SIZES), 1 / MOST_CASES)
        variance = (between + (within / rates).sum(axis=1)) / cases

        def arm(pulls: Array) -> Array:
            strongest = np.zeros(len(self.chances))
            np.maximum.at(strongest, self.kind, pulls)
            one_case = (strongest / rates).max(axis=1) / cases
            return np.sqrt(z**2 * variance + (_ARM_WITH_NO_ERRORS * one_case) ** 2)

        return (arm(surprise) + arm(-surprise)) / 2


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
        return bool((world.marginal([TRUTH]) >= _LEAST_CLASS_RATIO * said).all())

    return list(filter(is_allowed, worlds)) or worlds
