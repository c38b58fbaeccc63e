"""simjury beside its peers, in CPU time on one core.

simjury is timed as a whole `simjury run` process: start-up, draws, storage, summary and report. A
peer is timed on its fits alone. POLCA_RSCRIPT, SIMDESIGN_RSCRIPT and JAGS_RSCRIPT name the Rscript
for each R peer; one that is not installed is left out, with a message.
"""

import os
import subprocess
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy_fits
import xarray as xr
from timing import panel, run

import simjury
from simjury.core.tables import all_cells

NINE = ["prevalence", "accuracy", "type_i_error", "type_ii_error", "false_discovery_rate"]
RESAMPLES = {"kind": "fitted", "data": "ncsc", "model": "UABCD", "n": 271}


def timed(function, items):
    began = time.process_time()
    results = np.array([function(item) for item in items])
    return len(items) / (time.process_time() - began), results


def r_peer(name):
    script = Path(__file__).with_name(f"{name.lower()}.R")
    try:
        rscript = os.environ.get(f"{name.upper()}_RSCRIPT", "Rscript")
        done = subprocess.run([rscript, script], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"{name} left out: {getattr(error, 'stderr', error)}".strip())
        return None
    return np.array(done.stdout.split(), float)


def rate(generator, estimator, replications, **config):
    config |= {
        "replications": replications,
        "generator": generator,
        "estimators": {"it": estimator},
    }
    return replications / run(config).cpu


def line(ours, peer, theirs, target, agreement):
    ratio = ours / theirs
    verdict = "met" if ratio >= target else "MISSED"
    return (
        f"{ours:,.0f}/s; {peer} {theirs:,.0f}/s; ratio {ratio:,.2f} (target {target:.3g}, "
        f"{verdict}); {agreement}"
    )


def sample(generator, size):
    world = simjury.make_generator(
        generator["kind"], **{k: v for k, v in generator.items() if k != "kind"}
    ).world()
    return world.draw(np.random.default_rng(0), size)


@cache
def scipy_3b():
    counts = sample(RESAMPLES, 600)
    return counts, *timed(scipy_fits.LogLinear3b().loglik, counts.table().reshape(600, -1))


def model_3b(target, replications, **options):
    counts, theirs, logliks = scipy_3b()
    fit = simjury.make_estimator("loglinear", **options).fit(counts)
    best = np.maximum(simjury.make_estimator("loglinear", starts=200).fit(counts).loglik, logliks)
    found = [(each > best - 1e-4).mean() for each in (fit.loglik, logliks)]
    config = {} if "interval" in options else {"estimands": NINE}
    ours = rate(RESAMPLES, {"kind": "loglinear", "model": "3b"} | options, replications, **config)
    yield line(
        ours,
        "SciPy",
        theirs,
        target,
        f"best maximum known reached on {found[0]:.1%} of tables, SciPy {found[1]:.1%}",
    )


def five_raters():
    from stepmix import StepMix

    counts, patterns = sample(panel(5), 200), all_cells([2] * 5)
    logliks = simjury.make_estimator("latent-class", starts=1).fit(counts).loglik

    def stepmix(table):
        options = {"abs_tol": 1e-11, "max_iter": 10_000, "progress_bar": 0, "random_state": 0}
        fit = StepMix(2, measurement="binary", **options).fit(patterns, sample_weight=table)
        return fit.score(patterns, sample_weight=table) * table.sum()

    with warnings.catch_warnings(action="ignore"):
        peers = {"StepMix": timed(stepmix, counts.values)}
    np.savetxt("tables.csv", counts.values, "%d", ",")
    if (polca := r_peer("poLCA")) is not None:
        peers["poLCA"] = 200 / polca[0], polca[1:]
    ours = rate(panel(5), {"kind": "latent-class", "starts": 1, "interval": "none"}, 2_000_000)
    for name, (theirs, found) in peers.items():
        yield line(
            ours, name, theirs, 300, f"log-likelihoods within {np.abs(found - logliks).max():.0e}"
        )


def hui_walter():
    generator = panel(2, groups={"low": 0.2, "high": 0.7})
    counts, options = sample(generator, 1000), {"starts": 1, "interval": "none"}
    theirs, found = timed(scipy_fits.hui_walter, counts.table().reshape(-1, 4, 2))
    own = simjury.make_estimator("hui-walter", **options).estimate(
        counts, ["prevalence[low]", "prevalence[high]"]
    )
    ours = rate(generator, {"kind": "hui-walter"} | options, 3_000_000)
    yield line(
        ours, "SciPy", theirs, 100, f"prevalences within {np.abs(found - own.estimate).max():.0e}"
    )


def closed_form():
    trial = {"n": 290, "prevalence": 0.72, "jury_accuracy": 0.85}
    grid = {"delta": [0, 0.02, 0.05, 0.08], "gamma": [0, 0.01, 0.02, 0.04, 0.06]}
    ours = 20 * rate({"kind": "trial"} | trial | grid, {"kind": "closed-form"}, 2_000_000)
    with xr.open_dataset("out/results.nc") as data:
        biases = data.value.sel(measure="bias", estimand="accuracy[jury]").values.ravel()
    worlds = [
        simjury.make_generator("trial", delta=d, gamma=g, **trial).world()
        for d in grid["delta"]
        for g in grid["gamma"]
    ]
    cells = [world.observed[1] for world in worlds]
    theirs, found = timed(lambda each: scipy_fits.closed_form_bias(each, 0.85, 290, 200_000), cells)
    yield line(
        ours,
        "bare NumPy",
        200_000 * theirs,
        1 / 3,
        f"biases within {np.abs(found[:, 0] - biases).max():.0e}",
    )
    pd.DataFrame(cells, columns=list("abcd")).assign(truth=0.85).to_csv("worlds.csv", index=False)
    if (found := r_peer("SimDesign")) is not None:
        yield line(
            ours,
            "SimDesign",
            100_000 / found[0],
            100,
            f"biases within {np.abs(found[1:] - biases).max():.0e}",
        )


def bayes():
    counts, estimator = simjury.read("hui-walter").counts, simjury.make_estimator("bayes")
    names = [f"prevalence[{g}]" for g in ("school", "sanatorium")]
    names += [
        f"{rate}[{test}]" for rate in ("sensitivity", "specificity") for test in ("mantoux", "tine")
    ]
    result = estimator.estimate(counts, names)
    fits = timed(lambda _: estimator.estimate(counts, names).estimate, range(50))[0]
    if (jags := r_peer("JAGS")) is not None:
        agreement = f"medians within {np.abs(jags[2:] - result.estimate[0, :2]).max():.0e}"
        yield line(
            fits * result.posterior.effective_size.min(), "JAGS", jags[1] / jags[0], 10, agreement
        )


ROWS = {
    "3b, one start": lambda: model_3b(100, 1_000_000, starts=1, interval="none"),
    "3b, default starts": lambda: model_3b(8, 70_000, interval="none"),
    "3b, default intervals": lambda: model_3b(1 / 5, 3000),
    "5 raters": five_raters,
    "Hui-Walter": hui_walter,
    "closed form": closed_form,
    "Bayes, effective samples": bayes,
}
