"""Run what the manual shows, at a few replications.

A block whose first line is a file name in a comment is saved as that file. A `text` block must
quote the output of the commands before it. One marked `needs MODULE` is run only if that is there.
"""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import simjury
from simjury.core import bundled
from simjury.experiment.grid import build_grid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FEWEST = {"replications": 50}
MOST_SAMPLES = 4
BLOCK = re.compile(
    r"(<!-- (?:not run|needs)[^\n]*\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL
)


def is_run(remark):
    needed = re.match(r"<!-- needs (\w+)", remark)
    return find_spec(needed[1]) is not None if needed else not remark


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for remark, language, code in found if is_run(remark)]


@pytest.fixture
def few_replications(monkeypatch, page):
    # A study's page draws its own figure, and the other pages write reports.
    for_runs = {"replications": 1, "report": page.parent.name != "studies"}
    for name, fewer in ("run", for_runs), ("validate", FEWEST), ("plan", FEWEST):

        def quick(*arguments, function=getattr(simjury, name), fewer=fewer, **options):  # noqa: B008
            return function(*arguments, **options | fewer | {"jobs": 1})

        monkeypatch.setattr(simjury, name, quick)


@pytest.fixture
def few_sampled_scenarios(monkeypatch):
    def smaller(generator, scenarios, samples, seed):
        return build_grid(generator, scenarios, samples and min(samples, MOST_SAMPLES), seed)

    monkeypatch.setattr("simjury.experiment.preparation.build_grid", smaller)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem
)
def test_page(page, cli, few_replications, few_sampled_scenarios, request):
    if page.stem != "README":
        request.getfixturevalue("blank_figure_files")
    if any("llmbar_judges.csv" in code for _, code in blocks(page)):
        shutil.copy(request.getfixturevalue("reference_data") / "llmbar_judges.csv", ".")
    names, output = {"__name__": "__main__"}, ""
    for language, code in blocks(page):
        if file := re.match(r"# ([\w-]+\.(py|toml))\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                status, output, errors = cli(*arguments)
                assert (program, status) == ("simjury", 0), errors
        elif language == "text":
            for line in code.splitlines():
                assert " ".join(line.split()) in " ".join(output.split())
        else:
            assert code == bundled.datasets()["hui-walter"]["path"].read_text(encoding="utf-8")


def test_every_bundled_experiment_is_run_by_some_page():
    shown = "".join(code for page in PAGES for _, code in blocks(page))
    assert [name for name in bundled.experiments() if f'run("{name}")' not in shown] == []


def test_the_site_builds_without_warnings():
    pytest.importorskip("mkdocs", reason="needs the dev extra")
    command = [
        sys.executable,
        "-m",
        "mkdocs",
        "build",
        "-f",
        ROOT / "mkdocs.yml",
        "-d",
        Path("site").resolve(),
    ]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
