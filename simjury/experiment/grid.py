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

MAX_SCENARIOS = 100_000
_RESERVED = {
    *("estimator", "estimand", "replicate", "measure", "value", "mcse", "n_used", "scenario"),
    *(
        "estimate",
        "se",
        "lower",
        "upper",
        "truth",
        "status",
        "flags",
        "place",
        "choice",
        "replications",
    ),
}
Path = tuple[str, ...]


@dataclass(frozen=True)
class Grid:
    """`dims` are the result's dimensions. There is a point for each of their cells, in C order."""

    dims: dict[str, list[Any]]
    options: list[dict[str, Any]]
    factors: list[dict[str, Any]]
    """Each point's value of whatever varies."""


def _is_range(value: Any) -> bool:
    return isinstance(value, Mapping) and list(value) in (["uniform"], ["log_uniform"])


def _flatten(table: Mapping[str, Any], prefix: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and not _is_range(value):
            yield from _flatten(value, (*prefix, key))
        else:
            yield (
                (*prefix, key),
                value.tolist() if isinstance(value, np.ndarray | np.generic) else value,
            )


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


def _labels(values: Sequence[Any]) -> list[Any]:
    """Levels as coordinates: numbers if all are, and otherwise text."""
    if all(type(value) in (int, float) for value in values):
        return list(values)
    return [
        v if isinstance(v, str) else json.dumps(v, default=lambda f: f.__name__) for v in values
    ]


def _varying(flat: Mapping[Path, Any]) -> dict[Path, list[Any]]:
    return {
        path: list(value) for path, value in flat.items() if isinstance(value, list | tuple | range)
    }


def _refuse_past_limit(count: int) -> None:
    if count > MAX_SCENARIOS:
        raise InputError(f"the experiment has {count:,} scenarios; the limit is {MAX_SCENARIOS:,}")


def _expand(flat: dict[Path, Any]) -> list[dict[Path, Any]]:
    lists = _varying(flat)
    faults = [
        f"{_name(path)} is a range, which needs `samples`"
        for path, v in flat.items()
        if _is_range(v)
    ]
    for path, levels in lists.items():
        if not levels or len(set(_labels(levels))) < len(levels):
            faults.append(f"{_name(path)} must list at least one value, and none twice")
    if faults:
        raise InputError("\n".join(faults))
    _refuse_past_limit(math.prod(map(len, lists.values())))
    return [
        flat | dict(zip(lists, cell, strict=True)) for cell in itertools.product(*lists.values())
    ]


def _draw(path: Path, value: Any, random: np.random.Generator) -> Any:
    if isinstance(value, list | tuple | range) and value:
        return value[random.integers(len(value))]
    if not _is_range(value):
        return value
    ((kind, ends),) = value.items()
    numeric = isinstance(ends, list) and len(ends) == 2 and _labels(ends) == ends
    if (
        not numeric
        or isinstance(ends[0], str)
        or not (kind == "uniform" or ends[0] > 0)
        or ends[0] > ends[1]
    ):
        raise InputError(f"{_name(path)}: {kind} takes [low, high], above zero for log_uniform")
    drawn = random.uniform(*ends) if kind == "uniform" else math.exp(random.uniform(*np.log(ends)))
    return (
        round(drawn)
        if all(isinstance(end, int) for end in ends) and ends[1] > 1
        else float(f"{drawn:.4g}")
    )


def _listed(points: list[dict[Path, Any]], details: list[list[str]]) -> Grid:
    """A point's label is its name and details, with a number if those do not set it apart."""
    names = [str(point.pop(("name",), "")) for point in points]
    titles = [
        ", ".join(filter(None, [name, *own])) for name, own in zip(names, details, strict=True)
    ]
    times, serial = Counter(titles), {title: itertools.count(1) for title in titles}
    labels = [t if t and times[t] == 1 else f"{t} {next(serial[t])}".strip() for t in titles]
    factors: list[dict[str, Any]] = [{"scenario": label} for label in labels]
    if any(names) and names != labels:
        factors = [own | {"name": name} for own, name in zip(factors, names, strict=True)]
    for path in dict.fromkeys(path for point in points for path in point):
        values = [point.get(path, math.nan) for point in points]
        if len(set(map(repr, values))) > 1:
            for own, point, label in zip(factors, points, _labels(values), strict=True):
                own[_name(path)] = label if path in point or not isinstance(label, str) else ""
    return Grid({"scenario": labels}, list(map(_nest, points)), factors)


def build_grid(
    generator: Mapping[str, Any],
    scenarios: Sequence[Mapping[str, Any]],
    samples: int | None,
    seed: int,
) -> Grid:
    """Each of `scenarios` overrides options of `generator`. `samples` draws that many from each."""
    tables = [dict(_flatten({**generator, **scenario})) for scenario in scenarios or [{}]]
    if samples:
        _refuse_past_limit(samples * len(tables))
        streams = (
            (t, np.random.default_rng([seed, k, i]))
            for k, t in enumerate(tables)
            for i in range(samples)
        )
        points = [{p: _draw(p, t[p], random) for p in sorted(t)} for t, random in streams]
        return _listed(points, [[]] * len(points))
    if scenarios:
        _refuse_past_limit(sum(math.prod(map(len, _varying(t).values())) for t in tables))
        expanded = [(point, _varying(table)) for table in tables for point in _expand(table)]
        details = [
            [f"{_name(p)} = {_labels([point[p]])[0]}" for p in own] for point, own in expanded
        ]
        return _listed([point for point, _ in expanded], details)
    points = _expand(tables[0])
    dims = {_name(path): _labels(levels) for path, levels in _varying(tables[0]).items()}
    factors = [dict(zip(dims, cell, strict=True)) for cell in itertools.product(*dims.values())]
    return Grid(dims, list(map(_nest, points)), factors)
