"""Run an experiment into a folder, resuming whatever is there; or only size it up."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from simjury.core.errors import InputError
from simjury.experiment.describing import describe, folder_for
from simjury.experiment.preparation import Experiment
from simjury.experiment.runner import Piece, Runner
from simjury.simulation.progress import progress_bar
from simjury.simulation.workers import Workers
from simjury.store.block_store import Store
from simjury.store.folders import MANIFEST, RERUN, RESULTS, SUMMARY, locked
from simjury.store.manifest import Manifest
from simjury.store.publishing import finish_publishing, publish
from simjury.store.snapshot import finished_experiment

# Bytes on disk. An estimate is five doubles in a block, and four in `results.nc`.
_ESTIMATE_IN_A_BLOCK = 40
_ESTIMATE_IN_RESULTS = 32
_CODES_IN_A_BLOCK = 3
_SMALLEST_FILE = 4096
_MEASURES_OF_AN_ESTIMAND = 2500


@dataclass(frozen=True)
class Needs:
    """What is left to do, if every scenario takes the most replications allowed."""

    folder: Path
    replications: int
    seconds: float
    bytes: int


def _most_lacking(runner: Runner) -> list[Piece]:
    experiment = runner.experiment
    return runner.lacking([experiment.config.replications.most] * len(experiment.scenarios))


def _bytes_needed(experiment: Experiment, pieces: list[Piece]) -> int:
    """For the blocks still to come and a new results file."""
    blocks = sum(
        _SMALLEST_FILE
        + piece.size * (_ESTIMATE_IN_A_BLOCK * len(piece.arm.names) + _CODES_IN_A_BLOCK)
        for piece in pieces
    )
    arms = sum(len(scenario.arms) for scenario in experiment.scenarios)
    each = _ESTIMATE_IN_RESULTS * experiment.config.replications.most + _MEASURES_OF_AN_ESTIMAND
    return blocks + arms * len(experiment.estimands) * each


def _reusable(folder: Path, manifest: Manifest, force: bool) -> Store:
    """The blocks that a new run does not have to compute."""
    return Store(folder, set() if force else manifest.arm_keys, retry=True)


def size_up(experiment: Experiment, out: str | Path | None, workers: Workers, force: bool) -> Needs:
    manifest = describe(experiment)
    folder = folder_for(manifest, out)
    store = _reusable(folder, manifest, force)
    runner = Runner(experiment, store, workers, lambda done, total: None)
    pieces = _most_lacking(runner)
    runner.time_estimators(pieces)
    return Needs(
        folder,
        replications=sum(piece.size for piece in pieces),
        seconds=sum(map(runner.pace.seconds, pieces)) / workers.count,
        bytes=_bytes_needed(experiment, pieces),
    )


def _check_room(folder: Path, runner: Runner) -> None:
    needed = _bytes_needed(runner.experiment, _most_lacking(runner))
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"this run needs {needed / 1e9:,.1f} GB and {folder} has {free / 1e9:,.1f} GB "
            "free; ask for fewer replications or estimands, or choose another disk with --out"
        )


def _recorded_keys(folder: Path) -> set[str]:
    """The arms of the results that are in a folder, and of any run that was interrupted there."""
    paths = [folder / name for name in (MANIFEST, RERUN) if (folder / name).is_file()]
    return {key for path in paths for key in Manifest.read(path).arm_keys}


def _compute(runner: Runner, manifest: Manifest, path: Path) -> Manifest:
    """Run until no scenario needs more replications, recording at `path` what is aimed for."""
    scenarios = list(manifest.scenarios)
    unsettled = list(range(len(scenarios)))
    while unsettled:
        replace(manifest, scenarios=scenarios).write(path)
        runner.complete([scenario.replications for scenario in scenarios])
        wanted = {number: runner.next_count(scenarios[number]) for number in unsettled}
        unsettled = [number for number in wanted if wanted[number] > scenarios[number].replications]
        for number in unsettled:
            scenarios[number] = replace(scenarios[number], replications=wanted[number])
    return replace(manifest, scenarios=scenarios, finished=True)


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
        store.prune(spared_keys=_recorded_keys(folder) - manifest.arm_keys)
        is_rerun = (folder / RESULTS).exists() or (folder / RERUN).exists()
        finished = _compute(runner, manifest, folder / (RERUN if is_rerun else MANIFEST))
        publish(folder, store, finished)
        store.prune()
    return folder, runner.computed


def _is_whole(store: Store, manifest: Manifest) -> bool:
    return not any(
        any(store.lacking(key, scenario.replications))
        for scenario in manifest.scenarios
        for key in scenario.arms.values()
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
        manifest = Manifest.read(folder / (RERUN if has_rerun else MANIFEST))
        store = Store(folder, manifest.arm_keys)
        if _is_whole(store, manifest):
            publish(folder, store, manifest)
        elif not is_finished:
            publish(folder, store, replace(manifest, finished=False))
