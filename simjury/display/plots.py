"""Figures of an experiment. Each function returns a matplotlib Figure, and takes these.

results: a run's `Results`, or its Dataset.
estimand: which one to show; by default the config's focus.
measure: any name in the `measure` column of the summary.
where: levels of factors or of `estimator` to keep, as in `bias(results, n=290)`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from simjury.core.errors import InputError
from simjury.display.arm_scores import ARM, IDENTIFICATION_ENDS, RANGE_ENDS, by_arm
from simjury.display.style import (
    COLOURS,
    GUIDE,
    label_axes,
    legend,
    level,
    panels,
    scale_for,
    series,
    styled,
    words,
)
from simjury.store.manifest import Factors
from simjury.store.scores import Levels, Scores

__all__ = [
    "against",
    "bias",
    "coverage",
    "decomposition",
    "heat_map",
    "lollipop",
    "nested_loop",
    "zip_plot",
]

MAX_PANELS = 12
MAX_ROWS = 24
MAX_INTERVALS = 1000
_Z_95 = 1.96
_TITLE_CHARACTERS = 34
"""The most that fit above a panel."""
_MOST_MARKERS = 30
_MOST_TICKS = 6
_MOST_NUMBERED_SQUARES = 20
_MOST_LISTED_LEVELS = 7
_BAR_HEIGHT = 0.7
_PART_COLOURS = {
    "identification_bias": COLOURS[3],
    "specification_bias": COLOURS[4],
    "assumption_bias": COLOURS[7],
    "dependence_bias": COLOURS[0],
    "survey_bias": COLOURS[2],
}


class HasData(Protocol):
    data: xr.Dataset


Source: TypeAlias = HasData | xr.Dataset
Handles: TypeAlias = dict[str, Any]
"""What a legend shows, by label: artists, or matplotlib's containers of them."""
Item = TypeVar("Item")


class _Facet(NamedTuple):
    title: str
    rows: pd.DataFrame


def _view(results: Source, estimand: str | None, where: Mapping[str, Levels]) -> tuple[Scores, str]:
    data = results if isinstance(results, xr.Dataset) else results.data
    scores = Scores(data).select(where)
    return scores, scores.estimand(estimand)


def _with_ranges(scores: Scores, estimand: str, measure: str, *more: str) -> pd.DataFrame:
    """A measure's rows of `Scores.frame`, and `RANGE_ENDS` for a bias that is usually a range."""
    if measure != "bias" or not scores.held(RANGE_ENDS):
        return scores.frame(estimand, [measure], *more).assign(**dict.fromkeys(RANGE_ENDS, np.nan))
    frame = scores.frame(estimand, [measure, *RANGE_ENDS], *more).drop_duplicates(ARM)
    has_value = frame.measure == measure
    frame = frame.assign(value=frame.value.where(has_value), mcse=frame.mcse.where(has_value))
    arms = by_arm(scores, estimand, [])
    return frame.join(arms[arms.gives_ranges].set_index(ARM)[list(RANGE_ENDS)], on=ARM)


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    return [items[round(k)] for k in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _level_names(levels: Factors) -> list[str]:
    self_evident = "scenario", "estimator", "name"
    return [
        level(value) if name in self_evident else f"{words(name)} = {level(value)}"
        for name, value in levels.items()
    ]


def _panel_title(levels: Factors) -> str:
    names = _level_names(levels)
    on_one_line = ", ".join(names)
    return on_one_line if len(on_one_line) <= _TITLE_CHARACTERS else "\n".join(names)


def _facets(frame: pd.DataFrame, by: list[str]) -> list[_Facet]:
    """A panel for each combination of levels; an even spread, if there are too many for a page."""
    if not by:
        return [_Facet("", frame)]
    groups = frame.groupby(by, sort=False)
    keys = list(dict.fromkeys(map(tuple, frame[by].to_numpy(object))))
    return [
        _Facet(_panel_title(dict(zip(by, key, strict=True))), groups.get_group(key))
        for key in _spread(keys, MAX_PANELS)
    ]


def _target(scores: Scores, measure: str, estimand: str) -> float | None:
    """The value that a perfect estimator would have, if there is one."""
    if measure == "mean":
        measure = estimand.removeprefix("rater_")
    if measure in ("coverage", "bias_eliminated_coverage"):
        return scores.level
    return 0.0 if "bias" in measure else None


def _look(scores: Scores, label: object) -> dict[str, Any]:
    """An estimator's colour and marker, which are the same in every figure."""
    return series(list(scores.about.estimators).index(str(label)))


def _draw_values(
    axis: Axes, rows: pd.DataFrame, x: str, look: dict[str, Any], joined: bool
) -> Artist:
    low = rows.value - _Z_95 * rows.mcse
    high = rows.value + _Z_95 * rows.mcse
    if joined:
        marker = look["marker"] if len(rows) < _MOST_MARKERS else ""
        (line,) = axis.plot(rows[x], rows.value, color=look["color"], marker=marker)
        axis.fill_between(rows[x], low, high, color=look["color"], alpha=0.2, linewidth=0)
    else:
        (line,) = axis.plot(rows[x], rows.value, linestyle="", **look)
        axis.vlines(rows[x], low, high, color=look["color"], alpha=0.5)
    return line


def _draw_ranges(axis: Axes, rows: pd.DataFrame, x: str, colour: str) -> Artist:
    """Broad pale bars behind the values, so that they are not taken for Monte Carlo intervals."""
    low, high = (rows[end] for end in RANGE_ENDS)
    return axis.vlines(rows[x], low, high, color=colour, alpha=0.45, linewidth=7, zorder=0.5)


@styled
def against(
    results: Source,
    measure: str,
    estimand: str | None = None,
    x: str | None = None,
    **where: Levels,
) -> Figure:
    """A measure against the factor `x`, with 95% Monte Carlo bands and panels for the others.

    `x` may also be a fact of each world, such as `true_gamma`. By default it is the numeric factor
    with the most levels.
    """
    scores, estimand = _view(results, estimand, where)
    x = x or scores.main_factor()
    frame = _with_ranges(scores, estimand, measure, x)
    if x in scores.dims:
        facets = _facets(frame, [dim for dim in scores.varying if dim != x])
    else:
        facets = _facets(frame, ["name"] if "name" in frame else [])
    is_designed = x in scores.about.factors and not scores.about.config.get("samples")
    is_path = is_designed and pd.api.types.is_numeric_dtype(frame[x])

    name = words(measure)
    figure, axes = panels(len(facets), f"{name[0].upper()}{name[1:]} of {estimand}")
    handles: Handles = {}
    for axis, facet in zip(axes, facets, strict=True):
        for label, rows in facet.rows.groupby("estimator", sort=False):
            look = _look(scores, label)
            joined = is_path and rows[x].is_unique
            rows = rows.sort_values(x) if joined else rows
            if rows.value.notna().any():
                handles[str(label)] = _draw_values(axis, rows, x, look, joined)
            if len(ranged := rows.dropna(subset=list(RANGE_ENDS))):
                handles[f"{label} (range)"] = _draw_ranges(axis, ranged, x, look["color"])
        if (target := _target(scores, measure, estimand)) is not None:
            axis.axhline(target, **GUIDE)
        axis.set_title(facet.title)
    scale_for(axes[0], list(frame[x].unique()))
    label_axes(figure, axes, words(x), name)
    legend(figure, handles)
    return figure


def bias(
    results: Source, estimand: str | None = None, x: str | None = None, **where: Levels
) -> Figure:
    """The bias `against` the factor `x`; where no value is identified, the range of errors."""
    return against(results, "bias", estimand, x, **where)


def coverage(
    results: Source, estimand: str | None = None, x: str | None = None, **where: Levels
) -> Figure:
    """The intervals' coverage `against` the factor `x`."""
    return against(results, "coverage", estimand, x, **where)


def _row_panels(
    scores: Scores, frame: pd.DataFrame, title: str, most: int, row_height: float, guide: float
) -> tuple[Figure, list[tuple[Axes, _Facet]]]:
    """A panel for each estimator, with its part of the frame: a row for each scenario shown."""
    places = _spread(sorted(frame.place.unique()), most)
    labels = []
    for place in places:
        levels = scores.levels_at(place)
        labels.append("; ".join(_level_names({dim: levels[dim] for dim in scores.varying})))
    facets = [
        _Facet(name, rows.set_index("place").reindex(places).reset_index(drop=True))
        for name, rows in _facets(frame, ["estimator"])
    ]
    figure, axes = panels(len(facets), title, height=0.7 + row_height * len(places))
    for axis, facet in zip(axes, facets, strict=True):
        axis.axvline(guide, **GUIDE)
        axis.set(title=facet.title, yticks=range(len(places)), yticklabels=labels)
        axis.set_ylim(len(places) - 0.5, -0.5)
    return figure, list(zip(axes, facets, strict=True))


def _stack_parts(axis: Axes, rows: pd.DataFrame) -> Handles:
    """Positive parts pile up to the right of zero, and negative ones to the left."""
    handles: Handles = {}
    reached = np.zeros((2, len(rows)))
    for part, colour in _PART_COLOURS.items():
        if rows[part].isna().all():
            continue
        size = rows[part].fillna(0).to_numpy()
        end = (size > 0).astype(int), rows.index
        name = "identification and specification" if part == "assumption_bias" else part
        bars = axis.barh(rows.index, size, _BAR_HEIGHT, left=reached[end], color=colour)
        handles[name.removesuffix("_bias")] = bars
        reached[end] += size
    return handles


def _draw_part_ranges(axis: Axes, rows: pd.DataFrame) -> Handles:
    """What stands for the identification part, and for the total, where no value is identified."""
    handles: Handles = {}
    if len(ranged := rows.dropna(subset=list(IDENTIFICATION_ENDS))):
        low, high = (ranged[end] for end in IDENTIFICATION_ENDS)
        colour = _PART_COLOURS["identification_bias"]
        handles["identification (range)"] = axis.barh(
            ranged.index, high - low, _BAR_HEIGHT, low, color=colour, alpha=0.45, zorder=0.5
        )
    if len(ranged := rows[rows.gives_ranges.eq(True)]):  # a scenario that it skipped has NaN
        low, high = (ranged[end] for end in RANGE_ENDS)
        handles["total (range)"] = axis.hlines(ranged.index, low, high, color="black")
    return handles


@styled
def decomposition(results: Source, estimand: str | None = None, **where: Levels) -> Figure:
    """Each scenario's bias as stacked parts, with a panel for each estimator."""
    scores, estimand = _view(results, estimand, where)
    arms = by_arm(scores, estimand, ["bias", *_PART_COLOURS, *IDENTIFICATION_ENDS])
    arms = arms[arms.bias.notna() | arms.gives_ranges]
    if arms.empty:
        raise InputError(f"there is no bias for {estimand} in these results")
    title = f"Parts of the bias of {estimand}"
    figure, facets = _row_panels(scores, arms, title, MAX_ROWS, row_height=0.2, guide=0.0)
    parts: Handles = {}
    totals: Handles = {}
    for axis, (_, rows) in facets:
        parts |= _stack_parts(axis, rows)
        if rows.bias.notna().any():
            (totals["total"],) = axis.plot(
                rows.bias, rows.index, "D", color="black", markersize=3.5
            )
        totals |= _draw_part_ranges(axis, rows)
        axis.use_sticky_edges = False
    label_axes(figure, figure.axes, "bias", "")
    legend(figure, parts | totals)
    return figure


@styled
def lollipop(
    results: Source, measure: str = "bias", estimand: str | None = None, **where: Levels
) -> Figure:
    """A measure in each scenario, as a stem from its target with a 95% Monte Carlo interval."""
    scores, estimand = _view(results, estimand, where)
    frame = _with_ranges(scores, estimand, measure)
    target = _target(scores, measure, estimand) or 0.0
    title = f"{estimand}: {words(measure)}"
    figure, facets = _row_panels(scores, frame, title, 2 * MAX_ROWS, row_height=0.17, guide=target)
    handles: Handles = {}
    for axis, (label, rows) in facets:
        look = _look(scores, label)
        axis.hlines(rows.index, target, rows.value, color=look["color"], linewidth=0.8, alpha=0.6)
        margin = _Z_95 * rows.mcse.fillna(0)
        axis.errorbar(rows.value, rows.index, xerr=margin, linestyle="", capsize=2, **look)
        if len(ranged := rows.dropna(subset=list(RANGE_ENDS))):
            low, high = (ranged[end] for end in RANGE_ENDS)
            handles[f"{label} (range)"] = axis.hlines(
                ranged.index, low, high, color=look["color"], alpha=0.45, linewidth=7
            )
    label_axes(figure, figure.axes, words(measure), "")
    if handles:
        legend(figure, handles)
    return figure


def _colour_scale(values: pd.Series, target: float | None) -> dict[str, Any]:
    """Diverging from the target, if there is one."""
    if target is None:
        return {"cmap": "cividis", "vmin": values.min(), "vmax": values.max()}
    reach = max((values - target).abs().max(), 1e-9)
    return {"cmap": "RdBu_r", "vmin": target - reach, "vmax": target + reach}


def _number_squares(axis: Axes, image: AxesImage, table: pd.DataFrame) -> None:
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if not np.isnan(value):
            is_dark = np.mean(image.to_rgba(value)[:3]) < 0.5
            text = f"{round(value, 3) + 0:.3f}"  # adding 0 removes a -0
            colour = "white" if is_dark else "black"
            axis.text(column, row, text, ha="center", va="center", size=7.5, color=colour)


def _ticks(levels: pd.Index) -> tuple[range, list[str]]:
    shown = range(0, len(levels), math.ceil(len(levels) / _MOST_TICKS))
    return shown, [level(levels[k]) for k in shown]


@styled
def heat_map(
    results: Source,
    measure: str = "bias",
    estimand: str | None = None,
    x: str = "delta",
    y: str = "gamma",
    **where: Levels,
) -> Figure:
    """A measure over the factors `x` and `y`. Impossible scenarios are grey."""
    scores, estimand = _view(results, estimand, where)
    if not {x, y} <= set(scores.dims):
        raise InputError(f"a heat map needs two factors of the grid, from {scores.dims}")
    frame = scores.frame(estimand, [measure])
    by = [dim for dim in scores.varying if dim not in (x, y)]
    facets = _facets(frame, ["estimator", *by] if frame.estimator.nunique() > 1 else by)
    scale = _colour_scale(frame.value, _target(scores, measure, estimand))

    figure, axes = panels(len(facets), f"{estimand}: {words(measure)}")
    for axis, facet in zip(axes, facets, strict=True):
        table = facet.rows.pivot(index=y, columns=x, values="value")
        table = table.reindex(index=sorted(scores.labels(y)), columns=sorted(scores.labels(x)))
        image = axis.imshow(table, origin="lower", aspect="auto", **scale)
        axis.set(title=facet.title, facecolor="#bbbbbb")
        axis.set_xticks(*_ticks(table.columns))
        axis.set_yticks(*_ticks(table.index))
        if table.size <= _MOST_NUMBERED_SQUARES:
            _number_squares(axis, image, table)
    figure.colorbar(image, ax=axes, label=words(measure), aspect=30)
    label_axes(figure, axes, words(x), words(y))
    return figure


def _draw_steps(axis: Axes, values: np.ndarray, **look: Any) -> Artist:
    """A level step for each scenario, the first of which is centred on 1."""
    edges = np.arange(len(values) + 1) + 0.5
    (line,) = axis.step(edges, [*values, values[-1]], where="post", **look)
    return line


def _draw_loop_key(key: Axes, scores: Scores) -> None:
    """A row for each factor, which steps up through its levels."""
    factors = scores.varying
    positions = np.indices([scores.data.sizes[factor] for factor in factors])
    for row, factor in enumerate(factors):
        levels = [level(value) for value in scores.labels(factor)]
        heights = 0.4 * positions[row].ravel() / (len(levels) - 1) - row
        _draw_steps(key, heights, color="#555555", linewidth=0.8)
        if len(levels) > _MOST_LISTED_LEVELS:
            levels = [*levels[:2], "…", levels[-1]]
        key.text(0.5, 0.5 - row, f"{words(factor)}: {', '.join(levels)}", size=8)
    key.set(ylim=(0.85 - len(factors), 0.9), yticks=[], xticks=[], xlabel="scenarios")
    key.spines[:].set_visible(False)


@styled
def nested_loop(
    results: Source, measure: str = "bias", estimand: str | None = None, **where: Levels
) -> Figure:
    """A measure in every scenario in one panel, with the factors' levels as steps beneath."""
    scores, estimand = _view(results, estimand, where)
    frame = scores.frame(estimand, [measure])
    factors = scores.varying
    places = range(math.prod(scores.data.sizes[factor] for factor in factors))

    figure = Figure((7.2, 3.4 + 0.4 * len(factors)), layout="constrained")
    axis, key = figure.subplots(2, sharex=True, height_ratios=[3, 0.1 + 0.45 * len(factors)])
    handles: Handles = {}
    for label, rows in frame.groupby("estimator", sort=False):
        values = rows.set_index("place").value.reindex(places).to_numpy()
        handles[str(label)] = _draw_steps(axis, values, color=_look(scores, label)["color"])
    if (target := _target(scores, measure, estimand)) is not None:
        axis.axhline(target, **GUIDE)
    axis.set(ylabel=words(measure), title=f"{estimand}: {words(measure)} in every scenario")
    _draw_loop_key(key, scores)
    legend(figure, handles)
    return figure


def _draw_zip(axis: Axes, lower: np.ndarray, upper: np.ndarray, truth: float) -> Handles:
    known = ~np.isnan(lower)
    lower = lower[known]
    upper = upper[known]
    half_width = np.maximum((upper - lower) / 2, 1e-12)
    strain = np.abs((lower + upper) / 2 - truth) / half_width  # 1 with the truth at an end
    centile = 100 * (np.argsort(np.argsort(strain)) + 1) / max(len(strain), 1)
    holds = strain <= 1 + 1e-9

    def lines(chosen: np.ndarray, colour: str) -> Artist:
        return axis.hlines(centile[chosen], lower[chosen], upper[chosen], colour, linewidth=0.7)

    handles = {"holds the truth": lines(holds, COLOURS[5]), "misses": lines(~holds, COLOURS[1])}
    axis.axvline(truth, color="black", linewidth=0.8)
    return handles


@styled
def zip_plot(results: Source, estimand: str | None = None, **where: Levels) -> Figure:
    """One scenario's intervals, ranked by how nearly they miss; by default the last scenario's."""
    scores, estimand = _view(results, estimand, where)
    frame = scores.frame(estimand, ["coverage"])
    arms = frame[frame.place == frame.place.max()].head(MAX_PANELS)
    scenario = scores.levels_at(frame.place.max())
    data = scores.data.sel({**scenario, "estimand": estimand}).isel(replicate=slice(MAX_INTERVALS))

    title = f"Intervals for {estimand}"
    if scenario:
        title += f" at {'; '.join(_level_names(scenario))}"
    figure, axes = panels(len(arms), title, height=2.8)
    for axis, arm in zip(axes, arms.itertuples(), strict=True):
        own = data.sel(estimator=arm.estimator)
        handles = _draw_zip(axis, own.lower.values, own.upper.values, float(data.truth))
        axis.axhline(100 * scores.level, **GUIDE)
        axis.set_title(f"{arm.estimator}: {arm.value:.1%} hold")
    label_axes(figure, axes, "interval", "centile of distance from the truth")
    legend(figure, handles)
    return figure
