"""Fit the latent class model to a crowd by EM (Dawid and Skene 1979).

Plain EM lets a rater's own label vouch for itself, so one with few ratings looks too good. When
raters are shrunk, each case is therefore weighed by rates that leave it out (Asuncion et al. 2009).
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd, design_effect
from simjury.core.tables import Array, Layout
from simjury.crowds import kernel, prior
from simjury.crowds.passes import by_code, kernel_rates, rows_of, totals_of
from simjury.crowds.quads import padded_zeros
from simjury.crowds.votes import vote_shares
from simjury.latent.kernel.lanes import Buffer

_MOST_ITERATIONS = 3000
_STATES_ALIVE = 4
"""A leap reads three and writes a fourth. Fresh memory for each would cost a third of the time."""
_SETTLED = 1e-4
"""An iteration then moves no count by more than this share of its Poisson standard error."""
_SETTLED_AT_A_MAXIMUM = 1e-8
_SETTLED_FOR_A_PROFILE = 1e-3
_STEPS_TO_STIFFEN = 4
_PINNING = 1e6
"""Times all the cases: pseudo-cases that hold the class shares still."""
_REACH_GROWTH = 4.0
_FIRST_CEILING = 64.0
"""On leaps, once they have gone round in a circle. It is halved each time."""
_PATIENCE = 30
"""Leaps that may pass with no progress."""
_SHORTEST_LEAP = 0.5
"""It lands between two iterations, which calms a fit that swings to and fro."""


@dataclass(frozen=True, eq=False)
class CrowdFit:
    layout: Layout
    cases: Array
    """What each row is worth, in independent cases."""
    chances: Array
    """(rows, classes): of each class, given the ratings."""
    margins: Array
    """(codes, classes): the sums of those chances."""
    prior: Array
    """Pseudo-cases, shaped like `margins`."""
    strength: float
    """How many of them each rater has in each class; zero for maximum likelihood."""
    lost: Array
    """The classes that the raters hardly ever name, whose rates are the prior's."""
    iterations: int
    has_converged: bool

    @property
    def shares(self) -> Array:
        return self.margins[0] / self.margins[0].sum()

    @property
    def rates(self) -> Array:
        """(codes, classes): the chance of each level, given the class. Row 0 is all ones."""
        cells = self.margins + self.prior
        return cells / totals_of(self.layout, cells)

    def on(self, layout: Layout) -> "CrowdFit":
        """Without the last variables, which this layout lacks."""
        codes = layout.first_codes[-1]
        return replace(self, layout=layout, margins=self.margins[:codes], prior=self.prior[:codes])


class _State(NamedTuple):
    chances: Array
    """Padded, as the kernel takes them."""
    margins: Array


class _Iteration:
    """The map from one state to a better one."""

    def __init__(self, crowd: Crowd, strength: float, pinned: Array | None = None) -> None:
        self.pinned = pinned
        self.crowd = crowd
        self.strength = strength
        self.peers = prior.peers_in(crowd.layout)
        self.cases = crowd.values[0] / design_effect(crowd)
        self.lost = np.zeros(len(crowd.layout.classes), bool)
        self.count = 0
        self._votes = vote_shares(crowd)
        self._of_classes = prior.class_pseudo_cases(
            self.cases @ self._votes, len(crowd.layout.raters)
        )
        self._rows = rows_of(crowd, self.cases)
        shape = len(self.cases), len(self.lost)
        self._room = itertools.cycle([padded_zeros(*shape) for _ in range(_STATES_ALIVE)])

    def start(self, given: Array | None = None) -> _State:
        """From some chances, or else the votes."""
        given = self._votes if given is None else given
        chances = next(self._room)
        chances[:, : len(self.lost)] = given
        return _State(chances, by_code(self.crowd, given, self.cases))

    def _filled_by(self, work: Callable[..., None], *arguments: object) -> _State:
        classes = len(self.lost)
        chances = next(self._room)
        margins = padded_zeros(self.crowd.layout.first_codes[-1], classes)
        work(self._rows, *arguments, Buffer.reals(chances), Buffer.reals(margins))
        return _State(chances, np.ascontiguousarray(margins[:, :classes]))

    def pseudo_cases(self, margins: Array) -> Array:
        if self.strength:
            self.lost |= prior.lost_classes(margins, self.peers)
            pseudo_cases = prior.pseudo_cases(
                margins, self.peers, self.lost, self._of_classes, self.strength
            )
        else:
            pseudo_cases = np.full_like(margins, kernel.TRACE)
        if self.pinned is not None:
            pseudo_cases[0] += _PINNING * margins[0].sum() * self.pinned
        return pseudo_cases

    def __call__(self, state: _State) -> _State:
        pseudo_cases = self.pseudo_cases(state.margins)
        rates = kernel_rates(
            self.crowd.layout, state.margins, pseudo_cases, hold_out=self.strength > 0
        )
        self.count += 1
        return self._filled_by(kernel.step, rates, Buffer.reals(state.chances))

    def ahead_of(self, first: _State, second: _State, third: _State, leap: float) -> _State:
        """Further along the curve through three states."""
        buffers = (Buffer.reals(state.chances) for state in (first, second, third))
        path = kernel.Path(first.chances.shape[1], *buffers)
        return self._filled_by(kernel.leap, path, float(leap))


class _Leaps:
    """How far to leap along a steady drift (Varadhan and Roland 2008), and when to hold back."""

    def __init__(self) -> None:
        self._reach = 1.0
        self._last = 1.0
        self._ceiling = np.inf
        self._speed = np.inf
        self._slowest = np.inf
        self._in_vain = 0

    def size(self, drift: Array, bend: Array) -> float:
        speed = float(np.linalg.norm(drift))
        if speed > self._speed:  # the last leap went too far
            self._reach = max(self._last / _REACH_GROWTH, 1.0)
        elif self._last == self._reach:
            self._reach *= _REACH_GROWTH

        # Leaps can go round in a circle, where plain iterations would settle.
        self._in_vain = 0 if speed < self._slowest else self._in_vain + 1
        if self._in_vain > _PATIENCE:
            self._ceiling = min(self._ceiling, _FIRST_CEILING) / 2
            self._in_vain = 0
        self._speed = speed
        self._slowest = min(speed, self._slowest)

        steadiness = speed / (float(np.linalg.norm(bend)) + kernel.TRACE)
        self._last = max(min(steadiness, self._reach, self._ceiling), _SHORTEST_LEAP)
        return self._last


def _settle(iterate: _Iteration, state: _State, tolerance: float, most: int) -> tuple[_State, bool]:
    """The last state, and whether it has settled."""
    leaps = _Leaps()
    largest_move = np.inf
    while iterate.count < most:
        noise = np.sqrt(state.margins + 1)
        once = iterate(state)
        drift = (once.margins - state.margins) / noise
        largest_move = np.abs(drift).max()
        if largest_move < tolerance:
            return once, True
        if most - iterate.count < 2:
            state = once
            continue
        twice = iterate(once)
        bend = (twice.margins - once.margins) / noise - drift
        state = iterate(iterate.ahead_of(state, once, twice, leaps.size(drift, bend)))
    return state, bool(largest_move < _SETTLED)


def _fitted(
    iterate: _Iteration, tolerance: float, iterations: int | None, start: Array | None = None
) -> CrowdFit:
    crowd = iterate.crowd
    most = iterations or _MOST_ITERATIONS
    state, has_converged = _settle(iterate, iterate.start(start), tolerance, most)
    return CrowdFit(
        layout=crowd.layout,
        cases=iterate.cases,
        chances=np.ascontiguousarray(state.chances[:, : len(crowd.layout.classes)]),
        margins=state.margins,
        prior=iterate.pseudo_cases(state.margins),
        strength=iterate.strength,
        lost=iterate.lost,
        iterations=iterate.count,
        has_converged=has_converged,
    )


def fit_crowd(
    crowd: Crowd,
    shrink: bool = True,
    iterations: int | None = None,
    shares: Array | None = None,
    start: Array | None = None,
) -> CrowdFit:
    """Of the first table. Verified cases keep their class, and the classes any given `shares`."""
    tolerance = _SETTLED if shrink else _SETTLED_AT_A_MAXIMUM
    return _fitted(
        _Iteration(crowd, prior.STRENGTH if shrink else 0.0, shares), tolerance, iterations, start
    )


def fit_with_shares(crowd: Crowd, shares: Array) -> CrowdFit:
    """The likeliest rates, if these are the classes' shares."""
    return _fitted(_Iteration(crowd, strength=0.0, pinned=shares), _SETTLED_FOR_A_PROFILE, None)


def stiffened(crowd: Crowd, fit: CrowdFit, strength: float) -> CrowdFit:
    """A few iterations on from a fit, with each rater drawn harder to the typical one."""
    iterate = _Iteration(crowd, strength, fit.shares)
    iterate.lost |= fit.lost
    return _fitted(iterate, _SETTLED, _STEPS_TO_STIFFEN, fit.chances)
