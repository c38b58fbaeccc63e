"""The bounds of proportions: accuracies as they are found, and the rest by moving the fit's cases.

*Ends* are shaped (2, 2, ...): lower and upper without sampling error, and then with it.
"""

import numpy as np

from simjury.bounds.pooled.classes import Room
from simjury.bounds.pooled.raters import Standing, accuracy_ends
from simjury.bounds.pooled.votes import Votes
from simjury.bounds.pooled.witnesses import is_right
from simjury.core.definitions import ANY_RATER
from simjury.core.margins import Block, Proportions
from simjury.core.tables import TRUTH, Array, share
from simjury.crowds.passes import totals_of
from simjury.inference.proportions import proportion_interval


def _movable(block: Block, cells: Array, by_class: Array) -> Array:
    """The most cases that can enter or leave some cells, when so many do each class."""
    depends_on_class = cells > cells.min(axis=2, keepdims=True)
    return (depends_on_class.any(axis=1) @ by_class)[block.proportion]


class Relabelling:
    """Of the fit's cases, as far as one limit allows."""

    def __init__(self, votes: Votes, standing: Standing, room: Room, odds_ratio: float) -> None:
        self.votes, self.standing, self.room = votes, standing, room
        self.accuracies = accuracy_ends(votes, standing, room, odds_ratio)
        margins = votes.fitted.margins
        self.joint = (
            share(margins, totals_of(votes.layout, margins)) * margins[0] / margins[0].sum()
        )

    def _least_share(self, block: Block, cells: Array) -> Array:
        """Of what is given, in any classes: the cells lose all they can, and the others gain."""
        others = block.given - cells
        own, rest = block.summed(self.joint, cells), block.summed(self.joint, others)
        leaving = _movable(block, cells, self.room.lost)
        entering = _movable(block, others, self.room.gained)
        is_fixed = _movable(block, block.given, np.ones(len(self.room.lost))) == 0
        moved = np.minimum(leaving, entering)
        leaving, entering = np.where(is_fixed, moved, [leaving, entering])
        left = np.maximum(own - leaving, 0)
        return share(left, left + rest + entering)

    def _least_rate(self, block: Block, cells: Array, axes: Array) -> Array:
        """In one class: cases that mislead dilute every cell, and errors may really be right."""
        room, fitted = self.room, self.votes.fitted
        true = block.given.any(axis=1).argmax(axis=1)[block.proportion]
        rate = share(block.summed(self.joint, cells), block.summed(self.joint, block.given))
        accuracy = self.standing.fitted[axes]
        lowest, highest = self.accuracies[0][:, axes]
        kept = np.minimum(
            share(room.least_right, fitted.class_right)[true], share(lowest, accuracy)
        )

        # A rater may be right just where the rest are misled, as far as its accuracy can rise.
        vindicated = np.minimum(room.lost_hits[true], highest - accuracy)
        righted = np.maximum.reduce(
            [
                (room.most_right - fitted.class_right)[true],
                share(vindicated, fitted.cases.sum(axis=0)[true]),
                rate * share(highest - accuracy, 1 - accuracy),
            ]
        )
        has_errors = (cells * ~is_right(self.votes.layout)[block.codes[0]]).any(axis=(1, 2))
        return np.maximum(np.minimum(rate * kept, rate - righted * has_errors[block.proportion]), 0)

    def _of_accuracies(self, block: Block, axes: Array) -> Array:
        """Over the cases that are given: all of a rater's, or those that it decided."""
        margins = self.votes.fitted.margins
        cases = block.summed(margins, np.ones_like(block.given))
        given = share(block.summed(margins, block.given), cases)
        scaled = np.minimum(share(self.accuracies[..., axes], given), 1)
        return np.where(given > 0, scaled, [[0.0], [1.0]])

    def _of_block(self, block: Block, axes: Array, z: float) -> Array:
        is_in_one_class = (block.given.any(axis=1).sum(axis=1) == 1)[block.proportion]
        least, least_else = (
            np.where(
                is_in_one_class,
                self._least_rate(block, cells, axes),
                self._least_share(block, cells),
            )
            for cells in (block.event, block.given - block.event)
        )
        cases = block.summed(self.votes.fitted.sure, block.given)
        ends = _with_sampling_error(np.array([least, 1 - least_else]), cases, z)
        is_accuracy = (block.event == np.eye(*block.event.shape[1:])).all(axis=(1, 2))
        is_accuracy = is_accuracy[block.proportion] & (axes != TRUTH)
        return np.where(is_accuracy, self._of_accuracies(block, axes), ends)

    def _of_the_mean(self, z: float) -> Array:
        """The raters' own ends, by workload."""
        low, high = np.average(self.accuracies[0], axis=1, weights=self.votes.workloads)
        return _with_sampling_error(np.array([low, high]), np.array(self.votes.cases), z)

    def ends(self, proportions: Proportions, z: float) -> Array:
        found = np.zeros((2, 2, len(proportions.names)))
        for block in proportions.blocks:
            axes = proportions.axes[block.columns]
            is_mean = axes[0] == ANY_RATER
            own = self._of_the_mean(z)[..., None] if is_mean else self._of_block(block, axes, z)
            found[..., block.columns] = own
        return found


def _with_sampling_error(ends: Array, cases: Array, z: float) -> Array:
    (lower, _), (_, upper) = (proportion_interval(end, cases, z) for end in ends)
    return np.array([ends, [lower, upper]])
