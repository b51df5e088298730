"""Learning curves (the paper's Figure 4)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from aldet.report.arms import BASELINE, Arm, cost_of, curve
from aldet.report.figures.chart import Chart, new_figure, panels
from aldet.report.published import published_curve

MOST_IN_ONE_PANEL = 5
MARKERS = "osD^v"


def learning_curves(arms: list[Arm], ceilings: list[Arm], cost: str) -> Chart:
    title, xlabel = f"AP50 by labelled {cost}", f"Labelled {cost}"
    if cost == "money":
        title, xlabel = "AP50 by the cost of labelling", "Money spent"
    ylabel = f"AP50 on the {arms[0].runs[0].settings['evaluate']['split']} split"
    if len(arms) <= MOST_IN_ONE_PANEL:
        figure = new_figure(title, arms, 5.8, 4.2)
        ax = figure.subplots()
        for arm, marker in zip(arms, MARKERS, strict=False):
            _draw(ax, arm, cost, marker)
        _draw_ceilings(ax, ceilings)
        ax.legend(loc="lower right")
        ax.set(xlabel=xlabel, ylabel=ylabel)
    else:  # many bands in one panel hide each other
        shown = [arm for arm in arms if arm.strategy != BASELINE] or arms
        figure, axes = panels(title, shown, 1.8)
        for arm, ax in zip(shown, axes, strict=True):
            if (random := arm.baseline(arms)) and random is not arm:
                _draw(ax, random, cost, "")
            _draw_ceilings(ax, [each for each in ceilings if _bounds(each, arm)])
            if ax is axes[0] and ax.lines:
                ax.legend(loc="lower right", fontsize=8)
            _draw(ax, arm, cost, "")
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
    if quoted and cost == "images":
        table = pd.concat([table, pd.DataFrame(quoted)])
        caption += " Dashed lines are quoted from Choi et al. 2021, who took random, entropy, "
        caption += "core-set and LLAL from Yoo and Kweon 2019."
        figure.suptitle(
            f"{figure.get_suptitle()}\n(dashed: quoted from Choi et al.)", weight="bold"
        )
    return Chart(f"curve-{cost}", caption, figure, table)


def _draw(ax: Axes, arm: Arm, cost: str, marker: str) -> None:
    cycles = min(len(run.cycles) for run in arm.runs)  # a target may end some seeds early
    curves = np.array([np.array(curve(run, cost))[:, :cycles] for run in arm.runs])
    spent, ap50 = curves[:, 0].mean(axis=0), curves[:, 1]
    ax.fill_between(spent, ap50.min(axis=0), ap50.max(axis=0), color=arm.colour, alpha=0.13, lw=0)
    ax.plot(spent, ap50.mean(axis=0), color=arm.colour, marker=marker, ms=4, label=arm.label)
    if cost == "images" and (quoted := published_curve(arm.runs[0]))[0]:
        ax.plot(*quoted, "--", color=arm.colour, linewidth=1, label=f"{arm.label} (quoted)")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.grid(True)


def _bounds(ceiling: Arm, arm: Arm) -> bool:
    """A ceiling's variant leaves out the swept settings that concern only the budget."""
    return {*ceiling.variant.split(", ")} <= {"", *arm.variant.split(", ")}


def _draw_ceilings(ax: Axes, ceilings: list[Arm]) -> None:
    for ceiling in ceilings:
        ax.axhline(ceiling.final_ap50, color="#666666", linestyle=":", label=ceiling.label)
