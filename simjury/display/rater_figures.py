"""Figures of a whole crowd's accuracies, and of ordered scales."""

import numpy as np
from matplotlib.figure import Figure

from simjury.display.estimate_tables import interval_heading, is_bounded
from simjury.display.style import COLOURS, GUIDE, legend, log_axis, series, styled
from simjury.estimation.records import EstimationRecord

_MOST_CURVES = 8
_PALE = "#9cc6e6"


@styled
def accuracies(record: EstimationRecord) -> Figure:
    rows = [record.estimates.get(f"{record.skill}[{rater}]") for rater in record.workloads]
    figures = [(row.estimate, row.lower, row.upper) if row else (np.nan,) * 3 for row in rows]
    table = np.column_stack([figures, list(record.workloads.values())])
    table = table[~np.isnan(table[:, 0]) & (table[:, 3] > 0)]
    estimate, lower, upper, ratings = table[np.argsort(-table[:, 0])].T
    rank = np.arange(1, len(estimate) + 1)
    dot = float(np.clip(40 / np.sqrt(len(rank)), 0.8, 4))

    figure = Figure((7.2, 3.4), layout="constrained")
    in_order, by_workload = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    limits = in_order.vlines(rank, lower, upper, _PALE, linewidth=dot / 3, rasterized=True)
    (dots,) = in_order.plot(rank, estimate, "o", color="black", markersize=dot)
    in_order.set(xlabel="raters, the best first", ylabel=record.skill, ylim=(-0.02, 1.02))
    by_workload.plot(ratings, estimate, "o", color=COLOURS[0], markersize=dot, alpha=0.6)
    log_axis(by_workload, ratings.min(), ratings.max())
    by_workload.set_xlabel("ratings given")

    kind = f"odds ratio ≤ {record.max_odds_ratio:g}" if is_bounded(record) else None
    kind = kind or interval_heading(record)
    source = "rejected model" if record.has_only_a_rejected_model else "estimate"
    legend(figure, {source: dots, kind: limits})
    return figure


@styled
def roc_curves(record: EstimationRecord) -> Figure:
    figure = Figure((4.8, 5.0), layout="constrained")
    axis = figure.subplots()
    axis.plot([0, 1], [0, 1], **GUIDE)
    cuts = record.cuts()
    busiest = sorted(cuts, key=lambda rater: -record.workloads[rater])[:_MOST_CURVES]
    handles = {}
    for place, rater in enumerate(rater for rater in cuts if rater in busiest):
        hits, rejections = zip(*cuts[rater], strict=True)
        x = [1 - row.estimate for row in rejections]
        y = [row.estimate for row in hits]
        style = series(place)
        (handles[rater],) = axis.plot([1, *x, 0], [1, *y, 0], markevery=slice(1, -1), **style)
        faint = {"color": style["color"], "alpha": 0.35, "linewidth": 0.9}
        axis.vlines(x, [row.lower for row in hits], [row.upper for row in hits], **faint)
        left, right = np.transpose([(1 - row.upper, 1 - row.lower) for row in rejections])
        axis.hlines(y, left, right, **faint)
    axis.set(xlabel="1 − specificity", ylabel="sensitivity", aspect="equal")
    source = "The rejected model's curves" if record.has_only_a_rejected_model else "ROC curves"
    title = f"{source}, with {record.level:.0%} limits at each cut"
    if len(busiest) < len(cuts):
        title += f"\nThe {len(busiest)} of {len(cuts):,} raters who gave the most ratings"
    axis.set_title(title)
    legend(figure, handles)
    return figure
