"""Scores: how well an estimator did on one crowd, over all its cases or all its raters.

A score is stored like an estimate, and an experiment reports its mean. It has no true value.
"""

from collections.abc import Iterator

import numpy as np

from simjury.core.estimates import Estimates
from simjury.core.tables import Array
from simjury.scoring.measures import holds

OF_LABELS = "label_accuracy"
OF_RATERS = (
    *("rater_bias", "rater_rmse", "rater_rank_correlation", "raters_estimated"),
    *("rater_coverage", "rater_width", "rater_range_coverage", "rater_range_width"),
)
SCORES = (OF_LABELS, *OF_RATERS)
ORIGIN = 0.0
"""What stands for a score's truth in the tallies, so that its mean error is its mean."""
FEWEST_RATINGS = 30
"""A rater's interval or range is scored if it has this many ratings in the crowd."""
_TIE = 1e-9


def label_accuracy(chances: Array, classes: Array) -> float:
    """The share of cases whose likeliest class is true. A tie, or no label, counts as a guess."""
    chances = np.nan_to_num(chances)
    is_likeliest = chances >= chances.max(axis=1, keepdims=True) - _TIE
    is_true = is_likeliest[np.arange(len(classes)), classes]
    return float(np.mean(is_true / is_likeliest.sum(axis=1)))


def _ranks(values: Array) -> Array:
    """Values that tie share their mean rank."""
    _, place, ties = np.unique(values.round(12), return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2)[place]


def _of_estimates(estimate: Array, truth: Array) -> Iterator[tuple[str, float]]:
    known = ~np.isnan(estimate)
    yield "raters_estimated", known.mean()
    if not known.any():
        return
    error = (estimate - truth)[known]
    yield "rater_bias", error.mean()
    yield "rater_rmse", np.sqrt(np.mean(error**2))
    theirs, true = _ranks(estimate[known]), _ranks(truth[known])
    if np.ptp(true):
        yield "rater_rank_correlation", np.corrcoef(theirs, true)[0, 1] if np.ptp(theirs) else 0.0


def _of_spans(name: str, ends: Array, truth: Array) -> Iterator[tuple[str, float]]:
    known = ~np.isnan(ends).any(axis=0)
    if known.any():
        low, high = ends[:, known]
        yield f"{name}_coverage", holds(low, high, truth[known]).mean()
        yield f"{name}_width", np.mean(high - low)


def rater_scores(
    result: Estimates, accuracies: list[str], truth: Array, ratings: Array
) -> dict[str, float]:
    """Of the first table. The last two arguments have an element for each of the `accuracies`."""
    fields = result.on(accuracies)[:, 0]
    ranges = result.ranges_on(accuracies)[:, 0]
    has_rated, is_busy = ratings > 0, ratings >= FEWEST_RATINGS
    if not has_rated.any():
        return {}
    return {
        **dict(_of_estimates(fields[0, has_rated], truth[has_rated])),
        **dict(_of_spans("rater", fields[2:, is_busy], truth[is_busy])),
        **dict(_of_spans("rater_range", ranges[:, is_busy], truth[is_busy])),
    }
