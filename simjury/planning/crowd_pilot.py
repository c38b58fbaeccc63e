"""The premise of a plan from a pilot that is not a binary panel. Its worlds are drawn as crowds."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from simjury.core.assignments import AsRated
from simjury.core.crowd import Crowd, crowd_of_table, design_effect
from simjury.core.crowd_world import CrowdWorld
from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Counts
from simjury.crowds.fit_test import FitCheck, check_default_fit
from simjury.crowds.intervals import is_identified
from simjury.crowds.verified_rows import Filled
from simjury.estimation.choice import Choice, how_read
from simjury.estimation.crowd_truths import (
    cases_given_the_verified,
    chances_without_truth,
    worlds_with,
)
from simjury.estimation.crowd_worlds import model_crowds
from simjury.estimation.plausible import is_model_free
from simjury.estimation.verifying import CasesInHand
from simjury.planning.excerpt import Excerpt
from simjury.planning.premise import FEWEST_WORLDS, NOTHING_VERIFIED, Premise, Truths
from simjury.planning.records import Basis
from simjury.planning.rejection import p_in_words
from simjury.planning.target import PlanSettings
from simjury.plugins.defaults import REJECTED_BELOW, check_model, suited_model
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.reading.reader import Ratings

_TOO_FEW_RATINGS = (
    "two ratings of a case show that raters disagree, but not who is wrong. Give the pilot's "
    "cases a third rating, or verify some, and plan again"
)
_SOME_NEVER_VERIFIED = (
    "some kinds of case were never verified, so their truth may be anything. Verify a random "
    "sample, and plan again"
)
_FEWEST_VERIFIED = 20
"""With fewer, the forecast is near a guess, and the worlds make all raters look poor."""
_TOO_FEW_VERIFIED = (
    f"too few cases are verified to show how the raters err. Verify at least {_FEWEST_VERIFIED}, "
    "picked at random, and plan again"
)


def busiest_rater(counts: Counts) -> str:
    """The last, of any that tie."""
    workloads = crowd_of_table(counts).workloads.round(6)
    return counts.layout[max(reversed(counts.layout.raters), key=workloads.__getitem__)].name


def _refuse_what_no_world_holds(counts: Counts, estimator: Estimator, odds_ratio: float) -> None:
    if odds_ratio != 1:
        raise InputError(
            "with a pilot, --odds-ratio takes only a few raters of two classes. To allow for "
            "raters who err together, plan from verified cases with --truth, or state a --crowd"
        )
    if estimator.states_priors:
        raise InputError("plan takes stated priors only for a few raters of two classes")
    if counts.layout.evidence and not is_model_free(estimator, counts.layout):
        raise InputError(
            "plan takes evidence ratings only with two classes and no abstentions or scales; "
            "leave out --evidence, and name the raters with --raters"
        )


def _why_the_verified_will_not_do(crowd: Crowd) -> str:
    verified = crowd.values[0] @ (crowd.known != MISSING)
    if not verified:
        return NOTHING_VERIFIED
    if verified < min(_FEWEST_VERIFIED, crowd.n[0] / 2):
        return _TOO_FEW_VERIFIED
    return _SOME_NEVER_VERIFIED if Filled.of(crowd).fit.never_verified else ""


def _without_a_model(
    crowd: Crowd, excerpt: Excerpt, name: str, random: np.random.Generator
) -> Truths:
    if not _why_the_verified_will_not_do(crowd):
        drawn = cases_given_the_verified(excerpt.evidence, FEWEST_WORLDS, random)
        cases = [own * excerpt.weights[:, None] for own in drawn]
        centre, *others = worlds_with(excerpt.evidence, [np.mean(cases, axis=0), *cases])
        return Truths(Basis.VERIFIED, centre, list(others))
    rated = excerpt.in_proportion
    cases = [rated.values.T * chances for chances in chances_without_truth(rated, name)]
    return Truths(Basis.WORST_CASE, None, unknown=list(worlds_with(rated, cases)))


def _check_of_independence(counts: Counts, crowd: Crowd) -> FitCheck:
    """The test that `estimate` makes by default."""
    kind = suited_model(counts.layout, bool(counts.has_verified_cases[0])).kind
    if kind == "dawid-skene":
        return check_default_fit(crowd)
    model = make_estimator(kind).with_groups(counts.layout).without_intervals()
    found = check_model(counts, model.estimate(counts, ["prevalence"]))
    return found or FitCheck(math.nan)


def _with_the_model(
    bare: Premise, counts: Counts, excerpt: Excerpt, random: np.random.Generator
) -> Premise:
    crowd = crowd_of_table(counts)
    if not is_identified(crowd):
        return replace(bare, no_world=_TOO_FEW_RATINGS)
    check = _check_of_independence(counts, crowd)
    bare = replace(bare, fit_p_value=check.p_value)
    if check.p_value < REJECTED_BELOW:
        why = f"the pilot rejects independent errors ({p_in_words(check.p_value)}). {check.finding}"
        return replace(bare, no_world=f"{why.strip()} Only verified cases can settle it")

    assignment = AsRated(excerpt.in_proportion)
    drawn = model_crowds(excerpt.evidence, FEWEST_WORLDS, random)
    worlds = [replace(world, assignment=assignment) for world in drawn]
    shares = np.mean([world.shares for world in worlds], axis=0)
    rates = np.mean([world.rates for world in worlds], axis=0)
    centre = replace(worlds[0], shares=shares, rates=rates)
    truths = bare.truths
    if truths.centre is None:
        truths = Truths(Basis.MODEL, centre, list(worlds), truths.unknown)
    world = CrowdWorld(centre, 1, bare.in_hand.observation)
    return replace(bare, world=world, others=list(worlds), truths=truths)


def from_a_crowd(
    ratings: Ratings, choice: Choice, options: dict[str, Any], settings: PlanSettings, name: str
) -> Premise:
    """For a target about the estimand `name`. `options` are the estimator's."""
    counts = choice.estimator.view(ratings.counts)
    _refuse_what_no_world_holds(counts, choice.estimator, settings.odds_ratio)
    random = np.random.default_rng(settings.seed)
    crowd = crowd_of_table(counts)
    excerpt = Excerpt.of(crowd, name, random)
    truths = _without_a_model(crowd, excerpt, name, random)
    bare = Premise(
        choice,
        options,
        CasesInHand.of(counts, settings.have),
        truths,
        design_effect=design_effect(crowd),
        focus=excerpt.focus,
        ratings_per_case=crowd.ratings_per_case,
        data=ratings.name,
        reading=tuple(how_read(ratings, counts)),
    )
    if not is_model_free(choice.estimator, counts.layout):
        return _with_the_model(bare, counts, excerpt, random)
    if truths.centre is None:
        return replace(bare, no_world=_why_the_verified_will_not_do(crowd))
    world = CrowdWorld(truths.centre, 1, bare.in_hand.observation)  # type: ignore[arg-type]
    return replace(bare, world=world, others=truths.others)
