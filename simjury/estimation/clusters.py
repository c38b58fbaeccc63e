"""Verified cases that lie in too few clusters to show how much the others differ."""

from simjury.core.records import Record
from simjury.core.tables import MISSING, Array, Counts

ENOUGH_CLUSTERS = 20
"""Fewer can all miss a kind of cluster in which raters do badly, and then look alike."""
_LOPSIDED = 0.5
"""Cases that are picked at random spread over more than this part of the clusters."""


class FewClusters(Record):
    holding: int
    """How many hold the verified cases, or most of them."""
    in_all: int


def _effective_number(sizes: Array) -> float:
    """How many equal clusters would be as evenly spread."""
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def few_clusters(counts: Counts) -> FewClusters | None:
    """If a few hold all of the verified cases, or so many that the rest hardly count."""
    if counts.clusters is None or not counts.has_verified_cases[0]:
        return None
    cases = counts.clusters[0].sum(axis=1)
    verified = counts.clusters[0][:, counts.truth != MISSING].sum(axis=1)
    in_all, holding = int((cases > 0).sum()), int((verified > 0).sum())
    if holding < min(ENOUGH_CLUSTERS, in_all):
        return FewClusters(holding=holding, in_all=in_all)

    in_effect = _effective_number(verified)
    if in_effect < min(ENOUGH_CLUSTERS, _LOPSIDED * _effective_number(cases)):
        return FewClusters(holding=round(in_effect), in_all=in_all)
    return None
