"""Estimates and intervals of proportions, for all of a crowd's raters at once.

Each is Wilson's interval on as many cases of known truth as the ratings are worth. A rater's is
centred on its own unshrunk rate, so that it holds for an expert or a spammer too.
"""

from functools import cached_property

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.margins import Block, Proportions
from simjury.core.tables import MISSING, Array, Mask, share
from simjury.crowds.fit import CrowdFit
from simjury.crowds.kernel import TRACE
from simjury.crowds.passes import by_code, totals_of
from simjury.crowds.pooling import Pooled
from simjury.crowds.ridge import flatness
from simjury.crowds.variance import deviations
from simjury.inference.model_intervals import CALIBRATION
from simjury.inference.proportions import wilson_interval

_FEWEST_CASES = 0.25
"""An estimate that rests on fewer is only the prior's."""
_ROWS_AT_FIRST = 100
"""A glance at so many nearly always shows a case with enough views."""
_VIEWS_NEEDED = 3
"""Two ratings of a case show that raters disagree, but not who is wrong (Kruskal 1977)."""


def is_identified(crowd: Crowd) -> bool:
    """Whether anything tells the raters' errors from the classes' shares.

    A repeat is no further view: whether raters repeat their own errors is just as unknown.
    """
    if (crowd.known != MISSING).any():
        return True
    rich = np.flatnonzero(crowd.sizes >= _VIEWS_NEEDED)
    for some in crowd.rows(rich[:_ROWS_AT_FIRST]), crowd:
        if (some.per_row(~some.is_repeat) >= _VIEWS_NEEDED).any():
            return True
    return False


def _contrasts(cells: Array) -> Array:
    """How far each class departs from the others, for a case with each level."""
    others = cells[..., :1] if cells.shape[-1] == 2 else np.median(cells, axis=-1, keepdims=True)
    return cells - others


class OwnRates:
    """What each rater's own ratings show, as if everyone else's rates were known."""

    def __init__(self, crowd: Crowd, fit: CrowdFit, wanted: Proportions) -> None:
        self._crowd = crowd
        self._fit = fit
        self._wanted = wanted
        # A rater's mix of classes is drawn towards everyone's, as its rates are.
        mix = totals_of(fit.layout, fit.margins) + fit.strength * len(fit.shares) * fit.shares
        self._shrunk = fit.rates * mix + TRACE
        self.estimate = wanted.values(self._shrunk)

    def _variance(self, of_cells: Array) -> Array:
        """Of each proportion's count, from that of being in each class, by code."""
        wanted, rate = self._wanted, self.estimate

        def products(block: Block) -> Array:
            event, given = _contrasts(block.event), _contrasts(block.given)
            pairs = event * event, event * given, given * given
            return np.column_stack([block.summed(of_cells, pair) for pair in pairs])

        above, both, below = wanted.gathered(map(products, wanted.blocks)).T
        return np.maximum(above - 2 * rate * both + rate**2 * below, 0)

    @cached_property
    def reads_truth(self) -> Mask:
        return self._variance(np.ones_like(self._shrunk)) > 0

    @cached_property
    def _in_company(self) -> tuple[Array, Array]:
        """The margins of the cases that have more than one rating, and of their squared chances."""
        crowd, fit = self._crowd, self._fit
        cases = fit.cases * (
            (crowd.sizes > 1 + len(crowd.layout.groups)) | (crowd.known != MISSING)
        )
        return by_code(crowd, fit.chances, cases), by_code(crowd, fit.chances**2, cases)

    @property
    def is_only_the_prior(self) -> Mask:
        return self._wanted.below(self._in_company[0]) < _FEWEST_CASES

    @cached_property
    def _information(self) -> Array:
        """The share that is left of what known classes would give (Louis 1982)."""
        fit = self._fit
        chances, squares = self._in_company
        in_company = chances.sum(axis=1, keepdims=True)

        # Given its label, a case's class varies in ways that other ratings show, and in others.
        given_label = self._shrunk / self._shrunk.sum(axis=1, keepdims=True)
        shown = squares - 2 * chances * given_label + in_company * given_label**2
        hidden = chances - squares + (fit.margins - chances) * (1 - given_label)
        shown, hidden = (self._variance(np.maximum(each, 0)) for each in (shown, hidden))

        whole = self._wanted.below(self._shrunk) * self.estimate * (1 - self.estimate)
        from_classes = np.minimum(share(self._variance(self._shrunk * (1 - given_label)), whole), 1)
        return 1 / (1 + from_classes * hidden / (shown + TRACE))

    @cached_property
    def cases(self) -> Array:
        return self._wanted.below(self._fit.margins)

    @cached_property
    def worth(self) -> Array:
        """In cases of known truth."""
        return self._information * self.cases

    @property
    def unshrunk(self) -> Array:
        """One Newton step from the estimate."""
        seen = share(self._wanted.above(self._fit.margins), self.cases)
        return np.clip(self.estimate + (seen - self.estimate) / self._information, 0, 1)


class SharedRates:
    """The same proportions with the lighter raters pooled, and all rates unknown together."""

    def __init__(self, pooled: Pooled, unpooled: CrowdFit, wanted: Proportions) -> None:
        self._unpooled = unpooled
        self._pooled = pooled
        self._wanted, self.place = wanted.for_stand_ins(pooled.crowd.layout, pooled.axes)
        self.cases = self._wanted.below(pooled.fit.margins)
        self.estimate = share(self._wanted.above(pooled.fit.margins), self.cases)

    @cached_property
    def errors(self) -> Array:
        """(proportions, draws)"""
        moves = deviations(self._pooled.crowd, self._pooled.fit)
        excess = self._wanted.above(moves) - self.estimate[:, None] * self._wanted.below(moves)
        return np.sqrt(CALIBRATION * self._doubt(moves[0])) * excess / (self.cases[:, None] + 1)

    def _doubt(self, class_moves: Array) -> float:
        """What variances are multiplied by, if the likelihood is flat or two good fits differ."""
        pooled, fit = self._pooled, self._pooled.fit
        errors = (class_moves - np.outer(fit.shares, class_moves.sum(axis=0))) / fit.cases.sum()
        variances = (errors**2).mean(axis=1)
        apart = 0.0 if pooled.is_surer else ((fit.shares - self._unpooled.shares) ** 2).sum()
        return max(flatness(pooled, variances), 1 + apart / (variances.sum() + TRACE) / 2)

    @property
    def worth(self) -> Array:
        """In cases of known truth."""
        rate = (self.estimate * self.cases + 0.5) / (self.cases + 1)
        return rate * (1 - rate) / ((self.errors**2).mean(axis=1) + TRACE)


class Rates:
    """The two together. Class shares are the pooled crowd's, and a rater's rates are its own."""

    def __init__(self, crowd: Crowd, fit: CrowdFit, pooled: Pooled, wanted: Proportions) -> None:
        self._own = OwnRates(crowd, fit, wanted)
        self._shared = SharedRates(pooled, fit, wanted)
        self._is_of_a_rater = np.isin(wanted.axes, crowd.layout.raters)
        self.estimate = self._by_kind(self._own.estimate)

        is_in_a_lost_class = wanted.below(fit.margins * ~fit.lost) == 0
        self.is_only_the_prior = is_in_a_lost_class | self._own.is_only_the_prior
        self.reads_truth = self._own.reads_truth
        self._has_lost_a_class = bool(fit.lost.any() or pooled.fit.lost.any())

    def _by_kind(self, of_raters: Array) -> Array:
        return np.where(self._is_of_a_rater, of_raters, self._shared.estimate[self._shared.place])

    @cached_property
    def _worth(self) -> Array:
        """A pool's variance holds a part of each member's own, and all that its members share."""
        own, shared = self._own, self._shared
        own_worth = own.worth + TRACE
        beyond_the_pool = np.maximum(1 - share(own.cases, shared.cases[shared.place]), 0)
        beyond_the_pool *= self._is_of_a_rater
        together = 1 / (beyond_the_pool / own_worth + 1 / shared.worth[shared.place])
        # How many cases a lost class holds is the prior's guess, and so are the other shares.
        most_for_shares = 1.0 if self._has_lost_a_class else own.cases + TRACE
        return np.minimum(together, np.where(self._is_of_a_rater, own_worth, most_for_shares))

    def fields(self, level: float) -> Array:
        """(`FIELDS`, proportions)"""
        from scipy.special import stdtrit

        critical = stdtrit(self._shared.errors.shape[1], 0.5 + level / 2)
        lower, upper = wilson_interval(self._by_kind(self._own.unshrunk), self._worth, critical)
        se = np.sqrt(self.estimate * (1 - self.estimate) / (self._worth + 1))
        ends = np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)
        return np.array([self.estimate, se, *ends])

    def correlation(self, first: Array, second: Array) -> Array:
        """Between the estimates in these places."""
        shared = self._shared
        errors = shared.errors / (np.linalg.norm(shared.errors, axis=1, keepdims=True) + TRACE)
        in_common = np.sqrt(np.minimum(self._worth / shared.worth[shared.place], 1))
        one, other = errors[shared.place[first]], errors[shared.place[second]]
        return np.einsum("pd,pd->p", one, other) * in_common[first] * in_common[second]
