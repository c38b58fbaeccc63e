"""Raters who are called from a pool in a random order, until the ratings so far are enough.

Two readers and a third on disagreement are such a design. Nobody records the order, so the chance
of a pattern sums over the orders in which its ratings could have come.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from simjury.core.tables import MISSING, Array, Layout, distinct_rows, share
from simjury.core.votes import are_split, votes_in

_EM_ROUNDS = 300
_CERTAIN = 1e-3
"""EM only approaches a chance of one, so a chance this near is taken as one."""


def _arrivals(stopping: Array) -> tuple[Array, Array]:
    """The chance of getting to each (ratings, positives), by a last rating of no and of yes.

    It is averaged over the orders of those ratings.
    """
    by_no, by_yes = np.zeros((2, *stopping.shape))
    by_no[0, 0] = 1
    for rated in range(1, len(stopping)):
        going_on = (by_no + by_yes)[rated - 1, :rated] * (1 - stopping[rated - 1, :rated])
        by_no[rated, :rated] = going_on * (rated - np.arange(rated)) / rated
        by_yes[rated, 1 : rated + 1] = going_on * np.arange(1, rated + 1) / rated
    return by_no, by_yes


def _visits(ends: Array, stopping: Array) -> Array:
    """How many cases are expected to have come to each state, from how many ended in each."""
    by_no, by_yes = _arrivals(stopping)
    last_was_yes, visits = share(by_yes, by_no + by_yes), ends.copy()
    for rated in range(len(ends) - 1, 0, -1):
        after_yes = visits[rated] * last_was_yes[rated]
        visits[rated - 1] += visits[rated] - after_yes
        visits[rated - 1, :-1] += after_yes[1:]
    return visits


@dataclass(frozen=True, eq=False)
class Pool:
    """Its state after each rating is the number of ratings, and of positives."""

    names: tuple[str, ...]
    stopping: Array
    """The chance that no more raters are called, in each state."""

    @staticmethod
    def _tally(votes: Array) -> Array:
        """The second part of the state, from (cases, raters)."""
        return (votes == 1).sum(axis=1)

    def _votes(self, layout: Layout, patterns: Array) -> Array:
        return votes_in(layout, patterns, list(map(layout.axis, self.names)))

    def _states_of(self, votes: Array) -> tuple[Array, Array]:
        return (votes != MISSING).sum(axis=1), self._tally(votes)

    def states(self, layout: Layout, patterns: Array) -> tuple[Array, Array]:
        """In which each pattern ends, as an index into `stopping`."""
        return self._states_of(self._votes(layout, patterns))

    def _reaching(self, votes: Array) -> Array:
        """The chance of not stopping before the last vote, averaged over the votes' orders."""
        return np.add(*_arrivals(self.stopping))[self._states_of(votes)]

    def _visits(self, votes: Array, cases: Array, ends: Array) -> Array:
        return _visits(ends, self.stopping)

    @classmethod
    def fitted(cls, layout: Layout, names: tuple[str, ...], patterns: Array, cases: Array) -> Self:
        """By maximum likelihood."""
        ends = np.zeros((len(names) + 1, len(names) + 1))
        pool = cls(names, np.zeros_like(ends))
        votes = np.sort(pool._votes(layout, patterns), axis=1)  # who gave which is of no account
        votes, place = distinct_rows(votes, [len(layout.classes) + 1] * len(names))
        cases = np.bincount(place, cases)
        np.add.at(ends, pool._states_of(votes), cases)
        stopping = pool.stopping
        stopping[ends > 0] = 0.5
        for _ in range(_EM_ROUNDS):
            before = stopping.copy()
            stopping[:] = share(ends, pool._visits(votes, cases, ends))
            if np.abs(stopping - before).max() < _CERTAIN**2:
                break
        stopping[stopping > 1 - _CERTAIN] = 1
        stopping[np.flatnonzero(ends.any(axis=1))[-1] :] = 1  # no case had more ratings
        return pool

    def chance_of(self, layout: Layout, patterns: Array) -> Array:
        """For a case that could show each pattern, the chance that just those raters are called."""
        votes = self._votes(layout, patterns)
        rated, tally = self._states_of(votes)
        sets = np.array([math.comb(len(self.names), size) for size in range(len(self.stopping))])
        return self._reaching(votes) * self.stopping[rated, tally] / sets[rated]

    def hide(self, layout: Layout, patterns: Array, random: np.random.Generator) -> None:
        """Remove from complete cases the ratings that were not called for."""
        cases, axes = np.arange(len(patterns)), np.array(list(map(layout.axis, self.names)))
        order = random.permuted(np.tile(np.arange(len(axes)), (len(cases), 1)), axis=1)
        votes = np.take_along_axis(self._votes(layout, patterns), order, axis=1)
        is_open = np.ones(len(cases), bool)
        for rated, called in enumerate(axes[order].T):
            stopping = self.stopping[rated, self._tally(votes[:, :rated])]
            is_open &= random.random(len(cases)) >= stopping
            patterns[cases[~is_open], called[~is_open]] = MISSING


class AgreementPool(Pool):
    """For votes of more than two kinds: in place of positives, it asks whether any differ."""

    @staticmethod
    def _tally(votes: Array) -> Array:
        return are_split(votes).astype(np.intp)

    def _paths(self, votes: Array) -> Array:
        """The chance that the first t votes agree, the next differs, and all are called for.

        It is (cases, t). Where all of them agree, t is their number.
        """
        rated = (votes != MISSING).sum(axis=1)
        sizes = np.arange(rated.max(initial=0) + 1)
        kinds = range(max(votes.max(initial=0), 0) + 1)
        by_kind = np.array([(votes == kind).sum(axis=1) for kind in kinds])
        next_is_alike = np.maximum(by_kind[..., None] - sizes, 0) / np.maximum(
            rated[:, None] - sizes, 1
        )
        agree = np.column_stack([np.ones(len(votes)), next_is_alike.cumprod(axis=-1).sum(axis=0)])

        # By the number of votes, t, and the step at which the study may stop.
        last, first, step = np.ix_(sizes, sizes, sizes)
        stops = np.where(step < last, self.stopping[step, (step > first).astype(int)], 0)
        return np.maximum(-np.diff(agree), 0) * (1 - stops).prod(axis=-1)[rated]

    def _reaching(self, votes: Array) -> Array:
        return self._paths(votes).sum(axis=1)

    def _visits(self, votes: Array, cases: Array, ends: Array) -> Array:
        paths = self._paths(votes)
        by_path = cases[:, None] * share(paths, paths.sum(axis=1, keepdims=True))
        agreed = by_path.sum(axis=0)[::-1].cumsum()[::-1]
        visits = np.zeros_like(ends)
        visits[: len(agreed), 0] = agreed
        visits[:, 1] = ends.sum(axis=1)[::-1].cumsum()[::-1] - visits[:, 0]
        return visits
