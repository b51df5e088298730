"""The status in a few lines, for the terminal and the top of the page."""

import os
import shlex
from pathlib import Path

from aldet.datasets.raw import tidy
from aldet.records.budget import PER_BOX, PER_IMAGE, Budget
from aldet.status.records import Estimate, RoundStatus, Status

FEW_BOXES = 5  # with fewer, a class's AP says too little
ROUNDS_SHOWN, CLASSES_SHOWN = 4, 3
VERDICTS = {
    "worth it": "likely to be worth its price",
    "not worth it": "unlikely to be worth its price",
    "too early": "too early to say",
}


def summary(status: Status) -> list[str]:
    back = [each for each in status.rounds if each.returned]
    lines = _accuracy(status)
    if back:
        lines += [_cost(back[-1]), *_pre_labels(back[-1])]
    lines += [_outlook(status), *map(_outstanding, waiting(status))]
    return lines + [f"Not found: {_relative(path)}. Give its new place." for path in status.moved]


def waiting(status: Status) -> list[RoundStatus]:
    return [each for each in status.rounds if each.outstanding]


def name(status: RoundStatus) -> str:
    return tidy(status.folder.name.encode(errors="replace").decode())


def count(number: float, thing: str) -> str:
    plural = "" if round(number) == 1 else "es" if thing.endswith("x") else "s"
    return f"{number:,.0f} {thing}{plural}"


def amount(value: float, unit: str) -> str:
    return count(value, "box") if unit == "boxes" else f"{value:,.2f}"


def budget(given: Budget) -> str:
    if given.prices == PER_IMAGE:
        return count(given.amount, "image")
    return amount(given.amount, "boxes" if given.prices == PER_BOX else "money")


def interval(estimate: Estimate) -> str:
    return f"{estimate.low:.1f} to {estimate.high:.1f}"


def again(status: RoundStatus) -> str:
    """The option that offers a batch's outstanding images again."""
    return f"--again {shlex.quote(_relative(status.folder))}"


def _relative(path: Path) -> str:
    return tidy(os.path.relpath(path).encode(errors="replace").decode())


def _accuracy(status: Status) -> list[str]:
    judged = [(name(each), each.accuracy) for each in status.rounds if each.accuracy]
    if not judged:
        if unjudged := [each for each in status.rounds if each.unjudged]:
            return [f"AP50: not known for {name(unjudged[-1])}: {unjudged[-1].unjudged}"]
        if any(each.held_out for each in status.rounds):
            return ["AP50: not known until held-out images with boxes are labelled."]
        return ["AP50: not known without held-out images. Give --val or --hold-out."]
    values = ", ".join(f"{each} {of.ap50.value:.1f}" for each, of in judged[-ROUNDS_SHOWN:])
    last = judged[-1][1]
    images = count(status.judged_on, "held-out image")
    lines = [f"AP50 on {images}: {values} (95% interval {interval(last.ap50)})"]
    classes = [(ap.value, each) for each, ap in last.classes.items()]
    classes = sorted(pair for pair in classes if status.boxes[pair[1]] >= FEW_BOXES)
    if len(classes) > 1:
        weakest = classes[: min(CLASSES_SHOWN, len(classes) - 1)]
        lines += ["Weakest classes: " + ", ".join(f"{each} {ap:.0f}" for ap, each in weakest)]
    return lines


def _cost(status: RoundStatus) -> str:
    cost, part = status.cost, ""
    assert cost.true is not None
    if status.returned < status.images:
        part = f", for the {status.returned:,} of {count(status.images, 'image')} that came back"
    line = f"Cost of {name(status)}{part}: {amount(cost.true, cost.unit)}"
    if not cost.expected:
        return line
    error = cost.true / cost.expected - 1
    return f"{line}, against {amount(cost.expected, cost.unit)} expected ({error:+.0%})"


def _pre_labels(status: RoundStatus) -> list[str]:
    total = status.all_pre_labels
    if not total.offered:
        return []
    kept = f"{total.kept:,} of {total.offered:,} kept ({total.kept / total.offered:.0%})"
    share = total.kept / max(1, total.drawn)
    return [f"Pre-labels of {name(status)}: {kept}, which gave {share:.0%} of the boxes"]


def _outlook(status: Status) -> str:
    ahead, last = status.outlook, status.rounds[-1]
    subject = "Labelling this round" if last.new else "Another round"
    line = f"{subject}: {VERDICTS[ahead.verdict]}."
    if not ahead.gain:
        return f"{line} {ahead.reason}"
    price = f" for {budget(last.budget)}" if last.budget else ""
    gain = f"{ahead.gain.value:+.1f} AP50 ({interval(ahead.gain)})"
    return f"{line} It is projected to give {gain}{price}."


def _outstanding(status: RoundStatus) -> str:
    images = f"{len(status.outstanding):,} of the {count(status.images, 'image')} of {name(status)}"
    return f"Not returned: {images}. Give their --labels, or select with {again(status)}"
