"""The figures behind a validation: where the truth may lie, and how the estimator does there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from simjury.core.estimates import Estimates
from simjury.core.tables import Counts
from simjury.estimation.clusters import few_clusters
from simjury.estimation.copies import possible_copies
from simjury.estimation.plausible import is_model_free
from simjury.latent.fit import Fit
from simjury.plugins.estimator import Estimator
from simjury.simulation.workers import Workers
from simjury.validation.bands import Band
from simjury.validation.departures import Departures
from simjury.validation.dependence import measured_dependence
from simjury.validation.doubts import if_copies, if_skips, with_rates
from simjury.validation.fit_test import borrowed_p_value
from simjury.validation.ladder import Ladder
from simjury.validation.records import Assessment, Ends
from simjury.validation.settings import FEWEST_REPLICATIONS, Settings
from simjury.validation.skips import skipped_shares, skippers_in
from simjury.validation.worlds import try_with_departures, try_without_a_model


@dataclass(frozen=True, eq=False)
class Subject:
    """What is validated."""

    estimator: Estimator
    counts: Counts
    """Every case, even those that the estimator leaves out."""
    unrated: float
    """Further cases, which nobody rated."""
    result: Estimates
    fit_p_value: float
    bounds: Mapping[float, Mapping[str, Ends]]
    """Those that `estimate` shows, by odds ratio."""

    @property
    def viewed(self) -> Counts:
        return self.estimator.view(self.counts)

    @property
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
    return {rater: share for rater, share in shares.items() if rater in subject.viewed.layout.names}


def _ladder(subject: Subject, names: list[str], settings: Settings) -> Ladder:
    counts = subject.counts.select(subject.viewed.layout)
    settled = _intervals(subject, names) if subject.rests_on_verified_cases else {}
    ladder = Ladder(counts, settings.limits(), subject.estimator.level, settled)
    if not subject.estimator.complete_cases:
        ladder.take(subject.bounds)
    return ladder


def assess(
    subject: Subject, bands: Sequence[Band], settings: Settings, workers: Workers, progress: bool
) -> Assessment:
    """`bands` are those whose tipping points are wanted."""
    counts = subject.viewed
    names = subject.result.names
    p_value = subject.fit_p_value
    if subject.rests_on_verified_cases:
        # Its samples are slow, and only check an interval that decides by itself.
        settings = settings.by_default(replications=FEWEST_REPLICATIONS)
        tried = try_without_a_model(counts, subject.estimator, names, settings)
        free = _ranges(subject.result)
    else:
        departures = Departures(counts, subject.estimator)
        tried = try_with_departures(departures, names, settings, workers, progress)
        free = _free_ranges(subject, departures)
        if not isinstance(subject.result.fit, Fit):
            p_value = borrowed_p_value(departures.fit, tried.worlds[0].extra_deviance)

    skipped = _skipped(subject, settings)
    skippers = {name: skippers_in(name, counts.layout, skipped) for name in names}
    needed = with_rates(names, skippers)
    ladder = _ladder(subject, needed, settings)
    copies_matter = not settings.not_copies and not ladder.settled.keys() >= set(needed)
    copies = possible_copies(ladder.counts) if copies_matter else ()
    copied = if_copies(ladder, needed, copies)
    return Assessment(
        **settings.model_dump(),
        measured_dependence=measured_dependence(counts),
        design_effect=tried.design_effect,
        fit_p_value=p_value,
        free=free,
        worlds=tried.worlds,
        from_verified_cases=subject.rests_on_verified_cases,
        possible_copies=copies,
        skipped=skipped,
        skippers={name: tuple(raters) for name, raters in skippers.items() if raters},
        rungs=ladder.rungs(names, bands),
        range_if_copies={name: copied[name] for name in names if name in copied},
        range_if_skips=if_skips(ladder, names, ladder.at_the_top(needed) | copied, skipped),
        few_clusters=few_clusters(counts),
    )
