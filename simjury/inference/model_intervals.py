"""Intervals that need a latent class model's likelihood.

Each takes tables and the result of `estimates_from`. `refit` is called only to measure the effect
of weights or clusters.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.inference.distinct import Distinct
from simjury.inference.intervals import Interval, bounded, wald_interval
from simjury.inference.large_models import as_proportions, is_large_and_clear
from simjury.inference.model_estimates import fit_of
from simjury.inference.posterior import FLAT_PRIOR, UNMIXED, Posterior, posterior
from simjury.inference.profile import reach
from simjury.inference.proportions import critical_value
from simjury.inference.resampling import (
    Refit,
    Resampler,
    batch_sizes,
    design_effects,
)
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit

CALIBRATION = 1.2
"""Chosen by the `coverage` experiment: the default interval's drop over that of χ² theory."""
_CALIBRATION_WITH_LOADINGS = 1.8
"""Several loadings give a small sample many ways to be fitted by chance. Chosen by the `effects`
benchmark."""
_POINT_WIDTH = 1e-4
"""An interval narrower than this is one point, to the precision of a fit on the boundary."""
_POSTERIOR_DRAWS = 4000


def require_simple_sample(counts: Counts) -> None:
    if not counts.is_simple_sample:
        raise InputError(
            "this interval treats cases as a simple random sample; with weights or clusters "
            "use maximum likelihood with the default interval, the jackknife or the bootstrap"
        )


def information_interval(counts: Counts, result: Estimates, level: float, refit: Refit) -> Interval:
    """Wald's interval, from the observed information."""
    effects = design_effects(counts, refit, result.se)
    return wald_interval(counts, result, level, result.se * np.sqrt(effects))


def _profile_ends(
    counts: Counts, result: Estimates, level: float, effects: Array, stretch: Array | float
) -> Array:
    """(2, tables, estimands), NaN where `stretch` is zero."""
    distinct = Distinct(counts.layout, result.names)
    drop = critical_value(level, counts) ** 2 / 2
    scale = stretch * distinct.gather(effects)
    scale[list(result.failures)] = 0  # which skips their search
    se = distinct.gather(result.se * np.sqrt(effects))
    return distinct.ends(reach(fit_of(result), distinct.estimands, drop, scale, se))


def _holding_estimates(counts: Counts, result: Estimates, effects: Array, ends: Array) -> Interval:
    """A stabilised estimate is not the maximum, so it could lie outside."""
    lower, upper = np.fmin(ends[0], result.estimate), np.fmax(ends[1], result.estimate)
    return bounded(counts.layout, result, Interval(result.se * np.sqrt(effects), lower, upper))


def profile_interval(counts: Counts, result: Estimates, level: float, refit: Refit) -> Interval:
    """The values whose log-likelihood is within the drop that χ² theory gives."""
    effects = design_effects(counts, refit, result.se)
    ends = _profile_ends(counts, result, level, effects, stretch=1.0)
    return _holding_estimates(counts, result, effects, ends)


def calibrated_interval(counts: Counts, result: Estimates, level: float, refit: Refit) -> Interval:
    """The profile interval, with a larger drop than χ² theory gives.

    Where some error rate is fitted as zero, the exact limit for a count of zero is a drop of
    -log(1 - level): the rule of three. A large model may take a quicker interval.
    """
    usual_drop = NormalDist().inv_cdf(0.5 + level / 2) ** 2 / 2
    fit = fit_of(result)
    least = _CALIBRATION_WITH_LOADINGS if fit.loadings.shape[1] > 1 else CALIBRATION
    for_zero = max(-math.log(1 - level) / usual_drop, least)
    stretch = np.where(fit.has_perfect_rate, for_zero, least)

    quick = np.flatnonzero(is_large_and_clear(result))
    stretch[quick] = 0
    effects = design_effects(counts, refit, result.se)
    ends = _profile_ends(counts, result, level, effects, stretch[:, None])
    if len(quick):
        critical = critical_value(level, counts) * math.sqrt(least)
        ends[:, quick] = as_proportions(result, quick, critical, effects[quick])
    return _holding_estimates(counts, result, effects, ends)


def profile_where_stuck(
    counts: Counts, result: Estimates, level: float, refit: Refit, percentiles: Interval
) -> Interval:
    """Every resample can stick to the same boundary, and an interval must not be one point."""
    is_stuck = percentiles.upper - percentiles.lower < _POINT_WIDTH
    if not is_stuck.any():
        return percentiles
    resampled = replace(result, values=np.array([result.estimate, *percentiles]))
    profile = profile_interval(counts, resampled, level, refit)
    return Interval(*np.where(is_stuck, profile, percentiles))


def model_resampler(fit: Fit) -> Resampler:
    """For the parametric bootstrap: tables from a fitted model, observed as its own table was."""

    def draw(
        counts: Counts, table: int, random: np.random.Generator, size: int
    ) -> Iterator[Counts]:
        world = World.like(fit.engine.joint(fit.beta[table]), counts[[table]])
        # Like every other interval, this one counts the groups' shares among what is uncertain.
        world = replace(world, observation=replace(world.observation, fixed_groups=False))
        for batch in batch_sizes(size, world.batch_size):
            yield world.draw(random, batch).select(counts.layout)

    return draw


def credible_interval(counts: Counts, result: Estimates, drawn: Posterior) -> Interval:
    """From a posterior of the `Distinct` estimands of `result`."""
    distinct = Distinct(counts.layout, result.names)
    lower, upper = distinct.ends(np.array([drawn.lower, drawn.upper]))
    return bounded(counts.layout, result, Interval(distinct.spread(drawn.sd), lower, upper))


def posterior_interval(counts: Counts, result: Estimates, level: float, starts: int) -> Interval:
    """Equal tails under a flat prior. A table whose chains do not mix is failed in `result`."""
    require_simple_sample(counts)
    likelihood = Likelihood(fit_of(result).engine.model, counts, FLAT_PRIOR)
    expressions = Distinct(counts.layout, result.names).expressions
    drawn = posterior(likelihood, expressions, level, _POSTERIOR_DRAWS, starts)
    result.fail(drawn.unmixed, UNMIXED)
    return credible_interval(counts, result, drawn)
