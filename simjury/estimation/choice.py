"""Read the data, and pick the estimator that suits them."""

from dataclasses import dataclass
from typing import Any

from simjury.core.tables import Counts, Layout
from simjury.plugins.defaults import has_paper_shape, suited
from simjury.plugins.discovery import EstimatorKind, make_estimator, name_of
from simjury.plugins.estimator import Estimator
from simjury.reading.options import DataOptions
from simjury.reading.reader import Ratings, Source, read


def read_with(
    data: Source, options: dict[str, Any], fewest_raters: int = 2
) -> tuple[Ratings, dict[str, Any]]:
    """The ratings, and the options that are left for the estimator."""
    options = {key: value for key, value in options.items() if value is not None}
    data_options = DataOptions.take_from(options)
    given = data_options.model_dump(exclude_unset=True)
    return read(data, fewest_raters=fewest_raters, **given), options


def _who_would_use(group: str, layout: Layout) -> str:
    if has_paper_shape(layout):
        users = "a preset such as model 3b, the estimator hui-walter,"
    else:
        users = "the estimator hui-walter,"
    return f"To let prevalence differ by {group}, use {users} or a formula with the term U*group."


def how_read(ratings: Ratings, seen: Counts) -> list[str]:
    """How the data were read, and what of them is not among the counts that an estimator sees."""
    notes = list(ratings.notes)
    layout = ratings.counts.layout
    seen_names = set(seen.layout.names)
    if unseen := [name for name in layout.names if name not in seen_names]:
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

    @property
    def is_default(self) -> bool:
        return bool(self.why)


def choose_estimator(kind: EstimatorKind | None, options: dict[str, Any], counts: Counts) -> Choice:
    """The estimator that is named, or that the options imply, or that suits the data."""
    why = ""
    if kind is None or kind == "auto":
        if "model" in options:
            kind = "loglinear"
        elif "priors" in options:
            kind = "bayes"
        else:
            kind, reason = suited(counts, options)
            why = f"No estimator was named, so this is {kind}: {reason}."
    estimator = make_estimator(kind, **options).with_groups(counts.layout)
    estimator.sees(counts.layout)  # raises now if these data will not do
    label = name_of(kind)
    if "model" in options:
        label += f" {options['model']}"
    return Choice(label, estimator, why)
