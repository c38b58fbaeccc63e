"""One estimand's measures with a row for each arm, which findings, tables and figures all read."""

from collections.abc import Sequence

import pandas as pd

from simjury.scoring.crowd_scores import SCORES
from simjury.store.manifest import Factors, Level
from simjury.store.scores import Scores

ARM = ["place", "estimator"]
"""The columns of `Scores.frame` that name an arm."""
RANGE_ENDS = ("range_low_bias", "range_high_bias")
IDENTIFICATION_ENDS = ("identification_range_low_bias", "identification_range_high_bias")
_MOSTLY = 0.5


def _by_column(frame: pd.DataFrame, column: str, wanted: list[str]) -> pd.DataFrame:
    table = frame.pivot(index=ARM, columns=column, values=["value", "mcse"])
    values = table["value"].reindex(columns=wanted)
    errors = table["mcse"].reindex(columns=wanted).add_suffix("_mcse")
    return frame[ARM].drop_duplicates(ignore_index=True).join(values, on=ARM).join(errors, on=ARM)


def by_arm(scores: Scores, estimand: str, measures: Sequence[str]) -> pd.DataFrame:
    """`ARM`, then each measure and its `_mcse`, which are NaN where the arm has none.

    `gives_ranges` marks the arms whose usual answer is a range, and not a value.
    """
    # Every arm that was run has a failure rate, and so gets a row.
    wanted = list(dict.fromkeys(["failure_rate", "unidentified_rate", *RANGE_ENDS, *measures]))
    frame = scores.frame(estimand, scores.held(wanted))
    arms = _by_column(frame, "measure", wanted)
    gives_ranges = (arms.unidentified_rate >= _MOSTLY) & arms.range_low_bias.notna()
    return arms.assign(gives_ranges=gives_ranges)


def crowd_scores(scores: Scores) -> pd.DataFrame | None:
    """`ARM`, then the mean of each of `SCORES` and its `_mcse`; None if there is none."""
    if not scores.held(["mean"]) or scores.data["value"].sel(measure="mean").isnull().all():
        return None
    return _by_column(scores.frame(None, ["mean"]), "estimand", list(SCORES))


def level_text(value: Level) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def scenario_text(factors: Factors) -> str:
    if "scenario" in factors:
        return f"scenario “{factors['scenario']}”"
    return ", ".join(f"{name} = {level_text(value)}" for name, value in factors.items())
