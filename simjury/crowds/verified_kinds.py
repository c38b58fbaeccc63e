"""Kinds of case in a crowd, within each of which the verified ones are taken as a random sample."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import MISSING, TRUTH, Array, Mask, share
from simjury.crowds.verified_forecast import Opinions, busiest
from simjury.inference.forecast import thinned
from simjury.inference.verification import distinct_splits, divided, never_verified, suspected

Reason = Callable[[Opinions], Mask]
"""The rows that a study might have picked."""

_SAMPLE_ROWS = 10_000, 40_000
"""The least and the most rows in which reasons are sought: of the verified, and of the others."""
_ROWS_A_VERIFIED_ROW = 10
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


def _has_one_of(reasons: list[Reason], opinions: Opinions) -> Mask:
    return np.any([reason(opinions) for reason in reasons], axis=0)


def _is_among_strangers(checked: Array, opinions: Opinions) -> Mask:
    """Whether none of a row's raters has another verified case. `checked` has theirs, by code."""
    has_one, has_two = (opinions.having(np.flatnonzero(checked > few)) for few in (0, 1))
    return np.where(opinions.crowd.known == MISSING, has_one, has_two) == 0


def _strangers(crowd: Crowd) -> Reason:
    """It shows where only some batches of work are verified, and each batch has its own raters."""
    verified = crowd.keep(crowd.known != MISSING)
    if verified.squares is not None:
        verified = verified.resampled(share(verified.values**2, verified.squares))
    checked = verified.with_entries(~verified.is_repeat).workloads.round()
    checked[[TRUTH, *crowd.layout.groups]] = 0
    return partial(_is_among_strangers, checked[crowd.layout.axis_of_code])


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
    groups = np.flatnonzero(np.isin(layout.axis_of_code, layout.groups))
    yield from (partial(_has_any, code) for code in groups)


def _narrow_reasons(sample: Opinions) -> Iterator[Reason]:
    """Who rated a case, and single ratings."""
    crowd, layout = sample.crowd, sample.crowd.layout
    for label in range(len(layout.classes)):
        yield partial(_has_a_vote, label)
    for axis in busiest(crowd, _MOST_VARIABLES):
        yield partial(_has_any, np.arange(*layout.first_codes[axis : axis + 2]))
    for code in 1 + np.argsort(-crowd.tallies[1:], kind="stable")[:_MOST_CODES]:
        yield partial(_has_any, code)


def _sampled(crowd: Crowd, worth: float) -> Array:
    """What each row is worth in a sample of the verified rows and of the others; mostly zero."""
    has_cases = crowd.values[0] > 0
    is_verified = has_cases & (crowd.known != MISSING)
    most = int(np.clip(_ROWS_A_VERIFIED_ROW * is_verified.sum(), *_SAMPLE_ROWS))
    sampled = np.zeros(len(is_verified))
    noise = sampled_noise = 0.0
    for own in is_verified, has_cases & ~is_verified:
        rows, cases = thinned(worth * crowd.values[0] * own, most)
        sampled[rows] = cases
        noise += 1 / cases.sum()
        sampled_noise += 1 / (min(most, cases.sum()) if own.sum() > most else cases.sum())
    # The sample must not pass for as much evidence as the cases that it stands for.
    return sampled * noise / sampled_noise


def kinds_in(opinions: Opinions, worth: float) -> Array:
    """Each row's kind. Broad reasons are few, so they are tried first, on less evidence."""
    crowd = opinions.crowd
    is_verified = crowd.known != MISSING
    one_kind = np.zeros(len(is_verified), np.intp)
    if not (crowd.values[0] @ is_verified and crowd.values[0] @ ~is_verified):
        return one_kind

    cases = _sampled(crowd, worth)
    rows = np.flatnonzero(cases)
    sample = opinions.of_rows(rows)
    cases, verified = cases[rows], (cases * is_verified)[rows]
    kind = one_kind[rows]
    found: list[Reason] = []
    for reasons in [*_broad_reasons(sample), _strangers(crowd)], list(_narrow_reasons(sample)):
        holds = np.array([reason(sample) for reason in reasons])
        places = distinct_splits(holds)
        if not places:
            continue
        reasons, holds = [reasons[k] for k in places], holds[places]
        if (never := never_verified(holds, cases, verified)).any():
            found.append(partial(_has_one_of, list(compress(reasons, never))))
            kind = divided(kind, [found[-1](sample)])
        picked = suspected(kind, holds, cases, verified)
        found += [reasons[k] for k in picked]
        kind = divided(kind, holds[picked])
    return divided(one_kind, (reason(opinions) for reason in found))
