"""`estimate`: apply an estimator to real data, or several side by side."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.estimands import choose
from simjury.core.estimates import FIELDS, Estimates
from simjury.core.tables import Array, Counts
from simjury.display.document import Document, Shown
from simjury.display.estimate_report import comparison_document, estimate_document
from simjury.estimation.choice import Choice, choose_estimator, how_read, read_with
from simjury.estimation.comparability import incomparable, why_incomparable
from simjury.estimation.records import (
    ComparisonRecord,
    Difference,
    EstimateRecord,
    EstimationRecord,
)
from simjury.inference.agreement import agreement
from simjury.inference.fit_test import FEWEST_CLUSTERS
from simjury.inference.goodness import fit_statistics
from simjury.inference.resampling import Refit, jackknife
from simjury.latent.fit import Fit
from simjury.plugins.discovery import EstimatorKind, is_built_in
from simjury.plugins.functions import describe
from simjury.reading.reader import Ratings, Source

_TEST_SIZE = 0.05
_SEVERAL_KINDS = re.compile(r"[\w-]+(,[\w-]+)+")
_SEVERAL_PRESETS = re.compile(r"\d\w?(,\d\w?)+")
"""Only presets can share a string, since a comma may be part of a formula."""

ModelName = str | int


@dataclass(frozen=True, repr=False, eq=False)
class Estimation(Shown):
    """One estimator's result on real data."""

    ratings: Ratings
    choice: Choice
    counts: Counts
    """The data as the estimator saw them."""
    result: Estimates

    @classmethod
    def of(cls, ratings: Ratings, choice: Choice, names: Sequence[str]) -> Estimation:
        estimator = choice.estimator
        counts = estimator.view(ratings.counts)
        try:
            result = estimator.estimate(counts, names)
        except Exception as error:
            if is_built_in(estimator):
                raise
            raise InputError(f"{choice.label} failed on these data: {describe(error)}") from error
        if result.failures:
            raise InputError(f"{choice.label} failed on these data: {result.failures[0]}")
        return cls(ratings, choice, counts, result)

    @cached_property
    def _rows(self) -> dict[str, EstimateRecord]:
        result = self.result
        columns = self.choice.estimator.columns(self.counts, result)
        bounds = self.choice.estimator.upper_bounds(self.counts.layout)
        ranges = np.full((2, 1, len(result.names)), np.nan)
        if result.ranges is not None:
            ranges = result.ranges
        return {
            name: EstimateRecord(
                **dict(zip(FIELDS, result.values[:, 0, place].tolist(), strict=True)),
                range_low=float(ranges[0, 0, place]),
                range_high=float(ranges[1, 0, place]),
                is_upper_bound=name in bounds,
                further={key: column[place] for key, column in columns.items()},
            )
            for place, name in enumerate(result.names)
        }

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each estimand. One that is not identified has a range and no estimate."""
        rows = [row.to_dict() for row in self._rows.values()]
        index = pd.Index(list(self._rows), name="estimand")
        return pd.DataFrame(rows, index, columns=None if rows else list(FIELDS))

    @cached_property
    def fit(self) -> dict[str, float]:
        """The fit statistics, at the maximum of the likelihood; empty if there is no model."""
        return fit_statistics(self.result.fit) if isinstance(self.result.fit, Fit) else {}

    @cached_property
    def notes(self) -> list[str]:
        """What a reader should know about the result, the gravest first."""
        notes = list(self.choice.estimator.notes(self.counts, self.result))
        if self.fit.get("p_value", 1) < _TEST_SIZE:
            notes.insert(0, "The model does not fit: the data reject it at the 5% level.")
        elif self.fit.get("df") == 0:
            notes.append("No degrees of freedom are left, so the data cannot test the assumptions.")
        elif math.isnan(self.fit.get("p_value", 1)):
            notes.append(f"The fit cannot be tested with fewer than {FEWEST_CLUSTERS} clusters.")
        if not self.counts.is_simple_sample:
            notes.append("Standard errors and intervals allow for the weights or clusters.")
        return notes

    def cases(self) -> pd.DataFrame:
        """Each row that was used, with its probability of being truly positive."""
        everything = self.ratings.counts
        pattern_of_case = self.ratings.pattern
        seen = everything.patterns[:, everything.layout.axes_of(self.counts.layout)]
        chances = self.choice.estimator.case_probabilities(self.counts, self.result, seen)
        if np.isnan(chances).all():
            raise InputError("the data identify no case's probability under this model")

        columns = self.ratings.keys.columns()
        for axis, variable in enumerate(everything.layout.variables, 1):
            codes = everything.patterns[pattern_of_case, axis]
            labels = pd.Categorical.from_codes(codes, variable.levels)
            columns.append(pd.Series(labels, name=variable.name))
        columns.append(pd.Series(chances[pattern_of_case], name="probability"))

        # The input's own headings stay, so that they join back; simjury's give way.
        theirs = {column.name for column in columns[1:-1]}
        for column in columns[0], columns[-1]:
            while column.name in theirs:
                column.name = f"{column.name}_"
        return pd.concat(columns, axis=1)

    @cached_property
    def record(self) -> EstimationRecord:
        estimator = self.choice.estimator
        layout = self.counts.layout
        why = [self.choice.why] if self.choice.why else []
        return EstimationRecord(
            data=self.ratings.name,
            reading=tuple(how_read(self.ratings, self.counts)),
            estimator=self.choice.label,
            options=estimator.given(),
            level=estimator.level,
            gives_upper_bound=bool(estimator.upper_bounds(layout)),
            cases=float(self.counts.n[0]),
            fit=self.fit,
            agreement=agreement(self.counts) if len(layout.raters) > 1 else None,
            estimates=self._rows,
            sensitivity=estimator.sensitivity(self.counts, self.result),
            assumes=estimator.assumes(layout),
            notes=(*why, *self.notes),
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.record.to_dict()

    def document(self) -> Document:
        return estimate_document(self.record)

    def refit_of(self, names: list[str]) -> Refit:
        """Its estimates of `names` on resamples of the whole data."""
        estimator = self.choice.estimator
        refit = estimator.local_refit(self.result)
        columns = [self.result.names.index(name) for name in names]

        def refit_view(resamples: Counts, tables: Array) -> Array:
            return refit(estimator.view(resamples), tables)[:, columns]

        return refit_view


def _difference(first: Estimation, other: Estimation) -> pd.DataFrame:
    """Both are refitted to the same resamples, since their estimates move together."""
    change = (other.estimates.estimate - first.estimates.estimate).dropna()
    names = [name for name in first.result.names if name in change.index]
    refit_first = first.refit_of(names)
    refit_other = other.refit_of(names)

    def refit_change(resamples: Counts, tables: Array) -> Array:
        return refit_other(resamples, tables) - refit_first(resamples, tables)

    se = jackknife(first.ratings.counts, refit_change)[0]
    return pd.DataFrame({"difference": change[names], "se": se})


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    """Several estimators' results on the same data, by label."""

    estimations: dict[str, Estimation]

    @property
    def ratings(self) -> Ratings:
        return next(iter(self.estimations.values())).ratings

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each model's estimates less the first's, with jackknife standard errors (section V.D)."""
        (_, first), *others = self.estimations.items()
        frames = {label: _difference(first, other) for label, other in others}
        return pd.concat(frames, names=["model", "estimand"])

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each model and estimand."""
        frames = {label: each.estimates for label, each in self.estimations.items()}
        return pd.concat(frames, names=["model"])

    @cached_property
    def record(self) -> ComparisonRecord:
        models = {label: each.record for label, each in self.estimations.items()}
        fitted = {label: each.counts for label, each in self.estimations.items() if each.fit}
        for label in incomparable(fitted):
            models[label] = models[label].without_relative_fit()

        differences: dict[str, dict[str, Difference]] = {label: {} for label in list(models)[1:]}
        for (label, name), row in self.differences.to_dict("index").items():
            differences[label][name] = Difference(**row)
        return ComparisonRecord(models, differences, why_incomparable(fitted))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.record.to_dict()

    def document(self) -> Document:
        return comparison_document(self.record)


def _several(value: Any, joined: re.Pattern[str]) -> list[Any]:
    """One value or a list of them, where a string that matches `joined` is a list too."""
    values: list[Any] = []
    for each in value if isinstance(value, list | tuple) else [value]:
        is_joined = isinstance(each, str) and joined.fullmatch(each)
        values += each.split(",") if is_joined else [each]
    return values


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


@overload
def estimate(
    data: Source,
    estimator: EstimatorKind | None = None,
    *,
    model: ModelName | None = None,
    estimands: Sequence[str] | None = None,
    **options: Any,
) -> Estimation: ...


@overload
def estimate(
    data: Source,
    estimator: Sequence[EstimatorKind],
    *,
    model: ModelName | Sequence[ModelName] | None = None,
    estimands: Sequence[str] | None = None,
    **options: Any,
) -> Estimation | Comparison: ...


@overload
def estimate(
    data: Source,
    estimator: EstimatorKind | None = None,
    *,
    model: Sequence[ModelName],
    estimands: Sequence[str] | None = None,
    **options: Any,
) -> Estimation | Comparison: ...


def estimate(
    data: Source,
    estimator: EstimatorKind | Sequence[EstimatorKind] | None = None,
    *,
    model: ModelName | Sequence[ModelName] | None = None,
    estimands: Sequence[str] | None = None,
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
        **options: The data options, such as `raters` and `group`, and the estimator's, such as
            `interval` and `level`.

    Returns:
        An `Estimation`, or a `Comparison` if there are several estimators or models. Names with
        commas between, as the command line gives them, count as a list.

    Raises:
        InputError: If the data or the options will not do, or the estimator fails on the data.
    """
    ratings, options = read_with(data, options)
    choices = []
    for kind in _several(estimator, _SEVERAL_KINDS):
        for formula in _several(model, _SEVERAL_PRESETS):
            own = options if formula is None else options | {"model": formula}
            choices.append(choose_estimator(kind, own, ratings.counts))
    if not choices:
        raise InputError("the list of estimators or models is empty")

    estimations = {}
    for label, choice in _labelled(choices).items():
        offered = choice.estimator.offered(ratings.counts.layout, estimands)
        estimations[label] = Estimation.of(ratings, choice, choose(offered, estimands))
    if len(estimations) > 1:
        return Comparison(estimations)
    return next(iter(estimations.values()))
