"""Run an experiment into a folder, resuming whatever is there; or only size it up."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simjury.core.errors import InputError
from simjury.experiment.manifest import cell_keys, describe, folder_for
from simjury.experiment.preparation import Experiment
from simjury.experiment.runner import Runner
from simjury.simulation.progress import progress_bar
from simjury.simulation.workers import Workers
from simjury.store.block_store import Store
from simjury.store.folders import (
    MANIFEST,
    RERUN,
    RESULTS,
    SUMMARY,
    locked,
    read_record,
    write_record,
)
from simjury.store.publishing import finish_publishing, publish
from simjury.store.snapshot import finished_experiment


@dataclass(frozen=True)
class Needs:
    """What is left to do, if every scenario takes the most replications allowed."""

    folder: Path
    replications: int
    seconds: float
    bytes: int


def _bytes_needed(runner: Runner, count: int) -> int:
    """For the blocks still to come and a new results file."""
    experiment = runner.experiment
    pieces = runner.lacking([count] * len(experiment.scenarios))
    blocks = sum((stop - start) * (40 * len(cell.names) + 2) + 4096 for cell, start, stop in pieces)
    cells = sum(len(scenario.cells) for scenario in experiment.scenarios)
    return blocks + cells * len(experiment.estimands) * (32 * count + 2500)


def _reusable(folder: Path, manifest: dict[str, Any], force: bool) -> Store:
    """The blocks that a new run does not have to compute."""
    return Store(folder, set() if force else cell_keys(manifest), retry=True)


def size_up(experiment: Experiment, out: str | Path | None, workers: Workers, force: bool) -> Needs:
    manifest = describe(experiment)
    folder, most = folder_for(manifest, out), experiment.config.replications.most
    store = _reusable(folder, manifest, force)
    runner = Runner(experiment, store, workers, lambda done, total: None)
    pieces = runner.lacking([most] * len(experiment.scenarios))
    runner.time_estimators(pieces, store=False)
    seconds = sum(runner.pace.seconds(*piece) for piece in pieces) / workers.count
    return Needs(
        folder, sum(stop - start for _, start, stop in pieces), seconds, _bytes_needed(runner, most)
    )


def _check_room(folder: Path, runner: Runner) -> None:
    needed = _bytes_needed(runner, runner.experiment.config.replications.most)
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"this run needs {needed / 1e9:,.1f} GB and {folder} has {free / 1e9:,.1f} GB "
            "free; ask for fewer replications or estimands, or choose another disk with --out"
        )


def _recorded_keys(folder: Path) -> set[str]:
    """The cells of the results that are in a folder, and of any run that was interrupted there."""
    paths = [folder / name for name in (MANIFEST, RERUN) if (folder / name).is_file()]
    return {key for path in paths for key in cell_keys(read_record(path))}


def _compute(runner: Runner, manifest: dict[str, Any], path: Path) -> None:
    """Run until no scenario needs more replications, recording at `path` what is aimed for."""
    records, settled = manifest["scenarios"], set[int]()
    counts, previous = [record["replications"] for record in records], None
    while counts != previous:
        for record, count in zip(records, counts, strict=True):
            record["replications"] = count
        write_record(path, manifest)
        runner.complete(counts)
        previous, counts = counts, runner.next_counts(records, settled)


def execute(
    experiment: Experiment, out: str | Path | None, workers: Workers, progress: bool, force: bool
) -> tuple[Path, int]:
    """The results folder, and how many replications had to be computed."""
    manifest = describe(experiment)
    folder = folder_for(manifest, out)
    with locked(folder), progress_bar(progress) as show:
        finish_publishing(folder)
        folder_for(manifest, folder)  # another run may have got here first
        store = _reusable(folder, manifest, force)
        if store.damaged:
            print(f"simjury: recomputing {store.damaged} damaged block(s).", file=sys.stderr)
        runner = Runner(experiment, store, workers, show)
        _check_room(folder, runner)
        # Until this run is whole, the user may go back to what was run here before.
        store.prune(spared_keys=_recorded_keys(folder) - cell_keys(manifest))
        is_rerun = (folder / RESULTS).exists() or (folder / RERUN).exists()
        _compute(runner, manifest, folder / (RERUN if is_rerun else MANIFEST))
        publish(folder, store, manifest | {"finished": True})
        store.prune()
    return folder, runner.computed


def _is_whole(store: Store, manifest: dict[str, Any]) -> bool:
    return not any(
        any(store.lacking(key, scenario["replications"]))
        for scenario in manifest["scenarios"]
        for key in scenario["cells"].values()
    )


def summarise(folder: Path) -> None:
    """Bring an unfinished run's results up to date with its blocks, or restore a missing file."""
    if not (folder / MANIFEST).is_file() or not (folder / "blocks").is_dir():
        return
    with locked(folder):
        finish_publishing(folder)
        is_finished = finished_experiment(folder) is not None
        has_rerun = (folder / RERUN).is_file()
        if is_finished and (has_rerun or (folder / SUMMARY).is_file()):
            return
        manifest = read_record(folder / (RERUN if has_rerun else MANIFEST))
        store = Store(folder, cell_keys(manifest))
        if _is_whole(store, manifest):
            publish(folder, store, manifest)
        elif not is_finished:
            publish(folder, store, manifest | {"finished": False})
