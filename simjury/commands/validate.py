"""`validate`: can this estimator be trusted on these data?"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.commands.estimation import Estimation
from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.core.estimands import choose, family
from simjury.core.tables import Layout
from simjury.display.document import Document
from simjury.display.file_names import file_name
from simjury.display.validation_report import validation_report, validation_summary
from simjury.estimation.choice import choose_estimator, read_with
from simjury.estimation.claims import Claim
from simjury.plugins.estimator import Estimator
from simjury.reading.reader import Source
from simjury.simulation.workers import Workers
from simjury.store.folders import versions
from simjury.validation.assessment import Settings, assess
from simjury.validation.departures import Departures
from simjury.validation.records import Estimated, ValidationRecord
from simjury.validation.verdicts import judge_claim, judge_estimand

_JUDGED_BY_DEFAULT = (
    "prevalence",
    "accuracy",
    "sensitivity",
    "specificity",
    "type_i_error",
    "type_ii_error",
    "false_discovery_rate",
)
_CURVE_COLUMNS = ("family", "scale", "size", "gamma", "open", "extra_deviance", "power")


class Validation(Recorded):
    kind = "validation"

    @cached_property
    def findings(self) -> ValidationRecord:
        return self._read_as(ValidationRecord)

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each estimand: its verdict, the reason, and its tipping point."""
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

    def _default_name(self) -> str:
        return "-".join(filter(None, [self.kind, file_name(self.record["data"])]))

    def document(self) -> Document:
        return validation_summary(self.findings)

    def report_document(self) -> Document:
        return validation_report(self.findings)


def _to_judge(estimator: Estimator, layout: Layout, wanted: Sequence[str] | None) -> list[str]:
    offered = estimator.offered(layout, wanted)
    if wanted:
        return choose(offered, wanted)
    return [name for name in offered if family(name) in _JUDGED_BY_DEFAULT]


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
        estimands: Names or families to judge. By default the prevalence, and each rater's
            accuracy, error rates and false discovery rate.
        out: A folder for the result and its report. By default nothing is written.
        jobs: How many processes to use. By default one for each core.
        progress: Whether to show a progress bar.
        **options: The data's and the estimator's, as for `estimate`, and these:
            tolerance: The largest error that does not matter (0.05).
            max_odds_ratio: The most dependence that is plausible (20, or what verified cases show).
            max_group_ratio: The most that the odds of error may differ between groups (2).
            max_delta: For the closed form, the most that the first rater may be better by (0.2).
            replications: The samples drawn from each world (200).
            seed: Of those samples (1).
    """
    ratings, options = read_with(data, options)
    settings = Settings.take_from(options)
    workers = Workers(jobs)
    choice = choose_estimator(estimator, options, ratings.counts)
    if choice.estimator.interval == "none":
        raise InputError("a verdict rests on the intervals too, so interval cannot be 'none'")

    layout = ratings.counts.layout
    texts = [claim] if isinstance(claim, str) else claim
    claims = [Claim.parse(text, choice.estimator, layout) for text in texts]
    claimed = [each.estimand for each in claims]
    judged = _to_judge(choice.estimator, layout, estimands)

    estimation = Estimation.of(ratings, choice, list(dict.fromkeys(judged + claimed)))
    returned = estimation.result.names
    if not returned or not set(claimed) <= set(returned):
        raise InputError(
            f"{choice.label} does not return the estimands to validate; name them with --estimands"
        )
    estimated = Estimated.from_json(estimation.to_dict())

    departures = Departures(estimation.counts, choice.estimator)
    assessment = assess(departures, returned, settings, workers, progress)
    findings = ValidationRecord(
        estimated=estimated,
        assessment=assessment,
        verdicts={
            name: judge_estimand(name, estimated, assessment) for name in judged if name in returned
        },
        claims=tuple(judge_claim(each, estimated, assessment) for each in claims),
        versions=versions(),
    )
    validation = Validation(findings.to_json())
    return validation if out is None else validation.save(out)
