"""Worlds from a table's own patterns of ratings, with no model of how the raters err.

The patterns' shares are a Bayesian bootstrap. Each pattern's chance of being positive follows its
own verified cases, and where it has few, the regression by which `verified` forecasts.
"""

import numpy as np

from simjury.core.distributions import Factor, Mixture
from simjury.core.tables import MISSING, TRUTH, Array, Counts, distinct_rows
from simjury.inference.forecast import Regression, votes_of
from simjury.inference.verification import kinds_of_case

_REGRESSION_CASES = 2.0
"""The regression counts for so many verified cases of each pattern."""
_DOUBTFUL_CASES = 1.0
"""Of each class, spread over the patterns, so that an error that was never seen stays possible."""
_UNSEEN_CASES = 0.25
"""Of each class, rated by the toss of a coin, so that a pattern never seen stays possible."""
_JEFFREYS = 0.5


def _chances_of_positive(
    table: Counts, patterns: Array, place: Array, size: int, random: np.random.Generator
) -> Array:
    """(size, patterns), where the table's own row i has the ratings `patterns[place[i]]`."""
    cases = np.bincount(place, table.values[0])
    truth = table.patterns[:, TRUTH]
    verified = np.array([np.bincount(place, table.values[0] * (truth == k)) for k in (0, 1)])
    expected = Regression.of(table).drawn(patterns, size, random)
    known = verified + _DOUBTFUL_CASES * cases / cases.sum()
    chances = random.beta(
        known[1] + _REGRESSION_CASES * expected, known[0] + _REGRESSION_CASES * (1 - expected)
    )

    # Of a kind of case that was never verified, the others say nothing.
    kind = np.zeros(len(patterns), np.intp)
    kind[place] = kinds_of_case(table)
    is_blind = np.bincount(kind, verified.sum(axis=0))[kind] == 0
    leans_positive = votes_of(table.layout, patterns).sum(axis=1) > 0
    anything = random.beta(_JEFFREYS, _JEFFREYS, (size, 2 * kind.max() + 2))
    return np.where(is_blind, anything[:, 2 * kind + leans_positive], chances)


def _levels(table: Counts, states: Array, weights: Array, axis: int) -> Array:
    """A variable's level in each state. A gap is filled at the rates of the state's class."""
    levels = table.layout.shape[axis]
    known = np.eye(levels + 1)[states[:, axis], :levels]
    classes = np.eye(2)[states[:, TRUTH]]
    by_class = (classes.T * weights) @ known + np.finfo(float).tiny
    rates = by_class / by_class.sum(axis=1, keepdims=True)
    return np.where(states[:, [axis]] == MISSING, classes @ rates, known)


def model_free_worlds(table: Counts, size: int, random: np.random.Generator) -> list[Mixture]:
    """Each state of a world is a class and a pattern. `table` is one simple sample."""
    layout = table.layout
    ratings = table.patterns.copy()
    ratings[:, TRUTH] = MISSING
    patterns, place = distinct_rows(ratings, layout.shape)
    cases = random.standard_gamma(np.bincount(place, table.values[0]), (size, len(patterns)))
    positive = _chances_of_positive(table, patterns, place, size, random)
    seen = np.hstack([cases * (1 - positive), cases * positive])
    states = np.vstack([patterns, patterns])
    states[:, TRUTH] = np.repeat([0, 1], len(patterns))

    unseen = random.standard_gamma(_UNSEEN_CASES, (size, 2))
    by_coin = [np.eye(2), *(np.full((2, levels), 1 / levels) for levels in layout.shape[1:])]

    def factor(axis: int, weights: Array) -> Factor:
        return Factor((axis,), np.vstack([_levels(table, states, weights, axis), by_coin[axis]]))

    # Worlds differ in the tables of variables with gaps only, and share the others.
    has_gaps = (states == MISSING).any(axis=0)
    shared = [factor(axis, seen[0]) for axis in range(len(layout.shape))]
    worlds = []
    for own, extra in zip(seen, unseen, strict=True):
        factors = (
            factor(axis, own) if gaps else shared[axis] for axis, gaps in enumerate(has_gaps)
        )
        weights = np.concatenate([own, extra])
        worlds.append(Mixture(layout, weights / weights.sum(), tuple(factors)))
    return worlds
