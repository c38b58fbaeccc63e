"""`check`: does a plug-in behave as simjury needs it to?"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simjury.core.distributions import Joint
from simjury.core.errors import InputError
from simjury.core.estimands import estimands_of, truth
from simjury.core.estimates import Estimates
from simjury.core.tables import Array, Counts, Layout
from simjury.core.world import World
from simjury.display.document import Document, Shown, Table
from simjury.plugins.discovery import make_estimator, make_generator, name_of
from simjury.plugins.estimator import Estimator, Scope
from simjury.plugins.generator import Generator
from simjury.simulation.guard import estimate_safely
from simjury.simulation.sampling import samples


class Check(NamedTuple):
    name: str
    outcome: str
    """`pass`, `FAIL`, or `note` for what is allowed but worth knowing."""
    detail: str = ""


_TABLES = 6
_ROUNDING = 1e-9
_SAME_ANSWER = 1e-12
_CONSISTENT = 0.01
"""Endless data are only a large sample, so an error below this is allowed."""
_MARGIN_RATERS = 8
"""A world that is too large for a table is judged by a margin of this many binary raters."""
_CROWD = {"n": 300, "raters": 40, "classes": 3, "repeats": 0.05}
_FIX_SEED = "fix the seed of any random numbers that it uses"


def _must(name: str, holds: object, otherwise: str) -> Check:
    return Check(name, "pass") if holds else Check(name, "FAIL", otherwise)


def _should(name: str, holds: object, otherwise: str) -> Check:
    return Check(name, "pass") if holds else Check(name, "note", otherwise)


def _worlds(estimator: Estimator) -> Iterator[World]:
    trial = {"n": 1000, "jury_accuracy": 0.85}
    if estimator.scope is not Scope.CROWDS:  # a method for crowds seldom suits two raters
        yield make_generator("trial", prevalence=0.7, **trial).world()
    rates = {"a": (0.9, 0.95), "b": (0.85, 0.9), "c": (0.8, 0.85)}
    raters = {name: {"sensitivity": se, "specificity": sp} for name, (se, sp) in rates.items()}
    yield make_generator("panel", n=1000, prevalence=0.3, raters=raters).world()
    yield make_generator("trial", groups={"low": 0.3, "high": 0.8}, **trial).world()
    yield make_generator("trial", prevalence=0.7, evidence=True, **trial).world()
    five = raters | {"d": raters["b"], "e": raters["c"]}
    yield make_generator("random-effects", n=5000, prevalence=0.3, raters=five, loading=0.5).world()
    yield make_generator("panel", n=1000, prevalence=0.3, raters=raters, verified=0.2).world()


def _suitable(estimator: Estimator) -> tuple[World | None, str]:
    """The first world in which it gives estimates, or else ranges; and why others will not do."""
    reasons = []
    with_ranges = None
    for world in _worlds(estimator):
        try:
            names = estimator.estimands(estimator.sees(world.layout))
        except InputError as error:
            reasons.append(str(error))
            continue
        plain = estimator.without_intervals()
        result = estimate_safely(plain, next(samples(world, 1, 0, "check")), names)
        if not result.failures and not np.isnan(result.estimate).any():
            return world, ""
        if not np.isnan(result.ranges_on(result.names)).any():
            with_ranges = with_ranges or world
        reasons.append(result.failures.get(0, "not identified"))
    return with_ranges, "; ".join(dict.fromkeys(reasons))


def _are_same(one: Array, other: Array) -> bool:
    return np.allclose(one, other, rtol=0, atol=_SAME_ANSWER, equal_nan=True)


def _check_repeatable(estimator: Estimator, counts: Counts, result: Estimates) -> Iterator[Check]:
    def answers(tables: Counts) -> Array:
        return estimate_safely(estimator, tables, result.names).on(result.names)

    yield _must("repeats its answers", _are_same(answers(counts), result.values), _FIX_SEED)
    backwards = [answers(counts[[table]]) for table in reversed(range(len(counts)))]
    singly = np.concatenate(backwards[::-1], axis=1)
    fault = "a table's answer depends on the others"
    yield _must("answers each table on its own", _are_same(singly, result.values), fault)


def _check_bounds(result: Estimates, seen: Layout) -> Check:
    defined = [estimands_of(seen)[name] for name in result.names]
    too_low = result.estimate < [estimand.low - _ROUNDING for estimand in defined]
    too_high = result.estimate > [estimand.high + _ROUNDING for estimand in defined]
    outside = np.compress((too_low | too_high).any(axis=0), result.names).tolist()
    return _must("stays in each estimand's range", not outside, ", ".join(outside))


def _check_empty_cells(plain: Estimator, world: World, counts: Counts, names: list[str]) -> Check:
    all_in_one_cell = counts.resampled(np.eye(1, len(counts.patterns), dtype=int) * world.n)
    failure = estimate_safely(plain, all_in_one_cell, names).failures.get(0)
    return _should("copes with empty cells", failure is None, f"counted as a failure: {failure}")


def _check_consistent(plain: Estimator, world: World, names: list[str]) -> Check:
    endless = estimate_safely(plain, world.expected(plain.endless), names)
    limit = endless.on(names)[0, 0]
    true_values = truth(world.joint.select(plain.sees(world.layout)), names)
    truths = list(true_values.values())
    nearest_in_range = np.clip(truths, *endless.ranges_on(names)[:, 0])
    worst = np.max(np.abs(np.where(np.isnan(limit), nearest_in_range, limit) - truths), initial=0)
    detail = f"off by up to {worst:.3f} with endless data"
    return _should("is consistent", worst < _CONSISTENT, detail)


def _check_on_a_crowd(estimator: Estimator, verified: float) -> Iterator[Check]:
    world = make_generator("crowd", **_CROWD, verified=verified).world()
    crowd = next(samples(world, 1, 0, "check"))
    try:
        names = estimator.offered(world.layout)
    except InputError as error:
        yield Check("copes with a crowd", "note", str(error))
        return
    result = estimate_safely(estimator, crowd, names)
    yield _must("copes with a crowd", not result.failures, result.failures.get(0, ""))
    if not result.failures:
        again = estimate_safely(estimator, crowd, names).on(result.names)
        yield _must("repeats its answers on a crowd", _are_same(again, result.values), _FIX_SEED)


def _check_estimator(estimator: Estimator) -> Iterator[Check]:
    world, reason = _suitable(estimator)
    yield _must("gives estimates in a worker process", world, reason)
    if world is None:
        return
    seen = estimator.sees(world.layout)
    counts = next(samples(world, _TABLES, 0, "check"))
    began = time.perf_counter()
    result = estimate_safely(estimator, counts, estimator.estimands(seen))
    milliseconds = 1000 * (time.perf_counter() - began) / len(counts)

    first_failure = next(iter(result.failures.values()), "")
    yield _must("copes with ordinary samples", not result.failures, first_failure)
    yield from _check_repeatable(estimator, counts, result)
    yield _check_bounds(result, seen)
    yield _should("gives no warnings", not result.warnings, next(iter(result.warnings), ""))
    plain = estimator.without_intervals()
    yield _check_empty_cells(plain, world, counts, result.names)
    yield _check_consistent(plain, world, result.names)
    if estimator.scope is Scope.CROWDS:
        yield from _check_on_a_crowd(estimator, world.observation.verified)
    variables = ", ".join(world.layout.names)
    yield Check("time", "note", f"{milliseconds:,.1f} ms a replication, on {variables}")


def _check_generator(generator: Generator) -> Iterator[Check]:
    try:
        world = generator.world()
    except InputError as error:
        yield Check("makes a world", "FAIL", str(error))
        return
    shown = world.joint
    if not isinstance(shown, Joint):
        raters = world.layout.raters[: _MARGIN_RATERS if world.layout.is_binary_panel else 1]
        shown = shown.select(world.layout.select(raters))
    table = shown.probabilities

    fits = table.shape == shown.layout.shape and world.layout.raters
    yield _must("makes a world", fits, "its table does not match its variables")
    is_distribution = table.min() >= 0 and abs(table.sum() - 1) < _ROUNDING
    yield _must("gives probabilities", is_distribution, "they must be non-negative and sum to 1")
    repeats = world.joint.is_close_to(generator.world().joint)
    yield _must("repeats its table", repeats, "it must return the exact table, not a sample")
    is_defined = np.isfinite(list(truth(world.joint).values())).all()
    yield _should("defines every estimand", is_defined, "some condition on an impossible event")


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


def check(
    plugin: str | Callable[..., object] | Estimator | Generator,
    *,
    generator: bool = False,
    **options: Any,
) -> Conformance:
    """Run the conformance suite on an estimator or a generator.

    Args:
        plugin: A kind such as "mine.py:name", or a function, class or instance.
        generator: Whether it is a generator.
        options: The plug-in's own. A generator's `n` is 1,000 unless it is given.
    """
    kind: Any = plugin  # `generator` says which of the types it is
    if generator:
        checks = _check_generator(make_generator(kind, **{"n": 1000} | options))
    else:
        checks = _check_estimator(make_estimator(kind, **options))
    return Conformance(name_of(plugin), list(checks))
