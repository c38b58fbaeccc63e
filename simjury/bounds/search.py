"""The bounds of any estimands on any table: a full search in each of a few small views of it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np

from simjury.bounds.extremes import Search, saturated_loglik
from simjury.bounds.limits import Bounds, Limits
from simjury.bounds.pooled.ends import pooled_bounds
from simjury.bounds.views import MOST_CELLS, View, Views
from simjury.core.crowd import largest_design_effect
from simjury.core.expressions import Expression
from simjury.core.tables import MISSING, TRUTH, Array, Counts
from simjury.inference.distinct import Distinct
from simjury.inference.model_intervals import CALIBRATION
from simjury.inference.proportions import critical_value

_REJECTED_BELOW = 0.01
_SPEAKS_AGAINST = 0.5
"""A cost in log-likelihood. It is low, since dropping an assumption in error costs only width."""
_SHORT_OF_THE_END = 1e-4
"""The barrier holds a search back by about this much."""
_AT_THE_LIMIT = 1e-3
"""A rate of exactly zero is only approached, so an end this near its limit is taken to be there."""


def _design_effect(table: Counts) -> float:
    """The most that weights or clusters multiply the variance of a rate or an agreement."""
    if table.is_simple_sample:
        return 1.0
    ratings = table.patterns[:, [TRUTH, *table.layout.raters]].T
    rated = ratings != MISSING
    pairs = list(combinations(range(len(ratings)), 2))
    counted = np.array([*rated, *(rated[j] & rated[k] for j, k in pairs)])
    holds = np.array([*(ratings == 1), *(ratings[j] == ratings[k] for j, k in pairs)]) & counted
    return largest_design_effect(table, holds, counted)


def _is_rejected(search: Search, table: Counts, views: int) -> bool:
    """By L² on as many degrees of freedom as there are limits that could bind."""
    from scipy.special import chdtrc

    deviance = 2 * (saturated_loglik(table) - search.best_loglik)
    freedom = max(min(search.region.ratios, len(table.patterns)), 1)
    return bool(chdtrc(freedom, deviance) < _REJECTED_BELOW / views)


def _rounded_outwards(ends: Array, possible: Array) -> Array:
    least, greatest = possible
    lower = np.where(ends[0] < least + _AT_THE_LIMIT, least, ends[0] - _SHORT_OF_THE_END)
    upper = np.where(ends[1] > greatest - _AT_THE_LIMIT, greatest, ends[1] + _SHORT_OF_THE_END)
    return np.array([lower, upper])


def _search(
    table: Counts, limits: Limits, expressions: list[Expression], drop: float, sides: Array
) -> Search:
    """Raters are held to their sides of chance, unless none prevails or verified cases object."""
    search = partial(Search, table, limits, expressions, drop)
    if not sides.any():
        return search(None)
    held = search(sides)
    if not table.has_verified_cases[0]:
        return held
    free = search(None)
    return free if free.best_loglik - held.best_loglik > _SPEAKS_AGAINST else held


def _ends_in(
    view: View, views: Views, expressions: list[Expression], limits: Limits, drop: float
) -> Array:
    """(2, expressions), and NaN if this view rejects the limits."""
    table = views.table_of(view)
    table = table.resampled(table.values / _design_effect(table))
    moved = [views.expression_in(view, expression) for expression in expressions]
    search = _search(table, limits, moved, drop, views.sides_in(view))
    other_raters = len(views.layout.raters) - len(view.raters)
    if _is_rejected(search, table, views=1 + other_raters):
        return np.full((2, len(expressions)), np.nan)
    return search.ends()


def _by_view(views: Views, expressions: list[Expression], limits: Limits) -> dict[View, list[int]]:
    """The places of the expressions that each view serves. Some may have none."""
    places = defaultdict(list)
    for place, expression in enumerate(expressions):
        if view := views.view_for(expression, limits.copies):
            places[view].append(place)
    return places


def bounds_at(
    counts: Counts,
    names: Sequence[str],
    limits: Sequence[Limits],
    level: float = 0.95,
    most_cells: int = MOST_CELLS,
) -> list[Bounds]:
    """Of the first table, under each of the limits, with sampling error."""
    if not counts.layout.is_binary_panel:
        return pooled_bounds(counts, names, limits, level)
    table = counts[:1].keep(counts.values[0] > 0)
    distinct = Distinct(table.layout, names)
    expressions = distinct.expressions
    drop = CALIBRATION * critical_value(level, table) ** 2 / 2
    views = Views(table, most_cells)
    possible = np.transpose([(each.low, each.high) for each in distinct.estimands])
    ends = np.array([possible] * len(limits))

    def search(number: int, view: View, places: list[int]) -> None:
        own = [expressions[place] for place in places]
        ends[number][:, places] = _ends_in(view, views, own, limits[number], drop)

    # The kernel frees the interpreter's lock. A worker process has one table and one set of limits.
    with ThreadPoolExecutor(min(len(limits), os.cpu_count() or 1)) as threads:
        searches = [
            threads.submit(search, number, *each)
            for number, own in enumerate(limits)
            for each in _by_view(views, expressions, own).items()
        ]
        try:
            for each in searches:
                each.result()
        finally:
            threads.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for the rest

    ends[np.isnan(ends).any(axis=(1, 2))] = np.nan
    return [Bounds(*distinct.ends(_rounded_outwards(own, possible))) for own in ends]
