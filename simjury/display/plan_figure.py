"""The figures of a plan: how precision grows with the cases, and with those verified."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from simjury.display.style import GUIDE, legend, panels, scale_for, series, styled, words
from simjury.planning.records import Criterion, PlanRecord, SizedDesign, Verification

_Z_95 = 1.96
_OPEN_END = 2
"""A range with no end is drawn to so many times the largest size in the figure."""
_MOST_TICKED_SPAN = 1000


def _draw_curve(axis: Axes, design: SizedDesign, look: int) -> Artist:
    n, value, mcse = np.array(design.curve, float).reshape(-1, 3).T
    style = series(look)
    (line,) = axis.plot(n, value, **style)
    margin = _Z_95 * mcse
    axis.fill_between(
        n, value - margin, value + margin, color=style["color"], alpha=0.2, linewidth=0
    )
    return line


def _draw_range(axis: Axes, design: SizedDesign, look: int, open_end: float) -> None:
    """A bar in the design's own row, with an arrow if it has no end."""
    if design.n_low is None or design.n_high is None:
        return
    style = series(look)
    high = open_end if design.open_ended else design.n_high
    axis.plot([design.n_low, high], [look, look], color=style["color"], linewidth=2)
    if design.open_ended:
        axis.plot(high, look, ">", color=style["color"])
    if design.n:
        axis.plot(design.n, look, markersize=6, **style)


def _sizes_in(designs: Sequence[SizedDesign]) -> list[int]:
    sizes: list[int | None] = [point.n for design in designs for point in design.curve]
    for design in designs:
        sizes += [design.n_low, None if design.open_ended else design.n_high]
    return [size for size in sizes if size]


def _figure(plan: PlanRecord, designs: Sequence[SizedDesign], label: str) -> Figure:
    figure, (first,) = panels(1, plan.title, height=3.2)
    first.remove()
    curves, ranges = figure.subplots(2, sharex=True, height_ratios=[14, 1 + len(designs)])
    sizes = _sizes_in(designs)
    handles = {}
    for look, design in enumerate(designs):
        needed = f"{design.n:,} cases" if design.n else "never"
        handles[f"{design.name}: {needed}"] = _draw_curve(curves, design, look)
        _draw_range(ranges, design, look, _OPEN_END * max(sizes))
    curves.axhline(plan.target, **GUIDE)

    # A logarithmic axis needs a range, which points with no value do not give it.
    curves.update_datalim([(n, plan.target) for n in sizes])
    scale_for(curves, sizes)
    if max(sizes) > _MOST_TICKED_SPAN * min(sizes):
        curves.xaxis.set_major_locator(LogLocator(numticks=6))
    top = 1.02 if plan.criterion is Criterion.POWER else None
    curves.set(ylabel=words(plan.criterion), ylim=(0, top))
    ranges.set(xlabel=label, ylabel="needed", yticks=[], ylim=(len(designs) - 0.3, -0.7))
    legend(figure, handles)
    return figure


@styled
def alternatives(plan: PlanRecord) -> Figure:
    """How each design's precision grows with the number of cases."""
    return _figure(plan, plan.designs, "cases")


@styled
def verifying(plan: PlanRecord, found: Verification) -> Figure:
    """The same for the number that are verified."""
    return _figure(plan, [found], f"verified cases ({found.cases:,} are in hand)")
