"""Estimates from real data, as a document."""

import math
from collections.abc import Mapping

from simjury.core.estimands import family
from simjury.display.document import Document, Table, number, span
from simjury.estimation.records import (
    ComparisonRecord,
    Difference,
    EstimateRecord,
    EstimationRecord,
)
from simjury.inference.sensitivity import Sensitivity

_MEANINGS = {
    "prevalence": "the share of cases that are truly positive (guilty, diseased)",
    "accuracy": "the share of cases that the rater gets right",
    "type_i_error": "the share of true negatives rated positive; specificity is the rest",
    "type_ii_error": "the share of true positives rated negative; sensitivity is the rest",
    "false_discovery_rate": "the share of positive ratings that are wrong (wrongful convictions)",
    "false_omission_rate": "the share of negative ratings that are wrong",
    "error_gap": "type I error minus type II error",
    "delta": "the first rater's accuracy minus the second's, and likewise each _difference",
    "gamma": "how much more often the two are right together than independence would make them",
}
_FIT_HEADINGS_AND_DIGITS = {
    "deviance": ("L²", 2),
    "df": ("d.f.", 0),
    "p_value": ("p", 3),
    "loglik": ("log-lik.", 2),
    "aic": ("AIC", 1),
    "bic": ("BIC", 1),
    "ent": ("ent", 4),
    "aic_ent": ("AIC ent", 4),
    "bic_ent": ("BIC ent", 4),
    "gh_ent": ("GH ent", 4),
}
_FURTHER_DIGITS = {"sd_vs_prior": 2, "effective_size": 0}
"""An estimator's other columns have three."""


def _point(row: EstimateRecord) -> str:
    if row.identified:
        return f"at most {number(row.estimate)}" if row.is_upper_bound else number(row.estimate)
    if math.isnan(row.range_low):
        return "undefined"
    return span(row.range_low, row.range_high, 2)


def _estimates(record: EstimationRecord) -> Table:
    further = dict.fromkeys(key for row in record.estimates.values() for key in row.further)
    rows = [
        [
            name,
            _point(row),
            number(row.se),
            span(row.lower, row.upper),
            *(number(row.further[key], _FURTHER_DIGITS.get(key, 3)) for key in further),
            "" if row.identified else "not identified",
        ]
        for name, row in record.estimates.items()
    ]
    columns = ["estimand", "estimate", "s.e.", f"{record.level:.0%} interval", *further, ""]
    return Table("estimates", columns, rows).without_blank_columns()


def _agreement(record: EstimationRecord) -> str:
    cases = f"{record.cases:,.0f} cases."
    found = record.agreement
    if found is None or math.isnan(found.observed):
        return cases
    kappa = "" if math.isnan(found.kappa) else f" (kappa {number(found.kappa)})"
    return (
        f"{cases} Raters agree on {found.observed:.1%}; by chance they would on "
        f"{found.chance:.1%}{kappa}."
    )


def _sensitivity(found: Sensitivity) -> Table:
    headings = [f"{found.columns.symbol} = {value:g}" for value in found.columns.values]
    rows = [
        [f"{value:.2f}", *map(number, estimates)]
        for value, estimates in zip(found.rows.values, found.estimates.tolist(), strict=True)
    ]
    return Table("sensitivity", [found.rows.symbol, *headings], rows, found.caption)


def _fit(records: Mapping[str, EstimationRecord]) -> Table:
    statistics = _FIT_HEADINGS_AND_DIGITS
    rows = [
        [label, *(number(record.fit[key], digits) for key, (_, digits) in statistics.items())]
        for label, record in records.items()
        if record.fit
    ]
    headings = [heading for heading, _ in statistics.values()]
    return Table("fit", ["", *headings], rows).without_blank_columns()


def _terms(record: EstimationRecord) -> list[str]:
    families = set(map(family, record.estimates))
    return [f"{name}: {meaning}" for name, meaning in _MEANINGS.items() if name in families]


def estimate_document(record: EstimationRecord) -> Document:
    document = Document(f"{record.data}: {record.estimator}")
    document.add("", " ".join(record.reading), _agreement(record), _estimates(record))
    advice = "To learn how far to trust it, run simjury validate."
    document.add("What this assumes", record.assumes, advice)
    if record.sensitivity is not None:
        document.add("Sensitivity", _sensitivity(record.sensitivity))
    document.add("Fit", _fit({"": record}))
    document.add("Notes", list(record.notes))
    document.add("Terms", _terms(record))
    return document


def _with_se(text: str, se: float) -> str:
    return text if math.isnan(se) else f"{text} ({number(se)})"


def _estimands(record: ComparisonRecord) -> list[str]:
    return list(dict.fromkeys(name for model in record.models.values() for name in model.estimates))


def _side_by_side(record: ComparisonRecord) -> Table:
    def cell(row: EstimateRecord | None) -> str:
        return "" if row is None else _with_se(_point(row), row.se)

    rows = [
        [name, *(cell(model.estimates.get(name)) for model in record.models.values())]
        for name in _estimands(record)
    ]
    caption = "Estimates (standard errors). A range stands where the data identify no one value."
    return Table("estimates", ["estimand", *record.models], rows, caption)


def _differences(record: ComparisonRecord) -> Table:
    def cell(found: Difference | None) -> str:
        return "" if found is None else _with_se(number(found.difference, signed=True), found.se)

    rows = []
    for name in _estimands(record):
        cells = [cell(own.get(name)) for own in record.differences.values()]
        if any(cells):
            rows.append([name, *cells])
    base = next(iter(record.models))
    caption = f"Each less {base}, with the jackknife standard error of the difference."
    table = Table("differences", ["estimand", *record.differences], rows, caption)
    return table.without_blank_columns()


def _in_all(lists: list[tuple[str, ...]]) -> list[str]:
    return [text for text in lists[0] if all(text in other for other in lists)]


def comparison_document(record: ComparisonRecord) -> Document:
    models = list(record.models.values())
    shared_reading = _in_all([model.reading for model in models])
    shared_notes = _in_all([model.notes for model in models])
    own_notes = [
        f"{label}: {note}"
        for label, model in record.models.items()
        for note in (model.assumes, *model.notes, *model.reading)
        if note not in shared_notes + shared_reading
    ]

    document = Document(f"{models[0].data}: {len(models)} models compared")
    document.add("", " ".join(shared_reading), _agreement(models[0]), _side_by_side(record))
    document.add("Differences", _differences(record))
    document.add("Fit", _fit(record.models), record.fit_note)
    document.add("Assumptions and notes", own_notes + shared_notes)
    return document
