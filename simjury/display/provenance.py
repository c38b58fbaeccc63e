"""How an experiment was done: a methods paragraph, and how to run it again."""

import json
from typing import Any

from simjury.display.document import Code, Part, listed
from simjury.scoring.crowd_scores import SCORES
from simjury.store.manifest import About, EstimatorRecord
from simjury.store.scores import Scores


def _mechanisms(scores: Scores, scenarios: int) -> str:
    about = scores.about
    generator = about.config.get("generator", {})
    tables = [generator, *about.config.get("scenarios", [])]
    kinds = {str(table["kind"]) for table in tables if "kind" in table}
    text = f"samples from the exact tables of simjury's {listed(sorted(kinds))} generator"

    varied = {"kind", *about.factors}
    fixed = [
        f"{key} = {json.dumps(value)}" for key, value in generator.items() if key not in varied
    ]
    if fixed:
        text += f", with {listed(fixed, 12)}"
    text += ", in one scenario" if scenarios == 1 else f", in {scenarios:,} scenarios"

    crossed = [
        f"{dim} ({listed([str(level) for level in about.dims[dim]])})"
        for dim in scores.varying
        if dim != "scenario"
    ]
    return f"{text} that cross {listed(crossed)}" if crossed else text


def _method(label: str, estimator: EstimatorRecord) -> str:
    options = [f"{name} = {value}" for name, value in estimator.options.items()]
    return f"{label} ({', '.join([estimator.kind, *options])})"


def methods_paragraph(scores: Scores) -> str:
    """In the ADEMP structure of Morris, White and Crowther (2019)."""
    about = scores.about
    counts = scores.data["replications"].values
    counts = counts[counts > 0]
    replications = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
    names = [name for name in scores.labels("estimand") if name not in SCORES]
    estimands = listed(names, 8) if names else "the raters' accuracies"
    methods = listed([_method(label, own) for label, own in about.estimators.items()], 20)
    ranges = ""
    if scores.held(["range_width"]):
        ranges = (
            "Where a sample identified no value, the range of equally good values was scored by "
            "its width and by how often it held the truth. "
        )
    if scores.held(["mean"]):
        ranges += (
            "Each crowd's labels and its raters' accuracies were scored against the truth, and "
            "those scores averaged over replications. "
        )
    return (
        "Aims: to measure the bias and interval coverage of estimators of rater accuracy that "
        f"use no gold standard. Data-generating mechanisms: {_mechanisms(scores, len(counts))}; "
        f"{replications} replications each, with seed {about.seed}. Estimands: {estimands}, "
        f"computed exactly from each table. Methods: {methods}, applied to the same samples. "
        "Performance measures: bias, empirical and model standard error, root mean squared "
        f"error, and the coverage and width of {scores.level:.0%} intervals, each with its Monte "
        f"Carlo standard error (Morris, White and Crowther 2019). {ranges}Failed replications were "
        f"counted, not replaced. We used simjury {about.versions['simjury']}."
    )


def versions_used(record: dict[str, Any]) -> str:
    return "Versions: " + ", ".join(map(" ".join, record["versions"].items())) + "."


def how_to_reproduce(about: About) -> list[Part]:
    versions = versions_used({"versions": about.versions})
    if about.config_text is None:
        return [
            "Pass this dict to simjury.run.",
            Code(json.dumps(about.config, indent=1)),
            versions,
        ]
    file = f"{about.name}.toml"
    command = f"simjury run {file}"
    if not about.replications.target_mcse:
        command += f" --replications {about.replications.most}"
    how = f"Save this config as {file} and run: {command}"
    return [how, Code(about.config_text.strip()), versions]
