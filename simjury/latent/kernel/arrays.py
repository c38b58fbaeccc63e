"""What the kernel is given. A `*_start` buffer delimits runs: item i owns start[i] to start[i+1].

A model is a set of *simplices*, each a distribution over its *cells*. Simplex 0, the root, holds
the latent classes; the others hold blocks of observed variables given a class. A *row* is a
product of cells, one complete outcome, and a *pattern* is a sum of rows.
"""

from typing import NamedTuple

import numpy as np

from simjury.latent.kernel.lanes import Buffer, Pointer


class Design(NamedTuple):
    parameters: int
    root_parameters: int
    """The root owns the first parameters."""
    simplices: int
    cells: int
    probit: bool
    """Whether simplices other than the root use the probit link rather than the softmax."""
    cell_start: Pointer
    offset: Pointer
    prior: Pointer
    """Each cell's count among pseudo-cases spread evenly, one to a class."""
    entry_start: Pointer
    """Sparse design rows. Outside the root, the cells of a simplex all list the same columns."""
    column: Pointer
    coefficient: Pointer


class Patterns(NamedTuple):
    size: int
    row_start: Pointer
    cell_start: Pointer
    cell: Pointer


class Goals(NamedTuple):
    """Estimands as sums of terms, each a product of events to the power 1 or -1."""

    size: int
    events: Patterns
    term_start: Pointer
    coefficient: Pointer
    factor_start: Pointer
    event: Pointer
    power: Pointer


class Sparse(NamedTuple):
    """A vector under construction: `size[0]` columns in use, and each column's slot or -1."""

    size: Pointer
    slot: Pointer
    column: Pointer
    value: Pointer


class Work(NamedTuple):
    """Scratch memory, with one lane for each fit in progress."""

    parameters: int
    second_order: bool
    """Whether the information is wanted, or only the gradient."""
    beta: Pointer
    counts: Pointer
    probability: Pointer
    linear: Pointer
    score: Pointer
    """Gradients of the cells' log probabilities, laid out like the design; uncentred in the root."""
    root_mean: Pointer
    expected: Pointer
    """The cases that each cell is expected to hold, given the data."""
    alone: Pointer
    """The part of `expected` whose outer product is still owed to the information."""
    gradient: Pointer
    information: Pointer
    """A packed lower triangle; `packed[i * parameters + j]` is the place of (i, j)."""
    packed: Pointer
    every_column: Pointer
    inverse_pivot: Pointer
    row: Sparse
    mean: Sparse
    term_gradient: Pointer
    goal_gradient: Pointer
    solution: Pointer
    kept_beta: Pointer
    direction: Pointer
    state: Pointer
    task: Pointer


def workspace(design: Design, patterns: int, second_order: bool) -> Work:
    size = design.parameters
    high, low = np.indices((size, size))
    high, low = np.maximum(high, low), np.minimum(high, low)

    def sparse() -> Sparse:
        indexes = map(Buffer.indexes, ([0], np.full(size, -1), np.zeros(size)))
        return Sparse(*indexes, Buffer.lanes(size))  # type: ignore[call-arg]

    special = {
        "parameters": size,
        "second_order": second_order,
        "counts": Buffer.lanes(patterns),
        "score": Buffer.lanes(len(design.column.array)),
        "information": Buffer.lanes(size * (size + 1) // 2),
        "packed": Buffer.indexes(high * (high + 1) // 2 + low),
        "every_column": Buffer.indexes(np.arange(size)),
        "row": sparse(),
        "mean": sparse(),
        "state": Buffer.lanes(16),
        "task": Buffer.lanes(1),
    }
    for name in "probability", "linear", "expected", "alone":
        special[name] = Buffer.lanes(design.cells)
    return Work._make(
        special[name] if name in special else Buffer.lanes(size) for name in Work._fields
    )
