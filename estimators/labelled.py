"""What the baselines share: they label each case, then score the raters against those labels."""

from collections.abc import Sequence

import numpy as np

from simjury.api import (
    MISSING,
    TRUTH,
    Array,
    Counts,
    Estimates,
    Estimator,
    Flag,
    Interval,
    Layout,
    bounded,
    critical_value,
    design_effects,
    estimands_of,
    proportion_interval,
    require_raters,
)


def _part_and_whole(labelled: Counts, name: str) -> tuple[Array, Array]:
    """The cases that a proportion counts, and those that it is out of: each (tables,)."""
    event, given = estimands_of(labelled.layout)[name].proportion or ((), ())
    axes = [axis for axis, _ in event[0]]
    table = labelled.crosstab(axes)
    levels_by_axis = np.transpose([[level for _, level in cell] for cell in event])
    part = table[:, *levels_by_axis].sum(axis=1)
    among = table[:, *(dict(given).get(axis, slice(None)) for axis in axes)]
    return part, among.reshape(len(labelled), -1).sum(axis=1)


class Labelled(Estimator):
    """A subclass gives `chance_positive`. Each estimate is then a plain proportion of cases."""

    def chance_positive(self, counts: Counts) -> Array:
        """For each pattern: 1 or 0 for its label, 0.5 for a tie, NaN if it gets none."""
        raise NotImplementedError

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "a baseline")
        return layout.select(layout.raters + layout.groups)

    def estimands(self, layout: Layout) -> list[str]:
        """The plain proportions; differences have no binomial interval."""
        return [name for name, estimand in estimands_of(layout).items() if estimand.proportion]

    def _labelled(self, counts: Counts) -> Counts:
        """The counts with their labels as the truth. A verified case keeps its own."""
        known = counts.patterns[:, TRUTH]
        positive = np.where(known == MISSING, self.chance_positive(counts), known)
        patterns = np.vstack([counts.patterns] * 2)
        patterns[:, TRUTH] = np.repeat([0, 1], len(known))
        shares = np.nan_to_num(np.concatenate([1 - positive, positive]))
        return Counts(counts.layout, patterns, np.tile(counts.values, 2) * shares)

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        labelled = self._labelled(counts)
        result = Estimates.empty(names, len(counts))
        cases = np.empty_like(result.estimate)
        for column, name in enumerate(names):
            result.estimate[:, column], cases[:, column] = _part_and_whole(labelled, name)
        result.estimate[:] /= np.where(cases > 0, cases, np.nan)
        result.fit = cases
        result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
        return result

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        cases: Array = result.fit
        proportion = np.nan_to_num(result.estimate)
        simple_se = np.sqrt(proportion * (1 - proportion) / np.maximum(cases, 1))
        effects = design_effects(counts, self.refit(result), simple_se)
        critical = critical_value(self.level, counts)
        lower, upper = proportion_interval(proportion, cases / effects, critical)
        return bounded(counts.layout, result, Interval(simple_se * np.sqrt(effects), lower, upper))
