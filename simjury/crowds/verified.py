"""Estimates from verified cases for crowds, classes and scales, with no model of the raters."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Protocol

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.definitions import ANY_RATER
from simjury.core.estimands import estimands_of, family
from simjury.core.estimates import FIELDS, RANGE_FIELDS, Estimates, Flag
from simjury.core.margins import Parts, Proportions, areas_in
from simjury.core.tables import Array, Counts, share
from simjury.crowds.cuts import cuts_behind, tighten
from simjury.crowds.passes import by_row
from simjury.crowds.verified_areas import Areas
from simjury.crowds.verified_intervals import Answers, Evidence
from simjury.crowds.verified_margins import Margins
from simjury.crowds.verified_rows import Filled
from simjury.crowds.verified_shares import PooledShare, Shares
from simjury.inference.effective_cases import squares_of, student_penalty

_ERROR_GAP = "type_i_error", "type_ii_error"


class _Source(Protocol):
    """Of some estimands."""

    @property
    def evidence(self) -> Evidence: ...

    def pull_of(self, cases: Array) -> tuple[Array, Array]:
        """How far some cases of each row move each value, and whether a verified one counts."""

    def slopes(self, column: int) -> Array:
        """(codes, classes): in proportion to what one more case in each cell adds to a value."""


def _clustering(filled: Filled, source: _Source, level: float) -> tuple[Array, Array]:
    """Each estimand's design effect, and the penalty for having few clusters to show it."""
    variance = source.evidence.variance
    if filled.crowd.clusters is None:
        return np.ones_like(variance), np.ones_like(variance)
    between, clusters = np.zeros((2, len(variance)))
    for cases in filled.crowd.clusters[0]:
        pull, has_verified = source.pull_of(cases)
        between += pull**2
        clusters += has_verified
    enough = np.maximum(clusters, 2)
    # Few errors cannot show how they cluster, so the verified cases as a whole set a floor.
    effect = np.maximum(share(between, variance), filled.clustering) * enough / (enough - 1)
    return effect, np.where(clusters < 2, np.inf, student_penalty(enough, level))


def _correlation(filled: Filled, one: Array, other: Array) -> float:
    """Of two estimands that have these slopes."""
    crowd = filled.crowd
    corrected = filled.chances + filled.corrections
    pulls = np.array(
        [np.einsum("rk,rk->r", by_row(crowd, own) + own[0], corrected) for own in (one, other)]
    )
    if crowd.clusters is None:
        pulls *= np.sqrt(squares_of(crowd))
    else:
        pulls = pulls @ crowd.clusters[0].T
    products = pulls @ pulls.T
    return float(share(products[0, 1], np.sqrt(products[0, 0] * products[1, 1])))


def _correlations(filled: Filled, parts: Parts, sources: list[tuple[_Source, Array]]) -> Array:
    """Of each difference's sides."""

    def slopes(part: int) -> Array:
        source, columns = next(own for own in reversed(sources) if part in own[1])
        return source.slopes(int(np.searchsorted(columns, part)))

    names = parts.proportions.names + parts.further
    axes = parts.proportions.axes
    firsts = parts.first[parts.is_difference]
    found = np.zeros(len(firsts))
    for k, (one, other) in enumerate(zip(firsts, parts.second, strict=True)):
        # Every rater has this gap. Its sides rise together, so to ignore that errs wide.
        is_error_gap = (family(names[one]), family(names[other])) == _ERROR_GAP
        if not (is_error_gap and axes[one] == axes[other]):
            found[k] = _correlation(filled, slopes(one), slopes(other))
    return found


def _doubted(correlations: Array, parts: Parts, own: Answers, level: float) -> Array:
    """Lowered, since the sides may differ on a share of the cases that no verified one shows.

    That share is up to 3 in the number verified, at a level of 95%.
    """
    unseen = -np.log(1 - level) * share(own.one_case, np.maximum(own.down, own.up))
    doubt = unseen[parts.first[parts.is_difference]] * unseen[parts.second] / 2
    return correlations - np.clip(correlations, 0, doubt)


def _sources(filled: Filled, parts: Parts) -> list[tuple[_Source, Array]]:
    """Each with the places of the parts that it answers. A later one overrules an earlier."""
    layout, proportions = filled.crowd.layout, parts.proportions
    margins = cache(lambda: Margins.of(filled))
    sources: list[tuple[_Source, Array]] = []
    if (proportions.axes != ANY_RATER).any():
        sources.append((Shares(filled, margins(), proportions), np.arange(len(proportions.names))))
    for column in np.flatnonzero(proportions.axes == ANY_RATER):
        own = Proportions(layout, [proportions.names[column]])
        sources.append((PooledShare(filled, own), np.array([column])))

    axes = np.array([estimands_of(layout).places[name].axis for name in parts.further], np.intp)
    grades = np.diff(layout.first_codes)[axes]
    for size in np.unique(grades):
        columns = np.flatnonzero(grades == size)
        codes = layout.first_codes[axes[columns], None] + np.arange(size)
        sources.append((Areas(filled, margins(), codes), len(proportions.names) + columns))
    return sources


def _with_differences(parts: Parts, own: Answers, correlations: Array) -> Array:
    """What blind cases allow of two sides adds up. Only the arms beyond that are chance."""
    arms = np.array([np.zeros_like(own.se), own.se, -own.down, own.up])
    _, se, below, above = parts.intervals(arms, correlations)
    estimate, low, high, is_range = map(
        parts.values, (own.estimate, own.low, own.high, own.is_range)
    )
    first, second = parts.first[parts.is_difference], parts.second
    low[parts.is_difference] = own.low[first] - own.high[second]
    high[parts.is_difference] = own.high[first] - own.low[second]
    is_range[parts.is_difference] = own.is_range[first] + own.is_range[second]

    answers = np.array([estimate, se, low + below, high + above, low, high])
    answers[:2, is_range > 0] = np.nan
    answers[len(FIELDS) :, is_range == 0] = np.nan
    return answers


def answers_of(filled: Filled, parts: Parts, level: float) -> Array:
    """(`FIELDS` and then `RANGE_FIELDS`, names). Where there is a range there is no estimate."""
    sources = _sources(filled, parts)
    never = filled.fit.never_verified > 0
    found = np.zeros((len(Answers._fields), len(parts.proportions.names + parts.further)))
    for source, columns in sources:
        effect, penalty = _clustering(filled, source, level)
        found[:, columns] = source.evidence.answers(level, effect, penalty, never)
    own = Answers(*found)
    correlations = _doubted(_correlations(filled, parts, sources), parts, own, level)
    return _with_differences(parts, own, correlations)


def from_verified_crowd(counts: Counts, names: Sequence[str], level: float) -> Estimates:
    """Estimates and intervals, or ranges. `fit` maps each table with cases to a `VerifiedFit`."""
    scales = cuts_behind(names, counts.layout)
    with_cuts = [*names, *sorted(set(chain(*scales)) - set(names))]
    parts = Parts(counts.layout, with_cuts, areas_in(counts.layout))
    found = np.full((len(FIELDS) + len(RANGE_FIELDS), len(counts), len(names)), np.nan)
    result = Estimates.empty(names, len(counts))
    result.fit = {}
    for table in np.flatnonzero(counts.n > 0).tolist():
        filled = Filled.of(crowd_of_table(counts, table))
        result.fit[table] = filled.fit
        answers = answers_of(filled, parts, level)
        tighten(scales, with_cuts, answers)
        found[:, table] = answers[:, : len(names)]

    result.values[:], ranges = np.split(found, [len(FIELDS)])
    if not np.isnan(ranges).all():
        result.ranges = ranges
    result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
    return result
