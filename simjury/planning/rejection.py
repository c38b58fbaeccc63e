"""Whether a pilot rejects the model that a plan would rest on."""

import math

from simjury.estimation.better_model import better_model
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import EXACT_FIT, p_value
from simjury.latent.engine import Likelihood
from simjury.latent.fit import maximise
from simjury.validation.departures import Departure, Departures

_STARTS = 32
_LEAST_SHOWN = 0.001


def fit_p_value(departures: Departures, assumed: Departure, design_effect: float) -> float:
    """That of `estimate`'s test of fit, or of the assumed odds ratio or δ if that is smaller.

    It is NaN if the model would fit any table.
    """
    from scipy.special import chdtrc

    fit = departures.fit
    if assumed.model != departures.model:
        fit = maximise(Likelihood(assumed.model, departures.counts), _STARTS)
    of_model = p_value(fit, degrees_of_freedom(fit).df)

    lost = 2 * (departures.best_loglik - assumed.loglik) / design_effect
    if lost <= EXACT_FIT:
        return of_model
    of_assumption = float(chdtrc(1, lost))
    return of_assumption if math.isnan(of_model) else min(of_model, of_assumption)


def _remedy(departures: Departures, odds_ratio: float) -> str:
    if odds_ratio != 1:
        return "Try another --odds-ratio"
    if departures.delta is not None:
        return "Check that the two raters' labels mean the same, or assume another delta"
    if better := better_model(departures.fit):
        return f"A model in which {better.description} does fit: plan with {better.arguments}"
    return "Name one that fits with --model or --estimator, or give an --odds-ratio"


def p_in_words(p: float) -> str:
    return "p < 0.001" if p < _LEAST_SHOWN else f"p = {p:.3f}"


def why_rejected(departures: Departures, odds_ratio: float, p: float) -> str:
    """With what the user can do about it."""
    model = "the model" if odds_ratio == 1 else f"the model with an odds ratio of {odds_ratio:g}"
    return f"the pilot rejects {model} ({p_in_words(p)}). {_remedy(departures, odds_ratio)}"
