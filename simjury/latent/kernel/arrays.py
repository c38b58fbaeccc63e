"""What the kernel is given. A `*_start` buffer delimits runs: item i owns start[i] to start[i+1].

A model is a set of *simplices*, each a distribution over its *cells*. Simplex 0, the root, holds
the latent classes; the others hold blocks of observed variables given a class. A *row* is a
product of cells, the root's first, for one outcome, and a *pattern* is a sum of rows.
"""

from typing import NamedTuple

from simjury.latent.kernel.lanes import Buffer, Pointer

QUEUE = 4


class Design(NamedTuple):
    parameters: int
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


class Work(NamedTuple):
    """Scratch memory, with one lane for each fit in progress."""

    parameters: int
    second_order: bool
    """Whether the information is wanted, or only the gradient."""
    beta: Pointer
    counts: Pointer
    probability: Pointer
    linear: Pointer
    """Under the probit link, each cell's normal deviate."""
    score: Pointer
    """Gradients of the cells' log probabilities, laid out like the design. Not for the root."""
    root_mean: Pointer
    expected: Pointer
    """The cases that each cell is expected to hold, given the data."""
    alone: Pointer
    """The part of `expected` whose outer product is still owed to the information."""
    gradient: Pointer
    information: Pointer
    """A lower triangle, row after row."""
    sparse: bool
    """Whether a pattern's score has few of the parameters, as when most are other groups'."""
    columns: Pointer
    queue: Pointer
    queued_weight: Pointer
    queue_length: Pointer
    inverse_pivot: Pointer
    row_score: Pointer
    mean_score: Pointer
    term_gradient: Pointer
    goal_gradient: Pointer
    solution: Pointer
    kept_beta: Pointer
    direction: Pointer
    state: Pointer
    task: Pointer


def workspace(design: Design, patterns: int, second_order: bool) -> Work:
    size = design.parameters
    root_entries = design.entry_start.array[design.cell_start.array[1]]
    if (design.coefficient.array[:root_entries] != 1).any():
        raise NotImplementedError("the derivatives of the root simplex need coefficients of 1")
    root_parameters = design.column.array[:root_entries].max() + 1
    special = {
        "parameters": size,
        "second_order": second_order,
        "counts": Buffer.lanes(patterns),
        "score": Buffer.lanes(len(design.column.array)),
        "information": Buffer.lanes(size * (size + 1) // 2),
        "sparse": design.simplices == 1 or bool(2 * root_parameters > max(size, 24)),
        "columns": Buffer.indexes(range(size)),
        "queue": Buffer.lanes(QUEUE * size),
        "queued_weight": Buffer.lanes(QUEUE),
        "queue_length": Buffer.indexes([0]),
        "state": Buffer.lanes(16),
        "task": Buffer.lanes(1),
    }
    for name in "probability", "linear", "expected", "alone":
        special[name] = Buffer.lanes(design.cells)
    return Work._make(
        special[name] if name in special else Buffer.lanes(size) for name in Work._fields
    )
