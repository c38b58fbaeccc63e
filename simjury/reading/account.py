"""How the data were read, in words: what every result opens with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from simjury.reading import headings
from simjury.reading.columns import Column, is_unheaded
from simjury.reading.roles import Roles
from simjury.reading.shapes import Reshaped

_MOST_NAMES = 40


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = [f"and {len(names) - _MOST_NAMES} more"] if len(names) > _MOST_NAMES else []
    return ", ".join([*names[:_MOST_NAMES], *more])


@dataclass
class RowAccount:
    """What became of every row."""

    steps: list[str] = field(default_factory=list)

    def add(self, count: float, what: str) -> None:
        if count:
            self.steps.append(f"{count:,.0f} {what}")

    def __str__(self) -> str:
        return "; ".join(self.steps) + "."


def columns_in_words(roles: Roles, table: Reshaped) -> str:
    played = {"raters": roles.raters, "evidence": roles.evidence}
    played |= {role: [column] for role, column in roles.single.items()}
    played |= {"ids": roles.ids, "not used": roles.unused + roles.ignored}
    names = {
        role: [c.name for c in own if _is_worth_naming(c, role)] for role, own in played.items()
    }
    names["not used"] += table.dropped
    return "Columns: " + "; ".join(f"{k}: {_listed(own)}" for k, own in names.items() if own) + "."


def _is_worth_naming(column: Column, role: str) -> bool:
    return role not in ("ids", "not used") or not is_unheaded(column)


def remarks_on_unused(roles: Roles) -> Iterator[str]:
    """Columns that were left out, and that would change the answer if they are what they seem."""
    for column in roles.unused + roles.ignored:
        name, has_labels = column.name, len(column.glance.tally()) > 0
        if not has_labels or is_unheaded(column):
            continue
        may_be_truth = headings.of_the_truth(name) or headings.of_a_possible_truth(name)
        if may_be_truth and "truth" not in roles.single:
            yield f"{name} may hold the truth, and was left out. To use it, pass --truth {name}."
        elif headings.of_amounts(name) and column in roles.unused and "count" not in roles.single:
            yield f"{name} was not taken as a count or weight; for that, pass --count or --weight."
