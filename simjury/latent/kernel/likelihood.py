"""The log-likelihood of a latent class model, with its exact gradient and information.

One evaluation is `begin`, then `absorb` for each pattern that has cases, then `finish`. Observed
information is complete minus missing (Louis 1982): the cells give the first, and the variance of
the score among a pattern's rows gives the second.
"""

import math

from simjury.latent.kernel.algebra import (
    add_indicator_outer,
    add_outer,
    add_sparse_outer,
    flush,
    zero,
)
from simjury.latent.kernel.arrays import Design, Patterns, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import WIDTH, Lanes, Pointer, anywhere, exp, full, log, maximum

_TINY = 1e-300


@compiled
def set_probabilities(design: Design, work: Work) -> None:
    """Every cell's probability at `work.beta`."""
    for simplex in range(design.simplices):
        first, last = design.cell_start[simplex], design.cell_start[simplex + 1]
        largest, total = full(-1e300), full(0.0)
        for cell in range(first, last):
            linear = full(design.offset[cell])
            for entry in range(design.entry_start[cell], design.entry_start[cell + 1]):
                linear += design.coefficient[entry] * work.beta[design.column[entry]]
            work.probability[cell], largest = linear, maximum(linear, largest)
        if design.probit and simplex > 0:
            for cell in range(first, last):
                work.linear[cell] = maximum(work.probability[cell], -24.0)
                for lane in range(WIDTH):
                    deviate = work.linear[cell, lane]
                    work.probability[cell, lane] = 0.5 * math.erfc(-deviate / math.sqrt(2.0))
            continue
        for cell in range(first, last):
            work.probability[cell] = exp(work.probability[cell] - largest)
            total += work.probability[cell]
        scale = 1.0 / total
        for cell in range(first, last):
            work.probability[cell] *= scale


@compiled
def _probit_slope(work: Work, cell: int) -> Lanes:
    deviate = work.linear[cell]
    return exp(-0.5 * deviate * deviate) / (math.sqrt(2 * math.pi) * work.probability[cell])


@compiled
def _set_scores(design: Design, work: Work) -> None:
    zero(work.root_mean, design.parameters)
    for cell in range(design.cell_start[1]):
        for entry in range(design.entry_start[cell], design.entry_start[cell + 1]):
            work.root_mean[design.column[entry]] += work.probability[cell]
    for simplex in range(1, design.simplices):
        first, last = design.cell_start[simplex], design.cell_start[simplex + 1]
        for k in range(design.entry_start[first + 1] - design.entry_start[first]):
            mean = full(0.0)
            for cell in range(first, last):
                mean += work.probability[cell] * design.coefficient[design.entry_start[cell] + k]
            for cell in range(first, last):
                entry = design.entry_start[cell] + k
                if design.probit:
                    work.score[entry] = _probit_slope(work, cell) * design.coefficient[entry]
                else:
                    work.score[entry] = design.coefficient[entry] - mean


@compiled
def begin(design: Design, work: Work) -> None:
    set_probabilities(design, work)
    _set_scores(design, work)
    work.queue_length[0] = 0
    zero(work.expected, design.cells)
    zero(work.alone, design.cell_start[1])
    zero(work.information, design.parameters * (design.parameters + 1) // 2)


@compiled
def row_probability(patterns: Patterns, row: int, work: Work) -> Lanes:
    product = full(1.0)
    for place in range(patterns.cell_start[row], patterns.cell_start[row + 1]):
        product *= work.probability[patterns.cell[place]]
    return product


@compiled
def probability(patterns: Patterns, pattern: int, work: Work) -> Lanes:
    total = full(_TINY)
    for row in range(patterns.row_start[pattern], patterns.row_start[pattern + 1]):
        total += row_probability(patterns, row, work)
    return total


@compiled
def _add_score(design: Design, cell: int, weight: Lanes, vector: Pointer, work: Work) -> None:
    for entry in range(design.entry_start[cell], design.entry_start[cell + 1]):
        in_root = cell < design.cell_start[1]
        vector[design.column[entry]] += weight if in_root else weight * work.score[entry]


@compiled
def absorb(design: Design, patterns: Patterns, pattern: int, cases: Lanes, work: Work) -> Lanes:
    """Add a pattern's cases; return its probability and leave its score in `work.mean_score`."""
    total, size = probability(patterns, pattern, work), design.parameters
    scale, mean, deviation, so_far = 1.0 / total, work.mean_score, work.row_score, full(0.0)
    zero(mean, size)
    for row in range(patterns.row_start[pattern], patterns.row_start[pattern + 1]):
        posterior = row_probability(patterns, row, work) * scale
        first, last = patterns.cell_start[row], patterns.cell_start[row + 1]
        for place in range(first, last):
            work.expected[patterns.cell[place]] += cases * posterior
        if not work.second_order:
            continue
        if design.simplices == 1:
            # Each row is one cell, whose outer product `finish` adds once for all patterns.
            work.alone[patterns.cell[first]] += cases * posterior
            _add_score(design, patterns.cell[first], posterior, mean, work)
            continue
        # Welford's update: the variance among m rows takes only m - 1 outer products.
        is_first = row == patterns.row_start[pattern]
        for j in range(0 if is_first else size):
            deviation[j] = -mean[j]
        for place in range(first, last):
            _add_score(
                design, patterns.cell[place], full(1.0), mean if is_first else deviation, work
            )
        if not is_first:
            step = posterior / (so_far + posterior + _TINY)
            add_outer(work, -cases * so_far * step, deviation)
            for j in range(size):
                mean[j] += step * deviation[j]
        so_far += posterior
    if design.simplices == 1:
        add_outer(work, cases, mean)
    return total


@compiled
def _absorb_two_cells(design: Design, one: int, other: int, cases: Lanes, work: Work) -> Lanes:
    """`absorb` for a pattern that is two root cells, whose variance needs no mean score."""
    total = work.probability[one] + work.probability[other]
    first, second = work.probability[one] / total, work.probability[other] / total
    variance = cases * first * second
    work.expected[one] += cases * first
    work.expected[other] += cases * second
    work.alone[one] += variance
    work.alone[other] += variance
    for a in range(design.entry_start[one], design.entry_start[one + 1]):
        for b in range(design.entry_start[other], design.entry_start[other + 1]):
            high, low = (
                max(design.column[a], design.column[b]),
                min(design.column[a], design.column[b]),
            )
            work.information[high * (high + 1) // 2 + low] += variance * (
                2.0 if high == low else 1.0
            )
    return total


@compiled
def absorb_data(design: Design, data: Patterns, work: Work) -> Lanes:
    """Absorb `work.counts` and return their log-likelihood. Unseen patterns cost nothing."""
    loglik = full(0.0)
    for pattern in range(data.size):
        cases = work.counts[pattern]
        if not anywhere(cases):
            continue
        row = data.row_start[pattern]
        if design.simplices == 1 and data.row_start[pattern + 1] == row + 2:
            total = _absorb_two_cells(design, data.cell[row], data.cell[row + 1], cases, work)
        else:
            total = absorb(design, data, pattern, cases, work)
        loglik += cases * log(total)
    return loglik


@compiled
def absorb_prior(design: Design, pseudo_cases: float, work: Work) -> Lanes:
    log_prior = full(0.0)
    if pseudo_cases > 0:
        for cell in range(design.cells):
            work.expected[cell] += pseudo_cases * design.prior[cell]
            log_prior += pseudo_cases * design.prior[cell] * log(work.probability[cell])
    return log_prior


@compiled
def _cases_in(design: Design, simplex: int, work: Work) -> Lanes:
    cases = full(0.0)
    for cell in range(design.cell_start[simplex], design.cell_start[simplex + 1]):
        cases += work.expected[cell]
    return cases


@compiled
def _finish_root(design: Design, damping: Lanes, work: Work) -> None:
    """The root's design rows are sparse ones, and centring them would fill them: centre last."""
    flush(work)  # first, so that the order of additions is the same whatever was queued
    cases = _cases_in(design, 0, work)
    damped = cases + damping * abs(cases)
    for cell in range(design.cell_start[1]):
        start, stop = design.entry_start[cell], design.entry_start[cell + 1]
        weight = damped * work.probability[cell] - work.alone[cell]
        add_indicator_outer(work, weight, design.column + start, stop - start)
        for entry in range(start, stop):
            work.gradient[design.column[entry]] += work.expected[cell]
    add_outer(work, -damped, work.root_mean)
    flush(work)
    for j in range(design.parameters):
        work.gradient[j] -= cases * work.root_mean[j]


@compiled
def finish(design: Design, damping: Lanes, work: Work) -> None:
    """Complete the gradient and information, adding `damping` times the complete information.

    Heavy damping gives the safe steps of EM, and none gives Newton's.
    """
    zero(work.gradient, design.parameters)
    _finish_root(design, damping, work)
    for simplex in range(1, design.simplices):
        cases = _cases_in(design, simplex, work)
        for cell in range(design.cell_start[simplex], design.cell_start[simplex + 1]):
            fitted = cases * work.probability[cell]
            weight = damping * abs(fitted)
            if design.probit:
                weight += work.expected[cell] * (
                    1.0 + work.linear[cell] / _probit_slope(work, cell)
                )
            else:
                weight += fitted
            start, stop = design.entry_start[cell], design.entry_start[cell + 1]
            columns, score = design.column + start, work.score + start
            add_sparse_outer(work, weight, columns, score, stop - start)
            for k in range(stop - start):
                work.gradient[columns[k]] += work.expected[cell] * score[k]
