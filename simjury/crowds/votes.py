"""Each case's ratings, as votes for the classes."""

import numpy as np

from simjury.core.crowd import Crowd, remembered
from simjury.core.tables import MISSING, Array, Layout
from simjury.crowds.kernel import TRACE
from simjury.crowds.passes import by_row
from simjury.crowds.prior import peers_in


def vote_of_each_code(layout: Layout) -> Array:
    """(codes, classes): a whole vote for the class that a rating speaks for, if there is one."""
    votes = np.zeros((layout.first_codes[-1], len(layout.classes)))
    for peers in peers_in(layout):
        votes[peers.codes] = peers.is_right
    return votes


@remembered
def tallies_in(crowd: Crowd) -> Array:
    """(rows, classes)"""
    return by_row(crowd, vote_of_each_code(crowd.layout))


def vote_shares(crowd: Crowd) -> Array:
    """Each row's chances, as Dawid and Skene start them: by its share of the votes."""
    votes = tallies_in(crowd) + TRACE
    verified = np.flatnonzero(crowd.known != MISSING)
    votes[verified] = np.eye(votes.shape[1])[crowd.known[verified]]
    return votes / np.einsum("rc->r", votes)[:, None]
