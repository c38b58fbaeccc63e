import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_estimate_as_json_and_csv(cli):
    code, output, _ = cli("estimate", "ncsc", "--model", "3c", "--json", "--csv", "out.csv")
    record = strict(output)
    assert (code, record["n"], record["df"]) == (0, 271, 20)
    assert (record["deviance"], record["loglik"]) == approx((21.9933, -686.1216), abs=1e-4)
    row = record["estimates"]["accuracy[jury]"]
    assert (row["estimate"], row["se"], row["identified"]) == (None, None, False)
    assert pd.read_csv("out.csv", index_col=0).lower["accuracy[jury]"] == approx(row["lower"])


def test_two_raters_get_the_bound_and_the_reason(cli):
    output = " ".join(cli("estimate", "ncsc-verdicts")[1].split())
    assert all(
        part in output for part in ("at most 0.867", "two raters alone", "γ = 0.05", "kappa 0.384")
    )


def test_comparison_priors_and_options(cli):
    assert list(
        strict(cli("estimate", "ncsc", "--model", "3a,3b", "--json")[1])["differences"]
    ) == ["3b"]
    output = cli(
        "estimate",
        "hui-walter",
        "--prior",
        "sensitivity=most likely 0.9, 95% sure above 0.8",
        "-o",
        "draws=2000",
    )[1]
    assert "r_hat" in output and "Beta(42.57" in output


def test_validate_and_plan_as_json(cli, blank_figure_files):
    verdicts = strict(cli("validate", "ncsc-verdicts", "--json", "--tolerance", 0.06)[1])[
        "verdicts"
    ]
    assert {"verdict", "reason", "tipping_odds_ratio"} <= verdicts["accuracy[jury]"].keys()
    rates = "--rate", "a=0.9,0.9", "--rate", "b=0.8,0.9", "--prevalence", "0.2,0.7"
    plan = strict(cli("plan", *rates, "--width", 0.1, "--replications", 50, "--json")[1])
    assert (
        plan["estimator"] == "hui-walter" and Path("results/plan/figures/alternatives.png").exists()
    )


def test_init_check_run_report(cli):
    assert cli("init", "new")[0] == 0
    assert cli("check", "new/my_estimator.py:agreement_rate")[0] == 0
    code, output, _ = cli("run", "new/experiment.toml", "--replications", 5)
    assert code == 0 and str(Path("results/experiment/figures/bias.png")) in output
    assert cli("report", "results/experiment")[0] == 0
    assert Path("results/experiment/figures/bias.pdf").read_bytes().startswith(b"%PDF")
    assert cli("init", "new")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run quikstart", "did you mean 'quickstart'"),
        ("run bad.toml", "not valid TOML"),
        ("run quickstart --jobs 0", "jobs must"),
        ("run quickstart --replications 0", "whole number"),
        ("estimate nowhere.csv", "no file"),
        ("estimate .", "no file"),
        ("estimate ncsc --model 3f", "no model '3f'"),
        ("estimate ncsc --estimator hui-walter", "groups"),
        ("estimate ncsc --starts 0", "starts = 0"),
        ("estimate ncsc --csv no/folder.csv", "No such file"),
        ("estimate ncsc-verdicts --cases cases.csv", "no probabilities"),
        ("estimate ncsc-verdicts --model 3b", "evidence"),
        ("estimate hui-walter --prior accuracy=1,1", "no estimand 'accuracy'"),
        ("validate ncsc --claim guilty", "write a claim"),
        ("validate ncsc --claim prevalance>0.5", "did you mean 'prevalence'"),
        ("validate ncsc --tolerance 5", "tolerance"),
        ("plan ncsc", "one target"),
        ("plan ncsc --width 0.1 --interval none", "needs an interval"),
        ("validate ncsc --interval none", "rests on the intervals"),
        ("validate ncsc --model UA", "at least 2 raters"),
        ("estimate ncsc -o starts=true", "should be a number"),
        (
            "plan --width 0.1 --rate a=0.9 --rate b=0.9,0.9 --prevalence 0.3",
            "specificity is required",
        ),
        ("report .", "no results"),
        ("check missing.py:f", "no file"),
        ("list tral", "did you mean 'trial'"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(cli, arguments, message):
    Path("bad.toml").write_text("seed = = 1")
    code, output, errors = cli(*arguments.split())
    assert (code, output) == (2, "") and message in errors


def test_help_imports_nothing_heavy():
    script = "import sys, simjury.cli as c; c.parser().format_help(); print('numpy' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
        == "False\n"
    )
