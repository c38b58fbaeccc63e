"""The mix of cases that a generator starts from: the classes' shares, overall or in each group."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.options import Positive, Probability, Proportion
from simjury.core.tables import Array, Variable
from simjury.plugins.generator import Generator
from simjury.worlds.raters import ABSTAIN, adding_to_one

MOST_CLASSES = 20
_MOST_GROUPS = 100
_SIDES = ("negative", "positive")


class Population(Generator):
    prevalence: Proportion | None = Field(None, description="The share of positive (guilty) cases.")
    groups: dict[str, Probability] = Field({}, description="In its place, each group's prevalence.")
    group_shares: dict[str, Positive] = Field({}, description="Relative sizes; equal by default.")

    @model_validator(mode="after")
    def _one_mix(self) -> Self:
        self._check_options()
        has_every_class = self._shares().any(axis=1).all()
        if self.groups and not (2 <= len(self.groups) <= _MOST_GROUPS and has_every_class):
            raise ValueError(
                f"groups needs from 2 to {_MOST_GROUPS} groups, with every kind of case among them"
            )
        if self.group_shares and self.group_shares.keys() != self.groups.keys():
            raise ValueError("group_shares must name the same groups as groups")
        return self

    def _check_options(self) -> None:
        if (self.prevalence is None) == (not self.groups):
            raise ValueError("give either prevalence or groups")

    def _shares(self) -> Array:
        """Of each class in each group; without groups there is one."""
        prevalences = np.array([*self.groups.values()] if self.groups else [self.prevalence])
        return np.array([1 - prevalences, prevalences])

    def strata(self) -> Array:
        """P(truth, group)"""
        sizes = np.array([self.group_shares.get(name, 1.0) for name in self.groups] or [1.0])
        return self._shares() * sizes / sizes.sum()

    def group_variables(self) -> list[Variable]:
        return [Variable("group", "group", tuple(self.groups))] if self.groups else []


class AnyClasses(Population):
    """A population that may have more than two classes."""

    classes: Annotated[int, Field(ge=2, le=MOST_CLASSES)] | dict[str, Proportion] | None = Field(
        None, description="In place of prevalence: each label's share, or a number of even classes."
    )
    groups: dict[str, Probability | dict[str, Probability]] = Field(  # type: ignore[assignment]
        {}, description="In place of either: each group's prevalence, or its share of each label."
    )

    def _check_options(self) -> None:
        if self.classes is None:
            super()._check_options()
        elif self.prevalence is not None or self.groups:
            raise ValueError("give only one of prevalence, classes and groups")
        if len({isinstance(own, dict) for own in self.groups.values()}) > 1:
            raise ValueError("give every group a prevalence, or every group its labels' shares")
        if not 2 <= len(self.labels) <= MOST_CLASSES or {ABSTAIN, ""} & set(self.labels):
            raise ValueError(
                f"there must be from 2 to {MOST_CLASSES} classes, none called {ABSTAIN!r} or ''"
            )

    @property
    def _tables(self) -> dict[str, dict[str, float]]:
        """The options that give labels their shares, by name."""
        options = {"classes": self.classes} | {f"groups.{g}": own for g, own in self.groups.items()}
        return {name: own for name, own in options.items() if isinstance(own, dict)}

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the classes. Of two, the second is the positive one."""
        if self._tables:
            return tuple(dict.fromkeys(label for own in self._tables.values() for label in own))
        return tuple(map(str, range(self.classes if isinstance(self.classes, int) else 2)))

    @property
    def class_keys(self) -> tuple[str, ...]:
        """What other options call the classes."""
        return self.labels if self._tables or len(self.labels) > 2 else _SIDES

    def _shares(self) -> Array:
        if isinstance(self.classes, int):
            return np.full((self.classes, 1), 1 / self.classes)
        if not self._tables:
            return super()._shares()
        tables = self._tables.items()
        return np.transpose([adding_to_one(own, self.labels, name) for name, own in tables])
