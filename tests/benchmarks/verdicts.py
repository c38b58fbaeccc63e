"""Check `validate` where the truth is known, and withheld from it. All settings are defaults."""

import itertools
import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import simjury
from simjury.core.errors import Impossible


def judged(cases, truth, **options):
    found = simjury.validate(cases, jobs=1, **options)
    rows = found.verdicts.join(pd.DataFrame(found.record["estimates"]).T.astype(float))
    rows = rows.assign(truth=pd.Series(truth))
    missed = ~rows.truth.between(rows.lower, rows.upper)
    return rows.assign(wrong=~((rows.estimate - rows.truth).abs() <= 0.05), missed=missed)


def tally(tasks):
    rows = pd.concat(joblib.Parallel(-1)(tasks))
    for verdict in "reliable", "conditional", "unreliable":
        own = rows[rows.verdict == verdict]
        yield (
            f"{len(own):,} of {len(rows):,} {verdict}, of which {own.wrong.sum():,} miss by more "
            "than 0.05"
        )
    yield f"{rows.missed.mean():.0%} of the intervals miss the truth"


def llmbar(subset):
    if "SIMJURY_REFERENCE_DATA" not in os.environ:
        return ["left out: SIMJURY_REFERENCE_DATA does not name the folder with llmbar_judges.csv"]
    cases = pd.read_csv(Path(os.environ["SIMJURY_REFERENCE_DATA"]) / "llmbar_judges.csv")
    cases = cases[cases.subset == subset] if subset else cases
    judges = [name for name in cases.columns[3:] if "swapped" not in name]
    truth = {
        f"accuracy[{name}]": (cases[name] == cases.gold)[cases[name].notna()].mean()
        for name in judges
    }
    options = {"positive": 1, "estimands": ["accuracy"]}
    return tally(
        joblib.delayed(judged)(cases[list(three)], truth, **options)
        for three in itertools.combinations(judges, 3)
    )


def simulated(world, seed, **options):
    roles = {"raters": [world.layout[axis].name for axis in world.layout.raters]}
    roles["evidence"] = [world.layout[axis].name for axis in world.layout.evidence]
    return judged(world.cases(seed), simjury.truth(world.joint), **roles, **options)


def five_good_raters():
    raters = {
        f"r{k}": {"sensitivity": a, "specificity": a}
        for k, a in enumerate(np.linspace(0.8, 0.95, 5))
    }
    world = simjury.make_generator("panel", n=5000, prevalence=0.3, raters=raters).world()
    return tally(
        joblib.delayed(simulated)(world, seed, estimands=["accuracy"]) for seed in range(40)
    )


def random_world(seed):
    """A third are independent. The rest have dependence of some kind, up to an odds ratio of 20."""
    random = np.random.default_rng(seed)
    ratio = 1.0 if seed % 3 == 0 else float(np.exp(random.uniform(0, np.log(20))))
    n, prevalence = (
        int(np.exp(random.uniform(np.log(300), np.log(20_000)))),
        random.uniform(0.1, 0.7),
    )
    rates = random.uniform(0.7, 0.99, (random.integers(3, 7), 2))
    raters = {f"r{k}": {"sensitivity": se, "specificity": sp} for k, (se, sp) in enumerate(rates)}
    panel = {"n": n, "prevalence": prevalence, "raters": raters}
    trial = {
        "n": n,
        "jury_accuracy": random.uniform(0.8, 0.97),
        "delta": random.uniform(0, 0.02),
        "odds_ratio": ratio,
    }
    kind, options = [
        ("panel", panel | {"odds_ratio": ratio}),
        ("panel", panel | {"pairs": {"r0:r1": ratio}, "missing": 0.1}),
        ("random-effects", panel | {"loading": 0.7 * np.sqrt(np.log(ratio))}),
        (
            "trial",
            trial
            | {
                "groups": {"a": prevalence / 3, "b": 0.8},
                "group_error_ratio": random.uniform(0.7, 1.5),
            },
        ),
        (
            "trial",
            trial | {"prevalence": prevalence, "evidence": seed % 2 == 0, "difficulty_share": 1},
        ),
    ][seed % 5]
    try:
        return simjury.make_generator(kind, **options).world()
    except Impossible:
        return random_world(seed + 1500)


ROWS = {
    "LLMBar": lambda: llmbar(None),
    "LLMBar, Natural": lambda: llmbar("Natural"),
    "five good raters": five_good_raters,
    "200 simulated data sets": lambda: tally(
        joblib.delayed(simulated)(random_world(seed), seed) for seed in range(200)
    ),
}
