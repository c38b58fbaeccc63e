"""How the cases that a design needs vary over the worlds that a pilot allows.

Only one typical world is simulated. In each of the others, the estimator is applied once to the
table that the world expects, and its standard error there says how many cases would do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simjury.core.distributions import Distribution
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import STAND_IN_CASES, World
from simjury.estimation.plausible import range_of
from simjury.estimation.verifying import MOST_CASES
from simjury.inference.model_estimates import estimates_from
from simjury.planning.alternatives import StudyDesign
from simjury.planning.target import Target
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator
from simjury.simulation.guard import estimate_safely

MOST_QUICK_PATTERNS = 4096
"""A world with more is slow to fit in full, so a sample of it stands for its expected table."""
_ROUGH_STAND_IN = 2000
"""Its cases, where only a standard error is wanted."""
_LOWER_STRETCH = 1.6
"""Of the range's lower arm, in log n. A small pilot's posterior leans towards noisy raters, who
need more cases. This was chosen by the benchmark `plans`."""
_MIDDLE = (0.4, 0.6)
"""The simulated world's need lies between these quantiles."""
_SIZES_WITH_PRIORS = (300, 3000)
"""Priors matter at the sizes of real studies, and on a ridge they leave a floor."""


@dataclass(frozen=True, eq=False)
class Spread:
    """Rough numbers of cases, `MOST_CASES` where none is enough."""

    centre: float
    by_world: Array
    """Empty if the world was stated."""

    @property
    def limits(self) -> tuple[float, float]:
        if not len(self.by_world):
            return self.centre, self.centre
        low, high = range_of(self.by_world)
        served = self.by_world[self.by_world < MOST_CASES]
        middle = float(np.median(served)) if len(served) else low
        return middle * (low / middle) ** _LOWER_STRETCH, high

    @property
    def unserved(self) -> float:
        """The share of the worlds in which no number is enough."""
        return float(np.mean(self.by_world >= MOST_CASES)) if len(self.by_world) else 0.0


def true_values(joints: Sequence[Distribution], name: str) -> Array:
    return np.array([truth(joint, [name])[name] for joint in joints])


def is_quick(world: World) -> bool:
    return world.possible_patterns <= MOST_QUICK_PATTERNS


def _expected(world: World, cases: float) -> Counts:
    """A fit takes as long as its table has patterns, so a stand-in serves if it has fewer."""
    is_small = world.possible_patterns <= STAND_IN_CASES
    return world.expected(cases) if is_small else world.stand_in(cases, STAND_IN_CASES)


def rests_on_priors(design: StudyDesign, name: str) -> bool:
    """Whether there are stated priors, and the likelihood alone would leave a ridge."""
    estimator = design.estimator
    if not (estimator.states_priors and isinstance(estimator, LatentEstimator)):
        return False
    fit = estimator.fit(estimator.view(_expected(design.world, estimator.endless)))
    return bool(np.isnan(estimates_from(fit, fit, [name]).estimate[0, 0]))


def with_endless_data(design: StudyDesign, name: str) -> Estimates:
    """Of this one estimand, with no interval."""
    estimator = design.estimator.without_intervals()
    # On a ridge, chains cannot mix with truly endless data.
    cases = _SIZES_WITH_PRIORS[-1] if rests_on_priors(design, name) else estimator.endless
    result = estimate_safely(estimator, _expected(design.world, cases), [name])
    return replace(result, names=[name], values=result.on([name]))


def _typical_tables(worlds: Sequence[World], cases: float) -> list[Counts]:
    """In batches, a table of so many cases for each world."""
    if is_quick(worlds[0]):
        return [Counts.stacked([world.expected(cases) for world in worlds])]
    return [world.stand_in(cases, _ROUGH_STAND_IN) for world in worlds]


def _estimates_and_variances(
    estimator: Estimator, worlds: Sequence[World], name: str, cases: float
) -> tuple[Array, Array]:
    tables = _typical_tables(worlds, cases)
    # Most estimators give a standard error without the work of an interval.
    for interval in "none", "default":
        quick = estimator.model_copy(update={"interval": interval})
        found = [estimate_safely(quick, batch, [name]).on([name])[:2, :, 0] for batch in tables]
        estimates, se = np.hstack(found)
        if not np.isnan(se).all() or np.isnan(estimates).all():
            break
    return estimates, se**2


def _sizes_with_priors(design: StudyDesign, target: Target, truths: Array) -> tuple[Array, Array]:
    """The estimates that many cases tend to, and the cases needed, from posteriors at two sizes."""
    worlds = [design.world, *design.others]
    estimator = design.estimator
    few, many = _SIZES_WITH_PRIORS
    _, with_few = _estimates_and_variances(estimator, worlds, target.estimand, few)
    limits, with_many = _estimates_and_variances(estimator, worlds, target.estimand, many)
    if rests_on_priors(design, target.estimand):
        # The variance is floor + per_case / n.
        per_case = np.maximum(with_few - with_many, 0) / (1 / few - 1 / many)
        floor = with_many - per_case / many
        room = target.allowed_se(truths, limits, estimator.level) ** 2 - floor
        return limits, np.where(room > 0, per_case / room, np.inf)
    # The precision is the priors' and so much more for each case.
    gain = np.maximum(1 / with_many - 1 / with_few, 0) / (many - few)
    wanted = 1 / target.allowed_se(truths, truths, estimator.level) ** 2
    beyond_few = few + (wanted - 1 / with_few) / gain
    return truths, np.where(wanted > 1 / with_few, beyond_few, few * wanted * with_few)


def _needed(design: StudyDesign, target: Target, truths: Array) -> Array:
    """In the central world, and then in each of the others."""
    estimator = design.estimator
    name = target.estimand
    central_limit = with_endless_data(design, name).estimate[0, 0]
    if np.isnan(central_limit):
        return np.full(len(truths), np.inf)

    with np.errstate(divide="ignore", invalid="ignore"):
        if estimator.states_priors:
            limits, needed = _sizes_with_priors(design, target, truths)
        else:
            worlds = [design.world, *design.others]
            endless = estimator.endless
            limits, variances = _estimates_and_variances(estimator, worlds, name, endless)
            if not is_quick(design.world):
                # A sample's own error would pass for a bias, so all take the central world's.
                limits = truths + (central_limit - truths[0])
            needed = endless * variances / target.allowed_se(truths, limits, estimator.level) ** 2
    return np.where(target.is_within_reach(truths, limits) & ~np.isnan(needed), needed, np.inf)


def typical_of(
    design: StudyDesign, target: Target, design_effect: float
) -> tuple[StudyDesign, Spread]:
    """The design in the world that is to be simulated, and the rough sizes.

    The central world can need far more than most. Then one that needs about the median takes its
    place: that whose estimand is the nearest to its own.
    """
    worlds = [design.world, *design.others]
    truths = true_values([world.joint for world in worlds], target.estimand)
    needed = np.clip(design_effect * _needed(design, target, truths), 1, MOST_CASES)
    least, most = np.quantile(needed, _MIDDLE)
    distance = np.where((least <= needed) & (needed <= most), np.abs(truths - truths[0]), np.inf)
    place = int(distance.argmin())
    return replace(design, world=worlds[place]), Spread(float(needed[place]), needed[1:])
