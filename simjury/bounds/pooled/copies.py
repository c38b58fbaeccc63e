"""Raters who may be copies count as one rating wherever they meet."""

from typing import NamedTuple, Self

import numpy as np

from simjury.bounds.limits import Copies
from simjury.core.crowd import Crowd
from simjury.core.tables import Array, Layout, Mask

_SWAYS_THE_REST = 0.1
"""Copies who give a smaller share of the ratings put only their own figures in doubt."""


class Echoes(NamedTuple):
    source: Array
    """For each axis, the first of the raters whom it may copy, itself included; or else zero."""

    @classmethod
    def of(cls, layout: Layout, copies: Copies) -> Self:
        source = np.zeros(len(layout.shape), np.intp)
        for pair in reversed(copies):
            first, second = map(layout.axis, pair)
            source[[first, second]] = first
        return cls(source)

    def thinned(self, crowd: Crowd, keep_last: bool) -> Crowd:
        """Of the raters who have one source, each case keeps only the first, or the last."""
        axis = crowd.axis_of_entry()
        suspects = np.flatnonzero(self.source[axis] > 0)
        axis = axis[suspects]
        meeting = crowd.row_of_entry()[suspects] * np.int64(len(self.source)) + self.source[axis]
        order = np.lexsort([-axis if keep_last else axis, meeting])
        is_kept = np.ones(len(crowd.codes), bool)
        is_kept[suspects[order][1:]] = np.diff(meeting[order]) > 0
        return crowd.with_entries(is_kept)

    def follows(self, axes: Array) -> Mask:
        """Whether each may be copying an earlier rater."""
        return (axes > 0) & (self.source[axes] > 0) & (self.source[axes] != axes)

    def bear_on(self, crowd: Crowd, axes: Array) -> Mask:
        """Whether they put in doubt what reads each of these axes."""
        everyone = crowd.workloads[list(crowd.layout.raters)].sum()
        sway = crowd.workloads[self.source > 0].sum() >= _SWAYS_THE_REST * everyone
        return sway | ((axes > 0) & (self.source[axes] > 0))
