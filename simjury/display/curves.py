"""Figures of a validation and the paper's Figure 1."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simjury.display.style import (
    GUIDE,
    label_axes,
    legend,
    log_axis,
    panels,
    series,
    styled,
)
from simjury.validation.records import Assessment, Scale, TriedWorld, ValidationRecord

_REJECTED: dict[str, Any] = {"marker": "x", "linestyle": "none", "markersize": 4}


def _draw_family(
    axis: Axes, worlds: Sequence[TriedWorld], name: str, look: int
) -> dict[str, Artist]:
    """A line through the open worlds, and a cross at each that the data reject."""
    sizes = np.array([world.size for world in worlds])
    truths = np.array([world.truth[name] for world in worlds])
    is_open = np.array([world.open for world in worlds])
    style = series(look)
    (line,) = axis.plot(sizes, np.where(is_open, truths, np.nan), markersize=3, **style)
    handles: dict[str, Artist] = {f"refitted: {worlds[-1].family}": line}
    if not is_open.all():
        axis.plot(sizes[~is_open], truths[~is_open], color=style["color"], **_REJECTED)
        handles["a refit that the data reject"] = Line2D([], [], color="#555555", **_REJECTED)
    return handles


def _draw_dependences(axis: Axes, assessment: Assessment, name: str) -> dict[str, Artist]:
    families = [
        worlds for worlds in assessment.families.values() if worlds[0].scale is Scale.ODDS_RATIO
    ]
    handles: dict[str, Artist] = {}
    for look, worlds in enumerate(families):
        handles |= _draw_family(axis, [assessment.assumed, *worlds], name, look)
    return handles


def _draw_bounds(axis: Axes, assessment: Assessment, name: str) -> dict[str, Artist]:
    if not (ladder := assessment.ladder(name)):
        return {}
    lower, _ = axis.plot(list(ladder), list(ladder.values()), ".-", color="black", markersize=3)
    return {"bounds": lower}


def _title(record: ValidationRecord, name: str) -> str:
    """It names the doubts that the bounds leave out, so that the curves do not reassure alone."""
    verdict = record.verdicts[name]
    lines = [name, str(verdict.verdict)]
    if doubts := ", ".join(verdict.open_doubts):
        low, high = widest = record.assessment.widest(name)
        is_wider = widest != record.assessment.bounds(name) and not math.isnan(low)
        lines.append(f"† if {doubts}: {low:.2f} to {high:.2f}" if is_wider else f"† {doubts}")
    return "\n".join(lines)


@styled
def sensitivity(record: ValidationRecord, names: Sequence[str]) -> Figure:
    """Each estimand's truth against the raters' dependence, with the data held fixed."""
    assessment = record.assessment
    tolerance = assessment.tolerance
    figure, axes = panels(len(names), "The truth, if raters err together", height=2.0, sharey=False)
    handles: dict[str, Artist] = {}
    for axis, name in zip(axes, names, strict=True):
        estimate = record.estimated.estimates[name].estimate
        if not math.isnan(estimate):
            handles["estimate ± tolerance"] = axis.axhspan(
                estimate - tolerance, estimate + tolerance, color="#e4e4e4", linewidth=0
            )
            axis.axhline(estimate, **GUIDE)
        handles |= _draw_bounds(axis, assessment, name)
        handles |= _draw_dependences(axis, assessment, name)
        axis.set_title(_title(record, name))
    axes[0].set_xlim(0.9, 1.1 * assessment.max_odds_ratio)
    log_axis(axes[0], 1, assessment.max_odds_ratio)
    label_axes(figure, axes, "odds ratio given the truth", "true value")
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
