"""Worlds that explain a user's table about as well as the model does, but break its assumptions.

Each departure is fixed in the model, and the rest is refitted: the truth moves, the data stay.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simjury.core.distributions import Joint
from simjury.core.estimands import chance, estimands_of, evaluate, gamma
from simjury.core.tables import TRUTH, Counts
from simjury.core.world import odds_ratio
from simjury.inference.diagnostics import pair_residuals
from simjury.latent.engine import Likelihood, Pins
from simjury.latent.fit import Fit, maximise
from simjury.latent.model import Leaning, Margin, Model, Offset, fixed_dependence
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator, require_raters
from simjury.plugins.latent_estimator import LatentEstimator

_STEPS, _MOST_PAIRS, _STARTS = 7, 10, 32


@dataclass(frozen=True, eq=False)
class Departure:
    family: str
    scale: str
    """What `size` measures: `odds ratio`, `group ratio` or `delta`."""
    size: float
    joint: Joint
    loglik: float
    pairs: tuple[Margin, ...] = ()

    @property
    def gamma(self) -> float:
        """The median γ of the pairs that it links."""
        pairs = self.pairs or (self.joint.layout.raters[:2],)
        return float(
            np.median(evaluate([gamma(*pair) for pair in pairs], self.joint.probabilities[None]))
        )


class Departures:
    """`counts` holds the variables that the estimator sees. One with no model borrows the usual."""

    def __init__(self, counts: Counts, estimator: Estimator) -> None:
        self.counts, self.estimator, self.layout = counts, estimator, counts.layout
        modeller: Any = (
            estimator if isinstance(estimator, LatentEstimator) else make_estimator("loglinear")
        )
        self.modeller: LatentEstimator = modeller
        require_raters(self.layout, 2, "a validation or a plan")
        self.model = modeller.specify(self.layout)
        self.pairs = tuple(itertools.combinations(self.layout.raters, 2))
        self.delta = getattr(estimator, "delta", 0.0) if estimator.upper_bound else None

    @cached_property
    def fit(self) -> Fit:
        return self.modeller.fit(self.counts)

    def _refit(self, model: Model, delta: float | None) -> tuple[Joint, float]:
        likelihood = Likelihood(model, self.counts)
        fit = self.fit if model == self.model else maximise(likelihood, _STARTS)
        if delta is None:
            return fit.engine.joint(fit.beta[0]), float(fit.loglik[0])
        # Two raters leave two directions free. Take the world with this δ in which the second
        # rater's two error rates are equal, so that γ comes from dependence alone.
        defined, second = estimands_of(self.layout), self.layout.names[1]
        off = defined["delta"].expression - delta * chance({})
        gap = defined[f"error_gap[{second}]"].expression
        one, beta = np.zeros(1), fit.engine.starts(1)
        for stiffness in 1e2, 1e4, 1e6, 1e8:
            pin = Pins([off * off + 0.01 * (gap * gap)], 0, 0.0, stiffness * self.counts.n)
            peaks = likelihood.climb(one, beta, pins=pin, barrier=1e-6)
            beta = peaks.beta
        return fit.engine.joint(beta[0]), float(peaks.loglik[0])

    @cached_property
    def none(self) -> Departure:
        """The world in which the assumptions hold."""
        return Departure("none", "odds ratio", 1.0, *self._refit(self.model, self.delta))

    def _with(self, *offsets: Offset) -> Model:
        # The probit link takes single raters, so linked ones get the logit.
        leaning = self.model.leaning and replace(self.model.leaning, probit=False)
        return replace(self.model, offsets=self.model.offsets + offsets, leaning=leaning)

    def _median_odds_ratio(self, joint: Joint) -> float:
        ratios = [odds_ratio(joint, *pair, *self.layout.evidence) for pair in self.pairs[:30]]
        return float(np.median(np.nan_to_num(ratios, nan=1.0)))

    def _tuned(
        self, family: str, build: Callable[[float], Model], ratios: list[float]
    ) -> Iterator[Departure]:
        """Set a strength by trial, so that the median pair has each odds ratio given the truth."""
        base = (
            math.log(max(self._median_odds_ratio(self.none.joint), 1))
            if self.model.offsets or self.model.leaning
            else 0
        )
        gain = 1.0
        for ratio in ratios:
            wanted = math.log(ratio)
            for _ in range(5):
                joint, loglik = self._refit(build(gain * wanted), self.delta)
                reached = max(math.log(max(self._median_odds_ratio(joint), 1)) - base, 1e-3)
                if abs(reached - wanted) < 0.02:
                    break
                gain = min(gain * np.clip(wanted / reached, 0.4, 2) ** 0.9, 3.0)
            yield Departure(family, "odds ratio", ratio, joint, loglik, self.pairs[:30])

    def together(
        self, pairs: tuple[Margin, ...], family: str, ratios: list[float]
    ) -> Iterator[Departure]:
        if len(pairs) > 1:
            yield from self._tuned(
                family, lambda s: self._with(*fixed_dependence(list(pairs), math.exp(s))), ratios
            )
            return
        for ratio in ratios:
            model = self._with(*fixed_dependence(list(pairs), ratio))
            yield Departure(family, "odds ratio", ratio, *self._refit(model, self.delta), pairs)

    def _groups_differ(self, ratio: float) -> Model:
        """The odds of every error are `ratio` times as high in the last group as in the first."""
        (group,), offsets = self.layout.groups, []
        tilt = math.log(ratio) * np.linspace(-0.5, 0.5, self.layout.shape[group])
        wrong = self.model.truth_of_class[:, None] != np.arange(2)
        for rater in self.layout.raters:
            offsets.append(
                Offset((TRUTH, rater, group), tuple(np.multiply.outer(wrong, tilt).ravel()))
            )
        return self._with(*offsets)

    def families(
        self, most_odds: float, most_group: float, most_delta: float
    ) -> Iterator[Iterator[Departure]]:
        """Each family's departures, from the mildest to the largest that is plausible."""
        ratios = [float(f"{most_odds ** (k / _STEPS) ** 1.4:.3g}") for k in range(1, _STEPS + 1)]
        ratios = [ratio for ratio in dict.fromkeys(ratios) if ratio > 1]
        yield self.together(self.pairs, "raters err together", ratios)
        if not self.model.leaning:
            yield self._tuned(
                "shared difficulty",
                lambda s: replace(self.model, leaning=Leaning(11, math.sqrt(s))),
                ratios,
            )
        if len(self.pairs) > 1:
            residuals = pair_residuals(self.fit)
            for pair in sorted(
                sorted(self.pairs, key=lambda pair: -residuals[pair][0])[:_MOST_PAIRS]
            ):
                yield self.together(
                    (pair,),
                    " and ".join(self.layout[a].name for a in pair) + " err together",
                    ratios,
                )
        for group in self.layout.groups if most_group > 1 else ():
            levels = self.layout[group].levels
            for name, sign in (levels[-1], 1), (levels[0], -1):
                yield self._each(
                    f"more errors in {name}",
                    "group ratio",
                    most_group ** np.array([0.25, 0.5, 1]),
                    sign,
                )
        if self.delta is not None and most_delta > self.delta:
            yield self._each(
                f"{self.layout.names[0]} is more accurate",
                "delta",
                np.linspace(self.delta, most_delta, 5)[1:],
            )

    def _each(self, family: str, scale: str, sizes: Any, sign: int = 0) -> Iterator[Departure]:
        for size in map(float, sizes):
            found = (
                self._refit(self.model, size)
                if scale == "delta"
                else self._refit(self._groups_differ(size**sign), None)
            )
            yield Departure(family, scale, size, *found)


def measured_dependence(counts: Counts) -> list[dict[str, Any]]:
    """Each pair's odds ratio among verified cases, pooled over classes, with 95% limits."""
    found = []
    for pair in itertools.combinations(counts.layout.raters, 2):
        cells = counts.crosstab([TRUTH, *pair])[0]
        padded = cells[cells.sum(axis=(1, 2)) > 0] + 0.5
        if len(padded):
            logs = np.log(padded[:, 0, 0] * padded[:, 1, 1] / (padded[:, 0, 1] * padded[:, 1, 0]))
            weights = 1 / (1 / padded).sum(axis=(1, 2))
            ends = np.exp(
                weights @ logs / weights.sum() + np.array([0, -1.96, 1.96]) / np.sqrt(weights.sum())
            )
            names = " and ".join(counts.layout[axis].name for axis in pair)
            found.append(
                {"pair": names, "cases": cells.sum()}
                | dict(zip(("odds_ratio", "lower", "upper"), ends, strict=True))
            )
    return found
