"""Compute one block of replications."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.crowd_world import CrowdWorld
from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.core.estimates import FIELDS, Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.experiment.crowd_replications import estimate_crowds
from simjury.experiment.preparation import Arm
from simjury.plugins.estimator import Estimator
from simjury.scoring.decomposition import limits
from simjury.scoring.measures import Chunk, tally
from simjury.simulation.draws import crowds, draw
from simjury.simulation.guard import Lost, attempt, estimate_safely, guarded, retire_older_child
from simjury.store.blocks import EXACT_WEIGHT, FAILED, OK, Block, Header, Remark, message_group

_MOST_WARNINGS = 1000
_FITS_WITHOUT_DRAWS = 5
"""The decomposition and the exact tallies get the time of this many replications."""


def _remarks(result: Estimates, start: int) -> list[Remark]:
    failures: dict[str, Remark] = {}
    for table, reason in sorted(result.failures.items()):
        group = message_group(reason)
        so_far = failures.get(group) or Remark("failure", reason, 0, start + table)
        failures[group] = so_far._replace(times=so_far.times + 1)
    warnings = result.warnings.most_common(_MOST_WARNINGS)
    return [*failures.values(), *(Remark("warning", text, times, None) for text, times in warnings)]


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
    values = result.values.swapaxes(1, 2)
    if not result.names:
        return values
    informed = estimator.informed(world.select(estimator.sees(world.layout)))
    if informed is None:
        return values
    extra = attempts(informed.without_intervals(), counts, result.names).on(result.names)[:1]
    return np.concatenate([values, extra.swapaxes(1, 2)])


def _ranges(result: Estimates) -> Array | None:
    """(ends, estimands, tables), if there is any range."""
    if result.ranges is None:
        return None
    ranges = result.ranges_on(result.names)
    return None if np.isnan(ranges).all() else ranges.swapaxes(1, 2)


def _exact_sums(
    estimator: Estimator, world: World, names: list[str], attempts: _Attempts
) -> list[list[float]] | None:
    if isinstance(world, CrowdWorld):
        return None
    outcomes = estimator.outcomes(world.select(estimator.sees(world.layout)))
    if outcomes is None:
        return None
    counts, chances = outcomes
    result = attempts(estimator, counts, names)
    chunk = Chunk(
        _with_informed(estimator, world, counts, result, attempts),
        run=EXACT_WEIGHT,
        failed=0,
        weights=EXACT_WEIGHT * chances / chances.sum(),
        ranges=_ranges(result),
    )
    return tally(lambda: [chunk], np.array(list(truth(world.joint, names).values()))).tolist()


@dataclass(frozen=True)
class _WithoutDraws:
    """What an arm's first block holds besides its replications. `Header` says what each is."""

    limits: list[list[float]] | None = None
    exact: list[list[float]] | None = None
    transient: bool = False
    fault: str | None = None
    """Why something is missing."""


def _without_draws(estimator: Estimator, world: World, names: list[str]) -> _WithoutDraws:
    attempts = _Attempts()
    found = _WithoutDraws(limits(estimator, world, names, attempts).tolist())
    try:
        found = replace(found, exact=_exact_sums(estimator, world, names, attempts))
    except InputError as error:
        found = replace(found, fault=f"no exact measures: {error}")
    return replace(found, transient=attempts.transient)


def _set_up(arm: Arm, time_limit: float) -> _WithoutDraws:
    seconds = _FITS_WITHOUT_DRAWS * time_limit
    try:
        return guarded(seconds, _without_draws, arm.estimator, arm.world, arm.names)
    except Lost as lost:
        return _WithoutDraws(transient=True, fault=f"no decomposition: {lost}")


def compute(arm: Arm, start: int, stop: int, time_limit: float) -> Block:
    """Replications `start` to `stop`. `time_limit` is a plug-in's seconds for each."""
    retire_older_child(arm.run)
    began = time.perf_counter()
    set_up = _set_up(arm, time_limit) if start == 0 else _WithoutDraws()
    set_up_seconds = time.perf_counter() - began

    attempts = _Attempts()
    if isinstance(arm.world, CrowdWorld):
        drawn = crowds(arm.world, arm.seed, arm.stream, start, stop)
        result = estimate_crowds(arm, drawn, time_limit)
        values = result.values.swapaxes(1, 2)
    else:
        counts = draw(arm.world, arm.seed, arm.stream, start, stop)
        result = estimate_safely(arm.estimator, counts, arm.names, time_limit)
        values = _with_informed(arm.estimator, arm.world, counts, result, attempts)
    if set_up.fault:
        result.warnings[set_up.fault] += 1
    if len(values) == len(FIELDS) and np.isnan(values[2:]).all():
        values = values[:2]  # no intervals to store
    ranges = _ranges(result)
    status = np.full(len(result), OK, np.uint8)
    status[list(result.failures)] = FAILED

    header = Header(
        names=result.names,
        shape=values.shape,
        messages=_remarks(result, start),
        seconds=time.perf_counter() - began,
        set_up_seconds=set_up_seconds,
        transient=set_up.transient or bool(result.transient) or attempts.transient,
        given=result.given,
        has_ranges=ranges is not None,
        asked=arm.names if start == 0 else None,
        limits=set_up.limits,
        exact=set_up.exact,
    )
    return Block(header, values, ranges, np.array([status, result.flags, result.choice]))
