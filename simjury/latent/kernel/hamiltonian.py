"""Hamiltonian Monte Carlo on one table, with a chain in each lane.

A chain stands at `work.kept_beta`. A proposal moves `work.beta`, with `work.direction` as its
momentum. `scale`, shaped (parameters, parameters), is a lower Cholesky factor of the posterior's
covariance, or a guess at one.
"""

from simjury.core.tables import Array
from simjury.latent.kernel.arrays import PackedModel, Patterns, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import (
    LEAST_EXPONENT,
    Lanes,
    Pointer,
    exp,
    full,
    log,
    minimum,
    where,
)
from simjury.latent.kernel.likelihood import absorb_data, absorb_prior, begin, finish

_LEAPFROGS = 8
_ACCEPTANCE = 0.85
"""The share of proposals accepted that tuning aims at."""
_LEAST_JITTER = 0.3
"""A step is this plus a uniform times its tuned size, so that no path keeps circling back."""


@compiled
def _kick(
    model: PackedModel, data: Patterns, pseudo_cases: float, scale: Array, step: Lanes, work: Work
) -> Lanes:
    """Push the momentum up the gradient; return the log posterior."""
    begin(model, work)
    height = absorb_data(model, data, work) + absorb_prior(model, pseudo_cases, work)
    finish(model, full(0.0), work)
    for i in range(model.parameters):
        push = step * work.gradient[i]
        for j in range(i + 1):
            work.direction[j] += scale[i, j] * push
    return height


@compiled
def _drift(scale: Array, step: Lanes, work: Work) -> None:
    """Move the proposal along its momentum."""
    for i in range(work.parameters):
        for j in range(i + 1):
            work.beta[i] += scale[i, j] * step * work.direction[j]


@compiled
def _kinetic_energy(work: Work) -> Lanes:
    total = full(0.0)
    for j in range(work.parameters):
        total += 0.5 * work.direction[j] * work.direction[j]
    return total


@entry_point
def sample(
    model: PackedModel,
    data: Patterns,
    pseudo_cases: float,
    scale: Array,
    tuned_step: Pointer,
    learning_rate: float,
    normals: Pointer,
    uniforms: Pointer,
    count: int,
    work: Work,
    draws: Pointer,
) -> None:
    """Make `count` draws on `work.counts`, and adjust `tuned_step[0]` after each.

    `normals` and `draws` are (count, parameters) and `uniforms` is (count, 2), all flattened.
    """
    size = model.parameters
    for draw in range(count):
        step = tuned_step[0] * (_LEAST_JITTER + uniforms[2 * draw])
        for j in range(size):
            work.beta[j] = work.kept_beta[j]
            work.direction[j] = normals[draw * size + j]

        kinetic_before = _kinetic_energy(work)
        height = _kick(model, data, pseudo_cases, scale, 0.5 * step, work)
        energy_before = kinetic_before - height
        for leapfrog in range(1, _LEAPFROGS + 1):
            _drift(scale, step, work)
            share = 0.5 if leapfrog == _LEAPFROGS else 1.0
            height = _kick(model, data, pseudo_cases, scale, share * step, work)
        energy_after = _kinetic_energy(work) - height

        log_ratio = energy_before - energy_after
        accepted = log_ratio > log(uniforms[2 * draw + 1])
        for j in range(size):
            work.kept_beta[j] = where(accepted, work.beta[j], work.kept_beta[j])
            draws[draw * size + j] = work.kept_beta[j]

        # A path that diverged has a ratio of NaN, and so no chance.
        chance = where(log_ratio > LEAST_EXPONENT, exp(minimum(log_ratio, 0.0)), 0.0)
        tuned_step[0] *= exp(learning_rate * (chance - _ACCEPTANCE))
