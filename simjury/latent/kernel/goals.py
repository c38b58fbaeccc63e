"""Estimands inside the kernel: their standard errors, and the penalty that pins one to a value."""

import math

from simjury.latent.kernel.algebra import add_outer, factorise, quadratic_form, zero
from simjury.latent.kernel.arrays import Design, Goals, Patterns, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import WIDTH, Lanes, Pointer, full
from simjury.latent.kernel.likelihood import (
    absorb,
    absorb_data,
    absorb_prior,
    begin,
    finish,
    probability,
    set_probabilities,
)
from simjury.tables import Array


@compiled
def load(buffer: Pointer, lane: int, source: Array, row: int) -> None:
    for i in range(source.shape[1]):
        buffer[i, lane] = source[row, i]


@compiled
def _term_value(goals: Goals, term: int, work: Work) -> Lanes:
    value = full(goals.coefficient[term])
    for factor in range(goals.factor_start[term], goals.factor_start[term + 1]):
        chance = probability(goals.events, goals.event[factor], work)
        value = value * chance if goals.power[factor] > 0 else value / chance
    return value


@compiled
def goal_value(goals: Goals, goal: int, work: Work) -> Lanes:
    value = full(0.0)
    for term in range(goals.term_start[goal], goals.term_start[goal + 1]):
        value += _term_value(goals, term, work)
    return value


@compiled
def absorb_goal(design: Design, goals: Goals, goal: int, pull: Lanes, work: Work) -> None:
    """Add `pull` times an estimand to the objective; leave its gradient in `work.goal_gradient`.

    A term is the exponential of a sum of log probabilities, so it enters as pseudo-cases on its
    events plus one outer product.
    """
    size = design.parameters
    zero(work.goal_gradient, size)
    for term in range(goals.term_start[goal], goals.term_start[goal + 1]):
        value = _term_value(goals, term, work)
        zero(work.term_gradient, size)
        for factor in range(goals.factor_start[term], goals.factor_start[term + 1]):
            power = goals.power[factor]
            absorb(design, goals.events, goals.event[factor], pull * value * power, work)
            for j in range(size):
                work.term_gradient[j] += power * (work.mean_score[j] - work.root_mean[j])
        add_outer(work, -pull * value, work.term_gradient)
        for j in range(size):
            work.goal_gradient[j] += value * work.term_gradient[j]


@entry_point
def probabilities(design: Design, patterns: Patterns, betas: Array, work: Work, out: Array) -> None:
    """`out[pattern, fit]`: each pattern's probability under each row of `betas`."""
    for first in range(0, len(betas), WIDTH):
        lanes = min(WIDTH, len(betas) - first)
        for lane in range(lanes):
            load(work.beta, lane, betas, first + lane)
        set_probabilities(design, work)
        for pattern in range(patterns.size):
            work.state[0] = probability(patterns, pattern, work)
            for lane in range(lanes):
                out[pattern, first + lane] = work.state[0, lane]


@entry_point
def standard_errors(
    design: Design,
    data: Patterns,
    goals: Goals,
    counts: Array,
    betas: Array,
    pseudo_cases: float,
    work: Work,
    out: Array,
) -> None:
    """`out[table, goal]`, by the delta method. Enormous where the likelihood is flat."""
    for first in range(0, len(betas), WIDTH):
        lanes = min(WIDTH, len(betas) - first)
        for lane in range(lanes):
            load(work.beta, lane, betas, first + lane)
            load(work.counts, lane, counts, first + lane)
        begin(design, work)
        loglik = absorb_data(design, data, work) + absorb_prior(design, pseudo_cases, work)
        finish(design, full(1e-10), work)
        factorise(work, 1e-14 * (1.0 - loglik))
        for goal in range(goals.size):
            absorb_goal(design, goals, goal, full(0.0), work)
            work.state[0] = math.sqrt(quadratic_form(work, work.goal_gradient))
            for lane in range(lanes):
                out[first + lane, goal] = work.state[0, lane]
