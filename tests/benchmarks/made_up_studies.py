"""Studies whose truth is known, drawn in plain NumPy. Nothing here comes from simjury.

Each fault is a way in which real raters break a latent class model. A study's true values are
those of a large population that is drawn by the same steps.
"""

import string
from dataclasses import dataclass

import numpy as np
import pandas as pd

POPULATION = 200_000


@dataclass
class Population:
    truth: np.ndarray
    wrong: np.ndarray
    """(cases, raters)"""
    skipped: np.ndarray | None = None
    group: np.ndarray | None = None

    @property
    def ratings(self):
        return self.truth[:, None] ^ self.wrong


def independent(random, rates, prevalence):
    """`rates` holds the chances of error: (2 classes, raters)."""
    truth = random.random(POPULATION) < prevalence
    return Population(truth, random.random((POPULATION, rates.shape[1])) < rates[truth * 1])


def misleading_cases(random, rates, prevalence):
    cases = independent(random, rates, prevalence)
    cases.wrong[random.random(POPULATION) < random.uniform(0.01, 0.12)] ^= True
    return cases


def hidden_subtype(random, rates, prevalence):
    """Some positives look like negatives to everyone."""
    cases = independent(random, rates, prevalence)
    hidden = cases.truth & (random.random(POPULATION) < random.uniform(0.03, 0.2))
    cases.wrong[hidden] = random.random((hidden.sum(), rates.shape[1])) > rates[0]
    return cases


def shared_difficulty(random, rates, prevalence):
    cases = independent(random, rates, prevalence)
    difficulty = random.uniform(0.5, 2) * random.normal(size=(POPULATION, 1))
    odds = (rates / (1 - rates))[cases.truth * 1] * np.exp(difficulty)
    cases.wrong = random.random(odds.shape) < odds / (1 + odds)
    return cases


def copying(least, most):
    def copy(random, rates, prevalence):
        cases = independent(random, rates, prevalence)
        copied = random.random(POPULATION) < random.uniform(least, most)
        cases.wrong[copied, -1] = cases.wrong[copied, 0]
        return cases

    return copy


def skips_when_wrong(random, rates, prevalence):
    cases = independent(random, rates, prevalence)
    chance = np.where(cases.wrong, random.uniform(0.2, 0.6), random.uniform(0.02, 0.1))
    cases.skipped = random.random(chance.shape) < chance
    return cases


def rates_differ_by_group(random, rates, prevalence):
    """Both groups have one prevalence, but the last rater errs more in the second."""
    cases = independent(random, rates, prevalence)
    cases.group = random.random(POPULATION) < 0.5
    misled = cases.group & ~cases.truth & (random.random(POPULATION) < random.uniform(0.05, 0.25))
    cases.wrong[misled, -1] = True
    return cases


FAULTS = {
    "none": independent,
    "misleading cases": misleading_cases,
    "hidden subtype": hidden_subtype,
    "shared difficulty": shared_difficulty,
    "near copy": copying(0.9, 0.995),
    "partial copy": copying(0.7, 0.8),
    "skips when wrong": skips_when_wrong,
    "rates differ by group": rates_differ_by_group,
}


def true_values(cases):
    values = {"prevalence": cases.truth.mean()}
    if cases.group is not None:
        values["prevalence[east]"] = values["prevalence[west]"] = values["prevalence"]
    for name, said in zip(string.ascii_lowercase, cases.ratings.T, strict=False):
        values[f"accuracy[{name}]"] = (said == cases.truth).mean()
        values[f"sensitivity[{name}]"] = said[cases.truth].mean()
        values[f"specificity[{name}]"] = 1 - said[~cases.truth].mean()
        values[f"false_discovery_rate[{name}]"] = 1 - cases.truth[said].mean()
    return values


def sample(random, cases, n):
    """A row for each case, with every truth."""
    rows = random.integers(POPULATION, size=n)
    ratings = cases.ratings[rows].astype(float)
    if cases.skipped is not None:
        ratings[cases.skipped[rows]] = np.nan
    frame = pd.DataFrame(ratings, columns=list(string.ascii_lowercase[: ratings.shape[1]]))
    if cases.group is not None:
        frame["group"] = np.where(cases.group[rows], "west", "east")
    return frame.assign(truth=cases.truth[rows].astype(float))


def chance_of_verification(random, ratings, way):
    disagree = ratings.nunique(axis=1).to_numpy() > 1
    rate = random.uniform(0.05, 0.4)
    return {
        "none": 0.0,
        "at random": rate,
        "more if positive": np.where(ratings.a == 1, 2 * rate, rate / 2),
        "only if discordant": disagree * 1.0,
    }[way]


@dataclass
class Study:
    fault: str
    verification: str
    cases: pd.DataFrame
    """With every truth."""
    verified: np.ndarray
    raters: list
    values: dict


VERIFICATIONS = (
    "none",
    "at random",
    "none",
    "more if positive",
    "none",
    "only if discordant",
    "none",
)
"""Seven, so that each meets every fault."""


def study(seed):
    """Faults and ways of verifying take turns. A third of the studies have very good raters."""
    random = np.random.default_rng([13, seed])
    fault = list(FAULTS)[seed % len(FAULTS)]
    verification = VERIFICATIONS[seed % len(VERIFICATIONS)]
    worst = 0.1 if seed % 3 == 0 else 0.25
    rates = random.uniform(0.01, worst, (2, random.integers(2, 6)))
    population = FAULTS[fault](random, rates, random.uniform(0.1, 0.6))

    fewest = 20 if random.random() < 0.5 else 1000
    n = int(np.exp(random.uniform(np.log(fewest), np.log(20_000))))
    cases = sample(random, population, n)
    raters = list(cases.columns[: rates.shape[1]])
    verified = random.random(n) < chance_of_verification(random, cases[raters], verification)
    return Study(fault, verification, cases, verified, raters, true_values(population))
