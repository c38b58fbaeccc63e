"""Whether one `results.nc` holds all that another does, so that replacing it loses nothing."""

import json
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from simjury.core.estimates import FIELDS
from simjury.core.tables import Array
from simjury.store.blocks import CODES, NOT_RUN
from simjury.store.stored_cell import chunk_size

Place = tuple[int, ...]
"""The index of a scenario and an estimator."""


class _Replications:
    """A file's replications, by world and estimator, since a grid's shape can change."""

    def __init__(self, file: h5py.File) -> None:
        about = json.loads(file.attrs["experiment"])
        self.core = about["core"]
        self.estimands = list(file["estimand"].asstr())
        self.counts = file["replications"][...]
        self._arrays = {name: file[name] for name in (*FIELDS, *CODES)}
        self.places = {
            (world, label): (*scenario, column)
            for world, scenario in zip(about["worlds"], np.ndindex(self.counts.shape), strict=True)
            for column, label in enumerate(about["estimators"])
            if world
        }

    def read(self, name: str, place: Place, replications: slice) -> Array:
        return self._arrays[name][*place, ..., replications]

    def finished_chunks(self, place: Place) -> Iterator[tuple[slice, Array]]:
        """Ranges of replications of which some were run, each with a mask of those."""
        count = self.counts[place[:-1]]
        step = chunk_size(len(self.estimands))
        for start in range(0, count, step):
            was_run = self.read("status", place, slice(start, min(start + step, count))) < NOT_RUN
            if was_run.any():
                end = np.flatnonzero(was_run)[-1] + 1
                yield slice(start, start + end), was_run[:end]


def _has_every_replication(new: _Replications, old: _Replications) -> bool:
    if not (old.places.keys() <= new.places.keys() and set(old.estimands) <= set(new.estimands)):
        return False
    rows = [new.estimands.index(name) for name in old.estimands]
    for cell, place in old.places.items():
        new_place = new.places[cell]
        for chunk, was_run in old.finished_chunks(place):
            if chunk.stop > new.counts[new_place[:-1]]:
                return False
            for name in (*CODES, *FIELDS):
                before = old.read(name, place, chunk)
                after = new.read(name, new_place, chunk)
                if name in FIELDS:
                    after = after[rows]
                is_same = (before == after) | (np.isnan(before) & np.isnan(after))
                if not (is_same | ~was_run).all():
                    return False
    return True


def contains(new_path: Path, old_path: Path) -> bool:
    """Whether `new_path` has every replication that was run for `old_path`, number for number."""
    try:
        with h5py.File(new_path) as new_file, h5py.File(old_path) as old_file:
            new, old = _Replications(new_file), _Replications(old_file)
            # Another version of simjury may score the same replications differently.
            return new.core == old.core and _has_every_replication(new, old)
    except (OSError, KeyError):
        return False  # damaged, or it does not name its worlds and code: nothing can be vouched for
