"""What the verified cases show of the area under a scale's ROC curve."""

from functools import cached_property

import numpy as np

from simjury.core.tables import Array, share
from simjury.crowds.verified_intervals import Evidence, Side
from simjury.crowds.verified_margins import Margins
from simjury.crowds.verified_rows import Filled

_SPLITS = np.linspace(0, 1, 65)
"""The shares of the blind cases, from the lowest grade up, that are tried as positive."""


def _area_and_slopes(tables: Array) -> tuple[Array, Array]:
    """From (raters, grades, 2). The slopes are what one more case in each cell adds."""
    sizes = tables.sum(axis=1, keepdims=True)
    rates = share(tables, sizes)
    below = rates.cumsum(axis=1) - rates / 2
    wins = np.stack([1 - below[..., 1], below[..., 0]], axis=-1)
    area = (rates[..., 1] * wins[..., 1]).sum(axis=1)
    return area, share(wins - area[:, None, None], sizes)


def _at_worst(cases: Array, blind: Array) -> Array:
    """The tables with the least area, if the blind cases of each grade may have any truth."""
    worst, least = cases.copy(), np.full(len(cases), np.inf)
    lower_down = blind.cumsum(axis=1) - blind
    for split in _SPLITS if blind.any() else ():
        positive = np.clip(split * blind.sum(axis=1, keepdims=True) - lower_down, 0, blind)
        tables = cases + np.stack([blind - positive, positive], axis=-1)
        area, _ = _area_and_slopes(tables)
        worst[area < least] = tables[area < least]
        least = np.minimum(area, least)
    return worst


class Areas:
    """Of some raters who use one scale. `codes` is (raters, grades)."""

    def __init__(self, filled: Filled, margins: Margins, codes: Array) -> None:
        self._filled = filled
        self._margins = margins
        self._codes = codes
        self._area, self._slopes = _area_and_slopes((margins.cases + margins.blind)[codes])

    def _with_variance(self, codes: Array, tables: Array) -> tuple[Array, Array]:
        area, slopes = _area_and_slopes(tables)
        of_sampling = (slopes**2 * tables * self._margins.weight[codes]).sum(axis=2)
        of_errors = (slopes[..., 1] - slopes[..., 0]) ** 2 * self._margins.errors[codes, 1]
        return area, (of_sampling + of_errors).sum(axis=1)

    def _side(self, codes: Array) -> Side:
        """An area is taken to show no more than a proportion of the rarer class's cases would."""
        margins = self._margins
        worst = _at_worst(margins.cases[codes], margins.blind[codes].sum(axis=2))
        verified = margins.verified[codes]
        each_class = share(verified.sum(axis=1) ** 2, margins.verified_squares[codes].sum(axis=1))
        among_verified, _ = _area_and_slopes(verified)
        return Side(*self._with_variance(codes, worst), among_verified * each_class.min(axis=1))

    @cached_property
    def evidence(self) -> Evidence:
        codes = self._codes
        whole = (self._margins.cases + self._margins.blind)[codes]
        return Evidence(
            *self._with_variance(codes, whole), self._side(codes), self._side(codes[:, ::-1])
        )

    def pull_of(self, cases: Array) -> tuple[Array, Array]:
        own, verified = self._margins.part(self._filled, cases)
        pull = (self._slopes * own[self._codes]).sum(axis=(1, 2))
        return pull, verified[self._codes].sum(axis=(1, 2)) > 0

    def slopes(self, column: int) -> Array:
        slopes = np.zeros_like(self._margins.cases)
        slopes[self._codes[column]] = self._slopes[column]
        return slopes
