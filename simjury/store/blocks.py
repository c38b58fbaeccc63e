"""A block: some consecutive replications of one estimator in one world, as they are stored."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from simjury.core.tables import Array

CODES = ("status", "flags", "choice")
STATUSES = ("ok", "failed", "not_run", "skipped")
OK, FAILED, NOT_RUN, SKIPPED = range(4)
EXACT_WEIGHT = 1e18
"""Enumerated outcomes are tallied as this many replications, so no Monte Carlo error is left."""


@dataclass(frozen=True)
class Block:
    header: dict[str, Any]
    """`names`, `seconds` and `messages`; in a cell's first block also `limits` and `exact`.

    `transient` says that something in it failed because of the machine, and not of a table.
    """
    values: Array
    """(fields, estimands, replications)"""
    codes: Array
    """(`CODES`, replications), as bytes."""

    def encode(self) -> bytes:
        header = json.dumps(self.header | {"shape": self.values.shape}).encode()
        header += b" " * (-(len(header) + 1) % 8) + b"\n"
        return b"".join([header, np.ascontiguousarray(self.values, "<f8").data, self.codes.data])

    @classmethod
    def decode(cls, content: bytes) -> "Block":
        start = content.index(b"\n") + 1
        header = json.loads(content[:start])
        shape = header["shape"]
        values = np.frombuffer(content, "<f8", shape[0] * shape[1] * shape[2], start).reshape(shape)
        codes = np.frombuffer(content, np.uint8, offset=start + values.nbytes)
        return cls(header, values, codes.reshape(len(CODES), -1))


def message_group(text: str) -> str:
    """Messages that differ only in their numbers are counted together."""
    return re.sub(r"0x[0-9a-f]+|-?\d[\d.]*(e-?\d+)?", "#", text)
