"""Copies and skipped ratings, in data that are not a binary panel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simjury.bounds.limits import Copies
from simjury.core.crowd import Crowd, crowd_of_table
from simjury.core.margins import Parts
from simjury.core.tables import Array, Counts, share
from simjury.crowds.fit import default_fit
from simjury.crowds.passes import totals_of
from simjury.validation.ladder import Ladder
from simjury.validation.records import Ends
from simjury.validation.skips import raters_read

_SWAYS_THE_REST = 0.1
"""Copies who give a smaller share of the ratings put only their own figures in doubt."""


def _without_echoes(crowd: Crowd, source: Array, keep_last: bool) -> Crowd:
    """Of the raters who have one `source`, each case keeps only the first, or the last."""
    axis = crowd.axis_of_entry()
    suspects = np.flatnonzero(source[axis] > 0)
    meeting = crowd.row_of_entry()[suspects] * np.int64(len(source)) + source[axis[suspects]]
    order = np.lexsort([-axis[suspects] if keep_last else axis[suspects], meeting])
    is_kept = np.ones(len(axis), bool)
    is_kept[suspects[order][1:]] = np.diff(meeting[order]) > 0
    return crowd.with_entries(is_kept)


def if_copies(ladder: Ladder, names: Sequence[str], copies: Copies) -> dict[str, Ends]:
    """At the top rung, if copies who meet on a case count as one rating of it."""
    if not copies:
        return {}
    crowd = crowd_of_table(ladder.counts)
    layout = crowd.layout
    source = np.zeros(len(layout.shape), np.intp)
    for pair in reversed(copies):
        first, second = map(layout.axis, pair)
        source[[first, second]] = first
    raters = list(layout.raters)
    sways = crowd.workloads[source > 0].sum() >= _SWAYS_THE_REST * crowd.workloads[raters].sum()

    # A rater is bounded in the data in which it is the one that stays.
    by_who_stays: dict[bool, list[str]] = {False: [], True: []}
    for name in names:
        suspects = [axis for axis in raters_read(name, layout) if source[axis]]
        if name not in ladder.settled and (suspects or sways):
            by_who_stays[any(source[axis] != axis for axis in suspects)].append(name)

    found: dict[str, Ends] = {}
    for keep_last, own in by_who_stays.items():
        thinned = _without_echoes(crowd, source, keep_last)
        freed = Ladder(thinned, replace(ladder.limits, copies=()), ladder.level, {})
        found |= ladder.widened_to(freed, own)
    return found


def _moved_by_skips(counts: Counts, parts: Parts, skipped: Mapping[str, float]) -> Array:
    """For each proportion, the share of its cases that were skipped, if all skips fell on it."""
    layout, wanted = counts.layout, parts.proportions
    of_axis = np.zeros(len(layout.shape))
    of_axis[list(map(layout.axis, skipped))] = list(skipped.values())
    gaps = np.where(wanted.axes > 0, of_axis[wanted.axes], 0)
    margins = default_fit(crowd_of_table(counts)).margins
    rated = totals_of(layout, margins).sum(axis=1, keepdims=True)
    return share(gaps, gaps + (1 - gaps) * wanted.below(share(margins, rated)))


def if_skips(
    ladder: Ladder, names: Sequence[str], ends: Mapping[str, Ends], skipped: Mapping[str, float]
) -> dict[str, Ends]:
    """`ends` widened, if a proportion's odds differ up to the odds ratio where cases were skipped.

    `names` are those that read a rater who skipped.
    """
    if not names:
        return {}
    layout, odds_ratio = ladder.counts.layout, ladder.limits.odds_ratio
    parts = Parts(layout, names)
    moved = _moved_by_skips(ladder.counts, parts, skipped)
    low, high = np.transpose([ends[name] for name in names])

    def tilted(rate: Array, factor: float) -> Array:
        return share(factor * rate, 1 - rate + factor * rate)

    # The sides of a difference have no ends of their own here, so each may move all the way.
    reach = np.append(moved, 1.0)[parts.first]
    is_proportion = parts.is_answered & ~parts.is_difference
    down = np.where(is_proportion, low - tilted(low, 1 / odds_ratio), 1) * reach
    up = np.where(is_proportion, tilted(high, odds_ratio) - high, 1) * reach
    for arm in down, up:
        arm[parts.is_difference] += moved[parts.second]
    widened = np.clip([low - down, high + up], -1.0 * parts.is_difference, 1).T.tolist()
    return {name: (low, high) for name, (low, high) in zip(names, widened, strict=True)}
