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


def _rows_of_rater(own: Array, is_rating: Array, cases: Cases) -> Array:
    """For each case, the row in which a rater first met it, or -1. A rating overrules a blank."""
    last_first = np.flatnonzero(own)[::-1]
    rows = np.full(len(cases.first_rows), -1)
    for met in last_first, last_first[is_rating[last_first]]:
        rows[cases.of_row[met]] = met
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


def _label_codes(rating: Column, options: DataOptions) -> Array:
    """-1 for no rating. An abstention is a rating, even if `--missing` lists it too."""
    skipped = rating.matching(options.missing) - rating.matching(options.abstain)
    if not skipped:
        return rating.label_codes
    return np.where(rating.holds(skipped), -1, rating.label_codes)


def _listed(rated: Rated, chosen: list[int], names: Sequence[str], rating: Column) -> ListedRatings:
    rater = rated.rater
    if chosen != list(range(len(names))):
        place = np.zeros(len(names), np.int32)
        place[chosen] = np.arange(len(chosen))
        rater = looked_up(place, rater)
    labels = rating if len(rated.rows) == len(rating) else rating.take_labels(rated.rows)
    return ListedRatings(tuple(names[place] for place in chosen), rated.case, rater, labels)


def _refuse_two_truths(rating: Column, own: Array, label: Array, cases: Cases) -> None:
    if (differs := cases.differing(np.where(own, label, -1))).any():
        raise InputError(f"{rating.at(differs)} gives a case a second truth; keep one of the rows")


def by_case(columns: list[Column], long: LongColumns, options: DataOptions) -> Reshaped:
    """A row for each case, numbered as the first of its rows in the file.

    A panel's raters get a column each. A crowd's ratings stay a list.
    """
    if len(options.evidence) > 1:
        raise InputError("with one row a rating, --evidence is a single column")
    rows_read = len(long.case)
    long, columns = _with_case_and_rater(long, columns)
    if not options.raters:
        check_crowd_size(int(long.rater.identities_in_any_case.max()) + 1, len(long.case), 2)
    rater, names = long.rater.levels_in_natural_order
    cases = Cases(_case_ids(long, rater))
    if long.rater.origin.files:
        files = find(columns, long.rater.origin.file_column)
        if same_partition(rater, files.identities) and len(names) > 1:
            refuse_unmatched_files(long.case, files)

    evidence_columns = [find(columns, name) for name in options.evidence]
    placed = (long.case, long.rater, long.rating, *evidence_columns)
    others = [column for column in columns if column not in placed]
    chosen, apart = _chosen_raters(names, options)
    label = _label_codes(long.rating, options)
    is_rating = label >= 0
    is_taken = is_rating if len(chosen) == len(names) else is_rating & np.isin(rater, chosen)
    if not is_taken.any():
        raise InputError("no row holds a rating")
    rated = Rated(np.arange(len(label), dtype=np.int32), cases.of_row, rater, label).keep(is_taken)
    ratings_taken = len(rated.rows) + sum(is_rating[rater == place].sum() for place in apart)
    unexplained = [
        c for c in others if c not in all_named(others, options.ignore + tuple(options.case_parts))
    ]
    repeats = settle_repeats(long, unexplained, rated, options)
    rated = repeats.counted
    if (len(chosen) > MAX_PANEL or repeats.used) and not is_taken.all():
        has_rated = occurring(rated.rater, len(names))
        chosen = [place for place in chosen if has_rated[place]]
    is_crowd = len(chosen) > MAX_PANEL or repeats.used > 0
    if is_crowd and evidence_columns:
        raise InputError(
            f"--evidence needs up to {MAX_PANEL} raters who rate a case once; see --raters and "
            "--repeats"
        )

    raters, evidence = [], []
    for place in apart if is_crowd else [*chosen, *apart]:
        own = rater == place
        rows = _rows_of_rater(own, is_rating, cases)
        raters.append(replace(long.rating.gather(rows), name=names[place]))
        if options.truth and named(raters[-1:], options.truth):
            _refuse_two_truths(long.rating, own, label, cases)
        for column in evidence_columns:
            evidence.append(replace(column.gather(rows), name=f"{names[place]}_{column.name}"))

    of_cases = {column: _of_each_case(column, cases, options) for column in others}
    ids = [long.case.take(cases.first_rows)]
    if long.case not in columns and options.case_parts:
        ids = [c for c in map(of_cases.get, all_named(others, options.case_parts)) if c]
    described = [column for column in of_cases.values() if column and column not in ids]
    wide = [*ids, *described, *raters, *evidence]
    ignored = [name for name in options.ignore if named(wide, name) or not named(columns, name)]
    return Reshaped(
        wide,
        options.but(long=(), evidence=[column.name for column in evidence], ignore=ignored),
        shape=_shape_in_words(long, rows_read - ratings_taken),
        unit="cases",
        raters=tuple(raters),
        listed=_listed(rated, chosen, names, long.rating) if is_crowd else None,
        ids=tuple(ids),
        dropped=tuple(column.name for column, kept in of_cases.items() if not kept),
        remarks=repeats.remarks,
    )
