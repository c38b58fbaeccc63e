"""`reproduce`: Spencer's tables, recomputed beside the printed values."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simjury.commands.errata import UNEXPLAINED, explain
from simjury.commands.estimate import estimate
from simjury.commands.estimation import Estimation
from simjury.commands.records import Recorded
from simjury.core.bundled import printed_values
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Counts
from simjury.display.document import Document, Picture, Table, number, span
from simjury.inference.agreement import agreement
from simjury.inference.model_estimates import fit_of
from simjury.latent.fit import Fit
from simjury.plugins.discovery import make_estimator
from simjury.reading.reader import read

_LOCAL = (
    "The paper's 3a is a local maximum (strictly, a saddle on the boundary), which simjury "
    "also finds and shows here. The global maximum is in the last column."
)
_RIDGE = (
    "The data do not identify this model. The paper prints one point of a flat ridge; the "
    "check is that it lies in the identified range, and no standard error is given."
)
_LOCAL_MODEL = "3a"
_RIDGE_MODELS = ("3c", "3e", "4")
_TEXT = "Sections II and III"
_CASES = 271
"""Table 4's trials: those with both verdicts and both ratings of the evidence."""
_FREE_CELLS = 35
_MODEL_4_PARAMETERS = 23
"""The paper's penalties count all of model 4's parameters, and its d.f. only the identified."""
_STARTS = 200
"""Enough to find the paper's local maximum of 3a too."""
_SAME_MAXIMUM = 0.01
_HALF_A_HUNDREDTH = 0.005
_HALF_A_TEN_THOUSANDTH = 5e-5
"""Slack for a number that the paper worked out from one that it had rounded already."""


class Row(NamedTuple):
    part: str
    quantity: str
    printed: float
    computed: str
    matches: bool
    why: str = ""
    best: str = ""


def _row(
    part: str, quantity: str, printed: float, value: float, digits: int, slack: float = 0.0
) -> Row:
    """Compare a value with one that was printed to so many digits."""
    matches = bool(abs(value - printed) <= 0.5 * 10**-digits + slack + 1e-9)
    shown = number(value, digits + 2 if 0 < digits < 4 else digits)
    why = "" if matches else explain(part, quantity, value)
    return Row(part, quantity, printed, shown, matches, why)


def _table_1(data: str, printed: list[float]) -> Iterator[Row]:
    counts = read(data).counts
    percentages = 100 * counts.table().ravel() / counts.n[0]
    verdicts = itertools.product(("acquits", "convicts"), repeat=2)
    for (judge, jury), shown, value in zip(verdicts, printed, percentages, strict=True):
        yield _row("Table 1", f"{data}: % judge {judge}, jury {jury}", shown, value, 1)


def _in_the_text(data: str, printed: list[float]) -> Iterator[Row]:
    *values, greatest_se = printed
    agreed = agreement(read(data).counts)
    bound = estimate(data, "closed-form", interval="jackknife").estimates.iloc[0]
    found = {
        "agreement": agreed.observed,
        "chance": agreed.chance,
        "kappa": agreed.kappa,
        "equation (2)": bound.estimate,
    }
    for (quantity, value), shown in zip(found.items(), values, strict=True):
        yield _row(_TEXT, f"{data}: {quantity}", shown, value, 2)
    is_below = bool(bound.se < greatest_se)
    why = "" if is_below else UNEXPLAINED
    quantity = f"{data}: jackknife s.e. is below"
    yield Row(_TEXT, quantity, greatest_se, number(bound.se, 4), is_below, why)


def _table_2(data: str, printed: dict[str, list[float]]) -> Iterator[Row]:
    counts = read(data).counts
    # Each printed row is two scenarios, and its γ is only the nearest round match for its δ.
    for option, slack in ("delta", 0.0), ("gamma", _HALF_A_HUNDREDTH):
        for assumed, shown in zip(printed[option], printed[data], strict=True):
            estimator = make_estimator("closed-form", **{option: assumed})
            accuracy = estimator.estimate(counts).estimate[0, 0]
            yield _row("Table 2", f"{data}: {option} = {assumed:g}", shown, accuracy, 2, slack)


def _at_printed_maximum(best: Estimation, deviance: float) -> Estimation:
    """The same analysis at whichever of its maxima has the printed L²."""
    fit = fit_of(best.result)
    deviances = best.fit["deviance"] + 2 * fit.shortfall[0]
    start = np.abs(deviances - deviance).argmin()
    if fit.shortfall[0, start] < _SAME_MAXIMUM:
        return best
    local = Fit(fit.likelihood, fit.betas[:, [start]], fit.objectives[:, [start]], fit.converged)
    result = Estimates.empty(best.result.names, 1)
    result.fit = local
    result.estimate[0] = list(truth(fit.engine.joint(local.beta[0]), result.names).values())
    best.choice.estimator.add_intervals(best.counts, result)
    return replace(best, unsettled=result)


def _fit_rows(
    part: str, model: str, shown: dict[str, float], found: dict[str, float]
) -> Iterator[Row]:
    yield _row(part, "L²", shown["deviance"], found["deviance"], 2, _HALF_A_HUNDREDTH)
    yield _row(part, "d.f.", shown["df"], found["df"], 0)
    yield _row(part, "ent", shown["ent"], found["ent"], 4)
    parameters = _MODEL_4_PARAMETERS if model == "4" else _FREE_CELLS - shown["df"]
    for name, penalty in ("aic_ent", 1), ("bic_ent", np.log(_CASES) / 2):
        value = found["ent"] + parameters * penalty / _CASES
        yield _row(part, name, shown[name], value, 4, _HALF_A_TEN_THOUSANDTH)
    yield _row(part, "gh_ent", shown["gh_ent"], found["gh_ent"], 4, _HALF_A_TEN_THOUSANDTH)


def _ridge_row(part: str, name: str, printed: float, low: float, high: float) -> Row:
    inside = bool(low - _HALF_A_HUNDREDTH <= printed <= high + _HALF_A_HUNDREDTH)
    return Row(part, name, printed, span(low, high, 2), inside, _RIDGE if inside else UNEXPLAINED)


def _beside_global(row: Row, best: float) -> Row:
    return row._replace(why=row.why or _LOCAL, best=number(best, 4))


def _table_4(printed: dict[str, Any]) -> Iterator[Row]:
    for column, model in enumerate(printed["models"]):
        part = f"Table 4, model {model}"
        shown = {statistic: values[column] for statistic, values in printed["fit"].items()}
        names = list(printed["estimates"])
        best = estimate("ncsc", model=model, interval="jackknife", starts=_STARTS, estimands=names)
        own = _at_printed_maximum(best, shown["deviance"]) if model == _LOCAL_MODEL else best
        for name, cells in printed["estimates"].items():
            value, se = cells[column]
            found = own.estimates.loc[name]
            if model in _RIDGE_MODELS and not found.identified:
                yield _ridge_row(part, name, value, found.range_low, found.range_high)
                continue
            row = _row(part, name, value, found.estimate, 2)
            yield row if own is best else _beside_global(row, best.estimates.estimate[name])
            yield _row(part, f"s.e. of {name}", se, found.se, 2)
        for row in _fit_rows(part, model, shown, own.fit):
            if own is not best and row.quantity == "L²":
                row = _beside_global(row, best.fit["deviance"])
            yield row


def conviction_rates() -> dict[str, list[float]]:
    """Each rater's rate of conviction on weak, medium and strong evidence, in Table 3."""
    counts = read("ncsc").counts
    pairs = zip(counts.layout.raters, counts.layout.evidence, strict=True)
    tables = {
        counts.layout[rater].name: counts.crosstab([rater, rating])[0] for rater, rating in pairs
    }
    return {name: (table[1] / table.sum(axis=0)).tolist() for name, table in tables.items()}


def _figure_1(printed: dict[str, list[float]]) -> Iterator[Row]:
    for rater, rates in conviction_rates().items():
        for strength, shown, rate in zip(
            ("weak", "medium", "strong"), printed[rater], rates, strict=True
        ):
            yield _row("Figure 1", f"{rater} convicts on {strength} evidence", shown, rate, 2)


def _under_3b(counts: Counts) -> dict[str, float]:
    """Every quantity that the addendum prints."""
    fit = fit_of(make_estimator("loglinear", model="3b").point(counts, ["prevalence"]))
    found = truth(fit.engine.joint(fit.beta[0]))
    verdicts = counts.crosstab([1, 2])[0] / counts.n[0]
    return found | {
        "judge convicts": verdicts[1].sum(),
        "jury convicts": verdicts[:, 1].sum(),
        "agreement": verdicts.trace(),
        "not guilty": 1 - found["prevalence"],
    }


def _addendum(printed: dict[str, Any]) -> Iterator[Row]:
    counts = read("ncsc").counts
    weights = np.array(printed["weights"])[counts.patterns[:, 1], counts.patterns[:, 2]]
    quantities = [name for name in printed if name != "weights"]
    for column, (when, weight) in enumerate([("before", 1), ("after", weights)]):
        found = _under_3b(counts.resampled(counts.values * weight))
        for name in quantities:
            shown = printed[name][column]
            yield _row("Addendum", f"{name}, {when} weighting", shown, found[name], 3)


def _table_and_notes(part: str, rows: list[Row]) -> tuple[Table, list[str]]:
    """Each distinct reason is a numbered note, which the rows refer to."""
    reasons = dict.fromkeys(row.why for row in rows if row.why)
    marks = {why: f"({place})" for place, why in enumerate(reasons, 1)}
    cells = [
        [
            row.quantity,
            f"{row.printed:g}",
            row.computed,
            "yes" if row.matches else "NO",
            marks.get(row.why, ""),
            row.best,
        ]
        for row in rows
    ]
    table = Table(part, ["quantity", "printed", "computed", "matches", "note", "global"], cells)
    return table.without_blank_columns(), [f"{mark} {why}" for why, mark in marks.items()]


class Reproduction(Recorded):
    kind = "reproduction"

    @property
    def rows(self) -> list[Row]:
        return [Row(**row) for row in self.record["rows"]]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def document(self) -> Document:
        rows = self.rows
        summary = f"{sum(row.matches for row in rows)} of {len(rows)} printed numbers match."
        if unexplained := sum(row.why == UNEXPLAINED for row in rows):
            summary += f" Unexplained differences: {unexplained}."
        figure_1 = Picture("figure_1", "Conviction rates by strength of evidence.", _draw_figure_1)

        document = Document("Spencer (2007), recomputed")
        document.add("", summary)
        for part in dict.fromkeys(row.part for row in rows):
            table, notes = _table_and_notes(part, [row for row in rows if row.part == part])
            document.add(part, table, notes, figure_1 if part == "Figure 1" else None)
        return document


def _draw_figure_1() -> Any:
    from simjury.display.curves import convictions

    return convictions(conviction_rates(), printed_values()["figure_1"])


def reproduce() -> Reproduction:
    """Recompute the paper's Tables 1, 2 and 4, Figure 1 and addendum, and compare.

    Returns:
        A `Reproduction`. Its `.table` has a row for each printed number: the computed value,
        whether they match, and why not. `.save(folder)` writes a report.
    """
    printed = printed_values()
    data_sets = list(printed["agreement"])
    rows: list[Row] = []
    for data in data_sets:
        rows += _table_1(data, printed["table_1"][data])
    for data in data_sets:
        rows += _in_the_text(data, printed["agreement"][data])
    for data in data_sets:
        rows += _table_2(data, printed["table_2"])
    rows += _figure_1(printed["figure_1"])
    rows += _table_4(printed["table_4"])
    rows += _addendum(printed["addendum"])
    return Reproduction({"rows": [row._asdict() for row in rows]})
