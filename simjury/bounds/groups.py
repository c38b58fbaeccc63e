"""Where there are more groups than a view has room for: which to merge.

Groups with the same ratings have the same bounds, so merging them changes little. Merging unlike
ones would count their difference as dependence among the raters.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simjury.core.expressions import Expression
from simjury.core.observation import Cue, Rule, Sign
from simjury.core.tables import MISSING, Array, Counts, share, sum_by

LEFT_OUT = MISSING


class Merged(NamedTuple):
    levels: tuple[int, ...]
    """The level that each group becomes; nothing if there are no groups."""
    keeps_design: bool = True
    """Whether all groups that are merged were observed by the same rules."""

    @property
    def size(self) -> int:
        return 1 + max(self.levels, default=0)


def _numbered(labels: Sequence[Hashable]) -> tuple[int, ...]:
    """A number for each distinct label."""
    distinct = [label for label in dict.fromkeys(labels) if label != LEFT_OUT]
    return tuple(distinct.index(label) if label in distinct else LEFT_OUT for label in labels)


def _differences(counted: Array, holding: Array) -> Array:
    """Between each two groups: the mean z² of their rates. Each argument is (rates, groups)."""
    overall = share(holding.sum(axis=1), counted.sum(axis=1))[:, None, None]
    rates = share(holding, counted)
    sizes = share(counted[:, :, None] * counted[:, None], counted[:, :, None] + counted[:, None])
    gaps = rates[:, :, None] - rates[:, None]
    return share(sizes * gaps**2, overall * (1 - overall)).mean(axis=0)


class Groups:
    """Of one table that has groups. A view has room for `most`."""

    def __init__(self, table: Counts, rules: Sequence[Rule], most: int) -> None:
        self._table = table
        self._most = most
        (self._axis,) = table.layout.groups
        variable = table.layout[self._axis]
        self._levels = range(len(variable.levels))
        cue = Cue(Sign.LEVEL, (variable.name,))
        by_group = [rule for rule in rules if cue in rule.cues]
        designs = [
            tuple(rule.chances.take(1 + k, rule.cues.index(cue)).tobytes() for rule in by_group)
            for k in self._levels
        ]
        self._designs = np.array(_numbered(designs))

    def _rates(self) -> tuple[Array, Array]:
        """The cases counted, and those that hold, for each rater's positives and for unanimity."""
        table = self._table.keep(self._table.patterns[:, self._axis] != MISSING)
        ratings = table.patterns[:, table.layout.raters].T
        rated = ratings != MISSING
        is_split = (ratings == 0).any(axis=0) & (ratings == 1).any(axis=0)
        counted = np.vstack([rated, rated.sum(axis=0) > 1])
        holding = np.vstack([ratings == 1, is_split])
        group, size = table.patterns[:, self._axis], len(self._levels)
        return sum_by(group, counted * table.values, size), sum_by(
            group, holding * table.values, size
        )

    @cached_property
    def _alike(self) -> Merged:
        """Merge the two most alike, until there is room and the rest differ beyond chance."""
        counted, holding = self._rates()
        keeps_design = self._designs.max() < self._most
        may_merge = (self._designs[:, None] == self._designs) | (not keeps_design)
        np.fill_diagonal(may_merge, False)
        # Picking the most alike leaves the rest this far apart by chance alone.
        by_chance = len(self._levels)

        labels = np.array(self._levels)
        while may_merge.any():
            differences = np.where(may_merge, _differences(counted, holding), np.inf)
            if len(set(labels)) <= self._most and differences.min() > by_chance:
                break
            kept, gone = divmod(int(differences.argmin()), len(labels))
            labels[labels == gone] = kept
            counted[:, kept] += counted[:, gone]
            holding[:, kept] += holding[:, gone]
            may_merge[gone] = may_merge[:, gone] = False
        return Merged(_numbered(labels.tolist()), keeps_design)

    def _is_within_groups(self, expression: Expression) -> bool:
        events = (event for _, powers in expression.terms for event, _ in powers)
        return all(self._axis in dict(cell) for event in events for cell in event)

    def merged_for(self, expression: Expression) -> Merged:
        """Groups that the estimand reads stay apart."""
        if len(self._levels) <= self._most:
            return Merged(tuple(self._levels))
        named = {level for axis, level in expression.levels if axis == self._axis}
        alike, keeps_design = self._alike
        if not named:
            return self._alike
        if not self._is_within_groups(expression):
            labels = [k if k in named else None for k in self._levels]
            return Merged(_numbered(labels), keeps_design=not self._designs.any())

        # Other groups only show what error rates are like, so one set of them will do.
        first = min(named)
        others = [alike[k] for k in self._levels if k not in named]
        shown = alike[first] if alike[first] in others else max(others, key=others.count)
        rest = [None if alike[k] == shown else LEFT_OUT for k in self._levels]
        labels = [k if k in named else rest[k] for k in self._levels]
        return Merged(_numbered(labels), keeps_design)
