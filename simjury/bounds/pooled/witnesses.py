"""The raters against whom all are judged.

A limit on every pair holds for any raters, so the choice affects only width. Good raters say the
most: it takes a far larger odds ratio to explain their agreement away.
"""

import numpy as np

from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, Array, Layout, Mask
from simjury.core.votes import votes_of
from simjury.crowds.fit import CrowdFit
from simjury.crowds.passes import by_axis

_FEWEST_A_CASE = 2
_FEWEST = 3
_NEARLY_AS_GOOD = 0.8
"""A share of the skill of the best, who are needed in any event."""


def vote_of_code(layout: Layout) -> Array:
    """A class; `MISSING` for an abstention, and for what is no rating."""
    votes = np.full(layout.first_codes[-1], MISSING)
    for kind in estimands_of(layout).kinds:
        example = layout[kind.axes[0]]
        if example.role == "rater":
            own = votes_of(example)
            codes = layout.first_codes[kind.axes, None] + np.arange(len(own))
            votes[codes] = np.where(own < len(layout.classes), own, MISSING)
    return votes


def is_right(layout: Layout) -> Mask:
    """(codes, classes)"""
    return vote_of_code(layout)[:, None] == np.arange(len(layout.classes))


def witnesses(fit: CrowdFit) -> Mask:
    """For each axis. Skill is the fitted accuracy, less that of the same labels at random."""
    layout = fit.layout
    raters = np.array(layout.raters)
    above_chance = (fit.rates - fit.rates @ fit.shares[:, None]) * is_right(layout)
    skill = by_axis(layout, above_chance @ fit.shares)[raters]
    a_case = by_axis(layout, fit.margins.sum(axis=1))[raters] / fit.margins[0].sum()
    skill[a_case == 0] = -np.inf

    best = np.argsort(-skill, kind="stable")[: np.count_nonzero(a_case)]
    needed = best[: max(np.searchsorted(a_case[best].cumsum(), _FEWEST_A_CASE) + 1, _FEWEST)]
    is_witness = np.zeros(len(layout.shape), bool)
    is_witness[raters[needed]] = True
    good = np.average(skill[needed], weights=a_case[needed])
    is_witness[raters[skill >= _NEARLY_AS_GOOD * good]] = True
    return is_witness
