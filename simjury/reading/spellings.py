"""Cells that are written differently and read alike, where the labels are the user's own."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from simjury.core.errors import InputError
from simjury.reading.cells import natural_order, number_of
from simjury.reading.columns import Column
from simjury.reading.labels import WORDS
from simjury.reading.options import DataOptions

_SLIPS = 2
_RARE = 0.1
"""A spelling with no more than `_SLIPS` cells, or this share of the usual one's, is a slip."""
_SHORT = 2
"""Characters. In a code such as `Aa`, case may well matter."""
_MOST_NAMED = 6
Spellings = dict[str, Counter[str]]
"""For each label, the cells that write it in each way. The blank label is no rating."""


def _spellings_in(columns: Sequence[Column], options: DataOptions) -> Spellings:
    found: Spellings = defaultdict(Counter)
    for column in columns:
        skipped = column.matching(options.no_class)
        for key, text, cells in zip(column.keys, column.texts, column.frequencies, strict=True):
            if cells and text and key not in skipped:
                is_a_number = not np.isnan(number_of(key))
                # Programs write one number as 1, 1.0 or 1,0.
                spelling = text.replace(",", ".").removesuffix(".0") if is_a_number else text
                found[key][spelling] += int(cells)
    return found


def _may_be_two_classes(key: str, spellings: Spellings) -> bool:
    """Unlike a slip, or a style of writing that every label shares."""
    if len(spellings[key]) < 2:
        return False
    (_, usual), (_, other) = spellings[key].most_common(2)
    if number_of(key) % 1 > 0:
        return True  # section 1.10 is not section 1.1
    if not key or (key in WORDS and not key.isdigit()) or other <= max(_SLIPS, _RARE * usual):
        return False
    is_a_style = all(len(own) > 1 for label, own in spellings.items() if label)
    return not is_a_style or (len(key) <= _SHORT and not key.isdigit())


def doubt_spellings(columns: Sequence[Column], options: DataOptions) -> None:
    """Each column is judged alone, since raters and programs have their own ways to write."""
    for column in columns:
        own = _spellings_in([column], options)
        if doubted := [key for key in own if _may_be_two_classes(key, own)]:
            every = _spellings_in(columns, options)
            usual = {cells.most_common(1)[0][0] for key, cells in every.items() if key}
            apart = usual.union(*(own[key] for key in doubted))
            one, other, *_ = own[doubted[0]]
            raise InputError(
                f"column {column.name!r} holds both {one!r} and {other!r}. If they are different "
                f"classes, pass {_listing(apart)}; if they are one, {_listing(usual)}"
            )


def _listing(labels: set[str]) -> str:
    return f"--labels={shlex.quote(','.join(sorted(labels, key=natural_order)))}"


def _counted(cells: Counter[str], joiner: str) -> str:
    return joiner.join(f"{text!r} ({times:,})" for text, times in cells.most_common(_MOST_NAMED))


def _option(options: DataOptions) -> str:
    return "--scale" if options.scale else "--labels"


def merged_in_words(columns: Sequence[Column], options: DataOptions) -> list[str]:
    found = _spellings_in(columns, options)
    merged = [_counted(cells, " and ") for key, cells in found.items() if key and len(cells) > 1]
    if len(merged) > _MOST_NAMED:
        merged[_MOST_NAMED:] = [f"and likewise for {len(merged) - _MOST_NAMED} more"]
    advice = f"To keep two apart, list both in {_option(options)}."
    return [f"Taken as one label: {'; '.join(merged)}. {advice}"] if merged else []


def no_rating_in_words(columns: Sequence[Column], options: DataOptions) -> list[str]:
    """`NA` could be a class, but only where the labels are the user's own."""
    cells = _spellings_in(columns, options).get("") if options.names_levels else None
    advice = f"If one is a rating, list it in {_option(options)}."
    return [f"Taken as no rating: {_counted(cells, ', ')}. {advice}"] if cells else []
