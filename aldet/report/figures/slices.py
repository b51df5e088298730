"""The paper's open question: which conditions are harder, and are they chosen?"""

import pandas as pd

from aldet.report.arms import BASELINE, Arm
from aldet.report.figures.chart import ROW, Chart, new_figure, number_grid, spoken
from aldet.report.figures.selected import PER_BOX, batch_counts, pool_shares

MIN_BOXES = 100  # a slice with fewer is too noisy to be called the hardest
POOL = "(the pool)"


def hard_and_chosen(arms: list[Arm], attribute: str) -> Chart:
    labels = [arm.label for arm in arms]
    ap50 = pd.DataFrame([_final_ap50(arm, attribute) for arm in arms], labels)
    picked = pd.DataFrame([_picked(arm, attribute) for arm in arms], labels)
    picked.loc[POOL] = pool_shares(arms[0], attribute)
    ap50, picked = ap50.align(picked)
    ap50, picked = ap50.reindex([*labels, POOL]), picked.reindex([*labels, POOL])
    slices = arms[0].finals[0].slices.get(attribute, {})
    boxes = pd.Series({value: each.boxes for value, each in slices.items()}, dtype=float)

    width = max(6.5, 2.4 + len(ap50.columns))
    figure = new_figure(f"By {spoken(attribute)}", arms, width, 2.2 + ROW * len(arms))
    left, right = figure.subplots(1, 2, sharey=True)
    number_grid(left, ap50, "Final AP50 (points)")
    number_grid(right, picked, "Share of the selected (%)", "Oranges")
    table = pd.DataFrame({"ap50": ap50.stack(), "selected_share": picked.stack()})
    table = table.rename_axis(["strategy", "value"]).reset_index()
    caption = _finding(arms, ap50.mean()[boxes.index[boxes >= MIN_BOXES]], picked)
    if attribute in PER_BOX:
        caption += " Every false positive counts against each value, which lowers the rarer one."
    return Chart(
        f"slices-{attribute}", caption, figure, table.assign(boxes=table["value"].map(boxes))
    )


def _final_ap50(arm: Arm, attribute: str) -> pd.Series:
    seeds = [{k: v.ap50 for k, v in f.slices.get(attribute, {}).items()} for f in arm.finals]
    return pd.DataFrame(seeds).mean()


def _picked(arm: Arm, attribute: str) -> pd.Series:
    """Without the first batch, which the strategies share."""
    counts = batch_counts(arm, attribute).iloc[1:].sum()
    return counts / counts.sum()


def _finding(arms: list[Arm], ap50: pd.Series, picked: pd.DataFrame) -> str:
    if len(ap50) < 2:
        return f"Fewer than two values have {MIN_BOXES} boxes to be judged on."
    hard, easy = ap50.idxmin(), ap50.idxmax()
    finding = (
        f"Among values with {MIN_BOXES} boxes or more, “{hard}” is the hardest, at "
        f"{100 * ap50[hard]:.1f} points of AP50 against {100 * ap50[easy]:.1f} for “{easy}”."
    )
    chosen = picked.loc[[arm.label for arm in arms if arm.strategy != BASELINE], hard].dropna()
    if chosen.empty:
        return finding
    ends = dict.fromkeys([chosen.idxmin(), chosen.idxmax()])
    picks = " to ".join(f"{chosen[label]:.0%} ({label})" for label in ends)
    return f"{finding} It is {picked.loc[POOL, hard]:.0%} of the pool, and {picks} of the selected."
