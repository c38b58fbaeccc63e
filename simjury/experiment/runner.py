"""Compute whatever a store lacks, in blocks sized by how long they take."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simjury.experiment.computing import compute
from simjury.experiment.precision import OF_INTERVALS, replications_wanted
from simjury.experiment.preparation import Cell, Experiment
from simjury.simulation.cluster import WorkerDied
from simjury.simulation.workers import Workers
from simjury.store.block_store import Store
from simjury.store.stored_cell import StoredCell, chunk_size

_TASK_SECONDS = 0.5
_TIMING_SECONDS = 0.03
"""A block that takes this long shows an estimator's pace, and not its overhead."""
_BLOCK_ESTIMATES = 2**18
_BLOCK_ENTRIES = 2**21
_DEATHS_IN_A_ROW = 3
Piece = tuple[Cell, int, int]


class Computed(NamedTuple):
    """An encoded block, as a worker sends it back."""

    key: str
    start: int
    stop: int
    content: bytes
    seconds: float
    set_up_seconds: float
    """The part of `seconds` that only a cell's first block takes."""


def _compute_one(cell: Cell, start: int, stop: int, time_limit: float) -> Computed:
    block = compute(cell, start, stop, time_limit)
    timing = block.header["seconds"], block.header["set_up_seconds"]
    return Computed(cell.key, start, stop, block.encode(), *timing)


def _compute_all(pieces: list[Piece], time_limit: float) -> list[Computed]:
    return [_compute_one(*piece, time_limit) for piece in pieces]


def _compute_until_timed(piece: Piece, time_limit: float) -> list[Computed]:
    """The start of a piece, in growing blocks, of which the last shows the estimator's pace."""
    cell, start, stop = piece
    _compute_one(cell, start, start + 1, time_limit)  # pays for compiling and imports
    done: list[Computed] = []
    largest = _largest_block(cell)
    size = 1
    while start < stop:
        block = _compute_one(cell, start, min(start + size, stop), time_limit)
        done.append(block)
        if block.seconds - block.set_up_seconds >= _TIMING_SECONDS or size >= largest:
            break
        start = block.stop
        size = min(4 * size, largest)
    return done


@dataclass
class Pace:
    """How long each estimator takes, as last seen on each shape of table."""

    each: dict[Any, float] = field(default_factory=dict)
    set_up: dict[str, float] = field(default_factory=dict)

    def observe(self, cell: Cell, block: Computed) -> None:
        rate = (block.seconds - block.set_up_seconds) / (block.stop - block.start)
        self.each[cell.label] = self.each[cell.label, cell.world.table_size] = rate
        if block.start == 0:
            quickest = self.set_up.get(cell.label, math.inf)
            self.set_up[cell.label] = min(block.set_up_seconds, quickest)

    def rate(self, cell: Cell) -> float:
        return self.each.get((cell.label, cell.world.table_size), self.each[cell.label])

    def seconds(self, cell: Cell, start: int, stop: int) -> float:
        return self.rate(cell) * (stop - start) + self.set_up.get(cell.label, 0) * (start == 0)


def _largest_block(cell: Cell) -> int:
    if not cell.world.is_listed:
        return cell.world.batch_size
    # A fitted model holds parameters for each of its starts.
    width = cell.world.table_size + len(cell.names) * (getattr(cell.estimator, "starts", 1) or 32)
    return min(max(_BLOCK_ENTRIES // width, 1), _BLOCK_ESTIMATES // max(len(cell.names), 8))


class Runner:
    def __init__(
        self,
        experiment: Experiment,
        store: Store,
        workers: Workers,
        progress: Callable[[int, int], None],
    ) -> None:
        self.experiment, self.store = experiment, store
        self.workers, self.progress = workers, progress
        self.pace, self.computed = Pace(), 0
        self._cells = {cell.key: cell for s in experiment.scenarios for cell in s.cells.values()}
        self._to_do = 0

    def lacking(self, counts: list[int]) -> list[Piece]:
        """What is missing, for so many replications of each scenario. Equal cells count once."""
        wanted: dict[str, int] = {}
        for scenario, count in zip(self.experiment.scenarios, counts, strict=True):
            for cell in scenario.cells.values():
                wanted[cell.key] = max(count, wanted.get(cell.key, 0))
        return [
            (self._cells[key], *gap)
            for key, n in wanted.items()
            for gap in self.store.lacking(key, n)
        ]

    def _keep(self, done: list[Computed], store: bool = True) -> None:
        for block in done:
            self.pace.observe(self._cells[block.key], block)
            if store:
                self.store.add(block.key, block.start, block.stop, block.content)
                self.computed += block.stop - block.start
                self.progress(self.computed, self._to_do)

    def _timing_tasks(self, pieces: list[Piece]) -> list[tuple[Piece, float]]:
        """The first piece of each estimator whose pace is not yet known."""
        first: dict[str, Piece] = {}
        for cell, start, stop in pieces:
            if cell.label not in self.pace.each:
                first.setdefault(cell.label, (cell, start, stop))
        return [(piece, self.experiment.config.time_limit) for piece in first.values()]

    def time_estimators(self, pieces: list[Piece], store: bool = True) -> None:
        """Run each estimator briefly in this process, so that a dry run needs no cluster."""
        for task in self._timing_tasks(pieces):
            self._keep(_compute_until_timed(*task), store)

    def _tasks(self, pieces: list[Piece]) -> Iterator[tuple[list[Piece], float]]:
        task: list[Piece] = []
        seconds = entries = 0.0
        limit = self.experiment.config.time_limit
        for cell, start, stop in pieces:
            while start < stop:
                size = min(math.ceil(_TASK_SECONDS / self.pace.rate(cell)), _largest_block(cell))
                if (cell.label, cell.world.table_size) not in self.pace.each:
                    size = min(size, 64)
                piece = cell, start, min(start + size, stop)
                task.append(piece)
                seconds += self.pace.seconds(*piece)
                entries += (piece[2] - start) * len(cell.names)
                start = piece[2]
                if seconds >= _TASK_SECONDS / 2 or entries >= _BLOCK_ESTIMATES:
                    yield task, limit
                    task, seconds, entries = [], 0, 0
        if task:
            yield task, limit

    def _work_on(self, pieces: list[Piece]) -> Iterator[list[Computed]]:
        """Time the estimators if any pace is unknown; otherwise compute all the pieces."""
        if timing_tasks := self._timing_tasks(pieces):
            # With no cluster this stays in one process, and compiles once what workers then load.
            return self.workers.map(_compute_until_timed, timing_tasks, seconds=0)
        seconds = sum(self.pace.seconds(*piece) for piece in pieces)
        return self.workers.map(_compute_all, self._tasks(pieces), seconds)

    def complete(self, counts: list[int]) -> None:
        """Bring each scenario up to its count. Tasks lost with a worker are sent again."""
        pieces = self.lacking(counts)
        self._to_do = self.computed + sum(stop - start for _, start, stop in pieces)
        deaths = 0
        while pieces:
            try:
                for done in self._work_on(pieces):
                    self._keep(done)
                    deaths = 0
            except WorkerDied as death:
                deaths += 1
                if deaths >= _DEATHS_IN_A_ROW:
                    raise OSError(
                        f"workers keep dying, perhaps for lack of memory: {death}"
                    ) from None
            pieces = self.lacking(counts)

    def _next_count(self, record: dict[str, Any]) -> int:
        """Of one scenario: the most that any of its estimators wants."""
        rule = self.experiment.config.replications
        count = wanted = record["replications"]
        if rule.target_mcse is None or count >= rule.most:
            return count
        chunk = chunk_size(len(self.experiment.estimands))
        for key in record["cells"].values():
            if rule.measure in OF_INTERVALS and self._cells[key].estimator.interval == "none":
                continue
            cell = StoredCell(self.store, key, count, chunk)
            own = replications_wanted(cell, record["truth"], rule.measure, rule.target_mcse)
            wanted = max(wanted, own)
        return min(wanted, rule.most)

    def next_counts(self, records: list[dict[str, Any]], settled: set[int]) -> list[int]:
        """More replications for scenarios that are short of the target precision."""
        counts = []
        for number, record in enumerate(records):
            count = record["replications"] if number in settled else self._next_count(record)
            if count == record["replications"]:
                settled.add(number)
            counts.append(count)
        return counts
