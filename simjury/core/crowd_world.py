"""A world whose draws are crowds.

To simulate a real crowd as it was fitted, and then some other study of it:

    world = CrowdWorld.of(crowd, fit.shares, fit.rates)
    replace(world, n=5000).with_raters_per_case(7).with_verified(0.1)
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simjury.core.crowd import MAX_RATINGS, Crowd, crowd_of_table
from simjury.core.crowd_distributions import CrowdDistribution, CrowdModel
from simjury.core.distributions import Distribution
from simjury.core.errors import InputError
from simjury.core.observation import Observation
from simjury.core.tables import MISSING, Array, Counts, Layout
from simjury.core.world import World

if TYPE_CHECKING:
    import pandas as pd


class Drawn(NamedTuple):
    crowd: Crowd
    """What an estimator may see."""
    classes: Array
    """Each row's truth, which it must not."""


@dataclass(frozen=True, eq=False)
class CrowdWorld(World):
    """Of its `observation` only `verified` counts: the distribution says who rates which case."""

    joint: CrowdDistribution

    def __post_init__(self) -> None:
        if self.table_size > MAX_RATINGS:
            raise InputError(
                f"each crowd would have {self.table_size:,} ratings; the limit is {MAX_RATINGS:,}"
            )

    @classmethod
    def like(cls, joint: Distribution, counts: Counts, table: int = 0) -> CrowdWorld:
        """With as many cases as one table has, and the same share verified, at random."""
        assert isinstance(joint, CrowdDistribution)
        cases = counts.values[table]
        verified = float(cases[counts.truth != MISSING].sum() / cases.sum())
        return cls(joint, round(counts.n[table]), Observation(verified=verified))

    @classmethod
    def of(cls, counts: Counts, shares: Array, rates: Array) -> CrowdWorld:
        """Real data's own raters and cases, rated anew. `CrowdModel` says what the arrays hold."""
        return cls.like(CrowdModel.like(crowd_of_table(counts), shares, rates), counts)

    def with_verified(self, verified: float) -> CrowdWorld:
        return replace(self, observation=Observation(verified=verified))

    def with_raters_per_case(self, raters: float) -> CrowdWorld:
        """On average. Raters then meet at random, and keep their shares of the work if they can."""
        if not isinstance(model := self.joint, CrowdModel):
            raise InputError("real cases keep their own raters")
        assignment = model.assignment.with_raters_per_case(raters)
        return replace(self, joint=replace(model, assignment=assignment))

    @property
    def ratings_per_case(self) -> float:
        """On average, with repeats."""
        return float(self.joint.workloads[list(self.layout.raters)].sum())

    @property
    def is_listed(self) -> bool:
        return False

    @property
    def table_size(self) -> int:
        return math.ceil(round(self.n * (self.joint.workloads.sum() - 1), 3))

    @property
    def batch_size(self) -> int:
        return 1

    def drawn(self, random: np.random.Generator) -> Drawn:
        crowd = self.joint.sample(random, self.n)
        is_verified = random.random(self.n) < self.observation.verified
        known = np.where(is_verified, crowd.known, MISSING).astype(crowd.known.dtype)
        return Drawn(replace(crowd, known=known), crowd.known)

    def draw(self, random: np.random.Generator, size: int) -> Crowd:
        if size != 1:
            raise InputError("crowds are drawn one at a time")
        return self.drawn(random).crowd

    def expected(self, cases: float) -> Crowd:
        """No table has all of a crowd's patterns, so this is a sample of so many cases.

        It is not scaled up from a smaller one, whose noise would then pass for a misfit.
        """
        return replace(self, n=round(cases)).draw(np.random.default_rng(0), 1)

    def select(self, part: Layout) -> CrowdWorld:
        """Itself: an estimator picks its variables from each crowd."""
        return self

    def cases(self, seed: int = 0) -> pd.DataFrame:
        """A row for each rating, with its case's truth `U`."""
        import pandas as pd

        crowd, classes = self.drawn(np.random.default_rng(seed))
        frame = crowd.frame().drop(columns="count")
        frame.insert(0, "U", classes[frame["case"]])
        frame["truth"] = pd.array(frame["truth"], "Int8")
        return frame if self.observation.verified else frame.drop(columns="truth")

    def dependence(self) -> dict[str, float]:
        """Only the odds ratio, of being right. The paper's other measures are of two raters."""
        of_a_pair = dict.fromkeys(("delta", "gamma", "omega", "sigma_ab"), np.nan)
        return of_a_pair | {"odds_ratio": self.joint.odds_ratio()}
