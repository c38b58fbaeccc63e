"""Quantities inside the kernel: their values, gradients and standard errors."""

import math

from simjury.core.tables import Array
from simjury.latent.kernel.algebra import add_outer, factorise, load, quadratic_form, zero
from simjury.latent.kernel.arrays import PackedModel, Patterns, Quantities, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import WIDTH, Lanes, full
from simjury.latent.kernel.likelihood import (
    ROUNDING,
    absorb,
    absorb_data,
    absorb_prior,
    begin,
    finish,
    probability,
    set_probabilities,
)

_RIDGE_DAMPING = 1e-10
"""Just enough to let a singular information be factorised."""


@compiled
def _term_value(quantities: Quantities, term: int, work: Work) -> Lanes:
    value = full(quantities.coefficient[term])
    for factor in range(quantities.factor_start[term], quantities.factor_start[term + 1]):
        chance = probability(quantities.events, quantities.event[factor], work)
        value = value * chance if quantities.power[factor] > 0 else value / chance
    return value


@compiled
def quantity_value(quantities: Quantities, quantity: int, work: Work) -> Lanes:
    value = full(0.0)
    for term in range(quantities.term_start[quantity], quantities.term_start[quantity + 1]):
        value += _term_value(quantities, term, work)
    return value


@compiled
def absorb_quantity(
    model: PackedModel, quantities: Quantities, quantity: int, pull: Lanes, work: Work
) -> None:
    """Add `pull` times a quantity to the objective; leave its gradient in `work.quantity_gradient`.

    A term is the exponential of a sum of log probabilities, so it enters as pseudo-cases on its
    events plus one outer product.
    """
    size = model.parameters
    zero(work.quantity_gradient, size)
    for term in range(quantities.term_start[quantity], quantities.term_start[quantity + 1]):
        value = _term_value(quantities, term, work)
        zero(work.term_gradient, size)  # of the term's logarithm
        for factor in range(quantities.factor_start[term], quantities.factor_start[term + 1]):
            power = quantities.power[factor]
            pseudo_cases = pull * value * power
            absorb(model, quantities.events, quantities.event[factor], pseudo_cases, work)
            for j in range(size):
                work.term_gradient[j] += power * (work.mean_score[j] - work.root_mean[j])
        add_outer(work, -pull * value, work.term_gradient)
        for j in range(size):
            work.quantity_gradient[j] += value * work.term_gradient[j]


@entry_point
def probabilities(
    model: PackedModel, patterns: Patterns, betas: Array, work: Work, out: Array
) -> None:
    """Fill `out`, shaped (patterns, fits), from `betas`, shaped (fits, parameters)."""
    for first in range(0, len(betas), WIDTH):
        lanes = min(WIDTH, len(betas) - first)
        for lane in range(lanes):
            load(work.beta, lane, betas, first + lane)
        set_probabilities(model, work)
        for pattern in range(patterns.size):
            work.readout[0] = probability(patterns, pattern, work)
            for lane in range(lanes):
                out[pattern, first + lane] = work.readout[0, lane]


@entry_point
def standard_errors(
    model: PackedModel,
    data: Patterns,
    quantities: Quantities,
    counts: Array,
    betas: Array,
    pseudo_cases: float,
    work: Work,
    out: Array,
) -> None:
    """Fill `out` by the delta method. An error is enormous where the likelihood is flat.

    `counts` is (tables, patterns), `betas` (tables, parameters), and `out` (tables, quantities).
    """
    no_pull = full(0.0)
    for first in range(0, len(betas), WIDTH):
        lanes = min(WIDTH, len(betas) - first)
        for lane in range(lanes):
            load(work.beta, lane, betas, first + lane)
            load(work.counts, lane, counts, first + lane)

        begin(model, work)
        loglik = absorb_data(model, data, work) + absorb_prior(model, pseudo_cases, work)
        finish(model, full(_RIDGE_DAMPING), work)
        factorise(work, ROUNDING * (1.0 - loglik))

        for quantity in range(quantities.size):
            absorb_quantity(model, quantities, quantity, no_pull, work)
            work.readout[0] = math.sqrt(quadratic_form(work, work.quantity_gradient))
            for lane in range(lanes):
                out[first + lane, quantity] = work.readout[0, lane]
