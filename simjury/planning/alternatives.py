"""The studies that a plan compares: more cases, another rater, a second group, verified cases."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.core.tables import Array, Layout, Variable
from simjury.core.world import World
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator


@dataclass(frozen=True)
class StudyDesign:
    name: str
    detail: str
    world: World
    estimator: Estimator


def _extended(world: World, variable: Variable, given_truth: Array) -> World:
    return replace(world, joint=world.joint.extended(variable, given_truth))


def _using_all(estimator: Estimator, before: Layout, after: Layout) -> Estimator:
    """The same estimator if it can use the addition, and otherwise a model that can."""
    with suppress(InputError):
        # With evidence ratings, a default model would change its whole form for a third rater.
        keeps_form = (
            not (before.evidence and isinstance(estimator, LatentEstimator)) or before == after
        )
        if keeps_form and estimator.sees(after) == after and not estimator.upper_bound:
            return estimator
    formula = None
    if (
        isinstance(estimator, LatentEstimator)
        and not (model := estimator.specify(before)).other_latent
    ):
        names = ["U", *(f"`{name}`" for name in after.names)]
        formula = " + ".join(
            "*".join(names[a] for a in m) for m in (*model.margins, (0, len(names) - 1))
        )
    return make_estimator("loglinear", model=formula, level=estimator.level)


def designs(world: World, estimator: Estimator, verified: float) -> Iterator[StudyDesign]:
    layout, known = world.layout, truth(world.joint)
    yield StudyDesign("more cases", "the study as it is", world, estimator)

    raters = [layout[axis].name for axis in layout.raters]
    se, sp = (
        np.mean([known[f"{rate}[{name}]"] for name in raters])
        for rate in ("sensitivity", "specificity")
    )
    more = _extended(world, Variable("extra"), np.array([[sp, 1 - sp], [1 - se, se]]))
    detail = f"of sensitivity {se:.2f} and specificity {sp:.2f}, independent of the others"
    yield StudyDesign("another rater", detail, more, _using_all(estimator, layout, more.layout))

    if not layout.groups:
        prevalence = known["prevalence"]
        low, high = prevalences = prevalence + np.array([-1, 1]) * min(
            0.2, prevalence / 2, (1 - prevalence) / 2
        )
        given_truth = np.array([(1 - prevalences) / (1 - prevalence), prevalences / prevalence]) / 2
        split = _extended(world, Variable("group", "group", ("low", "high")), given_truth)
        detail = f"equal groups of prevalence {low:.2f} and {high:.2f}, with the same error rates"
        yield StudyDesign(
            "a second group", detail, split, _using_all(estimator, layout, split.layout)
        )

    if verified > world.verified:
        checked = replace(world, verified=verified)
        detail = "the truth is found out for a random share of the cases"
        yield StudyDesign(
            f"verify {verified:.0%}", detail, checked, _using_all(estimator, layout, layout)
        )
