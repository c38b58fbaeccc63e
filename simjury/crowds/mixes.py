"""Raters who see different mixes of the classes, as specialists and separate teams do.

The plain model would take a specialist in one class for a rater who always says it. So where the
votes show such a design, cases are put in strata by who rated them, each with its own shares.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd, design_effect, remembered
from simjury.core.tables import Array, Variable, share
from simjury.crowds.passes import by_axis, by_code, by_row
from simjury.crowds.votes import tallies_in, vote_of_each_code

_LEAST_EXPLAINED = 0.015
"""Of the variance of the other raters' votes, by who the rater is."""
_BEYOND_CHANCE = 5.0
"""Standard errors."""
_USUAL_CASES = 10.0
"""A rater's mix is drawn to the usual one by so many."""
_ALWAYS = 0.98


class _Ballots(NamedTuple):
    """Each row's."""

    tallies: Array
    """(rows, classes)"""
    voters: Array
    cases: Array
    """Zero for a row with one voter."""

    @property
    def per_other(self) -> Array:
        """The weight of each of a voter's fellows, if together they count for the case."""
        return self.cases / np.maximum(self.voters - 1, 1)

    def dissent_brings_more(self) -> bool:
        """Who rated a case then says how its ratings went, and that must not count twice."""
        fewest = self.cases * (self.voters == self.voters[self.voters > 1].min())
        if fewest.sum() > _ALWAYS * self.cases.sum():
            return False
        return bool(fewest @ (self.tallies.max(axis=1) == self.voters) > _ALWAYS * fewest.sum())

    def variance(self, usual: Array) -> float:
        """Of the mean of a voter's fellows, summed over the classes."""
        votes = self.cases @ self.voters
        agreeing_pairs = np.einsum("rc,rc->r", self.tallies, self.tallies) - self.voters
        agreement = self.per_other @ agreeing_pairs / votes
        same_fellow = self.per_other @ self.voters / votes
        return float(agreement + (1 - agreement) * same_fellow - usual @ usual)


class _Mixes(NamedTuple):
    """A rater's own labels may be biased, so its mix is judged by its fellows' votes."""

    usual: Array
    excess: Array
    """(axes, classes): those votes, less what the usual mix would give."""
    seen: Array
    """(axes, 1): the cases behind them."""


def _mixes_in(crowd: Crowd, ballots: _Ballots) -> _Mixes:
    layout = crowd.layout
    own_vote = vote_of_each_code(layout)
    is_a_vote = own_vote.sum(axis=1, keepdims=True)
    weights = np.column_stack([ballots.per_other, ballots.cases])
    per_other, cases = np.hsplit(by_code(crowd, weights, np.ones(len(weights))), 2)
    with_own = is_a_vote * by_code(crowd, ballots.tallies, ballots.per_other)
    fellows = by_axis(layout, with_own - own_vote * per_other)
    seen = by_axis(layout, is_a_vote * cases)
    usual = fellows.sum(axis=0) / seen.sum()
    return _Mixes(usual, fellows - seen * usual, seen)


def _differ(mixes: _Mixes, variance: float) -> bool:
    """Both beyond chance, and by enough to matter."""
    raters = np.count_nonzero(mixes.seen)
    explained = share(mixes.excess**2, mixes.seen).sum() - raters * variance
    least = max(_LEAST_EXPLAINED * mixes.seen.sum(), _BEYOND_CHANCE * np.sqrt(2 * raters))
    return bool(explained > least * variance > 0)


def _leanings(crowd: Crowd) -> Array | None:
    """(rows, classes): how the other cases of each row's raters lean; None if all are alike."""
    tallies = tallies_in(crowd)
    voters = np.einsum("rc->r", tallies)
    ballots = _Ballots(tallies, voters, crowd.values[0] / design_effect(crowd) * (voters > 1))
    if not ballots.cases.any() or ballots.dissent_brings_more():
        return None
    mixes = _mixes_in(crowd, ballots)
    if not _differ(mixes, ballots.variance(mixes.usual)):
        return None

    axis_of_code = crowd.layout.axis_of_code
    is_a_vote = vote_of_each_code(crowd.layout).sum(axis=1, keepdims=True)
    trust = is_a_vote / (mixes.seen[axis_of_code] + _USUAL_CASES)
    of_all_cases = by_row(crowd, trust * mixes.excess[axis_of_code])
    own_weight = by_row(crowd, trust) * np.minimum(ballots.cases, 1)[:, None]
    of_its_own = own_weight * (share(tallies, voters[:, None]) - mixes.usual)
    return share(of_all_cases - of_its_own, np.sqrt(np.maximum(mixes.usual, 0)))


@remembered
def _stratified(crowd: Crowd) -> Crowd | None:
    layout = crowd.layout
    sees_every_case = crowd.sizes.min() >= len(layout.raters)
    if layout.groups or sees_every_case or (leanings := _leanings(crowd)) is None:
        return None
    strength = leanings.max(axis=1)
    stratum = 2 * leanings.argmax(axis=1) + (strength > np.median(strength))
    strata = Variable("\n", "group", tuple(map(str, range(2 * len(layout.classes)))))
    return replace(
        crowd,
        layout=layout.with_variables([*layout.variables, strata]),
        starts=crowd.starts + np.arange(len(crowd.starts), dtype=np.int32),
        codes=np.insert(crowd.codes, crowd.starts[1:], layout.first_codes[-1] + stratum),
    )


def with_mixes(crowd: Crowd) -> Crowd:
    """With the strata as a last variable; or the crowd itself, if it needs none or has groups."""
    return _stratified(crowd) or crowd
