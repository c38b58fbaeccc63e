"""The bounds of a difference between two proportions."""

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table, design_effect
from simjury.core.estimands import family
from simjury.core.margins import Parts
from simjury.core.tables import MISSING, Array, Counts, share
from simjury.inference.proportions import proportion_interval


def of_names(parts: Parts, of_proportions: Array) -> Array:
    """From ends (2, 2, proportions) to (2, names), with sampling error.

    A difference's sides may each be at an end, but they will not both be there by chance.
    """
    ends, sampled = of_proportions
    arms = np.abs(sampled - ends)
    found = np.append(sampled, np.full((2, 1), np.nan), axis=1)[:, parts.first]
    one, other = parts.first[parts.is_difference], parts.second
    together = np.hypot(arms[:, one], arms[::-1, other]) * [[-1], [1]]
    found[:, parts.is_difference] = ends[:, one] - ends[::-1, other] + together
    return found


def _most_disagreement(crowd: Crowd, axes: Array, z: float) -> float:
    """Between two raters. Where only one of them rated, the other might have said anything."""
    levels = np.full((2, len(crowd.known)), MISSING)
    rows, axis_of_entry = crowd.row_of_entry(), crowd.axis_of_entry()
    for own, axis in zip(levels, axes, strict=True):
        entries = np.flatnonzero(axis_of_entry == axis)
        own[rows[entries]] = crowd.layout.level_of_code[crowd.codes[entries]]
    cases = crowd.values[0] / design_effect(crowd)
    either = cases @ (levels != MISSING).any(axis=0)
    differing = share(cases @ (levels[0] != levels[1]), either)
    return float(proportion_interval(differing, either, z)[1])


def within_disagreement(counts: Counts, parts: Parts, possible: Array, z: float) -> Array:
    """`possible`, (2, names), narrowed: accuracies differ no more often than their raters do."""
    possible = possible.copy()
    names, axes = parts.proportions.names, parts.proportions.axes
    columns = np.flatnonzero(parts.is_difference)
    sides = np.array([parts.first[columns], parts.second])
    are_proportions = (sides < len(names)).all(axis=0)
    columns, sides = columns[are_proportions], sides[:, are_proportions]
    of_two_raters = axes[sides[0]] != axes[sides[1]]
    for column, two in zip(columns[of_two_raters], sides.T[of_two_raters], strict=True):
        if all(family(names[side]) == "accuracy" for side in two):
            most = _most_disagreement(crowd_of_table(counts), axes[two], z)
            possible[:, column] = -most, most
    return possible
