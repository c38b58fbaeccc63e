"""The worlds that a crowd allows, or a panel that is not binary. Each keeps the real assignment."""

from dataclasses import replace

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import CrowdModel, RecordedCrowd
from simjury.core.tables import MISSING, Array
from simjury.crowds.kernel import TRACE
from simjury.crowds.passes import by_code, by_row, totals_of
from simjury.crowds.shrunk import default_fit
from simjury.estimation.crowd_truths import cases_given_the_verified, worlds_with

_THINNING = 4
"""Steps of the sampler from one world to the next."""


def _dealt(cases: Array, chances: Array, random: np.random.Generator) -> Array:
    """(rows, classes): the shares of each row's cases that fall to each class, by lot."""
    whole = np.maximum(np.rint(cases), 1).astype(np.int64)
    return random.multinomial(whole, chances) / whole[:, None]


def _chances(crowd: Crowd, shares: Array, rates: Array) -> Array:
    scores = by_row(crowd, np.log(rates)) + np.log(shares)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    verified = np.flatnonzero(crowd.known != MISSING)
    chances[verified] = np.eye(len(shares))[crowd.known[verified]]
    return chances / chances.sum(axis=1, keepdims=True)


def model_crowds(crowd: Crowd, size: int, random: np.random.Generator) -> list[CrowdModel]:
    """From the latent class model's posterior, by a Gibbs sampler that starts at the fit."""
    fit = default_fit(crowd)
    real = CrowdModel.like(crowd, fit.shares, fit.rates)
    shares, rates = fit.shares + TRACE, fit.rates
    worlds = []
    for _ in range(size):
        for _ in range(_THINNING):
            dealt = _dealt(fit.cases, _chances(crowd, shares, rates), random)
            cells = random.standard_gamma(by_code(crowd, dealt, fit.cases) + fit.prior) + TRACE
            shares, rates = cells[0] / cells[0].sum(), cells / totals_of(crowd.layout, cells)
        worlds.append(replace(real, shares=np.diag(shares), rates=rates))
    return worlds


def model_free_crowds(crowd: Crowd, size: int, random: np.random.Generator) -> list[RecordedCrowd]:
    """Each row's cases are dealt to classes, so that a world is no larger than the data."""
    worlds = []
    for expected in cases_given_the_verified(crowd, size, random):
        cases = expected.sum(axis=1, keepdims=True)
        dealt = cases * _dealt(crowd.values[0], expected / cases, random)
        worlds += worlds_with(crowd, [dealt])
    return worlds
