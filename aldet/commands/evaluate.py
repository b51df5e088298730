"""`aldet evaluate`: an evaluation as JSON, or as text."""

from dataclasses import asdict
from typing import Any

from aldet.datasets.raw import Notes
from aldet.records.results import Evaluation


def as_json(result: Evaluation, notes: Notes) -> dict[str, Any]:
    fields = asdict(result)
    del fields["resampled"], fields["resampled_classes"]  # only a study fills them
    counts = {"left_out": dict(+notes.left_out), "notes": dict(+notes.assumed)}
    return {**fields.pop("overall"), **fields, **counts}


def in_words(result: Evaluation, notes: Notes) -> str:
    overall = result.overall
    lines = [
        f"AP50 {overall.ap50:.4f}, AP75 {overall.ap75:.4f}, AP {overall.ap:.4f}, "
        f"on {overall.boxes:,} true boxes"
    ]
    tables = [("class", result.classes), *result.slices.items()]
    width = 2 + max(len(name) for title, rows in tables for name in [title, *rows])
    for title, rows in tables:
        lines.append(f"\n{title:{width}}{'AP50':>7}{'AP':>7}{'Boxes':>9}")
        lines += [f"{k:{width}}{v.ap50:7.3f}{v.ap:7.3f}{v.boxes:9,}" for k, v in rows.items()]
    lines.append(f"\n{'error':{width}}{'Share':>7}{'dAP':>7}")
    shares = result.shares | {"MISS": result.shares["FN"]}
    lines += [f"{name:{width}}{shares[name]:7.1%}{dap:7.3f}" for name, dap in result.dap.items()]
    lines.append("Shares are of the detections; that of MISS is of the true boxes.")
    return "\n".join([*lines, *notes.lines()])
