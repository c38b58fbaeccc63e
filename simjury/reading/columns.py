"""A column of any file, as codes into its distinct values, so that text is cleaned once a value.

A column is read in one of two ways. Ratings are *labels*: spelling is free, and `NA` is no rating.
Ids, groups, clusters and raters are *names*: `1.10` is not `1.1`, and `NA` is a name too.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from simjury.core.errors import InputError, suggest
from simjury.core.tables import Array
from simjury.reading.cells import (
    Spelling,
    heading_key,
    key_of,
    natural_order,
    number_of,
    text_of,
    without_thousands,
)
from simjury.reading.numbering import counted, looked_up, numbered, numbered_bytes

GLANCE = 5000
"""Rows enough to judge a column by."""
_SPACES = b" \t\n\r\v\f\x1c\x1d\x1e\x1f"
RANGE = re.compile(r"(-?\d+(?:\.\d+)?) ?- ?(-?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Origin:
    """How to find a cell in what the user gave. Several files' rows are numbered on end."""

    unit: str = "row"
    files: tuple[str, ...] = ()
    offsets: tuple[int, ...] = ()
    file_column: str = "file"
    """The name of the column that says which of several files a row came from."""
    above: tuple[tuple[str, ...], ...] = ()
    """The rows above the column names, where a cross-table may name its raters."""
    skipped: tuple[int, ...] = ()
    """The numbers of the rows that were taken for titles or further headings."""

    def describe(self, number: int) -> str:
        if not self.files:
            return f"{self.unit} {number:,}"
        file = bisect_right(self.offsets, number - 1) - 1
        return f"{self.unit} {number - self.offsets[file]:,} of {self.files[file]}"


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    stored: pd.Series | Array
    """The cells. A long file's text is an array of UTF-8, as Python strings would be slow."""
    rows: Array
    """Each cell's number, which `origin` explains."""
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    origin: Origin = Origin()
    spelling: Spelling = field(default_factory=Spelling)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def cells(self) -> pd.Series:
        if isinstance(self.stored, pd.Series):
            return self.stored
        return pd.Series([cell.decode() or np.nan for cell in self.stored.tolist()], dtype=object)

    @cached_property
    def _coded(self) -> tuple[Array, pd.Index | Array]:
        cells = self.stored
        if not isinstance(cells, pd.Series):
            return numbered_bytes(cells)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return cells.array.codes, cells.cat.categories
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "i":
            return numbered(cells.to_numpy())
        try:
            return pd.factorize(cells)
        except TypeError:  # cells that hold lists
            return pd.factorize(cells.map(str, na_action="ignore"))

    @cached_property
    def _values(self) -> list[Any]:
        values = self._coded[1].tolist()
        return values if isinstance(self.stored, pd.Series) else list(map(bytes.decode, values))

    @property
    def codes(self) -> Array:
        """Each cell's place among `texts`. A blank is -1, the last."""
        return self._coded[0]

    @cached_property
    def texts(self) -> list[str]:
        return [*(text_of(self.value_labels.get(value, value)) for value in self._values), ""]

    @cached_property
    def keys(self) -> list[str]:
        """Each text as a label."""
        return list(map(self.spelling.key, self.texts))

    @cached_property
    def stored_keys(self) -> list[str]:
        """The keys of the values themselves, beneath any value labels."""
        return [*map(key_of, self._values), ""] if self.value_labels else self.keys

    @cached_property
    def frequencies(self) -> Array:
        return counted(self.codes, len(self._coded[1]))

    def tally(self, missing: Iterable[str] = ()) -> dict[str, int]:
        """The cells that hold each label, the commonest first, without the `missing` labels."""
        skipped = {"", *self.matching(missing)}
        totals: dict[str, int] = {}
        for key, times in zip(self.keys, self.frequencies.tolist(), strict=True):
            if times and key not in skipped:
                totals[key] = totals.get(key, 0) + times
        return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))

    def matching(self, labels: Iterable[str]) -> set[str]:
        """The keys that an option's labels, codes or ranges such as `5-7` name."""
        found = set()
        for label in labels:
            wanted = self.spelling.key(label)
            span = RANGE.fullmatch(label.strip())
            low, high = sorted(map(float, span.groups())) if span else (np.nan, np.nan)
            for key, stored in zip(self.keys, self.stored_keys, strict=True):
                if wanted in (key, stored) or low <= number_of(stored) <= high:
                    found.add(key)
        return found - {""}

    def shown(self, key: str) -> str:
        """A label's commonest spelling."""
        return self.texts[np.argmax(np.where(np.array(self.keys) == key, self.frequencies, -1))]

    def mapped(self, levels: Mapping[str, Any], dtype: type = np.int16, blank: Any = -1) -> Array:
        """What `levels` gives for each cell's label."""
        return looked_up(np.array([levels.get(key, blank) for key in self.keys], dtype), self.codes)

    def holds(self, keys: Iterable[str]) -> Array:
        return self.mapped(dict.fromkeys(keys, True), bool, False)

    @cached_property
    def label_codes(self) -> Array:
        """Each cell's number among the column's labels, and -1 if it holds no rating."""
        labels = {key: code for code, key in enumerate(self.tally())}
        return self.mapped(labels, np.int8 if len(labels) < 100 else np.int32)

    @property
    def is_blank(self) -> Array:
        return np.array([not text for text in self.texts])[self.codes]

    @cached_property
    def _plain_text(self) -> bytes:
        """All the values run together, if they are ASCII text without spaces; or nothing."""
        values = self._coded[1]
        if isinstance(values, np.ndarray):
            text = values.tobytes()
        elif values.inferred_type == "string" and not (values == "").any():
            text = "".join(values.tolist()).encode(errors="surrogatepass")
        else:
            return b""
        return text if text.isascii() and not any(space in text for space in _SPACES) else b""

    def _numbered(self, any_case: bool) -> Array:
        codes, values = self._coded
        if pd.api.types.is_numeric_dtype(values):
            return codes
        if (text := self._plain_text) and (not any_case or text.isupper() or text == text.lower()):
            return codes  # no two values are one name
        names = values if isinstance(values, pd.Index) else pd.Index(self._values)
        names = names.astype("str").str.strip()
        names = names.str.casefold() if any_case else names
        return looked_up(np.append(pd.factorize(names.where(names != ""))[0], -1), codes)

    @cached_property
    def identities(self) -> Array:
        """Each cell's number among the column's distinct names, and -1 if it is blank."""
        return self._numbered(any_case=False)

    @cached_property
    def identities_in_any_case(self) -> Array:
        return self._numbered(any_case=True)

    @cached_property
    def is_unique(self) -> bool:
        """Whether no name stands twice."""
        if np.count_nonzero(self.identities >= 0) > self.identities.max(initial=-1) + 1:
            return False
        return np.bincount(self.identities[self.identities >= 0]).max(initial=0) == 1

    def _levels(self, order_of: Callable[[str], Any]) -> tuple[Array, tuple[str, ...]]:
        spelling: dict[str, str] = {}
        for place in np.argsort(-self.frequencies, kind="stable"):
            if self.frequencies[place] and (text := self.texts[place]):
                spelling.setdefault(text.casefold(), text)
        in_order = sorted(spelling, key=lambda name: (order_of(key_of(name) or name), name))
        order = {name: level for level, name in enumerate(in_order)}
        by_text = np.array([order.get(text.casefold(), -1) for text in self.texts], np.int32)
        return looked_up(by_text, self.codes), tuple(spelling[name] for name in order)

    @cached_property
    def levels(self) -> tuple[Array, tuple[str, ...]]:
        """Each cell's level, and the levels' names in order. Case is all that is not kept."""
        return self._levels(str)

    @cached_property
    def levels_in_natural_order(self) -> tuple[Array, tuple[str, ...]]:
        """With 2 before 10."""
        return self._levels(natural_order)

    def numbers(self, whole: bool = False) -> Array:
        """NaN for what is not a number. Among `whole` numbers, 1,880 and 1.880 are both 1880."""
        if pd.api.types.is_numeric_dtype(self.stored):
            return self.cells.to_numpy(float, na_value=np.nan)
        texts = [text.removesuffix("%").strip() for text in self.texts]
        if whole and any(text.isdigit() for text in texts):
            texts = list(map(without_thousands, texts))
        return np.array([number_of(key_of(text)) for text in texts])[self.codes]

    def take(self, places: Array) -> Column:
        cells = self.stored
        if not isinstance(cells, pd.Series):
            cells = looked_up(cells, places)
        elif isinstance(cells.dtype, np.dtype):
            cells = pd.Series(looked_up(cells.to_numpy(), places), dtype=cells.dtype, copy=False)
        else:
            cells = pd.Series(cells.array.take(places), copy=False)
        return replace(self, stored=cells, rows=looked_up(self.rows, places))

    def take_labels(self, places: Array) -> Column:
        """As `take`, for a column of few values, which need not then be numbered again."""
        values = pd.Index(self._values, dtype=object)
        cells = pd.Categorical.from_codes(looked_up(self.codes, places), values, validate=False)
        rows = looked_up(self.rows, places)
        return replace(self, stored=pd.Series(cells, copy=False), rows=rows)

    def gather(self, places: Array) -> Column:
        """The cells at `places`, and a blank where that is -1."""
        cells = self.stored
        if places.min(initial=0) >= 0:
            return self.take(places)
        if not isinstance(cells, pd.Series):
            gathered = np.where(places < 0, b"", cells[places])
            return replace(self, stored=gathered, rows=self.rows[places])
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iub":
            cells = cells.convert_dtypes()  # or a blank would turn long ids into floats
        gathered = pd.Series(cells.array.take(places, allow_fill=True))
        return replace(self, stored=gathered, rows=self.rows[places])

    @cached_property
    def glance(self) -> Column:
        """An even sample of a long column. All columns of a table sample the same rows."""
        if len(self) <= GLANCE:
            return self
        part = self.take(glanced_rows(len(self)))
        is_categorical = isinstance(part.stored.dtype, pd.CategoricalDtype)
        return replace(part, stored=part.cells.astype(object)) if is_categorical else part

    def at(self, wrong: Array) -> str:
        """The first cell that a mask picks, for a message."""
        place = wrong.argmax()
        text = self.take(np.array([place])).first_text
        value = repr(text[:60]) if text else "a blank"
        where = self.origin.describe(self.rows[place])
        return f"{value} in column {self.name!r} (first at {where})"

    @property
    def first_text(self) -> str:
        value = self.cells.iloc[0]
        return text_of(self.value_labels.get(value, value) if self.value_labels else value)


@lru_cache(maxsize=4)
def glanced_rows(size: int) -> Array:
    """At random, since an even step could fall in with the order of the rows."""
    if size <= GLANCE:
        return np.arange(size)
    return np.sort(np.random.default_rng(0).choice(size, GLANCE, replace=False))


def _stored(cells: pd.Series) -> pd.Series | Array:
    return cells.to_numpy() if cells.dtype.kind == "S" else cells


def columns_of(
    frame: pd.DataFrame,
    first_row: int = 1,
    labels: Mapping[Any, Any] | None = None,
    origin: Origin | None = None,
) -> list[Column]:
    """`labels` holds the value labels of any columns that have them."""
    rows = np.arange(first_row, first_row + len(frame), dtype=np.int32)
    labels = labels or {}
    return [
        Column(
            text_of(name) or unheaded(k),
            _stored(cells),
            rows,
            labels.get(name, {}),
            origin or Origin(),
        )
        for k, (name, cells) in enumerate(frame.items())
    ]


def unheaded(place: int) -> str:
    return f"column {place + 1}"


def is_unheaded(column: Column) -> bool:
    return bool(re.fullmatch(r"column \d+|Unnamed: \d+", column.name))


def named(columns: Sequence[Column], name: str) -> list[Column]:
    """The columns of that name, whatever its case unless two differ only in that."""
    exact = [column for column in columns if column.name == name]
    return exact or [c for c in columns if heading_key(c.name) == heading_key(name)]


def all_named(columns: Sequence[Column], names: Iterable[str | None]) -> list[Column]:
    """The columns of any of these names. A name that none has is passed over."""
    return [column for name in names if name for column in named(columns, name)]


def find(columns: Sequence[Column], name: str) -> Column:
    found = named(columns, name)
    if not found:
        raise InputError(f"there is no column {name!r}; {suggest(name, [c.name for c in columns])}")
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {name!r}; give each its own name")
    return found[0]


def distinct_combinations(codes: Sequence[Array]) -> int:
    """How many different rows these columns of codes make. No columns make one."""
    return len(pd.DataFrame(dict(enumerate(codes))).drop_duplicates()) if codes else 1
