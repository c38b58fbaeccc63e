"""Posterior draws for any latent class model, and how well the chains mixed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simjury.core.expressions import Expression
from simjury.core.tables import Array, Mask
from simjury.latent.engine import Likelihood
from simjury.latent.fit import maximise
from simjury.latent.kernel import hamiltonian
from simjury.latent.kernel.lanes import WIDTH, Buffer

CHAINS = WIDTH
FLAT_PRIOR = 2.0
"""The pseudo-cases a class that make a rater's sensitivity and specificity uniform."""
UNMIXED = "the chains did not mix"
_MIXED_BELOW = 1.1
"""The R-hat that Gelman et al. (2013) accept."""
_SETTLED_BELOW = 1.02
"""Sampling goes on until R-hat is below this: about 800 effective draws, over 32 half-chains."""
_DOUBLINGS = 4
"""Chains that still disagree after 16 times the draws are in different modes, and will stay so."""
_MOST_DRAWS = 1_000_000
"""No run is lengthened past this, since all its draws are held in memory."""

_SEED = 1995
_FIRST_STEP = 0.3
"""In posterior standard deviations. Tuning starts again from here whenever the scale changes."""
_RIDGE, _LEAST_VARIANCE = 1e-3, 1e-12
"""A share of each variance is added to it, so that a covariance of few draws can be factorised."""
_TINY = 1e-300
"""Gives a constant an R-hat of 1, and not 0/0."""


@dataclass(frozen=True)
class _Window:
    """A stretch of sampling at one scale."""

    number: int
    """Picks its random numbers."""
    steps: int
    learning_rate: float
    """How fast the step size is tuned."""


_WARM_UP = (
    _Window(0, steps=25, learning_rate=0.5),
    _Window(1, steps=25, learning_rate=0.5),
    _Window(2, steps=50, learning_rate=0.3),
    _Window(3, steps=50, learning_rate=0.1),
)


class _Noise(NamedTuple):
    normals: Buffer
    uniforms: Buffer


@lru_cache(maxsize=16)
def _noise(window: _Window, parameters: int) -> _Noise:
    """Every table gets the same random numbers, so that its answer is its own."""
    random = np.random.default_rng([_SEED, window.number])
    normals = Buffer.lanes(window.steps * parameters)
    uniforms = Buffer.lanes(window.steps * 2)
    random.standard_normal(out=normals.array)
    random.random(out=uniforms.array)
    return _Noise(normals, uniforms)


class _Chains:
    """The chains on one table. `betas` is the last window's draws: (steps * chains, parameters)."""

    def __init__(self, likelihood: Likelihood, table: int, mode: Array) -> None:
        self.likelihood = likelihood
        self.table = table
        self.betas = np.tile(mode, (CHAINS, 1))
        self.step = Buffer.lanes(1)
        self.step.array[:] = _FIRST_STEP
        # Until there are draws, the standard error of an even log odds on these cases and 4 more.
        cases = np.abs(likelihood.values[table]).sum()
        self.scale = np.eye(len(mode)) * 2 / np.sqrt(cases + 4)

    def run(self, window: _Window) -> None:
        likelihood = self.likelihood
        parameters = self.betas.shape[1]
        work = likelihood.engine.workspace(likelihood.data.size, second_order=False)
        work.counts.array[:] = likelihood.values[self.table, :, None]
        work.kept_beta.array[:] = self.betas[-CHAINS:].T
        noise = _noise(window, parameters)
        draws = Buffer.lanes(window.steps * parameters)
        hamiltonian.sample(
            likelihood.engine.parametrisation.packed,
            likelihood.data,
            likelihood.pseudo_cases,
            np.ascontiguousarray(self.scale),
            self.step,
            window.learning_rate,
            noise.normals,
            noise.uniforms,
            window.steps,
            work,
            draws,
        )
        by_step = draws.array.reshape(window.steps, parameters, CHAINS)
        betas = by_step.swapaxes(1, 2).reshape(-1, parameters)
        self.betas = likelihood.oriented(np.full(len(betas), self.table), betas)

    def rescale(self) -> None:
        """Take the scale from the draws, without the first third, in which the step was untuned."""
        covariance = np.cov(self.betas[len(self.betas) // 3 :].T)
        ridge = _RIDGE * np.diag(covariance.diagonal() + _LEAST_VARIANCE)
        self.scale = np.linalg.cholesky(covariance + ridge)
        self.step.array[:] = _FIRST_STEP

    def share_step(self) -> None:
        """Give all chains the median step, since each was tuned only to where it happened to be."""
        self.step.array[:] = np.median(self.step.array)


def _ever_longer_runs(
    likelihood: Likelihood, table: int, mode: Array, steps: int
) -> Iterator[Array]:
    """Parameters shaped (steps * chains, parameters), then those with as many again, and so on."""
    chains = _Chains(likelihood, table, mode)
    chains.run(_WARM_UP[0])
    for window in _WARM_UP[1:]:
        chains.rescale()
        chains.run(window)
    chains.share_step()
    chains.run(_Window(len(_WARM_UP), steps, learning_rate=0.0))
    betas = chains.betas
    yield betas

    for doubling in range(1, _DOUBLINGS + 1):
        if 2 * len(betas) > _MOST_DRAWS:
            return
        chains.run(_Window(len(_WARM_UP) + doubling, len(betas) // CHAINS, learning_rate=0.0))
        betas = np.concatenate([betas, chains.betas])
        yield betas


def _resampled(weights: Array) -> Array:
    """Systematic resampling within each chain, which keeps draws in order.

    `weights` is (steps, chains), and the result indexes it flattened.
    """
    marks = (np.arange(len(weights)) + 0.5) / len(weights)
    steps = [np.searchsorted(chain.cumsum() / chain.sum(), marks) for chain in weights.T]
    return (np.transpose(steps) * CHAINS + np.arange(CHAINS)).ravel()


class Mixing(NamedTuple):
    """Each is shaped (quantities,)."""

    r_hat: Array
    effective_size: Array


def _autocovariance(centred: Array) -> Array:
    """The mean over (quantities, chains, steps), at an even number of lags: (quantities, lags)."""
    steps = centred.shape[-1]
    spectrum = np.fft.rfft(centred, 2 * steps)  # padded, so that lags do not wrap around
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    lags = steps - steps % 2
    return np.fft.irfft(power)[:, :lags] / steps


def _autocorrelation_time(correlation: Array) -> Array:
    """Geyer's sum over (quantities, lags): pairs of lags, made to fall, until they reach zero."""
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    falling = np.minimum.accumulate(pairs, axis=1)
    return 2 * np.maximum(falling, 0).sum(axis=1) - 1


def mixing(chains: Array) -> Mixing:
    """Split R-hat and effective size (Gelman et al. 2013), of (quantities, chains, steps)."""
    steps = chains.shape[-1] // 2
    halves = chains[..., : 2 * steps].reshape(len(chains), -1, steps)
    means = halves.mean(axis=-1, keepdims=True)
    autocovariance = _autocovariance(halves - means)

    variance = autocovariance[:, :1]
    within = variance * steps / (steps - 1) + _TINY
    pooled = variance + means.var(axis=1, ddof=1) + _TINY
    correlation = 1 - (within - autocovariance) / pooled

    draws = halves[0].size
    shortest_time = 1 / np.log10(draws)  # chains that alternate could otherwise claim any size
    time = np.maximum(_autocorrelation_time(correlation), shortest_time)
    return Mixing(r_hat=np.sqrt(pooled / within)[:, 0], effective_size=draws / time)


@dataclass(frozen=True)
class Posterior:
    """Summaries shaped (tables, estimands)."""

    median: Array
    sd: Array
    lower: Array
    upper: Array
    r_hat: Array
    effective_size: Array

    @classmethod
    def empty(cls, tables: int, estimands: int) -> "Posterior":
        return cls(*(np.empty((tables, estimands)) for _ in fields(cls)))

    @property
    def unmixed(self) -> Mask:
        """(tables,)"""
        return ~(self.r_hat < _MIXED_BELOW).all(axis=1)


class Density(NamedTuple):
    """A posterior to be sampled, for each table of a batch."""

    likelihood: Likelihood
    """The prior is its pseudo-cases."""
    starts: int
    """For finding the mode, where the chains begin."""
    weigh: Callable[[Array], Array] | None = None
    """A further, bounded factor of the prior, as a function of the parameters."""


class _Run(NamedTuple):
    betas: Array
    values: Array
    """(estimands, steps * chains)"""
    mixed: Mixing


def _settled_runs(
    density: Density, expressions: Sequence[Expression], draws: int
) -> Iterator[_Run]:
    """One for each table, of at least so many draws.

    Where the data leave a ridge, it has long thin tails on the logit scale. A chain seldom enters
    one, but then takes a hundred steps to come back, and a short run gives that visit far more
    than its share. So chains that disagree are run on.
    """
    likelihood, starts, weigh = density
    steps = math.ceil(draws / CHAINS)
    for table, mode in enumerate(maximise(likelihood, starts).beta):
        for betas in _ever_longer_runs(likelihood, table, mode, steps):
            if weigh:
                betas = betas[_resampled(weigh(betas).reshape(-1, CHAINS))]
            values = likelihood.engine.values(expressions, betas).T
            mixed = mixing(values.reshape(len(values), -1, CHAINS).swapaxes(1, 2))
            if not (mixed.r_hat >= _SETTLED_BELOW).any():
                break
        yield _Run(betas, values, mixed)


def parameter_draws(density: Density, watched: Sequence[Expression], draws: int) -> Array:
    """At least so many of the first table's, from chains run until they agree on `watched`."""
    return next(_settled_runs(density, watched, draws)).betas


def posterior(
    likelihood: Likelihood,
    expressions: Sequence[Expression],
    level: float,
    draws: int,
    starts: int,
    weigh: Callable[[Array], Array] | None = None,
) -> Posterior:
    """Summaries of each table's posterior. The arguments are those of a `Density`."""
    found = Posterior.empty(len(likelihood.values), len(expressions))
    runs = _settled_runs(Density(likelihood, starts, weigh), expressions, draws)
    for table, (_, values, mixed) in enumerate(runs):
        quantiles = np.quantile(values, [0.5 - level / 2, 0.5, 0.5 + level / 2], axis=1)
        found.lower[table], found.median[table], found.upper[table] = quantiles
        found.sd[table] = values.std(axis=1)
        found.r_hat[table], found.effective_size[table] = mixed
    return found
