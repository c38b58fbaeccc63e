"""A config turned into worlds and estimators, with every fault found before any work starts."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cache, partial
from hashlib import sha256
from typing import Any

import numpy as np

from simjury.core.errors import Impossible, InputError, suggest
from simjury.core.estimands import choose, defined_among, estimands_of, family
from simjury.core.tables import Layout
from simjury.core.world import World
from simjury.experiment.config import Config, ConfigFile, ConfigSource, locate
from simjury.experiment.grid import Grid, build_grid
from simjury.plugins import sources
from simjury.plugins.discovery import FileRunner, find, is_built_in, make_estimator, make_generator
from simjury.plugins.estimator import Estimator
from simjury.plugins.fingerprint import digest, fingerprint
from simjury.plugins.generator import Generator
from simjury.plugins.neighbours import run_anew
from simjury.scoring.crowd_scores import OF_LABELS, OF_RATERS, SCORES
from simjury.scoring.decomposition import MOST_RATINGS_TO_SPLIT, is_split
from simjury.store.manifest import Factors

MAX_WORLD_CELLS = 2**26
MAX_SCORED = 1_000_000
"""Estimands to score, over all arms."""
_FAULTS_SHOWN = 30
_NOT_SPLIT = (
    f"In crowds of more than {MOST_RATINGS_TO_SPLIT:,} ratings the bias is not split into parts, "
    "since a sample that could stand for endless data would take too long to fit."
)

Offers = dict[Layout, list[str]]
"""What an estimator can estimate in each layout that it can work with."""


@dataclass(eq=False)
class Scenario:
    factors: Factors
    world: World | None = None
    stream: str = ""
    """Names its random numbers. It follows from its options, not from its place in the grid."""
    content: str = ""
    """Names the world itself, and changes when a data file or a generator's code does."""
    skipped: str = ""
    arms: dict[str, "Arm"] = field(default_factory=dict)
    """By the estimator's label."""


@dataclass(frozen=True, eq=False)
class Arm:
    """One estimator in one world. `key` changes with anything that could change its numbers."""

    label: str
    estimator: Estimator
    names: list[str]
    world: World
    seed: int
    stream: str
    key: str
    run: str
    """Differs each time that a config is prepared."""


@dataclass(frozen=True)
class Experiment:
    file: ConfigFile
    config: Config
    grid: Grid
    scenarios: list[Scenario]
    estimators: dict[str, Estimator]
    estimands: list[str]
    notes: list[str]
    core: str
    """Names the simjury, Python and libraries that compute it."""


class _Faults(dict[str, None]):
    """Each different fault, in the order found."""

    @contextmanager
    def under(self, where: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.update(dict.fromkeys(f"{where}{line}" for line in str(error).splitlines()))

    def add(self, fault: str) -> None:
        self[fault] = None

    def raise_any(self, name: str) -> None:
        if self:
            heading = f"{name} has {len(self)} {'fault' if len(self) == 1 else 'faults'}:"
            raise InputError("\n  ".join([heading, *list(self)[:_FAULTS_SHOWN]]))


def _config(table: dict[str, Any], faults: _Faults) -> Config:
    """The config or, so that checking can go on, as much of it as is sound."""
    with faults.under(""):
        return Config(**table)
    sound: dict[str, Any] = {"estimators": {"": "majority-vote"}}
    for key, value in table.items():
        with _Faults().under(""):
            Config(**sound | {key: value})
            sound[key] = value
    return Config(**sound)


def _named(value: Any) -> Any:
    """Options as plain data, in which 1 equals 1.0 and a function is its name."""
    if isinstance(value, dict):
        return [(key, _named(part)) for key, part in value.items()]
    return float(value) if type(value) is int else getattr(value, "__name__", value)


def _stream(generator: Generator) -> str:
    options: dict[str, Any] = generator.given() | {
        "kind": getattr(generator, "function", type(generator))
    }
    options["arguments"] = dict(sorted(options.get("arguments", {}).items()))
    # Where a data file is kept says nothing about the world.
    return digest(sorted(_named({key: value for key, value in options.items() if key != "data"})))


def _as_text(layout: Layout) -> str:
    """Stored results name their worlds by this text, so a binary panel's must never change."""
    if not layout.is_binary_panel:
        return repr(layout)
    variables = [
        f"Variable(name={each.name!r}, role={each.role!r}, levels={each.levels!r})"
        for each in layout.variables
    ]
    return f"Layout(variables=({', '.join(variables)}{',' * (len(variables) == 1)}))"


def _content(world: World, stream: str) -> str:
    arrays = [*world.joint.arrays, *(world.withheld or ())[1:]]
    if world.layout.is_crowd:  # they are too long to write out
        arrays = [np.frombuffer(sha256(np.ascontiguousarray(a).data).digest()) for a in arrays]
    design = world.observation
    observing = (
        world.n,
        dict(design.missing),
        design.verified,
        design.clusters,
        design.cluster_correlation,
    )
    return digest(
        stream, _as_text(world.layout), observing, [np.asarray(a).tobytes().hex() for a in arrays]
    )


def _observing(world: World) -> str:
    """All of a world but its table, with the code of any class that a generator made for it."""
    settings = [getattr(world, own.name) for own in fields(world) if own.name != "joint"]
    return fingerprint([type(world), type(world.joint), settings])


def _scenarios(
    grid: Grid, file: ConfigFile, run_file: FileRunner, faults: _Faults, notes: list[str]
) -> list[Scenario]:
    scenarios = [Scenario(factors) for factors in grid.factors]
    find_once = cache(partial(find, group="generators", folder=file.folder, run_file=run_file))
    cells = 0
    for scenario, options in zip(scenarios, grid.options, strict=True):
        with faults.under("generator: "):
            options = dict(options)
            if "kind" not in options:
                raise InputError("kind is required, such as 'trial', 'panel' or 'fitted'")
            if isinstance(data := options.get("data"), str) and (file.folder / data).is_file():
                options["data"] = str(file.folder / data)
            kind = options.pop("kind")
            found = find_once(kind) if isinstance(kind, str) else kind
            generator = make_generator(found, **options)
            try:
                scenario.world, scenario.stream = generator.world(), _stream(generator)
                scenario.content = _content(scenario.world, scenario.stream)
                cells += sum(array.size for array in scenario.world.joint.arrays)
                own = generator.notes() + ([] if is_split(scenario.world) else [_NOT_SPLIT])
                notes += [note for note in own if note not in notes]
            except Impossible as error:
                scenario.skipped = str(error)
        if cells > MAX_WORLD_CELLS:
            raise InputError(
                f"the scenarios' tables have more than {MAX_WORLD_CELLS:,} cells in all"
            )
    if not faults and not any(scenario.world for scenario in scenarios):
        faults.update(dict.fromkeys(f"no scenario is possible: {s.skipped}" for s in scenarios))
    return scenarios


def _estimators(
    config: Config, file: ConfigFile, run_file: FileRunner, faults: _Faults
) -> dict[str, Estimator]:
    estimators = {}
    for label, table in config.estimators.items():
        with faults.under(f"estimators.{label}: "):
            options = dict(table)
            found = find(options.pop("kind", label), "estimators", file.folder, run_file)
            estimators[label] = make_estimator(found, **options)
    if config.reference is not None and config.reference not in config.estimators:
        advice = suggest(config.reference, config.estimators)
        faults.add(f"reference is not an estimator; {advice}")
    return estimators


def _in_a_crowd(names: list[str], layout: Layout, named: set[str]) -> list[str]:
    """Scores take the place of each rater's own estimands, but for those that are named."""
    places = estimands_of(layout).places
    of_raters = {name for name in names if name in places} - {
        name for name, place in places.items() if place.axis in layout.groups
    }
    is_repetitive = "class_share" if len(layout.classes) == 2 else None  # prevalence says it all

    def is_wanted(name: str) -> bool:
        is_usual = name not in of_raters and family(name) != is_repetitive
        return is_usual or name in named or family(name) in named

    has_accuracies = any(family(name) == "accuracy" for name in of_raters)
    return [*filter(is_wanted, names), OF_LABELS, *(OF_RATERS if has_accuracies else ())]


def _offered(
    label: str,
    estimator: Estimator,
    config: Config,
    layouts: list[Layout],
    faults: _Faults,
    notes: list[str],
) -> Offers:
    offered = {}
    unsuited = _Faults()
    named = {*(config.estimands or ()), *config.focus}
    for layout in layouts:
        with unsuited.under(f"estimators.{label}: "):
            names = estimator.offered(layout, config.estimands)
            offered[layout] = defined_among(names, layout)
            if layout.is_crowd:
                offered[layout] = _in_a_crowd(offered[layout], layout, named)
    if offered:
        notes += [f"Skipped in some scenarios, {reason}." for reason in unsuited]
    else:
        faults.update(unsuited)
    return offered


def _estimands(
    config: Config, layouts: list[Layout], offers: dict[str, Offers], faults: _Faults
) -> list[str]:
    """Those that the config asks for, of all that some estimator offers."""
    by_estimator = {label: set[str]().union(*own.values()) for label, own in offers.items()}
    possible = set[str]().union(*by_estimator.values())
    defined = dict.fromkeys(name for layout in layouts for name in estimands_of(layout))
    defined |= dict.fromkeys(config.estimands or ())  # differences are there only when named
    defined = {name: None for name in defined if name not in SCORES} | dict.fromkeys(SCORES)
    estimands = [name for name in defined if name in possible]
    if estimands:
        with faults.under("estimands: "):
            estimands = choose(estimands, config.estimands)
        with faults.under("focus: "):
            choose(estimands, config.focus)
    for label, names in by_estimator.items():
        if offers[label] and names.isdisjoint(estimands):
            faults.add(f"estimators.{label}: it estimates none of the estimands asked for")
    return estimands


def _identity(label: str, estimator: Estimator) -> str:
    """A plug-in's label counts, so that no gap in a fingerprint can give it another's numbers."""
    return digest(fingerprint(estimator), None if is_built_in(estimator) else label)


def _add_arms(experiment: Experiment, offers: dict[str, Offers]) -> None:
    """Give each scenario an arm for every estimator that has something to estimate there."""
    seed = experiment.config.seed
    run = uuid.uuid4().hex
    wanted = set(experiment.estimands)
    prints = {
        label: _identity(label, estimator) for label, estimator in experiment.estimators.items()
    }
    for scenario in experiment.scenarios:
        if not (world := scenario.world):
            continue
        shared = digest(experiment.core, seed, scenario.content, _observing(world))
        for label, estimator in experiment.estimators.items():
            names = [name for name in offers[label].get(world.layout, ()) if name in wanted]
            if names:
                key = digest(shared, prints[label], names)
                arm = Arm(label, estimator, names, world, seed, scenario.stream, key, run)
                scenario.arms[label] = arm


def prepare(source: ConfigSource, replications: int | None = None) -> Experiment:
    """Raises one `InputError` with every fault. `replications` overrides the config's."""
    file = locate(source)
    faults = _Faults()
    override = {} if replications is None else {"replications": replications}
    config = _config(file.table | override, faults)

    grid = Grid({}, [], [])
    with faults.under("generator: "):
        grid = build_grid(config.generator, config.scenarios, config.samples, config.seed)
    notes: list[str] = []
    run_file = cache(run_anew)
    scenarios = _scenarios(grid, file, run_file, faults, notes)
    layouts = list(dict.fromkeys(each.world.layout for each in scenarios if each.world))

    estimators = _estimators(config, file, run_file, faults)
    offers = {
        label: _offered(label, e, config, layouts, faults, notes) for label, e in estimators.items()
    }
    estimands = _estimands(config, layouts, offers, faults)
    if (size := len(scenarios) * len(estimators) * len(estimands)) > MAX_SCORED:
        limit = f"the limit is {MAX_SCORED:,}. Name fewer in `estimands`"
        faults.add(f"scenarios × estimators × estimands is {size:,}; {limit}")
    faults.raise_any(file.name)

    core = digest(sources.core())
    experiment = Experiment(file, config, grid, scenarios, estimators, estimands, notes, core)
    _add_arms(experiment, offers)
    return experiment
