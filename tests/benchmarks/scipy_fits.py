"""The baselines that a statistician would write: BFGS with an analytic gradient, and bare NumPy."""

import itertools

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


class LogLinear3b:
    """Effect coding, and one start at which judge and jury are 85% accurate."""

    def __init__(self):
        cells = np.indices((2, 2, 2, 3, 3)).reshape(5, -1)
        codes = [
            [(axis == k) * 1.0 - (axis == 0) for k in range(1, axis.max() + 1)] for axis in cells
        ]
        pairs = (0, 1), (0, 2), (0, 3), (0, 4), (1, 3), (2, 4), (3, 4)
        products = [a * b for i, j in pairs for a, b in itertools.product(codes[i], codes[j])]
        self.design = np.column_stack([*itertools.chain(*codes), *products])
        self.start = np.zeros(self.design.shape[1])
        self.start[[0, 7, 8]] = np.log([7 / 3, 85 / 15, 85 / 15]) / 2

    def loglik(self, counts):
        def objective(beta):
            linear = self.design @ beta
            weights = np.exp(linear - linear.max())
            joint = (weights / weights.sum()).reshape(2, -1)
            seen = joint[0] + joint[1] + 1e-300
            residuals = joint * (counts.sum() - counts / seen)
            return -counts @ np.log(seen), residuals.ravel() @ self.design

        return -minimize(objective, self.start, jac=True, method="BFGS", options={"gtol": 1e-6}).fun


_RATINGS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def hui_walter(counts):
    """The two prevalences, from counts shaped (patterns, groups)."""

    def objective(logits):
        chances = expit(logits)
        prevalence, rates = chances[:2], chances[2:].reshape(2, 1, 2)
        given = np.where(_RATINGS, rates, 1 - rates).prod(axis=2)
        joint = given[:, :, None] * np.array([1 - prevalence, prevalence])[:, None, :]
        seen = joint.sum(axis=0)
        expected = joint * (counts / seen)
        by_group = expected[1].sum(axis=0) - prevalence * counts.sum(axis=0)
        by_rater = (expected.sum(axis=2)[:, :, None] * (_RATINGS - rates)).sum(axis=1)
        return -(counts * np.log(seen)).sum(), -np.concatenate([by_group, by_rater.ravel()])

    start = [0, 0, -1.7, -1.7, 1.7, 1.7]
    return expit(minimize(objective, start, jac=True, method="BFGS", options={"gtol": 1e-6}).x[:2])


def closed_form_bias(cells, accuracy, n, replications):
    """Draw, estimate with a Wald interval, and score; nothing is stored."""
    tables = np.random.default_rng(0).multinomial(n, cells, replications)
    agreement = (tables[:, 0] + tables[:, 3]) / n
    root = np.sqrt(np.maximum(2 * agreement - 1, 1e-12))
    errors, se = (1 + root) / 2 - accuracy, np.sqrt(agreement * (1 - agreement) / n) / (2 * root)
    return errors.mean(), (np.abs(errors) < 1.96 * se).mean()
