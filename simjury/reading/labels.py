"""What labels mean: which is positive, and which negative. It never guesses."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MAX_CLASSES, TWO_CLASSES, Array
from simjury.reading.cells import key_of, natural_order, number_of
from simjury.reading.columns import Column
from simjury.reading.options import DataOptions

NEGATIVE, POSITIVE = 0, 1
MOST_LABELS = 4
"""A rater may have two labels, and two more for a tie or a missing rating."""
_FEW_LABELS = range(1, MAX_CLASSES + 1)
_DIGITS = "0/1"
_VOCABULARIES = (
    _DIGITS,
    "no,n/yes,y",
    "false,f/true,t",
    "negative,neg/positive,pos",
    "-/+",
    "not guilty,acquit,acquits,acquitted,acquittal/guilty,convict,convicts,convicted,conviction",
    "absent/present",
    "fail/pass",
    "reject/accept",
)


class Word(NamedTuple):
    vocabulary: str
    side: int


WORDS = {
    word: Word(vocabulary, side)
    for vocabulary in _VOCABULARIES
    for side, words in enumerate(vocabulary.split("/"))
    for word in words.split(",")
}
Meanings = dict[str, int]
"""From a label to its side."""


def is_rating(key: str) -> bool:
    """Whether it is a usual way to write a rating, even if, like 2, its side is not plain."""
    return key in WORDS or key == "2"


def vocabularies_of(keys: Iterable[str]) -> set[str]:
    return {WORDS[key].vocabulary for key in keys if key in WORDS}


def _two_sided(keys: Iterable[str]) -> set[str]:
    """The vocabularies of which both sides occur."""
    words = {WORDS[key] for key in keys if key in WORDS}
    return {own for own, side in words if Word(own, 1 - side) in words}


def are_two_sides(keys: Collection[str]) -> bool:
    """Whether all are plain words for positive or negative, each beside its opposite."""
    return all(key in WORDS for key in keys) and vocabularies_of(keys) == _two_sided(keys)


def is_formula(key: str) -> bool:
    """A workbook gives a formula's text where it holds no value for it."""
    return bool(re.match(r"=\S*[\w)]", key))


def glanced(column: Column) -> Column:
    """A glance, unless that misses all the few cells that a member of a crowd filled."""
    return column.glance if column.glance.codes.max() >= 0 else column


def has_few_labels(column: Column, options: DataOptions) -> bool:
    """Few enough to be classes, if some are misspelt."""
    part = glanced(column)
    return part.codes.max() < 10 * MAX_CLASSES and len(part.tally(options.no_class)) in _FEW_LABELS


def holds_ratings(column: Column, options: DataOptions) -> bool:
    """Whether two labels fill most of its cells, and both are ratings; or any number of classes."""
    if options.names_levels:
        return is_mostly_ratings(column, options)
    tally = column.glance.tally(options.no_class)
    commonest = list(tally)[:2]
    if 2 * sum(tally[key] for key in commonest) <= sum(tally.values()):
        return False
    stated = column.glance.matching([*options.positive, *options.negative])
    return len(commonest) == 2 and all(is_rating(key) or key in stated for key in commonest)


def is_mostly_ratings(column: Column, options: DataOptions) -> bool:
    """One with a stray label counts too, so that the label is reported and not passed over."""
    if options.takes_all_labels:
        return has_few_labels(column, options)
    part = glanced(column)
    tally = part.tally(options.no_class)
    stated = part.matching([*options.class_words, *options.bins])
    usual = [] if options.labels else list(filter(is_rating, tally))
    ratings = [key for key in tally if key in usual or key in stated or is_formula(key)]
    are_most_cells = 2 * sum(tally[key] for key in ratings) > sum(tally.values())
    return are_most_cells or (len(ratings) > 1 and len(tally) <= MOST_LABELS)


def unexpected(column: Column, key: str, advice: str, why: str = "") -> InputError:
    where = column.at(column.holds([key]))
    if is_formula(key):
        return InputError(
            f"the formula {where} was never computed. Open the workbook in a spreadsheet program "
            f"and save it, or leave the column out with --ignore {shlex.quote(column.name)}"
        )
    shown = column.shown(key)[:60]
    joiner = "=" if shown.startswith("-") else " "
    quoted = shown if re.fullmatch(r"[\w.+-]+", shown) else f'"{shown}"'
    fault = f"the label {where} {why}" if why else f"unexpected label {where}"
    return InputError(f"{fault}. If it means no rating, pass --missing{joiner}{quoted}; {advice}")


class _Panel:
    """The columns that hold ratings, and the steps that give each label a side."""

    def __init__(self, columns: Sequence[Column], options: DataOptions) -> None:
        self.options = options
        self.tallies = {column: column.tally(options.no_class) for column in columns}
        self.stated = {column: self._stated(column) for column in columns}
        self.labels = {key for tally in self.tallies.values() for key in tally}

    def _stated(self, column: Column) -> Meanings:
        positive = column.matching(self.options.positive)
        negative = column.matching(self.options.negative)
        if both := positive & negative:
            raise InputError(f"{column.shown(both.pop())!r} cannot be both positive and negative")
        sides = dict.fromkeys(negative, NEGATIVE) | dict.fromkeys(positive, POSITIVE)
        return {key: side for key, side in sides.items() if key in self.tallies[column]}

    def meanings(self) -> dict[Column, Meanings]:
        """What the user said comes first, then what follows from it, then plain words."""
        opposites = self._opposites()
        vocabulary = self._vocabulary()
        found = {}
        for column, tally in self.tallies.items():
            words = {key: vocabulary[key] for key in self._trusted(tally) if key in vocabulary}
            found[column] = words | opposites | self.stated[column]
        return found

    def _opposites(self) -> Meanings:
        """With one side named, the only other label in the columns that use that name."""
        if bool(self.options.positive) == bool(self.options.negative):
            return {}
        others: dict[str, set[str]] = {}
        for column, stated in self.stated.items():
            for name in stated:
                others.setdefault(name, set()).update(self.tallies[column].keys() - stated.keys())
        side = NEGATIVE if self.options.positive else POSITIVE
        return {
            other: side
            for name, rest in others.items()
            for other in rest
            if len(rest) == 1 and (name not in WORDS or WORDS.get(other) != WORDS[name])
        }

    def _vocabulary(self) -> Meanings:
        """The plain words' sides, as far as the options leave them plain."""
        stated = {key_of(label): NEGATIVE for label in self.options.negative}
        stated |= {key_of(label): POSITIVE for label in self.options.positive}
        for own in self.stated.values():
            stated |= own
        turned = vocabularies_of(k for k in stated if k in WORDS and WORDS[k].side != stated[k])
        if turned:  # whether the other vocabularies are turned round too is not known
            return {key: 1 - word.side for key, word in WORDS.items() if word.vocabulary in turned}
        used = self.labels & stated.keys()
        on_another_scale = any(key not in WORDS and not np.isnan(number_of(key)) for key in used)
        return {
            key: word.side
            for key, word in WORDS.items()
            if not (on_another_scale and word.vocabulary == _DIGITS)
        }

    def _trusted(self, tally: dict[str, int]) -> list[str]:
        """A word is a rating only beside its opposite: a `-` among 0s and 1s may be a gap."""
        own = vocabularies_of(tally)
        everywhere = vocabularies_of(self.labels)
        if len(own) > 1 and _two_sided(tally):
            trusted = _two_sided(tally)
        elif len(everywhere) > 1:
            trusted = _two_sided(self.labels)
        else:
            trusted = own
        return [key for key in tally if key in WORDS and WORDS[key].vocabulary in trusted]

    def refuse_unexplained(self, column: Column, known: Meanings) -> None:
        unexplained = [key for key in self.tallies[column] if key not in known]
        if not unexplained:
            return
        first, *second = list(self.tallies[column])[:2]
        is_plain = not second or {first, *second} <= known.keys()
        shares_scale = all(set(tally) & {first, *second} for tally in self.tallies.values())
        if not is_plain and not is_formula(first) and "0" not in self.labels and shares_scale:
            self._refuse_without_direction(column, sorted([first, *second]))
        first_seen = column.keys[column.codes[column.holds(unexplained).argmax()]]
        raise unexpected(
            column,
            unexplained[-1] if len(self.tallies[column]) == 3 else first_seen,
            "if it is a rating, list it in --positive or --negative, or in --abstain if it is "
            "neither; for more than two classes pass --labels all, and for grades --scale; if the "
            "column is not a rater, name those that are with --raters",
        )

    def _refuse_without_direction(self, column: Column, pair: list[str]) -> None:
        if self.options.positive or self.options.negative or _two_sided(self.labels):
            return
        first, second = map(column.shown, pair)
        if len(self.labels) > 2:
            raise InputError(
                f"there are {len(self.labels):,} labels, such as {first!r} and {second!r}. If "
                "each is a class, pass --labels all, or for grades --scale; otherwise say which is "
                "positive with --positive, and list the others in --negative, --abstain or "
                "--missing"
            )
        raise InputError(
            f"the ratings are {first!r} and {second!r}, and either could be the positive one "
            "(guilty, diseased); say which with --positive"
        )


@dataclass(frozen=True)
class Coded:
    codes: list[Array]
    """Each column's classes, and -1 for none."""
    sentence: str
    """Which labels were taken as which."""
    class_labels: tuple[str, ...]
    """The file's own words for the classes."""
    classes: tuple[str, ...] = TWO_CLASSES


def word_for(column: Column, key: str) -> str:
    """As the file most often writes a label; but 1 for `1.0`."""
    return column.shown(key) if np.isnan(number_of(key)) else key


def _name_of_side(spellings: dict[str, str], otherwise: str) -> str:
    """One of a side's synonyms, or all of the labels that it merges."""
    if spellings and all(key in WORDS for key in spellings):
        return next(iter(spellings.values()))
    return "/".join(sorted(spellings.values(), key=natural_order)) or otherwise


def binary(columns: Sequence[Column], options: DataOptions) -> Coded:
    if not columns and (options.positive or options.negative):
        raise InputError("--scale runs from negative to positive; leave out those two options")
    for option, stated in ("positive", options.positive), ("negative", options.negative):
        if stated and not any(column.matching(stated) for column in columns):
            seen = ", ".join(repr(columns[0].shown(key)) for key in list(columns[0].tally())[:6])
            raise InputError(f"--{option} {','.join(stated)} is none of the labels: {seen}")
    panel = _Panel(columns, options)
    codes = []
    spellings: list[dict[str, str]] = [{}, {}]
    words: list[dict[str, str]] = [{}, {}]
    for column, known in panel.meanings().items():
        panel.refuse_unexplained(column, known)
        sides = {key: known[key] for key in panel.tallies[column]}
        codes.append(column.mapped(sides, np.int8))
        for key, side in sides.items():
            spellings[side].setdefault(key, column.shown(key))
            words[side].setdefault(key, word_for(column, key))
    negative, positive = (", ".join(map(repr, sorted(own.values()))) or "none" for own in spellings)
    names = _name_of_side(words[NEGATIVE], "negative"), _name_of_side(words[POSITIVE], "positive")
    return Coded(codes, f"Taken as positive: {positive}; as negative: {negative}.", names)
