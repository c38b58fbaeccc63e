"""Raters who are called from a pool in a random order, until the ratings so far are enough.

Two readers and a third on disagreement are such a design. Nobody records the order, so the chance
of a pattern sums over the orders in which its ratings could have come.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from simjury.core.tables import MISSING, Array, Layout, share
from simjury.core.votes import votes_in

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


def _states(layout: Layout, names: tuple[str, ...], patterns: Array) -> tuple[Array, Array]:
    ratings = votes_in(layout, patterns, list(map(layout.axis, names)))
    return (ratings != MISSING).sum(axis=1), (ratings == 1).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Pool:
    names: tuple[str, ...]
    stopping: Array
    """The chance that no more raters are called, by the number of ratings and of positives."""

    @classmethod
    def fitted(cls, layout: Layout, names: tuple[str, ...], patterns: Array, cases: Array) -> Pool:
        """By maximum likelihood."""
        ends = np.zeros((len(names) + 1, len(names) + 1))
        np.add.at(ends, _states(layout, names, patterns), cases)
        stopping = np.where(ends > 0, 0.5, 0.0)
        for _ in range(_EM_ROUNDS):
            before, stopping = stopping, share(ends, _visits(ends, stopping))
            if np.abs(stopping - before).max() < _CERTAIN**2:
                break
        stopping[stopping > 1 - _CERTAIN] = 1
        stopping[np.flatnonzero(ends.any(axis=1))[-1] :] = 1  # no case had more ratings
        return cls(names, stopping)

    def chance_of(self, layout: Layout, patterns: Array) -> Array:
        """For a case that could show each pattern, the chance that just those raters are called."""
        rated, positives = _states(layout, self.names, patterns)
        sets = np.array([math.comb(len(self.names), size) for size in range(len(self.stopping))])
        return (sum(_arrivals(self.stopping)) * self.stopping)[rated, positives] / sets[rated]

    def hide(self, layout: Layout, patterns: Array, random: np.random.Generator) -> None:
        """Remove from complete cases the ratings that were not called for."""
        cases, axes = np.arange(len(patterns)), list(map(layout.axis, self.names))
        order = random.permuted(np.tile(axes, (len(cases), 1)), axis=1)
        positives, is_open = np.zeros(len(cases), int), np.ones(len(cases), bool)
        is_positive = np.zeros(patterns.shape, bool)
        is_positive[:, axes] = votes_in(layout, patterns, axes) == 1
        for rated, called in enumerate(order.T):
            is_open &= random.random(len(cases)) >= self.stopping[rated, positives]
            patterns[cases[~is_open], called[~is_open]] = MISSING
            positives += is_open & is_positive[cases, called]
