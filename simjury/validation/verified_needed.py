"""How many verified cases would bring an interval within reach of its estimate."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from simjury.core.distributions import Distribution, Factor
from simjury.core.tables import TRUTH, Counts
from simjury.estimation.plausible import design_effect, plausible_worlds
from simjury.estimation.verifying import cases_to_verify
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator

_WORLDS = 20
ENOUGH_IN = 0.8
"""The share of the worlds in which the number must be enough."""
HALF_WIDTH = 0.8
"""Of the reach. An interval's longer arm exceeds half its width, and varies between samples."""
MISLEADING = 0.05
"""Until some cases are verified, so many are taken to mislead every rater. A model that leaves
them out would promise that far fewer are enough."""


def _with_misleading_cases(joint: Distribution) -> Distribution:
    def misled(factor: Factor) -> Factor:
        if TRUTH not in factor.axes:
            return factor
        table = (1 - MISLEADING) * factor.table + MISLEADING * factor.table[:, ::-1]
        return replace(factor, table=table)

    return replace(joint.mixture, factors=tuple(map(misled, joint.mixture.factors)))


class VerifiedNeeded:
    def __init__(self, counts: Counts, estimator: Estimator, seed: int) -> None:
        self._counts = counts
        self._level = estimator.level
        is_partly_verified = counts.has_verified_cases[0]
        source = make_estimator("verified") if is_partly_verified else estimator
        self._effect = design_effect(counts, source)
        self._worlds = plausible_worlds(counts, source, _WORLDS, seed, effect=self._effect)
        if not is_partly_verified:
            self._worlds = list(map(_with_misleading_cases, self._worlds))

    def for_reach(self, names: list[str], reach: float) -> Mapping[str, int]:
        found = cases_to_verify(
            self._counts, self._worlds, names, HALF_WIDTH * reach, self._level, self._effect
        )
        return {
            name: math.ceil(np.quantile(each.by_world, ENOUGH_IN)) for name, each in found.items()
        }
