"""Score intervals, in closed form, for shares that a forecast helped to estimate.

The lower end asks what part t of the share's cases could in truth lie outside it. If so many did,
the estimate would be too high by t, with a relative variance of

    (1 - t)² × the relative variance seen + t (1 - t) / the verified cases inside the share.

The second term allows for errors of the forecast that no verified case happens to show. With no
forecast this is Wilson's interval, corrected for skewness. The upper end is the complement's lower.
"""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from simjury.core.tables import Array, share

_DOUBTFUL_ERRORS = 3.0
"""With so many errors seen, half of the allowance for unseen ones is left."""
_FEW_CASES = 5.0
"""With so many verified, skewness has half its weight. On fewer the series for it overshoots."""
_NO_RANGE = 1e-6


class Side(NamedTuple):
    """Of some shares, or of their complements."""

    least: Array
    """The value, if the cases for which no verified case stands all count against it."""
    variance: Array
    """Of that value."""
    verified: Array
    """The effective number of verified cases inside the share."""

    def _unseen(self, seen: Array) -> Array:
        """The factor of t (1 - t). Once many errors are seen, more are taken to be like them."""
        of_no_forecast = share(1 - self.least, self.verified)
        left_by_forecast = np.where(of_no_forecast > seen, share(seen, of_no_forecast), 1)
        doubt = _DOUBTFUL_ERRORS / (_DOUBTFUL_ERRORS + seen * self.verified**2)
        return share(doubt + (1 - doubt) * left_by_forecast, self.verified)

    def lower(self, z: float, skew: Array, effect: Array) -> Array:
        """`skew` is the weight of the skewness, and `effect` multiplies every variance."""
        is_shown = (self.verified > 0) & (self.least > 0) & np.isfinite(effect)
        effect = np.where(is_shown, effect, 0)
        seen = share(self.variance, self.least**2)
        seen, unseen = effect * seen, effect * self._unseen(seen)

        # The variance is seen + slope t - bend t². Its own slope at t gives the skewness, so the
        # end solves gain t + shift = z √variance, which is a t² = b t + c.
        slope, bend = unseen - 2 * seen, unseen - seen
        skew = skew / np.maximum(2 * skew * np.abs(bend), 1)  # or the gain could be negative
        gain, shift = 1 - 2 * skew * bend, skew * slope
        a = gain**2 + z**2 * bend
        b = z**2 * slope - 2 * gain * shift
        c = z**2 * seen - shift**2
        part = share(b + np.sqrt(np.maximum(b**2 + 4 * a * c, 0)), 2 * a)
        return np.where(is_shown & (a > 0), self.least * (1 - part.clip(0, 1)), 0)


class Answers(NamedTuple):
    estimate: Array
    se: Array
    low: Array
    high: Array
    """The least and the most that the cases for which no verified case stands allow."""
    down: Array
    up: Array
    """How far the interval reaches beyond those."""
    is_range: Array
    """Positive where `low` and `high` are to be shown in place of the estimate."""
    one_case: Array
    """How far one more verified case could move the estimate."""


class Evidence(NamedTuple):
    """What the verified cases show of some estimands that lie between 0 and 1."""

    estimate: Array
    variance: Array
    inside: Side
    outside: Side
    """Of one minus the estimand."""

    def answers(self, level: float, effect: Array, penalty: Array, never: bool) -> Answers:
        """With intervals at this level.

        Args:
            effect: The design effect of clusters.
            penalty: What a variance is multiplied by if they are few; infinite for only one.
            never: Whether some kind of case is never verified.
        """
        z = NormalDist().inv_cdf(0.5 + level / 2)
        verified = self.inside.verified + self.outside.verified
        skew = max(z**2 - 1, 0) / 6 * verified / (verified + _FEW_CASES)  # Cornish and Fisher's
        low = np.fmin(self.inside.least, self.estimate)
        high = np.fmax(1 - self.outside.least, self.estimate)
        lower = np.minimum(self.inside.lower(z, skew, effect * penalty), low)
        upper = np.maximum(1 - self.outside.lower(z, skew, effect * penalty), high)
        se = np.where(np.isinf(penalty), np.nan, np.sqrt(effect * self.variance))

        # Cases that are blind by chance only widen the interval, unless they are most of it.
        allowed = _NO_RANGE if never else np.maximum((upper - lower) / 2, _NO_RANGE)
        low[verified == 0], high[verified == 0] = 0.0, 1.0
        arms = low - lower, upper - high
        is_range = high - low > allowed
        return Answers(self.estimate, se, low, high, *arms, is_range, share(effect, verified))
