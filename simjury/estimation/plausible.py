"""The worlds that one table allows, drawn from a posterior.

A fit is a poor stand-in for the truth: a rate fitted as zero is rarely zero, and on a ridge the
fit is an arbitrary point. Every world here is complete: `World.like` gives it the table's gaps.

| The estimator | Its worlds follow |
|---|---|
| states priors | its own posterior |
| is any other model | that model under a flat prior, along any ridge as well |
| has no model | the usual model likewise, held to the δ that a bound assumes |
| is `verified`, or has one rater | no model, so the raters keep their real dependence |
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from simjury.core.distributions import Distribution, Joint
from simjury.core.estimands import chance, choose, estimands_of, family
from simjury.core.tables import MISSING, Array, Counts, Layout, all_cells, share
from simjury.estimation.model_free import model_free_worlds
from simjury.inference.posterior import parameter_draws
from simjury.inference.resampling import design_effects
from simjury.latent.engine import Engine, Likelihood, Pins
from simjury.latent.model import Model
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator

_BASICS = ("prevalence", "sensitivity", "specificity")
_LEAST_DRAWS = 2000
_THINNING = 8
"""Chains run for so many times the worlds that are wanted, since neighbouring draws are alike."""
_MOST_TABLED_CELLS = 2**12
"""Larger worlds stay mixtures, so that hundreds of them fit in memory."""

_STIFFNESSES = (1e2, 1e4, 1e6, 1e8)
"""Per case. A pin is tightened by stages, since a stiff one is hard to climb from afar."""
_GAP_WEIGHT = 0.01
"""Equal error rates only choose among worlds, so they give way to δ."""
_BARRIER = 1e-6


def is_verified(estimator: Estimator) -> bool:
    """Whether it is the estimator `verified`."""
    return isinstance(estimator, type(make_estimator("verified")))


def is_model_free(estimator: Estimator, layout: Layout) -> bool:
    """Whether its worlds come from the verified cases, with no model of the raters."""
    return is_verified(estimator) or len(layout.raters) < 2


def modeller_for(estimator: Estimator) -> LatentEstimator:
    """Itself, or else the usual model."""
    if isinstance(estimator, LatentEstimator):
        return estimator
    return cast(LatentEstimator, make_estimator("loglinear"))


def _effect_on_ratings(counts: Counts) -> float:
    """The mean design effect of the raters' shares of positives, which need no truth."""
    ratings = counts.patterns[:, counts.layout.raters]

    def positive_shares(tables: Counts, _: object = None) -> Array:
        return share(tables.values @ (ratings == 1), tables.values @ (ratings != MISSING))

    shares = positive_shares(counts)
    simple_se = np.sqrt(share(shares * (1 - shares), counts.values @ (ratings != MISSING)))
    return float(design_effects(counts, positive_shares, simple_se).mean())


def design_effect(counts: Counts, estimator: Estimator, name: str | None = None) -> float:
    """How many times weights or clusters multiply the variance of this estimand.

    With none named, it is that of the prevalence or of the median rate, whichever is larger.
    """
    if counts.is_simple_sample:
        return 1.0
    offered = estimator.estimands(counts.layout)
    basics = [each for each in offered if family(each) in _BASICS] or offered
    simple = estimator.point(counts.resampled(counts.values), [name] if name else basics)
    if is_verified(estimator):
        # Its standard errors allow for the design, and a jackknife would empty its small strata.
        effects = (estimator.point(counts, simple.names).se / simple.se)[0] ** 2
        effects = np.where(np.isfinite(effects), np.fmax(effects, 1), _effect_on_ratings(counts))
    else:
        effects = design_effects(counts, estimator.local_refit(simple), simple.se)[0]
    return float(max(effects[0], np.median(effects)))


def held_to_delta(likelihood: Likelihood, delta: float) -> tuple[Array, Array]:
    """For each table of two raters, the parameters with this δ that fit best, and their loglik.

    Two raters leave two directions free. The second rater's two error rates are made equal as
    well, so that γ comes from dependence alone.
    """
    counts = likelihood.counts
    defined = estimands_of(counts.layout)
    miss = defined["delta"].expression - delta * chance({})
    gap = defined[f"error_gap[{counts.layout.names[1]}]"].expression
    distance = miss * miss + _GAP_WEIGHT * (gap * gap)
    tables = np.arange(len(counts))
    betas = np.repeat(likelihood.engine.starts(1), len(counts), axis=0)
    for stiffness in _STIFFNESSES:
        pins = Pins([distance], 0, 0.0, stiffness * counts.n)
        peaks = likelihood.climb(tables, betas, pins=pins, barrier=_BARRIER)
        betas = peaks.beta
    return betas, peaks.loglik


def _with_the_same_ratings(engine: Engine, betas: Array, cases: float) -> Likelihood:
    """Of the table of ratings that each of these worlds expects."""
    layout = engine.model.layout
    patterns = np.insert(all_cells(layout.shape[1:]), 0, MISSING, axis=1)
    chances = engine.probabilities(engine.patterns(patterns), betas).T
    return Likelihood(engine.model, Counts(layout, patterns, cases * chances))


def _model_worlds(
    counts: Counts,
    estimator: Estimator,
    model: Model | None,
    size: int,
    random: np.random.Generator,
) -> Sequence[Distribution]:
    modeller = modeller_for(estimator)
    layout = counts.layout
    posterior = modeller.with_prior(counts, model or modeller.specify(layout))
    defined = estimands_of(layout)
    watched = [defined[name].expression for name in choose(list(defined), _BASICS)]
    betas = parameter_draws(posterior, watched, max(_THINNING * size, _LEAST_DRAWS))
    betas = betas[random.choice(len(betas), size, replace=False)]

    engine = posterior.likelihood.engine
    if estimator.assumed_delta is not None:
        ratings = _with_the_same_ratings(engine, betas, counts.n[0])
        betas, _ = held_to_delta(ratings, estimator.assumed_delta)
    mixtures = engine.mixtures(betas)
    return [mixtures[place] for place in range(size)]


def plausible_worlds(
    counts: Counts,
    estimator: Estimator,
    size: int,
    seed: int,
    *,
    effect: float | None = None,
    model: Model | None = None,
) -> list[Distribution]:
    """`size` worlds, each as likely as the next, given one table.

    It does not test the fit: under a model that the data reject, they mean nothing.

    Args:
        counts: The table as the estimator views it.
        effect: How many of its cases are worth one; by default its `design_effect`.
        model: One to take the place of the estimator's, such as that with a fixed dependence.
    """
    random = np.random.default_rng(seed)
    counts = counts.keep(counts.values[0] > 0)
    if effect is None:
        effect = design_effect(counts, estimator)
    worth = counts.resampled(counts.values / effect)

    worlds: Sequence[Distribution]
    if is_model_free(estimator, counts.layout):
        worlds = model_free_worlds(worth, size, random)
    else:
        worlds = _model_worlds(worth, estimator, model, size, random)
    if math.prod(counts.layout.shape) > _MOST_TABLED_CELLS:
        return list(worlds)
    return [Joint(world.layout, np.ascontiguousarray(world.probabilities)) for world in worlds]
