"""The Estimator protocol. A subclass gives `point`, and inherits resampling intervals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from simjury.core.crowd import Crowd
from simjury.core.distributions import Distribution
from simjury.core.errors import InputError, suggest
from simjury.core.estimands import estimands_of, sides_of
from simjury.core.estimates import Estimates, most_given
from simjury.core.options import Names, Options, Proportion
from simjury.core.tables import MISSING, Array, Counts, Layout
from simjury.core.world import World
from simjury.inference.intervals import (
    Interval,
    bootstrap_interval,
    jackknife_interval,
    own_interval,
)
from simjury.inference.resampling import Refit, resample
from simjury.inference.sensitivity import Sensitivity

NEGATIVE_SE = "returned a negative standard error"
REVERSED_INTERVAL = "returned a reversed interval"
_ROUNDING = 1e-12
"""The ends of an interval of no width may cross by this much."""


class Scope(IntEnum):
    """The data that an estimator takes. Each includes those before it."""

    BINARY = 0
    """Two classes, and a few raters who each name one of them."""
    CLASSES = 1
    """More classes, abstentions and scales."""
    CROWDS = 2
    """A `Crowd`, which has no `patterns`."""


class Estimator(Options):
    """Maps a batch of count tables to estimates. A table's answer must not depend on the batch."""

    interval: str = Field("default", description="How intervals are made.")
    level: Proportion = Field(0.95, description="The intervals' nominal coverage.")
    resamples: int = Field(500, ge=20, le=100_000, description="Bootstrap resamples.")
    variables: Names | None = Field(None, description="Use only these variables.")
    complete_cases: bool = Field(False, description="Leave out cases with anything missing.")

    intervals: ClassVar[tuple[str, ...]] = ("default", "none", "jackknife", "bootstrap")
    """The values of `interval` that `chosen_interval` knows."""
    endless: ClassVar[float] = 1e6
    """The size of table that stands for endless data."""
    gives_differences: ClassVar[bool] = False
    """Whether `point` takes names such as "accuracy[a] - accuracy[b]", and those on request."""
    scope: ClassVar[Scope] = Scope.BINARY

    @field_validator("interval")
    @classmethod
    def _known_interval(cls, name: str) -> str:
        if name not in cls.intervals:
            raise ValueError(f"this estimator has no {name!r}; {suggest(name, cls.intervals)}")
        return name

    @property
    def assumed_delta(self) -> float | None:
        """The paper's δ, if its accuracy is an upper bound that assumes one; otherwise None."""
        return None

    @property
    def states_priors(self) -> bool:
        """Whether its answers rest partly on priors that the user gave."""
        return False

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        """Estimates of the named estimands, from tables of the variables that it `needs`."""
        raise NotImplementedError

    def needs(self, layout: Layout) -> Layout:
        """The variables that it uses. Raises `InputError` if the layout will not do."""
        return layout

    def estimands(self, layout: Layout) -> list[str]:
        """What it estimates, given the layout that it sees."""
        return list(estimands_of(layout))

    def assumes(self, layout: Layout) -> str:
        """Its assumptions, in a sentence or two for a reader who is not a statistician."""
        return "This estimator does not state its assumptions."

    def nearest(self, joint: Distribution) -> Distribution | None:
        """The closest world in which its assumptions hold; None if it does not say."""
        return None

    def informed(self, world: World) -> Estimator | None:
        """Itself, told the true values of what it assumes: for the paper's split of the error."""
        return None

    def outcomes(self, world: World) -> tuple[Counts, Array] | None:
        """Every table that it can tell apart, with its probability: for exact measures."""
        return None

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        """What a reader should know about the first table's result."""
        return []

    def columns(self, counts: Counts, result: Estimates) -> dict[str, Array]:
        """Further figures to show beside each of the first table's estimates."""
        return {}

    def upper_bounds(self, layout: Layout) -> list[str]:
        """The estimands of which it gives only an upper bound, shown as "at most"."""
        return []

    def sensitivity(self, counts: Counts, result: Estimates) -> Sensitivity | None:
        """How the first table's estimate would move under other assumptions, if it can say."""
        return None

    def with_groups(self, layout: Layout) -> Self:
        """Itself, set to use the groups of real data if it can and the user has not said."""
        return self

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        """The chance that a case with each pattern is positive, NaN where it is not identified."""
        raise InputError("this estimator gives no probabilities for single cases; use a model")

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        """(patterns, classes), for the patterns of `cases`, which has the layout of `counts`.

        With two classes and a panel, it is enough to give `case_probabilities`.
        """
        if counts.layout.is_crowd:
            raise InputError("this estimator gives no probabilities for a crowd's cases")
        positive = self.case_probabilities(counts, result, cases.patterns)
        return np.column_stack([1 - positive, positive])

    def chances_for(self, data: Counts, result: Estimates) -> Array:
        """`class_chances` for every pattern of the data, even those that it left out."""
        counts = self.view(data)
        cases = data.with_only(counts.layout)
        if isinstance(cases, Crowd) and not isinstance(counts, Crowd):
            cases = Counts(counts.layout, cases.as_patterns(), cases.values)
        return np.asarray(self.class_chances(counts, result, cases), float)

    def without_intervals(self) -> Self:
        return self.model_copy(update={"interval": "none"})

    def sees(self, layout: Layout) -> Layout:
        if self.variables is not None:
            layout = layout.select(map(layout.axis, self.variables))
        if self.scope < Scope.CROWDS:
            layout = layout.as_panel()
        seen = self.needs(layout)
        if self.scope is Scope.BINARY and not seen.is_binary_panel:
            raise InputError(
                "this estimator takes only two classes, with no abstentions or scales; use "
                "dawid-skene, or sort the labels into two with --positive and --negative"
            )
        return seen

    def offered(self, layout: Layout, asked: Iterable[str] | None = None) -> list[str]:
        """Its estimands for data of this layout, and any differences of them in `asked`."""
        seen = self.sees(layout)
        names = self.estimands(seen)
        if not (self.gives_differences and asked):
            return names
        asked = dict.fromkeys(asked)
        known = dict.fromkeys(names + estimands_of(seen).requested(asked))
        return [*known, *(name for name in asked if sides_of(name, known))]

    def view(self, counts: Counts) -> Counts:
        """The counts that it works from."""
        seen = self.sees(counts.layout)
        counts = counts.select(seen)
        if not self.complete_cases:
            return counts
        counts = counts.as_panel()
        return counts.keep((counts.patterns[:, 1:] != MISSING).all(axis=1))

    def estimate(self, counts: Counts, names: Sequence[str] | None = None) -> Estimates:
        """Estimates with their intervals. Variables that it does not use are summed out."""
        counts = self.view(counts)
        if names is None:
            names = self.estimands(counts.layout)
        result = self.point(counts, names)
        self.add_intervals(counts, result)
        return result

    def add_intervals(self, counts: Counts, result: Estimates) -> None:
        result.fail(counts.n <= 0, "the table is empty")
        if self.interval != "default":
            result.given = {}  # the user chose one kind of interval for every table
        if len(result.failures) < len(counts):
            self.chosen_interval(counts, result).write_to(result)
        _fail_impossible_uncertainty(result)
        result.values[:, list(result.failures)] = np.nan

    def refit(self, result: Estimates) -> Refit:
        """How resamples of the tables behind `result` are estimated."""

        def estimate_again(resamples: Counts, _: Array) -> Array:
            again = self.point(resamples, result.names)
            if self.interval == "default":
                # A plug-in that gives an s.e. for a resample has left this table's out on purpose.
                result.given = most_given(result.given, again.uncertainty_given())
            return again.on(result.names)[0]

        return estimate_again

    def local_refit(self, result: Estimates) -> Refit:
        """The same for resamples that differ little from their table, as the jackknife's do."""
        return self.refit(result)

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        """For each estimand: `point`'s interval, else one from its s.e., else the jackknife's."""
        result.given = result.uncertainty_given()
        # In a crowd, the jackknife would fit once more for every case.
        if result.given.keys() == set(result.names) or counts.layout.is_crowd:
            return own_interval(counts, result, self.level, result.se)
        fallback = jackknife_interval(counts, result, self.level, self.local_refit(result))
        if not result.given:  # asked only now, since the resamples may have added to it
            return fallback
        return own_interval(counts, result, self.level, fallback.se)

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """The kind that the option `interval` names, around the estimates that `point` gave."""
        match self.interval:
            case "default":
                return self.default_interval(counts, result)
            case "none":
                return Interval.without_ends(result.se)
            case "jackknife":
                return jackknife_interval(counts, result, self.level, self.local_refit(result))
            case "bootstrap":
                refit = self.refit(result)
                return bootstrap_interval(
                    counts, result, self.level, refit, resample, self.resamples
                )
            case _:
                raise NotImplementedError(f"`chosen_interval` has no case for {self.interval!r}")


def _fail_impossible_uncertainty(result: Estimates) -> None:
    holds_nothing = (result.lower == np.inf) | (result.upper == -np.inf)
    faults = {
        NEGATIVE_SE: result.se < 0,
        REVERSED_INTERVAL: holds_nothing | (result.lower > result.upper + _ROUNDING),
    }
    for reason, found in faults.items():
        if found.any():
            result.fail(found.any(axis=1), reason)


def require_raters(layout: Layout, least: int, who: str) -> None:
    if len(layout.raters) < least:
        raise InputError(f"{who} needs at least {least} raters; there are {len(layout.raters)}")
