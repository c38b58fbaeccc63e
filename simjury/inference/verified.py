"""Estimates from verified cases, with no model of the raters.

A forecast fills in the other cases' truth, and its errors on the verified cases correct it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.estimands import Estimand
from simjury.core.estimates import Estimates, Flag
from simjury.core.tables import MISSING, TRUTH, Array, Counts, distinct_rows, sum_by
from simjury.inference.distinct import Distinct
from simjury.inference.effective_cases import verified_worth
from simjury.inference.forecast import forecast_of
from simjury.inference.level_formulas import Formula, formula_of
from simjury.inference.strata import Strata
from simjury.inference.strata_intervals import Answer, Chance, Posterior
from simjury.inference.verification import kinds_of_case

_NEVER = 5.0
"""A kind of case with none verified, where the overall rate would give so many, never is."""

_ByVariables = dict[tuple[int, ...], list[tuple[int, Estimand, Formula]]]
"""Estimands with their places and formulas, by the axes that they read."""


@dataclass(frozen=True)
class VerifiedFit:
    """How one table's cases were verified."""

    kinds: int
    """How many kinds of case seem to have been verified at different rates."""
    never_verified: float
    """The share of the cases that are of a kind that was never verified."""


def table_alone(counts: Counts, table: int, further: Array | None = None) -> tuple[Counts, Array]:
    """One table on just its own patterns, in order, so that nothing of its batch is left.

    Any `further` patterns are listed too, perhaps with no cases, and their places are returned.
    """
    own = counts[[table]].keep(counts.values[table] > 0)
    rows = own.patterns if further is None else np.vstack([own.patterns, further])
    patterns, places = distinct_rows(rows, own.layout.shape)
    place, further_places = np.split(places, [len(own.patterns)])
    values = sum_by(place, own.values, len(patterns))
    squares, clusters = (
        None if each is None else sum_by(place, each, len(patterns))
        for each in (own.squares, own.clusters)
    )
    return Counts(own.layout, patterns, values, squares, clusters), further_places


def _fit(table: Counts, kind: Array) -> VerifiedFit:
    cases = np.bincount(kind, table.values[0])
    is_verified = table.patterns[:, TRUTH] != MISSING
    verified = np.bincount(kind, table.values[0] * is_verified)
    expected = cases / cases.sum() * verified.sum() * verified_worth(table)
    never = (verified == 0) & (expected >= _NEVER)
    never_verified = cases[never].sum() / cases.sum() if verified.any() else 1.0
    return VerifiedFit(len(cases), float(never_verified))


@np.errstate(divide="ignore", invalid="ignore")
def _answers(
    table: Counts, wanted: _ByVariables, level: float, draws: int
) -> tuple[dict[int, Answer], VerifiedFit]:
    chance = Chance.of(table, draws)
    kind = kinds_of_case(table)
    fit = _fit(table, kind)
    forecast = forecast_of(table)

    answers = {}
    for axes, alike in wanted.items():
        strata = Strata.of(table, kind, forecast, axes)
        posterior = Posterior(table, strata, chance, level)
        for place, estimand, formula in alike:
            answers[place] = posterior.answer(estimand, formula, fit.never_verified > 0)
    return answers, fit


def from_verified_cases(
    counts: Counts, names: Sequence[str], level: float, draws: int
) -> Estimates:
    """Estimates and intervals, or ranges. `fit` maps each table that has cases to a `VerifiedFit`.

    Args:
        draws: Of the posterior, for each table.
    """
    distinct = Distinct(counts.layout, names)
    wanted: _ByVariables = defaultdict(list)
    for place, estimand in enumerate(distinct.estimands):
        formula = formula_of(estimand.expression, counts.layout.shape)
        wanted[formula.axes].append((place, estimand, formula))

    found = np.full((len(Answer._fields), len(counts), len(distinct.estimands)), np.nan)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    for table in np.flatnonzero(counts.n > 0).tolist():
        own, _ = table_alone(counts, table)
        answers, result.fit[table] = _answers(own, wanted, level, draws)
        found[:, table, list(answers)] = np.transpose(list(answers.values()))

    result.estimate[:] = distinct.points(found[0])
    result.se[:] = distinct.spread(found[1])
    result.values[2:] = distinct.ends(found[2:4])
    if not np.isnan(found[4:]).all():
        result.ranges = distinct.ends(found[4:])
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    return result
