"""Rank-one updates of the information, and a Cholesky solver, on lanes."""

from typing import Protocol

from simjury.core.tables import Array
from simjury.latent.kernel.arrays import QUEUE, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import Lanes, Pointer, anywhere, full, maximum, where


class Matrix(Protocol):
    """The part of a workspace that the solver needs."""

    @property
    def parameters(self) -> int: ...
    @property
    def second_order(self) -> bool: ...
    @property
    def information(self) -> Pointer: ...
    @property
    def inverse_pivot(self) -> Pointer: ...
    @property
    def solution(self) -> Pointer: ...


@compiled
def zero(buffer: Pointer, size: int) -> None:
    for i in range(size):
        buffer[i] = full(0.0)


@compiled
def load(buffer: Pointer, lane: int, source: Array, row: int) -> None:
    """Copy a row of a matrix into one lane of a buffer."""
    for i in range(source.shape[1]):
        buffer[i, lane] = source[row, i]


@compiled
def triangle(rows: int) -> int:
    """The entries in so many rows of a lower triangle, and so where the next row starts."""
    return rows * (rows + 1) // 2


@compiled
def flush(work: Work) -> None:
    """Add the queued outer products, all four in one pass over the information.

    They are added one after another, so a lane's sums do not depend on how they were grouped.
    """
    if not work.queue_length[0]:
        return
    size = work.parameters
    weight = work.queued_weight
    for unused in range(work.queue_length[0], QUEUE):
        weight[unused] = full(0.0)
        zero(work.queue + unused * size, size)

    a = work.queue
    b = a + size
    c = b + size
    d = c + size
    for i in range(size):
        row = work.information + triangle(i)
        a_i = weight[0] * a[i]
        b_i = weight[1] * b[i]
        c_i = weight[2] * c[i]
        d_i = weight[3] * d[i]
        for j in range(i + 1):
            row[j] = row[j] + a_i * a[j] + b_i * b[j] + c_i * c[j] + d_i * d[j]
    work.queue_length[0] = 0


@compiled
def add_sparse_outer(
    work: Matrix, weight: Lanes, column: Pointer, value: Pointer, size: int
) -> None:
    """Add `weight * v v'` at once, where v has `size` values in ascending columns."""
    if not work.second_order:
        return
    for a in range(size):
        row = work.information + triangle(column[a])
        scaled = weight * value[a]
        for b in range(a + 1):
            row[column[b]] += scaled * value[b]


@compiled
def add_indicator_outer(work: Work, weight: Lanes, column: Pointer, size: int) -> None:
    """The same where the values are all 1."""
    if not work.second_order:
        return
    for a in range(size):
        row = work.information + triangle(column[a])
        for b in range(a + 1):
            row[column[b]] += weight


@compiled
def add_outer(work: Work, weight: Lanes, vector: Pointer) -> None:
    """Add `weight * v v'` to the information: at once if v is mostly zeros, else by the queue."""
    if not (work.second_order and anywhere(weight)):
        return
    if work.sparse:
        # Every value is written and only those that count are kept, which avoids a branch.
        kept = 0
        for j in range(work.parameters):
            work.columns[kept] = j
            work.queue[kept] = vector[j]
            kept += anywhere(vector[j])
        add_sparse_outer(work, weight, work.columns, work.queue, kept)
        return
    slot = work.queue_length[0]
    for j in range(work.parameters):
        work.queue[slot * work.parameters + j] = vector[j]
    work.queued_weight[slot] = weight
    work.queue_length[0] = slot + 1
    if slot + 1 == QUEUE:
        flush(work)


@compiled
def factorise(work: Matrix, least_pivot: Lanes) -> Lanes:
    """Factorise the information as L D L'; return 1 where it is not positive definite.

    L goes below the information's diagonal, and D⁻¹ in `work.inverse_pivot`. A negative pivot
    changes sign, which turns the Newton step away from a saddle.
    """
    unscaled = work.solution  # the row of L D in progress
    indefinite = full(0.0)
    for i in range(work.parameters):
        row = work.information + triangle(i)
        pivot = row[i]
        for j in range(i):
            earlier_row = work.information + triangle(j)
            entry = row[j]
            for k in range(j):
                entry -= unscaled[k] * earlier_row[k]
            factor = entry * work.inverse_pivot[j]
            unscaled[j] = entry
            row[j] = factor
            pivot -= entry * factor
        indefinite = where(pivot < -least_pivot, 1.0, indefinite)
        work.inverse_pivot[i] = 1.0 / maximum(abs(pivot), least_pivot)
    return indefinite


@compiled
def quadratic_form(work: Matrix, vector: Pointer) -> Lanes:
    """v' I⁻¹ v from the factors, by forward substitution. Leaves L⁻¹ v in `work.solution`."""
    total = full(0.0)
    for i in range(work.parameters):
        row = work.information + triangle(i)
        entry = vector[i]
        for k in range(i):
            entry -= row[k] * work.solution[k]
        work.solution[i] = entry
        total += entry * entry * work.inverse_pivot[i]
    return total


@compiled
def solve(work: Matrix, vector: Pointer) -> Lanes:
    """Put I⁻¹ v in `work.solution`, and return v' I⁻¹ v."""
    total = quadratic_form(work, vector)
    for i in range(work.parameters):
        work.solution[i] *= work.inverse_pivot[i]
    for i in range(work.parameters - 1, 0, -1):  # back substitution
        row = work.information + triangle(i)
        entry = work.solution[i]
        for k in range(i):
            work.solution[k] -= row[k] * entry
    return total
