"""The probit random-effects model in plain SciPy, sharing no code or integration rule with simjury.

A point is the prevalence, then each rater's overall probit in each class, then the loadings.
"""

import numpy as np
from scipy import integrate, optimize, special, stats

_LARGEST_PROBIT = 6.5
_LEAST_SHARE = 1e-9


def _gauss_legendre(panels):
    """Eight points in each panel of -7 to 7, with the normal density in the weights."""
    points, weights = special.roots_legendre(8)
    half = 7 / panels
    traits = (np.linspace(half - 7, 7 - half, panels)[:, None] + half * points).ravel()
    return traits, half * np.tile(weights, panels) * stats.norm.pdf(traits)


class ExactFit:
    """`patterns` is (patterns, raters) of 0 and 1. There are 1 or 2 `loadings`, up to `limit`."""

    def __init__(self, patterns, counts, loadings, limit):
        self.patterns, self.counts = np.asarray(patterns, float), np.asarray(counts, float)
        self.raters, self.loadings = self.patterns.shape[1], loadings
        self.traits, self.weights = _gauss_legendre(int(7 * limit))
        self.bounds = [
            (_LEAST_SHARE, 1 - _LEAST_SHARE),
            *[(-_LARGEST_PROBIT, _LARGEST_PROBIT)] * (2 * self.raters),
            *[(0, limit)] * loadings,
        ]

    def _parts(self, point):
        shares = np.array([1 - point[0], point[0]])
        probits = point[1 : -self.loadings].reshape(2, self.raters)
        return shares, probits, np.broadcast_to(point[-self.loadings :], 2)

    def loglik_by_quad(self, point):
        """By adaptive integration, which checks the fixed panels."""
        total = 0.0
        for share, probits, loading in zip(*self._parts(point), strict=True):

            def density(trait, probits=probits, loading=loading):
                deviates = probits * np.hypot(1, loading) + loading * trait
                chances = special.ndtr((2 * self.patterns - 1) * deviates)
                return chances.prod(axis=1) * stats.norm.pdf(trait)

            total += share * integrate.quad_vec(density, -9, 9, epsabs=1e-13, epsrel=1e-11)[0]
        return self.counts @ np.log(total)

    def _loss(self, point):
        """Minus the log-likelihood, and its gradient."""
        shares, probits, loadings = self._parts(point)
        scale = np.hypot(1, loadings)[:, None, None]
        deviates = probits[..., None] * scale + loadings[:, None, None] * self.traits
        log_yes, log_no = special.log_ndtr(deviates), special.log_ndtr(-deviates)
        given = np.exp(self.patterns @ log_yes + (1 - self.patterns) @ log_no) * self.weights
        by_class = given.sum(axis=2)
        chances = shares @ by_class + 1e-300

        cases = shares[:, None, None] * given * (self.counts / chances)[:, None]
        log_density = -(deviates**2) / 2 - np.log(2 * np.pi) / 2
        slopes = (self.patterns.T @ cases) * np.exp(log_density - log_yes)
        slopes -= ((1 - self.patterns).T @ cases) * np.exp(log_density - log_no)
        moves = probits[..., None] * loadings[:, None, None] / scale + self.traits
        gradient = [
            [(by_class[1] - by_class[0]) @ (self.counts / chances)],
            (slopes * scale).sum(axis=2).ravel(),
            (slopes * moves).reshape(self.loadings, -1).sum(axis=1),
        ]
        return -self.counts @ np.log(chances), -np.concatenate(gradient)

    def _separation(self, point):
        negative, positive = special.ndtr(self._parts(point)[1]).mean(axis=1)
        return positive - negative

    def _mirrored(self, point):
        probits = self._parts(point)[1]
        return np.r_[1 - point[0], probits[1], probits[0], point[-self.loadings :][::-1]]

    def _climb(self, start, bounds):
        options = {"ftol": 1e-13, "gtol": 1e-6, "maxiter": 600, "maxcor": 30}
        found = optimize.minimize(
            self._loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return -found.fun, found.x

    def _climb_unswapped(self, start, bounds):
        """The log-likelihood at a peak where raters say positive more in the positive class."""
        loglik, point = self._climb(start, bounds)
        if self._separation(point) >= 0:
            return loglik
        found = optimize.minimize(
            self._loss,
            point,
            jac=True,
            method="SLSQP",
            bounds=bounds,
            constraints={"type": "ineq", "fun": self._separation},
            options={"maxiter": 300},
        )
        return -found.fun if self._separation(found.x) > -1e-6 else -np.inf

    def _starts(self, count):
        random = np.random.default_rng(0)
        for _ in range(count):
            probits = np.repeat([-1.0, 1.0], self.raters) + random.normal(0, 0.7, 2 * self.raters)
            loadings = self.bounds[-1][1] * random.random(self.loadings) ** 2
            yield np.r_[random.uniform(0.1, 0.9), probits, loadings]

    def maximum(self, starts=12):
        """The log-likelihood and the point."""
        peaks = (self._climb(start, self.bounds) for start in self._starts(starts))
        loglik, point = max(peaks, key=lambda peak: peak[0])
        return loglik, point if self._separation(point) >= 0 else self._mirrored(point)

    def profile(self, place, value, near, starts=6):
        """The highest log-likelihood with one coordinate fixed, from `near` and from afar."""
        bounds = [*self.bounds[:place], (value, value), *self.bounds[place + 1 :]]
        return max(self._climb_unswapped(start, bounds) for start in [near, *self._starts(starts)])
