"""The mix of cases that a generator starts from: one prevalence, or one for each group."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.options import Positive, Probability, Proportion
from simjury.core.tables import Array, Variable
from simjury.plugins.generator import Generator


class Population(Generator):
    prevalence: Proportion | None = Field(None, description="The share of positive (guilty) cases.")
    groups: dict[str, Probability] = Field({}, description="In its place, each group's prevalence.")
    group_shares: dict[str, Positive] = Field({}, description="Relative sizes; equal by default.")

    @model_validator(mode="after")
    def _one_mix(self) -> Self:
        if (self.prevalence is None) == (not self.groups):
            raise ValueError("give either prevalence or groups")
        if self.groups and not (
            2 <= len(self.groups) <= 100 and 0 < np.mean([*self.groups.values()]) < 1
        ):
            raise ValueError(
                "groups needs from 2 to 100 groups, with both kinds of case among them"
            )
        if self.group_shares and self.group_shares.keys() != self.groups.keys():
            raise ValueError("group_shares must name the same groups as groups")
        return self

    def strata(self) -> Array:
        """P(truth, group); without groups there is one."""
        prevalences = np.array([*self.groups.values()] if self.groups else [self.prevalence])
        sizes = np.array([self.group_shares.get(name, 1.0) for name in self.groups] or [1.0])
        return np.array([1 - prevalences, prevalences]) * sizes / sizes.sum()

    def group_variables(self) -> list[Variable]:
        return [Variable("group", "group", tuple(self.groups))] if self.groups else []
