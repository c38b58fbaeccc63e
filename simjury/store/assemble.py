"""From a folder's blocks, finished or not, to `results.nc` and `summary.csv`."""

from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from simjury.core.estimates import FLAG_NAMES, Flag
from simjury.core.tables import Array
from simjury.scoring.crowd_scores import SCORES
from simjury.scoring.decomposition import LIMITS, has_endless_range
from simjury.scoring.measures import SUMS
from simjury.store.block_store import Store
from simjury.store.blocks import FAILED, NOT_RUN, message_group
from simjury.store.folders import RESULTS, SUMMARY
from simjury.store.manifest import About, Factors, Manifest, Message, ScenarioRecord, Totals
from simjury.store.netcdf import ResultsFile
from simjury.store.stored_arm import Replications, StoredArm
from simjury.store.summary import Summary

_DEPENDENCE = ("delta", "gamma", "omega", "sigma_ab", "odds_ratio")
_FLAG_BITS = (np.arange(256)[:, None] & np.array(list(Flag))) > 0
"""For each value of a byte, which flags it raises."""
_MOST_MESSAGES = 10_000
"""Past this many different ones, the rest are counted together by estimator and kind."""
_SCORED_AT_ONCE = 20_000
"""Estimands of arms: enough that NumPy's overhead is small, and few enough to take little room."""


class _Log:
    """Each estimator's time, counts, flags and grouped messages."""

    def __init__(self) -> None:
        self.totals: dict[str, Totals] = defaultdict(Totals)
        self.messages: dict[tuple[str, str, str], Message] = {}

    def add_headers(self, label: str, factors: Factors, arm: StoredArm) -> None:
        for header in arm.headers:
            self.totals[label].seconds += header.seconds
            for kind, text, times, first in header.messages:
                if first is not None and first >= arm.count:
                    continue  # the block goes on past the replications that are wanted
                group = message_group(text) if len(self.messages) < _MOST_MESSAGES else ""
                unseen = Message(label, kind, text, count=0, scenario=factors, replicate=first)
                self.messages.setdefault((label, kind, group), unseen).count += times

    def add_replications(self, label: str, part: Replications) -> None:
        totals = self.totals[label]
        totals.planned += len(part.status)
        totals.run += int(np.count_nonzero(part.status < NOT_RUN))
        totals.failed += int(np.count_nonzero(part.status == FAILED))
        if part.flags.any():
            raised = np.bincount(part.flags, minlength=len(_FLAG_BITS)) @ _FLAG_BITS
            for name, count in zip(FLAG_NAMES, raised.tolist(), strict=True):
                totals.flagged[name] = totals.flagged.get(name, 0) + count


def _survey(store: Store, manifest: Manifest) -> tuple[list[str], bool]:
    """The estimands returned, which may be fewer than were asked; and if there is any range."""
    returned: set[str] = set()
    with_ranges = False
    for scenario in manifest.scenarios:
        for key in scenario.arms.values():
            arm = StoredArm(store, key, scenario.replications, chunk=1)
            returned.update(arm.names)
            with_ranges |= arm.has_ranges
            with_ranges |= any(has_endless_range(h.limits) for h in arm.headers if h.limits)
    estimands = [name for name in manifest.estimands if name in returned]
    return estimands or manifest.estimands, with_ranges


class _Assembly:
    """Copies every replication into the file, and scores it."""

    def __init__(self, file: ResultsFile, store: Store, manifest: Manifest) -> None:
        self.file = file
        self.store = store
        self.manifest = manifest
        self.labels = list(manifest.estimators)
        self.is_score = np.isin(file.estimands, SCORES)
        self.log = _Log()

    def _copy_arm(self, number: int, label: str, arm: StoredArm) -> None:
        self.log.add_headers(label, self.manifest.scenarios[number].factors, arm)
        for start in arm.starts:
            part = arm.read(start)
            self.file.write(number, self.labels.index(label), arm.names, start, part)
            self.log.add_replications(label, part)

    def _add_scenario(self, number: int, sums: Array, limits: Array) -> None:
        """Also fills in its `SUMS` and `LIMITS`, by estimator and estimand."""
        scenario = self.manifest.scenarios[number]
        arms = {
            label: StoredArm(self.store, key, scenario.replications, self.file.chunk)
            for label, key in scenario.arms.items()
        }
        reference = arms.get(self.manifest.reference) if len(self.labels) > 1 else None
        for label, arm in arms.items():
            self._copy_arm(number, label, arm)
            row = self.labels.index(label)
            columns = [self.file.estimands.index(name) for name in arm.names]
            if arm.names:
                sums[:, row, columns] = arm.tally(scenario.truth, reference)
            if (own_limits := arm.limits()) is not None:
                limits[:, row, columns] = own_limits
            arm.release()

    def fill(self, truth: Array, with_ranges: bool) -> Summary:
        """`truth` is (scenarios, estimands)."""
        each_scenario = len(self.labels), len(self.file.estimands)
        step = max(_SCORED_AT_ONCE // (each_scenario[0] * each_scenario[1]), 1)
        parts = []
        for first in range(0, len(truth), step):
            own_truth = truth[first : first + step]
            sums = np.zeros((len(SUMS), len(own_truth), *each_scenario))
            limits = np.full((len(LIMITS), len(own_truth), *each_scenario), np.nan)
            for row in range(len(own_truth)):
                self._add_scenario(first + row, sums[:, row], limits[:, row])
            parts.append(
                Summary.scored(sums, limits, own_truth[:, None], self.is_score, with_ranges)
            )
        return Summary.joined(parts)


def _truth(scenarios: list[ScenarioRecord], estimands: list[str]) -> Array:
    return np.array([[each.truth.get(name, np.nan) for name in estimands] for each in scenarios])


def _add_scenario_facts(file: ResultsFile, manifest: Manifest) -> None:
    scenarios = manifest.scenarios
    for name in _DEPENDENCE:
        values = [each.dependence.get(name, np.nan) for each in scenarios]
        file.add_by_scenario({f"true_{name}": values})
    file.add_by_scenario({"replications": [each.replications for each in scenarios]})

    # Listed scenarios have one dimension, and their factors are coordinates along it.
    listed = [name for name in manifest.factors if name not in manifest.dims]
    file.add_by_scenario({name: [each.factors[name] for each in scenarios] for name in listed})
    if listed:
        file.file.attrs["coordinates"] = " ".join(name for name in listed if " " not in name)


def assemble(folder: Path, store: Store, manifest: Manifest) -> None:
    """Write both files into `folder`, which is new and empty."""
    estimands, with_ranges = _survey(store, manifest)
    truth = _truth(manifest.scenarios, estimands)
    with closing(ResultsFile(folder / RESULTS, manifest, estimands)) as file:
        assembly = _Assembly(file, store, manifest)
        summary = assembly.fill(truth, with_ranges)
        file.add_dimension("measure", summary.measures)
        file.add_by_scenario({"truth": np.where(assembly.is_score, np.nan, truth)}, "estimand")
        file.add_by_scenario(summary.variables(), "estimator", "estimand", "measure")
        _add_scenario_facts(file, manifest)
        about = About.of(manifest, assembly.log.totals, list(assembly.log.messages.values()))
        file.file.attrs["experiment"] = about.to_json()
    summary.write_csv(folder / SUMMARY, manifest, estimands)
