"""`check`: does a plug-in behave as simjury needs it to?"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from simjury.core.distributions import Joint
from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of, truth
from simjury.core.world import World
from simjury.display.document import Document, Shown, Table
from simjury.plugins.discovery import make_estimator, make_generator, name_of
from simjury.plugins.estimator import Estimator
from simjury.plugins.generator import Generator
from simjury.simulation.guard import estimate_safely
from simjury.simulation.sampling import samples


class Check(NamedTuple):
    name: str
    outcome: str
    """`pass`, `FAIL`, or `note` for what is allowed but worth knowing."""
    detail: str = ""


def _must(name: str, holds: Any, otherwise: str, outcome: str = "FAIL") -> Check:
    return Check(name, "pass") if holds else Check(name, outcome, otherwise)


def _worlds() -> Iterator[World]:
    trial = {"n": 1000, "jury_accuracy": 0.85}
    yield make_generator("trial", prevalence=0.7, **trial).world()
    rates = {"a": (0.9, 0.95), "b": (0.85, 0.9), "c": (0.8, 0.85)}
    raters = {name: {"sensitivity": se, "specificity": sp} for name, (se, sp) in rates.items()}
    yield make_generator("panel", n=1000, prevalence=0.3, raters=raters).world()
    yield make_generator("trial", groups={"low": 0.3, "high": 0.8}, **trial).world()
    yield make_generator("trial", prevalence=0.7, evidence=True, **trial).world()
    five = raters | {"d": raters["b"], "e": raters["c"]}
    yield make_generator("random-effects", n=5000, prevalence=0.3, raters=five, loading=0.5).world()


def _suitable(estimator: Estimator) -> tuple[World | None, str]:
    """The first world in which it gives estimates, or else why it gave none."""
    reasons = []
    for world in _worlds():
        try:
            names = estimator.estimands(estimator.sees(world.layout))
        except InputError as error:
            reasons.append(str(error))
            continue
        plain = estimator.without_intervals()
        result = estimate_safely(plain, next(samples(world, 1, 0, "check")), names)
        if not result.failures and not np.isnan(result.estimate).any():
            return world, ""
        reasons.append(result.failures.get(0, "not identified"))
    return None, "; ".join(dict.fromkeys(reasons))


def _check_estimator(estimator: Estimator) -> Iterator[Check]:
    world, reason = _suitable(estimator)
    yield _must("gives estimates in a worker process", world, reason)
    if world is None:
        return
    names, counts = (
        estimator.estimands(estimator.sees(world.layout)),
        next(samples(world, 6, 0, "check")),
    )
    began, result = time.perf_counter(), estimate_safely(estimator, counts, names)
    seconds, names = (time.perf_counter() - began) / len(counts), result.names
    yield _must(
        "copes with ordinary samples", not result.failures, next(iter(result.failures.values()), "")
    )
    same = partial(np.allclose, b=result.values, rtol=0, atol=1e-12, equal_nan=True)
    again = estimate_safely(estimator, counts, names).on(names)
    yield _must(
        "repeats its answers", same(again), "fix the seed of any random numbers that it uses"
    )
    singly = [
        estimate_safely(estimator, counts[[k]], names).on(names)
        for k in reversed(range(len(counts)))
    ]
    yield _must(
        "answers each table on its own",
        same(np.concatenate(singly[::-1], axis=1)),
        "a table's answer depends on the others",
    )
    defined = [estimands_of(estimator.sees(world.layout))[name] for name in names]
    outside = (result.estimate < [e.low - 1e-9 for e in defined]) | (
        result.estimate > [e.high + 1e-9 for e in defined]
    )
    yield _must(
        "stays in each estimand's range",
        not outside.any(),
        ", ".join(np.compress(outside.any(axis=0), names)),
    )
    yield _must("gives no warnings", not result.warnings, next(iter(result.warnings), ""), "note")

    plain = estimator.without_intervals()
    unanimous = counts.resampled(np.eye(1, len(counts.patterns), dtype=int) * world.n)
    failures = estimate_safely(plain, unanimous, names).failures
    yield _must(
        "copes with empty cells", not failures, f"counted as a failure: {failures.get(0)}", "note"
    )
    limit = estimate_safely(plain, world.expected(estimator.endless), names).on(names)[0, 0]
    errors = np.abs(
        limit - list(truth(world.joint.select(estimator.sees(world.layout)), names).values())
    )
    detail = f"off by up to {np.max(errors, initial=0):.3f} with endless data"
    yield _must("is consistent", (errors < 0.01).all(), detail, "note")
    yield Check(
        "time",
        "note",
        f"{1000 * seconds:,.1f} ms a replication, on {', '.join(world.layout.names)}",
    )


def _check_generator(generator: Generator) -> Iterator[Check]:
    try:
        world = generator.world()
    except InputError as error:
        yield Check("makes a world", "FAIL", str(error))
        return
    # A world that is too large for a table is judged by a margin.
    is_table = isinstance(world.joint, Joint)
    shown = (
        world.joint
        if is_table
        else world.joint.select(world.layout.select(world.layout.raters[:8]))
    )
    table = shown.probabilities
    yield _must(
        "makes a world",
        table.shape == shown.layout.shape and world.layout.raters,
        "its table does not match its variables",
    )
    yield _must(
        "gives probabilities",
        table.min() >= 0 and abs(table.sum() - 1) < 1e-9,
        "they must be non-negative and sum to 1",
    )
    yield _must(
        "repeats its table",
        world.joint.is_close_to(generator.world().joint),
        "it must return the exact table, not a sample",
    )
    yield _must(
        "defines every estimand",
        np.isfinite(list(truth(world.joint).values())).all(),
        "some condition on an impossible event",
        "note",
    )


@dataclass(frozen=True, repr=False)
class Conformance(Shown):
    plugin: str
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.outcome != "FAIL" for check in self.checks)

    def document(self) -> Document:
        document = Document(f"{self.plugin} {'conforms' if self.passed else 'does not conform'}")
        document.add("", Table("checks", ["check", "outcome", "detail"], self.checks))
        return document


def check(plugin: Any, *, generator: bool = False, **options: Any) -> Conformance:
    """Run the conformance suite on an estimator or, with `generator`, on a generator."""
    name = name_of(plugin)
    if generator:
        return Conformance(
            name, list(_check_generator(make_generator(plugin, **{"n": 1000} | options)))
        )
    return Conformance(name, list(_check_estimator(make_estimator(plugin, **options))))
