"""How a config states one rater: by rates, by a confusion matrix, or as an ordered scale.

An option that is named like an estimand is that estimand's true value.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from simjury.core.errors import Infeasible, InputError, suggest
from simjury.core.options import Options, Probability, Proportion
from simjury.core.tables import Array, Variable
from simjury.worlds.pairs import SLACK

ABSTAIN = "abstain"
MAX_GRADES = 20
_USUAL_GRADES = 5
_ROUNDED = 0.011
"""A row that was typed to two decimals can miss a total of one by this much."""
_WIDEST_GAP = 20.0
"""Between the classes' means on a scale's latent line, in standard deviations."""
_FORMS = ("sensitivity", "accuracy", "accuracy_if_decided", "confusion", "auc", "scale")

ByClass = Probability | dict[str, Probability]
Rows = dict[str, dict[str, Probability]]


def in_order(table: Mapping[str, float], labels: Sequence[str], what: str) -> Array:
    """A value for each label, zero where the table leaves it out."""
    for unknown in table.keys() - set(labels):
        raise InputError(f"{what} names {unknown!r}; {suggest(unknown, labels)}")
    return np.array([table.get(label, 0.0) for label in labels])


def adding_to_one(row: Mapping[str, float], labels: Sequence[str], what: str) -> Array:
    chances = in_order(row, labels, what)
    if abs(chances.sum() - 1) > _ROUNDED:
        raise InputError(f"{what} adds up to {chances.sum():g}, and should add up to 1")
    return chances / chances.sum()


def _matrix(rows: Rows, classes: Sequence[str], levels: Sequence[str], option: str) -> Array:
    if rows.keys() != set(classes):
        raise InputError(f"{option} needs a row for each of {', '.join(classes)}")
    return np.array([adding_to_one(rows[true], levels, f"{option}.{true}") for true in classes])


def _for_each(option: ByClass, classes: Sequence[str], what: str) -> Array:
    if isinstance(option, dict):
        return in_order(option, classes, what)
    return np.full(len(classes), option)


def _binormal(auc: float, grades: int) -> Array:
    """Two normal curves, cut so that the grades of one midway would be equally common."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    cuts = np.array([NormalDist().inv_cdf(k / grades) for k in range(1, grades)])

    def rows(gap: float) -> Array:
        return np.diff(ndtr(cuts - np.array([[-gap / 2], [gap / 2]])), prepend=0, append=1)

    def excess(gap: float) -> float:
        negative, positive = rows(gap)
        return positive @ (negative.cumsum() - negative / 2) - auc

    return rows(brentq(excess, -_WIDEST_GAP, _WIDEST_GAP, xtol=1e-14))


class Rater(Options):
    sensitivity: Probability
    specificity: Probability


class AnyRater(Options):
    sensitivity: Probability | None = None
    specificity: Probability | None = None
    accuracy: ByClass | None = None
    accuracy_if_decided: ByClass | None = None
    abstention: ByClass | None = None
    confusion: Rows | None = None
    auc: Proportion | None = None
    grades: int | None = Field(None, ge=3, le=MAX_GRADES)
    scale: Rows | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.sensitivity is None) != (self.specificity is None):
            lacking = "sensitivity" if self.sensitivity is None else "specificity"
            raise ValueError(f"{lacking} is required")
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise ValueError(f"give one of sensitivity and specificity, {', '.join(_FORMS[1:])}")
        if self.grades and not self.auc:
            raise ValueError("grades goes with auc")
        if self.abstention is not None and self.is_scale:
            raise ValueError("a scale has no abstention; a middle grade can stand for one")
        if self.abstention is not None and self.confusion is not None:
            raise ValueError(f"in a confusion matrix, give the abstentions as {ABSTAIN!r}")
        return self

    @property
    def is_scale(self) -> bool:
        return self.auc is not None or self.scale is not None

    @property
    def _abstains(self) -> bool:
        rows = (self.confusion or {}).values()
        return self.abstention is not None or any(ABSTAIN in row for row in rows)

    def variable(self, name: str, classes: tuple[str, ...]) -> Variable:
        if len(classes) > 2 and (self.is_scale or self.sensitivity is not None):
            raise InputError("with more than two classes, give an accuracy or a confusion matrix")
        if self.is_scale:
            return Variable(name, levels=self._grades(), is_scale=True)
        return Variable(name, levels=(*classes, ABSTAIN) if self._abstains else classes)

    def _grades(self) -> tuple[str, ...]:
        if self.scale is None:
            return tuple(str(k + 1) for k in range(self.grades or _USUAL_GRADES))
        orders = {tuple(row) for row in self.scale.values()}
        if len(orders) != 1 or not 3 <= len(grades := orders.pop()) <= MAX_GRADES:
            raise InputError(
                f"the rows of scale must list the same 3 to {MAX_GRADES} grades, lowest first"
            )
        return grades

    def chances(self, classes: Sequence[str]) -> Array:
        """Of each level in each class: (classes, levels). `classes` are as the config has them."""
        if self.auc is not None:
            return _binormal(self.auc, len(self._grades()))
        if self.scale is not None:
            return _matrix(self.scale, classes, self._grades(), "scale")
        levels = [*classes, ABSTAIN] if self._abstains else classes
        if self.confusion is not None:
            return _matrix(self.confusion, classes, levels, "confusion")

        abstention = _for_each(self.abstention or 0.0, classes, "abstention")
        right = self._right(classes, abstention)
        wrong = 1 - right - abstention
        if wrong[worst := wrong.argmin()] < -SLACK:
            raise Infeasible("abstention", abstention[worst], 0, 1 - right[worst])
        each_wrong = np.maximum(wrong, 0) / (len(classes) - 1)
        decided = np.where(np.eye(len(classes)), right[:, None], each_wrong[:, None])
        return np.column_stack([decided, abstention])[:, : len(levels)]

    def _right(self, classes: Sequence[str], abstention: Array) -> Array:
        if self.sensitivity is not None:
            return np.array([self.specificity, self.sensitivity])
        option = "accuracy_if_decided" if self.accuracy is None else "accuracy"
        stated = getattr(self, option)
        right = _for_each(stated, classes, option)
        if isinstance(stated, dict) and len(stated) < len(classes):
            raise InputError(f"{option} needs a value for each of {', '.join(classes)}")
        return right * (1 - abstention) if self.accuracy is None else right
