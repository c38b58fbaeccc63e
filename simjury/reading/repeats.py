"""How values repeat down columns of codes, which shows what a row is. A blank is -1."""

import numpy as np
import pandas as pd

from simjury.core.tables import Array
from simjury.reading.numbering import first_rows, looked_up, occurring

_REPEATS_BY_CHANCE = 10
"""Where so many are expected, none happens by a chance of exp(-10), in one of 20,000 columns."""


def combined(one: Array, other: Array) -> Array:
    """A code for each pair of codes, neither of which is blank."""
    return pd.factorize(one.astype(np.int64) * (int(other.max()) + 1) + other)[0]


def pairs_differ(one: Array, other: Array) -> bool:
    """Whether no two rows have the same pair of codes."""
    known = (one >= 0) & (other >= 0)
    if not known.all():
        one, other = one[known], other[known]
    return not len(one) or not len(later_and_first(one, other)[0])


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
    # A sort of 32-bit numbers, with as much of each code as fits, finds the blocks to look into.
    bits = 32 - max(int(blocks.max()).bit_length(), 1)
    pairs = np.left_shift(blocks, bits, dtype=np.uint32, casting="unsafe")
    pairs |= np.bitwise_and(codes, 2**bits - 1, dtype=np.uint32, casting="unsafe")
    pairs.sort()
    suspects = pairs[1:][pairs[1:] == pairs[:-1]] >> bits
    is_suspect = occurring(suspects, int(blocks.max()) + 1)
    rows = np.flatnonzero(looked_up(is_suspect, blocks) if len(suspects) else [])
    if not len(rows):
        return rows, rows
    pair = combined(blocks[rows], codes[rows])
    first = rows[first_rows(pair)][pair]
    return rows[rows != first], first[rows != first]
