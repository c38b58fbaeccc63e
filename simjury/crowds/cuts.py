"""The cuts of a scale. As the cut rises, sensitivity can only fall and specificity only rise."""

from collections.abc import Sequence

import numpy as np

from simjury.core.estimands import estimands_of, sides_of
from simjury.core.tables import Array, Layout, Variable


def cuts_of(rater: Variable) -> list[str]:
    """The sensitivity and then the specificity at each cut, from the lowest up."""
    rates = "sensitivity", "specificity"
    return [f"{rate}[{rater.name}>={grade}]" for grade in rater.levels[1:] for rate in rates]


def cuts_behind(names: Sequence[str], layout: Layout) -> list[list[str]]:
    """All the cuts of each scale that these names are about, so that no limit depends on them."""
    if not any(variable.is_scale for variable in layout.variables):
        return []
    defined = estimands_of(layout)
    sides = (side for name in names for side in sides_of(name, defined) or [name])
    axes = dict.fromkeys(defined.places[side].axis for side in sides if side in defined.places)
    return [cuts_of(layout[axis]) for axis in axes if layout[axis].is_scale]


def tighten(scales: Sequence[list[str]], names: Sequence[str], fields: Array) -> None:
    """In place: a rate is at least a smaller one's lower limit, and at most a larger's upper."""
    place = {name: column for column, name in enumerate(names)} if scales else {}
    estimate, _, lower, upper = fields[:4]
    for cuts in scales:
        columns = np.array([place[cut] for cut in cuts])
        for rising in columns[::2][::-1], columns[1::2]:
            rising = rising[~np.isnan(lower[rising] + upper[rising])]
            falling = rising[::-1]
            lower[rising] = np.fmin(np.maximum.accumulate(lower[rising]), estimate[rising])
            upper[falling] = np.fmax(np.minimum.accumulate(upper[falling]), estimate[falling])
