"""Bayesian latent class and Hui-Walter models, with Beta priors."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from simjury.api import (
    FLAT_PRIOR,
    MISSING,
    TRUTH,
    UNCONVERGED,
    UNMIXED,
    Array,
    Counts,
    Density,
    Distinct,
    Estimates,
    Expression,
    Flag,
    InputError,
    Interval,
    LatentEstimator,
    Layout,
    Likelihood,
    Model,
    Names,
    Positive,
    Posterior,
    Scope,
    case_estimands,
    choose,
    credible_interval,
    estimands_of,
    family,
    independence,
    pair_axes,
    posterior,
    require_raters,
    require_simple_sample,
)

_NUMBER = r"(\d*\.?\d+)"
_OPINION = re.compile(rf"most likely {_NUMBER},? +{_NUMBER} ?% sure (above|below) {_NUMBER}")
_PARAMETERS = re.compile(rf"(?:beta)? ?\(?{_NUMBER}, *{_NUMBER}\)?")
_WITH_PRIORS = ("prevalence", "sensitivity", "specificity")
_FLAT = (1.0, 1.0)
_LOG_CASES = (-12, 16)
"""An opinion is worth between almost no cases and nine million."""
_STARTS = 8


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

    fewest, most = _LOG_CASES
    if not (0 <= mode <= 1 and 0 < bound < 1 and excess(fewest) < 0 < excess(most)):
        raise ValueError("no Beta distribution has that mode and that certainty")
    return parameters(brentq(excess, fewest, most))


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


class _PseudoCases(NamedTuple):
    levels: dict[int, int]
    """What is known of them, from axis to level."""
    cases: float


def _as_cases(layout: Layout, name: str, a: float, b: float) -> list[_PseudoCases]:
    """Cases whose likelihood, with the engine's even pseudo-cases, is a rate's Beta(a, b) prior."""
    event, given = estimands_of(layout)[name].proportion or ((), ())
    condition = dict(given)
    success = dict(event[0])
    failure = {axis: 1 - level for axis, level in success.items()} | condition
    if family(name) == "prevalence":
        groups = layout.shape[layout.groups[0]] if layout.groups else 1
        from_engine = FLAT_PRIOR / groups
        evening_group_sizes = 1 - 2 * from_engine
    else:
        from_engine = FLAT_PRIOR / 2
        evening_group_sizes = 0
    return [
        _PseudoCases(success, a - from_engine),
        _PseudoCases(failure, b - from_engine),
        # Negative cases divide by the condition's probability, which leaves only the rate.
        _PseudoCases(condition, evening_group_sizes + 2 * from_engine - a - b),
    ]


def _has_two_outcomes(layout: Layout, name: str) -> bool:
    axes = set(estimands_of(layout)[name].expression.axes) - set(layout.groups)
    return all(layout.shape[axis] == 2 for axis in axes)


def _even_shares(layout: Layout) -> list[_PseudoCases]:
    """With more than two classes: cases that make their shares uniform, however many the groups."""
    if len(layout.classes) == 2:
        return []
    axes = TRUTH, *layout.groups
    cells = list(np.ndindex(*(layout.shape[axis] for axis in axes)))
    from_engine = FLAT_PRIOR * len(layout.classes) / len(cells)
    return [_PseudoCases(dict(zip(axes, cell, strict=True)), 1 - from_engine) for cell in cells]


class Bayes(LatentEstimator):
    """Posterior medians for the latent class model or, with groups, for Hui-Walter.

    In group g, ratings r have the probability

        P(r | g) = π_g ∏_j P(r_j | U = 1) + (1 - π_g) ∏_j P(r_j | U = 0),

    and each prevalence π_g, sensitivity and specificity has its own Beta prior. A pair in
    `covariances` has one two-by-two table in each class, in place of its two factors.

    Source: Joseph, Gyorkos and Coupal (1995).
    """

    priors: dict[str, Annotated[tuple[Positive, Positive], BeforeValidator(_read_prior)]] = Field(
        {}, description="Beta priors on prevalences, sensitivities and specificities; else flat."
    )
    covariances: Names = Field((), description="Pairs, as 'a:b', that may covary in each class.")
    draws: int = Field(8000, ge=500, le=1_000_000, description="The fewest draws, over 16 chains.")

    intervals: ClassVar[tuple[str, ...]] = ("default", "none", "posterior")
    scope: ClassVar[Scope] = Scope.CLASSES

    @property
    def states_priors(self) -> bool:
        return bool(self.priors)

    def needs(self, layout: Layout) -> Layout:
        require_raters(layout, 2, "the Bayesian model")
        layout = layout.select(layout.raters + layout.groups)
        if self.covariances and not layout.is_binary_panel:
            raise InputError("covariances take two classes, with no abstentions or scales")
        self._priors(layout)
        return layout

    def specify(self, layout: Layout) -> Model:
        pairs = [(TRUTH, *pair_axes(pair, layout)) for pair in self.covariances]
        paired_raters = {axis for pair in pairs for axis in pair[1:]}
        if len(paired_raters) < 2 * len(pairs):
            raise InputError("a rater can be in only one pair of `covariances`")
        return Model(layout, (*independence(layout), *pairs))

    def _priors(self, layout: Layout) -> dict[str, tuple[float, float]]:
        """A prior for every basic rate. A full name overrides its family."""
        defined = estimands_of(layout)
        rates = [name for name in defined if family(name) in _WITH_PRIORS]
        names = [name for name in rates if _has_two_outcomes(layout, name)]
        unfit = {*rates, *map(family, rates)} - {*names, *map(family, names)}
        if unfit & self.priors.keys() or (self.priors and len(layout.classes) > 2):
            raise InputError(
                "a Beta prior is for a prevalence, or for a rater who names one of two classes"
            )
        if layout.groups and names:
            names.remove("prevalence")  # it follows from the groups'
        priors = dict.fromkeys(names, _FLAT)
        families_first = sorted(self.priors, key=lambda key: "[" in key)
        for key in families_first:
            priors |= dict.fromkeys(choose(names, [key]), self.priors[key])
        return priors

    def with_prior(self, counts: Counts, model: Model) -> Density:
        """A Beta prior is a few more verified cases, of which only one or two things are known."""
        layout = counts.layout
        rows = [
            row
            for name, (a, b) in self._priors(layout).items()
            for row in _as_cases(layout, name, a, b)
        ]
        rows += _even_shares(layout)
        patterns = np.full((len(rows), len(layout.shape)), MISSING, np.int16)
        for pattern, row in zip(patterns, rows, strict=True):
            pattern[list(row.levels)] = list(row.levels.values())
        pseudo = np.tile([row.cases for row in rows], (len(counts), 1))
        both = Counts(
            layout, np.vstack([counts.patterns, patterns]), np.hstack([counts.values, pseudo])
        )
        anchored = counts.has_verified_cases | bool(self.priors)
        likelihood = Likelihood(model, both, FLAT_PRIOR, anchored)
        # With priors, classes are not relabelled, so chains begin where raters beat chance.
        starts = 1 if self.priors else self.starts or _STARTS
        weigh = partial(self._uncouple, likelihood) if self.covariances else None
        return Density(likelihood, starts, weigh)

    def sample(self, counts: Counts, expressions: Sequence[Expression]) -> Posterior:
        likelihood, starts, weigh = self.with_prior(counts, self.specify(counts.layout))
        return posterior(likelihood, expressions, self.level, self.draws, starts, weigh)

    def _uncouple(self, likelihood: Likelihood, betas: Array) -> Array:
        """Weights that give covarying raters' rates exactly their stated, independent priors.

        A pair's cells are Dirichlet(½), under which the density of its two rates is an elliptic
        integral: the reciprocal of this arithmetic-geometric mean.
        """
        from scipy.special import agm

        layout = likelihood.counts.layout
        weights = np.ones(len(betas))
        rates = likelihood.engine.class_rates(betas)
        for pair in self.covariances:
            own = rates[:, [1 + layout.raters.index(axis) for axis in pair_axes(pair, layout)]]
            less, more = np.sort(own * (1 - own), axis=1).swapaxes(0, 1)
            weights *= agm(np.sqrt(more), np.sqrt(more - less)).prod(axis=0)
        return weights

    def point(self, counts: Counts, names: Sequence[str]) -> Estimates:
        require_simple_sample(counts)
        result = super().point(counts, names)  # maximum likelihood says what the data identify
        distinct = Distinct(counts.layout, names)
        drawn = self.sample(counts, distinct.expressions)
        medians = distinct.points(drawn.median)
        # Where the data identify nothing, a flat prior is no ground for a number; a stated one is.
        if self.priors:
            result.ranges = None
        else:
            medians[np.isnan(result.estimate)] = np.nan
        result.estimate[:] = medians
        credible_interval(counts, result, drawn).write_to(result)
        result.posterior = drawn
        # The posterior does not need the maximum to have converged.
        result.failures = {k: why for k, why in result.failures.items() if why != UNCONVERGED}
        result.fail(drawn.unmixed, UNMIXED)
        return result

    def chosen_interval(self, counts: Counts, result: Estimates) -> Interval:
        """`point` has given the posterior's already."""
        if self.interval == "none":
            return Interval.without_ends(result.se)
        return Interval.of(result)

    def assumes(self, layout: Layout) -> str:
        pairs = f", except {', '.join(self.covariances)}" if self.covariances else ""
        groups = ", with the same error rates in every group" if layout.groups else ""
        stated = [
            f"{name} Beta({a:.4g}, {b:.4g})"
            for name, (a, b) in self._priors(layout).items()
            if (a, b) != _FLAT
        ]
        priors = "; ".join([*stated, "flat elsewhere"]) if stated else "flat"
        return (
            f"Given the truth, raters err independently{pairs}{groups}. Estimates are posterior "
            f"medians. Priors: {priors}."
        )

    def _chances_of(self, true: int, counts: Counts, result: Estimates, patterns: Array) -> Array:
        expressions = [each.expression for each in case_estimands(patterns, true)]
        chances = (
            self.sample(counts[:1], expressions).median[0] if result.ranges is None else np.nan
        )
        return np.where(patterns[:, TRUTH] == MISSING, chances, patterns[:, TRUTH] == true)

    def columns(self, counts: Counts, result: Estimates) -> dict[str, Array]:
        drawn: Posterior = result.posterior
        distinct = Distinct(counts.layout, result.names)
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
        # A maximum on the boundary does a posterior no harm.
        flags = result.flags & ~np.uint8(Flag.BOUNDARY)
        return super().notes(counts, replace(result, flags=flags))
