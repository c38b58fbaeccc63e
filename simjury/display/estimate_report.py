"""Estimates from real data, as a document: the answer first, and then what it rests on."""

import math
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from simjury.core.estimands import family
from simjury.display.document import Document, Picture, Table
from simjury.display.estimate_tables import (
    Rows,
    agreement_in_words,
    estimates_table,
    fit_table,
    model_tables,
    sensitivity_table,
    shows_bounds,
)
from simjury.display.estimate_words import answer, guidance, key_to_the_table, p_in_words
from simjury.display.rater_report import (
    OF_EVERYONE,
    confusion_matrices,
    crowd_summary,
    has_many_raters,
    roc_pictures,
    rows_at_the_ends,
)
from simjury.estimation.records import EstimationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATES = ("sensitivity", "specificity")
_FEW_RATERS = 2
"""With more, a screen gets only the usual rates, and the rest are left to the report."""
_MOST_IN_A_FIGURE = 25
_MEANINGS = {
    "prevalence": "the share of cases that are truly positive (guilty, diseased)",
    "class_share": "the share of cases that truly belong to the class",
    "mean_accuracy": "the share of all ratings that are right",
    "auc": "the chance that a positive case is graded above a negative one; ties count half",
    "abstention": "the share of cases on which the rater abstains, which is not being right",
    "accuracy_if_decided": "the accuracy on the cases where the rater does not abstain",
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


def _rows(record: EstimationRecord, names: Iterable[str]) -> Rows:
    return {name: record.estimates[name] for name in names}


def _listable(record: EstimationRecord) -> list[str]:
    """A crowd's raters and all confusion matrices have sections of their own."""
    if not has_many_raters(record):
        return [name for name in record.estimates if family(name) != "confusion"]
    return [name for name in record.estimates if name.startswith(OF_EVERYONE)]


def _leads(name: str, record: EstimationRecord) -> bool:
    if family(name) == "class_share":
        return not _is_by_group(name, record) and len(record.classes) > 2
    return name == "prevalence" or family(name) in ("mean_accuracy", "accuracy", "auc")


def _is_by_group(name: str, record: EstimationRecord) -> bool:
    if family(name) == "class_share":
        return name.removeprefix("class_share[")[:-1] not in record.classes
    return name.startswith("prevalence[")


def _first(record: EstimationRecord) -> Rows:
    """The classes' shares and the accuracies, unless the user chose or the estimator has none."""
    names = [name for name in _listable(record) if _leads(name, record)]
    return _rows(record, record.estimates if record.chosen_estimands or not names else names)


def _further(record: EstimationRecord, in_full: bool) -> Rows:
    first = _first(record)
    is_roomy = in_full or len(record.raters) <= _FEW_RATERS

    def is_shown(name: str) -> bool:
        if family(name) == "class_share":
            return _is_by_group(name, record)
        return is_roomy or family(name) in ("prevalence", "abstention", *_RATES)

    return _rows(record, (k for k in _listable(record) if k not in first and is_shown(k)))


def with_bounds_on_screen(record: EstimationRecord) -> list[str]:
    if not shows_bounds(record):
        return []
    return [*_first(record), *_further(record, in_full=False), *rows_at_the_ends(record)]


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


def _fit(record: EstimationRecord) -> Table | str:
    if "loglik" in record.fit or math.isnan(record.fit.get("p_value", math.nan)):
        return fit_table({"": record})
    return f"The test of independent errors gives {p_in_words(record)}."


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
    if len(first) + len(further) < len(record.estimates) and not record.workloads:
        left_out = "For false discovery rates and more, use --estimands, --csv, --json or --out."

    document = Document(f"{record.data}: {record.estimator}")
    figures = _pictures(record, "intervals", list(first))
    document.add("", " ".join(record.reading))
    document.add(
        "",
        answer(record, first),
        tables[0],
        *model_tables(record, first),
        *figures,
        *guidance(record, first),
    )
    if has_many_raters(record):
        document.add("Raters", *crowd_summary(record))
    elif not record.chosen_estimands:
        document.add("Confusion matrices", *confusion_matrices(record, in_full))
    figures = _pictures(record, "rates", rates) if in_full else []
    document.add("Further estimates", tables[1], *roc_pictures(record), *figures, left_out)
    document.add("What this assumes", *_assumptions(record))
    if record.sensitivity is not None:
        document.add("Sensitivity", sensitivity_table(record.sensitivity))
    document.add("Agreement and fit", agreement_in_words(record), _fit(record))
    document.add("Notes", list(record.notes))
    document.add("Terms", _terms(tables))
    return document
