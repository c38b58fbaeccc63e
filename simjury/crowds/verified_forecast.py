"""Forecast each case's class from its ratings. Errors are measured later, so it may be wrong.

A multinomial ridge regression on the verified cases decides how far to trust the consensus.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, Array, Layout, share
from simjury.crowds.passes import by_row
from simjury.crowds.shrunk import default_fit
from simjury.inference.effective_cases import squares_of, verified_weight
from simjury.inference.forecast import thinned

_DOUBT = 0.02
"""Added to the consensus's chances before their log is taken, since it is often far too sure."""
_SHARED_MEANS = (0.5, 0.5)
_SHARED_PRECISIONS = (4.0, 1.0)
"""Of the normal priors on the slopes of the consensus and of the vote."""
_CLASS_PRECISION = 1.0
_OWN_PRECISION = 2.0
"""The same for each class's constant, and for what a busy rater's labels or a group add."""
_BUSY = 0.25
"""A variable that has this share of the cases may get slopes of its own."""
_MOST_OWN_SLOPES = 40
_MOST_LEARNT = 10_000
"""Rows times classes. More would hardly change a forecast."""
_NEWTON_STEPS = 50
_LONGEST_STEP = 2.0
_SETTLED = 1e-4
_RIDGE = 1e-3
"""Keeps a case that is held out from taking all the information with it."""


def _softmax(scores: Array) -> Array:
    """Over the classes, which come first."""
    chances = np.exp(scores - scores.max(axis=0))
    return chances / chances.sum(axis=0)


def _sums(crowd: Crowd, of_codes: Array) -> Array:
    """(classes, rows), in which sums over the classes are fast."""
    return np.ascontiguousarray(by_row(crowd, of_codes).T)


def _votes_of_codes(layout: Layout) -> Array:
    """(codes, classes). A grade divides its vote, and an abstention has none."""
    votes = np.zeros((layout.first_codes[-1], len(layout.classes)))
    for kind in estimands_of(layout).kinds:
        example = layout[kind.axes[0]]
        levels = len(example.levels)
        codes = layout.first_codes[kind.axes, None] + np.arange(levels)
        if example.is_scale:
            votes[codes] = np.linspace([1, 0], [0, 1], levels)
        elif example.role == "rater":
            votes[codes] = np.eye(levels, len(layout.classes))
    return votes


def log_rates_of(crowd: Crowd) -> Array:
    """(codes, classes) of a latent class model that never saw the truth; row 0 has its shares."""
    if len(crowd.layout.raters) < 3:  # no model is identified, and each has slopes of its own
        return _votes_of_codes(crowd.layout)
    fit = default_fit(crowd.without_truth())
    rates = np.vstack([fit.shares, fit.rates[1:]])
    return np.log(np.maximum(rates, np.finfo(float).tiny))


@dataclass(frozen=True, eq=False)
class Opinions:
    """What each row's ratings say, with no regard to the truth. Arrays are (classes, rows)."""

    crowd: Crowd
    log_rates: Array

    def of_rows(self, rows: Array) -> Opinions:
        """Of some of the rows, which must be in order."""
        wanted = np.zeros(len(self.crowd.known), bool)
        wanted[rows] = True
        return Opinions(self.crowd.keep(wanted), self.log_rates)

    @cached_property
    def votes(self) -> Array:
        return _sums(self.crowd, _votes_of_codes(self.crowd.layout))

    @cached_property
    def majority(self) -> Array:
        """Each row's commonest label; the first, of any that tie."""
        return self.votes.argmax(axis=0)

    @cached_property
    def consensus(self) -> Array:
        return _softmax(_sums(self.crowd, self.log_rates) + self.log_rates[0, :, None])

    @cached_property
    def shared_features(self) -> Array:
        """(2, classes, rows): the consensus and the vote."""
        vote = share(self.votes, np.sqrt(self.votes.sum(axis=0)))
        return np.array([np.log(self.consensus + _DOUBT), vote])

    def having(self, codes: Array | np.integer) -> Array:
        """How many of each row's entries have one of these codes."""
        is_wanted = np.zeros((self.crowd.layout.first_codes[-1], 1))
        is_wanted[codes] = 1
        return by_row(self.crowd, is_wanted)[:, 0]

    @property
    def category(self) -> Array:
        """Of each verified row, by which clusters are judged: its truth and its majority."""
        return self.majority * len(self.votes) + self.crowd.known


def busiest(crowd: Crowd, most: int) -> Array:
    """The axes of the variables that have most entries."""
    return 1 + np.argsort(-crowd.workloads[1:], kind="stable")[:most]


def _own_terms(crowd: Crowd) -> list[tuple[Array, Array]]:
    """Some codes, and what each adds to each class: a rater's votes, and then single cells."""
    layout = crowd.layout
    votes = _votes_of_codes(layout)
    classes = np.eye(len(layout.classes))
    busy = [
        np.arange(*layout.first_codes[axis : axis + 2])
        for axis in busiest(crowd, _MOST_OWN_SLOPES)
        if crowd.workloads[axis] >= _BUSY * crowd.n[0]
    ]
    terms = [(codes, votes[codes]) for codes in busy if votes[codes].any()]
    if len(terms) + sum(map(len, busy)) * len(classes) > _MOST_OWN_SLOPES:
        return terms
    return terms + [(code, own) for codes in busy for code in codes[:, None] for own in classes]


def _table_of(layout: Layout, terms: list[tuple[Array, Array]], slopes: Array) -> Array:
    table = np.zeros((layout.first_codes[-1], len(layout.classes)))
    for (codes, added), slope in zip(terms, slopes, strict=True):
        table[codes] += slope * added
    return table


def _features(opinions: Opinions, terms: list[tuple[Array, Array]]) -> Array:
    """(slopes, classes, rows): those shared, each class's constant, and then the terms."""
    crowd = opinions.crowd
    constants = np.eye(len(opinions.votes))[..., None].repeat(len(crowd.known), axis=2)
    own = [_sums(crowd, _table_of(crowd.layout, [term], np.ones(1)))[None] for term in terms]
    return np.concatenate([opinions.shared_features, constants, *own])


def _fitted_slopes(features: Array, truth: Array, cases: Array) -> tuple[Array, Array]:
    """The slopes, and their covariance. `truth` is (classes, rows), with a one in each row."""
    shared = len(_SHARED_MEANS)
    means = np.zeros(len(features))
    means[:shared] = _SHARED_MEANS
    precision = np.full(len(features), _OWN_PRECISION)
    precision[: shared + len(truth)] = _CLASS_PRECISION
    precision[:shared] = _SHARED_PRECISIONS

    slopes = np.zeros(len(features))
    flat = features.reshape(len(features), -1)
    for _ in range(_NEWTON_STEPS):
        chances = _softmax((slopes @ flat).reshape(truth.shape))
        expected = np.einsum("pkr,kr->pr", features, chances)
        information = (flat * (cases * chances).ravel()) @ flat.T - (expected * cases) @ expected.T
        information += np.diag(precision)
        score = flat @ (cases * (truth - chances)).ravel() - precision * (slopes - means)
        step = np.linalg.solve(information, score)
        longest = np.abs(step).max()
        slopes += step / max(longest / _LONGEST_STEP, 1)
        if longest < _SETTLED:
            break
    return slopes, np.linalg.inv(information)


def _own_pull(
    features: Array, covariance: Array, chances: Array, truth: Array, one: Array
) -> Array:
    """How far `one` case of each row has moved its own scores, by one Newton step."""
    by_rows = features.T
    reach = one[:, None, None] * (by_rows @ covariance @ by_rows.swapaxes(1, 2))
    identity = np.eye(len(chances))
    spread = chances.T[:, :, None] * (identity - chances.T[:, None])
    left = (1 + _RIDGE) * identity - spread @ reach
    return (reach @ np.linalg.solve(left, (truth - chances).T[..., None]))[..., 0].T


def forecast_of(opinions: Opinions, worth: float) -> Array:
    """(classes, rows). A verified case's is from the other cases alone."""
    crowd = opinions.crowd
    classes = len(crowd.layout.classes)
    verified = worth * crowd.values[0] * (crowd.known != MISSING)
    rows, cases = thinned(verified, _MOST_LEARNT // classes)
    terms = _own_terms(crowd)
    features = _features(opinions.of_rows(rows), terms)
    truth = np.eye(classes)[:, crowd.known[rows]]
    slopes, covariance = _fitted_slopes(features, truth, cases)

    shared, constants, own = np.split(slopes, np.cumsum([len(_SHARED_MEANS), classes]))
    scores = np.tensordot(shared, opinions.shared_features, 1) + constants[:, None]
    if terms:
        scores += _sums(crowd, _table_of(crowd.layout, terms, own))

    weight = squares_of(crowd)[rows] / crowd.values[0, rows]
    one_case = np.minimum(weight / verified_weight(crowd), cases)
    scores[:, rows] -= _own_pull(features, covariance, _softmax(scores[:, rows]), truth, one_case)
    return _softmax(scores)
