"""The kernel's own special functions against NumPy's and SciPy's, across their ranges."""

import math

import numpy as np
import pytest
from numba import njit
from scipy.special import ndtr

from simjury.core.tables import Layout, Variable
from simjury.latent.engine import Engine
from simjury.latent.kernel import lanes
from simjury.latent.model import Leaning, Model, independence

FUNCTIONS = "exp", "log", "sqrt", "floor", "abs"


@njit
def _apply(source, rows, out):
    for row in range(rows):
        out[row] = lanes.exp(source[row])
        out[rows + row] = lanes.log(source[row])
        out[2 * rows + row] = math.sqrt(source[row])
        out[3 * rows + row] = math.floor(source[row])
        out[4 * rows + row] = abs(source[row])


def on_lanes(function, values):
    rows = math.ceil(len(values) / lanes.WIDTH)
    source, out = lanes.Buffer.lanes(rows), lanes.Buffer.lanes(len(FUNCTIONS) * rows)
    source.array.flat[: len(values)] = values
    _apply(source, rows, out)
    return out.array.reshape(len(FUNCTIONS), -1)[FUNCTIONS.index(function), : len(values)]


def with_neighbours(values):
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


def test_exp():
    seams = (np.arange(-432, 1009) + 0.5) * math.log(2)  # where the power of two changes
    x = np.concatenate([np.linspace(-300, 700, 20001), with_neighbours(seams), [1e-300, -1e-17]])
    error = np.abs(on_lanes("exp", x) / np.exp(x) - 1)
    # Taking out the powers of two rounds in proportion to x, as x itself was rounded.
    assert (error < 1e-15 + 2e-16 * np.abs(x)).all()
    assert on_lanes("exp", [0.0])[0] == 1


def test_exp_never_reaches_zero():
    found = on_lanes("exp", [-300.5, -800, -1e300, -np.inf])
    np.testing.assert_allclose(found, math.exp(-300), rtol=1e-13)


def test_log():
    seams = 2.0 ** np.arange(-996, 996, 0.5)
    near_one = 1 + np.outer([-1, 1], np.geomspace(1e-16, 0.5, 2000)).ravel()
    x = np.concatenate([np.geomspace(1e-300, 1e300, 20001), with_neighbours(seams), near_one])
    np.testing.assert_allclose(on_lanes("log", x), np.log(x), rtol=1e-15, atol=0)


@pytest.mark.parametrize("function", ["sqrt", "floor", "abs"])
def test_the_processors_own_functions_are_exact(function):
    x = np.concatenate([np.geomspace(1e-300, 1e300, 999), with_neighbours(np.arange(1.0, 9))])
    x = x if function == "sqrt" else np.concatenate([x, -x])
    np.testing.assert_array_equal(on_lanes(function, x), getattr(np, function)(x))


def test_the_probit_link_far_into_its_tail():
    layout = Layout((Variable("a"), Variable("b")))
    engine = Engine(Model(layout, independence(layout), leaning=Leaning(5, 0.0, probit=True)))
    deviates = np.linspace(-24, 24, 193)
    betas = np.outer(deviates, [0, 1, 1, 1, 1])  # equal classes, in which all rates are the same
    rates = engine.class_rates(betas)[0, 1]
    np.testing.assert_allclose(rates, ndtr(deviates), rtol=1e-12)
