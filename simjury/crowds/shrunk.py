"""The default fit: first the class shares, from pooled raters, and then every rater's rates."""

from typing import NamedTuple

from simjury.core.crowd import Crowd, remembered
from simjury.crowds.fit import CrowdFit, fit_crowd
from simjury.crowds.mixes import with_mixes
from simjury.crowds.passes import chances_at
from simjury.crowds.pooling import Pooled, with_pools


class Shrunk(NamedTuple):
    """Of a crowd that has its strata, as `with_mixes` gives them."""

    fit: CrowdFit
    pooled: Pooled | None
    """None if the raters are few enough to stay apart."""


def shrunk_fit(stratified: Crowd, iterations: int | None = None) -> Shrunk:
    pooled = with_pools(stratified, iterations)
    if not (pooled and pooled.is_surer):
        return Shrunk(fit_crowd(stratified, iterations=iterations), pooled)

    # Each rater starts as its pool is, which is far nearer the end than the votes are.
    layout, shares = stratified.layout, pooled.fit.shares
    codes = pooled.crowd.layout.first_codes[pooled.axes[layout.axis_of_code]] + layout.level_of_code
    start = chances_at(stratified, shares, pooled.fit.rates[codes])
    return Shrunk(fit_crowd(stratified, iterations=iterations, shares=shares, start=start), pooled)


shared_fit = remembered(shrunk_fit)
"""One fit serves the estimates, the bounds and the test of fit."""


def default_fit(crowd: Crowd) -> CrowdFit:
    return shared_fit(with_mixes(crowd)).fit.on(crowd.layout)
