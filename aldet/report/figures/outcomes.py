"""The final models: AP with errors (the paper's Figure 5), by class, and for its cost (8)."""

import numpy as np
import pandas as pd
import seaborn as sns

from aldet.report.arms import Arm
from aldet.report.figures.chart import ROW, Chart, new_figure, number_grid


def final_errors(arms: list[Arm]) -> Chart:
    arms = _best_first(arms)
    shares = _means(arms, [[final.shares for final in arm.finals] for arm in arms])
    figure = new_figure("Final AP50 and errors", arms, 9.5, 1.7 + ROW * len(arms))
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[1, 1.9])
    for row, arm in enumerate(arms):
        seeds = [final.overall.ap50 for final in arm.finals]
        middle = row + 0.5  # of that row of the grid
        left.barh(middle, arm.final_ap50, 0.7, color=arm.colour, alpha=0.75)
        left.plot(seeds, [middle] * len(seeds), "o", ms=4, color="white", mec="black")
    left.set(xlabel="AP50", title="Mean, and each seed")
    number_grid(right, shares, "Shares (%)")
    return Chart(
        "errors",
        "TPgt (found) and FN (missed) are shares of the true boxes. The others are shares of the "
        "predictions: right (TPpred), wrong class (CLS), badly placed (LOC), both, a duplicate "
        "(DUP), or on background (BKG).",
        figure,
        shares.assign(ap50=[arm.final_ap50 for arm in arms]).reset_index(),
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
    arms = _best_first(arms)
    relative = {arm.label: change for arm in arms if (change := _against_random(arm, arms))}
    if not relative:
        return None
    arms = [arm for arm in arms if arm.label in relative]
    ap50, boxes = 100 * np.array(list(relative.values())).T
    figure = new_figure("AP50 and boxes against random", arms, 9.5, max(3.4, 1.5 + ROW * len(arms)))
    first, second, scatter = figure.subplots(1, 3, width_ratios=[1, 1, 1.5])
    names, colours = list(relative), [arm.colour for arm in arms]
    ap50_label, boxes_label = "Final AP50 (% more)", "Boxes labelled (% more)"
    for ax, values, label in ((first, ap50, ap50_label), (second, boxes, boxes_label)):
        sns.barplot(x=values, y=names, hue=names, palette=colours, saturation=1, width=0.7, ax=ax)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_xlabel(label)
    second.tick_params(labelleft=False)
    scatter.scatter(boxes, ap50, c=colours)
    scatter.grid(True)
    scatter.plot(0, 0, "k+", ms=10)
    scatter.annotate("random", (0, 0), (5, 5), textcoords="offset points")
    if len(arms) > 2 and ap50.std() and boxes.std():
        correlation = (
            f"Pearson r = {np.corrcoef(ap50, boxes)[0, 1]:.2f} over {len(arms)} strategies"
        )
    else:
        correlation = "Too few distinct points for a correlation"
    scatter.set(xlabel=boxes_label, ylabel=ap50_label, title=correlation)
    table = pd.DataFrame({"strategy": names, "ap50_percent": ap50, "boxes_percent": boxes})
    return Chart("cost", f"Does AP follow the number of boxes? {correlation}.", figure, table)


def _against_random(arm: Arm, arms: list[Arm]) -> tuple[float, float] | None:
    """The relative change in final AP50 and in boxes, over the seeds that both ran."""
    random = arm.baseline(arms)
    if not random or random is arm or not (pairs := arm.pairs(random)):
        return None
    lasts = [[run.cycles[-1] for run in pair] for pair in pairs]
    ours, theirs = np.mean([[(c.evaluation.overall.ap50, c.boxes) for c in p] for p in lasts], 0)
    return tuple(ours / theirs - 1) if theirs.all() else None


def _best_first(arms: list[Arm]) -> list[Arm]:
    return sorted(arms, key=lambda arm: -arm.final_ap50)


def _means(arms: list[Arm], seeds: list[list[dict[str, float]]]) -> pd.DataFrame:
    labels = pd.Index([arm.label for arm in arms], name="strategy")
    return pd.DataFrame([pd.DataFrame(values).mean() for values in seeds], labels)
