"""The base of model-based estimators: a subclass gives `specify`, and inherits everything else."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from simjury.core.distributions import Distribution
from simjury.core.estimates import Estimates
from simjury.core.observation import Observation
from simjury.core.tables import Array, Counts, Layout
from simjury.core.world import World
from simjury.inference import diagnostics, model_estimates, model_intervals
from simjury.inference.intervals import Interval, bootstrap_interval
from simjury.inference.model_estimates import fit_of
from simjury.inference.posterior import FLAT_PRIOR, Density
from simjury.inference.resampling import Refit, Resampler, resample
from simjury.latent.engine import Likelihood, engine_for
from simjury.latent.fit import Fit, maximise
from simjury.latent.model import Model
from simjury.plugins.estimator import Estimator

DEFAULT_STARTS = 32


class LatentEstimator(Estimator):
    """Fits a latent class model by maximum likelihood."""

    starts: int | None = Field(
        None, ge=1, le=5000, description="Starting values; by default 32, more for harder models."
    )

    intervals: ClassVar[tuple[str, ...]] = (
        *Estimator.intervals, "profile", "information", "parametric-bootstrap", "posterior",
    )  # fmt: skip
    gives_differences: ClassVar[bool] = True

    def specify(self, layout: Layout) -> Model:
        """The model for the variables that it `needs`."""
        raise NotImplementedError

    def sees(self, layout: Layout) -> Layout:
        seen = super().sees(layout)
        engine_for(self.specify(seen))  # refuses a model past the limits before any work starts
        return seen

    def _starts(self, model: Model) -> int:
        for_loadings = 2 if model.leaning else 1
        # A class with a label of its own starts near its place. Others have to be searched for.
        has_labels = model.classes == len(model.layout.classes)
        for_classes = 2 if has_labels and model.classes > 2 else (model.classes - 1) ** 2
        return self.starts or DEFAULT_STARTS * for_loadings * for_classes

    def fit(self, counts: Counts, pseudo_cases: float = 0.0) -> Fit:
        model = self.specify(counts.layout)
        return maximise(Likelihood(model, counts, pseudo_cases), self._starts(model))

    def with_prior(self, counts: Counts, model: Model) -> Density:
        """The posterior of this model, which is its own or a variant. The prior is flat."""
        return Density(Likelihood(model, counts, FLAT_PRIOR), self._starts(model))

    def reported_fit(self, fit: Fit) -> Fit:
        """The fit whose maximum is the estimate. Identification is judged on `fit` regardless."""
        return fit

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        fit = self.fit(counts)
        return model_estimates.estimates_from(fit, self.reported_fit(fit), names)

    def refit(self, result: Estimates) -> Refit:
        def from_all_starts(resamples: Counts, _: Array) -> Array:
            reported = self.reported_fit(self.fit(resamples))
            return model_estimates.values_at_maximum(reported, result.names)

        return from_all_starts

    def local_refit(self, result: Estimates) -> Refit:
        @cache
        def parent() -> Fit:
            """Found on first use, since most intervals never refit."""
            return self.reported_fit(fit_of(result))

        def from_the_maximum(resamples: Counts, tables: Array) -> Array:
            return model_estimates.values_near(parent(), resamples, tables, result.names)

        return from_the_maximum

    def _chances_of(self, true: int, counts: Counts, result: Estimates, patterns: Array) -> Array:
        reported = self.reported_fit(fit_of(result))
        return model_estimates.case_probabilities(result, reported, patterns, true)

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        return self._chances_of(1, counts, result, patterns)

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        classes = range(len(counts.layout.classes))
        if len(classes) == 2:
            return super().class_chances(counts, result, cases)
        each = (self._chances_of(true, counts, result, cases.patterns) for true in classes)
        chances = np.column_stack(list(each))
        # A posterior's medians need not add up to one.
        totals = chances.sum(axis=1, keepdims=True)
        return chances / np.nan_to_num(totals, nan=1.0)

    def nearest(self, joint: Distribution) -> Distribution:
        fit = self.fit(World(joint, 1, Observation(verified=1.0)).expected(self.endless))
        return fit.engine.joint(fit.beta[0])

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        return list(diagnostics.in_words(fit_of(result), result))

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        refit = self.local_refit(result)
        return model_intervals.calibrated_interval(counts, result, self.level, refit)

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        refit = self.local_refit(result)
        match self.interval:
            case "none" if not counts.is_simple_sample:
                # The information's standard errors would be too small.
                return Interval.without_ends(np.full_like(result.se, np.nan))
            case "profile":
                return model_intervals.profile_interval(counts, result, self.level, refit)
            case "information":
                return model_intervals.information_interval(counts, result, self.level, refit)
            case "bootstrap":
                return self._bootstrap(counts, result, resample)
            case "parametric-bootstrap":
                model_intervals.require_simple_sample(counts)
                reported = self.reported_fit(fit_of(result))
                return self._bootstrap(counts, result, model_intervals.model_resampler(reported))
            case "posterior":
                starts = self._starts(fit_of(result).engine.model)
                return model_intervals.posterior_interval(counts, result, self.level, starts)
            case _:
                return super().chosen_interval(counts, result)

    def _bootstrap(self, counts: Counts, result: Estimates, resampler: Resampler) -> Interval:
        percentiles = bootstrap_interval(
            counts, result, self.level, self.refit(result), resampler, self.resamples
        )
        return model_intervals.profile_where_stuck(
            counts, result, self.level, self.local_refit(result), percentiles
        )
