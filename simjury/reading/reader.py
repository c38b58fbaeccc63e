"""From files, a bundled name or a DataFrame to counts, accounting for every row."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simjury.core.crowd import as_crowd
from simjury.core.errors import InputError
from simjury.core.tables import MAX_PANEL, MISSING, TWO_CLASSES, Array, Counts, Layout, Variable
from simjury.reading import doubts, scales
from simjury.reading.account import RowAccount, columns_in_words, remarks_on_unused
from simjury.reading.case_keys import CaseKeys
from simjury.reading.coding import Coding, code
from simjury.reading.columns import Column
from simjury.reading.counting import with_count
from simjury.reading.cross_tables import CROSS_TABLE
from simjury.reading.entries import Entries, ListedRatings
from simjury.reading.filters import filtered
from simjury.reading.numbering import occurring
from simjury.reading.options import DataOptions
from simjury.reading.pivots import total_rows, with_blanks_settled
from simjury.reading.reshaped import Reshaped
from simjury.reading.roles import MAX_GROUPS, Roles, assign
from simjury.reading.shapes import reshaped
from simjury.reading.sources import load
from simjury.reading.tabulation import CodedRows, amounts, cases_in
from simjury.reading.tick_boxes import with_ticks_settled
from simjury.reading.verified_rows import doubt_verification

_MOST_WITH_MORE_LABELS = 12


@dataclass(frozen=True, eq=False)
class Ratings:
    name: str
    counts: Counts
    """A batch of one table."""
    notes: list[str]
    """How the data were read."""
    pattern: Array
    """The pattern, or crowd's row, of each row or each case of a long table that was used."""
    keys: CaseKeys
    """Where each of those is in the input."""
    paths: list[Path]
    unrated: float = 0.0
    """The cases that nobody rated, which are not among the counts."""
    class_labels: tuple[str, ...] = TWO_CLASSES
    """The file's own words for the classes, in their order."""


Source: TypeAlias = (
    str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | Ratings
)


def _a_row_a_case(columns: list[Column], options: DataOptions, account: RowAccount) -> Reshaped:
    """The rows that are wanted, in the one shape that the later steps read."""
    if not columns or not (size := len(columns[0])):
        raise InputError("the table has no rows")
    account.steps.append(f"Read {size:,} rows")
    if (spelling := options.spelling).exact:
        columns = [replace(column, spelling=spelling) for column in columns]
    columns = with_blanks_settled(columns, options)
    if options.conditions:
        columns = filtered(columns, options.conditions)
        account.add(size - len(columns[0]), "left out by --where")
    table = reshaped(columns, options)
    if table.shape != CROSS_TABLE:  # whose headings are read
        account.add_skipped(columns[0].origin)
    if table.shape:
        account.steps.append(f"they hold {table.shape}")
    if table.listed:
        return table
    totals = total_rows(table.columns, table.options)
    account.add(totals.sum(), f"{table.unit} are totals of others")
    return table.keep(~totals) if totals.any() else table


def _group_variable(column: Column) -> tuple[Array, Variable]:
    is_short = column.identities_in_any_case.max() < 10 * MAX_GROUPS  # or naming them is slow
    if not is_short or len(column.levels[1]) > MAX_GROUPS:
        name = shlex.quote(column.name)
        raise InputError(
            f"the group column {column.name!r} has more than {MAX_GROUPS} levels. Leave it out "
            f"with --ignore {name}, or pass --cluster {name} if its cases are alike"
        )
    codes, names = column.levels
    if len(names) < 2:
        raise InputError(f"the group column {column.name!r} needs at least two levels")
    return codes.astype(np.int8), Variable(column.name, "group", names)


def _entries(listed: ListedRatings, coding: Coding) -> Entries:
    (level,) = coding.ratings
    abstains = occurring(listed.rater[level == len(coding.classes)], len(listed.names))
    pairs = zip(listed.names, abstains.tolist(), strict=True)
    raters = tuple(coding.variable(name, listed.labels, own) for name, own in pairs)
    return Entries(raters, listed.row, listed.rater, level)


def _rater_columns(roles: Roles, table: Reshaped, coding: Coding) -> dict[Variable, Array]:
    options = table.options
    codes = coding.ratings
    # In a long table or a crowd, a gap is a case that the rater did not see.
    may_tick = not table.raters and (len(codes) <= MAX_PANEL or options.blanks == "negative")
    if may_tick and len(coding.classes) == 2:
        boxes = [None if column in coding.on_scale else column for column in roles.raters]
        codes = with_ticks_settled(boxes, codes, options)
    return {
        coding.variable(column.name, column, (own == len(coding.classes)).any()): own
        for column, own in zip(roles.raters, codes, strict=True)
    }


def _coded(roles: Roles, table: Reshaped) -> tuple[CodedRows, Coding]:
    """Every row's levels, as yet without counts, weights or clusters."""
    options = table.options
    rated = [table.listed.labels] if table.listed else roles.raters
    coding = code(rated, roles.single.get("truth"), options)
    entries = _entries(table.listed, coding) if table.listed else None
    levels = {} if entries else _rater_columns(roles, table, coding)
    if len(levels) > MAX_PANEL:
        if roles.evidence:
            raise InputError(f"--evidence needs up to {MAX_PANEL} raters; see --raters")
        entries, levels = Entries.of_columns(list(levels), list(levels.values())), {}
    for column in roles.evidence:
        own, names = scales.ordered(column, options)
        levels[Variable(column.name, "evidence", names)] = own
    if "group" in roles.single:
        own, variable = _group_variable(roles.single["group"])
        levels[variable] = own
    unknown = np.full(len(table.columns[0]), MISSING, np.int8)
    codes = [unknown if coding.truth is None else coding.truth, *levels.values()]
    layout = Layout(tuple(levels), coding.classes)
    return CodedRows(layout, np.array(codes).T, entries=entries), coding


def _unrated_cases(is_unrated: Array, roles: Roles, options: DataOptions) -> float:
    if "count" not in roles.single:
        return float(is_unrated.sum())
    cases = np.fmax(roles.single["count"].numbers(options.n is None), 0)
    scale = 1 if options.n is None else options.n / cases[~is_unrated].sum()
    return float(scale * cases[is_unrated].sum())


def _rows_in_use(
    rows: CodedRows, is_rated: Array, roles: Roles, table: Reshaped, account: RowAccount
) -> tuple[CodedRows, Array]:
    """Every row with its count, weight and cluster, and which of them are used."""
    if table.options.n is not None and "count" not in roles.single:
        raise InputError("--n goes with a column of percentages, named by --count")
    used = is_rated.copy()
    account.add((~used).sum(), f"{table.unit} have no rating")
    cases = weights = clusters = None
    if "count" in roles.single:
        cases = cases_in(roles.single["count"], used, table.options.n)
        account.add((used & (cases == 0)).sum(), f"{table.unit} have a count of 0")
        used &= cases > 0
    if "weight" in roles.single:
        weights = amounts(roles.single["weight"], used, whole=False)
        account.add((used & (weights == 0)).sum(), f"{table.unit} have a weight of 0")
        used &= weights > 0
    if "cluster" in roles.single:
        clusters = roles.single["cluster"].identities
        if (lacking := used & (clusters < 0)).any():
            raise InputError(f"{roles.single['cluster'].at(lacking)} leaves a case with no cluster")
    if not used.any():
        raise InputError("no row holds a rating")
    return replace(rows, cases=cases, weights=weights, clusters=clusters), used


def _refuse_idle_raters(rows: CodedRows) -> None:
    """Of a panel. A crowd does without them."""
    for axis in rows.layout.raters:
        if (rows.levels[:, axis] == MISSING).all():
            raise InputError(f"the rater {rows.layout[axis].name!r} has no ratings")


def _close_account(account: RowAccount, rows: CodedRows, unit: str) -> None:
    cases = "" if rows.cases is None else f", for {rows.cases.sum():,.0f} cases"
    ratings = f", with {len(rows.entries.row):,} ratings" if rows.entries else ""
    account.add(len(rows.levels), f"{unit} used{cases}{ratings}")
    lacking = np.logical_or.reduce(rows.levels.T[1:] == MISSING)
    partial = lacking.sum() if rows.cases is None else rows.cases[lacking].sum()
    account.add(partial, "cases lack something, and are used for what they have")


def _levels_in_words(layout: Layout) -> list[str]:
    others = [variable for variable in layout.variables if variable.role != "rater"]
    return [f"Levels of {variable.name}: {', '.join(variable.levels)}." for variable in others]


def _is_best_as_a_crowd(layout: Layout) -> bool:
    """With more labels, a large panel has hundreds of estimands, and is slow as a table."""
    is_large = len(layout.raters) > _MOST_WITH_MORE_LABELS
    return is_large and not (layout.is_binary_panel or layout.evidence or layout.is_crowd)


def read(source: Source, *, fewest_raters: int = 2, **given: Any) -> Ratings:
    """Read ratings into counts.

    Args:
        source: A path, several paths, a bundled name or a DataFrame.
        fewest_raters: Without a column of truth. With one, a single rater always will do.
        given: The data options, which the manual's page on data files describes.
    """
    if isinstance(source, Ratings):
        return source
    loaded = load(source, given)
    account = RowAccount()
    table = _a_row_a_case(loaded.columns, loaded.options, account)
    options = table.options
    roles = assign(replace(table, fewest_raters=fewest_raters))
    if not options.raters:
        doubts.doubt_headings(roles, table)
    coded, coding = _coded(roles, table)
    roles = with_count(roles, coded, options)
    is_rated = coded.is_rated
    rows, used = _rows_in_use(coded, is_rated, roles, table, account)
    if not options.raters and not table.listed:
        doubts.doubt_ratings(roles, table, rows)

    rows = rows.keep(used)
    if "truth" in roles.single:
        doubt_verification(rows, roles.single["truth"].name)
    counts, pattern = rows.tabulate()
    if _is_best_as_a_crowd(counts.layout):
        counts = replace(as_crowd(counts), layout=replace(counts.layout, is_crowd=True))
    _refuse_idle_raters(rows)
    _close_account(account, rows, table.unit)
    notes = [
        str(account),
        columns_in_words(roles, table),
        *table.remarks,
        *remarks_on_unused(roles, options),
        *coding.in_words(rows),
        *_levels_in_words(counts.layout),
    ]
    keys = CaseKeys(roles, used)
    unrated = _unrated_cases(~is_rated, roles, options)
    return Ratings(
        loaded.name, counts, notes, pattern, keys, loaded.paths, unrated, coding.class_labels
    )
