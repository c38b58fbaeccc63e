"""What pivot tables add to a table: labels that are written only once, and rows of totals."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.columns import (
    GLANCE,
    Column,
    all_named,
    distinct_combinations,
    is_unheaded,
    named,
)
from simjury.reading.filters import filtered_columns
from simjury.reading.options import DataOptions

_ROUNDING = 1e-9


def _count_column(columns: Sequence[Column], options: DataOptions) -> Column | None:
    if name := options.count or options.weight:
        found = named(columns, name)
    else:
        ignored = all_named(columns, options.ignore)
        found = [c for c in columns if headings.of_counts(c.name) and c not in ignored]
    return found[0] if found else None


def _label_columns(columns: Sequence[Column], count: Column) -> list[Column]:
    """Those that say what a row counts, as opposed to amounts and serial numbers."""

    def is_serial(column: Column) -> bool:
        numbered = headings.of_ids(column.name) or is_unheaded(column)
        return numbered and column.is_unique and not np.isnan(np.fmax.reduce(column.numbers()))

    return [
        column
        for column in columns
        if column is not count and column.identities.max() >= 0
        if not headings.of_amounts(column.name) and not is_serial(column)
    ]


def _filled_down(column: Column, filled_rows: Array) -> Column:
    above = np.maximum.accumulate(np.where(column.identities >= 0, np.arange(len(column)), -1))
    return replace(column.gather(np.where(filled_rows, above, -1)), rows=column.rows)


def _outline(labels: Sequence[Column], rows: Array) -> list[Column]:
    """The first columns of a count table, if each leaves a label blank just where it repeats."""
    outline: list[Column] = []
    new_block = np.zeros(rows.sum(), bool)
    for column in labels[:-1]:
        own = column.identities[rows]
        written = own >= 0
        repeats = np.diff(own[written], prepend=-1) == 0
        if written.all() or not written[0] or (new_block & ~written).any():
            break
        if (repeats & ~new_block[written]).any():
            break
        outline.append(column)
        new_block = written
    filled = [_filled_down(c, rows) if c in outline else c for c in labels]
    is_a_table = distinct_combinations([column.identities[rows] for column in filled]) == rows.sum()
    return outline if is_a_table else []


def _names_blocks(column: Column, rows: Array) -> bool:
    """Whether each name stands once, at the top of a block of rows that leave it blank."""
    written = column.identities[rows] >= 0
    return bool(written[0]) and not written.all() and column.is_unique


def _columns_of_names(columns: Sequence[Column], options: DataOptions) -> list[Column]:
    stated = [
        options.group,
        options.cluster,
        *options.long[:2],
        *filtered_columns(options.conditions),
    ]
    found = all_named(columns, stated)
    found += [column for column in columns if headings.of_groups(column.name)]
    hints = headings.of_raters, headings.of_ratings
    if not options.long and all(any(hint(column.name) for column in columns) for hint in hints):
        found += [c for c in columns if headings.of_raters(c.name) or headings.of_ids(c.name)]
    return found


def with_blanks_settled(columns: list[Column], options: DataOptions) -> list[Column]:
    """Stop where a blank may mean "as above"; with `--blanks repeat`, write those labels out."""
    is_short = len(columns[0]) <= GLANCE  # as a pivot table is
    count = _count_column(columns, options) if is_short else None
    of_names = _columns_of_names(columns, options)
    if options.blanks in ("missing", "negative"):
        return columns
    if not count and not options.blanks and all(c.identities.min() >= 0 for c in of_names):
        return columns
    rows = np.logical_or.reduce([column.codes >= 0 for column in columns])
    if count:
        rows &= count.identities >= 0
    if not rows.any():
        return columns
    doubtful = _outline(_label_columns(columns, count), rows) if count else []
    doubtful += [column for column in of_names if _names_blocks(column, rows)]
    if options.blanks == "repeat":
        if not doubtful:
            raise InputError("--blanks repeat found no column whose labels are written only once")
        return [_filled_down(c, rows) if c in doubtful else c for c in columns]
    ignored = all_named(columns, options.ignore)
    used = [*of_names, *all_named(columns, options.named_columns)]
    for column in doubtful:
        if column not in ignored and (column in used or not options.raters):
            raise InputError(
                f"{column.at(rows & (column.identities < 0))} may stand for the label above it, as "
                "in a pivot table. Pass --blanks repeat if so, or --blanks missing"
            )
    return columns


class _CountTable:
    def __init__(self, columns: Sequence[Column], count: Column) -> None:
        self.labels = _label_columns(columns, count)
        self.counts = np.nan_to_num(count.numbers(whole=True))
        cells = [[column.texts[code].casefold() for code in column.codes] for column in self.labels]
        self.cells = np.array(cells, object).reshape(len(cells), len(count))
        """(label columns, rows)"""

    def saying(self, hint: headings.Hint) -> Array:
        return np.vectorize(hint, [bool])(self.cells)

    def is_sum(self, row: int, free: Array, among: Array) -> bool:
        """Whether a row adds up the rows `among` that have its labels, but for the `free` ones."""
        parts = among.copy()
        for own, is_free in zip(self.cells, free, strict=True):
            label = re.sub(r"\s*\b(sub)?totals?\b\s*", "", own[row]) if is_free else own[row]
            if not is_free or (label and label in own[among]):  # as in "guilty Total"
                parts &= own == label
        return abs(self.counts[parts].sum() - self.counts[row]) <= _ROUNDING * self.counts[row]

    def headed_totals(self, exempt: Sequence[Column]) -> Array:
        """The rows that say that they are totals, and are."""
        said = self.saying(headings.of_a_total)
        said[[column in exempt for column in self.labels]] = False
        candidates: Array = np.logical_or.reduce(said)
        free = said | (self.cells == "")
        verified = np.zeros_like(candidates)
        for row in np.flatnonzero(candidates).tolist():
            verified[row] = self.is_sum(row, free[:, row], ~candidates)
        if (verified == candidates).all():
            return candidates
        certain = said & self.saying(headings.of_a_certain_total)
        if not certain.any() and verified.sum() <= candidates.sum() / 2:
            return np.zeros_like(candidates)  # a group that happens to be called ALL
        place, row = np.argwhere(said & ~verified)[0]
        column = self.labels[place]
        raise _doubted_total(
            column, row, "reads like a total, but is not the sum of the other rows"
        )

    def refuse_unheaded_totals(self, rows: Array, exempt: Sequence[Column]) -> None:
        """In any language: a level that adds up the others."""
        for place, column in enumerate(self.labels):
            own = self.cells[place]
            only_this = np.arange(len(self.labels)) == place
            levels = set(own[rows]) - {""}
            if column in exempt or len(levels) < 3:
                continue
            level = max(sorted(levels), key=lambda level: self.counts[rows & (own == level)].sum())
            members = np.flatnonzero(rows & (own == level)).tolist()
            others = rows & (own != level)
            is_half = self.counts[members].sum() == self.counts[others].sum()
            if is_half and all(self._adds_up(row, only_this, others) for row in members):
                raise _doubted_total(column, members[0], "is the sum of the other rows")

    def refuse_blank_subtotals(self, rows: Array) -> None:
        """Rows that leave labels out, and add up the rows that have them."""
        blank = self.cells == ""
        complete = rows & ~blank.any(axis=0)
        partial = rows & blank.any(axis=0) & ~blank.all(axis=0) & (self.counts > 1)
        members = np.flatnonzero(partial).tolist()
        if len(members) > 1 and all(self.is_sum(row, blank[:, row], complete) for row in members):
            column = self.labels[blank[:, members[0]].argmax()]
            raise InputError(
                f"the rows with {column.at(partial)} are sums of other rows. Leave them out with "
                f"--where {shlex.quote(column.name + '!=')}, or pass --blanks missing"
            )

    def _adds_up(self, row: int, free: Array, among: Array) -> bool:
        same = (self.cells[~free] == self.cells[~free, row, None]).all(axis=0)
        return self.counts[among & same].sum() == self.counts[row]


def _doubted_total(column: Column, row: int, why: str) -> InputError:
    label = column.texts[column.codes[row]]
    return InputError(
        f"{column.at(np.arange(len(column)) == row)} {why}. Leave such rows out with --where "
        f"{shlex.quote(f'{column.name}!={label}')}, or keep them by listing the labels to use, as "
        f"in --where {shlex.quote(f'{column.name}={label},...')}"
    )


def _refuse_unchecked_totals(labels: Sequence[Column]) -> None:
    """For a table too long to check the sums of."""
    for column in labels:
        if column.glance.is_unique:
            continue
        is_total = np.array(list(map(headings.of_a_certain_total, column.texts)))[column.codes]
        if is_total.any():
            raise _doubted_total(column, int(is_total.argmax()), "reads like a total")


def total_rows(columns: Sequence[Column], options: DataOptions) -> Array:
    """Which rows only add up others. A column that `--where` chooses from is taken as chosen."""
    none = np.zeros(len(columns[0]), bool)
    count = _count_column(columns, options)
    if count is None or (len(count) > GLANCE and options.weight):
        return none
    exempt = all_named(columns, filtered_columns(options.conditions))
    if len(count) > GLANCE:
        _refuse_unchecked_totals([c for c in columns if c is not count and c not in exempt])
        return none
    if not (table := _CountTable(columns, count)).labels:
        return none
    totals = table.headed_totals(exempt)
    counted = ~totals & (table.counts > 0)
    table.refuse_unheaded_totals(counted, exempt)
    if options.blanks is None:
        table.refuse_blank_subtotals(counted)
    return totals
