"""Estimands without their complements, so that nothing is computed twice."""

from collections.abc import Sequence

import numpy as np

from simjury.core.definitions import Estimand
from simjury.core.estimands import estimands_of
from simjury.core.tables import Array, Layout


class Distinct:
    """The estimands behind some names: specificity is only 1 - type I error.

    Each method maps the last axis of an array between the named estimands and the distinct ones.
    """

    def __init__(self, layout: Layout, names: Sequence[str]) -> None:
        asked = [estimands_of(layout)[name] for name in names]
        bases = [estimand.complement or estimand for estimand in asked]
        self.estimands: list[Estimand] = list({base.expression: base for base in bases}.values())
        self.expressions = [estimand.expression for estimand in self.estimands]
        places = {expression: place for place, expression in enumerate(self.expressions)}
        self._source = np.array([places[base.expression] for base in bases])
        self._flipped = np.array([estimand.complement is not None for estimand in asked])

    def gather(self, values: Array) -> Array:
        """From named to distinct, for what complements share, such as a standard error."""
        _, first_named = np.unique(self._source, return_index=True)
        return values[..., first_named]

    def spread(self, values: Array) -> Array:
        """From distinct to named, for what complements share."""
        return values[..., self._source]

    def points(self, values: Array) -> Array:
        """From distinct to named, for values of the estimands themselves."""
        spread = self.spread(values)
        return np.where(self._flipped, 1 - spread, spread)

    def ends(self, ends: Array) -> Array:
        """The same for (lower, upper) on the first axis, which a complement swaps."""
        points = self.points(ends)
        return np.where(self._flipped, points[::-1], points)
