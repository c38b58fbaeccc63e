"""The studies that a plan compares: more cases, another rater, a second group, verified cases."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of, truth
from simjury.core.tables import TRUTH, Array, Layout, Variable
from simjury.core.world import World
from simjury.estimation.choice import Choice, choose_estimator
from simjury.estimation.plausible import is_verified
from simjury.estimation.verifying import CasesInHand
from simjury.planning.premise import Premise
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator

AS_IT_IS = "more cases", "the study as it is"
_TYPICAL_CASES = 1000
_GROUP_SPREAD = 0.2
"""How far each of two groups' prevalences lies from the whole's, where there is room."""


@dataclass(frozen=True)
class StudyDesign:
    name: str
    detail: str
    world: World
    """The central one."""
    estimator: Estimator
    others: tuple[World, ...] = ()
    """The same design in each world that the pilot allows."""
    in_hand: CasesInHand | None = None
    """With these, its size is how many of them are verified."""
    ratings_per_case: float = math.nan
    """Of a crowd's study, whose world may leave cases out."""
    is_independent: bool = True

    def of_size(self, n: int) -> World:
        if self.in_hand:
            return self.in_hand.world(self.world.joint, n)
        return replace(self.world, n=n)

    def defines(self, estimand: str) -> bool:
        """An estimand of exactly two raters, such as their agreement, is lost with a third."""
        try:
            estimands_of(self.world.layout)[estimand]
        except InputError:
            return False
        return True


def _can_use(estimator: Estimator, before: Layout, after: Layout) -> bool:
    if estimator.assumed_delta is not None:
        return False  # a bound gains nothing from any addition
    if before.evidence and after != before and isinstance(estimator, LatentEstimator):
        return False  # with evidence ratings, a default model would change its whole form
    try:
        return estimator.sees(after) == after
    except InputError:
        return False


def _extended_formula(estimator: Estimator, before: Layout, after: Layout) -> str | None:
    """Its model, with the last variable tied to the truth alone. None asks for the usual model."""
    if not isinstance(estimator, LatentEstimator):
        return None
    model = estimator.specify(before)
    if model.other_latent:
        return None
    names = ["U", *(f"`{name}`" for name in after.names)]
    margins = [*model.margins, (TRUTH, len(after.names))]
    return " + ".join("*".join(names[axis] for axis in margin) for margin in margins)


def using_all(estimator: Estimator, before: Layout, after: Layout) -> Estimator:
    """The same estimator if it can use the addition, and otherwise a model that can."""
    if _can_use(estimator, before, after):
        return estimator
    formula = _extended_formula(estimator, before, after)
    return make_estimator("loglinear", model=formula, level=estimator.level).with_groups(after)


def _extended(world: World, variable: Variable, given_truth: Array) -> World:
    return replace(world, joint=world.joint.extended(variable, given_truth))


def _mean_rate(world: World, rate: str) -> float:
    names = [f"{rate}[{world.layout[axis].name}]" for axis in world.layout.raters]
    return float(np.mean(list(truth(world.joint, names).values())))


def _with_another_rater(world: World) -> World:
    sensitivity = _mean_rate(world, "sensitivity")
    specificity = _mean_rate(world, "specificity")
    given_truth = np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])
    return _extended(world, Variable("extra"), given_truth)


def _another_rater(study: StudyDesign) -> StudyDesign:
    world = study.world
    larger = _with_another_rater(world)
    return StudyDesign(
        "another rater",
        f"of sensitivity {_mean_rate(world, 'sensitivity'):.2f} and specificity "
        f"{_mean_rate(world, 'specificity'):.2f}, independent of the others",
        larger,
        using_all(study.estimator, world.layout, larger.layout),
        tuple(map(_with_another_rater, study.others)),
    )


def _group_prevalences(world: World) -> tuple[float, float]:
    prevalence = truth(world.joint, ["prevalence"])["prevalence"]
    spread = min(_GROUP_SPREAD, prevalence / 2, (1 - prevalence) / 2)
    return prevalence - spread, prevalence + spread


def _in_two_groups(world: World) -> World:
    prevalences = np.array(_group_prevalences(world))
    # By Bayes' rule, with half of the cases in each group.
    classes = np.array([1 - prevalences, prevalences])
    group = Variable("group", "group", ("low", "high"))
    return _extended(world, group, classes / classes.sum(axis=1, keepdims=True))


def _second_group(study: StudyDesign) -> StudyDesign:
    low, high = _group_prevalences(study.world)
    split = _in_two_groups(study.world)
    return StudyDesign(
        "a second group",
        f"equal groups of prevalence {low:.2f} and {high:.2f}, with the same error rates",
        split,
        using_all(study.estimator, study.world.layout, split.layout),
        tuple(map(_in_two_groups, study.others)),
    )


def _estimator_with_verified(premise: Premise, world: World) -> Choice:
    """What `estimate` would use, given the same options, once some cases are verified."""
    choice = premise.choice
    if choice.is_default:
        with suppress(InputError):  # the options may suit only the estimator chosen before
            return choose_estimator(None, dict(premise.options), world.expected(_TYPICAL_CASES))
    elif _can_use(choice.estimator, world.layout, world.layout):
        return choice
    return Choice("verified", make_estimator("verified", level=choice.estimator.level))


def verified_cases(study: StudyDesign, premise: Premise, share: float) -> StudyDesign:
    def verified(world: World) -> World:
        return replace(world, observation=replace(world.observation, verified=share))

    choice = _estimator_with_verified(premise, verified(study.world))
    trusts_no_model = is_verified(choice.estimator) and not is_verified(study.estimator)
    price = ", which may need more cases because it trusts no model" if trusts_no_model else ""
    return replace(
        study,
        name=f"verify {100 * share:.3g}%",
        detail=f"the truth of a random share is found out; the estimator is {choice.label}{price}",
        world=verified(study.world),
        estimator=choice.estimator,
        others=tuple(map(verified, study.others)),
    )


def as_it_is(premise: Premise, world: World) -> StudyDesign:
    return StudyDesign(
        *AS_IT_IS,
        world,
        premise.choice.estimator,
        tuple(replace(world, joint=joint) for joint in premise.others),
        ratings_per_case=premise.ratings_per_case,
        is_independent=premise.is_independent,
    )


def designs(premise: Premise, world: World, verified: float) -> Iterator[StudyDesign]:
    """The study as it is in this central world, then each change that would add something."""
    study = as_it_is(premise, world)
    yield study
    yield _another_rater(study)
    if not world.layout.groups:
        yield _second_group(study)
    if verified > world.observation.verified:
        yield verified_cases(study, premise, verified)
