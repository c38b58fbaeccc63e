"""Estimates from real data, as a document."""

from typing import Any

from simjury.core.estimands import family
from simjury.display.document import Document, Table, number, span

_MEANINGS = {
    "prevalence": "the share of cases that are truly positive (guilty, diseased)",
    "accuracy": "the share of cases that the rater gets right",
    "type_i_error": "the share of true negatives rated positive; specificity is the rest",
    "type_ii_error": "the share of true positives rated negative; sensitivity is the rest",
    "false_discovery_rate": "the share of positive ratings that are wrong (wrongful convictions)",
    "false_omission_rate": "the share of negative ratings that are wrong",
    "error_gap": "type I error minus type II error",
    "delta": "the first rater's accuracy minus the second's, and likewise each _difference",
    "gamma": "how much more often the two are right together than independence would make them",
}
_FIT = {
    "deviance": ("L²", 2), "df": ("d.f.", 0), "p_value": ("p", 3), "loglik": ("log-lik.", 2),
    "aic": ("AIC", 1), "bic": ("BIC", 1), "ent": ("ent", 4), "aic_ent": ("AIC ent", 4),
    "bic_ent": ("BIC ent", 4), "gh_ent": ("GH ent", 4),
}  # fmt: skip
_EXTRA = {"prior_median": 3, "sd_vs_prior": 2, "r_hat": 3, "effective_size": 0}
_USUAL = ("estimate", "se", "lower", "upper", "identified", "range_low", "range_high")


def _point(name: str, row: dict[str, Any], record: dict[str, Any]) -> str:
    if not row["identified"]:
        return (
            "undefined"
            if row["range_low"] is None
            else span(row["range_low"], row["range_high"], 2)
        )
    bound = record["upper_bound"] and family(name) == "accuracy"
    return "at most " * bound + number(row["estimate"])


def _estimates(record: dict[str, Any]) -> Table:
    estimates = record["estimates"]
    extra = [key for key in next(iter(estimates.values()), {}) if key not in _USUAL]
    rows = [
        [
            name,
            _point(name, row, record),
            number(row["se"]),
            span(row["lower"], row["upper"]),
            *(number(row[key], _EXTRA.get(key, 3)) for key in extra),
            "" if row["identified"] else "not identified",
        ]
        for name, row in estimates.items()
    ]
    columns = ["estimand", "estimate", "s.e.", f"{record['level']:.0%} interval", *extra, ""]
    return Table("estimates", columns, rows).without_blank_columns()


def how_read(record: dict[str, Any]) -> str:
    """What a result opens with. Those stored by version 0.1.0 have it among their notes."""
    return " ".join(record.get("reading", ()))


def other_notes(record: dict[str, Any]) -> list[str]:
    return [note for note in record["notes"] if note not in record.get("reading", ())]


def _agreement(record: dict[str, Any]) -> str:
    found, cases = record["agreement"], f"{record['n']:,.0f} cases."
    if found.get("agreement") is None:
        return cases
    kappa = f" (kappa {number(found['kappa'])})" if found["kappa"] is not None else ""
    return (
        f"{cases} Raters agree on {found['agreement']:.1%}; by chance they would on "
        f"{found['chance']:.1%}{kappa}."
    )


def _sensitivity(record: dict[str, Any]) -> Table:
    rows: dict[str, list[str]] = {}
    for cell in record["sensitivity"]:
        rows.setdefault(f"{cell['delta']:.2f}", []).append(number(cell["accuracy"]))
    gammas = dict.fromkeys(f"γ = {cell['gamma']:g}" for cell in record["sensitivity"])
    caption = (
        "The accuracy if the first rater is more accurate by δ, and dependence adds γ to agreement."
    )
    return Table(
        "sensitivity", ["δ", *gammas], [[delta, *row] for delta, row in rows.items()], caption
    )


def _fit(records: dict[str, dict[str, Any]]) -> Table:
    rows = [
        [label, *(number(record["fit"][key], digits) for key, (_, digits) in _FIT.items())]
        for label, record in records.items()
        if record["fit"]
    ]
    return Table("fit", ["", *(name for name, _ in _FIT.values())], rows).without_blank_columns()


def estimate_document(record: dict[str, Any]) -> Document:
    document = Document(f"{record['data']}: {record['estimator']}")
    families = set(map(family, record["estimates"]))
    document.add("", how_read(record), _agreement(record), _estimates(record))
    document.add(
        "What this assumes",
        record["assumes"],
        "To learn how far to trust it, run simjury validate.",
    )
    document.add("Sensitivity", _sensitivity(record))
    document.add("Fit", _fit({"": record}))
    document.add("Notes", other_notes(record))
    document.add(
        "Terms", [f"{name}: {text}" for name, text in _MEANINGS.items() if name in families]
    )
    return document


def comparison_document(record: dict[str, Any]) -> Document:
    models, differences = record["models"], record["differences"]
    (base, first), names = (
        next(iter(models.items())),
        {n: None for m in models.values() for n in m["estimates"]},
    )

    def with_se(text: str, row: dict[str, Any]) -> str:
        return text if row["se"] is None else f"{text} ({number(row['se'])})"

    def estimate(name: str, model: dict[str, Any]) -> str:
        row = model["estimates"].get(name)
        return with_se(_point(name, row, model), row) if row else ""

    def change(row: dict[str, Any] | None) -> str:
        return with_se(number(row["difference"], signed=True), row) if row else ""

    estimates = [[name, *(estimate(name, model) for model in models.values())] for name in names]
    changes = [[name, *(change(own.get(name)) for own in differences.values())] for name in names]
    document = Document(f"{first['data']}: {len(models)} models compared")
    caption = "Estimates (standard errors). A range stands where the data identify no one value."
    reading = [
        n for n in first["reading"] if all(n in model["reading"] for model in models.values())
    ]
    document.add(
        "",
        " ".join(reading),
        _agreement(first),
        Table("estimates", ["estimand", *models], estimates, caption),
    )
    caption = f"Each less {base}, with the jackknife standard error of the difference."
    table = Table(
        "differences", ["estimand", *differences], [row for row in changes if any(row[1:])], caption
    )
    document.add("Differences", table.without_blank_columns())
    document.add("Fit", _fit(models))
    shared = [
        note for note in first["notes"] if all(note in model["notes"] for model in models.values())
    ]
    own = [
        f"{label}: {note}"
        for label, m in models.items()
        for note in [m["assumes"], *m["notes"]]
        if note not in shared
    ]
    document.add("Assumptions and notes", own + [note for note in shared if note not in reading])
    return document
