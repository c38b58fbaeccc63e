"""Forecast each case's truth from its ratings. Errors are measured later, so it may be wrong."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, share
from simjury.inference.effective_cases import squares_of, verified_weight, verified_worth

_CONSENSUS_ROUNDS = 10
_AGREEING, _DISAGREEING = 8.0, 2.0
"""Cases added to each rater's record, so that one who overlaps with few others still counts."""
_PRECISIONS = (0.3, 0.5, 1.0)
"""Of the normal priors on the constant, the consensus and the vote, which are believed at once."""
_OWN_PRECISION = 4.0
"""The same for each variable, which needs about 20 verified cases to get a weight of its own."""
_NEWTON_STEPS = 50
_SETTLED = 1e-6
_MOST_PATTERNS = 20_000
"""To learn from. More would not change a forecast."""
_MOST_ENTRIES = 2**21
"""Of the features that are held at once."""
_LEAST_LEFT = 1e-3
"""Of the information, once a case is held out of a row that has only a part of one."""
_SIGNS = np.array([-1.0, 1.0, 0.0])
"""Of a negative, a positive and a missing rating."""


class Forecast(NamedTuple):
    """Each pattern's chance of being positive."""

    fitted: Array
    held_out: Array
    """The same, but a verified case's is from the other cases alone."""


def _logistic(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2


def thinned(cases: Array, most: int) -> tuple[Array, Array]:
    """The patterns to learn from, and their cases: all, or those at even steps among the cases."""
    rows = np.flatnonzero(cases)
    if len(rows) <= most:
        return rows, cases[rows]
    step = cases.sum() / most
    hits = np.diff(np.cumsum(cases) // step, prepend=0)
    rows = np.flatnonzero(hits)
    return rows, step * hits[rows]


def _said(ratings: Array) -> Array:
    """A column for each rater's negatives, and then for each one's positives."""
    return np.hstack([ratings == 0, ratings == 1]).astype(float)


def _consensus(table: Counts) -> Callable[[Array], Array]:
    """From ratings to a rough latent class probability. It never looks at the truth."""
    rows, cases = thinned(table.values[0], _MOST_PATTERNS)
    ratings = table.patterns[rows][:, table.layout.raters]
    said = _said(ratings)
    rated = np.tile(ratings != MISSING, 2).astype(float)
    added = np.repeat([[_AGREEING, _DISAGREEING], [_DISAGREEING, _AGREEING]], len(ratings.T), 1)

    chance = ((ratings == 1).sum(axis=1) + 0.5) / ((ratings != MISSING).sum(axis=1) + 1)
    for _ in range(_CONSENSUS_ROUNDS):
        classes = cases * np.array([1 - chance, chance])
        rates = (classes @ said + added) / (classes @ rated + _AGREEING + _DISAGREEING)
        sizes = classes.sum(axis=1) + 1
        weights = np.log(rates[1] / rates[0])
        constant = np.log(sizes[1] / sizes[0])
        chance = _logistic(said @ weights + constant)
    return lambda ratings: _logistic(_said(ratings) @ weights + constant)


def votes_of(layout: Layout, patterns: Array) -> Array:
    """(patterns, raters): 1 for positive, -1 for negative and 0 for missing."""
    return _SIGNS[patterns[:, layout.raters]]


def _features(layout: Layout, consensus: Callable[[Array], Array], patterns: Array) -> Array:
    """(patterns, features): a constant, the consensus, the vote, and then each variable."""
    ratings = patterns[:, layout.raters]
    signs = votes_of(layout, patterns)
    vote = share(signs.sum(axis=1), np.sqrt((ratings != MISSING).sum(axis=1)))
    columns = [np.ones(len(patterns)), 2 * consensus(ratings) - 1, vote, signs]
    for axis in layout.evidence + layout.groups:
        columns.append(2.0 * (patterns[:, [axis]] == np.arange(layout.shape[axis])))
    return np.column_stack(columns)


def _fitted_slopes(features: Array, truth: Array, cases: Array) -> tuple[Array, Array]:
    """The slopes of a logistic ridge regression, and their covariance."""
    precision = np.full(features.shape[1], _OWN_PRECISION)
    precision[: len(_PRECISIONS)] = _PRECISIONS
    prior = np.diag(precision)
    weighted = features.T * cases
    slopes = np.zeros(len(precision))
    for _ in range(_NEWTON_STEPS):
        chance = _logistic(features @ slopes)
        information = (weighted * (chance * (1 - chance))) @ features + prior
        step = np.linalg.solve(information, weighted @ (truth - chance) - precision * slopes)
        slopes += step
        if np.abs(step).max() < _SETTLED:
            break
    return slopes, np.linalg.inv(information)


@dataclass(frozen=True, eq=False)
class Regression:
    """Of the truth on the other variables, among one table's verified cases."""

    patterns: Array
    """The table's."""
    features_of: Callable[[Array], Array]
    rows: Array
    """The patterns that it learns from."""
    features: Array
    cases: Array
    """What each row's cases are worth."""

    @classmethod
    def of(cls, table: Counts) -> Self:
        is_verified = table.patterns[:, TRUTH] != MISSING
        features_of = partial(_features, table.layout, _consensus(table))
        rows, cases = thinned(verified_worth(table) * table.values[0] * is_verified, _MOST_PATTERNS)
        return cls(table.patterns, features_of, rows, features_of(table.patterns[rows]), cases)

    def learnt_from(self, cases: float) -> Self:
        """As if so many cases were verified, in the same proportions."""
        return replace(self, cases=self.cases * cases / self.cases.sum())

    def _fit(self) -> tuple[Array, Array]:
        return _fitted_slopes(self.features, self.patterns[self.rows, TRUTH], self.cases)

    def drawn(self, patterns: Array, size: int, random: np.random.Generator) -> Array:
        """Chances of being positive, by Laplace's approximation: (size, patterns)."""
        slopes = random.multivariate_normal(*self._fit(), size, method="cholesky")
        return _logistic(slopes @ self.features_of(patterns).T)

    def forecast(self, one_case: Array | float) -> Forecast:
        """Of the table's patterns. `one_case` is how much of each row is held out."""
        slopes, covariance = self._fit()
        size = max(_MOST_ENTRIES // len(slopes), 1)
        blocks = np.split(self.patterns, range(size, len(self.patterns), size))
        log_odds = np.concatenate([self.features_of(block) @ slopes for block in blocks])
        fitted = _logistic(log_odds)

        # One Newton step takes a case back out of the fit.
        own = fitted[self.rows]
        error = self.patterns[self.rows, TRUTH] - own
        reach = one_case * ((self.features @ covariance) * self.features).sum(axis=1)
        log_odds[self.rows] -= reach * error / np.maximum(1 - reach * own * (1 - own), _LEAST_LEFT)
        return Forecast(fitted, _logistic(log_odds))


def forecast_of(table: Counts) -> Forecast:
    """By a logistic regression on the verified cases."""
    regression = Regression.of(table)
    weight = squares_of(table)[regression.rows] / table.values[0, regression.rows]
    return regression.forecast(np.minimum(weight / verified_weight(table), regression.cases))
