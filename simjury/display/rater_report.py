"""What `estimate` shows of raters who are many, or who have more than two labels."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from simjury.display.document import Part, Picture, Table, number
from simjury.display.estimate_tables import Rows, estimates_table, point
from simjury.estimation.records import EstimationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_RATERS_LISTED = 12
"""With more, a summary stands for them."""
OF_EVERYONE = ("prevalence", "class_share", "mean_accuracy")
"""The families of estimands that are about no one rater."""
_AT_EACH_END = 5
_ENOUGH_RATINGS = 30
_BANDS = 10
_LONGEST_BAR = 40
_MOST_ROWS_ON_SCREEN = 40
_MOST_LABELS = 12


def has_many_raters(record: EstimationRecord) -> bool:
    return len(record.workloads) > MOST_RATERS_LISTED and not record.chosen_estimands


def _name(record: EstimationRecord, rater: str) -> str:
    return f"{record.skill}[{rater}]"


def _accuracies(record: EstimationRecord) -> dict[str, float]:
    """Of the raters who have an estimate."""
    rows = {rater: record.estimates.get(_name(record, rater)) for rater in record.workloads}
    return {rater: row.estimate for rater, row in rows.items() if row and row.identified}


def _fewest_ratings(record: EstimationRecord) -> float:
    """To be ranked."""
    return min(_ENOUGH_RATINGS, math.floor(np.median(list(record.workloads.values()))))


def best_and_worst(record: EstimationRecord) -> list[str]:
    """Those to show, the best first. Verified rates are not shrunk, so their limits rank them."""
    fewest = _fewest_ratings(record)
    raters = [rater for rater in _accuracies(record) if record.workloads[rater] >= fewest]
    rows = {rater: record.estimates[_name(record, rater)] for rater in raters}

    def surely(rater: str, end: float) -> float:
        return end if record.from_verified_cases and not math.isnan(end) else rows[rater].estimate

    best = sorted(raters, key=lambda rater: -surely(rater, rows[rater].lower))[:_AT_EACH_END]
    others = (rater for rater in raters if rater not in best)
    worst = sorted(others, key=lambda rater: surely(rater, rows[rater].upper))[:_AT_EACH_END]
    return sorted(best + worst, key=lambda rater: -rows[rater].estimate)


def rows_at_the_ends(record: EstimationRecord) -> Rows:
    raters = best_and_worst(record) if has_many_raters(record) else []
    return {_name(record, rater): record.estimates[_name(record, rater)] for rater in raters}


def _in_words(record: EstimationRecord, accuracies: dict[str, float]) -> str:
    workloads = np.array(list(record.workloads.values()))
    least, usual, most = np.percentile(workloads, [0, 50, 100])
    sentences = [
        f"{len(workloads):,} raters gave {workloads.sum():,.0f} ratings, from {least:,.0f} to "
        f"{most:,.0f} each (median {usual:,.0f})."
    ]
    if accuracies and not record.has_only_a_rejected_model:
        low, middle, high = map(number, np.percentile(list(accuracies.values()), [25, 50, 75]))
        sentences.append(
            f"The median {record.skill} is {middle}, and half lie from {low} to {high}."
        )
    if accuracies and record.has_only_a_rejected_model:
        sentences.append("Their order below is the rejected model's, which favours conformers.")
    if accuracies and (lacking := len(workloads) - len(accuracies)):
        sentences.append(f"For {lacking:,} of them, the data identify no {record.skill}.")
    return " ".join(sentences)


def _histogram(accuracies: dict[str, float]) -> Table:
    raters, edges = np.histogram(list(accuracies.values()), _BANDS, (0, 1))
    bars = np.ceil(_LONGEST_BAR * raters / max(raters.max(), 1)).astype(int)
    rows = [
        [f"{edges[band]:.1f} to {edges[band + 1]:.1f}", f"{raters[band]:,}", "#" * bars[band]]
        for band in reversed(range(_BANDS))
        if raters[: band + 1].any() and raters[band:].any()
    ]
    return Table("spread", ["estimate", "raters", ""], rows)


def _figure(record: EstimationRecord, name: str) -> "Figure":
    from simjury.display import rater_figures

    draw = {"raters": rater_figures.accuracies, "roc": rater_figures.roc_curves}[name]
    return draw(record)


def crowd_summary(record: EstimationRecord) -> list[Part]:
    accuracies = _accuracies(record)
    everyone = "For every rater's figures, use --csv, --json or --out."
    if not accuracies:
        return [_in_words(record, accuracies), everyone]

    shown = best_and_worst(record)
    caption = f"The best and the worst of those with {_fewest_ratings(record):g} ratings or more."
    ratings = {"ratings": [f"{record.workloads[rater]:,.0f}" for rater in shown]}
    about_all = f"Each rater's {record.skill}, in order, and against the number of ratings."
    return [
        _in_words(record, accuracies),
        _histogram(accuracies),
        estimates_table(record, rows_at_the_ends(record), "best and worst", caption, ratings),
        Picture("raters", about_all, partial(_figure, record, "raters")),
        everyone,
    ]


def confusion_matrices(record: EstimationRecord, in_full: bool) -> list[Part]:
    """One below another, with a row for each true class."""
    rows = []
    for rater in record.raters:
        for true in record.classes:
            cells = [record.estimates.get(f"confusion[{rater},{true},{k}]") for k in record.labels]
            if any(cell and cell.identified for cell in cells):
                rows.append([rater, true, *(point(cell, 2) if cell else "" for cell in cells)])
    if not rows:
        return []
    if len(record.labels) > _MOST_LABELS or (len(rows) > _MOST_ROWS_ON_SCREEN and not in_full):
        return ["For the raters' confusion matrices, use --csv or --json."]
    source = " by the rejected model" * record.has_only_a_rejected_model
    caption = f"The share of each true class that gets each label{source}. --csv has their limits."
    return [Table("confusion", ["rater", "true", *record.labels], rows, caption)]


def roc_pictures(record: EstimationRecord) -> list[Part]:
    if not record.cuts():
        return []
    caption = "Sensitivity against one minus specificity, at each cut of each rater's scale."
    return [Picture("roc", caption, partial(_figure, record, "roc"))]
