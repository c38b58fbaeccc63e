"""Ratings that a heading spells out, such as `jury guilty`, `A+/B-` or `n10`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simjury.reading.labels import WORDS


def _name_then_rating(words: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    any_word = "|".join(longest_first).replace(" ", "[ _-]")
    whole_word = rf"(?<![^\W_])(?:{any_word})(?![^\W_])"
    sign = r"[+-](?![^\W_]{2})"  # and not a hyphen within a name
    return re.compile(rf"[\s/,;&_]*(.*?)[\s:=_(]*({whole_word}|{sign})\)?", re.IGNORECASE)


_WORDS = [word for word in WORDS if word not in "+-"]
_READINGS = (
    _name_then_rating(word for word in _WORDS if len(word) > 1),
    _name_then_rating(_WORDS),
)
"""A digit or a letter is a rating only if nothing else is: in `Test 1 positive` it is a name."""
_RUN_TOGETHER = re.compile(r"(?:[a-z]+_?)?([01]{2,})|([pn]{2,}|[yn]{2,}|[+-]{2,})", re.IGNORECASE)
_NAME_FIRST = re.compile(r"(judge|jury)[ _:=]|([^:=<>]+?) ?[:=]", re.IGNORECASE)
"""Before a label that is no plain word for a rating."""
_LETTERS = {"p": "yes", "y": "yes", "n": "no"}


class Spelt(NamedTuple):
    rater: str
    rating: str


def _read(heading: str, reading: re.Pattern[str]) -> list[Spelt]:
    found, place = [], 0
    while part := reading.match(heading, place):
        found.append(Spelt(part[1], part[2]))
        place = part.end()
    return found if place == len(heading) else []


def ratings_in(heading: str) -> list[Spelt]:
    """Nothing, unless the whole heading is raters and their ratings."""
    if together := _RUN_TOGETHER.fullmatch(heading.strip("()")):
        letters = (together[1] or together[2]).lower()
        return [Spelt("", _LETTERS.get(letter, letter)) for letter in letters]
    if heading.endswith(("+", "-")):
        heading = re.sub(r"(?<=[+-])(?=\w)", " ", heading)  # as in T1+T2-
    return next(filter(None, (_read(heading, reading) for reading in _READINGS)), [])


@dataclass(frozen=True)
class SideLabels:
    rater: str
    ratings: list[str]


def split_labels(labels: Sequence[str]) -> SideLabels:
    """The name with which all of a side's labels start, if there is one, and the rest of each."""
    spelt = [ratings_in(label) for label in labels]
    names = [own[0].rater for own in spelt if len(own) == 1]
    names = names or [found[1] or found[2] for found in map(_NAME_FIRST.match, labels) if found]
    rater = min(names, key=len, default="")
    if not all(label.casefold().startswith(rater.casefold()) for label in labels):
        rater = ""
    if not rater:
        return SideLabels("", list(labels))
    return SideLabels(rater, [label[len(rater) :].strip(" :=_()") for label in labels])
