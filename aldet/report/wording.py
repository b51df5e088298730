"""A comparison's numbers as text. AP is always in points, and a difference has its interval."""

from aldet.report.arms import METRICS, Arm
from aldet.report.saving import Saving
from aldet.report.statistics import Difference
from aldet.report.verdicts import Verdict

MISSING = "n/a"


def points(ap: float) -> str:
    return f"{100 * ap:.1f}"


def difference(of: Difference | None, scale: float = 100, digits: int = 1) -> str:
    if of is None or of.low is None or of.high is None:
        return MISSING
    mean, low, high = (f"{scale * value:+z,.{digits}f}" for value in (of.mean, of.low, of.high))
    return f"{mean} ({low} to {high})"


def share(saved: Saving | None) -> str:
    if saved is None or saved.low is None:
        return MISSING
    text = f"{saved.mean:z.0%} ({saved.low:z.0%} to {saved.high:z.0%})"
    lower = points(saved.read_at) != points(saved.target_ap)
    return f"{text}, read at {points(saved.read_at)}" if lower else text


def savings(verdict: Verdict, metric: str) -> list[str]:
    """Sentences on the shares saved. There are none without intervals."""
    boxes = verdict.boxes_saved
    if boxes is None or boxes.low is None:
        return []
    target = f"the baseline's final {METRICS[metric]} of {points(boxes.target_ap)} points"
    seeds = f"Seeds that do: {verdict.reached} of {verdict.paired_seeds}."
    lines = [f"{'Reaches' if boxes.reached else 'Does not reach'} {target}. {seeds}"]
    lines += [f"{cost.capitalize()} saved: {share(of)}." for cost, of in verdict.savings.items()]
    if boxes.at_once:
        lines.append(
            "Its first model is already that good, so a smaller first batch may save more."
        )
    if not verdict.covers_test_images:
        lines.append("The intervals cover the seeds only: some runs have no resampled AP.")
    return lines


def headroom(arm: Arm, verdict: Verdict, ceilings: list[Arm], metric: str) -> list[str]:
    """Whether a baseline's curve is still rising at its end, and how high it could go."""
    lines = [f"Final {METRICS[metric]}: {points(arm.final(metric))} points."]
    lines += [
        f"With {ceiling.label}: {points(ceiling.final(metric))}."
        for ceiling in ceilings
        if ceiling.bounds(arm)
    ]
    if (rise := verdict.final_rise) and rise.low is not None:
        state = "still rising" if rise.sign > 0 else "not clearly rising"
        change = f"{difference(rise)} points over the last third of the cycles"
        lines.append(f"Its curve is {state} at its end: {change}.")
    return lines


def findings(arm: Arm, verdict: Verdict, ceilings: list[Arm], metric: str) -> list[str]:
    """What follows a verdict's own words, in print and on the page."""
    lines = [] if arm.is_baseline else savings(verdict, metric)
    return lines or headroom(arm, verdict, ceilings if arm.is_baseline else [], metric)
