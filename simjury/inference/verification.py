"""Kinds of case, within each of which the verified cases can be taken as a random sample."""

import math
from itertools import combinations

import numpy as np

from simjury.core.design_reading import SeenCases
from simjury.core.tables import MISSING, TRUTH, Array, Counts, share, sum_by

_SUSPICIOUS = 3.0
"""A split is made if its χ² passes this, plus twice the log of the number of splits tried.

That is laxer than the reading of a design: a false split costs width, but a missed one is a bias.
"""
_MOST_SPLITS = 6
_MOST_PAIRED_RATERS = 12
"""With more, a rule on just two of them is found only through each one's own rating."""


def _possible_reasons(table: Counts) -> Array:
    """What a study might have picked cases for: (reasons, patterns)."""
    layout = table.layout
    reasons = [
        table.patterns[:, axis] == level
        for axis in range(1, len(layout.shape))
        for level in range(MISSING, layout.shape[axis])
    ]
    ratings = table.patterns[:, layout.raters].T
    positive = ratings == 1
    negative = ratings == 0
    panels = [list(range(len(ratings)))]
    if len(ratings) <= _MOST_PAIRED_RATERS:
        panels += map(list, combinations(range(len(ratings)), 2))
    for panel in panels:
        any_positive = positive[panel].any(axis=0)
        reasons += [any_positive, any_positive & negative[panel].any(axis=0)]
    reasons.append(positive.sum(axis=0) > negative.sum(axis=0))

    # A reason and its opposite are one split.
    splits = {(each ^ each[0]).tobytes(): each for each in reasons if each.any() != each.all()}
    return np.array(list(splits.values()), bool).reshape(-1, len(table.patterns))


def _evidence(reasons: Array, kind: Array, cases: Array, verified: Array) -> Array:
    """Mantel and Haenszel's χ², within the kinds so far, that each reason bears on verification."""
    sizes = np.bincount(kind, cases)
    rate = np.bincount(kind, verified) / sizes
    holding = sum_by(kind, reasons * cases, len(sizes))
    excess = (reasons * verified).sum(axis=1) - (holding * rate).sum(axis=1)
    variance = (rate * (1 - rate) * holding * (1 - holding / sizes)).sum(axis=1)
    # Half a case corrects for continuity, without which one verified rarity would be a design.
    return share(np.maximum(np.abs(excess) - 0.5, 0) ** 2, variance)


def kinds_of_case(table: Counts) -> Array:
    """Each pattern's kind: the design that one table shows, split further on suspicion."""
    cases = table.values[0]
    verified = cases * (table.patterns[:, TRUTH] != MISSING)
    observed = (cases[:, None] * (table.patterns != MISSING)).sum(axis=0)
    variables = sorted(range(1, len(table.layout.shape)), key=lambda axis: -observed[axis])
    kind = SeenCases(table.layout, table.patterns, cases).explain(TRUTH, variables).state
    kind = np.unique(kind, return_inverse=True)[1]

    reasons = _possible_reasons(table)
    for _ in range(min(_MOST_SPLITS, len(reasons))):
        evidence = _evidence(reasons, kind, cases, verified)
        if evidence.max() < _SUSPICIOUS + 2 * math.log(len(reasons)):
            break
        kind = np.unique(2 * kind + reasons[evidence.argmax()], return_inverse=True)[1]
    return kind
