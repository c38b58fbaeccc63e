"""A finished or partial experiment, opened from its folder."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path

import pandas as pd

from simjury.core.errors import InputError
from simjury.display.document import Document, Shown
from simjury.display.experiment_report import experiment_document, table_files
from simjury.store.folders import RESULTS
from simjury.store.manifest import Factors, Message
from simjury.store.publishing import earlier_results, has_unfinished_rerun
from simjury.store.scores import Scores
from simjury.store.snapshot import Snapshot


class Results(Shown):
    """A run's results. It goes on showing them, whatever is run in the folder later.

    Args:
        folder: Where the run wrote `results.nc`, which `data` reads lazily.
        computed: How many replications were new, which `run` fills in.
    """

    def __init__(self, folder: str | Path, computed: int = 0) -> None:
        self.folder = Path(folder)
        self.computed = computed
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
        rows = [vars(message) for message in self._scores.about.messages]
        return pd.DataFrame(rows, columns=[field.name for field in fields(Message)])

    @property
    def totals(self) -> pd.DataFrame:
        """Each estimator's seconds, and its replications planned, run, failed and flagged."""
        totals = {label: own.flat() for label, own in self._scores.about.totals.items()}
        return pd.DataFrame(totals).T.fillna(0)

    @property
    def skipped(self) -> list[tuple[Factors, str]]:
        """Impossible scenarios, with the reason."""
        return list(self._scores.about.skipped)

    def _folder_notes(self) -> Iterator[str]:
        if self.unfinished_rerun:
            yield "A rerun is unfinished. These are the results from before it."
        if self.earlier:
            yield f"The results that were here before are kept in {self.earlier[-1]}."

    def document(self) -> Document:
        document = experiment_document(self._scores, brief=True)
        document.add("In this folder", list(self._folder_notes()))
        return document

    def _remove_tables(self) -> None:
        """An earlier report may have had other tables. The user's own files there stay."""
        own = table_files(self._scores)
        for path in (self.folder / "tables").glob("*"):
            if path.stem in own and path.suffix in (".md", ".tex"):
                path.unlink()

    def write_report(self, formats: Sequence[str] = ("png",)) -> None:
        """Write `report.html` and `tables/`, and `figures/` in `formats`: png, pdf or svg."""
        from simjury.display import page

        if not self._snapshot.is_of(self.folder / RESULTS):
            raise InputError(f"{self.folder} holds other results now; open it again")
        document = experiment_document(self._scores, brief=False)
        self._remove_tables()
        page.write(document, self.folder, formats)
