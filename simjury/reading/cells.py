"""What one cell says: its text, the label that it spells, or its number."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from simjury.core.tables import Array

_NO_RATING = {"", "na", "n/a", "nan", "null", "."}
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u200b\ufeff]")
_DECIMAL = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?")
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
