"""Which column plays which role. What the options name is taken as named."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from simjury.core.errors import InputError
from simjury.core.tables import MAX_CLASSES, MAX_PANEL
from simjury.reading import headings
from simjury.reading.columns import Column, all_named, find, named
from simjury.reading.labels import MOST_LABELS, glanced, has_few_labels, is_mostly_ratings
from simjury.reading.options import DataOptions
from simjury.reading.reshaped import Reshaped
from simjury.reading.tick_boxes import is_tick_box

MAX_GROUPS = 100


@dataclass(frozen=True)
class Roles:
    raters: list[Column]
    evidence: list[Column]
    single: dict[str, Column]
    """Whichever there are of group, count, weight, cluster and truth."""
    ids: list[Column]
    unused: list[Column]
    """Those that no option names and that play no role."""
    ignored: list[Column]


def _is_headed_otherwise(column: Column, columns: Sequence[Column]) -> bool:
    """Whether its heading says that it is no rater."""
    if headings.continues_the_alphabet(column.name, (other.name for other in columns)):
        return False
    hints = (
        headings.of_certain_ids,
        headings.of_the_truth,
        headings.of_facts_about_cases,
        headings.of_amounts,
        headings.of_groups,
    )
    is_an_id = headings.of_ids(column.name) and column.glance.is_unique
    return is_an_id or any(hint(column.name) for hint in hints)


def _varies(column: Column, options: DataOptions) -> bool:
    return any(len(part.tally(options.no_class)) > 1 for part in (column.glance, column))


def _is_on_another_scale(column: Column, options: DataOptions) -> bool:
    """A tally such as 0, 1, 2, 3, or codes such as 0 and 2: ratings only at first sight."""
    if options.class_words or options.bins:
        return False
    labels = column.glance.tally(options.no_class).keys()
    return labels >= {"0", "1", "2", "3"} or labels == {"0", "2"}


def _holding_ratings(columns: Sequence[Column], options: DataOptions) -> list[Column]:
    """The plain raters, and any odd column that is numbered along with them."""
    rated = [column for column in columns if is_mostly_ratings(column, options)]
    varying = [column for column in rated if _varies(column, options)]
    on_one_scale = [column for column in varying if not _is_on_another_scale(column, options)]
    plain = on_one_scale if len(on_one_scale) >= 2 else varying
    boxes = [column for column in rated if is_tick_box(column, options)]
    if options.blanks == "negative" or len(plain) < 2:
        plain = plain + boxes
    return _with_their_series(plain, rated)


def _with_their_series(plain: Sequence[Column], rated: Sequence[Column]) -> list[Column]:
    """In a crowd, many raters see too few cases to vary."""
    if len(plain) > MAX_PANEL:
        return list(rated)
    names = [column.name for column in plain]
    return [c for c in rated if c in plain or headings.is_in_series(c.name, names)]


def _sharing_classes(columns: Sequence[Column], table: Reshaped) -> list[Column]:
    """For `--labels all`: the columns that are mostly filled with the labels that most share."""
    options = table.options
    few = [column for column in columns if has_few_labels(column, options)]
    tallies = {column: glanced(column).tally(options.no_class) for column in few}
    users = Counter(key for own in tallies.values() for key in own)
    if len(few) <= 1:
        return few
    for truth in all_named(table.columns, [options.truth]):
        users.update(glanced(truth).tally(options.no_class).keys())

    def are_mostly(labels: Container[str], own: dict[str, int]) -> bool:
        return 2 * sum(times for key, times in own.items() if key in labels) > sum(own.values())

    commonest = max(users, key=users.__getitem__)
    core = Counter(key for own in tallies.values() if commonest in own for key in own)
    shared = {key for key in core if users[key] > 1}
    rated = [column for column, own in tallies.items() if are_mostly(shared, own)]
    return _with_their_series([column for column in rated if _varies(column, options)], rated)


def _sharing_labels(columns: Sequence[Column], options: DataOptions) -> list[Column]:
    """The most columns that have the same two commonest labels, whatever those are."""
    tallies = {column: column.glance.tally(options.no_class) for column in columns}
    tallies = {column: own for column, own in tallies.items() if 2 <= len(own) <= MOST_LABELS}
    pairs = Counter(frozenset(list(own)[:2]) for own in tallies.values())
    if max(pairs.values(), default=0) < 2:
        return []
    commonest = max(pairs, key=pairs.__getitem__)
    return [column for column, own in tallies.items() if commonest <= own.keys()]


def _likely_raters(free: list[Column], table: Reshaped) -> list[Column]:
    if table.raters:
        return [column for column in table.raters if column in free]
    candidates = [column for column in free if not _is_headed_otherwise(column, table.columns)]
    if table.options.takes_all_labels:
        return _sharing_classes(candidates, table)
    raters = set(_holding_ratings(candidates, table.options))
    if len(raters) < 2:
        raters.update(_sharing_labels(candidates, table.options))
    return [column for column in candidates if column in raters]


def _likely_group(free: list[Column], options: DataOptions) -> Column | None:
    """With the raters named, one with too many levels is passed over, and stops nothing."""
    for column in free:
        if headings.of_groups(column.name):
            levels = len(column.glance.levels[1])
            if levels > 1 and (levels <= MAX_GROUPS or not options.raters):
                return column
    return None


def _jury_last(columns: list[Column]) -> list[Column]:
    """The paper's order, whatever the file's: δ is the judge's accuracy less the jury's."""
    if len(columns) != 2:
        return columns
    return sorted(columns, key=lambda column: headings.of_the_jury(column.name))


def _words(column: Column) -> set[str]:
    return set(headings.words_of(column.name).split())


def _evidence_in_order(evidence: list[Column], raters: list[Column]) -> list[Column]:
    """For raters that were not named, and so may not be in the order that the user has in mind."""
    by_owner = {}
    for column in evidence:
        owners = [rater for rater in raters if _words(rater) <= _words(column)]
        if len(owners) == 1:
            by_owner[owners[0]] = column
    if len(by_owner) == len(raters):
        return [by_owner[rater] for rater in _jury_last(raters)]
    shows_the_jury = sum(headings.of_the_jury(column.name) for column in evidence) == 1
    if _jury_last(raters) != raters and not shows_the_jury:
        raise InputError("name the raters with --raters, in the order of --evidence")
    return _jury_last(evidence)


def _doubt_orientation(raters: list[Column], table: Reshaped) -> None:
    """Studies have more cases than raters."""
    options = table.options
    has_counts = options.count or any(headings.of_amounts(c.name) for c in table.columns)
    if table.shape or options.rows or has_counts or not raters:
        return
    if len(raters) > len(raters[0]):
        raise InputError(
            f"there are {len(raters)} columns of ratings, but only {len(raters[0])} rows. Pass "
            "--rows raters if each row is a rater, or --rows cases if it is a case"
        )


def _refuse_number_of_raters(raters: list[Column], table: Reshaped) -> None:
    fewest = 1 if table.options.truth else table.fewest_raters
    if table.listed and len(table.listed.names) < fewest:
        raise InputError(f"{table.listed.names[0]!r} is the only rater, which needs --truth")
    if not table.listed and len(raters) < fewest:
        names = [column.name for column in table.columns[:40]]
        raise InputError(
            f"found {len(raters)} rater columns, and simjury takes 2 or more, or one with "
            f"--truth. Name them with --raters, from {names}. For 3 to {MAX_CLASSES} classes, pass "
            "--labels all. If each row is one rating, pass --long CASE,RATER,RATING; if it is "
            "one rater, --rows raters"
        )


def _unnamed_raters(
    free: list[Column], evidence: list[Column], table: Reshaped
) -> tuple[list[Column], list[Column]]:
    """The raters, and their evidence in the same order."""
    raters = _likely_raters(free, table)
    _doubt_orientation(raters, table)
    _refuse_number_of_raters(raters, table)
    if table.raters and len(evidence) > len(raters):  # a long table's, for all that it lists
        evidence = [evidence[table.raters.index(rater)] for rater in raters]
    if len(evidence) == len(raters):
        evidence = _evidence_in_order(evidence, raters)
    return _jury_last(raters), evidence


def _refuse_two_roles(modelled: list[Column], columns: list[Column]) -> None:
    namesakes = Counter(column.name for column in columns)
    for column, roles in Counter(modelled).items():
        if roles > 1:
            raise InputError(f"column {column.name!r} is given two roles")
        if namesakes[column.name] > 1:
            find(columns, column.name)  # which refuses it


def assign(table: Reshaped) -> Roles:
    """Every role but a count that no option names, which `counting` finds from the ratings."""
    columns, options = table.columns, table.options
    raters = [find(columns, name) for name in options.raters if not table.listed]
    evidence = [find(columns, name) for name in options.evidence]
    ignored = [c for name in options.ignore for c in named(columns, name) or [find(columns, name)]]
    single = {role: find(columns, name) for role, name in options.single_roles.items()}

    def free() -> list[Column]:
        taken = {*raters, *evidence, *single.values(), *ignored, *table.ids}
        return [column for column in columns if column not in taken]

    if "group" not in single and (group := _likely_group(free(), options)):
        single["group"] = group
    if not raters and not table.listed:
        raters, evidence = _unnamed_raters(free(), evidence, table)
    _refuse_number_of_raters(raters, table)
    if table.raters:
        evidence = evidence[: len(raters)]
    if evidence and len(evidence) != len(raters):
        raise InputError("--evidence needs one column for each rater, in the raters' order")

    in_the_model = [column for role, column in single.items() if role != "cluster"]
    _refuse_two_roles([*raters, *evidence, *in_the_model], columns)
    ids = [*table.ids, *(column for column in free() if headings.of_ids(column.name))]
    unused = [column for column in free() if column not in ids]
    return Roles(raters, evidence, single, ids, unused, ignored)
