"""What one cell says: its text, the label that it spells, or its number."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from simjury.core.tables import Array

_NO_RATING = {"", "na", "n/a", "nan", "null", "."}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_DECIMAL = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
_CODE_BEFORE_LABEL = re.compile(r"^(\(-?\d+\)|-?\d+[.:]|-?\d+ ?=) +(?=\S)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,' ]\d{3})+")


def text_of(value: Any) -> str:
    """A cell as it reads, without stray spaces and invisible characters."""
    if isinstance(value, str) and value.isascii() and value.isalnum():
        return value  # most cells, and quickly
    if type(value) is int:
        return str(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if pd.isna(value) is True:
        return ""
    text = unicodedata.normalize("NFKC", str(value))
    return " ".join(_INVISIBLE.sub("", text).replace("−", "-").split())


def key_of(value: Any) -> str:
    """What two spellings of one rating share: `Not_Guilty ` and `not guilty`, `1,0` and `1`.

    It is blank for the usual ways to write that there is no rating.
    """
    text = text_of(value).casefold()
    if text in _NO_RATING:
        return ""
    if text.isascii() and text.isdigit():
        return text.lstrip("0") or "0"  # it may have more digits than a float
    if _DECIMAL.fullmatch(text):
        return f"{float(text.replace(',', '.')):.15g}"
    return re.sub(r"(?<=\w)[-_](?=\w)", " ", text).removesuffix(".")


@dataclass(frozen=True)
class Spelling:
    """Which cells are one label. Those that a user lists as different classes stay different."""

    exact: frozenset[str] = frozenset()
    """Listed labels that would be read as another that is listed, or as no rating."""

    @classmethod
    def keeping_apart(cls, listed: Iterable[str]) -> Self:
        keys = {text: cls().key(text) for text in map(text_of, listed)}
        sharers = Counter(keys.values())
        return cls(frozenset(text for text, key in keys.items() if not key or sharers[key] > 1))

    @cached_property
    def _ambiguous(self) -> set[str]:
        return {Spelling().key(text) for text in self.exact} - {""}

    def key(self, text: str) -> str:
        """ICPSR starts a value label with its code: `(1) Guilty`."""
        key = key_of(_CODE_BEFORE_LABEL.sub("", text))
        if self.exact and (key in self._ambiguous or text_of(text) in self.exact):
            return text_of(text)
        return key


def number_of(key: str) -> float:
    return float(key) if _DECIMAL.fullmatch(key) else np.nan


def without_thousands(text: str) -> str:
    """`1880` for `1,880` or `1.880`."""
    return re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text


def adds_up(parts: Array, total: float) -> bool:
    """Exactly for whole numbers, and to the rounding of one decimal place for others."""
    rounding = 0.05 * (len(parts) + 1) if (parts % 1).any() else 0
    return bool(abs(parts.sum() - total) <= rounding)


def heading_key(name: Any) -> str:
    """What two spellings of one heading share."""
    return re.sub(r"[-_ ]+", " ", text_of(name).casefold()).strip()


def natural_order(text: str) -> list[str | tuple[int, str]]:
    """A key that sorts `r2` before `r10`."""
    parts = re.split(r"0*([0-9]+)", text)
    return [(len(part), part) if place % 2 else part for place, part in enumerate(parts)]
