"""`report`: rebuild what is shown from what is stored."""

from collections.abc import Sequence
from pathlib import Path

from simjury.commands.plan import Plan
from simjury.commands.reproduce import Reproduction
from simjury.commands.results import Results
from simjury.commands.stored_estimates import StoredEstimates
from simjury.commands.validate import Validation
from simjury.core.errors import InputError, suggest
from simjury.display.page import FORMATS
from simjury.experiment.execute import summarise


def report(
    folder: str | Path, formats: Sequence[str] = FORMATS
) -> Results | StoredEstimates | Validation | Plan | Reproduction:
    """Rebuild a folder's figures and report, and return the result that it holds.

    Args:
        folder: Written by `run`, `estimate`, `validate`, `plan` or `reproduce`. An unfinished
            run is summarised as far as it got.
        formats: Of the figures' files, from png, pdf and svg.
    """
    for suffix in set(formats) - set(FORMATS):
        raise InputError(f"there is no figure format {suffix!r}; {suggest(suffix, FORMATS)}")
    for kind in StoredEstimates, Validation, Plan, Reproduction:
        if (Path(folder) / f"{kind.kind}.json").is_file():
            return kind.load(folder).save(folder, formats)
    summarise(Path(folder))
    results = Results(folder)
    results.write_report(formats)
    return results
