"""A validation as a document."""

from collections import Counter
from functools import partial
from typing import Any

from simjury.core.estimands import family
from simjury.display.document import Code, Document, Picture, Table, listed, number, percent, span
from simjury.display.estimate_report import how_read, other_notes
from simjury.display.provenance import versions_used

Record = dict[str, Any]
_COMPLEMENTS = {"sensitivity": "type_ii_error", "specificity": "type_i_error"}


def _distinct(record: Record) -> list[str]:
    """Without sensitivity and specificity where the error rates, which say the same, are there."""
    names = record["verdicts"]
    twins = {n: _COMPLEMENTS.get(family(n), "") + n.removeprefix(family(n)) for n in names}
    return [name for name in names if family(name) not in _COMPLEMENTS or twins[name] not in names]


def _verdicts(record: Record) -> Table:
    rows = []
    for name, found in record["verdicts"].items():
        row, own = record["estimates"][name], record["worlds"][0]["measures"][name]
        rows.append([
            name, found["verdict"], number(row["estimate"]), span(row["lower"], row["upper"]),
            number(own["bias"], signed=True), percent(own["coverage"]),
            percent(own["failure_rate"]) if own["failure_rate"] else "",
            number(found["tipping_odds_ratio"], 1), number(found["tipping_gamma"]),
        ])  # fmt: skip
    columns = [
        "estimand",
        "verdict",
        "estimate",
        "interval",
        "bias",
        "cover",
        "failed",
        "tips at OR",
        "at γ",
    ]
    caption = (
        "Bias and coverage are in samples like yours when the assumptions hold. The tipping "
        f"point is the dependence at which the error passes {record['tolerance']:g}; blank if "
        "none that is open does."
    )
    return Table("verdicts", columns, rows, caption).without_blank_columns()


def _departures(record: Record, name: str) -> Table:
    rows = []
    for world in record["worlds"]:
        found = world["measures"].get(name, {})
        rows.append([
            world["family"], world["scale"], f"{world['size']:.3g}", number(world["gamma"]),
            number(world["extra_deviance"], 1, True), number(world["truth"][name]),
            number(found.get("bias"), signed=True), percent(found.get("coverage")),
            percent(world["power"]) if world["open"] else "", "" if world["open"] else "rejected",
        ])  # fmt: skip
    columns = [
        "departure",
        "scale",
        "size",
        "γ",
        "extra L²",
        "truth",
        "bias",
        "cover",
        "power",
        "status",
    ]
    caption = (
        f"{name} in each world. Power is the chance that the fit test, at 5%, would notice the "
        "departure."
    )
    return Table(f"departures {name}", columns, rows, caption).without_blank_columns()


def _widest(record: Record, name: str) -> Table:
    """The largest open departure of each family."""
    table = _departures(record, name)
    last = {
        w["family"]: row for w, row in zip(record["worlds"], table.rows, strict=True) if w["open"]
    }
    caption = (
        "The largest open departure of each kind, for "
        f"{table.caption.replace(' in each world', '')}"
    )
    return Table(table.name, table.columns, list(last.values()), caption).without_blank_columns()


def _headline(record: Record) -> str:
    counts = Counter(found["verdict"] for found in record["verdicts"].values())
    tally = listed(
        [f"{counts[v]} {v}" for v in ("reliable", "conditional", "unreliable") if counts[v]]
    )
    test = record["fit_p_value"]
    fit = (
        "The model's fit could not be tested."
        if test is None
        else f"The fit test gives p = {test:.3f}."
    )
    return (
        f"At a tolerance of {record['tolerance']:g}, and with dependence up to an odds ratio of "
        f"{record['max_odds_ratio']:.3g} taken as plausible: {tally}. {fit}"
    )


def _measured(record: Record) -> Table:
    rows = [
        [
            pair["pair"],
            f"{pair['cases']:,.0f}",
            number(pair["odds_ratio"], 1),
            span(pair["lower"], pair["upper"], 1),
        ]
        for pair in record["measured_dependence"]
    ]
    caption = (
        "Dependence measured on the cases of known truth. It sets the plausible range, unless "
        "you did."
    )
    return Table(
        "measured dependence", ["pair", "cases", "odds ratio", "95% interval"], rows, caption
    )


def _methods(record: Record) -> str:
    worlds = record["worlds"]
    families = list(dict.fromkeys(world["family"] for world in worlds[1:]))
    return (
        f"Aims: to assess whether {record['estimator']} estimates rater accuracy to within "
        f"{record['tolerance']:g} in data like these. Data-generating mechanisms: a latent class "
        f"model fitted to the {record['n']:,.0f} cases, and refitted under {len(worlds) - 1} "
        f"fixed departures ({listed(families, 8) or 'none'}), of which the "
        f"{sum(w['open'] for w in worlds) - 1} whose deviance was within 3.84 of the model's were "
        f"kept. From each we drew {record['replications']:,} samples of the same size and "
        f"missingness (twice as many with no departure; seed {record['seed']}). Estimands: "
        f"{listed(list(record['verdicts']), 8)}. Methods: {record['estimator']}, with "
        f"{record['level']:.0%} intervals. Performance measures: bias, coverage, failures, the "
        "share of estimates within the tolerance, and the power of a parametric bootstrap test "
        f"of fit. We used simjury {record['versions']['simjury']}."
    )


def _sensitivity_figure(record: Record, names: list[str]) -> Any:
    from simjury.display.curves import sensitivity

    return sensitivity(record, names)


def validation_document(record: Record, brief: bool) -> Document:
    names = _distinct(record)
    main = ([name for name in names if family(name) == "accuracy"] or names)[-1]
    document = Document(f"Can {record['estimator']} be trusted on {record['data']}?")
    reasons: dict[tuple[str, str], list[str]] = {}
    for name in names:
        reasons.setdefault(
            (record["verdicts"][name]["verdict"], record["verdicts"][name]["reason"]), []
        ).append(name)
    points = [f"{listed(own)}: {verdict}. {reason}" for (verdict, reason), own in reasons.items()]
    document.add("", how_read(record))
    document.add("Findings", _headline(record), points)
    document.add("Claims", [f"{claim['claim']}. {claim['reason']}" for claim in record["claims"]])
    if not brief:
        caption = (
            "What the truth would be if raters erred together and the data stayed as they are. "
            "The band is the estimate, give or take the tolerance. Crosses are departures that "
            "the data reject."
        )
        pages = [names[start : start + 12] for start in range(0, min(len(names), 48), 12)]
        pictures = (
            Picture(
                "sensitivity" + f"_{k + 1}" * bool(k),
                caption,
                partial(_sensitivity_figure, record, page),
            )
            for k, page in enumerate(pages)
        )
        document.add("Sensitivity curves", *pictures)
    document.add("Verdicts", _verdicts(record), _measured(record))
    document.add(
        "Departures",
        *([_widest(record, main)] if brief else [_departures(record, n) for n in names[:48]]),
    )
    document.add("Notes", [record["assumes"], *other_notes(record)])
    if not brief:
        document.add("Methods", _methods(record))
        settings = (
            "tolerance",
            "max_odds_ratio",
            "max_group_ratio",
            "max_delta",
            "replications",
            "seed",
        )
        options = record["options"] | {key: record[key] for key in settings}
        call = ", ".join(
            [repr(record["estimator"].split()[0]), *(f"{k}={v!r}" for k, v in options.items())]
        )
        how = "Add the data options that read the columns as this report says at the top."
        document.add(
            "How to reproduce",
            Code(f"simjury.validate(data, {call})"),
            f"{how} {versions_used(record)}",
        )
    return document
