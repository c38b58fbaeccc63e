"""What `estimate` found, as the reports show it. `to_dict` gives what `--json` prints."""

import math
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from simjury.core.estimates import RANGE_FIELDS, Estimates
from simjury.core.strict_json import plain
from simjury.core.tables import TWO_CLASSES, Array
from simjury.estimation.better_model import BetterModel
from simjury.inference.agreement import Agreement
from simjury.inference.sensitivity import Assumption, Sensitivity
from simjury.plugins.defaults import REJECTED_BELOW, Basis

Ends = tuple[float, float]
_FIGURES = ("estimate", "se", "lower", "upper", "range_low", "range_high")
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
    bounds: Mapping[float, Ends | None] = field(default_factory=dict)
    """By the largest odds ratio that they allow; None where the data reject it."""

    @property
    def identified(self) -> bool:
        return not math.isnan(self.estimate)

    def figures(self) -> dict[str, float | bool]:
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

    def to_dict(self) -> dict[str, Any]:
        bounds = {f"{ratio:g}": ends for ratio, ends in self.bounds.items()}
        return self.figures() | {"bounds": bounds}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], is_upper_bound: bool = False) -> Self:
        numbers = _numbers({k: v for k, v in stored.items() if k not in ("identified", "bounds")})
        figures = {name: numbers.pop(name) for name in _FIGURES}
        bounds = {float(ratio): ends and tuple(ends) for ratio, ends in stored["bounds"].items()}
        return cls(**figures, is_upper_bound=is_upper_bound, further=numbers, bounds=bounds)


class RowsOf(Mapping[str, EstimateRecord]):
    """The first table's. Each is made when it is read, since a crowd has very many."""

    def __init__(
        self, result: Estimates, further: Mapping[str, Array], upper_bounds: Collection[str]
    ) -> None:
        self._places = {name: place for place, name in enumerate(result.names)}
        self._figures = np.concatenate([result.values, result.ranges_on(result.names)])[:, 0].T
        self._further = further
        self._upper_bounds = upper_bounds
        self._row = cache(self._new_row)

    def __getitem__(self, name: str) -> EstimateRecord:
        return self._row(name)

    def _new_row(self, name: str) -> EstimateRecord:
        place = self._places[name]
        return EstimateRecord(
            **dict(zip(_FIGURES, self._figures[place].tolist(), strict=True)),
            is_upper_bound=name in self._upper_bounds,
            further={key: column[place] for key, column in self._further.items()},
        )

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def columns(self) -> dict[str, Array]:
        """Each row's `figures`, as arrays."""
        figures = dict(zip(_FIGURES, self._figures.T, strict=True))
        ranges = {key: figures.pop(key) for key in RANGE_FIELDS}
        return figures | {"identified": ~np.isnan(figures["estimate"])} | ranges | {**self._further}


def _numbers(stored: Mapping[str, float | None]) -> dict[str, float]:
    return {key: math.nan if value is None else value for key, value in stored.items()}


def _rows_from(stored: Mapping[str, Any]) -> dict[str, EstimateRecord]:
    upper_bounds = stored["upper_bounds"]
    rows = stored["estimates"].items()
    return {name: EstimateRecord.from_dict(row, name in upper_bounds) for name, row in rows}


def _rows_as_dict(rows: Mapping[str, EstimateRecord]) -> dict[str, Any]:
    rows = dict(rows)
    return {
        "estimates": {name: row.to_dict() for name, row in rows.items()},
        "upper_bounds": [name for name, row in rows.items() if row.is_upper_bound],
    }


@dataclass(frozen=True)
class PossibleCopy:
    raters: Sequence[str]
    lowest_accuracy: float
    """Of the first, with no limit on the two's odds ratio."""


@dataclass(frozen=True)
class ModelBeside:
    """A model's answer, where the verified cases give the real one."""

    estimator: str
    estimates: Mapping[str, EstimateRecord]
    contradicted: tuple[str, ...]
    """The estimands on which the verified cases contradict it."""

    def to_dict(self) -> dict[str, Any]:
        about = {"estimator": self.estimator, "contradicted": self.contradicted}
        return about | _rows_as_dict(self.estimates)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["estimator"], _rows_from(stored), tuple(stored["contradicted"]))


def _agreement_as_dict(found: Agreement | None) -> dict[str, float]:
    if found is None:
        return {}
    indices = {"kappa": found.kappa, "alpha": found.alpha}
    return {"agreement": found.observed, "chance": found.chance} | indices


def _agreement_from(stored: Mapping[str, float]) -> Agreement | None:
    if not stored:
        return None
    return Agreement(stored["agreement"], stored["chance"], stored.get("alpha", np.nan))


def _sensitivity_as_cells(table: Sensitivity | None) -> list[dict[str, float]]:
    if table is None:
        return []
    return [
        {table.rows.option: row, table.columns.option: column, table.quantity: estimate}
        for row, estimates in zip(table.rows.values, table.estimates, strict=True)
        for column, estimate in zip(table.columns.values, estimates, strict=True)
    ]


def _sensitivity_as_dict(table: Sensitivity | None) -> dict[str, Any]:
    about = None
    if table is not None:
        about = {key: value for key, value in asdict(table).items() if key != "estimates"}
    return {"sensitivity": _sensitivity_as_cells(table), "sensitivity_table": about}


def _sensitivity_from(stored: Mapping[str, Any]) -> Sensitivity | None:
    if not (about := stored["sensitivity_table"]):
        return None
    rows, columns = Assumption(**about["rows"]), Assumption(**about["columns"])
    cells = np.array([cell[about["quantity"]] for cell in stored["sensitivity"]], float)
    estimates = cells.reshape(len(rows.values), -1)
    return Sensitivity(about["quantity"], rows, columns, estimates, about["caption"])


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
    verified_cases: float
    raters: tuple[str, ...]
    fit: Mapping[str, float]
    """By the name of each statistic; empty if there is no model. It may be the model `beside`."""
    agreement: Agreement | None
    estimates: Mapping[str, EstimateRecord]
    chosen_estimands: bool
    """Whether the user named them."""
    basis: Basis
    assumes_independence: bool
    max_odds_ratio: float
    sensitivity: Sensitivity | None
    assumes: str
    notes: tuple[str, ...]
    bounds_assume: str = ""
    beside: ModelBeside | None = None
    better_model: BetterModel | None = None
    possible_copies: tuple[PossibleCopy, ...] = ()
    classes: tuple[str, ...] = TWO_CLASSES
    labels: tuple[str, ...] = TWO_CLASSES
    """Every level that some rater has."""
    workloads: Mapping[str, float] = field(default_factory=dict)
    """Each rater's ratings; empty for a binary panel."""
    is_verified_unevenly: bool = False
    """Whether some kinds of case were plainly verified more often than others."""

    @property
    def from_verified_cases(self) -> bool:
        return self.basis is Basis.VERIFIED or self.estimator == "verified"

    @property
    def is_rejected(self) -> bool:
        return self.fit.get("p_value", 1) < REJECTED_BELOW

    @property
    def has_only_a_rejected_model(self) -> bool:
        return self.is_rejected and not self.from_verified_cases

    @property
    def skill(self) -> str:
        """The family of estimands by which raters are ranked."""
        return "auc" if f"auc[{self.raters[0]}]" in self.estimates else "accuracy"

    def cuts(self) -> dict[str, list[tuple[EstimateRecord, EstimateRecord]]]:
        """For each rater with a scale: the sensitivity and specificity at each cut."""
        found: dict[str, list[tuple[EstimateRecord, EstimateRecord]]] = {}
        for name in filter(lambda name: name.startswith("sensitivity["), self.estimates):
            where = name.removeprefix("sensitivity[")
            rater, is_a_cut, _ = where.rpartition(">=")
            other = (
                is_a_cut and rater in self.workloads and self.estimates.get(f"specificity[{where}")
            )
            if other and other.identified and self.estimates[name].identified:
                found.setdefault(rater, []).append((self.estimates[name], other))
        return found

    def with_bounds(self, names: Sequence[str], bounds: Mapping[float, Array]) -> Self:
        """`bounds` has (2, names) for each odds ratio, with NaN if the data reject it."""
        rows = {}
        for place, name in enumerate(names):
            own = {ratio: ends[:, place].tolist() for ratio, ends in bounds.items()}
            kept = {k: None if math.isnan(low) else (low, high) for k, (low, high) in own.items()}
            rows[name] = replace(self.estimates[name], bounds=kept)
        return replace(self, estimates=ChainMap(rows, self.estimates))  # type: ignore[arg-type]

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
            "basis": self.basis.name.lower(),
            "upper_bound": self.gives_upper_bound,
            "n": int(cases) if cases.is_integer() else cases,
            "verified": self.verified_cases,
            "verified_unevenly": self.is_verified_unevenly,
            "raters": self.raters,
            "classes": self.classes,
            "labels": self.labels,
            "workloads": dict(self.workloads),
            "loglik": self.fit.get("loglik"),
            "deviance": self.fit.get("deviance"),
            "df": self.fit.get("df"),
            "fit": dict(self.fit),
            "agreement": _agreement_as_dict(self.agreement),
            **_rows_as_dict(self.estimates),
            "chosen_estimands": self.chosen_estimands,
            "max_odds_ratio": self.max_odds_ratio,
            "bounds_assume": self.bounds_assume,
            "model": self.beside and self.beside.to_dict(),
            "better_model": self.better_model and asdict(self.better_model),
            "possible_copies": list(map(asdict, self.possible_copies)),
            **_sensitivity_as_dict(self.sensitivity),
            "assumes": self.assumes,
            "assumes_independence": self.assumes_independence,
            "notes": [*self.notes, *self.reading],
        }
        return plain(record)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            data=stored["data"],
            reading=tuple(stored["reading"]),
            estimator=stored["estimator"],
            options=stored["options"],
            level=stored["level"],
            gives_upper_bound=stored["upper_bound"],
            cases=stored["n"],
            verified_cases=stored["verified"],
            raters=tuple(stored["raters"]),
            classes=tuple(stored.get("classes", TWO_CLASSES)),
            labels=tuple(stored.get("labels", TWO_CLASSES)),
            is_verified_unevenly=stored.get("verified_unevenly", False),
            workloads=stored.get("workloads", {}),
            fit=_numbers(stored["fit"]),
            agreement=_agreement_from(_numbers(stored["agreement"])),
            estimates=_rows_from(stored),
            chosen_estimands=stored["chosen_estimands"],
            basis=Basis[stored["basis"].upper()],
            assumes_independence=stored["assumes_independence"],
            max_odds_ratio=stored["max_odds_ratio"],
            sensitivity=_sensitivity_from(stored),
            assumes=stored["assumes"],
            notes=tuple(note for note in stored["notes"] if note not in stored["reading"]),
            bounds_assume=stored["bounds_assume"],
            beside=stored["model"] and ModelBeside.from_dict(stored["model"]),
            better_model=stored["better_model"] and BetterModel(**stored["better_model"]),
            possible_copies=tuple(PossibleCopy(**each) for each in stored["possible_copies"]),
        )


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

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        models = {label: EstimationRecord.from_dict(own) for label, own in stored["models"].items()}
        differences = {
            label: {name: Difference(**_numbers(each)) for name, each in own.items()}
            for label, own in stored["differences"].items()
        }
        return cls(models, differences, "".join(stored["notes"]))
