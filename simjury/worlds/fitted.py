"""The world of a model fitted to data."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from simjury.core.crowd import Crowd
from simjury.core.crowd_distributions import CrowdModel
from simjury.core.distributions import Distribution, Joint, Mixture
from simjury.core.errors import Infeasible, InputError
from simjury.core.tables import TRUTH, Array, Variable, margin, share
from simjury.core.world import World
from simjury.crowds.shrunk import default_fit
from simjury.plugins.discovery import make_estimator
from simjury.reading.options import DataOptions
from simjury.reading.reader import read
from simjury.worlds.courtroom import Courtroom
from simjury.worlds.hard_cases import USUAL_SHARE, with_odds_ratio
from simjury.worlds.pairs import SLACK, as_ratings, pair_table
from simjury.worlds.raters import Rater

_STARTS = 200
_OF_TWO_CLASSES = ("delta", "gamma", "extra", "hung", "hung_ratio")


class _Fit(NamedTuple):
    joint: Distribution
    reading: list[str]


def _fitted_crowd(crowd: Crowd, data: str) -> CrowdModel:
    fit = default_fit(crowd)
    if not fit.has_converged:
        raise InputError(f"the model's fit to {data} did not converge")
    return CrowdModel.like(crowd, fit.shares, fit.rates)


@lru_cache(maxsize=16)
def _fitted(
    data: str,
    _saved: int,
    options: DataOptions,
    model: Any,
    smoothing: float,
) -> _Fit:
    """`_saved` is when the file last changed, so that an edited one is fitted again."""
    ratings = read(data, **options.given())
    if isinstance(ratings.counts, Crowd):
        return _Fit(_fitted_crowd(ratings.counts, data), ratings.notes)
    estimator: Any = make_estimator("loglinear", model=model, starts=_STARTS)
    estimator = estimator.with_groups(ratings.counts.layout)
    counts = estimator.view(ratings.counts)
    fit = estimator.fit(counts, smoothing * math.prod(counts.layout.shape[1:]))
    if not fit.converged[0]:
        raise InputError(f"the model's fit to {data} did not converge")
    return _Fit(fit.engine.joint(fit.beta[0]), ratings.notes)


def _moved_to(rates: Array, strata: Array, accuracy: float) -> Array:
    """Shrink the chance of being wrong, or of being right, by one factor in every stratum."""
    now = (strata * rates).sum()
    return (
        rates * accuracy / now if accuracy <= now else 1 - (1 - rates) * (1 - accuracy) / (1 - now)
    )


class Fitted(Courtroom):
    """A model's fit to a data set, with δ and dependence adjustable."""

    data: str = Field(description="A file or a bundled data set.")
    read: DataOptions = Field(DataOptions(), description="Its data options.")
    model: str | int | None = Field(None, description="As for the loglinear estimator.")
    smoothing: float = Field(
        0.0, ge=0, description="Pseudo-cases in each cell of the complete table."
    )
    delta: float | None = Field(
        None, description="Moves the first rater's accuracy to give this δ."
    )
    extra: Rater | None = Field(None, description="Adds an independent rater with these rates.")

    def joint(self) -> Distribution:
        fitted = self._fit().joint
        if isinstance(fitted, CrowdModel):
            return self._crowd_as_requested(fitted)
        if not fitted.layout.is_binary_panel:
            self.refuse("more classes, abstentions or scales", *_OF_TWO_CLASSES, "odds_ratio")
        if self.extra is None:
            return self._as_requested()
        positive = np.array([[1 - self.extra.specificity], [self.extra.sensitivity]])
        return self._as_requested().extended(Variable("extra"), np.hstack([1 - positive, positive]))

    def world(self) -> World:
        # The model's own raters may be linked through their evidence, which is then no dependence.
        return replace(super().world(), evidence_first=not self.sets_dependence)

    def notes(self) -> list[str]:
        if not Path(self.data).is_file():
            return []  # a bundled data set has only one reading
        return [f"{Path(self.data).name}: {' '.join(self._fit().reading)}"]

    def _fit(self) -> _Fit:
        saved = Path(self.data).stat().st_mtime_ns if Path(self.data).is_file() else 0
        return _fitted(self.data, saved, self.read, self.model, self.smoothing)

    def _crowd_as_requested(self, model: CrowdModel) -> CrowdModel:
        self.refuse("a crowd", "model", "smoothing", *_OF_TWO_CLASSES)
        if self.raters_per_case:
            model = replace(
                model, assignment=model.assignment.with_raters_per_case(self.raters_per_case)
            )
        if self.odds_ratio is None:
            return model
        layout = model.layout
        if not isinstance(self.odds_ratio, float) or any(v.is_scale for v in layout.variables):
            raise InputError("a crowd takes one odds_ratio for all classes, and none with a scale")
        is_rater = np.isin(np.arange(len(layout.shape)), layout.raters)
        return with_odds_ratio(model, is_rater, USUAL_SHARE, self.odds_ratio)

    def _as_requested(self) -> Distribution:
        joint = self._fit().joint
        if self.delta is None and not self.sets_dependence:
            return joint
        pair = joint.layout.raters[:2]
        axes = sorted([TRUTH, *joint.layout.groups, *pair])
        places = [axes.index(rater) for rater in pair]
        adjusted = self._adjusted(np.moveaxis(joint.marginal(axes), places, (-2, -1)))
        wanted = np.moveaxis(adjusted, (-2, -1), places)
        if isinstance(joint, Mixture):
            return joint.with_margin(axes, wanted)
        cells = margin(joint.probabilities, axes)
        return Joint(joint.layout, wanted.reshape(cells.shape) * share(joint.probabilities, cells))

    def _adjusted(self, cells: Array) -> Array:
        """P(truth, ..., first, second) as requested.

        Everything else follows from these as before.
        """
        strata = cells.sum(axis=(-2, -1))
        right = as_ratings(share(cells, strata[..., None, None]))
        first, second = right[..., 1, :].sum(axis=-1), right[..., 1].sum(axis=-1)
        if self.delta is not None:
            accuracy = (strata * second).sum()
            if not -SLACK <= accuracy + self.delta <= 1 + SLACK:
                raise Infeasible("delta", self.delta, -accuracy, 1 - accuracy)
            first = _moved_to(first, strata, np.clip(accuracy + self.delta, 0, 1))
        if self.sets_dependence:
            right = self.being_right(strata, first, second)
        else:
            same = right[..., 0, 0] * right[..., 1, 1]
            different = right[..., 0, 1] * right[..., 1, 0]
            own_association = share(same - different, same + different)
            right = np.vectorize(pair_table, signature="(),(),()->(2,2)")(
                first, second, own_association
            )
        return as_ratings(right) * strata[..., None, None]
