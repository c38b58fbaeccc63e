"""What all figures share: colour-blind safe colours, journal sizes, and labels that stay text."""

import io
import math
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from rich.cells import cell_len

from simjury.display.fonts import supply_fonts

# Okabe and Ito's palette. Markers differ too, so figures survive printing in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = "osD^vP*Xh"
GUIDE: dict[str, Any] = {"color": "#555555", "linewidth": 0.8, "linestyle": "--", "zorder": 1}
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "figure.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,
    "svg.hashsalt": "simjury",
}
_SYMBOLS = {
    "delta": "δ",
    "gamma": "γ",
    "rmse": "RMSE",
    "empirical_se": "empirical s.e.",
    "model_se": "model s.e.",
}
_CHARACTERS_PER_INCH = 13  # at the font size above
_LEGEND_KEY_CHARACTERS = 8  # the room for a line, its marker and the gap after its label
Arguments = ParamSpec("Arguments")


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def within_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            supply_fonts(figure)
        return figure

    return within_style


def encoded(figure: Figure, suffix: str) -> bytes:
    """The contents of the figure's file, in this format."""
    file = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # `supply_fonts` has already told of missing glyphs, and of the remedy.
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        figure.savefig(file, format=suffix, dpi=150)
    return file.getvalue()


def series(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def words(name: str) -> str:
    return _SYMBOLS.get(name, name.replace("_", " "))


def level(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def panels(
    count: int,
    title: str,
    columns: int = 3,
    height: float = 2.3,
    sharex: bool = True,
    sharey: bool = True,
) -> tuple[Figure, list[Axes]]:
    """A figure about as wide as a journal's page, with this many panels."""
    columns = min(count, 2 if count == 4 and columns == 3 else columns)
    rows = math.ceil(count / columns)
    size = (
        5.5 if count == 1 else max(7.2, 1.9 * columns),
        0.9 + height * rows * (1.25 if count == 1 else 1),
    )
    figure = Figure(size, layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for place in range(count, len(axes)):
        axes[place].remove()
        axes[place - columns].tick_params(labelbottom=True)
    for axis in axes[:count]:
        axis.locator_params("x", nbins=8 // columns + 1)
    figure.suptitle(title)
    return figure, axes[:count]


def label_axes(figure: Figure, axes: Sequence[Axes], x: str, y: str) -> None:
    columns = axes[0].get_subplotspec().get_gridspec().ncols  # type: ignore[union-attr]
    for axis in axes[-columns:]:
        axis.set_xlabel(x)
    for axis in axes[::columns]:
        axis.set_ylabel(y)


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Labels are passed outright, since matplotlib drops those that begin with an underscore."""
    room = int(figure.get_figwidth() * _CHARACTERS_PER_INCH)
    widest = max(map(cell_len, handles), default=1) + _LEGEND_KEY_CHARACTERS
    columns = max(min(len(handles), room // widest), 1)
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=columns)


def log_axis(axis: Axes, low: float, high: float) -> None:
    axis.set_xscale("log")
    axis.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5) if high <= 25 * low else (1, 3) if high <= 200 * low else (1,))
    )
    axis.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.minorticks_off()


def scale_for(axis: Axes, values: Sequence[Any]) -> None:
    """A logarithmic x axis for values that span a factor of eight; few values become the ticks."""
    numbers = sorted({value for value in values if not isinstance(value, str) and value == value})
    if numbers and numbers[0] > 0 and numbers[-1] >= 8 * numbers[0]:
        log_axis(axis, numbers[0], numbers[-1])
    places = axis.xaxis.get_transform().transform(np.array(numbers, float))
    if 0 < len(numbers) <= 5 and (np.diff(places) > 0.1 * np.ptp(places)).all():
        axis.set_xticks(
            numbers, [f"{value:,.4g}" if value < 1000 else f"{value:,.0f}" for value in numbers]
        )
