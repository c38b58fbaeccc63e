"""What verifying a crowd's cases might find. Each world has the real ratings and no model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import RecordedCrowd
from simjury.core.estimands import choose, estimands_of, sides_of
from simjury.core.margins import Parts, Proportions
from simjury.core.tables import MISSING, Array, share
from simjury.crowds.passes import by_row
from simjury.crowds.verified_forecast import Opinions, forecast_of, log_rates_of
from simjury.crowds.verified_shares import cells_of
from simjury.crowds.votes import vote_shares
from simjury.estimation.verifying import LEAST_CLASS_RATIO

_UPSETS = (0.005, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5)
"""Shares of the cases whose class is the one with the fewest votes."""


def worlds_with(crowd: Crowd, cases: list[Array]) -> list[RecordedCrowd]:
    """Each array has one world's cases, by row and class. The worlds share their ratings."""
    rows, classes = np.nonzero(reduce(np.add, cases))
    every = replace(crowd.rows(rows), known=classes.astype(crowd.known.dtype))
    return [RecordedCrowd(every.resampled(own[None, rows, classes])) for own in cases]


def cases_given_the_verified(
    crowd: Crowd, size: int, random: np.random.Generator
) -> Iterator[Array]:
    """For each world, (rows, classes): a Bayesian bootstrap, with the forecast learnt anew.

    About one verified case's worth has any class, so that errors never seen stay possible.
    """
    classes = len(crowd.layout.classes)
    is_verified = crowd.known != MISSING
    log_rates = None if is_verified.all() else log_rates_of(crowd)
    for _ in range(size):
        cases = random.standard_gamma(crowd.values[0]) + np.finfo(float).tiny
        chances = np.eye(classes)[crowd.known]
        if log_rates is not None:
            forecast = forecast_of(Opinions(crowd.resampled(cases[None]), log_rates), 1.0).T
            chances[~is_verified] = forecast[~is_verified]
        doubt = random.beta(1, crowd.values[0] @ is_verified)
        yield cases[:, None] * ((1 - doubt) * chances + doubt / classes)


def _proportions_in(crowd: Crowd, name: str) -> tuple[Proportions, bool]:
    """Those that an estimand is made of, and whether it is the difference of the two."""
    parts = Parts(crowd.layout, [name])
    if parts.is_answered[0]:
        return parts.proportions, bool(parts.is_difference[0])
    # An area under an ROC curve is as doubtful as the rates at its cuts.
    defined = estimands_of(crowd.layout)
    areas = sides_of(name, defined) or [name]
    axes = {defined.places[area].axis for area in areas if area in defined.places}
    rates = choose(list(defined), ["sensitivity", "specificity"]) if axes else []
    rates = [rate for rate in rates if defined.places[rate].axis in axes]
    return Proportions(crowd.layout, rates), False


def _by_a_coin(pull: Array, votes: Array) -> Array:
    """Each case is as likely to pull the estimand as far up as it can, as far down."""
    ends = (np.isclose(pull, end(pull, axis=1, keepdims=True)) * votes for end in (np.min, np.max))
    return np.mean([end / end.sum(axis=1, keepdims=True) for end in ends], axis=0)


def _with_a_rare_class(crowd: Crowd, true: int, above: Array, votes: Array) -> Array:
    """The class is as rare as is allowed, and the event holds in half of it."""
    cases = crowd.values[0] / crowd.n[0]
    said = cases @ votes
    rare = np.zeros(len(cases))
    for side in above > 0, above == 0:
        rare[side] = share(np.array(LEAST_CLASS_RATIO * said[true] / 2), cases[side].sum())
    chances = np.outer(1 - rare.clip(0, 1), said * (np.arange(len(said)) != true))
    chances /= 1 - said[true]
    chances[:, true] = rare.clip(0, 1)
    return chances


def _hardest(crowd: Crowd, name: str, votes: Array) -> Iterator[Array]:
    wanted, is_difference = _proportions_in(crowd, name)
    shape = crowd.layout.first_codes[-1], votes.shape[1]
    pulls = []
    for column in range(len(wanted.names)):
        above, below = (by_row(crowd, own) + own[0] for own in cells_of(wanted, column, shape))
        given = np.flatnonzero(below.any(axis=0))
        if len(given) > 1:
            pulls.append(above / (crowd.values[0] @ below).max())
        for true in given.tolist() if len(given) == 1 else ():
            is_rated = below[:, true] > 0
            chances = votes.copy()
            own = crowd.keep(is_rated), true, above[is_rated, true], votes[is_rated]
            chances[is_rated] = _with_a_rare_class(*own)
            yield chances
    if is_difference and len(pulls) == 2:
        pulls = [pulls[0] - pulls[1]]
    yield from (_by_a_coin(pull / (np.abs(pull).max() or 1), votes) for pull in pulls)


def chances_without_truth(crowd: Crowd, name: str) -> list[Array]:
    """For each world, (rows, classes): from raters who are nearly always right, to the worst case.

    The worst case is that in which the ratings say least of this estimand.
    """
    votes = vote_shares(crowd.without_truth())
    most, fewest = (np.eye(votes.shape[1])[end(votes, axis=1)] for end in (np.argmax, np.argmin))
    upset = [(1 - upsets) * most + upsets * fewest for upsets in _UPSETS]
    return [*upset, *_hardest(crowd, name, votes)]
