import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, draws, panel, world
from pytest import approx
from scipy import stats
from simjury.estimators.bayes import beta_from_opinion

import simjury
from simjury import InputError, make_estimator, truth
from simjury.core.estimates import Flag
from simjury.inference.goodness import degrees_of_freedom, deviance
from simjury.inference.posterior import mixing


def coverage(estimator, source, names, size):
    found, theta = (
        estimator.estimate(draws(source, size), names),
        list(truth(source.joint, names).values()),
    )
    return ((found.lower <= theta) & (found.upper >= theta)).mean(axis=0)


def table(*cells):
    return pd.DataFrame({"judge": [0, 0, 1, 1], "jury": [0, 1, 0, 1], "count": cells})


def test_default_intervals_cover_where_the_jackknife_does_not():
    source, names = (
        world("fitted", data="ncsc", smoothing=0.15, n=271),
        ["accuracy[jury]", "type_i_error[jury]"],
    )
    assert coverage(make_estimator("loglinear"), source, names, 400).min() >= 0.925
    assert (
        coverage(make_estimator("loglinear", interval="jackknife"), source, names, 400).max() < 0.88
    )


def test_default_intervals_cover_when_no_error_is_seen():
    source = panel([(0.99, 0.99)] * 4, n=250, prevalence=0.1)
    assert coverage(make_estimator("latent-class"), source, ["type_i_error[a]"], 1000)[0] >= 0.925


@pytest.mark.parametrize(
    "interval", ["profile", "jackknife", "bootstrap", "parametric-bootstrap", "posterior"]
)
def test_all_intervals_agree_in_a_large_regular_sample(interval):
    counts, names = (
        panel().expected(20000),
        ["prevalence", "sensitivity[b]", "false_discovery_rate[e]"],
    )
    counts = counts.resampled(np.round(counts.values))
    wald = make_estimator("latent-class", interval="information").estimate(counts, names)
    found = make_estimator("latent-class", interval=interval, starts=2, resamples=1000).estimate(
        counts, names
    )
    assert np.abs((found.values - wald.values) / wald.se).max() < 0.3


@pytest.mark.parametrize("interval", ["default", "bootstrap", "parametric-bootstrap"])
def test_no_interval_is_a_point_at_the_boundary(interval):
    rows = pd.DataFrame(
        {"a": [0, 1, 0, 1], "b": [0, 1, 1, 1], "c": [0, 1, 0, 0], "count": [50, 40, 4, 5]}
    )
    found = simjury.estimate(
        rows, interval=interval, resamples=100, estimands=["type_ii_error"]
    ).estimates
    assert found.estimate.min() < 1e-6
    assert (found.upper - found.lower).min() > 0.02


@pytest.mark.parametrize("cells", [(60, 0, 0, 40), (0, 50, 50, 0), (25, 25, 25, 25)])
def test_the_closed_form_interval_at_its_kinks(cells):
    row = simjury.estimate(table(*cells), raters="judge,jury").estimates.iloc[0]
    assert 0.5 <= row.lower <= row.estimate <= row.upper <= 1
    assert row.upper - row.lower > 0.01


@pytest.mark.parametrize(
    ("model", "printed"),
    [("3c", (0.85, 0.82, 0.06)), ("3e", (0.06, 0.34, 0.69)), ("4", (0.69, 0.83, 0.27))],
)
def test_ridges_give_ranges_that_hold_the_printed_values(model, printed):
    found = simjury.estimate("ncsc", model=model).estimates
    rows = found.loc[["prevalence", "accuracy[jury]", "type_i_error[jury]"]]
    assert rows.estimate.isna().all() and rows.se.isna().all()
    assert ((rows.lower <= rows.range_low) & (rows.range_low < list(printed))).all()
    assert ((rows.upper >= rows.range_high) & (rows.range_high > list(printed))).all()
    assert found.identified["agreement"]


def test_3a_is_identified_and_has_a_second_maximum():
    found = simjury.estimate("ncsc", model="3a")
    assert found.estimates.identified.all()
    assert [note.split()[1] for note in found.notes] == ["second", "maximum"]


def test_two_raters_range_matches_theory():
    """Sensitivity is least when the other rater is perfect: it is then P(jury | judge)."""
    row = simjury.estimate("ncsc-verdicts", "latent-class").estimates.loc["sensitivity[jury]"]
    assert (row.range_low, row.range_high) == approx((186 / 237, 1), abs=1e-3)


@pytest.mark.parametrize("starts", [1, None])
def test_equal_prevalences_identify_nothing(starts):
    both = pd.concat([table(37, 16, 51, 186).assign(group=name) for name in "xy"])
    found = simjury.estimate(both, starts=starts).estimates
    assert not found.identified[["prevalence", "accuracy[jury]", "specificity[judge]"]].any()


def test_a_weak_prior_does_not_fake_identification():
    for kind, options in ("stabilised", {"model": "3c"}), ("bayes", {}):
        found = simjury.estimate("ncsc", kind, **options).estimates
        assert not found.identified["accuracy[jury]"]


@pytest.mark.parametrize(
    ("of", "flag", "words"),
    [
        (
            lambda: panel([*FIVE[:3], (0.3, 0.3)]),
            Flag.WORSE_THAN_CHANCE,
            "d is estimated to be worse",
        ),
        (lambda: panel(pairs={"d:e": 8}), Flag.RESIDUAL_DEPENDENCE, "d and e agree more"),
        (lambda: panel([(0.6, 0.6)] * 3), Flag.WEAKLY_IDENTIFIED, "Weak identification"),
    ],
)
def test_flags(of, flag, words):
    estimator, counts = make_estimator("latent-class"), of().expected(1500)
    found = estimator.estimate(counts)
    assert found.flags[0] == flag
    assert words in estimator.notes(counts, found)[0]


def test_stabilising_lowers_rmse_and_its_bias_fades():
    source, names = (
        world("fitted", data="ncsc", smoothing=0.05, n=271),
        ["prevalence", "accuracy[jury]", "type_i_error[jury]"],
    )
    theta, stable = (
        list(truth(source.joint, names).values()),
        make_estimator("stabilised", interval="none"),
    )
    errors = [
        e.estimate(draws(source, 300), names).estimate - theta
        for e in (stable, make_estimator("loglinear", interval="none"))
    ]
    assert (
        np.sqrt(np.nanmean(errors[0] ** 2, axis=0) / np.nanmean(errors[1] ** 2, axis=0)) < 0.8
    ).all()
    small, large = (
        np.abs(stable.estimate(source.expected(n), names).estimate - theta).max()
        for n in (1e3, 1e6)
    )
    assert large < small / 30


def test_priors_from_opinion():
    a, b = beta_from_opinion(0.9, 0.95, True, 0.8)
    assert ((a - 1) / (a + b - 2), stats.beta.sf(0.8, a, b)) == approx((0.9, 0.95))
    with pytest.raises(InputError, match="no Beta"):
        make_estimator("bayes", priors={"sensitivity": "most likely 0.5, 95% sure above 0.8"})


@pytest.mark.parametrize("covariances", [(), "mantoux:tine"])
def test_the_sampled_prior_is_the_stated_one(covariances):
    priors = {"sensitivity": (30, 2), "sensitivity[tine]": (4, 2), "prevalence[school]": (2, 9)}
    found = simjury.estimate(
        "hui-walter", priors=priors, covariances=covariances, draws=32000
    ).estimates
    medians = found.prior_median[
        ["sensitivity[mantoux]", "sensitivity[tine]", "prevalence[school]", "specificity[tine]"]
    ]
    assert medians.to_numpy() == approx(stats.beta.median([30, 4, 2, 1], [2, 2, 9, 1]), abs=0.015)


def test_verified_cases_give_the_conjugate_posterior():
    rows = table(8, 2, 3, 7).assign(known=[0, 0, 1, 1])
    row = simjury.estimate(
        rows, truth="known", priors={"sensitivity": (3, 2)}, draws=32000
    ).estimates.loc["sensitivity[jury]"]
    assert [row.lower, row.estimate, row.upper] == approx(
        stats.beta.ppf([0.025, 0.5, 0.975], 10, 5), abs=0.008
    )


def test_chains_that_disagree_are_run_on():
    """A ridge with a long tail: on some tables a chain spends a fifth of a short run in it."""
    counts = simjury.read("hui-walter").counts
    nearby = counts.values + np.random.default_rng(0).integers(0, 3, (12, counts.values.size))
    priors = {"sensitivity": "most likely 0.9, 95% sure above 0.8", "prevalence[school]": (1, 9)}
    estimator = make_estimator("bayes", priors=priors, covariances="mantoux:tine", draws=2000)
    found = estimator.estimate(counts.resampled(nearby), ["prevalence", "sensitivity[tine]"])
    assert found.posterior.r_hat.max() < 1.02
    assert found.estimate[:, 1] == approx(0.903, abs=0.01)


def test_a_posterior_gets_no_note_about_the_boundary():
    rows = pd.DataFrame(
        {"a": [0, 1, 0, 1], "b": [0, 1, 1, 1], "c": [0, 1, 0, 0], "count": [50, 40, 4, 5]}
    )
    for kind, is_noted in ("latent-class", True), ("bayes", False):
        found = simjury.estimate(rows, kind, interval="none")
        assert found.result.flags[0] & Flag.BOUNDARY
        assert any("on the boundary" in note for note in found.notes) == is_noted


def test_mixing_of_known_chains():
    noise = np.random.default_rng(0).standard_normal((16, 4000))
    slow = np.zeros_like(noise)
    for step in range(4000):
        slow[:, step] = 0.8 * slow[:, step - 1] + noise[:, step]
    r_hat, size = mixing(np.array([noise, slow, noise + np.arange(16)[:, None]]))
    assert size[:2] == approx([64000, 64000 / 9], rel=0.12)
    assert r_hat[1] < 1.01 < 2 < r_hat[2]


def test_baselines():
    reference = simjury.estimate("ncsc-verdicts", "reference-rater").estimates.estimate
    assert reference[["prevalence", "sensitivity[jury]", "accuracy[jury]"]].tolist() == approx(
        [237 / 290, 186 / 237, 223 / 290]
    )
    assert "accuracy[judge]" not in reference
    rows = pd.DataFrame({"a": [1, 1, 0, 1], "b": [1, 0, 0, 0], "c": [0, 0, 0, None]})
    majority = simjury.estimate(rows, "majority-vote", raters="a,b,c").estimates.estimate
    assert majority[["prevalence", "accuracy[a]", "accuracy[c]"]].tolist() == approx(
        [1.5 / 4, 2.5 / 4, 2 / 3]
    )


def test_clustered_intervals_cover():
    source = panel(FIVE[:4], n=1500, clusters=30, cluster_correlation=0.08)
    assert coverage(make_estimator("latent-class", starts=2), source, ["prevalence"], 200)[0] > 0.92


def test_the_cluster_jackknife_matches_a_direct_one():
    cases = panel(FIVE[:2], n=300, clusters=12, cluster_correlation=0.1).cases()
    agrees = cases.a == cases.b
    without = np.array([agrees[cases.cluster != k].mean() for k in range(12)])
    found = simjury.estimate(cases, cluster="cluster", interval="jackknife").estimates
    assert found.se["agreement"] == approx(np.sqrt(11 * without.var()))


def test_weights_are_not_frequencies():
    cases = panel(FIVE[:3]).cases().assign(w=np.random.default_rng(1).lognormal(0, 0.8, 1000))
    plain, equal = (
        simjury.estimate(cases.assign(w=7), **role).estimates
        for role in ({"ignore": "w"}, {"weight": "w"})
    )
    pd.testing.assert_frame_equal(plain, equal, atol=1e-6)
    once, scaled = (
        simjury.estimate(cases.assign(w=cases.w * k), weight="w").estimates for k in (1, 1234.5)
    )
    pd.testing.assert_frame_equal(once, scaled, atol=1e-6)
    kish = (cases.w**2).mean() / cases.w.mean() ** 2
    assert (once.se / plain.se).median() == approx(np.sqrt(kish), rel=0.15)


def test_differences_between_models():
    compared = simjury.estimate("ncsc", model=["3b", "3d", "3c"], interval="none")
    row = compared.differences.loc["3d", "prevalence"]
    assert row.difference == approx(0.6881 - 0.7202, abs=2e-4)
    assert 0.005 < row.se < 0.043  # far less than either's own, as the two move together
    assert list(compared.differences.loc["3c"].index) == ["agreement"]


def test_case_probabilities():
    found = simjury.estimate(panel().cases())
    assert found.cases().probability.mean() == approx(
        found.estimates.estimate["prevalence"], abs=1e-6
    )
    with pytest.raises(InputError, match="identify no case"):
        simjury.estimate("ncsc-verdicts", "latent-class").cases()


@pytest.mark.parametrize("n", [1e5, 1e9, 1e12])
def test_profile_intervals_are_wald_intervals_in_huge_samples(n):
    profile, wald = (
        make_estimator("latent-class", interval=name).estimate(panel().expected(n))
        for name in ("profile", "information")
    )
    assert profile.upper - profile.lower == approx(wald.upper - wald.lower, rel=2e-3)


def test_model_choice_follows_the_papers_criteria():
    picks = [
        simjury.estimate("ncsc", "model-choice", criterion=name, estimands=["agreement"]).notes[0]
        for name in ("aic", "bic", "test")
    ]
    assert [note.split()[-1] for note in picks] == ["3b.", "3c.", "3c."]


def test_complete_cases_only():
    all_used, complete = (
        simjury.estimate("ncsc-all", complete_cases=flag, interval="none") for flag in (False, True)
    )
    assert all_used.to_dict()["n"] == 290
    assert (complete.to_dict()["n"], complete.fit["deviance"]) == approx((271, 5.2735), abs=1e-4)


def test_the_deviance_with_missing_ratings_and_verified_cases_is_chi_squared():
    tables = draws(panel(FIVE[:3], n=20000, missing=0.2, verified=0.3), 300)
    fit = make_estimator("latent-class", starts=1).fit(tables.select(tables.layout))
    assert degrees_of_freedom(fit) == (7, 8)
    assert deviance(fit).mean() == approx(8, abs=0.7)
