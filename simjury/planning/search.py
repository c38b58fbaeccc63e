"""The search for the number of cases at which one design meets the target.

It follows the shortfall: the log of the factor by which a size misses the target. That is zero at
the answer, and falls about as -log(n)/2.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimands import truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts, Mask
from simjury.estimation.verifying import MOST_CASES
from simjury.planning.alternatives import StudyDesign
from simjury.planning.records import Criterion, CurvePoint, SizedDesign
from simjury.planning.spread import Spread, is_quick, rests_on_priors, typical_of, with_endless_data
from simjury.planning.target import LEAST_SIGNAL, PlanSettings, Target
from simjury.plugins.estimator import NEGATIVE_SE, REVERSED_INTERVAL
from simjury.scoring.measures import measure
from simjury.simulation.guard import estimate_safely
from simjury.simulation.sampling import samples
from simjury.validation.failures import commonest_reasons, failure_reasons

FEWEST_CASES = 20
LEAST_ANSWERED = 0.9
"""A width or an RMSE counts only if at least this share of the samples gave one."""

_FIRST_GUESS = 500
"""Where the standard error gives none."""
FORMULA_ERROR = 0.25
"""In log n: how far a size that is not simulated may be off."""
_ROUGH_ROUNDS = 12
_ROUGH_REPLICATIONS = 50
"""The rough search draws a quarter of the replications, but at least so many."""
_ROUGHLY_MET = 0.08
"""A shortfall this small puts n within about 17% of the answer."""
_NARROW_BRACKET = 1.3
_LONGEST_JUMP = 8

_LINE_ROUNDS = 4
_LINE_SIZES = np.array([0.7, 1, 1.4])
"""The line goes through these multiples of the current n."""
_WITHIN_LINE = 0.4
"""A step in log n this short ends near the line's own points, so it can be trusted."""
_LONGEST_STEP = 1.5
_FLATTEST_SLOPE = -0.05
"""Noise can make the line flat or rising, which would send the search the wrong way."""
_LONGEST_UPPER_LIMIT = 5
"""In log n."""
_Z_95 = 1.96

_MANY_RATERS = 7
_FIRST_SAMPLES = 24
_SETTLED_WIDTH = 0.02
"""A mean width with this relative error puts n, through three sizes, within about 5%."""

_NEARBY = 0.5
"""Failures at sizes below this share of the answer did not decide it."""
_FAILURE_REPLICATIONS = 400
"""Enough to know a rate of failure to about two points."""

_CURVE_ENDS = (0.25, 3)
"""The curve is drawn out to these multiples of the answer."""
_CURVE_WITHOUT_ANSWER = (250, 1000, 4000, 16000)

_PRIORS_TOO_VAGUE = "the data leave it to the priors, which are too vague for this target"

_LEAST_POWER = 0.06
"""Any less is hardly above the rate of false alarms, and does not tell how far off n is."""
_LEAST_VALUE = 1e-12
_LEAST_MCSE = 1e-4
"""These two keep logarithms and weights finite."""
_NORMAL = NormalDist()


class _Shortfall(NamedTuple):
    value: float
    mcse: float


_UNANSWERED = _Shortfall(math.log(2), 0.1)
"""The least shortfall of a size at which too many samples fail: it calls for four times the n."""


class Size(NamedTuple):
    n: float
    error: float
    """The 95% Monte Carlo error of log n."""


class _Range(NamedTuple):
    low: int
    high: int


def _whole(n: float) -> int:
    return math.ceil(min(max(n, FEWEST_CASES), MOST_CASES))


def _range_around(size: Size, spread: Spread) -> _Range:
    """The simulated size, scaled as the rough ones vary. The two errors add as variances do."""
    low, high = spread.limits
    centre = spread.centre
    if not len(spread.by_world):
        low = high = centre = size.n
    elif centre >= MOST_CASES:  # there is no scale, so the rough sizes stand as they are
        centre = size.n
    below = math.hypot(max(math.log(centre / low), 0), size.error)
    above = math.hypot(max(math.log(high / centre), 0), size.error)
    most = MOST_CASES if high >= MOST_CASES else size.n * math.exp(min(above, math.log(MOST_CASES)))
    return _Range(_whole(size.n * math.exp(-below)), _whole(most))


def _range_without_a_centre(spread: Spread) -> _Range | None:
    """Where the central world is never served, others that the pilot allows may be."""
    low, _ = spread.limits
    if spread.centre < MOST_CASES or low >= MOST_CASES:
        return None
    return _Range(_whole(low * math.exp(-FORMULA_ERROR)), MOST_CASES)


@dataclass(frozen=True)
class _Trial:
    """The estimator on samples of one size."""

    point: CurvePoint
    shortfall: _Shortfall
    replications: int
    failures: Counter[str]

    @property
    def answered(self) -> float:
        return (self.replications - self.failures.total()) / self.replications


def _precision_shortfall(point: CurvePoint, wanted: float, answered: float) -> _Shortfall:
    value = max(point.value, _LEAST_VALUE)
    shortfall = math.log(value / wanted)
    if answered < LEAST_ANSWERED:
        # However good the other samples are; and `shortfall` is NaN if there are none.
        return _Shortfall(float(np.fmax(_UNANSWERED.value, shortfall)), _UNANSWERED.mcse)
    return _Shortfall(shortfall, max(point.mcse / value, _LEAST_MCSE))


def _power_shortfall(power: float, wanted: float, level: float, replications: int) -> _Shortfall:
    """Power is turned into the effect in standard errors, its signal, which grows as √n."""
    critical = _NORMAL.inv_cdf(0.5 + level / 2)
    power = min(max(power, _LEAST_POWER), 1 - 0.5 / replications)
    z = _NORMAL.inv_cdf(power)
    signal = max(critical + z, LEAST_SIGNAL)
    needed = max(critical + _NORMAL.inv_cdf(wanted), LEAST_SIGNAL)
    mcse = math.sqrt(power * (1 - power) / replications) / _NORMAL.pdf(z) / signal
    return _Shortfall(math.log(needed / signal), mcse)


def mean_is_settled(widths: Array) -> bool:
    """Never if a sample failed, since the rate of failure then matters too."""
    return bool(widths.std(ddof=1) / math.sqrt(len(widths)) <= _SETTLED_WIDTH * widths.mean())


def _refuse_faulty_code(result: Estimates) -> None:
    """Other failures may pass with more cases, or another design. These never will."""
    if len(result.failures) < len(result):
        return
    for reason in NEGATIVE_SE, REVERSED_INTERVAL:
        if reason in result.failures.values():
            raise InputError(f"the estimator failed on every simulated sample: it {reason}")


@dataclass
class Search:
    design: StudyDesign
    target: Target
    settings: PlanSettings
    design_effect: float
    spread: Spread | None = None
    """By default, from the estimator's standard errors."""
    _trials: list[_Trial] = field(default_factory=list, init=False)

    def run(self) -> SizedDesign:
        spread = self.spread
        if spread is None:
            self.design, spread = typical_of(self.design, self.target, self.design_effect)
        bias, obstacle = self._with_endless_data()
        if spread.centre >= MOST_CASES and rests_on_priors(self.design, self.target.estimand):
            obstacle = obstacle or _PRIORS_TOO_VAGUE
        size = None
        if self._goes_by_formula:
            size = Size(spread.centre, FORMULA_ERROR) if spread.centre < MOST_CASES else None
        elif not obstacle:
            size = self._smallest_size(spread.centre)
            obstacle = self._lasting_failures(size)
        if obstacle:
            size = None
        elif size is None:
            obstacle = f"even {MOST_CASES:,} cases are too few"
        if not self._goes_by_formula:
            self._extend_curve(size)

        limits = _range_around(size, spread) if size else _range_without_a_centre(spread)
        latest = {trial.point.n: trial.point for trial in self._trials}
        drawn, failures = self._tally()
        return SizedDesign(
            name=self.design.name,
            detail=self.design.detail,
            bias=bias,
            obstacle=obstacle,
            n=_whole(size.n) if size else None,
            n_low=limits.low if limits else None,
            n_high=limits.high if limits else None,
            open_ended=limits is not None and limits.high >= MOST_CASES,
            unserved=spread.unserved,
            curve=tuple(latest[n] for n in sorted(latest)),
            samples=drawn,
            failures=failures,
        )

    def _tally(self) -> tuple[int, Counter[str]]:
        """How many samples were drawn, and why some gave no answer."""
        failures = sum((trial.failures for trial in self._trials), Counter[str]())
        return sum(trial.replications for trial in self._trials), failures

    @property
    def _goes_by_formula(self) -> bool:
        """Every sample would hold all the cases in hand, and a formula has the answer already."""
        return self.design.in_hand is not None and not is_quick(self.design.world)

    @property
    def _has_many_raters(self) -> bool:
        return len(self.design.world.layout.raters) >= _MANY_RATERS

    @property
    def _truth(self) -> float:
        name = self.target.estimand
        return truth(self.design.world.joint, [name])[name]

    @property
    def _rough_replications(self) -> int:
        return max(self.settings.replications // 4, _ROUGH_REPLICATIONS)

    def _limit(self) -> tuple[float, str]:
        """The estimate with endless data, and why the estimator failed, if it did."""
        result = with_endless_data(self.design, self.target.estimand)
        return float(result.estimate[0, 0]), result.failures.get(0, "")

    def _with_endless_data(self) -> tuple[float, str]:
        """The bias that remains, and why it shows that no n is enough, if it does."""
        target = self.target
        limit, failure = self._limit()
        bias = limit - self._truth

        if math.isnan(limit):
            return bias, failure or "this design does not identify it"
        if target.is_within_reach(np.array(self._truth), np.array(limit)):
            return bias, ""
        if not target.claim:
            return bias, f"a bias of {bias:+.3f} sets a floor that no n can beat"
        if target.claim.margin(self._truth) <= 0:
            return bias, "the claim is more likely false than true"
        return bias, f"a bias of {bias:+.3f} puts the estimate on the wrong side, whatever n is"

    def _lasting_failures(self, size: Size | None) -> str:
        """Why no n is enough, if failures held the search back and more cases do not cure them."""
        # A failed sample shows no claim, so the power can be no more than the share answered.
        needed = self.target.value if self.target.claim else LEAST_ANSWERED
        largest_tried = max(trial.point.n for trial in self._trials)
        reached = min(size.n, largest_tried) if size else largest_tried
        deciding = [trial for trial in self._trials if trial.point.n >= _NEARBY * reached]
        if all(trial.answered >= needed for trial in deciding):
            return ""
        largest = self._trial(MOST_CASES, max(self.settings.replications, _FAILURE_REPLICATIONS))
        if largest.answered >= needed:
            return ""
        return (
            f"the estimator fails too often, on {1 - largest.answered:.0%} of samples even of "
            f"{MOST_CASES:,} cases: {commonest_reasons(largest.failures)}"
        )

    def _smallest_size(self, guess: float) -> Size | None:
        """None if even the most cases fall short."""
        rough = self._locate(_whole(guess) if guess < MOST_CASES else _FIRST_GUESS)
        if rough is None:
            return None
        size = self._refine(rough)
        return size if size.n < MOST_CASES else None

    def _locate(self, n: int) -> int | None:
        """Jump as the shortfall suggests, within a bracket that closes around the answer."""
        too_few = FEWEST_CASES - 1
        enough = MOST_CASES + 1
        for _ in range(_ROUGH_ROUNDS):
            shortfall = self._try(n, self._rough_replications).value
            if shortfall > 0:
                too_few = n
            else:
                enough = n
            if abs(shortfall) < _ROUGHLY_MET or enough < _NARROW_BRACKET * too_few:
                break
            jump = np.clip(math.exp(2 * shortfall), 1 / _LONGEST_JUMP, _LONGEST_JUMP)
            n = int(np.clip(n * jump, FEWEST_CASES, MOST_CASES))
            if not too_few < n < enough:
                n = round(math.sqrt(too_few * enough))
        return n if too_few < MOST_CASES else None

    def _refine(self, n: float) -> Size:
        """Where a line through nearby sizes meets the target, with 95% Monte Carlo limits."""
        for _ in range(_LINE_ROUNDS):
            slope, height, covariance = self._line_near(n)
            step = float(np.clip(-height / slope, -_LONGEST_STEP, _LONGEST_STEP))
            n = min(max(n * math.exp(step), FEWEST_CASES), MOST_CASES)
            if abs(step) < _WITHIN_LINE or n in (FEWEST_CASES, MOST_CASES):
                break
        at_answer = np.array([step, 1])
        error = _Z_95 * math.sqrt(at_answer @ covariance @ at_answer) / -slope
        return Size(n, min(error, _LONGEST_UPPER_LIMIT))

    def _line_near(self, n: float) -> tuple[float, float, Array]:
        """The shortfall against log size: its slope, its height at `n`, and their covariance."""
        sizes = np.round(n * _LINE_SIZES).astype(int)
        replications = self.settings.replications
        shortfalls, errors = np.transpose([self._try(int(k), replications) for k in sizes])
        (slope, height), covariance = np.polyfit(
            np.log(sizes / n), shortfalls, 1, w=1 / errors, cov="unscaled"
        )
        return min(slope, _FLATTEST_SLOPE), height, covariance

    def _extend_curve(self, size: Size | None) -> None:
        sizes = [round(size.n * k) for k in _CURVE_ENDS] if size else _CURVE_WITHOUT_ANSWER
        for n in sizes:
            self._try(max(n, FEWEST_CASES), self._rough_replications)

    def _try(self, n: int, replications: int) -> _Shortfall:
        """The shortfall of a size, which joins the curve."""
        trial = self._trial(n, replications)
        self._trials.append(trial)
        return trial.shortfall

    def _trial(self, n: int, replications: int) -> _Trial:
        target = self.target
        result = self._enough_samples(n, replications)
        replications = len(result)
        values = result.on([target.estimand])
        _, _, lower, upper = values[..., 0]
        answered = self._answered(values)

        if target.claim:
            power = float(np.mean(target.claim.shown_by(lower, upper)))
            point = CurvePoint(n, power, math.sqrt(power * (1 - power) / replications))
            level = self.design.estimator.level
            shortfall = _power_shortfall(power, target.value, level, replications)
        else:
            found = measure(values, np.array([self._truth]))[target.criterion]
            point = CurvePoint(n, float(found.value[0]), float(found.mcse[0]))
            shortfall = _precision_shortfall(point, target.value, answered.mean())
        return _Trial(point, shortfall, replications, failure_reasons(result, ~answered))

    def _answered(self, values: Array) -> Mask:
        estimate, _, lower, upper = values[..., 0]
        return ~np.isnan(estimate if self.target.criterion is Criterion.RMSE else upper - lower)

    def _enough_samples(self, n: int, most: int) -> Estimates:
        """Many raters are slow to fit, but their widths vary so little that a few samples do."""
        if self.target.criterion is not Criterion.WIDTH or not self._has_many_raters:
            return self._simulate(n, most)
        first = self._simulate(n, _FIRST_SAMPLES)
        _, _, lower, upper = first.on([self.target.estimand])[..., 0]
        if mean_is_settled(upper - lower):
            return first
        return Estimates.joined([first, self._simulate(n, most, _FIRST_SAMPLES)])

    def _simulate(self, n: int, replications: int, first: int = 0) -> Estimates:
        world = self.design.of_size(n)
        simple_sample = replace(world, n=max(round(world.n / self.design_effect), 1))
        return self._estimated(samples(simple_sample, replications, self.settings.seed, n, first))

    def _estimated(self, batches: Iterable[Counts]) -> Estimates:
        estimator = self.design.estimator
        if self.target.criterion is Criterion.RMSE:
            estimator = estimator.without_intervals()
        names = [self.target.estimand]
        result = Estimates.joined([estimate_safely(estimator, counts, names) for counts in batches])
        _refuse_faulty_code(result)
        return result
