"""One pass over a crowd: each row's votes, and how each rater stands to the rest."""

from typing import NamedTuple

from simjury.crowds.kernel import Rows
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import Pointer

NO_RATING = -2
"""In place of a vote, for a code that is no rater's. An abstention's is -1."""
AGREEMENT, SPLIT, OTHERS_SPLIT = range(3)
MEASURES = 3
MOMENTS = 3
"""The cases, the sum and the sum of squares."""


class Tally(NamedTuple):
    vote_of_code: Pointer
    axis_of_code: Pointer
    sizes: Pointer
    """Each row's ratings."""
    votes: Pointer
    """(rows, classes)"""
    sums: Pointer
    """(axes, `MEASURES`, `MOMENTS`)"""


@compiled
def _note(sums: Pointer, measure: int, cases: float, value: float) -> None:
    sums[measure * MOMENTS] += cases
    sums[measure * MOMENTS + 1] += cases * value
    sums[measure * MOMENTS + 2] += cases * value * value


@entry_point
def add_up(rows: Rows, tally: Tally) -> None:
    """Splits are counted as if the commonest label were right, which gives the most of them."""
    for row in range(rows.size):
        votes = tally.votes + row * rows.classes
        size = 0
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            vote = tally.vote_of_code[rows.codes[entry]]
            size += vote != NO_RATING
            if vote >= 0:
                votes[vote] += 1
        tally.sizes[row] = size
        others = size - 1
        if others < 1:
            continue

        most = 0
        next_most = 0
        for k in range(rows.classes):
            next_most = max(next_most, min(most, votes[k]))
            most = max(most, votes[k])

        cases = rows.cases[row]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            vote = tally.vote_of_code[rows.codes[entry]]
            if vote == NO_RATING:
                continue
            sums = tally.sums + tally.axis_of_code[rows.codes[entry]] * MEASURES * MOMENTS
            allies = votes[vote] - 1 if vote >= 0 else 0
            leads = vote >= 0 and votes[vote] == most
            _note(sums, AGREEMENT, cases, allies / others)
            _note(sums, SPLIT, cases, (others - allies if leads else most) / others)
            if others > 1:
                right = max(allies, next_most) if leads else most
                split = 2 * right * (others - right) / (others * (others - 1))
                _note(sums, OTHERS_SPLIT, cases, split)
