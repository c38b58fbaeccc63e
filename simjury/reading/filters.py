"""`--where`: which rows to use."""

import re
from collections.abc import Sequence

import numpy as np

from simjury.core.errors import InputError, suggest
from simjury.core.tables import Array
from simjury.reading.cells import text_of
from simjury.reading.columns import RANGE, Column, find

_CONDITION = re.compile(r"(.+?)(!?=)(.*)", re.DOTALL)


def _holding(column: Column, value: str) -> Array:
    """The cells that read just so. If none do, the value may be a range, or a label's code."""
    typed = text_of(value).casefold()
    as_typed = np.array([text.casefold() == typed for text in column.texts])[column.codes]
    if as_typed.any() or not (column.value_labels or RANGE.fullmatch(typed)):
        return as_typed
    return column.holds(column.matching([value]))


def _parts(condition: str) -> tuple[str, str, str]:
    if not (found := _CONDITION.fullmatch(condition)):
        raise InputError(f"write --where as COLUMN=VALUE or COLUMN!=VALUE, not {condition!r}")
    return found[1].strip(), found[2], found[3]


def filtered_columns(conditions: Sequence[str]) -> list[str]:
    return [_parts(condition)[0] for condition in conditions]


def filtered(columns: list[Column], conditions: Sequence[str]) -> list[Column]:
    """The rows that meet every condition."""
    kept = np.ones(len(columns[0]), bool)
    for name, sign, values in map(_parts, conditions):
        column = find(columns, name)
        meets = np.zeros_like(kept)
        whole = _holding(column, values)  # a value may itself hold a comma
        for value in [values] if whole.any() else values.split(","):
            if not (holds := _holding(column, value)).any():
                advice = suggest(value, filter(None, column.texts[:1000]))
                raise InputError(f"no row has {name}={value}; {advice}")
            meets |= holds
        kept &= meets if sign == "=" else ~meets
    if not kept.any():
        raise InputError(f"no row has {' and '.join(conditions)}")
    return [column.take(np.flatnonzero(kept)) for column in columns]
