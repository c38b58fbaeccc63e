"""Label cases by a vote, and score the raters against those labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import as_crowd
from simjury.core.estimands import estimands_of
from simjury.core.margins import Parts, Proportions
from simjury.core.tables import MISSING, Array, Counts, Layout, share
from simjury.core.votes import votes_of
from simjury.crowds.passes import by_code, by_row

_AGREEMENT = "agreement"
"""The one proportion that reads two raters, and so is in no margin."""
_ENTRIES = 2**22
"""In one array at a time."""


class Tally(NamedTuple):
    """The cases that each proportion counts, and those that it is out of: (tables, names)."""

    part: Array
    whole: Array


def voted_labels(counts: Counts, voters: Sequence[int]) -> Array:
    """(patterns, classes). Tied classes share a case, and one with no votes has only zeros.

    A verified case keeps its own class.
    """
    layout, crowd = counts.layout, as_crowd(counts)
    classes = len(layout.classes)
    as_vote = np.eye(classes + 1, classes)
    ballots = np.zeros((layout.first_codes[-1], classes))
    for kind in estimands_of(layout).kinds:
        if len(axes := np.intersect1d(kind.axes, voters)):
            votes = votes_of(layout[axes[0]])
            ballots[layout.first_codes[axes, None] + np.arange(len(votes))] = as_vote[votes]
    polls = by_row(crowd, ballots)
    wins = (polls > 0) & (polls == polls.max(axis=1, keepdims=True))
    labels = share(wins, wins.sum(axis=1, keepdims=True))
    verified = np.flatnonzero(crowd.known != MISSING)
    labels[verified] = as_vote[crowd.known[verified]]
    return labels


def plain_proportions(layout: Layout) -> list[str]:
    """The usual estimands that `tally` can count."""
    names = list(estimands_of(layout))
    parts = Parts(layout, names)
    is_plain = parts.is_answered & ~parts.is_difference
    has_pairs = not layout.is_crowd
    found = zip(names, is_plain, strict=True)
    return [name for name, plain in found if plain or (name == _AGREEMENT and has_pairs)]


def _margins(counts: Counts, labels: Array, tables: slice) -> Array:
    """(codes, classes, tables), in one pass."""
    cases = labels[:, :, None] * counts.values[tables].T[:, None, :]
    rows, classes, size = cases.shape
    sums = by_code(as_crowd(counts), cases.reshape(rows, classes * size), np.ones(rows))
    return sums.reshape(-1, classes, size)


def _agreement(counts: Counts, labels: Array) -> Tally:
    layout = counts.layout
    pairs = counts.resampled(counts.values * labels.any(axis=1)).crosstab(layout.raters)
    same = sum(pairs[:, k, k] for k in range(len(layout.classes)))
    return Tally(np.asarray(same), pairs.reshape(len(counts), -1).sum(axis=1))


def tally(counts: Counts, labels: Array, names: Sequence[str]) -> Tally:
    """With `labels` taken as the truth."""
    found = Tally(*np.zeros((2, len(counts), len(names))))
    columns = [column for column, name in enumerate(names) if name != _AGREEMENT]
    proportions = Proportions(counts.layout, [names[column] for column in columns])
    # Halves add up exactly. The rounding of thirds would depend on the batch.
    step = max(_ENTRIES // max(labels.size, 1), 1) if labels.shape[1] == 2 else 1
    for first in range(0, len(counts), step):
        tables = slice(first, first + step)
        margins = _margins(counts, labels, tables)
        found.part[tables, columns] = proportions.above(margins).T
        found.whole[tables, columns] = proportions.below(margins).T
    if _AGREEMENT in names:
        column = names.index(_AGREEMENT)
        found.part[:, column], found.whole[:, column] = _agreement(counts, labels)
    return found
