"""One table's cases in strata, within each of which the verified ones stand for the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simjury.core.estimands import Event, Expression
from simjury.core.tables import MISSING, TRUTH, Array, Counts, all_cells, distinct_rows, share
from simjury.inference.forecast import BANDS, Parts

UNVERIFIED = MISSING
"""Tallies are shaped (3, strata, ...): verified negative, verified positive, and this."""
_FEWEST_EXPECTED = 2.0
"""A band that expects fewer verified cases than this joins its neighbour."""


def _joined_bands(expected: Array) -> Array:
    """From the verified cases that each cell's bands expect, (cells, bands), to new band numbers.

    Joining by the numbers found would be a bias: a band would count only when over-represented.
    """
    joined = np.zeros(expected.shape, np.intp)
    gathered = expected[:, 0]
    for band in range(1, BANDS):
        rest = expected[:, band:].sum(axis=1)
        starts_anew = np.minimum(gathered, rest) >= _FEWEST_EXPECTED
        # A thin band goes with the nearer end.
        if 2 * band < BANDS:
            starts_anew &= expected[:, band : BANDS // 2].sum(axis=1) >= _FEWEST_EXPECTED
        joined[:, band] = joined[:, band - 1] + starts_anew
        gathered = np.where(starts_anew, 0, gathered) + expected[:, band]
    return joined


@dataclass(frozen=True, eq=False)
class Strata:
    """The cases by their kind, their levels on some variables, and their band."""

    axes: tuple[int, ...]
    levels: Array
    """(strata, axes)"""
    tally: Array
    squares: Array
    """The sums of squared weights, shaped like `tally`."""
    parts: Parts
    place: Array
    """Of each part, in the flattened tally."""

    @classmethod
    def of(cls, table: Counts, kind: Array, parts: Parts, axes: tuple[int, ...]) -> Strata:
        """Cases that lack every one of these variables are left out."""
        sizes = [table.layout.shape[axis] for axis in axes]
        if axes:
            counted = (table.patterns[:, axes] != MISSING).any(axis=1)[parts.pattern]
            parts = Parts(parts.pattern[counted], parts.band[counted], parts.portion[counted])
        patterns = table.patterns[parts.pattern]
        cases = table.values[0, parts.pattern] * parts.portion
        squares = (
            cases if table.squares is None else table.squares[0, parts.pattern] * parts.portion
        )

        described = np.column_stack([patterns[:, axes], kind[parts.pattern]])
        cells, cell = distinct_rows(described, [*sizes, int(kind.max()) + 1])
        verified = np.bincount(cell, cases * (patterns[:, TRUTH] != MISSING))
        by_band = np.bincount(cell * BANDS + parts.band, cases, len(cells) * BANDS)
        by_band = by_band.reshape(-1, BANDS)
        expected = by_band * (verified / by_band.sum(axis=1))[:, None]
        band = _joined_bands(expected)[cell, parts.band]
        found, stratum = np.unique(cell * BANDS + band, return_inverse=True)
        levels = cells[found // BANDS, :-1]

        # Levels that no case has get an empty stratum, since the next case might have them.
        seen = set(map(tuple, levels.tolist()))
        unseen = [row for row in all_cells(sizes) if tuple(row.tolist()) not in seen]
        levels = np.vstack([levels, *unseen])
        place = patterns[:, TRUTH].astype(np.intp) % 3 * len(levels) + stratum

        def tallied(values: Array) -> Array:
            return np.bincount(place, values, 3 * len(levels)).reshape(3, -1).astype(float)

        return cls(axes, levels, tallied(cases), tallied(squares), parts, place)

    @property
    def blind(self) -> Array:
        """The strata that have cases, but no verified one."""
        return (self.tally[UNVERIFIED] > 0) & ~self.tally[:UNVERIFIED].any(axis=0)

    def _holds(self, event: Event, among: Array) -> Array:
        """(2 * strata,): one for each class of each stratum that is in the event."""
        holds = np.zeros((2, len(self.levels)))
        for cell in map(dict, event):
            matches = among.copy()
            for axis in cell.keys() - {TRUTH}:
                matches &= self.levels[:, self.axes.index(axis)] == cell[axis]
            holds[cell.get(TRUTH, slice(None))] += matches
        return holds.ravel()

    def valuer(self, expression: Expression) -> Callable[[Array], Array]:
        """From tallies (3, strata, k) to k values. Each term is over the cases that it can see."""
        terms = []
        for term in (Expression((each,)) for each in expression.terms):
            columns = [self.axes.index(axis) for axis in variables_of(term)]
            among = (self.levels[:, columns] != MISSING).all(axis=1)
            events = [event for event, _ in term.terms[0][1]]
            masks = np.array([self._holds(event, among) for event in [((),), *events]])
            terms.append((term, events, masks))

        def value(tallies: Array) -> Array:
            verified = tallies[:UNVERIFIED]
            scaled_up = verified * (1 + share(tallies[UNVERIFIED], verified[0] + verified[1]))
            total = np.zeros(tallies.shape[-1])
            for term, events, masks in terms:
                sums = masks @ scaled_up.reshape(masks.shape[1], -1)
                chances = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
                total += term.evaluate(dict(zip(events, chances, strict=True)).__getitem__)
            return total

        return value


def axes_of(expression: Expression) -> set[int]:
    events = (event for _, powers in expression.terms for event, _ in powers)
    return {axis for event in events for cell in event for axis, _ in cell}


def variables_of(expression: Expression) -> tuple[int, ...]:
    """The axes that it reads, but for the truth."""
    return tuple(sorted(axes_of(expression) - {TRUTH}))
