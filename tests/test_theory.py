"""Statistics and options against arithmetic done here, with nothing of simjury's inside it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel
from pytest import approx
from scipy import stats
from scipy.optimize import minimize

import simjury


def mixture(shares, rates):
    """Every pattern, and its probability where classes have these rates of positives."""
    rates = np.asarray(rates)
    patterns = np.array(list(itertools.product((0, 1), repeat=rates.shape[1])))
    return patterns, np.where(patterns[:, None], rates, 1 - rates).prod(axis=2) @ shares


def frame(patterns, counts):
    return pd.DataFrame(patterns, columns=list("abcdefg"[: patterns.shape[1]])).assign(count=counts)


def test_fit_statistics():
    cases = panel(FIVE[:4], n=5000).cases(seed=3)
    counts = cases[list("abcd")].astype(int).value_counts().sort_index().to_numpy()
    found = simjury.estimate(cases, "latent-class", interval="none")
    value = found.estimates.estimate
    rates = [[value[f"{rate}[{r}]"] for r in "abcd"] for rate in ("type_i_error", "sensitivity")]
    _, fitted = mixture([1 - value["prevalence"], value["prevalence"]], rates)
    loglik = counts @ np.log(fitted)
    test = stats.power_divergence(counts, 5000 * fitted, ddof=9, lambda_="log-likelihood")

    assert found.fit["df"] == 16 - 1 - 9
    assert found.fit["loglik"] == approx(loglik)
    assert found.fit["deviance"] == approx(test.statistic)
    assert found.fit["aic"] == approx(-2 * loglik + 2 * 9)
    assert found.fit["bic"] == approx(-2 * loglik + np.log(5000) * 9)
    # Every cell is well filled, so χ² theory holds. One more or fewer d.f. would move p by 0.1.
    assert 0.2 < test.pvalue < 0.8
    assert found.fit["p_value"] == approx(test.pvalue, abs=0.03)


def test_the_bootstrap_resamples_whole_clusters():
    """Four copies of each case, as one cluster, hold no more information than the case."""
    cases = panel(FIVE[:2], n=300).cases()
    copies = pd.concat([cases.assign(cluster=range(300))] * 4)
    found = simjury.estimate(copies, "closed-form", cluster="cluster", interval="bootstrap")
    agreement = (cases.a == cases.b).mean()
    assert found.estimates.se["agreement"] == approx(
        np.sqrt(agreement * (1 - agreement) / 300), rel=0.1
    )


@pytest.mark.parametrize("interval", ["jackknife", "information", "profile"])
def test_few_clusters_take_students_quantile(interval):
    cases = panel(FIVE[:3], n=30000, clusters=6, cluster_correlation=0.001).cases()
    found = simjury.estimate(cases, "latent-class", cluster="cluster", interval=interval)
    row = found.estimates.loc["prevalence"]
    assert (row.upper - row.lower) / (2 * row.se) == approx(stats.t.ppf(0.975, 5), rel=0.01)


def test_the_default_interval_drops_a_fifth_further_than_chi_squared():
    level = stats.chi2.cdf(1.2 * stats.chi2.ppf(0.95, 1), 1)
    default = simjury.estimate("hui-walter", "hui-walter").estimates
    profile = simjury.estimate(
        "hui-walter", "hui-walter", interval="profile", level=level
    ).estimates
    pd.testing.assert_frame_equal(
        default[["lower", "upper"]], profile[["lower", "upper"]], atol=2e-5
    )


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "bayes", "priors": {"sensitivity": (8, 2)}, "draws": 500},
        {"estimator": "latent-class", "interval": "posterior"},
    ],
)
def test_chains_that_do_not_mix_give_no_answer(options):
    """With two raters and this many cases, the posterior is a curved sheet too thin to cross."""
    table = frame(mixture([1], [[0.5, 0.5]])[0], 10**7 * np.array([37, 16, 51, 186]))
    with pytest.raises(simjury.InputError, match="did not mix"):
        simjury.estimate(table, **options)


@pytest.mark.parametrize("estimator", ["latent-class", "loglinear"])
@pytest.mark.parametrize(
    ("positive_classes", "prevalence", "sensitivity"),
    [(1, 0.2, 0.95), (2, 0.5, (0.3 * 0.6 + 0.2 * 0.95) / 0.5)],
)
def test_positive_classes(estimator, positive_classes, prevalence, sensitivity):
    rates = [
        [0.05, 0.1, 0.05, 0.1, 0.15],
        [0.6, 0.3, 0.7, 0.4, 0.5],
        [0.95, 0.9, 0.85, 0.9, 0.95],
    ]
    patterns, chances = mixture([0.5, 0.3, 0.2], rates)
    found = simjury.estimate(
        frame(patterns, np.rint(1e8 * chances)),
        estimator,
        classes=3,
        positive_classes=positive_classes,
        estimands=["prevalence", "sensitivity[a]"],
        interval="none",
        starts=8,
    )
    assert found.estimates.estimate.tolist() == approx([prevalence, sensitivity], abs=1e-4)


@pytest.mark.parametrize(
    ("sharing", "loadings"),
    [("rater", [[0.2, 0.5, 0.8, 1.1, 1.4]] * 2), ("class", [[0.3] * 5, [1.2] * 5])],
)
def test_loadings_that_differ_are_fitted_only_when_asked_for(sharing, loadings):
    traits, weights = np.polynomial.hermite_e.hermegauss(60)
    positives = np.array([[1 - sp for _, sp in FIVE], [se for se, _ in FIVE]])
    intercepts = stats.norm.ppf(positives) * np.hypot(1, loadings)
    rates = stats.norm.cdf(intercepts + np.multiply.outer(traits, loadings))
    shares = np.outer(weights / weights.sum(), [0.7, 0.3])
    patterns, chances = mixture(shares.ravel(), rates.reshape(-1, 5))
    table = frame(patterns, np.rint(1e6 * chances))
    options = {"estimands": ["prevalence", "sensitivity[e]"], "interval": "none", "starts": 4}

    own = simjury.estimate(table, "random-effects", loadings=sharing, **options)
    assert own.fit["deviance"] < 0.01
    assert own.estimates.estimate.tolist() == approx([0.3, 0.7], abs=2e-3)
    assert simjury.estimate(table, "random-effects", loadings="all", **options).fit["deviance"] > 50


def test_the_profile_finds_a_branch_that_leads_from_no_maximum():
    """Followed from the maximum alone, this table's interval would end at 0.357."""
    counts = np.array([21, 2, 2, 1, 2, 3, 1, 1, 0, 0, 0, 0, 0, 0, 3, 4])
    patterns = mixture([1], [[0.5] * 4])[0]
    found = simjury.estimate(frame(patterns, counts), "latent-class", interval="profile")
    upper = found.estimates.upper["prevalence"]

    def loss(rates):
        return -counts @ np.log(mixture([1 - upper, upper], rates.reshape(2, 4))[1])

    starts = np.random.default_rng(0).uniform([0] * 4 + [0.5] * 4, [0.5] * 4 + [1] * 4, (12, 8))
    least = min(minimize(loss, start, bounds=[(1e-9, 1 - 1e-9)] * 8).fun for start in starts)
    assert 2 * (found.fit["loglik"] + least) == approx(stats.chi2.ppf(0.95, 1), abs=0.02)
