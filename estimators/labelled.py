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
    Layout,
    critical_value,
    design_effects,
    estimands_of,
    proportion_interval,
    require_raters,
)


class Labelled(Estimator):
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
        labelled, result = self._labelled(counts), Estimates.empty(names, len(counts))
        result.fit = cases = np.empty_like(result.estimate)
        for column, name in enumerate(names):
            event, given = estimands_of(counts.layout)[name].proportion or ((), ())
            axes = [axis for axis, _ in event[0]]
            table = labelled.crosstab(axes)
            among = table[:, *(dict(given).get(axis, slice(None)) for axis in axes)]
            cases[:, column] = among.reshape(len(counts), -1).sum(axis=1)
            cells = np.transpose([list(dict(cell).values()) for cell in event])
            result.estimate[:, column] = table[:, *cells].sum(axis=1)
        result.values[0] /= np.where(cases > 0, cases, np.nan)
        result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
        return result

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        proportion, cases = np.nan_to_num(result.estimate), result.fit
        se = np.sqrt(proportion * (1 - proportion) / np.maximum(cases, 1))
        effects = design_effects(counts, self.refit(result), se)
        ends = proportion_interval(proportion, cases / effects, critical_value(self.level, counts))
        self._set_interval(counts, result, se * np.sqrt(effects), *ends)
