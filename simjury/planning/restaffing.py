"""A crowd's cases, with fewer ratings each or with more."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simjury.core.assignments import ByWorkload
from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import CrowdDistribution, CrowdModel, RecordedCrowd
from simjury.core.tables import MAX_PANEL, Array, Layout, share

_LEAST_ODDS = 1e-6
"""Of a fresh opinion against an echo, or the reverse."""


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
class _Reinforced(_Changed):
    """With recruits, who find the same cases hard as the present raters do."""

    recruits: Recruits

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.recruits.assignment.layout

    @property
    def arrays(self) -> list[Array]:
        return [*self.base.arrays, *self.recruits.assignment.arrays, self.recruits.like]

    def _model_like(self, shares: Array, present: Array) -> CrowdModel:
        rates = np.vstack([present, present[self.recruits.like].mean(axis=1)])
        return CrowdModel(self.layout, shares, rates, self.recruits.assignment)

    def _joined(self, crowd: Crowd, added: Crowd) -> Crowd:
        added = added.with_entries(added.codes >= len(self.base.margins))  # not its groups
        rows = np.append(crowd.row_of_entry(), added.row_of_entry())
        codes = np.append(crowd.codes, added.codes)[np.argsort(rows, kind="stable")]
        return Crowd.of_cases(self.layout, crowd.sizes + added.sizes, codes, crowd.known)


@dataclass(frozen=True, eq=False)
class _ReinforcedModel(_Reinforced):
    """A case is in one hidden state for the present raters and the recruits."""

    base: CrowdModel

    @cached_property
    def _added(self) -> CrowdModel:
        return self._model_like(self.base.shares, self.base.rates)

    @cached_property
    def margins(self) -> Array:
        return np.vstack([self.base.margins, self._added.margins[len(self.base.margins) :]])

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        drawn = self.base.classes_and_states(random, cases)
        return self._joined(self.base.rated(random, *drawn), self._added.rated(random, *drawn))


@dataclass(frozen=True, eq=False)
class _ReinforcedRecord(_Reinforced):
    """Real cases have no stated difficulty, but their ratings show it.

    So a recruit draws from a Pólya urn. It holds the case's labels so far, and as many fresh
    opinions as make two ratings of a case agree as often as the real ones do.
    """

    base: RecordedCrowd

    def _labels_in(self, crowd: Crowd) -> Array:
        """(rows, levels): the ratings by those whom the recruits are like."""
        levels = max(self.layout.shape[1:])
        is_peer = np.isin(crowd.codes, self.recruits.like)
        cells = (crowd.row_of_entry() * np.int64(levels) + crowd.level_of_entry())[is_peer]
        return np.bincount(cells, minlength=len(crowd.sizes) * levels).reshape(-1, levels)

    @cached_property
    def _by_class(self) -> Array:
        """(rows, classes): each real row's share of the cases, under its class."""
        crowd = self.base.crowd
        return np.eye(len(self.layout.classes))[crowd.known] * crowd.values.T / crowd.n[0]

    def _fresh_for(self, labels: Array) -> float:
        """The fresh opinions that give as much agreement on these labels, beyond the class's."""
        sizes = labels.sum(axis=1)
        pairs = sizes * (sizes - 1) @ self._by_class
        agreeing = ((labels * (labels - 1)).sum(axis=1) @ self._by_class).sum()
        paired = (labels.T * (sizes - 1)) @ self._by_class
        by_chance = share(paired**2, pairs).sum()
        if agreeing <= by_chance:
            return 1 / _LEAST_ODDS
        return float(max((pairs.sum() - agreeing) / (agreeing - by_chance), _LEAST_ODDS))

    @cached_property
    def _fresh(self) -> float:
        """In a hard case, raters agree more in being wrong than in which label they give."""
        labels = self._labels_in(self.base.crowd)
        right = labels[np.arange(len(labels)), self.base.crowd.known]
        right_or_not = np.column_stack([right, labels.sum(axis=1) - right])
        return min(self._fresh_for(labels), self._fresh_for(right_or_not))

    @cached_property
    def _added(self) -> CrowdModel:
        """The recruits' fresh opinions."""
        return self._model_like(np.diag(self.base.margins[0]), self.base.class_rates())

    @cached_property
    def margins(self) -> Array:
        labels, first = self._labels_in(self.base.crowd), len(self.base.margins)
        echoed = (labels.T / (labels.sum(axis=1) + self._fresh)) @ self._by_class
        axes, levels = self.layout.axis_of_code[first:], self.layout.level_of_code[first:]
        all_echoed = echoed.cumsum(axis=0)[np.array(self.layout.shape)[axes] - 1]
        fresh = (self.base.margins[0] - all_echoed) * self._added.rates[first:]
        added = self._added.workloads[axes, None] * (echoed[levels] + fresh)
        return np.vstack([self.base.margins, added])

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        crowd = self.base.sample(random, cases)
        added = self._added.rated(random, crowd.known, crowd.known)
        # Drawing in turn from the urn is drawing independently at Dirichlet rates.
        urn = np.column_stack([self._labels_in(crowd), np.full(cases, self._fresh)])
        tops = random.standard_gamma(urn).cumsum(axis=1)[added.row_of_entry()]
        levels = (tops < random.random((len(tops), 1)) * tops[:, -1:]).sum(axis=1)
        axes = added.axis_of_entry()
        is_echo = levels < np.array(self.layout.shape)[axes]
        codes = np.where(is_echo, self.layout.first_codes[axes] + levels, added.codes)
        return self._joined(crowd, replace(added, codes=codes.astype(added.codes.dtype)))


def reinforced(joint: CrowdDistribution, recruits: Recruits) -> CrowdDistribution:
    if isinstance(joint, RecordedCrowd):
        return _ReinforcedRecord(joint, recruits)
    assert isinstance(joint, CrowdModel)
    return _ReinforcedModel(joint, recruits)
