"""A whole plan: the size that each design needs to meet the target."""

import math

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of
from simjury.core.tables import TRUTH, Array
from simjury.estimation.plausible import is_model_free, range_of
from simjury.planning import verification
from simjury.planning.alternatives import AS_IT_IS, designs
from simjury.planning.premise import Premise
from simjury.planning.records import PlanRecord, SizedDesign
from simjury.planning.search import Search
from simjury.planning.spread import true_values
from simjury.planning.target import PlanSettings, Target
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.simulation.workers import Workers

_CELLS_PER_SECOND = 2000
"""A rough pace, in cells times replications, to tell whether worker processes would pay."""


def _refuse_a_false_claim(target: Target, centre: float, others: Array) -> None:
    if not target.claim:
        return
    ends = np.array(range_of(others) if len(others) else [centre])
    if (target.claim.margin(ends) <= 0).all():
        where = "all that the pilot allows" if len(others) else "the assumed world"
        raise InputError(f"the claim is false in {where}, where {target.estimand} is {centre:.3f}")


def _unsized(obstacle: str) -> SizedDesign:
    name, detail = AS_IT_IS
    sizes = dict.fromkeys(["n", "n_low", "n_high"])
    return SizedDesign(
        name=name, detail=detail, bias=math.nan, obstacle=obstacle, curve=(), **sizes
    )


def size_designs(
    premise: Premise, target: Target, settings: PlanSettings, workers: Workers
) -> PlanRecord:
    world = premise.world
    name = target.estimand
    true_value = float(true_values([world.joint], name)[0]) if world else math.nan
    others = true_values(premise.others, name)
    _refuse_a_false_claim(target, true_value, others)

    compared = designs(premise, world, settings.verify) if world else ()
    searches = [
        Search(design, target, settings, premise.design_effect)
        for design in compared
        if design.defines(name)
    ]
    in_order = [search.design.name for search in searches]
    layout = (premise.truths.centre or premise.truths.unknown[0]).layout
    needs_the_truth = TRUTH in estimands_of(layout)[name].expression.axes
    if needs_the_truth and (settings.verify or not world):
        searches.append(verification.verification_search(premise, target, settings))
    seconds = settings.replications * world.table_size / _CELLS_PER_SECOND if world else 0
    found = workers.map(Search.run, [(search,) for search in searches], seconds)
    sized = {each.name: each for each in found}

    to_verify = sized.get(verification.NAME)
    low, high = range_of(others) if len(others) else (math.nan, math.nan)
    uses_odds_ratio = not (premise.data and is_model_free(premise.choice.estimator, layout))
    return PlanRecord(
        title=target.in_words(),
        data=premise.data,
        reading=premise.reading,
        criterion=target.criterion,
        target=target.value,
        estimand=name,
        truth=true_value,
        truth_low=low,
        truth_high=high,
        worlds=len(others),
        fit_p_value=premise.fit_p_value,
        rejected=premise.fit_p_value < REJECTED_BELOW,
        estimator=premise.choice.label,
        odds_ratio=settings.odds_ratio if uses_odds_ratio else 1.0,
        design_effect=premise.design_effect,
        replications=settings.replications,
        designs=tuple(sized[each] for each in in_order) or (_unsized(premise.no_world),),
        to_verify=to_verify and verification.verification_of(to_verify, premise, target),
    )
