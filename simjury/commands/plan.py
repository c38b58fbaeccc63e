"""`plan`: how many cases a study needs, and whether something else would serve better."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from simjury.commands.records import Recorded
from simjury.core.errors import InputError
from simjury.core.estimands import choose, family, truth
from simjury.core.options import OddsRatio, Options, Positive, Proportion
from simjury.core.strict_json import plain
from simjury.core.world import World
from simjury.display.document import Document
from simjury.display.plan_report import plan_document
from simjury.estimation.choice import Choice, choose_estimator, how_read, read_with
from simjury.estimation.claims import Claim
from simjury.planning.alternatives import StudyDesign, designs
from simjury.plugins.discovery import make_generator
from simjury.reading.reader import Source
from simjury.scoring.measures import measure
from simjury.simulation.guard import estimate_safely
from simjury.simulation.sampling import simulate
from simjury.simulation.workers import Workers
from simjury.validation.departures import Departures

FEWEST, MOST = 20, 10_000_000
_NORMAL = NormalDist()


class Goal(Options):
    width: Positive | None = None
    rmse: Positive | None = None
    claim: str | None = None
    power: Proportion = 0.8
    estimand: str | None = None
    odds_ratio: OddsRatio = 1.0
    verify: float = Field(0.1, ge=0, le=1)
    replications: int = Field(400, ge=50, le=100_000)
    seed: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if sum(target is not None for target in (self.width, self.rmse, self.claim)) != 1:
            raise ValueError("give one target: --width, --rmse or --claim")
        return self

    @property
    def measure(self) -> str:
        return "width" if self.width else "rmse" if self.rmse else "power"

    @property
    def target(self) -> float:
        return self.width or self.rmse or self.power


@dataclass
class _Search:
    """Find one design's n. Shortfall, the log of measure over target, falls about as -log(n)/2."""

    design: StudyDesign
    goal: Goal
    name: str
    claim: Claim | None

    def __post_init__(self) -> None:
        self.theta = truth(self.design.world.joint, [self.name])[self.name]
        self.curve: dict[int, tuple[float, float]] = {}

    def shortfall(self, n: int, replications: int) -> tuple[float, float]:
        """With its Monte Carlo standard error."""
        goal, estimator = self.goal, self.design.estimator
        estimator = estimator.without_intervals() if goal.rmse else estimator
        values = simulate(
            estimator, replace(self.design.world, n=n), [self.name], replications, goal.seed, n
        )
        if self.claim is None:
            found = measure(values, np.array([self.theta]))[goal.measure]
            value, mcse = self.curve[n] = float(found.value[0]), float(found.mcse[0])
            # Too many samples with no estimate are a shortfall, however good the others are.
            if not found.n_used[0] >= 0.9 * replications:
                return max(math.log(2), np.nan_to_num(math.log(value / goal.target))), 0.1
            return math.log(max(value, 1e-12) / goal.target), max(mcse / max(value, 1e-12), 1e-4)
        power = float(self.claim.shown_by(values[2], values[3]).mean())
        self.curve[n] = power, math.sqrt(power * (1 - power) / replications)
        power, critical = (
            min(max(power, 0.06), 1 - 0.5 / replications),
            _NORMAL.inv_cdf(0.5 + estimator.level / 2),
        )
        z = _NORMAL.inv_cdf(power)
        strength = max(critical + z, 0.1)
        mcse = math.sqrt(power * (1 - power) / replications) / _NORMAL.pdf(z) / strength
        return math.log(max(critical + _NORMAL.inv_cdf(goal.power), 0.1) / strength), mcse

    def obstacle(self) -> tuple[float, str]:
        """The bias with endless data, and why no n is enough, if none is."""
        estimator = self.design.estimator.without_intervals()
        result = estimate_safely(
            estimator, self.design.world.expected(estimator.endless), [self.name]
        )
        limit = float(result.on([self.name])[0, 0, 0])
        bias = limit - self.theta
        if math.isnan(limit):
            return bias, result.failures.get(0, "this design does not identify it")
        if self.claim and self.claim.margin(limit) <= 0:
            return bias, f"a bias of {bias:+.3f} puts the estimate on the wrong side, whatever n is"
        if abs(bias) >= (self.goal.rmse or (self.goal.width or math.inf) / 2):
            return bias, f"a bias of {bias:+.3f} sets a floor that no n can beat"
        return bias, ""

    def _locate(self) -> float:
        low, high, n = FEWEST - 1, MOST + 1, 500
        for _ in range(12):
            shortfall = self.shortfall(n, max(self.goal.replications // 4, 50))[0]
            low, high = (n, high) if shortfall > 0 else (low, n)
            if abs(shortfall) < 0.08 or high < 1.3 * low:
                break
            n = int(np.clip(n * np.clip(math.exp(2 * shortfall), 1 / 8, 8), FEWEST, MOST))
            n = n if low < n < high else round(math.sqrt(low * high))
        return n if low < MOST else math.inf

    def _refine(self, n: float) -> list[int]:
        """Where a line through nearby sizes meets the target, with 95% Monte Carlo limits."""
        for _ in range(4):
            sizes = np.round(n * np.array([0.7, 1, 1.4])).astype(int)
            shortfalls, errors = np.transpose(
                [self.shortfall(int(size), self.goal.replications) for size in sizes]
            )
            (slope, middle), covariance = np.polyfit(
                np.log(sizes / n), shortfalls, 1, w=1 / errors, cov="unscaled"
            )
            slope = min(slope, -0.05)
            step = float(np.clip(-middle / slope, -1.5, 1.5))
            n = min(max(n * math.exp(step), FEWEST), MOST)
            if abs(step) < 0.4 or n in (FEWEST, MOST):
                break
        spread = 1.96 * math.sqrt(np.array([step, 1]) @ covariance @ [step, 1]) / -slope
        return [math.ceil(n * math.exp(min(k * spread, 5))) for k in (0, -1, 1)]

    def run(self) -> dict[str, Any]:
        (bias, obstacle), found = self.obstacle(), [None] * 3
        if not obstacle and (n := self._locate()) <= MOST:
            found = self._refine(n)  # type: ignore[assignment]
        elif not obstacle:
            obstacle = f"even {MOST:,} cases are too few"
        for size in (
            [round(found[0] * k) for k in (0.25, 3)] if found[0] else (250, 1000, 4000, 16000)
        ):
            self.shortfall(max(size, FEWEST), max(self.goal.replications // 4, 50))
        described = {
            "design": self.design.name,
            "detail": self.design.detail,
            "bias": bias,
            "obstacle": obstacle,
        }
        curve = [[n, *point] for n, point in sorted(self.curve.items())]
        return (
            described | dict(zip(("n", "n_low", "n_high"), found, strict=True)) | {"curve": curve}
        )


class Plan(Recorded):
    kind = "plan"

    @property
    def designs(self) -> pd.DataFrame:
        """Each design's n with Monte Carlo limits, or its obstacle, and its lasting bias."""
        return pd.DataFrame(self.record["designs"]).drop(columns="curve").set_index("design")

    def document(self) -> Document:
        return plan_document(self.record)


def _pilot_world(
    data: Source, kind: Any, goal: Goal, options: dict[str, Any]
) -> tuple[World, Choice, list[str]]:
    """The world that the pilot data suggest, the estimator, and how the data were read."""
    ratings, options = read_with(data, options)
    counts = ratings.counts
    choice = choose_estimator(kind, options, counts)
    departures = Departures(choice.estimator.view(counts), choice.estimator)
    departure = departures.none
    if goal.odds_ratio != 1:
        (departure,) = departures.together(departures.pairs, "", [goal.odds_ratio])
    return (
        World.like(departure.joint, departures.counts),
        choice,
        how_read(ratings, departures.counts),
    )


def plan(
    data: Source | None = None,
    estimator: Any = None,
    *,
    rates: Mapping[str, Sequence[float]] | None = None,
    prevalence: float | Mapping[str, float] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Plan:
    """The smallest study that meets a target: a `width`, an `rmse`, or `power` for a `claim`.

    Start from pilot `data`, or from `rates`, each rater's (sensitivity, specificity), and a
    `prevalence`, or one for each group. Other options are those of `estimate`, and `estimand`,
    `odds_ratio` (the dependence that really holds), `verify`, `replications` and `seed`.
    """
    options = {key: value for key, value in options.items() if value is not None}
    goal = Goal.take_from(options)
    if (data is None) == (not rates) or (data is None) == (prevalence is None):
        raise InputError("give either pilot data, or each rater's rates and a prevalence")
    if data is not None:
        world, choice, reading = _pilot_world(data, estimator, goal, options)
    else:
        raters = {
            k: dict(zip(("sensitivity", "specificity"), v, strict=False))
            for k, v in (rates or {}).items()
        }
        mix = {"groups" if isinstance(prevalence, Mapping) else "prevalence": prevalence}
        world = make_generator(
            "panel", n=1, raters=raters, odds_ratio=goal.odds_ratio, **mix
        ).world()
        choice = choose_estimator(estimator, options, world.expected(1))
        world, reading = world.select(choice.estimator.sees(world.layout)), []

    if choice.estimator.interval == "none" and not goal.rmse:
        raise InputError("a target width or power needs an interval")
    claim = Claim.parse(goal.claim, choice.estimator, world.layout) if goal.claim else None
    offered = choice.estimator.estimands(world.layout)
    usual = [name for name in offered if family(name) == "accuracy"] or offered
    name = (
        claim.estimand
        if claim
        else (choose(offered, [goal.estimand]) if goal.estimand else usual)[-1]
    )
    theta = truth(world.joint, [name])[name]
    if claim and claim.margin(theta) <= 0:
        raise InputError(f"the claim is false in the assumed world, where {name} is {theta:.3f}")
    if name in ("agreement", "delta", "gamma") or name.endswith("_difference"):
        compared = [
            d for d in designs(world, choice.estimator, goal.verify) if d.name != "another rater"
        ]
    else:
        compared = list(designs(world, choice.estimator, goal.verify))

    searches = [(_Search(design, goal, name, claim),) for design in compared]
    seconds = goal.replications * world.table_size / 2000
    found = {each["design"]: each for each in Workers(jobs).map(_Search.run, searches, seconds)}
    aim = (
        f"{goal.power:.0%} power to show {goal.claim}"
        if claim
        else f"{'An interval width' if goal.width else 'An RMSE'} of {goal.target:g} for {name}"
    )
    record = {
        "goal": aim,
        "reading": reading,
        "measure": goal.measure,
        "target": goal.target,
        "estimand": name,
        "truth": theta,
    }
    record |= {
        "estimator": choice.label,
        "odds_ratio": goal.odds_ratio,
        "replications": goal.replications,
    }
    result = Plan(plain(record | {"designs": [found[design.name] for design in compared]}))
    return result if out is None else result.save(out)
