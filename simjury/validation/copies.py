"""Raters who agree so well that one may be copying another.

No limit on the odds ratio is safe for them: the better a copy, the fewer errors the two seem to
make, and the fewer shared ones any limit allows.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from simjury.core.tables import Counts, share
from simjury.core.votes import votes_of

Pair = tuple[str, str]

_SUSPECT_KAPPA = 0.9
_PARTIAL_COPY_KAPPA = 0.65
"""Copying on 70% of cases gives at least 0.7, give or take sampling error."""
_CLOSER_THAN_OTHERS = 2 / 3
"""A rater who copies another on 70% of cases disagrees with it at most 0.6 times as often as even
a perfect third rater does."""
_FAR_CLOSER_THAN_OTHERS = 1 / 3
"""For larger sets, since several good raters beside one poor one are closer too."""
_RARE_DISAGREEMENT = 0.07
"""Below this, even an odds ratio of 20 allows hardly any shared errors."""
_FEWEST_SHARED_CASES = 10


class _Link(NamedTuple):
    disagreement: float
    kappa: float
    pair: Pair


def _links(counts: Counts) -> list[_Link]:
    """Each pair that rated enough of the same cases, the closest first."""
    layout = counts.layout
    as_vote = np.eye(len(layout.classes) + 1)
    is_different = 1 - as_vote
    links = []
    for first, second in itertools.combinations(layout.raters, 2):
        one, other = (as_vote[votes_of(layout[axis])] for axis in (first, second))
        table = one.T @ counts.crosstab([first, second])[0] @ other
        if table.sum() < min(_FEWEST_SHARED_CASES, counts.n[0] / 2):
            continue
        table = table / table.sum()
        disagreement = (table * is_different).sum()
        by_chance = table.sum(axis=1) @ is_different @ table.sum(axis=0)
        kappa = 1 - share(disagreement, by_chance)
        links.append(_Link(disagreement, float(kappa), (layout[first].name, layout[second].name)))
    return sorted(links)


def _agree_too_well(link: _Link, raters: int) -> bool:
    # Two raters have nobody to be compared with, and three may well have one source.
    if raters == 2 or (raters == 3 and link.disagreement < _RARE_DISAGREEMENT):
        return link.kappa >= _PARTIAL_COPY_KAPPA
    return link.kappa >= _SUSPECT_KAPPA


class _Clique(NamedTuple):
    raters: frozenset[str]
    loosest: _Link | None = None
    """Of the links that hold it together."""

    def stands_apart(self, nearest_other: _Link) -> bool:
        if not self.loosest or self.loosest.kappa < _PARTIAL_COPY_KAPPA:
            return False
        disagreement = self.loosest.disagreement
        may_just_be_good = len(self.raters) > 2 and disagreement >= _RARE_DISAGREEMENT
        factor = _FAR_CLOSER_THAN_OTHERS if may_just_be_good else _CLOSER_THAN_OTHERS
        return disagreement < factor * nearest_other.disagreement


def _close_knit_sets(links: list[_Link]) -> list[frozenset[str]]:
    """Sets of raters who are far closer to each other than to anyone else, by single linkage."""
    cliques = {name: _Clique(frozenset([name])) for link in links for name in link.pair}
    found = []
    for link in links:
        one, other = (cliques[name] for name in link.pair)
        if one is other:
            continue
        found += [clique.raters for clique in (one, other) if clique.stands_apart(link)]
        joined = _Clique(one.raters | other.raters, link)
        cliques |= dict.fromkeys(joined.raters, joined)
    return found


def _merged(sets: Iterable[frozenset[str]]) -> list[frozenset[str]]:
    """Two copies of one rater are copies of each other, so sets that overlap are one."""
    merged: list[frozenset[str]] = []
    for raters in sets:
        overlapping = [each for each in merged if each & raters]
        merged = [each for each in merged if each not in overlapping]
        merged.append(raters.union(*overlapping))
    return merged


def possible_copies(counts: Counts) -> tuple[Pair, ...]:
    """The pairs of raters, in the layout's order, whose odds ratio should have no upper limit."""
    layout = counts.layout
    links = _links(counts)
    suspects = [frozenset(link.pair) for link in links if _agree_too_well(link, len(layout.raters))]
    sets = _merged(suspects + _close_knit_sets(links))
    pairs = itertools.combinations((layout[axis].name for axis in layout.raters), 2)
    return tuple(pair for pair in pairs if any(each >= set(pair) for each in sets))
