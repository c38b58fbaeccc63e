"""A crowd's margins, with the truth of unverified cases filled in from the verified ones.

A *stratum* is one rater's ratings, one group's cases, or all the cases. In each, the verified cases
stand for its own others, and their errors correct the forecast.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Array, Layout, share, sum_by
from simjury.crowds.passes import by_code, totals_of
from simjury.crowds.verified_rows import Filled
from simjury.inference.effective_cases import squares_of


def _repeats(crowd: Crowd) -> tuple[Array, Array, Array]:
    """The entries whose rater has others in the same row: their rows, codes, and others."""
    layout = crowd.layout
    codes = np.int64(layout.first_codes[-1])
    offsets = np.repeat(np.arange(len(crowd.known)) * codes, crowd.sizes)
    in_order = offsets + crowd.codes
    in_order.sort()
    in_order -= offsets
    offsets += layout.axis_of_code[in_order]  # now the same for one rater's entries in one row
    is_again = offsets[1:] == offsets[:-1]
    places = np.flatnonzero(np.append(is_again, False) | np.append(False, is_again))
    _, rater, times = np.unique(offsets[places], return_inverse=True, return_counts=True)
    return offsets[places] // codes, in_order[places], times[rater] - 1


class _Adder:
    """From (rows, k) to (codes, k)."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self._repeats = _repeats(crowd)

    def cases(self, of_rows: Array) -> Array:
        return by_code(self._crowd, of_rows)

    def squares(self, of_rows: Array) -> Array:
        """With squared weights. A rater's repeats of one case are taken to rise and fall as one."""
        squares = squares_of(self._crowd)
        sums = by_code(self._crowd, of_rows, squares)
        rows, codes, others = self._repeats
        if len(rows):
            sums += sum_by(codes, of_rows[rows].T * (others * squares[rows]), len(sums)).T
        return sums


def _in_stratum(layout: Layout, margins: Array) -> Array:
    """(codes, 1): the total of each code's stratum."""
    totals = margins.sum(axis=1, keepdims=True)
    is_group = np.isin(layout.axis_of_code, layout.groups)[:, None]
    return np.where(is_group, totals, totals_of(layout, totals))


def _possible(corrected: Array, forecast: Array) -> Array:
    """With each code's total, but no cell below zero.

    A code's likeliest class is spared if it can be: with many classes, some rare cells always dip
    below zero, and to make them up from it would bias every accuracy.
    """
    total = forecast.sum(axis=1, keepdims=True)
    is_likeliest = np.arange(forecast.shape[1]) == forecast.argmax(axis=1)[:, None]
    likeliest = corrected[is_likeliest][:, None].clip(0, total)
    rest = np.maximum(corrected, 0) * ~is_likeliest
    rest *= share(total - likeliest, rest.sum(axis=1, keepdims=True))
    return np.where(is_likeliest, likeliest, rest)


class Margins(NamedTuple):
    """Each is (codes, classes)."""

    cases: Array
    """All but the blind ones."""
    blind: Array
    """The cases for which no verified case stands, shared out by the forecast."""
    weight: Array
    """That of a typical case, or of all its repeats."""
    errors: Array
    """The variance that the forecast's errors add to `cases`."""
    verified: Array
    """The verified cases, with those that they stand for."""
    verified_squares: Array
    stretch: Array
    """(codes, 1): the stratum's unverified cases, over those that its verified ones stand for."""

    @classmethod
    def of(cls, filled: Filled) -> Margins:
        crowd, layout = filled.crowd, filled.crowd.layout
        rows = filled.is_verified
        everyone, checked = _Adder(crowd), _Adder(crowd.keep(rows))
        truth, error = filled.chances[rows], filled.errors[rows]
        others = filled.stands_for[rows, None] - 1

        known = checked.cases(truth)
        stood_for = checked.cases(others * truth)
        unverified = everyone.cases(filled.forecast * ~rows[:, None])
        has_any = _in_stratum(layout, stood_for) > 0
        seen = unverified * has_any
        if filled.is_blind.any():
            seen = has_any * everyone.cases(filled.forecast * ~(rows | filled.is_blind)[:, None])
        stretch = share(_in_stratum(layout, seen), _in_stratum(layout, stood_for))

        corrected = _possible(seen + stretch * checked.cases(others * error), seen)

        # A verified case counts for 1 + stretch × others, and these are that weight's squares.
        def beyond_itself(of_rows: Array, times: int) -> Array:
            squared = stretch * checked.squares(others**2 * of_rows)
            return stretch * (squared + times * checked.squares(others * of_rows))

        verified = known + stretch * stood_for
        verified_squares = checked.squares(truth) + beyond_itself(truth, 2)

        # A case that no verified one shows may be of any kind, so no cell's weigh less than usual.
        typical = share(_in_stratum(layout, verified_squares), _in_stratum(layout, verified))
        verified_squares = np.maximum(verified_squares, typical * verified)

        # Where a stratum's verified cases happen to be of much-verified kinds, others weigh more.
        usual = share(
            _in_stratum(layout, everyone.cases(filled.stands_for[:, None])),
            _in_stratum(layout, known + seen),
        )
        found = share(
            _in_stratum(layout, checked.cases((1 + others) ** 2)),
            _in_stratum(layout, known + stood_for),
        )
        verified_squares *= np.maximum(share(usual, found * np.maximum(stretch, 1)), 1)

        return cls(
            cases=known + corrected,
            blind=unverified - seen,
            weight=share(everyone.squares(filled.chances), known + unverified),
            errors=beyond_itself(error**2, 1),
            verified=verified,
            verified_squares=verified_squares,
            stretch=stretch,
        )

    def part(self, filled: Filled, cases: Array) -> tuple[Array, Array]:
        """What some cases of each row add to the margins, and how many verified ones they hold."""
        rows = cases > 0
        crowd = filled.crowd.keep(rows)
        own, corrections, verified = (
            by_code(crowd, of_rows[rows], cases[rows])
            for of_rows in (filled.chances, filled.corrections, filled.is_verified[:, None])
        )
        return own + self.stretch * corrections, np.broadcast_to(verified, own.shape)
