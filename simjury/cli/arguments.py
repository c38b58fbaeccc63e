"""The commands' arguments. This imports nothing heavy, so `--help` is immediate."""

import argparse
import re
import tomllib
from collections.abc import Sequence
from typing import Any

import simjury
from simjury.core.names import names_in

_FLAG = re.compile(r"--|--[a-z].*|-h|-o(.*=.*)?")
_DATA_OPTIONS = {
    "raters": ("COL,COL", "the raters' columns; by default, those that hold ratings"),
    "evidence": ("COL,COL", "evidence ratings, in the raters' order"),
    "group": ("COL", "groups that differ in prevalence"),
    "count": ("COL", "how many cases each row stands for"),
    "n": ("N", "the number of cases, if --count holds percentages"),
    "weight": ("COL", "survey weights"),
    "cluster": ("COL", "clusters, such as the judge"),
    "truth": ("COL", "the truth where it is known, and blank elsewhere"),
    "long": ("CASE,RATER,RATING", "the columns of a table with one row a rating"),
    "rows": ("cases|raters", "what each row is, where that is in doubt"),
    "blanks": ("missing|repeat|negative", "what a blank means: no rating, as above, or unticked"),
    "positive": ("LABEL", "the label or labels that mean positive (guilty)"),
    "negative": ("LABEL", "the labels that mean negative, if there are several"),
    "labels": ("A,B,C|all", "the classes, if there are more than two"),
    "abstain": ("LABEL", "ratings that are no class, such as hung, tie or unsure"),
    "scale": ("1,2,3,4,5", "the grades of ordered ratings, from negative to positive"),
    "repeats": ("all|first", "which to use, where a rater rates a case more than once"),
    "missing": ("LABEL", "labels that mean no rating"),
    "bins": ("1-2,3-5,6-7", "merge the levels of an ordered scale"),
    "where": ("COL=VALUE", "use only these rows, or with != the others; may be repeated"),
    "ignore": ("COL", "columns to leave out"),
    "sheet": ("NAME", "the sheet of a workbook"),
    "encoding": ("NAME", "the text encoding, if it is not UTF-8, UTF-16 or Windows-1252"),
}
_LISTS = (
    "raters",
    "evidence",
    "positive",
    "negative",
    "missing",
    "ignore",
    "bins",
    "labels",
    "abstain",
    "scale",
)


def with_values_attached(words: Sequence[str]) -> list[str]:
    """`--labels=-1,0,1` for `--labels -1,0,1`, whose value argparse would take for an option."""
    data_flags = {f"--{name}" for name in _DATA_OPTIONS}
    attached: list[str] = []
    for word in words:
        is_a_value = word.startswith("-") and not _FLAG.fullmatch(word)
        if is_a_value and attached and attached[-1] in data_flags:
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write it as NAME=VALUE, not {text!r}")
    return key.strip(), value.strip()


def _option(text: str) -> tuple[str, Any]:
    """The value is read as TOML where it is TOML, and is otherwise plain text."""
    key, value = _pair(text)
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(simjury.__version__)
        parser.exit()


class _Once(argparse.Action):
    """Keeps a value, and refuses a second that would silently take its place."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        found: argparse.Namespace,
        value: Any,
        flag: Any = None,
    ) -> None:
        if flag and getattr(found, self.dest, value) != value:
            parser.error(f"{flag} is given twice; it takes one value")
        setattr(found, self.dest, value)


def _add_option(group: Any) -> None:
    group.add_argument(
        "--option",
        "-o",
        type=_option,
        action="append",
        metavar="NAME=VALUE",
        help="any other option; `simjury list KIND` shows them",
    )


def _add_analysis(command: argparse.ArgumentParser, several: bool = False) -> None:
    command.add_argument(
        "--json", action="store_true", dest="as_json", help="print one JSON object"
    )
    data = command.add_argument_group("data options")
    for name, (metavar, text) in _DATA_OPTIONS.items():
        many: dict[str, Any] = {"action": "extend", "type": names_in} if name in _LISTS else {}
        many = {"action": "append"} if name == "where" else many
        data.add_argument(f"--{name}", metavar=metavar, help=text, **many)
    group = command.add_argument_group("estimator options")
    action, repeat = ("append", "; repeat it to compare several") if several else (_Once, "")
    group.add_argument(
        "--estimator",
        action=action,
        metavar="KIND",
        help=f"a kind or file.py:name; by default, what suits the data{repeat}",
    )
    group.add_argument(
        "--model", action=action, help=f"3a to 3e, 4, or a formula; implies loglinear{repeat}"
    )
    group.add_argument("--classes", type=int, help="the number of latent classes")
    group.add_argument("--interval", help="default, profile, jackknife, bootstrap, ...")
    group.add_argument("--level", type=float, help="the intervals' coverage (0.95)")
    group.add_argument("--starts", type=int, help="the number of starting values")
    group.add_argument(
        "--prior",
        type=_pair,
        action="append",
        metavar="ESTIMAND=PRIOR",
        help="a Beta prior; implies bayes",
    )
    _add_option(group)


def _add_simulation(command: argparse.ArgumentParser, seed: bool = True) -> None:
    command.add_argument(
        "--out", metavar="DIR", help="the results folder (by default, one under results/)"
    )
    command.add_argument("--jobs", type=int, metavar="N", help="worker processes (all cores)")
    command.add_argument("--replications", type=int, metavar="R", help="samples from each world")
    if seed:
        command.add_argument("--seed", type=int, help="for the samples (1)")


def _add_plan(plan: argparse.ArgumentParser) -> None:
    plan.add_argument(
        "data", nargs="*", default=[], help="pilot data; or give --rate and --prevalence"
    )
    plan.add_argument(
        "--rate",
        type=_pair,
        action="append",
        metavar="RATER=SE,SP",
        help="a rater's assumed sensitivity and specificity",
    )
    plan.add_argument(
        "--prevalence", type=names_in, metavar="P[,P]", help="assumed; several make groups"
    )
    plan.add_argument(
        "--crowd",
        type=_option,
        action="append",
        metavar="KEY=VALUE",
        help="an assumed crowd, by the options of that generator; may be repeated",
    )
    plan.add_argument("--estimand", help="what to plan for (mean_accuracy, or the last rater's)")
    plan.add_argument("--width", type=float, help="target: the interval's mean width")
    plan.add_argument("--rmse", type=float, help="target: the root mean squared error")
    plan.add_argument("--claim", help="target: power to show this")
    plan.add_argument("--power", type=float, help="for the claim (0.8)")
    plan.add_argument("--odds-ratio", type=float, help="the dependence that really holds (1)")
    plan.add_argument("--verify", type=float, metavar="SHARE", help="for the verified design (0.1)")
    plan.add_argument(
        "--verify-cost", type=float, metavar="RATINGS", help="of one case, to rank the designs"
    )
    plan.add_argument(
        "--have", type=int, metavar="N", help="rated cases that could be verified (the pilot's)"
    )
    _add_simulation(plan)
    _add_analysis(plan)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "simjury",
        description=(simjury.__doc__ or "").splitlines()[0],
        epilog="Try: simjury run quickstart",
    )
    main.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version"
    )
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=text,
            description=text,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        added.register("action", None, _Once)
        return added

    run = command("run", "run an experiment, or resume it")
    run.add_argument("config", help="a TOML file or a bundled name")
    _add_simulation(run, seed=False)
    run.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    run.add_argument(
        "--dry-run", action="store_true", help="only list the scenarios, time and disk"
    )
    run.add_argument(
        "--force", action="store_true", help="compute everything again; earlier results are kept"
    )
    run.add_argument(
        "--no-report", action="store_false", dest="report", help="skip figures and report"
    )

    estimate = command("estimate", "estimate raters' accuracy from real data")
    validate = command("validate", "judge whether those estimates can be trusted")
    for each in estimate, validate:
        each.add_argument("data", nargs="+", help="a file, one for each rater, or a bundled name")
        each.add_argument(
            "--estimands", type=names_in, action="extend", metavar="NAME,NAME", help="only these"
        )
        _add_analysis(each, several=each is estimate)
    estimate.add_argument(
        "--max-odds-ratio", type=float, help="the most that two raters may err together (20)"
    )
    estimate.add_argument(
        "--max-group-ratio", type=float, help="likewise, between groups' odds of error (20)"
    )
    estimate.add_argument("--out", metavar="DIR", help="also write a report, with a figure, here")
    estimate.add_argument("--csv", metavar="FILE", help="write the estimates here")
    estimate.add_argument(
        "--cases", metavar="FILE", help="write each case's likeliest label and probability"
    )
    validate.add_argument(
        "--tolerance", type=float, help="the largest error that is acceptable (0.05)"
    )
    validate.add_argument(
        "--claim", action="append", help="test a claim, such as 'prevalence > 0.5'"
    )
    validate.add_argument(
        "--max-odds-ratio", type=float, help="the most dependence that is plausible (20)"
    )
    validate.add_argument(
        "--max-group-ratio", type=float, help="likewise, between groups' odds of error (20)"
    )
    validate.add_argument(
        "--gaps-by-design", action="store_true", help="no rater chose which cases to leave unrated"
    )
    validate.add_argument(
        "--not-copies", action="store_true", help="no rater saw or repeats another's ratings"
    )
    validate.add_argument(
        "--max-delta", type=float, help="how far to vary the closed form's δ (0.2)"
    )
    _add_simulation(validate)
    _add_plan(command("plan", "find how many cases a study needs, and compare designs"))

    reproduce = command("reproduce", "recompute Spencer (2007) beside the printed values")
    reproduce.add_argument(
        "--json", action="store_true", dest="as_json", help="print one JSON object"
    )
    reproduce.add_argument("--out", metavar="DIR", help="also write a report, with Figure 1, here")
    report = command("report", "rebuild a folder's summary and report, finished or not")
    report.add_argument("folder")
    report.add_argument(
        "--formats", type=names_in, metavar="png,pdf,svg", help="of the figures (all three)"
    )
    check = command("check", "run the conformance suite on a plug-in")
    check.add_argument("plugin", help="a kind or file.py:name")
    check.add_argument("--generator", action="store_true", help="the plug-in is a generator")
    _add_option(check)
    command("list", "show estimators, generators, data sets and experiments").add_argument(
        "name", nargs="?", default=None, help="explain this one"
    )
    command("init", "write a starter config and plug-in").add_argument(
        "folder", nargs="?", default="."
    )
    return main
