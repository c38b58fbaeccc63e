"""From the columns of ratings and of the truth to levels: classes, grades and abstentions."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import Array, Variable
from simjury.reading import classes, labels
from simjury.reading.columns import Column
from simjury.reading.labels import Coded
from simjury.reading.options import DataOptions
from simjury.reading.spellings import merged_in_words, no_rating_in_words
from simjury.reading.tabulation import CodedRows

_FEWEST_GRADES = 3


@dataclass(frozen=True)
class Coding:
    ratings: list[Array]
    """Each rater column's levels, and -1 for no rating."""
    truth: Array | None
    classes: tuple[str, ...]
    class_labels: tuple[str, ...]
    on_scale: set[Column]
    options: DataOptions
    sentences: list[str]

    def variable(self, name: str, column: Column, abstains: bool) -> Variable:
        """A rater whose ratings are in that column."""
        if column in self.on_scale:
            return Variable(name, "rater", self.options.scale, is_scale=True)
        return Variable(name, "rater", self.classes + self.options.abstain[: int(abstains)])

    def in_words(self, rows: CodedRows) -> list[str]:
        """What the labels were taken for, with how many ratings each class has in those rows."""
        options = self.options
        if not options.labels and not options.abstain:
            return self.sentences
        *of_classes, abstentions = rows.ratings_by_level()
        pairs = zip(self.class_labels, of_classes, strict=True)
        counted = ", ".join(f"{name!r} ({ratings:,.0f})" for name, ratings in pairs)
        sentences = [f"Classes, and their ratings: {counted}."] if options.labels else []
        sentences += self.sentences
        if options.abstain:
            listed = ", ".join(map(repr, options.abstain))
            sentences.append(f"Taken as an abstention: {listed} ({abstentions:,.0f}).")
        return sentences


def _refuse_clashes(options: DataOptions) -> None:
    if options.labels and options.scale:
        raise InputError("give --labels for classes, or --scale for grades of one class; not both")
    if options.scale:
        classes.refuse_bad_list(options.scale, "scale", _FEWEST_GRADES, options.spelling)
    if options.abstain:
        classes.refuse_bad_list(options.abstain, "abstain", 1, options.spelling)
    key = options.spelling.key
    meant = {key(label) for label in options.class_words}
    for option, listed in ("abstain", options.abstain), ("missing", options.missing):
        for label in listed:
            if key(label) in meant and (option == "abstain" or options.names_levels):
                raise InputError(f"{label!r} cannot be both a class or grade, and --{option}")


def _with_bins_as_sides(options: DataOptions) -> DataOptions:
    if not options.bins or options.evidence:
        return options
    if options.names_levels:
        raise InputError("--bins makes ratings binary, so it cannot go with --labels or --scale")
    if len(options.bins) != 2:
        raise InputError("to bin ratings, give two --bins: the negative one, then the positive")
    return options.but(negative=options.bins[:1], positive=options.bins[1:])


def _is_plainly_binary(column: Column, options: DataOptions) -> bool:
    """Whether its labels are two sides, of which at least one is not on the scale."""
    held = column.tally(options.no_class).keys()
    if held <= column.matching(options.scale):
        return False
    stated = column.matching([*options.positive, *options.negative])
    is_stated = bool(held & stated) and len(held - stated) <= 1
    return is_stated or all(key in labels.WORDS for key in held)


def _grades(column: Column, options: DataOptions) -> Array:
    levels = classes.levels_by_label(column, options.scale, "scale")
    abstentions = column.matching(options.abstain)
    held = column.tally(options.missing)
    for key in held:
        if key in abstentions:
            raise labels.unexpected(column, key, "a rater on a scale cannot abstain")
        if key not in levels:
            raise labels.unexpected(column, key, "if it is a grade, list it in --scale")
    return column.mapped({key: levels[key] for key in held}, np.int8)


def _refuse_abstaining_truth(truth: Column, options: DataOptions) -> None:
    """Leaving such cases unverified would pick the verified ones by their truth."""
    for key in truth.matching(options.abstain) & truth.tally(options.missing).keys():
        label = truth.shown(key)
        raise InputError(
            f"the truth cannot abstain: {truth.at(truth.holds([key]))}. If it is a class, use "
            f"--labels in place of --abstain. To leave those cases out, pass --where "
            f"{shlex.quote(f'{truth.name}!={label}')}; if their truth is just unknown, pass "
            f"--missing={shlex.quote(label)} as well"
        )


def _with_abstentions(raters: Sequence[Column], coded: Coded, options: DataOptions) -> list[Array]:
    """The raters' codes, in which an abstention comes after the classes."""
    abstains = [column.holds(column.matching(options.abstain)) for column in raters]
    if options.takes_all_labels and not any(own.any() for own in abstains):
        # Misspelt, it would leave the real one a class.
        raise InputError(
            f"--abstain {','.join(options.abstain)} is none of the labels: "
            f"{', '.join(coded.classes)}"
        )
    level = np.int8(len(coded.classes))
    return [np.where(own, level, coded.codes[place]) for place, own in enumerate(abstains)]


def _scale_in_words(others: Sequence[Column], options: DataOptions) -> str:
    sentence = f"Grades, from negative to positive: {', '.join(options.scale)}."
    if others:
        sentence += f" Not on that scale: {', '.join(column.name for column in others)}."
    return sentence


def code(raters: Sequence[Column], truth: Column | None, options: DataOptions) -> Coding:
    """A long table's crowd has one column of `raters`, which holds everybody's ratings."""
    _refuse_clashes(options)
    options = _with_bins_as_sides(options)
    truths = [truth] if truth else []
    if truth and options.abstain:
        _refuse_abstaining_truth(truth, options)

    graded = [c for c in raters if options.scale and not _is_plainly_binary(c, options)]
    if options.scale and not graded:
        raise InputError(f"no rater uses the --scale {','.join(options.scale)}")
    levels = {column: _grades(column, options) for column in graded}
    others = [column for column in raters if column not in levels]
    sentences = [_scale_in_words(others, options)] if graded else []

    if options.labels:
        coded = classes.coded(others, truths, options)
    else:
        coded = labels.binary([*others, *truths], options)
    if coded.sentence and (others or truth):
        sentences.append(coded.sentence)
    if options.names_levels:
        sentences += merged_in_words(graded or [*others, *truths], options)
        sentences += no_rating_in_words(raters, options)
    codes = coded.codes[: len(others)]
    if options.abstain:
        codes = _with_abstentions(others, coded, options)
    levels |= zip(others, codes, strict=True)
    return Coding(
        ratings=[levels[column] for column in raters],
        truth=coded.codes[-1] if truth else None,
        classes=coded.classes,
        class_labels=coded.class_labels,
        on_scale=set(graded),
        options=options,
        sentences=sentences,
    )
