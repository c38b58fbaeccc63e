"""The search for one end of a profile, as a bracket that closes in on it.

A *position* is an estimand's value times the search's side, so that outward is always up. A *drop*
is a loss of log-likelihood from the best maximum. Each record holds many searches, and its arrays
are shaped (searches,), but for `beta`, which is (searches, parameters).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from simjury.core.tables import Array, Mask

RESOLUTION = 1e-4
"""Positions closer than this print the same."""

# When a search is over.
_SOLVED_MISS, _SOLVED_DISTANCE = 0.01, 1e-3
"""From this near, the error of extrapolating to the end is below the resolution."""
_LEAST_PROGRESS, _ROUNDING = 1e-3, 1e-12
"""A climb has stalled if it covers less than this share of the way to its trial, or rounding."""
_MOST_STALLS = 2
"""Each stall pulls harder, so a search that still cannot move has met a wall."""
_PINCH, _FINEST_PINCH = 0.01, 1e-9
"""A narrow interval needs more than the resolution: this share of its width, within reason."""

# The next trial.
_GROWTH, _LEAST_STRIDE = 2, 0.02
"""A stride is at most this multiple of the way come, plus a little, so as to stay on one branch."""
_FLAT = 0.01
"""Below this share of the allowed drop, the slope is only rounding."""
_SHORT, _FIRMING, _FIRMEST = 0.5, 4.0, 1e3
"""A climb that covers less than this share of the way to its trial gets a firmer pin. Past a long
ridge, the profile curves far more sharply than the way come suggests."""
_CLOSE_MISS, _CLOSE_OVERSHOOT = 0.2, 0.5
"""A point is close to the end if it misses by this little, or is this share of its stride past."""


@dataclass(frozen=True)
class _Rows:
    """Arrays that have a row for each search."""

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(**{name: rows[chosen] for name, rows in vars(self).items()})

    def __setitem__(self, chosen: Array, others: Self) -> None:
        for name, rows in vars(self).items():
            rows[chosen] = vars(others)[name]


@dataclass(frozen=True)
class Searches(_Rows):
    table: Array
    estimand: Array
    side: Array
    """-1 for the lower end, and 1 for the upper."""
    allowed: Array
    """The drop at which to stop."""
    origin: Array
    """The position of the maximum that it set out from."""
    limit: Array
    """The end of the estimand's range."""
    inside: Array
    """The furthest position known to be within the allowed drop."""
    outside: Array
    """The nearest position known to be past it, or infinity."""
    trial: Array
    """The position to try next."""
    beta: Array
    """Where to climb from."""
    slope: Array
    """The profile's slope that is expected at the trial."""
    stalls: Array
    """Rounds that made no way, since the last that did."""
    firmness: Array
    """Its pin's stiffness, as a multiple of the usual."""

    def __len__(self) -> int:
        return len(self.table)

    @property
    def end(self) -> tuple[Array, Array, Array]:
        """The end that each is looking for, as an index into (tables, estimands, 2)."""
        return self.table, self.estimand, (self.side > 0).astype(int)


@dataclass(frozen=True)
class Points(_Rows):
    """The point of the profile that each search reached when it was pinned near its trial."""

    beta: Array
    position: Array
    drop: Array
    """Infinite where the climb was lost, and so says nothing of the profile."""
    slope: Array


class _Bracket(NamedTuple):
    inside: Array
    outside: Array
    within: Mask
    """Whether the new point is within the allowed drop."""
    stalled: Mask
    jumped: Mask
    """Whether it is past the allowed drop, and out of the old bracket: on some other branch."""


class _Forecast(NamedTuple):
    """Where the end lies, to judge by the drop and the slope at one point."""

    miss: Array
    """The end's distance from the point, as a share of the point's from the parabola's top."""
    quadratic: Array
    linear: Array
    distance: Array
    """From the point to the quadratic forecast."""


class Progress(NamedTuple):
    searches: Searches
    """Ready for their next round."""
    best: Array
    """The position that each would give as its end."""
    over: Mask


def _narrow(searches: Searches, points: Points) -> _Bracket:
    position = points.position
    within = points.drop <= searches.allowed
    least_progress = _LEAST_PROGRESS * (searches.trial - searches.inside) + _ROUNDING
    stalled = within & (position - searches.inside < least_progress)
    inside = np.where(within, np.maximum(position, searches.inside), searches.inside)

    jumped = ~within & ((position <= inside) | (position >= searches.outside))
    failed_at = np.where(jumped, searches.trial, position)
    outside = np.where(within, searches.outside, failed_at)
    # A better branch can pass what had seemed to be outside.
    outside = np.where(outside > inside, outside, np.inf)
    return _Bracket(inside, outside, within, stalled, jumped)


def _forecast(points: Points, allowed: Array) -> _Forecast:
    with np.errstate(invalid="ignore", over="ignore"):
        miss = np.sqrt(allowed / points.drop) - 1
        quadratic = points.position + 2 * miss * points.drop / points.slope
        linear = points.position + (allowed - points.drop) / points.slope
    distance = np.where(np.isinf(points.drop), np.inf, np.abs(quadratic - points.position))
    return _Forecast(miss, quadratic, linear, distance)


def _next_trial(
    searches: Searches, points: Points, bracket: _Bracket, forecast: _Forecast, slack: float
) -> Array:
    """The quadratic forecast if it is usable, else the linear, else the middle or a full stride."""
    inside, outside = bracket.inside, bracket.outside
    full_stride = inside + _GROWTH * (inside - searches.origin) + _LEAST_STRIDE
    full_stride = np.minimum(full_stride, searches.limit)
    trial = np.where(np.isinf(outside), full_stride, (inside + outside) / 2)

    on_the_flat = points.drop < _FLAT * searches.allowed
    informative = ~(bracket.jumped | on_the_flat)
    for guess in forecast.linear, forecast.quadratic:
        usable = informative & (guess > inside) & (guess < outside)
        trial = np.where(usable, np.minimum(guess, full_stride), trial)

    worth_trying = np.minimum(inside + slack, searches.limit)
    return np.maximum(trial, worth_trying)


def _is_close(points: Points, bracket: _Bracket, forecast: _Forecast) -> Mask:
    """Whether a point is near enough to the end to guide the next climb."""
    overshot = ~(bracket.within | bracket.jumped)
    only_just = forecast.distance < _CLOSE_OVERSHOOT * (points.position - bracket.inside)
    return (np.abs(forecast.miss) < _CLOSE_MISS) | (overshot & only_just)


def _is_solved(bracket: _Bracket, forecast: _Forecast, slack: float) -> Mask:
    on_the_end = (np.abs(forecast.miss) < _SOLVED_MISS) & (forecast.distance < _SOLVED_DISTANCE)
    just_past_it = ~bracket.within & (forecast.distance < slack)
    return on_the_end | just_past_it


def advance(searches: Searches, points: Points, slack: float) -> Progress:
    """Take in the points reached. An end may be out by `slack`."""
    lost = np.isinf(points.drop)
    if lost.any():
        points = replace(points, position=np.where(lost, searches.trial, points.position))
    bracket = _narrow(searches, points)
    forecast = _forecast(points, searches.allowed)

    close = _is_close(points, bracket, forecast)
    slope_at_end = points.slope * (1 + np.minimum(forecast.miss, _CLOSE_MISS))
    slope = np.where(close, slope_at_end, np.minimum(points.slope, searches.slope))
    stalls = np.where(bracket.within, 0, searches.stalls)
    way = searches.trial - searches.inside
    fell_short = bracket.within & ~close & (points.position - searches.inside < _SHORT * way)
    firmer = np.minimum(_FIRMING * searches.firmness, _FIRMEST)
    onward = replace(
        searches,
        inside=bracket.inside,
        outside=bracket.outside,
        trial=_next_trial(searches, points, bracket, forecast, slack),
        beta=np.where((bracket.within | close)[:, None], points.beta, searches.beta),
        slope=np.where(bracket.stalled, points.slope, slope),
        stalls=np.where(bracket.stalled, searches.stalls + 1, stalls),
        firmness=np.where(fell_short, firmer, searches.firmness),
    )

    solved = _is_solved(bracket, forecast, slack)
    at_limit = bracket.inside > searches.limit - RESOLUTION
    solution = np.clip(forecast.quadratic, bracket.inside, searches.limit)
    best = np.where(solved, solution, bracket.inside)
    best = np.where(at_limit, searches.limit, best)
    return Progress(onward, best, over=solved | at_limit | (onward.stalls > _MOST_STALLS))


def is_pinched(searches: Searches, furthest: Array, slack: float) -> Mask:
    """Whether the furthest position found, by any search, is as far as this one could get."""
    enough = np.clip(_PINCH * (searches.outside - searches.origin), _FINEST_PINCH, RESOLUTION)
    return searches.outside - furthest < enough + slack
