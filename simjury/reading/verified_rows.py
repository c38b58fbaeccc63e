"""Stop where the rows show that the verified cases cannot stand for the others."""

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, distinct_rows, share
from simjury.reading.tabulation import CodedRows

_BEYOND_CHANCE = 3.5
"""A z that a sound file passes about once in 2,000."""
_DIGITS = 9
"""So that the rounding errors of a constant are no association."""
_FEWEST_OF_ONE_CLASS = 20
_FEWEST_AGAINST = 3
"""With fewer verified cases that the raters put in the other class, that kind has next to none."""


def _association(rows: CodedRows, cases: Array, trait: Array, stratum: Array) -> float:
    """The z with which a trait goes with being verified, within strata."""

    def centred(values: Array) -> Array:
        means = np.bincount(stratum, cases * values) / np.bincount(stratum, cases)
        return (values - means[stratum]).round(_DIGITS)

    products = centred(rows.levels[:, TRUTH] != MISSING) * centred(trait)
    variance = cases @ products**2
    if rows.clusters is not None:
        variance = max(variance, (np.bincount(rows.clusters, cases * products) ** 2).sum())
    return float(share(cases @ products, np.sqrt(variance)))


def _doubt_weights(rows: CodedRows, cases: Array, truth: str) -> None:
    """A table keeps no single case's weight, so no estimator could allow for this later."""
    if rows.weights is None:
        return
    _, observed = distinct_rows(rows.levels[:, 1:], rows.layout.shape[1:])
    z = _association(rows, cases, np.log(rows.weights), observed)
    if abs(z) > _BEYOND_CHANCE:
        raise InputError(
            f"cases of {'higher' if z > 0 else 'lower'} weight have their truth in {truth!r} more "
            "often, so the verified ones do not stand for the rest. Pass --group a column that "
            "names the sampling strata, or bands of the weight"
        )


def _doubt_one_class(rows: CodedRows, cases: Array, truth: str) -> None:
    """Such as a column that is filled in only where a case was confirmed."""
    known = rows.levels[:, TRUTH]
    is_verified = known != MISSING
    only = known.max()
    if (known[is_verified] != only).any() or cases @ is_verified < _FEWEST_OF_ONE_CLASS:
        return
    ratings = rows.levels[:, rows.layout.raters]
    support = share((ratings == only).sum(axis=1), (ratings != MISSING).sum(axis=1))
    if cases @ (is_verified & (ratings == 1 - only).any(axis=1)) < _FEWEST_AGAINST:
        return
    if _association(rows, cases, support, np.zeros(len(cases), np.intp)) > _BEYOND_CHANCE:
        own, other = ("positive", "negative") if only else ("negative", "positive")
        raise InputError(
            f"every truth in {truth!r} is {own}, even where raters said {other}, so it seems to "
            f"be filled in only for {own} cases. Enter the cases that were found {other} too; if "
            "there are none, leave out --truth"
        )


def doubt_verification(rows: CodedRows, truth: str) -> None:
    """`truth` is the name of its column."""
    cases = np.ones(len(rows.levels)) if rows.cases is None else rows.cases
    _doubt_weights(rows, cases, truth)
    _doubt_one_class(rows, cases, truth)
