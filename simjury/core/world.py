"""A world: a distribution of cases, and how they come to be observed.

A small world lists every pattern that can be seen, and draws tables from their probabilities, so
that n costs nothing. A large one draws case by case, and never builds a full table.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simjury.core.dependence import dependence_of
from simjury.core.design_reading import design_of
from simjury.core.distributions import Distribution, Joint
from simjury.core.errors import InputError
from simjury.core.observation import Observation
from simjury.core.recorded import Recorded
from simjury.core.tables import (
    MAX_CELLS,
    MISSING,
    TRUTH,
    Array,
    Counts,
    Layout,
    distinct_rows,
    share,
)

if TYPE_CHECKING:
    import pandas as pd

ALWAYS_LISTED = 2**17
"""Up to so many patterns, listing them is the faster way however small n is."""
MAX_SAMPLED_CASES = 10_000_000
MAX_BATCH_ENTRIES = 2**27
STAND_IN_CASES = 20_000
"""The sample that stands for endless data in a large world."""
_RAKING_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class World:
    joint: Distribution
    n: int
    observation: Observation = field(default_factory=Observation)
    withheld: tuple[str, Array] | None = None
    """A variable, and its chance of being missing in each cell of the table: not at random."""
    difficulty_share: float = 0.0
    """How much of the raters' covariance, given the truth and group, is shared difficulty."""
    independent: World | None = None
    """The same world with no dependence asked for, where dependence moves more than the raters."""
    evidence_first: bool = False
    """Whether raters count as independent if they are so given the evidence ratings."""

    def __post_init__(self) -> None:
        if self.is_listed:
            return
        entries = self.n * max(self.observation.clusters, 1)
        if self.n > MAX_SAMPLED_CASES or entries > MAX_BATCH_ENTRIES // 4:
            raise InputError(
                f"a world with this many possible patterns is drawn case by case, so n is limited "
                f"to {MAX_SAMPLED_CASES:,}, and n times the clusters to {MAX_BATCH_ENTRIES // 4:,}"
            )

    @classmethod
    def like(cls, joint: Distribution, counts: Counts, table: int = 0) -> World:
        """A world that is observed as one table was: its size, and the design that it shows."""
        return cls(joint, round(counts.n[table]), design_of(counts, table))

    @property
    def layout(self) -> Layout:
        return self.joint.layout

    @cached_property
    def _hidden_axes(self) -> list[int]:
        """Those that can be missing, the withheld one first."""
        names = (self.withheld or ())[:1]
        by_design = self.observation.hidden_axes(self.layout)
        return list(dict.fromkeys([*map(self.layout.axis, names), *by_design]))

    @cached_property
    def _verifies(self) -> bool:
        return bool(self.observation.steps(self.layout)[-1].chances.any())

    @cached_property
    def possible_patterns(self) -> int:
        """At most; some may have no chance."""
        if isinstance(self.joint, Recorded):
            return self.joint.most_patterns(self._hidden_axes)
        sizes = [size + (axis in self._hidden_axes) for axis, size in enumerate(self.layout.shape)]
        return (1 + len(self.layout.classes) * self._verifies) * math.prod(sizes[1:])

    @cached_property
    def is_listed(self) -> bool:
        patterns = self.possible_patterns
        fits = patterns * max(self.observation.clusters, 1) <= MAX_CELLS
        return fits and (patterns <= max(ALWAYS_LISTED, self.n) or self.withheld is not None)

    @property
    def table_size(self) -> int:
        """The most numbers that one drawn table can take."""
        patterns = self.possible_patterns if self.is_listed else min(self.n, self.possible_patterns)
        return patterns * max(self.observation.clusters, 1)

    @property
    def batch_size(self) -> int:
        """How many tables to draw at once. Those of a large world share few patterns."""
        room = 2**20 if self.is_listed else 2**11
        return min(max(room // self.table_size, 1), 500)

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """Every pattern that can be seen in a listed world, and its probability."""
        if isinstance(self.joint, Recorded):
            return self.joint.listed(self.observation.steps(self.layout))
        table, lowest = self.joint.probabilities, np.zeros(len(self.layout.shape), np.int16)
        observation = self.observation
        for axis in self._hidden_axes:
            if self.withheld and axis == self._hidden_axes[0]:
                name, withheld = self.withheld
                lost = 1 - (1 - withheld) * (1 - observation.missing.get(name, 0.0))
                parts = [(table * lost).sum(axis, keepdims=True), table * (1 - lost)]
                observation = replace(observation, missing={**observation.missing, name: 0.0})
            else:
                parts = [table.sum(axis, keepdims=True), table]
            is_never_seen = axis == TRUTH and not self._verifies
            table, lowest[axis] = (
                np.concatenate(parts[:1] if is_never_seen else parts, axis),
                MISSING,
            )
        patterns = np.argwhere(table > 0).astype(np.int16) + lowest
        chances = table[table > 0] * observation.chance_of(self.layout, patterns)
        return patterns[chances > 0], chances[chances > 0] / chances.sum()

    @property
    def _fixed_group(self) -> int | None:
        return (
            self.layout.groups[0] if self.observation.fixed_groups and self.layout.groups else None
        )

    def _group_sizes(self, axis: int, n: int) -> Array:
        """Whole numbers that add up to n, by largest remainders."""
        exact = n * self.joint.marginal([axis])
        sizes = np.floor(exact).astype(np.int64)
        sizes[np.argsort(sizes - exact, kind="stable")[: n - sizes.sum()]] += 1
        return sizes

    @property
    def _cluster_sizes(self) -> Array:
        clusters = max(self.observation.clusters, 1)
        return (self.n + np.arange(clusters)) // clusters

    def draw(self, random: np.random.Generator, size: int) -> Counts:
        """`size` tables. The first k are the same whatever `size` is."""
        if not self.is_listed:
            if size**2 * self.table_size > MAX_BATCH_ENTRIES:
                raise InputError(f"tables this large are best drawn {self.batch_size} at a time")
            return Counts.stacked([self._sampled_table(random) for _ in range(size)])
        patterns, chances = self.observed
        if self.observation.clusters:
            by_cluster = np.array([self._listed_clusters(random) for _ in range(size)])
            return Counts(self.layout, patterns, by_cluster.sum(axis=1), clusters=by_cluster)
        if (axis := self._fixed_group) is None:
            return Counts(self.layout, patterns, random.multinomial(self.n, chances, size))
        values = np.zeros((size, len(patterns)), np.int64)
        sizes = self._group_sizes(axis, self.n)
        for level, own_random in enumerate(random.spawn(len(sizes))):
            if (own := patterns[:, axis] == level).any():
                within = chances[own] / chances[own].sum()
                values[:, own] = own_random.multinomial(sizes[level], within, size)
        return Counts(self.layout, patterns, values)

    def _listed_clusters(self, random: np.random.Generator) -> Array:
        """Dirichlet-multinomial clusters: each has its own table, whose mean is the world's."""
        chances, sizes = self.observed[1], self._cluster_sizes
        if correlation := self.observation.cluster_correlation:
            chances = random.dirichlet((1 / correlation - 1) * chances, len(sizes))
        return random.multinomial(sizes, chances)

    def _complete_cases(self, random: np.random.Generator, n: int) -> Array:
        mixture = self.joint.mixture
        if (axis := self._fixed_group) is None:
            return mixture.sample(random, n)
        sizes = enumerate(self._group_sizes(axis, n))
        return np.vstack([mixture.given(axis, k).sample(random, size) for k, size in sizes if size])

    def _seen_of(self, levels: Array, random: np.random.Generator) -> Array:
        if isinstance(self.joint, Recorded):
            levels = self.joint.with_gaps(levels)
        if self.withheld:
            name, chances = self.withheld
            lost = (
                random.random(len(levels)) < np.broadcast_to(chances, self.layout.shape)[*levels.T]
            )
            levels = levels.copy()
            levels[lost, self.layout.axis(name)] = MISSING
        return self.observation.hide(self.layout, levels, random)

    def _clustering(self, random: np.random.Generator) -> tuple[Array, Array]:
        """Each case's cluster, and the case that it repeats.

        This is Pólya's urn, which gives the same clusters as the Dirichlet-multinomial.
        """
        sizes, source = self._cluster_sizes, np.arange(self.n)
        cluster = np.repeat(np.arange(len(sizes)), sizes)
        if correlation := self.observation.cluster_correlation:
            first = (np.cumsum(sizes) - sizes)[cluster]
            drawn = random.random(self.n) * (source - first + 1 / correlation - 1)
            source = np.where(drawn < source - first, first + drawn.astype(int), source)
            while (source != source[source]).any():
                source = source[source]
        return cluster, source

    def _sampled_table(self, random: np.random.Generator) -> Counts:
        seen = self._seen_of(self._complete_cases(random, self.n), random)
        cluster, source = self._clustering(random)
        patterns, place = distinct_rows(seen[source], self.layout.shape)
        if not (clusters := self.observation.clusters):
            return Counts(self.layout, patterns, np.bincount(place)[None])
        cells = np.bincount(cluster * len(patterns) + place, minlength=clusters * len(patterns))
        by_cluster = cells.reshape(1, clusters, -1)
        return Counts(self.layout, patterns, by_cluster.sum(axis=1), clusters=by_cluster)

    def expected(self, cases: float) -> Counts:
        """The one table that endless data would tend to, scaled to this many cases.

        In a large world a `stand_in` takes its place.
        """
        if not self.is_listed:
            return self.stand_in(cases, STAND_IN_CASES)
        patterns, chances = self.observed
        return Counts(self.layout, patterns, cases * chances[None])

    def stand_in(self, cases: float, size: int) -> Counts:
        """A sample of this size that stands for the expected table of so many cases.

        It is weighted so that each variable has its exact share of each level in each class.
        """
        random = np.random.default_rng(0)
        levels = self._complete_cases(random, size)
        axes = range(1, len(self.layout.shape))
        sampled = self.joint.mixture
        targets = {axis: sampled.marginal([TRUTH, axis]).ravel() for axis in axes}
        weights = np.ones(len(levels))
        for axis in list(targets) * _RAKING_ROUNDS:
            cell = levels[:, TRUTH] * sampled.layout.shape[axis] + levels[:, axis]
            weights *= share(targets[axis], np.bincount(cell, weights, len(targets[axis])))[cell]
        seen = self._seen_of(levels, random)

        # Each case is verified in part. Chance, once scaled up, would pass for a rule.
        verified, unverified = seen.copy(), seen.copy()
        verified[:, TRUTH] = levels[:, TRUTH]
        unverified[:, TRUTH] = MISSING
        chance = self.observation.steps(self.layout)[-1].chance(self.layout, verified)
        shares = np.concatenate([weights * chance, weights * (1 - chance)]) / weights.sum()
        table = Counts(self.layout, np.vstack([verified, unverified]), cases * shares[None])
        table = table.keep(shares > 0)
        return table.recoded(self.layout, table.patterns)

    def select(self, part: Layout) -> World:
        """The same world, to someone who sees only some of its variables.

        What the others decided about observing these is lost; `Observation.rests_on` tells.
        """
        if part == self.layout:
            return self
        joint, withheld = self.joint.select(part), None
        if self.withheld and self.withheld[0] in part.names:
            name, chances = self.withheld
            lost = Joint(self.layout, self.joint.probabilities * chances).select(part)
            withheld = name, share(lost.probabilities, joint.probabilities)
        return replace(
            self,
            joint=joint,
            observation=self.observation.of(part.names),
            withheld=withheld,
            independent=self.independent and self.independent.select(part),
        )

    def without_dependence(self) -> World:
        """The same world, but for raters who are independent given the truth and the group."""
        world = self.independent or self
        return replace(world, joint=world.joint.with_independent_raters(self.evidence_first))

    def missing_at_random(self) -> World:
        """The same amount missing, but with no relation to what is not observed."""
        if not self.withheld:
            return self
        name, chances = self.withheld
        return replace(self, withheld=(name, (chances * self.joint.probabilities).sum()))

    def cases(self, seed: int = 0) -> pd.DataFrame:
        """A row for each of `n` cases, with its truth `U`. Missing ratings are NA."""
        import pandas as pd

        random, observation = np.random.default_rng(seed), self.observation
        counts = replace(self, observation=replace(observation, verified=1.0)).draw(random, 1)
        by_cluster = counts.values if counts.clusters is None else counts.clusters[0]
        drawn = random.permutation(np.repeat(np.arange(by_cluster.size), by_cluster.ravel()))
        cluster, pattern = np.divmod(drawn, len(counts.patterns))
        levels = counts.patterns[pattern]
        frame = pd.DataFrame({"U": levels[:, TRUTH]})
        for axis, variable in enumerate(self.layout.variables, 1):
            frame[variable.name] = pd.Categorical.from_codes(levels[:, axis], variable.levels)
        if self._verifies:
            chance = observation.steps(self.layout)[-1].chance(self.layout, levels)
            frame["truth"] = frame["U"].astype("Int8").where(random.random(self.n) < chance)
        if observation.clusters:
            frame["cluster"] = cluster
        return frame

    def dependence(self) -> dict[str, float]:
        """δ, γ, ω, σ_AB and the odds ratio given the truth, of the first two raters."""
        return dependence_of(self.joint, self.difficulty_share)
