"""`estimate`: apply an estimator to real data, or several side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simjury.core.errors import InputError
from simjury.core.estimands import choose
from simjury.core.estimates import FIELDS, Estimates
from simjury.core.strict_json import plain
from simjury.core.tables import Array, Counts
from simjury.display.document import Document, Shown
from simjury.display.estimate_report import comparison_document, estimate_document
from simjury.estimation.choice import Choice, choose_estimator, how_read, read_with
from simjury.inference.agreement import agreement
from simjury.inference.goodness import fit_statistics
from simjury.inference.resampling import Refit, jackknife
from simjury.latent.fit import Fit
from simjury.plugins.discovery import is_built_in
from simjury.plugins.functions import describe
from simjury.reading.reader import Ratings, Source

_DELTAS, _GAMMAS = (-0.1, 0.0, 0.05, 0.1, 0.2), (-0.05, 0.0, 0.02, 0.05, 0.1)


@dataclass(frozen=True, repr=False, eq=False)
class Estimation(Shown):
    ratings: Ratings
    choice: Choice
    counts: Counts
    """The data as the estimator saw them."""
    result: Estimates

    @classmethod
    def of(cls, ratings: Ratings, choice: Choice, names: Sequence[str]) -> "Estimation":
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
    def estimates(self) -> pd.DataFrame:
        """A row for each estimand.

        One that is not identified has a range in place of an estimate.
        """
        result = self.result
        frame = pd.DataFrame(
            result.values[:, 0].T, pd.Index(result.names, name="estimand"), list(FIELDS)
        )
        ranges = np.full((2, len(frame)), np.nan) if result.ranges is None else result.ranges[:, 0]
        frame = frame.assign(
            identified=frame.estimate.notna(), range_low=ranges[0], range_high=ranges[1]
        )
        return frame.assign(**self.choice.estimator.columns(self.counts, result))

    @cached_property
    def fit(self) -> dict[str, float]:
        """The fit statistics, at the maximum of the likelihood; empty if there is no model."""
        return fit_statistics(self.result.fit) if isinstance(self.result.fit, Fit) else {}

    @cached_property
    def notes(self) -> list[str]:
        notes = self.choice.estimator.notes(self.counts, self.result)
        if self.fit.get("p_value", 1) < 0.05:
            notes.insert(0, "The model does not fit: the data reject it at the 5% level.")
        elif self.fit.get("df") == 0:
            notes.append("No degrees of freedom are left, so the data cannot test the assumptions.")
        if self.counts.has_verified_cases[0] and self.choice.estimator.upper_bound:
            notes.append("This estimator does not use the cases of known truth; latent-class does.")
        if not self.counts.is_simple_sample:
            notes.append(
                "Standard errors and intervals allow for the weights or clusters; fit tests cannot."
            )
        return notes

    def _sensitivity(self) -> list[dict[str, float]]:
        """The bound at other values of δ and γ, as in the paper's Table 2."""
        estimator, names = self.choice.estimator, self.result.names[:1]
        if not estimator.upper_bound or names == ["agreement"]:
            return []
        options = [{"delta": delta, "gamma": gamma} for delta in _DELTAS for gamma in _GAMMAS]
        return [
            o | {"accuracy": estimator.but(**o).point(self.counts, names).estimate[0, 0]}
            for o in options
        ]

    def cases(self) -> pd.DataFrame:
        """Each row that was used, with its probability of being truly positive."""
        ratings, everything = self.ratings, self.ratings.counts
        patterns = everything.patterns[:, everything.layout.axes_of(self.counts.layout)]
        chances = self.choice.estimator.case_probabilities(self.counts, self.result, patterns)
        if np.isnan(chances).all():
            raise InputError("the data identify no case's probability under this model")
        columns = ratings.keys.columns()
        for axis, variable in enumerate(everything.layout.variables, 1):
            codes = everything.patterns[ratings.pattern, axis]
            columns.append(
                pd.Series(pd.Categorical.from_codes(codes, variable.levels), name=variable.name)
            )
        columns.append(pd.Series(chances[ratings.pattern], name="probability"))
        # The input's own headings stay, so that they join back; simjury's give way.
        theirs = {column.name for column in columns[1:-1]}
        for column in columns[0], columns[-1]:
            while column.name in theirs:
                column.name = f"{column.name}_"
        return pd.concat(columns, axis=1)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        estimator, n = self.choice.estimator, round(float(self.counts.n[0]), 6)
        reading = how_read(self.ratings, self.counts)
        return plain({
            "data": self.ratings.name,
            "reading": reading,
            "estimator": self.choice.label,
            "options": estimator.given(),
            "level": estimator.level,
            "upper_bound": estimator.upper_bound,
            "n": int(n) if n.is_integer() else n,
            **{name: self.fit.get(name) for name in ("loglik", "deviance", "df")},
            "fit": self.fit,
            "agreement": agreement(self.counts) if len(self.counts.layout.raters) > 1 else {},
            "estimates": self.estimates.to_dict("index"),
            "sensitivity": self._sensitivity(),
            "assumes": estimator.assumes(self.counts.layout),
            "notes": [*filter(None, [self.choice.why]), *self.notes, *reading],
        })  # fmt: skip

    def document(self) -> Document:
        return estimate_document(self.to_dict())

    def refit_of(self, names: list[str]) -> Refit:
        """Its estimates of `names` on resamples of the whole data."""
        refit, columns = (
            self.choice.estimator.local_refit(self.result),
            list(map(self.result.names.index, names)),
        )
        return lambda resamples, tables: refit(self.choice.estimator.view(resamples), tables)[
            :, columns
        ]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Shown):
    estimations: dict[str, Estimation]

    @property
    def ratings(self) -> Ratings:
        return next(iter(self.estimations.values())).ratings

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each model's estimates less the first's, with jackknife standard errors (section V.D)."""
        (_, first), *others = self.estimations.items()
        frames = {}
        for label, other in others:
            change = (other.estimates.estimate - first.estimates.estimate).dropna()
            names = [name for name in first.result.names if name in change.index]
            one, two = first.refit_of(names), other.refit_of(names)

            def difference(
                resamples: Counts, tables: Array, one: Refit = one, two: Refit = two
            ) -> Array:
                return two(resamples, tables) - one(resamples, tables)

            se = jackknife(first.ratings.counts, difference)[0]
            frames[label] = pd.DataFrame({"difference": change[names], "se": se})
        return pd.concat(frames, names=["model", "estimand"])

    @property
    def estimates(self) -> pd.DataFrame:
        return pd.concat(
            {label: each.estimates for label, each in self.estimations.items()}, names=["model"]
        )

    def to_dict(self) -> dict[str, Any]:
        differences: dict[str, Any] = {label: {} for label in list(self.estimations)[1:]}
        for (label, name), row in self.differences.to_dict("index").items():
            differences[label][name] = row
        models = {label: each.to_dict() for label, each in self.estimations.items()}
        return plain({"models": models, "differences": differences})

    def document(self) -> Document:
        return comparison_document(self.to_dict())


def _several(value: Any, separated: str) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple) else [value]
    return [
        p
        for v in values
        for p in (v.split(",") if isinstance(v, str) and re.fullmatch(separated, v) else [v])
    ]


def estimate(
    data: Source,
    estimator: Any = None,
    *,
    model: Any = None,
    estimands: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Estimate raters' accuracy from a file, a bundled data set or a DataFrame.

    `options` are the data options and the estimator's. Returns an `Estimation`, or a `Comparison`
    if `estimator` or `model` is a list of several.
    """
    ratings, options = read_with(data, options)
    layout = ratings.counts.layout
    estimations = {}
    for kind in _several(estimator, r"[\w-]+(,[\w-]+)+"):
        for formula in _several(model, r"\d\w?(,\d\w?)+"):
            own = options | ({} if formula is None else {"model": formula})
            choice = choose_estimator(kind, own, ratings.counts)
            names = choose(choice.estimator.estimands(choice.estimator.sees(layout)), estimands)
            estimations[choice.label.removeprefix("loglinear ")] = Estimation.of(
                ratings, choice, names
            )
    return Comparison(estimations) if len(estimations) > 1 else estimations.popitem()[1]
