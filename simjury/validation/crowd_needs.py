"""How many verified cases would bring an interval within reach, for all of a crowd's at once.

A proportion p among m cases, of which the share r is verified, has the variance

    (p (1 - p) + E (1 / r - 1)) / m,

where E is the variance that is left in a case once its class is forecast from its ratings.
"""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from simjury.core.crowd import Crowd, crowd_of_table, design_effect
from simjury.core.definitions import ANY_RATER
from simjury.core.margins import Parts, Proportions
from simjury.core.tables import Array, Counts, share
from simjury.crowds.passes import by_code, by_row
from simjury.crowds.shrunk import default_fit
from simjury.crowds.verified_rows import Filled
from simjury.crowds.verified_shares import cells_of
from simjury.estimation.verifying import DOUBTFUL_CASES, MOST_CASES
from simjury.validation.verified_needed import ENOUGH_IN, HALF_WIDTH, MISLEADING

_FEWEST_CASES = 5
_HALVINGS = 14
_VARIANCES_OF_AN_AREA = (0.12, 0.06)
"""An AUC is no proportion. These stand for p (1 - p) and E, by case of the rarer class."""
_A_FEW_CASES = 1.0
"""Of each outcome, so that a rater with few ratings does not seem never to err."""


def _wary_forecast(crowd: Crowd, worth: Array) -> Array:
    """(rows, classes), allowing for misleading cases that no verified one has shown yet."""
    if crowd.has_verified_cases[0]:
        filled = Filled.of(crowd)
        forecast, verified = filled.forecast, worth * filled.is_verified
        surprises = verified @ (filled.errors**2).sum(axis=1) / 2
        unseen = 1 + NormalDist().inv_cdf(ENOUGH_IN) * np.sqrt(1 + surprises)
        misleading = min(unseen / verified.sum(), 1 - 1 / forecast.shape[1])
    else:
        forecast, misleading = default_fit(crowd).chances, MISLEADING
    return (1 - misleading) * forecast + misleading * (1 - forecast) / (forecast.shape[1] - 1)


class CrowdNeeds:
    def __init__(self, counts: Counts, level: float) -> None:
        crowd = crowd_of_table(counts)
        worth = crowd.values[0] / design_effect(crowd)
        self._crowd, self._worth = crowd, worth
        self._chances = chances = _wary_forecast(crowd, worth)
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
        variances = np.array([rate * (1 - rate), share(left, cases), cases])
        for column in np.flatnonzero(wanted.axes == ANY_RATER).tolist():
            variances[:, column] = self._of_all_ratings(wanted, column, rate[column])
        return variances

    def _of_all_ratings(self, wanted: Proportions, column: int, rate: float) -> Array:
        """The same for a pooled share. A case's ratings rise and fall together: it goes by rows."""
        cells = cells_of(wanted, column, self._margins.shape)
        above, below = (by_row(self._crowd, own) for own in cells)
        cases = self._worth.sum()
        weights = self._worth[:, None] / cases * self._chances
        pulls = (above - rate * below) / (weights * below).sum()
        expected = (self._chances * pulls).sum(axis=1, keepdims=True)
        whole, left = ((weights * own**2).sum() for own in (pulls, pulls - expected))
        return np.array([whole, left, cases])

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
