"""A folder's blocks, each written whole or not at all."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simjury.study.blocks import Block
from simjury.study.folders import replacing

_BLOCK_NAME = re.compile(r"(\w+)\.(\d+)-(\d+)\.([0-9a-f]{8})")


class Store:
    """The sound blocks of the wanted cells. A block's name holds its range and its checksum."""

    def __init__(self, folder: Path, keys: set[str]) -> None:
        self.folder, self.damaged = folder / "blocks", 0
        self._ranges: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for path in self.folder.glob("*"):
            found = _BLOCK_NAME.fullmatch(path.name)
            if found and found[1] in keys:
                if zlib.crc32(path.read_bytes()) == int(found[4], 16):
                    self._ranges[found[1]].append((int(found[2]), int(found[3]), path.name))
                else:
                    self.damaged += 1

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
