"""Real data whose truth is known, as a world."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import RecordedCrowd
from simjury.core.errors import InputError
from simjury.core.recorded import Recorded
from simjury.core.tables import MISSING
from simjury.plugins.generator import Generator
from simjury.reading.options import DataOptions
from simjury.reading.reader import read


class _Population(NamedTuple):
    cases: Recorded | RecordedCrowd
    reading: list[str]


def _with_raters_of(crowd: Crowd) -> Crowd:
    """Only those who rated any of its cases."""
    layout, workloads = crowd.layout, crowd.workloads
    if not (busy := [axis for axis in layout.raters if workloads[axis]]):
        raise InputError("no case of known truth has a rating")
    return crowd.with_only(layout.select([*busy, *layout.groups]))


@lru_cache(maxsize=16)
def _population(data: str, _saved: int, options: DataOptions) -> _Population:
    """`_saved` is when the file last changed, so that an edited one is read again."""
    if not options.truth:
        raise InputError("read.truth must name the column that holds each case's truth")
    ratings = read(data, **options.given())
    everything = ratings.counts
    known = everything.keep(everything.truth != MISSING)
    if not len(known.truth):
        raise InputError(f"no case in {data} has a truth")

    reading = list(ratings.notes)
    if lacking := round(everything.n[0] - known.n[0]):
        reading.append(f"{lacking:,} cases have no truth, and are left out of the world.")
    if everything.clusters is not None:
        reading.append("Cases are drawn singly, whatever their cluster in the file.")
    if isinstance(known, Crowd):
        crowd = _with_raters_of(known)
        if idle := len(known.layout.raters) - len(crowd.layout.raters):
            reading.append(f"{idle:,} raters rated no case that has a truth, and are left out.")
        return _Population(RecordedCrowd(crowd), reading)
    for axis in known.layout.raters:
        if (known.patterns[:, axis] == MISSING).all():
            raise InputError(f"the rater {known.layout[axis].name!r} rated no case of known truth")
    return _Population(Recorded.of(known.layout, known.patterns, known.values[0]), reading)


class Empirical(Generator):
    """Cases drawn with replacement from real data whose truth is known, gaps and all."""

    data: str = Field(description="A file or a bundled data set.")
    read: DataOptions = Field(DataOptions(), description="Its data options, with `truth`.")

    def joint(self) -> Recorded | RecordedCrowd:
        cases = self._population().cases
        if cases.layout.is_crowd:
            self.refuse("a real crowd, whose cases keep their own raters", "raters_per_case")
        return cases

    def notes(self) -> list[str]:
        return [f"{Path(self.data).name}: {' '.join(self._population().reading)}"]

    def _population(self) -> _Population:
        saved = Path(self.data).stat().st_mtime_ns if Path(self.data).is_file() else 0
        return _population(self.data, saved, self.read)
