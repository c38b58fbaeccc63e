import numpy as np
import pytest
from helpers import FIVE, panel
from pytest import approx

import simjury
from simjury.core.dependence import odds_ratio
from simjury.core.tables import Counts
from simjury.estimation.plausible import plausible_worlds


def values(counts, kind, name, size=400, **options):
    estimator = simjury.make_estimator(kind, **options)
    worlds = plausible_worlds(estimator.view(counts), estimator, size, seed=1)
    return np.array([simjury.truth(world, [name])[name] for world in worlds])


def test_a_rate_fitted_as_one_is_not_one():
    counts = panel([(1.0, 0.9), *FIVE[:2]], n=100).expected(100)
    low, middle = np.quantile(values(counts, "latent-class", "sensitivity[a]"), [0.025, 0.5])
    assert 0.7 < low < 0.9 < middle < 0.99


def test_stated_priors_give_the_estimators_own_posterior():
    counts = panel(FIVE[:2]).expected(200)
    priors = {"sensitivity[a]": (4, 12), "specificity": (40, 4)}
    own = simjury.make_estimator("bayes", priors=priors).estimate(counts, ["prevalence"])
    drawn = values(counts, "bayes", "prevalence", 1000, priors=priors)
    expected = [own.lower[0, 0], own.estimate[0, 0], own.upper[0, 0]]
    assert np.quantile(drawn, [0.025, 0.5, 0.975]) == approx(expected, abs=0.03)


def test_a_ridge_is_covered_and_a_bound_is_attained():
    counts = panel(FIVE[:2]).expected(5000)
    assert np.ptp(values(counts, "latent-class", "accuracy[b]")) > 0.1
    own = simjury.make_estimator("closed-form").estimate(counts, ["accuracy[b]"])
    drawn = values(counts, "closed-form", "accuracy[b]")
    assert drawn.mean() == approx(own.estimate[0, 0], abs=0.002)
    assert drawn.std() == approx(own.se[0, 0], rel=0.15)


@pytest.mark.parametrize("kind", ["latent-class", "verified"])
def test_repeated_cases_in_clusters_add_nothing(kind):
    once = panel(FIVE[:3], n=120, verified=0.5).draw(np.random.default_rng(0), 1)
    cases = np.repeat(np.eye(len(once.patterns)), once.values[0], axis=0)
    clustered = Counts(once.layout, once.patterns, 9 * once.values, clusters=9 * cases[None])
    spread = values(clustered, kind, "prevalence").std()
    assert spread == approx(values(once, kind, "prevalence").std(), rel=0.2)


@pytest.mark.parametrize("design", [{}, {"missing": 0.1}])
def test_verified_cases_keep_the_raters_dependence(design):
    world = panel(FIVE[:3], odds_ratio=8, verified=0.3, **design)
    worlds = plausible_worlds(world.expected(20_000), simjury.make_estimator("verified"), 50, 1)
    assert np.median([odds_ratio(each, 1, 2) for each in worlds]) > 4.5
    accuracies = [simjury.truth(each)["accuracy[a]"] for each in worlds]
    assert np.mean(accuracies) == approx(simjury.truth(world.joint)["accuracy[a]"], abs=0.004)


def test_one_rater_is_as_uncertain_as_the_verified_cases_leave_it():
    three = panel(FIVE[:3], verified=0.05)
    counts = three.select(three.layout.select([1])).expected(2000)
    own = simjury.make_estimator("verified").estimate(counts, ["accuracy[a]"])
    assert values(counts, "verified", "accuracy[a]").std() == approx(own.se[0, 0], rel=0.2)
    unverified = counts.keep(counts.patterns[:, 0] < 0)
    assert np.ptp(values(unverified, "verified", "accuracy[a]")) > 0.8
