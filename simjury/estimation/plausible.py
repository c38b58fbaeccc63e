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

from simjury.core.distributions import Distribution, Factor, Joint, Mixture
from simjury.core.estimands import choose, estimands_of, family
from simjury.core.expressions import chance
from simjury.core.observation import Observation
from simjury.core.tables import MISSING, Array, Counts, Layout, all_cells, share
from simjury.core.world import World
from simjury.estimation.model_free import model_free_worlds
from simjury.inference.posterior import parameter_draws
from simjury.inference.resampling import design_effects
from simjury.latent.engine import Engine, Likelihood, Pins
from simjury.latent.fit import maximise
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
_CENTRE_STARTS = 16
_CENTRE_CASES = 1000
RANGE = (0.025, 0.975)

_STIFFNESSES = (1e2, 1e4, 1e6, 1e8)
"""Per case. A pin is tightened by stages, since a stiff one is hard to climb from afar."""
_GAP_WEIGHT = 0.01
"""Equal error rates only choose among worlds, so they give way to δ."""
_BARRIER = 1e-6
_CLEARLY_BETTER = 0.01
"""In log-likelihood."""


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


def _pinned(likelihood: Likelihood, delta: float, even_rater: str) -> tuple[Array, Array]:
    counts = likelihood.counts
    defined = estimands_of(counts.layout)
    miss = defined["delta"].expression - delta * chance({})
    gap = defined[f"error_gap[{even_rater}]"].expression
    distance = miss * miss + _GAP_WEIGHT * (gap * gap)
    tables = np.arange(len(counts))
    betas = np.repeat(likelihood.engine.starts(1), len(counts), axis=0)
    for stiffness in _STIFFNESSES:
        pins = Pins([distance], 0, 0.0, stiffness * counts.n)
        peaks = likelihood.climb(tables, betas, pins=pins, barrier=_BARRIER)
        betas = peaks.beta
    return betas, peaks.loglik


def held_to_delta(likelihood: Likelihood, delta: float) -> tuple[Array, Array]:
    """For each table of two raters, the parameters with this δ that fit best, and their loglik.

    Two raters leave two directions free. One rater's two error rates are made equal as well, so
    that γ comes from dependence alone: the second's, unless the first's fit clearly better.
    """
    first, second = likelihood.counts.layout.names
    betas, logliks = _pinned(likelihood, delta, second)
    other_betas, other_logliks = _pinned(likelihood, delta, first)
    is_better = other_logliks > logliks + _CLEARLY_BETTER
    betas[is_better] = other_betas[is_better]
    logliks[is_better] = other_logliks[is_better]
    return betas, logliks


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


def range_of(values: Array) -> tuple[float, float]:
    """Between which the value in one more plausible world would lie 95% of the time."""
    low, high = np.quantile(values, RANGE, method="weibull")
    return float(low), float(high)


def _mean_world(worlds: Sequence[Distribution]) -> Distribution:
    """Of worlds that one call drew, whose states therefore match."""
    first = worlds[0]
    means = [np.mean(alike, axis=0) for alike in zip(*(w.arrays for w in worlds), strict=True)]
    if isinstance(first, Joint):
        return Joint(first.layout, means[0])
    weights, *tables = means
    axes = (factor.axes for factor in first.mixture.factors)
    return Mixture(first.layout, weights, tuple(map(Factor, axes, tables)))


def central_world(
    worlds: Sequence[Distribution], estimator: Estimator, model: Model | None = None
) -> Distribution:
    """One to stand for some `plausible_worlds`: their mean, or the model's nearest world to it."""
    mean = _mean_world(worlds)
    if is_model_free(estimator, mean.layout):
        return mean
    model = model or modeller_for(estimator).specify(mean.layout)
    if estimator.assumed_delta is None:
        with_truth = World(mean, 1, Observation(verified=1.0)).expected(estimator.endless)
        likelihood = Likelihood(model, with_truth)
        betas = maximise(likelihood, _CENTRE_STARTS).beta
    else:
        likelihood = Likelihood(model, World(mean, 1).expected(_CENTRE_CASES))
        betas, _ = held_to_delta(likelihood, estimator.assumed_delta)
    return likelihood.engine.joint(betas[0])
