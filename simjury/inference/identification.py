"""Which estimands a table identifies, decided for each estimand at the fit."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from simjury.core.definitions import Estimand
from simjury.core.expressions import Expression
from simjury.core.tables import MISSING, TRUTH, Array, Mask, all_cells
from simjury.inference.profile import reach
from simjury.latent.engine import Engine
from simjury.latent.fit import SAME_HEIGHT, Fit

_FLAT = 1e-7
"""Values that lose less log-likelihood than this are equally good."""
WIDEST_POINT = 0.004
"""Equally good values that span more than this are reported as a range."""
_NEARLY_FLAT = 0.5
"""The loss of log-likelihood at one standard error."""
_SUSPECT_SD = 20.0
"""A standard deviation for one case that is some ten times what a weak design gives."""
_MOST_PATTERNS = 4096
"""A sample of so many patterns shows every direction that changes anything."""


def _jacobian(function: Callable[[Array], Array], beta: Array) -> Array:
    steps = 1e-5 * np.eye(len(beta))
    return (function(beta + steps) - function(beta - steps)) / 2e-5


def _flat_among(engine: Engine, patterns: Array) -> tuple[Array, Array]:
    """A generic parameter vector, and the directions from it that change none of these patterns."""
    random = np.random.default_rng(0)
    beta = 0.5 * engine.starts(1)[0] + 0.4 * random.standard_normal(engine.parameters)
    if len(patterns) > _MOST_PATTERNS:
        patterns = random.permutation(patterns)[:_MOST_PATTERNS]
    compiled = engine.patterns(patterns)
    jacobian = _jacobian(lambda betas: np.log(engine.probabilities(compiled, betas)).T, beta)
    directions, sizes, _ = np.linalg.svd(jacobian, full_matrices=len(beta) > len(patterns))
    return beta, directions[:, np.count_nonzero(sizes > 1e-8 * sizes[0]) :]


@lru_cache(maxsize=64)
def _flat_directions(engine: Engine) -> tuple[Array, Array]:
    """The same for complete ratings."""
    shape = engine.model.layout.shape
    if math.prod(shape[1:]) <= _MOST_PATTERNS:
        cells = all_cells((1, *shape[1:])).copy()
    else:
        size = _MOST_PATTERNS // 2, len(shape)
        cells = np.random.default_rng(1).integers(shape, size=size, dtype=np.int16)
    cells[:, TRUTH] = MISSING
    return _flat_among(engine, cells)


def rank(engine: Engine, patterns: Array | None = None) -> int:
    """How many parameters these patterns, or complete ratings, identify at a generic point."""
    _, flat = _flat_directions(engine) if patterns is None else _flat_among(engine, patterns)
    return engine.parameters - flat.shape[1]


@lru_cache(maxsize=64)
def _generically_free(engine: Engine, expressions: tuple[Expression, ...]) -> Array:
    beta, flat = _flat_directions(engine)
    gradients = _jacobian(lambda betas: engine.values(expressions, betas), beta)
    return np.abs(flat.T @ gradients).max(axis=0, initial=0) > 1e-6


def identified_ranges(fit: Fit, estimands: Sequence[Estimand], se: Array) -> Array:
    """The equally good values of estimands that have more than one, else NaN: (2, tables, ...).

    The range is searched for wherever the information is singular, equal maxima disagree, or the
    model would leave the estimand free away from the boundary.
    """
    cases = fit.likelihood.counts.n[:, None]
    ties_disagree: Mask = ((fit.shortfall < SAME_HEIGHT) & (fit.distance > WIDEST_POINT)).any(
        axis=1
    )
    suspect = ~(se * np.sqrt(cases) < _SUSPECT_SD) | ties_disagree[:, None]
    free = _generically_free(fit.engine, tuple(estimand.expression for estimand in estimands))
    suspect |= free
    suspect &= (fit.converged & (cases[:, 0] > 0))[:, None]
    if not suspect.any():
        return np.full((2, *se.shape), np.nan)
    # Rounding in the log-likelihood grows with the number of cases.
    ends = reach(fit, estimands, _FLAT, suspect * np.maximum(cases / 1e4, 1), se, slack=5e-4)
    is_range = ends[1] - ends[0] > WIDEST_POINT
    if fit.loadings.size:
        # Chance can push a ridge into a corner of the loadings' limits. That identifies nothing.
        on_ridge = suspect & free & ~fit.likelihood.anchored[:, None]
        cornered = on_ridge & ~is_range
        if cornered.any():
            ends = np.where(cornered, reach(fit, estimands, _NEARLY_FLAT, 1.0 * cornered, se), ends)
        is_range |= cornered
    return np.where(is_range, ends, np.nan)
