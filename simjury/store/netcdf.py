"""Write `results.nc` a chunk at a time. Chunks that are never written take no space."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from simjury.core.estimates import FIELDS, FLAG_NAMES, Flag
from simjury.core.tables import Array
from simjury.store.blocks import CODES, NOT_RUN, SKIPPED, STATUSES
from simjury.store.folders import FORMAT_VERSION
from simjury.store.stored_cell import Replications, chunk_size


class ResultsFile:
    def __init__(self, path: Path, manifest: dict[str, Any], estimands: list[str]) -> None:
        self.dims, self.estimands = list(manifest["dims"]), estimands
        self.shape = [len(levels) for levels in manifest["dims"].values()]
        count = max(scenario["replications"] for scenario in manifest["scenarios"])
        self.chunk = min(count, chunk_size(len(estimands)))
        # Through a Python file, a full disk is an ordinary OSError.
        self._handle = path.open("w+b")
        self._raw = h5py.File(self._handle, "w", track_order=True)
        self.file = h5netcdf.File(self._raw, "w")
        self.file.attrs.update(
            format_version=FORMAT_VERSION,
            seed=manifest["seed"],
            config=manifest["config_text"] or json.dumps(manifest["config"]),
            versions=json.dumps(manifest["versions"]),
        )
        for name, levels in (
            manifest["dims"] | {"estimator": list(manifest["estimators"])}
        ).items():
            self.add_dimension(name, levels)
        self.add_dimension("estimand", estimands)
        # No coordinate: a billion numbers that only count up would not fit in memory.
        self.file.dimensions["replicate"] = count

        cell = [*self.dims, "estimator"]
        for name in FIELDS:
            chunks = (*[1] * len(cell), len(estimands), self.chunk)
            self.file.create_variable(
                name, [*cell, "estimand", "replicate"], "<f8", fillvalue=np.nan, chunks=chunks
            )
        for name in CODES:
            chunks, fill = (*[1] * len(cell), self.chunk), SKIPPED * (name == "status")
            self.file.create_variable(
                name, [*cell, "replicate"], "u1", fillvalue=fill, chunks=chunks
            )
            del self._raw[name].attrs["_FillValue"]  # or xarray would turn the codes into floats
        self.file["status"].attrs["flag_meanings"] = " ".join(STATUSES)
        self.file["flags"].attrs["flag_meanings"] = " ".join(FLAG_NAMES)
        self.file["status"].attrs["flag_values"] = np.arange(len(STATUSES), dtype="u1")
        self.file["flags"].attrs["flag_masks"] = np.array([flag.value for flag in Flag], "u1")
        self._datasets = {name: self._raw[name].id for name in (*FIELDS, *CODES)}

    def add_dimension(self, name: str, levels: list[Any]) -> None:
        self.file.dimensions[name] = len(levels)
        self._add(name, [name], np.array(levels))

    def _add(self, name: str, dims: list[str], values: Array) -> None:
        if values.dtype.kind == "U":
            self.file.create_variable(name, dims, h5py.string_dtype(), data=values.astype(object))
        else:
            self.file.create_variable(name, dims, data=values)

    def add_by_scenario(self, arrays: Mapping[str, Any], *more_dims: str) -> None:
        """Arrays whose first axis runs over the scenarios."""
        for name, values in arrays.items():
            values = np.asarray(values)
            self._add(
                name,
                [*self.dims, *more_dims],
                values.reshape(*self.shape, *values.shape[1:]) if self.dims else values[0, ...],
            )

    def write(
        self, scenario: int, estimator: int, names: list[str], start: int, part: Replications
    ) -> None:
        place, size = (*np.unravel_index(scenario, self.shape), estimator), len(part.status)
        rows, values = (
            [self.estimands.index(name) for name in names],
            np.full((len(self.estimands), self.chunk), np.nan),
        )
        for name, field in zip(FIELDS, part.values, strict=False):
            if not np.isnan(field[:, :1]).all() or not np.isnan(field).all():
                values[rows, :size] = field
                self._datasets[name].write_direct_chunk((*place, 0, start), values)
        for name in CODES:
            codes = np.full(self.chunk, NOT_RUN * (name == "status"), np.uint8)
            codes[:size] = getattr(part, name)
            if name == "status" or codes.any():
                self._datasets[name].write_direct_chunk((*place, start), codes)

    def close(self) -> None:
        with self._handle, self._raw:
            self.file.close()
