"""Single cases' chances of each class, from the verified cases that are like them."""

from dataclasses import replace

import numpy as np

from simjury.core.crowd import Crowd, as_crowd, crowd_of_table
from simjury.core.tables import Array, Counts
from simjury.crowds.passes import by_row
from simjury.crowds.verified_forecast import log_rates_of
from simjury.crowds.verified_rows import Filled
from simjury.inference.effective_cases import verified_weight
from simjury.inference.verified_cases import checked_chances

_KEY_LIMIT = 2**40
"""Sums of whole numbers below this are exact, in any order."""


def _also_listing(crowd: Crowd, further: Crowd) -> Crowd:
    """With further rows at the end, which have no cases."""

    def padded(values: Array) -> Array:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, len(further.known))])

    return replace(
        crowd,
        values=padded(crowd.values),
        squares=None if crowd.squares is None else padded(crowd.squares),
        clusters=None if crowd.clusters is None else padded(crowd.clusters),
        starts=np.append(crowd.starts, crowd.starts[-1] + further.starts[1:]),
        codes=np.append(crowd.codes, further.codes),
        known=np.append(crowd.known, further.known),
    )


def _same_ratings(crowd: Crowd) -> Array:
    """A number that rows share if they have the same entries."""
    keys = np.random.default_rng(0).integers(_KEY_LIMIT, size=(crowd.layout.first_codes[-1], 1))
    return np.unique(by_row(crowd, keys)[:, 0], return_inverse=True)[1]


def verified_class_chances(counts: Counts, cases: Counts) -> Array:
    """In the first table, for each pattern of `cases`: (patterns, classes).

    A verified case has its truth, and one of a kind with none verified has NaN.
    """
    own = crowd_of_table(counts)
    crowd = _also_listing(own, as_crowd(cases))
    filled = Filled.of(crowd, log_rates_of(own))
    worth = 1 / (verified_weight(crowd) * filled.clustering)
    verified = worth * crowd.values * filled.is_verified * filled.chances.T
    chances = checked_chances(filled.forecast.T, verified, filled.kind, _same_ratings(crowd)).T
    return np.where(filled.is_verified[:, None], filled.chances, chances)[len(own.known) :]
