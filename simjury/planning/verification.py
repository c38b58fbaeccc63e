"""How many of the cases that the user has should be verified."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from simjury.core.crowd_distributions import CrowdDistribution
from simjury.core.crowd_world import CrowdWorld
from simjury.core.distributions import Distribution
from simjury.core.tables import Array
from simjury.core.world import World
from simjury.estimation.verifying import MOST_CASES, cases_to_verify
from simjury.planning.alternatives import StudyDesign
from simjury.planning.crowd_search import rough_sizes, search_of, spread_of
from simjury.planning.premise import Premise
from simjury.planning.records import SizedDesign, Verification
from simjury.planning.search import Search
from simjury.planning.spread import Spread, true_values
from simjury.planning.target import PlanSettings, Target
from simjury.plugins.discovery import make_estimator

NAME = "cases to verify"
_MOST_REPLICATIONS = 100
"""This estimator is slow, and its widths vary little."""
_CLAIM_UNKNOWN = (
    "nothing shows yet that the claim is true. Verify some cases and plan again, or give --rate"
)


def _design(premise: Premise, joints: list[Distribution]) -> StudyDesign:
    """In the first of these worlds. Only crowds are sampled in the others."""
    centre = joints[0]
    if isinstance(centre, CrowdDistribution):
        world: World = CrowdWorld(centre, 1)
        others = tuple(replace(world, joint=joint) for joint in joints[1:])
    else:
        world, others = replace(premise.in_hand, cases=1, verified=0).world(centre, 1), ()
    return StudyDesign(
        NAME,
        "picked at random from the cases in hand, for the estimator verified",
        world,
        make_estimator("verified", level=premise.choice.estimator.level),
        others,
        premise.in_hand,
    )


def _needed(premise: Premise, target: Target, joints: list[Distribution]) -> Array:
    if isinstance(joints[0], CrowdDistribution):
        if target.claim and joints is premise.truths.unknown:
            return np.full(len(joints), MOST_CASES)  # no worst case shows a claim
        return rough_sizes(_design(premise, joints), target, premise.cases_for_one)
    level = premise.choice.estimator.level
    truths = true_values(joints, target.estimand)
    half_widths = NormalDist().inv_cdf(0.5 + level / 2) * target.allowed_se(truths, truths, level)
    found = cases_to_verify(
        premise.in_hand, joints, [target.estimand], half_widths, level, premise.design_effect
    )
    return found[target.estimand].by_world


def verification_search(premise: Premise, target: Target, settings: PlanSettings) -> Search:
    """In the central world; or where nothing is known of the truth, in the worst."""
    truths = premise.truths
    if truths.centre is None:
        needed = _needed(premise, target, truths.unknown)
        design = _design(premise, [truths.unknown[int(needed.argmax())]])
        spread = Spread(float(needed.max()), needed)
    else:
        joints = [truths.centre, *truths.others]
        needed = _needed(premise, target, joints)
        design = _design(premise, joints)
        spread = spread_of(needed) if design.others else Spread(float(needed[0]), needed[1:])

    settings = settings.but(replications=min(settings.replications, _MOST_REPLICATIONS))
    return search_of(design)(design, target, settings, premise.cases_for_one, spread)


def verification_of(sized: SizedDesign, premise: Premise, target: Target) -> Verification:
    """Until some cases are verified, the upper limit is the worst case: a model may be wrong."""
    truths = premise.truths
    found = sized.model_dump()
    if truths.centre is None and sized.n:
        found |= {"n_high": sized.n, "open_ended": False}
    elif truths.centre is None:
        obstacle = _CLAIM_UNKNOWN if target.claim else sized.obstacle
        found |= {"n_low": None, "n_high": None, "open_ended": False, "obstacle": obstacle}
    elif truths.unknown and sized.n_high:
        worst = int(np.ceil(_needed(premise, target, truths.unknown).max()))
        found["n_high"] = max(sized.n_high, worst)
        found["open_ended"] = found["n_high"] >= MOST_CASES

    cases = round(premise.in_hand.cases)
    return Verification(
        **found,
        cases=cases,
        verified=round(premise.in_hand.verified),
        enough=sized.n is not None and sized.n <= cases,
        basis=truths.basis,
    )
