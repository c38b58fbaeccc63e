"""Raters who agree so well that one may be copying another.

No limit on the odds ratio is safe for them: the better a copy, the fewer errors the two seem to
make, and the fewer shared ones any limit allows.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Array, Counts, share
from simjury.core.votes import votes_of

Pair = tuple[str, str]

SUSPECT_KAPPA = 0.9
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
_FEWEST_SHARED_IN_A_CROWD = 30
"""Among so many pairs, some agree on fewer by chance."""
_LEAST_OVERLAP = 0.25
"""Of the ratings of the less busy of two in a crowd. Copying fewer could not hide many errors."""
_MOST_LINKS = 500
_MOST_MEETINGS = 3e6
"""Of two ratings on one case. Beyond this, only every so many cases are compared."""


class _Link(NamedTuple):
    disagreement: float
    kappa: float
    pair: Pair


def _links_in_a_crowd(crowd: Crowd) -> list[_Link]:
    """The closest pairs of those who often meet, the closest first."""
    from scipy.sparse import csr_array, triu

    crowd = crowd.with_only(crowd.layout.select(crowd.layout.raters))
    stride = math.ceil((crowd.sizes.astype(float) ** 2).sum() / 2 / _MOST_MEETINGS)
    crowd = crowd.keep(np.arange(len(crowd.sizes)) % max(stride, 1) == 0)
    crowd = crowd.with_entries(~crowd.is_repeat)
    layout, levels = crowd.layout, max(crowd.layout.shape)
    row, axis, level = crowd.row_of_entry(), crowd.axis_of_entry(), crowd.level_of_entry()

    def meetings(place: Array) -> Any:
        """For each two raters, the cases on which both have an entry in one place."""
        shape = len(crowd.sizes) * levels, len(layout.shape)
        entries = csr_array((np.sqrt(crowd.values[0])[row], (place, axis)), shape)
        return entries.T @ entries

    met = triu(meetings(row), 1, "coo")
    workloads = crowd.workloads
    lighter = np.minimum(workloads[met.row], workloads[met.col])
    often = met.data >= np.maximum(_LEAST_OVERLAP * lighter, _FEWEST_SHARED_IN_A_CROWD)
    if not often.any():
        return []
    first, second = met.row[often], met.col[often]
    agreed = meetings(row * np.int64(levels) + level).tocsr()[first, second]
    disagreement = 1 - agreed / met.data[often]

    habits = np.zeros((len(layout.shape), levels))
    habits[layout.axis_of_code, layout.level_of_code] = crowd.tallies
    habits = share(habits, workloads[:, None])
    by_chance = 1 - np.einsum("pl,pl->p", habits[first], habits[second])
    # Two who always give one label never disagree, but no model trusts them for it.
    kappa = np.where(by_chance > 0, 1 - share(disagreement, by_chance), 0)
    return sorted(
        _Link(disagreement[k], kappa[k], (layout[first[k]].name, layout[second[k]].name))
        for k in np.argsort(-kappa, kind="stable")[:_MOST_LINKS]
    )


def _links(counts: Counts) -> list[_Link]:
    """Each pair that rated enough of the same cases, the closest first."""
    if isinstance(counts, Crowd):
        return _links_in_a_crowd(counts)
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
    return link.kappa >= SUSPECT_KAPPA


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
    axes = (sorted(map(layout.axis, each)) for each in sets)
    pairs = sorted(pair for each in axes for pair in itertools.combinations(each, 2))
    return tuple((layout[first].name, layout[second].name) for first, second in pairs)
