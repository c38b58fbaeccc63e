"""What `estimate` does with groups, and what it sets side by side."""

import ast
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FIVE, panel, world
from pytest import approx

import simjury
from simjury import make_estimator
from simjury.estimation.records import RELATIVE_FIT
from simjury.plugins.discovery import registered

QUICKLY = {"interval": "none", "estimands": ["prevalence"]}
PREVALENCES = {"north": 0.4, "south": 0.8}
ROLES = {
    "raters": "judge,jury",
    "evidence": "judge_evidence,jury_evidence",
    "group": "site",
}


@pytest.fixture(scope="module")
def trials():
    """The expected table of model 3b's world, at two sites that differ only in prevalence."""
    joint = world("fitted", data="ncsc", smoothing=0.05, n=1).joint
    negative, positive = (part / part.sum() for part in joint.probabilities)
    cells = pd.MultiIndex.from_product(map(range, negative.shape), names=joint.layout.names)
    sites = [
        cells.to_frame(index=False).assign(
            site=site, count=np.rint(1e5 * (share * positive + (1 - share) * negative)).ravel()
        )
        for site, share in PREVALENCES.items()
    ]
    return pd.concat(sites, ignore_index=True)


@pytest.fixture(scope="module")
def grouped():
    return panel(FIVE[:3], prevalence=None, groups=PREVALENCES, n=2000).cases()


def by_site(found):
    return {site: found.estimates.estimate[f"prevalence[{site}]"] for site in PREVALENCES}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "3a"},
        {"estimator": "stabilised"},
        {"estimator": "model-choice", "models": "3b,3d"},
        {"model": "UA UB UC UD AC BD CD", "groups": True},
    ],
    ids=str,
)
def test_the_presets_let_prevalence_differ_by_group(trials, options):
    found = simjury.estimate(trials, **ROLES, **QUICKLY, **options)
    assert by_site(found) == approx(PREVALENCES, abs=0.03 if "3a" in options.values() else 0.002)
    record = found.to_dict()
    assert record["options"]["groups"] is True
    assert "differs by site" in record["assumes"]


def test_model_4_keeps_its_second_latent_variable_beside_a_group(trials):
    found = simjury.estimate(trials, model=4, **ROLES, **QUICKLY)
    assert "jury_evidence*V" in found.to_dict()["assumes"]
    assert "U*site" in found.to_dict()["assumes"]
    assert "prevalence[north]" in found.estimates.index


def test_an_experiment_uses_groups_only_when_told_to(trials):
    layout = simjury.read(trials, **ROLES).counts.layout
    assert "site" not in make_estimator("loglinear").sees(layout).names
    assert "site" in make_estimator("loglinear", groups=True).sees(layout).names


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "closed-form"},
        {"estimator": "latent-class"},
        {"model": "UA UB UC UD"},
        {"model": "3b", "groups": False},
    ],
    ids=str,
)
def test_an_unused_group_is_named_with_what_would_use_it(trials, options):
    found = simjury.estimate(trials, interval="none", **ROLES, **options)
    opening = " ".join(found.to_dict()["reading"])
    assert "To let prevalence differ by site, use a preset such as model 3b" in opening


def test_a_plan_is_for_the_model_with_groups(trials):
    options = {"rmse": 0.05, "replications": 50, "verify": 0, "starts": 1, "jobs": 1}
    found = simjury.plan(trials, estimand="prevalence[north]", **ROLES, **options)
    assert found.to_dict()["truth"] == approx(PREVALENCES["north"], abs=0.002)


@pytest.mark.parametrize(
    "options",
    [{"classes": 2}, {"priors": {"sensitivity": (8, 2)}, "draws": 500}, {"truth": "known"}],
    ids=str,
)
def test_other_options_keep_the_group(grouped, options):
    cases = grouped.assign(known=grouped.U.where(grouped.index < 100))
    found = simjury.estimate(cases, raters="a,b,c", group="group", **QUICKLY, **options)
    assert by_site(found) == approx(PREVALENCES, abs=0.06)


def shown_fit(compared):
    """For each model, the relative fit statistics that `--json` gives."""
    return {
        label: [key for key in RELATIVE_FIT if model["fit"][key] is not None]
        for label, model in compared.to_dict()["models"].items()
    }


def test_likelihoods_of_different_variables_are_not_set_side_by_side(grouped):
    compared = simjury.estimate(grouped, "latent-class,hui-walter", **QUICKLY)
    assert shown_fit(compared) == {"latent-class": [], "hui-walter": []}
    record = compared.to_dict()
    assert record["models"]["hui-walter"]["loglik"] is None
    assert record["models"]["hui-walter"]["fit"]["df"] == 6
    assert "only some of the models use group" in record["notes"][0]
    text = " ".join(repr(compared).split())
    assert "log-lik." not in text and "L² d.f. p" in text and record["notes"][0] in text


def test_models_of_the_same_data_keep_their_likelihoods(grouped):
    formulas = ["Ua Ub Uc", "Ua Ub Uc group", "Ua Ub Uc U*group"]
    compared = simjury.estimate(grouped, model=formulas, **QUICKLY)
    assert list(map(len, shown_fit(compared).values())) == [0, 7, 7]
    assert simjury.estimate(grouped, model=formulas[1:], **QUICKLY).to_dict()["notes"] == []


def test_likelihoods_of_different_cases_are_not_set_side_by_side():
    estimators = [make_estimator("loglinear", complete_cases=flag) for flag in (False, True)]
    compared = simjury.estimate("ncsc-all", estimators, **QUICKLY)
    assert shown_fit(compared) == {"LogLinear": [], "LogLinear (2)": []}
    assert "different cases" in compared.to_dict()["notes"][0]


def test_the_closed_form_gives_its_own_bound_table_and_note(grouped):
    found = simjury.estimate(grouped, "closed-form", raters="a,b", truth="U")
    record = found.to_dict()
    assert record["upper_bound"] and "does not use the cases of known truth" in found.notes[0]
    assumed = {"delta": 0.1, "gamma": 0.02}
    again = simjury.estimate(grouped, "closed-form", raters="a,b", **assumed)
    assert assumed | {"accuracy": again.estimates.estimate.iloc[0]} in record["sensitivity"]


@pytest.mark.parametrize("kind", list(registered("estimators")))
def test_a_listing_shows_only_the_summary_of_an_estimator(kind):
    summary, _, details = registered("estimators")[kind].load().__doc__.partition("\n\n")
    assert simjury.list(kind).entries["estimators"][kind].description == summary
    assert "source" in details.lower()


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(simjury.__file__).read_text(encoding="utf-8"))
    (for_checkers, _) = (node for node in tree.body if isinstance(node, ast.If))
    imported = {node.name for node in ast.walk(for_checkers) if isinstance(node, ast.alias)}
    assert imported - {"list_available"} == set(simjury.__all__) == set(dir(simjury)) - {"list"}
