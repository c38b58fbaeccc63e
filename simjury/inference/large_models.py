"""A quick interval for models with so many rates that profiling them all would take minutes.

Such models usually have enough raters to leave little doubt of any case's class. Each estimand is
then much like a plain proportion, of as many cases as its standard error implies.
"""

import numpy as np

from simjury.core.estimates import Estimates
from simjury.core.tables import TRUTH, Array, Mask, share
from simjury.inference.distinct import Distinct
from simjury.inference.model_estimates import fit_of
from simjury.inference.proportions import proportion_interval
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit

_MOST_WORK = 5e6
"""The numbers in one Newton step. Profiling every estimand then takes about a second."""
_LEAST_CERTAINTY = 0.7
_FLATTERY = 2.0
"""A fit raises its own cases' log odds by about this, times a class's parameters over its cases."""
_PSEUDO_CASES = 1.0
"""In each class. On the boundary a standard error is zero, and implies nothing."""


def _off_the_boundary(fit: Fit, tables: Array) -> tuple[Likelihood, Array]:
    """The likelihood of some tables with a few pseudo-cases, and its maxima."""
    likelihood = Likelihood(fit.engine.model, fit.likelihood.counts[tables], _PSEUDO_CASES)
    return likelihood, likelihood.climb(np.arange(len(tables)), fit.beta[tables]).beta


def _certainty(fit: Fit, table: int) -> float:
    """The mean chance that a new case would get of its own class, in the worst class."""
    counts, engine = fit.likelihood.counts, fit.engine
    _, beta = _off_the_boundary(fit, np.array([table]))
    seen = counts.values[table] > 0
    classes = len(counts.layout.classes)
    patterns = np.tile(counts.patterns[seen], (classes, 1))
    patterns[:, TRUTH] = np.repeat(np.arange(classes), seen.sum())
    joint = engine.probabilities(engine.patterns(patterns), beta).reshape(classes, -1)
    chances = share(joint, joint.sum(axis=0))
    cases = chances * counts.values[table, seen]
    sizes = cases.sum(axis=1, keepdims=True)
    own_parameters = engine.parameters / classes
    if sizes.min() < own_parameters:  # so few cases can be told apart by chance alone
        return 0.0
    lowered = chances * np.exp(-_FLATTERY * own_parameters / sizes)
    if_new = share(lowered, lowered + 1 - chances)
    return share(cases * if_new, sizes).sum(axis=1).min()


def is_large_and_clear(result: Estimates) -> Mask:
    """For each table, whether the quick interval is both needed and sound."""
    fit = fit_of(result)
    counts, engine = fit.likelihood.counts, fit.engine
    if counts.layout.is_binary_panel:
        return np.zeros(len(counts), bool)
    patterns = np.count_nonzero(counts.values, axis=1)
    work = patterns * (engine.model.classes - 1.0) * engine.parameters**2
    suits = (work > _MOST_WORK) & ~np.isnan(result.estimate).any(axis=1)
    for table in np.flatnonzero(suits).tolist():
        suits[table] = _certainty(fit, table) >= _LEAST_CERTAINTY
    return suits


def as_proportions(result: Estimates, tables: Array, critical: float, effects: Array) -> Array:
    """The ends for some tables: (2, tables, estimands). `effects` multiply their variances."""
    fit = fit_of(result)
    likelihood, betas = _off_the_boundary(fit, tables)
    distinct = Distinct(likelihood.counts.layout, result.names)
    low, high = np.transpose([(each.low, each.high) for each in distinct.estimands])

    def on_unit_scale(at: Array) -> Array:
        return (fit.engine.values(distinct.expressions, at) - low) / (high - low)

    inside = on_unit_scale(betas)
    se = likelihood.standard_errors(distinct.expressions, betas) / (high - low)
    cases = inside * (1 - inside) / se**2 / distinct.gather(effects)
    ends = proportion_interval(on_unit_scale(fit.beta[tables]), cases, critical)
    return distinct.ends(low + (high - low) * np.array(ends))
