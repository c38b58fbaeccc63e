"""The studies that a plan compares: more cases, another rater, a second group, verified cases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of, truth
from simjury.core.tables import TRUTH, Array, Layout, Variable
from simjury.core.world import World
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator

_GROUP_SPREAD = 0.2
"""How far each of two groups' prevalences lies from the whole's, where there is room."""


@dataclass(frozen=True)
class StudyDesign:
    name: str
    detail: str
    world: World
    estimator: Estimator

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


def _using_all(estimator: Estimator, before: Layout, after: Layout) -> Estimator:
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


def _another_rater(world: World, estimator: Estimator) -> StudyDesign:
    sensitivity = _mean_rate(world, "sensitivity")
    specificity = _mean_rate(world, "specificity")
    given_truth = np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])
    larger = _extended(world, Variable("extra"), given_truth)
    return StudyDesign(
        "another rater",
        f"of sensitivity {sensitivity:.2f} and specificity {specificity:.2f}, independent of the "
        "others",
        larger,
        _using_all(estimator, world.layout, larger.layout),
    )


def _second_group(world: World, estimator: Estimator) -> StudyDesign:
    prevalence = truth(world.joint, ["prevalence"])["prevalence"]
    spread = min(_GROUP_SPREAD, prevalence / 2, (1 - prevalence) / 2)
    low = prevalence - spread
    high = prevalence + spread
    # By Bayes' rule, with half of the cases in each group.
    among_negatives = np.array([1 - low, 1 - high]) / (1 - prevalence) / 2
    among_positives = np.array([low, high]) / prevalence / 2
    group = Variable("group", "group", ("low", "high"))
    split = _extended(world, group, np.array([among_negatives, among_positives]))
    return StudyDesign(
        "a second group",
        f"equal groups of prevalence {low:.2f} and {high:.2f}, with the same error rates",
        split,
        _using_all(estimator, world.layout, split.layout),
    )


def _verified_cases(world: World, estimator: Estimator, share: float) -> StudyDesign:
    return StudyDesign(
        f"verify {share:.0%}",
        "the truth is found out for a random share of the cases",
        replace(world, observation=replace(world.observation, verified=share)),
        _using_all(estimator, world.layout, world.layout),
    )


def designs(world: World, estimator: Estimator, verified: float) -> Iterator[StudyDesign]:
    """The study as it is, then each change that would add something to it."""
    yield StudyDesign("more cases", "the study as it is", world, estimator)
    yield _another_rater(world, estimator)
    if not world.layout.groups:
        yield _second_group(world, estimator)
    if verified > world.observation.verified:
        yield _verified_cases(world, estimator, verified)
