"""Posterior draws for any latent class model, and how well the chains mixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from simjury.estimands import Expression
from simjury.latent.engine import Likelihood
from simjury.latent.fit import maximise
from simjury.latent.kernel import hamiltonian
from simjury.latent.kernel.lanes import WIDTH, Buffer
from simjury.tables import Array, Mask

CHAINS = WIDTH
FLAT_PRIOR = 2.0
"""The pseudo-cases a class that make a rater's sensitivity and specificity uniform."""
_WARM_UP = ((25, 0.5), (25, 0.5), (50, 0.3), (50, 0.1))
"""Steps and learning rate of each window. The scale is estimated again between them."""


@lru_cache(maxsize=16)
def _noise(window: int, steps: int, parameters: int) -> tuple[Buffer, Buffer]:
    """Every table gets the same random numbers, so that its answer is its own."""
    random = np.random.default_rng([1995, window])
    normals, uniforms = Buffer.lanes(steps * parameters), Buffer.lanes(2 * steps)
    random.standard_normal(out=normals.array)
    random.random(out=uniforms.array)
    return normals, uniforms


def _draw(likelihood: Likelihood, table: int, mode: Array, steps: int) -> Array:
    """Parameters, shaped (steps * chains, parameters)."""
    design, size = likelihood.engine.design.packed, len(mode)
    work, step = likelihood.engine.workspace(likelihood.data.size, False), Buffer.lanes(1)
    work.counts.array[:], step.array[:] = likelihood.values[table, :, None], 0.3
    scale = np.eye(size) * 2 / np.sqrt(np.abs(likelihood.values[table]).sum() + 4)
    betas = np.tile(mode, (CHAINS, 1))
    for window, (count, learning_rate) in enumerate([*_WARM_UP, (steps, 0.0)]):
        if 0 < window < len(_WARM_UP):
            covariance = np.cov(betas[len(betas) // 3 :].T)
            scale = np.linalg.cholesky(covariance + 1e-3 * np.diag(covariance.diagonal() + 1e-12))
            step.array[:] = 0.3
        elif window:
            step.array[:] = np.median(step.array)
        work.kept_beta.array[:] = betas[-CHAINS:].T
        draws = Buffer.lanes(count * size)
        hamiltonian.sample(
            design, likelihood.data, likelihood.pseudo_cases, np.ascontiguousarray(scale), step,
            learning_rate, *_noise(window, count, size), count, work, draws,
        )  # fmt: skip
        betas = draws.array.reshape(count, size, CHAINS).swapaxes(1, 2).reshape(-1, size)
        betas = likelihood.oriented(np.full(len(betas), table), betas)
    return betas


def _resampled(weights: Array) -> Array:
    """Systematic resampling within each chain, which keeps draws in order: flat indexes."""
    marks = (np.arange(len(weights)) + 0.5) / len(weights)
    steps = [np.searchsorted(chain.cumsum() / chain.sum(), marks) for chain in weights.T]
    return (np.transpose(steps) * CHAINS + np.arange(CHAINS)).ravel()


def mixing(chains: Array) -> tuple[Array, Array]:
    """Split R-hat and effective sample size (Gelman et al.

    2013), of (quantities, chains, steps).
    """
    steps = chains.shape[-1] // 2
    halves = chains[..., : 2 * steps].reshape(len(chains), -1, steps)
    means = halves.mean(axis=-1, keepdims=True)
    spectrum = np.fft.rfft(halves - means, 2 * steps)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = np.fft.irfft(power)[:, : steps - steps % 2] / steps
    within = autocovariance[:, :1] * steps / (steps - 1) + 1e-300
    pooled = autocovariance[:, :1] + means.var(axis=1, ddof=1) + 1e-300
    correlation = 1 - (within - autocovariance) / pooled
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    draws = halves[0].size
    time = np.maximum(2 * np.maximum(pairs, 0).sum(axis=1) - 1, 1 / np.log10(draws))
    return np.sqrt(pooled / within)[:, 0], draws / time


@dataclass(frozen=True)
class Posterior:
    """Summaries shaped (tables, estimands)."""

    median: Array
    sd: Array
    lower: Array
    upper: Array
    r_hat: Array
    effective_size: Array

    @property
    def unmixed(self) -> Mask:
        return ~(self.r_hat < 1.1).all(axis=1)


def posterior(
    likelihood: Likelihood,
    expressions: Sequence[Expression],
    level: float,
    draws: int,
    starts: int,
    weigh: Callable[[Array], Array] | None = None,
) -> Posterior:
    """Sample each table's posterior from its mode.

    The prior is the likelihood's pseudo-cases, times a bounded factor `weigh(betas)` if given.
    """
    steps, summaries = -(-draws // CHAINS), []
    for table, mode in enumerate(maximise(likelihood, starts).beta):
        betas = _draw(likelihood, table, mode, steps)
        if weigh:
            betas = betas[_resampled(weigh(betas).reshape(steps, CHAINS))]
        values = likelihood.engine.values(expressions, betas).T
        median, lower, upper = np.quantile(values, [0.5, 0.5 - level / 2, 0.5 + level / 2], axis=1)
        chains = values.reshape(len(values), steps, CHAINS).swapaxes(1, 2)
        summaries.append([median, values.std(axis=1), lower, upper, *mixing(chains)])
    return Posterior(*np.swapaxes(summaries, 0, 1))
