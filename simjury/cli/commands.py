"""Each command calls its Python function, prints the result, and says what it wrote."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import simjury
from simjury.core.errors import InputError


def _merged(options: dict[str, Any]) -> dict[str, Any]:
    """The pairs of `-o` and `--prior` as keyword arguments. A flag of its own wins over `-o`."""
    merged = dict(options.pop("option", ()))
    if "prior" in options:
        merged["priors"] = dict(options.pop("prior"))
    return merged | options


def _show(result: Any, as_json: bool = False, stored: Any = None) -> None:
    print(json.dumps(result.to_dict(), indent=1) if as_json else result)
    stored = stored or result
    if folder := getattr(stored, "folder", None):
        names = "results.nc", "summary.csv", f"{getattr(stored, 'kind', '')}.json", "report.html"
        paths = [folder / name for name in names if (folder / name).exists()]
        paths += sorted((folder / "figures").glob("*.png"))
        print("\nWritten:", *paths, sep="\n  ", file=sys.stderr if as_json else sys.stdout)


def run_command(**options: Any) -> None:
    _show(simjury.run(**options))


def estimate_command(
    as_json: bool = False,
    csv: str | None = None,
    cases: str | None = None,
    out: str | None = None,
    **options: Any,
) -> None:
    from simjury.cli.exports import export
    from simjury.commands.estimation import Estimation

    result = simjury.estimate(**_merged(options))
    tables = []
    if csv:
        bounds = [result.bounds] if isinstance(result, Estimation) else []
        tables.append((Path(csv), result.estimates.join(bounds).reset_index()))
    if cases:
        if not isinstance(result, Estimation):
            raise InputError("--cases takes one model, not several")
        tables.append((Path(cases), result.cases()))
        if remark := result.on_unlabelled_cases(tables[-1][1]):
            print(f"simjury: {remark}", file=sys.stderr)
    for message in export(tables, result.ratings.paths):
        print(f"simjury: {message}", file=sys.stderr)
    _show(result, as_json, result.save(out) if out else None)


def validate_command(as_json: bool = False, out: str | None = None, **options: Any) -> None:
    _show(simjury.validate(**_merged(options)).save(out), as_json)


def plan_command(
    data: Sequence[str],
    as_json: bool = False,
    out: str | None = None,
    rate: Sequence[tuple[str, str]] = (),
    prevalence: Sequence[str] = (),
    crowd: Sequence[tuple[str, Any]] = (),
    **options: Any,
) -> None:
    # The numbers stay text: the generator parses them, and says what is wrong with one.
    options["rates"] = {name: text.split(",") for name, text in rate}
    if len(prevalence) > 1:
        options["prevalence"] = {f"group {k}": value for k, value in enumerate(prevalence, 1)}
    elif prevalence:
        options["prevalence"] = prevalence[0]
    result = simjury.plan(data or None, crowd=dict(crowd) or None, **_merged(options))
    _show(result.save(out), as_json)


def reproduce_command(as_json: bool = False, out: str | None = None) -> None:
    result = simjury.reproduce()
    _show(result.save(out) if out else result, as_json)


def report_command(**options: Any) -> None:
    _show(simjury.report(**options))


def check_command(**options: Any) -> int:
    result = simjury.check(**_merged(options))
    print(result)
    return 0 if result.passed else 1


def list_command(name: str | None) -> None:
    print(simjury.list(name))


def init_command(folder: str) -> None:
    config, plugin = simjury.init(folder)
    print(f"Wrote {config} and {plugin}. Next: simjury run {config}")
