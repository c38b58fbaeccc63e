"""Kinds of case in a crowd, within each of which the verified ones are taken as a random sample."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from simjury.core.tables import MISSING, Array, Mask, share
from simjury.crowds.verified_forecast import Opinions, busiest
from simjury.inference.forecast import thinned
from simjury.inference.verification import distinct_splits, divided, suspected

Reason = Callable[[Opinions], Mask]
"""The rows that a study might have picked."""

_MOST_ROWS = 10_000
"""Of the verified, and of the others, in which reasons are sought."""
_AGREEMENTS = (0.5, 0.65, 0.8, 0.999)
_CONFIDENCES = (0.7, 0.95)
_SIZES = (0.1, 0.5, 0.9)
"""Quantiles of the number of ratings, among the verified cases and among the others."""
_MOST_VARIABLES = 60
_MOST_CODES = 60


def _has_majority(label: int, opinions: Opinions) -> Mask:
    return opinions.majority == label


def _has_a_vote(label: int, opinions: Opinions) -> Mask:
    return opinions.votes[label] > 0


def _agrees_beyond(agreement: float, opinions: Opinions) -> Mask:
    return share(opinions.votes.max(axis=0), opinions.votes.sum(axis=0)) > agreement


def _is_surer_than(confidence: float, opinions: Opinions) -> Mask:
    return opinions.consensus.max(axis=0) > confidence


def _has_more_than(entries: float, opinions: Opinions) -> Mask:
    return opinions.crowd.sizes > entries


def _has_any(codes: Array | np.integer, opinions: Opinions) -> Mask:
    return opinions.having(codes) > 0


def _broad_reasons(sample: Opinions) -> Iterator[Reason]:
    """Those that concern a case's ratings as a whole, or its group."""
    crowd, layout = sample.crowd, sample.crowd.layout
    for label in range(len(layout.classes)):
        yield partial(_has_majority, label)
    yield from (partial(_agrees_beyond, agreement) for agreement in _AGREEMENTS)
    yield from (partial(_is_surer_than, confidence) for confidence in _CONFIDENCES)
    for own in crowd.known == MISSING, crowd.known != MISSING:
        for size in np.quantile(crowd.sizes[own], _SIZES, method="lower"):
            yield from (partial(_has_more_than, entries) for entries in (size - 1, size))
    for axis in layout.groups:
        yield from (partial(_has_any, code) for code in np.flatnonzero(layout.axis_of_code == axis))


def _narrow_reasons(sample: Opinions) -> Iterator[Reason]:
    """Who rated a case, and single ratings."""
    crowd, layout = sample.crowd, sample.crowd.layout
    for label in range(len(layout.classes)):
        yield partial(_has_a_vote, label)
    for axis in busiest(crowd, _MOST_VARIABLES):
        yield partial(_has_any, np.arange(*layout.first_codes[axis : axis + 2]))
    for code in 1 + np.argsort(-crowd.tallies[1:], kind="stable")[:_MOST_CODES]:
        yield partial(_has_any, code)


def kinds_in(opinions: Opinions, worth: float) -> Array:
    """Each row's kind. Broad reasons are few, so they are tried first, on less evidence."""
    crowd = opinions.crowd
    is_verified = crowd.known != MISSING
    one_kind = np.zeros(len(is_verified), np.intp)
    cases = np.zeros(len(is_verified))
    for own in is_verified, ~is_verified:
        rows, weights = thinned(worth * crowd.values[0] * own, _MOST_ROWS)
        if not len(rows):
            return one_kind
        cases[rows] = weights

    rows = np.flatnonzero(cases)
    sample = opinions.of_rows(rows)
    cases, verified = cases[rows], (cases * is_verified)[rows]
    kind = one_kind[rows]
    found: list[Reason] = []
    for source in _broad_reasons, _narrow_reasons:
        reasons = list(source(sample))
        holds = np.array([reason(sample) for reason in reasons])
        if places := distinct_splits(holds):
            picked = [places[k] for k in suspected(kind, holds[places], cases, verified)]
            kind = divided(kind, holds[picked])
            found += [reasons[k] for k in picked]
    return divided(one_kind, (reason(opinions) for reason in found))
