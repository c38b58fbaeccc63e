"""Where, among the open worlds, something first goes wrong."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from simjury.validation.records import Assessment, Scale, TriedWorld

Excess = Callable[[TriedWorld], float]
"""How far a world is past some limit: positive where it has gone wrong, NaN if not measured."""
_NEVER_ZERO = 1e-12


@dataclass(frozen=True)
class Crossing:
    """The departure at which an excess passes zero."""

    family: str
    scale: Scale
    size: float
    gamma: float

    def in_words(self) -> str:
        size = f"{self.size:.2g}" if self.size < 10 else f"{self.size:.0f}"
        match self.scale:
            case Scale.ODDS_RATIO:
                return f"an odds ratio of {size} (γ = {self.gamma:.3f}; {self.family})"
            case Scale.DELTA:
                return f"δ = {size} ({self.family})"
            case Scale.GROUP_RATIO:
                return f"a ratio of {size} between groups' odds of error ({self.family})"


@dataclass(frozen=True)
class Crossings:
    """The mildest crossing that is a dependence, and the mildest that is some other departure."""

    dependence: Crossing | None
    other: Crossing | None

    def in_words(self) -> list[str]:
        return [each.in_words() for each in (self.dependence, self.other) if each]


def _crossing(assumed: TriedWorld, family: Sequence[TriedWorld], excess: Excess) -> Crossing | None:
    """Interpolated between the last open world that is within the limit and the first past it."""
    scale = family[0].scale
    before = assumed.model_copy(update={"size": scale.origin})
    for world in family:
        if not world.open or math.isnan(excess(world)):
            continue
        if excess(world) > 0:
            part = excess(before) / (excess(before) - excess(world) - _NEVER_ZERO)
            part = min(max(part, 0), 1)
            size = scale.between(before.size, world.size, part)
            gamma = before.gamma + part * (world.gamma - before.gamma)
            return Crossing(world.family, scale, size, gamma)
        before = world
    return None


def mildest_crossings(assessment: Assessment, excess: Excess) -> Crossings:
    families = assessment.families.values()
    found = (_crossing(assessment.assumed, family, excess) for family in families)
    mildest_first = sorted(filter(None, found), key=lambda crossing: crossing.size)
    dependences = (each for each in mildest_first if each.scale is Scale.ODDS_RATIO)
    others = (each for each in mildest_first if each.scale is not Scale.ODDS_RATIO)
    return Crossings(next(dependences, None), next(others, None))
