"""What `estimate` found, in plain words."""

import math
from dataclasses import replace

from simjury.core.estimands import family
from simjury.display.document import listed, number, span
from simjury.display.estimate_tables import Rows, is_bounded, shows_bounds
from simjury.estimation.records import EstimateRecord, EstimationRecord
from simjury.plugins.defaults import Basis

_REAL_RATERS = (
    "Real raters do err together. On public data with known truth, the typical pair's odds ratio "
    "is near 1 in some crowds, but 6 or more in others and among LLM judges."
)
_UNEVEN = (
    "They are no random sample. That is allowed for if they were picked by their ratings, but not "
    "if by their truth, as gold questions can be."
)
_ASTRAY = 0.01
"""An estimate that lies further than this outside its bounds is pointed out."""
_VERIFY = "To do better, find out the truth of some cases and name it with --truth."


def _surely_at_least(row: EstimateRecord) -> float:
    lows = [ends[0] for ends in row.bounds.values() if ends]
    return next((low for low in (*lows[:1], row.lower, row.estimate) if not math.isnan(low)), 0.0)


def _leading(record: EstimationRecord, rows: Rows) -> tuple[str, str]:
    """The estimand that the answer is about, and what to call it."""
    if "mean_accuracy" in rows:
        return "mean_accuracy", "the share of ratings that are right"
    accuracies = [name for name in rows if family(name) == "accuracy" and " - " not in name]
    if not accuracies:
        name = next(iter(rows))
        return name, "the prevalence" if name == "prevalence" else name
    # Of two raters the second is the one on trial, as the paper's jury is.
    name, aside = accuracies[-1], ""
    if len(record.raters) > 2 and len(accuracies) > 1:
        # Rows from verified cases have their bounds only in a stored record, so those are ignored.
        own = rows if shows_bounds(record) else {k: replace(rows[k], bounds={}) for k in rows}
        name, aside = max(accuracies, key=lambda name: _surely_at_least(own[name])), ", for one,"
    return name, f"the accuracy of {name.removeprefix('accuracy[')[:-1]}{aside}"


def _value(row: EstimateRecord, level: float) -> str:
    """What follows "is"."""
    interval = span(row.lower, row.upper)
    in_brackets = f" ({level:.0%} interval {interval})" if interval else ""
    if row.identified:
        return f"{'at most ' * row.is_upper_bound}{number(row.estimate)}{in_brackets}"
    if math.isnan(row.range_low):
        return "undefined"
    return f"not identified, but lies from {interval or span(row.range_low, row.range_high)}"


def _by_the_bounds(record: EstimationRecord, row: EstimateRecord, subject: str) -> str:
    most = record.max_odds_ratio
    if not (widest := row.bounds.get(most)):
        return (
            f"They reject every odds ratio from 1 to {most:g} too, so agreement sets no bound on "
            f"{subject}. Some raters may be copies, or err in opposite ways."
        )
    if is_bounded(record) and not math.isnan(row.lower):
        widest = row.lower, row.upper  # which reach as far as the estimate
    sentence = f"If raters err together at odds ratios up to {most:g}, {subject} is {span(*widest)}"
    milder = [(ratio, ends) for ratio, ends in row.bounds.items() if ends and ratio < most]
    for ratio, ends in milder[:1]:
        sentence += f"; up to {ratio:g}, it is {span(*ends)}"
    return f"{sentence}."


def p_in_words(record: EstimationRecord) -> str:
    p_value = record.fit["p_value"]
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _from_verified_cases(record: EstimationRecord, row: EstimateRecord, subject: str) -> str:
    if not record.verified_cases:
        return "No case is verified, so nothing is known of the truth. Name it with --truth."
    verified = f"{record.verified_cases:,.0f} verified cases of {record.cases:,.0f}"
    if record.basis is Basis.BOUNDS and not row.identified and row.bounds[record.max_odds_ratio]:
        gap = f"The {verified} leave out some kinds of case altogether."
        return f"{gap} {_by_the_bounds(record, row, subject)}"
    proviso = f" {_UNEVEN}" * record.is_verified_unevenly
    return f"By the {verified}, {subject} is {_value(row, record.level)}.{proviso}"


def _answer(record: EstimationRecord, rows: Rows) -> str:
    name, subject = _leading(record, rows)
    row = rows[name]
    if record.from_verified_cases:
        return _from_verified_cases(record, row, subject)
    if record.is_rejected:
        model = "independent errors" if record.assumes_independence else "this model"
        rejection = f"The data reject {model} ({p_in_words(record)}), so rely on the bounds."
        return f"{rejection} {_by_the_bounds(record, row, subject)}"
    if is_bounded(record):
        return _by_the_bounds(record, row, subject)

    premise = "raters err independently" if record.assumes_independence else "its assumptions hold"
    sentence = f"If {premise}, {subject} is {_value(row, record.level)}."
    return f"{sentence} {_by_the_bounds(record, row, 'it')}" if row.bounds else sentence


def answer(record: EstimationRecord, rows: Rows) -> str:
    return f"{_answer(record, rows)} {_on_copies(record)}".strip() if rows else ""


def key_to_the_table(record: EstimationRecord) -> str:
    level = f"{record.level:.0%}"
    bounds = f"{level} bounds if raters err together, at odds ratios up to the one shown"
    has_no_interval = record.options.get("interval") == "none"
    if is_bounded(record) or (shows_bounds(record) and has_no_interval):
        return f"The {bounds}." + " The estimate is the rejected model's." * record.is_rejected
    if shows_bounds(record) and record.assumes_independence:
        return f"The {level} interval if raters err independently, and the {bounds}."
    if shows_bounds(record):
        return f"The estimator's {level} interval, and the {bounds}."
    if record.beside:
        return f"From the verified cases, and beside that from the model {record.beside.estimator}."
    return ""


def _on_the_model_beside(record: EstimationRecord) -> str:
    if not record.beside:
        return ""
    if against := record.beside.contradicted:
        return f"The verified cases contradict the model on {listed(against)}. Do not use it."
    if record.is_rejected:
        return f"The data reject the model ({p_in_words(record)}). Do not use it."
    return "The verified cases do not contradict the model, but its intervals rest on assumptions."


def _on_unverified_kinds(record: EstimationRecord, rows: Rows) -> str:
    is_verified = record.from_verified_cases and record.verified_cases
    if not is_verified or any(row.identified for row in rows.values()):
        return ""
    advice = "To get estimates, also verify some cases drawn at random from all the rest."
    if not (beside := record.beside):
        return advice
    option = f"--estimator {beside.estimator}"
    if record.is_rejected or beside.contradicted:
        return (
            f"{advice} If you need a label for every case before then, {option} gives one, but "
            "its probabilities are not to be trusted."
        )
    return f"{advice} Or, for the model's figures for every rater and case, pass {option}."


def _on_a_better_model(record: EstimationRecord) -> str:
    if not (better := record.better_model):
        return ""
    others = f"one in which {better.rival} fits" if better.rival else "others may fit"
    return (
        f"A model in which {better.description} does fit: "
        f"{better.arguments}. It was picked to fit, and {others} as well, with other answers."
    )


def _on_copies(record: EstimationRecord) -> str:
    if not record.possible_copies:
        return ""
    pairs = "; ".join(" and ".join(each.raters) for each in record.possible_copies)
    first = record.possible_copies[0]
    return (
        f"But some raters agree well enough to be copies ({pairs}). If they are, none of these "
        f"figures holds, and the accuracy of {first.raters[0]} may be as low as "
        f"{first.lowest_accuracy:.2f}. Keep one of each such pair, with --raters."
    )


def _on_strays(record: EstimationRecord, rows: Rows) -> str:
    def is_stray(row: EstimateRecord) -> bool:
        low, high = row.bounds.get(record.max_odds_ratio) or (-math.inf, math.inf)
        return not row.is_upper_bound and (
            row.estimate < low - _ASTRAY or row.estimate > high + _ASTRAY
        )

    if not (strays := [name for name, row in rows.items() if is_stray(row)]):
        return ""
    return (
        f"The estimate of {listed(strays)} lies outside even the widest bounds. Some raters may "
        "err in opposite ways, which the bounds do not allow for, so trust neither."
    )


def guidance(record: EstimationRecord, rows: Rows) -> list[str]:
    """What to make of the table, and what to do next."""
    on_the_model = [_on_the_model_beside(record), _on_unverified_kinds(record, rows)]
    if not shows_bounds(record):
        return on_the_model
    real_raters = f"{_REAL_RATERS} {_VERIFY * (not record.verified_cases)}"
    return [*on_the_model, _on_strays(record, rows), real_raters, _on_a_better_model(record)]
