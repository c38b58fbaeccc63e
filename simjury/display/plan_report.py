"""A plan as a document."""

import math
from functools import partial
from typing import TYPE_CHECKING

from simjury.display.document import Document, Picture, Table, number, span
from simjury.planning.records import (
    MOST_SIMULATED_RATINGS,
    Basis,
    PlanRecord,
    SizedDesign,
    Verification,
)
from simjury.validation.failures import commonest_reasons

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BASES = {
    Basis.STATED: "It rests on the stated rates.",
    Basis.VERIFIED: "It rests on the cases verified so far, with no model of the raters.",
    Basis.MODEL: "The number and its lower limit rest on the model. The upper limit needs none: "
    "it is the worst case for what the truth may be.",
    Basis.WORST_CASE: "It needs no model: it is the worst case for what the truth may be. Good "
    "raters need fewer, so verify some and plan again.",
}
_ABOUT_THE_SAME = 1.2
"""Costs within this factor differ by no more than the simulation's error."""
_EXTRAPOLATED = (
    f"The size is extrapolated by the square-root law from {MOST_SIMULATED_RATINGS:,} ratings."
)


def _range(design: SizedDesign) -> str:
    if design.n_low is None:
        return ""
    if design.open_ended:
        return f"{design.n_low:,} or more"
    return f"{design.n_low:,} to {design.n_high:,}"


def _bill(design: SizedDesign) -> str:
    verified = f", with {design.verified_cases:,} verified" if design.verified_cases else ""
    return f"{design.name} ({design.ratings:,} ratings of {design.n:,} cases{verified})"


def _cheapest(designs: list[SizedDesign]) -> str:
    def price(design: SizedDesign) -> int:
        return design.cost or design.ratings or 0

    best, *others = sorted(designs, key=price)
    if best.cost is None:
        sentences = [f"The cheapest design in ratings is {_bill(best)}."]
    else:
        sentences = [f"The cheapest design is {_bill(best)}, which costs {best.cost:,}."]
    if close := [each.name for each in others if price(each) < _ABOUT_THE_SAME * price(best)]:
        sentences.append(f"About as cheap: {'; '.join(close)}.")
    if best.cost is None and any(design.verified_cases for design in designs):
        sentences.append("To count verified cases too, give the price of one with --verify-cost.")
    return " ".join(sentences)


def _answer(plan: PlanRecord) -> str:
    as_it_is = plan.designs[0]
    if as_it_is.n:
        allowed = f"; the pilot allows {_range(as_it_is)}" if plan.worlds else ""
        answer = f"As it is, the study needs about {as_it_is.n:,} cases{allowed}."
    elif as_it_is.n_low:
        answer = "More cases alone will probably not do it."
    else:
        answer = "More cases alone will not do it."
    possible = [design for design in plan.designs if design.n]
    if any(design.ratings for design in possible):
        return f"{answer} {_cheapest(possible)}"
    best = min(possible, key=lambda design: design.n or 0, default=as_it_is)
    if best is as_it_is:
        return answer
    return f"{answer} The fewest, about {best.n:,}, are needed with this change: {best.name}."


def _premise(plan: PlanRecord) -> str:
    allowed = f" ({span(plan.truth_low, plan.truth_high)})" if plan.worlds else ""
    if plan.estimator == "verified":
        dependence = "err as the verified cases show" if plan.worlds else "have the stated rates"
    else:
        dependence = "err just as the model assumes"
    if plan.odds_ratio != 1:
        dependence = f"have an odds ratio of {plan.odds_ratio:g} given the truth"
    truth = f"{plan.truth:.3f}{allowed}"
    if plan.worlds and math.isnan(plan.designs[0].bias):  # the pilot does not identify it
        truth = f"anything from {span(plan.truth_low, plan.truth_high)}"
    sentences = [
        f"This takes the truth to be {truth}, and the raters to {dependence}.",
        f"The estimator is {plan.estimator} or, where that cannot use an addition, one that can.",
    ]
    if plan.design_effect > 1:
        sentences.append(
            f"Weights or clusters like the pilot's make {plan.design_effect:.1f} cases worth one, "
            "which the sizes allow for."
        )
    return " ".join(sentences)


def _count(value: int | None) -> str:
    return f"{value:,}" if value else ""


def _sizes(plan: PlanRecord) -> Table:
    rows = [
        [
            design.name,
            f"{design.n:,}" if design.n else "never",
            _range(design),
            *map(_count, (design.ratings, design.verified_cases, design.cost)),
            number(design.bias, signed=True),
        ]
        for design in plan.designs
    ]
    if plan.worlds:
        limits = "The range holds the cases needed in 95% of the worlds that the pilot allows."
    else:
        limits = "The range is 95% Monte Carlo limits."
    caption = f"{limits} The bias is what would remain with endless data."
    if plan.verify_cost is not None:
        caption += f" The cost is in ratings, of which a verified case takes {plan.verify_cost:g}."
    columns = ["design", "cases", "range", "ratings", "verified", "cost", "bias"]
    return Table("designs", columns, rows, caption).without_blank_columns()


def _on_the_samples(design: SizedDesign) -> list[str]:
    sentences = [_EXTRAPOLATED] if design.extrapolated else []
    if failed := sum(design.failures.values()):
        reasons = commonest_reasons(design.failures)
        sentences.append(
            f"Of {design.samples:,} samples of all sizes tried, {failed:,} failed: {reasons}."
        )
    return sentences


def _note(design: SizedDesign) -> str:
    sentences = [f"{design.name}: {design.detail}."]
    if design.obstacle:
        sentences.append(f"Never, because {design.obstacle}.")
    if design.open_ended and design.unserved:
        sentences.append(
            f"The range has no end: in {design.unserved:.0%} of the worlds that the pilot allows, "
            "no number of cases is enough."
        )
    return " ".join(sentences + _on_the_samples(design))


def _how_many_to_verify(found: Verification) -> str:
    if found.n is None:
        least = f" If it can be met at all, it takes {_range(found)}." if found.n_low else ""
        return f"No number of verified cases is sure to do it, because {found.obstacle}.{least}"
    if not found.enough:
        surely = found.n_low is not None and found.n_low > found.cases
        verb = "is" if surely else "may be" if found.basis is Basis.WORST_CASE else "is probably"
        return (
            f"Even verifying all {found.cases:,} cases {verb} too few: it takes about {found.n:,} "
            f"({_range(found)}), all verified. If you have more rated cases, say so with --have."
        )
    if found.n <= found.verified:
        return (
            f"The {found.verified:,} cases that are verified already are probably enough: it takes "
            f"about {found.n:,} ({_range(found)})."
        )
    answer = f"Verify about {found.n:,} of the {found.cases:,} cases ({_range(found)})"
    if found.verified:
        answer += f": {found.n - found.verified:,} more than the {found.verified:,} so far"
    answer += ", picked at random."
    if found.n_high and found.n_high > found.cases:
        answer += " At the top of that range, even all of them are too few."
    return answer


def _verifying(found: Verification, price: float | None) -> str:
    sentences = [_how_many_to_verify(found)]
    if price and found.n and found.enough and found.n > found.verified:
        sentences.append(
            f"That costs as much as {price * (found.n - found.verified):,.0f} ratings."
        )
    if found.n:
        sentences += ["This is for the estimator verified.", _BASES[found.basis]]
    return " ".join(sentences + _on_the_samples(found))


def _designs_figure(plan: PlanRecord) -> "Figure":
    from simjury.display.plan_figure import alternatives

    return alternatives(plan)


def _verifying_figure(plan: PlanRecord, found: Verification) -> "Figure":
    from simjury.display.plan_figure import verifying

    return verifying(plan, found)


def plan_document(plan: PlanRecord) -> Document:
    caption = "against the target, with 95% Monte Carlo bands, and below, the range that is needed."
    document = Document(plan.title)
    document.add("", " ".join(plan.reading))
    if plan.designs[0].curve:
        document.add(
            "",
            f"{_answer(plan)} {_premise(plan)}",
            _sizes(plan),
            [_note(design) for design in plan.designs],
            Picture("alternatives", f"Each design {caption}", partial(_designs_figure, plan)),
        )
    else:
        document.add(
            "", f"No number of further cases is given, because {plan.designs[0].obstacle}."
        )

    if found := plan.to_verify:
        draw = partial(_verifying_figure, plan, found)
        picture = Picture("verifying", f"The verified cases {caption}", draw)
        can_be_drawn = found.curve or found.n_low
        document.add(
            "Cases to verify",
            _verifying(found, plan.verify_cost),
            picture if can_be_drawn else None,
        )
    return document
