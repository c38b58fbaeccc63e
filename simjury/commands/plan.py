"""`plan`: how many cases a study needs, and whether something else would serve better."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.display.document import Document
from simjury.display.plan_report import plan_document
from simjury.estimation.choice import choose_estimator, read_with
from simjury.planning.crowd_pilot import busiest_rater
from simjury.planning.pilot import from_pilot
from simjury.planning.records import PlanRecord, Verification
from simjury.planning.sizing import size_designs
from simjury.planning.stated import (
    Prevalence,
    Rates,
    from_crowd_settings,
    from_rates,
    refuse_a_light_rater,
)
from simjury.planning.target import PlanSettings, Target
from simjury.reading.reader import Source
from simjury.simulation.workers import Workers

_DESIGN_COLUMNS = ["detail", "bias", "obstacle", "n", "n_low", "n_high", "open_ended"]
_COST_COLUMNS = ["ratings", "verified_cases", "cost"]


class Plan(Recorded):
    kind = "plan"

    @cached_property
    def findings(self) -> PlanRecord:
        return self._read_as(PlanRecord)

    @property
    def designs(self) -> pd.DataFrame:
        """Each design's n with its range, or its obstacle, and its lasting bias, and any costs."""
        rows = pd.DataFrame(design.to_json() for design in self.findings.designs)
        costs = [column for column in _COST_COLUMNS if rows[column].notna().any()]
        return rows.set_index("design")[_DESIGN_COLUMNS + costs]

    @property
    def to_verify(self) -> Verification | None:
        """How many of the cases in hand to verify: `n`, `n_low`, `n_high` and `enough`."""
        return self.findings.to_verify

    def document(self) -> Document:
        return plan_document(self.findings)


def plan(
    data: Source | None = None,
    estimator: Any = None,
    *,
    rates: Rates | None = None,
    prevalence: Prevalence | None = None,
    crowd: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Plan:
    """The smallest study that meets a target: a `width`, an `rmse`, or `power` for a `claim`.

    Args:
        data: Pilot data: a file, the name of a bundled data set, or a DataFrame.
        estimator: A name, a function or an `Estimator`. By default, one that suits the study.
        rates: In place of pilot data, each rater's (sensitivity, specificity), by name.
        prevalence: With `rates`: a number, or one for each group, by name.
        crowd: In place of either, options of the generator `crowd`.
        out: A folder for the result and its report. By default nothing is written.
        jobs: How many processes to use. By default one for each core.
        **options: The data's and the estimator's, as for `estimate`, and these:
            width: A target for the interval's mean width.
            rmse: A target for the root mean squared error.
            claim: A claim to be shown, such as `"accuracy[a] > 0.8"`.
            power: The chance of showing it that is wanted (0.8).
            estimand: What a width or an RMSE is for (a crowd's mean accuracy, or else the
                last rater's).
            odds_ratio: The raters' dependence, given the truth, that really holds (1).
            verify: The share of cases that the verified design verifies (0.1).
            verify_cost: The price of verifying a case, in ratings, by which designs are ranked.
            have: The rated cases that could be verified (the pilot's, or else 10,000).
            replications: The samples at each size near the answer (400; with a pilot 120; for
                a crowd 80).
            seed: Of those samples (1).
    """
    options = {key: value for key, value in options.items() if value is not None}
    settings = PlanSettings.take_from(options)
    has_rates = bool(rates) or prevalence is not None
    if data is not None and not has_rates and crowd is None:
        ratings, options = read_with(data, options, fewest_raters=1)
        choice = choose_estimator(estimator, options, ratings.counts)
        layout = choice.estimator.sees(ratings.counts.layout)
        if layout.is_binary_panel:
            settings, rater = settings.for_a_pilot(), ""
        else:
            settings, rater = settings.for_crowds(), busiest_rater(ratings.counts)
        target = Target.of(settings, choice.estimator, layout, rater)
        premise = from_pilot(ratings, choice, options, settings, target.estimand)
    elif data is None and not has_rates and crowd is not None:
        settings = settings.for_crowds()
        premise = from_crowd_settings(crowd, settings, estimator, options)
        assert premise.world
        target = Target.of(settings, premise.choice.estimator, premise.world.layout)
        refuse_a_light_rater(premise.world, target.estimand)
    elif data is None and rates and prevalence is not None and crowd is None:
        premise = from_rates(rates, prevalence, settings, estimator, options)
        assert premise.world  # stated rates always make one
        target = Target.of(settings, premise.choice.estimator, premise.world.layout)
    else:
        raise InputError(
            "give either pilot data, or each rater's rates and a prevalence, or a crowd"
        )

    result = Plan(size_designs(premise, target, settings, Workers(jobs)).to_json())
    return result if out is None else result.save(out)
