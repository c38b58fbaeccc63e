"""Where no value is identified, the range is a result: stored, scored and shown."""

import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import TRIAL, draws, run, score, world
from pytest import approx

import simjury
from simjury import plots
from simjury.api import Estimates, Estimator
from simjury.scoring.measures import Chunk, range_measures, tally

NAN = np.nan
RANGED = {"kind": "latent-class", "interval": "none", "starts": 4}
CONFIG = {
    "replications": 12,
    "estimands": ["accuracy[jury]", "agreement"],
    "generator": TRIAL | {"odds_ratio": [1, 30]},
    "estimators": {"bound": "closed-form", "ranged": RANGED},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return simjury.run(CONFIG, tmp_path_factory.mktemp("ranges"), jobs=1, report=False)


def with_range(names, low, high):
    result = Estimates.empty(names, 1)
    result.ranges = np.array([[low], [high]], float)
    return result


def test_ranges_follow_their_tables_and_estimands_through_a_join():
    failed = with_range(["a"], [0.5], [0.6])
    failed.fail(np.array([True]), "no")
    parts = [Estimates.empty(["a"], 1), with_range(["b", "a"], [0.1, 0.3], [0.2, 0.4]), failed]
    low, high = Estimates.joined(parts).ranges_on(["b", "c", "a"])
    np.testing.assert_equal(low, [[NAN] * 3, [0.1, NAN, 0.3], [NAN] * 3])
    np.testing.assert_equal(high[1], [0.2, NAN, 0.4])
    assert Estimates.joined(parts[:1] * 2).ranges is None


def test_a_chosen_model_keeps_its_range():
    tables = draws(world(**TRIAL), 2)
    names = ["accuracy[jury]"]
    models = ["U*judge + U*jury", "U*judge + U*jury + judge*jury"]
    chosen = simjury.make_estimator("model-choice", models=models, interval="none")
    alone = simjury.make_estimator("loglinear", model=models[0], interval="none")
    assert chosen.estimate(tables, names).ranges == approx(alone.estimate(tables, names).ranges)


def test_the_measures_of_ranges_by_hand():
    ranges = np.array([[[0.2, 0.6, NAN, 0.5]], [[0.6, 0.8, NAN, 0.8]]])
    chunk = Chunk(np.full((4, 1, 4), NAN), run=4, failed=0, ranges=ranges)
    found = range_measures(tally(lambda: [chunk], np.array([0.5])))
    assert np.ravel(found["range_width"]) == approx([0.3, 0.1 / np.sqrt(3), 3])
    assert np.ravel(found["range_coverage"]) == approx([2 / 3, np.sqrt(2 / 27), 3])
    assert found["range_low_bias"].value == approx(-0.2 / 3)
    assert found["range_high_bias"].value == approx(0.7 / 3)


def test_ranges_are_stored_scored_and_replayed(results):
    own = results.data.sel(estimator="ranged", estimand="accuracy[jury]", odds_ratio=30)
    assert own.estimate.isnull().all()
    holds = (own.range_low <= own.truth) & (own.truth <= own.range_high)
    rows = pd.read_csv(results.folder / "summary.csv").query("odds_ratio == 30")
    rows = rows[rows.measure.isin(["range_width", "range_coverage"])]
    assert set(rows.estimator + " " + rows.estimand) == {"ranged accuracy[jury]"}
    width = own.range_high - own.range_low
    assert rows.value.tolist() == approx([width.values.mean(), holds.values.mean()])
    assert rows.n_used.tolist() == [12, 12] and rows.mcse.iloc[0] > 0
    again = simjury.replay(CONFIG, "ranged", 11, odds_ratio=30).estimates.loc["accuracy[jury]"]
    assert (again.range_low, again.range_high) == (own.range_low[11], own.range_high[11])


def test_identification_is_measured_with_endless_data(results):
    def found(measure):
        return score(results, measure, estimator="ranged")

    # The jury is at best never wrong, and at worst wrong whenever the two disagree.
    agreement = results.data.truth.sel(estimand="agreement").values
    assert found("endless_range_low_bias") == approx(agreement - 0.85, abs=1e-3)
    assert found("endless_range_high_bias") == approx([0.15, 0.15], abs=1e-3)
    assert found("endless_range_width") == approx(1 - agreement, abs=1e-3)
    assert found("endless_range_coverage").tolist() == [1, 0]
    # Dependence is no part of identification.
    assert found("identification_range_width") == approx([1 - agreement[0]] * 2, abs=1e-3)
    assert found("identification_range_coverage").tolist() == [1, 1]


def test_a_plugins_ranges_come_back_from_its_process():
    class Sometimes(Estimator):
        def point(self, counts, names):
            result = Estimates.empty(names, len(counts))
            is_odd = counts.values[:, :1] % 2 == 1
            result.estimate[:] = np.where(is_odd, NAN, 0.5)
            if is_odd.any():
                result.ranges = np.where(is_odd, [[[0.6]], [[0.8]]], NAN)
            return result

    found = run(TRIAL, {"it": {"kind": Sometimes, "interval": "none"}}, estimands="prevalence")
    assert (found.data.range_low.isnull() == found.data.estimate.notnull()).all()
    assert score(found, "range_width", "prevalence") == approx(0.2)
    assert 0 < score(found, "range_coverage", "prevalence", "n_used") < 40


def test_results_without_ranges_spend_no_room_on_them():
    found = run(TRIAL, {"closed-form": {}})
    assert not [name for name in found.data.measure.values if "range" in name]
    with h5py.File(Path("out/results.nc")) as file:
        assert file["range_low"].id.get_storage_size() == 0 < file["lower"].id.get_storage_size()


def test_findings_and_tables_show_ranges(results):
    text = " ".join(str(results).split())
    assert "ranged: the samples did not identify it. It gives a range instead" in text
    assert "misses the truth in 1 of 2 scenarios" in text
    assert re.search(r"30 ranged \+0.0. to \+0.15 -0.1. to \+0.15 100.0%", text)
    assert re.search(r"30 ranged 100.0% 0.\d+ 0.\d+ 0.0% 0.103 no 0.255 yes", text)


@pytest.mark.parametrize(("figure", "axis"), [("bias", 1), ("lollipop", 0), ("decomposition", 0)])
def test_figures_draw_ranges(results, figure, axis):
    drawn = getattr(plots, figure)(results, estimator="ranged").axes[0].collections[-1]
    ends = np.array(drawn.get_segments())[..., axis]
    assert ends == approx(score(results, ["range_low_bias", "range_high_bias"], estimator="ranged"))
