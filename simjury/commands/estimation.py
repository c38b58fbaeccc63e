"""One estimator's result on real data, and what stands beside it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from simjury.bounds.limits import Plausible
from simjury.commands.stored_estimates import Savable
from simjury.core.crowd import crowd_of_table
from simjury.core.errors import InputError
from simjury.core.estimates import Estimates
from simjury.core.tables import MISSING, Array, Counts
from simjury.crowds.fit_test import FitCheck
from simjury.display.document import Document
from simjury.display.estimate_report import estimate_document, with_bounds_on_screen
from simjury.estimation.beside import (
    bounds_by_odds_ratio,
    contradicted,
    likely_copies,
    telling_copies,
)
from simjury.estimation.better_model import better_model
from simjury.estimation.cases import case_table
from simjury.estimation.choice import Choice, choose_estimator, how_read
from simjury.estimation.clusters import few_clusters
from simjury.estimation.copies import possible_copies
from simjury.estimation.plausible import is_verified
from simjury.estimation.records import (
    EstimationRecord,
    ModelBeside,
    RowsOf,
)
from simjury.inference.agreement import agreement
from simjury.inference.fit_test import FEWEST_CLUSTERS
from simjury.inference.goodness import fit_statistics
from simjury.inference.resampling import Refit
from simjury.latent.fit import Fit
from simjury.latent.model import Model, independence
from simjury.plugins.defaults import (
    REJECTED_BELOW,
    Basis,
    check_model,
    settle,
    suited_model,
)
from simjury.plugins.discovery import is_built_in
from simjury.plugins.functions import describe
from simjury.reading.reader import Ratings


@dataclass(frozen=True, repr=False, eq=False)
class Estimation(Savable):
    """One estimator's result on real data."""

    ratings: Ratings
    choice: Choice
    counts: Counts
    """The data as the estimator saw them."""
    unsettled: Estimates
    """The estimator's own result, before the bounds take the place of any of it."""
    plausible: Plausible
    chosen_estimands: bool

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        choice: Choice,
        names: Sequence[str],
        plausible: Plausible | None = None,
        chosen_estimands: bool = False,
    ) -> Estimation:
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
        return cls(ratings, choice, counts, result, plausible or Plausible(), chosen_estimands)

    @cached_property
    def _crowd_check(self) -> FitCheck | None:
        """Of a fit by EM. The Newton engine's test comes with its other statistics."""
        has_a_newton_fit = isinstance(self.unsettled.fit, Fit)
        return None if has_a_newton_fit else check_model(self.counts, self.unsettled)

    @cached_property
    def _own_fit(self) -> dict[str, float]:
        fit = self.unsettled.fit
        if check := self._crowd_check:
            return {"p_value": check.p_value, "iterations": fit[0].iterations}
        return fit_statistics(fit) if isinstance(fit, Fit) else {}

    @property
    def p_value(self) -> float:
        """Of the test of the estimator's own model; NaN if there is no model, or no test."""
        return self._own_fit.get("p_value", math.nan)

    @property
    def fit(self) -> dict[str, float]:
        """The fit statistics of its model, or of the one beside it; empty if there is neither."""
        return (self.model or self)._own_fit

    @cached_property
    def _settled(self) -> tuple[Estimates, Basis]:
        estimator = self.choice.estimator
        basis = Basis.VERIFIED if is_verified(estimator) else Basis.MODEL
        if isinstance(estimator, Plausible):
            basis = Basis.BOUNDS
        if not self.choice.is_default or estimator.interval == "none":
            return self.unsettled, basis

        result = replace(self.unsettled, values=self.unsettled.values.copy())
        limits = self.plausible.limits()
        return result, settle(self.counts, result, limits, estimator.level, self.p_value)

    @property
    def result(self) -> Estimates:
        return self._settled[0]

    @cached_property
    def model(self) -> Estimation | None:
        """The latent class answer, where the verified cases gave the default one."""
        own, layout = self.choice.estimator, self.counts.layout
        if not (self.choice.is_default and is_verified(own)) or len(layout.raters) < 2:
            return None
        shared = {"level", "interval", "variables", "complete_cases"} & own.model_fields_set
        options = {name: getattr(own, name) for name in shared}
        kind = suited_model(layout, is_verified=True).kind
        try:
            choice = choose_estimator(kind, options, self.ratings.counts)
            offered = set(choice.estimator.offered(self.ratings.counts.layout, self.result.names))
            names = [name for name in self.result.names if name in offered]
            return Estimation.of(self.ratings, choice, names) if names else None
        except InputError:  # past a model's limits; the answer does not need one
            return None

    @cached_property
    def _rows(self) -> RowsOf:
        estimator = self.choice.estimator
        further = estimator.columns(self.counts, self.result)
        return RowsOf(self.result, further, estimator.upper_bounds(self.counts.layout))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each estimand. One that is not identified has a range and no estimate."""
        return pd.DataFrame(self._rows.columns(), pd.Index(self.result.names, name="estimand"))

    def _bounds_of(self, names: Sequence[str]) -> dict[float, Array]:
        return bounds_by_odds_ratio(self.counts, names, self.plausible, self.choice.estimator.level)

    @cached_property
    def _bounds(self) -> dict[float, Array]:
        return self._bounds_of(self.result.names)

    @property
    def bounds(self) -> pd.DataFrame:
        """For each odds ratio such as 2, `low_2` and `high_2`; NaN if the data reject it."""
        columns = {
            f"{side}_{ratio:g}": end
            for ratio, ends in self._bounds.items()
            for side, end in zip(("low", "high"), ends, strict=True)
        }
        return pd.DataFrame(columns, self.estimates.index)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader should know about the result, the gravest first."""
        notes = list(self.choice.estimator.notes(self.counts, self.unsettled))
        fit = self._own_fit
        if self.p_value < REJECTED_BELOW:
            why = self._crowd_check.finding if self._crowd_check else ""
            notes.insert(
                0, f"The model does not fit: the data reject it at the 5% level. {why}".strip()
            )
        elif fit.get("df") == 0:
            notes.append("No degrees of freedom are left, so the data cannot test the assumptions.")
        elif self._crowd_check and math.isnan(self.p_value):
            notes.append("The cases have too few ratings to test the assumptions.")
        elif fit and math.isnan(self.p_value):
            notes.append(f"The fit cannot be tested with fewer than {FEWEST_CLUSTERS} clusters.")
        if is_verified(self.choice.estimator) and self._settled[1] is Basis.BOUNDS:
            notes.append("The ranges are then narrowed to the bounds at the largest odds ratio.")
        if few := few_clusters(self.counts):
            notes.insert(
                0,
                f"Only {few.holding} of the {few.in_all} clusters hold the verified cases. If "
                "raters do far worse in others, no interval can show it: verify cases in more.",
            )
        if not self.counts.is_simple_sample:
            notes.append("Standard errors and intervals allow for the weights or clusters.")
        return notes

    def cases(self) -> pd.DataFrame:
        """Each case that was used, with its likeliest `label` and its `probability`."""
        chances = self.choice.estimator.chances_for(self.ratings.counts, self.result)
        return case_table(self.ratings, chances)

    def on_unlabelled_cases(self, cases: pd.DataFrame) -> str:
        """What to tell of the blanks in the table of `cases`, if it has any."""
        if not (blank := int(cases.iloc[:, -1].isna().sum())):
            return ""
        remark = f"{blank:,} of the {len(cases):,} cases get no label, as the data identify none"
        if not self.model:
            return remark
        return f"{remark}. For a model's labels, pass --estimator {self.model.choice.label}"

    @property
    def _assumes_independence(self) -> bool:
        fit = self.unsettled.fit
        if not isinstance(fit, Fit):
            return self._crowd_check is not None
        layout = self.counts.layout
        model = fit.engine.model
        has_only_margins = model == Model(layout, model.margins)
        return has_only_margins and set(model.margins) == set(independence(layout))

    def _workloads(self) -> dict[str, float]:
        layout = self.counts.layout
        if layout.is_binary_panel:
            return {}
        workloads = crowd_of_table(self.counts).workloads.tolist()
        return {layout[axis].name: workloads[axis] for axis in layout.raters}

    @cached_property
    def own_record(self) -> EstimationRecord:
        """Without what stands beside the answer, which takes longer to find."""
        estimator = self.choice.estimator
        counts, layout = self.counts, self.counts.layout
        why = [self.choice.why] if self.choice.why else []
        return EstimationRecord(
            data=self.ratings.name,
            reading=tuple(how_read(self.ratings, counts)),
            estimator=self.choice.label,
            options=estimator.given(),
            level=estimator.level,
            gives_upper_bound=bool(estimator.upper_bounds(layout)),
            cases=float(counts.n[0]),
            verified_cases=float(counts.values[0, counts.truth != MISSING].sum()),
            is_verified_unevenly=is_verified(estimator) and self.unsettled.fit[0].kinds > 1,
            raters=layout.select(layout.raters).names,
            classes=layout.classes,
            labels=tuple(dict.fromkeys(k for axis in layout.raters for k in layout[axis].levels)),
            workloads=self._workloads(),
            fit=self._own_fit,
            agreement=agreement(counts) if len(layout.raters) > 1 else None,
            estimates=self._rows,
            chosen_estimands=self.chosen_estimands,
            basis=self._settled[1],
            assumes_independence=self._assumes_independence,
            max_odds_ratio=self.plausible.max_odds_ratio,
            sensitivity=estimator.sensitivity(counts, self.result),
            assumes=estimator.assumes(layout),
            notes=(*why, *self.notes),
        )

    def _beside(self) -> ModelBeside | None:
        if self.model is None:
            return None
        against = contradicted(self.result, self.model.result, self.choice.estimator.level)
        return ModelBeside(self.model.choice.label, self.model._rows, tuple(against))

    @cached_property
    def _advised_record(self) -> EstimationRecord:
        """With all that stands beside the answer, but for the bounds themselves."""
        record = replace(self.own_record, fit=self.fit, beside=self._beside())
        if len(record.raters) < 2:
            return record
        record = replace(record, bounds_assume=self.plausible.limits().in_words(self.counts.layout))
        if record.basis is Basis.VERIFIED:
            return record

        possible = possible_copies(self.counts) if len(record.raters) > 2 else ()
        pairs = likely_copies(self.counts, possible)
        copies = telling_copies(self.counts, pairs, self.plausible, record.level)
        wants_another = record.assumes_independence and record.is_rejected and not self._crowd_check
        better = better_model(self.unsettled.fit, pairs) if wants_another else None
        return replace(record, possible_copies=tuple(copies), better_model=better)

    @cached_property
    def record(self) -> EstimationRecord:
        return self._advised_record.with_bounds(self.result.names, self._bounds)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.record.to_dict()

    @cached_property
    def _screen(self) -> Document:
        """It shows the bounds of few estimands, and only those are sought."""
        record = self._advised_record
        if names := with_bounds_on_screen(record):
            record = record.with_bounds(names, self._bounds_of(names))
        return estimate_document(record)

    def document(self) -> Document:
        return self._screen

    def refit_of(self, names: list[str]) -> Refit:
        """Its estimates of `names` on resamples of the whole data."""
        estimator = self.choice.estimator
        refit = estimator.local_refit(self.result)
        columns = [self.result.names.index(name) for name in names]

        def refit_view(resamples: Counts, tables: Array) -> Array:
            return refit(estimator.view(resamples), tables)[:, columns]

        return refit_view
