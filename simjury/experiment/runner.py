"""Compute whatever a store lacks, in blocks sized by how long they take."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from simjury.experiment.computing import compute
from simjury.experiment.precision import OF_INTERVALS, replications_wanted
from simjury.experiment.preparation import Arm, Experiment
from simjury.simulation.cluster import WorkerDied
from simjury.simulation.workers import Workers
from simjury.store.block_store import Store
from simjury.store.manifest import ScenarioRecord
from simjury.store.stored_arm import StoredArm, chunk_size

_TASK_SECONDS = 0.5
"""Long beside the cost of sending a task, and little to lose to an interruption."""
_TIMING_SECONDS = 0.03
"""A block that takes this long shows an estimator's pace, and not its overhead."""
_TIMING_GROWTH = 4
_UNTIMED_REPLICATIONS = 64
"""The most in a block whose size of table is new to the estimator, and may be far slower."""
_BLOCK_ESTIMATES = 2**18
_BLOCK_ENTRIES = 2**21
"""These two bound a block's memory: the estimates that it returns, and the numbers behind them."""
_USUAL_STARTS = 32
_DEATHS_IN_A_ROW = 3


class Piece(NamedTuple):
    """Replications of an arm that are yet to be computed."""

    arm: Arm
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Computed(NamedTuple):
    """An encoded block, as a worker sends it back."""

    key: str
    start: int
    stop: int
    content: bytes
    seconds: float
    """For its replications."""
    set_up_seconds: float
    """What an arm's first block takes besides."""


def _largest_block(arm: Arm) -> int:
    if arm.world.layout.is_crowd:  # only its estimates are held
        return max(_BLOCK_ESTIMATES // max(len(arm.names), 8), 1)
    if not arm.world.is_listed:
        return arm.world.batch_size
    # A fitted model holds parameters for each of its starts.
    starts = getattr(arm.estimator, "starts", 1) or _USUAL_STARTS
    entries_each = arm.world.table_size + len(arm.names) * starts
    estimates_each = max(len(arm.names), 8)
    return max(min(_BLOCK_ENTRIES // entries_each, _BLOCK_ESTIMATES // estimates_each), 1)


def _compute_one(piece: Piece, time_limit: float) -> Computed:
    block = compute(*piece, time_limit)
    set_up = block.header.set_up_seconds
    seconds = block.header.seconds - set_up
    return Computed(piece.arm.key, piece.start, piece.stop, block.encode(), seconds, set_up)


def _compute_all(pieces: list[Piece], time_limit: float) -> list[Computed]:
    return [_compute_one(piece, time_limit) for piece in pieces]


def _compute_until_timed(piece: Piece, time_limit: float) -> list[Computed]:
    """The start of a piece, in growing blocks, of which the last shows the estimator's pace."""
    arm, start, stop = piece
    # This pays for compiling and imports. A crowd's first replication brings costly stand-ins.
    warm_up = start + arm.world.layout.is_crowd
    _compute_one(Piece(arm, warm_up, warm_up + 1), time_limit)
    done: list[Computed] = []
    largest = _largest_block(arm)
    size = 1
    while start < stop:
        block = _compute_one(Piece(arm, start, min(start + size, stop)), time_limit)
        done.append(block)
        if block.seconds >= _TIMING_SECONDS or size >= largest:
            break
        start = block.stop
        size = min(_TIMING_GROWTH * size, largest)
    return done


class Pace:
    """How long each estimator takes, as last seen on each size of table."""

    def __init__(self) -> None:
        self._latest: dict[str, float] = {}
        self._on_tables: dict[tuple[str, int], float] = {}
        self._set_up: dict[str, float] = {}

    def observe(self, arm: Arm, block: Computed) -> None:
        rate = block.seconds / (block.stop - block.start)
        self._latest[arm.label] = rate
        self._on_tables[arm.label, arm.world.table_size] = rate
        if block.start == 0:
            quickest = self._set_up.get(arm.label, math.inf)
            self._set_up[arm.label] = min(block.set_up_seconds, quickest)

    def is_known(self, arm: Arm) -> bool:
        """Whether the arm's estimator has been timed in any world."""
        return arm.label in self._latest

    def _rate(self, arm: Arm) -> float:
        return self._on_tables.get((arm.label, arm.world.table_size), self._latest[arm.label])

    def seconds(self, piece: Piece) -> float:
        set_up = self._set_up.get(piece.arm.label, 0) if piece.start == 0 else 0
        return set_up + self._rate(piece.arm) * piece.size

    def block_size(self, arm: Arm) -> int:
        size = min(math.ceil(_TASK_SECONDS / self._rate(arm)), _largest_block(arm))
        if (arm.label, arm.world.table_size) not in self._on_tables:
            return min(size, _UNTIMED_REPLICATIONS)
        return size


class Runner:
    def __init__(
        self,
        experiment: Experiment,
        store: Store,
        workers: Workers,
        progress: Callable[[int, int], None],
    ) -> None:
        self.experiment = experiment
        self.store = store
        self.workers = workers
        self.progress = progress
        self.pace = Pace()
        self.computed = 0
        self._to_do = 0
        self._time_limit = experiment.config.time_limit
        self._arms = {arm.key: arm for each in experiment.scenarios for arm in each.arms.values()}

    def lacking(self, counts: list[int]) -> list[Piece]:
        """What is missing, for so many replications of each scenario. Equal arms count once."""
        wanted: dict[str, int] = {}
        for scenario, count in zip(self.experiment.scenarios, counts, strict=True):
            for arm in scenario.arms.values():
                wanted[arm.key] = max(count, wanted.get(arm.key, 0))
        return [
            Piece(self._arms[key], start, stop)
            for key, count in wanted.items()
            for start, stop in self.store.lacking(key, count)
        ]

    def _keep(self, block: Computed) -> None:
        self.pace.observe(self._arms[block.key], block)
        self.store.add(block.key, block.start, block.stop, block.content)
        self.computed += block.stop - block.start
        self.progress(self.computed, self._to_do)

    def _untimed(self, pieces: list[Piece]) -> list[Piece]:
        """The first piece of each estimator whose pace is not yet known."""
        first: dict[str, Piece] = {}
        for piece in pieces:
            if not self.pace.is_known(piece.arm):
                first.setdefault(piece.arm.label, piece)
        return list(first.values())

    def time_estimators(self, pieces: list[Piece]) -> None:
        """Run each estimator briefly in this process and store nothing, as a dry run needs."""
        for piece in self._untimed(pieces):
            for block in _compute_until_timed(piece, self._time_limit):
                self.pace.observe(piece.arm, block)

    def _block_sized(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Cut only as they are needed, so that each is sized by the latest timings."""
        for arm, start, stop in pieces:
            while start < stop:
                piece = Piece(arm, start, min(start + self.pace.block_size(arm), stop))
                yield piece
                start = piece.stop

    def _tasks(self, pieces: list[Piece]) -> Iterator[list[Piece]]:
        """Small pieces travel together."""
        task: list[Piece] = []
        seconds = 0.0
        estimates = 0
        for piece in self._block_sized(pieces):
            task.append(piece)
            seconds += self.pace.seconds(piece)
            estimates += piece.size * len(piece.arm.names)
            if seconds >= _TASK_SECONDS / 2 or estimates >= _BLOCK_ESTIMATES:
                yield task
                task = []
                seconds = 0.0
                estimates = 0
        if task:
            yield task

    def _work_on(self, pieces: list[Piece]) -> Iterator[list[Computed]]:
        """Time the estimators if any pace is unknown; otherwise compute all the pieces."""
        if untimed := self._untimed(pieces):
            # With no cluster this stays in one process, and compiles once what workers then load.
            timings = [(piece, self._time_limit) for piece in untimed]
            return self.workers.map(_compute_until_timed, timings, seconds=0)
        tasks = ((task, self._time_limit) for task in self._tasks(pieces))
        return self.workers.map(_compute_all, tasks, sum(map(self.pace.seconds, pieces)))

    def complete(self, counts: list[int]) -> None:
        """Bring each scenario up to its count. Tasks lost with a worker are sent again."""
        pieces = self.lacking(counts)
        self._to_do = self.computed + sum(piece.size for piece in pieces)
        deaths = 0
        while pieces:
            try:
                for done in self._work_on(pieces):
                    for block in done:
                        self._keep(block)
                    deaths = 0
            except WorkerDied as death:
                deaths += 1
                if deaths >= _DEATHS_IN_A_ROW:
                    reason = f"workers keep dying, perhaps for lack of memory: {death}"
                    raise OSError(reason) from None
            pieces = self.lacking(counts)

    def next_count(self, scenario: ScenarioRecord) -> int:
        """The most that any of its estimators wants, which is its own count if it has enough."""
        rule = self.experiment.config.replications
        count = scenario.replications
        if rule.target_mcse is None or count >= rule.most:
            return count
        chunk = chunk_size(len(self.experiment.estimands))
        wanted = count
        for key in scenario.arms.values():
            if rule.measure in OF_INTERVALS and self._arms[key].estimator.interval == "none":
                continue
            arm = StoredArm(self.store, key, count, chunk)
            own = replications_wanted(arm, scenario.truth, rule.measure, rule.target_mcse)
            wanted = max(wanted, own)
        return min(wanted, rule.most)
