"""Faults in what the user gave, as opposed to faults in simjury."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Data, options or a config that cannot be used. The message names the cause."""


class Impossible(InputError):
    """No world meets the request. An experiment skips such a scenario, and says so."""


class Infeasible(Impossible):
    """One option is outside the range that the others leave it."""

    def __init__(self, option: str, value: float, low: float, high: float) -> None:
        super().__init__(
            f"{option} = {value:g} is impossible here; the feasible range is "
            f"{low + 0:.4g} to {high + 0:.4g}"
        )


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    by_folded = {str(choice).casefold(): choice for choice in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]!r}?"
    return "choose from " + ", ".join(map(repr, list(by_folded.values())[:40]))
