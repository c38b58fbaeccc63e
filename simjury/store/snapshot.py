"""Read a `results.nc` lazily, as it was when it was opened, without holding it open.

Windows cannot replace an open file, so each read opens and closes it. A read must then make sure
that it has not found other results under the same name.
"""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
import xarray as xr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.store.folders import RESULTS, check_version
from simjury.store.manifest import About


class _Stamp(NamedTuple):
    """Tells a file from another that later takes its name."""

    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class _PrivateCopy:
    """A temporary copy of a file, which lasts as long as something refers to it."""

    def __init__(self, original: Path) -> None:
        folder = tempfile.mkdtemp(prefix="simjury-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(shutil.copy(original, folder))


class Snapshot:
    _in_use: "weakref.WeakSet[Snapshot]" = weakref.WeakSet()

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._stamp = _Stamp.of(path)
        self._copy: _PrivateCopy | None = None
        self._in_use.add(self)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # xarray's copies of a Dataset read the same file

    @classmethod
    def detach_from(cls, path: Path) -> None:
        """Let this process's snapshots of a file outlive its replacement."""
        if readers := [snapshot for snapshot in cls._in_use if snapshot.is_of(path)]:
            # Lack of room must not hold up new results. A later read explains itself.
            with suppress(OSError):
                copy = _PrivateCopy(path)
                for snapshot in readers:
                    snapshot._copy = copy
                    snapshot._path = copy.path
                    snapshot._stamp = _Stamp.of(copy.path)

    def is_of(self, path: Path) -> bool:
        return path.is_file() and _Stamp.of(path) == self._stamp

    def _check_unchanged(self) -> None:
        if not self.is_of(self._path):
            raise InputError(
                f"{self._path} was replaced or removed after these results were opened; "
                "open the folder again with simjury.Results"
            )

    def read(self, name: str, key: tuple[Any, ...]) -> Array:
        try:
            with h5py.File(self._path) as file:
                return file[name][key]
        finally:
            self._check_unchanged()  # afterwards, so that no replacement can slip in between

    def dataset(self) -> xr.Dataset:
        """The summary is read now, and the replications when they are used."""
        variables = {}
        with xr.open_dataset(self._path, engine="h5netcdf", decode_timedelta=False) as stored:
            check_version(stored.attrs["format_version"], self._path)
            for name, variable in stored.variables.items():
                if "replicate" in variable.dims:
                    lazy = indexing.LazilyIndexedArray(_StoredArray(self, str(name), variable))
                    variables[name] = xr.Variable(
                        variable.dims, lazy, variable.attrs, variable.encoding
                    )
                else:
                    variables[name] = variable.load()
            data = xr.Dataset(variables, attrs=stored.attrs).set_coords(list(stored.coords))
        self._check_unchanged()
        return xr.open_dataset(data, engine=_AsGiven)


class _AsGiven(BackendEntrypoint):
    """Through a back end, lazy arrays gain xarray's caching, and can be assigned to."""

    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        return filename_or_obj


class _StoredArray(BackendArray):
    def __init__(self, snapshot: Snapshot, name: str, variable: xr.Variable) -> None:
        self.snapshot = snapshot
        self.name = name
        self.shape = variable.shape
        self.dtype = variable.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        support = indexing.IndexingSupport.OUTER_1VECTOR  # what h5py can do
        return indexing.explicit_indexing_adapter(
            key, self.shape, support, lambda plain: self.snapshot.read(self.name, plain)
        )


def read_about(file: h5py.File) -> About:
    found = np.asarray(file.attrs["format_version"]).item()  # netCDF keeps a number as an array
    check_version(found, Path(file.filename))
    return About.from_json(file.attrs["experiment"], found)


def finished_experiment(folder: Path) -> About | None:
    """What the folder's `results.nc` says of itself, if it can be read and its run was finished."""
    try:
        with h5py.File(folder / RESULTS) as file:
            about = read_about(file)
    except (FileNotFoundError, KeyError):
        return None
    except OSError as error:
        if error.errno is not None:
            raise  # the system's refusal, which says nothing about the file
        return None
    return about if about.finished else None
