"""Raters who see different mixes of the classes, as specialists and separate teams do.

The plain model would take a specialist in one class for a rater who always says it. So where the
votes show such a design, cases are put in strata by who rated them, each with its own shares.
"""

from dataclasses import replace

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


def _dissent_brings_more(tallies: Array, voters: Array, cases: Array) -> bool:
    """Who rated a case then says how its ratings went, and that must not count twice."""
    fewest = cases * (voters == voters[voters > 1].min())
    unanimous = fewest @ (tallies.max(axis=1) == voters)
    return bool(unanimous > _ALWAYS * fewest.sum() and fewest.sum() < _ALWAYS * cases.sum())


def _leanings(crowd: Crowd) -> Array | None:
    """(rows, classes): how the other cases of each row's raters lean; None if all are alike."""
    layout, tallies = crowd.layout, tallies_in(crowd)
    voters = np.einsum("rc->r", tallies)
    cases = crowd.values[0] / design_effect(crowd) * (voters > 1)
    if not cases.any() or _dissent_brings_more(tallies, voters, cases):
        return None

    # A rater's own labels may be biased, so its mix is judged by the others' on its cases.
    of_one_other = cases / np.maximum(voters - 1, 1)
    own_votes = vote_of_each_code(layout)
    is_a_vote = own_votes.sum(axis=1, keepdims=True)
    weights = by_code(crowd, np.column_stack([of_one_other, cases]), np.ones(len(cases)))
    others = is_a_vote * by_code(crowd, tallies, of_one_other) - own_votes * weights[:, :1]
    others, seen = by_axis(layout, others), by_axis(layout, is_a_vote * weights[:, 1:])
    usual = others.sum(axis=0) / seen.sum()
    excess = others - seen * usual

    # The variance of one case's other votes, from how often two votes agree.
    pairs = cases * voters / np.maximum(voters - 1, 1) / np.maximum(voters, 1)
    agreeing = pairs @ (np.einsum("rc,rc->r", tallies, tallies) - voters) / (cases @ voters)
    variance = (
        agreeing + (1 - agreeing) * (of_one_other @ voters) / (cases @ voters) - usual @ usual
    )
    raters = np.count_nonzero(seen)
    explained = share(excess**2, seen).sum() - raters * variance
    if explained < variance * max(
        _LEAST_EXPLAINED * seen.sum(), _BEYOND_CHANCE * np.sqrt(2 * raters)
    ):
        return None

    trust = is_a_vote / (seen + _USUAL_CASES)[layout.axis_of_code]
    own_part = by_row(crowd, trust) * np.minimum(cases, 1)[:, None]
    own_part = own_part * (share(tallies, voters[:, None]) - usual)
    return share(by_row(crowd, trust * excess[layout.axis_of_code]) - own_part, np.sqrt(usual))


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
