"""Stop where the rows show that the verified cases cannot stand for the others."""

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import MISSING, TRUTH, Array, distinct_rows, share
from simjury.reading.tabulation import CodedRows

_BEYOND_CHANCE = 3.5
"""A z that a sound file passes about once in 2,000."""
_DIGITS = 9
"""So that the rounding errors of a constant are no association."""
_FEWEST_VERIFIED = 20
_FEWEST_EXPECTED = 10
"""Of many classes, a rare one may well have no verified case."""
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


def _kinds_of_case(rows: CodedRows) -> Array:
    """Those with the same ratings and group. Where few share all that, the same majority."""
    layout = rows.layout
    if layout.is_binary_panel and not rows.entries:
        return distinct_rows(rows.levels[:, 1:], layout.shape[1:])[1]
    votes = rows.votes()
    is_unanimous = votes.max(axis=1) == votes.sum(axis=1)
    traits = np.column_stack([votes.argmax(axis=1), is_unanimous, rows.levels[:, layout.groups]])
    sizes = [len(layout.classes), 2, *(layout.shape[axis] for axis in layout.groups)]
    return distinct_rows(traits, sizes)[1]


def _doubt_weights(rows: CodedRows, cases: Array, truth: str) -> None:
    """A table keeps no single case's weight, so no estimator could allow for this later."""
    if rows.weights is None:
        return
    z = _association(rows, cases, np.log(rows.weights), _kinds_of_case(rows))
    if abs(z) > _BEYOND_CHANCE:
        raise InputError(
            f"cases of {'higher' if z > 0 else 'lower'} weight have their truth in {truth!r} more "
            "often, so the verified ones do not stand for the rest. Pass --group a column that "
            "names the sampling strata, or bands of the weight"
        )


def _doubt_unseen_classes(rows: CodedRows, cases: Array, truth: str) -> None:
    """Such as a column that is filled in only where a case was confirmed."""
    classes = rows.layout.classes
    known = rows.levels[:, TRUTH]
    is_verified = known != MISSING
    verified = cases @ is_verified
    is_seen = np.bincount(known[is_verified], minlength=len(classes)) > 0
    if is_seen.all() or verified < _FEWEST_VERIFIED:
        return
    votes = rows.votes()
    against = votes[:, ~is_seen].sum(axis=1)
    if cases @ (is_verified & (against > 0)) < _FEWEST_AGAINST:
        return
    support = share(votes[:, is_seen].sum(axis=1), votes.sum(axis=1))
    to_be_expected = verified * np.average(2 * against > votes.sum(axis=1), weights=cases)
    if len(is_seen) > 2 and to_be_expected < _FEWEST_EXPECTED:
        return
    if _association(rows, cases, support, np.zeros(len(cases), np.intp)) > _BEYOND_CHANCE:
        names = ("negative", "positive") if len(is_seen) == 2 else list(map(repr, classes))
        own, other = (" or ".join(np.compress(which, names)) for which in (is_seen, ~is_seen))
        raise InputError(
            f"every truth in {truth!r} is {own}, even where raters said {other}, so it seems to "
            f"be filled in only for {own} cases. Enter the cases that were found {other} too; if "
            "there are none, leave out --truth"
        )


def doubt_verification(rows: CodedRows, truth: str) -> None:
    """`truth` is the name of its column."""
    cases = np.ones(len(rows.levels)) if rows.cases is None else rows.cases
    _doubt_weights(rows, cases, truth)
    _doubt_unseen_classes(rows, cases, truth)
