"""Learning curves (the paper's Figure 4)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from aldet.report.arms import METRICS, Arm, cost_of, curves
from aldet.report.figures.chart import Chart, new_figure, panels
from aldet.report.published import published_curve

MOST_IN_ONE_PANEL = 5
MARKERS = "osD^v"


def learning_curves(arms: list[Arm], ceilings: list[Arm], cost: str, metric: str = "ap50") -> Chart:
    name = METRICS[metric]
    title, xlabel = f"{name} by labelled {cost}", f"Labelled {cost}"
    if cost == "money":
        title, xlabel = f"{name} by the cost of labelling", "Money spent"
    ylabel = f"{name} on the {arms[0].runs[0].settings['evaluate']['split']} split (points)"
    if len(arms) <= MOST_IN_ONE_PANEL:
        figure = new_figure(title, arms, 5.8, 4.6)
        ax = figure.subplots()
        for arm, marker in zip(arms, MARKERS, strict=False):
            _draw(ax, arm, cost, metric, marker)
        _draw_ceilings(ax, ceilings, metric)
        longest = max(map(len, ax.get_legend_handles_labels()[1]))
        figure.legend(loc="outside lower center", ncols=max(1, 72 // (longest + 8)))
        ax.set(xlabel=xlabel, ylabel=ylabel)
    else:  # many bands in one panel hide each other
        shown = [arm for arm in arms if not arm.is_baseline] or arms
        figure, axes = panels(title, shown, 1.8)
        for arm, ax in zip(shown, axes, strict=True):
            if (baseline := arm.baseline(arms)) and baseline is not arm:
                _draw(ax, baseline, cost, metric, "o")  # an arm may have its baseline's colour
            _draw_ceilings(ax, [each for each in ceilings if each.bounds(arm)], metric)
            if ax is axes[0] and ax.lines:
                ax.legend(loc="lower right", fontsize=8)
            _draw(ax, arm, cost, metric, "")
            ax.xaxis.set_major_locator(MaxNLocator(3))
        figure.supxlabel(xlabel)
        figure.supylabel(ylabel)

    rows = [
        (arm.label, run.seed, c.cycle, c.images, c.boxes, overall.ap50, overall.ap)
        for arm in [*arms, *ceilings]
        for run in arm.runs
        for c in run.cycles
        for overall in [c.evaluation.overall]
    ]
    table = pd.DataFrame(
        rows, columns=["strategy", "seed", "cycle", "images", "boxes", "ap50", "ap"]
    )
    if cost == "money":
        runs = (run for arm in [*arms, *ceilings] for run in arm.runs)
        table["money"] = [cost_of(run, cycle, cost) for run in runs for cycle in run.cycles]
    caption = "Lines are means over seeds, and bands run from the lowest seed to the highest."
    quoted = [
        {"strategy": f"{arm.label} (quoted)", "images": images, "ap50": ap50}
        for arm in arms
        for images, ap50 in zip(*published_curve(arm.runs[0]), strict=True)
    ]
    if quoted and (cost, metric) == ("images", "ap50"):
        table = pd.concat([table, pd.DataFrame(quoted)])
        caption += " Dashed lines are quoted from Choi et al. 2021, who took random, entropy, "
        caption += "core-set and LLAL from Yoo and Kweon 2019."
        figure.suptitle(
            f"{figure.get_suptitle()}\n(dashed: quoted from Choi et al.)", weight="bold"
        )
    return Chart(f"curve-{cost}", caption, figure, table)


def _draw(ax: Axes, arm: Arm, cost: str, metric: str, marker: str) -> None:
    seeds = curves(arm.runs, cost, metric)
    spent, ap = seeds.cost.mean(axis=0), 100 * seeds.ap
    ax.fill_between(spent, ap.min(axis=0), ap.max(axis=0), color=arm.colour, alpha=0.13, lw=0)
    ax.plot(spent, ap.mean(axis=0), color=arm.colour, marker=marker, ms=4, label=arm.label)
    images, quoted = published_curve(arm.runs[0])
    if quoted and (cost, metric) == ("images", "ap50"):
        points, label = 100 * np.array(quoted), f"{arm.label} (quoted)"
        ax.plot(images, points, "--", color=arm.colour, linewidth=1, label=label)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.grid(True)


def _draw_ceilings(ax: Axes, ceilings: list[Arm], metric: str) -> None:
    for ceiling in ceilings:
        ax.axhline(100 * ceiling.final(metric), color="#666666", linestyle=":", label=ceiling.label)
