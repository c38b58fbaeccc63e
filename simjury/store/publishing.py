"""Put new results in a folder so that none are lost, at whatever moment the process is killed.

The new files are first written whole to one side. Unless they hold every number of the old
ones, the old ones are copied to `earlier/1`, `earlier/2` and so on. One rename then commits the new
files, and they are moved into place, by the next command if need be.
"""

import filecmp
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simjury.store.assemble import assemble
from simjury.store.block_store import Store
from simjury.store.comparison import contains
from simjury.store.folders import MANIFEST, OUTPUTS, REPORT, RERUN, RESULTS, SUMMARY
from simjury.store.manifest import Manifest
from simjury.store.snapshot import Snapshot

_EARLIER = "earlier"
_COMMITTED = ".new"


@contextmanager
def _building(folder: Path) -> Iterator[Path]:
    """A temporary folder that is given the name of `folder` only if all goes well."""
    temporary = folder.with_name(f".{folder.name.lstrip('.')}.part")
    shutil.rmtree(temporary, ignore_errors=True)  # left by a killed process
    temporary.mkdir(parents=True)
    try:
        yield temporary
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _numbered(folder: Path) -> list[Path]:
    paths = [path for path in (folder / _EARLIER).glob("*") if path.name.isdecimal()]
    return sorted(paths, key=lambda path: int(path.name))


def earlier_results(folder: Path) -> list[Path]:
    """The folders that keep what this one held before, oldest first."""
    return [path for path in _numbered(folder) if (path / RESULTS).is_file()]


def has_unfinished_rerun(folder: Path) -> bool:
    """Whether a run was started there that has yet to replace its `results.nc`."""
    if (folder / _COMMITTED).is_dir():
        return (folder / _COMMITTED / RESULTS).exists()
    return (folder / RERUN).is_file()


def _is_kept(folder: Path) -> bool:
    """Whether its results are the last that were kept, as when a replacement was cut short."""
    last = earlier_results(folder)[-1:]
    return any(filecmp.cmp(folder / RESULTS, path / RESULTS, shallow=False) for path in last)


def _keep(folder: Path) -> None:
    """Copy the results aside. A move would leave the folder without any for a moment."""
    number = 1 + max((int(path.name) for path in _numbered(folder)), default=0)
    with _building(folder / _EARLIER / str(number)) as kept:
        for name in OUTPUTS:
            if (folder / name).is_dir():
                shutil.copytree(folder / name, kept / name)
            elif (folder / name).exists():
                shutil.copy2(folder / name, kept)


def _remove_report(folder: Path) -> None:
    for name in REPORT:
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
        else:
            (folder / name).unlink(missing_ok=True)


def publish(folder: Path, store: Store, manifest: Manifest) -> None:
    """Make the folder's results those of a manifest. The caller holds the folder's lock."""
    with _building(folder / _COMMITTED) as new:
        assemble(new, store, manifest)
        manifest.write(new / MANIFEST)
        if (folder / RESULTS).exists() and not contains(new / RESULTS, folder / RESULTS):
            if not _is_kept(folder):
                _keep(folder)
            kept = earlier_results(folder)[-1]
            print(f"simjury: the earlier results are kept in {kept}", file=sys.stderr)
            _remove_report(folder)  # it must not stand beside other numbers
    finish_publishing(folder)


def finish_publishing(folder: Path) -> None:
    """Move any committed files into place. It can be cut short anywhere, and called again."""
    if not (new := folder / _COMMITTED).is_dir():
        return
    if (new / RESULTS).exists():
        Snapshot.detach_from(folder / RESULTS)
    for name in RESULTS, SUMMARY, MANIFEST:
        if (new / name).exists():
            (new / name).replace(folder / name)
    (folder / RERUN).unlink(missing_ok=True)
    shutil.rmtree(new)
