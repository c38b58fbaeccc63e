"""Exact distributions of the truth and the ratings: as one table, or as a mixture that needs none.

An estimand touches few variables, so its true value is exact in a distribution of any size.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simjury.core.tables import TRUTH, Array, Layout, Variable, check_size, margin, share


class Distribution(ABC):
    """Of the truth (axis 0) and a layout's variables."""

    layout: Layout
    probabilities: Array
    """The full table. A distribution that is too large for one raises `InputError`."""

    @abstractmethod
    def marginal(self, axes: Iterable[int]) -> Array:
        """The table of some axes, which come in ascending order."""

    @abstractmethod
    def select(self, part: Layout) -> Distribution:
        """With the variables that are not in `part` summed out."""

    @abstractmethod
    def extended(self, variable: Variable, given_truth: Array) -> Distribution:
        """With one more variable that depends on the truth alone: a row for each class."""

    @abstractmethod
    def with_independent_raters(self, evidence_first: bool = False) -> Distribution:
        """With the raters independent given the truth and the group, and their rates kept.

        Evidence ratings follow the verdicts as they did before. With `evidence_first` they are
        given instead, like the group.
        """

    @property
    @abstractmethod
    def mixture(self) -> Mixture:
        """The same distribution, in the form that can be sampled."""

    @property
    @abstractmethod
    def arrays(self) -> list[Array]:
        """All the numbers that define it."""

    def among(self, axes: Iterable[int]) -> Distribution:
        """Among the cases that have no gap on these axes. Only real cases have gaps."""
        return self

    def values_at_once(self, names: Sequence[str]) -> dict[str, float]:
        """Those of these estimands that it has a faster way to than one by one."""
        return {}

    def is_close_to(self, other: Distribution) -> bool:
        """Whether the two differ only by rounding."""
        shapes, others = ([array.shape for array in each.arrays] for each in (self, other))
        return shapes == others and all(
            np.abs(own - theirs).max() < 1e-14
            for own, theirs in zip(self.arrays, other.arrays, strict=True)
        )

    def _with(self, variable: Variable) -> Layout:
        while variable.name in self.layout.names:
            variable = replace(variable, name=f"{variable.name}_")
        return self.layout.with_variables((*self.layout.variables, variable))


@dataclass(frozen=True, eq=False)
class Joint(Distribution):
    """A distribution given as its full table."""

    layout: Layout
    probabilities: Array

    def marginal(self, axes: Iterable[int]) -> Array:
        return np.einsum(self.probabilities, range(self.probabilities.ndim), sorted(set(axes)))

    def select(self, part: Layout) -> Joint:
        table = margin(self.probabilities, self.layout.axes_of(part))
        return Joint(part, table.reshape(part.shape))

    def extended(self, variable: Variable, given_truth: Array) -> Joint:
        table = np.einsum("u...,uk->u...k", self.probabilities, given_truth)
        return Joint(self._with(variable), table)

    def with_independent_raters(self, evidence_first: bool = False) -> Joint:
        layout, table = self.layout, self.probabilities
        given = [TRUTH, *layout.groups, *(layout.evidence if evidence_first else ())]
        independent = strata = margin(table, given)
        for rater in layout.raters:
            independent = independent * share(margin(table, [*given, rater]), strata)
        if evidence_first or not layout.evidence:
            return Joint(layout, independent)
        verdicts = margin(table, [*given, *layout.raters])
        # After verdicts that never occur together, evidence follows the truth alone.
        without_verdicts = share(margin(table, [*given, *layout.evidence]), strata)
        evidence = np.where(verdicts > 0, share(table, verdicts), without_verdicts)
        return Joint(layout, independent * evidence)

    @cached_property
    def mixture(self) -> Mixture:
        whole = Factor(tuple(range(self.probabilities.ndim)), self.probabilities[None])
        return Mixture(self.layout, np.ones(1), (whole,))

    @property
    def arrays(self) -> list[Array]:
        return [self.probabilities]


@dataclass(frozen=True, eq=False)
class Factor:
    """The distribution of some variables in each state of a mixture."""

    axes: tuple[int, ...]
    """In ascending order."""
    table: Array
    """(states, *sizes of those axes)"""

    def keeping(self, axes: Iterable[int]) -> Factor:
        kept = tuple(sorted(set(axes) & set(self.axes)))
        summed = tuple(place for place, axis in enumerate(self.axes, 1) if axis not in kept)
        return Factor(kept, self.table.sum(axis=summed))

    def sample(self, random: np.random.Generator, states: Array) -> Array:
        """Levels for a case in each of these states: (cases, axes)."""
        cells = math.prod(self.table.shape[1:])
        ends = self.table.reshape(-1, cells).cumsum(axis=1)
        # One sorted array serves all states, since state s takes up the interval from s to s + 1.
        ends = share(ends, ends[:, -1:]) + np.arange(len(ends))[:, None]
        marks = np.minimum(states + random.random(len(states)), np.nextafter(states + 1, 0))
        drawn = np.searchsorted(ends.ravel(), marks, side="right") - states * cells
        return np.column_stack(np.unravel_index(drawn, self.table.shape[1:]))


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """Given a hidden state, such as the class, its factors are independent of each other.

    Every axis, the truth included, is in exactly one factor.
    """

    layout: Layout
    weights: Array
    """The chance of each state."""
    factors: tuple[Factor, ...]

    @property
    def probabilities(self) -> Array:  # type: ignore[override]
        return self.marginal(range(len(self.layout.shape)))

    @property
    def mixture(self) -> Mixture:
        return self

    @property
    def arrays(self) -> list[Array]:
        return [self.weights, *(factor.table for factor in self.factors)]

    def _factors_of(self, axes: Iterable[int]) -> list[Factor]:
        wanted = set(axes)
        return [factor.keeping(wanted) for factor in self.factors if wanted & set(factor.axes)]

    def marginal(self, axes: Iterable[int]) -> Array:
        factors = self._factors_of(axes)
        order = [axis for factor in factors for axis in factor.axes]
        shape = [self.layout.shape[axis] for axis in order]
        check_size(shape, "the full table")
        # The two halves meet in one product, so that no array has a full table for each state.
        halves = [self.weights[:, None], np.ones((len(self.weights), 1))]
        for place, factor in enumerate(factors):
            half = int(2 * place >= len(factors))
            cells = factor.table.reshape(len(self.weights), 1, -1)
            halves[half] = (halves[half][:, :, None] * cells).reshape(len(self.weights), -1)
        return (halves[0].T @ halves[1]).reshape(shape).transpose(np.argsort(order))

    def select(self, part: Layout) -> Mixture:
        axes = self.layout.axes_of(part)
        factors = (
            Factor(tuple(map(axes.index, factor.axes)), factor.table)
            for factor in self._factors_of(axes)
        )
        return Mixture(part, self.weights, tuple(factors))

    def given(self, axis: int, level: int) -> Mixture:
        """Among the cases that have this level."""
        (own,) = (factor for factor in self.factors if axis in factor.axes)
        levels: Array = np.indices(own.table.shape, sparse=True)[1 + own.axes.index(axis)]
        table = own.table * (levels == level)
        chance = margin(table, [0])
        weights = self.weights * chance.ravel()
        known = Factor(own.axes, share(table, chance))
        factors = tuple(known if factor is own else factor for factor in self.factors)
        return Mixture(self.layout, share(weights, weights.sum()), factors)

    def with_margin(self, axes: Sequence[int], wanted: Array) -> Mixture:
        """With this table of some ascending axes, and all else following from them as before."""
        touched = [factor for factor in self.factors if set(factor.axes) & set(axes)]
        merged = sorted(axis for factor in touched for axis in factor.axes)
        state = len(self.layout.shape)  # a label for einsum that no axis has
        operands: list[Any] = [share(wanted, self.marginal(axes)), list(axes)]
        for factor in touched:
            operands += [factor.table, [state, *factor.axes]]
        table = np.einsum(*operands, [state, *merged])
        totals = margin(table, [0])
        others = (factor for factor in self.factors if factor not in touched)
        factors = (Factor(tuple(merged), share(table, totals)), *others)
        return Mixture(self.layout, self.weights * totals.ravel(), factors)

    def extended(self, variable: Variable, given_truth: Array) -> Mixture:
        (own,) = (factor for factor in self.factors if TRUTH in factor.axes)
        table = np.einsum("su...,uk->su...k", own.table, given_truth)
        larger = Factor((*own.axes, len(self.layout.shape)), table)
        factors = tuple(larger if factor is own else factor for factor in self.factors)
        return Mixture(self._with(variable), self.weights, factors)

    def with_independent_raters(self, evidence_first: bool = False) -> Distribution:
        """Evidence is left out of account: a distribution that has any is given as a table."""
        if self.layout.evidence:
            return Joint(self.layout, self.probabilities).with_independent_raters(evidence_first)
        given = (TRUTH, *self.layout.groups)
        strata = self.marginal(given)
        factors = [Factor(given, np.eye(strata.size).reshape(-1, *strata.shape))]
        for rater in self.layout.raters:
            axes = sorted([*given, rater])
            table = np.moveaxis(self.marginal(axes), axes.index(rater), -1)
            factors.append(
                Factor((rater,), share(table, strata[..., None]).reshape(strata.size, -1))
            )
        return Mixture(self.layout, strata.ravel(), tuple(factors))

    def sample(self, random: np.random.Generator, cases: int) -> Array:
        """A row of levels for each case, with its truth first."""
        states = random.choice(len(self.weights), cases, p=self.weights / self.weights.sum())
        levels: Array = np.empty((cases, len(self.layout.shape)), np.int16, order="F")
        for factor in self.factors:
            levels[:, factor.axes] = factor.sample(random, states)
        return levels


def mixed(parts: Sequence[Mixture], shares: Iterable[float]) -> Mixture:
    """Mixtures whose factors have the same axes, as one."""
    weights = [share * part.weights for part, share in zip(parts, shares, strict=True)]
    factors = (
        Factor(alike[0].axes, np.concatenate([factor.table for factor in alike]))
        for alike in zip(*(part.factors for part in parts), strict=True)
    )
    return Mixture(parts[0].layout, np.concatenate(weights), tuple(factors))
