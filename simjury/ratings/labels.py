"""What labels mean: which is positive, and the order of an ordered scale. It never guesses."""

from collections import Counter

import numpy as np

from simjury.errors import InputError
from simjury.ratings.columns import Column, key_of, number_of
from simjury.ratings.options import DataOptions
from simjury.tables import Array

_OPPOSITES = (
    "no/yes, n/y, false/true, f/t, neg/pos, negative/positive, -/+, not guilty/guilty, "
    "acquit/convict, acquitted/convicted, acquittal/conviction, absent/present, fail/pass"
)
WORDS = {
    word: level for pair in _OPPOSITES.split(", ") for level, word in enumerate(pair.split("/"))
}
_SCALES = ("weak", "medium", "moderate", "strong"), ("low", "medium", "moderate", "high")
MAX_LEVELS = {"evidence": 12, "group": 100}


def is_rating(key: str) -> bool:
    return key in WORDS or key in ("0", "1", "2")


def _labels(column: Column, options: DataOptions) -> dict[str, int]:
    missing = column.matching(options.missing)
    return {key: times for key, times in column.tally().items() if key not in missing}


def _unexpected(column: Column, key: str, advice: str) -> InputError:
    shown = column.shown(key)
    quoted = shown if shown.replace(".", "").isalnum() else f'"{shown}"'
    return InputError(
        f"unexpected label {column.at_label(key)}. If it means no rating, pass "
        f"--missing{'=' if shown[0] == '-' else ' '}{quoted}; {advice}"
    )


def _stated(column: Column, options: DataOptions) -> dict[str, int]:
    """The labels whose meaning the options give, or that are words with one plain meaning."""
    positive, negative = column.matching(options.positive), column.matching(options.negative)
    if both := positive & negative:
        raise InputError(f"{column.shown(both.pop())!r} cannot be both positive and negative")
    stated = dict.fromkeys(negative, 0) | dict.fromkeys(positive, 1)
    named = {key_of(label): 0 for label in options.negative}
    named |= {key_of(label): 1 for label in options.positive} | stated
    turned = any(WORDS.get(key, level) != level for key, level in named.items())
    meanings = {word: level ^ turned for word, level in WORDS.items()} | stated
    return {key: meanings[key] for key in _labels(column, options) if key in meanings}


def _implied(
    columns: list[Column], meanings: list[dict[str, int]], options: DataOptions
) -> dict[str, int]:
    """The meaning of the other labels: 0 and 1, or the one label that is not the positive one."""
    rest: Counter[str] = Counter()
    for column, known in zip(columns, meanings, strict=True):
        if len(set(known.values())) < 2:
            rest.update({k: n for k, n in _labels(column, options).items() if k not in known})
    commonest = [key for key, _ in rest.most_common(2)]
    if not rest or (options.positive and options.negative):
        return {}
    if options.positive or options.negative:
        stated = options.positive or options.negative
        # A column with two labels that the option does not name is on a scale of its own.
        for column, known in zip(columns, meanings, strict=True):
            if not known and len(labels := list(_labels(column, options))) > 1:
                raise InputError(
                    f"column {column.name!r} holds {' and '.join(map(repr, labels[:2]))}, not "
                    f"{' or '.join(map(repr, stated))}; add its positive label to --positive"
                )
        return {commonest[0]: int(not options.positive)}
    if "0" in rest or commonest == ["1"]:
        return {"0": 0, "1": 1}
    if len(commonest) == 2 and not all(meanings):
        first, second = (
            next(c.shown(k) for c in columns if k in c.keys) for k in sorted(commonest)
        )
        raise InputError(
            f"the ratings are {first!r} and {second!r}, and either could be the positive one "
            "(guilty, diseased); say which with --positive"
        )
    return {}


def binary(columns: list[Column], options: DataOptions) -> tuple[list[Array], str]:
    """Each column as 1, 0 or -1 for missing, and a sentence on which labels were which."""
    for option in "positive", "negative":
        stated = getattr(options, option)
        if stated and not any(column.matching(stated) for column in columns):
            seen = ", ".join(repr(columns[0].shown(key)) for key in list(columns[0].tally())[:6])
            raise InputError(f"--{option} {','.join(stated)} is none of the labels: {seen}")
    meanings = [_stated(column, options) for column in columns]
    implied = _implied(columns, meanings, options)
    shown: tuple[dict[str, str], dict[str, str]] = {}, {}
    for column, known in zip(columns, meanings, strict=True):
        for key in _labels(column, options):
            if key not in known | implied:
                raise _unexpected(
                    column,
                    key,
                    "if it is a rating, list it in --positive or --negative; if the column is not "
                    "a rater, name those that are with --raters",
                )
            shown[known.setdefault(key, implied.get(key, 0))].setdefault(key, column.shown(key))
    negative, positive = (", ".join(map(repr, sorted(side.values()))) or "none" for side in shown)
    codes = [column.mapped(known, np.int8) for column, known in zip(columns, meanings, strict=True)]
    return codes, f"Taken as positive: {positive}; as negative: {negative}."


def binned(column: Column, options: DataOptions) -> tuple[Array, tuple[str, ...]]:
    labels, levels = _labels(column, options), dict[str, int]()
    for level, span in enumerate(options.bins):
        for key in column.matching([span]) & set(labels):
            if levels.setdefault(key, level) != level:
                raise InputError(f"--bins puts {column.shown(key)!r} in two bins")
    for key in labels.keys() - levels.keys():
        raise _unexpected(column, key, "otherwise cover it with --bins")
    used = sorted(set(levels.values()))
    codes = column.mapped({key: used.index(level) for key, level in levels.items()}, np.int8)
    return codes, tuple(options.bins[level] for level in used)


def _in_scale_order(column: Column, labels: dict[str, int]) -> list[str]:
    """An ordered scale's labels. One that is off the scale is a missing-value code or a typo."""
    stored = dict(zip(column.keys, map(number_of, column.stored_keys), strict=True))
    commonest = next(iter(labels))
    if not np.isnan(stored[commonest]):
        scale = sorted((key for key in labels if not np.isnan(stored[key])), key=stored.__getitem__)
        steps = np.diff([stored[key] for key in scale])
        runs = np.cumsum([0, *(steps > 1.5 * np.min(steps, initial=np.inf, where=steps >= 1))])
        scale = list(np.compress(runs == runs[scale.index(commonest)], scale))
    else:
        words = max(_SCALES, key=lambda words: len(labels.keys() & set(words)))
        scale = [word for word in words if word in labels] if commonest in words else sorted(labels)
    for key in labels.keys() - set(scale):
        raise _unexpected(column, key, "if it is on the scale, list the scale's levels with --bins")
    return scale


def categorical(column: Column, role: str, options: DataOptions) -> tuple[Array, tuple[str, ...]]:
    """An evidence rating's or a group's levels, and each cell's level."""
    if role == "evidence" and options.bins:
        codes, levels = binned(column, options)
    else:
        labels = _labels(column, options)
        if len(labels) > MAX_LEVELS[role]:
            raise InputError(
                f"the {role} column {column.name!r} has {len(labels):,} levels; the limit is "
                f"{MAX_LEVELS[role]}" + (". Merge them with --bins" if role == "evidence" else "")
            )
        keys = _in_scale_order(column, labels) if labels and role == "evidence" else sorted(labels)
        codes = column.mapped({key: level for level, key in enumerate(keys)}, np.int8)
        levels = tuple(map(column.shown, keys))
    if len(levels) < 2:
        raise InputError(f"the {role} column {column.name!r} needs at least two levels")
    return codes, levels
