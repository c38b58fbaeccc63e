"""A crowd with its lighter raters pooled, from which the class shares come without bias.

Each rater's rates are unknowns of their own, and each leaves a small bias in the shares. Thousands
of them add up to many standard errors, however they are shrunk. A pool has no such fault.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd, design_effect
from simjury.core.tables import Array, Mask, share
from simjury.crowds import prior
from simjury.crowds.fit import CrowdFit, fit_crowd
from simjury.crowds.passes import by_code
from simjury.crowds.votes import vote_shares

_KEPT_PER_ROOT = 0.15
"""Times the root of the cases: so many raters leave a bias well under a standard error."""
_MANY_PER_ROOT = 2.0
_FEWEST_KEPT = 6
_LEAST_WORK = 0.01
"""A rater with a smaller share of the ratings would add little by staying apart."""
_HALVINGS = 2
_POOLS = 2**_HALVINGS
"""Of each kind of rater."""
_FOLDS = 4


class Pooled(NamedTuple):
    crowd: Crowd
    fit: CrowdFit
    axes: Array
    """For each of the whole crowd's axes, the one that stands for it here."""

    @property
    def is_surer(self) -> bool:
        """Whether its shares are far better than a fit of every rater's own rates could give.

        With fewer raters, that bias is slight, while pools suffer if they work in fixed teams.
        """
        return len(self.axes) > _MANY_PER_ROOT * math.sqrt(self.fit.cases.sum())


def _habits(margins: Array, peers: prior.Peers) -> Array:
    """(raters, 1 + levels): how often each sides with the votes, and gives each label."""
    tables = margins[peers.codes]
    sided = np.einsum("rlc,lc->r", tables, peers.is_right)
    counts = np.column_stack([sided, np.einsum("rlc->rl", tables)])
    cases = np.einsum("rlc->r", tables)[:, None]
    typical = share(counts.sum(axis=0), cases.sum())
    return (counts - cases * typical) / (cases + prior.STRENGTH)


def _widest_direction(habits: Array, workloads: Array) -> Array:
    """The first principal component."""
    weights = share(workloads, workloads.sum())
    centred = habits - weights @ habits
    return np.linalg.eigh((centred.T * weights) @ centred).eigenvectors[:, -1]


def _pools(habits: Array, workloads: Array) -> Array:
    """(folds, raters), from habits (folds, raters, traits). The last fold has all the cases.

    The raters are halved again and again, in the direction in which they differ most.
    """
    pools = np.zeros(habits.shape[:2], np.intp)
    for halving in range(_HALVINGS):
        before = pools.copy()
        for pool in range(2**halving):
            work = workloads * (before[-1] == pool)
            scores = habits @ _widest_direction(habits[-1], work)
            middle = share(work @ scores[-1], work.sum())
            pools[(before == pool) & (scores > middle)] += 2**halving
    return pools


def _is_light(crowd: Crowd, cases: float) -> Mask:
    """By axis. Nobody is, if the pools would hold only a few raters each."""
    most = max(int(_KEPT_PER_ROOT * math.sqrt(cases)), _FEWEST_KEPT)
    raters = np.array(crowd.layout.raters)
    workloads = crowd.workloads[raters]
    rank = np.argsort(np.argsort(-workloads, kind="stable"))
    is_light = np.zeros(len(crowd.layout.shape), bool)
    if len(raters) > most + 4 * _POOLS:
        is_light[raters] = (rank >= most) | (workloads < _LEAST_WORK * workloads.sum())
    return is_light


def with_pools(crowd: Crowd, iterations: int | None = None) -> Pooled | None:
    """None if its raters are few enough."""
    layout = crowd.layout
    cases = crowd.values[0] / design_effect(crowd)
    is_light = _is_light(crowd, cases.sum())
    if not is_light.any():
        return None

    # A rater's pool for a case follows from the votes on other cases, or its own label would
    # choose it. A fit would not do in place of the votes, since every case sways it.
    fold = (np.arange(len(cases)) % _FOLDS).astype(np.int8)
    votes = vote_shares(crowd)
    by_fold = np.array([by_code(crowd, votes, cases * (fold == k)) for k in range(_FOLDS)])
    in_all = by_fold.sum(axis=0)

    variables = [layout[axis] for axis in np.flatnonzero(~is_light)[1:]]
    axes = np.tile(np.cumsum(~is_light) - 1, (_FOLDS + 1, 1))
    for peers in prior.peers_in(layout):
        own = is_light[peers.axes]
        light = peers._replace(axes=peers.axes[own], codes=peers.codes[own])
        habits = [_habits(in_all - left_out, light) for left_out in (*by_fold, 0)]
        axes[:, light.axes] = (
            1 + len(variables) + _pools(np.array(habits), crowd.workloads[light.axes])
        )
        example = layout[peers.axes[0]]
        variables += [replace(example, name=f"\n{len(variables) + k}") for k in range(_POOLS)]

    smaller = layout.with_variables(variables)
    codes = smaller.first_codes[axes[:, layout.axis_of_code]] + layout.level_of_code
    entries = codes.astype(np.int32)[np.repeat(fold, crowd.sizes), crowd.codes]
    pooled = replace(crowd.resampled(cases[None]), layout=smaller, codes=entries).merged()
    return Pooled(pooled, fit_crowd(pooled, iterations=iterations), axes[-1])
