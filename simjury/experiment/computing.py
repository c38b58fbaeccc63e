"""Compute one block of replications."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.core.estimates import FIELDS, Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.experiment.preparation import Cell
from simjury.plugins.estimator import Estimator
from simjury.scoring.decomposition import LIMITS, limits
from simjury.scoring.measures import Chunk, tally
from simjury.simulation.draws import draw
from simjury.simulation.guard import Lost, attempt, estimate_safely, guarded, retire_older_child
from simjury.store.blocks import EXACT_WEIGHT, FAILED, OK, Block, message_group


def _messages(result: Estimates, start: int) -> Iterator[list[Any]]:
    """(kind, text, count, first replication)."""
    groups: dict[str, list[Any]] = {}
    for table, reason in sorted(result.failures.items()):
        groups.setdefault(message_group(reason), ["failure", reason, 0, start + table])[2] += 1
    yield from groups.values()
    yield from (["warning", text, count, None] for text, count in result.warnings.most_common(1000))


class _Attempts:
    """`attempt` for the fits beside the replications, noting any failure of the machine."""

    def __init__(self) -> None:
        self.transient = False

    def __call__(self, estimator: Estimator, counts: Counts, names: Sequence[str]) -> Estimates:
        result = attempt(estimator, counts, names)
        self.transient |= bool(result.transient)
        return result


def _with_informed(
    estimator: Estimator, world: World, counts: Counts, result: Estimates, attempts: _Attempts
) -> Array:
    """(fields, estimands, tables), with the informed estimate as a fifth field if there is one."""
    values = result.values
    if result.names and (
        informed := estimator.informed(world.select(estimator.sees(world.layout)))
    ):
        plain = informed.without_intervals()
        extra = attempts(plain, counts, result.names).on(result.names)[:1]
        return np.concatenate([values.swapaxes(1, 2), extra.swapaxes(1, 2)])
    return values.swapaxes(1, 2)


def _exact_sums(
    estimator: Estimator, world: World, names: list[str], attempts: _Attempts
) -> list[Any] | None:
    if (outcomes := estimator.outcomes(world.select(estimator.sees(world.layout)))) is None:
        return None
    counts, chances = outcomes
    values = _with_informed(estimator, world, counts, attempts(estimator, counts, names), attempts)
    weights = EXACT_WEIGHT * chances / chances.sum()
    chunk = Chunk(values, EXACT_WEIGHT, 0, weights=weights)
    return tally(lambda: [chunk], np.array(list(truth(world.joint, names).values()))).tolist()


def _of_the_world(estimator: Estimator, world: World, names: list[str]) -> dict[str, Any]:
    """What needs no draws: the decomposition's limits, and exact tallies where they are wanted."""
    attempts = _Attempts()
    found = {"limits": limits(estimator, world, names, attempts).tolist(), "asked": names}
    try:
        found["exact"] = _exact_sums(estimator, world, names, attempts)
    except InputError as error:
        found["fault"] = f"no exact measures: {error}"
    return found | {"transient": attempts.transient}


def compute(cell: Cell, start: int, stop: int, time_limit: float) -> Block:
    retire_older_child(cell.run)
    began, header = time.perf_counter(), dict[str, Any]()
    if start == 0:
        try:
            header = guarded(
                len(LIMITS) * time_limit, _of_the_world, cell.estimator, cell.world, cell.names
            )
        except Lost as lost:
            header = {"fault": f"no decomposition: {lost}", "transient": True, "asked": cell.names}
    set_up = time.perf_counter() - began
    counts = draw(cell.world, cell.seed, cell.stream, start, stop)
    result = estimate_safely(cell.estimator, counts, cell.names, time_limit)
    attempts = _Attempts()
    values = _with_informed(cell.estimator, cell.world, counts, result, attempts)
    header["transient"] = any([header.get("transient"), result.transient, attempts.transient])
    if len(values) == len(FIELDS) and np.isnan(values[2:]).all():
        values = values[:2]  # no intervals to store
    if fault := header.pop("fault", None):
        result.warnings[fault] += 1
    status = np.full(len(counts), OK, np.uint8)
    status[list(result.failures)] = FAILED
    header["given"] = result.given
    header |= {"names": result.names, "messages": list(_messages(result, start))}
    header |= {"seconds": time.perf_counter() - began, "set_up_seconds": set_up}
    return Block(header, values, np.array([status, result.flags, result.choice]))
