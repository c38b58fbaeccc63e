"""Which column plays which role. What the options name is taken as named."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.reading import headings
from simjury.reading.columns import GLANCE, Column, distinct_combinations, find, named
from simjury.reading.labels import is_formula, is_rating
from simjury.reading.options import DataOptions
from simjury.reading.shapes import Reshaped

MAX_RATERS = 32
_MOST_LABELS = 4
"""A rater may have two labels, and two more for a tie or a missing rating."""
_MOST_REPEATS = 2
"""In a table of counts, the rows that one pattern of ratings may take on average."""
_CASES_REPEAT = 5
"""Patterns that take this many rows on average show that a row is one case."""


@dataclass(frozen=True)
class Roles:
    raters: list[Column]
    evidence: list[Column]
    single: dict[str, Column]
    """Whichever there are of group, count, weight, cluster and truth."""
    ids: list[Column]
    unused: list[Column]
    """Those that no option names and that play no role."""
    ignored: list[Column]


def _is_headed_otherwise(column: Column, columns: Sequence[Column]) -> bool:
    """Whether its heading says that it is no rater."""
    if headings.continues_the_alphabet(column.name, (other.name for other in columns)):
        return False
    hints = headings.of_certain_ids, headings.of_the_truth, headings.of_facts_about_cases
    return any(hint(column.name) for hint in (*hints, headings.of_amounts, headings.of_groups))


def _is_mostly_ratings(column: Column, options: DataOptions) -> bool:
    """One with a stray label counts too, so that the label is reported and not passed over."""
    glance = column.glance
    tally = glance.tally(options.missing)
    stated = glance.matching([*options.positive, *options.negative, *options.bins])
    ratings = [key for key in tally if is_rating(key) or key in stated or is_formula(key)]
    mostly = 2 * sum(tally[key] for key in ratings) > sum(tally.values())
    return mostly or (len(ratings) > 1 and len(tally) <= _MOST_LABELS)


def _varies(column: Column, options: DataOptions) -> bool:
    return any(len(part.tally(options.missing)) > 1 for part in (column.glance, column))


def _sharing_labels(columns: Sequence[Column], options: DataOptions) -> list[Column]:
    """The most columns that have the same two commonest labels, whatever those are."""
    tallies = {column: column.glance.tally(options.missing) for column in columns}
    pairs = {c: frozenset(list(own)[:2]) for c, own in tallies.items() if len(own) <= _MOST_LABELS}
    commonest = Counter(pair for pair in pairs.values() if len(pair) == 2).most_common(1)
    if not commonest or commonest[0][1] < 2:
        return []
    return [column for column in pairs if commonest[0][0] <= tallies[column].keys()]


def _likely_raters(free: list[Column], table: Reshaped) -> list[Column]:
    options = table.options
    if table.raters:
        return [column for column in table.raters if column in free]
    candidates = [column for column in free if not _is_headed_otherwise(column, table.columns)]
    candidates = [c for c in candidates if not (headings.of_ids(c.name) and c.glance.is_unique)]
    raters = [column for column in candidates if _is_mostly_ratings(column, options)]
    series = {headings.series_of(c.name) for c in raters if _varies(c, options)} - {None}
    raters = [c for c in raters if _varies(c, options) or headings.series_of(c.name) in series]
    if len(raters) < 2:
        raters += _sharing_labels(candidates, options)
    return [column for column in candidates if column in raters]


def _jury_last(columns: list[Column]) -> list[Column]:
    """The paper's order, whatever the file's: δ is the judge's accuracy less the jury's."""
    return sorted(
        columns, key=lambda column: len(columns) == 2 and headings.of_the_jury(column.name)
    )


def _evidence_in_order(evidence: list[Column], raters: list[Column]) -> list[Column]:
    """For raters that were not named, and so may not be in the order that the user has in mind."""
    owners = [
        [rater for rater in raters if set(_words(rater)) <= set(_words(column))]
        for column in evidence
    ]
    if all(len(own) == 1 for own in owners) and len({own[0] for own in owners}) == len(raters):
        by_owner = {own[0]: column for own, column in zip(owners, evidence, strict=True)}
        return [by_owner[rater] for rater in _jury_last(raters)]
    if _jury_last(raters) != raters and sum(headings.of_the_jury(c.name) for c in evidence) != 1:
        raise InputError("name the raters with --raters, in the order of --evidence")
    return _jury_last(evidence)


def _words(column: Column) -> list[str]:
    return headings.words_of(column.name).split()


class _Rows:
    """Whether each row is a pattern of ratings, which a number beside it would count."""

    def __init__(self, used: Sequence[Column], unused: Sequence[Column]) -> None:
        used, unused = [c.glance for c in used], [c.glance for c in unused]
        rated = np.logical_or.reduce([column.codes >= 0 for column in used])
        self._rated, self.size = rated, int(rated.sum())
        self._used = [column.identities[rated] for column in used]
        self._others = {c: c.identities[rated] for c in unused if not c.is_unique}
        self.patterns = distinct_combinations(self._used)
        self.possible = float(np.prod([len(set(codes)) for codes in self._used], dtype=float))

    def are_distinct(self, without: Column) -> bool:
        """By their patterns, or within strata that other columns make."""
        if self.patterns == self.size:
            return True
        others = [codes for column, codes in self._others.items() if column is not without.glance]
        has_strata = 2 * distinct_combinations(others) <= self.size
        return has_strata and distinct_combinations([*self._used, *others]) == self.size

    def seem_counted_by(self, column: Column) -> bool:
        """For a heading that says nothing. Many raters make single cases distinct too."""
        if self.size >= GLANCE or headings.of_ids(column.name) or not self.are_distinct(column):
            return False
        numbers = column.glance.numbers(whole=True)[self._rated]
        if not (numbers >= 0).all() or numbers.max() <= 2 or (np.diff(numbers) == 1).all():
            return False
        fills_the_table = 2 * self.patterns >= self.possible
        has_rare_and_common = numbers.min() <= 2 and numbers.max() >= 4 * np.median(numbers)
        return fills_the_table or (has_rare_and_common and not (numbers % 1).any())


def _count_column(used: list[Column], free: list[Column], options: DataOptions) -> Column | None:
    """The column that counts cases, if that is plain. It stops where that is in doubt."""
    if options.count or not free:
        return None
    rows = _Rows(used, free)
    for column in sorted(free, key=lambda column: not headings.of_counts(column.name)):
        numbers = column.glance.numbers(whole=True)
        if np.isnan(numbers).all():
            continue
        counts_patterns = rows.are_distinct(column) or rows.size <= _MOST_REPEATS * rows.patterns
        if headings.of_counts(column.name):
            if (counts_patterns and rows.size < GLANCE) or np.nanmax(numbers) == np.nanmin(
                numbers
            ) == 1:
                return column
            is_covariate = rows.size >= _CASES_REPEAT * rows.patterns and "count" not in _words(
                column
            )
            doubted = not (options.raters and is_covariate)
        elif options.weight:
            doubted = False
        elif headings.of_amounts(column.name):
            doubted = not options.raters or (counts_patterns and 2 * rows.patterns >= rows.possible)
            doubted = doubted or rows.seem_counted_by(column)
        else:
            doubted = rows.seem_counted_by(column)
        if doubted:
            name = shlex.quote(column.name)
            raise InputError(
                f"column {column.name!r} looks like counts or weights. If a row stands for that "
                f"many cases, pass --count {name}; otherwise --weight {name} or --ignore {name}"
            )
    return None


def _refuse_number_of_raters(raters: list[Column], columns: list[Column]) -> None:
    if not 2 <= len(raters) <= MAX_RATERS:
        raise InputError(
            f"found {len(raters)} rater columns, and simjury takes from 2 to {MAX_RATERS}. Name "
            f"them with --raters, from {[column.name for column in columns[:40]]}. If each row is "
            "one rating, pass --long CASE,RATER,RATING; if it is one rater, --rows raters"
        )


def assign(table: Reshaped) -> Roles:
    columns, options = table.columns, table.options
    raters = [find(columns, name) for name in options.raters]
    evidence = [find(columns, name) for name in options.evidence]
    ignored = [c for name in options.ignore for c in named(columns, name) or [find(columns, name)]]
    single = {role: find(columns, name) for role, name in options.single_roles.items()}

    def free() -> list[Column]:
        taken = [*raters, *evidence, *single.values(), *ignored, *table.ids]
        return [column for column in columns if column not in taken]

    if "group" not in single:
        groups = [c for c in free() if headings.of_groups(c.name) and len(c.glance.levels[1]) > 1]
        single |= {"group": groups[0]} if groups else {}
    if not raters:
        raters = _likely_raters(free(), table)
        _refuse_number_of_raters(raters, columns)
        if table.raters and len(evidence) > len(raters):  # a long table's, for all that it lists
            evidence = [evidence[table.raters.index(rater)] for rater in raters]
        evidence = (
            _evidence_in_order(evidence, raters) if len(evidence) == len(raters) else evidence
        )
        raters = _jury_last(raters)
    _refuse_number_of_raters(raters, columns)
    evidence = evidence[: len(raters)] if table.raters else evidence
    if evidence and len(evidence) != len(raters):
        raise InputError("--evidence needs one column for each rater, in the raters' order")

    modelled = [*raters, *evidence, *(c for role, c in single.items() if role != "cluster")]
    for column in modelled:
        if modelled.count(column) > 1:
            raise InputError(f"column {column.name!r} is given two roles")
        find(columns, column.name)  # which refuses a name that two columns have
    if count := _count_column([*raters, *evidence, *single.values()], free(), options):
        single["count"] = count
    ids = [*table.ids, *(column for column in free() if headings.of_ids(column.name))]
    return Roles(raters, evidence, single, ids, [c for c in free() if c not in ids], ignored)
