"""The bounds of any names that margins can answer."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from simjury.bounds.limits import Bounds, Limits
from simjury.bounds.pooled.classes import Candidates, Room, candidates_of, room_at
from simjury.bounds.pooled.raters import accuracy_ends
from simjury.bounds.pooled.votes import Votes, votes_in
from simjury.core.crowd import Crowd, crowd_of_table, remembered
from simjury.core.definitions import ANY_RATER
from simjury.core.estimands import estimands_of
from simjury.core.margins import Block, Parts
from simjury.core.tables import TRUTH, Array, Counts, Layout, share
from simjury.crowds.passes import totals_of
from simjury.inference.proportions import critical_value, proportion_interval

_LEEWAY = 0.5
"""Of the critical value: how far a sample's odds ratio may pass the limit. The rest comes later."""
_REJECTED_BEYOND = 4.0
"""Standard errors."""


@remembered
def _candidates(crowd: Crowd) -> list[Candidates]:
    votes = votes_in(crowd)
    return [candidates_of(votes, true) for true in range(len(votes.named))] if votes else []


def _room(crowd: Crowd, votes: Votes, odds_ratio: float, z: float) -> Room | None:
    """None if the data reject the limit."""
    candidates = _candidates(crowd)
    for leeway in (_LEEWAY * z, z, _REJECTED_BEYOND):
        if room := room_at(votes, candidates, odds_ratio, leeway):
            return room
    return None


def _moved(block: Block, cells: Array, by_class: Array) -> Array:
    """The most cases that can enter or leave some cells, when so many do each class."""
    depends_on_class = cells > cells.min(axis=2, keepdims=True)
    return (depends_on_class.any(axis=1) @ by_class)[block.proportion]


def _block_ends(block: Block, votes: Votes, room: Room, z: float) -> tuple[Array, Array]:
    """Each is (2, columns): the ends without sampling error, and then with it."""
    margins = votes.fitted.margins
    shares = margins[0] / margins[0].sum()
    joint = share(margins, totals_of(votes.layout, margins)) * shares
    others = block.given - block.event
    above, rest = block.summed(joint, block.event), block.summed(joint, others)

    def most(cells: Array, opposite: Array, own: Array, other: Array) -> Array:
        """The largest share that `cells` can be, of themselves and the opposite ones."""
        more = own + _moved(block, cells, room.gained)
        fewer = np.maximum(other - _moved(block, opposite, room.lost), 0)
        is_fixed = _moved(block, block.given, np.ones(len(shares))) == 0
        whole = np.where(is_fixed, own + other, more + fewer)
        largest = np.minimum(more, own + other - fewer, where=is_fixed, out=more)
        return np.where(whole > 0, share(largest, whole), 1.0)

    ends = np.array(
        [1 - most(others, block.event, rest, above), most(block.event, others, above, rest)]
    )
    cases = block.summed(votes.fitted.sure, block.given)
    (lower, _), (_, upper) = (proportion_interval(end, cases, z) for end in ends)
    return ends, np.array([lower, upper])


def _proportion_ends(parts: Parts, votes: Votes, room: Room, odds_ratio: float, z: float) -> Array:
    """(2, 2, proportions): the ends without sampling error, and then with it."""
    proportions = parts.proportions
    found = np.zeros((2, 2, len(proportions.names)))
    accuracies = np.array(accuracy_ends(votes, room, odds_ratio, z))
    margins = votes.fitted.margins
    for block in proportions.blocks:
        if proportions.axes[block.columns[0]] == ANY_RATER:
            found[..., block.columns[0]] = _mean_accuracy(votes, room, z)
            continue
        own = np.array(_block_ends(block, votes, room, z))
        axes = proportions.axes[block.columns]
        is_accuracy = (block.event == np.eye(*block.event.shape[1:])).all(axis=(1, 2))
        is_accuracy = is_accuracy[block.proportion] & (axes != TRUTH)
        if is_accuracy.any():
            decided = share(
                block.summed(margins, block.given), block.summed(margins, np.ones_like(block.given))
            )
            scaled = np.minimum(share(accuracies[..., axes], decided), 1)
            scaled[:, 1, decided == 0] = 1
            fitted = share(block.summed(margins, block.event), block.summed(margins, block.given))
            scaled[:, 0] = np.minimum(scaled[:, 0], fitted)
            scaled[:, 1] = np.maximum(scaled[:, 1], fitted)
            own = np.where(is_accuracy, scaled, own)
        found[..., block.columns] = own
    return found


def _mean_accuracy(votes: Votes, room: Room, z: float) -> Array:
    ends = 1 - np.array([room.most_error, votes.frontier.errors[0]])
    (lower, _), (_, upper) = (proportion_interval(end, np.array(votes.cases), z) for end in ends)
    return np.array([ends, [lower, upper]])


def _of_names(parts: Parts, of_proportions: Array) -> Array:
    """(2, names). The sides of a difference may each be at an end, but not both by chance."""
    ends, sampled = of_proportions
    arms = np.abs(sampled - ends)
    found = np.append(sampled, np.full((2, 1), np.nan), axis=1)[:, parts.first]
    one, other = parts.first[parts.is_difference], parts.second
    together = np.hypot(arms[:, one], arms[::-1, other]) * [[-1], [1]]
    found[:, parts.is_difference] = ends[:, one] - ends[::-1, other] + together
    return found


@lru_cache(maxsize=4)
def _parts(layout: Layout, names: tuple[str, ...]) -> tuple[Parts, Array]:
    """And every possible value of each name, (2, names)."""
    parts = Parts(layout, names)
    possible = np.array([-1.0 * parts.is_difference, np.ones(len(names))])
    for column in np.flatnonzero(~parts.is_answered).tolist():
        estimand = estimands_of(layout)[names[column]]
        possible[:, column] = estimand.low, estimand.high
    return parts, possible


def pooled_bounds(
    counts: Counts, names: Sequence[str], limits: Sequence[Limits], level: float
) -> list[Bounds]:
    """Of the first table, under each of the limits, with sampling error."""
    crowd = crowd_of_table(counts)
    parts, possible = _parts(crowd.layout, tuple(names))
    z = critical_value(level, crowd)
    votes = votes_in(crowd)

    def under(limits: Limits) -> Array:
        if votes is None or votes.is_below_chance:
            return possible.copy()
        room = _room(crowd, votes, limits.odds_ratio, z)
        if room is None:
            return np.full_like(possible, np.nan)
        found = _of_names(parts, _proportion_ends(parts, votes, room, limits.odds_ratio, z))
        return np.where(parts.is_answered, np.clip(found, *possible), possible)

    return [Bounds(*under(each)) for each in limits]
