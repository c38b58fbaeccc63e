"""Which models' likelihoods can be compared: those of the same variables and the same cases."""

from collections.abc import Mapping

import numpy as np

from simjury.core.tables import Counts


def _same_data(one: Counts, other: Counts) -> bool:
    return (
        one.layout == other.layout
        and np.array_equal(one.patterns, other.patterns)
        and np.array_equal(one.values, other.values)
    )


def incomparable(fitted: Mapping[str, Counts]) -> list[str]:
    """The models whose likelihoods must not be shown, given the data that each was fitted to.

    A column of likelihoods invites comparison, so only the largest set of models that share their
    data keeps them.
    """
    if len(fitted) < 2:
        return []
    alike = (
        [label for label, counts in fitted.items() if _same_data(counts, own)]
        for own in fitted.values()
    )
    largest = max(alike, key=len)
    if len(largest) == 1:
        return list(fitted)
    return [label for label in fitted if label not in largest]


def why_incomparable(fitted: Mapping[str, Counts]) -> str:
    """What was left out, why, and what would make it comparable; empty if nothing was."""
    left_out = incomparable(fitted)
    if not left_out:
        return ""
    reasons = []
    remedies = []

    names = dict.fromkeys(name for counts in fitted.values() for name in counts.layout.names)
    unshared = [
        name for name in names if any(name not in counts.layout.names for counts in fitted.values())
    ]
    if unshared:
        reasons.append(f"only some of the models use {', '.join(unshared)}")
        remedies.append(
            "fit them all to the same variables (in a formula, a variable that is a term by itself "
            "is used but linked to nothing)"
        )
    if not unshared or len({round(float(counts.n[0]), 6) for counts in fitted.values()}) > 1:
        reasons.append("the models use different cases")
        remedies.append("give them all the same cases, with one setting of `complete_cases`")
    return (
        f"The log-likelihood, AIC, BIC and ent measures are left out for {', '.join(left_out)}: "
        f"they compare only models of the same data, and {', and '.join(reasons)}. "
        f"To compare them, {', and '.join(remedies)}."
    )
