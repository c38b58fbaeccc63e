"""Run an estimator so that whatever it does harms only its own results.

Exceptions are traced to single tables. A user's plug-in also runs in a child process, which is
replaced when it hangs or dies.
"""

import threading
import time
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from simjury.core.crowd import Crowd
from simjury.core.errors import InputError
from simjury.core.estimates import FIELDS, MACHINE_ERRORS, Estimates
from simjury.core.tables import Array, Counts
from simjury.plugins.discovery import is_built_in
from simjury.plugins.estimator import Estimator
from simjury.plugins.functions import describe
from simjury.simulation.child import Child, Lost

_SHARE_OF_LIMIT = 0.1
"""A portion is sized to take this share of the time limit, which leaves room for slow tables."""
_GROWTH = 64
"""A portion is at most this many times the last, whose tables may have been unusually quick."""


def _failure(estimator: Estimator, error: BaseException) -> Estimates:
    if isinstance(error, MemoryError) and is_built_in(estimator):
        raise error  # the machine's fault, not the table's: it must not be stored as a result
    return Estimates.failed(1, describe(error), transient=isinstance(error, MACHINE_ERRORS))


def attempt(estimator: Estimator, counts: Counts, names: Sequence[str]) -> Estimates:
    """Estimates for a batch, in which a table that raises is recorded as failed."""
    try:
        result = estimator.estimate(counts, names)
        if result.values.shape != (len(FIELDS), len(counts), len(result.names)):
            raise ValueError(f"returned values in the wrong shape, {result.values.shape}")
        if result.ranges is not None and result.ranges.shape != result.values[:2].shape:
            raise ValueError(f"returned ranges in the wrong shape, {result.ranges.shape}")
    except (Exception, SystemExit) as error:
        failure = _failure(estimator, error)
        if len(counts) == 1:
            return failure
        halves = slice(len(counts) // 2), slice(len(counts) // 2, None)
        return Estimates.joined([attempt(estimator, counts[half], names) for half in halves])
    return result


def _attempt_with_warnings(estimator: Estimator, counts: Counts, names: Sequence[str]) -> Estimates:
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = attempt(estimator, counts, names)
    return _to_send(result, caught)


def _to_send(result: Estimates, caught: list[warnings.WarningMessage] | None) -> Estimates:
    result.fit = result.posterior = None  # they cannot leave this process
    result.warnings.update(describe(warning.message) for warning in caught or ())  # type: ignore[arg-type]
    return result


class Labelled(NamedTuple):
    result: Estimates
    chances: Array | None = None
    """(rows, classes), if the estimator gives them."""


def _attempt_with_labels(
    estimator: Estimator, crowd: Crowd, names: Sequence[str], wants_labels: bool
) -> Labelled:
    chances = None
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = attempt(estimator, crowd, names)
        if wants_labels and not result.failures:
            try:
                chances = _class_chances(estimator, crowd, result)
            except InputError as error:
                result.warnings[f"no labels: {error}"] += 1
            except (Exception, SystemExit) as error:
                result = _failure(estimator, error)
    return Labelled(_to_send(result, caught), chances)


def _class_chances(estimator: Estimator, crowd: Crowd, result: Estimates) -> Array:
    chances = estimator.chances_for(crowd, result)
    if chances.shape != (len(crowd.known), len(crowd.layout.classes)):
        raise ValueError(f"returned class chances in the wrong shape, {chances.shape}")
    return chances


class _ThreadState(threading.local):
    child: Child | None = None
    run: str | None = None
    """The run that the child has been working for."""


_local = _ThreadState()


def retire_older_child(run: str) -> None:
    """A plug-in's process from before this run holds modules as they were when it imported them."""
    if _local.run != run and _local.child is not None:
        _local.child.stop()
    _local.run = run


def guarded(
    seconds: float, function: Callable[..., Any], estimator: Estimator, *arguments: Any
) -> Any:
    """`function(estimator, *arguments)`; for a plug-in, in the child, and `Lost` if it fails."""
    if is_built_in(estimator):
        return function(estimator, *arguments)
    if _local.child is None or not _local.child.is_usable:
        _local.child = Child()
    return _local.child.call(seconds, function, estimator, *arguments)


def estimate_safely(
    estimator: Estimator, counts: Counts, names: Sequence[str], seconds: float = 60.0
) -> Estimates:
    """Never raises for a table. `seconds` is a plug-in's time limit for one replication."""
    if is_built_in(estimator):
        return attempt(estimator, counts, names)
    # A portion gets the time of one replication, so that a hang is noticed soon.
    order_of_n = int(counts.n.max()).bit_length()
    portion = _portion_for(repr(estimator), counts.layout, order_of_n, seconds)
    parts: list[Estimates] = []
    start = 0
    while start < len(counts):
        tables = counts[start : start + portion.size]
        began = time.perf_counter()
        parts.append(_estimate_portion(estimator, tables, names, seconds))
        growth = _SHARE_OF_LIMIT * seconds / (time.perf_counter() - began)
        portion.size = max(int(len(tables) * min(growth, _GROWTH)), 1)
        start += len(tables)
    return Estimates.joined(parts)


def label_safely(
    estimator: Estimator, crowd: Crowd, names: Sequence[str], wants_labels: bool, seconds: float
) -> Labelled:
    """Likewise for one crowd, with its cases' chances if they are wanted."""
    try:
        return guarded(seconds, _attempt_with_labels, estimator, crowd, names, wants_labels)
    except Lost as lost:
        return Labelled(Estimates.failed(1, str(lost), transient=True))


@dataclass
class _Portion:
    size: int = 1
    """How many tables can be sent to the child at once."""


@lru_cache(maxsize=256)
def _portion_for(*kind_of_work: Hashable) -> _Portion:
    """Remembered, so that later batches of the same kind need not start from one table."""
    return _Portion()


def _estimate_portion(
    estimator: Estimator, counts: Counts, names: Sequence[str], seconds: float
) -> Estimates:
    """If the child is lost, each table is tried alone, so that only the one to blame fails."""
    try:
        return guarded(seconds, _attempt_with_warnings, estimator, counts, names)
    except Lost as lost:
        if len(counts) == 1:
            return Estimates.failed(1, str(lost), transient=True)
    tables = (counts[[k]] for k in range(len(counts)))
    return Estimates.joined([_estimate_portion(estimator, one, names, seconds) for one in tables])
