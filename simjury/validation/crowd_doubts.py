"""Copies and skipped ratings, in data that are not a binary panel."""

from collections.abc import Mapping, Sequence

import numpy as np

from simjury.bounds.limits import Copies
from simjury.core.crowd import crowd_of_table
from simjury.core.estimands import estimands_of
from simjury.core.margins import Parts
from simjury.core.tables import Array, Counts, share
from simjury.crowds.passes import totals_of
from simjury.crowds.shrunk import default_fit
from simjury.estimation.copies import SUSPECT_KAPPA, possible_copies
from simjury.inference.agreement import agreement
from simjury.validation.ladder import Ladder
from simjury.validation.records import Ends
from simjury.validation.skips import raters_read


def copies_in(counts: Counts) -> Copies:
    """A whole crowd may have one source, though no two of it meet often enough to show that."""
    layout = counts.layout
    if layout.is_crowd and agreement(counts).kappa >= SUSPECT_KAPPA:
        first, *others = (layout[axis].name for axis in layout.raters)
        return tuple((first, other) for other in others)
    return possible_copies(counts)


def _skipped_parts(
    counts: Counts, names: Sequence[str], parts: Parts, skipped: Mapping[str, float]
) -> Array:
    """The share of each one's cases that were skipped, if all skips fell on them.

    A difference has the sum of its sides', and an AUC that of its two classes'.
    """
    layout, wanted = counts.layout, parts.proportions
    gaps = np.zeros(len(layout.shape))
    gaps[list(map(layout.axis, skipped))] = list(skipped.values())
    margins = default_fit(crowd_of_table(counts)).margins
    shares = share(margins, totals_of(layout, margins).sum(axis=1, keepdims=True))

    def part_of(given: Array, gap: Array) -> Array:
        return share(gap, gap + (1 - gap) * given)

    of_proportions = part_of(wanted.below(shares), np.where(wanted.axes > 0, gaps[wanted.axes], 0))
    found = np.append(of_proportions, 0.0)[parts.first]
    found[parts.is_difference] += of_proportions[parts.second]
    for column in np.flatnonzero(~parts.is_answered).tolist():
        found[column] = part_of(shares[0], gaps[raters_read(names[column], layout), None]).sum()
    return found


def if_skips(
    ladder: Ladder, names: Sequence[str], ends: Mapping[str, Ends], skipped: Mapping[str, float]
) -> dict[str, Ends]:
    """`ends` widened, if a proportion's odds differ up to the odds ratio where cases were skipped.

    `names` are those that read a rater who skipped. What is no proportion may differ by any amount.
    """
    if not names:
        return {}
    layout, odds_ratio = ladder.counts.layout, ladder.limits.odds_ratio
    parts = Parts(layout, names)
    is_proportion = parts.is_answered & ~parts.is_difference
    own = np.transpose([ends[name] for name in names])
    factors = np.array([[1 / odds_ratio], [odds_ratio]])
    where_skipped = share(factors * own, 1 - own + factors * own)
    moves = np.where(is_proportion, where_skipped - own, [[-1], [1]])
    widened = own + moves * _skipped_parts(ladder.counts, names, parts, skipped)
    catalogue = estimands_of(layout)
    least = [
        0 if is_plain else catalogue[name].low
        for name, is_plain in zip(names, is_proportion, strict=True)
    ]
    lows, highs = np.clip(widened, least, 1).tolist()
    return dict(zip(names, zip(lows, highs, strict=True), strict=True))
