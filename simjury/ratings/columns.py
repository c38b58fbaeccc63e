"""A column of any file, as codes into its distinct values, so that text is cleaned once a value."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simjury.errors import InputError, suggest
from simjury.tables import Array

_BLANKS = {"", "na", "n/a", "nan", "#n/a", "null", "."}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_MANY_LABELS = 50_000
_DECIMAL = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ]\d{3})+")


def text_of(value: Any) -> str:
    """A cell as it reads, without stray spaces and invisible characters."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    text = "" if pd.isna(value) else unicodedata.normalize("NFKC", str(value))
    return " ".join(_INVISIBLE.sub("", text).replace("−", "-").split())


def key_of(value: Any) -> str:
    """What two spellings of one label share: `Not_Guilty ` and `not guilty`, `1,0` and `1`."""
    text = text_of(value).casefold()
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"  # an identifier may have more digits than a float
    if _DECIMAL.fullmatch(text):
        return f"{float(text.replace(',', '.')):.15g}"
    return "" if text in _BLANKS else re.sub(r"(?<=\w)[-_](?=\w)", " ", text).removesuffix(".")


def number_of(key: str) -> float:
    return float(key) if _DECIMAL.fullmatch(key) else np.nan


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pd.Series
    rows: Array
    """Where each cell is in the user's file."""
    value_labels: Mapping[Any, str] = field(default_factory=dict)

    @cached_property
    def _coded(self) -> tuple[Array, list[Any]]:
        if isinstance(self.cells.dtype, pd.CategoricalDtype):
            codes, values = self.cells.array.codes, self.cells.cat.categories
        else:
            codes, values = pd.factorize(self.cells)
        return codes, [*values, None]  # pandas codes a missing cell as -1

    @property
    def codes(self) -> Array:
        return self._coded[0]

    @cached_property
    def texts(self) -> list[str]:
        return [text_of(self.value_labels.get(value, value)) for value in self._coded[1]]

    @cached_property
    def keys(self) -> list[str]:
        """Blank for a missing value. ICPSR starts each value label with its code: `(1) Guilty`."""
        prefix = r"^(\(-?\d+\)|-?\d+[.:]|-?\d+ ?=) +(?=\S)"
        return [key_of(re.sub(prefix, "", text)) for text in self.texts]

    @cached_property
    def stored_keys(self) -> list[str]:
        """The keys of the values themselves, beneath any value labels."""
        return list(map(key_of, self._coded[1])) if self.value_labels else self.keys

    @cached_property
    def frequencies(self) -> Array:
        return np.roll(np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.texts)), -1)

    def tally(self) -> dict[str, int]:
        """The cells that hold each label, the commonest first."""
        totals: dict[str, int] = {}
        for key, times in zip(self.keys, self.frequencies.tolist(), strict=True):
            if key and times:
                totals[key] = totals.get(key, 0) + times
        return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))

    def matching(self, labels: Iterable[str]) -> set[str]:
        """The keys that an option's labels, codes or ranges such as `5-7` name."""
        found = set()
        for label in labels:
            span = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?- ?(-?\d+(?:\.\d+)?)", label.strip())
            low, high = sorted(map(float, span.groups())) if span else (np.nan, np.nan)
            for key, stored in zip(self.keys, self.stored_keys, strict=True):
                if key_of(label) in (key, stored) or low <= number_of(stored) <= high:
                    found.add(key)
        return found - {""}

    def shown(self, key: str) -> str:
        """A label's commonest spelling."""
        return self.texts[np.argmax(np.where(np.array(self.keys) == key, self.frequencies, -1))]

    def mapped(self, levels: Mapping[str, Any], dtype: type = np.int16, blank: Any = -1) -> Array:
        return np.array([levels.get(key, blank) for key in self.keys], dtype)[self.codes]

    @cached_property
    def identities(self) -> Array:
        """Each cell's number among the column's distinct labels, and -1 if it is blank."""
        if pd.api.types.is_numeric_dtype(self.cells):
            return self.codes
        if len(values := self._coded[1]) > _MANY_LABELS:  # identifiers: only trimmed, for speed
            trimmed = pd.Series(values, dtype="str").str.strip()
            return pd.factorize(trimmed.where(trimmed != ""))[0][self.codes]
        numbers = {key: k for k, key in enumerate(dict.fromkeys(filter(None, self.keys)))}
        return self.mapped(numbers, np.int32)

    def numbers(self, whole: bool = False) -> Array:
        """NaN for what is not a number. Among `whole` numbers, 1,880 and 1.880 are both 1880."""
        if pd.api.types.is_numeric_dtype(self.cells):
            return self.cells.to_numpy(float, na_value=np.nan)
        texts = [text.removesuffix("%").strip() for text in self.texts]
        if whole and any(text.isdigit() for text in texts):
            texts = [
                re.sub(r"\D", "", text) if _GROUPED.fullmatch(text) else text for text in texts
            ]
        return np.array([number_of(key_of(text)) for text in texts])[self.codes]

    def take(self, places: Array) -> Column:
        return replace(self, cells=self.cells.iloc[places], rows=self.rows[places])

    def at(self, wrong: Array) -> str:
        """The first cell that a mask picks, for a message."""
        place = wrong.argmax()
        text = self.texts[self.codes[place]]
        value = repr(text) if text else "a blank"
        return f"{value} in column {self.name!r} (first at row {self.rows[place]:,})"

    def at_label(self, key: str) -> str:
        return self.at(self.mapped({key: True}, bool, False))


def find(columns: list[Column], name: str) -> Column:
    """The column of that name, whatever its case unless two differ only in that."""
    exact = [column for column in columns if column.name == name]
    found = exact or [c for c in columns if heading_key(c.name) == heading_key(name)]
    if not found:
        raise InputError(f"there is no column {name!r}; {suggest(name, [c.name for c in columns])}")
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {name!r}; give each its own name")
    return found[0]


def heading_key(name: Any) -> str:
    return re.sub(r"[-_ ]+", " ", text_of(name).casefold())
