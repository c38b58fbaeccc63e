"""Every measure of every arm, as `results.nc` and `summary.csv` hold them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from simjury.core.spreadsheets import csv_line
from simjury.core.tables import Array
from simjury.scoring.decomposition import endless_ranges, with_parts
from simjury.scoring.measures import SUMS, Measure, measures, range_measures
from simjury.store.blocks import EXACT_WEIGHT
from simjury.store.manifest import Manifest

_EXACT_DIGITS = 12
"""Beyond these, an exact measure holds only the rounding of its sums."""


def _with_means(found: dict[str, Measure], is_score: Array) -> dict[str, Measure]:
    """A score has a mean and a spread, and no errors. `is_score` picks them among the estimands."""

    def blank(measure: Measure, where: Array) -> Measure:
        return measure._replace(value=np.where(where, np.nan, measure.value))

    kept = {
        name: measure if name in ("empirical_se", "failure_rate") else blank(measure, is_score)
        for name, measure in found.items()
    }
    return kept | {"mean": blank(found["bias"], ~is_score)}


@dataclass(frozen=True)
class Summary:
    measures: list[str]
    table: Array
    """(value, mcse, n_used), by scenario, estimator, estimand and measure."""

    @classmethod
    def scored(
        cls, sums: Array, limits: Array, truth: Array, is_score: Array, with_ranges: bool
    ) -> Self:
        """From `SUMS` and `LIMITS`, each by scenario, estimator and estimand."""
        found = with_parts(measures(sums), limits, truth)
        if with_ranges:
            found |= range_measures(sums) | endless_ranges(limits, truth)
        if is_score.any():
            found = _with_means(found, is_score)
        table = np.moveaxis(np.array(list(found.values())), 0, -1)
        value, mcse, n_used = table
        exact = sums[SUMS.index("run")] >= EXACT_WEIGHT
        value[exact] = value[exact].round(_EXACT_DIGITS) + 0.0  # adding 0 removes a -0
        mcse[exact] = 0
        n_used[exact] = np.inf
        mcse[np.isnan(value)] = np.nan
        return cls(list(found), table)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """One set of scenarios after another."""
        return cls(parts[0].measures, np.concatenate([part.table for part in parts], axis=1))

    def variables(self) -> dict[str, Array]:
        return dict(zip(Measure._fields, self.table, strict=True))

    def write_csv(self, path: Path, manifest: Manifest, estimands: list[str]) -> None:
        """A row for each value that exists."""
        heading = [*manifest.factors, "estimator", "estimand", "measure", *Measure._fields]
        labels = [
            csv_line([estimator, estimand, measure])
            for estimator in manifest.estimators
            for estimand in estimands
            for measure in self.measures
        ]
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write(csv_line(heading) + "\n")
            for scenario, own in zip(manifest.scenarios, self.table.swapaxes(0, 1), strict=True):
                lead = csv_line([*scenario.factors.values(), ""]) if scenario.factors else ""
                rows = np.flatnonzero(~np.isnan(own[0]))
                figures = own.reshape(len(own), -1)[:, rows].T.tolist()
                for row, (value, mcse, used) in zip(rows.tolist(), figures, strict=True):
                    error = "" if mcse != mcse else f"{mcse:.6g}"
                    file.write(f"{lead}{labels[row]},{value:.10g},{error},{used:.0f}\n")
