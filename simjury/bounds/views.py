"""Small tables for the full search: an estimand's raters, and those who tell most about them.

A world within the limits is still within them when raters are left out, so a view's bounds hold.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from simjury.bounds.groups import LEFT_OUT, Groups, Merged
from simjury.bounds.kinship import Kinship
from simjury.bounds.limits import Copies
from simjury.core.design_reading import design_of
from simjury.core.expressions import Expression
from simjury.core.observation import Rule, Sign
from simjury.core.tables import (
    MISSING,
    TRUTH,
    Array,
    Counts,
    Layout,
)

MOST_CELLS = 64
"""Five raters and the truth. The search's time grows about sixfold with each doubling."""
_FEWEST_RATERS = 3
"""Groups are merged sooner than leave fewer raters than this in a view."""


@dataclass(frozen=True)
class View:
    """Variables go by their axes in the whole table."""

    raters: tuple[int, ...]
    groups: tuple[int, ...]
    """The level that each group becomes; nothing if there are none."""
    with_truth: bool
    reweighted: tuple[int, ...]
    """Raters whose deciders have no room. The cases that they rated stand for all."""


class Views:
    """Of one table."""

    def __init__(self, table: Counts, most_cells: int = MOST_CELLS) -> None:
        self.table = table
        self.layout = table.layout
        self._most_cells = most_cells
        self.table_of = cache(self._table_of)
        self._view_of = cache(self._find_view)

    @cached_property
    def _kinship(self) -> Kinship:
        return Kinship.of(self.table)

    @cached_property
    def _groups(self) -> Groups:
        most = self._most_cells // 2 ** (1 + min(len(self.layout.raters), _FEWEST_RATERS))
        return Groups(self.table, self._rules, most)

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

    def _marked(self, copies: Copies) -> Array:
        """By the axes of both."""
        marks = np.zeros((len(self.layout.shape),) * 2, bool)
        for names in copies:
            first, second = map(self.layout.axis, names)
            marks[first, second] = marks[second, first] = True
        return marks

    def _with_deciders(self, axes: Iterable[int]) -> set[int]:
        """Without them, the gaps in these variables would no longer be at random."""
        found = set(axes)
        while more := set().union(*(self._deciders.get(axis, ()) for axis in found)) - found:
            found |= more
        return found

    def _room(self, groups: Merged, expression: Expression) -> int:
        """For raters."""
        room = int(math.log2(self._most_cells / (2 * groups.size)))
        reads_a_group = any(axis in self.layout.groups for axis, _ in expression.levels)
        if reads_a_group and groups.size < len(groups.levels):
            return min(room, _FEWEST_RATERS)  # each of many groups has a view of its own
        # One larger view is affordable for the prevalence and accuracies, if it holds everyone.
        is_a_plain_share = all(len(powers) == 1 for _, powers in expression.terms)
        lacks_one_place = groups.size == 1 and len(self.layout.raters) == room + 1
        return room + 1 if is_a_plain_share and lacks_one_place else room

    def view_for(self, expression: Expression, copies: Copies) -> View | None:
        """None if no small table shows its raters as they are."""
        own = frozenset(axis for axis, _ in expression.levels if axis in self.layout.raters)
        groups = self._groups.merged_for(expression) if self.layout.groups else Merged(())
        return self._view_of(own, groups, self._room(groups, expression), copies)

    def sides_in(self, view: View) -> Array:
        """How each of its raters counts towards being better than chance.

        That is assumed of the whole panel, and a view may hold just those who are not.
        """
        if view.raters == self.layout.raters:
            return np.ones(len(view.raters))
        return self._kinship.sides[list(view.raters)]

    def _find_view(
        self, own: frozenset[int], groups: Merged, room: int, copies: Copies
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
        marks = self._marked(copies)
        while candidates := [k for k in layout.raters if k not in chosen and fits(joined_by(k))]:
            present = [rater for rater in layout.raters if rater in chosen]
            chosen = joined_by(self._kinship.most_telling(candidates, present, marks))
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
            if LEFT_OUT in view.groups:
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
