"""A crowd's cases, with fewer ratings each or with more."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simjury.core.assignments import ByWorkload
from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import CrowdDistribution, CrowdModel
from simjury.core.tables import MAX_PANEL, Array, Layout


@dataclass(frozen=True, eq=False)
class _Changed(CrowdDistribution):
    """The raters who stay err as they did."""

    base: CrowdDistribution

    def marginal(self, axes: Iterable[int]) -> Array:
        return self.base.marginal(axes)

    def odds_ratio(self) -> float:
        raise NotImplementedError

    def with_independent_raters(self, evidence_first: bool = False) -> CrowdModel:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Thinned(_Changed):
    """Each case keeps the share `kept` of its ratings by some raters, picked at random."""

    is_thinned: Array
    """For each axis."""
    kept: float

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.base.layout

    @property
    def arrays(self) -> list[Array]:
        return [*self.base.arrays, self.is_thinned, np.array(self.kept)]

    @cached_property
    def margins(self) -> Array:
        kept = np.where(self.is_thinned, self.kept, 1)
        return self.base.margins * kept[self.layout.axis_of_code, None]

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        crowd = self.base.sample(random, cases)
        entries = np.flatnonzero(self.is_thinned[crowd.axis_of_entry()])
        row = crowd.row_of_entry()[entries]
        sizes = np.bincount(row, minlength=cases)
        places = np.floor(self.kept * sizes + random.random(cases))
        rank = np.arange(len(row)) - (np.cumsum(sizes) - sizes)[row]
        shuffled = entries[np.argsort(row + random.random(len(row)) / 2)]
        stays = np.ones(len(crowd.codes), bool)
        stays[shuffled] = rank < places[row]
        return crowd.with_entries(stays)


@dataclass(frozen=True, eq=False)
class Recruits:
    """New raters, each of whom errs at the mean rates of some of the present ones."""

    assignment: ByWorkload
    """Its layout has the present variables, and then the recruits."""
    like: Array
    """(the recruits' codes, the codes that each is like)"""

    @classmethod
    def _of(cls, layout: Layout, groups: Array, chances: Array) -> "Recruits":
        """`groups` has a row of axes for each recruit."""
        mark = "+" * (1 + max(map(len, layout.names)))  # so that no name is taken already
        added = [replace(layout[own[0]], name=f"{mark}{k}") for k, own in enumerate(groups)]
        larger = layout.with_variables([*layout.variables, *added])
        larger = replace(larger, is_crowd=layout.is_crowd or len(larger.raters) > MAX_PANEL)
        first = layout.first_codes
        like = [first[own] + np.arange(layout.shape[own[0]])[:, None] for own in groups]
        chances = np.append(np.zeros(len(layout.raters)), chances)
        return cls(ByWorkload(larger, chances), np.vstack(like))

    @classmethod
    def one(cls, layout: Layout) -> "Recruits":
        """A rater of every case, who is like the mean of those with the last rater's labels."""
        labels = layout[layout.raters[-1]].levels
        peers = [axis for axis in layout.raters if layout[axis].levels == labels]
        return cls._of(layout, np.array([peers]), np.ones(1))

    @classmethod
    def twins(cls, joint: CrowdDistribution) -> "Recruits":
        """One like each rater, and as busy."""
        raters = np.array(joint.layout.raters)
        return cls._of(joint.layout, raters[:, None], np.minimum(joint.workloads[raters], 1))


@dataclass(frozen=True, eq=False)
class Reinforced(_Changed):
    """With recruits, who err independently of the other raters."""

    recruits: Recruits

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.recruits.assignment.layout

    @property
    def arrays(self) -> list[Array]:
        return [*self.base.arrays, *self.recruits.assignment.arrays, self.recruits.like]

    @cached_property
    def _added(self) -> CrowdModel:
        present, shares = self.base.class_rates(), np.diag(self.base.margins[0])
        rates = np.vstack([present, present[self.recruits.like].mean(axis=1)])
        return CrowdModel(self.layout, shares, rates, self.recruits.assignment)

    @cached_property
    def margins(self) -> Array:
        return np.vstack([self.base.margins, self._added.margins[len(self.base.margins) :]])

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        crowd = self.base.sample(random, cases)
        added = self._added.rated(random, crowd.known, crowd.known)
        added = added.with_entries(added.codes >= len(self.base.margins))  # not its groups
        rows = np.append(crowd.row_of_entry(), added.row_of_entry())
        codes = np.append(crowd.codes, added.codes)[np.argsort(rows, kind="stable")]
        return Crowd.of_cases(self.layout, crowd.sizes + added.sizes, codes, crowd.known)
