"""`validate`: can this estimator be trusted on these data?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.commands.estimate import Estimation
from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.core.estimands import choose, family
from simjury.core.strict_json import plain
from simjury.display.document import Document
from simjury.display.validation_report import validation_document
from simjury.estimation.choice import choose_estimator, read_with
from simjury.estimation.claims import Claim
from simjury.reading.reader import Source
from simjury.simulation.workers import Workers
from simjury.store.folders import versions
from simjury.validation import verdicts
from simjury.validation.assessment import Settings, assess
from simjury.validation.departures import Departures

_BY_DEFAULT = (
    "prevalence",
    "accuracy",
    "sensitivity",
    "specificity",
    "type_i_error",
    "type_ii_error",
    "false_discovery_rate",
)


class Validation(Recorded):
    kind = "validation"

    @property
    def verdicts(self) -> pd.DataFrame:
        return pd.DataFrame.from_dict(self.record["verdicts"], orient="index")

    @property
    def curves(self) -> pd.DataFrame:
        """The sensitivity curves: a row for each world and estimand."""
        keys = "family", "scale", "size", "gamma", "open", "extra_deviance", "power"
        return pd.DataFrame(
            {key: world[key] for key in keys}
            | {"estimand": name, "truth": value}
            | world["measures"].get(name, {})
            for world in self.record["worlds"]
            for name, value in world["truth"].items()
        )

    def document(self) -> Document:
        return validation_document(self.record, brief=True)

    def report_document(self) -> Document:
        return validation_document(self.record, brief=False)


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
    """Judge each estimate `reliable`, `conditional` or `unreliable`; with `out`, write a report.

    `options` are those of `estimate`, and `tolerance`, `max_odds_ratio`, `max_group_ratio`,
    `max_delta`, `replications` and `seed`.
    """
    ratings, options = read_with(data, options)
    settings, workers = Settings.take_from(options), Workers(jobs)
    layout = ratings.counts.layout
    choice = choose_estimator(estimator, options, ratings.counts)
    if choice.estimator.interval == "none":
        raise InputError("a verdict rests on the intervals too, so interval cannot be 'none'")
    texts = [claim] if isinstance(claim, str) else claim
    claims = [Claim.parse(text, choice.estimator, layout) for text in texts]
    offered = choice.estimator.estimands(choice.estimator.sees(layout))
    usual = [name for name in offered if family(name) in _BY_DEFAULT]
    names = choose(offered, estimands) if estimands else usual

    needed = list(dict.fromkeys([*names, *(each.estimand for each in claims)]))
    estimation = Estimation.of(ratings, choice, needed)
    returned = estimation.result.names
    if not returned or any(each.estimand not in returned for each in claims):
        raise InputError(
            f"{choice.label} does not return the estimands to validate; name them with --estimands"
        )
    departures = Departures(estimation.counts, choice.estimator)
    found = assess(departures, returned, settings, workers, progress)
    record = estimation.to_dict() | settings.model_dump() | found
    record["estimates"] = estimation.estimates.to_dict("index")
    record["verdicts"] = {
        name: verdicts.verdict(record, name) for name in names if name in returned
    }
    record["claims"] = [verdicts.judge_claim(record, each) for each in claims]
    validation = Validation(plain(record | {"versions": versions()}))
    return validation if out is None else validation.save(out)
