"""Read the data, and pick the estimator that suits them."""

from dataclasses import dataclass
from typing import Any

from simjury.core.tables import Counts
from simjury.plugins.discovery import make_estimator, name_of
from simjury.plugins.estimator import Estimator
from simjury.reading.options import DataOptions
from simjury.reading.reader import Ratings, Source, read


def read_with(data: Source, options: dict[str, Any]) -> tuple[Ratings, dict[str, Any]]:
    """The ratings, and the options that are left for the estimator."""
    options = {key: value for key, value in options.items() if value is not None}
    return read(data, **DataOptions.take_from(options).model_dump(exclude_unset=True)), options


def how_read(ratings: Ratings, seen: Counts) -> list[str]:
    """How the data were read, and what of them is not among the counts that an estimator sees."""
    notes, everything = list(ratings.notes), ratings.counts
    if unseen := [name for name in everything.layout.names if name not in seen.layout.names]:
        notes.append(f"This estimator does not use {', '.join(unseen)}.")
    if lost := round(everything.n[0] - seen.n[0]):
        notes.append(f"{lost:,} cases are left out: they lack what this estimator needs.")
    return notes


@dataclass(frozen=True)
class Choice:
    label: str
    estimator: Estimator
    why: str = ""


def _suited(counts: Counts) -> tuple[str, str]:
    layout = counts.layout
    if len(layout.raters) == len(layout.evidence) == 2:
        return "loglinear", "two raters also rated the evidence, as the paper's model 3b needs"
    if layout.groups:
        return (
            "hui-walter",
            "the cases fall into groups, whose prevalences can identify error rates",
        )
    if len(layout.raters) > 2:
        return "latent-class", "three or more raters can identify their own error rates"
    if counts.has_verified_cases[0]:
        return "latent-class", "cases of known truth can identify two raters' error rates"
    return "closed-form", "two raters alone identify no error rate, only a bound on accuracy"


def choose_estimator(kind: Any, options: dict[str, Any], counts: Counts) -> Choice:
    layout, why = counts.layout, ""
    if kind is None and "model" in options:
        kind = "loglinear"
    elif kind is None and "priors" in options:
        kind = "bayes"
    elif kind is None:
        kind, reason = _suited(counts)
        if "classes" in options and kind != "loglinear":
            kind, reason = (
                "loglinear" if layout.groups else "latent-class",
                "classes were asked for",
            )
        why = f"No estimator was named, so this is {kind}: {reason}."
    estimator = make_estimator(kind, **options)
    estimator.sees(layout)
    label = name_of(kind)
    return Choice(f"{label} {options['model']}" if "model" in options else label, estimator, why)
