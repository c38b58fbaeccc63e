"""Any number of raters, with pairwise dependence."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
from pydantic import Field

from simjury.core.distributions import Distribution, Factor, Joint, Mixture, mixed
from simjury.core.errors import Impossible, InputError
from simjury.core.options import OddsRatio, Options, Probability
from simjury.core.tables import (
    TRUTH,
    Array,
    Layout,
    Variable,
    check_size,
    pair_axes,
    share,
)
from simjury.core.world import ALWAYS_LISTED
from simjury.worlds.by_class import OddsRatios, in_class
from simjury.worlds.pairs import pair_table, yules_q
from simjury.worlds.population import Population
from simjury.worlds.traits import loadings_for, swayed

MAX_RATERS = 32
MOST_LINKED = 16
"""The most raters whose dependence is set in one table. Beyond, finding it takes minutes."""
Pair = tuple[int, int]


class Rater(Options):
    sensitivity: Probability
    specificity: Probability


class Raters(Population):
    """What panels share. A subclass says how the ratings are linked within a class."""

    raters: dict[str, Rater] = Field(
        min_length=2, max_length=MAX_RATERS, description="Each rater's sensitivity and specificity."
    )

    def within_class(self, truth: int, rates: Array, layout: Layout) -> tuple[Array, list[Factor]]:
        """The raters in a class with these rates of positives: states' weights, and factors."""
        raise NotImplementedError

    def joint(self) -> Distribution:
        if self.groups and "group" in self.raters:
            raise InputError("a rater cannot be called 'group' when there are groups")
        layout = Layout((*map(Variable, self.raters), *self.group_variables()))
        rates = np.array([[1 - r.specificity, r.sensitivity] for r in self.raters.values()]).T
        classes = [self.within_class(truth, own, layout) for truth, own in enumerate(rates)]
        strata = self.strata()
        if math.prod(layout.shape) <= ALWAYS_LISTED:
            tables = [np.multiply.outer(_table(*own), strata[k]) for k, own in enumerate(classes)]
            return Joint(layout, np.reshape(tables, layout.shape))
        parts = []
        for truth, (weights, factors) in enumerate(classes):
            known = np.eye(2)[truth, :, None] * share(strata[truth], strata[truth].sum())
            axes = (TRUTH, *layout.groups)
            table = np.tile(
                known.reshape([layout.shape[axis] for axis in axes]),
                (len(weights), *[1] * len(axes)),
            )
            parts.append(Mixture(layout, weights, (Factor(axes, table), *factors)))
        return mixed(parts, strata.sum(axis=1))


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
    """Raters with their own sensitivity and specificity, and pairwise odds ratios."""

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
        if all(in_class(ratio, k) == 1 for ratio in stated.values() for k in (0, 1)):
            stated = {}
        if stated and self.odds_ratio is not None and len(rates) > MOST_LINKED:
            if self.pairs:
                raise InputError(
                    f"with over {MOST_LINKED} raters, give odds_ratio or pairs, not both"
                )
            return swayed(rates, loadings_for(rates, in_class(self.odds_ratio, truth)))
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
