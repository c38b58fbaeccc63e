"""A finished or partial experiment, opened from its folder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.core.errors import InputError
from simjury.display.document import Document, Shown
from simjury.display.experiment_report import experiment_document
from simjury.store.folders import RESULTS
from simjury.store.publishing import earlier_results, has_unfinished_rerun
from simjury.store.scores import Scores
from simjury.store.snapshot import Snapshot


class Results(Shown):
    """`data` is `results.nc`, read lazily. `computed` counts the replications that were new.

    It goes on showing the results that it opened, whatever is run in the folder later.
    """

    def __init__(self, folder: str | Path, computed: int = 0) -> None:
        self.folder, self.computed = Path(folder), computed
        if not (path := self.folder / RESULTS).is_file():
            raise InputError(f"{self.folder} holds no results")
        self._snapshot = Snapshot(path)
        self.data = self._snapshot.dataset()
        self._scores = Scores(self.data)
        self.earlier = earlier_results(self.folder)
        """The folders that keep the results which these replaced, oldest first."""
        self.unfinished_rerun = has_unfinished_rerun(self.folder)
        """Whether a later run was started in the folder, and has yet to replace these results."""

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The rows of `summary.csv`, at full precision."""
        return self._scores.frame().drop(columns="place")

    @property
    def messages(self) -> pd.DataFrame:
        """Failures and warnings, grouped and counted, each with where it was first seen."""
        columns = ["estimator", "kind", "message", "count", "scenario", "replicate"]
        return pd.DataFrame(self._scores.about["messages"], columns=columns)

    @property
    def totals(self) -> pd.DataFrame:
        """Each estimator's seconds, and its replications planned, run, failed and flagged."""
        return pd.DataFrame(self._scores.about["totals"]).T.fillna(0)

    @property
    def skipped(self) -> list[tuple[dict[str, Any], str]]:
        """Impossible scenarios, with the reason."""
        return [tuple(pair) for pair in self._scores.about["skipped"]]

    def _folder_notes(self) -> Iterator[str]:
        if self.unfinished_rerun:
            yield "A rerun is unfinished. These are the results from before it."
        if self.earlier:
            yield f"The results that were here before are kept in {self.earlier[-1]}."

    def document(self) -> Document:
        document = experiment_document(self._scores, brief=True)
        document.add("In this folder", list(self._folder_notes()))
        return document

    def write_report(self, formats: Sequence[str] = ("png",)) -> None:
        from simjury.display import page

        if not self._snapshot.is_of(self.folder / RESULTS):
            raise InputError(f"{self.folder} holds other results now; open it again")
        page.write(experiment_document(self._scores, brief=False), self.folder, formats)
