"""Crowds with known truth and a known odds ratio, in plain NumPy."""

from typing import NamedTuple

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Layout, Variable

KINDS = (
    "independent", "bloc", "hard cases", "hard in one class", "misled", "misled in one class",
    "misled into one class", "spammers", "one expert",
)  # fmt: skip


class World(NamedTuple):
    """Given a case's class and its hidden state, raters are independent."""

    states: np.ndarray
    """(classes, states): the share of all cases."""
    rates: np.ndarray
    """(raters, classes, states, levels)"""
    workloads: np.ndarray

    @property
    def shares(self):
        return self.states.sum(axis=1)

    @property
    def confusions(self):
        return np.einsum("cs,rcsl->rcl", self.states / self.shares[:, None], self.rates)

    @property
    def accuracies(self):
        return np.einsum("c,rcc->r", self.shares, self.confusions[..., : len(self.shares)])

    @property
    def odds_ratio(self):
        """Of the most dependent pair, in any class."""
        right = np.einsum("rcsc->rcs", self.rates[..., : len(self.shares)])
        sides = np.array([right, 1 - right])
        tables = np.einsum("cs,aics,bjcs->abijc", self.states, sides, sides, optimize=True)
        ratios = tables[0, 0] * tables[1, 1] / (tables[0, 1] * tables[1, 0])
        return max(ratios[~np.eye(len(right), dtype=bool)].max(), 1.0)


def _confusions(random, skill, classes):
    right = np.clip(skill[:, None] + random.normal(0, 0.05, (len(skill), classes)), 0.05, 0.99)
    right = np.clip(right + random.normal(0, 0.04, classes), 0.05, 0.99)
    wrong = (
        random.dirichlet(np.ones(classes), classes)
        + 0.5 * random.random((*right.shape, classes)) / classes
    )
    wrong *= 1 - np.eye(classes)
    wrong *= ((1 - right) / wrong.sum(axis=2))[..., None]
    return wrong + right[..., None] * np.eye(classes)


def random_world(random, kind, raters, classes, skill, swayed, abstention=0.0):
    """`swayed` is the share of cases in which raters err together."""
    skills = np.clip(random.normal(skill, (1 - skill) / 3, raters), 0.55, 0.98)
    usual = _confusions(random, skills, classes)
    shares = random.dirichlet(np.full(classes, random.choice([2, 20]))) + 0.1 / classes
    decoyed = np.roll(usual, -1, axis=1)
    guess = np.full_like(usual, 1 / classes)
    is_first = np.arange(classes) == 0
    unusual, how_often = decoyed, np.full(classes, swayed)
    if kind in ("independent", "spammers"):
        how_often *= 0
    if kind == "spammers":
        usual[: raters // 4] = random.dirichlet(np.ones(classes), (raters // 4, 1))
    if kind == "bloc":
        is_member = np.arange(raters) < max(2, raters * random.uniform(0.1, 0.45))
        unusual = np.where(is_member[:, None, None], decoyed, usual)
    if kind == "one expert":
        usual[0] = unusual[0] = 0.96 * np.eye(classes) + 0.04 / classes
    if kind.startswith("hard"):
        unusual, how_often = guess, np.minimum(3 * how_often, 0.5)
    if kind == "misled into one class":
        unusual, how_often = np.repeat(usual[:, :1], classes, axis=1), how_often * ~is_first
    if kind.endswith("in one class"):
        how_often *= is_first
    rates = np.stack([usual, unusual], axis=2)
    if abstention:
        rates = np.append(rates * (1 - abstention), np.full((*rates.shape[:3], 1), abstention), 3)
    states = shares[:, None] / shares.sum() * np.column_stack([1 - how_often, how_often])
    return World(states, rates, random.lognormal(0, random.choice([0.1, 1.0]), raters))


def crowd_of(case, rater, label, classes, levels=None, known=None):
    names = tuple(map(str, range(levels or classes)))
    raters = tuple(Variable(f"r{k}", "rater", names) for k in range(rater.max() + 1))
    known = np.full(case.max() + 1, -1) if known is None else known
    return Crowd.from_entries(Layout(raters, names[:classes], True), case, rater + 1, label, known)


def draw(random, world, cases, ratings):
    """Each rating's case, rater and label, and each case's class."""
    raters, _, states, _ = world.rates.shape
    true, state = np.divmod(random.choice(world.states.size, cases, p=world.states.ravel()), states)
    turns = random.exponential(size=(cases, raters)) / world.workloads
    rater = np.argsort(turns, axis=1)[:, :ratings]
    chances = world.rates[rater, true[:, None], state[:, None]].cumsum(axis=2)[..., :-1]
    label = (random.random((cases, ratings, 1)) > chances).sum(axis=2)
    return np.repeat(np.arange(cases), ratings), rater.ravel(), label.ravel(), true


def sample(random, world, cases, ratings):
    case, rater, label, _ = draw(random, world, cases, ratings)
    return crowd_of(case, rater, label, len(world.shares), world.rates.shape[-1])


def light_sample(random, world, cases, ratings, workload):
    """Each rater's work is shared out, about `workload` ratings each, among many who are like it.

    The true mean accuracy comes too.
    """
    case, rater, label, _ = draw(random, world, cases, ratings)
    likes = np.maximum(np.bincount(rater) // workload, 1)
    like = rater + len(world.rates) * random.integers(likes[rater])
    like = np.unique(like, return_inverse=True)[1]
    return crowd_of(case, like, label, len(world.shares)), world.accuracies[rater].mean()


def true_values(world, raters):
    """By name, for the first so many raters."""
    values = {f"class_share[{c}]": share for c, share in enumerate(world.shares)}
    values |= {f"accuracy[r{r}]": value for r, value in enumerate(world.accuracies[:raters])}
    for (r, c, level), value in np.ndenumerate(world.confusions[:raters]):
        values[f"confusion[r{r},{c},{level}]"] = value
    return values
