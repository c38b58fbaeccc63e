"""A block: some consecutive replications of one arm, as they are stored.

Its file is a line of JSON, then the values and any ranges as doubles, then the codes as bytes.
"""

import json
import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from simjury.core.estimates import RANGE_FIELDS, Given
from simjury.core.tables import Array

CODES = ("status", "flags", "choice")
STATUSES = ("ok", "failed", "not_run", "skipped")
OK, FAILED, NOT_RUN, SKIPPED = range(4)
EXACT_WEIGHT = 1e18
"""Enumerated outcomes are tallied as this many replications, so no Monte Carlo error is left."""
_DOUBLE = np.dtype("<f8")


class Remark(NamedTuple):
    """A failure or warning in one block."""

    kind: str
    text: str
    times: int
    first: int | None
    """The first replication with this failure; None for a warning."""


@dataclass(frozen=True)
class Header:
    """Whatever format 1 did not store has a default."""

    names: list[str]
    """The estimands that the estimator returned."""
    shape: tuple[int, ...]
    """Of the values: (fields, estimands, replications)."""
    messages: list[Remark]
    seconds: float
    set_up_seconds: float
    """The part of `seconds` that only an arm's first block takes."""
    transient: bool = False
    """Whether something in it failed because of the machine, and not of a table."""
    given: dict[str, Given] = field(default_factory=dict)
    has_ranges: bool = False

    # Only an arm's first block has the rest, which need no draws.
    asked: list[str] | None = None
    """The estimands that were asked for."""
    limits: list[list[float]] | None = None
    """(`LIMITS`, asked)"""
    exact: list[list[float]] | None = None
    """(`SUMS`, asked), for an estimator whose outcomes are enumerated."""

    def encode(self) -> bytes:
        """Padded, so that the doubles after it are aligned."""
        line = json.dumps(vars(self)).encode()
        return line + b" " * (-(len(line) + 1) % _DOUBLE.itemsize) + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> Self:
        stored = json.loads(line)
        stored["shape"] = tuple(stored["shape"])
        stored["messages"] = [Remark(*parts) for parts in stored["messages"]]
        stored["given"] = {name: Given(much) for name, much in stored.get("given", {}).items()}
        return cls(**stored)

    def by_estimand(self, table: list[list[float]], rows: int, names: list[str]) -> Array:
        """`limits` or `exact` for some estimands. Format 1 lacks the last rows, which are NaN."""
        assert self.asked is not None
        columns = [self.asked.index(name) for name in names]
        values = np.full((rows, len(names)), np.nan)
        values[: len(table)] = np.array(table)[:, columns]
        return values


@dataclass(frozen=True)
class Block:
    header: Header
    values: Array
    """(fields, estimands, replications)"""
    ranges: Array | None
    """(`RANGE_FIELDS`, estimands, replications), if any replication has one."""
    codes: Array
    """(`CODES`, replications), as bytes."""

    def encode(self) -> bytes:
        arrays = [self.values] if self.ranges is None else [self.values, self.ranges]
        doubles = [np.ascontiguousarray(array, _DOUBLE).data for array in arrays]
        return b"".join([self.header.encode(), *doubles, self.codes.data])

    @classmethod
    def decode(cls, content: bytes) -> Self:
        start = content.index(b"\n") + 1
        header = Header.decode(content[:start])
        fields, estimands, replications = header.shape
        range_fields = len(RANGE_FIELDS) if header.has_ranges else 0
        shape = fields + range_fields, estimands, replications
        doubles = np.frombuffer(content, _DOUBLE, math.prod(shape), start).reshape(shape)
        codes = np.frombuffer(content, np.uint8, offset=start + doubles.nbytes)
        ranges = doubles[fields:] if header.has_ranges else None
        return cls(header, doubles[:fields], ranges, codes.reshape(len(CODES), replications))


def message_group(text: str) -> str:
    """Messages that differ only in their numbers are counted together."""
    return re.sub(r"0x[0-9a-f]+|-?\d[\d.]*(e-?\d+)?", "#", text)
