"""One pass over a crowd: each row's votes, and how each rater stands to the other witnesses."""

from typing import NamedTuple

from simjury.crowds.kernel import Rows
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import Pointer

AGREEMENT, SPLIT, OTHERS_SPLIT = range(3)
MEASURES = 3
MOMENTS = 3
"""The cases, the sum and the sum of squares."""


class Codes(NamedTuple):
    """What each code is."""

    axis: Pointer
    vote: Pointer
    """A class, or else negative."""
    is_witness: Pointer


@compiled
def _note(sums: Pointer, measure: int, cases: float, value: float) -> None:
    sums[measure * MOMENTS] += cases
    sums[measure * MOMENTS + 1] += cases * value
    sums[measure * MOMENTS + 2] += cases * value * value


@entry_point
def add_up(rows: Rows, codes: Codes, tallies: Pointer, sums: Pointer) -> None:
    """Splits are counted as if the commonest label were right, which gives the most of them.

    `tallies` gets each row's witnesses, and then their votes for each class. `sums` is shaped
    (axes, `MEASURES`, `MOMENTS`).
    """
    for row in range(rows.size):
        tally = tallies + row * (1 + rows.classes)
        votes = tally + 1
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            code = rows.codes[entry]
            tally[0] += codes.is_witness[code]
            if codes.vote[code] >= 0:
                votes[codes.vote[code]] += codes.is_witness[code]

        most = 0
        next_most = 0
        for k in range(rows.classes):
            next_most = max(next_most, min(most, votes[k]))
            most = max(most, votes[k])

        cases = rows.cases[row]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            code = rows.codes[entry]
            others = tally[0] - codes.is_witness[code]
            if others < 1:
                continue
            own = sums + codes.axis[code] * MEASURES * MOMENTS
            vote = codes.vote[code]
            allies = votes[vote] - codes.is_witness[code] if vote >= 0 else 0
            leads = vote >= 0 and allies + 1 >= most
            _note(own, AGREEMENT, cases, allies / others)
            _note(own, SPLIT, cases, (others - allies if leads else most) / others)
            if others > 1:
                right = max(allies, next_most) if vote >= 0 and votes[vote] == most else most
                _note(own, OTHERS_SPLIT, cases, 2 * right * (others - right) / (others**2 - others))
