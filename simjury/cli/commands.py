"""Each command calls its Python function, prints the result, and says what it wrote."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import simjury
from simjury.core.errors import InputError


def _merged(options: dict[str, Any]) -> dict[str, Any]:
    priors = {"priors": dict(options.pop("prior"))} if "prior" in options else {}
    return dict(options.pop("option", ())) | priors | options


def _show(result: Any, as_json: bool = False) -> None:
    print(json.dumps(result.to_dict(), indent=1) if as_json else result)
    if folder := getattr(result, "folder", None):
        names = "results.nc", "summary.csv", f"{getattr(result, 'kind', '')}.json", "report.html"
        paths = [folder / name for name in names if (folder / name).exists()]
        paths += sorted((folder / "figures").glob("*.png"))
        print("\nWritten:", *paths, sep="\n  ", file=sys.stderr if as_json else sys.stdout)


def run_command(**options: Any) -> None:
    _show(simjury.run(**options))


def estimate_command(
    as_json: bool = False, csv: str | None = None, cases: str | None = None, **options: Any
) -> None:
    from simjury.cli.exports import export

    result = simjury.estimate(**_merged(options))
    if cases and not hasattr(result, "cases"):
        raise InputError("--cases takes one model, not several")
    tables = [(Path(csv), result.estimates.reset_index())] if csv else []
    tables += [(Path(cases), result.cases())] if cases else []
    for message in export(tables, result.ratings.paths):
        print(f"simjury: {message}", file=sys.stderr)
    _show(result, as_json)


def validate_command(as_json: bool = False, out: str | None = None, **options: Any) -> None:
    _show(simjury.validate(**_merged(options)).save(out), as_json)


def plan_command(
    data: Sequence[str],
    as_json: bool = False,
    out: str | None = None,
    rate: Sequence[tuple[str, str]] = (),
    prevalence: Sequence[str] = (),
    **options: Any,
) -> None:
    groups = {f"group {k}": value for k, value in enumerate(prevalence, 1)}
    mix = groups if len(groups) > 1 else next(iter(prevalence), None)
    result = simjury.plan(
        data or None,
        rates={name: text.split(",") for name, text in rate},
        prevalence=mix,
        **_merged(options),
    )
    _show(result.save(out), as_json)


def reproduce_command(as_json: bool = False, out: str | None = None) -> None:
    result = simjury.reproduce()
    _show(result.save(out) if out else result, as_json)


def report_command(**options: Any) -> None:
    _show(simjury.report(**options))


def check_command(**options: Any) -> int:
    print(result := simjury.check(**_merged(options)))
    return 0 if result.passed else 1


def list_command(name: str | None) -> None:
    print(simjury.list(name))


def init_command(folder: str) -> None:
    config, plugin = simjury.init(folder)
    print(f"Wrote {config} and {plugin}. Next: simjury run {config}")
