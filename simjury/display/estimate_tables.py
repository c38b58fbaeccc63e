"""The tables of `estimate`."""

import math
from collections.abc import Mapping

from simjury.display.document import Table, number, span
from simjury.estimation.records import Ends, EstimateRecord, EstimationRecord, ModelBeside
from simjury.inference.sensitivity import Sensitivity
from simjury.plugins.defaults import Basis

Rows = Mapping[str, EstimateRecord]
_SCREEN = 100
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


def point(row: EstimateRecord, digits: int = 3) -> str:
    if row.identified:
        return "at most " * row.is_upper_bound + number(row.estimate, digits)
    if math.isnan(row.range_low):
        return "undefined"
    return span(row.range_low, row.range_high, 2)


def _ends(ends: Ends | None, digits: int) -> str:
    return span(*ends, digits) if ends else "rejected"


def shows_bounds(record: EstimationRecord) -> bool:
    """Verified cases make them needless, unless some kind of case has none."""
    return record.basis is not Basis.VERIFIED and bool(record.bounds_assume)


def is_bounded(record: EstimationRecord) -> bool:
    """Whether every interval is only the bounds."""
    return record.basis is Basis.BOUNDS and not record.from_verified_cases


def _of_the_model(beside: ModelBeside, rows: Rows) -> dict[str, list[str]]:
    models = list(map(beside.estimates.get, rows))
    return {
        "model": [point(row) if row else "" for row in models],
        "its interval": [span(row.lower, row.upper) if row else "" for row in models],
    }


def model_tables(record: EstimationRecord, rows: Rows) -> list[Table]:
    """The model beside the verified cases, where the bounds leave it no room in their table."""
    if not (record.beside and shows_bounds(record)):
        return []
    columns = {"estimand": list(rows)} | _of_the_model(record.beside, rows)
    caption = f"From the model {record.beside.estimator}, which holds only if its assumptions do."
    return [Table("model", list(columns), list(zip(*columns.values(), strict=True)), caption)]


def _columns(record: EstimationRecord, rows: Rows, digits: int) -> dict[str, list[str]]:
    own = list(rows.values())
    columns = {"estimand": list(rows), "estimate": [point(row) for row in own]}
    if not is_bounded(record):
        columns["s.e."] = [number(row.se) for row in own]
        columns[interval_heading(record)] = [span(row.lower, row.upper) for row in own]
    for key in own[0].further:
        columns[key] = [number(row.further[key], _FURTHER_DIGITS.get(key, 3)) for row in own]
    if shows_bounds(record):
        for ratio in own[0].bounds:
            columns[f"up to {ratio:g}"] = [_ends(row.bounds[ratio], digits) for row in own]
    elif record.beside:
        columns |= _of_the_model(record.beside, rows)
    columns[""] = ["" if row.identified else "not identified" for row in own]
    if record.estimator == "bounds":
        del columns["estimate"], columns[""]
    return columns


def interval_heading(record: EstimationRecord) -> str:
    return "if independent" if record.assumes_independence else f"{record.level:.0%} interval"


def estimates_table(
    record: EstimationRecord,
    rows: Rows,
    name: str,
    caption: str = "",
    about: Mapping[str, list[str]] = {},
) -> Table:
    """`about` has columns to follow the names. The bounds lose a digit to fit a screen."""
    for digits in 3, 2:
        columns = _columns(record, rows, digits) if rows else {}
        columns = {"estimand": list(rows), **about} | columns
        table = Table(name, list(columns), list(zip(*columns.values(), strict=True)), caption)
        table = table.without_blank_columns()
        if max(map(len, table.text().splitlines()), default=0) <= _SCREEN:
            break
    return table


def agreement_in_words(record: EstimationRecord) -> str:
    cases = f"{record.cases:,.0f} cases."
    found = record.agreement
    if found is None or math.isnan(found.observed):
        return cases
    indices = {"kappa": found.kappa, "Krippendorff's α": found.alpha}
    known = [f"{name} {number(value)}" for name, value in indices.items() if not math.isnan(value)]
    beyond_chance = f" ({', '.join(known)})" if known else ""
    return (
        f"{cases} Raters agree on {found.observed:.1%}; by chance they would on "
        f"{found.chance:.1%}{beyond_chance}."
    )


def sensitivity_table(found: Sensitivity) -> Table:
    headings = [f"{found.columns.symbol} = {value:g}" for value in found.columns.values]
    rows = [
        [f"{value:.2f}", *map(number, estimates)]
        for value, estimates in zip(found.rows.values, found.estimates.tolist(), strict=True)
    ]
    return Table("sensitivity", [found.rows.symbol, *headings], rows, found.caption)


def fit_table(records: Mapping[str, EstimationRecord]) -> Table:
    statistics = _FIT_HEADINGS_AND_DIGITS
    rows = [
        [label, *(number(record.fit.get(key), digits) for key, (_, digits) in statistics.items())]
        for label, record in records.items()
        if record.fit
    ]
    headings = [heading for heading, _ in statistics.values()]
    return Table("fit", ["", *headings], rows).without_blank_columns()
