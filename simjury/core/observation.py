"""A study's design: who rates which case, which cases are verified, and how cases are grouped.

Variables are observed one after another. Whether one is observed may depend on what is already
known of the case, and on nothing else, so ratings are always missing at random.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import numpy as np

from simjury.core.pools import Pool
from simjury.core.tables import MISSING, TRUTH, Array, Layout
from simjury.core.votes import are_split, votes_in


class Sign(Enum):
    """What a cue makes of its variables, and the states that follow."""

    LEVEL = "0 if its one variable is missing, and otherwise one more than the level"
    RATED = "how many of them were observed"
    POSITIVES = "how many of them said positive"
    DISAGREEMENT = "1 if their votes differ"


@dataclass(frozen=True)
class Cue:
    """Something known about a case, by which a study decides whether to observe more."""

    sign: Sign
    names: tuple[str, ...]

    def size(self, layout: Layout) -> int:
        if self.sign is Sign.LEVEL:
            return layout.shape[layout.axis(self.names[0])] + 1
        return 2 if self.sign is Sign.DISAGREEMENT else len(self.names) + 1

    def states(self, layout: Layout, patterns: Array) -> Array:
        axes = list(map(layout.axis, self.names))
        if self.sign is Sign.LEVEL:
            return patterns[:, axes[0]].astype(np.intp) + 1
        votes = votes_in(layout, patterns, axes)
        if self.sign is Sign.DISAGREEMENT:
            return are_split(votes).astype(np.intp)
        return (votes != MISSING if self.sign is Sign.RATED else votes == 1).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Rule:
    """When one variable is observed."""

    name: str | None
    """None for the truth."""
    cues: tuple[Cue, ...]
    chances: Array
    """With an axis for each cue."""

    def axis(self, layout: Layout) -> int:
        return TRUTH if self.name is None else layout.axis(self.name)

    def chance(self, layout: Layout, patterns: Array) -> Array:
        return self.chances[tuple(cue.states(layout, patterns) for cue in self.cues)]


@dataclass(frozen=True, eq=False)
class Observation:
    missing: Mapping[str, float] = field(default_factory=dict)
    """The chance that each variable is lost, whatever the case and whatever its rule."""
    verified: float = 0.0
    """The chance that any case's truth is known, beside those that a rule picks."""
    pool: Pool | None = None
    """Raters who are called in no fixed order, before any rule applies."""
    rules: tuple[Rule, ...] = ()
    """In the order in which they apply. Variables without one come first."""
    fixed_groups: bool = False
    """Whether each group has the same size in every sample."""
    clusters: int = 0
    cluster_correlation: float = 0.0

    def steps(self, layout: Layout) -> list[Rule]:
        """A rule for everything that is not always observed, in order, with the truth last."""
        stated = {rule.name: rule for rule in self.rules}
        names = [name for name in layout.names if name not in stated and self.missing.get(name)]
        steps = []
        for name in [*names, *(name for name in stated if name is not None)]:
            rule = stated.get(name, Rule(name, (), np.ones(())))
            steps.append(replace(rule, chances=rule.chances * (1 - self.missing.get(name, 0.0))))
        truth = stated.get(None, Rule(None, (), np.zeros(())))
        return [*steps, replace(truth, chances=truth.chances + self.verified * (1 - truth.chances))]

    def hidden_axes(self, layout: Layout) -> list[int]:
        """Those that are not always observed."""
        by_rule = [rule.axis(layout) for rule in self.steps(layout) if (rule.chances < 1).any()]
        return sorted([*by_rule, *map(layout.axis, self.pool.names if self.pool else ())])

    def chance_of(self, layout: Layout, patterns: Array) -> Array:
        """For a case that could show each pattern, the chance that just those variables show."""
        chance = self.pool.chance_of(layout, patterns) if self.pool else np.ones(len(patterns))
        for rule in self.steps(layout):
            own = rule.chance(layout, patterns)
            chance *= np.where(patterns[:, rule.axis(layout)] == MISSING, 1 - own, own)
        return chance

    def hide(self, layout: Layout, levels: Array, random: np.random.Generator) -> Array:
        """What is observed of complete cases."""
        patterns = levels.copy(order="F")
        if self.pool:
            self.pool.hide(layout, patterns, random)
        for rule in self.steps(layout):
            unseen = random.random(len(patterns)) >= rule.chance(layout, patterns)
            patterns[unseen, rule.axis(layout)] = MISSING
        return patterns

    def rests_on(self, names: Sequence[str]) -> bool:
        """Whether what is observed of these variables, and of the truth, depends on no others."""
        kept = self.of(names)
        rules = [rule for rule in self.rules if rule.name in (None, *names)]
        return kept.pool is self.pool and len(kept.rules) == len(rules)

    def of(self, names: Sequence[str]) -> Observation:
        """Of some variables only. A rule or pool that rests on others is dropped."""
        rules = tuple(
            rule
            for rule in self.rules
            if rule.name in (None, *names)
            and all(set(cue.names) <= set(names) for cue in rule.cues)
        )
        pool = self.pool if self.pool and set(self.pool.names) <= set(names) else None
        return replace(self, rules=rules, pool=pool)
