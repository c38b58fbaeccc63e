"""Bayesian latent class and Hui-Walter models, with Beta priors."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from simjury.api import (
    FLAT_PRIOR,
    MISSING,
    TRUTH,
    Array,
    Counts,
    Distinct,
    Estimates,
    Flag,
    InputError,
    LatentEstimator,
    Layout,
    Likelihood,
    Model,
    Names,
    Positive,
    Posterior,
    case_estimands,
    choose,
    estimands_of,
    family,
    independence,
    pair_axes,
    posterior,
    require_raters,
)

_NUMBER = r"(\d*\.?\d+)"
_OPINION = re.compile(rf"most likely {_NUMBER},? +{_NUMBER} ?% sure (above|below) {_NUMBER}")
_PARAMETERS = re.compile(rf"(?:beta)? ?\(?{_NUMBER}, *{_NUMBER}\)?")
_WITH_PRIORS = ("prevalence", "sensitivity", "specificity")


@cache
def beta_from_opinion(mode: float, sure: float, above: bool, bound: float) -> tuple[float, float]:
    """The Beta distribution with this mode that puts `sure` above, or below, `bound`."""
    from scipy.optimize import brentq
    from scipy.special import betainc

    def parameters(log_cases: float) -> tuple[float, float]:
        return 1 + mode * np.exp(log_cases), 1 + (1 - mode) * np.exp(log_cases)

    def excess(log_cases: float) -> float:
        below = betainc(*parameters(log_cases), bound)
        return (1 - below if above else below) - sure

    if not (0 <= mode <= 1 and 0 < bound < 1 and excess(-12) < 0 < excess(16)):
        raise ValueError("no Beta distribution has that mode and that certainty")
    return parameters(brentq(excess, -12, 16))


def _read_prior(prior: Any) -> Any:
    if not isinstance(prior, str):
        return prior
    text = prior.strip().lower()
    if found := _OPINION.fullmatch(text):
        mode, percent, side, bound = found.groups()
        return beta_from_opinion(float(mode), float(percent) / 100, side == "above", float(bound))
    if found := _PARAMETERS.fullmatch(text):
        return found.groups()
    raise ValueError("write a prior as [a, b] or as 'most likely 0.9, 95% sure above 0.8'")


class Bayes(LatentEstimator):
    """Posterior medians for the latent class model or, with groups, for Hui-Walter."""

    priors: dict[str, Annotated[tuple[Positive, Positive], BeforeValidator(_read_prior)]] = Field(
        {}, description="Beta priors on prevalences, sensitivities and specificities; else flat."
    )
    covariances: Names = Field((), description="Pairs, as 'a:b', that may covary in each class.")
    draws: int = Field(8000, ge=500, le=1_000_000, description="Posterior draws, over 16 chains.")

    intervals: ClassVar[tuple[str, ...]] = ("default", "none", "posterior")

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "the Bayesian model")
        layout = layout.select(layout.raters + layout.groups)
        self._priors(layout)
        return layout

    def specify(self, layout: Layout) -> Model:
        pairs = [(TRUTH, *pair_axes(pair, layout)) for pair in self.covariances]
        if len({axis for pair in pairs for axis in pair[1:]}) < 2 * len(pairs):
            raise InputError("a rater can be in only one pair of `covariances`")
        return Model(layout, (*independence(layout), *pairs))

    def _priors(self, layout: Layout) -> dict[str, tuple[float, float]]:
        """A prior for every basic rate. A full name overrides its family."""
        names = [name for name in estimands_of(layout) if family(name) in _WITH_PRIORS]
        names = names[1:] if layout.groups else names
        priors = dict.fromkeys(names, (1.0, 1.0))
        for key in sorted(self.priors, key=lambda key: "[" in key):
            priors |= dict.fromkeys(choose(names, [key]), self.priors[key])
        return priors

    def _with_prior(self, counts: Counts) -> Likelihood:
        """A Beta prior is a few more verified cases, of which only one or two things are known."""
        layout, rows = counts.layout, []
        groups = layout.shape[layout.groups[0]] if layout.groups else 1
        for name, (a, b) in self._priors(layout).items():
            event, given = estimands_of(layout)[name].proportion or ((), ())
            cell, condition = event[0], dict(given)
            other = {axis: 1 - level for axis, level in cell} | condition
            # Less what the engine's even pseudo-cases already give; `spare` evens out group sizes.
            flat = FLAT_PRIOR / groups if family(name) == "prevalence" else FLAT_PRIOR / 2
            spare = 1 - FLAT_PRIOR * 2 / groups if family(name) == "prevalence" else 0
            rows += [
                (dict(cell), a - flat),
                (other, b - flat),
                (condition, spare + 2 * flat - a - b),
            ]
        patterns = np.full((len(rows), len(layout.shape)), MISSING, np.int16)
        for pattern, (levels, _) in zip(patterns, rows, strict=True):
            pattern[list(levels)] = list(levels.values())
        pseudo = np.tile([count for _, count in rows], (len(counts), 1))
        both = Counts(
            layout, np.vstack([counts.patterns, patterns]), np.hstack([counts.values, pseudo])
        )
        anchored = counts.has_verified_cases | bool(self.priors)
        return Likelihood(self.specify(layout), both, FLAT_PRIOR, anchored)

    def sample(self, counts: Counts, expressions: Sequence[Any]) -> Posterior:
        # With priors, classes are not relabelled, so chains begin where raters beat chance.
        starts = 1 if self.priors else self.starts or 8
        likelihood = self._with_prior(counts)
        weigh = partial(self._uncouple, likelihood) if self.covariances else None
        return posterior(likelihood, expressions, self.level, self.draws, starts, weigh)

    def _uncouple(self, likelihood: Likelihood, betas: Array) -> Array:
        """Weights that give covarying raters' rates exactly their stated, independent priors.

        A pair's cells are Dirichlet(½), under which the density of its two rates is an elliptic
        integral: the reciprocal of this arithmetic-geometric mean.
        """
        from scipy.special import agm

        layout, weights = likelihood.counts.layout, np.ones(len(betas))
        rates = likelihood.engine.class_rates(betas)
        for pair in self.covariances:
            own = rates[:, [1 + layout.raters.index(axis) for axis in pair_axes(pair, layout)]]
            less, more = np.sort(own * (1 - own), axis=1).swapaxes(0, 1)
            weights *= agm(np.sqrt(more), np.sqrt(more - less)).prod(axis=0)
        return weights

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        self._require_simple_sample(counts)
        result, distinct = super().point(counts, names), Distinct(counts.layout, names)
        drawn = self.sample(counts, distinct.expressions)
        # Where the data identify nothing, a flat prior is no ground for a number; a stated one is.
        withheld = np.isnan(result.estimate) & (not self.priors)
        if self.priors:
            result.ranges = None
        result.values[0] = np.where(withheld, np.nan, distinct.points(drawn.median))
        ends = distinct.ends(np.array([drawn.lower, drawn.upper]))
        self._set_interval(counts, result, distinct.spread(drawn.sd), *ends)
        result.failures, result.posterior = {}, drawn
        result.fail(drawn.unmixed, "the chains did not mix")
        return result

    def _posterior_interval(self, counts: Counts, result: Estimates) -> None:
        """`point` has given it already."""

    _default_interval = _posterior_interval

    def _none_interval(self, counts: Counts, result: Estimates) -> None:
        result.values[2:] = np.nan

    def assumes(self, layout: Layout) -> str:
        pairs = f", except {', '.join(self.covariances)}" if self.covariances else ""
        groups = ", with the same error rates in every group" if layout.groups else ""
        stated = [
            f"{name} Beta({a:.4g}, {b:.4g})"
            for name, (a, b) in self._priors(layout).items()
            if (a, b) != (1, 1)
        ]
        return (
            f"Given the truth, raters err independently{pairs}{groups}. Estimates are posterior "
            f"medians. Priors: {'; '.join([*stated, 'flat elsewhere']) if stated else 'flat'}."
        )

    def case_probabilities(self, counts: Counts, result: Estimates, patterns: Array) -> Array:
        drawn = self.sample(counts[:1], [e.expression for e in case_estimands(patterns)])
        chances = drawn.median[0] if result.ranges is None else np.nan
        return np.where(patterns[:, TRUTH] == MISSING, chances, patterns[:, TRUTH])

    def columns(self, counts: Counts, result: Estimates) -> dict[str, Any]:
        distinct, drawn = Distinct(counts.layout, result.names), result.posterior
        no_data = replace(counts[:1], values=np.zeros_like(counts.values[:1]))
        prior = self.sample(no_data, distinct.expressions)
        return {
            "prior_median": distinct.points(prior.median)[0],
            "sd_vs_prior": distinct.spread(drawn.sd / prior.sd)[0],
            "r_hat": distinct.spread(drawn.r_hat)[0],
            "effective_size": distinct.spread(drawn.effective_size)[0],
        }

    def notes(self, counts: Counts, result: Estimates) -> list[str]:
        if self.priors and result.flags[0] & Flag.NOT_IDENTIFIED:
            return [
                "The data alone do not identify this model: the estimates rest on the priors, and "
                "would with any number of cases. An sd_vs_prior near 1 means nothing was learnt."
            ]
        return list(filter(lambda note: "boundary" not in note, super().notes(counts, result)))
