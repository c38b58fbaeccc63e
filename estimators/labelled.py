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
        return [name for name, e in estimands_of(layout).items() if len(e.expression.terms) == 1]

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        known = counts.patterns[:, TRUTH]
        positive = np.where(known == MISSING, self.chance_positive(counts), known)
        result, sizes = Estimates.empty(names, len(counts)), []
        for column, name in enumerate(names):
            ((_, ((event, _), *given)),) = estimands_of(counts.layout)[name].expression.terms
            axes = [axis for axis, _ in event[0] if axis != TRUTH]
            usable = (counts.patterns[:, axes] != MISSING).all(axis=1)

            def cases_in(cells: tuple, usable: Array = usable) -> Array:
                weights = np.zeros(len(known))
                for cell in cells:
                    weight = usable * 1.0
                    for axis, level in cell:
                        is_level = positive if level else 1 - positive
                        weight *= is_level if axis == TRUTH else counts.patterns[:, axis] == level
                    weights += np.nan_to_num(weight)
                return np.einsum("tp,p->t", counts.values, weights)

            if given:
                whole = given[0][0]
            else:
                whole = (((TRUTH, 0),), ((TRUTH, 1),)) if event[0][0][0] == TRUTH else ((),)
            sizes.append(cases_in(whole))
            result.estimate[:, column] = cases_in(event) / np.where(
                sizes[-1] > 0, sizes[-1], np.nan
            )
        result.fit = np.transpose(sizes)
        result.flag(np.isnan(result.estimate).any(axis=1), Flag.NOT_IDENTIFIED)
        return result

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        proportion, cases = np.nan_to_num(result.estimate), result.fit
        se = np.sqrt(proportion * (1 - proportion) / np.maximum(cases, 1))
        effects = design_effects(counts, self.refit(result), se)
        ends = proportion_interval(proportion, cases / effects, critical_value(self.level, counts))
        self._set_interval(counts, result, se * np.sqrt(effects), *ends)
