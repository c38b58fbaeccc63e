"""The estimands that a layout defines, by name, and their true values."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from simjury.core import definitions
from simjury.core.definitions import Estimand
from simjury.core.distributions import Distribution
from simjury.core.errors import InputError, suggest
from simjury.core.expressions import Cell, Expression, Term, conditional
from simjury.core.tables import MISSING, TRUTH, Array, Layout, Variable

_ANY_NAME = "\0"


def sides_of(name: str, among: Container[str]) -> tuple[str, str] | None:
    """The two of these estimands whose difference is written so, as `a - b`; else None."""
    for minus in re.finditer(" - ", name):
        left, right = name[: minus.start()], name[minus.end() :]
        if left in among and right in among:
            return left, right
    return None


class Kind(NamedTuple):
    """Variables that differ only in name. A crowd's thousands of raters are of one or two kinds."""

    axes: list[int]
    templates: list[Estimand]
    """The estimands of any one of them, if it were on axis 1."""


def named_for(template: Estimand, variable: Variable) -> str:
    return template.name.replace(_ANY_NAME, variable.name, 1)


class Place(NamedTuple):
    """Where a variable's estimand is in a catalogue."""

    axis: int
    template: int


class Catalogue(Mapping[str, Estimand]):
    """It lists the usual estimands, and also holds those on request and any difference `a - b`.

    A variable's are built only when one is looked up, since a crowd has far too many.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.kinds = _kinds_in(layout)
        self.templates = {axis: kind.templates for kind in self.kinds for axis in kind.axes}
        """For each axis, those of its kind."""
        self.places: dict[str, Place] = {}
        self._built: dict[str, Estimand] = {}
        self._listed: list[str] = []
        self._on_request: list[str] = []

        self._add([*definitions.of_the_classes(layout), *definitions.of_a_crowd(layout)])
        for axis in layout.groups + layout.raters:
            self._name(axis)
        if len(layout.raters) == 2 and not any(layout[axis].is_scale for axis in layout.raters):
            self._add(definitions.of_a_pair(layout, self))

    def _add(self, estimands: Iterable[Estimand]) -> None:
        for estimand in estimands:
            self._built[estimand.name] = estimand
            (self._on_request if estimand.on_request else self._listed).append(estimand.name)

    def _name(self, axis: int) -> None:
        variable = self.layout[axis]
        for number, template in enumerate(self.templates[axis]):
            name = named_for(template, variable)
            self.places[name] = Place(axis, number)
            (self._on_request if template.on_request else self._listed).append(name)

    def __getitem__(self, name: str) -> Estimand:
        if name in self._built:
            return self._built[name]
        if place := self.places.get(name):
            layout, axis = self.layout, place.axis
            is_huge = definitions.has_too_many_confusions(layout)
            own = definitions.of_a_variable(layout[axis], axis, layout.classes, is_huge)
            self._built.update({estimand.name: estimand for estimand in own})
            return self._built[name]
        if sides := sides_of(name, self):
            return definitions.difference(name, *(self[side] for side in sides))
        raise InputError(f"there is no estimand {name!r} here; {suggest(name, self)}")

    def __contains__(self, name: object) -> bool:
        return name in self.places or name in self._built

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def limits(self, names: Sequence[str]) -> Array:
        """(2, names): the least and the greatest value that each can have."""

        def like(name: str) -> Estimand:
            place = self.places.get(name)
            return self.templates[place.axis][place.template] if place else self[name]

        return np.reshape([(each.low, each.high) for each in map(like, names)], (-1, 2)).T

    def requested(self, asked: Iterable[str]) -> list[str]:
        """Those that are given only on request, and are asked for by name or by family."""
        asked = set(asked)
        if not asked:
            return []
        return [name for name in self._on_request if name in asked or family(name) in asked]


@lru_cache(maxsize=64)
def _templates(nameless: Variable, classes: tuple[str, ...], is_huge: bool) -> list[Estimand]:
    return definitions.of_a_variable(nameless, 1, classes, is_huge)


def _kinds_in(layout: Layout) -> list[Kind]:
    is_huge = definitions.has_too_many_confusions(layout)
    nameless = (replace(layout[axes[0]], name=_ANY_NAME) for axes in layout.alike)
    templates = (_templates(variable, layout.classes, is_huge) for variable in nameless)
    return list(map(Kind, layout.alike, templates))


@lru_cache(maxsize=64)
def estimands_of(layout: Layout) -> Catalogue:
    """Every estimand that a layout defines, by name."""
    return Catalogue(layout)


def defined_among(names: Iterable[str], layout: Layout) -> list[str]:
    """Those that are the layout's estimands, or the difference of two."""
    defined = estimands_of(layout)
    return [name for name in names if name in defined or sides_of(name, defined)]


def case_estimands(patterns: Array, true: int = 1) -> list[Estimand]:
    """For each pattern, the chance that a case with those ratings is positive, or in this class."""
    if len(patterns) > 4096:
        raise InputError("this model gives case probabilities for at most 4,096 distinct patterns")
    known = (
        {a: k for a, k in enumerate(row) if a != TRUTH and k != MISSING}
        for row in patterns.tolist()
    )
    return [Estimand(str(given), conditional({TRUTH: true}, given)) for given in known]


def family(name: str) -> str:
    """`accuracy` for `accuracy[jury]`."""
    return name.partition("[")[0]


def choose(available: Sequence[str], wanted: Iterable[str] | None) -> list[str]:
    """The available names that are wanted, in full or by family; all of them for None."""
    if wanted is None:
        return list(available)
    wanted = dict.fromkeys(wanted)
    known = dict.fromkeys([*available, *map(family, available)])
    for name in wanted:
        if name in known:
            continue
        if sides_of(name, available):
            raise InputError(f"no estimator here gives {name!r}; a model or `verified` does")
        raise InputError(f"there is no estimand {name!r} here; {suggest(name, known)}")
    return [name for name in available if name in wanted or family(name) in wanted]


def values_in(joint: Distribution, expressions: Iterable[Expression]) -> list[float]:
    """The exact value of each expression."""
    among = cache(joint.among)
    marginal = cache(lambda cases, axes: cases.marginal(axes))

    def of_cell(cases: Distribution, cell: Cell) -> Array:
        return marginal(cases, tuple(axis for axis, _ in cell))[tuple(level for _, level in cell)]

    of_event: Any = cache(lambda cases, event: sum(of_cell(cases, cell) for cell in event))

    def of_term(term: Term) -> float:
        """Over the cases that have all that it reads, where real cases have gaps."""
        alone = Expression((term,))
        return float(alone.evaluate(partial(of_event, among(frozenset(alone.axes)))))

    return [sum(map(of_term, expression.terms)) for expression in expressions]


def truth(joint: Distribution, names: Iterable[str] | None = None) -> dict[str, float]:
    """The exact values of estimands in a world.

    Args:
        joint: A world's `joint`.
        names: The estimands; by default, all that its variables define.
    """
    defined = estimands_of(joint.layout)
    names = list(defined if names is None else names)
    found = joint.values_at_once(names)
    rest = [name for name in names if name not in found]
    found.update(zip(rest, values_in(joint, (defined[n].expression for n in rest)), strict=True))
    return {name: found[name] for name in names}
