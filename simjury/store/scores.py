"""Look up the measures in a results Dataset."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from simjury.core.errors import InputError, suggest
from simjury.core.estimands import choose
from simjury.core.tables import Array
from simjury.scoring.crowd_scores import SCORES
from simjury.scoring.measures import Measure
from simjury.store.manifest import About, Factors, Level

Levels: TypeAlias = Level | Sequence[Level] | Array
"""One level of a factor or of `estimator`, or several."""
_INNER = ("estimator", "estimand", "measure")


class Scores:
    def __init__(self, data: xr.Dataset) -> None:
        self.data = data

    @cached_property
    def about(self) -> About:
        return About.from_json(self.data.attrs["experiment"], self.data.attrs["format_version"])

    @property
    def level(self) -> float:
        """The nominal coverage of the first estimator's intervals."""
        return next(iter(self.about.estimators.values())).level

    @cached_property
    def dims(self) -> list[str]:
        """The dimensions of the grid."""
        return [str(dim) for dim in self.data["value"].dims if dim not in _INNER]

    @cached_property
    def varying(self) -> list[str]:
        return [dim for dim in self.dims if self.data.sizes[dim] > 1]

    def labels(self, dim: str) -> list[str]:
        return self.data[dim].values.tolist()

    def levels_at(self, place: int) -> Factors:
        """The level in each dimension of the scenario at a `place` in the grid."""
        index = np.unravel_index(place, [self.data.sizes[dim] for dim in self.dims])
        return {dim: self.data.indexes[dim][k] for dim, k in zip(self.dims, index, strict=True)}

    def held(self, measures: Sequence[str]) -> list[str]:
        """Those of the measures that it has: results without a range have no measures of one."""
        known = self.labels("measure")
        return [name for name in measures if name in known]

    def select(self, where: Mapping[str, Levels]) -> "Scores":
        """Some levels of factors or estimators. No dimension is dropped."""
        known = [*self.dims, "estimator"]
        chosen = {}
        for name, levels in where.items():
            if name not in known:
                raise InputError(f"there is no factor {name!r}; {suggest(name, known)}")
            chosen[name] = np.atleast_1d(np.asarray(levels))
            present = self.data[name].values.tolist()
            if not set(chosen[name].tolist()) <= set(present):
                raise InputError(f"{name} has no level {levels!r}; it has {present[:20]}")
        return Scores(self.data.sel(chosen)) if chosen else self

    def focus(self) -> list[str]:
        """What to show first: the config's choice, or the last accuracy that most estimate."""
        names = self.labels("estimand")
        chosen = [
            name
            for wanted in self.about.focus
            for name in names
            if wanted in (name, name.partition("[")[0])
        ]
        if chosen:
            return chosen
        is_scored = self.data["value"].sel(measure="failure_rate").notnull()
        arms = dict(zip(names, is_scored.sum([*self.dims, "estimator"]).values, strict=True))

        def merit(name: str) -> tuple[bool, int, bool]:
            is_an_accuracy = name.startswith("accuracy[") or name == "mean_accuracy"
            return name not in SCORES, arms[name], is_an_accuracy

        return [max(reversed(names), key=merit)]

    def estimand(self, name: str | None) -> str:
        """The estimand that a user's name means; by default the first to show."""
        return choose(self.labels("estimand"), [name])[0] if name else self.focus()[0]

    def main_factor(self) -> str:
        """The factor to plot against: a numeric one with the most levels."""
        if not self.dims:
            raise InputError("the experiment has no factor to plot against")

        def merit(dim: str) -> tuple[bool, int]:
            is_numeric = self.data[dim].dtype.kind in "if"
            return is_numeric and dim in self.varying, self.data.sizes[dim]

        return max(reversed(self.dims), key=merit)

    def _positions(self, measures: Sequence[str]) -> list[int]:
        known = self.labels("measure")
        for name in measures:
            if name not in known:
                raise InputError(f"there is no measure {name!r}; {suggest(name, known)}")
        return [known.index(name) for name in measures]

    def _facts(self, more: Sequence[str], places: Mapping[str, Array]) -> dict[str, Array]:
        """The factors and `more` facts of some scenarios, given by their index in each dim."""
        variables = self.data.variables
        known = [str(name) for name, own in variables.items() if set(own.dims) <= set(self.dims)]
        for name in more:
            if name not in known:
                raise InputError(f"there is no factor {name!r}; {suggest(name, known)}")
        columns = {}
        for name in dict.fromkeys([*self.about.factors, *more]):
            if name in variables and variables[name].dims:
                index = tuple(places[str(dim)] for dim in variables[name].dims)
                columns[name] = variables[name].values[index]
        return columns

    def frame(
        self, estimand: str | None = None, measures: Sequence[str] | None = None, *more: str
    ) -> pd.DataFrame:
        """A row for each value: the factors, any `more` facts, and `place` in the grid."""
        data = self.data[list(Measure._fields)]
        if estimand is not None:
            data = data.sel(estimand=[estimand])
        if measures is not None:
            data = data.isel(measure=self._positions(measures))
        found = np.nonzero(~np.isnan(data["value"].values))
        outer = found[: len(self.dims)]
        inner = found[len(self.dims) :]

        columns = self._facts(more, dict(zip(self.dims, outer, strict=True)))
        if measures and not len(found[0]):
            raise InputError(f"there is no {measures[0]} for {estimand} in these results")
        for name, index in zip(_INNER, inner, strict=True):
            columns[name] = data[name].values[index]
        for name in Measure._fields:
            columns[name] = data[name].values[found]
        grid_shape = [data.sizes[dim] for dim in self.dims]
        place = np.ravel_multi_index(outer, grid_shape) if outer else 0
        return pd.DataFrame(columns).assign(place=place)
