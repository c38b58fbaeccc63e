"""The log-likelihood of a latent class model, with its exact gradient and information.

One evaluation is `begin`, then `absorb` for each pattern that has cases, then `finish`. Observed
information is complete minus missing (Louis 1982): the cells give the first, and the variance of
the score among a pattern's rows gives the second.
"""

import math

from simjury.latent.kernel.algebra import add_outer, add_to, clear, zero
from simjury.latent.kernel.arrays import Design, Patterns, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import WIDTH, Lanes, anywhere, exp, full, log, maximum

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
            work.linear[cell], largest = linear, maximum(linear, largest)
        if design.probit and simplex > 0:
            for cell in range(first, last):
                for lane in range(WIDTH):
                    deviate = max(work.linear[cell, lane], -24.0)
                    work.probability[cell, lane] = 0.5 * math.erfc(-deviate / math.sqrt(2.0))
            continue
        for cell in range(first, last):
            work.probability[cell] = exp(work.linear[cell] - largest)
            total += work.probability[cell]
        scale = 1.0 / total
        for cell in range(first, last):
            work.probability[cell] *= scale


@compiled
def _probit_slope(work: Work, cell: int) -> Lanes:
    deviate = maximum(work.linear[cell], -24.0)
    return exp(-0.5 * deviate * deviate) / (math.sqrt(2 * math.pi) * work.probability[cell])


@compiled
def _set_scores(design: Design, work: Work) -> None:
    zero(work.root_mean, design.parameters)
    for cell in range(design.cell_start[1]):
        for entry in range(design.entry_start[cell], design.entry_start[cell + 1]):
            work.score[entry] = full(design.coefficient[entry])
            work.root_mean[design.column[entry]] += work.probability[cell] * work.score[entry]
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
    zero(work.expected, design.cells)
    zero(work.alone, design.cells)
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
def absorb(design: Design, patterns: Patterns, pattern: int, cases: Lanes, work: Work) -> Lanes:
    """Add a pattern's cases; return its probability and leave its score in `work.mean`."""
    total, counted = probability(patterns, pattern, work), anywhere(cases)
    scale, row_score, mean = 1.0 / total, work.row, work.mean
    clear(mean)
    for row in range(patterns.row_start[pattern], patterns.row_start[pattern + 1]):
        posterior = row_probability(patterns, row, work) * scale
        share = cases * posterior
        first, last = patterns.cell_start[row], patterns.cell_start[row + 1]
        is_product = counted and last - first > 1
        for place in range(first, last):
            cell = patterns.cell[place]
            work.expected[cell] += share
            if not work.second_order:
                continue
            for entry in range(design.entry_start[cell], design.entry_start[cell + 1]):
                add_to(mean, design.column[entry], posterior * work.score[entry])
                if is_product:
                    add_to(row_score, design.column[entry], work.score[entry])
        if is_product:
            add_outer(work, -share, row_score.column, row_score.value, row_score.size[0])
            clear(row_score)
        else:
            work.alone[patterns.cell[first]] += share
    if counted:
        add_outer(work, cases, mean.column, mean.value, mean.size[0])
    return total


@compiled
def absorb_data(design: Design, data: Patterns, work: Work) -> Lanes:
    """Absorb `work.counts` and return their log-likelihood. Unseen patterns cost nothing."""
    loglik = full(0.0)
    for pattern in range(data.size):
        cases = work.counts[pattern]
        if anywhere(cases):
            loglik += cases * log(absorb(design, data, pattern, cases, work))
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
def finish(design: Design, damping: Lanes, work: Work) -> None:
    """Complete the gradient and information, adding `damping` times the complete information.

    Heavy damping gives the safe steps of EM, and none gives Newton's.
    """
    zero(work.gradient, design.parameters)
    for simplex in range(design.simplices):
        first, last = design.cell_start[simplex], design.cell_start[simplex + 1]
        cases = full(0.0)
        for cell in range(first, last):
            cases += work.expected[cell]
        damped = cases + damping * abs(cases)
        for cell in range(first, last):
            weight = damped * work.probability[cell]
            if design.probit and simplex > 0:
                curvature = 1.0 + work.linear[cell] / _probit_slope(work, cell)
                weight = weight - cases * work.probability[cell] + work.expected[cell] * curvature
            start, stop = design.entry_start[cell], design.entry_start[cell + 1]
            columns, score = design.column + start, work.score + start
            add_outer(work, weight - work.alone[cell], columns, score, stop - start)
            for k in range(stop - start):
                work.gradient[columns[k]] += work.expected[cell] * score[k]
        if simplex == 0:
            add_outer(work, -damped, work.every_column, work.root_mean, design.root_parameters)
            for j in range(design.root_parameters):
                work.gradient[j] -= cases * work.root_mean[j]
