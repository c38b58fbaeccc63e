"""Distributions of a crowd's cases: a model of its raters, or real cases whose truth is known.

Each includes who rates a case, since `mean_accuracy` counts a rater as often as it rates.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from simjury.core.assignments import AsRated, Assignment, drawn_rows
from simjury.core.crowd import Crowd
from simjury.core.distributions import Distribution, Joint
from simjury.core.errors import InputError
from simjury.core.margins import Parts
from simjury.core.tables import TRUTH, Array, Layout, Variable, check_size, share

NO_BLOC = -1
_IDLE = 1e-100
"""The workload of a rater who has none. Its rates are still defined."""
_PAIRS = 20_000
"""So many pairs of raters stand for all, in the odds ratio."""
_MOST_MEETINGS = 2_000_000
"""Likewise, of two real raters on one case."""


def _too_many(*_: object) -> NoReturn:
    raise InputError("this needs a world of a few raters, and this one is a crowd")


def pooled_odds_ratio(both: Array, one: Array, other: Array, cases: Array) -> float:
    """Mantel and Haenszel's, from the cases in each stratum: all, and those where each is right."""
    concordant = share(both * (cases - one - other + both), cases).sum()
    discordant = share((one - both) * (other - both), cases).sum()
    if discordant > 0:
        return float(concordant / discordant)
    return np.inf if concordant > 0 else np.nan


class CrowdDistribution(Distribution):
    @property
    @abstractmethod
    def margins(self) -> Array:
        """(codes, classes): how often an average case has each code and is of each class."""

    @abstractmethod
    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        """A row for each case, with its truth."""

    @abstractmethod
    def odds_ratio(self) -> float:
        """Of two raters' being right about a case of a given class, pooled over pairs."""

    @abstractmethod
    def with_independent_raters(self, evidence_first: bool = False) -> CrowdDistribution: ...

    @cached_property
    def workloads(self) -> Array:
        """The entries that each axis has in an average case."""
        return np.add.reduceat(self.margins.sum(axis=1), self.layout.first_codes[:-1])

    def values_at_once(self, names: Sequence[str]) -> dict[str, float]:
        parts = Parts(self.layout, names)
        values = parts.values(parts.proportions.values(self.margins)).tolist()
        answers = zip(names, values, parts.is_answered, strict=True)
        return {name: value for name, value, is_answered in answers if is_answered}

    def class_rates(self) -> Array:
        """(codes, classes). In a class that it never saw, a variable has its rates over all."""
        first, margins = self.layout.first_codes[:-1], self.margins
        margins = margins + _IDLE * margins.sum(axis=1, keepdims=True)
        return share(margins, np.add.reduceat(margins, first)[self.layout.axis_of_code])

    def select(self, part: Layout) -> Distribution:
        if part.variables == self.layout.variables:
            return self
        return Joint(part.as_panel(), self.marginal(self.layout.axes_of(part)))

    @property
    def probabilities(self) -> Array:  # type: ignore[override]
        return self.marginal(range(len(self.layout.shape)))

    @property
    def mixture(self) -> NoReturn:
        _too_many()

    def extended(self, variable: Variable, given_truth: Array) -> NoReturn:
        _too_many()


@dataclass(frozen=True, eq=False)
class CrowdModel(CrowdDistribution):
    """A case has a hidden state, such as its class and whether it is hard.

    Each rating then turns a uniform number into a level, at its rater's rates in that state. A
    bloc's members may share one number, which leaves each one's rates as they are.
    """

    layout: Layout
    shares: Array
    """(classes, states): the share of cases of each class and state."""
    rates: Array
    """(codes, states): the chance of each level. Row 0 is all ones."""
    assignment: Assignment
    blocs: Array | None = None
    """Each axis's bloc, or `NO_BLOC`."""
    loyalty: float = 0.0
    """The chance that a member's rating follows its bloc's number."""

    @classmethod
    def like(cls, crowd: Crowd, shares: Array, rates: Array) -> CrowdModel:
        """Of a real crowd's raters. With a share for each class, the states are the classes."""
        shares = np.diag(shares) if shares.ndim == 1 else shares
        return cls(crowd.layout, shares / shares.sum(), rates, AsRated(crowd))

    @cached_property
    def margins(self) -> Array:
        workloads = np.maximum(self.assignment.workloads, _IDLE)
        return self.rates @ self.shares.T * workloads[self.layout.axis_of_code, None]

    @property
    def arrays(self) -> list[Array]:
        blocs = [] if self.blocs is None else [self.blocs, np.array(self.loyalty)]
        return [self.shares, self.rates, *self.assignment.arrays, *blocs]

    @cached_property
    def _floors(self) -> Array:
        """Shaped like `rates`: the lowest uniform number that gives each level."""
        floors = np.cumsum(self.rates, axis=0)
        floors -= self.rates
        floors -= floors[self.layout.first_codes[self.layout.axis_of_code]]
        return np.ascontiguousarray(floors)

    def with_independent_raters(self, evidence_first: bool = False) -> CrowdModel:
        classes = np.diag(self.shares.sum(axis=1))
        if self.blocs is None and np.array_equal(classes, self.shares):
            return self
        return CrowdModel(self.layout, classes, self.class_rates(), self.assignment)

    def _numbers(self, random: np.random.Generator, sizes: Array, axes: Array) -> Array:
        """A uniform number for each entry."""
        numbers = random.random(len(axes))
        if self.blocs is None:
            return numbers
        members = np.flatnonzero((self.blocs != NO_BLOC)[axes])
        loyal = members[random.random(len(members)) < self.loyalty]
        case = np.searchsorted(np.cumsum(sizes), loyal, side="right")
        meetings, meeting = np.unique(
            case * len(self.blocs) + self.blocs[axes[loyal]], return_inverse=True
        )
        numbers[loyal] = random.random(len(meetings))[meeting]
        return numbers

    def codes_for(self, axes: Array, states: Array, numbers: Array) -> Array:
        """The level that each entry's number gives, by a binary search."""
        first = self.layout.first_codes.astype(np.int32)
        floors, width = self._floors.ravel(), np.int32(self.rates.shape[1])
        codes, last = first.take(axes), (first[1:] - 1).take(axes)
        for power in reversed(range((max(self.layout.shape[1:]) - 1).bit_length())):
            higher = np.minimum(codes + np.int32(2**power), last)
            codes += (higher - codes) * (floors.take(higher * width + states) <= numbers)
        return codes

    def classes_and_states(self, random: np.random.Generator, cases: int) -> tuple[Array, Array]:
        cells = random.choice(self.shares.size, cases, p=self.shares.ravel())
        return np.divmod(cells.astype(np.int32), self.shares.shape[1])

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        return self.rated(random, *self.classes_and_states(random, cases))

    def rated(self, random: np.random.Generator, classes: Array, states: Array) -> Crowd:
        """A row for each of these cases."""
        sizes, axes = self.assignment.entries(random, len(classes))
        codes = self.codes_for(axes, np.repeat(states, sizes), self._numbers(random, sizes, axes))
        return Crowd.of_cases(self.layout, sizes, codes, classes.astype(np.int8))

    def _together(self, axes: list[int]) -> list[Any]:
        """The table of one bloc's members in each state, and its labels for `einsum`."""
        first = self.layout.first_codes
        own = [slice(first[axis], first[axis + 1]) for axis in axes]
        state, stretch = len(first), len(first) + 1

        # Between two neighbouring floors, the bloc's number gives each member one level.
        cuts = np.sort(np.vstack([self._floors[codes] for codes in own]), axis=0)
        lengths = np.diff(cuts, axis=0, append=1.0)
        middles = (cuts + lengths / 2)[:, None]
        operands: list[Any] = [lengths, [stretch, state]]
        for axis, codes in zip(axes, own, strict=True):
            floors, rates = self._floors[codes], self.rates[codes]
            follows = (floors <= middles) & (middles < floors + rates)
            table = self.loyalty * follows + (1 - self.loyalty) * rates
            operands += [table, [stretch, axis, state]]
        return [_contracted(operands, [*axes, state]), [*axes, state]]

    def marginal(self, axes: Iterable[int]) -> Array:
        wanted = sorted(set(axes))
        check_size([self.layout.shape[axis] for axis in wanted], "the full table")
        by_bloc: dict[int, list[int]] = {}
        for axis in set(wanted) - {TRUTH}:
            is_alone = self.blocs is None or self.blocs[axis] == NO_BLOC
            by_bloc.setdefault(-axis if is_alone else self.blocs[axis], []).append(axis)  # type: ignore[index]
        operands: list[Any] = [self.shares, [TRUTH, len(self.layout.first_codes)]]
        for members in by_bloc.values():
            operands += self._together(members)
        return _contracted(operands, wanted)

    def odds_ratio(self) -> float:
        layout = self.layout
        if len(layout.raters) < 2 or any(layout[axis].is_scale for axis in layout.raters):
            return np.nan
        pairs, weights = meeting_pairs(layout, self.workloads)
        true, state = np.nonzero(self.shares)
        right = layout.first_codes[pairs][..., None] + true
        one, other = self.rates[right, state]
        both = one * other
        if self.blocs is not None:
            floors = self._floors[right, state]
            overlap = (floors + np.array([one, other])).min(axis=0) - floors.max(axis=0)
            blocs = self.blocs[pairs]
            follow = self.loyalty**2 * ((blocs[0] == blocs[1]) & (blocs[0] != NO_BLOC))
            both += follow[:, None] * (np.maximum(overlap, 0) - both)
        by_class = np.eye(len(self.shares))[true] * self.shares[true, state][:, None]
        cells = (both, one, other, np.ones_like(one))
        return pooled_odds_ratio(*(weights[:, None] * (each @ by_class) for each in cells))


def _contracted(operands: list[Any], kept: list[int]) -> Array:
    """`einsum`, for labels of any size."""
    labels = sorted({label for own in operands[1::2] for label in own})
    renamed = list(operands)
    renamed[1::2] = [list(map(labels.index, own)) for own in operands[1::2]]
    return np.einsum(*renamed, list(map(labels.index, kept)))


def meeting_pairs(layout: Layout, workloads: Array) -> tuple[Array, Array]:
    """Pairs of raters, (2, pairs), weighted as their workloads would bring them together."""
    raters = np.array(layout.raters)
    if len(raters) ** 2 <= 2 * _PAIRS:
        pairs = raters[np.array(np.triu_indices(len(raters), 1))]
        return pairs, workloads[pairs].prod(axis=0)
    chances = workloads[raters] / workloads[raters].sum()
    pairs = np.random.default_rng(0).choice(raters, (2, _PAIRS), p=chances)
    return pairs, (pairs[0] != pairs[1]).astype(float)


@dataclass(frozen=True, eq=False)
class RecordedCrowd(CrowdDistribution):
    """Real cases, each with its own raters and their labels. A rater is judged on its own cases."""

    crowd: Crowd
    """Every row's truth is known."""
    is_independent: bool = False
    """Whether each label is drawn anew, at its rater's rates in the case's class."""

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.crowd.layout

    @cached_property
    def margins(self) -> Array:
        crowd, classes = self.crowd, len(self.layout.classes)
        row, shares = crowd.row_of_entry(), crowd.values[0] / crowd.n[0]
        cells = crowd.codes * np.int64(classes) + crowd.known[row]
        margins = np.bincount(cells, shares[row], self.layout.first_codes[-1] * classes)
        margins[:classes] = np.bincount(crowd.known, shares, classes)
        return margins.reshape(-1, classes)

    @property
    def arrays(self) -> list[Array]:
        return [self.crowd.values, self.crowd.starts, self.crowd.codes, self.crowd.known]

    def sample(self, random: np.random.Generator, cases: int) -> Crowd:
        drawn = self.crowd.rows(drawn_rows(self.crowd, random, cases))
        if not self.is_independent:
            return drawn
        axes, classes = drawn.axis_of_entry(), np.repeat(drawn.known, drawn.sizes)
        anew = self._model.codes_for(axes, classes, random.random(len(axes)))
        return replace(drawn, codes=np.where(np.isin(axes, self.layout.groups), drawn.codes, anew))

    def marginal(self, axes: Iterable[int]) -> Array:
        """Among the cases that have all of these variables, by each one's first rating."""
        if self.is_independent:
            return self._model.marginal(axes)
        wanted = sorted(set(axes))
        variables = [axis for axis in wanted if axis != TRUTH]
        chosen = self.crowd.with_only(self.layout.select(variables))
        panel = chosen.with_entries(~chosen.is_repeat).as_panel()
        table = panel.crosstab(range(TRUTH not in wanted, len(variables) + 1))[0]
        return share(table, table.sum())

    @cached_property
    def _model(self) -> CrowdModel:
        return CrowdModel.like(self.crowd, self.margins[0], self.class_rates())

    def with_independent_raters(self, evidence_first: bool = False) -> RecordedCrowd:
        """Each case keeps its class and its raters, and so every true value stays as it is."""
        return replace(self, is_independent=True)

    def odds_ratio(self) -> float:
        layout = self.layout
        if any(layout[axis].is_scale for axis in layout.raters):
            return np.nan
        if self.is_independent:
            return 1.0
        rated = self.crowd.with_only(layout.select(layout.raters))
        one, other = _meetings(rated)
        row, axis = rated.row_of_entry(), rated.axis_of_entry().astype(np.int64)
        is_right = rated.level_of_entry() == rated.known[row]
        pair = axis[one] * len(layout.shape) + axis[other]
        _, stratum = np.unique(
            pair * len(layout.classes) + rated.known[row[one]], return_inverse=True
        )
        cases = rated.values[0][row[one]]
        cells = (is_right[one] & is_right[other], is_right[one], is_right[other], True)
        return pooled_odds_ratio(*(np.bincount(stratum, cases * each) for each in cells))


def _meetings(crowd: Crowd) -> tuple[Array, Array]:
    """Pairs of entries in one row, the lower axis first: all, or in a large crowd a sample."""
    row, axis = crowd.row_of_entry(), crowd.axis_of_entry()
    order = np.argsort(row + np.random.default_rng(0).random(len(row)) / 2)
    reach = min(crowd.sizes.max() - 1, max(_MOST_MEETINGS // len(row), 1))
    pairs = np.zeros((2, 0), np.intp)
    for gap in range(1, reach + 1):
        one, other = order[:-gap], order[gap:]
        meet = (row[one] == row[other]) & (axis[one] != axis[other])
        pairs = np.hstack([pairs, [one[meet], other[meet]]])
    one, other = np.where(axis[pairs[0]] < axis[pairs[1]], pairs, pairs[::-1])
    return one, other
