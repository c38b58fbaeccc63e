import compileall
import gc
import os
import subprocess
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


WARM_UPS = pytest.StashKey[list[subprocess.Popen]]()


def pytest_configure(config):
    """Compile the kernels once, in two processes, while the tests are being collected."""
    gc.set_threshold(50_000)  # at the usual 700, imports alone set off many full collections
    if hasattr(config, "workerinput"):
        return
    # Where Python is told to keep no bytecode, every process that a test starts would parse it all.
    compileall.compile_dir(Path(simjury.__file__).parent, quiet=2)
    script = Path(__file__).with_name("warm_up.py")
    parts = "tables", "bounds_and_crowds"
    config.stash[WARM_UPS] = [subprocess.Popen([sys.executable, script, part]) for part in parts]


def wait_for_the_kernels(config):
    for process in config.stash.get(WARM_UPS, []):
        process.wait()


def pytest_collection_finish(session):
    gc.freeze()
    wait_for_the_kernels(session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node):
    wait_for_the_kernels(node.config)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_figures(monkeypatch):
    """For tests in which they decide nothing: they take seconds."""
    monkeypatch.setattr("simjury.display.page._images", lambda *arguments: {})


@pytest.fixture
def blank_figure_files(monkeypatch):
    """Figures are built, and their files written, but not rendered, which is most of the time."""
    monkeypatch.setattr("simjury.display.style.encoded", lambda figure, suffix: b"")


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
