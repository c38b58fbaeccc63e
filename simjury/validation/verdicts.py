"""The rules that turn a validation's figures into a verdict for each estimand, and for a claim."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

from simjury.estimation.claims import Claim

Record = dict[str, Any]
WITHIN = 0.9
"""The share of samples in which an estimate must come within the tolerance."""
REJECTED_BELOW = 0.01
OWN_SHORTFALL, DEPARTED_SHORTFALL = 0.05, 0.25
"""How far coverage may fall below nominal, under the assumptions and under a departure."""
_NONE_AT = {"odds ratio": 1.0, "group ratio": 1.0, "delta": 0.0}


def in_words(world: Record) -> str:
    size = f"{world['size']:.2g}" if world["size"] < 10 else f"{world['size']:.0f}"
    if world["scale"] == "odds ratio":
        return f"an odds ratio of {size} (γ = {world['gamma']:.3f}; {world['family']})"
    if world["scale"] == "delta":
        return f"δ = {size} ({world['family']})"
    return f"a ratio of {size} between groups' odds of error ({world['family']})"


def _crossings(record: Record, excess: Callable[[Record], float]) -> Iterator[Record]:
    """In each family, the point between open worlds at which `excess` first passes zero."""
    own, *departed = record["worlds"]
    for _, members in itertools.groupby(departed, key=lambda world: world["family"]):
        worlds = list(members)
        before = own | {"size": _NONE_AT[worlds[0]["scale"]]}
        for world in filter(lambda world: world["open"], worlds):
            if excess(world) > 0:
                part = min(max(excess(before) / (excess(before) - excess(world) - 1e-12), 0), 1)
                low, high = before["size"], world["size"]
                size = (
                    low + part * (high - low)
                    if world["scale"] == "delta"
                    else low * (high / low) ** part
                )
                yield world | {
                    "size": size,
                    "gamma": before["gamma"] + part * (world["gamma"] - before["gamma"]),
                }
                break
            before = world


def _first(
    record: Record, excess: Callable[[Record], float]
) -> tuple[Record | None, Record | None]:
    """The mildest crossing that is a dependence, and the mildest that is some other departure."""
    found = sorted(_crossings(record, excess), key=lambda world: world["size"])
    dependences = [world for world in found if world["scale"] == "odds ratio"]
    return next(iter(dependences), None), next((w for w in found if w not in dependences), None)


def _coverage_shortfall(world: Record, name: str, level: float) -> float:
    """Beyond what Monte Carlo error explains. An estimator with no intervals has none."""
    found = world["measures"][name]
    return (
        -1.0
        if math.isnan(found["coverage"])
        else level - found["coverage"] - 2 * found["coverage_mcse"]
    )


def _fault(record: Record, name: str) -> str | None:
    """Why the estimate is unreliable whatever the dependence, if it is."""
    own, tolerance = record["worlds"][0], record["tolerance"]
    found, (low, high) = own["measures"][name], record["free"].get(name, (0, 0))
    if math.isnan(record["estimates"][name]["estimate"]) or high - low > tolerance:
        ends = f": anything from {low:.2f} to {high:.2f} fits equally well" if high > low else ""
        return f"The data do not identify it{ends}."
    if record["fit_p_value"] < REJECTED_BELOW:
        return (
            f"The data reject the model's assumptions (bootstrap p = {record['fit_p_value']:.3f})."
        )
    if found["failure_rate"] > 0.05:
        return f"The estimator fails on {found['failure_rate']:.0%} of samples like this one."
    if abs(found["bias"]) > tolerance:
        return f"It is off by {found['bias']:+.2f} on average even when its own assumptions hold."
    if found["within"] < WITHIN:
        return (
            f"It is too noisy: even when its assumptions hold, only {found['within']:.0%} of "
            f"samples of this size come within {tolerance:g} of the truth."
        )
    if _coverage_shortfall(own, name, record["level"]) > OWN_SHORTFALL:
        return (
            f"Its intervals hold the truth only {found['coverage']:.0%} of the time even when its "
            "assumptions hold."
        )
    return None


def verdict(record: Record, name: str) -> Record:
    tolerance, estimate = record["tolerance"], record["estimates"][name]["estimate"]
    checks: dict[str, Callable[[Record], float]] = {
        f"its error passes {tolerance:g}": lambda w: abs(estimate - w["truth"][name]) - tolerance,
        f"it often misses by more than {tolerance:g}": lambda w: (
            WITHIN - w["measures"][name]["within"]
        ),
        "its intervals stop covering": lambda w: (
            _coverage_shortfall(w, name, record["level"]) - DEPARTED_SHORTFALL
        ),
    }
    crossings = {what: _first(record, excess) for what, excess in checks.items()}
    tipping = next(iter(crossings.values()))[0]
    point = {
        "tipping_odds_ratio": tipping and tipping["size"],
        "tipping_gamma": tipping and tipping["gamma"],
    }
    if fault := _fault(record, name):
        return {"verdict": "unreliable", "reason": fault} | point
    for what, worlds in crossings.items():
        if any(worlds):
            where = " or at ".join(in_words(world) for world in worlds if world)
            reason = (
                f"It holds only below a departure that the data cannot rule out: {what} at {where}."
            )
            return {"verdict": "conditional", "reason": reason} | point
    reason = (
        f"It stays within {tolerance:g} of the truth, with intervals that cover, under every "
        "departure that the data leave open, up to an odds ratio of "
        f"{record['max_odds_ratio']:.3g}."
    )
    return {"verdict": "reliable", "reason": reason} | point


def judge_claim(record: Record, claim: Claim) -> Record:
    found = record["estimates"][claim.estimand]
    dependence, other = _first(record, lambda world: -claim.margin(world["truth"][claim.estimand]))
    shown = bool(claim.shown_by(found["lower"], found["upper"]))
    figures = (
        f"{claim.estimand} is {found['estimate']:.3f}, interval {found['lower']:.3f} to "
        f"{found['upper']:.3f}"
    )
    holds = claim.margin(found["estimate"]) > 0
    if math.isnan(found["estimate"]):
        reason = "The data identify no one value, " + (
            "but support it throughout." if shown else "and do not settle it."
        )
    elif not holds:
        reason = f"The estimate itself goes against it: {figures}."
    else:
        reason = (
            f"The data support it: {figures}."
            if shown
            else f"The estimate agrees, but chance could explain that: {figures}."
        )
        where = " or by ".join(in_words(world) for world in (dependence, other) if world)
        reason += (
            f" It is overturned by {where}."
            if where
            else " No plausible departure overturns the estimate."
        )
    point = dependence if holds else None
    return {
        "claim": claim.text,
        "supported": shown,
        "reason": reason,
        "overturning_odds_ratio": point and point["size"],
        "overturning_gamma": point and point["gamma"],
    }
