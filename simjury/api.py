"""Everything that a plug-in may import. The built-in estimators use nothing else."""

from simjury.bounds.limits import Limits, Plausible
from simjury.bounds.search import bounds_at
from simjury.core.crowd import Crowd, as_crowd, crowd_of_table, design_effect
from simjury.core.distributions import Distribution, Joint
from simjury.core.errors import Impossible, Infeasible, InputError, suggest
from simjury.core.estimands import case_estimands, choose, estimands_of, family, truth
from simjury.core.estimates import Estimates, Flag
from simjury.core.expressions import Expression
from simjury.core.margins import answered_by_margins
from simjury.core.observation import Observation
from simjury.core.options import Names, OddsRatio, Positive
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, Variable, pair_axes
from simjury.core.world import World
from simjury.crowds.estimates import Method, chances_by_rates, from_confusions
from simjury.crowds.fit import CrowdFit
from simjury.crowds.intervals import is_identified
from simjury.crowds.notes import crowd_notes
from simjury.crowds.verified import from_verified_crowd
from simjury.crowds.verified_cases import verified_class_chances
from simjury.crowds.voting import plain_proportions, tally, voted_labels
from simjury.inference.distinct import Distinct
from simjury.inference.freedom import degrees_of_freedom
from simjury.inference.goodness import deviance, p_value
from simjury.inference.intervals import Interval, bounded
from simjury.inference.model_estimates import UNCONVERGED, fit_of
from simjury.inference.model_intervals import credible_interval, require_simple_sample
from simjury.inference.posterior import FLAT_PRIOR, UNMIXED, Density, Posterior, posterior
from simjury.inference.proportions import critical_value, proportion_interval
from simjury.inference.resampling import design_effects
from simjury.inference.sensitivity import Assumption, Sensitivity
from simjury.inference.verified import VerifiedFit, from_verified_cases
from simjury.inference.verified_cases import verified_case_probabilities
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit
from simjury.latent.formula import parse as parse_formula
from simjury.latent.model import Leaning, Model, fixed_dependence, independence, nodes_needed
from simjury.plugins.defaults import (
    Basis,
    check_model,
    has_paper_shape,
    settle,
    suited,
    suited_model,
)
from simjury.plugins.discovery import make_estimator
from simjury.plugins.estimator import Estimator, Scope, require_raters
from simjury.plugins.generator import Generator
from simjury.plugins.latent_estimator import LatentEstimator

__all__ = [
    "FLAT_PRIOR",
    "MISSING",
    "TRUTH",
    "UNCONVERGED",
    "UNMIXED",
    "Array",
    "Assumption",
    "Basis",
    "Counts",
    "Crowd",
    "CrowdFit",
    "Density",
    "Distinct",
    "Distribution",
    "Estimates",
    "Estimator",
    "Expression",
    "Fit",
    "Flag",
    "Generator",
    "Impossible",
    "Infeasible",
    "InputError",
    "Interval",
    "Joint",
    "LatentEstimator",
    "Layout",
    "Leaning",
    "Likelihood",
    "Limits",
    "Method",
    "Model",
    "Names",
    "Observation",
    "OddsRatio",
    "Plausible",
    "Positive",
    "Posterior",
    "Scope",
    "Sensitivity",
    "Variable",
    "VerifiedFit",
    "World",
    "answered_by_margins",
    "as_crowd",
    "bounded",
    "bounds_at",
    "case_estimands",
    "chances_by_rates",
    "check_model",
    "choose",
    "credible_interval",
    "critical_value",
    "crowd_notes",
    "crowd_of_table",
    "degrees_of_freedom",
    "design_effect",
    "design_effects",
    "deviance",
    "estimands_of",
    "family",
    "fit_of",
    "fixed_dependence",
    "from_confusions",
    "from_verified_cases",
    "from_verified_crowd",
    "has_paper_shape",
    "independence",
    "is_identified",
    "make_estimator",
    "nodes_needed",
    "p_value",
    "pair_axes",
    "parse_formula",
    "plain_proportions",
    "posterior",
    "proportion_interval",
    "require_raters",
    "require_simple_sample",
    "settle",
    "suggest",
    "suited",
    "suited_model",
    "tally",
    "truth",
    "verified_case_probabilities",
    "verified_class_chances",
    "voted_labels",
]
