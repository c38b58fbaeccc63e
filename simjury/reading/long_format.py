"""Turn a table with a row a rating into one with a row a case."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from simjury.core.errors import InputError, suggest
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.cells import heading_key, text_of
from simjury.reading.columns import Column, all_named, find, named
from simjury.reading.long_columns import LongColumns
from simjury.reading.options import DataOptions
from simjury.reading.repeats import pairs_differ, same_partition
from simjury.reading.reshaped import Reshaped
from simjury.reading.roles import MAX_RATERS


class Cases:
    """Which rows belong to each case. Cases are numbered in the order of their first rows."""

    def __init__(self, of_row: Array) -> None:
        self.of_row = of_row
        highest_before = np.maximum.accumulate(np.append(-1, of_row[:-1]))
        self.first_rows = np.flatnonzero(of_row > highest_before)

    def _first_filled(self, codes: Array) -> Array:
        places = np.full(len(self.first_rows), -1)
        last_first = np.flatnonzero(codes >= 0)[::-1]
        places[self.of_row[last_first]] = last_first
        return places

    def differing(self, codes: Array) -> Array:
        """The rows whose code is not that of an earlier row of their case."""
        return (codes >= 0) & (codes != codes[self._first_filled(codes)[self.of_row]])

    def gathered(self, column: Column, codes: Array) -> Column:
        """Each case's first cell that is not blank."""
        return column.gather(self._first_filled(codes))


def refuse_unmatched_files(ids: Column, files: Column) -> None:
    """For files that are each a rater's: they must write the same cases' ids in the same way."""
    is_shared = np.bincount(ids.identities)[ids.identities] > 1
    if (alone := ~np.isin(files.identities, files.identities[is_shared])).any():
        raise InputError(
            f"{ids.at(alone)} is in no other file, and nor are that file's other ids. Write the "
            "ids alike in all; if the files are batches of different cases, pass --rows cases"
        )
    unpadded = pd.factorize(pd.Index(ids.texts).str.replace(r"^0+(?=\d)", "", regex=True))[0]
    without_zeros = unpadded[ids.codes]
    respelt = Cases(pd.factorize(without_zeros)[0]).differing(ids.identities)
    if respelt.any() and pairs_differ(without_zeros, files.identities):
        raise InputError(
            f"{ids.at(respelt)} has other leading zeros in another file; write the ids alike in all"
        )


def _case_numbers(long: LongColumns, rater: Array) -> Array:
    """Ids that differ only in case are one, unless some rater has rated both."""
    exact = long.case.identities
    folded = long.case.identities_in_any_case
    can_fold = folded.max() < exact.max() and pairs_differ(folded, rater)
    return pd.factorize(folded if can_fold else exact)[0]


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
    has_rating = long.rating.label_codes >= 0
    for column in long.case, long.rater:
        if (lacking := (column.identities < 0) & has_rating).any():
            raise InputError(
                f"{column.at(lacking)} stands beside a rating. If a blank repeats what is above "
                "it, pass --blanks repeat"
            )
    placed = (long.case.identities >= 0) & (long.rater.identities >= 0)
    if placed.all():
        return long, columns
    if not placed.any():
        raise InputError("no row holds a rating")
    rows = np.flatnonzero(placed)
    parts = {column: column.take(rows) for column in (*columns, long.case)}
    kept = LongColumns(parts[long.case], parts[long.rater], parts[long.rating])
    return kept, [parts[column] for column in columns]


def _rows_of_rater(long: LongColumns, cases: Cases, place: int) -> Array:
    """For each case, the row in which this rater met it, or -1."""
    rater, names = long.rater.levels
    own = np.flatnonzero(rater == place)
    rated = own[long.rating.label_codes[own] >= 0]
    rows = np.full(len(cases.first_rows), -1)
    rows[cases.of_row[own]] = own
    rows[cases.of_row[rated]] = rated  # a rating overrules a blank
    if len(twice := rated[rows[cases.of_row[rated]] != rated]):
        again = long.case.at(np.arange(len(rater)) == twice[0])
        raise InputError(f"{names[place]!r} rates the case {again} twice; keep one of the rows")
    return rows


def _plays_a_role(column: Column, options: DataOptions) -> bool:
    if all_named([column], options.single_roles.values()):
        return True
    if options.raters or all_named([column], options.ignore):
        return False
    is_the_group = headings.of_groups(column.name) and not options.group
    return is_the_group or headings.of_counts(column.name)


def _of_each_case(column: Column, cases: Cases, options: DataOptions) -> Column | None:
    """A column that describes cases. None for one that describes ratings, and plays no role."""
    is_truth = options.truth and named([column], options.truth)
    codes = column.label_codes if is_truth else column.identities_in_any_case
    if not (differs := cases.differing(codes)).any():
        return cases.gathered(column, codes)
    if _plays_a_role(column, options):
        raise InputError(
            f"{column.at(differs)} differs from another row of the same case; correct it, or "
            f"leave the column out with --ignore {shlex.quote(column.name)}"
        )
    return None


def _shape_in_words(long: LongColumns, rows_left_out: int) -> str:
    shape = (
        f"a row for each rating (case: {long.case.name}; rater: {long.rater.name}; rating: "
        f"{long.rating.name})"
    )
    if rows_left_out:
        return f"{shape}, of which {rows_left_out:,} are blank or other raters'"
    return shape


def widen(columns: list[Column], long: LongColumns, options: DataOptions) -> Reshaped:
    """A row for each case, numbered as the first of its rows in the file."""
    if len(options.evidence) > 1:
        raise InputError("with one row a rating, --evidence is a single column")
    rows_read = len(long.case)
    long, columns = _with_case_and_rater(long, columns)
    rater, names = long.rater.levels
    cases = Cases(_case_numbers(long, rater))
    if long.rater.origin.files:
        files = find(columns, long.rater.origin.file_column)
        if same_partition(rater, files.identities) and len(names) > 1:
            refuse_unmatched_files(long.case, files)

    evidence_columns = [find(columns, name) for name in options.evidence]
    raters, evidence = [], []
    chosen = _chosen_raters(names, options)
    for place in chosen:
        rows = _rows_of_rater(long, cases, place)
        raters.append(replace(long.rating.gather(rows), name=names[place]))
        for column in evidence_columns:
            evidence.append(replace(column.gather(rows), name=f"{names[place]}_{column.name}"))
    ratings_taken = (np.isin(rater, chosen) & (long.rating.label_codes >= 0)).sum()

    placed = (long.case, long.rater, long.rating, *evidence_columns)
    others = {c: _of_each_case(c, cases, options) for c in columns if c not in placed}
    ids = long.case.take(cases.first_rows)
    wide = [ids, *(column for column in others.values() if column), *raters, *evidence]
    ignored = [name for name in options.ignore if named(wide, name) or not named(columns, name)]
    return Reshaped(
        wide,
        options.but(long=(), evidence=[column.name for column in evidence], ignore=ignored),
        shape=_shape_in_words(long, rows_read - ratings_taken),
        unit="cases",
        raters=tuple(raters),
        ids=(ids,),
        dropped=tuple(column.name for column, kept in others.items() if not kept),
    )
