"""Any number of raters, with pairwise dependence."""

import itertools
from collections.abc import Mapping

import numpy as np
from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import Impossible, InputError
from simjury.core.options import OddsRatio, Options, Probability
from simjury.core.tables import Array, Layout, Variable, check_size, pair_axes, share
from simjury.worlds.pairs import pair_table, yules_q
from simjury.worlds.population import Population


class Rater(Options):
    sensitivity: Probability
    specificity: Probability


class Raters(Population):
    """What panels share. A subclass says how the ratings are linked within a class."""

    raters: dict[str, Rater] = Field(
        min_length=2, max_length=20, description="Each rater's sensitivity and specificity."
    )

    def within_class(self, rates: Array, layout: Layout) -> Array:
        """The table of ratings, an axis a rater, in a class with these rates of positives."""
        raise NotImplementedError

    def joint(self) -> Joint:
        if self.groups and "group" in self.raters:
            raise InputError("a rater cannot be called 'group' when there are groups")
        layout = Layout((*map(Variable, self.raters), *self.group_variables()))
        check_size(layout.shape, "the panel's table")
        rates = np.array([[1 - r.specificity, r.sensitivity] for r in self.raters.values()]).T
        table = [
            np.multiply.outer(self.within_class(own, layout), groups)
            for own, groups in zip(rates, self.strata(), strict=True)
        ]
        return Joint(layout, np.reshape(table, layout.shape))


def independent(rates: Array) -> Array:
    table = np.ones(())
    for rate in rates:
        table = np.multiply.outer(table, [1 - rate, rate])
    return table


def _with_margins(table: Array, margins: Mapping[tuple[int, int], Array]) -> Array | None:
    """Iterative proportional fitting: the table of most entropy that has these two-way margins."""
    for _ in range(max(200, min(5000, 2**31 // (table.size * len(margins))))):
        worst = 0.0
        for (first, second), wanted in margins.items():
            view = table.reshape(2**first, 2, 2 ** (second - first - 1), 2, -1)
            found = np.einsum("iajbk->ab", view)
            worst = max(worst, np.abs(found - wanted).max())
            view *= share(wanted, found)[:, None, :, None]
        if worst < 1e-12:
            return table
    return None


class Panel(Raters):
    """Raters with their own sensitivity and specificity, and pairwise odds ratios."""

    odds_ratio: OddsRatio | None = Field(None, description="Of every pair, given the truth.")
    pairs: dict[str, OddsRatio] = Field({}, description="Odds ratios of single pairs, as 'a:b'.")

    def within_class(self, rates: Array, layout: Layout) -> Array:
        every = itertools.combinations(layout.raters, 2)
        ratios = {} if self.odds_ratio is None else dict.fromkeys(every, self.odds_ratio)
        ratios |= {pair_axes(pair, layout): ratio for pair, ratio in self.pairs.items()}
        if set(ratios.values()) <= {1.0}:
            return independent(rates)
        margins = {
            (a - 1, b - 1): pair_table(rates[a - 1], rates[b - 1], yules_q(ratio))
            for (a, b), ratio in ratios.items()
        }
        if (table := _with_margins(independent(rates), margins)) is None:
            raise Impossible(
                "no table was found with all of these odds ratios at once; a common odds ratio "
                "from 1 to 100 is feasible"
            )
        return table
