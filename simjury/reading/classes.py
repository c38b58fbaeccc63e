"""`--labels`: the classes that the user lists, or all that the file holds."""

from collections.abc import Collection, Sequence

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MAX_CLASSES
from simjury.reading import labels
from simjury.reading.cells import Spelling, key_of, natural_order, number_of
from simjury.reading.columns import Column
from simjury.reading.labels import POSITIVE, WORDS, Coded
from simjury.reading.odd_labels import doubt_labels
from simjury.reading.options import DataOptions
from simjury.reading.spellings import doubt_spellings


def levels_by_label(column: Column, listed: Sequence[str], option: str) -> dict[str, int]:
    """From each of a column's labels to its place in an option's list, if it has one."""
    levels: dict[str, int] = {}
    for place, label in enumerate(listed):
        for key in column.matching([label]):
            if levels.setdefault(key, place) != place:
                raise InputError(f"--{option} lists {column.shown(key)!r} twice")
    return levels


def refuse_bad_list(listed: Sequence[str], option: str, fewest: int, spelling: Spelling) -> None:
    if not fewest <= len(listed) <= MAX_CLASSES:
        raise InputError(
            f"--{option} takes from {fewest} to {MAX_CLASSES} labels with commas between, and was "
            f"given {len(listed):,}"
        )
    keys = list(map(spelling.key, listed))
    for label, key in zip(listed, keys, strict=True):
        if not key:
            raise InputError(f"--{option} lists {label!r}, which is read as no rating")
        if keys.count(key) > 1:
            raise InputError(f"--{option} lists {label!r} twice")


def _spellings(columns: Sequence[Column], options: DataOptions) -> dict[str, str]:
    """Every label that occurs, and how it is written."""
    spellings: dict[str, str] = {}
    for column in columns:
        for part in column.glance, column:  # a glance is enough to refuse millions of ids
            if len(tally := part.tally(options.no_class)) > MAX_CLASSES:
                raise InputError(
                    f"column {column.name!r} has more than {MAX_CLASSES} labels, which is the "
                    "limit for classes. If it holds ids or scores, name the ratings with --raters "
                    "or --long, or cut the scores in two with --bins"
                )
        spellings |= {key: labels.word_for(column, key) for key in tally if key not in spellings}
    doubt_spellings(columns, options)
    if not 2 <= len(spellings) <= MAX_CLASSES:
        raise InputError(
            f"--labels all found {len(spellings):,} labels, and takes from 2 to {MAX_CLASSES}"
        )
    return spellings


def _in_order(keys: Collection[str]) -> list[str]:
    if np.isnan(list(map(number_of, keys))).any():
        return sorted(keys, key=natural_order)
    return sorted(keys, key=number_of)


def _is_named(label: str, named: Sequence[str], columns: Sequence[Column]) -> bool:
    key = columns[0].spelling.key
    is_spelt_alike = key(label) in map(key, named)
    return is_spelt_alike or any(c.matching([label]) & c.matching(named) for c in columns)


def _is_positive_first(
    pair: Sequence[str], columns: Sequence[Column], options: DataOptions
) -> bool:
    """The options decide, then plain words. Otherwise the second is the positive one."""
    answers = set()
    for option, named in ("positive", options.positive), ("negative", options.negative):
        if named:
            first, second = (_is_named(label, named, columns) for label in pair)
            if first == second:
                raise InputError(f"--{option} must name one of the classes {' and '.join(pair)}")
            answers.add(first == (option == "positive"))
    if len(answers) > 1:
        raise InputError("--positive and --negative name the same class")
    if answers:
        return answers.pop()
    one, other = (WORDS.get(key_of(label)) for label in pair)
    return bool(one and other and one.side > other.side)


def coded(raters: Sequence[Column], truth: Sequence[Column], options: DataOptions) -> Coded:
    """`truth` is one column or none."""
    columns = [*raters, *truth]
    spellings: dict[str, str] = {}
    if options.takes_all_labels:
        spellings = _spellings(columns, options)
        if len(spellings) > 2 and labels.are_two_sides(spellings):
            return labels.binary(columns, options)
        doubt_labels(raters, truth, {key: spellings[key] for key in _in_order(spellings)}, options)
        classes = tuple(spellings[key] for key in _in_order(spellings))
    else:
        refuse_bad_list(options.labels, "labels", 2, options.spelling)
        classes = options.labels
    if len(classes) > 2 and (options.positive or options.negative):
        raise InputError(
            f"with {len(classes)} classes none is the positive one. To merge them into two, leave "
            "out --labels, and list each in --positive or --negative"
        )
    if len(classes) == 2 and _is_positive_first(classes, columns, options):
        classes = classes[::-1]

    codes = []
    found = {key: classes.index(spelt) for key, spelt in spellings.items()}
    for column in columns:
        levels = found or levels_by_label(column, classes, "labels")
        tally = column.tally(options.no_class)
        for key in tally:
            if key not in levels:
                advice = "if it is a class, list it in --labels; if it is no class, in --abstain"
                raise labels.unexpected(column, key, advice)
        codes.append(column.mapped({key: levels[key] for key in tally}, np.int8))
    sentence = f"Taken as positive: {classes[POSITIVE]!r}." if len(classes) == 2 else ""
    return Coded(codes, sentence, classes, classes)
