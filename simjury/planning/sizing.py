"""A whole plan: the size that each design needs to meet the target."""

from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.planning.alternatives import designs
from simjury.planning.premise import Premise
from simjury.planning.records import PlanRecord
from simjury.planning.search import Search
from simjury.planning.target import PlanSettings, Target
from simjury.simulation.workers import Workers

_CELLS_PER_SECOND = 2000
"""A rough pace, in cells times replications, to tell whether worker processes would pay."""


def size_designs(premise: Premise, settings: PlanSettings, workers: Workers) -> PlanRecord:
    world = premise.world
    estimator = premise.choice.estimator
    target = Target.of(settings, estimator, world.layout)
    name = target.estimand
    true_value = truth(world.joint, [name])[name]
    if target.claim and target.claim.margin(true_value) <= 0:
        raise InputError(
            f"the claim is false in the assumed world, where {name} is {true_value:.3f}"
        )

    compared = [each for each in designs(world, estimator, settings.verify) if each.defines(name)]
    effect = premise.design_effect(name)
    searches = [
        (Search(each, target, settings.replications, settings.seed, effect),) for each in compared
    ]
    seconds = settings.replications * world.table_size / _CELLS_PER_SECOND
    sized = {each.name: each for each in workers.map(Search.run, searches, seconds)}

    return PlanRecord(
        title=target.in_words(),
        data=premise.data,
        reading=premise.reading,
        criterion=target.criterion,
        target=target.value,
        estimand=name,
        truth=true_value,
        estimator=premise.choice.label,
        odds_ratio=settings.odds_ratio,
        design_effect=effect,
        replications=settings.replications,
        designs=tuple(sized[each.name] for each in compared),
    )
