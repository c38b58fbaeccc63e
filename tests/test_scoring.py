import numpy as np
import pandas as pd
import pytest
from helpers import GROUPED, TRIAL, run, score
from pytest import approx

from simjury.scoring.decomposition import PARTS
from simjury.scoring.measures import measure

PAPER = ["paper_identification_bias", "paper_survey_bias", "paper_specification_bias"]


@pytest.mark.parametrize("method", ["CC", "MI_T", "MI_LOGT"])
def test_measures_match_rsimsum(reference_data, method):
    simulated = pd.read_csv(reference_data / "MIsim.csv").pivot(index="dataset", columns="method")
    published = (
        pd.read_csv(reference_data / "MIsim_summary.csv")
        .query("method == @method")
        .set_index("measure")
    )
    b, se = (simulated[name][[method]].to_numpy() for name in ("b", "se"))
    found = measure(
        np.array([b, se, b - 1.959964 * se, b + 1.959964 * se]),
        [0.5],
        simulated.b[["CC"]].to_numpy(),
    )
    for name, row in {
        "bias": "Bias in point estimate",
        "empirical_se": "Empirical standard error",
        "model_se": "Model-based standard error",
        "relative_precision": "% gain in precision relative to method CC",
        "coverage": "Coverage of nominal 95% confidence interval",
        "bias_eliminated_coverage": "Bias-eliminated coverage of nominal 95% confidence interval",
    }.items():
        assert np.ravel(found[name]) == approx(
            [published.estimate[row], published.mcse[row], 1000], abs=6e-5
        )
    rmse, row = found["rmse"], published.loc["Mean squared error"]
    assert np.ravel([rmse.value**2, 2 * rmse.value * rmse.mcse]) == approx(
        [row.estimate, row.mcse], abs=6e-5
    )
    assert found["median_bias"].value[0] + 0.5 == approx(
        published.estimate["Median point estimate"], abs=6e-5
    )


def test_failures_and_ranges_are_counted_apart():
    values = np.array(
        [[0.4, 0.1, 0.2, 0.6], [0.7, 0.1, 0.6, 0.8], [np.nan, np.nan, 0, 1], [np.nan] * 4]
    ).T[..., None]
    found = {name: np.ravel(each)[[0, 2]].tolist() for name, each in measure(values, [0.5]).items()}
    assert found["bias"] == approx([0.05, 2])
    assert found["coverage"] == approx([2 / 3, 3])
    assert found["failure_rate"] == [0.25, 4]
    assert found["unidentified_rate"] == approx([1 / 3, 3])
    assert found["overstatement_rate"] == [0.5, 2]


def test_the_medians_monte_carlo_error():
    values = np.random.default_rng(0).standard_normal((4, 40000, 1))
    assert measure(values, [0])["median_bias"].mcse[0] == approx(
        np.sqrt(np.pi / 2 / 40000), rel=0.15
    )


@pytest.mark.parametrize(
    ("world", "bias", "paper", "parts"),
    [
        (
            {"delta": 0.05, "gamma": 0.04},
            0.049749,
            [0, -0.000305, 0.050054],
            [0, 0.024166, 0.025834, -0.000251],
        ),
        ({"jury_accuracy": 0.4}, 0.189158, [0.2, -0.010842, 0], [0.2, 0, 0, -0.010842]),
    ],
)
def test_the_closed_forms_error_exactly_and_by_simulation(world, bias, paper, parts):
    estimators = {"exact": {"kind": "closed-form", "exact": True}, "simulated": "closed-form"}
    results, names = run(TRIAL | world, estimators, replications=40000), ["bias", *PAPER, *PARTS]
    exact, simulated = score(results, names)
    assert exact == approx([bias, *paper, *parts], abs=1e-6)
    assert (np.abs(simulated - exact) <= 4 * score(results, names, part="mcse")[1] + 1e-12).all()
    assert score(results, "coverage", part="mcse")[0] == 0
    assert not score(results, "unidentified_rate").any()
    assert np.ptp(score(results, "coverage")) < 0.01


def test_the_parts_add_up_and_each_fault_lands_in_its_own():
    generator = GROUPED | {"odds_ratio": [1, 5], "group_error_ratio": [1, 2]}
    results = run(generator, {"hui-walter": {"interval": "none"}})
    parts = score(results, list(PARTS))
    assert parts.sum(axis=-1) == approx(score(results, "bias"), abs=1e-12)
    wrong = (np.abs(parts[..., :3]) > 1e-4).tolist()
    assert wrong == [
        [[False, False, False], [False, True, False]],
        [[False, False, True], [False, True, True]],
    ]


def test_hung_juries_are_a_specification_error():
    results = run(TRIAL | {"hung": 0.1, "difficulty_share": 1}, {"closed-form": {}})
    assert score(results, "specification_bias") > 0.005
    assert score(results, "identification_bias") == approx(0, abs=1e-7)
