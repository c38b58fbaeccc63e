"""Tables whose columns are not raters: a cross-table, a column a cell, and a row a rater."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.tables import Array
from simjury.reading import headings
from simjury.reading.cells import key_of
from simjury.reading.columns import GLANCE, Column, Origin, is_unheaded, named
from simjury.reading.labels import WORDS, is_rating
from simjury.reading.options import DataOptions

_LARGEST_CROSS_TABLE = 12
_WORD = "|".join(sorted((w for w in WORDS if w.replace(" ", "").isalnum()), key=len, reverse=True))
_RATING = rf"(?<![^\W_])(?:{_WORD.replace(' ', '[ _-]')})(?![^\W_])|[+-](?![^\W_]{{2}})"
_NAME_THEN_RATING = re.compile(rf"[\s/,;&_]*(.*?)[\s:=_(]*({_RATING})\)?", re.IGNORECASE)
_RUN_TOGETHER = re.compile(r"(?:[a-z]+_?)?([01]{2,})|([pn]{2,}|[yn]{2,}|[+-]{2,})", re.IGNORECASE)


@dataclass(frozen=True)
class Reshaped:
    """A table with a column for each rater, and the options that read it."""

    columns: list[Column]
    options: DataOptions
    shape: str = ""
    """How the file was laid out, in words, if it had another shape."""
    unit: str = "rows"
    raters: tuple[Column, ...] = ()
    """The raters that the shape itself shows. Unlike named ones, they may still be doubted."""
    ids: tuple[Column, ...] = ()
    dropped: tuple[str, ...] = ()
    """Columns that have no place in the new shape."""

    def keep(self, wanted: Array) -> "Reshaped":
        kept = {column: column.take(np.flatnonzero(wanted)) for column in self.columns}
        raters = tuple(kept[column] for column in self.raters)
        ids = tuple(kept[column] for column in self.ids)
        return replace(self, columns=list(kept.values()), raters=raters, ids=ids)


def _ratings_in(heading: str) -> list[tuple[str, str]]:
    """Each (rater, rating) that a heading such as `A+/B-`, `jury guilty` or `n10` spells."""
    if together := _RUN_TOGETHER.fullmatch(heading.strip("()")):
        letters = (together[1] or together[2]).lower()
        spelt = {"p": "yes", "y": "yes", "n": "no"}
        return [("", spelt.get(letter, letter)) for letter in letters]
    heading = re.sub(r"(?<=[+-])(?=\w)", " ", heading) if heading[-1:] in "+-" else heading
    found, place = [], 0
    while place < len(heading) and (part := _NAME_THEN_RATING.match(heading, place)):
        found.append((part[1], part[2]))
        place = part.end()
    return found if place == len(heading) else []


def _one_rating(heading: str) -> tuple[str, str]:
    """(rater, rating). What holds no known word is taken whole, as a rating."""
    spelt = _ratings_in(heading)
    return spelt[0] if len(spelt) == 1 else ("", heading)


def _without_empty(columns: Sequence[Column]) -> list[Column]:
    filled = np.array([column.identities >= 0 for column in columns])
    rows = np.flatnonzero(filled.any(axis=0))
    return [column.take(rows) for column, own in zip(columns, filled, strict=True) if own.any()]


def _holds_amounts(column: Column) -> bool:
    return bool((column.numbers(whole=True)[column.identities >= 0] >= 0).all())


def _stacked_cells(
    cells: dict[Column, list[str]], raters: Sequence[str], beside: Sequence[Column]
) -> list[Column]:
    """A row for each cell: the columns `beside` it, the ratings that it stands for, its count."""
    size = len(next(iter(cells)))
    sources = np.tile(np.arange(size), len(cells))
    template = next(iter(cells)).take(sources)

    def column(name: str, values: Sequence[object]) -> Column:
        return Column(name, pd.Series(values, dtype=object), template.rows, origin=template.origin)

    ratings = np.repeat(list(cells.values()), size, axis=0).T
    amounts = [cell.texts[code] or "0" for cell in cells for code in cell.codes]
    return [
        *(other.take(sources) for other in beside),
        *(column(name, own) for name, own in zip(raters, ratings, strict=True)),
        column("count", amounts),
    ]


def _names(given: Sequence[str], fallbacks: Sequence[str]) -> list[str]:
    names = [name or fallback for name, fallback in zip(given, fallbacks, strict=False)]
    return names if len(set(names)) == len(names) else list(fallbacks[: len(names)])


def _cross_table(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """One rater's labels down the side, the other's across the top, and counts between."""
    side, *across = (c for c in columns if not headings.of_a_total(c.name))
    title = ""
    if across and is_unheaded(across[0]) and len(side.tally()) == 1:
        title = side.shown(next(iter(side.tally())))  # the rater's name, beside its labels
        side, *across = across
    if not 2 <= len(across) <= _LARGEST_CROSS_TABLE or len(side) > _LARGEST_CROSS_TABLE:
        return None
    labels = [side.texts[code] for code in side.codes]
    body = np.flatnonzero([not headings.of_a_total(label) for label in labels])
    down = [_one_rating(labels[row]) for row in body]
    top = [_one_rating(column.name) for column in across]
    down_keys, top_keys = ([key_of(rating) for _, rating in own] for own in (down, top))
    same_labels = sorted(down_keys) == sorted(top_keys)
    both_ratings = all(map(is_rating, down_keys + top_keys)) and len(down) == len(top)
    across = [column.take(body) for column in across]
    if len(set(top_keys)) < len(top) or not (same_labels or both_ratings):
        return None
    if not all(map(_holds_amounts, across)):
        return None

    corner = re.split(r"\s*[\\/]\s*", "" if is_unheaded(side) else side.name, maxsplit=1)
    given = [down[0][0] or title or corner[0], top[0][0] or "".join(corner[1:])]
    first, second = _names(given, ["rows", "columns"])
    ratings = Column(first, pd.Series([rating for _, rating in down]), side.rows[body])
    cells = {column: [rating] for column, (_, rating) in zip(across, top, strict=True)}
    stacked = _stacked_cells(cells, [second], [ratings])
    options = options.but(count="count")
    return Reshaped(stacked, options, "a cross-table", "cells", tuple(stacked[:2]))


def _cell_columns(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """A row for each population, and a column of counts for each pattern of ratings."""
    spelt = {column: own for column in columns if len(own := _ratings_in(column.name)) > 1}
    patterns = {column: [rating for _, rating in own] for column, own in spelt.items()}
    sizes = set(map(len, patterns.values()))
    if len(sizes) != 1 or not all(map(_holds_amounts, patterns)):
        return None
    raters = sizes.pop()
    distinct = {tuple(map(key_of, pattern)) for pattern in patterns.values()}
    if not len(distinct) == len(patterns) == 2**raters:
        return None
    given = {tuple(name for name, _ in own) for own in spelt.values()}
    if len(given) > 1:
        raise InputError(
            f"the headings {[c.name for c in spelt]} name the raters in different orders"
        )

    beside = [c for c in columns if c not in patterns and not headings.of_amounts(c.name)]
    free = [c for c in beside if not any(named([c], name) for name in options.ignore)]
    if len(columns[0]) > 1 and not options.group:
        if len(free) != 1:
            raise InputError(
                "each row is a population; name the column that tells them apart with --group"
            )
        options = options.but(group=free[0].name)
    names = _names(given.pop(), "ABCDEFGHIJKLM")
    stacked = _stacked_cells(patterns, names, beside)
    shape = "a column for each pattern of ratings"
    found = tuple(stacked[len(beside) : -1])
    return Reshaped(stacked, options.but(count="count"), shape, "cells", found)


def _rows_are_raters(columns: list[Column]) -> bool:
    first, *others = columns
    if len(others) < 2 or not first.is_unique:
        return False
    names = [text for text in first.texts if text]
    says_raters = headings.of_raters(first.name) or all(
        headings.of_raters(headings.series_of(name) or "") for name in names
    )
    is_wide = len(others) >= len(first)
    if says_raters and not is_wide and len(first) < GLANCE:
        raise InputError(
            f"column {first.name!r} seems to name a rater in each row. Pass --rows raters if so, "
            "or --rows cases if each row is a case"
        )
    says_cases = 2 * sum(headings.of_one_case(column.name) for column in others) > len(others)
    return is_wide and (says_raters or says_cases)


def _transposed(columns: list[Column], options: DataOptions) -> Reshaped:
    first, *others = columns
    if (unnamed := first.identities < 0).any() or not first.is_unique:
        cause = first.at(unnamed) if unnamed.any() else f"a name stands twice in {first.name!r}"
        raise InputError(f"with a row a rater, the first column must name each rater once: {cause}")
    cases = [c for c in others if not any(named([c], name) for name in options.ignore)]
    places = np.array([columns.index(case) + 1 for case in cases])
    grid = np.array([[case.texts[code] for code in case.codes] for case in cases], object)

    def column(name: str, values: Sequence[str]) -> Column:
        return Column(name, pd.Series(values, dtype=object), places, origin=Origin("column"))

    ids = column("case", [case.name for case in cases])
    raters = [column(first.texts[code], own) for code, own in zip(first.codes, grid.T, strict=True)]
    still_ignored = [name for name in options.ignore if not named(others, name)]
    options = options.but(ignore=still_ignored)
    return Reshaped([ids, *raters], options, "a row for each rater", "cases", ids=(ids,))


def other_shape(columns: list[Column], options: DataOptions) -> Reshaped | None:
    """The table with a column for each rater, if it has one of these shapes."""
    if options.rows == "raters":
        return _transposed(_without_empty(columns), options)
    raters_are_columns = options.raters and all(named(columns, name) for name in options.raters)
    if options.rows or raters_are_columns or len(columns[0]) > GLANCE:
        return None
    if len(filled := _without_empty(columns)) < 3:
        return None
    if found := _cell_columns(filled, options) or _cross_table(filled, options):
        return found
    return _transposed(filled, options) if _rows_are_raters(filled) else None
