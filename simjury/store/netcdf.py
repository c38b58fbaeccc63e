"""Write `results.nc` a chunk at a time. Chunks that are never written take no space."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
from numpy.typing import ArrayLike

from simjury.core.estimates import FIELDS, FLAG_NAMES, RANGE_FIELDS, Flag
from simjury.core.tables import Array
from simjury.store.blocks import CODES, NOT_RUN, SKIPPED, STATUSES
from simjury.store.folders import FORMAT_VERSION
from simjury.store.manifest import Level, Manifest
from simjury.store.stored_arm import Replications, chunk_size

NUMBERS = (*FIELDS, *RANGE_FIELDS)
"""The variables that hold a number for each estimand in each replication."""


def _has_a_number(field: Array) -> bool:
    # The first replication usually settles it.
    return not np.isnan(field[:, :1]).all() or not np.isnan(field).all()


class ResultsFile:
    def __init__(self, path: Path, manifest: Manifest, estimands: list[str]) -> None:
        self.estimands = estimands
        self._dims = list(manifest.dims)
        self._grid_shape = [len(levels) for levels in manifest.dims.values()]
        count = max(scenario.replications for scenario in manifest.scenarios)
        self.chunk = min(count, chunk_size(len(estimands)))

        # Through a Python file, a full disk is an ordinary OSError.
        self._handle = path.open("w+b")
        self._raw = h5py.File(self._handle, "w", track_order=True)
        self.file = h5netcdf.File(self._raw, "w")
        self.file.attrs.update(
            format_version=FORMAT_VERSION,
            seed=manifest.seed,
            config=manifest.config_text or json.dumps(manifest.config),
            versions=json.dumps(manifest.versions),
        )
        for name, levels in manifest.dims.items():
            self.add_dimension(name, levels)
        self.add_dimension("estimator", list(manifest.estimators))
        self.add_dimension("estimand", estimands)
        # No coordinate: a billion numbers that only count up would not fit in memory.
        self.file.dimensions["replicate"] = count
        self._create_numbers()
        self._create_codes()
        self._datasets = {name: self._raw[name].id for name in (*NUMBERS, *CODES)}

    def _create_by_arm(self, name: str, inner: dict[str, int], kind: str, fill: float) -> None:
        """Each chunk lies in one arm. `inner` sizes it in the variable's other dimensions."""
        sizes = dict.fromkeys([*self._dims, "estimator"], 1) | inner
        chunks = tuple(sizes.values())
        self.file.create_variable(name, list(sizes), kind, fillvalue=fill, chunks=chunks)

    def _create_numbers(self) -> None:
        inner = {"estimand": len(self.estimands), "replicate": self.chunk}
        for name in NUMBERS:
            self._create_by_arm(name, inner, "<f8", np.nan)

    def _create_codes(self) -> None:
        for name in CODES:
            fill = SKIPPED if name == "status" else 0
            self._create_by_arm(name, {"replicate": self.chunk}, "u1", fill)
            del self._raw[name].attrs["_FillValue"]  # or xarray would turn the codes into floats
        self.file["status"].attrs["flag_meanings"] = " ".join(STATUSES)
        self.file["status"].attrs["flag_values"] = np.arange(len(STATUSES), dtype="u1")
        self.file["flags"].attrs["flag_meanings"] = " ".join(FLAG_NAMES)
        self.file["flags"].attrs["flag_masks"] = np.array([flag.value for flag in Flag], "u1")

    def add_dimension(self, name: str, levels: Sequence[Level]) -> None:
        self.file.dimensions[name] = len(levels)
        self._add(name, [name], np.array(levels))

    def _add(self, name: str, dims: list[str], values: Array) -> None:
        if values.dtype.kind == "U":
            self.file.create_variable(name, dims, h5py.string_dtype(), data=values.astype(object))
        else:
            self.file.create_variable(name, dims, data=values)

    def add_by_scenario(self, arrays: Mapping[str, ArrayLike], *more_dims: str) -> None:
        """Arrays whose first axis runs over the scenarios."""
        for name, given in arrays.items():
            values = np.asarray(given)
            on_grid = values.reshape((*self._grid_shape, *values.shape[1:]))
            self._add(name, [*self._dims, *more_dims], on_grid)

    def write(
        self, scenario: int, estimator: int, names: list[str], start: int, part: Replications
    ) -> None:
        """One chunk of one arm, whose estimands are `names`."""
        arm = (*np.unravel_index(scenario, self._grid_shape), estimator)
        size = len(part.status)

        fields = dict(zip(FIELDS, part.values, strict=False))  # a fifth field is only scored
        if part.ranges is not None:
            fields.update(zip(RANGE_FIELDS, part.ranges, strict=True))
        rows = [self.estimands.index(name) for name in names]
        numbers = np.full((len(self.estimands), self.chunk), np.nan)
        for name, field in fields.items():
            if _has_a_number(field):
                numbers[rows, :size] = field
                self._datasets[name].write_direct_chunk((*arm, 0, start), numbers)

        for name in CODES:
            codes = np.full(self.chunk, NOT_RUN if name == "status" else 0, np.uint8)
            codes[:size] = getattr(part, name)
            if name == "status" or codes.any():
                self._datasets[name].write_direct_chunk((*arm, start), codes)

    def close(self) -> None:
        with self._handle, self._raw:
            self.file.close()
