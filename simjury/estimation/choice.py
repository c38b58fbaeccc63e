"""Read the data, and pick the estimator that suits them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from simjury.core.tables import Counts, Layout
from simjury.plugins.discovery import EstimatorKind, make_estimator, name_of
from simjury.plugins.estimator import Estimator
from simjury.reading.options import DataOptions
from simjury.reading.reader import Ratings, Source, read


def read_with(data: Source, options: dict[str, Any]) -> tuple[Ratings, dict[str, Any]]:
    """The ratings, and the options that are left for the estimator."""
    options = {key: value for key, value in options.items() if value is not None}
    data_options = DataOptions.take_from(options)
    return read(data, **data_options.model_dump(exclude_unset=True)), options


def _has_paper_shape(layout: Layout) -> bool:
    return len(layout.raters) == len(layout.evidence) == 2


def _who_would_use(group: str, layout: Layout) -> str:
    if _has_paper_shape(layout):
        users = "a preset such as model 3b, the estimator hui-walter,"
    else:
        users = "the estimator hui-walter,"
    return f"To let prevalence differ by {group}, use {users} or a formula with the term U*group."


def how_read(ratings: Ratings, seen: Counts) -> list[str]:
    """How the data were read, and what of them is not among the counts that an estimator sees."""
    notes = list(ratings.notes)
    layout = ratings.counts.layout
    if unseen := [name for name in layout.names if name not in seen.layout.names]:
        sentences = [f"This estimator does not use {', '.join(unseen)}."]
        groups = [layout[axis].name for axis in layout.groups]
        sentences += [_who_would_use(group, layout) for group in groups if group in unseen]
        notes.append(" ".join(sentences))
    if lost := round(ratings.counts.n[0] - seen.n[0]):
        notes.append(f"{lost:,} cases are left out: they lack what this estimator needs.")
    return notes


@dataclass(frozen=True)
class Choice:
    label: str
    estimator: Estimator
    why: str = ""
    """The reason for it, if the user named none."""


class _Suited(NamedTuple):
    kind: str
    reason: str


def _suited(counts: Counts, wants_classes: bool) -> _Suited:
    layout = counts.layout
    if len(layout.raters) == 1:
        return _Suited("verified", "only cases of known truth can show one rater's error rates")
    if _has_paper_shape(layout):
        reason = "two raters also rated the evidence, as the paper's model 3b needs"
        return _Suited("loglinear", reason)
    if wants_classes:
        return _Suited("loglinear" if layout.groups else "latent-class", "classes were asked for")
    if layout.groups:
        reason = "the cases fall into groups, whose prevalences can identify error rates"
        return _Suited("hui-walter", reason)
    if len(layout.raters) > 2:
        return _Suited("latent-class", "three or more raters can identify their own error rates")
    if counts.has_verified_cases[0]:
        return _Suited("latent-class", "cases of known truth can identify two raters' error rates")
    reason = "two raters alone identify no error rate, only a bound on accuracy"
    return _Suited("closed-form", reason)


def choose_estimator(kind: EstimatorKind | None, options: dict[str, Any], counts: Counts) -> Choice:
    """The estimator that is named, or that the options imply, or that suits the data."""
    why = ""
    if kind is None:
        if "model" in options:
            kind = "loglinear"
        elif "priors" in options:
            kind = "bayes"
        else:
            kind, reason = _suited(counts, wants_classes="classes" in options)
            why = f"No estimator was named, so this is {kind}: {reason}."
    estimator = make_estimator(kind, **options).with_groups(counts.layout)
    estimator.sees(counts.layout)  # raises now if these data will not do
    label = name_of(kind)
    if "model" in options:
        label += f" {options['model']}"
    return Choice(label, estimator, why)
