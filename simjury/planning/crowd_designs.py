"""What a plan compares for a crowd: more cases, fewer or more ratings a case, verified cases."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from simjury.core.crowd_distributions import CrowdDistribution
from simjury.core.crowd_world import CrowdWorld
from simjury.planning.alternatives import StudyDesign, as_it_is, using_all, verified_cases
from simjury.planning.excerpt import named_raters
from simjury.planning.premise import Premise
from simjury.planning.restaffing import Recruits, Thinned, reinforced
from simjury.plugins.estimator import Scope

_FEWEST_RATINGS = 3
"""A case. Fewer identify no model."""
_WORTH_COMPARING = 1.25
"""Designs must differ by this factor, in their ratings a case or in the share verified."""
_DENSE = 0.5
"""Where a case has this share of the raters, more ratings mean one more rater."""


def _changed(
    study: StudyDesign, change: Callable[[CrowdDistribution], CrowdDistribution]
) -> StudyDesign:
    centre, *others = (
        replace(world, joint=change(world.joint))  # type: ignore[arg-type]
        for world in (study.world, *study.others)
    )
    # The worlds have only the variables that it saw, and any that are added.
    estimator = study.estimator.model_copy(update={"variables": None})
    return replace(study, world=centre, others=tuple(others), estimator=estimator)


def _with_fewer(study: StudyDesign, world: CrowdWorld, name: str, ratings: int) -> StudyDesign:
    layout = world.layout
    named = named_raters(layout, name)
    is_thinned = np.zeros(len(layout.shape), bool)
    is_thinned[list(set(layout.raters) - set(named))] = True
    theirs = world.joint.workloads[named].sum()
    kept = (ratings - theirs) / (world.ratings_per_case - theirs)
    spared = " and ".join(layout[axis].name for axis in named)
    return replace(
        _changed(study, lambda joint: Thinned(joint, is_thinned, kept)),
        name=f"{ratings} ratings a case",
        detail="the same raters, each on fewer of the cases" + (spared and f", but for {spared}"),
        ratings_per_case=ratings,
    )


def _fewer(study: StudyDesign, world: CrowdWorld, name: str) -> Iterator[StudyDesign]:
    if study.estimator.scope < Scope.CROWDS or study.estimator.complete_cases:
        return
    theirs = world.joint.workloads[named_raters(world.layout, name)].sum()
    fewest = max(_FEWEST_RATINGS, math.ceil(theirs) + 1)
    halved = round(study.ratings_per_case / 2)
    if halved >= _WORTH_COMPARING * fewest:
        yield _with_fewer(study, world, name, halved)
    if study.ratings_per_case >= _WORTH_COMPARING * fewest:
        yield _with_fewer(study, world, name, fewest)


def _with_more(study: StudyDesign, world: CrowdWorld) -> StudyDesign:
    layout = world.layout
    is_dense = study.ratings_per_case >= _DENSE * len(layout.raters)
    if is_dense or study.estimator.scope < Scope.CROWDS:
        recruits, ratings = Recruits.one(layout), study.ratings_per_case + 1
        name, detail = "another rater", "of every case, at the mean rates of the others"
    else:
        recruits = Recruits.twins(world.joint)
        ratings = study.ratings_per_case * (
            1 + recruits.assignment.chances.sum() / world.ratings_per_case
        )
        name, detail = f"{ratings:.0f} ratings a case", "from as many raters again, like these"
    larger = _changed(study, lambda joint: reinforced(joint, recruits))
    return replace(
        larger,
        name=name,
        detail=f"{detail}, sharing errors as far as those are seen to",
        estimator=using_all(larger.estimator, layout, larger.world.layout),
        ratings_per_case=ratings,
    )


def crowd_designs(
    premise: Premise, world: CrowdWorld, verified: float, name: str
) -> Iterator[StudyDesign]:
    """The study as it is, and then each change that is worth weighing for the estimand `name`."""
    study = as_it_is(premise, world)
    yield study
    yield from _fewer(study, world, name)
    yield _with_more(study, world)
    least, most = sorted([verified, world.observation.verified])
    if verified and most >= _WORTH_COMPARING * least:
        yield verified_cases(study, premise, verified)
