"""Each case's likeliest class, as a table that joins back to the input."""

import numpy as np
import pandas as pd

from simjury.core.crowd import Crowd
from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array
from simjury.reading.reader import Ratings


def _as_observed(ratings: Ratings) -> list[pd.Series]:
    """A column for each variable, or for a crowd just how many ratings each case has."""
    counts = ratings.counts
    layout = counts.layout
    if isinstance(counts, Crowd):
        sizes = counts.with_only(layout.select(layout.raters)).sizes
        return [pd.Series(sizes[ratings.pattern], name="ratings")]
    columns = []
    for axis, variable in enumerate(layout.variables, 1):
        labels = pd.Categorical.from_codes(counts.patterns[ratings.pattern, axis], variable.levels)
        columns.append(pd.Series(labels, name=variable.name))
    return columns


def _conclusions(chances: Array, labels: tuple[str, ...]) -> list[pd.Series]:
    """With two classes, `probability` is the positive one's; with more, the likeliest one's."""
    likeliest = np.where(np.isnan(chances).any(axis=1), MISSING, chances.argmax(axis=1))
    label = pd.Series(pd.Categorical.from_codes(likeliest, labels), name="label")
    if len(labels) == 2:
        return [label, pd.Series(chances[:, 1], name="probability")]
    each = [pd.Series(chances[:, k], name=f"probability[{own}]") for k, own in enumerate(labels)]
    return [*each, label, pd.Series(chances.max(axis=1), name="probability")]


def case_table(ratings: Ratings, chances: Array) -> pd.DataFrame:
    """`chances` has those of each class, for each of the ratings' patterns."""
    if np.isnan(chances).all():
        raise InputError("the data identify no case's probability under this model")
    place, *ids = ratings.keys.columns()
    observed = _as_observed(ratings)
    conclusions = _conclusions(chances[ratings.pattern], ratings.class_labels)

    # The input's own headings stay, so that they join back; simjury's give way.
    are_theirs = not isinstance(ratings.counts, Crowd)
    theirs = {column.name for column in (*ids, *(observed if are_theirs else ()))}
    for column in (place, *(() if are_theirs else observed), *conclusions):
        while column.name in theirs:
            column.name = f"{column.name}_"
    return pd.concat([place, *ids, *observed, *conclusions], axis=1)
