"""What the typical pair's odds ratio allows of each class.

A class is some part of the cases. Try every size of it, and every rate at which its ratings are
right. The votes then limit how often two of its ratings are both right, and what is left over
falls to the other classes. A candidate stands if neither side's odds ratio must pass the limit.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simjury.bounds.pooled import pairs
from simjury.bounds.pooled.kinds import Kinds
from simjury.bounds.pooled.votes import Votes
from simjury.core.tables import Array, Mask, share

_STEPS = np.sinh(np.linspace(-5.0, 5.0, 91)) / 8
"""On the log odds, from the fit's value: closest near it, where bounds are narrow."""
_LEAST_RATE = 1e-4
_MOST_VOTES = 10
"""Cases with more ratings than this are limited as if they had this many, which loses little."""
_ERROR_STEPS = 400
_ROUNDING = 1e-9


def _around(rate: Array) -> Array:
    """From 0 to 1."""
    rate = np.clip(rate, _LEAST_RATE, 1 - _LEAST_RATE)
    return np.r_[0, 1 / (1 + (1 / rate - 1) * np.exp(-_STEPS)), 1]


class Candidates(NamedTuple):
    """For one class, on a grid. All but `right` are shares of all the cases."""

    size: Array
    right: Array
    """How often a rating of its cases is right."""
    least_both: Array
    """Its cases in which two ratings are both right: the fewest that the votes allow."""
    most_both: Array


def _both_right(kinds: Kinds, size: Array, hits: Array) -> tuple[Array, Array]:
    """The least and the most, in any part of the cases with this size and these right ratings.

    No part has more of a quantity than the cases in which it is positive have. Each quantity here
    is a parabola in a case's votes, as in the inequalities of Chebyshev and Markov.
    """
    (one,), (two,) = kinds.one, kinds.two
    ratings = int(np.clip(np.round(kinds.shares @ kinds.sizes), 2, _MOST_VOTES))
    low, high = np.transpose(list(combinations(range(ratings + 1), 2)))
    slope = (low + high - 1) / (ratings - 1)
    intercept = low * high / (ratings * (ratings - 1))
    parabolas = two - slope[:, None] * one + intercept[:, None]

    lines = np.column_stack([slope, -intercept]) @ np.array([hits.ravel(), size.ravel()])
    least = (lines + (np.minimum(parabolas, 0) @ kinds.shares)[:, None]).max(axis=0)
    most = (lines + (np.maximum(parabolas, 0) @ kinds.shares)[:, None]).min(axis=0)
    return least.reshape(size.shape), most.reshape(size.shape)


def candidates_of(votes: Votes, true: int) -> Candidates:
    """The grid runs over how often the label is right, and how often the class is named."""
    fitted = votes.fitted
    hits = fitted.cases[:, true] @ fitted.right[:, true]
    all_hits = votes.named[true] * _around(share(hits, votes.named[true]))[:, None]
    right = _around(share(hits, fitted.cases[:, true].sum()))
    right = np.maximum(right, max(votes.least_right[true], _LEAST_RATE))
    size = np.minimum(all_hits / right, 1 - _ROUNDING)
    return Candidates(size, right, *_both_right(votes.by_class[true], size, size * right))


class Errors(NamedTuple):
    """How far the typical rating can err, for so many splits."""

    errors: Array
    fewest_splits: Array
    """That each error needs, or any smaller error on the way to it."""

    def at_most(self, splits: Array) -> Array:
        place = np.searchsorted(self.fewest_splits, splits, "right")
        return self.errors[np.minimum(place, len(self.errors) - 1)]


def _leeway(votes: Votes, rate: Array, odds_ratio: float, cases: Array | float) -> Array:
    """The standard error of the covariance of two ratings, among so many cases."""
    sizes = votes.by_class[0].sizes
    per_pair = votes.by_class[0].shares @ (2 / (sizes * (sizes - 1)))
    covariance = pairs.both(rate, odds_ratio) - rate**2
    variance = (rate * (1 - rate)) ** 2 * per_pair + np.maximum(covariance, 0) * (1 - 2 * rate) ** 2
    return np.sqrt(variance / (cases + 1))


def errors_at(votes: Votes, odds_ratio: float, leeway: float = 0.0) -> Errors:
    """`leeway` is in standard errors of one case."""
    least = votes.frontier.errors[0]
    # Splits are commonest at an error of one half, so past it only larger errors are told apart.
    first = least if least > 0.5 else 0.0
    last = votes.most_error
    errors = first + (last - first) * np.linspace(0, 1, _ERROR_STEPS) ** 2
    needed = pairs.split(errors, odds_ratio) - 2 * leeway * _leeway(votes, errors, odds_ratio, 0)
    kept = np.maximum(votes.frontier.kept(errors - least), _ROUNDING)
    return Errors(errors, np.maximum.accumulate(needed / kept))


def across(votes: Votes, classes: Mask, odds_ratio: float) -> float:
    """The odds ratio of some classes and all the groups, taken as one, by the fit."""
    fitted = votes.fitted
    # Fewer splits are seen than there were, and an odds ratio goes as their inverse square.
    odds_ratio *= votes.extra_splits**2
    classes = classes & (fitted.class_right >= votes.least_right)
    if not classes.any():
        return odds_ratio
    return pairs.merged_odds_ratio(fitted.cases[:, classes], fitted.right[:, classes], odds_ratio)


def _standing(
    votes: Votes, true: int, own: Candidates, odds_ratio: float, z: float
) -> tuple[Mask, Array]:
    """The candidates that stand, and the most that the typical rating errs under each."""
    is_own = np.arange(len(votes.named)) == true
    own_ratio, rest_ratio = across(votes, is_own, odds_ratio), across(votes, ~is_own, odds_ratio)
    hits = own.size * own.right
    leeway = z * _leeway(votes, own.right, own_ratio, votes.cases * own.size)
    allowed = own.size * (pairs.both(own.right, own_ratio) + leeway)
    both_right = np.minimum(own.most_both, allowed)

    # The other classes' cases, taken as one. Every rating that names this class is wrong there.
    rest = 1 - own.size
    rest_cases = votes.cases * rest
    splits = (votes.frontier.splits[0] - 2 * (hits - both_right)) / rest
    error = np.clip((votes.named[true] - hits) / rest, 0, 1)
    if not votes.is_two_way:
        usual = votes.cases * (1 - votes.named[true]) + 1
        by_splits = errors_at(votes, rest_ratio, z / np.sqrt(usual)).at_most(splits)
        abstained = (1 - votes.named.sum()) / rest if len(is_own) == 2 else 1.0
        error = np.clip(by_splits, error, np.minimum(error + abstained, 1))
    both_wrong = pairs.both(error, rest_ratio) + z * _leeway(votes, error, rest_ratio, rest_cases)
    rest_splits = splits * votes.frontier.kept(error - votes.frontier.errors[0])
    rest_both_right = 1 - error - rest_splits / 2
    unexplained = (votes.agreed.sum() - both_right) / rest - rest_both_right
    misled = (votes.agreed[true] - both_right) / rest

    stands = (own.least_both <= both_right + _ROUNDING) & (misled <= both_wrong + _ROUNDING)
    if not votes.is_two_way:
        stands &= misled <= unexplained + z / rest_cases + _ROUNDING
    return stands, own.size - hits + rest * error


@dataclass(frozen=True, eq=False)
class Room:
    """How far the truth can be from the fit's sorting of the cases. Arrays go by class."""

    gained: Array
    """The share of all cases that may be its own although the fit denies it."""
    lost: Array
    """The share that the fit may have given it in error."""
    lost_hits: Array
    """The ratings of those that name it."""
    least_right: Array
    """How often the typical rating of its cases is right."""
    most_right: Array
    most_error: float
    """Of the typical rating."""


def room_at(votes: Votes, candidates: list[Candidates], odds_ratio: float, z: float) -> Room | None:
    """None if no world keeps within the limit, by `z` standard errors."""
    found, errors = [], []
    sizes, rights = votes.fitted.cases.sum(axis=0), votes.fitted.class_right
    for true, own in enumerate(candidates):
        stands, error = _standing(votes, true, own, odds_ratio, z)
        if not stands.any():
            return None
        size = np.append(own.size[stands], sizes[true])
        right = np.append(np.broadcast_to(own.right, stands.shape)[stands], rights[true])
        gained, lost = size.max() - sizes[true], sizes[true] - size.min()
        lost_hits = sizes[true] * rights[true] - (size * right).min()
        found.append([gained, lost, lost_hits, right.min(), right.max()])
        errors.append(error[stands].max())
    gained, lost, lost_hits, least, most = np.transpose(found)
    # A class that raters do not name may hold any of the cases that the others can lose.
    gained = np.where(votes.lost, np.maximum(gained, lost.sum() - lost), gained)
    least, most = np.where(votes.lost, [[0.0], [1.0]], [least, most])
    return Room(gained, lost, lost_hits, least, most, min(max(errors), votes.most_error))
