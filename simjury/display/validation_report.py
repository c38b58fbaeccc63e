"""A validation as a document: a summary for the terminal, and a full report."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from simjury.validation.evidence import PROVISOS
from simjury.validation.failures import commonest_reasons
from simjury.validation.records import (
    Assessment,
    Source,
    TriedWorld,
    Trust,
    ValidationRecord,
    Verdict,
)
from simjury.validation.settings import Settings
from simjury.validation.worlds import OPEN_WITHIN, PLAUSIBLE_WORLDS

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
        if complement is None or not record.assessment.is_binary_panel:
            return False
        return complement + name.removeprefix(family(name)) in record.verdicts

    return [name for name in record.verdicts if not is_repeated(name)]


def _shown(record: ValidationRecord) -> list[str]:
    """Those that get rows of their own, beyond the table of verdicts."""
    return list(record.assessment.featured) or _distinct(record)


def _headline(record: ValidationRecord) -> str:
    assessment = record.assessment
    counts = Counter(found.verdict for found in record.verdicts.values())
    tally = listed([f"{counts[trust]:,} {trust}" for trust in Trust if counts[trust]])
    tolerance = f"At a tolerance of {assessment.tolerance:g}"
    if assessment.from_verified_cases:
        return f"{tolerance}, and judging by the verified cases: {tally}."
    if math.isnan(assessment.fit_p_value):
        fit = "The model's fit could not be tested."
    else:
        fit = f"The fit test gives p = {assessment.fit_p_value:.3f}."
    return (
        f"{tolerance}, and with dependence up to an odds ratio of "
        f"{assessment.max_odds_ratio:.3g} taken as plausible: {tally}. {fit}"
    )


def _finding(names: Sequence[str], found: Verdict, example: str = "") -> str:
    return f"{listed(names)}: {found.verdict}. {example}{found.reason} {found.to_settle}".strip()


def _every_finding(record: ValidationRecord) -> list[str]:
    """Estimands of which the very same is found share a line."""
    sharing: dict[Verdict, list[str]] = {}
    for name in _shown(record):
        sharing.setdefault(record.verdicts[name], []).append(name)
    return [_finding(names, found) for found, names in sharing.items()]


def _findings_by_cause(record: ValidationRecord) -> list[str]:
    """Estimands with one cause share a line. The one that is hardest to settle speaks for all.

    In a crowd that would be whoever rated least, so the first that is featured speaks instead.
    """
    featured = record.assessment.featured
    sharing: dict[str, dict[str, Verdict]] = {}
    for name in dict.fromkeys([*featured, *_distinct(record)]):
        found = record.verdicts[name]
        sharing.setdefault(found.cause or found.reason, {})[name] = found

    lines = []
    for own in sharing.values():
        hardest = max(own, key=lambda name: own[name].cases_to_verify or 0)
        example = next(iter(own)) if featured else hardest
        found = own[example]
        differ = any(other.reason != found.reason for other in own.values())
        if featured:  # its advice would not serve the rest
            differ |= found.cases_to_verify != own[hardest].cases_to_verify
        lines.append(_finding(list(own), found, f"For example, {example}. " if differ else ""))
    return lines


def _claims(record: ValidationRecord) -> list[str]:
    return [
        f"{claim.claim}: {'supported' if claim.supported else 'not supported'}. {claim.reason} "
        f"{claim.to_settle}".strip()
        for claim in record.claims
    ]


def _doubts(assessment: Assessment) -> list[str]:
    doubts = []
    if pairs := [f"{first} with {second}" for first, second in assessment.possible_copies]:
        doubts.append(
            f"Some raters agree so well that they may be copies: {listed(pairs)}. If they are, no "
            "limit on their odds ratio is safe."
        )
    if shares := [f"{rater} ({share:.1%})" for rater, share in assessment.skipped.items()]:
        doubts.append(
            f"Some cases were left unrated by {listed(shares)}. The odds of error there may "
            f"be up to {assessment.max_odds_ratio:.3g} times as high."
        )
    return doubts


def _doubted(figure: str, found: Verdict) -> str:
    return f"{figure}†" if figure and found.open_doubts else figure


def _tipping(found: Verdict, source: Source) -> str:
    """Version 0.1.0 stored no source, and had only departures."""
    is_from_it = (found.tipping_source or Source.DEPARTURES) is source
    return number(found.tipping_odds_ratio, 1) if is_from_it else ""


def _provisos(record: ValidationRecord) -> str:
    doubts = {cause for found in record.verdicts.values() for cause in found.open_doubts}
    provisos = [words for cause, words in PROVISOS.items() if cause in doubts]
    if not provisos:
        return ""
    return f"† Holds only if {listed(provisos)}. Until that is known, no such figure is safe."


def _tally(record: ValidationRecord) -> Table | None:
    if not record.assessment.featured:
        return None
    counts = Counter((family(name), found.verdict) for name, found in record.verdicts.items())
    families = dict.fromkeys(own for own, _ in counts)
    rows = [[own, *(f"{counts[own, trust]:,}" for trust in Trust)] for own in families]
    caption = (
        "How many estimands have each verdict. The next table has those of the whole crowd, and of "
        "the busiest, worst and best raters; --json and `.verdicts` have them all."
    )
    return Table("verdict counts", ["estimands", *map(str, Trust)], rows, caption)


def _verdicts(record: ValidationRecord) -> Table:
    assessment = record.assessment
    verdicts = {name: record.verdicts[name] for name in assessment.featured or record.verdicts}
    rows = [
        [
            name,
            str(found.verdict),
            number(record.estimated.estimates[name].estimate),
            _doubted(span(*assessment.bounds(name)), found),
            _doubted(_tipping(found, Source.BOUNDS), found),
            _tipping(found, Source.DEPARTURES),
            number(found.tipping_gamma),
            f"{found.cases_to_verify:,}" if found.cases_to_verify else "",
        ]
        for name, found in verdicts.items()
    ]
    columns = ["estimand", "verdict", "estimate", "bounds"]
    columns += ["tips at OR", "off at OR", "at γ", "verify"]
    table = Table("verdicts", columns, rows).without_blank_columns()

    tolerance = f"{assessment.tolerance:g}"
    meanings = {
        "bounds": "The bounds are where the truth may lie, sampling error included.",
        "tips at OR": f"Past the tipping point, the error may exceed {tolerance}.",
        "off at OR": (
            f"Off at is no safe limit, since the error may exceed {tolerance} at any odds ratio: "
            f"it is where dependence alone moves a refitted model's truth by {tolerance}."
        ),
        "verify": "Verify is how many cases of known truth to have before you run again.",
    }
    caption = [meaning for column, meaning in meanings.items() if column in table.columns]
    return replace(table, caption=" ".join([*caption, _provisos(record)]).strip())


def _simulated(record: ValidationRecord, names: Sequence[str]) -> Table:
    rows = []
    for name in names:
        estimate = record.estimated.estimates[name]
        own = record.assessment.assumed.measures[name]
        row = [
            name,
            span(estimate.lower, estimate.upper),
            number(own.bias, signed=True),
            percent(own.within),
            percent(own.coverage),
            percent(own.failure_rate) if own.failure_rate else "",
        ]
        rows.append(row)
    columns = ["estimand", "interval", "bias", "within", "cover", "failed"]
    caption = (
        "The estimator's own interval, and how it does in samples like yours when its assumptions "
        f"hold. Within is the share that come within {record.assessment.tolerance:g} of the truth."
    )
    return Table("simulation", columns, rows, caption).without_blank_columns()


def _failures(assessment: Assessment) -> str | None:
    failures: Counter[str] = Counter()
    for world in assessment.worlds:
        failures.update(world.failures)
    if not failures:
        return None
    return (
        f"Over all worlds, {failures.total():,} of the samples failed: "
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
    who = "each pair errs" if assessment.is_binary_panel else "two raters err"
    caption = f"How much {who} together, on the cases of known truth."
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
        "What the truth could be if raters erred together and the data stayed as they are. An "
        "estimate is near enough for as long as the bounds stay inside the grey band. "
        f"{_provisos(record)}"
    ).strip()
    for page, start in enumerate(range(0, len(names), _PANELS_PER_FIGURE), 1):
        title = "sensitivity" if page == 1 else f"sensitivity_{page}"
        shown = names[start : start + _PANELS_PER_FIGURE]
        yield Picture(title, caption, partial(_sensitivity_figure, record, shown))


def _notes(record: ValidationRecord) -> list[str]:
    estimated = record.estimated
    return [estimated.assumes, *(note for note in estimated.notes if note not in estimated.reading)]


def _mechanisms(record: ValidationRecord) -> str:
    assessment = record.assessment
    data = f"the {record.estimated.n:,.0f} cases"
    samples = f"{assessment.replications:,} samples of the same size and design"
    worlds = min(PLAUSIBLE_WORLDS, assessment.replications)
    if not assessment.rungs:  # stored by version 0.1.0
        source = f"a latent class model fitted to {data}, with twice {samples}"
    elif assessment.from_verified_cases:
        source = f"{worlds} worlds from a Bayesian bootstrap of {data}, with {samples}"
    else:
        posterior = f"a latent class model's posterior given {data}"
        source = f"{worlds} worlds from {posterior}, with {samples}"
    source += f" in all (seed {assessment.seed})."
    if not (departed := assessment.worlds[1:]):
        return source
    return (
        f"{source} The model was refitted under {len(departed)} fixed departures "
        f"({listed(list(assessment.families), 8)}), of which the "
        f"{sum(world.open for world in departed)} whose deviance was within {OPEN_WITHIN} of the "
        f"model's were kept. From {sum(bool(world.measures) for world in departed)} of those we "
        f"drew {assessment.replications:,} samples each."
    )


def _basis(assessment: Assessment) -> str:
    if not assessment.rungs:
        return ""
    if assessment.from_verified_cases:
        return "Verdicts rest on the intervals from the verified cases. "
    return (
        "Verdicts rest on each estimand's lowest and highest value over the worlds that fit the "
        f"data, with odds ratios given the truth from 1 to {assessment.max_odds_ratio:g}. "
    )


def _methods(record: ValidationRecord) -> str:
    """In the ADEMP structure of Morris, White and Crowther (2019)."""
    estimated = record.estimated
    assessment = record.assessment
    has_power = assessment.is_binary_panel and not assessment.from_verified_cases
    power = ", and the power of a bootstrap test of fit" if has_power else ""
    return (
        f"Aims: to assess whether {estimated.estimator} estimates rater accuracy to within "
        f"{assessment.tolerance:g} in data like these. Data-generating mechanisms: "
        f"{_mechanisms(record)} Estimands: {listed(list(record.verdicts), 8)}. Methods: "
        f"{estimated.estimator}, with {estimated.level:.0%} intervals. Performance measures: "
        f"bias, coverage, failures, the share of estimates within the tolerance{power}. "
        f"{_basis(assessment)}We used simjury {record.versions['simjury']}."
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


def _opening(record: ValidationRecord, findings: list[str]) -> Document:
    estimated = record.estimated
    document = Document(f"Can {estimated.estimator} be trusted on {estimated.data}?")
    document.add("", " ".join(estimated.reading))
    document.add("Findings", _headline(record), findings)
    document.add("Claims", _claims(record))
    document.add("Verdicts", _tally(record), _verdicts(record), _doubts(record.assessment))
    return document


def validation_summary(record: ValidationRecord) -> Document:
    assessment = record.assessment
    document = _opening(record, _findings_by_cause(record))
    unreliable = [
        name for name in _shown(record) if record.verdicts[name].verdict is Trust.UNRELIABLE
    ]
    document.add("Simulation", _simulated(record, unreliable), _failures(assessment))
    if any(world.open for world in assessment.worlds[1:]):
        document.add("Departures", _largest_open_departures(record))
    document.add("Verified cases", _measured(assessment))
    document.add("Notes", _notes(record))
    return document


def validation_report(record: ValidationRecord) -> Document:
    assessment = record.assessment
    names = _shown(record)[:_MOST_IN_DETAIL]
    document = _opening(record, _findings_by_cause(record))
    document.add("Sensitivity curves", *_sensitivity_pictures(record, names))
    document.add("Each estimand", _every_finding(record))
    document.add("Simulation", _simulated(record, _shown(record)), _failures(assessment))
    if assessment.families:
        document.add("Departures", *_all_departures(assessment, names))
    document.add("Verified cases", _measured(assessment))
    document.add("Notes", _notes(record))
    document.add("Methods", _methods(record))
    document.add("How to reproduce", *_how_to_reproduce(record))
    return document
