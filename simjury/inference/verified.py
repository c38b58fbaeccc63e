"""Estimates from verified cases, with no model of the raters.

A forecast fills in the other cases' truth, and its errors on the verified cases correct it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.definitions import Estimand
from simjury.core.estimates import Estimates, Flag
from simjury.core.tables import MISSING, Array, Counts
from simjury.inference.distinct import Distinct
from simjury.inference.effective_cases import verified_worth
from simjury.inference.forecast import forecast_of
from simjury.inference.level_formulas import formula_of
from simjury.inference.strata import Strata
from simjury.inference.strata_intervals import Answer, Chance, Posterior
from simjury.inference.verification import kinds_of_case

_NEVER = 5.0
"""A kind of case with none verified, where the overall rate would give so many, never is."""


@dataclass(frozen=True)
class VerifiedFit:
    """How one table's cases were verified."""

    kinds: int
    """How many kinds of case seem to have been verified at different rates."""
    never_verified: float
    """The share of the cases that are of a kind that was never verified."""


def table_alone(counts: Counts, table: int) -> Counts:
    """One table on just its own patterns, in order, so that nothing of its batch is left."""
    own = counts[[table]].keep(counts.values[table] > 0)
    return own.recoded(own.layout, own.patterns)


def verification_of(table: Counts, kind: Array, worth: float) -> VerifiedFit:
    """`worth` is that of a verified case of unit weight."""
    cases = np.bincount(kind, table.values[0])
    is_verified = table.truth != MISSING
    verified = np.bincount(kind, table.values[0] * is_verified)
    expected = cases / cases.sum() * verified.sum() * worth
    never = (verified == 0) & (expected >= _NEVER)
    never_verified = cases[never].sum() / cases.sum() if verified.any() else 1.0
    return VerifiedFit(len(cases), float(never_verified))


class _Answers:
    """One table's. Each is worked out once, and is the same whichever others are asked for."""

    def __init__(self, table: Counts, level: float, draws: int) -> None:
        self._table = table
        self._level = level
        self._chance = Chance.of(table, draws)
        self._kind = kinds_of_case(table)
        self._forecast = forecast_of(table)
        self._posterior: Posterior | None = None
        self._found: dict[str, Answer] = {}
        self.fit = verification_of(table, self._kind, verified_worth(table))

    def of(self, estimand: Estimand) -> Answer:
        if estimand.name not in self._found:
            self._found[estimand.name] = self._true_to_its_sides(estimand).shown()
        return self._found[estimand.name]

    def _estimate_of(self, estimand: Estimand) -> float:
        if estimand.complement:
            return 1 - self.of(estimand.complement).estimate
        return self.of(estimand).estimate

    def _true_to_its_sides(self, estimand: Estimand) -> Answer:
        """A difference has finer strata than its sides, which give a slightly different estimate.

        That stands only if a side has none: verified disagreements can show which rater is better.
        """
        own = self._from_its_strata(estimand)
        if estimand.sides is None:
            return own
        one, other = map(self._estimate_of, estimand.sides)
        return own if math.isnan(one - other) else own.moved_to(one - other, estimand)

    def _from_its_strata(self, estimand: Estimand) -> Answer:
        formula = formula_of(estimand.expression, self._table.layout.shape)
        # A rater's estimands come together and share draws, which are too large to keep for all.
        if self._posterior is None or self._posterior.strata.axes != formula.axes:
            strata = Strata.of(self._table, self._kind, self._forecast, formula.axes)
            self._posterior = Posterior(self._table, strata, self._chance, self._level)
        return self._posterior.answer(estimand, formula, self.fit.never_verified > 0)


@np.errstate(divide="ignore", invalid="ignore")
def from_verified_cases(
    counts: Counts, names: Sequence[str], level: float, draws: int
) -> Estimates:
    """Estimates and intervals, or ranges. `fit` maps each table that has cases to a `VerifiedFit`.

    Args:
        draws: Of the posterior, for each table.
    """
    distinct = Distinct(counts.layout, names)
    found = np.full((len(Answer._fields), len(counts), len(distinct.estimands)), np.nan)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    for table in np.flatnonzero(counts.n > 0).tolist():
        answers = _Answers(table_alone(counts, table), level, draws)
        result.fit[table] = answers.fit
        found[:, table] = np.transpose([answers.of(each) for each in distinct.estimands])

    result.estimate[:] = distinct.points(found[0])
    result.se[:] = distinct.spread(found[1])
    result.values[2:] = distinct.ends(found[2:4])
    if not np.isnan(found[4:]).all():
        result.ranges = distinct.ends(found[4:])
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    return result
