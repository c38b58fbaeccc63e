"""Ways of picking cases to verify that a table's ratings alone do not give away."""

import numpy as np
import pandas as pd
import pytest

import simjury


def rated(random, raters, n=3000, misleading=0.1):
    truth = random.random(n) < 0.4
    wrong = (random.random((n, raters)) < 0.25) | (random.random((n, 1)) < misleading)
    return pd.DataFrame(truth[:, None] ^ wrong, dtype=int).add_prefix("r"), truth


def accuracy(cases, truth, is_verified, **options):
    cases = cases.assign(truth=np.where(is_verified, truth, np.nan))
    found = simjury.estimate(cases, "verified", truth="truth", estimands="accuracy[r0]", **options)
    return found.estimates.iloc[0]


@pytest.mark.parametrize("raters", [7, 9])
def test_verifying_where_a_rater_differs_from_the_majority(raters):
    random = np.random.default_rng(2)
    cases, truth = rated(random, raters)
    differs = (cases.sum(axis=1) > raters / 2) != cases.r0
    found = accuracy(cases, truth, differs | (random.random(len(cases)) < 0.1))
    assert found.identified
    assert found.lower < 0.9 * 0.75 < found.upper


def test_verification_by_survey_weight_needs_the_strata():
    random = np.random.default_rng(0)
    weight = np.repeat([1, 5], 5000)
    truth = random.random(10000) < 0.4
    wrong = random.random(10000) < np.where(weight == 1, 0.05, 0.35)
    cases = pd.DataFrame({"r0": 1 * (truth ^ wrong), "w": weight, "stratum": weight})
    options = {"raters": "r0", "weight": "w"}
    by_weight = random.random(10000) < 0.5 / weight**1.5
    with pytest.raises(simjury.InputError, match=r"lower weight.*--group"):
        accuracy(cases, truth, by_weight, **options)

    by_rating = random.random(10000) < 0.1 + 0.3 * cases.r0
    for is_verified, further in (by_weight, {"group": "stratum"}), (by_rating, {}):
        found = accuracy(cases, truth, is_verified, **options, **further)
        assert found.lower < 0.7 < found.upper


def test_a_truth_that_is_filled_in_only_for_positives_stops():
    random = np.random.default_rng(0)
    cases, truth = rated(random, 3)
    with pytest.raises(simjury.InputError, match="only for positive cases"):
        accuracy(cases, truth, truth & (random.random(len(cases)) < 0.2))


def test_a_random_sample_that_holds_no_positive_does_not():
    random = np.random.default_rng(0)
    cases = pd.DataFrame(random.random((3000, 3)) < 0.1, dtype=int).add_prefix("r")
    found = accuracy(cases, np.zeros(3000), random.random(3000) < 0.1, raters="r0,r1,r2")
    assert found.lower < 0.9 < found.upper


def test_verifying_a_few_whole_clusters_is_pointed_out():
    cases, truth = rated(np.random.default_rng(0), 3, n=1000)
    cases["site"] = np.arange(1000) % 25

    def first_note(is_verified):
        known = cases.assign(truth=np.where(is_verified, truth, np.nan))
        return simjury.estimate(known, truth="truth", cluster="site", estimands="prevalence").notes[
            0
        ]

    assert first_note(cases.site < 4).startswith("Only 4 of the 25 clusters")
    assert "clusters" not in first_note(cases.index < 160)
