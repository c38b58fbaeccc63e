"""Worlds of dependent raters, and their bounds by SciPy, with none of simjury's code.

A table has an axis for the truth and then one for each rater.
"""

import itertools

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

KINDS = ("none", "all pairs", "one pair", "all but one", "misleading", "subtype", "trait")


def cells_of(raters):
    cells = np.array(list(itertools.product((0, 1), repeat=raters + 1)))
    return cells[:, 0], cells[:, 1:]


def random_table(random, raters, kind, strength):
    """`strength` runs from 0 to 1."""
    truth, ratings = cells_of(raters)
    wrong = ratings != truth[:, None]
    right = random.uniform(random.choice([0.6, 0.75, 0.9]), 0.99, (2, raters))
    if random.random() < 0.15:
        right[0, 0] = 1 - 1e-9

    def independent(rates):
        return np.where(wrong, 1 - rates[truth], rates[truth]).prod(axis=1)

    def linked(among):
        errors = wrong[:, among].sum(axis=1)
        pairs_wrong = errors * (errors - 1) / 2
        return independent(right) * np.exp(3 * strength * pairs_wrong / max(len(among) - 1, 1))

    def swayed(trait):
        loading = 2 * strength
        return independent(ndtr(ndtri(right) * np.hypot(1, loading) + loading * trait))

    share = 0.2 * strength
    hidden = 2 * share * truth  # positives who look like negatives
    table = {
        "none": lambda: independent(right),
        "all pairs": lambda: linked(range(raters)),
        "one pair": lambda: linked(random.choice(raters, 2, replace=False)),
        "all but one": lambda: linked(range(1, raters)),
        "misleading": lambda: (1 - share) * independent(right) + share * wrong.all(axis=1),
        "subtype": lambda: (
            (1 - hidden) * independent(right) + hidden * independent(1 - right[[0, 0]])
        ),
        "trait": lambda: sum(np.exp(-(t**2) / 2) * swayed(t) for t in np.linspace(-4, 4, 33)),
    }[kind]().reshape(2, -1)
    prevalence = random.uniform(0.05, 0.7)
    table *= np.array([[1 - prevalence], [prevalence]]) / table.sum(axis=1, keepdims=True)
    return table.reshape([2] * (raters + 1))


def log_odds_ratios(table):
    found = []
    for pair in itertools.combinations(range(1, table.ndim), 2):
        logs = np.log(np.einsum(table, range(table.ndim), [*pair, 0]))
        found.append(logs[0, 0] + logs[1, 1] - logs[0, 1] - logs[1, 0])
    return np.ravel(found)


def accuracy_bounds(observed, rater, most, drop, starts=6):
    """From counts of complete ratings, by SLSQP on the log cells. The limits must fit exactly."""
    raters = observed.ndim
    truth, ratings = cells_of(raters)
    counts = observed.ravel()
    votes = ratings.sum(axis=1)
    best = counts @ np.log(np.maximum(counts, 1) / counts.sum())

    def world(logs):
        return np.exp(logs) / np.exp(logs).sum()

    def slacks(logs):
        cells = world(logs)
        ratios = log_odds_ratios(cells.reshape([2] * (raters + 1)))
        fit = counts @ np.log(cells.reshape(2, -1).sum(axis=0)) - best + drop
        mean_votes = [np.average(votes, weights=cells * (truth == side)) for side in (0, 1)]
        return np.concatenate([ratios, np.log(most) - ratios, [fit / drop], np.diff(mean_votes)])

    def accuracy(logs):
        return world(logs) @ (ratings[:, rater] == truth)

    random = np.random.default_rng(0)
    found = []
    for sign, _ in itertools.product((1, -1), range(starts)):
        lean = random.uniform(0.5, 3) * (votes - raters * random.uniform(0.2, 0.8))
        start = np.log(np.tile(counts + 0.5, 2)) - np.logaddexp(0, (1 - 2 * truth) * lean)
        ended = minimize(
            lambda logs, sign=sign: sign * accuracy(logs),
            start,
            method="SLSQP",
            bounds=[(-12, 15)] * len(start),
            constraints={"type": "ineq", "fun": slacks},
            options={"maxiter": 300},
        )
        if slacks(ended.x).min() > -1e-4:
            found.append(accuracy(ended.x))
    return (min(found), max(found)) if found else (np.nan, np.nan)
