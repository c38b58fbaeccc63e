"""From a generator's table to scenarios: a full grid, a list, or a random sample."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simjury.core.errors import InputError
from simjury.core.estimates import FIELDS, RANGE_FIELDS
from simjury.scoring.measures import Measure
from simjury.store.blocks import CODES
from simjury.store.manifest import Factors, Level

MAX_SCENARIOS = 100_000
_RESERVED = {
    *("scenario", "estimator", "estimand", "replicate", "measure", "place"),
    *("truth", "replications", *FIELDS, *RANGE_FIELDS, *CODES, *Measure._fields),
}
"""Results use these names, so a factor cannot."""
Path = tuple[str, ...]
"""The keys that lead to an option in nested tables."""
Point = dict[Path, Any]
"""A generator's options, without their nesting."""


@dataclass(frozen=True)
class Grid:
    """`dims` are the result's dimensions. Each combination of levels is a scenario, in C order."""

    dims: dict[str, list[Level]]
    options: list[dict[str, Any]]
    """Each scenario's generator table."""
    factors: list[Factors]


def _is_range(value: Any) -> bool:
    return isinstance(value, Mapping) and list(value) in (["uniform"], ["log_uniform"])


def _flatten(table: Mapping[str, Any], prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and not _is_range(value):
            yield from _flatten(value, (*prefix, key))
        elif isinstance(value, np.ndarray | np.generic):
            yield (*prefix, key), value.tolist()
        else:
            yield (*prefix, key), value


def _nest(flat: Mapping[Path, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for path, value in flat.items():
        table = nested
        for key in path[:-1]:
            table = table.setdefault(key, {})
        table[path[-1]] = value
    return nested


def _name(path: Path) -> str:
    name = ".".join(path).replace("/", "_")
    return f"generator.{name}" if name in _RESERVED else name


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, default=lambda function: function.__name__)


def _labels(values: Sequence[Any]) -> list[Level]:
    """Levels as coordinates: numbers if all are, and otherwise text."""
    return list(values) if all(map(_is_number, values)) else list(map(_as_text, values))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def _varying(table: Point) -> dict[Path, list[Any]]:
    return {path: list(value) for path, value in table.items() if _is_list(value)}


def _refuse_past_limit(tables: list[Point], samples: int | None) -> None:
    count = sum(samples or math.prod(map(len, _varying(table).values())) for table in tables)
    if count > MAX_SCENARIOS:
        raise InputError(f"the experiment has {count:,} scenarios; the limit is {MAX_SCENARIOS:,}")


def _expand(table: Point) -> list[Point]:
    """Every combination of the table's lists."""
    lists = _varying(table)
    ranges = [path for path, value in table.items() if _is_range(value)]
    faults = [f"{_name(path)} is a range, which needs `samples`" for path in ranges]
    for path, levels in lists.items():
        if not levels or len(set(_labels(levels))) < len(levels):
            faults.append(f"{_name(path)} must list at least one value, and none twice")
    if faults:
        raise InputError("\n".join(faults))
    combinations = itertools.product(*lists.values())
    return [table | dict(zip(lists, levels, strict=True)) for levels in combinations]


def _are_sound_ends(kind: str, ends: Any) -> bool:
    if not (isinstance(ends, list) and len(ends) == 2 and all(map(_is_number, ends))):
        return False
    low, high = ends
    return low <= high and (kind == "uniform" or low > 0)


def _draw(path: Path, value: Any, random: np.random.Generator) -> Any:
    """One of a list, a number in a range, or else the value itself."""
    if _is_list(value) and value:
        return value[random.integers(len(value))]
    if not _is_range(value):
        return value
    ((kind, ends),) = value.items()
    if not _are_sound_ends(kind, ends):
        raise InputError(f"{_name(path)}: {kind} takes [low, high], above zero for log_uniform")
    drawn = random.uniform(*ends) if kind == "uniform" else math.exp(random.uniform(*np.log(ends)))
    is_count = all(isinstance(end, int) for end in ends) and ends[1] > 1  # [0, 1] is a share
    return round(drawn) if is_count else float(f"{drawn:.4g}")


def _numbered_where_needed(titles: list[str]) -> list[str]:
    """A title that is empty or shared gets a serial number."""
    times = Counter(titles)
    so_far: Counter[str] = Counter()
    labels = []
    for title in titles:
        so_far[title] += 1
        stands_alone = title and times[title] == 1
        labels.append(title if stands_alone else f"{title} {so_far[title]}".strip())
    return labels


def _differing(points: list[Point]) -> Iterator[tuple[str, list[Level]]]:
    """Each option that differs between the points, with its level in each; blank if not set."""
    for path in dict.fromkeys(path for point in points for path in point):
        values = [point.get(path, math.nan) for point in points]
        if len(set(map(repr, values))) > 1:
            levels = _labels(values)
            for number, point in enumerate(points):
                if path not in point and isinstance(levels[number], str):
                    levels[number] = ""
            yield _name(path), levels


def _listed(points: list[Point], details: list[list[str]]) -> Grid:
    """One dimension, in which a point is labelled with its name and details."""
    names = [str(point.pop(("name",), "")) for point in points]
    parts = ([name, *own] if name else own for name, own in zip(names, details, strict=True))
    labels = _numbered_where_needed([", ".join(own) for own in parts])
    columns: dict[str, list[Level]] = {"scenario": list(labels)}
    if any(names) and names != labels:
        columns["name"] = list(names)
    columns.update(_differing(points))
    factors = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return Grid({"scenario": columns["scenario"]}, list(map(_nest, points)), factors)


def _sampled(tables: list[Point], samples: int, seed: int) -> Grid:
    points = []
    for number, table in enumerate(tables):
        for sample in range(samples):
            # Random numbers of its own, so that asking for more samples keeps the earlier ones.
            random = np.random.default_rng([seed, number, sample])
            points.append({path: _draw(path, table[path], random) for path in sorted(table)})
    return _listed(points, [[]] * len(points))


def _each_expanded(tables: list[Point]) -> Grid:
    points = []
    details = []
    for table in tables:
        varying = _varying(table)
        for point in _expand(table):
            points.append(point)
            details.append([f"{_name(path)} = {_labels([point[path]])[0]}" for path in varying])
    return _listed(points, details)


def _crossed(table: Point) -> Grid:
    points = _expand(table)
    dims = {_name(path): _labels(levels) for path, levels in _varying(table).items()}
    factors = [dict(zip(dims, levels, strict=True)) for levels in itertools.product(*dims.values())]
    return Grid(dims, list(map(_nest, points)), factors)


def build_grid(
    generator: Mapping[str, Any],
    scenarios: Sequence[Mapping[str, Any]],
    samples: int | None,
    seed: int,
) -> Grid:
    """Each of `scenarios` overrides options of `generator`. `samples` draws that many from each."""
    tables = [dict(_flatten({**generator, **scenario})) for scenario in scenarios or [{}]]
    _refuse_past_limit(tables, samples)
    if samples:
        return _sampled(tables, samples, seed)
    if scenarios:
        return _each_expanded(tables)
    return _crossed(tables[0])
