"""A folder's blocks, each written whole or not at all."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from simjury.store.blocks import Block
from simjury.store.folders import replacing

_BLOCK_NAME = re.compile(r"(\w+)\.(\d+)-(\d+)\.([0-9a-f]{8})")


class Store:
    """The sound blocks of the wanted cells. A block's name holds its range and its checksum.

    A new run opens it with `retry`, which leaves out the blocks in which the machine failed.
    Those that the run itself adds all count, so nothing is tried twice in one run.
    """

    def __init__(self, folder: Path, keys: set[str], retry: bool = False) -> None:
        self.folder = folder / "blocks"
        self.damaged = 0
        self._ranges: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for path in self.folder.glob("*"):
            found = _BLOCK_NAME.fullmatch(path.name)
            if not found or found[1] not in keys:
                continue
            content = path.read_bytes()
            if zlib.crc32(content) != int(found[4], 16):
                self.damaged += 1
            elif not (retry and Block.decode(content).header.get("transient")):
                self._ranges[found[1]].append((int(found[2]), int(found[3]), path.name))

    def prune(self, spared_keys: Set[str] = frozenset()) -> None:
        """Delete every block that it does not hold, except those of the spared cells."""
        held = {name for ranges in self._ranges.values() for *_, name in ranges}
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
        self._ranges[key].append((start, stop, name))

    def held(self, key: str, count: int) -> Iterator[tuple[int, int, int, str]]:
        """Disjoint ranges below `count`, in order: (start, stop, its origin, its name)."""
        reached = 0
        for start, stop, name in sorted(self._ranges[key]):
            if max(start, reached) < min(stop, count):
                yield max(start, reached), min(stop, count), start, name
                reached = stop

    def lacking(self, key: str, count: int) -> Iterator[tuple[int, int]]:
        reached = 0
        for start, stop, *_ in [*self.held(key, count), (count, count, 0, "")]:
            if reached < start:
                yield reached, start
            reached = stop

    def read(self, name: str) -> Block:
        return Block.decode((self.folder / name).read_bytes())

    def header(self, name: str) -> dict[str, Any]:
        with (self.folder / name).open("rb") as file:
            return json.loads(file.readline())
