"""An arm's replications in a crowd world: one crowd at a time, each cut down to a few figures."""

from collections.abc import Iterable

import numpy as np

from simjury.core.crowd_world import Drawn
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import MISSING
from simjury.experiment.preparation import Arm
from simjury.scoring.crowd_scores import (
    OF_LABELS,
    OF_RATERS,
    SCORES,
    label_accuracy,
    rater_scores,
)
from simjury.simulation.guard import label_safely


def _only(result: Estimates, names: list[str], scores: dict[str, float]) -> Estimates:
    """With just these names, of which some are scores."""
    kept = Estimates.empty(names, 1)
    kept.given = {name: much for name, much in result.given.items() if name in names}
    kept.put(np.arange(1), result)
    for name in scores.keys() & set(names):
        kept.estimate[0, names.index(name)] = scores[name]
    return kept


def estimate_crowds(arm: Arm, crowds: Iterable[Drawn], time_limit: float) -> Estimates:
    """The estimator sees each `crowd`. Its `classes` are used only here, afterwards."""
    layout = arm.world.layout
    usual = arm.estimator.offered(layout)
    offered = set(usual) if set(arm.names) & set(OF_RATERS) else set()
    accuracies = {
        name: axis
        for axis in layout.raters
        if (name := f"accuracy[{layout[axis].name}]") in offered
    }
    true_values = np.array(list(truth(arm.world.joint, accuracies).values()))
    asked = [name for name in dict.fromkeys([*arm.names, *accuracies]) if name not in SCORES]
    asked = asked or usual[:1]  # it takes a fit to label cases

    def replication(drawn: Drawn) -> Estimates:
        crowd, classes = drawn
        is_hidden = crowd.known == MISSING
        wants_labels = OF_LABELS in arm.names and bool(is_hidden.any())
        result, chances = label_safely(arm.estimator, crowd, asked, wants_labels, time_limit)
        scores = {}
        if not set(result.names).isdisjoint(accuracies) and not result.failures:
            ratings = crowd.workloads[list(accuracies.values())]
            scores = rater_scores(result, list(accuracies), true_values, ratings)
        if chances is not None:
            scores[OF_LABELS] = label_accuracy(chances[is_hidden], classes[is_hidden])
        returned = {*result.names, *scores}
        return _only(result, [name for name in arm.names if name in returned], scores)

    return Estimates.joined(list(map(replication, crowds)))
