"""The premise of a plan from pilot data: the worlds that they allow."""

import math
from dataclasses import replace
from typing import Any

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Counts
from simjury.core.world import World
from simjury.estimation.choice import Choice, how_read
from simjury.estimation.plausible import (
    central_world,
    design_effect,
    is_model_free,
    modeller_for,
    plausible_worlds,
)
from simjury.estimation.verifying import CasesInHand, worlds_without_truth
from simjury.planning.crowd_pilot import from_a_crowd
from simjury.planning.premise import (
    FEWEST_WORLDS,
    NOTHING_VERIFIED,
    Premise,
    Truths,
    check_dependence,
)
from simjury.planning.records import Basis
from simjury.planning.rejection import fit_p_value, why_rejected
from simjury.planning.spread import MOST_QUICK_PATTERNS
from simjury.planning.target import PlanSettings
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.reading.reader import Ratings
from simjury.validation.departures import Departures

_WORLDS = 199
_SLOW_WORLDS = FEWEST_WORLDS
_WORLDS_WITH_PRIORS = 79
"""Each costs two posteriors for every design."""
_ODDS_RATIO_UNUSED = "The odds ratio is not used: the verified cases show how the raters err."


def _how_many_worlds(counts: Counts, estimator: Estimator) -> int:
    levels = counts.layout.shape[1:]
    has_gaps = (counts.patterns[counts.values[0] > 0, 1:] == MISSING).any(axis=0)
    patterns = math.prod(size + bool(gap) for size, gap in zip(levels, has_gaps, strict=True))
    if math.prod(levels) > MOST_QUICK_PATTERNS / 8 or patterns > MOST_QUICK_PATTERNS:
        return _SLOW_WORLDS
    return _WORLDS_WITH_PRIORS if estimator.states_priors else _WORLDS


def _without_a_model(counts: Counts, effect: float, seed: int) -> Truths:
    if not counts.has_verified_cases[0]:
        return Truths(Basis.WORST_CASE, None, unknown=worlds_without_truth(counts, _WORLDS, seed))
    verified = make_estimator("verified")
    size = _how_many_worlds(counts, verified)
    worlds = plausible_worlds(counts, verified, size, seed, effect=effect)
    return Truths(Basis.VERIFIED, central_world(worlds, verified), worlds)


def _model_identifies(estimator: Estimator, world: World, name: str) -> bool:
    """Judged on the central world, since a pilot on the boundary can seem to identify anything."""
    found = modeller_for(estimator).point(world.expected(world.n), [name])
    return not math.isnan(found.estimate[0, 0])


def _with_the_model(bare: Premise, counts: Counts, settings: PlanSettings, name: str) -> Premise:
    """With the worlds of the estimator's model at the stated odds ratio, unless it is rejected."""
    estimator = bare.choice.estimator
    departures = Departures(counts, estimator)
    odds_ratio = settings.odds_ratio
    assumed = departures.none if odds_ratio == 1 else next(departures.all_together([odds_ratio]))
    p = fit_p_value(departures, assumed, bare.design_effect)
    if p < REJECTED_BELOW:
        return replace(bare, no_world=why_rejected(departures, odds_ratio, p), fit_p_value=p)

    size = _how_many_worlds(counts, estimator)
    worlds = plausible_worlds(counts, estimator, size, settings.seed, model=assumed.model)
    centre = central_world(worlds, estimator, assumed.model)
    world = World.like(centre, counts)
    truths = bare.truths
    if truths.centre is None and _model_identifies(estimator, world, name):
        truths = Truths(Basis.MODEL, centre, worlds, truths.unknown)
    return replace(bare, world=world, others=worlds, truths=truths, fit_p_value=p)


def from_pilot(
    ratings: Ratings, choice: Choice, options: dict[str, Any], settings: PlanSettings, name: str
) -> Premise:
    """For a target about the estimand `name`. `options` are the estimator's."""
    estimator = choice.estimator
    counts = estimator.view(ratings.counts)
    if settings.have and settings.have < round(counts.n[0]):
        raise InputError(f"--have counts the pilot's cases too, and it has {counts.n[0]:,.0f}")
    if not counts.layout.is_binary_panel:
        return from_a_crowd(ratings, choice, options, settings, name)
    check_dependence(len(counts.layout.raters), settings.odds_ratio)
    effect = design_effect(counts, estimator, name)
    truths = _without_a_model(counts, effect, settings.seed)
    bare = Premise(
        choice,
        options,
        CasesInHand.of(counts, settings.have),
        truths,
        design_effect=effect,
        data=ratings.name,
        reading=tuple(how_read(ratings, counts)),
    )
    if not is_model_free(estimator, counts.layout):
        return _with_the_model(bare, counts, settings, name)
    if truths.centre is None:
        return replace(bare, no_world=NOTHING_VERIFIED)
    if settings.odds_ratio != 1:
        bare = replace(bare, reading=(*bare.reading, _ODDS_RATIO_UNUSED))
    return replace(bare, world=World.like(truths.centre, counts), others=truths.others)
