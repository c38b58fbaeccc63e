"""Hamiltonian Monte Carlo on one table, with a chain in each lane."""

from simjury.latent.kernel.arrays import Design, Patterns, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import Lanes, Pointer, exp, full, log, minimum, where
from simjury.latent.kernel.likelihood import absorb_data, absorb_prior, begin, finish
from simjury.tables import Array

_LEAPFROGS = 8
_ACCEPTANCE = 0.85


@compiled
def _kick(
    design: Design, data: Patterns, prior: float, scale: Array, step: Lanes, work: Work
) -> Lanes:
    """Push the momentum, `work.direction`, up the gradient; return the log posterior."""
    begin(design, work)
    height = absorb_data(design, data, work) + absorb_prior(design, prior, work)
    finish(design, full(0.0), work)
    for i in range(design.parameters):
        push = step * work.gradient[i]
        for j in range(i + 1):
            work.direction[j] += scale[i, j] * push
    return height


@compiled
def _kinetic_energy(work: Work) -> Lanes:
    total = full(0.0)
    for j in range(work.parameters):
        total += 0.5 * work.direction[j] * work.direction[j]
    return total


@entry_point
def sample(
    design: Design,
    data: Patterns,
    pseudo_cases: float,
    scale: Array,
    steps: Pointer,
    learning_rate: float,
    normals: Pointer,
    uniforms: Pointer,
    count: int,
    work: Work,
    draws: Pointer,
) -> None:
    """Take `count` steps from `work.kept_beta` on `work.counts`, tuning `steps[0]` as it goes.

    `scale` is a Cholesky factor of the posterior's covariance, or a guess at one.
    """
    size = design.parameters
    for draw in range(count):
        # A varied path length keeps a chain from circling back to where it began.
        step = steps[0] * (0.3 + uniforms[2 * draw])
        for j in range(size):
            work.beta[j], work.direction[j] = work.kept_beta[j], normals[draw * size + j]
        gain = _kinetic_energy(work)
        height = _kick(design, data, pseudo_cases, scale, 0.5 * step, work)
        gain -= height
        for leapfrog in range(1, _LEAPFROGS + 1):
            for i in range(size):
                for j in range(i + 1):
                    work.beta[i] += scale[i, j] * step * work.direction[j]
            share = 0.5 if leapfrog == _LEAPFROGS else 1.0
            height = _kick(design, data, pseudo_cases, scale, share * step, work)
        gain += height - _kinetic_energy(work)
        accepted = gain > log(uniforms[2 * draw + 1])
        for j in range(size):
            work.kept_beta[j] = where(accepted, work.beta[j], work.kept_beta[j])
            draws[draw * size + j] = work.kept_beta[j]
        chance = where(gain > -300.0, exp(minimum(gain, 0.0)), 0.0)
        steps[0] *= exp(learning_rate * (chance - _ACCEPTANCE))
