"""The log-likelihood of a latent class model, with its exact gradient and information.

One evaluation is `begin`, then `absorb` for each pattern that has cases, then `finish`. Observed
information is complete minus missing (Louis 1982): the cells give the first, and the variance of
the score among a pattern's rows gives the second.

The root's coefficients are all 1, which `workspace` checks. Its design rows are sparse, and
centring them would fill them, so they stand in for its scores until `finish` centres the sums.
"""

import math

from simjury.latent.kernel.algebra import (
    add_indicator_outer,
    add_outer,
    add_sparse_outer,
    flush,
    triangle,
    zero,
)
from simjury.latent.kernel.arrays import PackedModel, Patterns, Work
from simjury.latent.kernel.compilation import compiled
from simjury.latent.kernel.lanes import (
    LOWEST,
    WIDTH,
    Lanes,
    Pointer,
    anywhere,
    exp,
    full,
    log,
    maximum,
    minimum,
    where,
)

ROUNDING = 1e-14
"""The relative error of a log-likelihood, which is a long sum."""
_TINY = 1e-300
"""Keeps a probability that has underflowed from being divided by as zero."""
_FURTHEST_DEVIATE = 24.0
"""Much beyond this, the normal density is past the range of `exp`, so probabilities stop here."""
_WALL = 1.0
"""Each case pays half this times the squared excess of a loading over its limit. That is some
thousand times what a case can say about so large a loading."""


@compiled
def _set_probits(first: int, work: Work) -> None:
    """Turn the linear predictors of two cells, -η and η, into probabilities."""
    deviate = work.probability[first]
    work.deviate[first] = deviate
    work.deviate[first + 1] = -deviate
    work.readout[0] = minimum(abs(deviate), _FURTHEST_DEVIATE) / math.sqrt(2.0)
    for lane in range(WIDTH):  # erfc has no vector form
        work.readout[0, lane] = math.erfc(work.readout[0, lane])
    tail = 0.5 * work.readout[0]
    work.probability[first] = where(deviate < 0.0, tail, 1.0 - tail)
    work.probability[first + 1] = where(deviate < 0.0, 1.0 - tail, tail)


@compiled
def set_probabilities(model: PackedModel, work: Work) -> None:
    """Every cell's probability at `work.beta`."""
    for simplex in range(model.simplices):
        first = model.cell_start[simplex]
        last = model.cell_start[simplex + 1]
        largest = full(LOWEST)
        for cell in range(first, last):
            linear = full(model.offset[cell])
            for entry in range(model.entry_start[cell], model.entry_start[cell + 1]):
                linear += model.coefficient[entry] * work.beta[model.column[entry]]
            work.probability[cell] = linear
            largest = maximum(linear, largest)

        # The links are written out here, since a call for each simplex costs a few percent.
        if model.probit and simplex > 0:
            _set_probits(first, work)
            continue

        total = full(0.0)
        for cell in range(first, last):
            work.probability[cell] = exp(work.probability[cell] - largest)
            total += work.probability[cell]
        scale = 1.0 / total
        for cell in range(first, last):
            work.probability[cell] *= scale


@compiled
def _overshoot(cell: int, work: Work) -> Lanes:
    """How far a deviate lies below the one at which its probability stopped falling.

    A prior still feels such a cell, so its log probability goes on down as a parabola.
    """
    return maximum(-_FURTHEST_DEVIATE - work.deviate[cell], 0.0)


@compiled
def _set_probit_scores(model: PackedModel, first: int, work: Work) -> None:
    distance = minimum(abs(work.deviate[first]), _FURTHEST_DEVIATE)
    density = exp(-0.5 * distance * distance) / math.sqrt(2 * math.pi)
    for cell in range(first, first + 2):
        work.probit_slope[cell] = density / work.probability[cell] + _overshoot(cell, work)
        for entry in range(model.entry_start[cell], model.entry_start[cell + 1]):
            work.score[entry] = work.probit_slope[cell] * model.coefficient[entry]


@compiled
def _set_scores(model: PackedModel, work: Work) -> None:
    zero(work.root_mean, model.parameters)
    for cell in range(model.cell_start[1]):
        for entry in range(model.entry_start[cell], model.entry_start[cell + 1]):
            work.root_mean[model.column[entry]] += work.probability[cell]

    for simplex in range(1, model.simplices):
        first = model.cell_start[simplex]
        last = model.cell_start[simplex + 1]
        if model.probit:
            _set_probit_scores(model, first, work)
            continue
        columns = model.entry_start[first + 1] - model.entry_start[first]
        for k in range(columns):
            mean = full(0.0)
            for cell in range(first, last):
                mean += work.probability[cell] * model.coefficient[model.entry_start[cell] + k]
            for cell in range(first, last):
                entry = model.entry_start[cell] + k
                work.score[entry] = model.coefficient[entry] - mean


@compiled
def begin(model: PackedModel, work: Work) -> None:
    """Start an evaluation at `work.beta`, with nothing absorbed."""
    set_probabilities(model, work)
    _set_scores(model, work)
    work.queue_length[0] = 0
    zero(work.expected, model.cells)
    zero(work.owed, model.cell_start[1])
    zero(work.gradient, model.parameters)
    zero(work.information, triangle(model.parameters))


@compiled
def _row_probability(patterns: Patterns, row: int, work: Work) -> Lanes:
    product = full(1.0)
    for place in range(patterns.cell_start[row], patterns.cell_start[row + 1]):
        product *= work.probability[patterns.cell[place]]
    return product


@compiled
def probability(patterns: Patterns, pattern: int, work: Work) -> Lanes:
    total = full(_TINY)
    for row in range(patterns.row_start[pattern], patterns.row_start[pattern + 1]):
        total += _row_probability(patterns, row, work)
    return total


@compiled
def _add_score(model: PackedModel, cell: int, weight: Lanes, vector: Pointer, work: Work) -> None:
    for entry in range(model.entry_start[cell], model.entry_start[cell + 1]):
        in_root = cell < model.cell_start[1]
        vector[model.column[entry]] += weight if in_root else weight * work.score[entry]


@compiled
def absorb(model: PackedModel, patterns: Patterns, pattern: int, cases: Lanes, work: Work) -> Lanes:
    """Add a pattern's cases; return its probability and leave its score in `work.mean_score`."""
    total = probability(patterns, pattern, work)
    scale = 1.0 / total
    mean = work.mean_score
    deviation = work.row_score
    zero(mean, model.parameters)
    earlier_share = full(0.0)

    for row in range(patterns.row_start[pattern], patterns.row_start[pattern + 1]):
        # Share the cases among the rows.
        share = _row_probability(patterns, row, work) * scale
        first = patterns.cell_start[row]
        last = patterns.cell_start[row + 1]
        for place in range(first, last):
            work.expected[patterns.cell[place]] += cases * share
        if not work.second_order:
            continue

        if model.simplices == 1:
            # The row is one cell, whose outer product `finish` takes once for all patterns.
            work.owed[patterns.cell[first]] += cases * share
            _add_score(model, patterns.cell[first], share, mean, work)
            continue

        # Welford's update: the variance among m rows takes only m - 1 outer products.
        is_first = row == patterns.row_start[pattern]
        if not is_first:
            for j in range(model.parameters):
                deviation[j] = -mean[j]
        vector = mean if is_first else deviation
        for place in range(first, last):
            _add_score(model, patterns.cell[place], full(1.0), vector, work)
        if not is_first:
            step = share / (earlier_share + share + _TINY)
            add_outer(work, -cases * earlier_share * step, deviation)
            for j in range(model.parameters):
                mean[j] += step * deviation[j]
        earlier_share += share

    if model.simplices == 1:
        add_outer(work, cases, mean)
    return total


@compiled
def _absorb_two_cells(model: PackedModel, one: int, other: int, cases: Lanes, work: Work) -> Lanes:
    """`absorb` for a pattern that is two root cells, whose variance needs no mean score.

    With design rows a and b, it is a multiple of a a' + b b' - a b' - b a'.
    """
    total = work.probability[one] + work.probability[other]
    one_share = work.probability[one] / total
    other_share = work.probability[other] / total
    variance = cases * one_share * other_share
    work.expected[one] += cases * one_share
    work.expected[other] += cases * other_share
    work.owed[one] += variance
    work.owed[other] += variance
    for a in range(model.entry_start[one], model.entry_start[one + 1]):
        for b in range(model.entry_start[other], model.entry_start[other + 1]):
            high = max(model.column[a], model.column[b])
            low = min(model.column[a], model.column[b])
            times = 2.0 if high == low else 1.0  # a b' and b a' meet on the diagonal
            work.information[triangle(high) + low] += variance * times
    return total


@compiled
def _absorb_wall(model: PackedModel, data: Patterns, work: Work) -> Lanes:
    """What the log-likelihood loses by loadings past their limit. Within it, exactly nothing."""
    loss = full(0.0)
    if not model.loadings:
        return loss
    stiffness = full(0.0)
    for pattern in range(data.size):
        stiffness += _WALL * work.counts[pattern]
    for j in range(model.parameters - model.loadings, model.parameters):
        loading = work.beta[j]
        excess = maximum(abs(loading) - model.loading_limit, 0.0)
        loss += 0.5 * stiffness * excess * excess
        work.gradient[j] -= stiffness * where(loading < 0.0, -excess, excess)
        work.information[triangle(j) + j] += where(excess > 0.0, stiffness, 0.0)
    return loss


@compiled
def absorb_data(model: PackedModel, data: Patterns, work: Work) -> Lanes:
    """Absorb `work.counts` and return their log-likelihood. Unseen patterns cost nothing."""
    loglik = -_absorb_wall(model, data, work)
    for pattern in range(data.size):
        cases = work.counts[pattern]
        if not anywhere(cases):
            continue
        row = data.row_start[pattern]
        if model.simplices == 1 and data.row_start[pattern + 1] == row + 2:
            total = _absorb_two_cells(model, data.cell[row], data.cell[row + 1], cases, work)
        else:
            total = absorb(model, data, pattern, cases, work)
        loglik += cases * log(total)
    return loglik


@compiled
def absorb_prior(model: PackedModel, pseudo_cases: float, work: Work) -> Lanes:
    """Absorb so many fully known cases in each class, and return their log-likelihood."""
    log_prior = full(0.0)
    if pseudo_cases > 0:
        for cell in range(model.cells):
            cases = pseudo_cases * model.prior[cell]
            work.expected[cell] += cases
            log_prior += cases * log(work.probability[cell])
            if model.probit and cell >= model.cell_start[1]:
                overshoot = _overshoot(cell, work)
                log_prior -= cases * overshoot * (work.probit_slope[cell] - 0.5 * overshoot)
    return log_prior


@compiled
def _cases_in(model: PackedModel, simplex: int, work: Work) -> Lanes:
    """A pin's pull can make this negative."""
    cases = full(0.0)
    for cell in range(model.cell_start[simplex], model.cell_start[simplex + 1]):
        cases += work.expected[cell]
    return cases


@compiled
def _finish_root(model: PackedModel, damping: Lanes, work: Work) -> None:
    flush(work)  # first, so that the order of additions is the same whatever was queued
    cases = _cases_in(model, 0, work)
    damped = cases + damping * abs(cases)
    for cell in range(model.cell_start[1]):
        start = model.entry_start[cell]
        stop = model.entry_start[cell + 1]
        weight = damped * work.probability[cell] - work.owed[cell]
        add_indicator_outer(work, weight, model.column + start, stop - start)
        for entry in range(start, stop):
            work.gradient[model.column[entry]] += work.expected[cell]

    # Centre the sums.
    add_outer(work, -damped, work.root_mean)
    flush(work)
    for j in range(model.parameters):
        work.gradient[j] -= cases * work.root_mean[j]


@compiled
def finish(model: PackedModel, damping: Lanes, work: Work) -> None:
    """Complete the gradient and information, adding `damping` times the complete information.

    Heavy damping gives the safe steps of EM, and none gives Newton's.
    """
    _finish_root(model, damping, work)
    for simplex in range(1, model.simplices):
        cases = _cases_in(model, simplex, work)
        for cell in range(model.cell_start[simplex], model.cell_start[simplex + 1]):
            fitted = cases * work.probability[cell]
            weight = damping * abs(fitted)
            if model.probit:
                # The curvature of log Φ, as a multiple of its squared slope.
                curvature = 1.0 + work.deviate[cell] / work.probit_slope[cell]
                weight += work.expected[cell] * curvature
            else:
                weight += fitted

            start = model.entry_start[cell]
            size = model.entry_start[cell + 1] - start
            columns = model.column + start
            score = work.score + start
            add_sparse_outer(work, weight, columns, score, size)
            for k in range(size):
                work.gradient[columns[k]] += work.expected[cell] * score[k]
