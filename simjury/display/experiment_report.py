"""An experiment's results as a document: findings first, then the evidence."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simjury.core.estimates import FLAG_NAMES
from simjury.display.document import Document, Picture, Table, number, percent
from simjury.display.provenance import how_to_reproduce, methods_paragraph
from simjury.scoring.decomposition import PARTS
from simjury.store.scores import Scores

_LOSSES = ["failure_rate", "unidentified_rate"]
_SHOWN = [*_LOSSES, "bias", "rmse", "coverage", *PARTS, "assumption_bias"]


def _describe_scenario(factors: dict[str, Any]) -> str:
    if "scenario" in factors:
        return f"scenario “{factors['scenario']}”"
    return ", ".join(f"{name} = {_level(value)}" for name, value in factors.items())


def _level(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _wide(scores: Scores, estimand: str) -> pd.DataFrame:
    """A row for each scenario and estimator, and a column for each measure."""
    frame = scores.frame(estimand, _SHOWN)
    first = frame[frame.measure == "failure_rate"].set_index(["place", "estimator"])
    values = frame.pivot(index=["place", "estimator"], columns="measure", values=["value", "mcse"])
    wide = values["value"].reindex(index=first.index, columns=_SHOWN)
    for name in "bias", "coverage":
        wide[f"{name}_mcse"] = values["mcse"].get(name, np.nan)
    wide["factors"] = first[scores.dims].to_dict("records") if scores.dims else [{}] * len(first)
    return wide.reset_index()


def _at(row: pd.Series) -> str:
    return f" at {_describe_scenario(row['factors'])}" if row["factors"] else ""


def _finding(label: str, own: pd.DataFrame, level: float) -> str:
    said = []
    if own.bias.notna().any():
        worst = own.loc[own.bias.abs().idxmax()]
        low, high = (number(value, signed=True) for value in (own.bias.min(), own.bias.max()))
        text = f"bias is {low}" if low == high else f"bias runs from {low} to {high}"
        parts = worst[[*PARTS, "assumption_bias"]].astype(float).abs()
        if abs(worst.bias) > max(3 * worst.bias_mcse, 0.001) and parts.notna().any():
            cause = str(parts.idxmax()).removesuffix("_bias")
            text += (
                f"; the largest{_at(worst)} is mostly {cause} error"
                if len(own) > 1
                else f", mostly {cause} error"
            )
        said.append(text)
    if own.coverage.notna().any():
        worst = own.loc[own.coverage.idxmin()]
        short = own.coverage + 2 * own.coverage_mcse.fillna(0) < level - 0.025
        if short.any():
            said.append(
                f"its {level:.0%} intervals fall short in {short.sum():,} of {len(own):,} "
                f"scenarios, holding the truth only {worst.coverage:.0%} of the time{_at(worst)}"
            )
        else:
            said.append(
                f"its {level:.0%} intervals hold the truth at least {worst.coverage:.0%} of the "
                "time"
            )
    for name, what in ("unidentified_rate", "did not identify it"), ("failure_rate", "failed"):
        if own[name].max() > 0:
            said.append(f"in the worst scenario, {own[name].max():.1%} of replications {what}")
    return f"{label}: {said[0]}. " + " ".join(f"{text[0].upper()}{text[1:]}." for text in said[1:])


def _total_failures(about: dict[str, Any]) -> dict[str, str]:
    """A finding for each estimator that failed every time, by its label."""
    findings = {}
    for label, own in about["totals"].items():
        if own.get("run") and own["failed"] == own["run"]:
            # Messages come commonest first.
            reasons = [
                message["message"]
                for message in about["messages"]
                if message["estimator"] == label and message["kind"] == "failure"
            ]
            which = "The commonest reason" if len(reasons) > 1 else "The reason"
            findings[label] = f"{label}: every replication failed. {which}: {reasons[0]}"
    return findings


def _scored_estimands(scores: Scores, most: int) -> list[str]:
    """The focus, without any estimand that has no measures because its estimators died."""
    failure_rates = scores.data["value"].sel(measure="failure_rate")
    names = scores.focus()
    return [name for name in names if failure_rates.sel(estimand=name).notnull().any()][:most]


def _table(scores: Scores, estimand: str, wide: pd.DataFrame, most: int) -> Table:
    factors, rows = scores.varying, []
    for row in wide.head(most).to_dict("records"):
        rows.append([
            *(_level(row["factors"][factor]) for factor in factors),
            row["estimator"],
            number(row["bias"], signed=True),
            number(row["bias_mcse"], 4),
            number(row["rmse"]),
            percent(row["coverage"]),
            *(number(row[part], signed=True) for part in ("assumption_bias", *PARTS)),
            *(percent(row[name]) if wide[name].max() > 0 else "" for name in _LOSSES),
        ])  # fmt: skip
    columns = [*factors, "estimator", "bias", "mcse", "rmse", "cover"]
    columns += ["id.+spec.", "ident.", "spec.", "depend.", "survey", "failed", "not id."]
    caption = (
        f"{estimand}: bias with its Monte Carlo s.e., RMSE, coverage, and the identification, "
        "specification, dependence and survey parts of the bias."
    )
    if len(wide) > most:
        caption += f" These are the first {most} of {len(wide):,} rows; summary.csv has them all."
    return Table(f"summary {estimand}", columns, rows, caption).without_blank_columns()


def _cautions(about: dict[str, Any]) -> Iterator[str]:
    run, planned = (
        sum(own.get(key, 0) for own in about["totals"].values()) for key in ("run", "planned")
    )
    if run < planned:
        yield (
            f"This run is unfinished: {run:,} of {planned:,} replications are done. Run it again "
            "to finish."
        )
    for factors, reason in about["skipped"][:8]:
        yield f"Skipped {_describe_scenario(factors)}: {reason}."
    if len(about["skipped"]) > 8:
        yield (
            f"In all, {len(about['skipped']):,} scenarios were impossible; results.skipped lists "
            "them."
        )
    yield from about["notes"]


def _messages(about: dict[str, Any], most: int) -> Table:
    rows = []
    for message in about["messages"][:most]:
        first = [_describe_scenario(message["scenario"])]
        first += [f"replicate {message['replicate']}"] * (message["replicate"] is not None)
        cells = message["estimator"], message["kind"], f"{message['count']:,}", message["message"]
        rows.append([*cells, ", ".join(filter(None, first))])
    return Table("failures", ["estimator", "kind", "count", "message", "first seen"], rows)


def _totals(about: dict[str, Any]) -> Table:
    rows = []
    for label, own in about["totals"].items():
        counts = f"{own['run']:,}", f"{own['failed']:,}", number(own.get("seconds", 0), 1)
        shares = (percent(own[flag] / own["run"]) if own.get(flag) else "" for flag in FLAG_NAMES)
        rows.append([label, *counts, *shares])
    flags = (flag.replace("_", " ") for flag in FLAG_NAMES)
    columns = ["estimator", "replications", "failed", "seconds", *flags]
    caption = "Each estimator's failures, computing time, and how often its fits were flagged."
    return Table("estimators", columns, rows, caption).without_blank_columns()


def _pictures(scores: Scores, estimand: str, wide: pd.DataFrame, first: bool) -> Iterator[Picture]:
    """The first estimand gets every figure, under plain names; the others get the main three."""
    from simjury.display import plots

    suffix = "" if first else f" {scores.focus().index(estimand) + 1} {estimand}"
    spread = " Of many scenarios, an even spread is shown." if wide.place.nunique() > 24 else ""

    def picture(name: str, caption: str, draw: Any, **options: Any) -> Picture:
        return Picture(
            name + suffix, caption, partial(draw, scores.data, estimand=estimand, **options)
        )

    factors = [dim for dim in scores.varying if dim != "scenario"]
    present = [name for name in ("bias", "coverage") if wide[name].notna().any()]
    for name in present:
        caption = f"{name.capitalize()} of {estimand}, with 95% Monte Carlo intervals.{spread}"
        yield picture(name, caption, plots.against if factors else plots.lollipop, measure=name)
    if "bias" in present:
        caption = f"Where the bias comes from. The parts add up to the total.{spread}"
        yield picture("decomposition", caption, plots.decomposition)
    if first and "bias" in present and len(factors) > 1:
        x, y, *_ = sorted(factors, key=lambda f: (f != "delta", f not in ("gamma", "odds_ratio")))
        yield picture("heat_map", f"Bias over {x} and {y}.", plots.heat_map, x=x, y=y)
        yield picture("nested_loop", "RMSE in every scenario.", plots.nested_loop, measure="rmse")
    if first and "coverage" in present:
        yield picture("zip", "One scenario's first intervals, ranked.", plots.zip_plot)


def experiment_document(scores: Scores, brief: bool) -> Document:
    """`brief` is for a terminal: one estimand's findings and table, and any failures."""
    about = scores.about
    document, cautions = Document(about["title"]), list(_cautions(about))
    if not any(own.get("run") for own in about["totals"].values()):
        document.add("Findings", cautions)
        return document
    wides = {name: _wide(scores, name) for name in _scored_estimands(scores, 1 if brief else 4)}
    total_failures = _total_failures(about)
    findings: list[Any] = [list(total_failures.values())]
    for name, wide in wides.items():
        by_estimator = [
            _finding(str(label), own, about["estimators"][label]["level"]).strip()
            for label, own in wide.groupby("estimator", sort=False)
            if label not in total_failures
        ]
        if by_estimator:
            findings += [f"For {name}:", by_estimator]
    document.add("Findings", *findings, "Also:" if cautions else None, cautions)
    if brief:
        document.add("Results", *(_table(scores, name, wide, 48) for name, wide in wides.items()))
        document.add("Failures and warnings", _messages(about, 10))
        return document
    pictures = (
        _pictures(scores, name, wide, k == 0) for k, (name, wide) in enumerate(wides.items())
    )
    document.add("Figures", *(picture for own in pictures for picture in own))
    tables = [_table(scores, name, wide, 1000) for name, wide in wides.items()]
    document.add(
        "Tables", "Select a heading to sort by it. Other estimands are in summary.csv.", *tables
    )
    document.add("Failures and flags", _totals(about), _messages(about, 200))
    document.add(
        "What each estimator assumes",
        [f"{k}: {own['assumes']}" for k, own in about["estimators"].items()],
    )
    document.add("Methods", methods_paragraph(scores))
    document.add("How to reproduce", *how_to_reproduce(about))
    return document
