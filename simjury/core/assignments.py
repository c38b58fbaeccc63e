"""Who rates which case in a crowd."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.errors import InputError
from simjury.core.tables import TRUTH, Array, Layout, share

_PLACES_IN_LINES = 2**14
_FEWEST_LINES = 16
"""Two raters who share a seat in one line then seldom share it in all."""


class Entries(NamedTuple):
    """Some cases' entries, as a `Crowd` holds them, before anyone has given a label."""

    sizes: Array
    """How many each case has."""
    axes: Array


def capped(weights: Array, total: float) -> Array:
    """Chances that add up to `total`: in proportion to the weights, but none above one."""
    if total > np.count_nonzero(weights):
        raise InputError(
            f"a case cannot have {total:g} raters when there are {np.count_nonzero(weights):,}"
        )
    descending = np.sort(weights[weights > 0])[::-1]
    rest = np.cumsum(descending[::-1])[::-1]
    scales = (total - np.arange(len(descending))) / rest  # if all the larger ones are capped
    return np.minimum(weights * scales[np.argmax(scales * descending <= 1)], 1.0)


class _Lines(NamedTuple):
    """The raters laid end to end, each as long as its chance, in one order after another."""

    axes: Array
    ends: Array
    first: Array
    """(seats, lines): the place of the rater with whom each unit of length, or seat, begins."""


@dataclass(frozen=True, eq=False)
class ByWorkload:
    """Each case gets different raters, picked at random so that each has exactly its chance."""

    layout: Layout
    chances: Array
    """For each rater, that it sees any one case. Their sum is the raters a case, on average."""
    repeats: float = 0.0
    """The chance that a rater rates a case a second time."""

    @cached_property
    def workloads(self) -> Array:
        """The entries that each axis has in an average case."""
        workloads = np.zeros(len(self.layout.shape))
        workloads[[TRUTH, *self.layout.groups]] = 1.0
        workloads[list(self.layout.raters)] = self.chances * (1 + self.repeats)
        return workloads

    @property
    def arrays(self) -> list[Array]:
        return [self.chances, np.array(self.repeats)]

    @cached_property
    def _lines(self) -> _Lines:
        total = round(self.chances.sum(), 9)
        seats = math.ceil(total)
        # The truth's axis stands for nobody, and fills up the last seat.
        axes = np.array([*self.layout.raters, TRUTH], np.int32)
        lengths = np.append(self.chances, seats - total)
        lines = max(_PLACES_IN_LINES // len(axes), _FEWEST_LINES)
        places = np.tile(np.arange(len(axes)), (lines, 1))
        orders = np.random.default_rng(0).permuted(places, axis=1)
        origins = seats * np.arange(lines)
        ends = np.cumsum(lengths[orders], axis=1)
        ends = (ends / ends[:, -1:] * seats + origins[:, None]).ravel()
        first = np.searchsorted(ends, origins + np.arange(seats)[:, None], side="right")
        return _Lines(axes[orders].ravel(), ends, first)

    def _seated(self, random: np.random.Generator, cases: int) -> Array:
        """(cases, seats) of axes, by Deville's systematic sampling: a point in each seat."""
        axes, ends, first = self._lines
        seats, lines = first.shape
        low = seats * np.arange(lines) + np.arange(seats)[:, None]
        before = low - np.append(0.0, ends)[first]
        within = np.minimum(ends[first] - low, 1.0)

        line = np.sort(random.integers(lines, size=cases))  # in order, the search is faster
        takes_first = random.random((seats, cases)) < share(within, 1 - before)[:, line]
        beyond = (low + 1)[:, line] - (1 - within)[:, line] * random.random((seats, cases))
        places = np.searchsorted(ends, beyond)
        for seat in range(seats):
            # A rater who straddles two seats may take only one of them.
            straddler = first[seat, line]
            is_free = places[seat - 1] != straddler if seat else True
            np.copyto(places[seat], straddler, where=takes_first[seat] & is_free)
        return axes[places.T]

    def entries(self, random: np.random.Generator, cases: int) -> Entries:
        axes = self._seated(random, cases)
        times = (axes != TRUTH).astype(np.intp)
        if self.repeats:
            times *= 1 + (random.random(axes.shape) < self.repeats)
        for group in self.layout.groups:
            axes = np.column_stack([axes, np.full(cases, group, np.int32)])
            times = np.column_stack([times, np.ones(cases, np.intp)])
        return Entries(times.sum(axis=1), np.repeat(axes.ravel(), times.ravel()))

    def with_raters_per_case(self, raters: float) -> ByWorkload:
        return ByWorkload(self.layout, capped(self.chances, raters), self.repeats)


def drawn_rows(crowd: Crowd, random: np.random.Generator, cases: int) -> Array:
    """With replacement, each as likely as its weight."""
    times = random.multinomial(cases, crowd.values[0] / crowd.n[0])
    return random.permutation(np.repeat(np.arange(len(times)), times))


@dataclass(frozen=True, eq=False)
class AsRated:
    """Each case gets the raters of one of a real crowd's: of each in turn, if they are as many."""

    crowd: Crowd

    @cached_property
    def workloads(self) -> Array:
        return self.crowd.workloads / self.crowd.n[0]

    @property
    def arrays(self) -> list[Array]:
        return [self.crowd.values, self.crowd.starts, self._axes]

    @cached_property
    def _axes(self) -> Array:
        return self.crowd.axis_of_entry()

    def entries(self, random: np.random.Generator, cases: int) -> Entries:
        crowd, weights = self.crowd, self.crowd.values[0]
        if cases != crowd.n[0] or (weights % 1).any():
            rows = drawn_rows(crowd, random, cases)
        elif (weights == 1).all():
            return Entries(crowd.sizes, self._axes)
        else:
            rows = np.repeat(np.arange(len(weights)), weights.astype(np.intp))
        return Entries(crowd.sizes[rows], self._axes[crowd.entries_of(rows)])

    def with_raters_per_case(self, raters: float) -> ByWorkload:
        """The same raters, as busy and as given to repeats, but meeting at random."""
        layout = self.crowd.layout
        seen = self.crowd.with_entries(~self.crowd.is_repeat).workloads[list(layout.raters)]
        repeats = self.crowd.workloads[list(layout.raters)].sum() / seen.sum() - 1
        return ByWorkload(layout, capped(seen, raters), min(repeats, 1.0))


Assignment = ByWorkload | AsRated
