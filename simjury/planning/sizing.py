"""A whole plan: the size that each design needs to meet the target."""

import math
from collections.abc import Iterable
from operator import methodcaller

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.crowd_world import CrowdWorld
from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, TRUTH, Array, Layout
from simjury.estimation.plausible import is_model_free, range_of
from simjury.planning import verification
from simjury.planning.alternatives import AS_IT_IS, StudyDesign, designs
from simjury.planning.crowd_designs import crowd_designs
from simjury.planning.crowd_search import search_of
from simjury.planning.premise import Premise
from simjury.planning.records import PlanRecord, SizedDesign
from simjury.planning.spread import true_values
from simjury.planning.target import PlanSettings, Target
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.simulation.workers import Workers

_CELLS_PER_SECOND = 2000
"""A rough pace, in cells times replications, to tell whether worker processes would pay."""
_SECONDS_FOR_A_CROWD = 2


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


def _compared(premise: Premise, verified: float, name: str) -> Iterable[StudyDesign]:
    if isinstance(premise.world, CrowdWorld):
        return crowd_designs(premise, premise.world, verified, name)
    return designs(premise, premise.world, verified) if premise.world else ()


def _priced(sized: SizedDesign, design: StudyDesign, verify_cost: float | None) -> SizedDesign:
    """With what it takes: always for a crowd, and for a binary panel if verifying has a price."""
    ratings, verified = design.ratings_per_case, design.world.observation.verified
    if sized.n is None or (math.isnan(ratings) and verify_cost is None):
        return sized
    if math.isnan(ratings):
        table = crowd_of_table(design.world.expected(1))
        ratings, verified = table.ratings_per_case, table.values[0] @ (table.truth != MISSING)
    ratings, verified = round(sized.n * ratings), round(sized.n * verified)
    cost = None if verify_cost is None else round(ratings + verify_cost * verified)
    return sized.model_copy(update={"ratings": ratings, "verified_cases": verified, "cost": cost})


def _odds_ratio_used(premise: Premise, settings: PlanSettings, layout: Layout) -> float:
    if premise.world and not premise.is_independent:
        return round(premise.world.dependence()["odds_ratio"], 2)
    is_used = not (premise.data and is_model_free(premise.choice.estimator, layout))
    return settings.odds_ratio if is_used else 1.0


def size_designs(
    premise: Premise, target: Target, settings: PlanSettings, workers: Workers
) -> PlanRecord:
    world = premise.world
    name = target.estimand
    true_value = float(true_values([world.joint], name)[0]) if world else math.nan
    others = true_values(premise.others, name)
    _refuse_a_false_claim(target, true_value, others)

    compared = _compared(premise, settings.verify, name)
    searches = [
        search_of(design)(design, target, settings, premise.cases_for_one)
        for design in compared
        if design.defines(name)
    ]
    in_order = [search.design for search in searches]
    layout = (premise.truths.centre or premise.truths.unknown[0]).layout
    needs_the_truth = TRUTH in estimands_of(layout)[name].expression.axes
    if needs_the_truth and (settings.verify or not world):
        searches.append(verification.verification_search(premise, target, settings))
    seconds = settings.replications * world.table_size / _CELLS_PER_SECOND if world else 0
    if isinstance(world, CrowdWorld):
        seconds = _SECONDS_FOR_A_CROWD * len(searches)
    found = workers.map(methodcaller("run"), [(search,) for search in searches], seconds)
    sized = {each.name: each for each in found}

    priced = [_priced(sized[each.name], each, settings.verify_cost) for each in in_order]
    to_verify = sized.get(verification.NAME)
    low, high = range_of(others) if len(others) else (math.nan, math.nan)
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
        odds_ratio=_odds_ratio_used(premise, settings, layout),
        design_effect=premise.design_effect,
        replications=settings.replications,
        designs=tuple(priced) or (_unsized(premise.no_world),),
        verify_cost=settings.verify_cost,
        to_verify=to_verify and verification.verification_of(to_verify, premise, target),
    )
