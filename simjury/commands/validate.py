"""`validate`: can this estimator be trusted on these data?"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.bounds.limits import Plausible
from simjury.commands.estimation import Estimation
from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.core.names import names_in
from simjury.display.document import Document
from simjury.display.file_names import file_name
from simjury.display.validation_report import validation_report, validation_summary
from simjury.estimation.choice import choose_estimator, read_with
from simjury.estimation.claims import Claim
from simjury.reading.reader import Source
from simjury.simulation.workers import Workers
from simjury.store.folders import versions
from simjury.validation.advice import Adviser
from simjury.validation.assessment import Subject, assess
from simjury.validation.bands import Band
from simjury.validation.dependence import measured_dependence, plausible_odds_ratio
from simjury.validation.featured import to_judge
from simjury.validation.records import Ends, Estimated, MeasuredDependence, ValidationRecord
from simjury.validation.settings import Settings
from simjury.validation.support import judge_claim
from simjury.validation.verdicts import judge_estimand

_CURVE_COLUMNS = ("family", "scale", "size", "gamma", "open", "extra_deviance", "power")


class Validation(Recorded):
    kind = "validation"

    @cached_property
    def findings(self) -> ValidationRecord:
        return self._read_as(ValidationRecord)

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each estimand: its verdict, reason, tipping point, and what would settle it."""
        rows = {name: verdict.to_json() for name, verdict in self.findings.verdicts.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def curves(self) -> pd.DataFrame:
        """The sensitivity curves: a row for each world and estimand."""
        rows = []
        for world in self.findings.assessment.worlds:
            stored = world.to_json()
            departure = {column: stored[column] for column in _CURVE_COLUMNS}
            for name, value in world.truth.items():
                measures = stored["measures"].get(name, {})
                rows.append(departure | {"estimand": name, "truth": value} | measures)
        return pd.DataFrame(rows)

    @property
    def bounds(self) -> pd.DataFrame:
        """Where the truth may lie: a row for each odds ratio and estimand."""
        rows = [
            (rung.odds_ratio, name, *ends)
            for rung in self.findings.assessment.rungs
            for name, ends in rung.ends.items()
        ]
        return pd.DataFrame(rows, columns=["odds_ratio", "estimand", "lower", "upper"])

    def _default_name(self) -> str:
        return "-".join(filter(None, [self.kind, file_name(self.record["data"])]))

    def document(self) -> Document:
        return validation_summary(self.findings)

    def report_document(self) -> Document:
        return validation_report(self.findings)


def _subject(estimation: Estimation, measured: tuple[MeasuredDependence, ...]) -> Subject:
    bounds: dict[float, dict[str, Ends]] = defaultdict(dict)
    for name, row in estimation.record.estimates.items():
        for odds_ratio, ends in row.bounds.items():
            bounds[odds_ratio][name] = ends or (math.nan, math.nan)
    return Subject(
        estimator=estimation.choice.estimator,
        counts=estimation.ratings.counts,
        viewed=estimation.counts,
        unrated=estimation.ratings.unrated,
        result=estimation.unsettled,
        fit_p_value=estimation.p_value,
        bounds=bounds,
        measured_dependence=measured,
    )


def validate(
    data: Source,
    estimator: Any = None,
    *,
    claim: str | Sequence[str] = (),
    estimands: Sequence[str] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Validation:
    """Judge each estimate `reliable`, `conditional` or `unreliable`.

    Args:
        data: A file, the name of a bundled data set, or a DataFrame.
        estimator: A name, a function or an `Estimator`. By default, one that suits the data.
        claim: One or more claims to test, such as `"accuracy[a] > accuracy[b]"`.
        estimands: Names or families to judge. By default the prevalence or class shares, and each
            rater's accuracy and, with two classes, error rates.
        out: A folder for the result and its report. By default nothing is written.
        jobs: How many processes to use. By default one for each core.
        progress: Whether to show a progress bar.
        **options: The data's and the estimator's, as for `estimate`, and these:
            tolerance: The largest error that does not matter (0.05).
            max_odds_ratio: The most dependence that is plausible (20; more if the data show it).
            max_group_ratio: The most that the odds of error may differ between groups (20).
            max_delta: For the closed form, how far the curve of δ goes (0.2).
            gaps_by_design: That no rater chose which cases to leave unrated.
            not_copies: That no rater saw or repeats another's ratings.
            replications: The samples behind each simulated figure (200 for a model of a binary
                panel; otherwise 50, or fewer for a large crowd).
            seed: Of those samples (1).
    """
    ratings, options = read_with(data, options)
    settings = Settings.take_from(options)
    workers = Workers(jobs)
    choice = choose_estimator(estimator, options, ratings.counts)
    if choice.estimator.interval == "none":
        raise InputError("a verdict rests on the intervals too, so interval cannot be 'none'")
    if isinstance(choice.estimator, Plausible):
        raise InputError("the bounds give no estimate to judge; every validation shows them")

    layout = ratings.counts.layout
    texts = [claim] if isinstance(claim, str) else claim
    claims = [Claim.parse(text, choice.estimator, layout) for text in texts]
    claimed = [each.estimand for each in claims]
    wanted = names_in(estimands) if isinstance(estimands, str) else estimands
    judged = to_judge(choice.estimator, layout, wanted)

    measured = measured_dependence(choice.estimator.view(ratings.counts))
    settings = settings.by_default(max_odds_ratio=plausible_odds_ratio(measured))
    estimation = Estimation.of(ratings, choice, list(dict.fromkeys(judged + claimed)), settings)
    returned = set(estimation.result.names)
    if not returned or not set(claimed) <= returned:
        raise InputError(
            f"{choice.label} does not return the estimands to validate; name them with --estimands"
        )
    estimated = Estimated.from_json(estimation.to_dict())

    subject = _subject(estimation, measured)
    bands = [
        Band.around(name, estimated.estimates[name].estimate, settings.tolerance)
        for name in judged
        if name in returned
    ]
    assessment = assess(
        subject, bands, list(map(Band.claimed, claims)), settings, workers, progress
    )
    adviser = Adviser(subject, settings)
    findings = ValidationRecord(
        estimated=estimated,
        assessment=assessment,
        verdicts={
            band.name: judge_estimand(band, estimated, assessment, adviser) for band in bands
        },
        claims=tuple(judge_claim(each, estimated, assessment, adviser) for each in claims),
        versions=versions(),
    )
    validation = Validation(findings.to_json())
    return validation if out is None else validation.save(out)
