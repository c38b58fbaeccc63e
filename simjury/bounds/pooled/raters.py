"""Each rater's accuracy, from its own cases: how it stands to the rest, and they to one another."""

from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import kernel, pairs
from simjury.bounds.pooled.classes import Room, across, errors_at
from simjury.bounds.pooled.votes import Votes
from simjury.bounds.pooled.witnesses import is_right
from simjury.core.tables import Array, Mask, share
from simjury.crowds.passes import by_axis

_TRIED = np.linspace(0, 1, 14)[:, None] ** 2
"""The rest's errors that are tried, above their least."""
_ANGLES = np.radians([0, 45, 90])
"""Two means do not both stray as far as each can. They are tried around a quarter circle."""
_ENOUGH_TRIPLES = 0.2
"""The share of a rater's cases that must have two other witnesses, to show how good they are."""


class Measured(NamedTuple):
    mean: Array
    most: Array
    """That sampling error allows."""

    def strayed(self, part: float) -> Array:
        return self.mean + part * (self.most - self.mean)


def measured(moments: Array, z: float) -> Measured:
    """Values from 0 to 1, given (..., `MOMENTS`). Agresti and Coull's cases are added."""
    cases, total, squares = np.moveaxis(moments, -1, 0)
    padded = cases + z**2
    centre = (total + z**2 / 2) / padded
    variance = np.maximum((squares + z**2 / 2) / padded - centre**2, 0)
    most = np.minimum(centre + z * np.sqrt(variance / padded), 1)
    return Measured(np.where(cases > 0, share(total, cases), 1.0), np.where(cases > 0, most, 1.0))


def _pooled(moments: Array, z: float) -> Measured:
    """Each rater's mean is drawn to that of all, unless they differ by more than chance."""
    cases, total, squares = moments.T
    usual = share(total.sum(), cases.sum())
    noise = (squares.sum() + z**2 / 2) / (cases.sum() + z**2) - usual**2
    noise = max(noise, 1 / (cases.sum() + z**2))
    own = share(total, cases)
    between = share(cases @ (own - usual) ** 2 - noise * np.count_nonzero(cases), cases.sum())
    between = max(between, noise / (cases.max() + 1))
    trust = cases * between / (cases * between + noise)
    mean = usual + trust * (own - usual)
    return Measured(mean, mean + z * np.sqrt((1 - trust) * between))


class Standing(NamedTuple):
    """How each axis stands to the witnesses of its cases. No limit enters here."""

    fitted: Array
    """Its accuracy, by the fit."""
    agreement: Measured
    split: Measured
    others_split: Measured
    sees_others: Mask
    """Whether its cases show how good the others are. With two ratings a case, they do not."""
    leaning: Array
    """The covariance with the rest that comes of being better in the same classes, by the fit."""
    others_leaning: Array


def standing_of(votes: Votes, z: float) -> Standing:
    layout, margins = votes.layout, votes.fitted.margins
    cases, right = by_axis(layout, margins), by_axis(layout, margins * is_right(layout))
    shares = share(cases, cases.sum(axis=1, keepdims=True))
    rest_right, rest_cases = (
        votes.is_witness @ each - votes.is_witness[:, None] * each for each in (right, cases)
    )
    rest = share(rest_right, rest_cases)
    rest -= (shares * rest).sum(axis=1, keepdims=True)

    with_one, with_two = votes.sums[:, kernel.SPLIT], votes.sums[:, kernel.OTHERS_SPLIT]
    sees_others = (with_two[:, 0] > _ENOUGH_TRIPLES * with_one[:, 0]) & ~votes.asks_on_dissent
    split = measured(with_one, z)
    return Standing(
        fitted=share(right.sum(axis=1), cases.sum(axis=1)),
        agreement=measured(votes.sums[:, kernel.AGREEMENT], z),
        split=split,
        others_split=Measured(*np.where(sees_others, _pooled(with_two, z), split)),
        sees_others=sees_others,
        leaning=(shares * share(right, cases) * rest).sum(axis=1),
        others_leaning=(shares * rest**2).sum(axis=1),
    )


class _Extremes:
    """At one limit. Classes are taken as one, which raises it by as much as they are unlike."""

    def __init__(self, votes: Votes, standing: Standing, room: Room, odds_ratio: float) -> None:
        self.votes, self.standing = votes, standing
        self.as_fitted = across(votes, np.ones(len(votes.named), bool), odds_ratio)
        self.at_worst = max(votes.frontier.odds_ratio_for(room.most_error), self.as_fitted)
        self.errors_as_fitted = errors_at(votes, self.as_fitted)
        self.errors_at_worst = errors_at(votes, self.at_worst)

    def lowest(self, split: Array, others_split: Array) -> Array:
        """The rater errs together with the rest as much as it can."""
        standing, frontier = self.standing, self.votes.frontier
        least = standing.sees_others * np.minimum(others_split * frontier.errors_a_split, split)
        most = np.maximum(self.errors_at_worst.at_most(others_split), least)
        tried = np.minimum(least + _TRIED, most)
        kept = frontier.kept(tried - others_split * frontier.errors_a_split)
        # Only the worlds in which the rest err most need classes that are as unlike as can be.
        needed = np.maximum.accumulate(pairs.odds_ratio_of(tried, others_split * kept))
        odds_ratios = np.clip(needed, self.as_fitted, self.at_worst)
        splits = split * kept
        splits += 2 * np.maximum(standing.leaning - standing.others_leaning, 0)
        return 1 - pairs.most_error(tried, np.minimum(splits, 1), odds_ratios).max(axis=0)

    def highest(self, agreement: Array, others_split: Array) -> Array:
        """The rater errs independently of the rest, who err together as much as they can."""
        rest_error = self.errors_as_fitted.at_most(others_split)
        leaning = np.minimum(self.standing.leaning, 0)
        if self.votes.is_two_way:
            explained, telling = agreement - 2 * leaning - rest_error, 1 - 2 * rest_error
        else:
            explained, telling = agreement - leaning, 1 - rest_error
        is_known = self.standing.sees_others & (telling > 0)
        return np.where(is_known, np.clip(share(explained, telling), 0, 1), 1.0)


def accuracy_ends(votes: Votes, standing: Standing, room: Room, odds_ratio: float) -> Array:
    """(2, 2, axes): the ends without sampling error, and then with it."""
    extremes = _Extremes(votes, standing, room, odds_ratio)
    split, agreement, others = standing.split, standing.agreement, standing.others_split
    low = np.minimum(extremes.lowest(split.mean, others.mean), standing.fitted)
    high = np.maximum(extremes.highest(agreement.mean, others.mean), standing.fitted)
    lower, upper = low - (split.most - split.mean), high + (agreement.most - agreement.mean)
    for own, theirs in zip(np.cos(_ANGLES), np.sin(_ANGLES), strict=True):
        lower = np.minimum(lower, extremes.lowest(split.strayed(own), others.strayed(theirs)))
        upper = np.maximum(upper, extremes.highest(agreement.strayed(own), others.strayed(theirs)))
    return np.clip([[low, high], [lower, upper]], 0, 1)
