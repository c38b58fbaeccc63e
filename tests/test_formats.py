"""Results in every stored format open whole. No folder in `stored/` is ever regenerated."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from helpers import TRIAL, numbers, run

import simjury
from simjury import InputError
from simjury.store.folders import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"

pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request):
    """The original of a folder that has been copied to `old`."""
    original = STORED / f"format-{request.param}"
    shutil.copytree(original, "old")
    return original


def assert_same_summary(results, folder):
    recorded = pd.read_csv(folder / "summary.csv")
    pd.testing.assert_frame_equal(results.summary, recorded, check_dtype=False, rtol=1e-5)


def test_finished_results_open_and_are_left_as_they_were(stored):
    results = simjury.report("old")
    assert_same_summary(results, stored)
    assert (results.totals.run == results.totals.planned).all() and len(results.skipped) == 1
    assert Path("old/results.nc").read_bytes() == (stored / "results.nc").read_bytes()


def test_blocks_alone_give_the_same_results(stored):
    Path("old/results.nc").unlink()
    assert_same_summary(simjury.report("old"), stored)
    before = numbers(stored)
    xr.testing.assert_allclose(numbers("old")[list(before)], before)


def test_an_unfinished_run_is_summarised_as_far_as_it_got(stored):
    Path("old/results.nc").unlink()
    max(Path("old/blocks").iterdir()).unlink()
    for _ in range(2):
        results = simjury.report("old")
        assert "This run is unfinished" in str(results) and results.earlier == []
    done = numbers("old").estimate
    assert done.notnull().any()
    xr.testing.assert_equal(done, numbers(stored).estimate.where(done.notnull()))


def test_the_experiment_attribute_keeps_the_keys_of_format_1():
    def about(folder):
        return json.loads(xr.load_dataset(Path(folder, "results.nc")).attrs["experiment"])

    run(TRIAL, {"closed-form": {}})
    old, new = about(STORED / "format-1"), about("out")
    assert old.keys() - {"format_version"} <= new.keys()
    for part in "totals", "estimators":
        assert old[part]["closed-form"].keys() == new[part]["closed-form"].keys()


def test_a_manifest_that_lacks_a_part_is_called_damaged(stored):
    manifest = Path("old/manifest.json")
    manifest.write_text(manifest.read_text().replace('"seed"', '"sead"'))
    Path("old/results.nc").unlink()
    with pytest.raises(InputError, match="is damaged"):
        simjury.report("old")
