import itertools

import numpy as np
import pytest
from helpers import FIVE, draws, panel, raters, world
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx

from simjury import InputError, make_generator, truth
from simjury.core.dependence import odds_ratio
from simjury.core.errors import Impossible


def possible(kind, **options):
    try:
        return world(kind, n=100, **options)
    except Impossible:
        assume(False)


shapes = st.fixed_dictionaries({
    "jury_accuracy": st.floats(0.15, 0.95),
    "delta": st.floats(-0.1, 0.1),
    "jury_error_gap": st.floats(-0.1, 0.1),
    "judge_error_gap": st.floats(-0.1, 0.1),
    "difficulty_share": st.floats(0, 1),
    "evidence": st.booleans(),
    "hard_case_evidence": st.floats(-1, 1),
})  # fmt: skip
mixes = st.one_of(
    st.fixed_dictionaries({"prevalence": st.floats(0.01, 0.99)}),
    st.fixed_dictionaries(
        {
            "groups": st.just({"a": 0.2, "b": 0.5, "c": 0.9}),
            "group_error_ratio": st.floats(0.7, 1.5),
        }
    ),
)


@given(shapes, mixes, st.floats(-0.05, 0.15))
def test_a_trial_meets_the_request_and_the_papers_identity(shape, mix, gamma):
    made = possible("trial", gamma=gamma, **shape, **mix)
    found, facts, jury, delta = (
        truth(made.joint),
        made.dependence(),
        shape["jury_accuracy"],
        shape["delta"],
    )
    assert made.joint.probabilities.min() >= 0
    names = "accuracy[jury]", "delta", "gamma", "error_gap[jury]", "error_gap[judge]"
    wanted = jury, delta, gamma, shape["jury_error_gap"], shape["judge_error_gap"]
    assert [found[name] for name in names] == approx(wanted, abs=1e-9)
    assert found["agreement"] == approx(
        2 * jury**2 + 2 * (delta - 1) * jury + 1 + gamma - delta, abs=1e-9
    )
    assert facts["omega"] + 2 * facts["sigma_ab"] == approx(gamma, abs=1e-9)


@given(shapes, mixes, st.floats(0.02, 50))
def test_a_trial_meets_an_odds_ratio(shape, mix, ratio):
    assert possible("trial", odds_ratio=ratio, **shape, **mix).dependence()["odds_ratio"] == approx(
        ratio, rel=1e-9
    )


def test_the_split_of_gamma():
    facts = world(
        "trial", n=9, prevalence=0.7, jury_accuracy=0.8, gamma=0.08, difficulty_share=0.25
    ).dependence()
    assert (facts["omega"], facts["sigma_ab"]) == approx((0.06, 0.01), abs=1e-12)


def test_gamma_zero_is_not_independence():
    found = truth(
        world(
            "trial", n=9, prevalence=0.7, jury_accuracy=0.8, jury_error_gap=0.1, judge_error_gap=0.3
        ).joint
    )
    assert found["gamma"] == approx(2 * 0.7 * 0.3 * 0.1 * 0.3, abs=1e-12)


@pytest.mark.parametrize("gamma", [-0.08, 0.32])
def test_the_edges_of_the_feasible_range_are_feasible(gamma):
    assert truth(world("trial", n=9, prevalence=0.5, jury_accuracy=0.8, gamma=gamma).joint)[
        "gamma"
    ] == approx(gamma, abs=1e-9)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"gamma": 0.4}, "-0.08 to 0.32"),
        ({"delta": 0.3}, "-0.8 to 0.2"),
        ({"jury_error_gap": 0.5}, "-0.4 to 0.4"),
    ],
)
def test_an_impossible_request_gives_the_feasible_range(request_, message):
    with pytest.raises(Impossible, match=message):
        world("trial", n=9, prevalence=0.5, jury_accuracy=0.8, **request_)


def test_error_rates_differ_by_group():
    table = world(
        "trial", n=9, groups={"a": 0.3, "b": 0.8}, jury_accuracy=0.85, group_error_ratio=2
    ).joint.probabilities
    first, last = table[0, :, 1].sum(axis=0) / table[0].sum(axis=(0, 1))
    assert last / first == approx(2)


@given(
    st.lists(st.tuples(st.floats(0.3, 0.99), st.floats(0.3, 0.99)), min_size=2, max_size=5),
    st.floats(0.7, 20),
)
def test_a_panel_keeps_its_rates_under_dependence(rates, ratio):
    joint = world("panel", n=9, prevalence=0.3, raters=raters(rates), odds_ratio=ratio).joint
    found = truth(joint)
    assert [(found[f"sensitivity[{k}]"], found[f"specificity[{k}]"]) for k in raters(rates)] == [
        approx(pair, abs=1e-9) for pair in rates
    ]
    for pair in itertools.combinations(joint.layout.raters, 2):
        assert odds_ratio(joint, *pair) == approx(ratio, rel=1e-6)


def test_contradictory_odds_ratios_are_impossible():
    with pytest.raises(Impossible):
        panel([(0.5, 0.5)] * 3, pairs={"a:b": 100, "b:c": 100, "a:c": 0.01})


def test_a_random_effect_keeps_the_rates_and_adds_dependence():
    made = world("random-effects", n=9, prevalence=0.3, raters=raters(FIVE), loading=1.5)
    assert truth(made.joint)["sensitivity[c]"] == approx(0.8, abs=1e-8)
    assert made.dependence()["odds_ratio"] > 5


@given(st.floats(-0.2, 0.15), st.floats(0.5, 20))
def test_a_fitted_world_can_be_adjusted(delta, ratio):
    made = world("fitted", data="ncsc", n=271, delta=delta, odds_ratio=ratio)
    assert made.joint.probabilities.sum() == approx(1)
    assert (made.dependence()["delta"], made.dependence()["odds_ratio"]) == approx(
        (delta, ratio), abs=1e-8
    )
    assert truth(made.joint)["type_i_error[jury]"] == approx(0.2541, abs=1e-4)


def test_case_rows():
    cases = world(
        "trial",
        n=20000,
        prevalence=0.7,
        jury_accuracy=0.8,
        hung=0.1,
        difficulty_share=1,
        verified=0.2,
        clusters=40,
    ).cases()
    assert list(cases) == ["U", "judge", "jury", "truth", "cluster"]
    assert (cases.U.mean(), cases.jury.isna().mean(), cases.truth.notna().mean()) == approx(
        (0.7, 0.1, 0.2), abs=0.012
    )
    assert (cases.cluster.value_counts() == 500).all()
    decided = cases.dropna(subset="jury")
    assert (decided.jury.astype(int) == decided.U).mean() > 0.815  # the hard cases hung


def test_clusters_inflate_variance_as_theory_says():
    tables = draws(panel(FIVE[:2], n=400, clusters=20, cluster_correlation=0.1), 3000).values
    chance = tables[:, 0].mean() / 400
    assert tables[:, 0].var() / (400 * chance * (1 - chance)) == approx(1 + 19 * 0.1, rel=0.08)


def test_faults_are_given_together_with_suggestions():
    with pytest.raises(InputError) as caught:
        make_generator("trial", n=0, prevalance=0.5)
    assert all(
        part in str(caught.value)
        for part in ("n = 0", "did you mean 'prevalence'", "jury_accuracy is required")
    )


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit"):
        panel(FIVE * 3, missing=0.1, n=10**8)
    assert np.isclose(panel(FIVE * 2, missing=0.1).observed[1].sum(), 1)
