"""An experiment's manifest, and the folder that it may be run in."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from simjury.core.estimands import defined_among, truth
from simjury.experiment.preparation import Experiment, Scenario
from simjury.scoring.crowd_scores import ORIGIN, SCORES
from simjury.store.folders import MANIFEST, choose_folder, occupied, versions
from simjury.store.manifest import EstimatorRecord, Manifest, ReplicationRule, ScenarioRecord
from simjury.store.snapshot import finished_experiment


def _as_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    return getattr(value, "__name__", type(value).__name__)


def _plain(given: Any) -> Any:
    """Part of a config as JSON would give it back, with each function or object as its name."""
    return json.loads(json.dumps(given, default=_as_json_value))


def _scenario_record(scenario: Scenario, experiment: Experiment) -> ScenarioRecord:
    if not (world := scenario.world):
        return ScenarioRecord(scenario.factors, scenario.content, scenario.skipped)
    names = defined_among(experiment.estimands, world.layout)
    scores = [name for name in experiment.estimands if name in SCORES]
    return ScenarioRecord(
        scenario.factors,
        scenario.content,
        scenario.skipped,
        arms={label: arm.key for label, arm in scenario.arms.items()},
        replications=experiment.config.replications.least,
        truth=(truth(world.joint, names) if names else {}) | dict.fromkeys(scores, ORIGIN),
        dependence=world.dependence(),
    )


def _estimator_record(label: str, experiment: Experiment) -> EstimatorRecord:
    estimator = experiment.estimators[label]
    first_arm = next(each.arms[label] for each in experiment.scenarios if label in each.arms)
    return EstimatorRecord(
        kind=_plain(experiment.config.estimators[label].get("kind", label)),
        options=estimator.given(),
        level=estimator.level,
        assumes=estimator.assumes(estimator.sees(first_arm.world.layout)),
    )


def describe(experiment: Experiment) -> Manifest:
    config = experiment.config
    return Manifest(
        name=experiment.file.name,
        title=config.title or experiment.file.name,
        seed=config.seed,
        config=_plain(experiment.file.table),
        config_text=experiment.file.text,
        versions=versions(),
        core=experiment.core,
        finished=False,
        replications=ReplicationRule(**config.replications.model_dump()),
        reference=config.reference or min(experiment.estimators),
        focus=list(config.focus),
        notes=experiment.notes,
        dims=experiment.grid.dims,
        estimators={label: _estimator_record(label, experiment) for label in experiment.estimators},
        estimands=experiment.estimands,
        scenarios=[_scenario_record(scenario, experiment) for scenario in experiment.scenarios],
    )


def _worlds(manifest: Manifest) -> set[str]:
    return {scenario.world for scenario in manifest.scenarios if scenario.world}


def _conflict(folder: Path, new: Manifest) -> str | None:
    """Why `new` is not the experiment that is here. An experiment may grow in place, not shrink."""
    if not (folder / MANIFEST).is_file():
        return occupied(folder)
    old = Manifest.read(folder / MANIFEST)
    if old.seed != new.seed:
        return "it holds an experiment with another seed"
    if not _worlds(old) <= _worlds(new):
        return "it holds scenarios that this config lacks"
    lost = [label for label in old.estimators if label not in new.estimators]
    lost += [name for name in old.estimands if name not in new.estimands]
    if lost:
        return f"it holds results for {lost[0]!r}, which this config lacks"
    # A count that was asked for and never reached may have been a slip, and binds nobody.
    reached = max(scenario.replications for scenario in old.scenarios)
    if finished_experiment(folder) and reached > new.replications.most:
        return f"it holds more replications, {reached:,}"
    return None


def folder_for(manifest: Manifest, out: str | Path | None) -> Path:
    return choose_folder(out, manifest.name, partial(_conflict, new=manifest))
