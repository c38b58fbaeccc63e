"""Exact probabilities of the truth and the ratings."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from simjury.core.tables import Array, Layout, Variable, margin, share


@dataclass(frozen=True, eq=False)
class Joint:
    """Exact probabilities of the truth (axis 0) and the observed variables."""

    layout: Layout
    probabilities: Array

    def select(self, part: Layout) -> Joint:
        """Sum out the variables that are not in `part`."""
        return Joint(
            part, margin(self.probabilities, self.layout.axes_of(part)).reshape(part.shape)
        )

    def extended(self, variable: Variable, given_truth: Array) -> Joint:
        """With one more variable that depends on the truth alone: a row for each class."""
        while variable.name in self.layout.names:
            variable = replace(variable, name=f"{variable.name}_")
        table = np.einsum("u...,uk->u...k", self.probabilities, given_truth)
        return Joint(Layout((*self.layout.variables, variable)), table)

    def with_independent_raters(self) -> Joint:
        """Raters made independent given the truth and the other variables, their rates kept."""
        given = [axis for axis in range(self.probabilities.ndim) if axis not in self.layout.raters]
        table = strata = margin(self.probabilities, given)
        for rater in self.layout.raters:
            table = table * share(margin(self.probabilities, [*given, rater]), strata)
        return Joint(self.layout, table)
