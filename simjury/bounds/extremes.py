"""The full search: the lowest and highest values over the worlds that fit a small table.

The worlds form no convex set, so each end is sought from several *scouts*: worlds that have been
pushed far in some direction. They are the same whichever estimands are asked for.
"""

from collections.abc import Sequence

import numpy as np

from simjury.bounds.limits import Limits
from simjury.bounds.region import Region
from simjury.core.expressions import Expression, chance, same
from simjury.core.tables import TRUTH, Array, Counts, all_cells

_FIRST_FITS = 16
_FIRST_PREVALENCES = (0.05, 0.95)
_FIRST_ERRORS = (0.02, 0.45)
_CASES_TO_A_BARRIER = 500
"""A fit starts with a barrier of one case in so many, which keeps it clear of the limits."""
_LOOSE_FIT = 0.25
"""The share of the allowed drop that a barrier may cost a fit which searches start from."""
_TIGHT_FIT = 1e-4

_CENTRING_BARRIER = 1e-2
_SCOUTING_BARRIER = 2e-4
"""Weak enough that a search stays near its scout, but leaves room to move along the limits."""
_LAST_BARRIER = 1e-6
_SCOUTS_FOR_AN_END = 2
"""Besides the centre and the two of extreme prevalence."""
_APART = 0.05
"""Worlds that place this share of their cases differently may lie near different extremes."""


def _independent_worlds(table: Counts, sides: Array) -> Array:
    """Raters who are independent and on their sides of chance, and so within any limits."""
    layout = table.layout
    cells = all_cells(layout.shape)
    random = np.random.default_rng(0)
    prevalence = random.uniform(*_FIRST_PREVALENCES, (_FIRST_FITS, 1))
    worlds = np.where(cells[:, TRUTH] == 1, prevalence, 1 - prevalence)
    for rater, side in zip(layout.raters, sides, strict=True):
        error = random.uniform(*_FIRST_ERRORS, (_FIRST_FITS, 2))[:, cells[:, TRUTH]]
        worlds *= np.where((cells[:, rater] == cells[:, TRUTH]) == (side > 0), 1 - error, error)
    return worlds / worlds.sum(axis=1, keepdims=True)


def _first_barrier(table: Counts) -> float:
    return float(table.n[0]) / _CASES_TO_A_BARRIER


def saturated_loglik(table: Counts) -> float:
    """The highest that any world gives."""
    region = Region(table, None)
    start = _independent_worlds(table, np.ones(len(table.layout.raters)))[:1]
    return float(region.loglik(region.fitted(start, (_first_barrier(table), _TIGHT_FIT)))[0])


def _spread_out(worlds: Array, most: int) -> Array:
    """The places of the first worlds that lie apart from all those picked before them."""
    picked = [0]
    for place in range(1, len(worlds)):
        if len(picked) == most:
            break
        if np.abs(worlds[picked] - worlds[place]).sum(axis=1).min() / 2 > _APART:
            picked.append(place)
    return np.array(picked)


class Search:
    """`drop` is how far a world's log-likelihood may lie below the best within the limits."""

    def __init__(
        self,
        table: Counts,
        limits: Limits,
        expressions: Sequence[Expression],
        drop: float,
        sides: Array | None,
    ) -> None:
        layout = table.layout
        guides = [chance({TRUTH: 1}), *(same(TRUTH, rater) for rater in layout.raters)]
        self._guides = len(guides)
        distinct = list(dict.fromkeys([*guides, *expressions]))
        self._places = list(map(distinct.index, expressions))
        self.region = region = Region(table, limits, distinct, sides)

        if sides is None:
            either_way = np.outer([1, -1], np.ones(len(layout.raters)))
            starts = np.vstack([_independent_worlds(table, each) for each in either_way])
        else:
            starts = _independent_worlds(table, sides)
        loose_barrier = _LOOSE_FIT * drop / region.barriers
        loose = region.fitted(starts, (_first_barrier(table), loose_barrier))
        loose = loose[np.argsort(-region.loglik(loose), kind="stable")]
        tight = region.fitted(loose, (loose_barrier, _TIGHT_FIT))
        self.best_loglik = float(region.loglik(tight).max())
        self._least_loglik = self.best_loglik - drop

        fits = np.vstack([loose, tight])
        fits = fits[region.loglik(fits) > self.best_loglik - drop / 2]
        self._centres = fits[_spread_out(fits, _FIRST_FITS)]

    def _pushed(self, starts: Array, aims: Array, first: float, last: float) -> Array:
        return self.region.extreme(starts, aims, self._least_loglik, (first, last))

    def _both_ways(self, places: Sequence[int]) -> Array:
        """The aims that lower some expressions, and then those that raise them."""
        raising = np.eye(len(self.region.expressions))[list(places)]
        return np.vstack([-raising, raising])

    def _from_the_centres(self, aims: Array) -> Array:
        """(aims, centres, cells)"""
        centres = self._centres
        starts = np.tile(centres, (len(aims), 1))
        each_aim = np.repeat(aims, len(centres), axis=0)
        worlds = self._pushed(starts, each_aim, _CENTRING_BARRIER, _SCOUTING_BARRIER)
        return worlds.reshape(len(aims), len(centres), -1)

    def _starts_for(self, aim: Array, scouts: Array, scouted: Array) -> Array:
        """The scouts that lead in this aim, and the two of extreme prevalence."""
        best_first = np.argsort(-(scouted @ aim), kind="stable")
        leading = best_first[_spread_out(scouts[best_first], _SCOUTS_FOR_AN_END)]
        prevalence = scouted[:, 0]
        starts = scouts[[*leading, prevalence.argmin(), prevalence.argmax()]]
        return starts[_spread_out(starts, len(starts))]

    def ends(self) -> Array:
        """(2, expressions)"""
        region = self.region
        guiding = self._both_ways(range(self._guides))
        aims = self._both_ways(self._places)
        # One batch fills the kernel's lanes best, and a guide is often an estimand too.
        distinct, place = np.unique(np.vstack([guiding, aims]), axis=0, return_inverse=True)
        central = self._from_the_centres(distinct)[place]
        scouts = central[: len(guiding)].reshape(-1, central.shape[-1])
        scouted = region.values(scouts)

        starts = [self._starts_for(aim, scouts, scouted) for aim in aims]
        sizes = list(map(len, starts))
        each_aim = np.repeat(aims, sizes, axis=0)
        found = self._pushed(np.vstack(starts), each_aim, _SCOUTING_BARRIER, _SCOUTING_BARRIER)

        by_aim = zip(np.split(found, np.cumsum(sizes)[:-1]), central[len(guiding) :], strict=True)
        rivals = [np.vstack(each) for each in by_aim]
        leaders = [self._leader(*each) for each in zip(rivals, aims, strict=True)]
        polished = self._pushed(np.array(leaders), aims, _SCOUTING_BARRIER, _LAST_BARRIER)
        return (region.values(polished) * np.abs(aims)).sum(axis=1).reshape(2, -1)

    def _leader(self, worlds: Array, aim: Array) -> Array:
        return worlds[(self.region.values(worlds) @ aim).argmax()]
