"""Which latent class is which. The likelihood cannot tell, so the raters decide.

Two labels order the classes, by how positive the ratings are on average. More labels are matched
with the classes, so that the raters are right as often as they can be.
"""

from collections.abc import Sequence

import numpy as np

from simjury.core.expressions import Expression, chance, conditional
from simjury.core.tables import TRUTH, Array, Layout, Mask
from simjury.core.votes import positivity


class Labelling:
    """Its methods take `Engine.class_rates`: (classes, 1 + ratings, fits).

    The *ratings* are each rater's levels in turn, but for its first, which has what is left.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        ratings = [(axis, k) for axis in layout.raters for k in range(1, layout.shape[axis])]
        self.axes, self.levels = np.array(ratings, int).reshape(-1, 2).T
        self._firsts = np.flatnonzero(self.levels == 1)

    def _by_rater(self, of_ratings: Array) -> Array:
        """Sums, from (classes, ratings, fits) to (classes, raters, fits)."""
        sums = of_ratings[:, self._firsts]
        for place in np.flatnonzero(self.levels > 1):
            sums[:, self.layout.raters.index(self.axes[place])] += of_ratings[:, place]
        return sums

    def first_levels(self, rates: Array) -> Array:
        """(classes, raters, fits)"""
        return 1 - self._by_rater(rates[:, 1:])

    def positives(self, rates: Array) -> Array:
        """With two labels, how positive each rater's ratings are: (classes, raters, fits)."""
        places = np.concatenate([positivity(self.layout[axis])[1:] for axis in self.layout.raters])
        return self._by_rater(places[:, None] * rates[:, 1:])

    def _confusions(self, rates: Array) -> Array:
        """With more labels: (classes, labels, raters, fits)."""
        others = (rates[:, 1 + self._firsts + k] for k in range(len(rates) - 1))
        return np.stack([self.first_levels(rates), *others], axis=1)

    def lead(self, rates: Array) -> Array:
        """By how much each rater beats chance: (raters, fits)."""
        if len(self.layout.classes) == 2:
            positives = self.positives(rates)
            return positives[-1] - positives[0]
        confusions = self._confusions(rates)
        return np.trace(confusions) - confusions.sum(axis=(0, 1)) / len(rates)

    def misnamed(self, rates: Array) -> Mask:
        """With more labels, classes whose label is no less used in another: (classes, fits)."""
        given = self._confusions(rates).sum(axis=2)
        elsewhere = given * (1 - np.eye(len(rates)))[..., None]
        return elsewhere.max(axis=0) >= np.diagonal(given).T

    def order(self, rates: Array, is_fixed: Mask) -> Array:
        """The class that belongs in each place. It and `is_fixed` are (fits, classes)."""
        if len(self.layout.classes) == 2:
            # Python's `sum` adds in one order, however many fits there are.
            totals = sum(self.positives(rates).swapaxes(0, 1))
            return np.where(is_fixed, np.arange(len(rates)), np.argsort(totals, 0, "stable").T)
        ratings = sum(np.moveaxis(self._confusions(rates), 2, 0)) * rates[:, :1]
        more_than_all = 2 * len(self.layout.raters)
        staying = more_than_all * is_fixed[:, :, None] * np.eye(len(rates))
        return _best_matches(np.nan_to_num(ratings.T) + staying)


def separation(layout: Layout, order: Sequence[int]) -> Expression:
    """How much better the classes suit their places than in this order: `Labelling.order`'s rule.

    Two labels must have only two classes.
    """
    if len(layout.classes) == 2:
        gaps = [
            place * (conditional({r: level}, {TRUTH: 1}) - conditional({r: level}, {TRUTH: 0}))
            for r in layout.raters
            for level, place in enumerate(positivity(layout[r]).tolist())
            if place
        ]
    else:
        gaps = [
            chance({TRUTH: label, r: label}) - chance({TRUTH: rival, r: label})
            for r in layout.raters
            for label, rival in enumerate(order)
            if rival != label
        ]
    return 1 / len(layout.raters) * sum(gaps, Expression(()))


def _best_matches(gains: Array) -> Array:
    """From (fits, labels, classes), the class for each label that gains the most in all."""
    favourites = gains.argmax(axis=1)
    orders = np.argsort(favourites, axis=1, kind="stable")
    for fit in np.flatnonzero((np.diff(np.sort(favourites)) == 0).any(axis=1)):
        from scipy.optimize import linear_sum_assignment

        orders[fit] = linear_sum_assignment(gains[fit], maximize=True)[1]
    return orders
