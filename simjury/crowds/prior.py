"""Pseudo-cases that draw each rater towards the others, most of all one who has few ratings."""

from typing import NamedTuple

import numpy as np

from simjury.core.estimands import estimands_of
from simjury.core.tables import Array, Layout, Variable
from simjury.crowds.kernel import TRACE

FIRST_STRENGTH = 4.0
_ONE_HALF = 0.5
_RIGHT = 0.7
"""The share of a rater's labels that are right, before any data."""
_HUNCH = 2.0
"""That counts for so many cases of each class."""


def hunch(rater: Variable, classes: int) -> Array:
    """(levels, classes): the chance of each rating, for a rater who is fairly good."""
    levels = len(rater.levels)
    if rater.is_scale:
        rising = np.arange(1, levels + 1) / (levels * (levels + 1) / 2)
        return np.column_stack([rising[::-1], rising])
    is_right = np.eye(levels, classes)
    return _RIGHT * is_right + (1 - _RIGHT) * (1 - is_right) / (levels - 1)


class Peers(NamedTuple):
    """Raters who have the same levels."""

    codes: Array
    """(raters, levels)"""
    hunch: Array


def peers_in(layout: Layout) -> list[Peers]:
    found = []
    for kind in estimands_of(layout).kinds:
        example = layout[kind.axes[0]]
        if example.role == "rater":
            codes = layout.first_codes[kind.axes, None] + np.arange(len(example.levels))
            found.append(Peers(codes, hunch(example, len(layout.classes))))
    return found


def typical_rates(margins: Array, peers: Peers, strength: float) -> Array:
    """(levels, classes), with each rater counting for no more than `strength` cases a class."""
    tables = margins[peers.codes]
    weights = strength / (tables.sum(axis=1) + strength)
    pooled = np.einsum("rlc,rc->lc", tables, weights) + _HUNCH * peers.hunch
    return pooled / pooled.sum(axis=0)


def pseudo_cases(margins: Array, all_peers: list[Peers], strength: float) -> Array:
    """Shaped like `margins`. A strength of zero is maximum likelihood."""
    if not strength:
        return np.full_like(margins, TRACE)
    prior = np.full_like(margins, _ONE_HALF)
    for peers in all_peers:
        prior[peers.codes] = strength * typical_rates(margins, peers, strength)
    return prior
