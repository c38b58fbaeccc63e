"""Draws of how far a fit's margins could be from the truth's, to first order.

Every case gets a random weight, and the fit follows. That takes one linear system for each draw,
and no information matrix. Sampling alone cannot show what the data leave free, so a few
pseudo-cases are shaken too. They are fewer than the fit's, so that shrinking narrows no interval.
"""

import zlib
from collections import deque
from collections.abc import Callable

import numpy as np

from simjury.core.crowd import Crowd
from simjury.core.tables import Array
from simjury.crowds import kernel
from simjury.crowds.fit import CrowdFit
from simjury.crowds.passes import kernel_rates, rows_of, totals_of
from simjury.latent.kernel.lanes import WIDTH, Buffer

_PSEUDO_CASES = 1.0
"""For each variable and class."""
_MOST_ROUNDS = 4
"""Each gives `WIDTH` draws."""
_RATINGS_IN_ALL_ROUNDS = 1_000_000
_SOLVED = 0.05
"""In standard errors. It is absolute, since the least known directions have the smallest pull."""
_MOST_STEPS = 200
_DIRECTIONS_KEPT = 4


def _dot(one: Array, other: Array) -> Array:
    return np.einsum("ckl,ckl->l", one, other)


def _solve(apply: Callable[[Array], Array], target: Array) -> Array:
    """The x with apply(x) = target, lane by lane, by conjugate residuals (Vinsome 1976)."""
    solution = np.zeros_like(target)
    residual = target.copy()
    earlier: deque[tuple[Array, Array]] = deque(maxlen=_DIRECTIONS_KEPT)
    for _ in range(_MOST_STEPS):
        direction = residual.copy()
        image = apply(direction)
        for old_direction, old_image in earlier:
            overlap = _dot(image, old_image)
            direction -= overlap * old_direction
            image -= overlap * old_image
        length = np.sqrt(_dot(image, image)) + kernel.TRACE
        direction /= length
        image /= length
        earlier.append((direction, image))

        size = _dot(residual, image)
        solution += size * direction
        residual -= size * image
        if _dot(residual, residual).mean() < _SOLVED**2:
            break
    return solution


class _Response:
    """How one fit follows small changes. Arrays of them are shaped (codes, classes, `WIDTH`)."""

    def __init__(self, crowd: Crowd, fit: CrowdFit) -> None:
        self._fit = fit
        self._shape = (*fit.margins.shape, WIDTH)
        self._rows = rows_of(crowd, fit.cases)
        self._rates = kernel_rates(fit.layout, fit.margins, fit.prior, hold_out=True)
        self._chances = Buffer.reals(fit.chances)
        self._random = np.random.default_rng(zlib.crc32(fit.margins[0].round(2).tobytes()))

        pseudo_cases = totals_of(fit.layout, fit.prior)
        self._weak_prior = _PSEUDO_CASES * fit.prior / pseudo_cases
        cases = totals_of(fit.layout, fit.margins)
        unshrinking = (cases + pseudo_cases) / (cases + _PSEUDO_CASES)
        typical = np.average(unshrinking[1:], axis=0, weights=fit.margins[1:] + kernel.TRACE)
        self._nudges = kernel.Nudges(
            cells=Buffer.lanes(fit.margins.size),
            totals=Buffer.lanes(fit.margins.size),
            gains=Buffer.reals(np.where(fit.lost, 1.0, typical)),
        )

        # A cell of a case or two can swing no further than that, whatever its slope.
        self._damping = (fit.margins**2 / (fit.margins**2 + 1))[..., None]

    def _signs(self, *shape: int) -> Array:
        return 2.0 * self._random.integers(2, size=(*shape, WIDTH), dtype=bool) - 1

    def _followed(self, change: Array) -> Array:
        """What one iteration makes of a change in the margins."""
        change = change * self._damping
        self._nudges.cells.array.reshape(self._shape)[:] = change
        self._nudges.totals.array.reshape(self._shape)[:] = totals_of(self._fit.layout, change)
        margins = Buffer.lanes(self._fit.margins.size)
        classes = self._shape[1]
        scratch = Buffer.lanes(classes), Buffer.reals(np.empty(classes))
        kernel.respond(self._rows, self._rates, self._nudges, self._chances, margins, *scratch)
        return margins.array.reshape(self._shape)

    def _shaken(self) -> Array:
        """The change in the margins, before the fit follows."""
        margins = Buffer.lanes(self._fit.margins.size)
        signs = self._random.integers(2**WIDTH, size=self._rows.size, dtype=np.int32)
        kernel.shake(self._rows, self._chances, Buffer.indexes(signs), margins, Buffer.lanes(1))

        # To first order, a fraction of a case could fall far below zero.
        prior = self._weak_prior
        spread = prior / np.sqrt(prior + 1 / (1 + self._fit.margins))
        return margins.array.reshape(self._shape) + spread[..., None] * self._signs(*prior.shape)

    def draw(self) -> Array:
        noise = np.sqrt(self._fit.margins + self._weak_prior)[..., None]

        def unexplained(change: Array) -> Array:
            return change - self._followed(change * noise) / noise

        return _solve(unexplained, self._shaken() / noise) * noise


def deviations(crowd: Crowd, fit: CrowdFit) -> Array:
    """(codes, classes, draws)"""
    response = _Response(crowd, fit)
    rounds = min(max(_RATINGS_IN_ALL_ROUNDS // len(crowd.codes), 1), _MOST_ROUNDS)
    return np.concatenate([response.draw() for _ in range(rounds)], axis=2)
