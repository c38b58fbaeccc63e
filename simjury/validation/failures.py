"""Why simulated samples gave no answer."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from simjury.core.estimates import Estimates
from simjury.core.tables import Mask

NO_REASON = "returned no value"
"""For a sample that was left blank with no error, as when it does not identify the estimand."""
_REASONS_SHOWN = 3


def failure_reasons(result: Estimates, failed: Mask) -> Counter[str]:
    """How many of the samples that `failed` picks did so for each reason."""
    places = np.flatnonzero(failed).tolist()
    return Counter(result.failures.get(place, NO_REASON) for place in places)


def commonest_reasons(failures: Mapping[str, int]) -> str:
    """In words. Each has its count if there are several."""
    if len(failures) == 1:
        return next(iter(failures))
    commonest = Counter(failures).most_common(_REASONS_SHOWN)
    parts = [f"{reason} ({count:,})" for reason, count in commonest]
    if others := len(failures) - len(commonest):
        parts.append(f"{others:,} more")
    return "; ".join(parts)
