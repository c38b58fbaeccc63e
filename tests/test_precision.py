"""A precision target stops only on a Monte Carlo s.e. that the sample can support."""

import numpy as np
import pytest
from helpers import TRIAL, run, score

MEASURES = ["bias", "coverage", "rmse", "empirical_se", "width"]


def replications(estimator, measure, target, least=20, most=5000):
    rule = {"target_mcse": target, "measure": measure, "least": least, "most": most}
    results = run(TRIAL, {"mine": estimator}, replications=rule, estimands="accuracy[jury]")
    return int(results.data.replications), results


def mostly_the_same(rare_from, otherwise=0.85):
    """A plug-in whose answer changes only where the first cell, about 63, is unusually full."""

    def plugin(tables):
        rare = tables.values[:, 0, 0] >= rare_from
        estimate = np.where(rare, 0.3, otherwise)
        half = np.where(rare, 0.2, 0.05)
        parts = {"estimate": estimate, "lower": estimate - half, "upper": estimate + half}
        return {"accuracy[jury]": parts}

    return plugin


@pytest.mark.parametrize("measure", MEASURES)
def test_equal_replications_are_believed_only_when_there_are_many(measure):
    count, results = replications(mostly_the_same(1000), measure, target=0.005)
    assert score(results, measure, part="mcse") < 1e-7
    assert count == 320  # the first doubling past √2 / 0.005


def test_rare_misses_are_waited_for():
    count, results = replications(mostly_the_same(82), "coverage", target=0.002)
    assert (results.data.estimate.values.ravel()[:20] == 0.85).all()
    assert 0.97 < score(results, "coverage") < 0.998 and count > 1000
    assert score(results, "coverage", part="mcse") <= 0.002


def test_few_usable_replications_are_not_a_precise_result():
    count, results = replications(mostly_the_same(82, otherwise=np.nan), "bias", target=0.1)
    assert (results.data.status.values.ravel()[:20] == 1).all()
    assert score(results, "bias", part="n_used") >= 15 and count < 5000


def test_an_estimator_that_always_fails_is_given_up():
    assert replications(mostly_the_same(1000, otherwise=np.nan), "bias", target=0.1)[0] == 1000


@pytest.mark.parametrize("measure", MEASURES)
def test_exact_measures_stop_at_once(measure):
    assert replications({"kind": "closed-form", "exact": True}, measure, 1e-12, least=1)[0] == 1


def test_an_estimator_without_intervals_does_not_wait_for_coverage():
    assert replications({"kind": "closed-form", "interval": "none"}, "coverage", 0.001)[0] == 20
