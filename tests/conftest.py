import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import simjury
from simjury.cli import main

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# These tests use POSIX signals, process groups and resource limits.
collect_ignore = ["test_resilience.py"] if sys.platform == "win32" else []


def pytest_configure(config):
    """Compile once, before any parallel test workers start."""
    if not hasattr(config, "workerinput"):
        simjury.estimate("hui-walter", "bayes", draws=500).to_dict()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def outside_folder(variable, contents):
    """A folder of files that are not part of this repository."""
    folder = os.environ.get(variable)
    if not folder:
        pytest.skip(f"{variable} does not name the folder of {contents}")
    return Path(folder)


@pytest.fixture(scope="session")
def reference_data():
    return outside_folder("SIMJURY_REFERENCE_DATA", "published data sets")


@pytest.fixture(scope="session")
def field_data():
    return outside_folder("SIMJURY_FIELD_DATA", "crowd-labelled data sets")


@pytest.fixture(scope="session")
def case_files():
    return outside_folder("SIMJURY_CASES", "example inputs with known results")


@pytest.fixture
def cli(capsys):
    """Run a command in this process: (exit code, output, error output)."""

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run
