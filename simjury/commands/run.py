"""`run`, and `replay` for one of its replications."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.commands.results import Results
from simjury.core.errors import InputError, suggest
from simjury.core.estimates import FIELDS
from simjury.core.tables import Counts
from simjury.display.document import Document, Shown, Table
from simjury.experiment.config import ConfigSource
from simjury.experiment.execute import Needs, execute, size_up
from simjury.experiment.preparation import Experiment, prepare
from simjury.simulation.draws import draw
from simjury.simulation.workers import Workers


@dataclass(frozen=True, repr=False)
class DryRun(Shown):
    experiment: Experiment
    needs: Needs
    workers: int

    def document(self) -> Document:
        scenarios, needs = self.experiment.scenarios, self.needs
        document = Document(f"Dry run of {self.experiment.file.name}")
        minutes = (
            f"{needs.seconds:.0f} s" if needs.seconds < 120 else f"{needs.seconds / 60:,.0f} min"
        )
        document.add(
            "",
            f"{sum(not s.skipped for s in scenarios):,} of {len(scenarios):,} scenarios are "
            f"possible. At most {needs.replications:,} fits are left to do: about {minutes} on "
            f"{self.workers} worker(s), and {needs.bytes / 1e6:,.0f} MB in {needs.folder}.",
            self.experiment.notes,
        )
        factors = list(scenarios[0].factors)[:8]
        rows = [
            [*(str(s.factors[name]) for name in factors), s.skipped or "run"]
            for s in scenarios[:50]
        ]
        caption = "The first 50." if len(scenarios) > 50 else ""
        document.add("Scenarios", Table("scenarios", [*factors, "plan"], rows, caption))
        return document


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
) -> Any:
    """Run an experiment, or what is left of it, and return its `Results`.

    `config` is a TOML file, a bundled name, or a dict in which a `kind` may be a function.
    With `force`, no stored replication is reused.
    With `dry_run`, nothing is written, and the result says what the run would need.
    """
    workers, experiment = Workers(jobs, scheduler), prepare(config, replications)
    if dry_run:
        return DryRun(experiment, size_up(experiment, out, workers, force), workers.count)
    results = Results(*execute(experiment, out, workers, progress, force))
    if report:
        results.write_report()
    return results


@dataclass(frozen=True)
class Replay:
    counts: Counts
    estimates: pd.DataFrame | None
    failure: str | None
    exception: Exception | None
    """With its traceback, for a debugger."""

    @property
    def table(self) -> pd.DataFrame:
        return self.counts.frame()


def replay(config: ConfigSource, estimator: str, replicate: int, **factors: Any) -> Replay:
    """One replication again, in this process and with no time limit.

    `factors` pick the scenario.
    """
    scenarios = prepare(config).scenarios
    chosen = [s for s in scenarios if s.world and factors.items() <= s.factors.items()]
    if len(chosen) != 1 or replicate < 0:
        raise InputError(
            f"{factors} picks {len(chosen)} scenarios; give a replicate from 0, and factors that "
            f"pick one, such as {scenarios[0].factors}"
        )
    if estimator not in (cells := chosen[0].cells):
        raise InputError(f"there is no estimator {estimator!r} here; {suggest(estimator, cells)}")
    cell = cells[estimator]
    counts = draw(cell.world, cell.seed, cell.stream, replicate, replicate + 1)
    try:
        result = cell.estimator.estimate(counts, cell.names)
    except Exception as error:
        return Replay(counts, None, str(error), error)
    estimates = pd.DataFrame(result.values[:, 0].T, result.names, list(FIELDS))
    return Replay(counts, estimates, result.failures.get(0), None)
