"""A world: an exact joint table, and how cases of it come to be observed."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simjury.core.distributions import Joint
from simjury.core.estimands import evaluate, gamma, same
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, check_size, margin, share

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class World:
    joint: Joint
    n: int
    missing: Mapping[str, float] = field(default_factory=dict)
    """The chance that each variable is missing, completely at random."""
    verified: float = 0.0
    """The chance that a case's truth is known."""
    withheld: tuple[str, Array] | None = None
    """A variable, and its chance of being missing in each cell of the joint table."""
    clusters: int = 0
    cluster_correlation: float = 0.0
    difficulty_share: float = 0.0
    """How much of the raters' covariance, given the truth and group, is shared difficulty."""

    def __post_init__(self) -> None:
        check_size([self.table_size], "the table of all patterns, missing ratings and clusters")

    @property
    def table_size(self) -> int:
        """The most numbers that one drawn table can take."""
        hidden = {name for name, rate in self.missing.items() if rate} | {
            *(self.withheld or ())[:1]
        }
        sizes = [len(v.levels) + (v.name in hidden) for v in self.layout.variables]
        return (3 if self.verified else 1) * math.prod(sizes) * max(self.clusters, 1)

    @classmethod
    def like(cls, joint: Joint, counts: Counts, table: int = 0) -> World:
        """A world observed as one table was: its size, its missing ratings, its verified cases."""
        cases = counts.n[table]
        unknown = np.einsum("p,pa->a", counts.values[table], counts.patterns == MISSING) / cases
        missing = dict(zip(counts.layout.names, unknown[1:].tolist(), strict=True))
        return cls(joint, round(cases), missing, verified=round(1 - unknown[TRUTH], 12))

    @property
    def layout(self) -> Layout:
        return self.joint.layout

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """Every pattern that can be seen, and its probability."""
        rates = [1 - self.verified, *(self.missing.get(name, 0.0) for name in self.layout.names)]
        steps = [(axis, np.asarray(rate)) for axis, rate in enumerate(rates) if rate]
        if self.withheld:
            # First, while the table still has the shape of the chances.
            axis = self.layout.axis(self.withheld[0])
            chance = 1 - (1 - self.withheld[1]) * (1 - rates[axis])
            steps = [(axis, chance), *(step for step in steps if step[0] != axis)]
        table, lowest = self.joint.probabilities, np.zeros(len(rates), np.int16)
        for axis, rate in steps:
            parts = [(table * rate).sum(axis, keepdims=True), table * (1 - rate)]
            parts = parts[:1] if (rate == 1).all() else parts
            table, lowest[axis] = np.concatenate(parts, axis), MISSING
        possible = table > 0
        return np.argwhere(possible).astype(np.int16) + lowest, table[possible] / table.sum()

    def expected(self, cases: float) -> Counts:
        """The one table that endless data would tend to, scaled to this many cases."""
        patterns, probabilities = self.observed
        return Counts(self.layout, patterns, cases * probabilities[None])

    def draw(self, random: np.random.Generator, size: int) -> Counts:
        """`size` tables. The first k are the same whatever `size` is."""
        patterns, probabilities = self.observed
        if not self.clusters:
            return Counts(self.layout, patterns, random.multinomial(self.n, probabilities, size))
        sizes = (self.n + np.arange(self.clusters)) // self.clusters
        by_cluster = np.array([self._clusters(random, sizes) for _ in range(size)])
        return Counts(self.layout, patterns, by_cluster.sum(axis=1), clusters=by_cluster)

    def _clusters(self, random: np.random.Generator, sizes: Array) -> Array:
        """Dirichlet-multinomial clusters: each has its own table, whose mean is the world's."""
        probabilities = self.observed[1]
        if self.cluster_correlation:
            concentration = 1 / self.cluster_correlation - 1
            probabilities = random.dirichlet(concentration * probabilities, len(sizes))
        return random.multinomial(sizes, probabilities)

    def select(self, part: Layout) -> World:
        """The same world, to someone who sees only some of its variables."""
        withheld, joint = None, self.joint.select(part)
        if self.withheld and self.withheld[0] in part.names:
            lost = Joint(self.layout, self.joint.probabilities * self.withheld[1]).select(part)
            withheld = self.withheld[0], share(lost.probabilities, joint.probabilities)
        return replace(self, joint=joint, withheld=withheld)

    def missing_at_random(self) -> World:
        """The same amount missing, but with no relation to the case."""
        if not self.withheld:
            return self
        name, chance = self.withheld
        return replace(self, withheld=(name, (chance * self.joint.probabilities).sum()))

    def cases(self, seed: int = 0) -> pd.DataFrame:
        """A row for each of `n` cases, with its truth `U`. Missing ratings are NA."""
        import pandas as pd

        random = np.random.default_rng(seed)
        counts = replace(self, verified=1.0).draw(random, 1)
        by_cluster = counts.values if counts.clusters is None else counts.clusters[0]
        drawn = random.permutation(np.repeat(np.arange(by_cluster.size), by_cluster.ravel()))
        cluster, pattern = np.divmod(drawn, len(counts.patterns))
        frame = pd.DataFrame({"U": counts.patterns[pattern, TRUTH]})
        for axis, variable in enumerate(self.layout.variables, 1):
            column = pd.Categorical.from_codes(counts.patterns[pattern, axis], variable.levels)
            frame[variable.name] = column
        if self.verified:
            frame["truth"] = frame["U"].astype("Int8").where(random.random(self.n) < self.verified)
        if self.clusters:
            frame["cluster"] = cluster
        return frame

    def dependence(self) -> dict[str, float]:
        """δ, γ, ω, σ_AB and the odds ratio given the truth, of the first two raters."""
        if len(self.layout.raters) < 2:
            return dict.fromkeys(("delta", "gamma", "omega", "sigma_ab", "odds_ratio"), np.nan)
        first, second = self.layout.raters[:2]
        delta = same(TRUTH, first) - same(TRUTH, second)
        values = evaluate([delta, gamma(first, second)], self.joint.probabilities[None])[0]
        concordant, discordant = _cross_products(self.joint, first, second)
        omega = 2 * (concordant - discordant) * (1 - self.difficulty_share)
        return {
            "delta": values[0],
            "gamma": values[1],
            "omega": omega,
            "sigma_ab": (values[1] - omega) / 2,
            "odds_ratio": odds_ratio(self.joint, first, second),
        }


def _cross_products(joint: Joint, first: int, second: int, *given: int) -> tuple[float, float]:
    strata = margin(joint.probabilities, [TRUTH, *joint.layout.groups, *given, first, second])
    (no_no, no_yes), (yes_no, yes_yes) = pair = np.moveaxis(strata, (first, second), (0, 1))
    size = pair.sum(axis=(0, 1))
    return share(no_no * yes_yes, size).sum(), share(no_yes * yes_no, size).sum()


def odds_ratio(joint: Joint, first: int, second: int, *given: int) -> float:
    """Two raters' odds ratio given the truth, group and `given`, pooled by Mantel-Haenszel."""
    concordant, discordant = _cross_products(joint, first, second, *given)
    return concordant / discordant if discordant else np.inf if concordant else np.nan
