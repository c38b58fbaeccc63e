"""An arm's replications in a crowd world: one crowd at a time, each cut down to a few figures."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simjury.core.crowd_world import Drawn
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import MISSING, Array
from simjury.experiment.preparation import Arm
from simjury.scoring.crowd_scores import OF_LABELS, OF_RATERS, SCORES, label_accuracy, rater_scores
from simjury.simulation.guard import label_safely


class _Task(NamedTuple):
    asked: list[str]
    """Of the estimator."""
    accuracies: list[str]
    """Those of them that are scored."""
    axes: list[int]
    true_values: Array


_last_task: dict[str, _Task] = {}
"""By its arm's key. With thousands of raters it takes longer to list than a block does to run."""


def _task(arm: Arm) -> _Task:
    if task := _last_task.get(arm.key):
        return task
    layout = arm.world.layout
    offered = arm.estimator.offered(layout)
    scored = set(offered) if set(arm.names) & set(OF_RATERS) else set()
    of_raters = {f"accuracy[{layout[axis].name}]": axis for axis in layout.raters}
    accuracies = [name for name in of_raters if name in scored]
    asked = [name for name in dict.fromkeys([*arm.names, *accuracies]) if name not in SCORES]
    task = _Task(
        asked=asked or offered[:1],  # it takes a fit to label cases
        accuracies=accuracies,
        axes=[of_raters[name] for name in accuracies],
        true_values=np.array(list(truth(arm.world.joint, accuracies).values())),
    )
    _last_task.clear()
    _last_task[arm.key] = task
    return task


def estimands_asked(arm: Arm) -> list[str]:
    """Of its estimator: the arm's own, and the accuracies behind its scores."""
    return _task(arm).asked


def _replication(arm: Arm, task: _Task, drawn: Drawn, time_limit: float) -> Estimates:
    """The estimator sees the `crowd`. Its `classes` are used only here, afterwards."""
    crowd, classes = drawn
    is_hidden = crowd.known == MISSING
    wants_labels = OF_LABELS in arm.names and bool(is_hidden.any())
    result, chances = label_safely(arm.estimator, crowd, task.asked, wants_labels, time_limit)

    scores = {}
    if not result.failures and not set(result.names).isdisjoint(task.accuracies):
        scores = rater_scores(result, task.accuracies, task.true_values, crowd.workloads[task.axes])
    if chances is not None:
        scores[OF_LABELS] = label_accuracy(chances[is_hidden], classes[is_hidden])

    returned = {*result.names, *scores}
    kept = Estimates.empty([name for name in arm.names if name in returned], 1)
    kept.given = {name: result.given[name] for name in kept.names if name in result.given}
    kept.put(np.arange(1), result)
    for name in scores.keys() & set(kept.names):
        kept.estimate[0, kept.names.index(name)] = scores[name]
    return kept


def estimate_crowds(arm: Arm, crowds: Iterable[Drawn], time_limit: float) -> Estimates:
    task = _task(arm)
    return Estimates.joined([_replication(arm, task, drawn, time_limit) for drawn in crowds])
