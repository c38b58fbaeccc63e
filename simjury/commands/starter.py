"""`init`: a config and a plug-in to start from."""

from pathlib import Path

from simjury.core.errors import InputError

_STARTER_FILES = {"experiment.toml": "starter_config.txt", "my_estimator.py": "starter_plugin.txt"}


def init(folder: str | Path = ".") -> list[Path]:
    """Write a starter config and plug-in.

    Args:
        folder: Where to write them. It is made if need be.

    Returns:
        The paths of the config and of the plug-in.

    Raises:
        InputError: If either exists already. No file is ever replaced.
    """
    paths = [Path(folder) / name for name in _STARTER_FILES]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already; name another folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, source in zip(paths, _STARTER_FILES.values(), strict=True):
        path.write_bytes(Path(__file__).with_name(source).read_bytes())
    return paths
