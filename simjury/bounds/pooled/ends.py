"""The bounds of any names that margins can answer."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from simjury.bounds.limits import Bounds, Copies, Limits
from simjury.bounds.pooled.classes import candidates_of, room_at
from simjury.bounds.pooled.differences import of_names, within_disagreement
from simjury.bounds.pooled.proportions import Relabelling
from simjury.bounds.pooled.raters import standing_of
from simjury.bounds.pooled.votes import Votes, votes_in
from simjury.core.crowd import crowd_of_table, remembered
from simjury.core.estimands import estimands_of
from simjury.core.margins import Parts
from simjury.core.tables import Array, Counts, Layout
from simjury.inference.proportions import critical_value

_LEEWAY = 0.5
"""How far a sample's odds ratio may pass the limit, as a share of the critical value.

It is only a share, since each estimand's own sampling error is added in full.
"""
_REJECTED_BEYOND = 4.0
"""Standard errors."""
_LARGER = np.geomspace(1, 10_000, 60)


class _Evidence:
    """All that some ratings show, at any limit."""

    def __init__(self, votes: Votes, z: float) -> None:
        self.votes, self.z = votes, z
        self.standing = standing_of(votes, z)
        self.candidates = [candidates_of(votes, true) for true in range(len(votes.named))]

    def relabelling(self, odds_ratio: float) -> Relabelling | None:
        """None if the data reject the limit."""
        room_for = partial(room_at, self.votes, self.candidates)
        room = room_for(odds_ratio, _LEEWAY * self.z)
        if room is None and room_for(odds_ratio, _REJECTED_BEYOND) is None:
            return None
        # A sample can pass the limit by chance. It then gets the least limit that it keeps.
        for larger in _LARGER[odds_ratio < _LARGER].tolist():
            room = room or room_for(larger, _LEEWAY * self.z)
        return Relabelling(self.votes, self.standing, room, odds_ratio) if room else None


@remembered
def _remembered(counts: Counts) -> dict[tuple[frozenset[int], float], _Evidence | None]:
    return {}


def _evidence(counts: Counts, left_out: frozenset[int], z: float) -> _Evidence | None:
    """Of the first table, without the ratings on some axes."""
    known = _remembered(counts)
    if (left_out, z) not in known:
        crowd = crowd_of_table(counts)
        if left_out:
            crowd = crowd.with_entries(~np.isin(crowd.axis_of_entry(), list(left_out)))
        votes = votes_in(crowd)
        known[left_out, z] = _Evidence(votes, z) if votes else None
    return known[left_out, z]


def _without_copies(layout: Layout, copies: Copies) -> Iterator[frozenset[int]]:
    """Raters to leave out so that no copied pair remains. Each is kept in at least one choice."""
    partners: dict[int, set[int]] = {}
    for pair in copies:
        first, second = map(layout.axis, pair)
        partners.setdefault(first, set()).add(second)
        partners.setdefault(second, set()).add(first)
    waiting = sorted(partners)
    while waiting:
        left_out: set[int] = set()
        for axis in [*waiting, *partners]:
            if axis not in left_out:
                left_out |= partners[axis]
        yield frozenset(left_out)
        waiting = [axis for axis in waiting if axis in left_out]


@lru_cache(maxsize=4)
def _parts(layout: Layout, names: tuple[str, ...]) -> tuple[Parts, Array]:
    """And every possible value of each name, (2, names)."""
    parts = Parts(layout, names)
    possible = np.array([np.where(parts.is_difference, -1.0, 0.0), np.ones(len(names))])
    for column in np.flatnonzero(~parts.is_answered).tolist():
        estimand = estimands_of(layout)[names[column]]
        possible[:, column] = estimand.low, estimand.high
    return parts, possible


def _proportion_ends(counts: Counts, parts: Parts, limits: Limits, z: float) -> Array:
    """(2, 2, proportions), and NaN if the data reject the limits."""

    def without(left_out: frozenset[int]) -> Array:
        shape = 2, 2, len(parts.proportions.names)
        evidence = _evidence(counts, left_out, z)
        if evidence is None:
            return np.broadcast_to([[0.0], [1.0]], shape)
        relabelling = evidence.relabelling(limits.odds_ratio)
        return relabelling.ends(parts.proportions, z) if relabelling else np.full(shape, np.nan)

    held = without(frozenset())
    if not limits.copies:
        return held
    # Each choice of raters gives bounds that hold, and freeing a pair can only widen them.
    choices = np.array([without(own) for own in _without_copies(counts.layout, limits.copies)])
    lower, upper = choices[:, :, 0].max(axis=0), choices[:, :, 1].min(axis=0)
    lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    is_rejected = np.isnan(held).any()
    if not is_rejected:
        lower, upper = np.fmin(lower, held[:, 0]), np.fmax(upper, held[:, 1])
    return np.stack([lower, upper], axis=1)


def pooled_bounds(
    counts: Counts, names: Sequence[str], limits: Sequence[Limits], level: float
) -> list[Bounds]:
    """Of the first table, under each of the limits, with sampling error."""
    parts, possible = _parts(counts.layout, tuple(names))
    z = critical_value(level, counts)
    possible = within_disagreement(counts, parts, possible, z)
    found = []
    for own in limits:
        ends = _proportion_ends(counts, parts, own, z)
        if np.isnan(ends).any():
            found.append(Bounds(*np.full_like(possible, np.nan)))
        else:
            answers = np.clip(of_names(parts, ends), *possible)
            found.append(Bounds(*np.where(parts.is_answered, answers, possible)))
    return found
