"""Sparse vectors, rank-one updates and a Cholesky solver, on lanes."""

from simjury.latent.kernel.arrays import Sparse, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import Lanes, Pointer, full, maximum, where


@compiled
def zero(buffer: Pointer, size: int) -> None:
    for i in range(size):
        buffer[i] = full(0.0)


@compiled
def clear(vector: Sparse) -> None:
    for i in range(vector.size[0]):
        vector.slot[vector.column[i]] = -1
    vector.size[0] = 0


@compiled
def add_to(vector: Sparse, column: int, value: Lanes) -> None:
    slot = vector.slot[column]
    if slot < 0:
        size = vector.size[0]
        vector.slot[column], vector.column[size], vector.value[size] = size, column, value
        vector.size[0] = size + 1
    else:
        vector.value[slot] += value


@compiled
def add_outer(work: Work, weight: Lanes, column: Pointer, value: Pointer, size: int) -> None:
    """Add `weight * v v'` to the information, for a vector with distinct columns."""
    information = work.information
    for a in range(size if work.second_order else 0):
        scaled, places = weight * value[a], work.packed + column[a] * work.parameters
        for b in range(a + 1):
            information[places[column[b]]] += scaled * value[b]


@compiled
def factorise(work: Work, floor: Lanes) -> Lanes:
    """Overwrite the information with its LDL' factors; return where it was not positive definite.

    A negative pivot changes sign, which turns the Newton step away from a saddle.
    """
    matrix, scaled = work.information, work.solution
    indefinite = full(0.0)
    for i in range(work.parameters):
        row = matrix + i * (i + 1) // 2
        pivot = row[i]
        for j in range(i):
            earlier, entry = matrix + j * (j + 1) // 2, row[j]
            for k in range(j):
                entry -= scaled[k] * earlier[k]
            scaled[j], row[j] = entry, entry * work.inverse_pivot[j]
            pivot -= entry * row[j]
        indefinite = where(pivot < -floor, 1.0, indefinite)
        work.inverse_pivot[i] = 1.0 / maximum(abs(pivot), floor)
    return indefinite


@compiled
def quadratic_form(work: Work, vector: Pointer) -> Lanes:
    """v' I⁻¹ v from the factors, leaving `solve` half done in `work.solution`."""
    total = full(0.0)
    for i in range(work.parameters):
        row, entry = work.information + i * (i + 1) // 2, vector[i]
        for k in range(i):
            entry -= row[k] * work.solution[k]
        work.solution[i] = entry
        total += entry * entry * work.inverse_pivot[i]
    return total


@compiled
def solve(work: Work, vector: Pointer) -> Lanes:
    """Put I⁻¹ v in `work.solution`, and return v' I⁻¹ v."""
    total = quadratic_form(work, vector)
    for i in range(work.parameters):
        work.solution[i] *= work.inverse_pivot[i]
    for i in range(work.parameters - 1, 0, -1):
        row, entry = work.information + i * (i + 1) // 2, work.solution[i]
        for k in range(i):
            work.solution[k] -= row[k] * entry
    return total
