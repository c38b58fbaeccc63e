"""The raters against whom all are judged.

Good raters say the most: it takes a far larger odds ratio to explain their agreement away. A limit
on every pair holds for any raters, but not for those picked because they happened to agree. So luck
must have next to no part in the choice.
"""

import numpy as np

from simjury.core.tables import MISSING, Array, Layout, Mask
from simjury.crowds.fit import CrowdFit
from simjury.crowds.passes import by_axis
from simjury.crowds.votes import vote_of_each_code

_FEWEST_A_CASE = 2
_FEWEST = 3
_NEARLY_AS_GOOD = 0.8
"""A share of the skill of the best, who are needed in any event."""
_FEW_CASES = 30
_FEW_RATERS = 50
"""Among so few, the luck of those who are picked is of the order of sampling error."""


def is_right(layout: Layout) -> Mask:
    """(codes, classes)"""
    return vote_of_each_code(layout) > 0


def vote_of_code(layout: Layout) -> Array:
    """A class; `MISSING` for an abstention, and for what is no rating."""
    votes = vote_of_each_code(layout)
    return np.where(votes.any(axis=1), votes.argmax(axis=1), MISSING)


def _skills(fit: CrowdFit, raters: Array, cases: Array) -> tuple[Array, Array]:
    """The fitted accuracy, less that of the same labels at random; and roughly its standard error.

    Raters with few cases are judged as one.
    """
    above_chance = (fit.rates - fit.rates @ fit.shares[:, None]) * is_right(fit.layout)
    skill = by_axis(fit.layout, above_chance @ fit.shares)[raters]
    if (is_light := cases < _FEW_CASES).any():
        skill[is_light] = np.average(skill[is_light], weights=cases[is_light])
        cases = np.where(is_light, cases[is_light].sum(), cases)
    variance = min((1 - fit.shares @ fit.shares) / 2, 1 / 4)
    return skill, np.sqrt(np.maximum(variance, 0) / cases)


def _benefit_of_the_doubt(raters: int) -> float:
    """In standard errors.

    At z, luck biases the pool by exp(-z² / 2), while its sampling error falls as 1 / √raters.
    """
    return np.sqrt(np.log(max(raters / _FEW_RATERS, 1)))


def witnesses(fit: CrowdFit) -> Mask:
    """For each axis: every rater who is not clearly worse than the best."""
    workloads = by_axis(fit.layout, fit.margins.sum(axis=1))
    raters = np.intersect1d(fit.layout.raters, np.flatnonzero(workloads))
    skill, error = _skills(fit, raters, workloads[raters])
    a_case = workloads[raters] / fit.margins[0].sum()

    best = np.argsort(-skill, kind="stable")
    needed = best[: max(np.searchsorted(a_case[best].cumsum(), _FEWEST_A_CASE) + 1, _FEWEST)]
    good = np.average(skill[needed], weights=a_case[needed])
    good_enough = min(_NEARLY_AS_GOOD * good, skill[needed].min())
    is_witness = np.zeros(len(workloads), bool)
    judged = int(np.count_nonzero(workloads[raters] >= _FEW_CASES))
    is_witness[raters] = skill + _benefit_of_the_doubt(judged) * error >= good_enough
    return is_witness
