"""What the baselines share: they label each case, then score the raters against those labels."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from simjury.api import (
    Array,
    Counts,
    Estimates,
    Estimator,
    Flag,
    InputError,
    Interval,
    Layout,
    Scope,
    critical_value,
    crowd_of_table,
    design_effect,
    design_effects,
    plain_proportions,
    proportion_interval,
    require_raters,
    tally,
    voted_labels,
)


class Labelled(Estimator):
    """A subclass gives `voters`. Each estimate is then a plain proportion of cases."""

    scope: ClassVar[Scope] = Scope.CROWDS

    def voters(self, layout: Layout) -> Sequence[int]:
        """The axes of the raters whose votes label a case."""
        raise NotImplementedError

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "a baseline")
        if layout.is_crowd and self.interval not in ("default", "none"):
            raise InputError(f"a crowd has no {self.interval} interval; use the default")
        return layout.select(layout.raters + layout.groups)

    def estimands(self, layout: Layout) -> list[str]:
        """Differences and areas under curves have no binomial interval."""
        return plain_proportions(layout)

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        part, whole = tally(counts, voted_labels(counts, self.voters(counts.layout)), names)
        result = Estimates.empty(names, len(counts))
        result.estimate[:] = part / np.where(whole > 0, whole, np.nan)
        result.fit = whole
        result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
        return result

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        labels = voted_labels(cases, self.voters(cases.layout))
        return np.where(labels.any(axis=1, keepdims=True), labels, np.nan)

    def _effects(self, counts: Counts, result: Estimates, simple_se: Array) -> Array:
        """A crowd has too many rows for the jackknife, so one effect serves a whole table."""
        if counts.is_simple_sample or not counts.layout.is_crowd:
            return design_effects(counts, self.refit(result), simple_se)
        return np.array([[design_effect(crowd_of_table(counts, k))] for k in range(len(counts))])

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        cases: Array = result.fit
        if counts.layout.is_crowd:  # ratings of one case share its label, right or wrong
            cases = np.minimum(cases, counts.n[:, None])
        proportion = np.nan_to_num(result.estimate)
        simple_se = np.sqrt(proportion * (1 - proportion) / np.maximum(cases, 1))
        effects = self._effects(counts, result, simple_se)
        critical = critical_value(self.level, counts)
        se = np.where(np.isnan(result.estimate), np.nan, simple_se * np.sqrt(effects))
        return Interval(se, *proportion_interval(proportion, cases / effects, critical))
