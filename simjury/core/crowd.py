"""Counts whose patterns are stored sparsely: for many raters, and raters who repeat themselves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, Mask, share

if TYPE_CHECKING:
    import pandas as pd

MAX_RATERS = 200_000
MAX_RATINGS = 100_000_000
MAX_RATES = 20_000_000
"""Raters times classes times levels."""
_ROWS_AT_ONCE = 4096
"""Few enough that a row and a rater together fit 32 bits."""

Data = TypeVar("Data", bound=Counts)
Result = TypeVar("Result")


def remembered(work: Callable[[Data], Result]) -> Callable[[Data], Result]:
    """Done once for as long as the data live. The result must not refer back to them."""
    done: WeakKeyDictionary[Data, Result] = WeakKeyDictionary()

    @wraps(work)
    def once(data: Data) -> Result:
        if data not in done:
            done[data] = work(data)
        return done[data]

    return once


def check_crowd_size(raters: int, ratings: int, classes: int) -> None:
    sizes = {
        "raters": (raters, MAX_RATERS),
        "ratings": (ratings, MAX_RATINGS),
        "entries in the raters' confusion matrices": (raters * classes**2, MAX_RATES),
    }
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"there are {size:,} {what}; the limit is {limit:,}")


def _no_patterns(crowd: Crowd) -> NoReturn:
    raise InputError("this needs a few raters who each rate a case once; choose some with --raters")


@dataclass(frozen=True, eq=False, kw_only=True)
class Crowd(Counts):
    """Each pattern, or *row*, is a list of entries: the codes of its ratings and of its group.

    Rows may be alike. A row of real data is usually one case, with a value of 1.
    """

    patterns: Array = field(init=False, repr=False, default=property(_no_patterns))  # type: ignore[arg-type]
    starts: Array
    """Row i has the entries from `starts[i]` up to `starts[i + 1]`."""
    codes: Array
    """Of each entry, as `Layout.first_codes` numbers them."""
    known: Array
    """Each row's class; `MISSING` unless it is verified."""

    @classmethod
    def from_entries(
        cls, layout: Layout, row: Array, axis: Array, level: Array, known: Array
    ) -> Crowd:
        """One case a row. The first three arrays have an element for each entry, in any order."""
        codes = layout.first_codes.astype(np.int32)[axis]
        codes += level
        if (row[1:] < row[:-1]).any():
            codes = codes[_stable_order(row)]
        return cls.of_cases(layout, np.bincount(row, minlength=len(known)), codes, known)

    @classmethod
    def of_cases(cls, layout: Layout, sizes: Array, codes: Array, known: Array) -> Crowd:
        """One case a row, each with so many of the codes."""
        ones = np.ones((1, len(known)))
        return cls(layout, ones, starts=_starts(sizes), codes=codes, known=known)

    @property
    def truth(self) -> Array:
        return self.known

    @cached_property
    def sizes(self) -> Array:
        """How many entries each row has."""
        return np.diff(self.starts)

    def row_of_entry(self) -> Array:
        return np.repeat(np.arange(len(self.known), dtype=np.int32), self.sizes)

    def axis_of_entry(self) -> Array:
        return self.layout.axis_of_code[self.codes]

    def level_of_entry(self) -> Array:
        return self.layout.level_of_code[self.codes]

    def per_row(self, of_entries: Array) -> Array:
        """Sums over each row's entries."""
        return np.diff(np.append(0, np.cumsum(of_entries))[self.starts])

    @cached_property
    def tallies(self) -> Array:
        """How often the first table has each code."""
        cases = self.values[0]
        weights = None if (cases == 1).all() else np.repeat(cases, self.sizes)
        tallies = np.bincount(self.codes, weights, self.layout.first_codes[-1]).astype(float)
        tallies[0] = cases.sum()
        return tallies

    @property
    def workloads(self) -> Array:
        """How many entries each axis has in the first table. The truth's has every case."""
        return np.add.reduceat(self.tallies, self.layout.first_codes[:-1])

    @property
    def ratings_per_case(self) -> float:
        """On average, with repeats."""
        return float(self.workloads[list(self.layout.raters)].sum() / self.n[0])

    @cached_property
    def is_repeat(self) -> Mask:
        """The entries whose variable has an earlier entry in the same row."""
        is_repeat = np.zeros(len(self.codes), bool)
        axes = len(self.layout.shape)
        for first in range(0, len(self.known), _ROWS_AT_ONCE):
            starts = self.starts[first : first + _ROWS_AT_ONCE + 1]
            pairs = self.layout.axis_of_code.take(self.codes[starts[0] : starts[-1]])
            pairs += np.repeat(np.arange(len(starts) - 1, dtype=np.int32) * axes, np.diff(starts))
            if not np.diff(np.sort(pairs)).all():  # which is far quicker than finding the order
                order = _stable_order(pairs)
                is_repeat[starts[0] + order[1:][np.diff(pairs[order]) == 0]] = True
        return is_repeat

    def with_entries(self, wanted: Mask) -> Crowd:
        """Only the entries that a mask picks. Every row stays, even an empty one."""
        return replace(self, starts=_starts(self.per_row(wanted)), codes=self.codes[wanted])

    def entries_of(self, rows: Array) -> Array:
        """The places of these rows' entries, one row after another."""
        sizes = self.sizes[rows]
        shifts = self.starts[rows] - _starts(sizes)[:-1]
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def rows(self, rows: Array) -> Crowd:
        """One case of each of these rows, which may repeat."""
        codes = self.codes[self.entries_of(rows)]
        return self.of_cases(self.layout, self.sizes[rows], codes, self.known[rows])

    def marks(self) -> Array:
        """A number for each row, the same for rows that are alike.

        They are sums of random numbers, which clash about once in 10^19 pairs.
        """
        of_codes = np.random.default_rng(0).bit_generator.random_raw(self.layout.first_codes[-1])
        return self.per_row(of_codes.view(np.int64)[self.codes]) + self.known

    def without_truth(self) -> Crowd:
        if (self.known == MISSING).all():
            return self
        return replace(self, known=np.full_like(self.known, MISSING))

    def keep(self, wanted: Mask) -> Crowd:
        """Only the rows that a mask picks."""
        if wanted.all():
            return self
        return self._map(  # type: ignore[return-value]
            lambda values: values.compress(wanted, -1),
            starts=_starts(self.sizes[wanted]),
            codes=self.codes[np.repeat(wanted, self.sizes)],
            known=self.known[wanted],
        )

    def merged(self) -> Crowd:
        """The first table as a simple sample, with rows that hold the same entries added up."""
        import pandas as pd

        place, distinct = pd.factorize(self.marks())
        is_first = np.diff(np.maximum.accumulate(place), prepend=-1) > 0
        cases = np.bincount(place, self.values[0], len(distinct))
        return self.resampled(self.values[:1]).keep(is_first).resampled(cases[None])

    def resampled(self, values: Array) -> Crowd:
        return replace(self, values=values, squares=None, clusters=None)

    def with_only(self, part: Layout) -> Crowd:
        """Without the entries of variables that are not in `part`. Every row stays."""
        if part.variables == self.layout.variables:
            return self
        axes = np.full(len(self.layout.shape), MISSING)
        axes[list(self.layout.axes_of(part))] = np.arange(len(part.shape))
        moved = axes[self.layout.axis_of_code]
        kept = self.with_entries((moved != MISSING)[self.codes])
        codes = (part.first_codes[moved] + self.layout.level_of_code).astype(np.int32)
        return replace(kept, layout=part, codes=codes[kept.codes])

    def select(self, part: Layout) -> Counts:
        """A panel, if `part` is the layout of one."""
        chosen = self.with_only(part)
        chosen = chosen.keep((chosen.sizes > 0) | (chosen.known != MISSING))
        return chosen if part.is_crowd else chosen.as_panel()

    def as_patterns(self) -> Array:
        """A column for each axis. It suits only a few raters, with no repeats."""
        rows = np.full((len(self.known), len(self.layout.shape)), MISSING, np.int16)
        rows[:, TRUTH] = self.known
        rows[self.row_of_entry(), self.axis_of_entry()] = self.level_of_entry()
        return rows

    def as_panel(self) -> Counts:
        layout = self.layout.as_panel()
        if self.is_repeat.any():
            name = layout[self.axis_of_entry()[self.is_repeat][0]].name
            raise InputError(
                f"{name!r} rates some cases more than once, which this cannot use; keep one of "
                "each with --repeats first, or use the estimator dawid-skene"
            )
        rows = self.as_patterns()
        return Counts(layout, rows, self.values, self.squares, self.clusters).recoded(layout, rows)

    def frame(self, table: int = 0) -> pd.DataFrame:
        """One table as a line for each rating: its `case`, `rater`, `label`, `truth` and `count`.

        Labels and the truth are level numbers, and the truth is NaN unless it is verified.
        """
        import pandas as pd

        raters = self.with_only(self.layout.select(self.layout.raters))
        row = raters.row_of_entry()
        frame = pd.DataFrame(
            {
                "case": row,
                "rater": np.array(raters.layout.names, object)[raters.axis_of_entry() - 1],
                "label": raters.level_of_entry(),
                "truth": np.where(self.known == MISSING, np.nan, self.known)[row],
                "count": self.values[table, row],
            }
        )
        return frame[frame["count"] > 0].reset_index(drop=True)


def _stable_order(keys: Array) -> Array:
    """A stable `argsort` of numbers below 2**31, in a fraction of its time."""
    packed = np.left_shift(keys, 32, dtype=np.int64)
    packed += np.arange(len(keys), dtype=np.int32)
    packed.sort()
    packed &= 2**32 - 1
    return packed


def _starts(sizes: Array) -> Array:
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


@remembered
def _sparse(counts: Counts) -> Crowd:
    levels = counts.patterns[:, 1:]
    row, column = np.nonzero(levels != MISSING)
    one_each = Crowd.from_entries(counts.layout, row, column + 1, levels[row, column], counts.truth)
    weights: dict[str, Any] = {"squares": counts.squares, "clusters": counts.clusters}
    return replace(one_each, values=counts.values.astype(float), **weights)


def as_crowd(counts: Counts) -> Crowd:
    """The same tables, stored sparsely, with a row for each pattern. The layout stays as it is."""
    return counts if isinstance(counts, Crowd) else _sparse(counts)


def crowd_of_table(counts: Counts, table: int = 0) -> Crowd:
    """One table alone, with only the rows that it has cases of."""
    own = counts if len(counts) == 1 else counts[[table]]
    crowd = as_crowd(own)
    return crowd if own.values.all() else crowd.keep(own.values[0] > 0)


@remembered
def design_effect(crowd: Crowd) -> float:
    """The most that weights or clusters multiply the variance of a share or an agreement."""
    if crowd.is_simple_sample:
        return 1.0
    levels = crowd.level_of_entry()
    is_rating = np.isin(crowd.axis_of_entry(), crowd.layout.raters)
    rated = crowd.per_row(is_rating)
    said = np.array(
        [crowd.per_row(is_rating & (levels == k)) for k in np.unique(levels[is_rating])]
    )
    right = crowd.per_row(is_rating & (levels == np.repeat(crowd.known, crowd.sizes)))
    holds = np.array([*said, (said * (said - 1)).sum(axis=0), right])
    counted = np.array(
        [*[rated] * len(said), rated * (rated - 1), rated * (crowd.known != MISSING)]
    )
    return largest_design_effect(crowd, holds, counted)


def largest_design_effect(table: Counts, holds: Array, counted: Array) -> float:
    """Of some ratios. `holds` and `counted` are what each pattern adds above and below."""
    cases = table.values[0]
    deviations = holds - counted * share(holds @ cases, counted @ cases)[:, None]
    squares = cases if table.squares is None else table.squares[0]
    variances = deviations**2 @ squares
    if table.clusters is not None:
        clusters = table.clusters.shape[1]
        between = ((deviations @ table.clusters[0].T) ** 2).sum(axis=1)
        variances = between * clusters / max(clusters - 1, 1)
    effects = share(variances, deviations**2 @ cases)
    return float(max(effects.max(), squares.sum() / cases.sum(), 1.0))
