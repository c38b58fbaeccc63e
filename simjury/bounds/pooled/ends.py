"""The bounds of any names that margins can answer."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from simjury.bounds.limits import Bounds, Copies, Limits
from simjury.bounds.pooled.areas import area_ends, rates_at_cuts
from simjury.bounds.pooled.classes import candidates_of, room_at
from simjury.bounds.pooled.copies import Echoes
from simjury.bounds.pooled.differences import of_names, within_disagreement
from simjury.bounds.pooled.proportions import Relabelling
from simjury.bounds.pooled.raters import standing_of
from simjury.bounds.pooled.votes import Votes, votes_in
from simjury.core.crowd import crowd_of_table, remembered
from simjury.core.estimands import estimands_of
from simjury.core.margins import Parts, areas_in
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
def _remembered(counts: Counts) -> dict[tuple[Copies, bool, float], _Evidence | None]:
    return {}


def _evidence(counts: Counts, z: float, copies: Copies, keep_last: bool) -> _Evidence | None:
    """Of the first table, with only the first or the last of any copies who meet."""
    known = _remembered(counts)
    if (key := (copies, keep_last, z)) not in known:
        crowd = crowd_of_table(counts)
        if copies:
            crowd = Echoes.of(counts.layout, copies).thinned(crowd, keep_last)
        votes = votes_in(crowd)
        known[key] = _Evidence(votes, z) if votes else None
    return known[key]


@lru_cache(maxsize=4)
def _parts(layout: Layout, names: tuple[str, ...]) -> tuple[Parts, Array]:
    """And every possible value of each name, (2, names)."""
    return Parts(layout, names, areas_in(layout)), estimands_of(layout).limits(names)


def _proportion_ends(counts: Counts, parts: Parts, limits: Limits, z: float) -> Array:
    """(2, 2, proportions), and NaN if the data reject the limits."""

    def ends_of(copies: Copies = (), keep_last: bool = False) -> Array:
        shape = 2, 2, len(parts.proportions.names)
        evidence = _evidence(counts, z, copies, keep_last)
        if evidence is None:
            return np.broadcast_to([[0.0], [1.0]], shape)
        relabelling = evidence.relabelling(limits.odds_ratio)
        return relabelling.ends(parts.proportions, z) if relabelling else np.full(shape, np.nan)

    held = ends_of()
    if not limits.copies:
        return held

    # A rater is bounded in the data in which it is the one that stays.
    echoes, axes = Echoes.of(counts.layout, limits.copies), parts.proportions.axes
    freed = ends_of(limits.copies)
    if (follows := echoes.follows(axes)).any():
        freed = np.where(follows, ends_of(limits.copies, keep_last=True), freed)
    widest = np.stack([np.fmin(held, freed)[:, 0], np.fmax(held, freed)[:, 1]], axis=1)
    is_in_doubt = echoes.bear_on(crowd_of_table(counts), axes) | np.isnan(held).any()
    return np.where(is_in_doubt, widest, held)


def _area_ends(counts: Counts, areas: list[str], limits: Limits, z: float) -> Array:
    """(2, 2, areas)"""
    if not areas:
        return np.empty((2, 2, 0))
    layout = counts.layout
    places = estimands_of(layout).places
    rates = [rates_at_cuts(layout[places[area].axis]) for area in areas]
    parts, _ = _parts(layout, tuple(chain(*rates)))
    ends = _proportion_ends(counts, parts, limits, z)
    by_area = np.split(ends, np.cumsum(list(map(len, rates)))[:-1], axis=-1)
    return np.stack(list(map(area_ends, by_area)), axis=-1)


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
        ends = np.append(ends, _area_ends(counts, parts.further, own, z), axis=-1)
        if np.isnan(ends).any():
            found.append(Bounds(*np.full_like(possible, np.nan)))
        else:
            answers = np.clip(of_names(parts, ends), *possible)
            found.append(Bounds(*np.where(parts.is_answered, answers, possible)))
    return found
