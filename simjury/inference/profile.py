"""How far each estimand can move before the log-likelihood drops by a given amount.

With a drop of χ²/2 this is the profile-likelihood interval; with a drop of almost nothing it is the
identified range. A stiff penalty pins the estimand near a trial value. Wherever the climb ends is
exactly on the profile, and the penalty's pull there is the profile's slope, from which
`profile_search` chooses the next trial value. Every maximum within reach is followed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simjury.core.definitions import Estimand
from simjury.core.expressions import Expression
from simjury.core.tables import Array, Mask
from simjury.inference.profile_search import RESOLUTION, Points, Searches, advance, is_pinched
from simjury.latent.engine import Pins
from simjury.latent.fit import Fit
from simjury.latent.kernel.newton import Peaks
from simjury.latent.labelling import separation

# Limits on the work.
_MAX_ORIGINS = 8
"""Maxima followed in one table. On a ridge, every start ends at a new one."""
_MAX_ROUNDS = 40
_MAX_ITERATIONS = 200
"""Of one climb. The next round carries on from one that is cut short."""
_FEW_PATTERNS = 128
"""Up to this many, a climb spends more on estimands than on patterns."""

# The climbs.
_BARRIER = 1e-3
"""Pseudo-cases, as a share of the drop. Held off the boundary, an empty cell can fill again."""
_PROBIT_BARRIER = 0.04
"""Under the probit link a barrier pushes by the square of a loading, so it must be weaker."""
_TOLERANCE, _LEAST_TOLERANCE = 1e-3, 1e-10
"""As a share of the barrier, so that a climb feels it; but never lost in rounding."""
_DAMPING_AT_MAXIMUM, _DAMPING_NEARBY, _DAMPING_AFRESH = 1e-3, 0.1, 2.0
"""The further a climb starts from its end, the less it can trust Newton's step."""
_FLOOR = 1.5
"""A point that drops by this many times what is allowed need only be roughly placed."""
_OTHER_HILL = 10
"""A rise of this many times the allowed drop is no rounding error."""

# The pins.
_STIFFNESS = 25
"""Times the drop over the squared width: about 12 times the curvature of the profile itself."""
_LEAST_STIFF_DROP = 2
"""A search for a range allows almost no drop, yet needs as firm a pin as an interval's."""
_LEAST_WIDTH, _LEAST_DROP, _LEAST_SLOPE = 1e-7, 1e-12, 1e-300
"""Each of these is divided by."""
_SHORTEST_FIRST_STEP, _LONGEST_FIRST_STEP = 10 * RESOLUTION, 0.1
"""A standard error can be zero on the boundary, and is enormous on a ridge."""

# The guard, which keeps two classes from swapping.
_GUARD = 100.0
"""Its stiffness, as a multiple of the pin's."""
_GUARD_GIVES = 1e-3
"""A climb that is pressed this far past the guard still counts as on it."""

# The probes.
_PROBES, _PROBES_WITH_LOADINGS = 4, 12
"""Fresh starts past each end. Small and large loadings lie on different branches."""
_PROBE_STEP = 0.02
"""How far past it, as a share of the way from the maximum."""
_FAR_BELOW = 20.0
"""A maximum this much lower than the best is no sign of other branches near the top."""


class _Guard(NamedTuple):
    """A wall that keeps the classes from changing to another order."""

    order: Array
    separation: Expression


def _are_shuffled(orders: Array) -> Mask:
    return (np.diff(orders) < 0).any(axis=1)


class _Profile:
    def __init__(self, fit: Fit, estimands: Sequence[Estimand], drop: float, slack: float) -> None:
        self.fit = fit
        self.likelihood = fit.likelihood
        self.slack = slack
        self.expressions = [estimand.expression for estimand in estimands]
        self.barrier = _BARRIER * drop
        if fit.engine.parametrisation.packed.probit:
            self.barrier *= _PROBIT_BARRIER
        self.tolerance = max(_TOLERANCE * self.barrier, _LEAST_TOLERANCE)
        self.limits = np.array([[-estimand.low, estimand.high] for estimand in estimands])
        """The positions at which each range ends: (estimands, 2)."""
        self.furthest = np.full((len(fit.betas), len(estimands), 2), -np.inf)
        """The furthest position that any search has found: (tables, estimands, 2)."""

    def record(self, searches: Searches, position: Array) -> None:
        np.maximum.at(self.furthest, searches.end, position)

    def _origins(self, allowed: Array) -> tuple[Array, Array]:
        """The table and the start of each distinct maximum within reach."""
        near = self.fit.is_new & (self.fit.shortfall < allowed.max(axis=1, keepdims=True))
        tables, starts = np.nonzero(near & (np.cumsum(near, axis=1) <= _MAX_ORIGINS))
        return tables, starts

    def _in_lane_order(self, wanted: Mask) -> tuple[Array, Array]:
        """The origin and the estimand of each pair that `wanted`, (origins, estimands), picks.

        Lanes pay for every estimand and every pattern that any of them has, so neighbouring
        searches share whichever costs more.
        """
        if self.likelihood.data.size > _FEW_PATTERNS:
            origin, estimand = np.nonzero(wanted)
        else:
            estimand, origin = np.nonzero(wanted.T)
        return origin, estimand

    def _first_step(self, table: Array, allowed: Array, se: Array) -> Array:
        """To the end of the Wald interval, with a standard error of at least one case."""
        errors = np.sqrt(2 * allowed)
        shortest = np.maximum(errors / self.likelihood.counts.n[table], _SHORTEST_FIRST_STEP)
        return np.clip(errors * se, shortest, _LONGEST_FIRST_STEP)

    def begin(self, allowed: Array, se: Array) -> Searches:
        """A search from each maximum within reach, for each wanted estimand and each side.

        `allowed` and `se` are shaped (tables, estimands).
        """
        tables, starts = self._origins(allowed)
        maxima = self.fit.betas[tables, starts]
        values = self.fit.engine.values(self.expressions, maxima)
        off_boundary = self.likelihood.climb(
            tables,
            maxima,
            barrier=self.barrier,
            tolerance=self.tolerance,
            damping=_DAMPING_AT_MAXIMUM,
        )

        # From a shallow maximum, even the barrier can send a climb to another's mirror image.
        betas = np.where(
            self._is_swapped(tables, off_boundary.beta)[:, None], maxima, off_boundary.beta
        )

        wanted = self.fit.shortfall[tables, starts][:, None] < allowed[tables]
        origin, estimand = np.repeat(self._in_lane_order(wanted), 2, axis=1)
        table = tables[origin]
        end = np.arange(len(table)) % 2
        side = 2.0 * end - 1
        position = side * values[origin, estimand]
        limit = self.limits[estimand, end]
        drop = allowed[table, estimand]
        step = self._first_step(table, drop, se[table, estimand])
        searches = Searches(
            table=table,
            estimand=estimand,
            side=side,
            allowed=drop,
            origin=position,
            limit=limit,
            inside=position,
            outside=np.full(len(table), np.inf),
            trial=np.minimum(position + step, limit),
            beta=betas[origin],
            slope=2 * drop / step,  # of a parabola that makes the drop in this step
            stalls=np.zeros(len(table)),
            firmness=np.ones(len(table)),
        )
        self.record(searches, position)
        return searches

    def _stiffness(self, searches: Searches) -> Array:
        """At least the number of cases, which is about the slope against the boundary."""
        width = np.maximum(searches.trial - searches.origin, _LEAST_WIDTH)
        stiffness = _STIFFNESS * np.maximum(searches.allowed, _LEAST_STIFF_DROP) / width**2
        return searches.firmness * np.maximum(stiffness, self.likelihood.counts.n[searches.table])

    def _is_swapped(self, tables: Array, betas: Array) -> Mask:
        """A fit whose classes have swapped is another's mirror image, not a point further out."""
        return _are_shuffled(self.likelihood.class_order(tables, betas))

    def _is_lost(self, searches: Searches, peaks: Peaks, drop: Array, guard: _Guard | None) -> Mask:
        """Whether each climb ended somewhere that is not on the profile."""
        orders = self.likelihood.class_order(searches.table, peaks.beta)
        swapped = _are_shuffled(orders)
        if guard:
            on_it = self.fit.engine.values([guard.separation], peaks.beta)[:, 0] >= -_GUARD_GIVES
            swapped &= ~(on_it & (orders == guard.order).all(axis=1))
        lost = swapped | ~np.isfinite(peaks.value)
        if self.slack:
            # Looking for equally good values, a climb that ends higher has left for another hill.
            lost |= drop < -_OTHER_HILL * searches.allowed
        return lost

    def pin(self, searches: Searches, damping: float, guard: _Guard | None = None) -> Points:
        """Climb with each estimand held near its trial value."""
        best = self.fit.loglik[searches.table]
        stiffness = self._stiffness(searches)
        # The profile pulls back by its slope, so aim that much further out.
        target = searches.trial + searches.slope / stiffness
        pins = Pins(
            [*self.expressions, guard.separation] if guard else self.expressions,
            quantity=searches.estimand,
            target=searches.side * target,
            stiffness=stiffness,
            floor=best - _FLOOR * searches.allowed,
            guard=_GUARD * stiffness if guard else 0.0,
        )
        peaks = self.likelihood.climb(
            searches.table,
            searches.beta,
            pins=pins,
            barrier=self.barrier,
            tolerance=self.tolerance,
            damping=damping,
            iterations=_MAX_ITERATIONS,
        )
        position = searches.side * peaks.value
        drop = best - peaks.loglik
        lost = self._is_lost(searches, peaks, drop, guard)
        return Points(
            beta=peaks.beta,
            position=position,
            drop=np.where(lost, np.inf, np.maximum(drop, _LEAST_DROP)),
            slope=np.maximum(stiffness * (target - position), _LEAST_SLOPE),
        )

    def step(self, searches: Searches) -> Points:
        """Pin each search. One whose classes swap climbs again, along the edge where they would."""
        points = self.pin(searches, _DAMPING_NEARBY)
        model, lost = self.fit.engine.model, np.flatnonzero(np.isinf(points.drop))
        if model.classes > len(model.layout.classes) or not len(lost):
            return points
        orders = self.likelihood.class_order(searches.table[lost], points.beta[lost])
        for order in np.unique(orders[_are_shuffled(orders)], axis=0):
            again = lost[(orders == order).all(axis=1)]
            guard = _Guard(order, separation(model.layout, order.tolist()))
            points[again] = self.pin(searches[again], _DAMPING_NEARBY, guard)
        return points

    def take_in(self, searches: Searches, points: Points) -> Searches:
        """Record how far the searches have got, and return those that are not over."""
        progress = advance(searches, points, self.slack)
        self.record(searches, progress.best)
        pinched = is_pinched(progress.searches, self.furthest[searches.end], self.slack)
        over = progress.over | pinched
        return progress.searches[~over] if over.any() else progress.searches

    def follow(self, searches: Searches) -> None:
        for _ in range(_MAX_ROUNDS):
            if not len(searches):
                return
            searches = self.take_in(searches, self.step(searches))

    def _is_rugged(self) -> Mask:
        """For each table, false only if enough starts found one high maximum, off the boundary."""
        fit = self.fit
        high = fit.is_new & (fit.shortfall < _FAR_BELOW)
        has_rivals = high[:, 1:].any(axis=1)
        too_few_starts = fit.betas.shape[1] < _PROBES
        return fit.on_boundary | has_rivals | too_few_starts

    def _probes(self, first: Searches) -> Searches:
        """Searches from fresh starts, just past each end that `first` has found."""
        ends = np.ravel_multi_index(first.end, self.furthest.shape)
        one_for_each_end = np.sort(np.unique(ends, return_index=True)[1])
        count = _PROBES_WITH_LOADINGS if self.fit.loadings.size else _PROBES
        probes = first[np.repeat(one_for_each_end, count)]
        starts = np.tile(self.fit.engine.starts(count), (len(one_for_each_end), 1))
        inside = self.furthest[probes.end]
        width = np.maximum(inside - probes.origin, RESOLUTION)
        probes = replace(
            probes,
            inside=inside,
            trial=inside + _PROBE_STEP * width,
            beta=self.likelihood.oriented(probes.table, starts),
            slope=2 * probes.allowed / width,
        )
        return probes[inside < probes.limit]

    def probe(self, first: Searches) -> Searches:
        """The searches along branches that lead from no maximum, and that go further."""
        first = first[self._is_rugged()[first.table]]
        if not len(first):
            return first
        probes = self._probes(first)
        points = self.pin(probes, _DAMPING_AFRESH)
        further = (points.drop <= probes.allowed) & (points.position > probes.inside)
        return self.take_in(probes[further], points[further])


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
    `se` only suggests the first step. It and `scale` are (tables, estimands). An end may be out by
    `slack`, which is for a search among equally good values.
    """
    profile = _Profile(fit, estimands, drop, slack)
    first = profile.begin(drop * scale, np.nan_to_num(se))
    profile.follow(first)
    if not slack:  # equally good values are found from the tied starts
        profile.follow(profile.probe(first))
    ends = np.where(np.isfinite(profile.furthest), profile.furthest, np.nan)
    lowest = 0.0 - ends[..., 0]  # a plain minus would give -0.0
    return np.array([lowest, ends[..., 1]])
