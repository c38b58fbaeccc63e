"""Rank-one updates and a Cholesky solver, on lanes."""

from simjury.latent.kernel.arrays import QUEUE, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import Lanes, Pointer, anywhere, full, maximum, where


@compiled
def zero(buffer: Pointer, size: int) -> None:
    for i in range(size):
        buffer[i] = full(0.0)


@compiled
def flush(work: Work) -> None:
    """Add the queued outer products, four to each pass over the information.

    They are added one after another, so a lane's sums do not depend on how they were grouped.
    """
    size, weight = work.parameters, work.queued_weight
    if not work.queue_length[0]:
        return
    for slot in range(work.queue_length[0], QUEUE):
        weight[slot] = full(0.0)
        zero(work.queue + slot * size, size)
    a, b, c, d = work.queue, work.queue + size, work.queue + 2 * size, work.queue + 3 * size
    for i in range(size):
        row = work.information + i * (i + 1) // 2
        wa, wb, wc, wd = weight[0] * a[i], weight[1] * b[i], weight[2] * c[i], weight[3] * d[i]
        for j in range(i + 1):
            row[j] = row[j] + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
    work.queue_length[0] = 0


@compiled
def add_sparse_outer(work: Work, weight: Lanes, column: Pointer, value: Pointer, size: int) -> None:
    """Add `weight * v v'` at once, for a vector whose columns ascend."""
    for a in range(size if work.second_order else 0):
        row, scaled = work.information + column[a] * (column[a] + 1) // 2, weight * value[a]
        for b in range(a + 1):
            row[column[b]] += scaled * value[b]


@compiled
def add_outer(work: Work, weight: Lanes, vector: Pointer) -> None:
    """Add `weight * v v'` to the information: at once if it is mostly zeros, else by the queue."""
    if not (work.second_order and anywhere(weight)):
        return
    if work.sparse:
        size = 0
        for j in range(work.parameters):
            work.columns[size], work.queue[size] = j, vector[j]
            size += anywhere(vector[j])
        add_sparse_outer(work, weight, work.columns, work.queue, size)
        return
    slot = work.queue_length[0]
    for j in range(work.parameters):
        work.queue[slot * work.parameters + j] = vector[j]
    work.queued_weight[slot], work.queue_length[0] = weight, slot + 1
    if slot + 1 == QUEUE:
        flush(work)


@compiled
def add_indicator_outer(work: Work, weight: Lanes, column: Pointer, size: int) -> None:
    """The same for a vector of ones."""
    for a in range(size if work.second_order else 0):
        row = work.information + column[a] * (column[a] + 1) // 2
        for b in range(a + 1):
            row[column[b]] += weight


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
