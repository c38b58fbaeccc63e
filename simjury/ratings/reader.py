"""From a path, a bundled name or a DataFrame to counts, accounting for every row."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from simjury import bundled
from simjury.errors import InputError, suggest
from simjury.ratings import labels
from simjury.ratings.columns import Column, find, heading_key
from simjury.ratings.files import from_frame, read_file
from simjury.ratings.long_format import long_columns, widen
from simjury.ratings.options import DataOptions
from simjury.ratings.roles import Roles, assign
from simjury.tables import MISSING, Array, Counts, Layout, Variable, distinct_rows

MAX_PATTERNS = 2_000_000
MAX_CLUSTERED_PATTERNS = 50_000_000


@dataclass(frozen=True, eq=False)
class Ratings:
    name: str
    counts: Counts
    """A batch of one table."""
    notes: list[str]
    """How the data were read."""
    pattern: Array
    """The pattern of each row, or each case of a long table, that was used."""
    rows: Array
    identifier: Column | None


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Ratings


def _load(source: Any, given: dict[str, Any]) -> tuple[str, list[Column], DataOptions]:
    if isinstance(source, pd.DataFrame):
        return "data", from_frame(source), DataOptions(**given)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"data must be a path, a bundled name or a DataFrame, not {type(source)}")
    path = Path(source)
    if not path.is_file():
        if str(source) not in (known := bundled.datasets()):
            raise InputError(
                f"there is no file or data set {str(source)!r}; {suggest(str(source), known)}"
            )
        path, given = known[str(source)]["path"], known[str(source)]["options"] | given
    options = DataOptions(**given)
    return path.stem, read_file(path, options), options


def _filtered(columns: list[Column], condition: str) -> list[Column]:
    name, equals, values = condition.partition("=")
    if not equals:
        raise InputError(f"write --where as COLUMN=VALUE, not {condition!r}")
    column = find(columns, name.strip())
    if not (keys := column.matching(values.split(","))):
        raise InputError(f"no row has {condition}; {suggest(values, filter(None, column.texts))}")
    places = np.flatnonzero(column.mapped(dict.fromkeys(keys, 1)) == 1)
    return [other.take(places) for other in columns]


def _variables(roles: Roles, options: DataOptions) -> tuple[Layout, Array, str]:
    """The layout, each row's levels with the truth first, and which labels were positive."""
    if options.bins and not roles.evidence:
        if len(options.bins) != 2:
            raise InputError("to bin ratings, give two --bins: the negative one, then the positive")
        options = options.but(negative=options.bins[:1], positive=options.bins[1:])
    truth = [roles.single["truth"]] if "truth" in roles.single else []
    codes, note = labels.binary(roles.raters + truth, options)
    codes.insert(0, codes.pop() if truth else np.full(len(codes[0]), MISSING, np.int8))
    variables = [Variable(column.name) for column in roles.raters]
    groups = [roles.single["group"]] if "group" in roles.single else []
    for role, columns in ("evidence", roles.evidence), ("group", groups):
        for column in columns:
            levels, names = labels.categorical(column, role, options)
            codes.append(levels)
            variables.append(Variable(column.name, role, names))  # type: ignore[arg-type]
    return Layout(tuple(variables)), np.array(codes).T, note


def _amounts(column: Column, needed: Array, whole: bool) -> Array:
    numbers = np.where(needed, column.numbers(whole), 0)
    if (wrong := ~((numbers >= 0) & (numbers <= 1e15))).any():
        raise InputError(f"{column.at(wrong)} is not a number from 0 to 1e15")
    return numbers


def _cases(column: Column, needed: Array, n: int | None) -> Array:
    """How many cases each row stands for."""
    cases = _amounts(column, needed, whole=n is None)
    if n is not None:
        return cases * n / max(cases.sum(), 1e-300)
    headed = re.search(r"%|percent|pct|proportion", heading_key(column.name))
    if headed or (cases % 1).any() or any(text.endswith("%") for text in column.texts):
        raise InputError(
            f"column {column.name!r} holds percentages or fractions, not counts. Give the number "
            "of cases with --n; for survey weights use --weight"
        )
    return cases


def _tabulate(
    layout: Layout, levels: Array, cases: Array | None, weights: Array | None, cluster: Array | None
) -> tuple[Counts, Array]:
    patterns, pattern = distinct_rows(levels, layout.shape)
    size, squares, by_cluster = len(patterns), None, None
    if size > MAX_PATTERNS:
        raise InputError(f"the data have {size:,} distinct patterns; the limit is {MAX_PATTERNS:,}")
    if weights is not None:
        # Weights are relative: they sum to the number of cases, whatever their scale.
        weights = weights / np.average(weights, weights=cases)
        cases = weights if cases is None else cases * weights
        squares = np.bincount(pattern, cases * weights, size)[None]
    if cluster is not None:
        cluster, names = pd.factorize(cluster)
        if not 2 <= len(names) <= MAX_CLUSTERED_PATTERNS // size:
            raise InputError(
                f"there are {len(names):,} clusters; with {size:,} patterns simjury takes from 2 "
                f"to {MAX_CLUSTERED_PATTERNS // size:,}"
            )
        by_cluster = np.bincount(cluster * size + pattern, cases, len(names) * size)
        by_cluster = by_cluster.reshape(1, -1, size).astype(float)
    values = np.bincount(pattern, cases, size)[None].astype(float)
    return Counts(layout, patterns.astype(np.int16), values, squares, by_cluster), pattern


def _roles_in_words(roles: Roles) -> str:
    columns = {"raters": roles.raters, "evidence": roles.evidence}
    columns |= {role: [column] for role, column in roles.single.items()}
    columns["not used"] = [c for c in roles.unused if not re.fullmatch(r"column \d+", c.name)]
    said = [
        f"{role}: {', '.join(c.name for c in found[:40])}"
        for role, found in columns.items()
        if found
    ]
    return "Columns: " + "; ".join(said) + "."


def _levels_in_use(layout: Layout, levels: Array) -> tuple[Layout, Array]:
    """Drop groups and evidence levels that only empty rows have, as a table of cases would."""
    variables = list(layout.variables)
    for axis in layout.evidence + layout.groups:
        used = np.bincount(levels[:, axis] + 1, minlength=layout.shape[axis] + 1)[1:] > 0
        if 2 <= used.sum() < len(used):
            kept = tuple(np.compress(used, layout[axis].levels).tolist())
            variables[axis - 1] = Variable(layout[axis].name, layout[axis].role, kept)
            levels[:, axis] = np.append(np.cumsum(used) - 1, MISSING)[levels[:, axis]]
    return Layout(tuple(variables)), levels


def read(source: Source, **given: Any) -> Ratings:
    """Read ratings. The options are those of `DataOptions`; the manual describes each."""
    if isinstance(source, Ratings):
        return source
    name, columns, options = _load(source, given)
    if not columns or not (size := len(columns[0].rows)):
        raise InputError("the table has no rows")
    account, unit = [f"Read {size:,} rows"], "rows"
    if options.where:
        columns = _filtered(columns, options.where)
        account.append(f"{size - len(columns[0].rows):,} left out by --where")
    if long := long_columns(columns, options):
        size, unit = len(columns[0].rows), "cases"
        columns, options = widen(columns, long, options)
        taken = sum(int((find(columns, rater).identities >= 0).sum()) for rater in options.raters)
        account.append(f"{taken:,} are ratings and {size - taken:,} are blank or other raters'")
    roles = assign(columns, options)
    layout, levels, positives = _variables(roles, options)
    if options.n is not None and "count" not in roles.single:
        raise InputError("--n goes with a column of percentages, named by --count")

    used = np.logical_or.reduce(
        [levels[:, axis] != MISSING for axis in layout.raters + layout.evidence]
    )
    left_out = {"have no rating": ~used}
    cases = weights = cluster = None
    if "count" in roles.single:
        cases = _cases(roles.single["count"], used, options.n)
        left_out["have a count of 0"], used = used & (cases == 0), used & (cases > 0)
    if "weight" in roles.single:
        weights = _amounts(roles.single["weight"], used, whole=False)
        left_out["have a weight of 0"], used = used & (weights == 0), used & (weights > 0)
    if "cluster" in roles.single:
        cluster = roles.single["cluster"].identities
        if (lacking := used & (cluster < 0)).any():
            raise InputError(f"{roles.single['cluster'].at(lacking)} leaves a case with no cluster")
    if not used.any():
        raise InputError("no row holds a rating")

    kept = slice(None) if used.all() else np.flatnonzero(used)
    layout, levels = _levels_in_use(layout, levels[kept])
    amounts = (None if part is None else part[kept] for part in (cases, weights, cluster))
    counts, pattern = _tabulate(layout, levels, *amounts)
    for axis in layout.raters:
        if (counts.patterns[:, axis] == MISSING).all():
            raise InputError(f"the rater {layout[axis].name!r} has no ratings")
    account += [f"{rows.sum():,} {unit} {why}" for why, rows in left_out.items() if rows.any()]
    incomplete = (counts.patterns[:, 1:] == MISSING).any(axis=1)[pattern]
    partial = incomplete.sum() if cases is None else cases[kept][incomplete].sum()
    account.append(
        f"{len(pattern):,} {unit} used"
        + ("" if cases is None else f", for {counts.n[0]:,.0f} cases")
    )
    if partial:
        account.append(f"{partial:,.0f} cases lack something, and are used for what they have")
    notes = ["; ".join(account) + ".", _roles_in_words(roles), positives]
    notes += [
        f"Levels of {v.name}: {', '.join(v.levels)}." for v in layout.variables if v.role != "rater"
    ]
    identifier = roles.identifier and roles.identifier.take(np.flatnonzero(used))
    return Ratings(name, counts, notes, pattern, roles.raters[0].rows[kept], identifier)
