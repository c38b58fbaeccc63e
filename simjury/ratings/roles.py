"""Which column plays which role, where the options do not say."""

import re
from dataclasses import dataclass

import numpy as np

from simjury.errors import InputError
from simjury.ratings.columns import Column, find, heading_key
from simjury.ratings.labels import is_rating
from simjury.ratings.options import DataOptions

MAX_RATERS = 32
COUNT_HEADINGS = ("count", "counts", "freq", "frequency")
_BY_HEADING = {"count": COUNT_HEADINGS, "group": ("group",)}
_AMOUNT = re.compile(
    r"n|cases|total|wt|.*\b(counts?|freq\w*|weights?|percent\w*|pct|proportion)\b.*|.*%.*"
)
_IDENTIFIER = re.compile(
    r"(.* )?(id|item|case|index|row|subject|patient|trial)( no| number)?|column 1|unnamed: 0"
)
_NOT_A_RATER = re.compile(r"u|gold.*|.*truth|true .*|sex|gender|cluster")
_GLANCE = 5000


@dataclass(frozen=True)
class Roles:
    raters: list[Column]
    evidence: list[Column]
    single: dict[str, Column]
    """Whichever there are of group, count, weight, cluster and truth."""
    unused: list[Column]

    @property
    def identifier(self) -> Column | None:
        return next(filter(is_identifier, self.unused), None)


def is_identifier(column: Column) -> bool:
    return bool(_IDENTIFIER.fullmatch(heading_key(column.name)))


def _glance(column: Column) -> Column:
    """Enough of a long column to judge it by."""
    if len(column.rows) <= _GLANCE:
        return column
    part = column.take(np.linspace(0, len(column.rows) - 1, _GLANCE).astype(int))
    return Column(part.name, part.cells.astype(object), part.rows, part.value_labels)


def _likely_raters(columns: list[Column], options: DataOptions) -> list[Column]:
    """Columns that are mostly ratings. One with a stray label is kept, so that it is reported."""
    candidates = [
        column
        for column in columns
        if not is_identifier(column)
        and not any(
            pattern.fullmatch(heading_key(column.name)) for pattern in (_NOT_A_RATER, _AMOUNT)
        )
    ]
    tallies = {}
    for column in candidates:
        glance = _glance(column)
        missing = glance.matching(options.missing)
        tally = {key: n for key, n in glance.tally().items() if key not in missing}
        named = glance.matching([*options.positive, *options.negative, *options.bins])
        tallies[column] = tally, named
    pairs = [frozenset(list(tally)[:2]) for tally, _ in tallies.values()]

    def is_rater(tally: dict[str, int], named: set[str]) -> bool:
        ratings = sum(n for key, n in tally.items() if is_rating(key) or key in named)
        shares_labels = len(tally) <= 4 and pairs.count(frozenset(list(tally)[:2])) > 1
        return bool(tally) and (2 * ratings > sum(tally.values()) or bool(named) or shares_labels)

    raters = [column for column, seen in tallies.items() if is_rater(*seen)]
    # The paper's order, whatever the file's: δ is the judge's accuracy less the jury's.
    return sorted(
        raters, key=lambda column: len(raters) == 2 and heading_key(column.name) == "jury"
    )


def _looks_like_counts(column: Column, others: list[Column]) -> bool:
    """By its name, or because it is a number beside rows that are otherwise all different."""
    if _AMOUNT.fullmatch(heading_key(column.name)):
        return not np.isnan(_glance(column).numbers(whole=True)).all()
    if is_identifier(column) or len(column.rows) > _GLANCE:
        return False
    numbers = column.numbers(whole=True)
    rows = np.flatnonzero(~np.isnan(numbers))
    numbers = numbers[rows]
    if len(rows) < 2 or numbers.min() < 0 or numbers.max() <= 2 or (np.diff(numbers) == 1).all():
        return False
    labelled = [c.identities[rows] for c in others if len(c.tally()) <= max(len(rows) // 2, 2)]
    return bool(labelled) and np.unique(labelled, axis=1).shape[1] == len(rows)


def assign(columns: list[Column], options: DataOptions) -> Roles:
    raters, evidence, ignored = (
        [find(columns, name) for name in names]
        for names in (options.raters, options.evidence, options.ignore)
    )
    single = {
        role: find(columns, name)
        for role in ("group", "count", "weight", "cluster", "truth")
        if (name := getattr(options, role))
    }

    def free() -> list[Column]:
        return [c for c in columns if c not in [*raters, *evidence, *single.values(), *ignored]]

    for role, headings in _BY_HEADING.items():
        for column in free():
            if heading_key(column.name) in headings:
                single.setdefault(role, column)
    raters = raters or _likely_raters(free(), options)

    modelled = [
        *raters,
        *evidence,
        *(column for role, column in single.items() if role != "cluster"),
    ]
    for column in modelled:
        if modelled.count(column) > 1:
            raise InputError(f"column {column.name!r} is given two roles")
        find(columns, column.name)
    if not 2 <= len(raters) <= MAX_RATERS:
        raise InputError(
            f"found {len(raters)} rater columns, and simjury takes from 2 to {MAX_RATERS}. Name "
            f"them with --raters, from {[column.name for column in columns[:40]]}; if each row is "
            "one rating, pass --long CASE,RATER,RATING"
        )
    if evidence and len(evidence) != len(raters):
        raise InputError("--evidence needs one column for each rater, in the raters' order")
    if not single.keys() & {"count", "weight"}:
        for column in free():
            if _looks_like_counts(column, [other for other in columns if other is not column]):
                raise InputError(
                    f"column {column.name!r} looks like counts or weights. Say which, with "
                    f"--count or --weight, or pass --ignore {column.name!r}"
                )
    return Roles(raters, evidence, single, free() + ignored)
