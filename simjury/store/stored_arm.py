"""One arm's stored replications, read back in chunks that do not depend on how they were run."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simjury.core.estimates import FIELDS, RANGE_FIELDS, Given, most_given, stand_ins
from simjury.core.tables import Array
from simjury.scoring.decomposition import LIMITS
from simjury.scoring.measures import SUMS, Chunk, tally
from simjury.store.block_store import Store
from simjury.store.blocks import CODES, FAILED, NOT_RUN, Block


def chunk_size(estimands: int) -> int:
    """Replications to handle at once: few enough to stay in the processor's cache."""
    return 1 << max(16 - estimands.bit_length(), 6)


class Replications(NamedTuple):
    values: Array
    """(fields, estimands, replications)"""
    ranges: Array | None
    """Likewise, if the arm has any."""
    status: Array
    flags: Array
    choice: Array


class StoredArm:
    """The first `count` replications of the arm with this key, whether they were run or not."""

    def __init__(self, store: Store, key: str, count: int, chunk: int) -> None:
        self.store = store
        self.count = count
        self.starts = range(0, count, chunk)
        """Of its chunks."""
        self._held = list(store.held(key, count))
        self._stops = [held.stop for held in self._held]
        self._last_read: tuple[str, Block] | None = None

        self.headers = [store.header(held.name) for held in self._held]
        self._first = self.headers[0] if self.headers else None
        returned = {name for header in self.headers for name in header.names}
        asked = self._first.asked if self._first else None
        self.names = sorted(returned) or asked or []
        self.has_ranges = any(header.has_ranges for header in self.headers)
        self._given = most_given(*(header.given for header in self.headers))
        self._fields = max([len(FIELDS), *(header.shape[0] for header in self.headers)])

    def _block(self, name: str) -> Block:
        if self._last_read is None or self._last_read[0] != name:
            self._last_read = name, self.store.read(name)
        return self._last_read[1]

    def release(self) -> None:
        """Free the memory of the block that was read last."""
        self._last_read = None

    def _not_run(self, size: int) -> Replications:
        shape = len(self.names), size
        return Replications(
            values=np.full((self._fields, *shape), np.nan),
            ranges=np.full((len(RANGE_FIELDS), *shape), np.nan) if self.has_ranges else None,
            status=np.full(size, NOT_RUN, np.uint8),
            flags=np.zeros(size, np.uint8),
            choice=np.zeros(size, np.uint8),
        )

    def _copy(self, block: Block, source: slice, chunk: Replications, target: slice) -> None:
        rows = [self.names.index(estimand) for estimand in block.header.names]
        chunk.values[: len(block.values), rows, target] = block.values[..., source]
        for estimand, anywhere in self._given.items():
            here = block.header.given.get(estimand, Given.NOTHING)
            chunk.values[stand_ins(here, anywhere), self.names.index(estimand), target] = np.nan
        if block.ranges is not None and chunk.ranges is not None:
            chunk.ranges[:, rows, target] = block.ranges[..., source]
        for name, codes in zip(CODES, block.codes, strict=True):
            getattr(chunk, name)[target] = codes[source]

    def read(self, start: int) -> Replications:
        """The chunk that begins at `start`."""
        stop = min(start + self.starts.step, self.count)
        chunk = self._not_run(stop - start)
        for held in self._held[bisect_right(self._stops, start) :]:
            if held.start >= stop:
                break
            low = max(held.start, start)
            high = min(held.stop, stop)
            source = slice(low - held.origin, high - held.origin)
            self._copy(self._block(held.name), source, chunk, slice(low - start, high - start))
        return chunk

    def _estimates_on(self, names: list[str], start: int) -> Array:
        own = self.read(start).values[0]
        absent = np.full(own.shape[1], np.nan)
        return np.array([own[self.names.index(n)] if n in self.names else absent for n in names])

    def _chunks(self, reference: "StoredArm | None") -> Iterator[Chunk]:
        for start in self.starts:
            part = self.read(start)
            yield Chunk(
                part.values,
                run=int(np.count_nonzero(part.status < NOT_RUN)),
                failed=int(np.count_nonzero(part.status == FAILED)),
                reference=reference._estimates_on(self.names, start) if reference else None,
                ranges=part.ranges,
            )

    def tally(self, truth: dict[str, float], reference: "StoredArm | None" = None) -> Array:
        """The sums behind its measures, for `names`; the exact ones if it has them."""
        if self._first and self._first.exact:
            return self._first.by_estimand(self._first.exact, len(SUMS), self.names)
        true_values = np.array([truth[name] for name in self.names])
        if len(self.starts) == 1:
            only = list(self._chunks(reference))  # read once for both of the tally's passes
            return tally(lambda: only, true_values)
        return tally(lambda: self._chunks(reference), true_values)

    def limits(self) -> Array | None:
        """What it returns on endless data: `LIMITS` for `names`."""
        if self._first and self._first.limits:
            return self._first.by_estimand(self._first.limits, len(LIMITS), self.names)
        return None
