"""Forecast each case's truth from its ratings. A forecast only sorts cases, so it may be wrong."""

from dataclasses import dataclass

import numpy as np

from simjury.core.tables import MISSING, TRUTH, Array, Counts, share

_FOLDS = 5
_CUTS = (0.25, 0.5, 0.75)
"""Forecasts are put in bands: surely negative, leaning either way, and surely positive."""
BANDS = len(_CUTS) + 1
_CONSENSUS_ROUNDS = 10
_SHRINKAGE = 20.0
"""In cases: about so many verified ones are needed before a single rating gets its own weight."""
_SLIGHT_SHRINKAGE = 0.3
"""The same for the mean and the consensus, which are believed at once."""


@dataclass(frozen=True)
class Parts:
    """A table's patterns, each divided among the bands that its cases fall in."""

    pattern: Array
    band: Array
    portion: Array
    """Of its pattern's cases."""


def _consensus(table: Counts) -> Array:
    """A rough latent class probability for each pattern. It never looks at the truth."""
    ratings = table.patterns[:, table.layout.raters]
    said = np.hstack([ratings == 0, ratings == 1]).astype(float)
    rated = np.tile(ratings != MISSING, 2).astype(float)
    chance = ((ratings == 1).sum(axis=1) + 0.5) / ((ratings != MISSING).sum(axis=1) + 1)
    for _ in range(_CONSENSUS_ROUNDS):
        classes = table.values[0] * np.array([1 - chance, chance])
        log_rates = np.log((classes @ said + 1) / (classes @ rated + 2))
        log_sizes = np.log(classes.sum(axis=1) + 1)
        log_odds = said @ (log_rates[1] - log_rates[0]) + log_sizes[1] - log_sizes[0]
        chance = (1 + np.tanh(log_odds / 2)) / 2
    return chance


def _features(table: Counts) -> Array:
    """(patterns, features): a constant, the consensus, and then each variable."""
    layout = table.layout
    columns = [np.ones(len(table.patterns)), 2 * _consensus(table) - 1]
    for axis in layout.raters:
        columns.append(np.array([-1, 1, 0])[table.patterns[:, axis]])
    for axis in layout.evidence + layout.groups:
        columns += [2 * (table.patterns[:, axis] == k) for k in range(layout.shape[axis])]
    return np.column_stack(columns)


def unsorted(table: Counts) -> Parts:
    """Every case in one band."""
    size = len(table.patterns)
    return Parts(np.arange(size), np.zeros(size, np.intp), np.ones(size))


def sorted_by_forecast(table: Counts, random: np.random.Generator) -> Parts:
    """By ridge regression on the verified cases, cross-fitted: no case's truth sets its own band.

    The unverified cases are shared evenly among the folds, so that each band's verified cases
    stand for its other ones.
    """
    cases = table.values[0]
    truth = table.patterns[:, TRUTH]
    verified = truth != MISSING
    whole_cases = cases if table.squares is None else share(cases**2, table.squares[0])
    whole_cases = np.maximum(np.round(whole_cases[verified]), 1).astype(np.int64)
    portions = np.full((_FOLDS, len(cases)), 1 / _FOLDS)
    dealt = random.multinomial(whole_cases, np.full(_FOLDS, 1 / _FOLDS))
    portions[:, verified] = dealt.T / whole_cases

    features = _features(table)
    shrinkage = np.full(features.shape[1], _SHRINKAGE)
    shrinkage[:2] = _SLIGHT_SHRINKAGE
    in_other_folds = (cases * (1 - portions))[:, verified]
    weighted = features[verified].T * in_other_folds[:, None]
    slopes = np.linalg.solve(
        weighted @ features[verified] + np.diag(shrinkage), weighted @ (truth[verified, None] - 0.5)
    )
    bands = np.digitize(0.5 + slopes[..., 0] @ features.T, _CUTS)

    by_band = np.array([(portions * (bands == band)).sum(axis=0) for band in range(BANDS)])
    band, pattern = np.nonzero(by_band)
    return Parts(pattern, band, by_band[band, pattern])
