"""A finished or partial experiment, opened from its folder."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from simjury.display.document import Document, Shown
from simjury.display.experiment_report import experiment_document
from simjury.errors import InputError
from simjury.study.folders import check_version
from simjury.study.scores import Scores


class Results(Shown):
    """`data` is `results.nc`, read lazily. `computed` counts the replications that were new."""

    def __init__(self, folder: str | Path, computed: int = 0) -> None:
        self.folder, self.computed = Path(folder), computed
        if not (path := self.folder / "results.nc").is_file():
            raise InputError(f"{self.folder} holds no results")
        self.data = xr.open_dataset(path, engine="h5netcdf", decode_timedelta=False)
        check_version(self.data.attrs["format_version"], path)
        self._scores = Scores(self.data)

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

    def document(self) -> Document:
        return experiment_document(self._scores, brief=True)

    def write_report(self, formats: Sequence[str] = ("png",)) -> None:
        from simjury.display import page

        page.write(experiment_document(self._scores, brief=False), self.folder, formats)
