"""A function of `rating_rows`, a DataFrame with a row a rating, as an estimator.

It may return its estimates, or each case's class, from which the estimates follow, or both.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from simjury.core.crowd import MAX_RATINGS, Crowd, as_crowd, crowd_of_table
from simjury.core.errors import InputError
from simjury.core.estimates import Estimates
from simjury.core.margins import Parts
from simjury.core.tables import MISSING, Array, Counts, share, sum_by
from simjury.inference.intervals import Interval, own_interval
from simjury.plugins.estimator import Scope
from simjury.plugins.functions import FunctionEstimator, check_answer, enter, whole_cases

if TYPE_CHECKING:
    import pandas as pd

CASES = "cases"
"""The key, beside the estimands, under which a function returns its labels or chances."""
_ROUNDED = 0.011
"""A case's chances may miss a total of one by this much."""


class _Labelled(NamedTuple):
    marks: Array
    """Of the table's rows."""
    chances: Array


def _frame(cases: Crowd) -> pd.DataFrame:
    layout = cases.layout
    frame = cases.frame().drop(columns="count").astype({"case": np.int64, "label": np.int64})
    if (cases.known == MISSING).all():
        del frame["truth"]
    for axis in layout.groups:
        own = cases.with_entries(cases.axis_of_entry() == axis)
        groups = np.full(len(cases.known), np.nan)
        groups[own.row_of_entry()] = own.level_of_entry()
        frame["group"] = groups[frame["case"]]
    frame.attrs["classes"] = layout.classes
    return frame


def _chances(returned: Any, rated: Array, cases: int, classes: int) -> Array:
    """(cases, classes), and zero for a case that is not `rated`."""
    import pandas as pd

    if not isinstance(returned, pd.Series | pd.DataFrame):
        if np.ndim(returned) not in (1, 2) or len(returned) != len(rated):
            raise InputError("returned neither a label for each case, nor a row of chances")
        returned = (pd.Series if np.ndim(returned) == 1 else pd.DataFrame)(returned, rated)
    if not returned.index.is_unique or not np.isin(rated, returned.index).all():
        raise InputError("returned labels or chances whose index does not hold each case once")
    returned = returned.loc[rated]

    is_labels = isinstance(returned, pd.Series)
    if not pd.Index(returned if is_labels else returned.columns).isin(range(classes)).all():
        raise InputError(f"returned a class that is not a number from 0 to {classes - 1}")
    chances = np.zeros((cases, classes))
    if is_labels:
        chances[rated, returned.to_numpy(int)] = 1.0
    else:
        chances[rated[:, None], returned.columns.to_numpy(int)] = returned.to_numpy(float)
    totals = chances.sum(axis=1, keepdims=True)
    if not ((chances >= 0).all() and (abs(totals[rated] - 1) < _ROUNDED).all()):
        raise InputError("returned a case whose chances do not add up to 1")
    return share(chances, totals)


class RatingsEstimator(FunctionEstimator):
    scope: ClassVar[Scope] = Scope.CROWDS

    def _call(self, counts: Counts, names: Sequence[str]) -> Estimates:
        table = crowd_of_table(counts)
        if table.squares is not None or table.values[0] @ table.sizes > MAX_RATINGS:
            raise InputError(
                f"a function of rating_rows takes up to {MAX_RATINGS:,} unweighted ones"
            )
        rows = whole_cases(table.values[0])
        cases = table.rows(rows)
        frame = _frame(cases)
        rated = np.unique(frame["case"])
        answer = self.function(frame, **self.arguments)
        own = dict(answer) if isinstance(answer, Mapping) else {CASES: answer}
        has_labels, labels = CASES in own, own.pop(CASES, None)
        if own or not has_labels:
            check_answer(own, counts.layout)

        parts = Parts(counts.layout, names)
        follows = zip(names, parts.is_answered & has_labels, strict=True)
        result = Estimates.empty([name for name, does in follows if does or name in own], 1)
        if has_labels:
            # It loads Numba, which would slow the start of every plug-in's process.
            from simjury.crowds.passes import by_code

            chances = _chances(labels, rated, len(rows), len(counts.layout.classes))
            values = parts.values(parts.proportions.values(by_code(cases, chances)))
            result.estimate[0] = values[np.isin(names, result.names)]
            by_row = sum_by(rows, chances.T, len(table.known)).T
            result.fit = _Labelled(table.marks(), share(by_row, by_row.sum(axis=1, keepdims=True)))
        for column, name in enumerate(result.names):
            if name in own:
                enter(result, column, own[name], shape=())

        # Some of a crowd's raters have too few cases for an estimate, which is no failure.
        gives_nothing = not has_labels and np.isnan(result.estimate).all() and bool(result.names)
        result.fail(
            np.isinf(result.estimate).any(axis=1) | gives_nothing, "returned NaN or infinity"
        )
        return result

    def default_interval(self, counts: Counts, result: Estimates) -> Interval:
        """Only its own. The jackknife would run the function again for nearly every case."""
        result.given = result.uncertainty_given()
        return own_interval(counts, result, self.level, result.se)

    def class_chances(self, counts: Counts, result: Estimates, cases: Counts) -> Array:
        import pandas as pd

        if result.fit is None:
            raise InputError("this function returns no labels or chances for its cases")
        marks, chances = result.fit
        wanted = as_crowd(cases).marks()
        if not np.array_equal(wanted, marks):
            chances = pd.DataFrame(chances).groupby(marks).mean().reindex(wanted).to_numpy()
        return np.where(chances.any(axis=1, keepdims=True), chances, np.nan)
