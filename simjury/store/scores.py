"""Look up the measures in a results Dataset."""

import json
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simjury.core.errors import InputError, suggest
from simjury.core.estimands import choose

_INNER = ("estimator", "estimand", "measure")


class Scores:
    def __init__(self, data: xr.Dataset) -> None:
        self.data = data

    @cached_property
    def about(self) -> dict[str, Any]:
        """The manifest, with each estimator's totals and messages."""
        return json.loads(self.data.attrs["experiment"])

    @property
    def level(self) -> float:
        return next(iter(self.about["estimators"].values()))["level"]

    @property
    def dims(self) -> list[str]:
        return [str(dim) for dim in self.data["value"].dims if dim not in _INNER]

    @property
    def varying(self) -> list[str]:
        return [dim for dim in self.dims if self.data.sizes[dim] > 1]

    def select(self, where: dict[str, Any]) -> "Scores":
        """Some levels of factors or estimators. No dimension is dropped."""
        chosen = {}
        for name, levels in where.items():
            if name not in (known := [*self.dims, "estimator"]):
                raise InputError(f"there is no factor {name!r}; {suggest(name, known)}")
            chosen[name], present = np.atleast_1d(levels), self.data[name].values.tolist()
            if not set(chosen[name].tolist()) <= set(present):
                raise InputError(f"{name} has no level {levels!r}; it has {present[:20]}")
        return Scores(self.data.sel(chosen)) if chosen else self

    def focus(self) -> list[str]:
        """What to show first: the config's choice, or the last accuracy that most estimate."""
        names = self.data["estimand"].values.tolist()
        if chosen := [
            n for f in self.about["focus"] for n in names if f in (n, n.partition("[")[0])
        ]:
            return chosen
        failure = self.data["value"].sel(measure="failure_rate")
        counts = failure.notnull().sum([*self.dims, "estimator"]).values
        return [
            max(reversed(names), key=lambda n: (counts[names.index(n)], n.startswith("accuracy[")))
        ]

    def estimand(self, name: str | None) -> str:
        return choose(self.data["estimand"].values.tolist(), [name])[0] if name else self.focus()[0]

    def main_factor(self) -> str:
        """The factor to plot against: a numeric one with the most levels."""
        if not self.dims:
            raise InputError("the experiment has no factor to plot against")
        return max(
            reversed(self.dims),
            key=lambda d: (
                self.data[d].dtype.kind in "if" and d in self.varying,
                self.data.sizes[d],
            ),
        )

    def frame(
        self, estimand: str | None = None, measures: list[str] | None = None, *more: str
    ) -> pd.DataFrame:
        """A row for each value: the factors, any `more` facts, and `place` in the grid."""
        data = self.data if estimand is None else self.data.sel(estimand=[estimand])
        known = data["measure"].values.tolist()
        for name in set(measures or ()) - set(known):
            raise InputError(f"there is no measure {name!r}; {suggest(name, known)}")
        facts = [
            str(name) for name, array in data.variables.items() if set(array.dims) <= set(self.dims)
        ]
        for name in set(more) - set(facts):
            raise InputError(f"there is no factor {name!r}; {suggest(name, facts)}")
        picked = slice(None) if measures is None else [known.index(name) for name in measures]
        value, mcse, used = (data[name].values[..., picked] for name in ("value", "mcse", "n_used"))
        found = np.nonzero(~np.isnan(value))
        if not len(found[0]) and measures:
            raise InputError(f"there is no {measures[0]} for {estimand} in these results")
        outer = found[: len(self.dims)]
        index = dict(zip(self.dims, outer, strict=True))
        columns = {}
        for name in dict.fromkeys([*self.about["factors"], *more]):
            if name in data.variables and data[name].dims:
                columns[name] = data[name].values[tuple(index[str(dim)] for dim in data[name].dims)]
        labels = data["estimator"].values, data["estimand"].values, data["measure"].values[picked]
        columns |= {name: own[k] for name, own, k in zip(_INNER, labels, found[-3:], strict=True)}
        columns |= {"value": value[found], "mcse": mcse[found], "n_used": used[found]}
        place = np.ravel_multi_index(outer, value.shape[:-3]) if outer else 0
        return pd.DataFrame(columns).assign(place=place)
