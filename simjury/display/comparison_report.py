"""Several estimators on the same data, as a document."""

import math

from simjury.core.estimands import family
from simjury.display.document import Document, Table, number
from simjury.display.estimate_tables import agreement_in_words, fit_table, point
from simjury.display.rater_report import OF_EVERYONE, has_many_raters
from simjury.estimation.records import ComparisonRecord, Difference, EstimateRecord


def _with_se(text: str, se: float) -> str:
    return text if math.isnan(se) else f"{text} ({number(se)})"


def _estimands(record: ComparisonRecord) -> list[str]:
    """Of a crowd, only those that are about everyone."""
    models = list(record.models.values())
    names = list(dict.fromkeys(name for model in models for name in model.estimates))
    if not has_many_raters(models[0]):
        return names
    return [name for name in names if family(name) in OF_EVERYONE]


def _side_by_side(record: ComparisonRecord) -> Table:
    def cell(row: EstimateRecord | None) -> str:
        return "" if row is None else _with_se(point(row), row.se)

    rows = [
        [name, *(cell(model.estimates.get(name)) for model in record.models.values())]
        for name in _estimands(record)
    ]
    caption = "Estimates (standard errors). A range stands where the data identify no one value."
    if not all(all(row) for row in rows):
        caption += " A blank is what that estimator does not give."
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
    if all(math.isnan(each.se) for own in record.differences.values() for each in own.values()):
        caption = f"Each less {base}. These differences have no standard errors."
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
    document.add("", " ".join(shared_reading), agreement_in_words(models[0]), _side_by_side(record))
    document.add("Differences", _differences(record))
    document.add("Fit", fit_table(record.models), record.fit_note)
    document.add("Assumptions and notes", own_notes + shared_notes)
    return document
