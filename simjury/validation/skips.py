"""Ratings that may have been skipped because they would have been wrong.

A rater's estimands are over all cases, but the data show its errors only on those that it rated.
"""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.design_reading import design_of
from simjury.core.estimands import estimands_of
from simjury.core.expressions import Event, Expression
from simjury.core.tables import MISSING, Array, Counts, Layout, Mask, share
from simjury.validation.records import Ends

_MOSTLY_RATED = 0.5
"""Where raters see a smaller share of the cases on average, gaps are a crowd's design."""


def _skipped_patterns(counts: Counts) -> dict[str, Mask]:
    """Each rater's gaps, less those where the design shows that it was never asked."""
    layout, patterns = counts.layout, counts.patterns
    design = design_of(counts)
    skipped = {layout[axis].name: patterns[:, axis] == MISSING for axis in layout.raters}
    if pool := design.pool:
        had_enough = pool.stopping[pool.states(layout, patterns)]
        for name in pool.names:
            skipped[name] &= had_enough < 1
    for rule in design.rules:
        if rule.name in skipped:
            # Raters who skip the same cases also look like a rule: one is asked if the other was.
            cues = [skipped[name] for cue in rule.cues for name in cue.names if name in skipped]
            skipped[rule.name] &= (rule.chance(layout, patterns) > 0) | np.any(cues, axis=0)
    return skipped


def _skipped_cases(counts: Counts) -> dict[str, float]:
    """For each rater whose gaps may not be by design."""
    layout = counts.layout
    if not layout.is_binary_panel:
        crowd = crowd_of_table(counts)
        if crowd.workloads[list(layout.raters)].mean() < _MOSTLY_RATED * crowd.n[0]:
            return {}
    if not isinstance(counts, Crowd):
        skipped = _skipped_patterns(counts)
        return {rater: counts.values[0, gaps].sum() for rater, gaps in skipped.items()}

    once_each = counts.with_entries(~counts.is_repeat)
    is_a_fixed_number = np.ptp(once_each.sizes) == 0
    gaps = np.round(counts.n[0] - once_each.workloads, 6) * (not is_a_fixed_number)
    return {layout[axis].name: gaps[axis] for axis in layout.raters}


def skipped_shares(counts: Counts, unrated: float = 0.0) -> dict[str, float]:
    """For each rater who may have skipped some: the share of all cases.

    `unrated` cases are not among the counts, since every rater left them out.
    """
    shares = {}
    for rater, gaps in _skipped_cases(counts).items():
        if skipped := gaps + unrated:
            shares[rater] = float(skipped / (counts.n[0] + unrated))
    return shares


def raters_read(name: str, layout: Layout) -> list[int]:
    """The axes of those whom an estimand names."""
    catalogue = estimands_of(layout)
    place = catalogue.places.get(name)
    axes = [place.axis] if place else sorted(catalogue[name].expression.axes)
    return [axis for axis in axes if axis > 0 and layout[axis].role == "rater"]


def skippers_in(name: str, layout: Layout, skipped: Mapping[str, float]) -> list[str]:
    """Those of them whose ratings an estimand reads."""
    raters = (layout[axis].name for axis in raters_read(name, layout))
    return [rater for rater in raters if rater in skipped]


def rates_of(rater: str) -> list[str]:
    """The estimands whose ends say how much this rater's skips can matter."""
    return ["prevalence", f"type_i_error[{rater}]", f"type_ii_error[{rater}]"]


def _probability(axis: int, classes: Array, errors: Array, event: Event) -> Array:
    """In worlds where only this rater errs. `classes` and `errors` are (2 classes, worlds)."""
    total = np.zeros(classes.shape[1])
    for cell, truth in itertools.product(map(dict, event), (0, 1)):
        if any(level != truth for other, level in cell.items() if other != axis):
            continue
        given = {None: 1.0, truth: 1 - errors[truth], 1 - truth: errors[truth]}
        total += classes[truth] * given[cell.get(axis)]
    return total


def _shifts(
    expression: Expression, axis: int, skipped: float, rates: Sequence[Ends], odds_ratio: float
) -> Array:
    """How far counting one rater's skipped cases moves a value, at each corner of its `rates`."""
    corners = np.array(list(itertools.product(*rates))).T
    classes = np.array([1 - corners[0], corners[0]])
    errors = corners[1:]
    if_skipped = odds_ratio * errors / (1 - errors + odds_ratio * errors)
    before = expression.evaluate(partial(_probability, axis, classes, errors))

    shifts = []
    for mostly in 0, 1:  # the skipped cases' truth is unknown, so each class in turn takes them
        cases = np.empty_like(classes)
        cases[mostly] = np.minimum(skipped, classes[mostly])
        cases[1 - mostly] = skipped - cases[mostly]
        overall = errors + share(cases, classes) * (if_skipped - errors)
        shifts.append(expression.evaluate(partial(_probability, axis, classes, overall)) - before)
    return np.nan_to_num(shifts)


def widened(
    name: str,
    ends: Mapping[str, Ends],
    layout: Layout,
    skipped: Mapping[str, float],
    odds_ratio: float,
) -> Ends:
    """An estimand's ends, if the odds of error are up to `odds_ratio` times as high where skipped.

    `ends` has the estimand, and the `rates_of` each rater who skipped.
    """
    estimand = estimands_of(layout)[name]
    low, high = ends[name]
    for rater in skippers_in(name, layout, skipped):
        rates = [ends[each] for each in rates_of(rater)]
        shifts = _shifts(estimand.expression, layout.axis(rater), skipped[rater], rates, odds_ratio)
        low += shifts.min(initial=0)
        high += shifts.max(initial=0)
    return float(np.maximum(low, estimand.low)), float(np.minimum(high, estimand.high))
