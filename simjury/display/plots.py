"""Figures of an experiment. Each takes results, or their Dataset, and returns a matplotlib Figure.

Keyword arguments pick scenarios or estimators, as in `bias(results, n=290)`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simjury.core.errors import InputError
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
from simjury.scoring.decomposition import PARTS
from simjury.store.scores import Scores

MAX_PANELS, MAX_ROWS, MAX_INTERVALS = 12, 24, 1000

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


def _view(results: Any, estimand: str | None, where: dict[str, Any]) -> tuple[Scores, str]:
    scores = Scores(results if isinstance(results, xr.Dataset) else results.data).select(where)
    return scores, scores.estimand(estimand)


def _facets(frame: pd.DataFrame, by: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """Evenly spread panels, if there are too many for one page."""
    if not by:
        return [("", frame)]
    groups = frame.groupby(by, sort=False)
    keys = list(dict.fromkeys(map(tuple, frame[by].to_numpy(object))))
    return [
        (_title(dict(zip(by, key, strict=True))), groups.get_group(key))
        for key in _spread(keys, MAX_PANELS)
    ]


def _spread(items: list[Any], most: int) -> list[Any]:
    return [items[round(k)] for k in np.linspace(0, len(items) - 1, min(most, len(items)))]


def _title(levels: dict[str, Any], between: str = ", ") -> str:
    parts = [
        level(v) if k in ("scenario", "estimator", "name") else f"{words(k)} = {level(v)}"
        for k, v in levels.items()
    ]
    return ("\n" if between == ", " and len(between.join(parts)) > 34 else between).join(parts)


def _target(scores: Scores, measure: str) -> float | None:
    return scores.level if "coverage" in measure else 0.0 if "bias" in measure else None


def _by_estimator(
    scores: Scores, frame: pd.DataFrame
) -> Iterator[tuple[str, dict[str, Any], pd.DataFrame]]:
    for label, own in frame.groupby("estimator", sort=False):
        yield str(label), series(list(scores.about["estimators"]).index(label)), own


@styled
def against(
    results: Any, measure: str, estimand: str | None = None, x: str | None = None, **where: Any
) -> Figure:
    """A measure against one factor, with 95% Monte Carlo bands and panels for the others."""
    scores, estimand = _view(results, estimand, where)
    x = x or scores.main_factor()
    frame = scores.frame(estimand, [measure], x)
    others = (
        [dim for dim in scores.varying if dim != x] if x in scores.dims else frame.filter(["name"])
    )
    facets = _facets(frame, list(others))
    is_path = x in scores.about["factors"] and not scores.about["config"].get("samples")
    figure, axes = panels(
        len(facets), f"{words(measure).capitalize()} of {estimand}".replace("Rmse", "RMSE")
    )
    handles = {}
    for axis, (title, facet) in zip(axes, facets, strict=True):
        for label, look, own in _by_estimator(scores, facet):
            joined = is_path and pd.api.types.is_numeric_dtype(own[x]) and own[x].is_unique
            own = own.sort_values(x) if joined else own
            low, high = own.value - 1.96 * own.mcse, own.value + 1.96 * own.mcse
            look["marker"] = look["marker"] if len(own) < 30 or not joined else ""
            (handles[label],) = axis.plot(
                own[x], own.value, linestyle="-" if joined else "", **look
            )
            if joined:
                axis.fill_between(own[x], low, high, color=look["color"], alpha=0.2, linewidth=0)
            else:
                axis.vlines(own[x], low, high, color=look["color"], alpha=0.5)
        if (target := _target(scores, measure)) is not None:
            axis.axhline(target, **GUIDE)
        axis.set_title(title)
    scale_for(axes[0], list(frame[x].unique()))
    label_axes(figure, axes, words(x), words(measure))
    legend(figure, handles)
    return figure


def bias(results: Any, estimand: str | None = None, x: str | None = None, **where: Any) -> Figure:
    return against(results, "bias", estimand, x, **where)


def coverage(
    results: Any, estimand: str | None = None, x: str | None = None, **where: Any
) -> Figure:
    return against(results, "coverage", estimand, x, **where)


def _row_panels(
    scores: Scores, frame: pd.DataFrame, title: str, most: int, row_height: float, guide: float
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]], list[int]]:
    """A panel for each estimator with a row for each scenario, and the scenarios' places."""
    firsts = frame.drop_duplicates("place").set_index("place").sort_index()
    places, facets = _spread(list(firsts.index), most), _facets(frame, ["estimator"])
    labels = [_title({d: firsts.at[p, d] for d in scores.varying}, "; ") for p in places]
    figure, axes = panels(len(facets), title, height=0.7 + row_height * len(places))
    for axis, (name, _) in zip(axes, facets, strict=True):
        axis.axvline(guide, **GUIDE)
        axis.set(title=name, yticks=range(len(places)), yticklabels=labels)
        axis.set_ylim(len(places) - 0.5, -0.5)
    return figure, [(axis, own) for axis, (_, own) in zip(axes, facets, strict=True)], places


@styled
def decomposition(results: Any, estimand: str | None = None, **where: Any) -> Figure:
    """Each scenario's bias as stacked parts, with a panel for each estimator."""
    scores, estimand = _view(results, estimand, where)
    parts = [*PARTS[:2], "assumption_bias", *PARTS[2:]]
    frame = scores.frame(estimand, ["bias", *parts])
    title = f"Parts of the bias of {estimand}"
    figure, facets, places = _row_panels(scores, frame, title, MAX_ROWS, 0.2, 0.0)
    handles: dict[str, Any] = {}
    rows = np.arange(len(places))
    for axis, facet in facets:
        table = facet.pivot(index="place", columns="measure", values="value").reindex(places)
        ends = np.zeros((2, len(places)))
        for part, colour in zip(parts, (COLOURS[k] for k in (3, 4, 7, 0, 2)), strict=True):
            if part in table:
                size = table[part].fillna(0).to_numpy()
                side = (size > 0).astype(int)
                name = (
                    "identification and specification"
                    if part == "assumption_bias"
                    else part.removesuffix("_bias")
                )
                handles[name] = axis.barh(rows, size, 0.7, left=ends[side, rows], color=colour)
                ends[side, rows] += size
        (total,) = axis.plot(table["bias"], rows, "D", color="black", markersize=3.5)
        axis.use_sticky_edges = False
    label_axes(figure, figure.axes, "bias", "")
    legend(figure, handles | {"total": total})
    return figure


@styled
def lollipop(
    results: Any, measure: str = "bias", estimand: str | None = None, **where: Any
) -> Figure:
    """A measure in each scenario, as a stem from its target with a 95% Monte Carlo interval."""
    scores, estimand = _view(results, estimand, where)
    frame, target = scores.frame(estimand, [measure]), _target(scores, measure) or 0.0
    title = f"{estimand}: {words(measure)}"
    figure, facets, places = _row_panels(scores, frame, title, 2 * MAX_ROWS, 0.17, target)
    rows = np.arange(len(places))
    for axis, facet in facets:
        ((_, look, own),) = _by_estimator(scores, facet)
        own = own.set_index("place").reindex(places)
        axis.hlines(rows, target, own.value, color=look["color"], linewidth=0.8, alpha=0.6)
        axis.errorbar(
            own.value, rows, xerr=1.96 * own.mcse.fillna(0), linestyle="", capsize=2, **look
        )
    label_axes(figure, figure.axes, words(measure), "")
    return figure


@styled
def heat_map(
    results: Any,
    measure: str = "bias",
    estimand: str | None = None,
    x: str = "delta",
    y: str = "gamma",
    **where: Any,
) -> Figure:
    """A measure over two factors. Impossible scenarios are grey."""
    scores, estimand = _view(results, estimand, where)
    if not {x, y} <= set(scores.dims):
        raise InputError(f"a heat map needs two factors of the grid, from {scores.dims}")
    frame, target = scores.frame(estimand, [measure]), _target(scores, measure)
    others = [dim for dim in scores.varying if dim not in (x, y)]
    facets = _facets(frame, ["estimator"] * (frame.estimator.nunique() > 1) + others)
    figure, axes = panels(len(facets), f"{estimand}: {words(measure)}")
    reach = max((frame.value - (target or 0)).abs().max(), 1e-9)
    limits = (
        (frame.value.min(), frame.value.max())
        if target is None
        else (target - reach, target + reach)
    )
    columns, rows = (sorted(scores.data[name].values.tolist()) for name in (x, y))
    for axis, (title, facet) in zip(axes, facets, strict=True):
        table = facet.pivot(index=y, columns=x, values="value").reindex(index=rows, columns=columns)
        colours = "cividis" if target is None else "RdBu_r"
        image = axis.imshow(
            table, colours, vmin=limits[0], vmax=limits[1], origin="lower", aspect="auto"
        )
        axis.set(title=title, facecolor="#bbbbbb")
        for ticks, levels in (axis.set_xticks, columns), (axis.set_yticks, rows):
            shown = range(0, len(levels), -(-len(levels) // 6))
            ticks(shown, [level(levels[k]) for k in shown])
        if table.size <= 20:
            for (row, column), value in np.ndenumerate(table.to_numpy()):
                dark = value == value and sum(image.to_rgba(value)[:3]) < 1.5
                text = "" if value != value else f"{round(value, 3) + 0:.3f}"
                axis.text(
                    column,
                    row,
                    text,
                    ha="center",
                    va="center",
                    size=7.5,
                    color="w" if dark else "k",
                )
    figure.colorbar(image, ax=axes, label=words(measure), aspect=30)
    label_axes(figure, axes, words(x), words(y))
    return figure


@styled
def nested_loop(
    results: Any, measure: str = "bias", estimand: str | None = None, **where: Any
) -> Figure:
    """Every scenario in one panel, with the factors' levels as steps beneath."""
    scores, estimand = _view(results, estimand, where)
    frame, factors = scores.frame(estimand, [measure]), scores.varying
    shape = [scores.data.sizes[factor] for factor in factors]
    places, handles = np.arange(int(np.prod(shape))), {}
    edges = np.arange(len(places) + 1) + 0.5
    figure = Figure((7.2, 3.4 + 0.4 * len(factors)), layout="constrained")
    axis, key = figure.subplots(2, sharex=True, height_ratios=[3, 0.1 + 0.45 * len(factors)])
    for label, look, own in _by_estimator(scores, frame):
        values = own.set_index("place").value.reindex(places).to_numpy()
        (handles[label],) = axis.step(
            edges, [*values, values[-1]], where="post", color=look["color"]
        )
    if (target := _target(scores, measure)) is not None:
        axis.axhline(target, **GUIDE)
    for row, (factor, index) in enumerate(
        zip(factors, np.unravel_index(places, shape), strict=True) if factors else ()
    ):
        levels = [level(value) for value in scores.data[factor].values.tolist()]
        steps = 0.4 * np.append(index, index[-1]) / (len(levels) - 1) - row
        key.step(edges, steps, where="post", color="#555555", linewidth=0.8)
        shown = ", ".join(levels if len(levels) < 8 else [*levels[:2], "…", levels[-1]])
        key.text(0.5, 0.5 - row, f"{words(factor)}: {shown}", size=8)
    key.set(ylim=(0.9 - len(factors) - 0.05, 0.9), yticks=[], xticks=[], xlabel="scenarios")
    key.spines[:].set_visible(False)
    axis.set(ylabel=words(measure), title=f"{estimand}: {words(measure)} in every scenario")
    legend(figure, handles)
    return figure


@styled
def zip_plot(results: Any, estimand: str | None = None, **where: Any) -> Figure:
    """One scenario's intervals, ranked by how nearly they miss; by default the last scenario's."""
    scores, estimand = _view(results, estimand, where)
    frame = scores.frame(estimand, ["coverage"])
    frame = frame[frame.place == frame.place.max()].head(MAX_PANELS)
    scenario = {dim: frame.iloc[0][dim] for dim in scores.dims}
    data = scores.data.sel(scenario | {"estimand": estimand}).isel(replicate=slice(MAX_INTERVALS))
    truth, shown = float(data.truth), _title(scenario, "; ")
    figure, axes = panels(
        len(frame), f"Intervals for {estimand}" + (f" at {shown}" if shown else ""), height=2.8
    )
    handles = {}
    for axis, row in zip(axes, frame.itertuples(), strict=True):
        lower, upper = (data[end].sel(estimator=row.estimator).values for end in ("lower", "upper"))
        lower, upper = lower[lower == lower], upper[lower == lower]
        strain = np.abs((lower + upper) / 2 - truth) / np.maximum((upper - lower) / 2, 1e-12)
        rank = 100 * (np.argsort(np.argsort(strain)) + 1) / max(len(strain), 1)
        for name, chosen, colour in (
            ("holds the truth", strain <= 1 + 1e-9, 5),
            ("misses", strain > 1 + 1e-9, 1),
        ):
            handles[name] = axis.hlines(
                rank[chosen], lower[chosen], upper[chosen], COLOURS[colour], linewidth=0.7
            )
        axis.axvline(truth, color="black", linewidth=0.8)
        axis.axhline(100 * scores.level, **GUIDE)
        axis.set_title(f"{row.estimator}: {row.value:.1%} hold")
    label_axes(figure, axes, "interval", "centile of distance from the truth")
    legend(figure, handles)
    return figure
