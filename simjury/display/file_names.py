"""File names, made from users' labels, that work and stay distinct on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby

# A folder and a file of this length fit in Windows' paths of 260 characters. At four bytes a
# character, a name also fits in the 255 bytes that other systems allow.
MAX_CHARACTERS = 60
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9¹²³]", re.IGNORECASE)


def _is_kept(character: str) -> bool:
    """Letters, their marks and numbers, of any script."""
    return character in "_-" or unicodedata.category(character)[0] in "LMN"


def file_name(label: str) -> str:
    """A readable name, without a suffix. It is empty if the label is all punctuation."""
    runs = groupby(unicodedata.normalize("NFC", label), _is_kept)
    name = "".join("".join(run) if is_kept else "_" for is_kept, run in runs)
    name = name.strip("_")[:MAX_CHARACTERS]
    return f"{name}_" if _WINDOWS_DEVICE.fullmatch(name) else name


def _folded(name: str) -> str:
    """Equal for names that some system takes as one: Windows compares capitals, macOS folds."""
    return unicodedata.normalize("NFD", name.upper().casefold())


def distinct_file_names(labels: Iterable[str]) -> list[str]:
    """A name for each label. One that is already taken gets `_2`, `_3` and so on."""
    wanted = [file_name(label) or "unnamed" for label in labels]
    # A numbered name must not take the place of a later label's own.
    reserved = set(map(_folded, wanted))
    given: dict[str, str] = {}
    for own in wanted:
        name = own
        number = 1
        while _folded(name) in given or (name != own and _folded(name) in reserved):
            number += 1
            name = f"{own}_{number}"
        given[_folded(name)] = name
    return list(given.values())
