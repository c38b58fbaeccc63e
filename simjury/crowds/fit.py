"""Fit the latent class model to a crowd by EM (Dawid and Skene 1979).

Plain EM lets a rater's own label vouch for itself, so one with few ratings looks too good. When
raters are shrunk, each case is therefore weighed by rates that leave it out (Asuncion et al. 2009).
"""

from dataclasses import dataclass

import numpy as np

from simjury.core.crowd import Crowd, design_effect, remembered
from simjury.core.tables import MISSING, Array, Layout
from simjury.crowds import kernel, prior
from simjury.crowds.passes import by_code, by_row, rows_of, totals_of
from simjury.latent.kernel.lanes import Buffer

MOST_ITERATIONS = 3000
_SETTLED = 1e-4
"""An iteration then moves no count by more than this share of its Poisson standard error."""
_SETTLED_AT_A_MAXIMUM = 1e-8
_REACH_GROWTH = 4.0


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


def _votes(crowd: Crowd, peers: list[prior.Peers]) -> Array:
    """Each row's chances, as Dawid and Skene start them: by the share of its labels."""
    classes = len(crowd.layout.classes)
    votes_of_code = np.zeros((crowd.layout.first_codes[-1], classes))
    for own in peers:
        votes_of_code[own.codes] = own.hunch - own.hunch.min(axis=1, keepdims=True)
    votes = by_row(crowd, votes_of_code) + kernel.TRACE
    verified = np.flatnonzero(crowd.known != MISSING)
    votes[verified] = np.eye(classes)[crowd.known[verified]]
    return votes / votes.sum(axis=1, keepdims=True)


class _Iteration:
    """The map from margins to better margins."""

    def __init__(self, crowd: Crowd, strength: float) -> None:
        self.layout = crowd.layout
        self.strength = strength
        self.peers = prior.peers_in(crowd.layout)
        self.cases = crowd.values[0] / design_effect(crowd)
        self.chances = _votes(crowd, self.peers)
        self.count = 0
        self._rows = rows_of(crowd, self.cases)

    def __call__(self, margins: Array) -> Array:
        pseudo = prior.pseudo_cases(margins, self.peers, self.strength)
        cells = margins + pseudo
        tables = cells, totals_of(self.layout, cells), pseudo, totals_of(self.layout, pseudo)
        rates = kernel.Rates(float(self.strength > 0), *map(Buffer.reals, tables))
        better = np.zeros_like(margins)
        scratch = np.empty(margins.shape[1])
        kernel.step(self._rows, rates, *map(Buffer.reals, (self.chances, better, scratch)))
        self.count += 1
        return better


def _settle(iterate: _Iteration, margins: Array, tolerance: float, most: int) -> tuple[Array, bool]:
    """Iterate until nothing moves, leaping along any steady drift (Varadhan and Roland 2008)."""
    reach = 1.0
    while iterate.count < most:
        noise = np.sqrt(margins + 1)
        once = iterate(margins)
        drift = once - margins
        if np.abs(drift / noise).max() < tolerance:
            return once, True
        if most - iterate.count < 2:
            margins = once
            continue

        twice = iterate(once)
        bend = twice - once - drift
        steadiness = np.linalg.norm(drift / noise) / (np.linalg.norm(bend / noise) + kernel.TRACE)
        leap = min(max(steadiness, 1.0), reach)
        if leap == reach:
            reach *= _REACH_GROWTH
        ahead = margins + 2 * leap * drift + leap**2 * bend
        # A count that reached zero could never grow again.
        margins = iterate(np.maximum(ahead, twice / _REACH_GROWTH))
    return margins, False


def fit_crowd(crowd: Crowd, shrink: bool = True, iterations: int = MOST_ITERATIONS) -> CrowdFit:
    """Of the first table. Verified cases keep their class."""
    iterate = _Iteration(crowd, prior.FIRST_STRENGTH if shrink else 0.0)
    start = by_code(crowd, iterate.chances, iterate.cases)
    tolerance = _SETTLED if shrink else _SETTLED_AT_A_MAXIMUM
    margins, has_converged = _settle(iterate, start, tolerance, iterations)
    return CrowdFit(
        crowd.layout,
        iterate.cases,
        iterate.chances,
        margins,
        prior.pseudo_cases(margins, iterate.peers, iterate.strength),
        iterate.strength,
        iterate.count,
        has_converged,
    )


@remembered
def default_fit(crowd: Crowd) -> CrowdFit:
    """One fit serves the estimates, the bounds and the test of fit."""
    return fit_crowd(crowd)
