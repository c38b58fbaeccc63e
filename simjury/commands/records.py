"""Results that are one JSON record, and are saved with a report beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from simjury.display.document import Document, Picture, Shown
from simjury.store.folders import FORMAT_VERSION, choose_folder, occupied, read_record, write_record


@dataclass(repr=False)
class Recorded(Shown):
    record: dict[str, Any]
    folder: Path | None = None
    """Where it is saved, once it is."""

    kind: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints, and what is saved."""
        return {"format_version": FORMAT_VERSION} | self.record

    def report_document(self) -> Document:
        return self.document()

    def figure(self) -> Any:
        """Its report's first figure, as a matplotlib Figure."""
        return self.report_document().parts(Picture)[0].draw()

    def save(self, out: str | Path | None = None, formats: Sequence[str] = ("png",)) -> Self:
        """Write it and its report to `out`, or under results/. No other result is replaced."""
        from simjury.display import page

        def conflict(folder: Path) -> str | None:
            if not (folder / f"{self.kind}.json").is_file():
                return occupied(folder)
            same = self.load(folder).to_dict() == self.to_dict()
            return None if same else f"it holds another {self.kind}"

        name = "-".join(filter(None, [self.kind, page.file_name(self.record.get("data", ""))]))
        self.folder = choose_folder(out, name, conflict)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_record(self.folder / f"{self.kind}.json", self.record)
        page.write(self.report_document(), self.folder, formats)
        return self

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        return cls(read_record(Path(folder) / f"{cls.kind}.json"), Path(folder))
