import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors options tables estimands estimates world bundled spreadsheets",
    "latent", "inference", "plugins", "api", "ratings", "generators", "scoring", "study", "display",
    "analysis", "cli", "__main__",
]  # fmt: skip
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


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
