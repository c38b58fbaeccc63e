"""A validation as a document: a summary for the terminal, and a full report."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from simjury.core.estimands import family
from simjury.display.document import (
    Code,
    Document,
    Part,
    Picture,
    Table,
    listed,
    number,
    percent,
    span,
)
from simjury.display.provenance import versions_used
from simjury.validation.assessment import OPEN_WITHIN, Settings
from simjury.validation.failures import commonest_reasons
from simjury.validation.records import Assessment, TriedWorld, Trust, ValidationRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COMPLEMENTS = {"sensitivity": "type_ii_error", "specificity": "type_i_error"}
_PANELS_PER_FIGURE = 12
_MOST_IN_DETAIL = 48
"""So many estimands get a panel and a table of their own. The JSON has them all."""
_POWER = "Power is the chance that the fit test, at 5%, would notice the departure."


def _distinct(record: ValidationRecord) -> list[str]:
    """Without sensitivity and specificity where the error rates, which say the same, are there."""

    def is_repeated(name: str) -> bool:
        complement = _COMPLEMENTS.get(family(name))
        if complement is None:
            return False
        return complement + name.removeprefix(family(name)) in record.verdicts

    return [name for name in record.verdicts if not is_repeated(name)]


def _headline(record: ValidationRecord) -> str:
    assessment = record.assessment
    counts = Counter(found.verdict for found in record.verdicts.values())
    tally = listed([f"{counts[trust]} {trust}" for trust in Trust if counts[trust]])
    if math.isnan(assessment.fit_p_value):
        fit = "The model's fit could not be tested."
    else:
        fit = f"The fit test gives p = {assessment.fit_p_value:.3f}."
    return (
        f"At a tolerance of {assessment.tolerance:g}, and with dependence up to an odds ratio of "
        f"{assessment.max_odds_ratio:.3g} taken as plausible: {tally}. {fit}"
    )


def _reasons(record: ValidationRecord) -> list[str]:
    """Estimands with the same verdict for the same reason share a line."""
    sharing: dict[str, list[str]] = {}
    for name in _distinct(record):
        found = record.verdicts[name]
        sharing.setdefault(f"{found.verdict}. {found.reason}", []).append(name)
    return [f"{listed(names)}: {finding}" for finding, names in sharing.items()]


def _verdicts(record: ValidationRecord) -> Table:
    rows = []
    for name, found in record.verdicts.items():
        estimate = record.estimated.estimates[name]
        own = record.assessment.assumed.measures[name]
        row = [
            name,
            str(found.verdict),
            number(estimate.estimate),
            span(estimate.lower, estimate.upper),
            number(own.bias, signed=True),
            percent(own.coverage),
            percent(own.failure_rate) if own.failure_rate else "",
            number(found.tipping_odds_ratio, 1),
            number(found.tipping_gamma),
        ]
        rows.append(row)
    columns = ["estimand", "verdict", "estimate", "interval", "bias", "cover", "failed"]
    columns += ["tips at OR", "at γ"]
    caption = (
        "Bias and coverage are in samples like yours when the assumptions hold. The tipping "
        f"point is the dependence at which the error passes {record.assessment.tolerance:g}; "
        "blank if none that is open does."
    )
    return Table("verdicts", columns, rows, caption).without_blank_columns()


def _failures(assessment: Assessment) -> str | None:
    failures: Counter[str] = Counter()
    for world in assessment.worlds:
        failures.update(world.failures)
    if not failures:
        return None
    return (
        f"Over all open worlds, {failures.total():,} of the samples failed: "
        f"{commonest_reasons(failures)}."
    )


def _measured(assessment: Assessment) -> Table:
    rows = [
        [
            each.pair,
            f"{each.cases:,.0f}",
            number(each.odds_ratio, 1),
            span(each.lower, each.upper, 1),
        ]
        for each in assessment.measured_dependence
    ]
    columns = ["pair", "cases", "odds ratio", "95% interval"]
    caption = (
        "Dependence measured on the cases of known truth. It sets the plausible range, unless "
        "you did."
    )
    return Table("measured dependence", columns, rows, caption)


def _departure_row(world: TriedWorld, name: str) -> list[str]:
    measures = world.measures.get(name)
    return [
        world.family,
        str(world.scale),
        f"{world.size:.3g}",
        number(world.gamma),
        number(world.extra_deviance, 1, signed=True),
        number(world.truth[name]),
        number(measures.bias, signed=True) if measures else "",
        percent(measures.coverage) if measures else "",
        percent(world.power),
        "" if world.open else "rejected",
    ]


def _departures(worlds: Sequence[TriedWorld], name: str, caption: str) -> Table:
    columns = ["departure", "scale", "size", "γ", "extra L²"]
    columns += ["truth", "bias", "cover", "power", "status"]
    rows = [_departure_row(world, name) for world in worlds]
    return Table(f"departures {name}", columns, rows, caption).without_blank_columns()


def _largest_open_departures(record: ValidationRecord) -> Table:
    """For the last rater's accuracy, if that was judged."""
    names = _distinct(record)
    accuracies = [name for name in names if family(name) == "accuracy"]
    name = (accuracies or names)[-1]
    largest = {world.family: world for world in record.assessment.worlds if world.open}
    caption = f"The largest open departure of each kind, for {name}. {_POWER}"
    return _departures(list(largest.values()), name, caption)


def _all_departures(assessment: Assessment, names: list[str]) -> Iterator[Table]:
    for name in names:
        yield _departures(assessment.worlds, name, f"{name} in each world. {_POWER}")


def _sensitivity_figure(record: ValidationRecord, names: list[str]) -> "Figure":
    from simjury.display.curves import sensitivity

    return sensitivity(record, names)


def _sensitivity_pictures(record: ValidationRecord, names: list[str]) -> Iterator[Picture]:
    caption = (
        "What the truth would be if raters erred together and the data stayed as they are. "
        "The band is the estimate, give or take the tolerance. Crosses are departures that "
        "the data reject."
    )
    for page, start in enumerate(range(0, len(names), _PANELS_PER_FIGURE), 1):
        title = "sensitivity" if page == 1 else f"sensitivity_{page}"
        shown = names[start : start + _PANELS_PER_FIGURE]
        yield Picture(title, caption, partial(_sensitivity_figure, record, shown))


def _notes(record: ValidationRecord) -> list[str]:
    estimated = record.estimated
    return [estimated.assumes, *(note for note in estimated.notes if note not in estimated.reading)]


def _methods(record: ValidationRecord) -> str:
    """In the ADEMP structure of Morris, White and Crowther (2019)."""
    estimated = record.estimated
    assessment = record.assessment
    departed = assessment.worlds[1:]
    kept = sum(world.open for world in departed)
    simulated = sum(bool(world.measures) for world in departed)
    families = listed(list(assessment.families), 8) or "none"
    return (
        f"Aims: to assess whether {estimated.estimator} estimates rater accuracy to within "
        f"{assessment.tolerance:g} in data like these. Data-generating mechanisms: a latent class "
        f"model fitted to the {estimated.n:,.0f} cases, and refitted under {len(departed)} "
        f"fixed departures ({families}), of which the {kept} whose deviance was within "
        f"{OPEN_WITHIN} of the model's were kept. From {simulated} of those we drew "
        f"{assessment.replications:,} samples each, "
        "of the same size and design (twice as many with no departure; seed "
        f"{assessment.seed}). Estimands: {listed(list(record.verdicts), 8)}. Methods: "
        f"{estimated.estimator}, with {estimated.level:.0%} intervals. Performance measures: "
        "bias, coverage, failures, the share of estimates within the tolerance, and the power of "
        f"a parametric bootstrap test of fit. We used simjury {record.versions['simjury']}."
    )


def _how_to_reproduce(record: ValidationRecord) -> list[Part]:
    kind = record.estimated.estimator.split()[0]  # the label ends with the model, an option
    settings = record.assessment.model_dump(include=set(Settings.model_fields))
    options = record.estimated.options | settings
    arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
    how = "Add the data options that read the columns as this report says at the top."
    return [
        Code(f"simjury.validate(data, {kind!r}, {arguments})"),
        f"{how} {versions_used({'versions': record.versions})}",
    ]


def _opening(record: ValidationRecord) -> Document:
    estimated = record.estimated
    document = Document(f"Can {estimated.estimator} be trusted on {estimated.data}?")
    document.add("", " ".join(estimated.reading))
    document.add("Findings", _headline(record), _reasons(record))
    document.add("Claims", [f"{claim.claim}. {claim.reason}" for claim in record.claims])
    return document


def _verdict_parts(record: ValidationRecord) -> list[Part | None]:
    return [_verdicts(record), _failures(record.assessment), _measured(record.assessment)]


def validation_summary(record: ValidationRecord) -> Document:
    document = _opening(record)
    document.add("Verdicts", *_verdict_parts(record))
    document.add("Departures", _largest_open_departures(record))
    document.add("Notes", _notes(record))
    return document


def validation_report(record: ValidationRecord) -> Document:
    names = _distinct(record)[:_MOST_IN_DETAIL]
    document = _opening(record)
    document.add("Sensitivity curves", *_sensitivity_pictures(record, names))
    document.add("Verdicts", *_verdict_parts(record))
    document.add("Departures", *_all_departures(record.assessment, names))
    document.add("Notes", _notes(record))
    document.add("Methods", _methods(record))
    document.add("How to reproduce", *_how_to_reproduce(record))
    return document
