"""Single cases' chances of being positive, from the verified cases that are like them."""

import numpy as np

from simjury.core.tables import MISSING, TRUTH, Array, Counts, distinct_rows
from simjury.inference.effective_cases import verified_worth
from simjury.inference.forecast import forecast_of
from simjury.inference.verification import kinds_of_case
from simjury.inference.verified import table_alone

_CUTS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
"""Forecasts are checked in these bands."""
_TRUST = 5.0
"""A forecast counts for so many verified cases of each class."""
_TRACE = 1e-9


def _calibrated(chances: Array, group: Array, verified: Array) -> Array:
    """Each class is scaled by how many of a group's verified cases it has, over how many it should.

    `chances` and `verified` are (classes, patterns).
    """
    scaled = chances.copy()
    checked = verified.sum(axis=0)
    for own, cases in zip(scaled, verified, strict=True):
        expected = np.bincount(group, own * checked)
        own *= ((np.bincount(group, cases) + _TRUST) / (expected + _TRUST))[group]
    return scaled / scaled.sum(axis=0)


def checked_chances(forecast: Array, verified: Array, kind: Array, same_ratings: Array) -> Array:
    """A forecast, corrected by the verified cases; NaN for a kind that has none.

    `forecast`, `verified` and the result are (classes, patterns).
    """
    # Cases with the same ratings share a band, or holding out would sort them by their truth.
    checked = verified.sum(axis=0) + _TRACE
    typical = np.array([np.bincount(same_ratings, checked * own) for own in forecast])
    typical = typical / np.bincount(same_ratings, checked)
    likeliest = typical[1:].argmax(axis=0)  # but for the first class, so of two it is the positive
    band = likeliest * (len(_CUTS) + 1) + np.digitize(typical[1:].max(axis=0), _CUTS)

    chances = forecast
    for group in kind * (band.max() + 1) + band[same_ratings], same_ratings:
        chances = _calibrated(chances, group, verified)
    chances[:, np.bincount(kind, verified.sum(axis=0))[kind] == 0] = np.nan
    return chances


def _also_listing(table: Counts, further: Array) -> tuple[Counts, Array]:
    """With further patterns, which may have no cases, and their places."""
    patterns, places = distinct_rows(np.vstack([table.patterns, further]), table.layout.shape)
    own_places, further_places = np.split(places, [len(table.patterns)])
    return table.placed_among(patterns, own_places), further_places


def verified_case_probabilities(counts: Counts, patterns: Array) -> Array:
    """In the first table, each pattern's chance of being positive; NaN if its kind is unverified.

    With many verified cases of the same ratings, it is their share of positives.
    """
    table, place = _also_listing(table_alone(counts, 0), patterns)
    truth = table.patterns[:, TRUTH]
    verified = verified_worth(table) * table.values * (truth == np.arange(2)[:, None])
    kind = kinds_of_case(table)
    _, same_ratings = distinct_rows(table.patterns[:, 1:], table.layout.shape[1:])

    chance = forecast_of(table).held_out
    chances = checked_chances(np.array([1 - chance, chance]), verified, kind, same_ratings)
    return np.where(truth == MISSING, chances[1], truth)[place]
