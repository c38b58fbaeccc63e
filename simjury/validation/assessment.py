"""The figures behind a validation: where the truth may lie, and how the estimator does there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.crowd import crowd_of_table
from simjury.core.estimates import Estimates
from simjury.core.tables import Counts
from simjury.crowds.fit_test import FitCheck, check_default_fit
from simjury.estimation.clusters import few_clusters
from simjury.estimation.plausible import is_model_free
from simjury.latent.fit import Fit
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.plugins.estimator import Estimator
from simjury.simulation.workers import Workers
from simjury.validation import crowd_doubts
from simjury.validation import doubts as panel_doubts
from simjury.validation.bands import Band
from simjury.validation.departures import Departures
from simjury.validation.doubts import if_copies
from simjury.validation.featured import featured
from simjury.validation.fit_test import borrowed_p_value
from simjury.validation.ladder import Ladder
from simjury.validation.records import Assessment, Ends, MeasuredDependence
from simjury.validation.settings import Settings
from simjury.validation.skips import skipped_shares, skippers_in
from simjury.validation.worlds import try_with_departures, try_without_departures


@dataclass(frozen=True, eq=False)
class Subject:
    """What is validated."""

    estimator: Estimator
    counts: Counts
    """Every case, even those that the estimator leaves out."""
    viewed: Counts
    """As the estimator sees them."""
    unrated: float
    """Further cases, which nobody rated."""
    result: Estimates
    fit_p_value: float
    bounds: Mapping[float, Mapping[str, Ends]]
    """Those that `estimate` shows, by odds ratio."""
    measured_dependence: tuple[MeasuredDependence, ...]

    @cached_property
    def rests_on_verified_cases(self) -> bool:
        return is_model_free(self.estimator, self.viewed.layout)


def _ranges(result: Estimates) -> dict[str, Ends]:
    ends = zip(result.names, *result.ranges_on(result.names)[:, 0].tolist(), strict=True)
    return {name: (low, high) for name, low, high in ends if not math.isnan(low)}


def _free_ranges(subject: Subject, departures: Departures) -> dict[str, Ends]:
    """What the data leave free, even for an estimator that returns a number all the same."""
    if departures.delta is not None:
        return {}  # a bound is identified, though the accuracy is not
    if departures.modeller is subject.estimator:
        return _ranges(subject.result)
    return _ranges(departures.modeller.point(departures.counts, subject.result.names))


def _intervals(subject: Subject, names: list[str]) -> dict[str, Ends]:
    """Of those that the verified cases identify."""
    result = subject.result
    if names != result.names:
        result = subject.estimator.estimate(subject.counts, names)
    figures = zip(result.names, *result.values[:, 0].tolist(), strict=True)
    return {name: (low, high) for name, value, _, low, high in figures if not math.isnan(value)}


def _skipped(subject: Subject, settings: Settings) -> dict[str, float]:
    if settings.gaps_by_design:
        return {}
    shares = skipped_shares(subject.counts, subject.unrated)
    seen = set(subject.viewed.layout.names)
    return {rater: share for rater, share in shares.items() if rater in seen}


def _ladder(subject: Subject, names: list[str], settings: Settings) -> Ladder:
    counts = subject.counts.select(subject.viewed.layout)
    settled = _intervals(subject, names) if subject.rests_on_verified_cases else {}
    ladder = Ladder(counts, settings.limits(), subject.estimator.level, settled)
    if not subject.estimator.complete_cases:
        ladder.take(subject.bounds)
    return ladder


def _fit_check(subject: Subject) -> FitCheck:
    """For data that are not a binary panel. An estimator with no test borrows the usual model's."""
    crowd = crowd_of_table(subject.viewed)
    check = check_default_fit(crowd)
    finding = check.finding if check.p_value < REJECTED_BELOW else ""
    has_its_own = isinstance(subject.result.fit, Fit) or not math.isnan(subject.fit_p_value)
    return FitCheck(subject.fit_p_value if has_its_own else check.p_value, finding)


def assess(
    subject: Subject,
    bands: Sequence[Band],
    claimed: Sequence[Band],
    settings: Settings,
    workers: Workers,
    progress: bool,
) -> Assessment:
    """Tipping points are sought for `bands`, or those of them that are featured, and `claimed`."""
    counts = subject.viewed
    names = subject.result.names
    is_binary_panel = counts.layout.is_binary_panel
    has_estimates = not np.isnan(subject.result.estimate).all()
    settings = settings.for_data(counts, subject.rests_on_verified_cases, has_estimates)
    fit = FitCheck(subject.fit_p_value)
    if is_binary_panel and not subject.rests_on_verified_cases:
        departures = Departures(counts, subject.estimator)
        tried = try_with_departures(departures, names, settings, workers, progress)
        free = _free_ranges(subject, departures)
        if not isinstance(subject.result.fit, Fit):
            fit = FitCheck(borrowed_p_value(departures.fit, tried.worlds[0].extra_deviance))
    else:
        tried = try_without_departures(counts, subject.estimator, names, settings, progress)
        free = _ranges(subject.result)
        if not subject.rests_on_verified_cases:
            fit = _fit_check(subject)

    skipped = _skipped(subject, settings)
    skippers = {name: skippers_in(name, counts.layout, skipped) for name in names}
    skippers = {name: raters for name, raters in skippers.items() if raters}
    doubts = panel_doubts if is_binary_panel else crowd_doubts
    needed = panel_doubts.with_rates(names, skippers) if is_binary_panel else names
    ladder = _ladder(subject, needed, settings)
    copies_matter = not settings.not_copies and not ladder.settled.keys() >= set(needed)
    copies = crowd_doubts.copies_in(ladder.counts) if copies_matter else ()
    copied = if_copies(ladder, needed, copies)
    widest = ladder.at_the_top(needed) | copied

    shown = featured(counts, subject.result, [band.name for band in bands])
    narrowed = [band for band in bands if band.name in shown or not shown]
    return Assessment(
        **settings.model_dump(),
        measured_dependence=subject.measured_dependence,
        design_effect=tried.design_effect,
        fit_p_value=fit.p_value,
        free=free,
        worlds=tried.worlds,
        from_verified_cases=subject.rests_on_verified_cases,
        possible_copies=copies,
        skipped=skipped,
        skippers={name: tuple(raters) for name, raters in skippers.items()},
        rungs=ladder.rungs(names, [*narrowed, *claimed]),
        range_if_copies={name: copied[name] for name in names if name in copied},
        range_if_skips=doubts.if_skips(ladder, list(skippers), widest, skipped),
        few_clusters=few_clusters(counts),
        is_binary_panel=is_binary_panel,
        fit_finding=fit.finding,
        featured=shown,
    )
