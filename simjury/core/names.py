"""Several names in one string. The command line needs this before it imports anything heavy."""

import re

_BRACKETS_OR_COMMA = re.compile(r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]|,")


def names_in(text: str) -> list[str]:
    """Commas part them, but not within square brackets, as in `confusion[ann,cat,dog]`."""
    commas = [found.start() for found in _BRACKETS_OR_COMMA.finditer(text) if found[0] == ","]
    ends = zip([-1, *commas], [*commas, len(text)], strict=True)
    return [text[before + 1 : after].strip() for before, after in ends]
