"""How values repeat down columns of codes, which shows what a row is. A blank is -1."""

import numpy as np
import pandas as pd

from simjury.core.tables import Array

_REPEATS_BY_CHANCE = 10
"""Where so many are expected, none happens by a chance of exp(-10), in one of 20,000 columns."""


def combined(one: Array, other: Array) -> Array:
    """A code for each pair of codes, neither of which is blank."""
    return pd.factorize(one.astype(np.int64) * (int(other.max()) + 1) + other)[0]


def pairs_differ(one: Array, other: Array) -> bool:
    """Whether no two rows have the same pair of codes."""
    known = (one >= 0) & (other >= 0)
    return not known.any() or bool(combined(one[known], other[known]).max() + 1 == known.sum())


def _pairs_alike(codes: Array) -> float:
    sizes = np.bincount(codes[codes >= 0]).astype(float)
    return float((sizes * (sizes - 1)).sum() / 2)


def tells_apart(blocks: Array, codes: Array) -> bool:
    """Whether no code stands twice in a block of rows, where by chance many would."""
    all_pairs = max(len(codes) * (len(codes) - 1) / 2, 1)
    by_chance = _pairs_alike(blocks) * _pairs_alike(codes) / all_pairs
    return by_chance >= _REPEATS_BY_CHANCE and pairs_differ(blocks, codes)


def varies_within(blocks: Array, codes: Array) -> bool:
    """Whether some block of rows holds two different codes."""
    known = (blocks >= 0) & (codes >= 0)
    if not known.any():
        return False
    return bool(combined(blocks[known], codes[known]).max() + 1 > len(pd.unique(blocks[known])))


def same_partition(one: Array, other: Array) -> bool:
    return np.array_equal(pd.factorize(one)[0], pd.factorize(other)[0])
