"""What a folder records about its experiment: enough to summarise it without running any code."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from simjury.core.estimands import estimands_of, truth
from simjury.experiment.preparation import Experiment, Scenario
from simjury.store.folders import MANIFEST, choose_folder, occupied, read_record, versions
from simjury.store.snapshot import finished_experiment


def _scenario(scenario: Scenario, experiment: Experiment) -> dict[str, Any]:
    record = {"factors": scenario.factors, "world": scenario.content, "skipped": scenario.skipped}
    record |= {"cells": {label: cell.key for label, cell in scenario.cells.items()}}
    if not (world := scenario.world):
        return record | {"replications": 0, "truth": {}, "dependence": {}}
    names = [name for name in experiment.estimands if name in estimands_of(world.layout)]
    return record | {
        "replications": experiment.config.replications.least,
        "truth": truth(world.joint, names) if names else {},
        "dependence": world.dependence(),
    }


def describe(experiment: Experiment) -> dict[str, Any]:
    config, estimators = experiment.config, {}
    for label, estimator in experiment.estimators.items():
        world = next(s.cells[label].world for s in experiment.scenarios if label in s.cells)
        estimators[label] = {
            "kind": config.estimators[label].get("kind", label),
            "options": estimator.given(),
            "level": estimator.level,
            "assumes": estimator.assumes(estimator.sees(world.layout)),
        }
    manifest = {
        "name": experiment.file.name,
        "title": config.title or experiment.file.name,
        "seed": config.seed,
        "config": experiment.file.table,
        "config_text": experiment.file.text,
        "versions": versions(),
        "core": experiment.core,
        "finished": False,
        "replications": config.replications.model_dump(),
        "reference": config.reference or min(estimators),
        "focus": config.focus,
        "notes": experiment.notes,
        "dims": experiment.grid.dims,
        "estimators": estimators,
        "estimands": experiment.estimands,
    }
    plain = json.loads(json.dumps(manifest, default=_as_text))
    return plain | {"scenarios": [_scenario(s, experiment) for s in experiment.scenarios]}


def cell_keys(manifest: dict[str, Any]) -> set[str]:
    return {key for scenario in manifest["scenarios"] for key in scenario["cells"].values()}


def _as_text(value: Any) -> Any:
    if hasattr(value, "tolist") or isinstance(value, range):
        return value.tolist() if hasattr(value, "tolist") else list(value)
    return getattr(value, "__name__", type(value).__name__)


def _conflict(folder: Path, new: dict[str, Any]) -> str | None:
    """Why `new` is not the experiment that is here. An experiment may grow in place, not shrink."""
    if not (folder / MANIFEST).is_file():
        return occupied(folder)
    old = read_record(folder / MANIFEST)
    if old["seed"] != new["seed"]:
        return "it holds an experiment with another seed"
    if not {s["world"] for s in old["scenarios"]} - {""} <= {s["world"] for s in new["scenarios"]}:
        return "it holds scenarios that this config lacks"
    for part in "estimators", "estimands":
        if lost := [name for name in old[part] if name not in new[part]]:
            return f"it holds results for {lost[0]!r}, which this config lacks"
    # A count that was asked for and never reached may have been a slip, and binds nobody.
    finished = finished_experiment(folder)
    if finished and finished["replications"]["most"] > new["replications"]["most"]:
        return f"it holds more replications, {finished['replications']['most']:,}"
    return None


def folder_for(manifest: dict[str, Any], out: str | Path | None) -> Path:
    return choose_folder(out, manifest["name"], partial(_conflict, new=manifest))
