"""Whether a row is one case, or a pattern of ratings that a number beside it counts.

In a table of counts, every pattern takes about as many rows, one in each stratum, and the numbers
are largest where the raters agree. Among single cases it is the rows that pile up there, and a
covariate takes no notice.
"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array, distinct_rows, share
from simjury.reading import headings
from simjury.reading.columns import GLANCE, Column
from simjury.reading.options import DataOptions
from simjury.reading.repeats import combined, pairs_differ, tells_apart
from simjury.reading.roles import Roles
from simjury.reading.tabulation import CodedRows

_FEWEST_CASES = 20
"""Fewer rows are hardly a study of single cases."""
_ABOUT_EVEN = 2
"""In stacked tables that omit empty cells, no pattern takes over this many times the mean rows."""
_UNEQUAL = 1.5
"""Among single cases, the commonest pattern takes at least this many times the rarest's rows."""
_PERHAPS = 2.5
_SURELY = 4.0
"""Standard errors."""


class _Rows:
    """The evidence that the rows with a rating give. Each piece is worked out once."""

    def __init__(self, coded: CodedRows, others: Sequence[Column]) -> None:
        layout, levels = coded.layout, coded.levels
        self._coded = coded
        ratings = levels[:, layout.raters]
        self.rated: Array = np.logical_or.reduce(ratings.T != MISSING)
        self.size = int(self.rated.sum())
        self._layout = layout
        self._levels = levels[self.rated]
        self._ratings = ratings[self.rated]
        self._others = others

    @cached_property
    def _pattern(self) -> Array:
        return distinct_rows(self._levels, self._layout.shape)[1]

    @cached_property
    def _rows_of_pattern(self) -> Array:
        return np.bincount(self._pattern)

    @property
    def are_few(self) -> bool:
        return self.size < _FEWEST_CASES

    @property
    def are_distinct(self) -> bool:
        return len(self._rows_of_pattern) == self.size

    @property
    def are_about_even(self) -> bool:
        return bool(self._rows_of_pattern.max() <= _ABOUT_EVEN * self._rows_of_pattern.mean())

    @cached_property
    def are_whole_tables(self) -> bool:
        """Most of the possible patterns are there, and each as often as the others."""
        if self._rows_of_pattern.min() < self._rows_of_pattern.max():
            return False
        seen = len(np.unique(self._ratings, axis=0))
        return 2 * seen > math.prod(self._layout.shape[axis] for axis in self._layout.raters)

    def _is_id_within_groups(self, codes: Array) -> bool:
        """Such a column tells the rows apart with no help from their ratings."""
        groups = self._layout.groups
        return any(pairs_differ(codes, self._levels[:, axis]) for axis in groups)

    @cached_property
    def are_distinct_within_strata(self) -> bool:
        """The strata are one other column's levels, or those of the coarsest few together."""
        repeating = [column for column in self._others if not column.is_unique]
        codes = [column.identities[self.rated] + 1 for column in repeating]
        strata = [own for own in codes if not self._is_id_within_groups(own)]
        together = np.zeros(self.size, np.int64)
        for own in sorted(strata, key=np.max):
            together = combined(together, own)
            if tells_apart(own, self._pattern) or tells_apart(together, self._pattern):
                return True
        return False

    @property
    def pile_up(self) -> bool:
        """Some patterns take far more rows than others, and not by chance."""
        most = self._rows_of_pattern.max()
        fewest = self._rows_of_pattern.min()
        is_beyond_chance = most - fewest > _PERHAPS * np.sqrt(most + fewest)
        return bool(is_beyond_chance and most >= _UNEQUAL * fewest)

    @cached_property
    def _agreement(self) -> Array:
        """The share of a row's ratings that its majority gave."""
        votes = self._coded.votes()[self.rated]
        return share(votes.max(axis=1), votes.sum(axis=1))

    def rise_with_agreement(self, numbers: Array) -> float:
        """By how many standard errors the numbers are larger where the raters agree."""
        ranks = pd.Series(numbers).rank().to_numpy()
        if np.ptp(ranks) == 0 or np.ptp(self._agreement) == 0:
            return 0.0
        return float(np.corrcoef(ranks, self._agreement)[0, 1] * np.sqrt(self.size - 1))


def _must_be_patterns(rows: _Rows, numbers: Array) -> bool:
    """Evidence that needs no help from a heading."""
    if rows.are_whole_tables or rows.are_distinct_within_strata:
        return True
    if rows.are_few:
        has_rare_and_common = numbers.min() <= 2 and numbers.max() >= 4 * np.median(numbers)
        return rows.are_distinct and bool(has_rare_and_common)
    return rows.are_about_even and rows.rise_with_agreement(numbers) > _SURELY


def _are_plainly_patterns(rows: _Rows, numbers: Array) -> bool:
    """For numbers that are headed as amounts."""
    if rows.are_few or _must_be_patterns(rows, numbers):
        return True
    are_mostly_one = 2 * (numbers == 1).sum() > rows.size
    return rows.are_distinct and (are_mostly_one or rows.rise_with_agreement(numbers) > _PERHAPS)


def _are_plainly_cases(rows: _Rows, numbers: Array) -> bool:
    return rows.pile_up and rows.rise_with_agreement(numbers) < _PERHAPS


def _could_be_counts(numbers: Array) -> bool:
    """As opposed to serial numbers and codes."""
    is_serial = (np.diff(np.sort(numbers)) == 1).all()
    return bool((numbers >= 0).all() and numbers.max() > 2 and not is_serial)


def _doubt(column: Column, is_likely: bool) -> InputError:
    name = shlex.quote(column.name)
    as_counts = f"If a row stands for that many cases, pass --count {name}."
    as_cases = f"If a row is one case, pass --ignore {name}, or --weight {name} for survey weights."
    advice = f"{as_counts} {as_cases}" if is_likely else f"{as_cases} {as_counts}"
    return InputError(f"column {column.name!r} looks like counts or weights. {advice}")


def _headed_count(column: Column, rows: _Rows, options: DataOptions) -> Column | None:
    """For a column headed `count`, `freq` or `frequency`."""
    numbers = np.nan_to_num(column.numbers(whole=True)[rows.rated])
    if (numbers == 1).all() or _are_plainly_patterns(rows, numbers):
        return column
    are_cases = _are_plainly_cases(rows, numbers)
    if are_cases and options.raters:
        return None
    raise _doubt(column, is_likely=not are_cases)


def _doubt_amounts(column: Column, rows: _Rows, options: DataOptions) -> None:
    """For a column headed `n`, `weight` or the like."""
    numbers = np.nan_to_num(column.numbers(whole=True)[rows.rated])
    are_patterns = _are_plainly_patterns(rows, numbers)
    if are_patterns or not options.raters:
        raise _doubt(column, is_likely=are_patterns)


def _doubt_other_numbers(column: Column, rows: _Rows) -> None:
    """For a column whose heading says nothing."""
    if not (rows.are_about_even or rows.are_distinct_within_strata):
        return
    numbers = column.numbers(whole=True)[rows.rated]
    if _could_be_counts(numbers) and _must_be_patterns(rows, numbers):
        raise _doubt(column, is_likely=True)


def _doubt_amounts_of_a_crowd(amounts: Sequence[Column], options: DataOptions) -> None:
    """Its patterns are nearly all distinct anyway, so that they show nothing."""
    for column in amounts:
        is_count = headings.of_counts(column.name)
        is_settled = not is_count and (options.weight or options.raters)
        if not is_settled and list(column.tally()) != ["1"]:
            raise _doubt(column, is_likely=is_count)


def _holds_numbers(column: Column) -> bool:
    return not np.isnan(column.glance.numbers(whole=True)).all()


def with_count(roles: Roles, coded: CodedRows, options: DataOptions) -> Roles:
    """The roles with the column that counts cases, if that is plain. In doubt, it stops."""
    if options.count:
        return roles
    free = [*roles.unused, *roles.ids]
    headed = [column for column in free if headings.of_amounts(column.name)]
    others = [column for column in free if not headings.of_amounts(column.name)]
    amounts = list(filter(_holds_numbers, headed))
    is_short = len(coded.levels) <= GLANCE
    if coded.entries:
        _doubt_amounts_of_a_crowd(amounts, options)
        return roles
    if not amounts and not (others and is_short):
        return roles
    rows = _Rows(coded, [*others, *roles.ignored])
    if not rows.size:
        return roles

    counts = [column for column in amounts if headings.of_counts(column.name)]
    for column in counts:
        if _headed_count(column, rows, options):
            unused = [other for other in roles.unused if other is not column]
            return replace(roles, single=roles.single | {"count": column}, unused=unused)
    if options.weight:
        return roles
    for column in amounts:
        if column not in counts:
            _doubt_amounts(column, rows, options)
    for column in others:
        if is_short and not headings.of_certain_ids(column.name):
            _doubt_other_numbers(column, rows)
    return roles
