"""The kernel's gradient and information against finite differences, in every model family."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import simjury
from simjury.core.estimands import estimands_of
from simjury.core.tables import MISSING, TRUTH, Counts, Layout, Variable, all_cells
from simjury.latent.engine import Engine, Likelihood, Pins
from simjury.latent.kernel import hamiltonian
from simjury.latent.kernel.arrays import workspace
from simjury.latent.kernel.lanes import Buffer
from simjury.latent.model import Leaning, Model, Offset, fixed_dependence, independence

STEP = 1e-5
RATERS = Layout(tuple(map(Variable, "abc")))
PLAIN = Model(RATERS, independence(RATERS))
ALL_PAIRS = [(1, 2), (1, 3), (2, 3)]


def grouped(groups):
    layout = Layout((*RATERS.variables, Variable("g", "group", tuple(map(str, range(groups))))))
    return Model(layout, independence(layout))


def papers(name):
    return simjury.make_estimator("loglinear", model=name).specify(
        simjury.read("ncsc").counts.layout
    )


def with_levels(model, classes=("0", "1"), **variables):
    """The same terms, for a truth of these classes and with some variables changed."""
    changed = (replace(each, **variables.get(each.name, {})) for each in model.layout.variables)
    return Model(Layout(tuple(changed), classes), model.margins)


ABSTAINS, XYZ = {"levels": ("0", "1", "?")}, {"levels": tuple("xyz")}
SCALE = {"levels": tuple("1234"), "is_scale": True}
TILT = Offset((TRUTH, 1, 4), tuple(np.linspace(-0.5, 0.7, 12) ** 2))
FAMILIES = {
    "independence": PLAIN,
    "groups": grouped(3),
    "many groups, whose scores are sparse": grouped(14),
    "a linked pair": replace(PLAIN, margins=(*PLAIN.margins, (TRUTH, 1, 2))),
    **{f"model {name}": papers(name) for name in ("3a", "3b", "3c", "3d", "3e", "4")},
    "a further latent variable": replace(
        PLAIN, margins=(*PLAIN.margins, (1, 4), (2, 4)), other_latent=(3,)
    ),
    "three classes": replace(PLAIN, classes=3),
    "three classes, two positive, in groups": replace(grouped(2), classes=3, positive_classes=2),
    "three classes in one simplex": replace(papers("3b"), classes=3),
    "three labels and an abstention, in groups": with_levels(
        grouped(2), tuple("xyz"), a=XYZ, b=XYZ, c={"levels": tuple("xyz?")}
    ),
    "a scale and an abstention": with_levels(PLAIN, a=SCALE, b=ABSTAINS),
    "model 3b with a jury that may hang": with_levels(papers("3b"), jury=ABSTAINS),
    "offsets on one pair": replace(PLAIN, offsets=fixed_dependence([(1, 2)], 4)),
    "offsets on all pairs": replace(PLAIN, offsets=fixed_dependence(ALL_PAIRS, 4)),
    "offsets by group": replace(grouped(3), offsets=(TILT,)),
    "logit leaning with a linked pair": replace(
        PLAIN, leaning=Leaning(7), offsets=fixed_dependence([(1, 2)], 4)
    ),
    "probit leaning in groups": replace(grouped(3), leaning=Leaning(7, probit=True)),
    "probit leaning with offsets": replace(
        grouped(3), leaning=Leaning(7, probit=True), offsets=(TILT,)
    ),
}
for link, probit in ("logit", False), ("probit", True):
    FAMILIES[f"{link} leaning, fixed"] = replace(PLAIN, leaning=Leaning(7, 0.8, probit=probit))
    for sharing in "all", "class", "rater":
        leaning = Leaning(7, shared_by=sharing, probit=probit)
        FAMILIES[f"{link} leaning by {sharing}"] = replace(PLAIN, leaning=leaning)

each_family = pytest.mark.parametrize("model", FAMILIES.values(), ids=FAMILIES)


def some_cases(layout):
    """Patterns of every kind: complete or with missing ratings, verified or not."""
    random = np.random.default_rng(1)
    patterns = random.integers(layout.shape, size=(60, len(layout.shape)), dtype=np.int16)
    patterns[:40, TRUTH] = MISSING
    patterns[::3, 2:][random.random(patterns[::3, 2:].shape) < 0.5] = MISSING
    return Counts(layout, patterns, random.uniform(0.5, 5, (1, len(patterns))))


def some_point(likelihood):
    size = likelihood.engine.starts(1).shape[1]
    return 0.5 * np.random.default_rng(2).standard_normal(size)


def derivatives(likelihood, beta, pins=None):
    """The objective, gradient and information that one undamped Newton iteration works from."""
    peaks = likelihood.climb([0], beta[None], pins=pins, damping=0, iterations=1)
    work = likelihood.engine.workspace(likelihood.data.size)
    # The iteration leaves L of L D L' below the diagonal, and the information's own diagonal.
    stored = np.zeros((len(beta), len(beta)))
    stored[np.tril_indices(len(beta))] = work.information.array[:, 0]
    factor = np.tril(stored, -1) + np.eye(len(beta))
    information = factor / work.inverse_pivot.array[:, 0] @ factor.T
    np.fill_diagonal(information, stored.diagonal())
    return peaks.objective[0], work.gradient.array[:, 0].copy(), information


def differences(function, beta):
    steps = STEP * np.eye(len(beta))
    return np.array([function(beta + step) - function(beta - step) for step in steps]) / (2 * STEP)


def assert_derivatives_match(likelihood, pins=None, beta=None, atol=1e-6):
    beta = some_point(likelihood) if beta is None else beta
    _, gradient, information = derivatives(likelihood, beta, pins)
    slopes = differences(lambda point: derivatives(likelihood, point, pins)[0], beta)
    curvatures = differences(lambda point: derivatives(likelihood, point, pins)[1], beta)
    np.testing.assert_allclose(gradient, slopes, atol=atol)
    np.testing.assert_allclose(information, -curvatures, atol=atol)


@each_family
def test_the_objective_is_the_log_likelihood_of_a_distribution(model):
    counts = some_cases(model.layout)
    likelihood = Likelihood(model, counts)
    beta = some_point(likelihood)
    table = likelihood.engine.joint(beta).probabilities.ravel()
    patterns, cells = counts.patterns[:, None], all_cells(model.layout.shape)
    covers = ((patterns == cells) | (patterns == MISSING)).all(axis=2)
    assert table.sum() == approx(1, abs=1e-12)
    assert derivatives(likelihood, beta)[0] == approx(
        counts.values[0] @ np.log(covers @ table), abs=1e-9
    )


@each_family
@pytest.mark.parametrize("pseudo_cases", [0, 1.5])
def test_gradient_and_information(model, pseudo_cases):
    assert_derivatives_match(Likelihood(model, some_cases(model.layout), pseudo_cases))


@each_family
@pytest.mark.parametrize("estimand", ["prevalence", "error_gap[{}]", "gamma"])
def test_gradient_and_information_with_a_pin(model, estimand):
    """A probability, a difference of ratios, and a sum of products."""
    defined = estimands_of(Layout(tuple(map(Variable, model.layout.names[:2]))))
    expressions = [
        defined[name].expression for name in ("delta", estimand.format(model.layout.names[0]))
    ]
    pins = Pins(expressions, 1, target=0.9, stiffness=300.0)
    assert_derivatives_match(Likelihood(model, some_cases(model.layout)), pins)


def test_gradient_and_information_with_the_area_under_a_curve_pinned():
    model = FAMILIES["a scale and an abstention"]
    pins = Pins([estimands_of(model.layout)["auc[a]"].expression], 0, 0.9, 300.0)
    assert_derivatives_match(Likelihood(model, some_cases(model.layout)), pins)


def test_gradient_and_information_past_a_guard():
    defined = estimands_of(RATERS)
    below_zero = -1.0 * defined["sensitivity[a]"].expression
    pins = Pins([defined["prevalence"].expression, below_zero], 0, 0.9, 300.0, guard=50.0)
    likelihood = Likelihood(PLAIN, some_cases(RATERS))
    beta = some_point(likelihood)
    past = likelihood.engine.values([below_zero], beta[None])[0, 0]
    unguarded = derivatives(likelihood, beta, pins._replace(guard=0.0))[0]
    assert derivatives(likelihood, beta, pins)[0] == approx(unguarded - 25 * past**2)
    assert_derivatives_match(likelihood, pins)


@pytest.mark.parametrize("loadings", [(5.5, -6.0), (4.9, 0.0)])
def test_derivatives_past_the_loadings_limit_and_far_into_the_probits_tail(loadings):
    likelihood = Likelihood(FAMILIES["probit leaning by class"], some_cases(RATERS), 0.01)
    beta = some_point(likelihood)
    beta[1], beta[-2:] = -20.0, loadings
    assert_derivatives_match(likelihood, beta=beta, atol=1e-3)


@each_family
def test_the_samplers_gradient(model):
    likelihood = Likelihood(model, some_cases(model.layout), pseudo_cases=2)
    beta, engine = some_point(likelihood), likelihood.engine
    work = engine.workspace(likelihood.data.size, second_order=False)
    work.counts.array[:] = likelihood.values.T
    work.kept_beta.array[:] = beta[:, None]
    # With a step of zero the chain stays where it is, and leaves the gradient there.
    step, normals, uniforms, draws = map(Buffer.lanes, (1, len(beta), 2, len(beta)))
    hamiltonian.sample(
        engine.parametrisation.packed, likelihood.data, 2.0, np.eye(len(beta)), step,
        0.0, normals, uniforms, 1, work, draws,
    )  # fmt: skip
    slopes = differences(lambda point: derivatives(likelihood, point)[0], beta)
    np.testing.assert_allclose(work.gradient.array[:, 0], slopes, atol=1e-6)


def test_a_root_coefficient_other_than_one_is_refused():
    """The root's derivatives take its coefficients to be 1, and would be wrong with no error."""
    parametrisation = Engine(PLAIN).parametrisation
    parametrisation.matrix[1, 0] = 2.0
    with pytest.raises(NotImplementedError, match="root"):
        workspace(parametrisation.packed, patterns=1, second_order=True)


def test_the_probit_link_is_refused_for_linked_raters():
    linked = replace(FAMILIES["a linked pair"], leaning=Leaning(7, probit=True))
    with pytest.raises(simjury.InputError, match="probit"):
        Engine(linked)
