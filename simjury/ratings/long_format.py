"""Turn one row a rating into one row a case."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simjury.errors import InputError, suggest
from simjury.ratings.columns import Column, find, heading_key, key_of
from simjury.ratings.options import DataOptions
from simjury.ratings.roles import MAX_RATERS, is_identifier
from simjury.tables import Array

_RATER_HEADINGS = ("rater", "annotator", "coder", "worker", "reader", "rater id")
_RATING_HEADINGS = ("rating", "label", "verdict", "value", "result", "response")


def long_columns(columns: list[Column], options: DataOptions) -> list[Column]:
    """The case, rater and rating columns, as named or as plainly headed; none for a wide table."""
    if options.long:
        if len(options.long) != 3:
            raise InputError("--long takes three columns: CASE,RATER,RATING")
        return [find(columns, name) for name in options.long]
    raters = [column for column in columns if heading_key(column.name) in _RATER_HEADINGS]
    ratings = [column for column in columns if heading_key(column.name) in _RATING_HEADINGS]
    cases = [column for column in columns if is_identifier(column) and column not in raters]
    found = [*cases, *raters, *ratings]
    return found if len(cases) == len(raters) == len(ratings) == 1 else []


def _gather(column: Column, name: str, places: Array) -> Column:
    """The cells at `places`, and a blank where that is -1."""
    values = pd.Series(column.cells.array.take(places, allow_fill=True))
    return replace(column, name=name, cells=values, rows=column.rows[places])


def _of_each_case(column: Column, case: Array, cases: int) -> Column:
    values, places = column.identities, np.full(cases, -1)
    filled = np.flatnonzero(values >= 0)
    places[case[filled]] = filled
    if (differs := (values >= 0) & (values != values[places[case]])).any():
        raise InputError(f"{column.at(differs)} differs from another row of the same case")
    return _gather(column, column.name, places)


def widen(
    columns: list[Column], long: list[Column], options: DataOptions
) -> tuple[list[Column], DataOptions]:
    """A column for each rater, and the options that read the result."""
    case_column, rater_column, rating = long
    for column in case_column, rater_column:
        if (lacking := (column.identities < 0) & (rating.identities >= 0)).any():
            raise InputError(f"{column.at(lacking)} stands beside a rating")
    rated = np.flatnonzero((case_column.identities >= 0) & (rater_column.identities >= 0))
    if len(rated) < len(rating.rows):
        parts = [column.take(rated) for column in columns]
        return widen(parts, [parts[columns.index(column)] for column in long], options)

    case, identities = pd.factorize(case_column.identities)
    present = {key: rater_column.shown(key) for key in sorted(rater_column.tally())[:1000]}
    keys = list(map(key_of, options.raters)) or list(present)
    if len(keys) > MAX_RATERS:
        raise InputError(f"there are more than {MAX_RATERS} raters; choose some with --raters")
    if len(options.evidence) > 1:
        raise InputError("with one row a rating, --evidence is a single column")
    raters, evidence = [], []
    for key in keys:
        if key not in present:
            raise InputError(f"there is no rater {key!r}; {suggest(key, present.values())}")
        own, places = (
            np.flatnonzero(rater_column.mapped({key: 1}) == 1),
            np.full(len(identities), -1),
        )
        places[case[own]] = own
        if len(twice := own[places[case[own]] != own]):
            again = np.arange(len(case)) == twice[0]
            raise InputError(f"{present[key]!r} rates the case {case_column.at(again)} twice")
        raters.append(_gather(rating, present[key], places))
        for name in options.evidence:
            evidence.append(_gather(find(columns, name), f"{present[key]}_{name}", places))

    wide = options.but(
        long=(), raters=[c.name for c in raters], evidence=[c.name for c in evidence]
    )
    of_ratings = [rater_column, rating, *(find(columns, name) for name in options.evidence)]
    of_cases = []
    for column in columns:
        if column not in of_ratings:
            try:
                of_cases.append(_of_each_case(column, case, len(identities)))
            except InputError:
                # Such a column describes ratings, not cases, which matters only if it is used.
                if heading_key(column.name) in {*map(heading_key, wide.named_columns), "count"}:
                    raise
    return [*of_cases, *raters, *evidence], wide.but(ignore=())
