"""Small tables for the full search: an estimand's raters, and those who tell most about them.

A world within the limits is still within them when raters are left out, so a view's bounds hold.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from simjury.bounds.limits import Copies
from simjury.core.design_reading import design_of
from simjury.core.estimands import Expression
from simjury.core.observation import Cue, Rule, Sign
from simjury.core.tables import (
    MISSING,
    TRUTH,
    Array,
    Counts,
    Layout,
    Variable,
    share,
)

MOST_CELLS = 64
"""Five raters and the truth. The search's time grows about sixfold with each doubling."""
_FEWEST_RATERS = 3
"""Groups are pooled sooner than leave fewer raters than this in a view."""
_LEFT_OUT = MISSING
_DOUBTED_ERRORS = 2.0
"""A correlation counts for so many standard errors less, so a few shared cases count little."""


@dataclass(frozen=True)
class View:
    """Variables go by their axes in the whole table."""

    raters: tuple[int, ...]
    groups: tuple[int, ...]
    """The level that each group becomes; nothing if there are none."""
    with_truth: bool
    reweighted: tuple[int, ...]
    """Raters whose deciders have no room. The cases that they rated stand for all."""


def _most_telling(kinship: Array, candidates: list[int], present: list[int]) -> int:
    """The closest to those present; to begin with, one of the closest pair."""
    if not present:
        return candidates[kinship[np.ix_(candidates, candidates)].max(axis=1).argmax()]
    return candidates[kinship[np.ix_(candidates, present)].sum(axis=1).argmax()]


class _Groups(NamedTuple):
    levels: tuple[int, ...]
    keeps_design: bool
    """Whether all groups that are merged were observed alike."""


def _numbered(labels: Sequence[Hashable]) -> tuple[int, ...]:
    """A number for each distinct label."""
    distinct = [label for label in dict.fromkeys(labels) if label != _LEFT_OUT]
    return tuple(distinct.index(label) if label in distinct else _LEFT_OUT for label in labels)


def _is_within_groups(expression: Expression, axis: int) -> bool:
    events = (event for _, powers in expression.terms for event, _ in powers)
    return all(axis in dict(cell) for event in events for cell in event)


class Views:
    """Of one table."""

    def __init__(self, table: Counts, most_cells: int = MOST_CELLS) -> None:
        self.table = table
        self.layout = table.layout
        self._most_cells = most_cells
        self.table_of = cache(self._table_of)
        self._view_of = cache(self._find_view)

    @cached_property
    def _kinship(self) -> Array:
        """How surely each two raters go together, by axis."""
        patterns, cases = self.table.patterns, self.table.values[0]
        rated = (patterns != MISSING).astype(np.float32)
        positive = (patterns == 1).astype(np.float32)
        shared = (rated.T * cases) @ rated
        own = share((positive.T * cases) @ rated, shared)
        both = share((positive.T * cases) @ positive, shared)
        spread = np.sqrt(np.abs(own * (1 - own)))
        correlation = share(both - own * own.T, spread * spread.T)
        kinship = correlation - _DOUBTED_ERRORS / np.sqrt(np.maximum(shared, 1))
        np.fill_diagonal(kinship, -np.inf)
        return kinship

    @cached_property
    def _rules(self) -> tuple[Rule, ...]:
        has_gaps = (self.table.patterns[:, 1:] == MISSING).any()
        return design_of(self.table).rules if has_gaps or self.table.has_verified_cases[0] else ()

    @cached_property
    def _deciders(self) -> dict[int, set[int]]:
        """For each variable with a rule, those whose levels decided whether it was observed."""
        deciders: dict[int, set[int]] = defaultdict(set)
        for rule in self._rules:
            own = deciders[rule.axis(self.layout)]
            for cue in rule.cues:
                for axis in map(self.layout.axis, cue.names):
                    # Whether a rater was asked gives away only what decided that.
                    own |= deciders[axis] if cue.sign is Sign.RATED else {axis}
        return deciders

    def _kinship_without(self, copies: Copies) -> Array:
        """Copies tell nothing of each other."""
        kinship = self._kinship.copy()
        for names in copies:
            first, second = map(self.layout.axis, names)
            kinship[first, second] = kinship[second, first] = -1
        return kinship

    def _with_deciders(self, axes: Iterable[int]) -> set[int]:
        """Without them, the gaps in these variables would no longer be at random."""
        found = set(axes)
        while more := set().union(*(self._deciders.get(axis, ()) for axis in found)) - found:
            found |= more
        return found

    def _design_in(self, group: Variable, level: int) -> Hashable:
        """Equal for groups whose cases were observed by the same rules."""
        cue = Cue(Sign.LEVEL, (group.name,))
        by_group = (rule for rule in self._rules if cue in rule.cues)
        return tuple(r.chances.take(level + 1, r.cues.index(cue)).tobytes() for r in by_group)

    def _groups_for(self, expression: Expression) -> _Groups:
        """As far apart as there is room for. Those that the estimand reads are never merged."""
        if not self.layout.groups:
            return _Groups((), keeps_design=True)
        (axis,) = self.layout.groups
        levels = range(self.layout.shape[axis])
        most = self._most_cells // 2 ** (1 + min(len(self.layout.raters), _FEWEST_RATERS))
        if len(levels) <= most:
            return _Groups(tuple(levels), keeps_design=True)

        read = expression.levels
        named = [level if (axis, level) in read else None for level in levels]
        designs = [self._design_in(self.layout[axis], level) for level in levels]
        labels: list[Hashable] = list(zip(named, designs, strict=True))
        if _is_within_groups(expression, axis):  # so groups of other designs can be left out
            wanted = {designs[level] for level in named if level is not None}
            labels = [labels[k] if designs[k] in wanted else _LEFT_OUT for k in levels]
        if len(set(labels) - {_LEFT_OUT}) <= most:
            return _Groups(_numbered(labels), keeps_design=True)
        return _Groups(_numbered(named), keeps_design=False)

    def _room(self, groups: tuple[int, ...], expression: Expression) -> int:
        """For raters. Each of many groups has a view of its own, so those views are kept small."""
        room = int(math.log2(self._most_cells / (2 * (1 + max(groups, default=0)))))
        is_merged = groups != tuple(range(len(groups)))
        reads_a_group = any(axis in self.layout.groups for axis, _ in expression.levels)
        return min(room, _FEWEST_RATERS) if is_merged and reads_a_group else room

    def view_for(self, expression: Expression, copies: Copies) -> View | None:
        """None if no small table shows its raters as they are."""
        own = frozenset(axis for axis, _ in expression.levels if axis in self.layout.raters)
        groups = self._groups_for(expression)
        return self._view_of(own, groups, self._room(groups.levels, expression), copies)

    def _find_view(
        self, own: frozenset[int], groups: _Groups, room: int, copies: Copies
    ) -> View | None:
        layout = self.layout
        takes_no_room = {TRUTH, *(layout.groups if groups.keeps_design else ())}

        def fits(axes: set[int]) -> bool:
            raters = axes - takes_no_room
            return raters <= set(layout.raters) and len(raters) <= room

        chosen = self._with_deciders(own)
        reweighted: tuple[int, ...] = ()
        if not fits(chosen):
            chosen = set(own)
            reweighted = tuple(sorted(axis for axis in own if self._deciders.get(axis)))
            if not self._chance_of(reweighted).all():
                return None

        def joined_by(axis: int) -> set[int]:
            return chosen | self._with_deciders([axis])

        if fits(joined_by(TRUTH)):
            chosen = joined_by(TRUTH)
        kinship = self._kinship_without(copies)
        while candidates := [k for k in layout.raters if k not in chosen and fits(joined_by(k))]:
            present = [rater for rater in layout.raters if rater in chosen]
            chosen = joined_by(_most_telling(kinship, candidates, present))
        raters = tuple(rater for rater in layout.raters if rater in chosen)
        return View(raters, groups.levels, TRUTH in chosen, reweighted) if raters else None

    def _chance_of(self, raters: Sequence[int]) -> Array:
        """For each pattern, that all of these were asked."""
        chance = np.ones(len(self.table.patterns))
        for rule in self._rules:
            if rule.axis(self.layout) in raters:
                chance *= rule.chance(self.layout, self.table.patterns)
        return chance

    def _axes(self, view: View) -> list[int]:
        return sorted([TRUTH, *view.raters, *self.layout.groups])

    def _table_of(self, view: View) -> Counts:
        axes = self._axes(view)
        variables = [self.layout[axis] for axis in axes[1:]]
        patterns = self.table.patterns[:, axes]
        if not view.with_truth:
            patterns[:, TRUTH] = MISSING
        for column in map(axes.index, self.layout.groups):
            patterns[:, column] = np.array([*view.groups, MISSING])[patterns[:, column]]
            if _LEFT_OUT in view.groups:
                patterns[patterns[:, column] == MISSING] = MISSING
            levels = tuple(map(str, range(max(view.groups) + 1)))
            variables[column - 1] = replace(variables[column - 1], levels=levels)
        layout = Layout(tuple(variables))
        table = self.table
        if view.reweighted:
            is_rated = (table.patterns[:, view.reweighted] != MISSING).all(axis=1)
            table = table.weighted(is_rated / self._chance_of(view.reweighted))
        table = table.recoded(layout, patterns).select(layout)
        return table.keep(table.values[0] > 0)

    def expression_in(self, view: View, expression: Expression) -> Expression:
        axes = self._axes(view)

        def moved(axis: int, level: int) -> tuple[int, int]:
            return axes.index(axis), view.groups[level] if axis in self.layout.groups else level

        return expression.with_levels(moved)
