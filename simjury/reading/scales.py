"""The order of the levels on a scale of evidence. It is never guessed from the alphabet."""

import re
import shlex

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading.cells import number_of
from simjury.reading.columns import Column
from simjury.reading.labels import WORDS, unexpected
from simjury.reading.options import DataOptions

MAX_EVIDENCE_LEVELS = 12
_SCALES = (
    ("very weak", "weak", "medium", "moderate", "strong", "very strong"),
    ("very low", "low", "medium", "moderate", "high", "very high"),
    tuple(sorted(WORDS, key=lambda word: WORDS[word].side)),
)
_GAP = 1.5
"""A number that is this many of the scale's steps from its neighbour is off the scale."""
_LEADING_NUMBER = re.compile(r"\(?(\d+)\b.*")
Levels = dict[str, int]
"""From a label to its level."""


def _binned(column: Column, options: DataOptions) -> tuple[Levels, tuple[str, ...]]:
    labels = column.tally(options.missing)
    bins: Levels = {}
    for place, span in enumerate(options.bins):
        for key in column.matching([span]) & set(labels):
            if bins.setdefault(key, place) != place:
                raise InputError(f"--bins puts {column.shown(key)!r} in two bins")
    for key in labels.keys() - bins.keys():
        raise unexpected(column, key, "otherwise cover it with --bins")
    used = sorted(set(bins.values()))
    levels = {key: used.index(place) for key, place in bins.items()}
    return levels, tuple(options.bins[place] for place in used)


def _run_of_numbers(numbers: dict[str, float], commonest: str) -> list[str]:
    """The labels in order, as far as no gap parts them from the commonest."""
    scale = sorted(numbers, key=numbers.__getitem__)
    steps = np.diff([numbers[key] for key in scale])
    usual_step = np.min(steps, initial=np.inf, where=steps >= 1)
    runs = np.cumsum([0, *(steps > _GAP * usual_step)])
    own_run = runs[scale.index(commonest)]
    return [key for key, run in zip(scale, runs, strict=True) if run == own_run]


def _order_of_words(column: Column, labels: list[str]) -> list[str]:
    dtype = column.stored.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return [key for key in dict.fromkeys(column.keys) if key in labels]
    leading = {key: _LEADING_NUMBER.fullmatch(column.shown(key)) for key in labels}
    numbers = {key: int(found[1]) for key, found in leading.items() if found}
    if len(set(numbers.values())) == len(labels):  # as in `1-2` or `3 (close)`
        return sorted(labels, key=numbers.__getitem__)
    scale = max(_SCALES, key=lambda words: len(set(labels) & set(words)))
    known = [word for word in scale if word in labels]
    if labels[0] in known and len(known) >= min(2, len(labels)):
        return known
    listed = shlex.quote(",".join(map(column.shown, sorted(labels))))
    raise InputError(
        f"the evidence column {column.name!r} holds words whose order is not known. List them "
        f"from weakest to strongest, by rearranging --bins {listed}"
    )


def _in_scale_order(column: Column, labels: list[str]) -> list[str]:
    """`labels` has the commonest first. One off the scale is a missing-value code or a typo."""
    stored = dict(zip(column.keys, map(number_of, column.stored_keys), strict=True))
    numbers = {key: stored[key] for key in labels if not np.isnan(stored[key])}
    if labels[0] in numbers:
        scale = _run_of_numbers(numbers, labels[0])
    else:
        scale = _order_of_words(column, labels)
    for key in set(labels) - set(scale):
        raise unexpected(column, key, "if it is on the scale, list the scale's levels with --bins")
    return scale


def _as_they_stand(column: Column, options: DataOptions) -> tuple[Levels, tuple[str, ...]]:
    labels = list(column.tally(options.missing))
    if len(labels) > MAX_EVIDENCE_LEVELS:
        raise InputError(
            f"the evidence column {column.name!r} has {len(labels):,} levels; the limit is "
            f"{MAX_EVIDENCE_LEVELS}. Merge them with --bins"
        )
    keys = _in_scale_order(column, labels) if len(labels) > 1 else labels
    return {key: level for level, key in enumerate(keys)}, tuple(map(column.shown, keys))


def ordered(column: Column, options: DataOptions) -> tuple[Array, tuple[str, ...]]:
    """Each evidence rating's level, and the levels' names."""
    levels, names = _binned(column, options) if options.bins else _as_they_stand(column, options)
    if len(names) < 2:
        raise InputError(f"the evidence column {column.name!r} needs at least two levels")
    return column.mapped(levels, np.int8), names
