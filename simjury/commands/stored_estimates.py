"""What `estimate --out` keeps."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.display.comparison_report import comparison_document
from simjury.display.document import Document, Shown
from simjury.display.estimate_report import estimate_document
from simjury.display.file_names import file_name
from simjury.estimation.records import ComparisonRecord, EstimationRecord
from simjury.store.folders import versions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class StoredEstimates(Recorded):
    kind = "estimates"

    def _document(self, in_full: bool) -> Document:
        try:
            if "models" in self.record:
                return comparison_document(ComparisonRecord.from_dict(self.record))
            return estimate_document(EstimationRecord.from_dict(self.record), in_full)
        except (KeyError, TypeError, AttributeError) as error:
            file = self._file_in(self.folder or Path())
            raise InputError(f"{file} is damaged, or is not simjury's") from error

    def document(self) -> Document:
        return self._document(in_full=False)

    def report_document(self) -> Document:
        return self._document(in_full=True)

    def _default_name(self) -> str:
        return "-".join(filter(None, [self.kind, file_name(self.record.get("data", ""))]))


class Savable(Shown):
    """A result of `estimate`."""

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def _stored(self) -> StoredEstimates:
        return StoredEstimates(self.to_dict() | {"versions": versions()})

    def save(self, out: str | Path | None = None) -> StoredEstimates:
        """Write it and its report to `out`, or under results/. No other result is replaced."""
        return self._stored().save(out)

    def figure(self) -> "Figure":
        """The intervals and bounds."""
        return self._stored().figure()
