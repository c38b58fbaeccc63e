"""How a config states a study's design: who rates which case, and which cases are verified."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.errors import InputError, suggest
from simjury.core.observation import Cue, Rule, Sign
from simjury.core.options import Names, Options, Probability
from simjury.core.tables import Layout

THE_TRUTH = "truth"
_CONDITIONS = {
    "if_positive": Sign.POSITIVES,
    "if_disagree": Sign.DISAGREEMENT,
    "if_rated": Sign.RATED,
}


class Observed(Options):
    """When one rater sees a case, or when its truth is found out."""

    groups: dict[str, Probability] = Field({}, description="The chance in each of these groups.")
    if_positive: Names = Field((), description="If any of these raters said positive.")
    if_disagree: Names = Field((), description="If these raters disagreed.")
    if_rated: Names = Field((), description="If any of these raters saw the case.")
    chance: Probability = Field(1.0, description="The chance where that condition holds.")
    otherwise: Probability = Field(0.0, description="The chance for all other cases.")

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        if sum(bool(getattr(self, name)) for name in ("groups", *_CONDITIONS)) != 1:
            raise ValueError(f"give one of groups, {', '.join(_CONDITIONS)}")
        if len(self.if_disagree) == 1:
            raise ValueError("if_disagree needs at least two raters")
        return self

    @property
    def earlier(self) -> tuple[str, ...]:
        return self.if_positive or self.if_disagree or self.if_rated

    def rule(self, name: str | None, layout: Layout) -> Rule:
        if self.groups:
            return self._by_group(name, layout)
        raters = [layout[axis].name for axis in layout.raters]
        for unknown in set(self.earlier) - set(raters):
            raise InputError(f"there is no rater {unknown!r}; {suggest(unknown, raters)}")
        if self.if_positive and len(layout.classes) > 2:
            raise InputError("if_positive needs two classes; with more, none is positive")
        (sign,) = (sign for option, sign in _CONDITIONS.items() if getattr(self, option))
        cue = Cue(sign, self.earlier)
        holds = np.arange(cue.size(layout)) > 0
        return Rule(name, (cue,), np.where(holds, self.chance, self.otherwise))

    def _by_group(self, name: str | None, layout: Layout) -> Rule:
        if not layout.groups:
            raise InputError("this world has no groups to observe by")
        group = layout[layout.groups[0]]
        for unknown in self.groups.keys() - set(group.levels):
            raise InputError(f"there is no group {unknown!r}; {suggest(unknown, group.levels)}")
        chances = [self.groups.get(level, self.otherwise) for level in group.levels]
        return Rule(name, (Cue(Sign.LEVEL, (group.name,)),), np.array([self.otherwise, *chances]))


def stated_rules(observe: Mapping[str, Observed], layout: Layout) -> list[Rule]:
    """In an order in which each rests only on what comes before it."""
    rated = [variable.name for variable in layout.variables if variable.role != "group"]
    for unknown in observe.keys() - {*rated, THE_TRUTH}:
        raise InputError(f"cannot observe {unknown!r}; {suggest(unknown, [*rated, THE_TRUTH])}")
    order = TopologicalSorter({name: observe[name].earlier for name in sorted(observe)})
    try:
        names = [name for name in order.static_order() if name in observe]
    except CycleError as error:
        raise InputError(
            f"the rules for {', '.join(error.args[1][1:])} wait for each other"
        ) from None
    return [observe[name].rule(name if name in rated else None, layout) for name in names]


def rules_for_a_few(raters: list[str], wanted: int) -> list[Rule]:
    """Each case gets so many of these raters, every such set being equally likely."""
    if wanted > len(raters):
        raise InputError(f"raters_per_case is more than the {len(raters)} raters without a rule")
    rules = []
    for place, name in enumerate(raters):
        still_needed = wanted - np.arange(place + 1)
        chances = np.clip(still_needed / (len(raters) - place), 0, 1)
        rules.append(Rule(name, (Cue(Sign.RATED, tuple(raters[:place])),), chances))
    return rules
