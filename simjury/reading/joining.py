"""Several files that each bring their own columns of ratings, side by side on their ids."""

from collections.abc import Sequence

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.columns import Column, all_named, find
from simjury.reading.labels import is_mostly_ratings
from simjury.reading.long_columns import ROW, case_columns, free_columns
from simjury.reading.long_format import Cases, refuse_unmatched_files
from simjury.reading.options import DataOptions
from simjury.reading.repeats import pairs_differ
from simjury.reading.reshaped import Reshaped
from simjury.reading.sources import RATING

_STACK = "if the files are batches of different cases, pass --rows cases"


def _files_that_fill(column: Column, files: Column) -> Array:
    return np.bincount(files.identities[column.codes >= 0], minlength=len(files.origin.files)) > 0


def _rating_columns(columns: list[Column], options: DataOptions) -> list[Column]:
    if options.raters:
        return all_named(columns, options.raters)
    free = [c for c in free_columns(columns, options) if not headings.of_ids(c.name)]
    free = [column for column in free if not headings.of_facts_about_cases(column.name)]
    return [column for column in free if is_mostly_ratings(column, options)]


def _refuse_unclear_ids(ids: Sequence[Column], files: Column) -> None:
    if not ids:
        raise InputError(
            "no column says which rows of these files are the same case. Add an id; or, if each "
            "lists the same cases in the same order, with one column of its own, pass --long "
            f"{ROW},{files.name},{RATING}; {_STACK}"
        )
    if len(ids) > 1:
        raise InputError(
            f"the columns {[column.name for column in ids]} disagree about which rows of these "
            f"files are the same case. Leave out all but one with --ignore; {_STACK}"
        )
    if not pairs_differ(ids[0].identities, files.identities):
        raise InputError(f"a file has the same {ids[0].name} twice; keep one of the rows")
    if (lacking := (ids[0].identities < 0) & (files.identities >= 0)).any():
        raise InputError(f"{ids[0].at(lacking)} leaves a row that cannot be matched")


def _side_by_side(
    columns: list[Column], ids: Column, ratings: list[Column], options: DataOptions
) -> Reshaped:
    cases = Cases(ids.identities)
    needed = [*ratings, *all_named(columns, options.named_columns)]
    first_ids = ids.take(cases.first_rows)
    joined, dropped = [first_ids], []
    for column in columns:
        if column is ids:
            continue
        codes = column.label_codes if column in ratings else column.identities_in_any_case
        if not (differs := cases.differing(codes)).any():
            joined.append(cases.gathered(column, codes))
        elif column in needed or headings.of_groups(column.name):
            raise InputError(f"{column.at(differs)} differs between the files; {_STACK}")
        else:
            dropped.append(column.name)
    return Reshaped(
        joined,
        options.but(ignore=[name for name in options.ignore if name not in dropped]),
        shape=f"each file's own raters, joined on {ids.name}",
        unit="cases",
        ids=(first_ids,),
        dropped=tuple(dropped),
    )


def joined_files(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """None unless there are several files, and each has a column of ratings that no other has."""
    origin = columns[0].origin
    if not origin.files:
        return None
    files = find(columns, origin.file_column)
    others = [column for column in columns if column is not files]
    if not (ratings := _rating_columns(others, options)):
        return None
    filled = np.array([_files_that_fill(column, files) for column in ratings])
    is_own = filled.sum(axis=1) == 1
    if not filled[is_own].any(axis=0).all():
        return None

    written = np.flatnonzero(np.logical_or.reduce([column.codes >= 0 for column in others]))
    taken = {column: column.take(written) for column in columns}
    free = [column for column in free_columns(others, options) if column not in ratings]
    shared = [taken[column] for column in free if _files_that_fill(column, files).all()]
    ids = case_columns(shared, taken[files])
    share_a_panel = filled.all(axis=1).sum() >= 2
    if share_a_panel and not any(headings.of_ids(column.name) for column in ids):
        return None  # batches of different cases, in which some raters took turns
    _refuse_unclear_ids(ids, taken[files])
    refuse_unmatched_files(ids[0], taken[files])
    return _side_by_side([taken[c] for c in others], ids[0], [taken[c] for c in ratings], options)
