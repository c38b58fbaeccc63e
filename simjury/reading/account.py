"""How the data were read, in words: what every result opens with."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from simjury.core.tables import MAX_PANEL
from simjury.reading import headings
from simjury.reading.columns import Column, Origin, is_unheaded
from simjury.reading.labels import is_rating
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.roles import Roles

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

    def add_skipped(self, origin: Origin) -> None:
        if origin.skipped:
            rows = _listed(map(origin.describe, origin.skipped))
            self.steps.append(f"skipped as a title or further heading: {rows}")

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
    raters = table.listed.names if table.listed else names["raters"]
    names["raters"] = [f"{len(raters):,} in all"] if len(raters) > MAX_PANEL else list(raters)
    return "Columns: " + "; ".join(f"{k}: {_listed(own)}" for k, own in names.items() if own) + "."


def _is_worth_naming(column: Column, role: str) -> bool:
    return role not in ("ids", "not used") or not is_unheaded(column)


def _is_one_rating_throughout(column: Column) -> bool:
    labels = list(column.glance.tally())
    is_a_fact = headings.of_facts_about_cases(column.name)
    return len(labels) == 1 and is_rating(labels[0]) and not is_a_fact


def _remark(column: Column, roles: Roles, options: DataOptions) -> str | None:
    name = column.name
    may_be_truth = headings.of_the_truth(name) or headings.of_a_possible_truth(name)
    if may_be_truth and "truth" not in roles.single and column.glance.tally():
        return f"{name} may hold the truth, and was left out. To use it, pass --truth {name}."
    if column in roles.ignored:
        return None
    if headings.of_amounts(name) and "count" not in roles.single and column.glance.tally():
        return f"{name} was not taken as a count or weight; for that, pass --count or --weight."
    if not options.raters and _is_one_rating_throughout(column):
        return f"{name} never varies, and was left out. If it is a rater, list it in --raters."
    return None


def remarks_on_unused(roles: Roles, options: DataOptions) -> list[str]:
    """Columns that were left out, and that would change the answer if they are what they seem."""
    headed = [column for column in roles.unused + roles.ignored if not is_unheaded(column)]
    return [remark for column in headed if (remark := _remark(column, roles, options))]
