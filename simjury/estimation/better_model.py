"""Where the data reject independent raters: look for a model that they do not reject."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from simjury.bounds.limits import Copies
from simjury.core.errors import InputError
from simjury.core.tables import TRUTH, Counts, Layout
from simjury.inference.diagnostics import pair_residuals
from simjury.inference.fit_test import calibrated_p_value
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import p_value
from simjury.latent.fit import Fit
from simjury.latent.model import Margin, independence
from simjury.plugins.defaults import REJECTED_BELOW
from simjury.plugins.discovery import make_estimator
from simjury.plugins.latent_estimator import LatentEstimator

MOST_RATERS = 8
"""With more, the fits would take far longer than the answer itself."""
_MOST_LINKS = 2
_SUSPECTS = 3
"""Of the pairs with the largest residuals, so many are tried at each step."""
_CLEARLY_REJECTED = 0.01
_CLEARLY_FITS = 0.2
_AS_GOOD = 1.0
"""Of links whose log-likelihoods are this close, the prime suspect wins."""


@dataclass(frozen=True)
class BetterModel:
    description: str
    arguments: str
    """What asks for it on the command line."""
    p_value: float
    rival: str = ""
    """The description of another that fits as well, if one was tried."""


class _Tried(NamedTuple):
    description: str
    arguments: str
    fit: Fit
    df: float
    rival: str = ""


def _tried(counts: Counts, description: str, arguments: str, kind: str, **options: Any) -> _Tried:
    fit = cast(LatentEstimator, make_estimator(kind, **options)).fit(counts)
    return _Tried(description, arguments, fit, degrees_of_freedom(fit)[1])


def _formula(layout: Layout, terms: list[Margin]) -> str:
    """With the raters' own terms, unless larger ones hold them."""
    plain = (name if name.isidentifier() and name != "U" else f"`{name}`" for name in layout.names)
    names = ["U", *plain]
    rest = [own for own in independence(layout) if not any(set(own) <= set(t) for t in terms)]
    return " + ".join("*".join(names[axis] for axis in term) for term in [*terms, *rest])


def _with_terms(counts: Counts, description: str, terms: list[Margin]) -> _Tried:
    formula = _formula(counts.layout, terms)
    arguments = f"--model {shlex.quote(formula)}"
    return _tried(counts, description, arguments, "loglinear", model=formula)


def _with_links(counts: Counts, pairs: list[Margin]) -> _Tried:
    linked = (" and ".join(counts.layout[axis].name for axis in pair) for pair in pairs)
    description = f"{', and also '.join(linked)} err together"
    return _with_terms(counts, description, [(TRUTH, *pair) for pair in pairs])


def _linked_pairs(rejected: Fit, copies: Copies) -> Iterator[_Tried]:
    """Link the pair that helps most, and then another. Copies are suspects with no residual."""
    counts = rejected.likelihood.counts
    if any("`" in name for name in counts.layout.names):
        return  # a formula cannot name them
    close = [tuple(map(counts.layout.axis, pair)) for pair in copies[:_SUSPECTS]]
    fit = rejected
    links: list[Margin] = []
    for _ in range(_MOST_LINKS if len(counts.layout.raters) > 2 else 0):
        residuals = pair_residuals(fit)
        suspects = sorted(set(residuals) - set(links), key=lambda pair: (-residuals[pair][0], pair))
        suspects = [pair for pair in [*close, *suspects[:_SUSPECTS]] if pair not in links]
        tried = {pair: _with_links(counts, [*links, pair]) for pair in dict.fromkeys(suspects)}
        highest = max(each.fit.loglik[0] for each in tried.values())
        best, *rivals = (pair for pair in tried if tried[pair].fit.loglik[0] > highest - _AS_GOOD)
        yield tried[best]._replace(rival=tried[rivals[0]].description if rivals else "")
        links.append(best)
        fit = tried[best].fit


def _candidates(rejected: Fit, copies: Copies) -> Iterator[_Tried]:
    counts = rejected.likelihood.counts
    layout = counts.layout
    yield from _linked_pairs(rejected, copies)
    for group in layout.groups:
        description = f"error rates differ by {layout[group].name}"
        yield _with_terms(counts, description, [(TRUTH, rater, group) for rater in layout.raters])
    if layout.is_binary_panel:
        description = "a trait of each case sways all raters"
        yield _tried(counts, description, "--estimator random-effects", "random-effects")


def _p_value(tried: _Tried) -> float:
    """A trait is slow to refit, so the test that needs no refits decides the clear cases."""
    if tried.fit.engine.model.leaning:
        tail = calibrated_p_value(tried.fit, refits=False)
        if not _CLEARLY_REJECTED < tail < _CLEARLY_FITS:
            return tail
    return p_value(tried.fit, tried.df)


def better_model(rejected: Fit, copies: Copies = ()) -> BetterModel | None:
    """The first that fits, from the simplest on. One that would fit any data does not count."""
    layout = rejected.likelihood.counts.layout
    if layout.evidence or len(layout.raters) > MOST_RATERS:
        return None
    with suppress(InputError):  # past a model's limits
        for each in _candidates(rejected, copies):
            if each.df > 0 and (tail := _p_value(each)) >= REJECTED_BELOW:
                return BetterModel(each.description, each.arguments, tail, each.rival)
    return None
