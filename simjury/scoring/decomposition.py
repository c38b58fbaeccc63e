"""Split a bias into identification, specification, dependence and survey parts.

P is the world, P0 the same with independent raters, Q the nearest world in which the estimator's
assumptions hold, T what it returns on endless data, and θ the truth.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.plugins.estimator import Estimator
from simjury.scoring.measures import Measure

LIMITS = (
    *("T(P)", "T(P0)", "T(Q)", "θ(Q)", "informed T(P)"),
    *("low T(P)", "high T(P)", "low T(Q)", "high T(Q)"),
)
"""Stored in this order, so add only at the end. Low and high are the ends of a range."""
PARTS = ("identification_bias", "specification_bias", "dependence_bias", "survey_bias")
Attempt = Callable[[Estimator, Counts, Sequence[str]], Estimates]


def limits(estimator: Estimator, world: World, names: Sequence[str], attempt: Attempt) -> Array:
    """`LIMITS` for each estimand, NaN where the estimator gives none."""
    world = world.select(estimator.sees(world.layout))
    plain = estimator.without_intervals()

    def limit(of: Estimator, within: World) -> Array:
        """The value on endless data, then the low and high ends of its range: (3, estimands)."""
        result = attempt(of, within.expected(estimator.endless), names)
        return np.concatenate([result.on(names)[:1, 0], result.ranges_on(names)[:, 0]])

    values = np.full((len(LIMITS), len(names)), np.nan)
    values[[0, 5, 6]] = limit(plain, world)
    independent = world.joint.with_independent_raters()
    if np.abs(independent.probabilities - world.joint.probabilities).max() < 1e-14:
        values[1] = values[0]
    else:
        values[1] = limit(plain, replace(world, joint=independent))[0]
    if (nearest := estimator.nearest(independent)) is not None:
        values[[2, 7, 8]] = limit(plain, replace(world.missing_at_random(), joint=nearest))
        values[3] = list(truth(nearest, names).values())
    if (informed := plain.informed(world)) is not None:
        values[4] = limit(informed, world)[0]
    return values


def with_parts(found: dict[str, Measure], limits: Array, theta: Array) -> dict[str, Measure]:
    """The measures, with the parts of the bias. The first axis of `limits` is `LIMITS`."""
    in_p, in_p0, in_q, theta_q, informed_limit = limits[:5]
    found = dict(found)
    bias, informed = found["bias"], found.pop("informed_bias")
    paper = found.pop("paper_specification_bias")

    def exact(value: Array) -> Measure:
        return Measure(np.where(bias.n_used > 0, value, np.nan), 0 * value, bias.n_used)

    return found | {
        "identification_bias": exact(in_q - theta_q),
        "specification_bias": exact(in_p0 - in_q + theta_q - theta),
        "assumption_bias": exact(np.where(np.isnan(in_q - theta_q), in_p0 - theta, np.nan)),
        "dependence_bias": exact(in_p - in_p0),
        "survey_bias": bias._replace(value=bias.value - (in_p - theta)),
        "paper_identification_bias": exact(informed_limit - theta),
        "paper_survey_bias": informed._replace(value=informed.value - (informed_limit - theta)),
        "paper_specification_bias": paper._replace(value=paper.value + 0 * informed_limit),
    }
