"""What a plan takes to be true: a world fitted to pilot data, or one made from stated rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simjury.core.errors import InputError
from simjury.core.world import World
from simjury.estimation.choice import Choice, choose_estimator, how_read
from simjury.plugins.discovery import make_generator
from simjury.reading.reader import Ratings
from simjury.validation.departures import MOST_LINKED_RATERS, Departures, median_odds_ratio

Rates = Mapping[str, Sequence[float]]
"""Each rater's sensitivity and specificity."""
Prevalence = float | Mapping[str, float]
"""One for all cases, or one for each group."""
_MOST_LOADING = 5.0
"""The most that the `random-effects` generator takes."""


@dataclass(frozen=True)
class Premise:
    world: World
    choice: Choice
    data: str | None = None
    reading: tuple[str, ...] = ()
    pilot: Departures | None = None

    def design_effect(self, estimand: str) -> float:
        """How many of the pilot's weighted or clustered cases are worth one of a simple sample."""
        return float(self.pilot.design_effects([estimand])[0]) if self.pilot else 1.0


def _check_dependence(raters: int, odds_ratio: float) -> None:
    """Shared difficulty, which stands for dependence among many raters, is never negative."""
    if raters > MOST_LINKED_RATERS and odds_ratio < 1:
        raise InputError(f"beyond {MOST_LINKED_RATERS} raters, odds_ratio must be at least 1")


def from_pilot(ratings: Ratings, choice: Choice, odds_ratio: float) -> Premise:
    """The world that fits the pilot data best, if the raters have this odds ratio."""
    counts = choice.estimator.view(ratings.counts)
    _check_dependence(len(counts.layout.raters), odds_ratio)
    departures = Departures(counts, choice.estimator)
    departure = departures.none if odds_ratio == 1 else next(departures.all_together([odds_ratio]))
    world = World.like(departure.joint, counts)
    return Premise(world, choice, ratings.name, tuple(how_read(ratings, counts)), departures)


def _stated_world(rates: Rates, prevalence: Prevalence, odds_ratio: float) -> World:
    raters = {
        name: dict(zip(("sensitivity", "specificity"), own, strict=False))
        for name, own in rates.items()
    }
    mix = {"groups" if isinstance(prevalence, Mapping) else "prevalence": prevalence}
    _check_dependence(len(raters), odds_ratio)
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


def from_rates(
    rates: Rates, prevalence: Prevalence, odds_ratio: float, estimator: Any, options: dict[str, Any]
) -> Premise:
    """`estimator` and its `options` are as the user gave them: the default depends on the world."""
    world = _stated_world(rates, prevalence, odds_ratio)
    choice = choose_estimator(estimator, options, world.expected(1))
    return Premise(world.select(choice.estimator.sees(world.layout)), choice)
