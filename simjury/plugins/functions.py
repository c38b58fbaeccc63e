"""Plain functions as estimators and generators."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import InputError, suggest
from simjury.core.estimands import estimands_of
from simjury.core.estimates import FIELDS, MACHINE_ERRORS, Estimates, Given
from simjury.core.tables import Array, Counts, Layout, Variable
from simjury.inference.resampling import Refit
from simjury.plugins.estimator import Estimator
from simjury.plugins.generator import Generator

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MAX_CASE_ROWS = 10_000_000
_ENDLESS_CASES = 1e5
"""Fewer than in an endless table, since each case takes a row."""
_LONGEST_MESSAGE = 300
_ROUNDING = 1e-9


def describe(error: BaseException) -> str:
    """An exception as one short line."""
    text = re.sub(r"\s+", " ", str(error))[:_LONGEST_MESSAGE]
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def split_options(
    function: Callable[..., Any],
    data_parameters: int,
    base: type[Estimator | Generator],
    options: dict[str, Any],
) -> dict[str, Any]:
    """Sort options into the base class's and the function's own keyword `arguments`.

    The function's first `data_parameters` take the data, and are no options.
    """
    parameters = list(inspect.signature(function).parameters.values())[data_parameters:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    own = {
        key: value for key, value in options.items() if key in named or key not in base.model_fields
    }

    required = [key for key, parameter in named.items() if parameter.default is parameter.empty]
    faults = [f"{key} is required" for key in required if key not in own]
    takes_any_option = len(named) < len(parameters)
    if not takes_any_option:
        known = [*named, *base.model_fields]
        unknown = [key for key in own if key not in named]
        faults += [f"unknown option {key!r}; {suggest(key, known)}" for key in unknown]
    if faults:
        raise InputError("\n".join(faults))

    shared = {key: value for key, value in options.items() if key in base.model_fields}
    return shared | {"function": function, "arguments": own}


def whole_cases(cases: Array) -> Array:
    """From each row's number of cases to each case's row."""
    # An expected table has fractions of cases. Rounding their running total keeps their number.
    times = np.diff(np.rint(cases.cumsum()), prepend=0).astype(int)
    return np.repeat(np.arange(len(cases)), times)


def first_parameter(function: Callable[..., Any]) -> str:
    """Its name says what data the function takes."""
    return next(iter(inspect.signature(function).parameters), "")


def _as_cases(counts: Counts) -> pd.DataFrame:
    """The first table, with a row for each case."""
    if counts.squares is not None or counts.n[0] > MAX_CASE_ROWS:
        raise InputError(f"a function of cases takes up to {MAX_CASE_ROWS:,} unweighted ones")
    frame = counts.frame()
    return frame.iloc[whole_cases(frame.iloc[:, -1].to_numpy()), :-1].reset_index(drop=True)


def _as_array(counts: Counts, many: bool) -> xr.DataArray:
    """Every table, or else the first."""
    import xarray as xr

    coords = {
        variable.name: [0, 1] if variable.role == "rater" else list(variable.levels)
        for variable in counts.layout.variables
    }
    if many:
        return xr.DataArray(counts.table(), coords, ["replicate", *coords])
    return xr.DataArray(counts.table()[0], coords, list(coords))


def check_answer(answer: object, layout: Layout) -> None:
    if not isinstance(answer, Mapping) or not answer:
        raise InputError(f"returned a {type(answer).__name__}, not a dict of estimates by name")
    known = estimands_of(layout)
    for name in answer:
        if name not in known:
            raise InputError(f"returned the unknown estimand {name!r}; {suggest(str(name), known)}")


def enter(result: Estimates, column: int, returned: Any, shape: tuple[int, ...]) -> None:
    """Put in what a function returned for one estimand: its estimate, or a dict of `FIELDS`."""
    name = result.names[column]
    parts = returned if isinstance(returned, Mapping) else {"estimate": returned}
    for key, value in parts.items():
        if key not in FIELDS:
            raise InputError(f"returned the unknown part {key!r}; {suggest(key, FIELDS)}")
        if value is None:
            continue
        if np.shape(value) != shape:
            raise InputError(f"returned {name} in the wrong shape, not one number a table")
        if np.ma.isMaskedArray(value):
            value = np.ma.filled(value.astype(float), np.nan)
        result.values[FIELDS.index(key), :, column] = value
    # The key shows that the function gives its own, even where the value is missing.
    if "lower" in parts or "upper" in parts:
        result.given[name] = Given.INTERVAL
    elif "se" in parts:
        result.given[name] = Given.SE


class FunctionEstimator(Estimator):
    """A function that returns a dict from estimand to estimate, or to a dict of `FIELDS`.

    The name of its first parameter says what it takes: `cases`, a DataFrame with a row a case;
    `tables`, a DataArray of many tables, whose first dimension is `replicate`; anything else,
    a DataArray of one table.
    """

    function: Callable[..., Any] = Field(exclude=True)
    arguments: dict[str, Any] = {}

    @property
    def _takes(self) -> str:
        return first_parameter(self.function)

    @property
    def endless(self) -> float:  # type: ignore[override]
        return _ENDLESS_CASES if self._takes in ("cases", "rating_rows") else Estimator.endless

    def assumes(self, layout: Layout) -> str:
        return inspect.getdoc(self.function) or super().assumes(layout)

    def _call(self, counts: Counts, names: Sequence[str]) -> Estimates:
        takes = self._takes
        many = takes == "tables"
        data = _as_cases(counts) if takes == "cases" else _as_array(counts, many)
        answer = self.function(data, **self.arguments)
        check_answer(answer, counts.layout)

        result = Estimates.empty([name for name in names if name in answer], len(counts))
        for column, name in enumerate(result.names):
            enter(result, column, answer[name], shape=(len(counts),) if many else ())
        result.fail(~np.isfinite(result.estimate).all(axis=1), "returned NaN or infinity")
        return result

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        if self._takes == "tables":
            return self._call(counts, names)
        return Estimates.joined([self._call(counts[[k]], names) for k in range(len(counts))])

    def refit(self, result: Estimates) -> Refit:
        """A resample that the function fails on costs the interval, not the estimate."""
        strict = super().refit(result)

        def lenient(resamples: Counts, tables: Array) -> Array:
            try:
                return strict(resamples, tables)
            except MACHINE_ERRORS:
                raise  # a missing interval would be stored as if the table had caused it
            except Exception:
                if len(resamples) == 1:
                    return np.full((1, len(result.names)), np.nan)
                one_by_one = [lenient(resamples[[k]], tables) for k in range(len(resamples))]
                return np.concatenate(one_by_one)

        return lenient


def _variable(table: xr.DataArray, name: str) -> Variable:
    levels = tuple(map(str, table[name].values))
    if name == "group":
        return Variable(name, "group", levels)
    if name.endswith("evidence"):
        return Variable(name, "evidence", levels)
    return Variable(name)


class FunctionGenerator(Generator):
    """A function that returns a DataArray of probabilities whose first dimension is the truth.

    A dimension named `group` is the group, one whose name ends in `evidence` is an evidence
    rating, and the others are raters.
    """

    function: Callable[..., Any] = Field(exclude=True)
    arguments: dict[str, Any] = {}

    def joint(self) -> Joint:
        try:
            table = self.function(**self.arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the generator raised {describe(error)}") from error
        if not hasattr(table, "dims"):
            raise InputError(f"the generator returned a {type(table).__name__}, not a DataArray")
        layout = Layout(tuple(_variable(table, str(name)) for name in table.dims[1:]))
        values = np.asarray(table, float)
        if values.shape != layout.shape:
            raise InputError("the generator's truth and raters must each have two levels")
        if not (values.min() >= 0 and abs(values.sum() - 1) < _ROUNDING):
            raise InputError("the generator's table must be non-negative and sum to 1")
        return Joint(layout, values)
