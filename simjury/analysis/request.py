"""What `estimate`, `validate` and `plan` share: reading the data, and picking an estimator."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from simjury.errors import InputError
from simjury.estimands import estimands_of
from simjury.plugins.discovery import make_estimator, name_of
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator
from simjury.ratings.options import DataOptions
from simjury.ratings.reader import Ratings, Source, read
from simjury.tables import Array, Counts, Layout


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


@dataclass(frozen=True)
class Claim:
    """That an estimand, or the difference of two, lies above or below a number."""

    text: str
    estimand: str
    side: int
    threshold: float

    @classmethod
    def parse(cls, text: str, estimator: Estimator, layout: Layout) -> "Claim":
        found = re.fullmatch(r"\s*([^\[\]<>]+(?:\[.*?\])?)\s*([<>])\s*(\S.*?)\s*", text)
        if not found:
            example = "type_i_error[jury] > type_ii_error[jury]"
            raise InputError(f"write a claim as {example!r} or as 'prevalence < 0.8', not {text!r}")
        name, sign, other = (part.strip() for part in found.groups())
        seen, is_number = estimator.sees(layout), re.fullmatch(r"-?\d*\.?\d+", other)
        for part in [name] if is_number else [name, other]:
            estimands_of(seen)[part]  # an unknown name raises, with a suggestion
        name = name if is_number else f"{name} - {other}"
        if name not in estimator.estimands(seen) and not isinstance(estimator, LatentEstimator):
            raise InputError(f"this estimator gives no interval for {name}; use a model")
        return cls(text.strip(), name, 1 if sign == ">" else -1, float(other) if is_number else 0.0)

    def margin(self, value: Any) -> Any:
        """Positive where the claim holds."""
        return self.side * (value - self.threshold)

    def shown_by(self, lower: Array, upper: Array) -> Array:
        """Whether an interval lies wholly on the claim's side."""
        return self.margin(lower if self.side > 0 else upper) > 0


def plain(value: Any) -> Any:
    """As strict JSON: Python numbers, with null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
