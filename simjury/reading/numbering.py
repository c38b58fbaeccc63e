"""Number, count and look up millions of cells, by tables where hashing is slower."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simjury.core.tables import Array

_LONGEST_TABLE = 4
"""Times the cells. A longer table would cost more than hashing them."""
_AT_ONCE = 2**14
"""Cells. NumPy widens every index to 64 bits, and so few of those stay in the cache."""
_FEW = 2**13
"""Distinct values among the first `_AT_ONCE`. So few are quick to hash."""
_FEW_TO_COMPARE = 8
"""Codes. A pass over the cells for each is quicker than one `bincount`."""
_SCRAMBLER = 0x5851F42D4C957F2D
"""Any large odd number."""


def _parts(size: int) -> Iterator[slice]:
    return (slice(start, start + _AT_ONCE) for start in range(0, size, _AT_ONCE))


def looked_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, in half the time."""
    found = np.empty(len(codes), table.dtype)
    for part in _parts(len(codes)):
        table.take(codes[part], out=found[part], mode="wrap")
    return found


def counted(codes: Array, size: int) -> Array:
    """How often each code stands, with blanks last."""
    if size < _FEW_TO_COMPARE:
        return np.array([np.count_nonzero(codes == code) for code in (*range(size), -1)])
    counts = np.zeros(size + 1, np.int64)
    for part in _parts(len(codes)) if size < _AT_ONCE else [slice(None)]:
        counts += np.bincount(np.add(codes[part], 1, dtype=np.intp), minlength=size + 1)
    return np.roll(counts, -1)


def occurring(codes: Array, size: int) -> Array:
    """Whether each code stands anywhere."""
    is_there = np.zeros(size, bool)
    for part in _parts(len(codes)):
        is_there[codes[part].astype(np.intp, copy=False)] = True
    return is_there


def places_among(wanted: Array) -> Array:
    """Each wanted element's place, once the others are gone."""
    return np.cumsum(wanted, dtype=np.int32) - 1


def _hashed(integers: Array) -> tuple[Array, Array]:
    """Scrambled first, and then back again, since pandas's hashes of packed text collide."""
    scrambled = np.multiply(integers, _SCRAMBLER, dtype=np.uint64, casting="unsafe")
    codes, values = pd.factorize(scrambled, size_hint=min(len(integers), 4 * _FEW))
    return codes.astype(np.int32), (values * np.uint64(pow(_SCRAMBLER, -1, 2**64))).view(np.int64)


def numbered(integers: Array) -> tuple[Array, Array]:
    """Each cell's place among the distinct values, and those values, in no set order."""
    highest = int(integers.max(initial=0))
    if highest > _LONGEST_TABLE * len(integers) or integers.min(initial=0) < 0:
        return _hashed(integers)
    is_there = occurring(integers, highest + 1)
    if is_there.all():
        return integers.astype(np.int32), np.flatnonzero(is_there)
    return looked_up(places_among(is_there), integers), np.flatnonzero(is_there)


def _as_numbers(words: Array) -> Array:
    """A small number for each row of 64-bit words, the same only for the same words.

    Every two bytes are a digit, whose base is the number of values that stand there.
    """
    varying = [np.bitwise_or.reduce(word) ^ np.bitwise_and.reduce(word) for word in words.T]
    pairs = words.view(np.uint16)
    number, span = np.zeros(len(words), np.int64), 1
    for place in np.flatnonzero(np.array(varying).view(np.uint16)):
        is_there = occurring(pairs[:, place], 2**16)
        base, digits = int(is_there.sum()), places_among(is_there)
        if span * base >= 2**63:
            number, span = pd.factorize(number)[0], len(words)
        for part in _parts(len(words)):
            number[part] *= base
            number[part] += digits.take(pairs[part, place])
        span *= base
    return number


def numbered_bytes(cells: Array) -> tuple[Array, Array]:
    """As `numbered`, for text whose width is some 64-bit words. An empty cell's place is -1."""
    words = np.ascontiguousarray(cells).view(np.int64).reshape(len(cells), cells.itemsize // 8)
    is_new = np.ones(len(cells), bool)
    is_new[1:] = np.logical_or.reduce([word[1:] != word[:-1] for word in words.T])
    if 2 * np.count_nonzero(is_new) < len(cells):  # as the ids of a table sorted by case are
        starts = np.flatnonzero(is_new)
        codes, values = numbered_bytes(cells.take(starts))
        return np.repeat(codes, np.diff(starts, append=len(cells))), values

    if words.shape[1] == 1 and len(pd.unique(words[:_AT_ONCE, 0])) < _FEW:
        codes, distinct = _hashed(words[:, 0])
        values = distinct.view(cells.dtype)
    else:
        codes, distinct = numbered(_as_numbers(words))
        values = cells.take(_first_places(codes, len(distinct)))
    if (is_empty := values == b"").any():
        return looked_up(np.where(is_empty, -1, places_among(~is_empty)), codes), values[~is_empty]
    return codes, values


def _first_places(codes: Array, size: int) -> Array:
    first = np.full(size, -1, np.int32)
    for part in reversed(list(_parts(len(codes)))):
        own = codes[part][::-1].astype(np.intp)
        first[own] = np.arange(part.start + len(own) - 1, part.start - 1, -1, dtype=np.int32)
    return first


def first_rows(codes: Array) -> Array:
    """Where each code first stands, in the order of the rows. None is blank."""
    if (codes[1:] >= codes[:-1]).all():
        return np.flatnonzero(np.append(codes[:1] >= 0, codes[1:] != codes[:-1]))
    first = _first_places(codes, int(codes.max()) + 1)
    return np.sort(first[first >= 0])
