"""Target quantities, each written once as an expression."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from simjury.core.expressions import EVERY_CASE, Cell, Event, Expression, chance, conditional, same
from simjury.core.tables import TRUTH, Layout, Variable

MOST_CONFUSIONS = 2_000_000
"""In all raters' confusion matrices. With more entries, only the diagonals have names."""
ANY_RATER = -1
"""In place of an axis: the rater of a rating that is picked at random from a crowd's."""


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

    on_request: bool = False
    """Whether it is given only to those who name it."""

    @property
    def events(self) -> tuple[Event, Event] | None:
        """The event and what is given, if it is a plain or conditional probability."""
        (coefficient, powers), *others = self.expression.terms
        if others or coefficient != 1 or [power for _, power in powers] not in ([1], [1, -1]):
            return None
        (event, _), *given = powers
        return event, given[0][0] if given else EVERY_CASE

    @property
    def proportion(self) -> tuple[Event, Cell] | None:
        """The same, if what is given is one cell."""
        if not self.events or len(self.events[1]) > 1:
            return None
        event, (given,) = self.events
        return event, given


def difference(name: str, one: Estimand, other: Estimand) -> Estimand:
    limits = one.low - other.high, one.high - other.low
    return Estimand(name, one.expression - other.expression, *limits, sides=(one, other))


def of_the_classes(layout: Layout) -> list[Estimand]:
    shares = [
        Estimand(f"class_share[{label}]", chance({TRUTH: k}), on_request=layout.is_binary_panel)
        for k, label in enumerate(layout.classes)
    ]
    if len(layout.classes) > 2:
        return shares
    return [Estimand("prevalence", chance({TRUTH: 1})), *shares]


def _of_groups(groups: Variable, axis: int, classes: Sequence[str]) -> list[Estimand]:
    levels = list(enumerate(groups.levels))
    if len(classes) == 2:
        return [Estimand(f"prevalence[{g}]", conditional({TRUTH: 1}, {axis: k})) for k, g in levels]
    return [
        Estimand(f"class_share[{label}|{group}]", conditional({TRUTH: true}, {axis: level}))
        for level, group in levels
        for true, label in enumerate(classes)
    ]


def _error_rates(name: str, axis: int, abstains: bool) -> list[Estimand]:
    """Of a rater of two classes. One who abstains is neither right nor in error."""
    type_i = Estimand(f"type_i_error[{name}]", conditional({axis: 1}, {TRUTH: 0}))
    type_ii = Estimand(f"type_ii_error[{name}]", conditional({axis: 0}, {TRUTH: 1}))

    def right(rate: str, level: int, error: Estimand) -> Estimand:
        expression = conditional({axis: level}, {TRUTH: level})
        return Estimand(f"{rate}[{name}]", expression, complement=None if abstains else error)

    return [
        right("sensitivity", 1, type_ii),
        right("specificity", 0, type_i),
        type_i,
        type_ii,
        Estimand(f"false_discovery_rate[{name}]", conditional({TRUTH: 0}, {axis: 1})),
        Estimand(f"false_omission_rate[{name}]", conditional({TRUTH: 1}, {axis: 0})),
        difference(f"error_gap[{name}]", type_i, type_ii),
    ]


def _of_a_scale(rater: Variable, axis: int) -> list[Estimand]:
    """At each cut, the grades from there up count as positive."""
    grades = range(len(rater.levels))

    def among(true: int, some: Iterable[int]) -> Expression:
        return chance(*({TRUTH: true, axis: grade} for grade in some)) / chance({TRUTH: true})

    found = []
    for cut in grades[1:]:
        where = f"[{rater.name}>={rater.levels[cut]}]"
        found.append(Estimand(f"sensitivity{where}", among(1, grades[cut:])))
        found.append(Estimand(f"specificity{where}", among(0, grades[:cut])))

    # The chance that a positive case is graded above a negative one, with ties counting half.
    area = Expression(())
    for grade in grades:
        area += 0.5 * (among(1, [grade]) * among(0, [grade]))
        if grade:
            area += among(1, [grade]) * among(0, grades[:grade])
    return [Estimand(f"auc[{rater.name}]", area), *found]


def _confusions(
    rater: Variable, axis: int, classes: Sequence[str], only_diagonal: bool
) -> list[Estimand]:
    said_otherwise = rater.is_scale or len(rater.levels) == 2
    return [
        Estimand(
            f"confusion[{rater.name},{true_label},{label}]",
            conditional({axis: level}, {TRUTH: true}),
            on_request=said_otherwise,
        )
        for true, true_label in enumerate(classes)
        for level, label in enumerate(rater.levels)
        if level == true or not only_diagonal
    ]


def _of_a_rater(rater: Variable, axis: int, classes: int) -> list[Estimand]:
    name = rater.name
    right = same(TRUTH, axis, classes=classes)
    abstains = len(rater.levels) > classes
    found = [Estimand(f"accuracy[{name}]", right)]
    if classes == 2:
        found += _error_rates(name, axis, abstains)
    if abstains:
        decided = chance(*({axis: level} for level in range(classes)))
        found.append(Estimand(f"accuracy_if_decided[{name}]", right / decided))
        found.append(Estimand(f"abstention[{name}]", chance({axis: classes})))
    return found


def has_too_many_confusions(layout: Layout) -> bool:
    return bool(layout.first_codes[-1] * len(layout.classes) > MOST_CONFUSIONS)


def of_a_variable(
    variable: Variable, axis: int, classes: Sequence[str], only_diagonal: bool
) -> list[Estimand]:
    """Those that read just this variable and the truth, if it were on this axis."""
    if variable.role == "evidence":
        return []
    if variable.role == "group":
        return _of_groups(variable, axis, classes)
    confusions = _confusions(variable, axis, classes, only_diagonal)
    if variable.is_scale:
        return _of_a_scale(variable, axis) + confusions
    return _of_a_rater(variable, axis, len(classes)) + confusions


def of_a_crowd(layout: Layout) -> list[Estimand]:
    if not layout.is_crowd or any(layout[axis].is_scale for axis in layout.raters):
        return []
    return [Estimand("mean_accuracy", same(TRUTH, ANY_RATER, classes=len(layout.classes)))]


def gamma(first: int, second: int, classes: int = 2) -> Expression:
    """The paper's γ: twice the covariance of two raters' being right."""
    right = partial(same, TRUTH, classes=classes)
    return 2.0 * (right(first, second) - right(first) * right(second))


def of_a_pair(layout: Layout, defined: Mapping[str, Estimand]) -> list[Estimand]:
    """Of a layout's two raters, whose own estimands are `defined`."""
    classes = len(layout.classes)
    first, second = layout.raters

    def between_them(name: str, rate: str) -> Estimand:
        one, other = (defined[f"{rate}[{layout[axis].name}]"] for axis in layout.raters)
        return difference(name, one, other)

    found = [
        Estimand("agreement", same(first, second, classes=classes)),
        between_them("delta", "accuracy"),
        Estimand("gamma", gamma(first, second, classes), low=-0.5, high=0.5),
    ]
    if classes == 2:
        found.append(between_them("type_i_difference", "type_i_error"))
        found.append(between_them("type_ii_difference", "type_ii_error"))
    return found
