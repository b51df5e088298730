"""What was selected: by attribute (the paper's Figure 6), and by difficulty (Figure 7)."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from aldet.records.results import Difficulty
from aldet.report.arms import Arm
from aldet.report.figures.chart import Chart, name_rows, panels, short, spoken

MOST_BINS = 128
PER_BOX = ("class", "size", "occluded", "truncated")


def shares(counts: pd.DataFrame) -> pd.DataFrame:
    """Each row over its sum. A batch without boxes has no shares."""
    return counts.div(counts.sum(axis=1), axis=0)


def batch_counts(arm: Arm, attribute: str) -> pd.DataFrame:
    """Cycles by values, summed over seeds."""
    cycles = [cycle for run in arm.runs for cycle in run.cycles]
    counts = pd.DataFrame(
        [cycle.histograms.get(attribute, {}) for cycle in cycles], [c.cycle for c in cycles]
    )
    return counts.groupby(level=0).sum()


def pool_shares(arm: Arm, attribute: str) -> pd.Series:
    return shares(pd.DataFrame([arm.runs[0].pool_histograms.get(attribute, {})])).iloc[0]


def distributions(arms: list[Arm], attribute: str) -> Chart:
    pools = pd.DataFrame([pool_shares(arm, attribute) for arm in arms])
    values, y = list(pools.columns), np.arange(len(pools.columns))
    figure, axes = panels(f"Selected by {spoken(attribute)}", arms, max(1.3, 0.5 + 0.17 * len(y)))
    last = max(len(run.cycles) for arm in arms for run in arm.runs) - 1
    colours = ScalarMappable(Normalize(0, max(last, 1)), colormaps["coolwarm"])
    tables = []
    for arm, ax, (_, pool) in zip(arms, axes, pools.iterrows(), strict=True):
        batches = shares(batch_counts(arm, attribute)).reindex(columns=values)
        lines = [np.column_stack([row, y]) for row in batches.to_numpy()]
        width = 1.6 if last < 10 else 0.8
        ax.add_collection(LineCollection(lines, colors=colours.to_rgba(batches.index), lw=width))
        ax.plot(pool.to_numpy(), y, "k--", linewidth=1.2, marker="." if len(y) == 1 else "")
        ax.set_facecolor("#fafafa")
        long = batches.rename_axis(index="cycle", columns="value").stack().rename("share")
        table = long.reset_index().assign(pool_share=lambda t, p=pool: t["value"].map(p))
        tables.append(table.assign(strategy=arm.label))
    name_rows(axes[0], [short(value) for value in values])
    axes[0].set_xlim(left=0)
    unit = "boxes" if attribute in PER_BOX else "images"
    figure.supxlabel(f"Share of the batch's {unit} (dashed: the pool)")
    ticks = MaxNLocator(5, integer=True)
    figure.colorbar(colours, ax=axes, label="Cycle", ticks=ticks, aspect=30, fraction=0.03)
    caption = "Each line is one cycle's batch, from blue (first) to red (last), over all seeds."
    columns = ["strategy", "cycle", "value", "share", "pool_share"]
    return Chart(f"selected-{attribute}", caption, figure, pd.concat(tables)[columns])


def mean_difficulty(runs: list[Difficulty]) -> pd.Series | None:
    """Each pool image's AP50, averaged over final models, hardest first, if any was rated."""
    if not any(run.ap50 for run in runs):
        return None
    mean = pd.concat([pd.Series(run.ap50) for run in runs], axis=1).mean(axis=1)
    # Many images tie, and their names must not decide their order.
    return mean.sort_index().sample(frac=1, random_state=0).sort_values(kind="stable")


def difficulty(arms: list[Arm], ap50: pd.Series) -> Chart:
    # Few enough bins that a cycle's batch puts a few images in each.
    batch = max(sum(len(run.cycles[-1].batch) for run in arm.runs) for arm in arms)
    bins = min(len(ap50), int(np.clip(batch // 4, 8, MOST_BINS)))
    bin_of = pd.Series(np.arange(len(ap50)) * bins // len(ap50), ap50.index)
    bin_ap50, lookup = ap50.groupby(bin_of).mean().to_numpy(), bin_of.to_dict()
    cycles = max(len(run.cycles) for arm in arms for run in arm.runs)
    counts = np.zeros((len(arms), cycles, bins))
    for grid, arm in zip(counts, arms, strict=True):
        for cycle in (cycle for run in arm.runs for cycle in run.cycles):
            chosen = [lookup[image] for image in cycle.batch if image in lookup]
            grid[cycle.cycle] += np.bincount(chosen, minlength=bins) / len(arm.runs)

    figure, axes = panels("Selected by difficulty", arms, 1.7)
    scale, extent = Normalize(0, max(counts.max(), 1e-9)), (0, 100, -0.5, cycles - 0.5)
    for grid, ax in zip(counts, axes, strict=True):
        shown = ax.imshow(
            grid, "Blues", scale, origin="lower", extent=extent, aspect="auto", interpolation="none"
        )
    axes[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.supxlabel("Pool images from hardest to easiest (percentile of AP50)")
    figure.supylabel("Cycle")
    figure.colorbar(shown, ax=axes, label="Images selected in a run", aspect=30, fraction=0.03)
    index = pd.MultiIndex.from_product(
        [[arm.label for arm in arms], range(cycles), range(bins)],
        names=["strategy", "cycle", "bin"],
    )
    table = pd.DataFrame({"selected": counts.ravel()}, index).reset_index()
    return Chart(
        "difficulty",
        f"The {len(ap50):,} pool images that have a box, in {bins} equal bins by the final models' "
        "mean AP50 on them. A model has trained on the images that it selected, so those look "
        "somewhat easier than they are.",
        figure,
        table.assign(bin_ap50=bin_ap50[table["bin"]]),
    )
