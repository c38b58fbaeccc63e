"""Signs that a fit should be read with care, as flags for a batch and in words for one table."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from simjury.core.estimands import estimands_of
from simjury.core.estimates import Estimates, Flag
from simjury.core.tables import MISSING, Array, Counts, share
from simjury.core.votes import votes_in
from simjury.inference.identification import rank
from simjury.inference.residuals import excess_of
from simjury.latent.engine import Engine
from simjury.latent.fit import SAME_HEIGHT, Fit
from simjury.latent.kernel.arrays import Patterns

NEAR = 1.92
"""A second maximum matters if a 5% likelihood-ratio test could not tell it from the best."""
WEAK_SE = 0.15
_DIFFERENT = 0.005
_VARIANCE_FLOOR = 0.5
"""So that a stray joint error of two near-perfect raters decides nothing."""


def rivals(fit: Fit) -> Array:
    """Which maxima are nearly as good as the best, yet give another answer: (tables, starts)."""
    return (fit.shortfall > SAME_HEIGHT) & (fit.shortfall < NEAR) & (fit.distance > _DIFFERENT)


def worse_than_chance(fit: Fit) -> Array:
    """(raters, tables)"""
    return fit.engine.labelling.lead(fit.rates[..., 0]) < -1e-6


@lru_cache(maxsize=64)
def _pair_cells(engine: Engine) -> Patterns:
    """The four cells of each pair of raters."""
    layout = engine.model.layout
    pairs = np.array(list(itertools.combinations(layout.raters, 2)))
    cells = np.full((len(pairs), 4, len(layout.shape)), MISSING, np.int16)
    for rater, levels in zip(pairs.T, ([0, 0, 1, 1], [0, 1, 0, 1]), strict=True):
        cells[np.arange(len(pairs)), :, rater] = levels
    return engine.patterns(cells.reshape(-1, len(layout.shape)))


def _pearson(fit: Fit, pairs: list[tuple[int, ...]]) -> Array:
    """The signed root of Pearson's statistic for each pair's table: (pairs, tables)."""
    counts, engine = fit.likelihood.counts, fit.engine
    observed = np.array([counts.crosstab(pair).reshape(-1, 4).T for pair in pairs])
    fitted = engine.probabilities(_pair_cells(engine), fit.beta).reshape(observed.shape)
    expected = fitted * observed.sum(axis=1, keepdims=True)
    excess = observed - expected
    return np.sign(excess[:, 0] + excess[:, 3]) * np.sqrt(share(excess**2, expected).sum(axis=1))


def _score_test(fit: Fit, tables: Array) -> Array:
    """The same for any ratings, and where the design may have picked the cases that two share."""
    counts = fit.likelihood.counts[tables]
    excess = excess_of(fit.engine.mixtures(fit.beta[tables]), counts)
    scores = excess.covariance / np.sqrt(excess.variance + _VARIANCE_FLOOR)
    first, second = np.triu_indices(len(counts.layout.raters), 1)
    return scores[:, first, second].T


def _inflation(counts: Counts) -> Array:
    """How many times weights or clusters multiply the variance of a rater's rate; at least one."""
    if counts.is_simple_sample:
        return np.ones(len(counts))
    if counts.clusters is None:
        return np.einsum("tp->t", counts.squares) / counts.n  # type: ignore[arg-type]
    ratings = votes_in(counts.layout, counts.patterns, counts.layout.raters)
    rated, positive = (
        np.einsum("tcp,pr->tcr", counts.clusters, own) for own in (ratings != MISSING, ratings == 1)
    )
    rate = share(positive.sum(axis=1), rated.sum(axis=1))
    between = ((positive - rate[:, None] * rated) ** 2).sum(axis=(1, 2))
    return np.maximum(share(between, (rated.sum(axis=1) * rate * (1 - rate)).sum(axis=1)), 1)


def pair_residuals(fit: Fit) -> dict[tuple[int, ...], Array]:
    """For each pair of raters, the association left over, as a z for each table."""
    counts = fit.likelihood.counts
    pairs: list[tuple[int, ...]] = list(itertools.combinations(counts.layout.raters, 2))
    if not pairs:
        return {}
    if counts.layout.is_binary_panel:
        scores = _pearson(fit, pairs)
        lacking = (counts.patterns[:, counts.layout.raters] == MISSING).any(axis=1)
        if len(gappy := np.flatnonzero(counts.values[:, lacking].any(axis=1))):
            scores[:, gappy] = _score_test(fit, gappy)
    else:
        scores = _score_test(fit, np.arange(len(counts)))
    return dict(zip(pairs, scores / np.sqrt(_inflation(counts)), strict=True))


def dependent_pairs(fit: Fit) -> dict[tuple[int, ...], Array]:
    """The residuals that are significant at 5% over all pairs, and zero for the others."""
    scores = pair_residuals(fit)
    critical = NormalDist().inv_cdf(1 - 0.025 / max(len(scores), 1))
    return {pair: z * (np.abs(z) > critical) for pair, z in scores.items()}


def raise_flags(fit: Fit, result: Estimates) -> None:
    point = ~np.isnan(result.estimate).any(axis=1)
    result.flag(~point, Flag.NOT_IDENTIFIED)
    result.flag(rivals(fit).any(axis=1), Flag.SECOND_MAXIMUM)
    result.flag(fit.on_boundary & point, Flag.BOUNDARY)
    result.flag((result.se > WEAK_SE).any(axis=1), Flag.WEAKLY_IDENTIFIED)
    result.flag(worse_than_chance(fit).any(axis=0) & point, Flag.WORSE_THAN_CHANCE)
    for scores in dependent_pairs(fit).values():
        result.flag(scores != 0, Flag.RESIDUAL_DEPENDENCE)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


def _second_maximum(fit: Fit, result: Estimates) -> Iterator[str]:
    start, defined = rivals(fit)[0].argmax(), estimands_of(fit.engine.model.layout)
    expressions = [defined[name].expression for name in result.names]
    best, other = fit.engine.values(expressions, fit.betas[0, [0, start]])
    moved = np.where(np.isnan(result.estimate[0]), 0, np.round(np.abs(other - best), 9))
    moved *= [defined[name].complement is None for name in result.names]
    changes = [
        f"{result.names[k]} {other[k]:.3f}, not {best[k]:.3f}"
        for k in np.argsort(-moved, kind="stable")[:3]
        if moved[k] > 0
    ]
    if changes:
        yield (
            "A second maximum fits nearly as well (L² higher by "
            f"{2 * fit.shortfall[0, start]:.2f}). It gives {'; '.join(changes)}."
        )


def _classes(fit: Fit) -> Iterator[str]:
    model = fit.engine.model
    sizes = fit.rates[:, 0, 0, 0]
    positives = fit.engine.labelling.positives(fit.rates[..., 0, :1])[..., 0]
    for place, (size, rates) in enumerate(zip(sizes, positives, strict=True)):
        says = (
            f"{model.layout[a].name} {r:.2f}"
            for a, r in zip(model.layout.raters, rates, strict=True)
        )
        yield (
            f"Class {place + 1}, counted as "
            f"{'positive' if model.truth_of_class[place] else 'negative'}, holds {size:.1%} of "
            f"cases. Chances of a positive rating: {', '.join(says)}."
        )


def _misnamed_classes(fit: Fit) -> Iterator[str]:
    is_misnamed = fit.engine.labelling.misnamed(fit.rates[..., 0, :1])[:, 0]
    for label in np.compress(is_misnamed, fit.engine.model.layout.classes).tolist():
        yield (
            f"The class called {label!r} may be something else, such as the hard cases: the "
            "raters give that label at least as often in another class."
        )


def in_words(fit: Fit, result: Estimates) -> Iterator[str]:
    """What the first table's flags mean."""
    flags, layout = Flag(int(result.flags[0])), fit.engine.model.layout
    names = np.array(result.names)
    model, is_full_rank = fit.engine.model, rank(fit.engine) == fit.engine.parameters
    if model.classes > len(layout.classes) and is_full_rank and Flag.NOT_IDENTIFIED not in flags:
        yield from _classes(fit)
    if len(layout.classes) > 2 and Flag.NOT_IDENTIFIED not in flags:
        yield from _misnamed_classes(fit)
    if Flag.NOT_IDENTIFIED in flags:
        equally = "about equally" if fit.loadings.size else "equally"
        yield (
            f"The data do not identify {_listed(list(names[np.isnan(result.estimate[0])]))}: "
            f"every value in the range shown fits {equally} well, and more cases would not choose "
            "among them."
        )
    if Flag.SECOND_MAXIMUM in flags:
        yield from _second_maximum(fit, result)
    if Flag.BOUNDARY in flags:
        cause = (
            "a loading is at its limit, where the trait all but decides the ratings"
            if fit.at_loading_limit[0]
            else "the fit gives some outcomes a probability of zero"
        )
        yield (
            f"The maximum is on the boundary: {cause}. "
            "Standard errors understate the uncertainty there; the default intervals allow for it."
        )
    if Flag.WEAKLY_IDENTIFIED in flags:
        yield (
            f"Weak identification: the data say little about "
            f"{_listed(list(names[result.se[0] > WEAK_SE]))} (standard error above {WEAK_SE})."
        )
    if Flag.WORSE_THAN_CHANCE in flags:
        for axis in np.compress(worse_than_chance(fit)[:, 0], layout.raters):
            yield (
                f"{layout[axis].name} is estimated to be worse than chance. Check that its labels "
                "mean what the others' do."
            )
    scores = {pair: z[0] for pair, z in dependent_pairs(fit).items() if z[0]}
    for first, second in sorted(scores, key=lambda pair: -abs(scores[pair]))[:5]:
        z = scores[first, second]
        yield (
            f"Residual dependence: {layout[first].name} and {layout[second].name} agree "
            f"{'more' if z > 0 else 'less'} than the model allows (z = {z:.1f}), so its "
            "accuracies may be biased."
        )
