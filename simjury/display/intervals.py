"""The figure of an estimation: each estimand's interval, over its bounds."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simjury.display.estimate_tables import interval_heading, is_bounded, shows_bounds
from simjury.display.style import COLOURS, legend, styled
from simjury.estimation.records import EstimateRecord, EstimationRecord

_SHADES = ("#d4e6f4", "#9cc6e6", "#5b9fd1")
"""From the widest bounds to the narrowest."""
_BAND_HEIGHT = 0.62
_BESIDE = 0.22
"""How far below its row a second interval is drawn."""
_INCHES_FOR_A_ROW = 0.34


def _draw_bounds(axis: Axes, rows: Sequence[EstimateRecord]) -> dict[str, Artist]:
    handles: dict[str, Artist] = {}
    for ratio, shade in zip(sorted(rows[0].bounds, reverse=True), _SHADES, strict=False):
        for place, row in enumerate(rows):
            if ends := row.bounds[ratio]:
                low, high = ends
                bars = axis.barh(place, high - low, _BAND_HEIGHT, low, color=shade)
                handles[f"odds ratio ≤ {ratio:g}"] = bars[0]
    return dict(reversed(handles.items()))


def _draw_intervals(
    axis: Axes, rows: Sequence[EstimateRecord], places: Sequence[float], colour: str, marker: str
) -> Artist:
    axis.hlines(places, [row.lower for row in rows], [row.upper for row in rows], colour)
    axis.plot([row.estimate for row in rows], places, marker, color=colour)
    return axis.plot([], [], marker=marker, color=colour)[0]


@styled
def intervals(record: EstimationRecord, names: Sequence[str]) -> Figure:
    rows = [record.estimates[name] for name in names]
    places = list(range(len(rows)))
    figure = Figure((7.2, 1.2 + _INCHES_FOR_A_ROW * len(rows)), layout="constrained")
    axis = figure.subplots()

    handles: dict[str, Artist] = {}
    if not is_bounded(record):
        label = "from verified cases" if record.from_verified_cases else interval_heading(record)
        marker = "o"
        if any(row.is_upper_bound for row in rows):
            label, marker = "upper bound, with its interval", "<"
        handles[label] = _draw_intervals(axis, rows, places, "black", marker)
    elif record.is_rejected:
        estimates = [row.estimate for row in rows]
        (handles["rejected model"],) = axis.plot(estimates, places, "x", color="black")
    if shows_bounds(record):
        handles |= _draw_bounds(axis, rows)
    if record.beside:
        models = record.beside.estimates
        both = [(models[name], k + _BESIDE) for k, name in enumerate(names) if name in models]
        beside, lowered = [row for row, _ in both], [place for _, place in both]
        handles["the model"] = _draw_intervals(axis, beside, lowered, COLOURS[1], "s")

    axis.set_yticks(places, names)
    axis.set_ylim(len(rows) - 0.5, -0.5)
    axis.use_sticky_edges = False
    axis.margins(x=0.02)
    axis.grid(axis="x", color="#e4e4e4")
    axis.set_axisbelow(True)
    axis.set_xlabel(f"value, with {record.level:.0%} limits")
    legend(figure, handles)
    return figure
