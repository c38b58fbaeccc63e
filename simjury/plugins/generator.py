"""The Generator protocol. A subclass gives `joint`, and inherits the ways of observing it."""

from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import InputError
from simjury.core.options import Options, Probability
from simjury.core.world import World


class Generator(Options):
    """Makes an exact table in which the truth is known."""

    n: int = Field(ge=1, le=10**12, description="Cases in each replication.")
    missing: float = Field(0.0, ge=0, lt=1, description="The chance that any rating is missing.")
    verified: Probability = Field(0.0, description="The share of cases whose truth is known.")
    clusters: int = Field(
        0, ge=0, le=100_000, description="Equal clusters, such as judges; 0: none."
    )
    cluster_correlation: float = Field(
        0.0, ge=0, lt=1, description="The correlation of two cases in one cluster."
    )

    def joint(self) -> Joint:
        """The probabilities of the truth and the ratings. Raises `Infeasible` if there are none."""
        raise NotImplementedError

    def world(self) -> World:
        joint = self.joint()
        if self.clusters == 1 or self.clusters > self.n:
            raise InputError(f"clusters must be 0, or from 2 to n = {self.n}")
        if self.cluster_correlation and not self.clusters:
            raise InputError("cluster_correlation needs clusters")
        rated = [variable.name for variable in joint.layout.variables if variable.role != "group"]
        return World(
            joint,
            self.n,
            dict.fromkeys(rated, self.missing),
            self.verified,
            clusters=self.clusters,
            cluster_correlation=self.cluster_correlation,
        )
