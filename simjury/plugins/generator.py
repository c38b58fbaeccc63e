"""The Generator protocol. A subclass gives `joint`, and inherits the ways of observing it."""

from typing import ClassVar

from pydantic import Field

from simjury.core.crowd_distributions import CrowdDistribution
from simjury.core.crowd_world import CrowdWorld
from simjury.core.distributions import Distribution
from simjury.core.errors import InputError
from simjury.core.observation import Observation
from simjury.core.options import Options, Probability
from simjury.core.tables import Layout
from simjury.core.world import World
from simjury.plugins.design_options import Observed, rules_for_a_few, stated_rules

OF_PANELS = ("missing", "clusters", "cluster_correlation", "fixed_groups", "observe")
"""Options that no crowd takes."""


class Generator(Options):
    """Makes a world in which the truth is known exactly."""

    n: int = Field(ge=1, le=10**12, description="Cases in each replication.")
    missing: float = Field(0.0, ge=0, lt=1, description="The chance that any rating is missing.")
    verified: Probability = Field(0.0, description="The share of cases whose truth is known.")
    clusters: int = Field(
        0, ge=0, le=100_000, description="Equal clusters, such as judges; 0: none."
    )
    cluster_correlation: float = Field(
        0.0, ge=0, lt=1, description="The correlation of two cases in one cluster."
    )
    fixed_groups: bool = Field(False, description="Give each group the same size in every sample.")
    observe: dict[str, Observed] = Field(
        {}, description="When a rater sees a case, or its `truth` is found out; else always."
    )
    raters_per_case: int | None = Field(
        None, ge=1, description="Each case gets this many of the other raters, picked at random."
    )

    never_takes: ClassVar[tuple[str, ...]] = ()
    """Inherited options that it always refuses, which are not listed."""

    def joint(self) -> Distribution:
        """The probabilities of the truth and the ratings. Raises `Infeasible` if there are none."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What the experiment's report should say about this world, such as how a file was read."""
        return []

    def observation(self, layout: Layout) -> Observation:
        """The study's design, as the options state it."""
        if self.clusters == 1 or self.clusters > self.n:
            raise InputError(f"clusters must be 0, or from 2 to n = {self.n}")
        if self.cluster_correlation and not self.clusters:
            raise InputError("cluster_correlation needs clusters")
        if self.fixed_groups and (self.clusters or not layout.groups):
            raise InputError("fixed_groups needs groups, and cannot be combined with clusters")
        rules = stated_rules(self.observe, layout)
        if self.raters_per_case:
            names = (layout[axis].name for axis in layout.raters)
            pool = [name for name in names if name not in self.observe]
            rules = rules_for_a_few(pool, self.raters_per_case) + rules
        rated = [variable.name for variable in layout.variables if variable.role != "group"]
        return Observation(
            missing=dict.fromkeys(rated, self.missing),
            verified=self.verified,
            rules=tuple(rules),
            fixed_groups=self.fixed_groups,
            clusters=self.clusters,
            cluster_correlation=self.cluster_correlation,
        )

    def refuse(self, what: str, *options: str) -> None:
        """Raise if any of these options is set, since it would have no effect on `what`."""
        if given := [name for name in options if name in self.given()]:
            raise InputError("\n".join(f"{name} does not apply to {what}" for name in given))

    def world(self) -> World:
        joint = self.joint()
        if isinstance(joint, CrowdDistribution):
            self.refuse("a crowd", *OF_PANELS)
            return CrowdWorld(joint, self.n, Observation(verified=self.verified))
        return World(joint, self.n, self.observation(joint.layout))
