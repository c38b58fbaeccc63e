"""What `estimate` found, as the reports show it. `to_dict` gives what `--json` prints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simjury.core.strict_json import plain
from simjury.inference.agreement import Agreement
from simjury.inference.sensitivity import Sensitivity

RELATIVE_FIT = ("loglik", "aic", "bic", "ent", "aic_ent", "bic_ent", "gh_ent")
"""Fit statistics that mean something only beside those of another model of the same data."""


@dataclass(frozen=True)
class EstimateRecord:
    """One estimand. A figure that it lacks is NaN."""

    estimate: float
    se: float
    lower: float
    upper: float
    range_low: float
    range_high: float
    is_upper_bound: bool
    further: Mapping[str, float]
    """The estimator's own `columns`."""

    @property
    def identified(self) -> bool:
        return not math.isnan(self.estimate)

    def to_dict(self) -> dict[str, float | bool]:
        return {
            "estimate": self.estimate,
            "se": self.se,
            "lower": self.lower,
            "upper": self.upper,
            "identified": self.identified,
            "range_low": self.range_low,
            "range_high": self.range_high,
            **self.further,
        }


def _agreement_as_dict(found: Agreement | None) -> dict[str, float]:
    if found is None:
        return {}
    return {"agreement": found.observed, "chance": found.chance, "kappa": found.kappa}


def _sensitivity_as_cells(table: Sensitivity | None) -> list[dict[str, float]]:
    if table is None:
        return []
    return [
        {table.rows.option: row, table.columns.option: column, table.quantity: estimate}
        for row, estimates in zip(table.rows.values, table.estimates, strict=True)
        for column, estimate in zip(table.columns.values, estimates, strict=True)
    ]


@dataclass(frozen=True)
class EstimationRecord:
    """One estimator on one data set."""

    data: str
    reading: tuple[str, ...]
    """How the data were read, and what of them the estimator does not use."""
    estimator: str
    options: Mapping[str, object]
    level: float
    gives_upper_bound: bool
    cases: float
    fit: Mapping[str, float]
    """By the name of each statistic; empty if there is no model."""
    agreement: Agreement | None
    estimates: Mapping[str, EstimateRecord]
    sensitivity: Sensitivity | None
    assumes: str
    notes: tuple[str, ...]

    def without_relative_fit(self) -> "EstimationRecord":
        fit = {key: math.nan if key in RELATIVE_FIT else value for key, value in self.fit.items()}
        return replace(self, fit=fit)

    def to_dict(self) -> dict[str, Any]:
        cases = round(self.cases, 6)  # weights sum to a whole number, but for rounding
        record = {
            "data": self.data,
            "reading": self.reading,
            "estimator": self.estimator,
            "options": dict(self.options),
            "level": self.level,
            "upper_bound": self.gives_upper_bound,
            "n": int(cases) if cases.is_integer() else cases,
            "loglik": self.fit.get("loglik"),
            "deviance": self.fit.get("deviance"),
            "df": self.fit.get("df"),
            "fit": dict(self.fit),
            "agreement": _agreement_as_dict(self.agreement),
            "estimates": {name: row.to_dict() for name, row in self.estimates.items()},
            "sensitivity": _sensitivity_as_cells(self.sensitivity),
            "assumes": self.assumes,
            "notes": [*self.notes, *self.reading],
        }
        return plain(record)


@dataclass(frozen=True)
class Difference:
    difference: float
    se: float


@dataclass(frozen=True)
class ComparisonRecord:
    """Several estimators on one data set, each by its label."""

    models: Mapping[str, EstimationRecord]
    differences: Mapping[str, Mapping[str, Difference]]
    """For each model but the first, and each estimand: its estimate less the first model's."""
    fit_note: str
    """Why some fit statistics are left out; empty if none is."""

    def to_dict(self) -> dict[str, Any]:
        differences = {
            label: {name: vars(each) for name, each in own.items()}
            for label, own in self.differences.items()
        }
        record = {
            "models": {label: model.to_dict() for label, model in self.models.items()},
            "differences": differences,
            "notes": [self.fit_note] if self.fit_note else [],
        }
        return plain(record)
