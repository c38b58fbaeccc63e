"""Recognise a table with a row a rating, and turn it into one with a row a case."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simjury.core.errors import InputError, suggest
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.cells import heading_key, text_of
from simjury.reading.columns import Column, find, named
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions
from simjury.reading.roles import MAX_RATERS
from simjury.reading.shapes import Reshaped
from simjury.reading.sources import FILE

ROW = "row"
"""With several files, `--long` may name this in place of an id: they list the same cases."""


@dataclass(frozen=True)
class LongColumns:
    case: Column
    rater: Column
    rating: Column


def _pairs_differ(case: Array, rater: Array) -> bool:
    """Whether no rater meets a case twice."""
    known = (case >= 0) & (rater >= 0)
    return pd.Index(case[known].astype(np.int64) * (rater.max() + 1) + rater[known]).is_unique


def _same_partition(one: Column, other: Column) -> bool:
    return np.array_equal(*(pd.factorize(column.identities)[0] for column in (one, other)))


def _case_columns(columns: Sequence[Column], rater: Column) -> list[Column]:
    """The columns that could tell the cases apart; several only if they disagree about it."""
    ids = [c for c in columns if headings.of_ids(c.name) and not c.is_unique]
    if len(ids) == 1 and not headings.of_certain_ids(ids[0].name):
        return ids
    for candidates in ids, [column for column in columns if not column.is_unique]:
        once = [
            column
            for column in candidates
            if column.identities.max() > 0 and _pairs_differ(column.identities, rater.identities)
        ]
        if once:
            return once[:1] if all(_same_partition(once[0], c) for c in once[1:]) else once
    # A plain id is the case even so. That a rater meets it twice is reported later.
    return [column for column in ids if heading_key(column.name) == "id" or len(columns) == 1]


def _holds_ratings(column: Column) -> bool:
    tally = column.glance.tally()
    return len(tally) > 1 and all(map(is_rating, list(tally)[:2]))


def _row_numbers(files: Column) -> Column:
    rank = pd.Series(files.codes).groupby(files.codes).cumcount() + 1
    return replace(files, name=ROW, cells=rank)


def _as_named(columns: list[Column], options: DataOptions) -> LongColumns:
    if len(options.long) != 3:
        raise InputError("--long takes three columns: CASE,RATER,RATING")
    if columns[0].origin.files and not named(columns, ROW):
        columns = [*columns, _row_numbers(find(columns, FILE))]
    return LongColumns(*(find(columns, name) for name in options.long))


def long_columns(columns: list[Column], options: DataOptions) -> LongColumns | None:
    """The case, rater and rating columns, as named or as plain to see; None for another shape."""
    if options.long:
        return _as_named(columns, options)
    if options.rows or (options.raters and all(named(columns, name) for name in options.raters)):
        return None
    taken = [c for name in (*options.named_columns, *options.ignore) for c in named(columns, name)]
    free = [column for column in columns if column not in taken]
    raters = [column for column in free if headings.of_raters(column.name) and not column.is_unique]
    several_files = bool(columns[0].origin.files)
    if several_files and not raters:
        raters = named(free, FILE)
    if not raters or not all(_same_partition(raters[0], other) for other in raters[1:]):
        return None

    rater = raters[0]
    free = [c for c in free if c not in raters and not headings.of_the_truth(c.name)]
    ratings = [column for column in free if headings.of_ratings(column.name)]
    ratings = ratings or [c for c in free if _holds_ratings(c) and not headings.of_ids(c.name)]
    cases = _case_columns([column for column in free if column not in ratings], rater)
    if len(cases) == len(ratings) == 1:
        return LongColumns(cases[0], rater, ratings[0])
    if several_files and not cases and len(ratings) == 1:
        raise InputError(
            "no column says which rows of these files are the same case. If each lists the same "
            f"cases in the same order, pass --long {ROW},{FILE},{ratings[0].name}"
        )
    if cases and ratings and headings.of_ids(cases[0].name):
        example = shlex.quote(",".join(column.name for column in (cases[0], rater, ratings[0])))
        raise InputError(
            f"each row seems to be one {rater.name}'s rating, but several columns could be the "
            f"case or the rating. Name the three, as in --long {example}; or pass --rows cases"
        )
    return None


def _case_numbers(long: LongColumns, rater: Array) -> Array:
    """Ids that differ only in case are one, unless some rater has rated both."""
    exact = long.case.identities
    if long.case.identities_in_any_case.max() < exact.max():
        folded = long.case.identities_in_any_case
        exact = folded if _pairs_differ(folded, rater) else exact
    return pd.factorize(exact)[0]


def _of_each_case(column: Column, case: Array, first_rows: Array, as_label: bool) -> Column:
    """A column that describes cases. Raises `InputError` if a case's rows differ in it."""
    if as_label:
        values = column.mapped({key: k for k, key in enumerate(column.tally())})
    else:
        values = column.identities_in_any_case
    places, filled = np.full(len(first_rows), -1), np.flatnonzero(values >= 0)[::-1]
    places[case[filled]] = filled
    if (differs := (values >= 0) & (values != values[places[case]])).any():
        raise InputError(
            f"{column.at(differs)} differs from another row of the same case; correct it, or "
            f"leave the column out with --ignore {shlex.quote(column.name)}"
        )
    return column.gather(places)


def _chosen_raters(names: Sequence[str], options: DataOptions) -> list[int]:
    """The raters' places among `names`, with those that other options name."""
    places = {name.casefold(): place for place, name in enumerate(names)}
    by_heading = {heading_key(name): place for place, name in enumerate(names)}

    def place_of(name: str) -> int | None:
        return places.get(text_of(name).casefold(), by_heading.get(heading_key(name)))

    if not options.raters:
        if len(names) > MAX_RATERS + len(options.ignore) + bool(options.truth):
            raise InputError(
                f"there are {len(names):,} raters; choose up to {MAX_RATERS} with --raters"
            )
        return list(range(len(names)))
    for name in options.raters:
        if place_of(name) is None:
            raise InputError(f"there is no rater {name!r}; {suggest(name, names)}")
    wanted = [place_of(name) for name in (*options.raters, options.truth or "")]
    left_out = [place for place, name in enumerate(names) if headings.of_the_truth(name)]
    return [place for place in dict.fromkeys([*wanted, *left_out]) if place is not None]


def _with_case_and_rater(
    long: LongColumns, columns: list[Column]
) -> tuple[LongColumns, list[Column]]:
    """Without the rows that name no case or no rater, none of which may hold a rating."""
    has_rating = long.rating.holds(long.rating.tally())
    placed = (long.case.identities >= 0) & (long.rater.identities >= 0)
    for column in long.case, long.rater:
        if (lacking := (column.identities < 0) & has_rating).any():
            raise InputError(
                f"{column.at(lacking)} stands beside a rating. If a blank repeats what is above "
                "it, pass --blanks repeat"
            )
    if placed.all():
        return long, columns
    rows = np.flatnonzero(placed)
    parts = {column: column.take(rows) for column in (*columns, long.case)}
    kept = LongColumns(parts[long.case], parts[long.rater], parts[long.rating])
    return kept, [parts[column] for column in columns]


def widen(columns: list[Column], long: LongColumns, options: DataOptions) -> Reshaped:
    """A row for each case, numbered as the first of its rows in the file."""
    if len(options.evidence) > 1:
        raise InputError("with one row a rating, --evidence is a single column")
    rows_read = len(long.case)
    long, columns = _with_case_and_rater(long, columns)
    if not len(long.case):
        raise InputError("no row holds a rating")
    rater, names = long.rater.levels
    has_rating = long.rating.holds(long.rating.tally())
    case = _case_numbers(long, rater)
    first_rows = np.flatnonzero(case > np.maximum.accumulate(np.append(-1, case[:-1])))

    evidence_columns = [find(columns, name) for name in options.evidence]
    raters, evidence, ratings_taken = [], [], 0
    for place in _chosen_raters(names, options):
        own = np.flatnonzero(rater == place)
        rated, rows = own[has_rating[own]], np.full(len(first_rows), -1)
        rows[case[own]] = own
        rows[case[rated]] = rated  # a rating overrules a blank
        if len(twice := rated[rows[case[rated]] != rated]):
            again = long.case.at(np.arange(len(case)) == twice[0])
            raise InputError(f"{names[place]!r} rates the case {again} twice; keep one of the rows")
        raters.append(replace(long.rating.gather(rows), name=names[place]))
        evidence += [
            replace(column.gather(rows), name=f"{names[place]}_{column.name}")
            for column in evidence_columns
        ]
        ratings_taken += len(rated)

    ids = long.case.take(first_rows)
    of_cases, of_ratings = [ids], []
    for column in columns:
        if column not in (long.case, long.rater, long.rating, *evidence_columns):
            is_truth = bool(options.truth and named([column], options.truth))
            try:
                of_cases.append(_of_each_case(column, case, first_rows, as_label=is_truth))
            except InputError:
                if _plays_a_role(column, options):
                    raise
                of_ratings.append(column.name)

    wide = [*of_cases, *raters, *evidence]
    options = options.but(
        long=(),
        evidence=[column.name for column in evidence],
        ignore=[name for name in options.ignore if named(wide, name) or not named(columns, name)],
    )
    shape = (
        f"a row for each rating (case: {long.case.name}; rater: {long.rater.name}; rating: "
        f"{long.rating.name})"
    )
    if unused := rows_read - ratings_taken:
        shape += f", of which {unused:,} are blank or other raters'"
    return Reshaped(wide, options, shape, "cases", tuple(raters), (ids,), tuple(of_ratings))


def _plays_a_role(column: Column, options: DataOptions) -> bool:
    if any(named([column], name) for name in options.single_roles.values()):
        return True
    if options.raters or any(named([column], name) for name in options.ignore):
        return False
    return headings.of_counts(column.name) or (
        headings.of_groups(column.name) and not options.group
    )
