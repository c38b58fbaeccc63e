"""Compute whatever a store lacks, in blocks sized by how long they take."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simjury.scoring.measures import measures
from simjury.study.blocks import compute
from simjury.study.experiment import Cell, Experiment
from simjury.study.store import Store
from simjury.study.stored_cell import StoredCell, chunk_size
from simjury.study.workers import WorkerDied, Workers

_TASK_SECONDS = 0.5
_BLOCK_ESTIMATES = 2**18
_BLOCK_ENTRIES = 2**21
_DEATHS_IN_A_ROW = 3
Piece = tuple[Cell, int, int]


def _compute_all(pieces: list[Piece], time_limit: float) -> list[tuple[Any, ...]]:
    done = []
    for cell, start, stop in pieces:
        block = compute(cell, start, stop, time_limit)
        timing = block.header["seconds"], block.header["set_up_seconds"]
        done.append((cell.key, start, stop, block.encode(), *timing))
    return done


@dataclass
class Pace:
    """How long each estimator takes, as last seen on each shape of table."""

    each: dict[Any, float] = field(default_factory=dict)
    set_up: dict[str, float] = field(default_factory=dict)

    def observe(self, cell: Cell, start: int, stop: int, seconds: float, set_up: float) -> None:
        rate = (seconds - set_up) / (stop - start)
        self.each[cell.label] = self.each[cell.label, cell.world.table_size] = rate
        if start == 0:
            self.set_up[cell.label] = min(set_up, self.set_up.get(cell.label, math.inf))

    def rate(self, cell: Cell) -> float:
        return self.each.get((cell.label, cell.world.table_size), self.each[cell.label])

    def seconds(self, cell: Cell, start: int, stop: int) -> float:
        return self.rate(cell) * (stop - start) + self.set_up.get(cell.label, 0) * (start == 0)


def _largest_block(cell: Cell) -> int:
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

    def _keep(self, done: list[tuple[Any, ...]], store: bool = True) -> None:
        for key, start, stop, content, *timing in done:
            self.pace.observe(self._cells[key], start, stop, *timing)
            if store:
                self.store.add(key, start, stop, content)
                self.computed += stop - start
                self.progress(self.computed, self._to_do)

    def time_estimators(self, pieces: list[Piece], store: bool = True) -> None:
        """Run each estimator briefly here, which also compiles once what workers then load."""
        limit = self.experiment.config.time_limit
        for cell, start, stop in pieces:
            if cell.label in self.pace.each:
                continue
            self._keep(_compute_all([(cell, start, start + 1)], limit), store=False)
            size, quick = 1, True
            while start < stop and quick:
                end = min(start + size, stop)
                self._keep(_compute_all([(cell, start, end)], limit), store)
                seconds = self.pace.rate(cell) * (end - start)
                quick = seconds < 0.03 and size < _largest_block(cell)
                start, size = end, min(4 * size, _largest_block(cell))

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

    def complete(self, counts: list[int]) -> None:
        """Bring each scenario up to its count. Tasks lost with a worker are sent again."""
        pieces, deaths = self.lacking(counts), 0
        self._to_do = self.computed + sum(stop - start for _, start, stop in pieces)
        self.time_estimators(pieces)
        while pieces := self.lacking(counts):
            seconds = sum(self.pace.seconds(*piece) for piece in pieces)
            try:
                for done in self.workers.map(_compute_all, self._tasks(pieces), seconds):
                    self._keep(done)
                    deaths = 0
            except WorkerDied as death:
                deaths += 1
                if deaths >= _DEATHS_IN_A_ROW:
                    raise OSError(
                        f"workers keep dying, perhaps for lack of memory: {death}"
                    ) from None

    def next_counts(self, records: list[dict[str, Any]], settled: set[int]) -> list[int]:
        """More replications for scenarios that are short of the target precision."""
        rule, counts = self.experiment.config.replications, []
        chunk = chunk_size(len(self.experiment.estimands))
        for number, record in enumerate(records):
            count = record["replications"]
            if number not in settled and count < rule.most and rule.target_mcse:
                cells = [
                    StoredCell(self.store, key, count, chunk) for key in record["cells"].values()
                ]
                found = [
                    measures(cell.tally(record["truth"]))[rule.measure]
                    for cell in cells
                    if cell.names
                ]
                worst = max((np.nan_to_num(each.mcse).max() for each in found), default=0)
                if worst > rule.target_mcse or (count == 1 and found):
                    needed = 1.02 * count * (worst / rule.target_mcse) ** 2
                    count = min(math.ceil(min(max(needed, 1.05 * count), 8 * count)), rule.most)
            if count == record["replications"]:
                settled.add(number)
            counts.append(count)
        return counts
