"""A plan as a document."""

from functools import partial
from typing import TYPE_CHECKING

from simjury.display.document import Document, Picture, Table, number
from simjury.planning.records import PlanRecord, SizedDesign
from simjury.validation.failures import commonest_reasons

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _answer(plan: PlanRecord) -> str:
    as_it_is = plan.designs[0]
    if as_it_is.n:
        answer = f"As it is, the study needs about {as_it_is.n:,} cases."
    else:
        answer = "More cases alone will not do it."
    possible = [design for design in plan.designs if design.n]
    best = min(possible, key=lambda design: design.n or 0, default=as_it_is)
    if best is as_it_is:
        return answer
    return f"{answer} The fewest, about {best.n:,}, are needed with this change: {best.name}."


def _premise(plan: PlanRecord) -> str:
    if plan.odds_ratio == 1:
        dependence = "err just as the model assumes"
    else:
        dependence = f"have an odds ratio of {plan.odds_ratio:g} given the truth"
    sampling = ""
    if plan.design_effect > 1:
        sampling = (
            f" Weights or clusters like the pilot's make {plan.design_effect:.1f} cases worth one, "
            "which the sizes allow for."
        )
    return (
        f"This takes the truth to be {plan.truth:.3f}, and the raters to {dependence}. The "
        f"estimator is {plan.estimator} or, where that cannot use an addition, a latent "
        f"class model that can.{sampling}"
    )


def _sizes(plan: PlanRecord) -> Table:
    rows = [
        [
            design.name,
            f"{design.n:,}" if design.n else "never",
            f"{design.n_low:,} to {design.n_high:,}" if design.n else "",
            number(design.bias, signed=True),
        ]
        for design in plan.designs
    ]
    columns = ["design", "cases", "limits", "bias"]
    caption = (
        "The limits are 95% Monte Carlo limits. The bias is what would remain with endless data."
    )
    return Table("designs", columns, rows, caption).without_blank_columns()


def _note(design: SizedDesign) -> str:
    sentences = [f"{design.name}: {design.detail}."]
    if design.obstacle:
        sentences.append(f"Never, because {design.obstacle}.")
    if failed := sum(design.failures.values()):
        sentences.append(
            f"Of {design.samples:,} samples of all sizes tried, {failed:,} failed: "
            f"{commonest_reasons(design.failures)}."
        )
    return " ".join(sentences)


def _figure(plan: PlanRecord) -> "Figure":
    from simjury.display.curves import alternatives

    return alternatives(plan)


def plan_document(plan: PlanRecord) -> Document:
    caption = "Each design against the target, with 95% Monte Carlo bands."
    document = Document(plan.title)
    document.add("", " ".join(plan.reading))
    document.add(
        "",
        f"{_answer(plan)} {_premise(plan)}",
        _sizes(plan),
        [_note(design) for design in plan.designs],
        Picture("alternatives", caption, partial(_figure, plan)),
    )
    return document
