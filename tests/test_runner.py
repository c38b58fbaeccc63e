import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import FIVE, GROUPED, TRIAL, numbers, raters, run, score
from pytest import approx

import simjury
from simjury import InputError

GRID = GROUPED | {"delta": [0.0, 0.05], "odds_ratio": [1, 4]}
BOTH = {"bound": "closed-form", "hw": {"kind": "hui-walter", "starts": 4}}
BOUND = {"bound": "closed-form"}

pytestmark = pytest.mark.usefixtures("without_figures")


def test_the_files():
    results = run(GRID, BOTH, seed=5)
    data = xr.open_dataset("out/results.nc")
    assert data.estimate.dims == ("delta", "odds_ratio", "estimator", "estimand", "replicate")
    assert (data.attrs["format_version"], data.attrs["seed"]) == (2, 5)
    assert json.loads(data.attrs["config"])["generator"] == GRID
    assert json.loads(data.attrs["versions"])["numpy"] == np.__version__
    assert (data.status == 0).all() and data.status.dtype == np.uint8
    assert data.true_odds_ratio.values == approx(np.array([[1, 4]] * 2))
    summary = pd.read_csv("out/summary.csv")
    assert list(summary) == [
        "delta",
        "odds_ratio",
        "estimator",
        "estimand",
        "measure",
        "value",
        "mcse",
        "n_used",
    ]
    pd.testing.assert_frame_equal(summary, results.summary, check_dtype=False, rtol=1e-5)
    errors = (data.estimate - data.truth).sel(estimand="accuracy[jury]")
    assert score(results, "bias") == approx(errors.mean("replicate").values)
    # Both estimate agreement by its sample value, so they saw the same draws.
    bound, model = data.estimate.sel(estimand="agreement").transpose("estimator", ...)
    assert np.median(np.abs(bound - model)) < 1e-6


def test_results_do_not_depend_on_any_order():
    run(GRID, BOTH, "first")
    run(
        dict(reversed((GRID | {"delta": [0.05, 0], "odds_ratio": [4.0, 1]}).items())),
        dict(reversed(BOTH.items())),
        "second",
    )
    first, second = numbers("first"), numbers("second")
    xr.testing.assert_equal(first, second.reindex_like(first).transpose(*first.value.dims[:2], ...))


def test_only_new_work_is_done_and_earlier_numbers_stay():
    assert run(GRID, BOUND).computed == 4 * 40
    before = numbers("out").estimate
    assert run(GRID, BOUND).computed == 0
    assert run(GRID, BOUND, replications=5000).computed == 4 * 4960
    assert run(GRID | {"delta": [0.02, 0.0, 0.05]}, BOUND, replications=5000).computed == 2 * 5000
    xr.testing.assert_equal(
        numbers("out").estimate.sel(delta=[0, 0.05]).isel(replicate=slice(40)), before
    )
    assert run(GRID, BOUND, "other").computed + run(GRID, BOTH, "other").computed == 2 * 4 * 40
    assert (
        run(GRID, BOTH | {"bound": {"kind": "closed-form", "delta": 0.05}}, "other").computed
        == 4 * 40
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"seed": 2}, "another seed"),
        ({"generator": TRIAL}, "scenarios"),
        ({"estimators": BOUND}, "'hw'"),
        ({"replications": 5}, "more replications"),
    ],
)
def test_another_experiments_results_are_never_overwritten(change, reason):
    config = {"generator": GROUPED, "estimators": BOTH, "replications": 10}
    first = simjury.run(config, report=False)
    stored = (first.folder / "results.nc").read_bytes()
    with pytest.raises(InputError, match=reason):
        simjury.run(
            config
            | change
            | {"estimators": change.get("estimators", BOUND if "generator" in change else BOTH)},
            first.folder,
        )
    assert simjury.run(config | {"seed": 3}, report=False).folder == Path("results/experiment-2")
    assert (first.folder / "results.nc").read_bytes() == stored


def test_a_folder_with_other_files_of_the_same_names_is_refused():
    Path("summary.csv").write_text("mine")
    with pytest.raises(InputError, match="already holds summary"):
        run(TRIAL, BOUND, ".")


def test_all_faults_at_once_before_any_work():
    with pytest.raises(InputError) as caught:
        run(
            TRIAL | {"detla": 0.1, "n": [10, -1]},
            {"a": "closed-from", "b": {"kind": "loglinear", "interval": "profle"}},
            replicatons=5,
            seed="x",
        )
    for part in "'replications'", "'delta'", "n = -1", "'closed-form'", "'profile'", "seed = 'x'":
        assert part in str(caught.value)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("generator", "estimators", "config", "message"),
    [
        (TRIAL, {"hui-walter": {}}, {}, "needs two or more groups"),
        (TRIAL, BOUND, {"estimands": ["acuracy"]}, "did you mean 'accuracy'"),
        (TRIAL | {"gamma": [0.4, 0.5]}, BOUND, {}, "no scenario is possible.*feasible range"),
        (TRIAL | {"gamma": 0.1, "odds_ratio": 2}, BOUND, {}, "not both"),
        (TRIAL | {"delta": [0, 0.0]}, BOUND, {}, "none twice"),
        (
            TRIAL | {"n": list(range(1, 1001)), "delta": list(range(1000))},
            BOUND,
            {},
            "limit is 100,000",
        ),
        (TRIAL | {"n": list(range(1, 1001))}, BOUND, {"replications": 10**9}, "GB free"),
        (TRIAL, BOUND, {"replications": [10]}, "whole number"),
        (TRIAL, {}, {}, "estimators"),
        ({}, BOUND, {}, "kind is required"),
    ],
)
def test_refusals(generator, estimators, config, message):
    with pytest.raises(InputError, match=message):
        run(generator, estimators, **config)


def test_impossible_points_are_skipped_and_reported():
    results = run(TRIAL | {"gamma": [0.0, 0.4]}, BOUND)
    assert results.skipped == [
        ({"gamma": 0.4}, "gamma = 0.4 is impossible here; the feasible range is -0.045 to 0.255")
    ]
    assert results.data.status.max(["estimator", "replicate"]).values.tolist() == [0, 3]
    assert "Skipped gamma = 0.4" in str(results)


def test_a_damaged_block_is_recomputed():
    run(GRID, BOUND)
    before, (flipped, cut, *_) = numbers("out"), sorted(Path("out/blocks").iterdir())
    flipped.write_bytes(flipped.read_bytes()[:-9] + b"\xff" + flipped.read_bytes()[-8:])
    cut.write_bytes(b"")
    assert 0 < run(GRID, BOUND).computed <= 80
    xr.testing.assert_equal(numbers("out"), before)


def test_results_open_without_their_blocks_and_newer_formats_are_refused():
    run(GRID, BOUND)
    shutil.rmtree("out/blocks")
    assert len(simjury.report("out", ["svg"]).summary)
    manifest = Path("out/manifest.json")
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(InputError, match="upgrade"):
        run(GRID, BOUND)


def test_running_to_a_precision():
    rule = {"target_mcse": 0.0005, "least": 50, "most": 4000}
    results = run(TRIAL | {"n": [20, 500, 10**6]}, BOUND, replications=rule, estimands="accuracy")
    few, enough, many = results.data.replications.values
    assert (few, many) == (4000, 50) and 500 < enough < 1200
    assert score(results, "bias", part="mcse")[1] <= 0.0005
    assert score(results, "bias", part="n_used").tolist() == [few, enough, many]
    assert (
        run(
            TRIAL | {"n": [20, 500, 10**6]}, BOUND, replications=rule, estimands="accuracy"
        ).computed
        == 0
    )


def test_listed_and_sampled_scenarios():
    listed = [
        {"name": "three", "raters": raters(FIVE[:3])},
        {"raters": raters(FIVE), "n": [100, 200]},
    ]
    results = run(
        {"kind": "panel", "n": 50, "prevalence": 0.3}, {"majority-vote": {}}, scenarios=listed
    )
    assert results.data.scenario.values.tolist() == ["three", "n = 100", "n = 200"]
    assert results.data.n.values.tolist() == [50, 100, 200]
    ranged = TRIAL | {"n": {"log_uniform": [100, 1000]}, "delta": {"uniform": [0, 0.1]}}
    few, more = (run(ranged, BOUND, "sampled", samples=k).data.load() for k in (3, 6))
    assert more.delta.values[:3].tolist() == few.delta.values.tolist()
    assert more.true_delta.values == approx(more.delta.values)
    assert len(set(more.n.values)) == 6 and more.n.dtype.kind == "i"


def test_nested_options_can_be_factors():
    generator = {
        "kind": "panel",
        "n": 99,
        "prevalence": 0.3,
        "raters": raters([([0.7, 0.9], 0.9), *FIVE[1:3]]),
    }
    results = run(generator, {"majority-vote": {}})
    assert results.data.truth.sel(estimand="sensitivity[a]").to_series().to_dict() == approx(
        {0.7: 0.7, 0.9: 0.9}
    )


def test_replay():
    config = {"generator": GRID, "estimators": BOTH, "replications": 12}
    stored = simjury.run(config, report=False).data.sel(
        delta=0.05, odds_ratio=4, estimator="hw", replicate=11
    )
    again = simjury.replay(config, "hw", 11, delta=0.05, odds_ratio=4)
    assert again.table["count"].sum() == 400
    assert again.estimates.upper.tolist() == stored.upper.values.tolist()


def test_a_dry_run_writes_nothing():
    planned = simjury.run(
        {"generator": GRID, "estimators": BOTH, "replications": 5000}, dry_run=True
    )
    assert planned.needs.replications == 40000 and planned.needs.seconds > 0
    assert "4 of 4 scenarios" in str(planned)
    assert not list(Path().iterdir())


def test_worlds_fitted_to_different_data_are_different_experiments():
    run({"kind": "fitted", "data": "ncsc", "n": 99}, BOUND)
    with pytest.raises(InputError, match="scenarios that this config lacks"):
        run({"kind": "fitted", "data": "ncsc-all", "n": 99}, BOUND)


def test_a_report_keeps_finished_results_whose_blocks_were_partly_deleted():
    run(GRID, BOUND)
    before = numbers("out")
    next(Path("out/blocks").iterdir()).unlink()
    simjury.report("out", ["png"])
    xr.testing.assert_equal(numbers("out"), before)
