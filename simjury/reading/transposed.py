"""A table with a row for each rater, and a column for each case."""

import re
import shlex
from collections.abc import Sequence

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.columns import GLANCE, Column, Origin, all_named, named
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped


def rows_are_raters(columns: list[Column]) -> bool:
    first, *others = columns
    if len(others) < 2 or not first.is_unique:
        return False
    series = (headings.series_of(name) or "" for name in first.texts if name)
    says_raters = headings.of_raters(first.name) or all(map(headings.of_raters, series))
    is_wide = len(others) >= len(first)
    if says_raters and not is_wide and len(first) < GLANCE:
        raise InputError(
            f"column {first.name!r} seems to name a rater in each row. Pass --rows raters if so, "
            "or --rows cases if each row is a case"
        )
    says_cases = 2 * sum(headings.of_one_case(column.name) for column in others) > len(others)
    return is_wide and (says_raters or says_cases)


def _refuse_unnamed_raters(first: Column) -> None:
    unnamed = first.identities < 0
    if unnamed.any() or not first.is_unique:
        cause = first.at(unnamed) if unnamed.any() else f"a name stands twice in {first.name!r}"
        raise InputError(f"with a row a rater, the first column must name each rater once: {cause}")


def _doubt_unnumbered(cases: Sequence[Column]) -> None:
    """Beside numbered cases, such a column may describe the raters."""
    unnumbered = [case.name for case in cases if not re.search(r"\d", case.name)]
    if unnumbered and 2 * len(unnumbered) < len(cases):
        raise InputError(
            f"column {unnumbered[0]!r} is not numbered like the cases. If it describes the raters, "
            f"pass --ignore {shlex.quote(','.join(unnumbered))}; if it is a case, number it"
        )


def transposed(columns: list[Column], options: DataOptions) -> Reshaped:
    first, *others = columns
    _refuse_unnamed_raters(first)
    ignored = all_named(others, options.ignore)
    cases = [column for column in others if column not in ignored]
    _doubt_unnumbered(cases)
    places = np.array([columns.index(case) + 1 for case in cases])
    grid = np.array([[case.texts[code] for code in case.codes] for case in cases], object)

    def column(name: str, values: Sequence[str]) -> Column:
        cells = pd.Series(values, dtype=object)
        return Column(name, cells, places, origin=Origin("column"), spelling=first.spelling)

    ids = column("case", [case.name for case in cases])
    raters = [column(first.texts[code], own) for code, own in zip(first.codes, grid.T, strict=True)]
    ignored_raters = [name for name in options.ignore if not named(others, name)]
    return Reshaped(
        [ids, *raters],
        options.but(ignore=ignored_raters),
        shape="a row for each rater",
        unit="cases",
        ids=(ids,),
        dropped=tuple(column.name for column in ignored),
    )
