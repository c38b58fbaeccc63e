"""An experiment's results as a document: findings first, then the evidence."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simjury.display.document import Code, Document, Picture, Table, listed, number, percent
from simjury.estimates import FLAG_NAMES
from simjury.scoring.decomposition import PARTS
from simjury.study.scores import Scores

_SHOWN = [
    "failure_rate",
    "unidentified_rate",
    "bias",
    "rmse",
    "coverage",
    "width",
    *PARTS,
    "assumption_bias",
]


def describe_scenario(factors: dict[str, Any]) -> str:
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
    return f" at {describe_scenario(row['factors'])}" if row["factors"] else ""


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
            *(percent(row[name]) if wide[name].max() > 0 else "" for name in _SHOWN[:2]),
        ])  # fmt: skip
    columns = [
        *factors,
        "estimator",
        "bias",
        "mcse",
        "rmse",
        "cover",
        "id.+spec.",
        "ident.",
        "spec.",
    ]
    columns += ["depend.", "survey", "failed", "not id."]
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
        yield f"Skipped {describe_scenario(factors)}: {reason}."
    if len(about["skipped"]) > 8:
        yield (
            f"In all, {len(about['skipped']):,} scenarios were impossible; results.skipped lists "
            "them."
        )
    yield from about["notes"]


def _messages(about: dict[str, Any], most: int) -> Table:
    rows = []
    for message in about["messages"][:most]:
        first = [describe_scenario(message["scenario"])]
        first += [f"replicate {message['replicate']}"] * (message["replicate"] is not None)
        cells = message["estimator"], message["kind"], f"{message['count']:,}", message["message"]
        rows.append([*cells, ", ".join(filter(None, first))])
    return Table("failures", ["estimator", "kind", "count", "message", "first seen"], rows)


def _totals(about: dict[str, Any]) -> Table:
    flags, rows = FLAG_NAMES, []
    for label, own in about["totals"].items():
        shares = [percent(own[flag] / own["run"]) if own.get(flag) else "" for flag in flags]
        rows.append(
            [
                label,
                f"{own['run']:,}",
                f"{own['failed']:,}",
                number(own.get("seconds", 0), 1),
                *shares,
            ]
        )
    columns = [
        "estimator",
        "replications",
        "failed",
        "seconds",
        *(flag.replace("_", " ") for flag in flags),
    ]
    caption = "Each estimator's failures, computing time, and how often its fits were flagged."
    return Table("estimators", columns, rows, caption).without_blank_columns()


def _pictures(scores: Scores, estimand: str, wide: pd.DataFrame, every: bool) -> Iterator[Picture]:
    from simjury.display import plots

    def picture(name: str, caption: str, draw: Any, **options: Any) -> Picture:
        suffix = (
            ""
            if every
            else f" {scores.data['estimand'].values.tolist().index(estimand)} {estimand}"
        )
        return Picture(
            name + suffix, caption, partial(draw, scores.data, estimand=estimand, **options)
        )

    factors = [dim for dim in scores.varying if dim != "scenario"]
    present = [name for name in ("bias", "coverage") if wide[name].notna().any()]
    some = " Where there are many scenarios, an even spread of them is shown."
    for name in present:
        caption = f"{name.capitalize()} of {estimand}, with 95% Monte Carlo intervals." + some * (
            len(wide) > 70
        )
        yield picture(name, caption, plots.against if factors else plots.lollipop, measure=name)
    if "bias" in present:
        caption = "Where the bias comes from. The parts add up to the total." + some * (
            wide.place.nunique() > 24
        )
        yield picture("decomposition", caption, plots.decomposition)
    if every and "bias" in present and len(factors) > 1:
        x, y, *_ = sorted(factors, key=lambda f: (f != "delta", f not in ("gamma", "odds_ratio")))
        yield picture("heat_map", f"Bias over {x} and {y}.", plots.heat_map, x=x, y=y)
        yield picture("nested_loop", "RMSE in every scenario.", plots.nested_loop, measure="rmse")
    if every and "coverage" in present:
        yield picture(
            "zip", "The intervals of one scenario's first replications, ranked.", plots.zip_plot
        )


def _methods(scores: Scores) -> str:
    """A paragraph in the ADEMP structure of Morris, White and Crowther (2019)."""
    about, counts = scores.about, scores.data["replications"].values
    counts, config = counts[counts > 0], about["config"]
    fixed = {
        k: v
        for k, v in config.get("generator", {}).items()
        if k not in about["factors"] and k != "kind"
    }
    kinds = {
        str(t["kind"])
        for t in [config.get("generator", {}), *config.get("scenarios", [])]
        if "kind" in t
    }
    design = [
        f"{dim} ({listed(list(map(_level, about['dims'][dim])))})"
        for dim in scores.varying
        if dim != "scenario"
    ]
    methods = [
        f"{label} "
        f"({', '.join([str(own['kind']), *(f'{k} = {v}' for k, v in own['options'].items())])})"
        for label, own in about["estimators"].items()
    ]
    replications = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    return (
        "Aims: to measure the bias and interval coverage of estimators of rater accuracy that "
        "use no gold standard. Data-generating mechanisms: multinomial samples from the exact "
        f"tables of simjury's {listed(sorted(kinds))} generator"
        + (
            f", with {listed([f'{k} = {json.dumps(v)}' for k, v in fixed.items()], 12)}"
            if fixed
            else ""
        )
        + f", in {len(counts):,} scenario{'s' * (len(counts) > 1)}"
        + (f" that cross {listed(design)}" if design else "")
        + f"; {replications} replications each, with seed {about['seed']}. "
        f"Estimands: {listed(scores.data['estimand'].values.tolist(), 8)}, computed exactly from "
        f"each table. Methods: {listed(methods, 20)}, applied to the same samples. Performance "
        "measures: bias, empirical and model standard error, root mean squared error, and the "
        f"coverage and width of {scores.level:.0%} intervals, each with its Monte Carlo standard "
        "error (Morris, White and Crowther 2019). Failed replications were counted, not "
        f"replaced. We used simjury {about['versions']['simjury']}."
    )


def experiment_document(scores: Scores, brief: bool) -> Document:
    """`brief` is for a terminal: one estimand's findings and table, and any failures."""
    about = scores.about
    document, cautions = Document(about["title"]), list(_cautions(about))
    if not any(own.get("run") for own in about["totals"].values()):
        document.add("Findings", cautions)
        return document
    wides = {name: _wide(scores, name) for name in scores.focus()[: 1 if brief else 4]}
    findings: list[Any] = []
    for name, wide in wides.items():
        findings.append(f"For {name}:")
        findings.append([
            _finding(str(label), own, about["estimators"][label]["level"]).strip()
            for label, own in wide.groupby("estimator", sort=False)
        ])  # fmt: skip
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
    document.add("Methods", _methods(scores))
    versions = ", ".join(f"{name} {version}" for name, version in about["versions"].items())
    rule = about["replications"]
    option = f" --replications {rule['most']}" if rule["target_mcse"] is None else ""
    how = (
        f"Save this config as {about['name']}.toml and run: simjury run "
        f"{about['name']}.toml{option}"
    )
    text = about["config_text"] or json.dumps(about["config"], indent=1)
    how = how if about["config_text"] else "Pass this dict to simjury.run."
    document.add("How to reproduce", how, Code(text[:20_000].strip()), f"Versions: {versions}.")
    return document
