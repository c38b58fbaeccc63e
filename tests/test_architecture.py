import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "core", "latent", "inference", "crowds", "bounds", "plugins", "api", "reading", "worlds",
    "scoring", "simulation", "store", "experiment", "estimation", "validation", "planning",
    "display", "commands", "cli", "__main__", "__init__",
]  # fmt: skip
RANK = {name: rank for rank, name in enumerate(LAYERS)}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("simjury."):
            yield node.module.split(".")[1]


def test_imports_run_one_way():
    for path in (ROOT / "simjury").rglob("*.py"):
        own = path.relative_to(ROOT / "simjury").parts[0].removesuffix(".py")
        assert [name for name in imported(path) if RANK[name] > RANK[own]] == [], path


def test_built_in_estimators_use_only_the_public_api():
    used = {name for path in (ROOT / "estimators").glob("*.py") for name in imported(path)}
    assert used == {"api", "estimators"}
