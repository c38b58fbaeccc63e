"""How many verified cases would bring an interval within reach, for all of a crowd's at once.

A proportion p among m cases, of which the share r is verified, has the variance

    (p (1 - p) + E (1 / r - 1)) / m,

where E is the variance that is left in a case once its class is forecast from its ratings.
"""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from simjury.core.crowd import crowd_of_table, design_effect
from simjury.core.definitions import ANY_RATER
from simjury.core.margins import Parts, Proportions
from simjury.core.tables import Array, Counts, share
from simjury.crowds.passes import by_code
from simjury.crowds.shrunk import default_fit
from simjury.crowds.verified_rows import Filled
from simjury.estimation.verifying import DOUBTFUL_CASES, MOST_CASES
from simjury.validation.verified_needed import HALF_WIDTH, MISLEADING

_FEWEST_CASES = 5
_HALVINGS = 14
_VARIANCES_OF_AN_AREA = (0.12, 0.06)
"""An AUC is no proportion. These stand for p (1 - p) and E, by case of the rarer class."""
_A_FEW_CASES = 1.0
"""Of each outcome, so that a rater with few ratings does not seem never to err."""


class CrowdNeeds:
    def __init__(self, counts: Counts, level: float) -> None:
        crowd = crowd_of_table(counts)
        if crowd.has_verified_cases[0]:
            chances = Filled.of(crowd).forecast
        else:
            fitted = default_fit(crowd).chances
            chances = (1 - MISLEADING) * fitted + MISLEADING * (1 - fitted) / (fitted.shape[1] - 1)
        worth = crowd.values[0] / design_effect(crowd)
        self._layout = crowd.layout
        self._cases = float(crowd.n[0])
        self._z = NormalDist().inv_cdf(0.5 + level / 2)
        self._margins = by_code(crowd, chances, worth)
        self._doubts = by_code(crowd, chances * (1 - chances), worth)

    def _variances(self, wanted: Proportions) -> Array:
        """(3, proportions): p (1 - p), E and m."""
        cases = wanted.below(self._margins)
        rate = (wanted.above(self._margins) + _A_FEW_CASES) / (cases + 2 * _A_FEW_CASES)
        in_event, in_given = wanted.above(self._doubts), wanted.below(self._doubts)
        # Where all classes are given, as for an accuracy, doubt moves only the event.
        is_of_all_classes = wanted.gathered(
            (block.given == block.given[..., :1]).all(axis=(1, 2))[block.proportion]
            for block in wanted.blocks
        )
        of_a_class = (1 - rate) ** 2 * in_event + rate**2 * (in_given - in_event)
        left = np.where(is_of_all_classes, in_event, of_a_class)
        # The ratings that a mean pools share their case's class, and so its doubt.
        pooled = np.where(wanted.axes == ANY_RATER, cases / self._margins[0].sum(), 1)
        return np.array([rate * (1 - rate) / pooled, share(left, cases), cases / pooled])

    def _squared_half_widths(self, variances: Array, verified: Array) -> Array:
        """With more verified than there are cases, the study grows to that size."""
        whole, left, cases = variances
        cases = np.maximum(cases * np.maximum(verified / self._cases, 1), 1 / MOST_CASES)
        unverified_each = np.maximum(self._cases / verified - 1, 0)
        by_chance = self._z**2 * (whole + left * unverified_each) / cases
        return by_chance + (DOUBTFUL_CASES * unverified_each / cases) ** 2

    def for_reach(self, names: list[str], reach: float) -> Mapping[str, int]:
        parts = Parts(self._layout, names)
        of_an_area = [*_VARIANCES_OF_AN_AREA, self._margins[0].min()]
        variances = np.column_stack([self._variances(parts.proportions), of_an_area])
        first, second = variances[:, parts.first], variances[:, parts.second]

        low, high = (np.full(len(names), float(end)) for end in (_FEWEST_CASES, MOST_CASES))
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            squares = self._squared_half_widths(first, middle)
            squares[parts.is_difference] += self._squared_half_widths(
                second, middle[parts.is_difference]
            )
            is_enough = squares <= (HALF_WIDTH * reach) ** 2
            low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
        return dict(zip(names, np.ceil(high).astype(int).tolist(), strict=True))
