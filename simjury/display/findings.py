"""What an experiment found about each estimator, in sentences."""

from collections.abc import Iterable, Iterator

import pandas as pd

from simjury.display.arm_scores import scenario_text
from simjury.display.document import number
from simjury.scoring.crowd_scores import FEWEST_RATINGS
from simjury.scoring.decomposition import PARTS
from simjury.store.manifest import About
from simjury.store.scores import Scores

_CAUSES = [*PARTS, "assumption_bias"]
_CLEAR_MCSES = 3
_LEAST_BIAS = 0.001
"""A bias is given a cause only if it is past both of these."""
_CLEAR_PART_MCSES = 2
"""In a crowd, the parts have Monte Carlo error too."""
_COVERAGE_SLACK = 0.025
"""Intervals fall short if, allowing for Monte Carlo error, they miss their level by this much."""
_SKIPPED_SHOWN = 8


def _at(scores: Scores, arm: pd.Series) -> str:
    factors = scores.levels_at(arm.place)
    return f" at {scenario_text(factors)}" if factors else ""


def _from_to(values: pd.Series, signed: bool = False) -> str:
    low = number(values.min(), signed=signed)
    high = number(values.max(), signed=signed)
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def _of_bias(scores: Scores, arms: pd.DataFrame) -> str:
    text = f"bias {_from_to(arms.bias, signed=True)}"
    worst = arms.loc[arms.bias.abs().idxmax()]
    parts = worst[_CAUSES].astype(float).abs()
    is_clear = abs(worst.bias) > max(_CLEAR_MCSES * worst.bias_mcse, _LEAST_BIAS)
    if not is_clear or parts.isna().all():
        return text
    if parts.max() < _CLEAR_PART_MCSES * worst[f"{parts.idxmax()}_mcse"]:
        return text
    cause = str(parts.idxmax()).removesuffix("_bias")
    if len(arms) == 1:
        return f"{text}, mostly {cause} error"
    return f"{text}; the largest{_at(scores, worst)} is mostly {cause} error"


def _of_coverage(scores: Scores, arms: pd.DataFrame, level: float) -> str:
    worst = arms.loc[arms.coverage.idxmin()]
    at_best = arms.coverage + 2 * arms.coverage_mcse.fillna(0)
    short = (at_best < level - _COVERAGE_SLACK).sum()
    if not short:
        return f"its {level:.0%} intervals hold the truth at least {worst.coverage:.0%} of the time"
    return (
        f"its {level:.0%} intervals fall short in {short:,} of {len(arms):,} scenarios, holding "
        f"the truth only {worst.coverage:.0%} of the time{_at(scores, worst)}"
    )


def _of_ranges(scores: Scores, arms: pd.DataFrame) -> str:
    worst = arms.loc[arms.range_coverage.idxmin()]
    text = f"it gives a range instead, whose mean width {_from_to(arms.range_width)}"
    if worst.range_coverage == 1:
        return f"{text}, and which always holds the truth"
    held = f"{worst.range_coverage:.0%} of the time{_at(scores, worst)}"
    return f"{text}, and which at worst holds the truth {held}"


def _of_endless_ranges(arms: pd.DataFrame) -> str:
    holds = arms.endless_range_coverage.dropna()
    text = f"even endless data leave a range, whose width {_from_to(arms.endless_range_width)}"
    if holds.all():
        return f"{text}, and which holds the truth"
    return (
        f"{text}, and which misses the truth in {(holds == 0).sum():,} of {len(holds):,} scenarios"
    )


def _clauses(scores: Scores, arms: pd.DataFrame, level: float) -> Iterator[str]:
    if arms.bias.notna().any():
        yield _of_bias(scores, arms)
    if (arms.unidentified_rate == 1).all():
        yield "the samples did not identify it"
    elif (unidentified := arms.unidentified_rate.max()) > 0:
        yield f"in the worst scenario, {unidentified:.1%} of replications did not identify it"
    if arms.gives_ranges.any():
        yield _of_ranges(scores, arms[arms.gives_ranges])
    if arms.endless_range_width.notna().any():
        yield _of_endless_ranges(arms)
    if arms.coverage.notna().any():
        yield _of_coverage(scores, arms, level)
    if (failed := arms.failure_rate.max()) > 0:
        yield f"in the worst scenario, {failed:.1%} of replications failed"


def finding(scores: Scores, label: str, arms: pd.DataFrame) -> str:
    """`arms` holds the estimator's rows of `by_arm`."""
    return _sentences(label, _clauses(scores, arms, scores.about.estimators[label].level))


def _score_clauses(scores: Scores, arms: pd.DataFrame, level: float) -> Iterator[str]:
    if arms.label_accuracy.notna().any():
        yield f"the share of cases labelled right {_from_to(arms.label_accuracy)}"
    if arms.rater_rmse.notna().any():
        yield f"the RMSE of the raters' accuracies {_from_to(arms.rater_rmse)}"
    if arms.rater_bias.notna().any():
        yield f"their mean error {_from_to(arms.rater_bias, signed=True)}"
    if (estimated := arms.raters_estimated.min()) < 1:
        yield f"in the worst scenario, {1 - estimated:.1%} of the raters got no estimate"
    if arms.rater_coverage.notna().any():
        as_usual = arms.assign(coverage=arms.rater_coverage, coverage_mcse=arms.rater_coverage_mcse)
        busy = f"for raters with {FEWEST_RATINGS} ratings or more"
        yield f"{busy}, {_of_coverage(scores, as_usual, level)}"


def score_finding(scores: Scores, label: str, arms: pd.DataFrame) -> str:
    """`arms` holds the estimator's rows of `crowd_scores`. It is empty if they say too little."""
    clauses = list(_score_clauses(scores, arms, scores.about.estimators[label].level))
    return _sentences(label, clauses) if clauses else ""


def _sentences(label: str, clauses: Iterable[str]) -> str:
    first, *rest = clauses
    sentences = [f"{label}: {first}", *(clause[0].upper() + clause[1:] for clause in rest)]
    return ". ".join(sentences) + "."


def total_failures(about: About) -> dict[str, str]:
    """A finding for each estimator that failed every time, by its label."""
    findings = {}
    for label, totals in about.totals.items():
        if totals.run and totals.failed == totals.run:
            reasons = [
                message.message
                for message in about.messages
                if message.estimator == label and message.kind == "failure"
            ]
            which = "The commonest reason" if len(reasons) > 1 else "The reason"
            findings[label] = f"{label}: every replication failed. {which}: {reasons[0]}"
    return findings


def cautions(about: About) -> Iterator[str]:
    run = sum(totals.run for totals in about.totals.values())
    planned = sum(totals.planned for totals in about.totals.values())
    if run < planned:
        yield (
            f"This run is unfinished: {run:,} of {planned:,} replications are done. Run it again "
            "to finish."
        )
    for factors, reason in about.skipped[:_SKIPPED_SHOWN]:
        yield f"Skipped {scenario_text(factors)}: {reason}."
    if (count := len(about.skipped)) > _SKIPPED_SHOWN:
        yield f"In all, {count:,} scenarios were impossible; results.skipped lists them."
    yield from about.notes
