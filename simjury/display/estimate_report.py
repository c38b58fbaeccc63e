"""Estimates from real data, as a document: the answer first, and then what it rests on."""

from functools import partial
from typing import TYPE_CHECKING

from simjury.core.estimands import family
from simjury.display.document import Document, Picture, Table
from simjury.display.estimate_tables import (
    Rows,
    agreement_in_words,
    estimates_table,
    fit_table,
    sensitivity_table,
    shows_bounds,
)
from simjury.display.estimate_words import answer, guidance, key_to_the_table
from simjury.estimation.records import EstimationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATES = ("sensitivity", "specificity")
_FEW_RATERS = 2
"""With more, a screen gets only the usual rates, and the rest are left to the report."""
_MOST_IN_A_FIGURE = 25
_MEANINGS = {
    "prevalence": "the share of cases that are truly positive (guilty, diseased)",
    "accuracy": "the share of cases that the rater gets right",
    "sensitivity": "of the cases that are truly positive, the share rated positive",
    "specificity": "of the cases that are truly negative, the share rated negative",
    "type_i_error": "of the cases that are truly negative, the share rated positive",
    "type_ii_error": "of the cases that are truly positive, the share rated negative",
    "false_discovery_rate": "the share of positive ratings that are wrong (wrongful convictions)",
    "false_omission_rate": "the share of negative ratings that are wrong",
    "error_gap": "type I error minus type II error",
    "delta": "the first rater's accuracy minus the second's, and likewise each _difference",
    "gamma": "how much more often the two are right together than independence would make them",
}


def _first(record: EstimationRecord) -> Rows:
    """The prevalence and the accuracies, unless the user chose or the estimator has neither."""
    rows = record.estimates
    first = {
        name: rows[name] for name in rows if name == "prevalence" or family(name) == "accuracy"
    }
    return rows if record.chosen_estimands or not first else first


def _further(record: EstimationRecord, in_full: bool) -> Rows:
    first = _first(record)
    rest = {name: row for name, row in record.estimates.items() if name not in first}
    if in_full or len(record.raters) <= _FEW_RATERS:
        return rest
    return {name: rest[name] for name in rest if family(name) in ("prevalence", *_RATES)}


def with_bounds_on_screen(record: EstimationRecord) -> list[str]:
    return [*_first(record), *_further(record, in_full=False)] if shows_bounds(record) else []


def _figure(record: EstimationRecord, names: list[str]) -> "Figure":
    from simjury.display.intervals import intervals

    return intervals(record, names)


def _pictures(record: EstimationRecord, name: str, names: list[str]) -> list[Picture]:
    caption = key_to_the_table(record)
    starts = range(0, len(names), _MOST_IN_A_FIGURE)
    pages = (names[start : start + _MOST_IN_A_FIGURE] for start in starts)
    return [Picture(name, caption, partial(_figure, record, page)) for page in pages]


def _assumptions(record: EstimationRecord) -> list[str]:
    bounds = record.bounds_assume if shows_bounds(record) else ""
    own = record.assumes if record.assumes != record.bounds_assume else ""
    return [own, bounds, "To learn how far to trust it, run simjury validate."]


def _terms(tables: list[Table]) -> list[str]:
    families = {family(row[0]) for table in tables for row in table.rows}
    return [f"{name}: {meaning}" for name, meaning in _MEANINGS.items() if name in families]


def estimate_document(record: EstimationRecord, in_full: bool = False) -> Document:
    first, further = _first(record), _further(record, in_full)
    tables = [
        estimates_table(record, first, "estimates", key_to_the_table(record)),
        estimates_table(record, further, "further estimates"),
    ]
    rates = [name for name in further if family(name) in _RATES]
    left_out = ""
    if len(first) + len(further) < len(record.estimates):
        left_out = "For false discovery rates and more, use --estimands, --csv, --json or --out."

    document = Document(f"{record.data}: {record.estimator}")
    figures = _pictures(record, "intervals", list(first))
    document.add("", " ".join(record.reading))
    document.add("", answer(record, first), tables[0], *figures, *guidance(record, first))
    figures = _pictures(record, "rates", rates) if in_full else []
    document.add("Further estimates", tables[1], *figures, left_out)
    document.add("What this assumes", *_assumptions(record))
    if record.sensitivity is not None:
        document.add("Sensitivity", sensitivity_table(record.sensitivity))
    document.add("Agreement and fit", agreement_in_words(record), fit_table({"": record}))
    document.add("Notes", list(record.notes))
    document.add("Terms", _terms(tables))
    return document
