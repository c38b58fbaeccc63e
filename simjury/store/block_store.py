"""A folder's blocks, each written whole or not at all."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from simjury.store.blocks import Block, Header
from simjury.store.folders import replacing

_BLOCK_NAME = re.compile(r"(\w+)\.(\d+)-(\d+)\.([0-9a-f]{8})")


class Held(NamedTuple):
    """The replications that are taken from one block."""

    start: int
    stop: int
    origin: int
    """The block's own first replication."""
    name: str


class Store:
    """The sound blocks of the wanted arms. A block's name holds its span and its checksum.

    A new run opens it with `retry`, which leaves out the blocks in which the machine failed.
    Those that the run itself adds all count, so nothing is tried twice in one run.
    """

    def __init__(self, folder: Path, keys: set[str], retry: bool = False) -> None:
        self.folder = folder / "blocks"
        self.damaged = 0
        self._spans: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for path in self.folder.glob("*"):
            found = _BLOCK_NAME.fullmatch(path.name)
            if not found or found[1] not in keys:
                continue
            content = path.read_bytes()
            if zlib.crc32(content) != int(found[4], 16):
                self.damaged += 1
            elif not (retry and Block.decode(content).header.transient):
                self._spans[found[1]].append((int(found[2]), int(found[3]), path.name))

    def prune(self, spared_keys: Set[str] = frozenset()) -> None:
        """Delete every block that it does not hold, except those of the spared arms."""
        held = {name for spans in self._spans.values() for *_, name in spans}
        for path in list(self.folder.glob("*")):
            # A killed run can leave a block under its temporary name.
            found = _BLOCK_NAME.fullmatch(path.name.removeprefix(".").removesuffix(".part"))
            if found and path.name not in held and found[1] not in spared_keys:
                path.unlink()

    def add(self, key: str, start: int, stop: int, content: bytes) -> None:
        name = f"{key}.{start}-{stop}.{zlib.crc32(content):08x}"
        self.folder.mkdir(exist_ok=True)
        with replacing(self.folder / name) as temporary:
            temporary.write_bytes(content)
        self._spans[key].append((start, stop, name))

    def held(self, key: str, count: int) -> Iterator[Held]:
        """An arm's replications below `count`, in order, and each only once."""
        reached = 0
        for origin, end, name in sorted(self._spans[key]):
            start = max(origin, reached)
            stop = min(end, count)
            if start < stop:
                yield Held(start, stop, origin, name)
                reached = stop

    def lacking(self, key: str, count: int) -> Iterator[tuple[int, int]]:
        """The start and stop of each gap in an arm's first `count` replications."""
        reached = 0
        for held in self.held(key, count):
            if reached < held.start:
                yield reached, held.start
            reached = held.stop
        if reached < count:
            yield reached, count

    def read(self, name: str) -> Block:
        return Block.decode((self.folder / name).read_bytes())

    def header(self, name: str) -> Header:
        with (self.folder / name).open("rb") as file:
            return Header.decode(file.readline())
