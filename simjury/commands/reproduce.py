"""`reproduce`: Spencer's tables, recomputed beside the printed values."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simjury.commands.errata import UNEXPLAINED, explain
from simjury.commands.estimate import Estimation, estimate
from simjury.commands.records import Recorded
from simjury.core.bundled import printed_values
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.display.document import Document, Picture, Table, number, span
from simjury.inference.agreement import agreement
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


def _closed_form(printed: dict[str, Any]) -> Iterator[Row]:
    for name, (*values, se_bound) in printed["agreement"].items():
        counts = read(name).counts
        cells = 100 * counts.table().ravel() / counts.n[0]
        for k, (judge, jury) in enumerate(
            (a, b) for a in ("acquits", "convicts") for b in ("acquits", "convicts")
        ):
            yield _row(
                "Table 1",
                f"{name}: % judge {judge}, jury {jury}",
                printed["table_1"][name][k],
                cells[k],
                1,
            )
        bound = estimate(name, "closed-form", interval="jackknife").estimates.iloc[0]
        found = agreement(counts) | {"equation (2)": bound.estimate}
        for (quantity, value), shown in zip(found.items(), values, strict=True):
            yield _row("Sections II and III", f"{name}: {quantity}", shown, value, 2)
        quantity = f"{name}: jackknife s.e. is below"
        below = bool(bound.se < se_bound)
        why = "" if below else UNEXPLAINED
        yield Row("Sections II and III", quantity, se_bound, number(bound.se, 4), below, why)
        # Each row of Table 2 is two scenarios, and its γ is only the nearest round match for its δ.
        for option, slack in ("delta", 0.0), ("gamma", 0.005):
            for value, shown in zip(
                printed["table_2"][option], printed["table_2"][name], strict=True
            ):
                accuracy = (
                    make_estimator("closed-form", **{option: value}).estimate(counts).estimate[0, 0]
                )
                yield _row(
                    "Table 2", f"{name}: {option} = {value:g}", shown, accuracy, 2, slack=slack
                )


def _at_printed_maximum(best: Estimation, deviance: float) -> Estimation:
    """The same analysis at whichever of its maxima has the printed L²."""
    fit, estimator = best.result.fit, best.choice.estimator
    start = np.abs(best.fit["deviance"] + 2 * fit.shortfall[0] - deviance).argmin()
    if fit.shortfall[0, start] < 0.01:
        return best
    local = Fit(fit.likelihood, fit.betas[:, [start]], fit.objectives[:, [start]], fit.converged)
    result = Estimates.empty(best.result.names, 1)
    result.fit, result.estimate[0] = (
        local,
        list(truth(fit.engine.joint(local.beta[0]), result.names).values()),
    )
    estimator.add_intervals(best.counts, result)
    return replace(best, result=result)


def _fit_rows(
    part: str, model: str, shown: dict[str, float], found: dict[str, float]
) -> Iterator[Row]:
    yield _row(part, "L²", shown["deviance"], found["deviance"], 2, slack=0.005)
    yield _row(part, "d.f.", shown["df"], found["df"], 0)
    yield _row(part, "ent", shown["ent"], found["ent"], 4)
    parameters = 23 if model == "4" else 35 - shown["df"]
    for name, penalty in ("aic_ent", 1), ("bic_ent", np.log(271) / 2):
        value = found["ent"] + parameters * penalty / 271
        yield _row(part, name, shown[name], value, 4, slack=5e-5)
    yield _row(part, "gh_ent", shown["gh_ent"], found["gh_ent"], 4, slack=5e-5)


def _ridge_row(part: str, name: str, printed: float, low: float, high: float) -> Row:
    inside = bool(low - 0.005 <= printed <= high + 0.005)
    return Row(part, name, printed, span(low, high, 2), inside, _RIDGE if inside else UNEXPLAINED)


def _beside_global(row: Row, best: float) -> Row:
    return row._replace(why=row.why or _LOCAL, best=number(best, 4))


def _table_4(printed: dict[str, Any]) -> Iterator[Row]:
    for column, model in enumerate(printed["models"]):
        part, shown = f"Table 4, model {model}", {k: v[column] for k, v in printed["fit"].items()}
        best = estimate(
            "ncsc",
            model=model,
            interval="jackknife",
            starts=200,
            estimands=list(printed["estimates"]),
        )
        own = _at_printed_maximum(best, shown["deviance"]) if model == _LOCAL_MODEL else best
        for name, cells in printed["estimates"].items():
            (value, se), found = cells[column], own.estimates.loc[name]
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


def _addendum(printed: dict[str, Any]) -> Iterator[Row]:
    counts, estimator = read("ncsc").counts, make_estimator("loglinear", model="3b")
    weights = np.array(printed["weights"])[counts.patterns[:, 1], counts.patterns[:, 2]]
    for column, (when, weight) in enumerate([("before", 1), ("after", weights)]):
        weighted = counts.resampled(counts.values * weight)
        verdicts, fit = (
            weighted.crosstab([1, 2])[0] / weighted.n[0],
            estimator.point(weighted, ["prevalence"]).fit,
        )
        found = truth(fit.engine.joint(fit.beta[0])) | {"judge convicts": verdicts[1].sum()}
        found |= {"jury convicts": verdicts[:, 1].sum(), "agreement": verdicts.trace()}
        found["not guilty"] = 1 - found["prevalence"]
        for name in list(printed)[1:]:
            yield _row(
                "Addendum", f"{name}, {when} weighting", printed[name][column], found[name], 3
            )


class Reproduction(Recorded):
    kind = "reproduction"

    @property
    def rows(self) -> list[Row]:
        return [Row(**row) for row in self.record["rows"]]

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    def document(self) -> Document:
        document = Document("Spencer (2007), recomputed")
        summary = (
            f"{sum(row.matches for row in self.rows)} of {len(self.rows)} printed numbers match."
        )
        if unexplained := sum(row.why == UNEXPLAINED for row in self.rows):
            summary += f" Unexplained differences: {unexplained}."
        document.add("", summary)
        for part in dict.fromkeys(row.part for row in self.rows):
            rows = [row for row in self.rows if row.part == part]
            reasons = list(dict.fromkeys(row.why for row in rows if row.why))
            cells = [
                [
                    r.quantity,
                    f"{r.printed:g}",
                    r.computed,
                    "yes" if r.matches else "NO",
                    f"({reasons.index(r.why) + 1})" if r.why else "",
                    r.best,
                ]
                for r in rows
            ]
            table = Table(
                part, ["quantity", "printed", "computed", "matches", "note", "global"], cells
            )
            notes = [f"({k}) {why}" for k, why in enumerate(reasons, 1)]
            picture = Picture(
                "figure_1", "Conviction rates by strength of evidence.", _draw_figure_1
            )
            document.add(
                part, table.without_blank_columns(), notes, picture if part == "Figure 1" else None
            )
        return document


def _draw_figure_1() -> Any:
    from simjury.display.curves import convictions

    return convictions(conviction_rates(), printed_values()["figure_1"])


def reproduce() -> Reproduction:
    """Recompute the paper's Tables 1, 2 and 4, Figure 1 and addendum, and compare."""
    printed = printed_values()
    rows = [
        *sorted(_closed_form(printed), key=lambda row: row.part.replace("Sections", "Table 1 "))
    ]
    rows += [
        *_figure_1(printed["figure_1"]),
        *_table_4(printed["table_4"]),
        *_addendum(printed["addendum"]),
    ]
    return Reproduction({"rows": [row._asdict() for row in rows]})
