"""How an experiment was done: a methods paragraph, and how to run it again."""

import json
from typing import Any

from simjury.display.document import Code, Part, listed
from simjury.store.scores import Scores


def _mechanisms(scores: Scores, scenarios: int) -> str:
    about, config = scores.about, scores.about["config"]
    generator = config.get("generator", {})
    kinds = {
        str(table["kind"]) for table in [generator, *config.get("scenarios", [])] if "kind" in table
    }
    text = f"samples from the exact tables of simjury's {listed(sorted(kinds))} generator"
    varied = {"kind", *about["factors"]}
    if fixed := [f"{k} = {json.dumps(v)}" for k, v in generator.items() if k not in varied]:
        text += f", with {listed(fixed, 12)}"
    text += ", in one scenario" if scenarios == 1 else f", in {scenarios:,} scenarios"
    levels = {
        dim: list(map(str, about["dims"][dim])) for dim in scores.varying if dim != "scenario"
    }
    if levels:
        text += " that cross " + listed([f"{dim} ({listed(own)})" for dim, own in levels.items()])
    return text


def _method(label: str, estimator: dict[str, Any]) -> str:
    options = [f"{name} = {value}" for name, value in estimator["options"].items()]
    return f"{label} ({', '.join([str(estimator['kind']), *options])})"


def methods_paragraph(scores: Scores) -> str:
    """In the ADEMP structure of Morris, White and Crowther (2019)."""
    about, counts = scores.about, scores.data["replications"].values
    counts = counts[counts > 0]
    replications = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    estimands = listed(scores.data["estimand"].values.tolist(), 8)
    methods = listed([_method(*each) for each in about["estimators"].items()], 20)
    return (
        "Aims: to measure the bias and interval coverage of estimators of rater accuracy that "
        f"use no gold standard. Data-generating mechanisms: {_mechanisms(scores, len(counts))}; "
        f"{replications} replications each, with seed {about['seed']}. Estimands: {estimands}, "
        f"computed exactly from each table. Methods: {methods}, applied to the same samples. "
        "Performance measures: bias, empirical and model standard error, root mean squared "
        f"error, and the coverage and width of {scores.level:.0%} intervals, each with its Monte "
        "Carlo standard error (Morris, White and Crowther 2019). Failed replications were "
        f"counted, not replaced. We used simjury {about['versions']['simjury']}."
    )


def versions_used(record: dict[str, Any]) -> str:
    return "Versions: " + ", ".join(map(" ".join, record["versions"].items())) + "."


def how_to_reproduce(about: dict[str, Any]) -> list[Part]:
    file, rule = f"{about['name']}.toml", about["replications"]
    count = "" if rule["target_mcse"] else f" --replications {rule['most']}"
    how, config = (
        f"Save this config as {file} and run: simjury run {file}{count}",
        about["config_text"],
    )
    if config is None:
        how, config = "Pass this dict to simjury.run.", json.dumps(about["config"], indent=1)
    return [how, Code(config.strip()), versions_used(about)]
