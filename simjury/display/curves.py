"""Figures of a validation, a plan and the paper's Figure 1."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simjury.display.style import (
    GUIDE,
    label_axes,
    legend,
    log_axis,
    panels,
    scale_for,
    series,
    styled,
)


@styled
def sensitivity(validation: Any, names: list[str] | None = None) -> Figure:
    """Each estimand's truth against the raters' dependence, with the data held fixed."""
    record = getattr(validation, "record", validation)
    names, (own, *departed) = names or list(record["verdicts"])[:12], record["worlds"]
    families: dict[str, list[Any]] = {}
    for world in departed:
        if world["scale"] == "odds ratio":
            families.setdefault(world["family"], [own]).append(world)
    figure, axes = panels(len(names), "The truth, if raters err together", height=2.0, sharey=False)
    handles: dict[str, Any] = {}
    for axis, name in zip(axes, names, strict=True):
        estimate, tolerance = record["estimates"][name]["estimate"], record["tolerance"]
        if estimate is not None:
            band = axis.axhspan(
                estimate - tolerance, estimate + tolerance, color="#e4e4e4", linewidth=0
            )
            handles["estimate ± tolerance"] = band
            axis.axhline(estimate, **GUIDE)
        # Single pairs share one look once there are too many to tell apart.
        for number, (family, worlds) in enumerate(families.items()):
            merged = number > 1 and len(families) > 6
            look: Any = series(7 if merged else number) | {
                "linewidth": 0.7 if number > 1 else 1.3,
                "markersize": 3,
            }
            sizes, values = np.array([[w["size"], w["truth"][name]] for w in worlds], float).T
            is_open = np.array([world["open"] for world in worlds])
            (line,) = axis.plot(sizes, np.where(is_open, values, np.nan), **look)
            handles["one pair errs together" if merged else family] = line
            axis.plot(
                sizes[~is_open], values[~is_open], "x", color=look["color"], alpha=0.5, markersize=3
            )
        axis.set_title(f"{name}\n{record['verdicts'][name]['verdict']}")
    axes[0].set_xlim(0.9, 1.1 * record["max_odds_ratio"])
    log_axis(axes[0], 1, record["max_odds_ratio"])
    label_axes(figure, axes, "odds ratio given the truth", "true value")
    legend(figure, handles)
    return figure


@styled
def alternatives(plan: Any) -> Figure:
    """How each design's precision grows with the number of cases."""
    record = getattr(plan, "record", plan)
    figure, (axis,) = panels(1, record["goal"], height=3.0)
    handles, sizes = {}, []
    for number, design in enumerate(record["designs"]):
        n, value, mcse = np.array(design["curve"], float).reshape(-1, 3).T
        look, needed = series(number), f"{design['n']:,} cases" if design["n"] else "never"
        (handles[f"{design['design']}: {needed}"],) = axis.plot(n, value, **look)
        axis.fill_between(
            n, value - 1.96 * mcse, value + 1.96 * mcse, color=look["color"], alpha=0.2, linewidth=0
        )
        sizes += list(n)
    axis.axhline(record["target"], **GUIDE)
    scale_for(axis, sizes)
    axis.set(
        xlabel="cases",
        ylabel=record["measure"],
        ylim=(0, 1.02 if record["measure"] == "power" else None),
    )
    legend(figure, handles)
    return figure


@styled
def convictions(computed: dict[str, list[float]], printed: dict[str, list[float]]) -> Figure:
    figure, (axis,) = panels(1, "Conviction rates in the NCSC cases")
    handles = {}
    for number, rater in enumerate(computed):
        for source, rates, line in ("Table 3", computed, "-"), ("as printed", printed, ":"):
            strengths = ["weak", "medium", "strong"]
            (handles[f"{rater}, {source}"],) = axis.plot(
                strengths, rates[rater], linestyle=line, **series(number)
            )
    axis.set(
        xlabel="the rater's own view of the evidence", ylabel="conviction rate", ylim=(0, 1.02)
    )
    legend(figure, handles)
    return figure
