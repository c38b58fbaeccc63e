"""Agreement, chance agreement, kappa and Krippendorff's α.

All are about different raters, so a rater's first rating of a case stands for any others. An
abstention is a label like any other.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.tables import TWO_CLASSES, Array, Counts, Variable, share
from simjury.core.votes import votes_of

_ROUNDING = 1e-12
_ROWS_AT_ONCE = 4096
"""Their tallies stay in the processor's cache."""


@dataclass(frozen=True)
class Agreement:
    """All are NaN if no case has two ratings."""

    observed: float
    chance: float
    alpha: float = math.nan
    """Krippendorff's: ordinal for grades, and otherwise nominal."""

    @property
    def kappa(self) -> float:
        if not self.chance < 1 - _ROUNDING:
            return math.nan
        return (self.observed - self.chance) / (1 - self.chance)


@dataclass
class _Sums:
    """Over the cases that have two ratings or more."""

    shares: Array
    """Of each label among a case's ratings."""
    coincidences: Array
    """(labels, labels): pairs of a case's ratings, weighted so that each rating counts once."""
    agreeing: float = 0.0
    """The share of a case's pairs that agree."""

    def add(self, votes: Array, cases: Array) -> None:
        """`votes` is (labels, rows)."""
        rated = votes.sum(axis=0)
        by_partner = share(cases, rated - 1)
        by_pair = share(by_partner, rated)
        self.shares += votes @ (by_pair * (rated - 1))
        self.coincidences += (votes * by_partner) @ votes.T - np.diag(votes @ by_partner)
        self.agreeing += by_pair @ (np.einsum("lr,lr->r", votes, votes) - rated)


def _sums(ratings: Crowd, labels: int) -> _Sums:
    sums = _Sums(np.zeros(labels), np.zeros((labels, labels)))
    first_cell = ratings.layout.level_of_code.astype(np.intp) * _ROWS_AT_ONCE
    for first in range(0, len(ratings.truth), _ROWS_AT_ONCE):
        starts = ratings.starts[first : first + _ROWS_AT_ONCE + 1]
        rows = len(starts) - 1
        cells = first_cell.take(ratings.codes[starts[0] : starts[-1]])
        cells += np.repeat(np.arange(rows), np.diff(starts))
        votes = np.bincount(cells, minlength=labels * _ROWS_AT_ONCE).reshape(labels, -1)
        sums.add(votes[:, :rows].astype(float), ratings.values[0, first : first + rows])
    return sums


def _alpha(coincidences: Array, is_ordinal: bool) -> float:
    totals = coincidences.sum(axis=0)
    mid_ranks = np.cumsum(totals) - totals / 2
    distances = (mid_ranks - mid_ranks[:, None]) ** 2 if is_ordinal else 1 - np.eye(len(totals))
    expected = totals @ distances @ totals
    if not expected > 0 or totals.sum() <= 1:
        return math.nan
    return float(1 - (totals.sum() - 1) * (coincidences * distances).sum() / expected)


def _cohen(ratings: Counts) -> tuple[float, float]:
    table = ratings.table()[0]
    table = table / table.sum()
    shared = min(table.shape)  # only one of the two may abstain
    chance = table.sum(axis=0)[:shared] @ table.sum(axis=1)[:shared]
    return float(table.trace()), float(chance)


def _as_sides(ratings: Crowd) -> Crowd:
    """To compare grades with verdicts: each is the nearer end, and a middle one an abstention."""
    layout = ratings.layout
    side = np.concatenate([[0], *map(votes_of, layout.variables)])
    sides = layout.with_variables(Variable(n, levels=(*TWO_CLASSES, "")) for n in layout.names)
    codes = sides.first_codes[layout.axis_of_code] + side
    return replace(ratings, layout=sides, codes=codes[ratings.codes])


def agreement(counts: Counts) -> Agreement:
    """Of the first table. Kappa is Cohen's for two raters, and Fleiss's for more."""
    crowd = crowd_of_table(counts)
    ratings = crowd.with_only(crowd.layout.select(crowd.layout.raters))
    if ratings.layout.is_crowd and ratings.is_repeat.any():
        ratings = ratings.with_entries(~ratings.is_repeat)
    scales = {rater.levels if rater.is_scale else None for rater in ratings.layout.variables}
    if len(scales) > 1:
        ratings = _as_sides(ratings)
    sums = _sums(ratings, labels=max(ratings.layout.shape))
    if not (cases := sums.shares.sum()):
        return Agreement(math.nan, math.nan)
    alpha = _alpha(sums.coincidences, is_ordinal=ratings.layout.variables[0].is_scale)
    if len(ratings.layout.raters) == 2:
        return Agreement(*_cohen(ratings.select(ratings.layout.as_panel())), alpha)
    shares = sums.shares / cases
    return Agreement(float(sums.agreeing / cases), float(shares @ shares), alpha)
