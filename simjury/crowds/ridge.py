"""How far the class shares can move along a flat likelihood, where its curvature misleads.

With weak raters or a rare class, fits with very different shares are nearly as likely.
"""

import numpy as np

from simjury.core.tables import MISSING, Array
from simjury.crowds.fit import CrowdFit, fit_with_shares
from simjury.crowds.kernel import TRACE
from simjury.crowds.passes import by_row
from simjury.crowds.pooling import Pooled
from simjury.inference.proportions import wilson_interval

_FLAT_BELOW = 0.1
"""Of a case of known truth: what each case is then worth, or less."""
_SURE_BEYOND = 200.0
"""Cases of known truth. So many pin a share too closely for the likelihood to bend."""
_CRITICAL = 2.1
"""A little above the intervals' own, which is Student's."""
_DROP = _CRITICAL**2 / 2
_INFLATIONS = 2.5 ** np.arange(7)
"""Of the variance. Each gives an interval whose ends are tried."""
_NEVER_ZERO = 1e-4


def _loglik(pooled: Pooled, fit: CrowdFit, shares: Array) -> float:
    crowd = pooled.crowd
    logs = by_row(crowd, np.log(fit.rates)) + np.log(shares)
    of_own_class = logs[np.arange(len(logs)), crowd.known]
    of_any = np.logaddexp.reduce(logs, axis=1)
    return float(fit.cases @ np.where(crowd.known == MISSING, of_any, of_own_class))


def flatness(pooled: Pooled, variances: Array) -> float:
    """What the class shares' `variances` must be multiplied by, to reach all that is likely."""
    shares, cases = pooled.fit.shares, pooled.fit.cases.sum()
    worths = shares * (1 - shares) / (variances + TRACE)
    weakest = int(variances.argmax())
    if worths[weakest] > min(_FLAT_BELOW * cases, _SURE_BEYOND):
        return 1.0

    def loglik_at(share: float) -> float:
        share = min(max(share, _NEVER_ZERO), 1 - _NEVER_ZERO)
        pinned = (shares + TRACE) * (1 - share) / (1 - shares[weakest] + TRACE)
        pinned[weakest] = share
        return _loglik(pooled, fit_with_shares(pooled.crowd, pinned), pinned)

    # An end that is still likely moves outwards. Any fit on the way may be the best so far.
    best = loglik_at(shares[weakest])
    reached = 1.0
    for side in wilson_interval(shares[weakest], worths[weakest] / _INFLATIONS, _CRITICAL):
        drops = [0.0]
        for end in side.tolist():
            loglik = loglik_at(end)
            best = max(best, loglik)
            drops.append(best - loglik)
            if drops[-1] > _DROP:
                break
        before, last = np.r_[0, _INFLATIONS][len(drops) - 2 : len(drops)]
        crossing = np.interp(_DROP, drops[-2:], [before, last]) if drops[-1] > _DROP else last
        reached = max(reached, float(crossing))
    return reached
