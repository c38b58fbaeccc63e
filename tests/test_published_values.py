"""Maximum-likelihood values from the literature, and from independent SciPy refits."""

from copy import deepcopy

import numpy as np
import pytest
from pytest import approx

import simjury
from simjury.commands import errata
from simjury.commands import reproduce as reproduction

TABLE_4 = [
    "prevalence",
    "accuracy[judge]",
    "accuracy[jury]",
    "type_i_error[judge]",
    "type_ii_error[judge]",
    "type_i_error[jury]",
    "type_ii_error[jury]",
    "false_discovery_rate[jury]",
]
NA = np.nan


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("ncsc-verdicts", (0.7690, 0.6247, 0.3844, 0.8667)),
        ("kalven-zeisel", (0.7980, 0.6199, 0.4685, 0.8860)),
    ],
)
def test_closed_form(data, expected):
    record = simjury.estimate(data).to_dict()
    agreement = (record["agreement"][name] for name in ("agreement", "chance", "kappa"))
    found = *agreement, record["estimates"]["accuracy[jury]"]["estimate"]
    assert found == approx(expected, abs=6e-5)


def test_closed_form_jackknife():
    found = simjury.estimate("ncsc-verdicts", interval="jackknife").estimates
    assert found.se["accuracy[jury]"] == approx(0.0169, abs=5e-5)


@pytest.mark.parametrize(
    ("model", "deviance", "parameters", "rank"),
    [
        ("3a", 4.8188, 25, 23),
        ("3b", 5.2735, 21, 21),
        ("3c", 21.9933, 17, 15),
        ("3d", 53.2702, 17, 17),
        ("3e", 52.5589, 19, 14),
        ("4", 21.9933, 23, 15),
    ],
)
def test_the_six_models_fit(model, deviance, parameters, rank):
    found = simjury.estimate("ncsc", model=model, interval="none")
    assert found.fit["deviance"] == approx(deviance, abs=1e-4)
    assert found.result.fit.beta.shape[1] == parameters
    assert found.fit["df"] == 35 - rank


@pytest.mark.parametrize(
    ("model", "estimates", "errors", "slack"),
    [
        (
            "3a",
            [0.7112, 0.8741, 0.8376, 0.3921, 0.0178, 0.2509, 0.1264, 0.1044],
            [0.043, 0.039, 0.030, NA, NA, 0.065, NA, 0.034],
            0.0035,
        ),
        (
            "3b",
            [0.7202, 0.8818, 0.8313, 0.3749, 0.0185, 0.2541, 0.1355, 0.1025],
            [0.043, 0.039, 0.030, 0.094, 0.014, 0.066, 0.034, 0.034],
            0.0006,
        ),
        (
            "3d",
            [0.6881, 0.8560, 0.8471, 0.4292, 0.0147, 0.2541, 0.1070, 0.1142],
            [0.039, 0.035, 0.028, NA, NA, 0.058, NA, 0.031],
            0.0006,
        ),
    ],
)
def test_table_4(model, estimates, errors, slack):
    """3a has more slack: without some cases its maximum moves to a neighbouring one."""
    found = simjury.estimate("ncsc", model=model, interval="jackknife").estimates.loc[TABLE_4]
    assert found.estimate.to_numpy() == approx(estimates, abs=1e-4)
    assert np.nanmax(np.abs(found.se - errors)) < slack


@pytest.mark.parametrize(("model", "second"), [("3a", 4.8725), ("3b", 5.6871), ("3d", 53.8049)])
def test_lesser_maxima(model, second):
    found = simjury.estimate("ncsc", model=model, interval="none", starts=3000)
    assert np.abs(found.fit["deviance"] + 2 * found.result.fit.shortfall - second).min() < 5e-4


def test_gamma_and_profile_intervals_of_3b():
    found = simjury.estimate("ncsc", model="3b", interval="profile").estimates
    assert found.estimate["gamma"] == approx(0.01895, abs=1e-5)
    ends = found.loc[
        ["accuracy[jury]", "type_i_error[jury]", "false_discovery_rate[jury]"], ["lower", "upper"]
    ]
    assert ends.to_numpy().ravel() == approx([0.77, 0.91, 0.08, 0.39, 0.03, 0.18], abs=0.01)


def test_hui_and_walter():
    names = [
        f"{rate}[{test}]"
        for test in ("mantoux", "tine")
        for rate in ("type_i_error", "type_ii_error")
    ]
    found = simjury.estimate("hui-walter", interval="information").estimates
    found = found.loc[[*names, "prevalence[school]", "prevalence[sanatorium]"]]
    assert found.estimate.to_numpy() == approx(
        [0.0067, 0.0339, 0.0159, 0.0312, 0.0268, 0.7168], abs=6e-5
    )
    assert found.se.to_numpy() == approx([0.0038, 0.0069, 0.0056, 0.0062, 0.0071, 0.0128], abs=6e-5)


@pytest.mark.parametrize(("classes", "loglik"), [(2, -317.2568), (3, -293.705), (4, -289.2858)])
def test_carcinoma(reference_data, classes, loglik):
    found = simjury.estimate(
        reference_data / "carcinoma.csv", positive=2, classes=classes, interval="none"
    )
    assert found.fit["loglik"] == approx(loglik, abs=1e-4)


def test_dentistry(reference_data):
    found = simjury.estimate(reference_data / "dentistry.csv")
    assert found.fit["loglik"] == approx(-7465.3847, abs=1e-4)
    rates = found.estimates.estimate[["prevalence", *(f"sensitivity[V{k}]" for k in range(1, 6))]]
    assert rates.to_numpy() == approx([0.1961, 0.4034, 0.7129, 0.5981, 0.4888, 0.9155], abs=3e-4)
    assert any("Residual dependence" in note for note in found.notes)


def test_dentistry_with_a_random_effect(reference_data):
    found = simjury.estimate(
        reference_data / "dentistry.csv", "random-effects", loadings="all", estimands=["prevalence"]
    )
    assert found.fit["loglik"] == approx(-7422.782, abs=1e-3)
    assert found.estimates.estimate["prevalence"] == approx(0.179, abs=5e-4)
    assert abs(found.result.fit.beta[0, -1]) == approx(0.7044, abs=3e-4)


@pytest.mark.parametrize(
    ("options", "loglik", "prevalence"),
    [
        ({}, -623.1900, [0.5404, 0.4927, 0.6141]),
        ({"loadings": "all", "nodes": 5}, -624.2333, [0.5364, 0.4878, 0.6850]),
    ],
)
def test_hiv_with_a_random_effect(reference_data, options, loglik, prevalence):
    """As `benchmarks/exact_effects.py` finds. A coarse rule has a higher maximum, at 0.238."""
    options = options | {"estimands": ["prevalence"], "interval": "profile"}
    found = simjury.estimate(reference_data / "hiv_alvord.csv", "random-effects", **options)
    assert found.fit["loglik"] == approx(loglik, abs=1e-4)
    assert found.result.values[[0, 2, 3], 0, 0] == approx(prevalence, abs=1e-3)


@pytest.mark.parametrize(
    ("term", "deviance"),
    [
        ("", 16.227),
        ("UAB", 14.3871),
        ("UAC", 16.227),
        ("UAD", 3.056),
        ("UBC", 3.056),
        ("UBD", 15.040),
        ("UCD", 14.3871),
    ],
)
def test_hiv(reference_data, term, deviance):
    found = simjury.estimate(reference_data / "hiv_alvord.csv", model=f"UA UB UC UD {term}")
    assert found.fit["deviance"] == approx(deviance, abs=1e-3)
    assert term or found.estimates.estimate["prevalence"] == approx(0.5401, abs=1e-4)


def test_strongyloides(reference_data):
    priors = {
        "prevalence": (1, 1),
        "sensitivity[stool]": (4.44, 13.31),
        "specificity[stool]": (71.25, 3.75),
        "sensitivity[serology]": (21.96, 5.49),
        "specificity[serology]": (4.10, 1.76),
    }
    found = simjury.estimate(reference_data / "strongyloides.csv", priors=priors, draws=32000)
    rows = found.estimates.loc[list(priors)]
    assert rows.estimate.to_numpy() == approx([0.773, 0.305, 0.960, 0.888, 0.698], abs=0.006)
    assert [rows.lower.iloc[0], rows.upper.iloc[0]] == approx([0.515, 0.925], abs=0.012)
    assert (rows.r_hat < 1.01).all()
    assert rows.sd_vs_prior["specificity[serology]"] > 0.85 > rows.sd_vs_prior["prevalence"]
    assert "rest on the priors" in found.notes[0]


def test_fleiss_kappa_with_an_id_column(reference_data):
    record = simjury.estimate(reference_data / "screening_5raters.csv").to_dict()
    assert record["agreement"]["kappa"] == approx(0.747, abs=5e-4)


def test_reproduce():
    table = simjury.reproduce().table
    missed = table[~table.matches]
    assert not missed.why.str.startswith("Unexplained").any()
    # Two estimates lie on the edge of rounding, where a processor could tip them either way.
    missed = missed[~missed.why.str.contains("edge of rounding")]
    assert missed.part.value_counts().to_dict() == {
        "Figure 1": 5,
        "Table 4, model 3a": 10,
        "Table 4, model 3b": 5,
        "Table 4, model 3d": 7,
        "Table 4, model 4": 1,
        "Addendum": 3,
    }
    local = table[(table.part == "Table 4, model 3a") & (table.quantity == "L²")].iloc[0]
    assert (float(local.computed), float(local.best)) == approx((4.8725, 4.8188), abs=5e-4)
    after = table[table.quantity.str.endswith("after weighting")].computed.astype(float)
    assert after.to_numpy() == approx([0.804, 0.830, 0.781, 0.376, 0.044, 0.263], abs=6e-4)


def test_a_new_mismatch_is_given_no_reason(monkeypatch):
    printed = deepcopy(reproduction.printed_values())
    table_4 = printed["table_4"]
    table_4["models"] = ["3a", "3b", "3c"]
    table_4["estimates"] = {"prevalence": [[0.5, 0.05], [0.72, 0.4], [0.2, 0.03]]}
    table_4["fit"]["aic_ent"][1] = 3.0
    printed["agreement"]["kalven-zeisel"][-1] = 0.001
    monkeypatch.setattr(reproduction, "printed_values", lambda: printed)
    found = simjury.reproduce()
    unexplained = found.table[found.table.why.str.startswith("Unexplained")]
    assert set(zip(unexplained.part, unexplained.quantity, strict=True)) == {
        ("Sections II and III", "kalven-zeisel: jackknife s.e. is below"),
        ("Table 4, model 3a", "prevalence"),
        ("Table 4, model 3b", "s.e. of prevalence"),
        ("Table 4, model 3b", "aic_ent"),
        ("Table 4, model 3c", "prevalence"),
    }
    assert "Unexplained differences: 5" in str(found)


def test_a_known_reason_does_not_cover_another_value():
    assert "misprint" in errata.explain("Table 4, model 3d", "aic_ent", 2.6449)
    assert errata.explain("Table 4, model 3d", "aic_ent", 2.7) == errata.UNEXPLAINED
