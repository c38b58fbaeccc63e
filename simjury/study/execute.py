"""Run an experiment into a folder, resuming whatever is there; or only size it up."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simjury.errors import InputError
from simjury.study.assemble import assemble
from simjury.study.experiment import Experiment
from simjury.study.folders import locked, read_record, write_record
from simjury.study.manifest import MANIFEST, describe, folder_for
from simjury.study.runner import Runner
from simjury.study.store import Store
from simjury.study.workers import Workers


@dataclass(frozen=True)
class Needs:
    """What is left to do, if every scenario takes the most replications allowed."""

    folder: Path
    replications: int
    seconds: float
    bytes: int


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[int, int], None]]:
    if not wanted or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Replications", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _store(folder: Path, manifest: dict[str, Any]) -> Store:
    return Store(folder, {key for s in manifest["scenarios"] for key in s["cells"].values()})


def _bytes_needed(runner: Runner, count: int) -> int:
    """For the blocks still to come and a new results file."""
    experiment = runner.experiment
    pieces = runner.lacking([count] * len(experiment.scenarios))
    blocks = sum((stop - start) * (40 * len(cell.names) + 2) + 4096 for cell, start, stop in pieces)
    cells = sum(len(scenario.cells) for scenario in experiment.scenarios)
    return blocks + cells * len(experiment.estimands) * (32 * count + 2500)


def size_up(experiment: Experiment, out: str | Path | None, workers: Workers) -> Needs:
    manifest = describe(experiment)
    folder, most = folder_for(manifest, out), experiment.config.replications.most
    runner = Runner(experiment, _store(folder, manifest), workers, lambda done, total: None)
    pieces = runner.lacking([most] * len(experiment.scenarios))
    runner.time_estimators(pieces, store=False)
    seconds = sum(runner.pace.seconds(*piece) for piece in pieces) / workers.count
    return Needs(
        folder, sum(stop - start for _, start, stop in pieces), seconds, _bytes_needed(runner, most)
    )


def execute(
    experiment: Experiment, out: str | Path | None, workers: Workers, progress: bool
) -> tuple[Path, int]:
    """The results folder, and how many replications had to be computed."""
    manifest = describe(experiment)
    folder = folder_for(manifest, out)
    with locked(folder), progress_bar(progress) as show:
        folder_for(manifest, folder)  # another run may have got here first
        store, records = _store(folder, manifest), manifest["scenarios"]
        if store.damaged:
            print(f"simjury: recomputing {store.damaged} damaged block(s).", file=sys.stderr)
        runner, settled = Runner(experiment, store, workers, show), set[int]()
        needed = _bytes_needed(runner, experiment.config.replications.most)
        if needed > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"this run needs {needed / 1e9:,.1f} GB and {folder} has {free / 1e9:,.1f} GB "
                "free; ask for fewer replications or estimands, or choose another disk with --out"
            )
        counts, previous = [record["replications"] for record in records], None
        while counts != previous:
            for record, count in zip(records, counts, strict=True):
                record["replications"] = count
            write_record(folder / MANIFEST, manifest)
            runner.complete(counts)
            previous, counts = counts, runner.next_counts(records, settled)
        assemble(folder, store, manifest)
        write_record(folder / MANIFEST, manifest | {"finished": True})
    return folder, runner.computed


def summarise(folder: Path) -> None:
    """Rebuild a folder's results from its blocks, unless some were deleted after it finished."""
    if (folder / MANIFEST).is_file() and (folder / "blocks").is_dir():
        with locked(folder):
            manifest = read_record(folder / MANIFEST)
            store, has_results = _store(folder, manifest), (folder / "results.nc").exists()
            if store.damaged and has_results:
                raise InputError(
                    f"{store.damaged} block(s) are damaged; run the experiment again to mend them"
                )
            cells = (
                (key, s["replications"])
                for s in manifest["scenarios"]
                for key in s["cells"].values()
            )
            whole = not any(list(store.lacking(*cell)) for cell in cells)
            if whole or not (has_results and manifest.get("finished")):
                assemble(folder, store, manifest)
