"""Each rater's accuracy, from its own cases: how it stands to the rest, and they to one another."""

import numpy as np

from simjury.bounds.pooled import kernel, pairs
from simjury.bounds.pooled.classes import Room, errors_at
from simjury.bounds.pooled.votes import Votes, vote_of_code
from simjury.core.tables import Array, share
from simjury.crowds.passes import by_axis

_TRIED = np.linspace(0, 1, 13)[:, None]
"""The rest's errors that are tried, from the least to the most."""


def mean_and_arm(sums: Array, z: float) -> tuple[Array, Array]:
    """Of values from 0 to 1, given their moments. Agresti and Coull's cases are added."""
    cases, total, squares = np.moveaxis(sums, -1, 0)
    padded = cases + z**2
    mean = (total + z**2 / 2) / padded
    return mean, z * np.sqrt(np.maximum((squares + z**2 / 2) / padded - mean**2, 0) / padded)


def _shared_leanings(votes: Votes) -> tuple[Array, Array]:
    """How far being better in the same classes makes each rater and the rest right together.

    The second array has the same for two of the rest. Both are covariances, by the fit.
    """
    layout, margins = votes.layout, votes.fitted.margins
    vote = vote_of_code(layout)[:, None]
    cases = by_axis(layout, margins * (vote != kernel.NO_RATING))
    right = by_axis(layout, margins * (vote == np.arange(margins.shape[1])))
    shares = share(cases, cases.sum(axis=1, keepdims=True))
    rest = share(right.sum(axis=0) - right, cases.sum(axis=0) - cases)
    rest -= (shares * rest).sum(axis=1, keepdims=True)
    return (shares * share(right, cases) * rest).sum(axis=1), (shares * rest**2).sum(axis=1)


def _across_classes(votes: Votes, room: Room, odds_ratio: float) -> float:
    """The odds ratio of all classes as one, at which the typical rating can err as `room` says."""
    errors = np.linspace(votes.frontier.errors[0], room.most_error, 50)
    splits = votes.frontier.splits[0] * votes.frontier.kept(errors - errors[0])
    return float(np.clip(pairs.odds_ratio_of(errors, splits).max(), odds_ratio, 1e6))


def accuracy_ends(votes: Votes, room: Room, odds_ratio: float, z: float) -> tuple[Array, Array]:
    """Each is (2, axes): the ends without sampling error, and then with it."""
    odds_ratio = _across_classes(votes, room, odds_ratio)
    errors = errors_at(votes, odds_ratio)
    with_rest, within_rest = _shared_leanings(votes)
    (agreement, split, others_split), (agreement_arm, split_arm, others_arm) = (
        each.T for each in mean_and_arm(votes.sums, z)
    )
    # With two ratings a case, nothing shows how good the other is.
    has_witnesses = votes.sums[:, kernel.OTHERS_SPLIT, 0] > votes.sums[:, kernel.SPLIT, 0] / 2

    def lowest(split: Array, others_split: Array) -> Array:
        least = np.where(has_witnesses, others_split / 2, 0.0)
        most = errors.at_most(np.where(has_witnesses, others_split, split))
        tried = least + _TRIED * (most - least)
        splits = split * votes.frontier.kept(tried - most + room.most_error - errors_first)
        splits = np.minimum(splits + 2 * np.maximum(with_rest - within_rest, 0), 1)
        error = np.maximum(pairs.most_error(tried, splits, odds_ratio).max(axis=0), split)
        return 1 - np.minimum(error, 1)

    def highest(agreement: Array, others_split: Array) -> Array:
        """The rater errs independently of the rest, who err together as much as they can."""
        rest_error = errors.at_most(others_split)
        by_luck = rest_error if votes.is_two_way else 0.0
        explained = agreement - by_luck - (1 + votes.is_two_way) * np.minimum(with_rest, 0)
        telling = 1 - rest_error - by_luck
        is_known = has_witnesses & (telling > 0)
        return np.where(is_known, np.clip(share(explained, telling), 0, 1), 1.0)

    errors_first = votes.frontier.errors[0]
    low, high = lowest(split, others_split), highest(agreement, others_split)
    more_split = others_split + others_arm
    below = np.hypot(low - lowest(split + split_arm, others_split), low - lowest(split, more_split))
    above = np.hypot(
        high - highest(agreement + agreement_arm, others_split),
        high - highest(agreement, more_split),
    )
    return np.array([low, high]), np.clip([low - below, high + above], 0, 1)
