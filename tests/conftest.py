import os
from pathlib import Path

import pytest
from hypothesis import settings

import simjury
from simjury.cli import main

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    """Compile once, before any parallel test workers start."""
    if not hasattr(config, "workerinput"):
        simjury.estimate("hui-walter", "bayes", draws=500)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("SIMJURY_REFERENCE_DATA")
    if not folder:
        pytest.skip("SIMJURY_REFERENCE_DATA does not name the folder of published data sets")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run a command in this process: (exit code, output, error output)."""

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run
