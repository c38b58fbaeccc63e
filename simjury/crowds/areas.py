"""The area under each scale's ROC curve, from the sensitivity and specificity at its cuts."""

import math
from collections.abc import Sequence

import numpy as np

from simjury.core.estimands import estimands_of
from simjury.core.tables import Array, Layout
from simjury.crowds.cuts import cuts_of


def _area(sensitivity: Array, specificity: Array) -> float:
    return float(np.trapezoid(np.r_[1, sensitivity, 0], np.r_[0, specificity, 1]))


def _fields(of_cuts: Array) -> list[float]:
    """All of one class's rates are taken to err together, which makes the interval rather wide."""
    estimate, se, lower, upper = of_cuts
    sensitivity, specificity = estimate[::2], estimate[1::2]
    area = _area(sensitivity, specificity)

    def arm(moved: Array) -> float:
        by_class = _area(moved[::2], specificity), _area(sensitivity, moved[1::2])
        return math.hypot(*(each - area for each in by_class))

    return [
        area,
        arm(estimate + se),
        np.maximum(area - arm(lower), 0),
        np.minimum(area + arm(upper), 1),
    ]


def of_areas(layout: Layout, areas: Sequence[str], names: Sequence[str], fields: Array) -> Array:
    """(`FIELDS`, areas), from the `fields` of `names`, among which are all their cuts."""
    place = {name: column for column, name in enumerate(names)} if areas else {}
    raters = (layout[estimands_of(layout).places[area].axis] for area in areas)
    columns = ([place[cut] for cut in cuts_of(rater)] for rater in raters)
    return np.reshape([_fields(fields[:, own]) for own in columns], (-1, len(fields))).T
