"""A plan as a document."""

from functools import partial
from typing import Any

from simjury.display.document import Document, Picture, Table, number
from simjury.display.estimate_report import how_read


def _figure(record: dict[str, Any]) -> Any:
    from simjury.display.curves import alternatives

    return alternatives(record)


def plan_document(record: dict[str, Any]) -> Document:
    designs, document = record["designs"], Document(record["goal"])
    plain, possible = designs[0], [design for design in designs if design["n"]]
    findings = [
        f"As it is, the study needs about {plain['n']:,} cases."
        if plain["n"]
        else "More cases alone will not do it."
    ]
    if possible and (best := min(possible, key=lambda design: design["n"])) is not plain:
        findings.append(
            f"The fewest, about {best['n']:,}, are needed with this change: {best['design']}."
        )
    dependence = (
        f"have an odds ratio of {record['odds_ratio']:g} given the truth"
        if record["odds_ratio"] != 1
        else "err just as the model assumes"
    )
    findings.append(
        f"This takes the truth to be {record['truth']:.3f}, and the raters to {dependence}. The "
        f"estimator is {record['estimator']} or, where that cannot use an addition, a latent "
        "class model that can."
    )
    rows = [
        [
            d["design"],
            f"{d['n']:,}" if d["n"] else "never",
            f"{d['n_low']:,} to {d['n_high']:,}" if d["n"] else "",
            number(d["bias"], signed=True),
        ]
        for d in designs
    ]
    caption = (
        "The limits are 95% Monte Carlo limits. The bias is what would remain with endless data."
    )
    table = Table(
        "designs", ["design", "cases", "limits", "bias"], rows, caption
    ).without_blank_columns()
    notes = [
        f"{d['design']}: {d['detail']}."
        + (f" Never, because {d['obstacle']}." if d["obstacle"] else "")
        for d in designs
    ]
    picture = Picture(
        "alternatives",
        "Each design against the target, with 95% Monte Carlo bands.",
        partial(_figure, record),
    )
    document.add("", how_read(record))
    document.add("", " ".join(findings), table, notes, picture)
    return document
