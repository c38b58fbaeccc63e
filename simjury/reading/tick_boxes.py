"""Raters who only mark the positive cases, so that a blank may be a negative rating."""

from collections.abc import Sequence

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, Array
from simjury.reading.columns import Column
from simjury.reading.labels import NEGATIVE, POSITIVE, WORDS
from simjury.reading.options import DataOptions

_MANY_BLANKS = 0.1
"""A smaller share, beside one label, is rather a few missing ratings."""


def is_tick_box(column: Column, options: DataOptions) -> bool:
    """Whether it holds one label, which is no word for negative, and otherwise blanks."""
    if len(column.glance.tally(options.no_class)) > 1:
        return False
    labels = list(column.tally(options.no_class))
    if len(labels) != 1 or (labels[0] in WORDS and WORDS[labels[0]].side == NEGATIVE):
        return False
    return options.blanks == "negative" or bool(column.is_blank.mean() >= _MANY_BLANKS)


def with_ticks_settled(
    raters: Sequence[Column | None], codes: Sequence[Array], options: DataOptions
) -> list[Array]:
    """The raters' codes. It stops at a tick box, unless `--blanks` says what its blanks are.

    A rater on a scale is None.
    """
    boxes = {
        place: rater
        for place, rater in enumerate(raters)
        if rater and is_tick_box(rater, options) and (codes[place] == POSITIVE).any()
    }
    if options.blanks == "negative" and not boxes:
        raise InputError("--blanks negative found no rater with only positive ratings and blanks")
    settled = list(codes)
    if not boxes or options.blanks == "missing":
        return settled
    others = [own != MISSING for place, own in enumerate(codes) if place not in boxes]
    is_a_case = np.logical_or.reduce(others) if others else True
    for place, box in boxes.items():
        unticked = box.is_blank & is_a_case
        if options.blanks != "negative" and unticked.any():
            raise InputError(
                f"{box.at(unticked)} may be a box left unticked, since that column holds "
                "no negative rating. Pass --blanks negative if so, or --blanks missing"
            )
        settled[place] = np.where(unticked, NEGATIVE, codes[place]).astype(np.int8)
    return settled
