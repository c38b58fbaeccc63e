"""Worlds that explain a user's table about as well as the model does, but break its assumptions.

Each departure is fixed in the model, and the rest is refitted: the truth moves, the data stay.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.core.definitions import gamma
from simjury.core.dependence import odds_ratio
from simjury.core.distributions import Distribution
from simjury.core.estimands import values_in
from simjury.core.tables import TRUTH, Array, Counts, Layout, Mask
from simjury.estimation.plausible import held_to_delta, modeller_for
from simjury.inference.resampling import design_effects
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit, maximise
from simjury.latent.model import Leaning, Margin, Model, Offset, fixed_dependence
from simjury.plugins.estimator import Estimator, require_raters
from simjury.validation.records import Scale

MOST_LINKED_RATERS = 8
"""Linking all raters takes one table of them all. Beyond this, shared difficulty stands for it."""
_SUMMARISED_PAIRS = 30
"""Enough pairs for a median."""
_STARTS = 32
_DIFFICULTY_NODES = 11

_ODDS_RATIO_STEPS = 7
_CROWDING = 1.4
"""Above 1, this crowds the steps towards mild dependence, where most estimates tip."""
_GROUP_RATIO_POWERS = (0.25, 0.5, 1.0)
_DELTA_STEPS = 4

_TUNING_ROUNDS = 5
_TUNED_WITHIN = 0.02
"""Of the log odds ratio that is wanted: about 2%."""
_LEAST_EFFECT = 1e-3
"""A strength that has no effect is taken to have this much, so that it can be divided by."""
# The refit absorbs part of any strength, at times all of it, so corrections are held back.
_CORRECTION_LIMITS = (0.4, 2.0)
_DAMPING = 0.9
_MOST_GAIN = 3.0


def _median_gamma(joint: Distribution, pairs: Sequence[Margin]) -> float:
    gammas = values_in(joint, [gamma(*pair) for pair in pairs])
    return float(np.median(gammas))


def summarised_pairs(layout: Layout) -> tuple[Margin, ...]:
    """The pairs whose median stands for all."""
    return tuple(itertools.islice(itertools.combinations(layout.raters, 2), _SUMMARISED_PAIRS))


def median_odds_ratio(joint: Distribution) -> float:
    """Of the pairs of raters, given the truth, the group and the evidence."""
    layout = joint.layout
    ratios = [odds_ratio(joint, *pair, *layout.evidence) for pair in summarised_pairs(layout)]
    return float(np.median(np.nan_to_num(ratios, nan=1.0)))


def _log_dependence(joint: Distribution) -> float:
    return math.log(max(median_odds_ratio(joint), 1))


def _odds_ratios_up_to(most: float) -> list[float]:
    """Rising from just above 1, to three figures."""
    powers = [(step / _ODDS_RATIO_STEPS) ** _CROWDING for step in range(1, _ODDS_RATIO_STEPS + 1)]
    rounded = dict.fromkeys(float(f"{most**power:.3g}") for power in powers)
    return [ratio for ratio in rounded if ratio > 1]


class _Refitted(NamedTuple):
    joint: Distribution
    loglik: float
    model: Model


@dataclass(frozen=True, eq=False)
class Departure:
    family: str
    scale: Scale
    size: float
    joint: Distribution
    loglik: float
    model: Model
    pairs: tuple[Margin, ...] = ()
    """The pairs of raters that it links."""

    @property
    def gamma(self) -> float:
        """The median γ of the pairs that it links, or else that of the first two raters."""
        return _median_gamma(self.joint, self.pairs or [self.joint.layout.raters[:2]])


class Departures:
    """`counts` holds the variables that the estimator sees. One with no model borrows the usual."""

    def __init__(self, counts: Counts, estimator: Estimator) -> None:
        require_raters(counts.layout, 2, "a validation or a plan")
        self.counts = counts
        self.layout = counts.layout
        self.estimator = estimator
        self.modeller = modeller_for(estimator)
        self.model = self.modeller.specify(self.layout)
        self.pairs = tuple(itertools.combinations(self.layout.raters, 2))
        self.delta = estimator.assumed_delta
        self.can_link_all = len(self.layout.raters) <= MOST_LINKED_RATERS

    @cached_property
    def fit(self) -> Fit:
        return self.modeller.fit(self.counts)

    @cached_property
    def none(self) -> Departure:
        """The world in which the assumptions hold."""
        return Departure("none", Scale.ODDS_RATIO, 1.0, *self._refit(self.model, self.delta))

    @property
    def best_loglik(self) -> float:
        """What a departure's is set against. With stated priors, it includes them."""
        return self.none.loglik if self.estimator.states_priors else float(self.fit.loglik[0])

    def design_effects(self, names: Sequence[str]) -> Array:
        """How many times weights or clusters multiply the variance of each estimate."""
        if self.counts.is_simple_sample:
            return np.ones(len(names))
        result = self.estimator.point(self.counts, names)
        effects = design_effects(self.counts, self.estimator.local_refit(result), result.se)[0]
        by_name = dict(zip(result.names, effects, strict=True))
        return np.array([by_name.get(name, 1.0) for name in names])

    def families(
        self, max_odds_ratio: float, max_group_ratio: float, max_delta: float
    ) -> Iterator[Iterator[Departure]]:
        """Each family's departures, from the mildest to the largest that is plausible."""
        ratios = _odds_ratios_up_to(max_odds_ratio)
        yield self.all_together(ratios)
        if self.can_link_all and not self.model.leaning:
            yield self._shared_difficulty(ratios)
        if max_group_ratio > 1:
            for group in self.layout.groups:
                yield self._more_errors_in(group, max_group_ratio, last=True)
                yield self._more_errors_in(group, max_group_ratio, last=False)
        if self.delta is not None and max_delta > self.delta:
            yield self._first_more_accurate(self.delta, max_delta)

    def all_together(self, ratios: Sequence[float]) -> Iterator[Departure]:
        """The worlds in which all raters err together, the median pair at each odds ratio."""
        family = "raters err together"
        if not self.can_link_all:
            return self._shared_difficulty(ratios)
        if len(self.pairs) == 1:
            return self._pair_together(family, self.pairs[0], ratios)

        def linked(strength: float) -> Model:
            return self._with(*fixed_dependence(list(self.pairs), math.exp(strength)))

        return self._tuned(family, linked, ratios)

    def _shared_difficulty(self, ratios: Sequence[float]) -> Iterator[Departure]:
        def swayed(strength: float) -> Model:
            return replace(self.model, leaning=Leaning(_DIFFICULTY_NODES, math.sqrt(strength)))

        # A model has one leaning, so this one must make up for any that it takes the place of.
        displaced = self._own_dependence if self.model.leaning else 0.0
        return self._tuned("shared difficulty", swayed, ratios, displaced)

    def _pair_together(
        self, family: str, pair: Margin, ratios: Sequence[float]
    ) -> Iterator[Departure]:
        for ratio in ratios:
            refitted = self._refit(self._with(*fixed_dependence([pair], ratio)), self.delta)
            yield Departure(family, Scale.ODDS_RATIO, ratio, *refitted, (pair,))

    def _more_errors_in(self, group: int, most: float, *, last: bool) -> Iterator[Departure]:
        """Errors are likelier at the last level of `group` than at its first, or the reverse."""
        levels = self.layout[group].levels
        family = f"more errors in {levels[-1] if last else levels[0]}"
        for power in _GROUP_RATIO_POWERS:
            ratio = most**power
            model = self._groups_differ(group, ratio if last else 1 / ratio)
            yield Departure(family, Scale.GROUP_RATIO, ratio, *self._refit_as_labelled(model))

    def _groups_differ(self, group: int, ratio: float) -> Model:
        """The odds of every error are `ratio` times as high in the last group as in the first."""
        tilt = math.log(ratio) * np.linspace(-0.5, 0.5, self.layout.shape[group])
        is_error = self.model.truth_of_class[:, None] != np.arange(2)
        effects = tuple(np.multiply.outer(is_error, tilt).ravel())
        return self._with(*(Offset((TRUTH, rater, group), effects) for rater in self.layout.raters))

    def _first_more_accurate(self, assumed: float, most: float) -> Iterator[Departure]:
        family = f"{self.layout.names[0]} is more accurate"
        for delta in np.linspace(assumed, most, _DELTA_STEPS + 1)[1:].tolist():
            yield Departure(family, Scale.DELTA, delta, *self._refit(self.model, delta))

    def _with(self, *offsets: Offset) -> Model:
        # The probit link takes single raters, so linked ones get the logit.
        leaning = self.model.leaning and replace(self.model.leaning, probit=False)
        return replace(self.model, offsets=self.model.offsets + offsets, leaning=leaning)

    @cached_property
    def _own_dependence(self) -> float:
        """The log odds ratio that the model allows for already. A departure comes on top of it."""
        if self.model.offsets or self.model.leaning:
            return _log_dependence(self.none.joint)
        return 0.0

    def _tuned(
        self,
        family: str,
        build: Callable[[float], Model],
        ratios: Sequence[float],
        displaced: float = 0.0,
    ) -> Iterator[Departure]:
        """Set a strength by trial, so that the median pair has each odds ratio given the truth.

        `build` makes the model of a strength, and drops `displaced` of the model's own dependence.
        """
        kept = self._own_dependence - displaced
        pairs = summarised_pairs(self.layout)
        gain = 1.0  # the strength for each unit of log odds ratio, carried from size to size
        for ratio in ratios:
            wanted = math.log(ratio) + displaced
            direction = math.copysign(1, wanted)
            for _ in range(_TUNING_ROUNDS):
                refitted = self._refit(build(gain * wanted), self.delta)
                effect = math.log(max(median_odds_ratio(refitted.joint), _LEAST_EFFECT)) - kept
                reached = direction * max(direction * effect, _LEAST_EFFECT)
                if abs(reached - wanted) < _TUNED_WITHIN:
                    break
                correction = np.clip(wanted / reached, *_CORRECTION_LIMITS) ** _DAMPING
                gain = min(gain * correction, _MOST_GAIN)
            yield Departure(family, Scale.ODDS_RATIO, ratio, *refitted, pairs)

    def _refit_as_labelled(self, model: Model) -> _Refitted:
        """For a model that says who errs more. Swapping a fit's classes would reverse that."""
        likelihood = self._likelihood(model)
        tables = np.zeros(_STARTS, int)
        peaks = likelihood.climb(tables, likelihood.engine.starts(_STARTS))
        is_upright: Mask = np.isclose(likelihood.oriented(tables, peaks.beta), peaks.beta).all(1)
        best = np.lexsort([peaks.objective, is_upright])[-1]
        loglik = peaks.objective[best] if is_upright[best] else -math.inf
        return _Refitted(likelihood.engine.joint(peaks.beta[best]), float(loglik), model)

    def _likelihood(self, model: Model) -> Likelihood:
        """With any stated priors: the data may leave a ridge, on which only they pick a point."""
        if self.estimator.states_priors:
            return self.modeller.with_prior(self.counts, model).likelihood
        return Likelihood(model, self.counts)

    def _refit(self, model: Model, delta: float | None) -> _Refitted:
        """The world of this model that fits the data best, among those with `delta` if given."""
        likelihood = self._likelihood(model)
        if self.estimator.states_priors:
            fit = maximise(likelihood, 1)  # from where raters beat chance, as its chains start
        else:
            fit = self.fit if model == self.model else maximise(likelihood, _STARTS)
        betas, logliks = (
            (fit.beta, fit.loglik) if delta is None else held_to_delta(likelihood, delta)
        )
        return _Refitted(fit.engine.joint(betas[0]), float(logliks[0]), model)
