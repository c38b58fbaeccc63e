"""How values repeat down columns of codes, which shows what a row is. A blank is -1."""

import numpy as np
import pandas as pd

from simjury.core.tables import Array

_REPEATS_BY_CHANCE = 10
"""Where so many are expected, none happens by a chance of exp(-10), in one of 20,000 columns."""


def _pairs(one: Array, other: Array) -> tuple[Array, int]:
    """A number for each pair of codes, and what `one` was multiplied by."""
    width = int(other.max()) + 1
    pairs: Array = one.astype(np.int32 if (int(one.max()) + 1) * width < 2**31 else np.int64)
    pairs *= width
    pairs += other
    return pairs, width


def combined(one: Array, other: Array) -> Array:
    """A code for each pair of codes, neither of which is blank."""
    return pd.factorize(_pairs(one, other)[0])[0]


def pairs_differ(one: Array, other: Array) -> bool:
    """Whether no two rows have the same pair of codes."""
    if not (known := (one >= 0) & (other >= 0)).any():
        return True
    pairs, _ = _pairs(one, other) if known.all() else _pairs(one[known], other[known])
    pairs.sort()
    return not (pairs[1:] == pairs[:-1]).any()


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


def later_and_first(blocks: Array, codes: Array) -> tuple[Array, Array]:
    """The rows whose pair of codes, neither blank, an earlier row has; and that row for each."""
    pairs, width = _pairs(blocks, codes)
    pairs.sort()  # far quicker than finding the order, which only blocks with repeats need
    has_repeats = np.zeros(blocks.max() + 1, bool)
    has_repeats[pairs[1:][pairs[1:] == pairs[:-1]] // width] = True
    rows = np.flatnonzero(has_repeats[blocks] if has_repeats.any() else [])
    if not len(rows):
        return rows, rows
    pair = combined(blocks[rows], codes[rows])
    first = rows[first_rows(pair)][pair]
    return rows[rows != first], first[rows != first]


def first_rows(codes: Array) -> Array:
    """Where each code first stands, if they are numbered in that order."""
    highest = np.maximum.accumulate(codes)
    return np.flatnonzero(np.append(codes[:1] >= 0, highest[1:] > highest[:-1]))
