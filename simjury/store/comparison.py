"""Whether one `results.nc` holds all that another does, so that replacing it loses nothing."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from simjury.core.tables import Array
from simjury.store.blocks import CODES, NOT_RUN
from simjury.store.netcdf import NUMBERS
from simjury.store.snapshot import read_about
from simjury.store.stored_arm import chunk_size

Place = tuple[int, ...]
"""The index of a scenario and an estimator."""
_WITHOUT_DRAWS = (
    "identification_",
    "specification_",
    "assumption_",
    "dependence_",
    "endless_",
    "paper_identification_",
)
"""How the measures begin that more replications do not change."""
_ROUNDING = 1e-9
"""More estimands change the order in which a measure's sums are added."""


class _Replications:
    """A file's replications, by world and estimator, since a grid's shape can change."""

    def __init__(self, file: h5py.File) -> None:
        about = read_about(file)
        self.core = about.core
        self.finished = about.finished
        self.reference = about.reference
        self.measures = list(file["measure"].asstr())
        self.summary = file["value"][...]
        self.estimands = list(file["estimand"].asstr())
        self.counts = file["replications"][...]
        # Format 1 has no ranges.
        self.arrays = {name: file[name] for name in (*CODES, *NUMBERS) if name in file}
        self.places = {
            (world, label): (*scenario, column)
            for world, scenario in zip(about.worlds, np.ndindex(self.counts.shape), strict=True)
            for column, label in enumerate(about.estimators)
            if world
        }

    def read(self, name: str, place: Place, replications: slice) -> Array:
        return self.arrays[name][*place, ..., replications]

    def finished_chunks(self, place: Place) -> Iterator[tuple[slice, Array]]:
        """Spans of replications of which some were run, each with a mask of those."""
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
    for arm, place in old.places.items():
        new_place = new.places[arm]
        for chunk, was_run in old.finished_chunks(place):
            if chunk.stop > new.counts[new_place[:-1]]:
                return False
            for name in old.arrays:
                before = old.read(name, place, chunk)
                after = new.read(name, new_place, chunk)
                if name in NUMBERS:
                    after = after[rows]
                is_same = (before == after) | (np.isnan(before) & np.isnan(after))
                if not (is_same | ~was_run).all():
                    return False
    return True


def _has_same_summary(new: _Replications, old: _Replications) -> bool:
    """Whether each measure has its old value, unless more replications explain the change."""
    if not set(old.measures) <= set(new.measures):
        return False
    rows = [new.estimands.index(name) for name in old.estimands]
    columns = [new.measures.index(name) for name in old.measures]
    needs_no_draws = np.array([name.startswith(_WITHOUT_DRAWS) for name in old.measures])
    # A new estimator can become the reference.
    is_relative = np.array([name == "relative_precision" for name in old.measures])
    is_comparable = ~is_relative | (new.reference == old.reference)
    for arm, place in old.places.items():
        new_place = new.places[arm]
        has_grown = new.counts[new_place[:-1]] > old.counts[place[:-1]]
        before = old.summary[place]
        after = new.summary[new_place][np.ix_(rows, columns)]
        must_stay = ~np.isnan(before) & (needs_no_draws if has_grown else is_comparable)
        if not np.allclose(before[must_stay], after[must_stay], _ROUNDING, _ROUNDING):
            return False
    return True


def contains(new_path: Path, old_path: Path) -> bool:
    """Whether `new_path` has every replication of `old_path`, and its summary if it finished."""
    try:
        with h5py.File(new_path) as new_file, h5py.File(old_path) as old_file:
            if not read_about(old_file).worlds:
                return False  # its replications cannot be matched with the new ones
            new, old = _Replications(new_file), _Replications(old_file)
            # Another version of simjury may score the same replications differently.
            if new.core != old.core or not _has_every_replication(new, old):
                return False
            return not old.finished or _has_same_summary(new, old)
    except (OSError, KeyError):
        return False  # damaged: nothing can be vouched for
