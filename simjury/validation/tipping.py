"""The mildest departure from the assumptions at which a truth leaves its band."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.plugins.defaults import REJECTED_BELOW
from simjury.validation.bands import Band
from simjury.validation.records import Assessment, Scale, Source, TriedWorld

_NEVER_ZERO = 1e-12


@dataclass(frozen=True)
class Crossing:
    """The refitted departure whose truth is on the edge of the band."""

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


def _crossing(assumed: TriedWorld, family: Sequence[TriedWorld], band: Band) -> Crossing | None:
    """Interpolated between the last open world that is within the band and the first past it."""

    def excess(world: TriedWorld) -> float:
        return band.excess(world.truth[band.name], world.truth[band.name])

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


def has_refits(assessment: Assessment) -> bool:
    """Refits are measured against the model, so they show nothing if the data reject it."""
    return bool(assessment.families) and not assessment.fit_p_value < REJECTED_BELOW


def mildest_crossings(assessment: Assessment, band: Band) -> list[Crossing]:
    """The mildest that is a dependence, and then the mildest that is some other departure."""
    if not has_refits(assessment):
        return []
    found = (_crossing(assessment.assumed, each, band) for each in assessment.families.values())
    mildest_first = sorted(filter(None, found), key=lambda crossing: crossing.size)
    dependences = [each for each in mildest_first if each.scale is Scale.ODDS_RATIO]
    others = [each for each in mildest_first if each.scale is not Scale.ODDS_RATIO]
    return dependences[:1] + others[:1]


def _gamma_at(assessment: Assessment, odds_ratio: float) -> float | None:
    """In the refitted worlds in which all raters err together."""
    together = next(iter(assessment.families.values()), [])
    if not together or together[0].scale is not Scale.ODDS_RATIO:
        return None
    worlds = [assessment.assumed, *together]
    log_sizes = [math.log(world.size) for world in worlds]
    return float(np.interp(math.log(odds_ratio), log_sizes, [world.gamma for world in worlds]))


@dataclass(frozen=True)
class Tipping:
    """All None if the truth stays in the band."""

    odds_ratio: float | None = None
    gamma: float | None = None
    source: Source | None = None


def tipping_point(assessment: Assessment, band: Band) -> Tipping:
    """The last odds ratio with bounds inside the band or, if there is none, a departure's."""
    if band.holds(*assessment.bounds(band.name)):
        return Tipping()
    if bracket := band.bracket(assessment.ladder(band.name)):
        return Tipping(bracket.inside, _gamma_at(assessment, bracket.inside), Source.BOUNDS)
    for crossing in mildest_crossings(assessment, band):
        if crossing.scale is Scale.ODDS_RATIO:
            return Tipping(crossing.size, crossing.gamma, Source.DEPARTURES)
    return Tipping()
