"""What the kernel is given. A `*_start` buffer delimits runs: item i owns start[i] to start[i+1].

A model is a set of *simplices*, each a distribution over its *cells*. Simplex 0, the root, holds
the latent classes; the others each hold a component of the observed variables, given a class. A
cell's linear predictor is its offset plus its *entries*, each a coefficient times a parameter. A
*row* is a product of cells, the root's first, for one outcome, and a *pattern* is a sum of rows.
"""

from typing import NamedTuple

from simjury.latent.kernel.lanes import Buffer, Pointer

QUEUE = 4
"""Outer products added in each pass over the information, which saves loads and stores."""
_FEW_PARAMETERS = 24
"""Up to this many, looking for a score's zeros costs more than skipping them saves."""


class PackedModel(NamedTuple):
    parameters: int
    simplices: int
    cells: int
    probit: bool
    """Whether simplices other than the root use the probit link rather than the softmax."""
    loadings: int
    """How many of the last parameters are loadings, which are held within `loading_limit`."""
    loading_limit: float
    cell_start: Pointer
    """(simplices + 1,)"""
    offset: Pointer
    """(cells,)"""
    prior: Pointer
    """(cells,): each one's count among pseudo-cases spread evenly, one to a class."""
    entry_start: Pointer
    """(cells + 1,)"""
    column: Pointer
    """(entries,): the parameter. Outside the root, a simplex's cells all list the same ones."""
    coefficient: Pointer
    """(entries,): 1 throughout the root."""


class Patterns(NamedTuple):
    size: int
    row_start: Pointer
    """(size + 1,)"""
    cell_start: Pointer
    """(rows + 1,)"""
    cell: Pointer
    """The cells of each row in turn."""


class Quantities(NamedTuple):
    """Functions of the fit, such as estimands.

    Each is a sum of terms, and a term is a coefficient times factors: probabilities of events.
    """

    size: int
    events: Patterns
    term_start: Pointer
    """(size + 1,)"""
    coefficient: Pointer
    """(terms,)"""
    factor_start: Pointer
    """(terms + 1,)"""
    event: Pointer
    """(factors,)"""
    power: Pointer
    """(factors,): 1 or -1."""


class Work(NamedTuple):
    """Scratch memory, with one lane for each fit in progress. `workspace` gives the shapes."""

    parameters: int
    second_order: bool
    """Whether the information is wanted, or only the gradient."""
    sparse: bool
    """Whether a pattern's score has few of the parameters, as when most are other groups'."""

    # The point to evaluate, and the data.
    beta: Pointer
    counts: Pointer

    # The cells at that point.
    probability: Pointer
    deviate: Pointer
    """Under the probit link, each cell's normal deviate."""
    probit_slope: Pointer
    """The derivative of its log probability in that: φ / Φ."""
    score: Pointer
    """Gradients of the cells' log probabilities, by entry. Not for the root."""
    root_mean: Pointer
    """The mean of the root's design rows. A root cell's score is its row less this."""
    expected: Pointer
    """The cases that each cell is expected to hold, given the data."""
    owed: Pointer
    """The part of `expected` whose outer product is still to be taken from the information."""

    # The derivatives.
    gradient: Pointer
    information: Pointer
    """A lower triangle, row after row."""
    row_score: Pointer
    mean_score: Pointer
    term_gradient: Pointer
    quantity_gradient: Pointer

    # For `algebra`.
    columns: Pointer
    queue: Pointer
    queued_weight: Pointer
    queue_length: Pointer
    inverse_pivot: Pointer
    solution: Pointer

    # For a climb or a chain: where it stands, and which way it is going.
    kept_beta: Pointer
    direction: Pointer

    readout: Pointer
    """Single lanes can be read only from memory, so a result passes through here."""


def workspace(model: PackedModel, patterns: int, second_order: bool) -> Work:
    size = model.parameters
    root_cells = model.cell_start.array[1]
    root_entries = model.entry_start.array[root_cells]
    if (model.coefficient.array[:root_entries] != 1).any():
        raise NotImplementedError("the derivatives of the root simplex need coefficients of 1")
    root_parameters = model.column.array[:root_entries].max() + 1
    mostly_root = bool(2 * root_parameters > max(size, _FEW_PARAMETERS))
    return Work(
        parameters=size,
        second_order=second_order,
        sparse=model.simplices == 1 or mostly_root,
        beta=Buffer.lanes(size),
        counts=Buffer.lanes(patterns),
        probability=Buffer.lanes(model.cells),
        deviate=Buffer.lanes(model.cells),
        probit_slope=Buffer.lanes(model.cells),
        score=Buffer.lanes(len(model.column.array)),
        root_mean=Buffer.lanes(size),
        expected=Buffer.lanes(model.cells),
        owed=Buffer.lanes(model.cells),
        gradient=Buffer.lanes(size),
        information=Buffer.lanes(size * (size + 1) // 2),
        row_score=Buffer.lanes(size),
        mean_score=Buffer.lanes(size),
        term_gradient=Buffer.lanes(size),
        quantity_gradient=Buffer.lanes(size),
        columns=Buffer.indexes(range(size)),
        queue=Buffer.lanes(QUEUE * size),
        queued_weight=Buffer.lanes(QUEUE),
        queue_length=Buffer.indexes([0]),
        inverse_pivot=Buffer.lanes(size),
        solution=Buffer.lanes(size),
        kept_beta=Buffer.lanes(size),
        direction=Buffer.lanes(size),
        readout=Buffer.lanes(1),
    )
