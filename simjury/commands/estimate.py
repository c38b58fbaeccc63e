"""`estimate`: apply an estimator to real data, or several side by side."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, overload

from simjury.bounds.limits import Plausible
from simjury.commands.comparison import Comparison
from simjury.commands.estimation import Estimation
from simjury.core.errors import InputError
from simjury.core.estimands import choose
from simjury.core.names import names_in
from simjury.core.tables import Counts, Layout
from simjury.estimation.choice import Choice, choose_estimator, read_with
from simjury.plugins.discovery import EstimatorKind
from simjury.reading.reader import Source

_SEVERAL_KINDS = re.compile(r"[\w-]+(,[\w-]+)+")
_SEVERAL_PRESETS = re.compile(r"\d\w?(,\d\w?)+")
"""Only presets can share a string, since a comma may be part of a formula."""

ModelName = str | int


def _several(value: Any, joined: re.Pattern[str]) -> list[Any]:
    """One value or a list of them, where a string that matches `joined` is a list too."""
    values: list[Any] = []
    for each in value if isinstance(value, list | tuple) else [value]:
        is_joined = isinstance(each, str) and joined.fullmatch(each)
        values += each.split(",") if is_joined else [each]
    return values


def _choice(
    kind: EstimatorKind | None, options: dict[str, Any], plausible: Plausible, counts: Counts
) -> Choice:
    """An estimator that has options like those of the bounds gets them too."""
    if kind not in (None, "auto") and (stated := plausible.given()):
        with suppress(InputError):
            return choose_estimator(kind, options | stated, counts)
    return choose_estimator(kind, options, counts)


def _labelled(choices: list[Choice]) -> dict[str, Choice]:
    """Without repeats. Different estimators of one name are numbered, so that none is lost."""
    labelled: dict[str, Choice] = {}
    for choice in choices:
        if choice in labelled.values():
            continue
        name = choice.label.removeprefix("loglinear ")
        labels = itertools.chain([name], (f"{name} ({k})" for k in itertools.count(2)))
        labelled[next(label for label in labels if label not in labelled)] = choice
    return labelled


def _estimands_of_each(
    choices: dict[str, Choice], layout: Layout, wanted: Sequence[str] | None
) -> dict[str, list[str]]:
    """Of those that are wanted, each gives what it can. One at least must give each."""
    offers = {label: each.estimator.offered(layout, wanted) for label, each in choices.items()}
    chosen = set(choose(list(dict.fromkeys(itertools.chain(*offers.values()))), wanted))
    given = {label: [name for name in own if name in chosen] for label, own in offers.items()}
    for label, names in given.items():
        if chosen and not names:
            raise InputError(
                f"{label} gives none of these estimands; leave it out, or ask for more"
            )
    return given


@overload
def estimate(
    data: Source,
    estimator: EstimatorKind | None = None,
    *,
    model: ModelName | None = None,
    estimands: Sequence[str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Estimation: ...


@overload
def estimate(
    data: Source,
    estimator: Sequence[EstimatorKind],
    *,
    model: ModelName | Sequence[ModelName] | None = None,
    estimands: Sequence[str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Estimation | Comparison: ...


@overload
def estimate(
    data: Source,
    estimator: EstimatorKind | None = None,
    *,
    model: Sequence[ModelName],
    estimands: Sequence[str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Estimation | Comparison: ...


def estimate(
    data: Source,
    estimator: EstimatorKind | Sequence[EstimatorKind] | None = None,
    *,
    model: ModelName | Sequence[ModelName] | None = None,
    estimands: Sequence[str] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Estimation | Comparison:
    """Estimate raters' accuracy from real data.

    Args:
        data: A file, a list of files, the name of a bundled data set, or a DataFrame.
        estimator: A name that `simjury.list()` shows, `file.py:name`, a function, or an
            `Estimator` or its class; or a list of these. By default, one that suits the data.
        model: A preset such as "3b" or a formula, or a list of these. Alone, it implies the
            estimator `loglinear`.
        estimands: Names such as "accuracy[jury]", or families such as "accuracy". By default all.
        out: A folder for the result and its report. By default nothing is written.
        **options: The data options, such as `raters` and `group`; the estimator's, such as
            `interval` and `level`; and those of the bounds:
            max_odds_ratio: The most that two raters may err together (20).
            max_group_ratio: The most that a rater's odds of error may differ by group (20).

    Returns:
        An `Estimation`, or a `Comparison` if there are several estimators or models. Names with
        commas between, as the command line gives them, count as a list.

    Raises:
        InputError: If the data or the options will not do, or the estimator fails on the data.
    """
    ratings, options = read_with(data, options)
    plausible = Plausible.take_from(options)
    choices = []
    for kind in _several(estimator, _SEVERAL_KINDS):
        for formula in _several(model, _SEVERAL_PRESETS):
            own = options if formula is None else options | {"model": formula}
            choices.append(_choice(kind, own, plausible, ratings.counts))
    if not choices:
        raise InputError("the list of estimators or models is empty")

    wanted = names_in(estimands) if isinstance(estimands, str) else estimands
    labelled = _labelled(choices)
    estimations = {
        label: Estimation.of(ratings, labelled[label], names, plausible, bool(wanted))
        for label, names in _estimands_of_each(labelled, ratings.counts.layout, wanted).items()
    }
    result = Comparison(estimations) if len(estimations) > 1 else estimations.popitem()[1]
    if out is not None:
        result.save(out)
    return result
