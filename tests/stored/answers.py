"""Answers on the bundled data and studies, which `test_stored_answers.py` holds the code to.

`python tests/stored/answers.py data studies parts` records the named files again. Do that only for
a change that is meant to move them, and read the difference. Everything here is public behaviour.
"""

import csv
import re
import sys
import tempfile
import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

import simjury

FOLDER = Path(__file__).parent
ESTIMANDS = ["prevalence", "accuracy", "type_i_error", "type_ii_error"]
INTERVAL = ["estimate", "se", "lower", "upper", "range_low", "range_high"]
FIT = ["loglik", "deviance", "df", "aic", "bic"]
PARTS = ["identification", "specification", "assumption", "dependence"]
PARTS += ["paper_identification", "paper_specification"]

ANY_RATERS = ["closed-form", "reference-rater", "majority-vote", "latent-class", "loglinear"]
ANY_RATERS += ["stabilised"]
MODELS = ["3a", "3b", "3c", "3d", "3e", "4"]
ANALYSES = [
    *((data, kind, {}) for data in ("ncsc-verdicts", "kalven-zeisel") for kind in ANY_RATERS),
    *(("hui-walter", kind, {}) for kind in [*ANY_RATERS, "hui-walter", "bayes"]),
    *((data, "loglinear", {"model": model}) for data in ("ncsc", "ncsc-all") for model in MODELS),
    *((data, kind, {}) for data in ("ncsc", "ncsc-all") for kind in ("stabilised", "model-choice")),
    (
        "hui-walter",
        "random-effects",
        {"estimands": ["prevalence"], "starts": 4, "interval": "none"},
    ),
    ("hui-walter", "hui-walter", {"odds_ratio": 3}),
    ("hui-walter", "hui-walter", {"interval": "information"}),
    ("hui-walter", "hui-walter", {"interval": "jackknife"}),
    ("ncsc", "loglinear", {"model": "3b", "interval": "profile"}),
    ("ncsc", "loglinear", {"model": "3b", "interval": "jackknife"}),
]

# Each study, with the changes that cut it down to a second or so. No world is fitted by 3c, 3e or
# 4: which point of their ridge a fit stops at depends on the processor.
STUDIES = {
    "quickstart": {},
    "conjecture": {"generator.odds_ratio": 4, "estimands": ["accuracy"]},
    "counter-examples": {"samples": 6, "estimands": ["accuracy"]},
    "coverage": {"generator.n": 1000, "estimators.jackknife": None, "estimands": ["prevalence"]},
    "coverage-random": {"samples": 1, "estimands": ["prevalence", "accuracy"]},
    "headline": {},
    "next-study": {"generator.n": 1000},
    "six-models": {"generator.model": "3b", "estimands": ["accuracy[jury]"]},
    "two-groups": {"generator.odds_ratio": [1, 8], "estimands": ["accuracy[jury]"]},
    "upper-bound": {
        "generator.n": 290,
        "generator.delta": [-0.05, 0.05],
        "generator.gamma": [0.0, 0.04],
    },
    "which-estimator": {"estimators.random-effects": None},
}


def label(data, kind, options):
    return " ".join([data, kind, *(f"{key}={value}" for key, value in options.items())])


def on_data(data, kind, options):
    """A row for the fit, and one for each estimand: `FIT` and `INTERVAL`."""
    found = simjury.estimate(data, kind, **options)
    usual = found.estimates[found.estimates.index.str.startswith(tuple(ESTIMANDS))]
    rows = {name: list(row) for name, row in usual[INTERVAL].iterrows()}
    if found.fit:
        rows["fit"] = [found.fit[name] for name in FIT]
    return rows


def _config(study):
    config = tomllib.loads((files("simjury.experiments") / f"{study}.toml").read_text("utf-8"))
    config.pop("focus", None)
    for path, value in STUDIES[study].items():
        table, _, key = path.rpartition(".")
        owner = config[table] if table else config
        owner[key] = value
        if value is None:
            del owner[key]
    return config


@cache
def _run(study):
    with tempfile.TemporaryDirectory() as folder:
        quietly = {"jobs": 1, "report": False, "progress": False}
        with simjury.run(_config(study), folder, replications=2, **quietly).data as data:
            return data.load()


def _rows(columns):
    """For arrays over the same scenarios, estimators and estimands: their values at each."""
    values = np.stack([column.values for column in columns], axis=-1)
    levels = [columns[0][dimension].values for dimension in columns[0].dims]
    return {
        " / ".join(str(own[k]) for own, k in zip(levels, place, strict=True)): list(values[place])
        for place in np.ndindex(values.shape[:-1])
        if not np.isnan(values[place]).all()
    }


def of_study(study):
    """The truth, then the estimate and both ends in each of two replications."""
    data = _run(study)
    fields = [data[name] for name in ("estimate", "lower", "upper")]
    columns = [field.isel(replicate=k) for k in (0, 1) for field in fields]
    if data.estimate.isnull().all():  # an exact study draws nothing
        columns = [data.value.sel(measure=name) for name in ("bias", "rmse", "coverage")]
    estimated = sum(column.notnull() for column in columns) > 0
    rows = _rows([data.truth.where(estimated).transpose(*estimated.dims), *columns])
    # Two raters identify nothing, and whether the chains then mix depends on the processor.
    return {key: row for key, row in rows.items() if not re.match("2 raters.*bayes", key)}


def parts_of_bias(study):
    """`PARTS`. The survey part is what these leave of the bias."""
    return _rows([_run(study).value.sel(measure=f"{part}_bias") for part in PARTS])


def stored(name, case):
    with (FOLDER / f"answers-{name}.csv").open(encoding="utf-8", newline="") as file:
        rows = [row[1:] for row in csv.reader(file) if row[0] == case]
    return {key: [float(cell or "nan") for cell in cells] for key, *cells in rows}


def record(name):
    if name == "data":
        cases = {label(*analysis): on_data(*analysis) for analysis in ANALYSES}
    else:
        compute = {"studies": of_study, "parts": parts_of_bias}[name]
        cases = {study: compute(study) for study in STUDIES}
    with (FOLDER / f"answers-{name}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [case, key, *("" if np.isnan(v) else f"{round(v, 6) + 0.0:.12g}" for v in values)]
            for case, rows in cases.items()
            for key, values in rows.items()
        )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
