"""From a folder's blocks, finished or not, to `results.nc` and `summary.csv`."""

import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from simjury.core.estimates import FLAG_NAMES, Flag
from simjury.core.spreadsheets import csv_line
from simjury.core.tables import Array
from simjury.scoring.decomposition import LIMITS, with_parts
from simjury.scoring.measures import SUMS, measures
from simjury.store.block_store import Store
from simjury.store.blocks import EXACT_WEIGHT, FAILED, NOT_RUN, message_group
from simjury.store.folders import RESULTS, SUMMARY
from simjury.store.netcdf import ResultsFile
from simjury.store.stored_cell import StoredCell

_DEPENDENCE = ("delta", "gamma", "omega", "sigma_ab", "odds_ratio")
_FLAG_BITS = (np.arange(256)[:, None] & np.array(list(Flag))) > 0


class _Log:
    """Each estimator's time, counts, flags and grouped messages."""

    def __init__(self) -> None:
        self.totals: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(int))
        self.messages: dict[tuple[str, ...], dict[str, Any]] = {}

    def add_messages(self, label: str, scenario: int, cell: StoredCell) -> None:
        for header in cell.headers:
            self.totals[label]["seconds"] += header["seconds"]
            for kind, text, count, first in header["messages"]:
                if first is None or first < cell.count:
                    fresh = {"estimator": label, "kind": kind, "message": text, "count": 0}
                    fresh |= {"scenario": scenario, "replicate": first}
                    key = label, kind, message_group(text) if len(self.messages) < 10_000 else ""
                    self.messages.setdefault(key, fresh)["count"] += count

    def add_counts(self, label: str, flags: Array, status: Array) -> None:
        totals = self.totals[label]
        totals["planned"] += len(status)
        totals["run"] += np.count_nonzero(status < NOT_RUN)
        totals["failed"] += np.count_nonzero(status == FAILED)
        if flags.any():
            raised = np.bincount(flags, minlength=256) @ _FLAG_BITS
            for name, count in zip(FLAG_NAMES, raised, strict=True):
                totals[name] += count

    def as_json(self, manifest: dict[str, Any]) -> str:
        kept = {key: value for key, value in manifest.items() if key != "scenarios"}
        skipped = [[s["factors"], s["skipped"]] for s in manifest["scenarios"] if s["skipped"]]
        messages = sorted(self.messages.values(), key=lambda message: -message["count"])
        for message in messages:
            message["scenario"] = manifest["scenarios"][message["scenario"]]["factors"]
        more = {"totals": self.totals, "messages": messages, "skipped": skipped}
        more["worlds"] = [scenario["world"] for scenario in manifest["scenarios"]]
        return json.dumps(kept | more, default=int)


def _cells(store: Store, scenario: dict[str, Any], chunk: int = 1) -> dict[str, StoredCell]:
    return {
        label: StoredCell(store, key, scenario["replications"], chunk)
        for label, key in scenario["cells"].items()
    }


def _scored(sums: Array, limits: Array, truth: Array) -> tuple[list[str], Array]:
    """The measures' names, and (value, mcse, n_used) by estimator, estimand and measure."""
    found = with_parts(measures(sums), limits, truth)
    table = np.moveaxis(np.array(list(found.values())), 0, -1)
    exact = sums[SUMS.index("run")] >= EXACT_WEIGHT
    table[0][exact], table[1][exact], table[2][exact] = table[0][exact].round(12) + 0, 0, np.inf
    table[1][np.isnan(table[0])] = np.nan
    return list(found), table


def _write_summary(
    path: Path, manifest: dict[str, Any], estimands: list[str], names: list[str], table: Array
) -> None:
    labels = [
        csv_line([estimator, estimand, name])
        for estimator in manifest["estimators"]
        for estimand in estimands
        for name in names
    ]
    heading = [*manifest["scenarios"][0]["factors"], "estimator", "estimand", "measure"]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_line([*heading, "value", "mcse", "n_used"]) + "\n")
        for scenario, own in zip(manifest["scenarios"], table.swapaxes(0, 1), strict=True):
            lead = csv_line([*scenario["factors"].values(), ""]) if scenario["factors"] else ""
            rows = np.flatnonzero(~np.isnan(own[0]))
            figures = own.reshape(3, -1)[:, rows].T.tolist()
            for row, (value, mcse, used) in zip(rows.tolist(), figures, strict=True):
                error = "" if mcse != mcse else f"{mcse:.6g}"
                file.write(f"{lead}{labels[row]},{value:.10g},{error},{used:.0f}\n")


def _fill(
    file: ResultsFile, store: Store, manifest: dict[str, Any], truth: Array, log: _Log
) -> tuple[list[str], Array]:
    """Copy every replication into the file, and score it."""
    labels, estimands, scenarios = (
        list(manifest["estimators"]),
        file.estimands,
        manifest["scenarios"],
    )
    slab, tables, names = max(20_000 // (len(labels) * len(estimands)), 1), [], list[str]()
    for first in range(0, len(scenarios), slab):
        shape = len(scenarios[first : first + slab]), len(labels), len(estimands)
        sums, limits = np.zeros((len(SUMS), *shape)), np.full((len(LIMITS), *shape), np.nan)
        for row, scenario in enumerate(scenarios[first : first + slab]):
            cells = _cells(store, scenario, file.chunk)
            for label, cell in cells.items():
                place, columns = labels.index(label), [estimands.index(name) for name in cell.names]
                log.add_messages(label, first + row, cell)
                for start in cell.starts:
                    part = cell.read(start)
                    file.write(first + row, place, cell.names, start, part)
                    log.add_counts(label, part.flags, part.status)
                reference = cells.get(manifest["reference"]) if len(labels) > 1 else None
                if cell.names:
                    sums[:, row, place, columns] = cell.tally(scenario["truth"], reference)
                if "limits" in cell.first:
                    asked = [cell.first["asked"].index(name) for name in cell.names]
                    stored = np.array(cell.first["limits"])[:, asked]
                    limits[: len(stored), row, place, columns] = stored
                cell.release()
        names, table = _scored(sums, limits, truth[first : first + slab, None])
        tables.append(table)
    return names, np.concatenate(tables, axis=1)


def assemble(folder: Path, store: Store, manifest: dict[str, Any]) -> None:
    """Write both files into `folder`, which is new and empty."""
    scenarios, log = manifest["scenarios"], _Log()
    # A plain function may return fewer estimands than it was asked for.
    returned = {
        name for s in scenarios for cell in _cells(store, s).values() for name in cell.names
    }
    estimands = [name for name in manifest["estimands"] if name in returned] or manifest[
        "estimands"
    ]
    truth = np.array([[s["truth"].get(name, np.nan) for name in estimands] for s in scenarios])
    with closing(ResultsFile(folder / RESULTS, manifest, estimands)) as file:
        names, table = _fill(file, store, manifest, truth, log)
        file.add_dimension("measure", names)
        file.add_by_scenario({"truth": truth}, "estimand")
        scores = dict(zip(("value", "mcse", "n_used"), table, strict=True))
        file.add_by_scenario(scores, "estimator", "estimand", "measure")
        facts = {
            f"true_{key}": [s["dependence"].get(key, np.nan) for s in scenarios]
            for key in _DEPENDENCE
        }
        facts["replications"] = [s["replications"] for s in scenarios]
        listed = [name for name in scenarios[0]["factors"] if name not in manifest["dims"]]
        file.add_by_scenario(
            facts | {name: [s["factors"][name] for s in scenarios] for name in listed}
        )
        if listed:
            file.file.attrs["coordinates"] = " ".join(name for name in listed if " " not in name)
        file.file.attrs["experiment"] = log.as_json(
            manifest | {"factors": list(scenarios[0]["factors"])}
        )
    _write_summary(folder / SUMMARY, manifest, estimands, names, table)
