"""How much wider than the bounds the range is, if raters copy or skip likely errors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from simjury.bounds.limits import Copies
from simjury.validation.ladder import Ladder
from simjury.validation.records import Ends
from simjury.validation.skips import rates_of, widened


def with_rates(names: Sequence[str], skippers: Mapping[str, Sequence[str]]) -> list[str]:
    """These estimands, and those that are needed to widen them for skipped ratings."""
    rates = (rate for raters in skippers.values() for each in raters for rate in rates_of(each))
    return list(dict.fromkeys([*names, *rates]))


def if_copies(ladder: Ladder, names: Sequence[str], copies: Copies) -> dict[str, Ends]:
    """At the top rung, with no limit for these pairs. Only the ranges that grow are given."""
    if not copies:
        return {}
    names = [name for name in names if name not in ladder.settled]
    freed = Ladder(ladder.counts, replace(ladder.limits, copies=copies), ladder.level, {})
    held = ladder.at_the_top(names)
    widest = {
        name: (float(np.fmin(low, held[name][0])), float(np.fmax(high, held[name][1])))
        for name, (low, high) in freed.at_the_top(names).items()
    }
    return {name: ends for name, ends in widest.items() if ends != held[name]}


def if_skips(
    ladder: Ladder, names: Sequence[str], ends: Mapping[str, Ends], skipped: Mapping[str, float]
) -> dict[str, Ends]:
    """`ends` widened. `names` are those that read a rater who skipped."""
    layout, odds_ratio = ladder.counts.layout, ladder.limits.odds_ratio
    return {name: widened(name, ends, layout, skipped, odds_ratio) for name in names}
