"""Results that are stored as one JSON file, with a report beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import ValidationError

from simjury.core.errors import InputError
from simjury.core.records import Record
from simjury.display.document import Document, Picture, Shown
from simjury.store.folders import FORMAT_VERSION, choose_folder, occupied, read_record, write_record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Typed = TypeVar("Typed", bound=Record)


@dataclass(repr=False)
class Recorded(Shown):
    """A new result is held just as a stored one is, so both are shown by the same steps."""

    record: dict[str, Any]
    """Its JSON. Code reads it through `_read_as`."""
    folder: Path | None = None
    """Where it is saved, once it is."""

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, and what is saved."""
        return {"format_version": FORMAT_VERSION} | self.record

    def report_document(self) -> Document:
        return self.document()

    def figure(self) -> "Figure":
        """Its report's first figure."""
        return self.report_document().parts(Picture)[0].draw()

    def save(self, out: str | Path | None = None, formats: Sequence[str] = ("png",)) -> Self:
        """Write it and its report to `out`, or under results/. No other result is replaced.

        Where this result is stored already, only the report is written.
        """
        from simjury.display import page

        document = self.report_document()
        self.folder = choose_folder(out, self._default_name(), self._conflict)
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self._file_in(self.folder).is_file():
            write_record(self._file_in(self.folder), self.record)
        page.write(document, self.folder, formats)
        return self

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls(read_record(cls._file_in(Path(folder))), Path(folder))

    @classmethod
    def _file_in(cls, folder: Path) -> Path:
        return folder / f"{cls.kind}.json"

    def _read_as(self, typed: type[Typed]) -> Typed:
        try:
            return typed.from_json(self.record)
        except ValidationError as error:
            file = self._file_in(self.folder or Path())
            raise InputError(f"{file} is damaged, or is not simjury's") from error

    def _default_name(self) -> str:
        return self.kind

    def _conflict(self, folder: Path) -> str | None:
        """Why it cannot be saved in this folder, if it cannot."""
        if not self._file_in(folder).is_file():
            return occupied(folder)
        if self.load(folder).to_dict() != self.to_dict():
            return f"it holds another {self.kind}"
        return None
