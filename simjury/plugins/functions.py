"""Plain functions as estimators and generators."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from simjury.core.distributions import Joint
from simjury.core.errors import InputError, suggest
from simjury.core.estimands import estimands_of
from simjury.core.estimates import FIELDS, MACHINE_ERRORS, Estimates, Given
from simjury.core.tables import Counts, Layout, Variable
from simjury.plugins.estimator import Estimator
from simjury.plugins.generator import Generator

MAX_CASE_ROWS = 10_000_000


def describe(error: BaseException) -> str:
    """An exception as one short line."""
    text = re.sub(r"\s+", " ", str(error))[:300]
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"


def split_options(
    function: Callable[..., Any],
    skip: int,
    base: type[Estimator | Generator],
    options: dict[str, Any],
) -> dict[str, Any]:
    """Sort options into the base class's and the function's own keyword `arguments`."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    own = {
        key: value for key, value in options.items() if key in named or key not in base.model_fields
    }
    faults = [
        f"{key} is required" for key, p in named.items() if p.default is p.empty and key not in own
    ]
    if len(named) == len(parameters):
        known = [*named, *base.model_fields]
        faults += [
            f"unknown option {key!r}; {suggest(key, known)}" for key in own if key not in named
        ]
    if faults:
        raise InputError("\n".join(faults))
    shared = {key: value for key, value in options.items() if key in base.model_fields}
    return shared | {"function": function, "arguments": own}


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
        return next(iter(inspect.signature(self.function).parameters), "")

    @property
    def endless(self) -> float:  # type: ignore[override]
        return 1e5 if self._takes == "cases" else 1e6

    def assumes(self, layout: Layout) -> str:
        return inspect.getdoc(self.function) or super().assumes(layout)

    def _input(self, counts: Counts) -> Any:
        if self._takes == "cases":
            if counts.squares is not None or counts.n[0] > MAX_CASE_ROWS:
                raise InputError(
                    f"a function of cases takes up to {MAX_CASE_ROWS:,} unweighted ones"
                )
            frame = counts.frame()
            times = np.diff(np.rint(frame.iloc[:, -1].cumsum()), prepend=0).astype(int)
            return frame.iloc[np.repeat(np.arange(len(frame)), times), :-1].reset_index(drop=True)
        import xarray as xr

        variables = counts.layout.variables
        coords = {v.name: [0, 1] if v.role == "rater" else list(v.levels) for v in variables}
        if self._takes == "tables":
            return xr.DataArray(counts.table(), coords, ["replicate", *coords])
        return xr.DataArray(counts.table()[0], coords, list(coords))

    def _call(self, counts: Counts, names: Sequence[str]) -> Estimates:
        answer = self.function(self._input(counts), **self.arguments)
        if not isinstance(answer, Mapping) or not answer:
            raise InputError(f"returned a {type(answer).__name__}, not a dict of estimates by name")
        for name in answer.keys() - (known := estimands_of(counts.layout)).keys():
            raise InputError(f"returned the unknown estimand {name!r}; {suggest(str(name), known)}")
        result = Estimates.empty([name for name in names if name in answer], len(counts))
        shape = (len(counts),) if self._takes == "tables" else ()
        for column, name in enumerate(result.names):
            parts = answer[name]
            if not isinstance(parts, Mapping):
                parts = {"estimate": parts}
            for key, value in parts.items():
                if key not in FIELDS:
                    raise InputError(f"returned the unknown part {key!r}; {suggest(key, FIELDS)}")
                if value is None:
                    continue
                if np.shape(value) != shape:
                    raise InputError(f"returned {name} in the wrong shape, not one number a table")
                result.values[FIELDS.index(key), :, column] = value
            # The key shows that the function gives its own, even where the value is missing.
            if "lower" in parts or "upper" in parts:
                result.given[name] = Given.INTERVAL
            elif "se" in parts:
                result.given[name] = Given.SE
        result.fail(~np.isfinite(result.estimate).all(axis=1), "returned NaN or infinity")
        return result

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        if self._takes == "tables":
            return self._call(counts, names)
        return Estimates.joined([self._call(counts[[k]], names) for k in range(len(counts))])

    def refit(self, result: Estimates) -> Callable[..., Any]:
        """A resample that the function fails on costs the interval, not the estimate."""
        strict = super().refit(result)

        def lenient(resamples: Counts, tables: Any) -> Any:
            try:
                return strict(resamples, tables)
            except MACHINE_ERRORS:
                raise  # a missing interval would be stored as if the table had caused it
            except Exception:
                if len(resamples) == 1:
                    return np.full((1, len(result.names)), np.nan)
                return np.concatenate(
                    [lenient(resamples[[k]], tables) for k in range(len(resamples))]
                )

        return lenient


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
        variables = []
        for name in map(str, table.dims[1:]):
            levels = tuple(map(str, table[name].values))
            if name == "group" or name.endswith("evidence"):
                variables.append(Variable(name, "group" if name == "group" else "evidence", levels))
            else:
                variables.append(Variable(name))
        layout, values = Layout(tuple(variables)), np.asarray(table, float)
        if values.shape != layout.shape:
            raise InputError("the generator's truth and raters must each have two levels")
        if not (values.min() >= 0 and abs(values.sum() - 1) < 1e-9):
            raise InputError("the generator's table must be non-negative and sum to 1")
        return Joint(layout, values)
