"""The base of model-based estimators: a subclass gives `specify`, and inherits everything else."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import ClassVar

import numpy as np
from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import InputError
from simjury.core.estimands import Estimand, case_estimands, estimands_of
from simjury.core.estimates import Estimates
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout
from simjury.core.world import World
from simjury.inference import diagnostics, resampling
from simjury.inference.identification import identified_ranges, rank
from simjury.inference.posterior import FLAT_PRIOR, posterior
from simjury.inference.profile import reach
from simjury.inference.proportions import critical_value
from simjury.latent.engine import Likelihood, engine_for
from simjury.latent.fit import Fit, maximise
from simjury.latent.model import Model
from simjury.plugins.estimator import Estimator

DEFAULT_STARTS = 32
CALIBRATION = 1.2
"""Chosen by the `coverage` experiment: the default interval's drop over that of χ² theory."""


class Distinct:
    """Named estimands without their complements: specificity is only 1 - type I error."""

    def __init__(self, layout: Layout, names: Sequence[str]) -> None:
        asked = [estimands_of(layout)[name] for name in names]
        bases = [estimand.complement or estimand for estimand in asked]
        self.estimands: list[Estimand] = list({base.name: base for base in bases}.values())
        self.expressions = [estimand.expression for estimand in self.estimands]
        places = {estimand.name: place for place, estimand in enumerate(self.estimands)}
        self._source = np.array([places[base.name] for base in bases])
        self._flipped = np.array([estimand.complement is not None for estimand in asked])

    def gather(self, values: Array) -> Array:
        """From the named estimands to the distinct ones, for what complements share."""
        return values[..., np.unique(self._source, return_index=True)[1]]

    def spread(self, values: Array) -> Array:
        return values[..., self._source]

    def points(self, values: Array) -> Array:
        return np.where(self._flipped, 1 - self.spread(values), self.spread(values))

    def ends(self, ends: Array) -> Array:
        points = self.points(ends)
        return np.where(self._flipped, points[::-1], points)


def _values(likelihood: Likelihood, betas: Array, converged: Array, names: Sequence[str]) -> Array:
    defined = estimands_of(likelihood.counts.layout)
    values = likelihood.engine.values([defined[name].expression for name in names], betas)
    return np.where((converged & (likelihood.counts.n > 0))[:, None], values, np.nan)


class LatentEstimator(Estimator):
    """Fits a latent class model by maximum likelihood."""

    starts: int | None = Field(
        None, ge=1, le=5000, description="Starting values; by default 32, more for more classes."
    )

    intervals: ClassVar[tuple[str, ...]] = (
        *Estimator.intervals, "profile", "information", "parametric-bootstrap", "posterior",
    )  # fmt: skip

    def specify(self, layout: Layout) -> Model:
        """The model for the variables that it `needs`."""
        raise NotImplementedError

    def sees(self, layout: Layout) -> Layout:
        seen = super().sees(layout)
        engine_for(self.specify(seen))  # refuses a model past the limits before any work starts
        return seen

    def _starts(self, model: Model) -> int:
        return self.starts or DEFAULT_STARTS * (model.classes - 1) ** 2

    def fit(self, counts: Counts, pseudo_cases: float = 0.0) -> Fit:
        model = self.specify(counts.layout)
        return maximise(Likelihood(model, counts, pseudo_cases), self._starts(model))

    def reported_fit(self, fit: Fit) -> Fit:
        """The fit whose maximum is the estimate. Identification is judged on `fit` regardless."""
        return fit

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        fit, distinct = self.fit(counts), Distinct(counts.layout, names)
        se = fit.likelihood.standard_errors(distinct.expressions, fit.beta)
        ranges = identified_ranges(fit, distinct.estimands, se)
        if (reported := self.reported_fit(fit)) is not fit:
            se = reported.likelihood.standard_errors(distinct.expressions, reported.beta)
        values = fit.engine.values(distinct.expressions, reported.beta)
        free = ~np.isnan(ranges[0])
        values[free] = se[free] = np.nan

        result = Estimates.empty(names, len(counts))
        result.values[0], result.values[1] = distinct.points(values), distinct.spread(se)
        result.fit, result.ranges = fit, distinct.ends(ranges) if free.any() else None
        diagnostics.raise_flags(fit, result)
        result.fail(~(fit.converged & reported.converged), "the best start did not converge")
        return result

    def refit(self, result: Estimates) -> resampling.Refit:
        def from_all_starts(resamples: Counts, _: Array) -> Array:
            fit = self.reported_fit(self.fit(resamples))
            return _values(fit.likelihood, fit.beta, fit.converged, result.names)

        return from_all_starts

    def local_refit(self, result: Estimates) -> resampling.Refit:
        """Follow the reported maximum into each resample, as the paper's jackknife does."""
        parent = self.reported_fit(result.fit)

        def from_the_maximum(resamples: Counts, tables: Array) -> Array:
            likelihood = Likelihood(parent.engine.model, resamples, parent.likelihood.pseudo_cases)
            each = np.arange(len(resamples))
            peaks = likelihood.climb(each, parent.beta[tables], damping=1e-2)
            betas = likelihood.oriented(each, peaks.beta)
            return _values(likelihood, betas, peaks.converged, result.names)

        return from_the_maximum

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        engine, positive = result.fit.engine, patterns.copy()
        positive[:, TRUTH] = 1
        beta = self.reported_fit(result.fit).beta[:1]
        part, whole = (
            engine.probabilities(engine.patterns(p), beta)[:, 0] for p in (positive, patterns)
        )
        chances = part / whole
        if result.ranges is not None or rank(engine) < engine.parameters:
            estimands = case_estimands(patterns)
            se = result.fit.likelihood.standard_errors(
                [e.expression for e in estimands], result.fit.beta
            )
            chances[~np.isnan(identified_ranges(result.fit, estimands, se)[0, 0])] = np.nan
        return np.where(patterns[:, TRUTH] == MISSING, chances, patterns[:, TRUTH])

    def nearest(self, joint: Joint) -> Joint:
        fit = self.fit(World(joint, 1, verified=1.0).expected(self.endless))
        return fit.engine.joint(fit.beta[0])

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        return list(diagnostics.in_words(result.fit, result))

    def _design_effects(self, counts: Counts, result: Estimates) -> Array:
        if counts.is_simple_sample:
            return np.ones_like(result.se)
        return resampling.design_effects(counts, self.local_refit(result), result.se)

    def _none_interval(self, counts: Counts, result: Estimates) -> None:
        if not counts.is_simple_sample:
            result.values[1] = np.nan

    def _information_interval(self, counts: Counts, result: Estimates) -> None:
        self._wald(counts, result, result.se * np.sqrt(self._design_effects(counts, result)))

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        """The profile interval, with a larger drop than χ² theory gives.

        Where some error rate is fitted as zero, the exact limit for a count of zero is a drop
        of -log(1 - level): the rule of three.
        """
        for_zero = -math.log(1 - self.level) / (NormalDist().inv_cdf(0.5 + self.level / 2) ** 2 / 2)
        stretch = np.where(result.fit.has_perfect_rate, max(for_zero, CALIBRATION), CALIBRATION)
        self._profile_interval(counts, result, stretch[:, None])

    def _profile_interval(
        self, counts: Counts, result: Estimates, stretch: Array | float = 1.0
    ) -> None:
        distinct, effects = (
            Distinct(counts.layout, result.names),
            self._design_effects(counts, result),
        )
        scale, se = stretch * distinct.gather(effects), result.se * np.sqrt(effects)
        scale[list(result.failures)] = 0
        drop = critical_value(self.level, counts) ** 2 / 2
        lower, upper = distinct.ends(
            reach(result.fit, distinct.estimands, drop, scale, distinct.gather(se))
        )
        self._set_interval(
            counts, result, se, np.fmin(lower, result.estimate), np.fmax(upper, result.estimate)
        )

    def _require_simple_sample(self, counts: Counts) -> None:
        if not counts.is_simple_sample:
            raise InputError(
                "this interval treats cases as a simple random sample; with weights or clusters "
                "use maximum likelihood with the default interval, the jackknife or the bootstrap"
            )

    def _percentiles(self, counts: Counts, result: Estimates, draw: Callable[..., Counts]) -> None:
        super()._percentiles(counts, result, draw)
        # Every resample can stick to the same boundary, and an interval must not be one point.
        stuck = result.upper - result.lower < 1e-4
        if stuck.any():
            percentiles = result.values.copy()
            self._profile_interval(counts, result)
            result.values[:] = np.where(stuck, result.values, percentiles)

    def _parametric_bootstrap_interval(self, counts: Counts, result: Estimates) -> None:
        self._require_simple_sample(counts)
        reported = self.reported_fit(result.fit)

        def draw(counts: Counts, table: int, random: np.random.Generator, size: int) -> Counts:
            joint = reported.engine.joint(reported.beta[table])
            return World.like(joint, counts, table).draw(random, size).select(counts.layout)

        self._percentiles(counts, result, draw)

    def _posterior_interval(self, counts: Counts, result: Estimates) -> None:
        self._require_simple_sample(counts)
        model, distinct = self.specify(counts.layout), Distinct(counts.layout, result.names)
        likelihood = Likelihood(model, counts, FLAT_PRIOR)
        drawn = posterior(likelihood, distinct.expressions, self.level, 4000, self._starts(model))
        ends = distinct.ends(np.array([drawn.lower, drawn.upper]))
        self._set_interval(counts, result, distinct.spread(drawn.sd), *ends)
        result.fail(drawn.unmixed, "the chains did not mix")
