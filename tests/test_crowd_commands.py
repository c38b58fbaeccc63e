"""What the commands take and say, for classes, scales and crowds."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import simjury
from simjury.core.names import names_in
from simjury.display.rater_figures import roc_curves


@cache
def rated(raters=4, labels=3, classes=3):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=200)
    right = truth[:, None] * (labels - 1) // (classes - 1)
    guesses = random.integers(labels, size=(200, raters))
    ratings = np.where(random.random(guesses.shape) < 0.7, right, guesses)
    return pd.DataFrame(ratings).add_prefix("r"), truth


@pytest.mark.parametrize(
    "names", [["confusion[a,0,1]", "b"], ["share[x [y, z], w]", "a[b]"], ["[0-1)", "(1-2)", ""]]
)
def test_commas_in_brackets_part_no_names(names):
    assert names_in(", ".join(names)) == names


def test_negative_labels_and_bracketed_estimands(cli):
    (rated()[0] - 1).to_csv("signs.csv", index=False)
    wanted = ["--estimands", "confusion[r1,-1,0],accuracy[r2]", "--estimator", "majority-vote"]
    status, out, _ = cli("estimate", "signs.csv", "--labels", "-1,0,1", *wanted, "--json")
    assert status == 0
    assert set(json.loads(out)["estimates"]) == {"confusion[r1,-1,0]", "accuracy[r2]"}


def test_each_estimator_compared_gives_what_it_can():
    frame, difference = rated(raters=13)[0], "accuracy[r0] - accuracy[r1]"
    both = {"estimator": "dawid-skene,majority-vote", "labels": "all"}
    found = simjury.estimate(frame, estimands=f"mean_accuracy,{difference}", **both)
    assert list(found.estimates.loc["dawid-skene"].index) == ["mean_accuracy", difference]
    assert "have no standard errors" in str(found)
    with pytest.raises(simjury.InputError, match="majority-vote gives none"):
        simjury.estimate(frame, estimands=difference, **both)


def test_gold_questions_show_the_model_and_what_to_do(cli):
    frame, truth = rated(raters=40)
    case = np.arange(200)[:, None]
    is_gold = case < 20
    frame = frame.where(is_gold | ((case + np.arange(40)) % 13 == 0))
    frame.assign(gold=np.where(is_gold[:, 0], truth, np.nan)).to_csv("gold.csv", index=False)
    options = "--labels all --truth gold --estimands mean_accuracy --cases cases.csv"
    _, out, err = cli("estimate", "gold.csv", *options.split())
    assert "its interval" in out
    assert "--estimator dawid-skene" in " ".join(out.split())
    assert "180 of the 200 cases get no label" in err


@pytest.mark.parametrize("estimator", ["dawid-skene", "verified"])
def test_a_scales_limits_are_in_order_whichever_are_asked_for(estimator):
    frame, truth = rated(raters=9, labels=5, classes=2)
    frame = frame.assign(gold=np.where(np.arange(200) % 5, np.nan, truth))
    options = {"scale": "0,1,2,3,4", "truth": "gold"}
    found = simjury.estimate(frame, estimator, **options)
    limits = found.estimates[["lower", "upper"]]
    for rate, sign in ("sensitivity", -1), ("specificity", 1):
        by_cut = limits[limits.index.str.startswith(rate)].to_numpy().reshape(9, 4, 2)
        assert (sign * np.diff(by_cut, axis=1) >= 0).all()
    alone = simjury.estimate(frame, estimator, estimands="sensitivity[r0>=1]", **options)
    assert alone.estimates.lower.item() == pytest.approx(limits.lower["sensitivity[r0>=1]"])
    if estimator == "verified":
        assert "8 of 9 raters" in roc_curves(found.own_record).axes[0].get_title()
