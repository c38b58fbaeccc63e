"""Split a bias into identification, specification, dependence and survey parts.

P is the world, P0 the same with independent raters, Q the nearest world in which the estimator's
assumptions hold, T what it returns on endless data, and θ the truth.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simjury.core.crowd_world import CrowdWorld
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts
from simjury.core.world import World
from simjury.plugins.estimator import Estimator
from simjury.scoring.crowd_scores import SCORES
from simjury.scoring.measures import Measure

LIMITS = (
    *("T(P)", "T(P0)", "T(Q)", "θ(Q)", "informed T(P)"),
    *("low T(P)", "high T(P)", "low T(Q)", "high T(Q)"),
    "stand-in noise",
)
"""Stored in this order, so add only at the end. Low and high are the ends of a range.

The noise is the s.e. of T in a crowd, as a multiple of that of one replication.
"""
STAND_IN_TIMES = 50
"""A crowd with this many times the cases stands for endless data."""
MOST_RATINGS_TO_SPLIT = 40_000
PARTS = ("identification_bias", "specification_bias", "dependence_bias", "survey_bias")
Attempt = Callable[[Estimator, Counts, Sequence[str]], Estimates]


def is_split(world: World) -> bool:
    """Whether its stand-ins are small enough to fit in seconds."""
    return not isinstance(world, CrowdWorld) or world.table_size <= MOST_RATINGS_TO_SPLIT


def _in_a_crowd(
    estimator: Estimator, world: CrowdWorld, names: Sequence[str], attempt: Attempt
) -> dict[str, Any]:
    """Only T(P) and T(P0), since a sample's range is wider than that of endless data."""
    wanted = [name for name in names if name not in SCORES]
    if not (wanted and is_split(world)):
        return {}

    def limit(within: World) -> Array:
        stand_in = within.expected(STAND_IN_TIMES * world.n)
        return attempt(estimator.without_intervals(), stand_in, wanted).on(names)[0, 0]

    independent = world.without_dependence()
    as_it_is = limit(world)
    return {
        "T(P)": as_it_is,
        "T(P0)": as_it_is if independent.joint is world.joint else limit(independent),
        "stand-in noise": np.full(len(names), STAND_IN_TIMES**-0.5),
    }


def limits(estimator: Estimator, world: World, names: Sequence[str], attempt: Attempt) -> Array:
    """`LIMITS` for each estimand, NaN where the estimator gives none."""
    search = _in_a_crowd if isinstance(world, CrowdWorld) else _in_a_panel
    found = search(estimator, world, names, attempt)  # type: ignore[arg-type]
    return np.array([found.get(name, np.full(len(names), np.nan)) for name in LIMITS])


def _in_a_panel(
    estimator: Estimator, world: World, names: Sequence[str], attempt: Attempt
) -> dict[str, Any]:
    seen, plain = estimator.sees(world.layout), estimator.without_intervals()
    # Variables that the estimator ignores may still decide what it gets to see.
    if world.observation.rests_on(seen.names):
        world = world.select(seen)
    independent = world.without_dependence()

    def limit(of: Estimator, within: World) -> Array:
        """The value on endless data, then the low and high ends of its range: (3, estimands)."""
        result = attempt(of, within.expected(estimator.endless), names)
        return np.concatenate([result.on(names)[:1, 0], result.ranges_on(names)[:, 0]])

    found = {}
    found["T(P)"], found["low T(P)"], found["high T(P)"] = limit(plain, world)
    is_independent = world.independent is None and independent.joint.is_close_to(world.joint)
    found["T(P0)"] = found["T(P)"] if is_independent else limit(plain, independent)[0]
    independent = independent.select(seen)
    if (nearest := estimator.nearest(independent.joint)) is not None:
        assumed = replace(independent.missing_at_random(), joint=nearest)
        found["T(Q)"], found["low T(Q)"], found["high T(Q)"] = limit(plain, assumed)
        found["θ(Q)"] = list(truth(nearest, names).values())
    if (informed := plain.informed(world.select(seen))) is not None:
        found["informed T(P)"] = limit(informed, world)[0]
    return found


def with_parts(found: dict[str, Measure], limits: Array, theta: Array) -> dict[str, Measure]:
    """The measures, with the parts of the bias. The first axis of `limits` is `LIMITS`."""
    limit = dict(zip(LIMITS, limits, strict=True))
    found = dict(found)
    bias = found["bias"]
    informed_bias = found.pop("informed_bias")
    excess = found.pop("paper_specification_bias")

    noise = np.nan_to_num(limit["stand-in noise"] * found["empirical_se"].value)

    def exact(value: Array, mcse: Array | float = 0.0) -> Measure:
        return Measure(np.where(bias.n_used > 0, value, np.nan), 0 * value + mcse, bias.n_used)

    endless_error = limit["T(P)"] - theta
    independent_error = limit["T(P0)"] - theta
    identification = limit["T(Q)"] - limit["θ(Q)"]
    informed_error = limit["informed T(P)"] - theta
    assumption = np.where(np.isnan(identification), independent_error, np.nan)
    dependence = limit["T(P)"] - limit["T(P0)"]
    return found | {
        "identification_bias": exact(identification),
        "specification_bias": exact(independent_error - identification),
        "assumption_bias": exact(assumption, noise),
        "dependence_bias": exact(dependence, math.sqrt(2) * noise * (dependence != 0)),
        "survey_bias": Measure(bias.value - endless_error, np.hypot(bias.mcse, noise), bias.n_used),
        "paper_identification_bias": exact(informed_error),
        "paper_survey_bias": informed_bias._replace(value=informed_bias.value - informed_error),
        "paper_specification_bias": excess._replace(
            value=np.where(np.isnan(informed_error), np.nan, excess.value)
        ),
    }


_RANGE_SLACK = 1e-3
"""A range's ends are searched for to half of this, and the truth often lies exactly at one."""


def has_endless_range(limits: Sequence[Sequence[float]]) -> bool:
    """Whether endless data leave a range for any estimand, given the rows of `LIMITS`."""
    lows = (row for name, row in zip(LIMITS, limits, strict=False) if name.startswith("low "))
    return any(not math.isnan(low) for row in lows for low in row)


def endless_ranges(limits: Array, theta: Array) -> dict[str, Measure]:
    """Identification where endless data give a range and no value: in Q, and then in P."""
    limit = dict(zip(LIMITS, limits, strict=True))
    found: dict[str, Array] = {}
    for name, world, true in ("identification", "Q", limit["θ(Q)"]), ("endless", "P", theta):
        low = limit[f"low T({world})"] - true
        high = limit[f"high T({world})"] - true
        holds = (low <= _RANGE_SLACK) & (high >= -_RANGE_SLACK)
        found |= {
            f"{name}_range_width": high - low,
            f"{name}_range_coverage": np.where(np.isnan(high - low), np.nan, holds),
            f"{name}_range_low_bias": low,
            f"{name}_range_high_bias": high,
        }
    return {
        name: Measure(value, np.zeros_like(value), np.full_like(value, np.inf))
        for name, value in found.items()
    }
