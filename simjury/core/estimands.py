"""Target quantities, each written once as arithmetic on the probabilities of events.

The same expression gives the truth from a generator's table, the estimate from a fitted model, and
the gradient that standard errors and profile intervals need.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from simjury.core.distributions import Distribution
from simjury.core.errors import InputError, suggest
from simjury.core.tables import MISSING, TRUTH, Array, Layout

Cell = tuple[tuple[int, int], ...]
"""Levels of some axes, as (axis, level) pairs."""
Event = tuple[Cell, ...]
"""A union of disjoint cells."""
Term = tuple[float, tuple[tuple[Event, int], ...]]
"""A coefficient and (event, power) pairs."""


@dataclass(frozen=True)
class Expression:
    """A sum of products of powers of probabilities."""

    terms: tuple[Term, ...]

    def __add__(self, other: Expression) -> Expression:
        return Expression(self.terms + other.terms)

    def __sub__(self, other: Expression) -> Expression:
        return self + -1.0 * other

    def __rmul__(self, factor: float) -> Expression:
        return Expression(tuple((factor * c, powers) for c, powers in self.terms))

    def __mul__(self, other: Expression) -> Expression:
        return Expression(tuple((c * d, p + q) for c, p in self.terms for d, q in other.terms))

    def __truediv__(self, other: Expression) -> Expression:
        ((c, powers),) = other.terms
        return self * Expression(((1 / c, tuple((event, -k) for event, k in powers)),))

    @property
    def levels(self) -> set[tuple[int, int]]:
        """Every (axis, level) that it reads."""
        events = (event for _, powers in self.terms for event, _ in powers)
        return {level for event in events for cell in event for level in cell}

    @property
    def axes(self) -> set[int]:
        return {axis for axis, _ in self.levels}

    @property
    def variables(self) -> tuple[int, ...]:
        """The axes that it reads, but for the truth."""
        return tuple(sorted(self.axes - {TRUTH}))

    def with_levels(self, moved: Callable[[int, int], tuple[int, int]]) -> Expression:
        """The same, in a table where each (axis, level) is somewhere else."""

        def move(event: Event) -> Event:
            return tuple(tuple(moved(*level) for level in cell) for cell in event)

        return Expression(
            tuple((c, tuple((move(event), k) for event, k in powers)) for c, powers in self.terms)
        )

    def evaluate(self, probability: Callable[[Event], Array]) -> Array:
        """The value, NaN where it conditions on an impossible event."""
        total: Array = np.zeros(())
        with np.errstate(divide="ignore", invalid="ignore"):
            for coefficient, powers in self.terms:
                term: Array = np.asarray(coefficient)
                for event, power in powers:
                    term = term * probability(event) if power > 0 else term / probability(event)
                total = total + term
        return total


def chance(*cells: Mapping[int, int]) -> Expression:
    """The probability of any of these disjoint cells, each a map from axis to level."""
    event = tuple(sorted(tuple(sorted(cell.items())) for cell in cells))
    return Expression(((1.0, ((event, 1),)),))


def conditional(cell: Mapping[int, int], given: Mapping[int, int]) -> Expression:
    return chance({**cell, **given}) / chance(given)


def same(*axes: int) -> Expression:
    """The probability that these binary axes all agree."""
    return chance(*(dict.fromkeys(axes, level) for level in (0, 1)))


@dataclass(frozen=True)
class Estimand:
    name: str
    expression: Expression
    low: float = 0.0
    high: float = 1.0
    complement: Estimand | None = None
    """One minus this estimand, where that is an estimand too: its interval serves for both."""
    sides: tuple[Estimand, Estimand] | None = None
    """The two estimands that it is the difference of."""

    @property
    def proportion(self) -> tuple[Event, Cell] | None:
        """The event and what is given, if it is a plain or conditional probability."""
        if len(self.expression.terms) > 1:
            return None
        (event, _), *given = self.expression.terms[0][1]
        return event, given[0][0][0] if given else ()


def _difference(name: str, one: Estimand, other: Estimand) -> Estimand:
    limits = one.low - other.high, one.high - other.low
    return Estimand(name, one.expression - other.expression, *limits, sides=(one, other))


def _of_rater(name: str, axis: int) -> list[Estimand]:
    type_i = Estimand(f"type_i_error[{name}]", conditional({axis: 1}, {TRUTH: 0}))
    type_ii = Estimand(f"type_ii_error[{name}]", conditional({axis: 0}, {TRUTH: 1}))
    return [
        Estimand(f"accuracy[{name}]", same(TRUTH, axis)),
        Estimand(f"sensitivity[{name}]", conditional({axis: 1}, {TRUTH: 1}), complement=type_ii),
        Estimand(f"specificity[{name}]", conditional({axis: 0}, {TRUTH: 0}), complement=type_i),
        type_i,
        type_ii,
        Estimand(f"false_discovery_rate[{name}]", conditional({TRUTH: 0}, {axis: 1})),
        Estimand(f"false_omission_rate[{name}]", conditional({TRUTH: 1}, {axis: 0})),
        _difference(f"error_gap[{name}]", type_i, type_ii),
    ]


def gamma(first: int, second: int) -> Expression:
    """The paper's γ: twice the covariance of two raters' being right."""
    return 2.0 * (same(TRUTH, first, second) - same(TRUTH, first) * same(TRUTH, second))


def _of_pair(layout: Layout, defined: Mapping[str, Estimand]) -> list[Estimand]:
    """Of a layout's two raters, whose own estimands are `defined`."""

    def between_them(name: str, rate: str) -> Estimand:
        one, other = (defined[f"{rate}[{layout[axis].name}]"] for axis in layout.raters)
        return _difference(name, one, other)

    return [
        Estimand("agreement", same(*layout.raters)),
        between_them("delta", "accuracy"),
        Estimand("gamma", gamma(*layout.raters), low=-0.5, high=0.5),
        between_them("type_i_difference", "type_i_error"),
        between_them("type_ii_difference", "type_ii_error"),
    ]


def sides_of(name: str, among: Collection[str]) -> tuple[str, str] | None:
    """The two of these estimands whose difference is written so, as `a - b`; else None."""
    for left in among:
        right = name.removeprefix(f"{left} - ")
        if right != name and right in among:
            return left, right
    return None


class _Estimands(dict[str, Estimand]):
    def __missing__(self, name: str) -> Estimand:
        """The difference of two estimands is an estimand too."""
        if not (sides := sides_of(name, self)):
            raise InputError(f"there is no estimand {name!r} here; {suggest(name, self)}")
        return _difference(name, *(self[side] for side in sides))


@lru_cache(maxsize=64)
def estimands_of(layout: Layout) -> dict[str, Estimand]:
    """Every estimand that a layout defines, by name."""
    found = [Estimand("prevalence", chance({TRUTH: 1}))]
    for axis in layout.groups:
        for level, label in enumerate(layout[axis].levels):
            found.append(Estimand(f"prevalence[{label}]", conditional({TRUTH: 1}, {axis: level})))
    for axis in layout.raters:
        found += _of_rater(layout[axis].name, axis)
    if len(layout.raters) == 2:
        found += _of_pair(layout, {estimand.name: estimand for estimand in found})
    return _Estimands({estimand.name: estimand for estimand in found})


def is_defined(name: str, layout: Layout) -> bool:
    """Whether it is one of the layout's estimands, or the difference of two."""
    defined = estimands_of(layout)
    return name in defined or sides_of(name, defined) is not None


def case_estimands(patterns: Array) -> list[Estimand]:
    """For each pattern, the chance that a case with those ratings is positive."""
    if len(patterns) > 4096:
        raise InputError("this model gives case probabilities for at most 4,096 distinct patterns")
    known = (
        {a: k for a, k in enumerate(row) if a != TRUTH and k != MISSING}
        for row in patterns.tolist()
    )
    return [Estimand(str(given), conditional({TRUTH: 1}, given)) for given in known]


def family(name: str) -> str:
    """`accuracy` for `accuracy[jury]`."""
    return name.partition("[")[0]


def choose(available: Sequence[str], wanted: Iterable[str] | None) -> list[str]:
    """The available names that are wanted, in full or by family; all of them for None."""
    if wanted is None:
        return list(available)
    wanted = list(wanted)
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
    values = values_in(joint, (defined[name].expression for name in names))
    return dict(zip(names, values, strict=True))
