"""`run`, and `replay` for one of its replications."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict, Unpack, overload

import numpy as np
import pandas as pd

from simjury.commands.results import Results
from simjury.core.errors import InputError, suggest
from simjury.core.estimates import FIELDS, RANGE_FIELDS
from simjury.core.tables import Counts
from simjury.display.document import Document, Shown, Table
from simjury.experiment.config import ConfigSource
from simjury.experiment.crowd_replications import estimands_asked
from simjury.experiment.execute import Needs, execute, size_up
from simjury.experiment.preparation import Experiment, prepare
from simjury.simulation.draws import draw
from simjury.simulation.workers import Workers
from simjury.store.manifest import Level

_LISTED_SCENARIOS = 50
_LISTED_FACTORS = 8


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


@dataclass(frozen=True, repr=False)
class DryRun(Shown):
    experiment: Experiment
    needs: Needs
    workers: int

    def _scenario_table(self) -> Table:
        scenarios = self.experiment.scenarios
        factors = list(scenarios[0].factors)[:_LISTED_FACTORS]
        rows = [
            [*(str(each.factors[name]) for name in factors), each.skipped or "run"]
            for each in scenarios[:_LISTED_SCENARIOS]
        ]
        caption = f"The first {len(rows)}." if len(rows) < len(scenarios) else ""
        return Table("scenarios", [*factors, "plan"], rows, caption)

    def document(self) -> Document:
        scenarios = self.experiment.scenarios
        possible = sum(not scenario.skipped for scenario in scenarios)
        needs = self.needs
        document = Document(f"Dry run of {self.experiment.file.name}")
        document.add(
            "",
            f"{possible:,} of {len(scenarios):,} scenarios are possible. At most "
            f"{needs.replications:,} fits are left to do: about {_duration(needs.seconds)} on "
            f"{self.workers} worker(s), and {needs.bytes / 1e6:,.0f} MB in {needs.folder}.",
            self.experiment.notes,
        )
        document.add("Scenarios", self._scenario_table())
        return document


class _RunOptions(TypedDict, total=False):
    jobs: int | None
    replications: int | None
    scheduler: str | None
    force: bool
    report: bool
    progress: bool


@overload
def run(
    config: ConfigSource,
    out: str | Path | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Unpack[_RunOptions],
) -> Results: ...
@overload
def run(
    config: ConfigSource,
    out: str | Path | None = None,
    *,
    dry_run: Literal[True],
    **options: Unpack[_RunOptions],
) -> DryRun: ...
@overload
def run(
    config: ConfigSource,
    out: str | Path | None = None,
    *,
    dry_run: bool,
    **options: Unpack[_RunOptions],
) -> Results | DryRun: ...
def run(
    config: ConfigSource,
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    replications: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    report: bool = True,
    progress: bool = True,
) -> Results | DryRun:
    """Run an experiment, or what is left of it, and return its `Results`.

    Args:
        config: A TOML file, a bundled name, or a dict in which a `kind` may be a function.
        out: The results folder; by default one under results/ that is named after the config.
        jobs: Worker processes; by default one for each core.
        replications: Of each scenario, in place of the config's.
        scheduler: The address of a Dask scheduler to compute on.
        force: Reuse no stored replication.
        dry_run: Write nothing, and return a `DryRun` that says what the run would need.
        report: Write the report, with its figures and tables.
        progress: Show a progress bar, in a terminal or a notebook.
    """
    workers = Workers(jobs, scheduler)
    experiment = prepare(config, replications)
    if dry_run:
        return DryRun(experiment, size_up(experiment, out, workers, force), workers.count)
    folder, computed = execute(experiment, out, workers, progress, force)
    results = Results(folder, computed)
    if report:
        results.write_report()
    return results


@dataclass(frozen=True)
class Replay:
    counts: Counts
    estimates: pd.DataFrame | None
    """A row for each estimand, with its estimate, s.e., interval and range. None if it raised."""
    failure: str | None
    exception: Exception | None
    """With its traceback, for a debugger."""

    @property
    def table(self) -> pd.DataFrame:
        return self.counts.frame()


def replay(config: ConfigSource, estimator: str, replicate: int, **factors: Level) -> Replay:
    """One replication again, in this process and with no time limit.

    Args:
        config: As for `run`.
        estimator: Its label in the config.
        replicate: The replication's number, from 0.
        factors: Levels that pick one scenario.
    """
    scenarios = prepare(config).scenarios
    chosen = [each for each in scenarios if each.world and factors.items() <= each.factors.items()]
    if len(chosen) != 1 or replicate < 0:
        raise InputError(
            f"{factors} picks {len(chosen)} scenarios; give a replicate from 0, and factors that "
            f"pick one, such as {scenarios[0].factors}"
        )
    arms = chosen[0].arms
    if estimator not in arms:
        raise InputError(f"there is no estimator {estimator!r} here; {suggest(estimator, arms)}")
    arm = arms[estimator]
    counts = draw(arm.world, arm.seed, arm.stream, replicate, replicate + 1)
    names = estimands_asked(arm) if arm.world.layout.is_crowd else arm.names
    try:
        result = arm.estimator.estimate(counts, names)
    except Exception as error:
        return Replay(counts, None, str(error), error)
    values = np.concatenate([result.values, result.ranges_on(result.names)])
    estimates = pd.DataFrame(values[:, 0].T, result.names, [*FIELDS, *RANGE_FIELDS])
    return Replay(counts, estimates, result.failures.get(0), None)
