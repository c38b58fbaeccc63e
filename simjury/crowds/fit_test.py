"""A test of whether a crowd's ratings err independently, with no resampling.

It looks for too much agreement within cases, within a rater's repeats, and within any pair of the
busiest raters, and joins the three by Bonferroni's rule.
"""

import math
from dataclasses import dataclass

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Array, share
from simjury.crowds.excess import Excess, excess_agreement
from simjury.crowds.fit import CrowdFit, stiffened
from simjury.crowds.mixes import with_mixes
from simjury.crowds.passes import by_axis
from simjury.crowds.prior import peers_in
from simjury.crowds.shrunk import shared_fit

_BUSIEST = 200
_FEWEST_SHARED = 10
"""Fewer cases could show nothing, so they do not count as a test."""
_LEAST_SQUARES = 2.0
"""Added to the squares, or two raters who happen never to err would surely agree too well."""
_STIFFER = (20.0, 100.0, 1000.0)
"""Pseudo-cases for each rater and class."""
_NOTEWORTHY = 1.5
_NOBODY = np.zeros(0, np.intp)
_BIAS_BY_DOUBT, _BIAS_BY_WEAKNESS, _LEAST_BIAS = 1.25, 2.0, 0.06


@dataclass(frozen=True)
class FitCheck:
    p_value: float
    """NaN where nothing can be tested."""
    finding: str = ""
    """The plainest misfit, as a sentence. It means something only if the test rejects."""


def _is_testable(crowd: Crowd) -> bool:
    """Two ratings a case fit almost any data, and so do three raters who say yes or no."""
    layout = crowd.layout
    most_ratings = crowd.sizes.max(initial=0) - len(layout.groups)
    if most_ratings != 3:
        return most_ratings > 3
    active = [axis for axis in layout.raters if crowd.workloads[axis] > 0][:4]
    return len(active) > 3 or bool(layout.groups) or any(layout.shape[a] > 2 for a in active)


def _weakness(fit: CrowdFit) -> float:
    """The raters' errors, as a share of those that guessing would make."""
    errors = by_guessing = 0.0
    for peers in peers_in(fit.layout):
        pooled, is_wrong = fit.margins[peers.codes].sum(axis=0), 1 - peers.is_right
        errors += (pooled * is_wrong).sum()
        by_guessing += pooled.sum(axis=0) @ is_wrong.mean(axis=0)
    return errors / by_guessing


def _possible_bias(fit: CrowdFit) -> float:
    """Of a case's product, in standard deviations, if the prior suits these raters badly.

    More raters do not remove it. It grows with the prior's share in the average rating's rates. It
    is large only if the raters are weak and the classes in doubt. Simulation gave the form.
    """
    raters = list(fit.layout.raters)
    cases, pseudo = (by_axis(fit.layout, table)[raters] for table in (fit.margins, fit.prior))
    shrinkage = (cases * share(pseudo, cases + pseudo)).sum() / cases.sum()
    sureness = np.einsum("r,rk,rk->", fit.cases, fit.chances, fit.chances) / fit.cases.sum()
    by_doubt = _BIAS_BY_DOUBT * math.sqrt(max(1 - sureness, 0))
    by_weakness = _BIAS_BY_WEAKNESS * _weakness(fit) ** 4
    return float(shrinkage * max(min(by_doubt, by_weakness), _LEAST_BIAS))


def _z_scores(excess: Excess, bias: float) -> Array:
    """Products are skewed to the right, so their own squares give a cautious standard error."""
    inflation = 1 + excess.cases * bias**2
    return excess.total / np.sqrt((excess.squares + _LEAST_SQUARES) * inflation)


def _upper_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _within_cases(crowd: Crowd, fit: CrowdFit, found: Excess, bias: float) -> float:
    """The p-value under whichever prior suits the raters best.

    If they are more alike than the default expects, their rates are fitted to noise, and that
    looks like too much agreement.
    """
    z = float(_z_scores(found, bias))
    for strength in _STIFFER:
        if z < _NOTEWORTHY:
            break
        fit = stiffened(crowd, fit, strength)
        z_before, z = z, float(_z_scores(excess_agreement(crowd, fit, _NOBODY).within_cases, bias))
        if z > z_before:
            return _upper_tail(z_before)
    return _upper_tail(z)


def check_fit(crowd: Crowd, fit: CrowdFit) -> FitCheck:
    """`fit` is a fit of this same crowd."""
    if not _is_testable(crowd):
        return FitCheck(math.nan)
    raters = np.array(crowd.layout.raters)
    busiest = raters[np.argsort(-crowd.workloads[raters], kind="stable")[:_BUSIEST]]
    cases, repeats, pairs = excess_agreement(crowd, fit, busiest)
    bias = _possible_bias(fit)

    finding = "Raters err on the same cases: some are hard, or mislead many, or a class is missing."
    tests = [FitCheck(_within_cases(crowd, fit, cases, bias), finding)]
    if repeats.cases >= _FEWEST_SHARED:
        finding = "Raters who rate a case again repeat their own errors."
        tests.append(FitCheck(_upper_tail(float(_z_scores(repeats, bias))), finding))
    shared = np.argwhere(pairs.cases >= _FEWEST_SHARED)
    if len(shared):
        z_scores = _z_scores(pairs, bias)[*shared.T]
        a, b = (crowd.layout[axis].name for axis in sorted(busiest[shared[z_scores.argmax()]]))
        p_value = len(shared) * _upper_tail(z_scores.max())
        tests.append(FitCheck(p_value, f"Raters {a!r} and {b!r} err on the same cases."))

    plainest = min(tests, key=lambda test: test.p_value)
    return FitCheck(min(len(tests) * plainest.p_value, 1.0), plainest.finding)


def check_default_fit(crowd: Crowd) -> FitCheck:
    stratified = with_mixes(crowd)
    return check_fit(stratified, shared_fit(stratified).fit)
