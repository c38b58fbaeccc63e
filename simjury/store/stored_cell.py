"""One cell's stored replications, read back in chunks that do not depend on how they were run."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simjury.core.estimates import FIELDS, Given, most_given, stand_ins
from simjury.core.tables import Array
from simjury.scoring.measures import Chunk, tally
from simjury.store.block_store import Store
from simjury.store.blocks import CODES, FAILED, NOT_RUN, Block


def chunk_size(estimands: int) -> int:
    """Replications to handle at once: few enough to stay in the processor's cache."""
    return 1 << max(16 - estimands.bit_length(), 6)


class Replications(NamedTuple):
    values: Array
    """(fields, estimands, replications)"""
    status: Array
    flags: Array
    choice: Array


class StoredCell:
    def __init__(self, store: Store, key: str, count: int, chunk: int) -> None:
        self.store, self.count, self._held = store, count, list(store.held(key, count))
        self.starts = range(0, count, chunk)
        """Of its chunks."""
        self._stops = [stop for _, stop, *_ in self._held]
        self._last: tuple[str, Block] | None = None
        self.headers: list[dict[str, Any]] = [store.header(name) for *_, name in self._held]
        returned = {name for header in self.headers for name in header["names"]}
        self.first = self.headers[0] if self.headers else {}
        self.names = sorted(returned) or self.first.get("asked", [])
        self._given = most_given(*(header.get("given", {}) for header in self.headers))
        self._fields = max([len(FIELDS), *(header["shape"][0] for header in self.headers)])

    def _block(self, name: str) -> Block:
        if self._last is None or self._last[0] != name:
            self._last = name, self.store.read(name)
        return self._last[1]

    def read(self, start: int) -> Replications:
        """The chunk that begins at `start`."""
        stop = min(start + self.starts.step, self.count)
        size = stop - start
        values = np.full((self._fields, len(self.names), size), np.nan)
        codes = np.zeros((len(CODES), size), np.uint8)
        codes[CODES.index("status")] = NOT_RUN
        for low, high, origin, name in self._held[bisect_right(self._stops, start) :]:
            if low >= stop:
                break
            block, low, high = self._block(name), max(low, start), min(high, stop)
            source, target = slice(low - origin, high - origin), slice(low - start, high - start)
            rows = [self.names.index(estimand) for estimand in block.header["names"]]
            values[: len(block.values), rows, target] = block.values[..., source]
            for estimand, anywhere in self._given.items():
                here = block.header.get("given", {}).get(estimand, Given.NOTHING)
                values[stand_ins(here, anywhere), self.names.index(estimand), target] = np.nan
            codes[:, target] = block.codes[:, source]
        return Replications(values, *codes)

    def _estimates_on(self, names: list[str], start: int) -> Array:
        own = self.read(start).values[0]
        absent = np.full(own.shape[1], np.nan)
        return np.array([own[self.names.index(n)] if n in self.names else absent for n in names])

    def tally(self, truth: dict[str, float], reference: "StoredCell | None" = None) -> Array:
        """The sums behind its measures, for `names`; the exact ones if it has them."""
        if exact := self.first.get("exact"):
            return np.array(exact)[:, [self.first["asked"].index(name) for name in self.names]]

        def chunks() -> Iterator[Chunk]:
            for start in self.starts:
                values, status, *_ = self.read(start)
                others = reference._estimates_on(self.names, start) if reference else None
                run, failed = (
                    int(np.count_nonzero(part)) for part in (status < NOT_RUN, status == FAILED)
                )
                yield Chunk(values, run, failed, others)

        held = list(chunks()) if len(self.starts) == 1 else None
        return tally(lambda: held or chunks(), np.array([truth[name] for name in self.names]))

    def release(self) -> None:
        self._last = None
