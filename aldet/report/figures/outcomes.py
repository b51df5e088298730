"""The final models: AP with errors (the paper's Figure 5), by class, and for its cost (8)."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from aldet.report.arms import Arm, baseline_name
from aldet.report.figures.chart import ROW, Chart, name_rows, new_figure, number_grid
from aldet.report.measures import final_difference
from aldet.report.statistics import Difference, paired


def final_errors(arms: list[Arm]) -> Chart:
    arms = _best_first(arms)
    shares = _means(arms, [[final.shares for final in arm.finals] for arm in arms])
    figure = new_figure("Final AP50 and errors", arms, 9.5, 1.7 + ROW * len(arms))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[1, 1.9])
    for row, arm in enumerate(arms):
        seeds = [100 * final.overall.ap50 for final in arm.finals]
        middle = row + 0.5  # of that row of the grid
        left.barh(middle, 100 * arm.final(), 0.7, color=arm.colour, alpha=0.75)
        left.plot(seeds, [middle] * len(seeds), "o", ms=4, color="white", mec="black")
    left.set(xlabel="AP50 (points)", title="Mean, and each seed")
    number_grid(right, shares, "Shares (%)")
    return Chart(
        "errors",
        "TPgt (found) and FN (missed) are shares of the true boxes. The others are shares of the "
        "predictions: right (TPpred), wrong class (CLS), badly placed (LOC), both, a duplicate "
        "(DUP), or on background (BKG).",
        figure,
        shares.assign(ap50=[arm.final() for arm in arms]).reset_index(),
    )


def error_costs(arms: list[Arm]) -> Chart:
    arms = _best_first(arms)
    dap = _means(arms, [[final.dap for final in arm.finals] for arm in arms])
    figure = new_figure("What each error costs", arms, 5.8, 1.7 + ROW * len(arms))
    number_grid(figure.subplots(), dap, "dAP (points of AP50)")
    caption = "TIDE's dAP: the AP50 that the final model would gain without one kind of error."
    return Chart("dap", caption, figure, dap.reset_index())


def by_class(arms: list[Arm]) -> Chart:
    arms = _best_first(arms)
    ap50 = _means(
        arms, [[{k: v.ap50 for k, v in f.classes.items()} for f in arm.finals] for arm in arms]
    )
    width = max(5.8, 2.2 + 0.5 * len(ap50.columns))
    figure = new_figure("Final AP50 by class", arms, width, 2 + ROW * len(arms))
    number_grid(figure.subplots(), ap50, "AP50 (points)")
    table = ap50.rename_axis(columns="class").stack().rename("ap50").reset_index()
    return Chart("classes", "Classes without a box in the split are left out.", figure, table)


def relative_cost(arms: list[Arm]) -> Chart | None:
    changes = {arm.label: change for arm in arms if (change := _against_baseline(arm, arms))}
    if not changes:
        return None
    arms = _best_first([arm for arm in arms if arm.label in changes])
    names, colours = [arm.label for arm in arms], [arm.colour for arm in arms]
    # Each is (mean, low and high, arms).
    ap50, boxes = 100 * np.array([list(map(astuple, changes[n])) for n in names]).transpose(1, 2, 0)
    baseline = baseline_name(arms)
    height = max(3.4, 1.5 + ROW * len(arms))
    figure = new_figure(f"AP50 and boxes against {baseline}", arms, 9.5, height)
    first, second, scatter = figure.subplots(1, 3, width_ratios=[1, 1, 1.5])
    ap50_label, boxes_label = "Final AP50 (points more)", "Boxes labelled (% more)"
    for ax, (mean, _, high), label in ((first, ap50, ap50_label), (second, boxes, boxes_label)):
        ax.barh(range(len(arms)), mean, 0.7, xerr=high - mean, color=colours, ecolor="#888888")
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_xlabel(label)
        name_rows(ax, names)
    second.tick_params(labelleft=False)
    across, upwards = boxes[2] - boxes[0], ap50[2] - ap50[0]
    scatter.errorbar(boxes[0], ap50[0], xerr=across, yerr=upwards, fmt="none", ecolor="#cccccc")
    scatter.scatter(boxes[0], ap50[0], c=colours, zorder=3)
    scatter.grid(True)
    scatter.plot(0, 0, "k+", ms=10)
    if len(arms) > 2 and ap50[0].std() and boxes[0].std():
        r = np.corrcoef(ap50[0], boxes[0])[0, 1]
        correlation = f"Pearson r = {r:.2f} over {len(arms)} strategies"
    else:
        correlation = "Too few distinct points for a correlation"
    scatter.set(xlabel=boxes_label, ylabel=ap50_label, title=correlation)
    columns = ["ap50_points", "ap50_low", "ap50_high", "boxes_percent", "boxes_low", "boxes_high"]
    table = pd.DataFrame({"strategy": names} | dict(zip(columns, [*ap50, *boxes], strict=True)))
    caption = f"Does AP follow the number of boxes? {correlation}. Lines are 95% intervals, "
    return Chart("cost", f"{caption}and the cross is {baseline}.", figure, table)


def _against_baseline(arm: Arm, arms: list[Arm]) -> tuple[Difference, Difference] | None:
    """The change in final AP50, and the relative one in boxes. The paper has only two seeds."""
    baseline = arm.baseline(arms)
    if not baseline or baseline is arm or len(pairs := arm.pairs(baseline)) < 2:
        return None
    ours, theirs = np.array([[run.cycles[-1].boxes for run in pair] for pair in pairs]).T
    more = (ours - theirs) / max(theirs.mean(), 1)
    return final_difference(pairs, "ap50", min_seeds=2), paired(more, min_seeds=2)


def _best_first(arms: list[Arm]) -> list[Arm]:
    return sorted(arms, key=lambda arm: -arm.final())


def _means(arms: list[Arm], seeds: list[list[dict[str, float]]]) -> pd.DataFrame:
    labels = pd.Index([arm.label for arm in arms], name="strategy")
    return pd.DataFrame([pd.DataFrame(values).mean() for values in seeds], labels)
