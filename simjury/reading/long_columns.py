"""Recognise a table with a row a rating, and find its case, rater and rating columns."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.cells import heading_key
from simjury.reading.columns import Column, all_named, find, glanced_rows, named
from simjury.reading.labels import NEGATIVE, WORDS, holds_ratings
from simjury.reading.options import DataOptions
from simjury.reading.repeats import (
    combined,
    pairs_differ,
    same_partition,
    tells_apart,
    varies_within,
)

ROW = "row"
"""With several files, `--long` may name this in place of an id: they list the same cases."""
_WIDE_FILE = 3
"""Columns of ratings. One annotator's file may hold a rating and a flag, but hardly more."""
_NEARLY_ALL = 0.9
"""Of a long table's ids, this share have the usual number of rows."""
_FEWEST_IDS = 10
"""Of a column that is taken for ids without being headed so."""


@dataclass(frozen=True)
class LongColumns:
    case: Column
    rater: Column
    rating: Column

    @property
    def option(self) -> str:
        return "--long " + shlex.quote(f"{self.case.name},{self.rater.name},{self.rating.name}")


def free_columns(columns: Sequence[Column], options: DataOptions) -> list[Column]:
    """Those that no option names, and that are not headed as the truth."""
    taken = all_named(columns, [*options.named_columns, *options.ignore])
    return [c for c in columns if c not in taken and not headings.of_the_truth(c.name)]


def _alike(columns: Sequence[Column]) -> bool:
    """Whether they all divide the rows in the same way."""
    return all(same_partition(columns[0].identities, other.identities) for other in columns[1:])


def _doubt_row_index(index: Column, others: Sequence[Column], rater: Column) -> list[Column]:
    """A saved row number tells the cases only if no other column that raters share disagrees."""
    disagreeing = [
        column
        for column in others
        if varies_within(index.identities, column.identities)
        and varies_within(column.identities, rater.identities)
    ]
    finest_first = sorted(disagreeing, key=lambda column: -column.identities.max())
    return [*finest_first, index]


def _could_name_cases(column: Column) -> bool:
    """Even though some rater meets one of its values twice."""
    if headings.of_facts_about_cases(column.name) or headings.of_a_place_or_time(column.name):
        return False
    return column.identities.max() + 1 >= _FEWEST_IDS and not _mostly_stand_once(column)


def case_columns(columns: Sequence[Column], rater: Column) -> list[Column]:
    """The columns that could tell the cases apart; several only if they disagree about it."""
    repeating = [column for column in columns if not column.is_unique]
    indexes = [column for column in repeating if headings.of_a_row_index(column.name)]
    ids = [c for c in repeating if headings.of_ids(c.name) and c not in indexes]
    if len(ids) == 1 and not headings.of_certain_ids(ids[0].name):
        return ids
    for candidates in ids, indexes, repeating:
        varying = [column for column in candidates if column.identities.max() > 0]
        once = [c for c in varying if pairs_differ(c.identities, rater.identities)]
        if once and candidates is indexes:
            return _doubt_row_index(once[0], repeating, rater)
        if candidates is repeating and any(map(_could_name_cases, repeating)):
            once = [c for c in once if not _mostly_stand_once(c)]  # as times do
        if once:
            return once[:1] if _alike(once) else once
    # Raters meet cases twice. Whether another column belongs to the id is asked later.
    plain = [column for column in ids if heading_key(column.name) == "id" or len(columns) == 1]
    return plain or list(filter(_could_name_cases, ids or repeating))


def _differs_by_rater(column: Column, case: Column) -> bool:
    return varies_within(case.identities, column.label_codes)


def _rating_columns(free: Sequence[Column], options: DataOptions) -> list[Column]:
    """Those that could hold the ratings, the likeliest first."""

    def unlikeliness(column: Column) -> tuple[bool, bool]:
        last_word = WORDS.get(headings.words_of(column.name).rpartition(" ")[2])
        is_negated = last_word is not None and last_word.side == NEGATIVE  # as in `spam.no`
        return not headings.of_ratings(column.name), is_negated

    found = [
        column
        for column in free
        if headings.of_ratings(column.name)
        or (not headings.of_ids(column.name) and holds_ratings(column, options))
    ]
    varying = [column for column in found if len(column.tally()) > 1]
    return sorted(varying or found, key=unlikeliness)


def _doubt_rating(long: LongColumns, others: Sequence[Column]) -> None:
    """What is the same for all of a case's raters is the truth, or a fact about the case."""
    if not others or _differs_by_rater(long.rating, long.case):
        return
    for other in others:
        if _differs_by_rater(other, long.case):
            raise InputError(
                f"column {long.rating.name!r} is the same for all of a case's raters, so it may "
                f"hold the truth or a fact. If the ratings are in {other.name!r}, pass "
                f"{replace(long, rating=other).option}; if not, --ignore {shlex.quote(other.name)}"
            )


def _row_numbers(files: Column) -> Column:
    rank = pd.Series(files.codes).groupby(files.codes).cumcount() + 1
    return replace(files, name=ROW, stored=rank)


def _case_column(columns: Sequence[Column], name: str) -> Column:
    """`item+question` names the cases by two columns together."""
    if named(columns, name) or "+" not in name:
        return find(columns, name)
    parts = [find(columns, part.strip()) for part in name.split("+")]
    codes = reduce(combined, (part.identities + 1 for part in parts))
    has_all = np.logical_and.reduce([part.identities >= 0 for part in parts])
    return replace(parts[0], name=name, stored=pd.Series(codes).where(has_all), value_labels={})


def named_long_columns(columns: list[Column], options: DataOptions) -> LongColumns:
    if len(options.long) != 3:
        raise InputError("--long takes three columns: CASE,RATER,RATING")
    origin = columns[0].origin
    if origin.files and not named(columns, ROW):
        columns = [*columns, _row_numbers(find(columns, origin.file_column))]
    case, rater, rating = options.long
    long = LongColumns(_case_column(columns, case), find(columns, rater), find(columns, rating))
    _doubt_rating(long, _rating_columns(free_columns(columns, options), options))
    return long


def _in_doubt(long: LongColumns) -> InputError:
    return InputError(
        f"each row seems to be one {long.rater.name}'s rating, but several columns could be the "
        f"case or the rating. Name the three, as in {long.option}; or pass --rows cases"
    )


def _with_rater(rater: Column, free: Sequence[Column], options: DataOptions) -> LongColumns | None:
    ratings = _rating_columns(free, options)
    cases = case_columns([column for column in free if column not in ratings], rater)
    if not cases or not ratings:
        return None
    long = LongColumns(cases[0], rater, ratings[0])
    _doubt_rating(long, ratings[1:])
    headed = [column for column in ratings if headings.of_ratings(column.name)]
    if len(cases) == len(headed or ratings) == 1:
        return long
    if any(headings.of_ids(column.name) for column in cases):
        raise _in_doubt(long)
    return None


def _with_files_as_raters(
    files: Column, free: Sequence[Column], options: DataOptions
) -> LongColumns | None:
    ratings = _rating_columns(free, options)
    long = _with_rater(files, free, options)
    if len(ratings) >= _WIDE_FILE:
        if long:
            raise InputError(
                "these files have the same ids, and several columns of ratings each. If they are "
                "batches of different cases, pass --rows cases; if each is one rater's, "
                f"{long.option}"
            )
        return None
    has_one_rating = len(ratings) == 1 or any(headings.of_ratings(c.name) for c in ratings)
    if has_one_rating and not long:
        by_order = shlex.quote(f"{ROW},{files.name},{ratings[0].name}")
        raise InputError(
            "no column says which rows of these files are the same case. If each lists the same "
            f"cases in the same order, pass --long {by_order}; if they "
            "are batches of different cases, --rows cases"
        )
    return long


def long_columns(columns: list[Column], options: DataOptions) -> LongColumns | None:
    """The case, rater and rating columns, if they are plain to see; None for another shape."""
    free = free_columns(columns, options)
    raters = [column for column in free if headings.of_raters(column.name) and not column.is_unique]
    origin = columns[0].origin
    files = named(free, origin.file_column) if origin.files else []
    others = [column for column in free if column not in (*raters, *files)]
    if raters:
        return _with_rater(raters[0], others, options) if _alike(raters) else None
    return _with_files_as_raters(files[0], others, options) if files else None


def _mostly_stand_once(column: Column) -> bool:
    """Looking for a sample's ids is far quicker than numbering millions of Python strings."""
    if not isinstance(column.stored, pd.Series):
        sampled = column.identities[glanced_rows(len(column))] + 1
        sampled = sampled[sampled > 0]
        return bool(2 * (np.bincount(column.identities + 1)[sampled] == 1).sum() > len(sampled))
    sampled = column.glance.cells.dropna()
    times = column.cells[column.cells.isin(sampled)].value_counts()
    return bool(2 * (times == 1).sum() > len(sampled))


def _repeats_regularly(column: Column) -> bool:
    """As a long table's ids do. Without such a heading, nearly all must repeat equally often."""
    is_headed = headings.of_ids(column.name)
    glance = column.glance
    if not is_headed and (glance.is_unique or glance.identities.max() + 1 < _FEWEST_IDS):
        return False
    if glance is not column and _mostly_stand_once(column):
        return False
    repeats = np.bincount(column.identities + 1)[1:]
    usual = np.bincount(repeats, minlength=1).argmax()
    return bool(usual > 1 and (is_headed or np.mean(repeats == usual) > _NEARLY_ALL))


def _is_a_stratum(column: Column) -> bool:
    """Cases may be numbered anew at each site. One file's column `file` is rather an id."""
    is_an_id = heading_key(column.name) == "file" and not column.origin.files
    return headings.of_a_place_or_time(column.name) and not is_an_id


def _several_rows_an_id(long: LongColumns, is_wide: bool) -> InputError:
    as_long = f"If a row is one rating, pass {long.option}."
    as_wide = "If a row is a case of its own, pass --rows cases."
    advice = f"{as_wide} {as_long}" if is_wide else f"{as_long} {as_wide}"
    return InputError(
        f"each {long.case.name} has several rows, which {long.rater.name!r} tells apart. {advice}"
    )


def doubt_repeated_ids(columns: list[Column], options: DataOptions) -> None:
    """Stop where a column tells apart the rows of each id, whatever it is headed."""
    if options.count or any(headings.of_counts(column.name) for column in columns):
        return
    free = [c for c in free_columns(columns, options) if not _is_a_stratum(c)]
    for case in filter(_repeats_regularly, free):
        others = [column for column in free if column is not case]
        ratings = [c for c in _rating_columns(others, options) if _differs_by_rater(c, case)]
        for rater in others:
            rating = next((column for column in ratings if column is not rater), None)
            if rating and tells_apart(case.identities, rater.identities):
                long = LongColumns(case, rater, rating)
                raise _several_rows_an_id(long, is_wide=len(ratings) >= _WIDE_FILE)
