"""Hard cases, on which all of a crowd's raters err more. Each keeps its rates over all cases."""

import math
from dataclasses import replace

import numpy as np

from simjury.core.crowd_distributions import CrowdModel
from simjury.core.errors import Infeasible
from simjury.core.tables import Array, Mask, share

USUAL_SHARE = 0.2
USUAL_HARDNESS = 10.0
_GREATEST_HARDNESS = 1e4
_ROUNDING = 1e-9


def _errors_when_easy(errors: Array, hard: float, hardness: float) -> Array:
    """The odds of an error in an easy case that leave these chances over all cases."""
    # They solve a quadratic equation.
    middle = 1 - hard + hard * hardness - errors * (1 + hardness)
    root = np.sqrt(middle**2 + 4 * hardness * errors * (1 - errors))
    return share(2 * errors, middle + root)


def with_hard_cases(model: CrowdModel, swayed: Mask, hard: float, hardness: float) -> CrowdModel:
    """In a share `hard` of the cases, the odds of an error are `hardness` times those in the rest.

    The model's states are its classes. `swayed` picks the axes that hard cases affect.
    """
    layout, classes = model.layout, len(model.layout.classes)
    axis, level = layout.axis_of_code, layout.level_of_code[:, None]
    is_right = level == np.arange(classes)
    is_wrong = ~is_right & (level < classes)
    right, wrong = (
        np.add.reduceat(model.rates * cells, layout.first_codes[:-1])
        for cells in (is_right, is_wrong)
    )
    errors = share(wrong, right + wrong)
    moves = swayed[:, None] & (right > _ROUNDING) & (wrong > _ROUNDING)
    easy_odds = _errors_when_easy(errors, hard, hardness)

    def rates_at(odds: Array) -> Array:
        now = odds / (1 + odds)
        of_wrong = np.where(moves, share(now, errors), 1.0)[axis]
        of_right = np.where(moves, share(1 - now, 1 - errors), 1.0)[axis]
        return model.rates * np.select([is_right, is_wrong], [of_right, of_wrong], 1.0)

    return replace(
        model,
        shares=np.hstack([model.shares * (1 - hard), model.shares * hard]),
        rates=np.hstack([rates_at(easy_odds), rates_at(hardness * easy_odds)]),
    )


def with_odds_ratio(model: CrowdModel, swayed: Mask, hard: float, wanted: float) -> CrowdModel:
    """With hard cases that are just so hard that the pooled odds ratio is the one wanted."""
    from scipy.optimize import brentq

    lowest = model.odds_ratio()
    if math.isclose(wanted, lowest, rel_tol=_ROUNDING):
        return model

    def odds_ratio(log_hardness: float) -> float:
        return with_hard_cases(model, swayed, hard, math.exp(log_hardness)).odds_ratio()

    most = math.log(_GREATEST_HARDNESS)
    if not lowest < wanted <= (highest := odds_ratio(most)):
        raise Infeasible("odds_ratio", wanted, lowest, highest)
    found = brentq(lambda trial: math.log(odds_ratio(trial) / wanted), 0, most, xtol=1e-7)
    return with_hard_cases(model, swayed, hard, math.exp(found))
