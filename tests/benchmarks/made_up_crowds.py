"""Crowds with a known truth, drawn with NumPy alone, apart from simjury's generators."""

from dataclasses import dataclass

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Layout, Variable


@dataclass(frozen=True)
class Recipe:
    raters: int
    cases: int
    each: int
    """Ratings a case."""
    classes: int = 2
    skill: tuple = (0.6, 0.9)
    spammers: float = 0.0
    """Half of them guess, and half always give one label."""
    skew: float = 0.0
    """The standard deviation of the raters' log workloads."""
    batch: int = 1
    """So many cases in a row go to the same raters."""
    rarest: float = 0.5
    """The share of the rarest class, over that of the commonest."""
    alike: bool = False
    """Raters differ only in skill, and give every wrong label equally often."""
    abstain: float = 0.0
    scale: int = 0
    groups: int = 0
    tiebreak: bool = False
    """The ratings after the second are made only if the first two differ."""
    repeats: int = 1
    verified: int = 0
    weights: bool = False
    thrice: bool = False
    """Each case is there three times, as one cluster."""

    hard: float = 0.0
    """The share of the cases on which everyone guesses."""
    misleading: float = 0.0
    """The share that look like another class to the bloc."""
    bloc: float = 1.0
    copying: float = 0.0
    """The share of the cases on which rater 1 copies rater 0. They rate the same cases."""
    memory: float = 0.0
    """The chance that a repeat is a copy of the first rating."""
    hidden: float = 0.0
    """The share of a class without a label, which raters take for one of the first two."""


def confusions(recipe, random):
    """(raters, classes, levels)"""
    raters, classes = recipe.raters, recipe.classes
    right = random.uniform(*recipe.skill, (raters, 1)) + random.normal(0, 0.04, (raters, classes))
    right = right.clip(0.02, 0.995)[..., None]
    if recipe.alike:
        rates = np.where(np.eye(classes), right[:, :1], (1 - right[:, :1]) / (classes - 1))
    elif recipe.scale:
        grades = np.outer([-1, 1], np.linspace(-1, 1, recipe.scale))
        rates = (right / (1 - right)) ** grades
    else:
        wrong = random.gamma(2, size=(raters, classes, classes)) * (1 - np.eye(classes))
        wrong *= random.gamma(2, size=(classes, classes))
        rates = right * np.eye(classes) + (1 - right) * wrong / wrong.sum(axis=2, keepdims=True)
    for serial, rater in enumerate(range(raters - round(recipe.spammers * raters), raters)):
        habit = np.eye(rates.shape[2])[random.integers(rates.shape[2])]
        rates[rater] = habit + 0.01 if serial % 2 else 1.0
    rates /= rates.sum(axis=2, keepdims=True)
    if recipe.abstain:
        shy = random.uniform(0, 2 * recipe.abstain, (raters, classes, 1))
        rates = np.concatenate([rates * (1 - shy), shy], axis=2)
    return rates


def assignment(recipe, random):
    """(cases, ratings a case): who gives each."""
    batches = -(-recipe.cases // recipe.batch)
    keenness = random.normal(0, recipe.skew, recipe.raters)
    if batches * recipe.raters < 2e6:
        keys = keenness + random.gumbel(size=(batches, recipe.raters))
        who = np.argsort(-keys, axis=1)[:, : recipe.each]
    else:
        chances = np.exp(keenness) / np.exp(keenness).sum()
        who = random.choice(recipe.raters, (batches, recipe.each), p=chances)
    if recipe.copying and recipe.each < recipe.raters:
        is_theirs = (who < 2).any(axis=1)
        others = np.argsort(random.random((is_theirs.sum(), recipe.raters - 2)), axis=1) + 2
        who[is_theirs, :2] = 0, 1
        who[is_theirs, 2:] = others[:, : recipe.each - 2]
    elif recipe.copying:
        who = np.sort(who)
    return np.tile(np.repeat(who, recipe.batch, axis=0)[: recipe.cases], recipe.repeats)


def _labels(rates, who, seen, random):
    labels, luck = np.zeros(who.shape, np.int16), random.random(who.shape)
    for below in rates.cumsum(axis=2).transpose(2, 0, 1)[:-1]:
        labels += luck > below[who, seen]
    return labels


def ratings(recipe, rates, who, truth, random):
    cases, classes = len(truth), recipe.classes

    def some(share):
        return random.random((cases, 1)) < share

    seen = np.broadcast_to(truth[:, None], who.shape)
    decoy = (truth + random.integers(1, classes, cases))[:, None] % classes
    seen = np.where(some(recipe.misleading) & (who < recipe.bloc * recipe.raters), decoy, seen)
    seen = np.where(some(recipe.hard), random.integers(classes, size=who.shape), seen)
    seen = np.where(some(recipe.hidden), random.integers(2, size=who.shape), seen)
    labels = _labels(rates, who, seen, random)
    is_copied = some(recipe.copying)[:, 0] & (who[:, 0] == 0)
    labels[is_copied, 1] = labels[is_copied, 0]
    first = np.tile(labels[:, : recipe.each], recipe.repeats)
    return np.where(random.random(who.shape) < recipe.memory, first, labels)


def drawn(recipe, seed):
    """The crowd, each case's class, and the true class shares and accuracies."""
    random = np.random.default_rng(seed)
    classes, cases = recipe.classes, recipe.cases
    shares = np.geomspace(1, recipe.rarest, classes)
    shares /= shares.sum()
    rates, who = confusions(recipe, random), assignment(recipe, random)
    truth = random.choice(classes, cases, p=shares)
    labels = ratings(recipe, rates, who, truth, random)
    is_made = np.ones(who.shape, bool)
    if recipe.tiebreak:
        is_made[labels[:, 0] == labels[:, 1], 2:] = False

    names = tuple(map(str, range(classes)))
    levels = tuple(map(str, range(rates.shape[2])))
    variables = [Variable(f"r{i}", "rater", levels, recipe.scale > 0) for i in range(recipe.raters)]
    if recipe.groups:
        variables.append(Variable("site", "group", tuple(map(str, range(recipe.groups)))))
        site = np.where(random.random(cases) < 0.4, truth, random.integers(99, size=cases))
        who = np.column_stack([who, np.full(cases, recipe.raters)])
        labels = np.column_stack([labels, site % recipe.groups])
        is_made = np.column_stack([is_made, np.ones(cases, bool)])
    known = np.where(np.arange(cases) < recipe.verified, truth, -1).astype(np.int8)
    layout = Layout(tuple(variables), names, True)
    crowd = Crowd.from_entries(
        layout, np.nonzero(is_made)[0], who[is_made] + 1, labels[is_made], known
    )
    if recipe.weights:
        weights = random.lognormal(0, 0.7, cases)
        crowd = crowd.weighted(weights / weights.mean())
    if recipe.thrice:
        crowd = crowd._map(lambda values: 3 * values, clusters=3 * np.eye(cases)[None])
    return crowd, truth, shares, rates


def long_table(recipe, seed):
    """A row for each rating, with its case's `gold`."""
    crowd, truth, _, _ = drawn(recipe, seed)
    table = crowd.frame()[["case", "rater", "label"]]
    return table.assign(gold=truth[table["case"]])
