"""The premise of a plan with no pilot: a world made from stated rates."""

from collections.abc import Mapping, Sequence
from typing import Any

from simjury.core.crowd_world import CrowdWorld
from simjury.core.errors import InputError
from simjury.core.world import World
from simjury.estimation.choice import choose_estimator
from simjury.estimation.verifying import CasesInHand
from simjury.planning.excerpt import named_raters
from simjury.planning.premise import Premise, Truths, check_dependence
from simjury.planning.records import MOST_SIMULATED_RATINGS, Basis
from simjury.planning.target import PlanSettings
from simjury.plugins.discovery import make_generator
from simjury.validation.departures import MOST_LINKED_RATERS, median_odds_ratio

Rates = Mapping[str, Sequence[float]]
"""Each rater's sensitivity and specificity."""
Prevalence = float | Mapping[str, float]
"""One for all cases, or one for each group."""
_MOST_LOADING = 5.0
"""The most that the `random-effects` generator takes."""
_TYPICAL_CASES = 1000
_FEWEST_RATINGS = 80
_USUAL_CASES = 10_000
"""The rated cases that the user is taken to have, unless `have` says."""


def _stated_world(rates: Rates, prevalence: Prevalence, odds_ratio: float) -> World:
    raters = {
        name: dict(zip(("sensitivity", "specificity"), own, strict=False))
        for name, own in rates.items()
    }
    mix = {"groups" if isinstance(prevalence, Mapping) else "prevalence": prevalence}
    check_dependence(len(raters), odds_ratio)
    if len(raters) == 1:
        # A panel takes two raters, so a twin joins and is left out again.
        (name,) = rates
        pair = _stated_world({**rates, f"{name}_": rates[name]}, prevalence, 1.0)
        return pair.select(pair.layout.select([1, *pair.layout.groups]))
    if len(raters) <= MOST_LINKED_RATERS or odds_ratio == 1:
        return make_generator("panel", n=1, raters=raters, odds_ratio=odds_ratio, **mix).world()

    from scipy.optimize import brentq

    def swayed(loading: float) -> World:
        return make_generator("random-effects", n=1, raters=raters, loading=loading, **mix).world()

    def excess(loading: float) -> float:
        return median_odds_ratio(swayed(loading).joint) - odds_ratio

    if excess(_MOST_LOADING) < 0:
        raise InputError(f"no shared difficulty gives these raters an odds ratio of {odds_ratio:g}")
    return swayed(brentq(excess, 0, _MOST_LOADING, xtol=1e-4))


def from_crowd_settings(
    crowd: Mapping[str, Any], settings: PlanSettings, estimator: Any, options: dict[str, Any]
) -> Premise:
    """`crowd` has options of the generator of that name."""
    if "n" in crowd:
        raise InputError("n is what a plan finds; give the cases that you have with --have")
    if settings.odds_ratio != 1:
        crowd = {**crowd, "odds_ratio": settings.odds_ratio}
    world = make_generator("crowd", **{**crowd, "n": 1}).world()
    assert isinstance(world, CrowdWorld)
    choice = choose_estimator(estimator, options, world.expected(_TYPICAL_CASES))
    cases, share = settings.have or _USUAL_CASES, world.observation.verified
    return Premise(
        choice,
        options,
        CasesInHand(cases, share * cases, world.observation, share),
        Truths(Basis.STATED, world.joint),
        world,
        ratings_per_case=world.ratings_per_case,
        is_independent=world.joint.with_independent_raters() is world.joint,
    )


def refuse_a_light_rater(world: World, name: str) -> None:
    """The largest sample would hold too few of its ratings to extrapolate from."""
    assert isinstance(world, CrowdWorld)
    shares = world.joint.workloads[named_raters(world.layout, name)] / world.ratings_per_case
    if (shares * MOST_SIMULATED_RATINGS < _FEWEST_RATINGS).any():
        raise InputError(
            f"a stated rater must give 1 in {MOST_SIMULATED_RATINGS // _FEWEST_RATINGS} "
            "of the ratings to be planned for; state fewer raters, or plan from a pilot"
        )


def from_rates(
    rates: Rates,
    prevalence: Prevalence,
    settings: PlanSettings,
    estimator: Any,
    options: dict[str, Any],
) -> Premise:
    """`estimator` and its `options` are as the user gave them: the default depends on the world."""
    world = _stated_world(rates, prevalence, settings.odds_ratio)
    choice = choose_estimator(estimator, options, world.expected(1))
    world = world.select(choice.estimator.sees(world.layout))
    in_hand = CasesInHand(settings.have or _USUAL_CASES, 0, world.observation, 0)
    return Premise(choice, options, in_hand, Truths(Basis.STATED, world.joint), world)
