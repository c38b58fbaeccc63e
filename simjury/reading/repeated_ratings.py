"""A rater who meets a case twice: a second opinion, a duplicated row, or another case."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array, share
from simjury.reading.columns import Column
from simjury.reading.long_columns import LongColumns
from simjury.reading.numbering import looked_up
from simjury.reading.options import DataOptions
from simjury.reading.repeats import combined, later_and_first

_HARDLY_EVER = 0.25
"""Duplicates differ less than this times as often as two raters do. Second opinions differ about
as often."""
_ENOUGH_TO_TELL = 10
"""Differences to be expected of one rater's repeats, for those to be judged by themselves."""
_SOME = 0.1
"""Of the repeats. A column that tells apart so many may be a part of the cases' id."""
_FEW_LEVELS = 20
_MOST_NAMED = 3
_LEAST_KAPPA = 0.2
"""Of a rater's two opinions of one case."""
_SURELY = 3.0
"""Standard errors."""


@dataclass(frozen=True)
class Rated:
    """The rows of a long table that hold a chosen rater's rating. Each array has one for each."""

    rows: Array
    case: Array
    rater: Array
    label: Array

    def keep(self, wanted: Array) -> "Rated":
        if wanted.all():
            return self
        return Rated(self.rows[wanted], self.case[wanted], self.rater[wanted], self.label[wanted])

    def without(self, places: Array) -> "Rated":
        wanted = np.ones(len(self.rows), bool)
        wanted[places] = False
        return self.keep(wanted)


@dataclass(frozen=True)
class Repeats:
    counted: Rated
    used: int
    """How many of those are repeats."""
    remarks: tuple[str, ...] = ()


def _may_be_part_of_the_id(column: Column, rated: Rated, later: Array, first: Array) -> bool:
    """Unlike a time or a serial number, such as `question` has few levels or is shared."""
    ids = column.identities
    if np.mean(ids[rated.rows[later]] != ids[rated.rows[first]]) < _SOME:
        return False
    codes = ids[rated.rows] + 1
    is_repeated_case = np.zeros(rated.case.max() + 1, bool)
    is_repeated_case[rated.case[later]] = True
    own = is_repeated_case[rated.case]
    finer = combined(rated.case[own], codes[own])
    is_shared = 2 * np.count_nonzero(np.bincount(finer)[finer] > 1) > len(finer)
    return bool(is_shared or codes.max() <= min(_FEW_LEVELS, len(codes) / 2))


def _doubt_second_id(
    long: LongColumns, others: Sequence[Column], rated: Rated, later: Array, first: Array
) -> None:
    for column in others:
        if _may_be_part_of_the_id(column, rated, later, first):
            again = long.case.at(np.arange(len(long.case)) == rated.rows[later[0]])
            both = f"{long.case.name}+{column.name},{long.rater.name},{long.rating.name}"
            raise InputError(
                f"a rater rates the case {again} twice, and column {column.name!r} tells such "
                f"rows apart. If they are different cases, pass --long {shlex.quote(both)}; if "
                "they are one case rated again, --repeats all or --repeats first"
            )


def _doubt_reused_ids(long: LongColumns, rated: Rated, differs: Array, later: Array) -> None:
    shares = np.bincount(rated.label[later]) / len(later)
    by_chance = 1 - shares @ shares
    least = differs.mean() - _SURELY * np.sqrt(by_chance * (1 - by_chance) / len(later))
    if by_chance and least > (1 - _LEAST_KAPPA) * by_chance:
        raise InputError(
            f"raters who meet the same {long.case.name} twice agree with themselves hardly more "
            "than by chance, so one id may stand for several cases. Give each case an id of its "
            "own; if they are one case rated again, pass --repeats all"
        )


def _disagreement_between_raters(rated: Rated, later: Array) -> float:
    """How often a case's first ratings differ from the last of all its ratings."""
    of_case = np.full(rated.case.max() + 1, -1, rated.label.dtype)
    of_case.put(rated.case, rated.label)
    differs = rated.label != looked_up(of_case, rated.case)
    differs[later] = False
    compared = len(differs) - len(later) - int(np.count_nonzero(of_case >= 0))
    # Where raters seldom meet, most of those differences are a rater's own.
    shares = np.bincount(rated.label) / len(rated.label)
    return min(int(np.count_nonzero(differs)) / max(compared, 1), float(1 - shares @ shares))


def _are_duplicates(rated: Rated, differs: Array, later: Array) -> Array:
    """For each repeat: whether all hardly ever differ, or its own rater's many do."""
    between = _disagreement_between_raters(rated, later)
    rater = rated.rater[later]
    repeats = np.bincount(rater)
    expected = between * repeats
    unlike = np.bincount(rater, differs)
    only_copies = share(unlike, expected) <= _HARDLY_EVER
    is_plain = expected >= _ENOUGH_TO_TELL
    is_judged_alone = is_plain[rater] & only_copies[rater]
    for among in slice(None), ~is_judged_alone:
        if differs[among].sum() <= _HARDLY_EVER * between * len(differs[among]):
            return np.ones(len(later), bool)
    # Raters who differ only by chance get one treatment, or those left whole would look better.
    like_the_rest = differs[~is_judged_alone].mean() * repeats
    stands_out = unlike <= np.maximum(like_the_rest - _SURELY * np.sqrt(like_the_rest), 0)
    return is_judged_alone & stands_out[rater]


def _whose(raters: Array, names: Sequence[str]) -> str:
    own = np.flatnonzero(np.bincount(raters)).tolist()
    if len(own) > _MOST_NAMED:
        return f"{len(own):,} raters"
    return " and ".join(names[rater] for rater in own)


def _in_words(
    raters: Array, names: Sequence[str], is_dropped: Array, differs: Array, options: DataOptions
) -> str:
    """The arrays have an entry for each repeat."""

    def counted(which: Array) -> str:
        whose = _whose(raters[which], names)
        return f"{which.sum():,} by {whose}, with {differs[which].sum():,} unlike the first"

    if not is_dropped.any():
        return (
            f"Repeated ratings: {counted(~is_dropped)}. Each is used as a fresh opinion; to use "
            "only the first, pass --repeats first."
        )
    if options.repeats:
        return f"Repeated ratings: {counted(is_dropped)}. Only the first is used."
    if is_dropped.all():
        return (
            f"Repeated ratings: {counted(is_dropped)}. So few differ that they are taken for "
            "duplicated rows, and only the first is used; to use them all, pass --repeats all."
        )
    return (
        f"Repeated ratings are of two kinds. The {counted(is_dropped)}, are left out as duplicated "
        f"rows. The {counted(~is_dropped)}, are used as fresh opinions. To treat all alike, pass "
        "--repeats first or --repeats all."
    )


def settle_repeats(
    long: LongColumns,
    others: Sequence[Column],
    rated: Rated,
    names: Sequence[str],
    options: DataOptions,
) -> Repeats:
    """`others` are the columns that might tell a rater's rows of one case apart.

    `names` are the raters'.
    """
    later, first = later_and_first(rated.case, rated.rater)
    if not len(later):
        return Repeats(rated, 0)
    differs = rated.label[later] != rated.label[first]
    if options.repeats:
        is_dropped = np.full(len(later), options.repeats == "first")
    else:
        _doubt_second_id(long, others, rated, later, first)
        _doubt_reused_ids(long, rated, differs, later)
        is_dropped = _are_duplicates(rated, differs, later)
    used = int(np.count_nonzero(~is_dropped))
    remark = _in_words(rated.rater[later], names, is_dropped, differs, options)
    return Repeats(rated.without(later[is_dropped]), used, (remark,))
