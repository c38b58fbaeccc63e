"""Kinds of case, within each of which the verified cases can be taken as a random sample."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import combinations

import numpy as np

from simjury.core.design_reading import SeenCases
from simjury.core.tables import MISSING, TRUTH, Array, Counts, share, sum_by
from simjury.inference.effective_cases import verified_worth

_SUSPICIOUS = 3.0
"""A split is made if its χ² passes this, plus twice the log of the number of splits tried.

That is laxer than the reading of a design: a false split costs width, but a missed one is a bias.
"""
_FALSE_ALARMS = 0.002
"""How often some kind of case may seem to be never verified, by luck."""
_MOST_SPLITS = 6
_MOST_PAIRED_RATERS = 12
"""With more, a rule on just two of them is found only through each one's own rating."""
_MOST_ENTRIES = 2**21
"""Of the reasons that are held as numbers at once."""


@cache
def _pairs(raters: int) -> Array:
    paired = raters if raters <= _MOST_PAIRED_RATERS else 0
    return np.array(list(combinations(range(paired), 2)), np.intp).reshape(-1, 2).T


def _possible_reasons(table: Counts) -> Array:
    """What a study might have picked cases for: (reasons, patterns)."""
    layout = table.layout
    columns = np.ascontiguousarray(table.patterns.T)
    found = [
        columns[axis] == np.arange(MISSING, layout.shape[axis], dtype=columns.dtype)[:, None]
        for axis in range(1, len(layout.shape))
    ]
    ratings = columns[list(layout.raters)]
    positive = ratings == 1
    negative = ratings == 0
    first, second = _pairs(len(ratings))
    either_positive = positive[first] | positive[second]
    found += [either_positive, either_positive & (negative[first] | negative[second])]

    positives = positive.sum(axis=0)
    negatives = negative.sum(axis=0)
    so_many = np.arange(len(ratings))[:, None]
    found += [
        positives > so_many,
        negatives > 0,
        np.minimum(positives, negatives) > so_many[: len(ratings) // 2],
        positives > negatives,
        positives + negatives > np.median(positives + negatives),
    ]
    # A rater who differs from the majority, whichever way its ties go.
    for says_positive in positives > negatives, positives >= negatives:
        found.append(np.where(says_positive, negative, positive))
    found.append((negative & (positives > negatives)) | (positive & (negatives > positives)))
    found.append((negative & (positives >= negatives)) | (positive & (negatives >= positives)))

    reasons = np.vstack(found)
    reasons ^= reasons[:, :1].copy()
    return reasons[distinct_splits(reasons)]


def distinct_splits(reasons: Array) -> list[int]:
    """One reason for each way that they divide the cases. A reason and its opposite are one."""
    packed = np.packbits(reasons ^ reasons[:, :1], axis=1)
    splits = {packed[row].tobytes(): int(row) for row in np.flatnonzero(packed.any(axis=1))}
    return list(splits.values())


def _holding(reasons: Array, kind: Array, cases: Array) -> Array:
    """(reasons, kinds): the cases of each kind of which each reason holds."""
    block = max(_MOST_ENTRIES // len(cases), 1)
    blocks = (reasons[start : start + block] for start in range(0, len(reasons), block))
    if not kind.any():
        return np.concatenate([each @ cases for each in blocks])[:, None]
    return np.vstack([sum_by(kind, each * cases, kind.max() + 1) for each in blocks])


def _evidence(reasons: Array, kind: Array, cases: Array, verified: Array) -> Array:
    """That each reason bears on verification, within the kinds so far: Mantel and Haenszel's χ²."""
    sizes = np.bincount(kind, cases)
    rate = share(np.bincount(kind, verified), sizes)
    holding = _holding(reasons, kind, cases)
    excess = _holding(reasons, np.zeros_like(kind), verified)[:, 0] - holding @ rate
    variance = (holding * (1 - share(holding, sizes))) @ (rate * (1 - rate))
    # Half a case corrects for continuity, without which one verified rarity would be a design.
    return share(np.maximum(np.abs(excess) - 0.5, 0) ** 2, variance)


def _likelihood_ratios(reasons: Array, cases: Array, verified: Array) -> Array:
    """The same among all cases, as L². It sees sooner than χ² that some are never verified."""
    one_kind = np.zeros(len(cases), np.intp)
    states = np.array([verified, cases - verified])
    holding = np.hstack([_holding(reasons, one_kind, state) for state in states])
    totals = states.sum(axis=1)
    found = np.array([holding, totals - holding])
    expected = found.sum(axis=2, keepdims=True) * totals / totals.sum()
    ratios = share(found, expected)
    return 2 * (found * np.log(np.where(ratios > 0, ratios, 1))).sum(axis=(0, 2))


def _renumbered(kind: Array) -> Array:
    return (np.cumsum(np.bincount(kind) > 0) - 1)[kind]


def _by_design(table: Counts, cases: Array) -> Array:
    """Each pattern's state under the rule of verification that the table shows."""
    observed = [cases @ (column != MISSING) for column in table.patterns.T]
    variables = sorted(range(1, len(observed)), key=lambda axis: -observed[axis])
    return SeenCases(table.layout, table.patterns, cases).explain(TRUTH, variables).state


def divided(kind: Array, reasons: Iterable[Array]) -> Array:
    """Each kind, split by whether each of the reasons holds."""
    for holds in reasons:
        kind = _renumbered(2 * kind + holds)
    return kind


def suspected(kind: Array, reasons: Array, cases: Array, verified: Array) -> list[int]:
    """The reasons that go with being verified, within the kinds so far: the clearest first."""
    found = []
    for _ in range(_MOST_SPLITS):
        evidence = _evidence(reasons, kind, cases, verified)
        if evidence.max() < _threshold(reasons):
            break
        found.append(int(evidence.argmax()))
        kind = divided(kind, reasons[found[-1:]])
    return found


def never_verified(reasons: Array, cases: Array, verified: Array) -> Array:
    """Whether each reason holds of no verified case, and of too many others for that to be luck.

    It takes twice as many for χ² to see that.
    """
    luck = np.exp(-(reasons @ cases) * verified.sum() / cases.sum())
    as_much_luck = (luck <= luck[:, None]) @ luck  # with any of the reasons
    return (reasons @ verified == 0) & (as_much_luck < _FALSE_ALARMS)


def _threshold(reasons: Array) -> float:
    return _SUSPICIOUS + 2 * math.log(len(reasons))


def _aic(kind: Array, cases: Array, verified: Array) -> float:
    """Of a rate of verification for each kind."""
    states = np.array([np.bincount(kind, each) for each in (verified, cases - verified)])
    rates = share(states, states.sum(axis=0))
    return 2 * (states.shape[1] - (states * np.log(np.where(rates > 0, rates, 1))).sum())


def kinds_of_case(table: Counts) -> Array:
    """Each pattern's kind, by splitting on suspicion: from the design read, if that does better."""
    cases = table.values[0] * verified_worth(table)
    verified = cases * (table.patterns[:, TRUTH] != MISSING)
    starts = [np.zeros(len(cases), np.intp)]
    reasons = _possible_reasons(table)
    if not len(reasons):
        return starts[0]

    # Reading a design is slow, and most tables give no cause to.
    if _likelihood_ratios(reasons, cases, verified).max() > _threshold(reasons) - _SUSPICIOUS:
        starts.insert(0, _renumbered(_by_design(table, cases)))
    kinds = (
        divided(start, reasons[suspected(start, reasons, cases, verified)]) for start in starts
    )
    return min(kinds, key=lambda kind: _aic(kind, cases, verified))
