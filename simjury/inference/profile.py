"""How far each estimand can move before the log-likelihood drops by a given amount.

With a drop of χ²/2 this is the profile-likelihood interval; with a drop of almost nothing it is the
identified range. A stiff penalty pins the estimand near a trial value. Wherever the climb ends is
exactly on the profile, and the penalty's pull there is the profile's slope, which Newton's method
uses to choose the next trial value. Every maximum within reach is followed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from simjury.estimands import Estimand
from simjury.latent.engine import Pins
from simjury.latent.fit import Fit
from simjury.tables import Array

_MAX_ORIGINS = 8
_MAX_ROUNDS = 40
_RESOLUTION = 1e-4
_FEW_PATTERNS = 128
_PROBES = 4
_FAR_BELOW = 20.0


@dataclass
class _Search:
    """Searches in progress. Positions are multiplied by `side`, so that outward is always up."""

    table: Array
    goal: Array
    side: Array
    allowed: Array
    """The drop at which to stop."""
    origin: Array
    limit: Array
    """The end of the estimand's range."""
    inside: Array
    """The furthest position known to be within the allowed drop."""
    outside: Array
    beta: Array
    trial: Array
    slope: Array
    stalls: Array
    """Rounds in a row that made no way."""

    @property
    def end(self) -> tuple[Array, Array, Array]:
        """Which end of which interval each is looking for."""
        return self.table, self.goal, (self.side > 0) * 1

    def __getitem__(self, chosen: Array) -> "_Search":
        return _Search(*(getattr(self, field.name)[chosen] for field in fields(self)))


class _Profile:
    def __init__(self, fit: Fit, estimands: Sequence[Estimand], drop: float, slack: float) -> None:
        self.fit, self.likelihood, self.slack = fit, fit.likelihood, slack
        self.expressions = [estimand.expression for estimand in estimands]
        self.limits = np.array([[-estimand.low, estimand.high] for estimand in estimands])
        self.furthest = np.full((len(fit.betas), len(estimands), 2), -np.inf)
        # Held just off the boundary, an empty cell can fill again when the pin needs it to.
        self.barrier = 1e-3 * drop
        self.tolerance = max(1e-3 * self.barrier, 1e-10)

    def record(self, search: _Search, position: Array) -> None:
        np.maximum.at(self.furthest, search.end, position)

    def begin(self, allowed: Array, se: Array) -> _Search:
        """A search from each maximum within reach, for each wanted estimand and each side."""
        fit = self.fit
        near = fit.is_new & (fit.shortfall < allowed.max(axis=1, keepdims=True))
        tables, starts = np.nonzero(near & (np.cumsum(near, axis=1) <= _MAX_ORIGINS))
        betas, shortfall = fit.betas[tables, starts], fit.shortfall[tables, starts]
        values = fit.engine.values(self.expressions, betas)
        betas = self.likelihood.climb(
            tables, betas, barrier=self.barrier, tolerance=self.tolerance, damping=1e-3
        ).beta
        # Lanes pay for every estimand and every pattern that any of them has, so neighbouring
        # searches share whichever costs more.
        wanted = shortfall[:, None] < allowed[tables]
        by_table = self.likelihood.data.size > _FEW_PATTERNS
        origin, goal = np.repeat(
            np.nonzero(wanted) if by_table else np.nonzero(wanted.T)[::-1], 2, axis=1
        )
        table, end = tables[origin], np.arange(len(goal)) % 2
        side, limit, drop = 2.0 * end - 1, self.limits[goal, end], allowed[table, goal]
        position = side * values[origin, goal]
        least = np.sqrt(2 * drop) / self.likelihood.counts.n[table]
        step = np.clip(
            np.sqrt(2 * drop) * se[table, goal], np.maximum(least, 10 * _RESOLUTION), 0.1
        )
        search = _Search(
            table, goal, side, drop, position, limit, position, np.full(len(goal), np.inf),
            betas[origin], np.minimum(position + step, limit), 2 * drop / step, np.zeros(len(goal)),
        )  # fmt: skip
        self.record(search, position)
        return search

    def pin(self, search: _Search, damping: float) -> tuple[Array, ...]:
        """Climb near each trial value: the parameters, position, drop and slope reached."""
        width = np.maximum(search.trial - search.origin, 1e-7)
        cases = self.likelihood.counts.n[search.table]
        stiffness = np.maximum(25 * np.maximum(search.allowed, 2) / width**2, cases)
        target = search.trial + search.slope / stiffness
        floor = self.fit.loglik[search.table] - 1.5 * search.allowed
        peaks = self.likelihood.climb(
            search.table,
            search.beta,
            pins=Pins(self.expressions, search.goal, search.side * target, stiffness, floor),
            barrier=self.barrier,
            tolerance=self.tolerance,
            damping=damping,
            iterations=200,
        )
        position = search.side * peaks.value
        drop = self.fit.loglik[search.table] - peaks.loglik
        # Looking for equally good values, a climb that ends higher has left for another hill.
        drop = np.where(
            (drop < -10 * search.allowed) & (self.slack > 0), np.inf, np.maximum(drop, 1e-12)
        )
        # A fit whose classes have swapped is the mirror image of another, not a point further out.
        order = self.fit.engine.class_order(peaks.beta)
        swapped = (np.diff(order) < 0).any(axis=1) & ~self.likelihood.anchored[search.table]
        drop[swapped | ~np.isfinite(position)] = np.inf
        return peaks.beta, position, drop, np.maximum(stiffness * (target - position), 1e-300)

    def advance(self, search: _Search, reached: tuple[Array, ...]) -> _Search:
        """Narrow the brackets, record the searches that are over, and return the others."""
        beta, position, drop, slope = reached
        within, lost = drop <= search.allowed, np.isinf(drop)
        position = np.where(lost, search.trial, position)
        stalled = within & (
            position - search.inside < 1e-3 * (search.trial - search.inside) + 1e-12
        )
        inside = np.where(within, np.maximum(position, search.inside), search.inside)
        jumped = ~within & ((position <= inside) | (position >= search.outside))
        outside = np.where(within, search.outside, np.where(jumped, search.trial, position))
        outside = np.where(outside > inside, outside, np.inf)

        with np.errstate(invalid="ignore", over="ignore"):
            miss = np.sqrt(search.allowed / drop) - 1
            quadratic = position + 2 * miss * drop / slope
            linear = position + (search.allowed - drop) / slope
        reach = np.minimum(inside + 2 * (inside - search.origin) + 0.02, search.limit)
        trial = np.where(np.isinf(outside), reach, (inside + outside) / 2)
        on_the_flat = drop < 0.01 * search.allowed  # where the slope is only rounding
        for guess in linear, quadratic:
            usable = (guess > inside) & (guess < outside) & ~jumped & ~on_the_flat
            trial = np.where(usable, np.minimum(guess, reach), trial)
        trial = np.maximum(trial, np.minimum(inside + self.slack, search.limit))

        left = np.where(lost, np.inf, np.abs(quadratic - position))
        solved = ((np.abs(miss) < 0.01) & (left < 1e-3)) | (~within & (left < self.slack))
        at_limit = inside > search.limit - _RESOLUTION
        end = np.where(solved, np.clip(quadratic, inside, search.limit), inside)
        self.record(search, np.where(at_limit, search.limit, end))

        close = (np.abs(miss) < 0.2) | (~within & ~jumped & (left < 0.5 * (position - inside)))
        search.beta = np.where((within | close)[:, None], beta, search.beta)
        expected = np.where(
            close, slope * (1 + np.minimum(miss, 0.2)), np.minimum(slope, search.slope)
        )
        search.slope = np.where(stalled, slope, expected)
        search.stalls = (search.stalls + 1) * stalled + search.stalls * ~within
        search.inside, search.outside, search.trial = inside, outside, trial
        # A search is also over once another has got as far as it could.
        enough = np.clip(0.01 * (outside - search.origin), 1e-9, _RESOLUTION) + self.slack
        pinched = outside - self.furthest[search.end] < enough
        return search[~(solved | at_limit | pinched | (search.stalls > 2))]

    def follow(self, search: _Search) -> None:
        for _ in range(_MAX_ROUNDS):
            if not len(search.table):
                return
            search = self.advance(search, self.pin(search, damping=0.1))

    def probe(self, first: _Search) -> _Search:
        """Climb afresh just past each end found: some branches lead from no maximum.

        That is needless where the starts found only one high maximum, inside the boundary.
        """
        fit = self.fit
        others = (fit.is_new & (fit.shortfall < _FAR_BELOW))[:, 1:].any(axis=1)
        rugged = fit.on_boundary | others | (fit.betas.shape[1] < _PROBES)
        first = first[rugged[first.table]]
        if not len(first.table):
            return first
        once = np.sort(np.unique(np.ravel_multi_index(first.end, self.furthest.shape), True)[1])
        search = first[np.repeat(once, _PROBES)]
        search.beta = np.tile(self.fit.engine.starts(_PROBES), (len(once), 1))
        search.beta = self.likelihood.oriented(search.table, search.beta)
        search.inside = self.furthest[search.end]
        width = np.maximum(search.inside - search.origin, _RESOLUTION)
        search.trial, search.slope = search.inside + 0.02 * width, 2 * search.allowed / width
        search = search[search.inside < search.limit]
        reached = self.pin(search, damping=2.0)
        further = (reached[2] <= search.allowed) & (reached[1] > search.inside)
        return self.advance(search[further], tuple(part[further] for part in reached))


def reach(
    fit: Fit,
    estimands: Sequence[Estimand],
    drop: float,
    scale: Array,
    se: Array,
    slack: float = 0.0,
) -> Array:
    """The lowest and highest value of each estimand: (2, tables, estimands).

    Each may lose `drop * scale` of log-likelihood; one whose scale is zero is skipped, as NaN.
    `se` only suggests the first step. An end may be out by `slack`.
    """
    profile = _Profile(fit, estimands, drop, slack)
    first = profile.begin(drop * scale, np.nan_to_num(se))
    profile.follow(first[np.arange(len(first.table))])
    if not slack:  # equally good values are found from the tied starts
        profile.follow(profile.probe(first))
    ends = np.where(np.isfinite(profile.furthest), profile.furthest, np.nan)
    return np.array([0.0 - ends[..., 0], ends[..., 1]])
