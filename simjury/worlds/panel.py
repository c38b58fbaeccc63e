"""Any number of raters and classes, with pairwise dependence.

Within a class, dependence links one yes-or-no event of each rater, its *mark*: that it votes for
the class or, in the first class, that it does not. For a binary rater that is a positive rating.
Given its mark, a rater picks among the levels that are left independently of the others.
"""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from simjury.core.distributions import Distribution, Factor, Joint, Mixture, mixed
from simjury.core.errors import Impossible, InputError
from simjury.core.options import OddsRatio
from simjury.core.tables import (
    MAX_CELLS,
    MAX_PANEL,
    TRUTH,
    Array,
    Layout,
    check_size,
    pair_axes,
    share,
)
from simjury.core.votes import votes_of
from simjury.core.world import ALWAYS_LISTED
from simjury.worlds.by_class import OddsRatios, check_classes, in_class
from simjury.worlds.pairs import pair_table, yules_q
from simjury.worlds.population import AnyClasses
from simjury.worlds.raters import AnyRater
from simjury.worlds.traits import loadings_for, swayed

MOST_LINKED = 16
"""The most raters whose dependence is set in one table. Beyond, finding it takes minutes."""
Pair = tuple[int, int]


class Raters(AnyClasses):
    """What panels share. A subclass says how the ratings are linked within a class."""

    raters: dict[str, AnyRater] = Field(
        min_length=2,
        max_length=MAX_PANEL,
        description="Each rater's sensitivity and specificity, accuracy, confusion, auc or scale.",
    )

    def within_class(self, truth: int, rates: Array, layout: Layout) -> tuple[Array, list[Factor]]:
        """The raters' marks in a class, where they have these rates: states' weights, factors."""
        raise NotImplementedError

    def _stated_raters(self) -> tuple[Layout, list[Array]]:
        """The layout, and each rater's chance of each level in each class."""
        if self.groups and "group" in self.raters:
            raise InputError("a rater cannot be called 'group' when there are groups")
        variables, chances = [], []
        for name, rater in self.raters.items():
            try:
                variables.append(rater.variable(name, self.labels))
                chances.append(rater.chances(self.class_keys))
            except InputError as error:
                kind = Impossible if isinstance(error, Impossible) else InputError
                raise kind(f"raters.{name}: {error}") from None
        return Layout((*variables, *self.group_variables()), self.labels), chances

    def _ratings(
        self, truth: int, layout: Layout, chances: Sequence[Array]
    ) -> tuple[Array, list[Factor]]:
        """The same as `within_class`, for the ratings themselves."""
        by_mark = []
        for axis, own in zip(layout.raters, chances, strict=True):
            is_marked = (votes_of(layout[axis]) == truth) == (truth > 0)
            by_mark.append(own[truth] * np.array([~is_marked, is_marked]))
        rates = np.minimum([own[1].sum() for own in by_mark], 1.0)
        weights, factors = self.within_class(truth, rates, layout)
        if layout.is_binary_panel:
            return weights, factors
        given_mark = [share(own, own.sum(axis=1, keepdims=True)) for own in by_mark]
        return weights, [_as_ratings(factor, given_mark, layout) for factor in factors]

    def joint(self) -> Distribution:
        layout, chances = self._stated_raters()
        strata = self.strata()
        classes = [self._ratings(truth, layout, chances) for truth in range(len(strata))]
        if math.prod(layout.shape) <= ALWAYS_LISTED:
            tables = [np.multiply.outer(_table(*own), strata[k]) for k, own in enumerate(classes)]
            return Joint(layout, np.reshape(tables, layout.shape))
        parts = []
        for truth, (weights, factors) in enumerate(classes):
            known = np.zeros_like(strata)
            known[truth] = share(strata[truth], strata[truth].sum())
            axes = (TRUTH, *layout.groups)
            table = np.tile(
                known.reshape([layout.shape[axis] for axis in axes]),
                (len(weights), *[1] * len(axes)),
            )
            parts.append(Mixture(layout, weights, (Factor(axes, table), *factors)))
        return mixed(parts, strata.sum(axis=1))


def _as_ratings(marks: Factor, given_mark: Sequence[Array], layout: Layout) -> Factor:
    """`given_mark` has a (2, levels) array for each rater."""
    check_size([layout.shape[axis] for axis in (TRUTH, *marks.axes)], "the table of linked raters")
    table = marks.table
    for axis in marks.axes:
        table = np.tensordot(table, given_mark[axis - 1], axes=(1, 0))
    return Factor(marks.axes, table)


def _table(weights: Array, factors: list[Factor]) -> Array:
    """The raters' full table, from their factors."""
    total = np.zeros(())
    for state, weight in enumerate(weights):
        table = np.ones(())
        for factor in factors:
            table = np.multiply.outer(table, factor.table[state])
        total = total + weight * table
    return total.transpose(np.argsort([axis for factor in factors for axis in factor.axes]))


def _with_margins(rates: Array, margins: Mapping[Pair, Array]) -> Array:
    """Iterative proportional fitting: the table of most entropy that has these two-way margins."""
    check_size([2] * len(rates), "the table of linked raters")
    table = np.ones(())
    for rate in rates:
        table = np.multiply.outer(table, [1 - rate, rate])
    affordable_rounds = 2**31 // (table.size * max(len(margins), 1))
    for _ in range(max(200, min(5000, affordable_rounds))):
        worst = 0.0
        for (first, second), wanted in margins.items():
            view = table.reshape(2**first, 2, 2 ** (second - first - 1), 2, -1)
            found = np.einsum("iajbk->ab", view)
            worst = max(worst, np.abs(found - wanted).max())
            view *= share(wanted, found)[:, None, :, None]
        if worst < 1e-12:
            return table
    raise Impossible(
        "no table was found with all of these odds ratios at once; a common odds ratio from 1 to "
        "100 is feasible"
    )


def _linked_sets(raters: tuple[int, ...], pairs: list[Pair]) -> list[tuple[int, ...]]:
    sets = [{rater} for rater in raters]
    for pair in pairs:
        joined = set().union(*(each for each in sets if each & set(pair)))
        sets = [each for each in sets if not each & joined] + [joined]
    return sorted(tuple(sorted(each)) for each in sets)


class Panel(Raters):
    """Raters with their own error rates, in two or more classes, and pairwise odds ratios."""

    odds_ratio: OddsRatio | OddsRatios | None = Field(
        None, description="Of every pair, given the truth; or a `negative` and a `positive` one."
    )
    pairs: dict[str, OddsRatio | OddsRatios] = Field(
        {}, description="Odds ratios of single pairs, as 'a:b'."
    )

    def _stated(self, layout: Layout) -> dict[Pair, float | OddsRatios]:
        every = itertools.combinations(layout.raters, 2)
        common = {} if self.odds_ratio is None else dict.fromkeys(every, self.odds_ratio)
        return common | {pair_axes(pair, layout): ratio for pair, ratio in self.pairs.items()}

    def within_class(self, truth: int, rates: Array, layout: Layout) -> tuple[Array, list[Factor]]:
        stated = self._stated(layout)
        check_classes(stated.values(), layout)
        if all(in_class(ratio, k) == 1 for ratio in stated.values() for k in (0, 1)):
            stated = {}
        cells = math.prod(layout.shape[axis] for axis in (TRUTH, *layout.raters))
        fits_a_table = len(rates) <= MOST_LINKED and cells <= MAX_CELLS
        if stated and self.odds_ratio is not None and not fits_a_table:
            if self.pairs:
                raise InputError(
                    f"with over {MOST_LINKED} raters, or over {MAX_CELLS:,} cells in their table, "
                    "give odds_ratio or pairs, not both"
                )
            return swayed(rates, loadings_for(tuple(rates), in_class(self.odds_ratio, truth)))
        is_small = math.prod(layout.shape) <= ALWAYS_LISTED
        factors = []
        for axes in [layout.raters] if is_small else _linked_sets(layout.raters, list(stated)):
            margins = {
                (axes.index(a), axes.index(b)): pair_table(
                    rates[a - 1], rates[b - 1], yules_q(in_class(ratio, truth))
                )
                for (a, b), ratio in stated.items()
                if a in axes
            }
            factors.append(Factor(axes, _with_margins(rates[np.subtract(axes, 1)], margins)[None]))
        return np.ones(1), factors
