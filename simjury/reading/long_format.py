"""Turn a table with a row a rating into one with a row a case."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from simjury.core.crowd import check_crowd_size
from simjury.core.errors import InputError, suggest
from simjury.core.tables import MAX_PANEL, Array
from simjury.reading import headings
from simjury.reading.cells import heading_key, text_of
from simjury.reading.columns import Column, all_named, find, named
from simjury.reading.entries import ListedRatings
from simjury.reading.long_columns import LongColumns
from simjury.reading.numbering import first_rows, looked_up, occurring
from simjury.reading.options import DataOptions
from simjury.reading.repeated_ratings import Rated, settle_repeats
from simjury.reading.repeats import pairs_differ, same_partition
from simjury.reading.reshaped import Reshaped
from simjury.reading.spellings import no_rating_in_words


class Cases:
    """Which rows belong to each case. Cases are numbered in the order of their first rows."""

    def __init__(self, ids: Array) -> None:
        """`ids` has a code for each row, and none is blank."""
        self.first_rows = first_rows(ids)
        in_order = np.arange(len(self.first_rows), dtype=np.int32)
        number = np.empty(int(ids.max()) + 1, np.int32)
        number[ids[self.first_rows]] = in_order
        self.of_row = ids if np.array_equal(number, in_order) else looked_up(number, ids)

    def _first_filled(self, codes: Array) -> Array:
        if codes.min() >= 0:
            return self.first_rows
        places = np.full(len(self.first_rows), -1)
        last_first = np.flatnonzero(codes >= 0)[::-1]
        places[self.of_row[last_first]] = last_first
        return places

    def differing(self, codes: Array) -> Array:
        """The rows whose code is not that of an earlier row of their case."""
        of_case = codes[self._first_filled(codes)].astype(np.int32)
        return (codes >= 0) & (codes != looked_up(of_case, self.of_row))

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
    respelt = Cases(without_zeros).differing(ids.identities)
    if respelt.any() and pairs_differ(without_zeros, files.identities):
        raise InputError(
            f"{ids.at(respelt)} has other leading zeros in another file; write the ids alike in all"
        )


def _case_ids(long: LongColumns, rater: Array) -> Array:
    """Ids that differ only in case are one, unless some rater has rated both."""
    exact = long.case.identities
    folded = long.case.identities_in_any_case
    can_fold = folded.max() < exact.max() and pairs_differ(folded, rater)
    return folded if can_fold else exact


def _chosen_raters(names: Sequence[str], options: DataOptions) -> tuple[list[int], list[int]]:
    """Places among `names`: of the raters, and of those who are the truth or are ignored."""
    if not (options.raters or options.ignore or options.truth):
        return list(range(len(names))), []
    places = {name.casefold(): place for place, name in enumerate(names)}
    by_heading = {heading_key(name): place for place, name in enumerate(names)}

    def places_of(wanted: Sequence[str]) -> list[int]:
        found = (places.get(text_of(n).casefold(), by_heading.get(heading_key(n))) for n in wanted)
        return list(dict.fromkeys(place for place in found if place is not None))

    for name in options.raters:
        if not places_of([name]):
            raise InputError(f"there is no rater {name!r}; {suggest(name, names)}")
    apart = [options.truth or "", *options.ignore]
    if not options.raters:
        others = places_of(apart)
        return sorted(set(range(len(names))) - set(others)), others
    raters = places_of(options.raters)
    others = places_of([*apart, *filter(headings.of_the_truth, names)])
    return raters, [place for place in others if place not in raters]


def _with_case_and_rater(
    long: LongColumns, columns: list[Column]
) -> tuple[LongColumns, list[Column]]:
    """Without the rows that name no case or no rater, none of which may hold a rating."""
    if min(long.case.identities.min(), long.rater.identities.min()) >= 0:
        return long, columns
    has_rating = long.rating.label_codes >= 0
    for column in long.case, long.rater:
        if (lacking := (column.identities < 0) & has_rating).any():
            raise InputError(
                f"{column.at(lacking)} stands beside a rating. If a blank repeats what is above "
                "it, pass --blanks repeat"
            )
    placed = (long.case.identities >= 0) & (long.rater.identities >= 0)
    if not placed.any():
        raise InputError("no row holds a rating")
    rows = np.flatnonzero(placed)
    parts = {column: column.take(rows) for column in (*columns, long.case)}
    kept = LongColumns(parts[long.case], parts[long.rater], parts[long.rating])
    return kept, [parts[column] for column in columns]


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


def _label_codes(rating: Column, options: DataOptions) -> Array:
    """-1 for no rating. An abstention is a rating, even if `--missing` lists it too."""
    skipped = rating.matching(options.missing) - rating.matching(options.abstain)
    if not skipped:
        return rating.label_codes
    return np.where(rating.holds(skipped), -1, rating.label_codes)


class _LongTable:
    """Each row's case, rater and label. A rater is a place among `names`."""

    def __init__(self, long: LongColumns, options: DataOptions) -> None:
        if not options.raters:  # before the raters are named, which takes longer
            raters = int(long.rater.identities_in_any_case.max()) + 1
            check_crowd_size(raters, len(long.case), classes=2)
        self.long = long
        self.options = options
        self.rater, self.names = long.rater.levels_in_natural_order
        self.cases = Cases(_case_ids(long, self.rater))
        self.label = _label_codes(long.rating, options)

    def ratings_of(self, raters: Sequence[int]) -> Rated:
        is_taken = self.label >= 0
        if len(raters) < len(self.names):
            is_taken &= np.isin(self.rater, raters)
        rows = np.arange(len(self.label), dtype=np.int32)
        return Rated(rows, self.cases.of_row, self.rater, self.label).keep(is_taken)

    def _rows_of(self, rater: int) -> Array:
        """For each case, the row in which the rater first rated it, or else met it; or -1."""
        last_first = np.flatnonzero(self.rater == rater)[::-1]
        rows = np.full(len(self.cases.first_rows), -1)
        for met in last_first, last_first[self.label[last_first] >= 0]:
            rows[self.cases.of_row[met]] = met
        return rows

    def _refuse_two_truths(self, rater: int) -> None:
        if (differs := self.cases.differing(np.where(self.rater == rater, self.label, -1))).any():
            where = self.long.rating.at(differs)
            raise InputError(f"{where} gives a case a second truth; keep one of the rows")

    def widened(
        self, raters: Sequence[int], evidence: Sequence[Column]
    ) -> tuple[list[Column], list[Column]]:
        """A column for each rater's ratings, and one for each one's evidence."""
        of_ratings, of_evidence = [], []
        for rater in raters:
            rows, name = self._rows_of(rater), self.names[rater]
            of_ratings.append(replace(self.long.rating.gather(rows), name=name))
            if all_named(of_ratings[-1:], [self.options.truth]):
                self._refuse_two_truths(rater)
            of_evidence += [replace(c.gather(rows), name=f"{name}_{c.name}") for c in evidence]
        return of_ratings, of_evidence

    def listed(self, raters: list[int], rated: Rated) -> ListedRatings:
        rater, labels = rated.rater, self.long.rating
        if raters != list(range(len(self.names))):
            place = np.zeros(len(self.names), np.int32)
            place[raters] = np.arange(len(raters))
            rater = looked_up(place, rater)
        if len(rated.rows) < len(labels):
            labels = labels.take_labels(rated.rows)
        return ListedRatings(tuple(self.names[own] for own in raters), rated.case, rater, labels)


def _refuse_unmatched_raters_files(table: _LongTable, columns: Sequence[Column]) -> None:
    origin = table.long.rater.origin
    if origin.files and len(table.names) > 1:
        files = find(columns, origin.file_column)
        if same_partition(table.rater, files.identities):
            refuse_unmatched_files(table.long.case, files)


def by_case(columns: list[Column], long: LongColumns, options: DataOptions) -> Reshaped:
    """A row for each case, numbered as the first of its rows in the file.

    A panel's raters get a column each. A crowd's ratings stay a list.
    """
    if len(options.evidence) > 1:
        raise InputError("with one row a rating, --evidence is a single column")
    rows_read = len(long.case)
    long, columns = _with_case_and_rater(long, columns)
    table = _LongTable(long, options)
    _refuse_unmatched_raters_files(table, columns)
    evidence = [find(columns, name) for name in options.evidence]
    others = [c for c in columns if c not in (long.case, long.rater, long.rating, *evidence)]
    id_parts = [] if long.case in columns else all_named(others, options.case_parts)

    chosen, apart = _chosen_raters(table.names, options)
    rated = table.ratings_of(chosen)
    if not len(rated.rows):
        raise InputError("no row holds a rating")
    rows_taken = len(rated.rows) + (len(table.ratings_of(apart).rows) if apart else 0)
    explained = [*id_parts, *all_named(others, options.ignore)]
    unexplained = [column for column in others if column not in explained]
    repeats = settle_repeats(long, unexplained, rated, table.names, options)
    if (len(chosen) > MAX_PANEL or repeats.used) and len(rated.rows) < len(long.case):
        has_rated = occurring(rated.rater, len(table.names))
        chosen = [rater for rater in chosen if has_rated[rater]]
    is_crowd = len(chosen) > MAX_PANEL or repeats.used > 0
    if is_crowd and evidence:
        raise InputError(
            f"--evidence needs up to {MAX_PANEL} raters who rate a case once; see --raters and "
            "--repeats"
        )

    raters, evidence = table.widened(apart if is_crowd else [*chosen, *apart], evidence)
    ids = [column.take(table.cases.first_rows) for column in id_parts or [long.case]]
    of_cases = {c: _of_each_case(c, table.cases, options) for c in others if c not in id_parts}
    wide = [*ids, *filter(None, of_cases.values()), *raters, *evidence]
    ignored = [name for name in options.ignore if named(wide, name) or not named(columns, name)]
    # A crowd's list leaves out the rows with no rating, so no later step could tell of them.
    on_gaps = no_rating_in_words([long.rating], options) if is_crowd else []
    return Reshaped(
        wide,
        options.but(long=(), evidence=[column.name for column in evidence], ignore=ignored),
        shape=_shape_in_words(long, rows_read - rows_taken),
        unit="cases",
        raters=tuple(raters),
        listed=table.listed(chosen, repeats.counted) if is_crowd else None,
        ids=tuple(ids),
        dropped=tuple(column.name for column, kept in of_cases.items() if not kept),
        remarks=(*repeats.remarks, *on_gaps),
    )
