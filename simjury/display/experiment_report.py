"""An experiment's results as a document: findings first, then the evidence."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from simjury.core.estimates import FLAG_NAMES
from simjury.display.arm_scores import (
    IDENTIFICATION_ENDS,
    by_arm,
    crowd_scores,
    level_text,
    scenario_text,
)
from simjury.display.document import Document, Part, Picture, Table, number, percent
from simjury.display.file_names import file_name
from simjury.display.findings import cautions, finding, score_finding, total_failures
from simjury.display.provenance import how_to_reproduce, methods_paragraph
from simjury.scoring.crowd_scores import FEWEST_RATINGS, SCORES
from simjury.scoring.decomposition import PARTS
from simjury.store.manifest import About
from simjury.store.scores import Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = [
    *("bias", "rmse", "coverage", "assumption_bias", *PARTS),
    *("range_width", "range_coverage", "endless_range_width", "endless_range_coverage"),
    *("identification_range_width", "identification_range_coverage", *IDENTIFICATION_ENDS),
]
_SCORE_TABLES = {
    "scores": (
        {
            "label_accuracy": "labels right",
            "rater_bias": "rater bias",
            "rater_rmse": "rater rmse",
            "rater_rank_correlation": "rank corr.",
            "raters_estimated": "estimated",
        },
        "Means over replications, with their Monte Carlo s.e.: the share of unverified cases "
        "labelled right; and over the raters, the mean error and RMSE of their accuracies, and "
        "the rank correlation with the truth.",
    ),
    "rater intervals": (
        {
            "rater_coverage": "cover",
            "rater_width": "width",
            "rater_range_coverage": "range cover",
            "rater_range_width": "range width",
        },
        f"For raters with {FEWEST_RATINGS} ratings or more: the share whose interval holds their "
        "true accuracy, and its mean width, with their Monte Carlo s.e.; likewise for any ranges.",
    ),
}
"""By name: each score's heading, and the caption."""
_PICTURED_SCORES = {
    "label_accuracy": "The share of unverified cases labelled right",
    "rater_rmse": "The RMSE of the raters' accuracies",
    "rater_coverage": f"Coverage of the accuracies of raters with {FEWEST_RATINGS} ratings or more",
}
_PAGE_ESTIMANDS = 4
_PAGE_ROWS = 1000
_PAGE_MESSAGES = 200
_BRIEF_ROWS = 48
_BRIEF_MESSAGES = 10


def _signed(value: float) -> str:
    return number(value, signed=True)


def _error_range(low: float, high: float) -> str:
    return f"{number(low, 2, signed=True)} to {number(high, 2, signed=True)}" if low == low else ""


def _yes_or_no(holds: float) -> str:
    return {1.0: "yes", 0.0: "no"}.get(holds, "")


def _arm_table(
    scores: Scores, name: str, arms: pd.DataFrame, rows: list[dict[str, str]], caption: str
) -> Table:
    """`rows` has the entries, by heading, for the first of `arms`."""
    lines = []
    for arm, entries in zip(arms.itertuples(), rows, strict=False):
        levels = scores.levels_at(arm.place)
        lead = [level_text(levels[factor]) for factor in scores.varying]
        lines.append([*lead, arm.estimator, *entries.values()])
    if len(rows) < len(arms):
        caption += (
            f" These are the first {len(rows)} of {len(arms):,} rows; summary.csv has them all."
        )
    headings = [*scores.varying, "estimator", *rows[0]]
    return Table(name, headings, lines, caption).without_blank_columns()


def _summary_table(scores: Scores, estimand: str, arms: pd.DataFrame, most: int) -> Table:
    any_failed = arms.failure_rate.max() > 0
    any_unidentified = arms.unidentified_rate.max() > 0
    rows = [
        {
            "bias": _signed(arm.bias) or _error_range(arm.range_low_bias, arm.range_high_bias),
            "mcse": number(arm.bias_mcse, 4),
            "rmse": number(arm.rmse),
            "cover": percent(arm.coverage),
            "id.+spec.": _signed(arm.assumption_bias),
            "ident.": _signed(arm.identification_bias)
            or _error_range(arm.identification_range_low_bias, arm.identification_range_high_bias),
            "spec.": _signed(arm.specification_bias),
            "depend.": _signed(arm.dependence_bias),
            "survey": _signed(arm.survey_bias),
            "failed": percent(arm.failure_rate) if any_failed else "",
            "not id.": percent(arm.unidentified_rate) if any_unidentified else "",
        }
        for arm in arms.head(most).itertuples()
    ]
    caption = (
        f"{estimand}: bias with its Monte Carlo s.e., RMSE, coverage, and the identification, "
        "specification, dependence and survey parts of the bias."
    )
    if (noise := arms.assumption_bias_mcse.max()) > 0:
        caption += (
            f" The parts come from large samples, each with an s.e. of up to {number(noise)}."
        )
    if any(" to " in row["bias"] + row["ident."] for row in rows):
        caption += " Where no value is identified, the errors of the range's two ends are given."
    return _arm_table(scores, f"summary {estimand}", arms, rows, caption)


def _range_table(scores: Scores, estimand: str, arms: pd.DataFrame, most: int) -> Table | None:
    widths = ["range_width", "endless_range_width", "identification_range_width"]
    arms = arms.dropna(subset=widths, how="all")
    if arms.empty:
        return None
    rows = [
        {
            "not id.": percent(arm.unidentified_rate),
            "width": number(arm.range_width),
            "mcse": number(arm.range_width_mcse, 4),
            "cover": percent(arm.range_coverage),
            "endless": number(arm.endless_range_width),
            "holds": _yes_or_no(arm.endless_range_coverage),
            "ident.": number(arm.identification_range_width),
            "ident. holds": _yes_or_no(arm.identification_range_coverage),
        }
        for arm in arms.head(most).itertuples()
    ]
    caption = (
        f"{estimand}, where it is not identified: the range's mean width with its Monte Carlo "
        "s.e., and how often it holds the truth. Then its width and whether it holds the truth "
        "with endless data, first as they are, and then (ident.) if the assumptions were true."
    )
    return _arm_table(scores, f"ranges {estimand}", arms, rows, caption)


def _score_tables(scores: Scores, most: int) -> Iterator[Table]:
    if (arms := crowd_scores(scores)) is None:
        return
    if not (arms.raters_estimated < 1).any():
        arms = arms.assign(raters_estimated=np.nan, raters_estimated_mcse=np.nan)
    for name, (headings, caption) in _SCORE_TABLES.items():
        own = arms.dropna(subset=list(headings), how="all")
        rows = [
            {heading: _with_mcse(arm, score) for score, heading in headings.items()}
            for _, arm in own.head(most).iterrows()
        ]
        if rows:
            yield _arm_table(scores, name, own, rows, caption)


def _with_mcse(arm: pd.Series, score: str) -> str:
    mean = number(arm[score], signed=score.endswith("bias"))
    mcse = number(arm[f"{score}_mcse"])
    return f"{mean} ({mcse})" if mcse else mean


def _tables(scores: Scores, shown: dict[str, pd.DataFrame], most: int) -> Iterator[Table | None]:
    yield from _score_tables(scores, most)
    for estimand, arms in shown.items():
        yield _summary_table(scores, estimand, arms, most)
        yield _range_table(scores, estimand, arms, most)


def table_files(scores: Scores) -> set[str]:
    """The file names, without a suffix, of every table that a report on these results can have."""
    names = {"failures", "estimators", *map(file_name, _SCORE_TABLES)}
    for estimand in scores.labels("estimand"):
        names |= {file_name(f"summary {estimand}"), file_name(f"ranges {estimand}")}
        # Reports beside format 1 results named their files in ASCII.
        names.add(re.sub(r"[^\w-]+", "_", f"summary {estimand}", flags=re.ASCII).strip("_")[:100])
    return names


def _messages(about: About, most: int) -> Table:
    rows = []
    for message in about.messages[:most]:
        where = [scenario_text(message.scenario)] if message.scenario else []
        if message.replicate is not None:
            where.append(f"replicate {message.replicate}")
        count = f"{message.count:,}"
        rows.append([message.estimator, message.kind, count, message.message, ", ".join(where)])
    return Table("failures", ["estimator", "kind", "count", "message", "first seen"], rows)


def _totals(about: About) -> Table:
    rows = []
    for label, totals in about.totals.items():
        counts = f"{totals.run:,}", f"{totals.failed:,}", number(totals.seconds, 1)
        flagged = [totals.flagged.get(flag, 0) for flag in FLAG_NAMES]
        shares = [percent(count / totals.run) if count else "" for count in flagged]
        rows.append([label, *counts, *shares])
    flags = (flag.replace("_", " ") for flag in FLAG_NAMES)
    columns = ["estimator", "replications", "failed", "seconds", *flags]
    caption = "Each estimator's failures, computing time, and how often its fits were flagged."
    return Table("estimators", columns, rows, caption).without_blank_columns()


def _heat_map_axes(factors: list[str]) -> list[str]:
    """δ across and dependence up, where the grid has them."""
    return sorted(factors, key=lambda f: (f != "delta", f not in ("gamma", "odds_ratio")))[:2]


def _pictures(scores: Scores, estimand: str, arms: pd.DataFrame, first: bool) -> Iterator[Picture]:
    """The first estimand gets every figure, under plain names; the others get the main three."""
    from simjury.display import plots

    suffix = "" if first else f" {scores.focus().index(estimand) + 1} {estimand}"

    def picture(name: str, caption: str, draw: Callable[..., "Figure"], **options: str) -> Picture:
        drawing = partial(draw, scores.data, estimand=estimand, **options)
        return Picture(name + suffix, caption, drawing)

    factors = [dim for dim in scores.varying if dim != "scenario"]
    by_scenario = plots.against if factors else plots.lollipop
    has_bias = arms.bias.notna().any()
    has_ranges = arms.gives_ranges.any()
    has_coverage = arms.coverage.notna().any()
    is_crowded = arms.place.nunique() > plots.MAX_ROWS
    spread = " Of many scenarios, an even spread is shown." if is_crowded else ""
    ranges = " A range runs between the mean errors of its two ends." if has_ranges else ""
    intervals = f"of {estimand}, with 95% Monte Carlo intervals."

    if has_bias or has_ranges:
        yield picture("bias", f"Bias {intervals}{ranges}{spread}", by_scenario, measure="bias")
    if has_coverage:
        yield picture("coverage", f"Coverage {intervals}{spread}", by_scenario, measure="coverage")
    if arms[[*PARTS, "assumption_bias"]].notna().any(axis=None) or has_ranges:
        caption = f"Where the bias comes from. The parts add up to the total.{ranges}{spread}"
        yield picture("decomposition", caption, plots.decomposition)
    if first and has_bias and len(factors) > 1:
        x, y = _heat_map_axes(factors)
        yield picture("heat_map", f"Bias over {x} and {y}.", plots.heat_map, x=x, y=y)
        yield picture("nested_loop", "RMSE in every scenario.", plots.nested_loop, measure="rmse")
    if first and has_coverage:
        yield picture("zip", "One scenario's first intervals, ranked.", plots.zip_plot)


def _score_pictures(scores: Scores) -> Iterator[Picture]:
    from simjury.display import plots

    if (arms := crowd_scores(scores)) is None:
        return
    by_scenario = plots.against if set(scores.varying) - {"scenario"} else plots.lollipop
    for score, caption in _PICTURED_SCORES.items():
        if arms[score].notna().any():
            drawing = partial(by_scenario, scores.data, measure="mean", estimand=score)
            yield Picture(score, f"{caption}, with 95% Monte Carlo intervals.", drawing)


def _shown(scores: Scores, most: int) -> dict[str, pd.DataFrame]:
    """The arms of each estimand in focus, but for any whose estimators all died."""
    failure_rates = scores.data["value"].sel(measure="failure_rate")
    scored = [name for name in scores.focus() if failure_rates.sel(estimand=name).notnull().any()]
    estimands = [name for name in scored if name not in SCORES]
    return {name: by_arm(scores, name, _SHOWN) for name in estimands[:most]}


def _findings(scores: Scores, shown: dict[str, pd.DataFrame]) -> Iterator[Part]:
    failed = total_failures(scores.about)
    yield list(failed.values())
    if (scored := crowd_scores(scores)) is not None:
        groups = scored.groupby("estimator", sort=False)
        found = (score_finding(scores, str(label), own) for label, own in groups)
        if by_estimator := list(filter(None, found)):
            yield "Over the cases and the raters:"
            yield by_estimator
    for estimand, arms in shown.items():
        by_estimator = [
            finding(scores, str(label), own)
            for label, own in arms.groupby("estimator", sort=False)
            if label not in failed
        ]
        if by_estimator:
            yield f"For {estimand}:"
            yield by_estimator
    if notes := list(cautions(scores.about)):
        yield "Also:"
        yield notes


def experiment_document(scores: Scores, brief: bool) -> Document:
    """`brief` is for a terminal: one estimand's findings and tables, and any failures."""
    about = scores.about
    document = Document(about.title)
    if not any(totals.run for totals in about.totals.values()):
        document.add("Findings", list(cautions(about)))
        return document

    shown = _shown(scores, 1 if brief else _PAGE_ESTIMANDS)
    document.add("Findings", *_findings(scores, shown))
    if brief:
        document.add("Results", *_tables(scores, shown, _BRIEF_ROWS))
        document.add("Failures and warnings", _messages(about, _BRIEF_MESSAGES))
        return document

    pictures = list(_score_pictures(scores))
    for position, (estimand, arms) in enumerate(shown.items()):
        pictures += _pictures(scores, estimand, arms, first=position == 0)
    document.add("Figures", *pictures)
    hint = "Select a heading to sort by it. Other estimands are in summary.csv."
    document.add("Tables", hint, *_tables(scores, shown, _PAGE_ROWS))
    document.add("Failures and flags", _totals(about), _messages(about, _PAGE_MESSAGES))
    assumptions = [f"{label}: {own.assumes}" for label, own in about.estimators.items()]
    document.add("What each estimator assumes", assumptions)
    document.add("Methods", methods_paragraph(scores))
    document.add("How to reproduce", *how_to_reproduce(about))
    return document
