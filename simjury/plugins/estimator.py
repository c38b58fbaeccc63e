"""The Estimator protocol. A subclass gives `point`, and inherits resampling intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, field_validator

from simjury.core.distributions import Joint
from simjury.core.errors import InputError, suggest
from simjury.core.estimands import estimands_of
from simjury.core.estimates import Estimates, Given, most_given
from simjury.core.options import Names, Options, Proportion
from simjury.core.tables import MISSING, Array, Counts, Layout
from simjury.core.world import World
from simjury.inference import resampling
from simjury.inference.proportions import critical_value

NEGATIVE_SE = "returned a negative standard error"
REVERSED_INTERVAL = "returned a reversed interval"
_ROUNDING = 1e-12
"""The ends of an interval of no width may cross by this much."""


class Estimator(Options):
    """Maps a batch of count tables to estimates. A table's answer must not depend on the batch."""

    interval: str = Field("default", description="How intervals are made.")
    level: Proportion = Field(0.95, description="The intervals' nominal coverage.")
    resamples: int = Field(500, ge=20, le=100_000, description="Bootstrap resamples.")
    variables: Names | None = Field(None, description="Use only these variables.")
    complete_cases: bool = Field(False, description="Leave out cases with anything missing.")

    intervals: ClassVar[tuple[str, ...]] = ("default", "none", "jackknife", "bootstrap")
    """Each name has a method, such as `_jackknife_interval`, that fills in a result."""
    endless: ClassVar[float] = 1e6
    """The size of table that stands for endless data."""
    upper_bound: ClassVar[bool] = False
    """Whether its accuracy is a bound that rests on the options `delta` and `gamma`."""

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

    def nearest(self, joint: Joint) -> Joint | None:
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

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        """The chance that a case with each pattern is positive, NaN where it is not identified."""
        raise InputError("this estimator gives no probabilities for single cases; use a model")

    def without_intervals(self) -> Self:
        return self.model_copy(update={"interval": "none"})

    def sees(self, layout: Layout) -> Layout:
        if self.variables is not None:
            layout = layout.select(map(layout.axis, self.variables))
        return self.needs(layout)

    def view(self, counts: Counts) -> Counts:
        """The counts that it works from."""
        counts = counts.select(self.sees(counts.layout))
        return (
            counts.keep((counts.patterns[:, 1:] != MISSING).all(axis=1))
            if self.complete_cases
            else counts
        )

    def estimate(self, counts: Counts, names: Sequence[str] | None = None) -> Estimates:
        """Estimates with their intervals. Variables that it does not use are summed out."""
        counts = self.view(counts)
        result = self.point(counts, self.estimands(counts.layout) if names is None else names)
        self.add_intervals(counts, result)
        return result

    def add_intervals(self, counts: Counts, result: Estimates) -> None:
        result.fail(counts.n <= 0, "the table is empty")
        if self.interval != "default":
            result.given = {}  # the user chose one kind of interval for every table
        if len(result.failures) < len(counts):
            getattr(self, f"_{self.interval.replace('-', '_')}_interval")(counts, result)
        _fail_impossible_uncertainty(result)
        result.values[:, list(result.failures)] = np.nan

    def refit(self, result: Estimates) -> resampling.Refit:
        """How resamples of the tables behind `result` are estimated."""

        def estimate_again(resamples: Counts, _: Array) -> Array:
            again = self.point(resamples, result.names)
            if self.interval == "default":
                # A plug-in that gives an s.e. for a resample has left this table's out on purpose.
                result.given = most_given(result.given, again.uncertainty_given())
            return again.on(result.names)[0]

        return estimate_again

    def local_refit(self, result: Estimates) -> resampling.Refit:
        """The same for resamples that differ little from their table, as the jackknife's do."""
        return self.refit(result)

    def _default_interval(self, counts: Counts, result: Estimates) -> None:
        """For each estimand: `point`'s interval, else one from its s.e., else the jackknife's."""
        result.given = result.uncertainty_given()
        own_se, own_ends = _finite_uncertainty(counts, result)
        if result.given.keys() != set(result.names):
            self._jackknife_interval(counts, result)
        if not result.given:
            return
        given = np.array([result.given.get(name, Given.NOTHING) for name in result.names])
        self._wald(counts, result, np.where(given == Given.NOTHING, result.se, own_se))
        result.values[2:] = np.where(given == Given.INTERVAL, own_ends, result.values[2:])

    def _none_interval(self, counts: Counts, result: Estimates) -> None:
        result.values[2:] = np.nan

    def _jackknife_interval(self, counts: Counts, result: Estimates) -> None:
        self._wald(counts, result, resampling.jackknife(counts, self.local_refit(result)))

    def _bootstrap_interval(self, counts: Counts, result: Estimates) -> None:
        self._percentiles(counts, result, resampling.resample)

    def _percentiles(self, counts: Counts, result: Estimates, draw: Callable[..., Counts]) -> None:
        good = np.setdiff1d(np.arange(len(counts)), list(result.failures))
        refit, spread = self.refit(result), np.full_like(result.values[1:], np.nan)
        spread[:, good] = resampling.bootstrap(
            counts, good, refit, draw, self.resamples, self.level
        )
        self._set_interval(counts, result, *spread)

    def _wald(self, counts: Counts, result: Estimates, se: Array) -> None:
        half = critical_value(self.level, counts) * se
        self._set_interval(counts, result, se, result.estimate - half, result.estimate + half)

    def _set_interval(
        self, counts: Counts, result: Estimates, se: Array, lower: Array, upper: Array
    ) -> None:
        """Keep ends inside each estimand's range, and around its identified range if it has one."""
        defined = [estimands_of(counts.layout)[name] for name in result.names]
        if result.ranges is not None:
            lower, upper = np.fmin(lower, result.ranges[0]), np.fmax(upper, result.ranges[1])
        limits = [estimand.low for estimand in defined], [estimand.high for estimand in defined]
        result.values[1] = np.where(np.isnan(result.estimate), np.nan, se)
        result.values[2:] = np.clip([lower, upper], *limits)


def _finite_uncertainty(counts: Counts, result: Estimates) -> tuple[Array, Array]:
    """A plug-in's s.e., missing if infinite; and its ends, an open one at the estimand's limit."""
    defined = [estimands_of(counts.layout)[name] for name in result.names]
    se = np.where(result.se == np.inf, np.nan, result.se)
    lower = np.where(result.lower == -np.inf, [each.low for each in defined], result.lower)
    upper = np.where(result.upper == np.inf, [each.high for each in defined], result.upper)
    return se, np.array([lower, upper])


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
