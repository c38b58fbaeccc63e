"""Several estimators' results on the same data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simjury.commands.estimation import Estimation
from simjury.commands.stored_estimates import Savable
from simjury.core.tables import Array, Counts
from simjury.display.comparison_report import comparison_document
from simjury.display.document import Document
from simjury.estimation.comparability import incomparable, why_incomparable
from simjury.estimation.records import (
    ComparisonRecord,
    Difference,
)
from simjury.inference.resampling import jackknife
from simjury.reading.reader import Ratings


def _difference(first: Estimation, other: Estimation) -> pd.DataFrame:
    """Both are refitted to the same resamples, since their estimates move together."""
    change = (other.estimates.estimate - first.estimates.estimate).dropna()
    names = [name for name in first.result.names if name in change.index]
    if first.ratings.counts.layout.is_crowd:  # a refit for each of its cases would take hours
        return pd.DataFrame({"difference": change[names], "se": np.nan})
    refit_first = first.refit_of(names)
    refit_other = other.refit_of(names)

    def refit_change(resamples: Counts, tables: Array) -> Array:
        return refit_other(resamples, tables) - refit_first(resamples, tables)

    se = jackknife(first.ratings.counts, refit_change)[0]
    return pd.DataFrame({"difference": change[names], "se": se})


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Savable):
    """Several estimators' results on the same data, by label."""

    estimations: dict[str, Estimation]

    @property
    def ratings(self) -> Ratings:
        return next(iter(self.estimations.values())).ratings

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each model's estimates less the first's, with a panel's jackknife s.e. (section V.D)."""
        (_, first), *others = self.estimations.items()
        frames = {label: _difference(first, other) for label, other in others}
        return pd.concat(frames, names=["model", "estimand"])

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each model and estimand."""
        frames = {label: each.estimates for label, each in self.estimations.items()}
        return pd.concat(frames, names=["model"])

    @cached_property
    def record(self) -> ComparisonRecord:
        models = {label: each.own_record for label, each in self.estimations.items()}
        fitted = {
            label: each.counts
            for label, each in self.estimations.items()
            if "loglik" in models[label].fit
        }
        for label in incomparable(fitted):
            models[label] = models[label].without_relative_fit()

        differences: dict[str, dict[str, Difference]] = {label: {} for label in list(models)[1:]}
        for (label, name), row in self.differences.to_dict("index").items():
            differences[label][name] = Difference(**row)
        return ComparisonRecord(models, differences, why_incomparable(fitted))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.record.to_dict()

    def document(self) -> Document:
        return comparison_document(self.record)
