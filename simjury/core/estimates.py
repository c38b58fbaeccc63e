"""What an estimator returns for a batch of tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np

from simjury.core.tables import Array, Mask

FIELDS = ("estimate", "se", "lower", "upper")
RANGE_FIELDS = ("range_low", "range_high")
MACHINE_ERRORS = (ImportError, MemoryError, OSError)
"""Exceptions that say something about the machine, and nothing about the table."""


class Flag(IntFlag):
    """Reasons to read a fit with care."""

    NOT_IDENTIFIED = 1
    SECOND_MAXIMUM = 2
    BOUNDARY = 4
    WEAKLY_IDENTIFIED = 8
    WORSE_THAN_CHANCE = 16
    RESIDUAL_DEPENDENCE = 32


FLAG_NAMES = [str(flag.name).lower() for flag in Flag]


class Given(IntEnum):
    """How much of an estimand's uncertainty a plug-in gives itself. simjury adds the rest."""

    NOTHING = 0
    SE = 1
    INTERVAL = 2


def most_given(*records: Mapping[str, Given]) -> dict[str, Given]:
    """For each estimand, the most that the plug-in gave in any of several batches."""
    most: dict[str, Given] = {}
    for record in records:
        for name, given in record.items():
            most[name] = Given(max(given, most.get(name, Given.NOTHING)))
    return most


def stand_ins(here: Given, anywhere: Given) -> slice:
    """The `FIELDS` that simjury added to a batch, in place of what the plug-in gives elsewhere.

    They must be dropped, or the plug-in would be scored on figures that are not its own.
    """
    if here >= anywhere:
        return slice(0)
    first = "se" if here == Given.NOTHING else "lower"
    return slice(FIELDS.index(first), len(FIELDS))


@dataclass(eq=False)
class Estimates:
    """`values` is shaped (FIELDS, tables, estimands); each field is also an attribute.

    An estimate is NaN where the table does not identify it, and everything is NaN for a table in
    `failures`, which gives the reason.
    """

    names: list[str]
    values: Array
    flags: Array
    choice: Array
    """For an estimator that picks among models: which it picked, counting from 1."""
    failures: dict[int, str] = field(default_factory=dict)
    transient: set[int] = field(default_factory=set)
    """The failures that depend on the machine and not on the table, so another try may succeed."""
    warnings: Counter[str] = field(default_factory=Counter)
    given: dict[str, Given] = field(default_factory=dict)
    """The estimands whose s.e. or interval is the plug-in's own, and so is never filled in."""
    ranges: Array | None = None
    """The lowest and highest equally good values, where not identified: (2, tables, estimands)."""
    fit: Any = None
    """Whatever the estimator needs to add intervals or notes. It is never stored."""
    posterior: Any = None
    """Likewise, for estimators that sample."""

    @classmethod
    def empty(cls, names: Sequence[str], tables: int) -> Estimates:
        values = np.full((len(FIELDS), len(names), tables), np.nan).swapaxes(1, 2)
        return cls(list(names), values, *np.zeros((2, tables), np.uint8))

    @classmethod
    def failed(cls, tables: int, reason: str, *, transient: bool = False) -> Estimates:
        result = cls.empty([], tables)
        result.failures = dict.fromkeys(range(tables), reason)
        if transient:
            result.transient = set(result.failures)
        return result

    @classmethod
    def joined(cls, parts: Sequence[Estimates]) -> Estimates:
        """One batch after another, on the union of their estimands."""
        if len(parts) == 1:
            return parts[0]
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        whole = cls.empty(names, sum(map(len, parts)))
        whole.given = most_given(*(part.given for part in parts))
        start = 0
        for part in parts:
            whole.put(np.arange(start, start + len(part)), part)
            start += len(part)
        return whole

    def put(self, tables: Array, part: Estimates) -> None:
        """Take the results of some of the tables from a batch of just those."""
        self.values[:, tables] = part.on(self.names)
        for name, given in self.given.items():
            if (here := part.given.get(name, Given.NOTHING)) < given:
                self.values[stand_ins(here, given), tables, self.names.index(name)] = np.nan
        self.flags[tables] = part.flags
        self.choice[tables] = part.choice
        if self.ranges is None and part.ranges is not None:
            self.ranges = self.ranges_on(self.names)
        if self.ranges is not None:
            self.ranges[:, tables] = part.ranges_on(self.names)
        self.failures.update({int(tables[k]): why for k, why in part.failures.items()})
        self.transient.update(int(tables[k]) for k in part.transient)
        self.warnings.update(part.warnings)

    def __len__(self) -> int:
        return len(self.flags)

    @property
    def estimate(self) -> Array:
        return self.values[0]

    @property
    def se(self) -> Array:
        return self.values[1]

    @property
    def lower(self) -> Array:
        return self.values[2]

    @property
    def upper(self) -> Array:
        return self.values[3]

    def on(self, names: Sequence[str]) -> Array:
        """`values` for these estimands, NaN for any that is absent."""
        if list(names) == self.names:
            return self.values
        return self._rearranged(self.values, names)

    def ranges_on(self, names: Sequence[str]) -> Array:
        """`ranges` for these estimands, NaN wherever there is none or the table failed."""
        if self.ranges is None:
            return np.full((len(RANGE_FIELDS), len(self), len(names)), np.nan)
        ranges = self._rearranged(self.ranges, names)
        ranges[:, list(self.failures)] = np.nan
        return ranges

    def _rearranged(self, fields: Array, names: Sequence[str]) -> Array:
        """A copy of (fields, tables, its own estimands), with a column for each of `names`."""
        arranged = np.full((len(fields), len(names), len(self)), np.nan).swapaxes(1, 2)
        own = {name: column for column, name in enumerate(self.names)}
        held = [column for column, name in enumerate(names) if name in own]
        arranged[..., held] = fields[..., [own[names[column]] for column in held]]
        return arranged

    def uncertainty_given(self) -> dict[str, Given]:
        """What the result of `point` holds, or declares in `given`, beyond its estimates."""
        held = {}
        for column, name in enumerate(self.names):
            if not np.isnan(self.values[2:, :, column]).all():
                held[name] = Given.INTERVAL
            elif not np.isnan(self.se[:, column]).all():
                held[name] = Given.SE
        return most_given(held, self.given)

    def fail(self, tables: Mask, reason: str) -> None:
        """Mark the tables that a mask picks as failed. A table keeps its first reason."""
        self.failures = dict.fromkeys(np.flatnonzero(tables).tolist(), reason) | self.failures
        self.values[:, tables] = np.nan
        self.flags[tables] = 0

    def flag(self, tables: Mask, flag: Flag) -> None:
        self.flags[tables] |= np.uint8(flag)
