"""Everything that a plug-in may import. The built-in estimators use nothing else."""

from simjury.core.distributions import Joint
from simjury.core.errors import Impossible, Infeasible, InputError, suggest
from simjury.core.estimands import case_estimands, choose, estimands_of, family, truth
from simjury.core.estimates import Estimates, Flag
from simjury.core.options import Names, OddsRatio, Positive
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, Variable, pair_axes
from simjury.core.world import World
from simjury.inference.goodness import degrees_of_freedom, deviance
from simjury.inference.posterior import FLAT_PRIOR, Posterior, posterior
from simjury.inference.proportions import critical_value, proportion_interval
from simjury.inference.resampling import design_effects
from simjury.latent.engine import Likelihood
from simjury.latent.fit import Fit
from simjury.latent.formula import parse as parse_formula
from simjury.latent.model import Leaning, Model, fixed_dependence, independence
from simjury.plugins.estimator import Estimator, require_raters
from simjury.plugins.generator import Generator
from simjury.plugins.latent_estimator import Distinct, LatentEstimator

__all__ = [
    "FLAT_PRIOR",
    "MISSING",
    "TRUTH",
    "Array",
    "Counts",
    "Distinct",
    "Estimates",
    "Estimator",
    "Fit",
    "Flag",
    "Generator",
    "Impossible",
    "Infeasible",
    "InputError",
    "Joint",
    "LatentEstimator",
    "Layout",
    "Leaning",
    "Likelihood",
    "Model",
    "Names",
    "OddsRatio",
    "Positive",
    "Posterior",
    "Variable",
    "World",
    "case_estimands",
    "choose",
    "critical_value",
    "degrees_of_freedom",
    "design_effects",
    "deviance",
    "estimands_of",
    "family",
    "fixed_dependence",
    "independence",
    "pair_axes",
    "parse_formula",
    "posterior",
    "proportion_interval",
    "require_raters",
    "suggest",
    "truth",
]
