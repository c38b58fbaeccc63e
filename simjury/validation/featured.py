"""Which estimands to judge, and which few of a crowd's stand for them all in a summary."""

from collections.abc import Sequence

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.estimands import choose, family
from simjury.core.estimates import Estimates
from simjury.core.tables import Counts, Layout
from simjury.plugins.estimator import Estimator
from simjury.validation.skips import raters_read

_OF_ANY_DATA = ("mean_accuracy", "accuracy", "auc", "sensitivity", "specificity")
_OF_A_PANEL = ("type_i_error", "type_ii_error", "false_discovery_rate")
_MOST_SHOWN_IN_FULL = 40
_MOST_ROWS_OF_RATERS = 9
_BUSIEST = 5
_ENOUGH_TO_RANK = 30
"""Ratings. The best and the worst of those with fewer are so by chance."""


def to_judge(estimator: Estimator, layout: Layout, wanted: Sequence[str] | None) -> list[str]:
    offered = estimator.offered(layout, wanted)
    if wanted:
        return choose(offered, wanted)
    families = {"prevalence" if len(layout.classes) == 2 else "class_share", *_OF_ANY_DATA}
    if not estimator.sees(layout).is_crowd:
        families.update(_OF_A_PANEL)
    return [name for name in offered if family(name) in families]


def _telling_raters(counts: Counts, result: Estimates) -> list[int]:
    """The busiest, the worst, the best, and then the next busiest."""
    layout, workloads = counts.layout, crowd_of_table(counts).workloads
    busy_first = sorted(layout.raters, key=lambda axis: -workloads[axis])
    ranked = [axis for axis in busy_first if workloads[axis] >= _ENOUGH_TO_RANK]
    accuracies = result.on([f"accuracy[{layout[axis].name}]" for axis in ranked])[0, 0]
    extremes = []
    if not np.isnan(accuracies).all():
        extremes = [ranked[np.nanargmin(accuracies)], ranked[np.nanargmax(accuracies)]]
    return list(dict.fromkeys([*busy_first[:1], *extremes, *busy_first[:_BUSIEST]]))


def featured(counts: Counts, result: Estimates, names: Sequence[str]) -> tuple[str, ...]:
    """Those of the whole crowd, and of a few raters. Nothing if all `names` can be shown."""
    if counts.layout.is_binary_panel or len(names) <= _MOST_SHOWN_IN_FULL:
        return ()
    by_rater: dict[int | None, list[str]] = {}
    for name in names:
        by_rater.setdefault(next(iter(raters_read(name, counts.layout)), None), []).append(name)
    of_the_crowd = by_rater.pop(None, [])[:_MOST_SHOWN_IN_FULL]
    raters = [axis for axis in _telling_raters(counts, result) if axis in by_rater] or by_rater
    of_raters = [name for axis in raters for name in by_rater[axis]]
    return (*of_the_crowd, *of_raters[:_MOST_ROWS_OF_RATERS])
