"""The search where samples are drawn case by case, so that large ones cannot be afforded.

With N cases, of which v are verified, an estimate's variance is V / N + E (1 / v - 1 / N). A study
that is too large to draw is stood for by a smaller one, whose errors and intervals are shrunk as
that formula says. With a fixed share verified, or none, this is the square-root law.
"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simjury.core.crowd_world import CrowdWorld
from simjury.core.distributions import Distribution
from simjury.core.estimates import Estimates
from simjury.core.tables import Array
from simjury.estimation.plausible import is_verified
from simjury.estimation.verifying import MOST_CASES
from simjury.planning.alternatives import StudyDesign
from simjury.planning.records import MOST_SIMULATED_RATINGS, Criterion, SizedDesign
from simjury.planning.search import FORMULA_ERROR, Search, Size, mean_is_settled
from simjury.planning.spread import Spread, true_values
from simjury.planning.target import Target
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator
from simjury.plugins.latent_estimator import LatentEstimator
from simjury.simulation.guard import estimate_safely
from simjury.simulation.sampling import samples
from simjury.validation.failures import failure_reasons

_ROUGH_RATINGS = 8_000
_CASES = (500, 2000)
"""The limits on a sample for a rough size. The lower holds for any limit on ratings."""
_SHARE_FOR_ERRORS = 0.25
"""So many are verified to find E."""
_ENOUGH_VERIFIED = 400
"""A smaller study keeps so many of the verified, since fewer give intervals beyond the formula."""
_REUSED_WITHIN = 1.6
"""Samples serve for any study whose sizes are within this factor of theirs."""
_LINE_POINTS = 3
_FIRST_SAMPLES = 10
_SAMPLES_FOR_BIAS = 16
_CLEAR_BIAS = 3
"""In standard errors."""


def rough_cases(ratings_per_case: float) -> int:
    return int(np.clip(_ROUGH_RATINGS / ratings_per_case, *_CASES))


class _Study(NamedTuple):
    cases: float
    verified: float

    def is_near(self, other: "_Study") -> bool:
        return bool((np.abs(np.log1p(self) - np.log1p(other)) < math.log(_REUSED_WITHIN)).all())


class _Variance(NamedTuple):
    whole: float
    """V"""
    missed: float = 0.0
    """E, the part that the forecast of the truth misses. It is zero for any model."""

    def of(self, study: _Study) -> float:
        unverified = max(1 / (study.verified or study.cases) - 1 / study.cases, 0)
        return self.whole / study.cases + self.missed * unverified


def _sampled_variance(estimator: Estimator, world: CrowdWorld, target: Target, seed: int) -> float:
    """Per case, as the target sees it: an interval also allows for errors that were not seen."""
    world = replace(world, n=rough_cases(world.ratings_per_case))
    crowd = world.draw(np.random.default_rng(seed), 1)
    usual = estimator.model_copy(update={"interval": "default"})
    names = [target.estimand]
    _, se, lower, upper = estimate_safely(usual, crowd, names).on(names)[:, 0, 0]
    if target.criterion is not Criterion.RMSE:
        se = (upper - lower) / (2 * NormalDist().inv_cdf(0.5 + estimator.level / 2))
    return world.n * float(se) ** 2


_OF_VERIFIED: WeakKeyDictionary[Distribution, dict[Target, _Variance]] = WeakKeyDictionary()
"""Several designs differ only in how many cases they verify."""


def _variance(design: StudyDesign, world: CrowdWorld, target: Target, seed: int) -> _Variance:
    if not is_verified(design.estimator):
        return _Variance(_sampled_variance(design.estimator, world, target, seed))
    known = _OF_VERIFIED.setdefault(world.joint, {})
    if target not in known:
        whole, partly = (
            _sampled_variance(design.estimator, world.with_verified(share), target, seed)
            for share in (1.0, _SHARE_FOR_ERRORS)
        )
        known[target] = _Variance(whole, max(partly - whole, 0) / (1 / _SHARE_FOR_ERRORS - 1))
    return known[target]


def _variances(design: StudyDesign, target: Target) -> Array:
    """V and E in the central world, and then in each of the others: (worlds, 2)."""
    worlds = enumerate([design.world, *design.others])
    return np.array([_variance(design, own, target, seed) for seed, own in worlds])  # type: ignore[arg-type]


@np.errstate(divide="ignore", invalid="ignore")
def _sizes(
    variances: Array, design: StudyDesign, target: Target, effect: float, bias: float
) -> Array:
    truths = true_values([own.joint for own in (design.world, *design.others)], target.estimand)
    allowed = target.allowed_se(truths, truths + bias, design.estimator.level) ** 2 / effect
    whole, missed = variances.T
    if design.in_hand:
        cases = design.in_hand.cases
        some = missed / (allowed - (whole - missed) / cases)
        needed = np.where(whole / cases < allowed, some, whole / allowed)
    else:
        share = design.world.observation.verified or 1.0
        needed = (whole + missed * (1 / share - 1)) / allowed
    is_served = target.is_within_reach(truths, truths + bias) & ~np.isnan(needed)
    return np.clip(np.where(is_served, needed, np.inf), 1, MOST_CASES)


def rough_sizes(design: StudyDesign, target: Target, effect: float) -> Array:
    """With no bias: in the central world, and then in the others. `MOST_CASES` if none serves."""
    return _sizes(_variances(design, target), design, target, effect, 0.0)


def spread_of(needed: Array) -> Spread:
    """Each rough size is from one sample, so the median stands for the central world's."""
    return Spread(float(np.median(needed)), needed[1:])


@dataclass
class CrowdSearch(Search):
    _drawn: dict[_Study, list[Estimates]] = field(default_factory=dict, init=False)
    _central: _Variance = field(default=_Variance(1.0), init=False)
    _bias: float = field(default=0.0, init=False)
    _blank: str = field(default="", init=False)
    _may_draw: bool = field(default=True, init=False)

    def run(self) -> SizedDesign:
        variances = _variances(self.design, self.target)
        if len(usable := variances[variances[:, 0] > 0]):
            self._central = _Variance(*usable.mean(axis=0))
        if not self._is_consistent:
            self._find_the_bias()
        if self.spread is None:
            needed = _sizes(variances, self.design, self.target, self.design_effect, self._bias)
            self.spread = spread_of(needed)
        found = super().run()
        is_extrapolated = found.n is not None and self._is_extrapolated(found.n)
        return found.model_copy(update={"extrapolated": is_extrapolated})

    @property
    def _world(self) -> CrowdWorld:
        assert isinstance(self.design.world, CrowdWorld)
        return self.design.world

    @property
    def _goes_by_formula(self) -> bool:
        """Verifying shows no claim that is false in most worlds, whatever it does in this one."""
        is_unserved = self.spread is not None and self.spread.centre >= MOST_CASES
        return bool(self.design.in_hand and self.target.claim and is_unserved)

    @property
    def _is_consistent(self) -> bool:
        """Whether it is known to have no lasting bias. No sample is large enough to show that."""
        estimator = self.design.estimator
        is_a_model = isinstance(estimator, LatentEstimator | type(make_estimator("dawid-skene")))
        return is_verified(estimator) or (is_a_model and self.design.is_independent)

    def _find_the_bias(self) -> None:
        result = self._samples_of(self._affordable(self._study(MOST_CASES)), _SAMPLES_FOR_BIAS)
        errors = result.on([self.target.estimand])[0, :, 0] - self._truth
        errors = errors[~np.isnan(errors)]
        if len(errors) < 2:
            self._bias = math.nan
            self._blank = result.failures.get(0, "")
        elif abs(errors.mean()) > _CLEAR_BIAS * errors.std(ddof=1) / math.sqrt(len(errors)):
            self._bias = float(errors.mean())

    def _limit(self) -> tuple[float, str]:
        return self._truth + self._bias, self._blank

    def _study(self, n: int) -> _Study:
        """In independent cases of the design's world."""
        if in_hand := self.design.in_hand:
            return _Study(max(in_hand.cases, n) / self.design_effect, n / self.design_effect)
        cases = n / self.design_effect
        return _Study(cases, cases * self._world.observation.verified)

    def _affordable(self, study: _Study) -> _Study:
        most = max(MOST_SIMULATED_RATINGS / self._world.ratings_per_case, _CASES[0])
        cases = max(round(min(study.cases, most)), 1)
        verified = study.verified * cases / study.cases
        if is_verified(self.design.estimator):
            verified = max(verified, min(study.verified, _ENOUGH_VERIFIED))
        return _Study(cases, min(verified, cases))

    def _is_extrapolated(self, n: float) -> bool:
        study = self._study(round(n))
        return self._affordable(study).cases < round(study.cases)

    def _samples_of(self, study: _Study, replications: int) -> Estimates:
        """At least so many, with those that were drawn before."""
        drawn = self._drawn.setdefault(study, [])
        world = replace(self._world, n=round(study.cases))
        world = world.with_verified(study.verified / study.cases)
        crowds = samples(world, replications, self.settings.seed, tuple(study), len(drawn))
        drawn += [self._estimated([crowd]) for crowd in crowds]
        return Estimates.joined(drawn)

    def _stand_in(self, study: _Study) -> _Study:
        wanted = self._affordable(study)
        if self._may_draw or not self._drawn:
            return next(filter(wanted.is_near, self._drawn), wanted)
        near = list(filter(wanted.is_near, self._drawn))
        return max(near or self._drawn, key=lambda each: len(self._drawn[each]))

    def _enough_samples(self, n: int, most: int) -> Estimates:
        study = self._study(n)
        stand_in = self._stand_in(study)
        names = [self.target.estimand]
        result = self._samples_of(stand_in, _FIRST_SAMPLES)
        _, _, lower, upper = result.on(names)[..., 0]
        is_enough = self.target.criterion is Criterion.WIDTH and mean_is_settled(upper - lower)
        if self._may_draw and not is_enough:
            result = self._samples_of(stand_in, min(most, self.settings.replications))

        shrinkage = math.sqrt(self._central.of(study) / self._central.of(stand_in))
        limit, _ = self._limit()
        values = limit + shrinkage * (result.on(names) - limit)
        values[1] = shrinkage * result.on(names)[1]
        return replace(result, names=names, values=values)

    @property
    def _rough_replications(self) -> int:
        return max(self.settings.replications // 4, _FIRST_SAMPLES)

    def _refine(self, n: float) -> Size:
        """The line's points share their samples, so it knows no more than one of them does."""
        size = super()._refine(n)
        of_the_formula = FORMULA_ERROR if self._is_extrapolated(size.n) else 0
        return Size(size.n, math.hypot(size.error * math.sqrt(_LINE_POINTS), of_the_formula))

    def _extend_curve(self, size: Size | None) -> None:
        self._may_draw = False
        super()._extend_curve(size)

    def _tally(self) -> tuple[int, Counter[str]]:
        result = Estimates.joined([each for drawn in self._drawn.values() for each in drawn])
        answered = self._answered(result.on([self.target.estimand]))
        return len(result), failure_reasons(result, ~answered)


def search_of(design: StudyDesign) -> type[Search]:
    return CrowdSearch if isinstance(design.world, CrowdWorld) else Search
