"""Tasks for Label Studio, laid out as a batch's. Each holds all of its image's labels."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import SubElement, indent, tostring

from defusedxml.ElementTree import fromstring

from aldet.audit.suspects import Suspect
from aldet.labelling.batch import Batch, Pick
from aldet.labelling.exports import label_studio_config, label_studio_tasks

FLAGS = ("crowd", "difficult", "occluded", "truncated")
FLAG_TAG = "flags"
MOST_NAMED = 3  # suspects in a task's text


def write_tasks(
    folder: Path, batch: Batch, suspects: dict[str, list[Suspect]], url: str, digests: list[str]
) -> None:
    tasks, flagged = label_studio_tasks(batch, url, digests), False
    for task, pick in zip(tasks, batch.picks, strict=True):
        named = (_described(each, pick) for each in suspects[pick.image][:MOST_NAMED])
        task["data"]["aldet_suspects"] = " ".join(named)
        for prediction in task["predictions"]:
            regions = prediction["result"]
            for region in regions:
                del region["score"]
            flags = _flag_results(regions, pick)
            regions += flags
            flagged = flagged or bool(flags)
    (folder / "label-studio-tasks.json").write_text(json.dumps(tasks))
    config = label_studio_config(batch)
    (folder / "label-studio-config.xml").write_bytes(_with_flags(config) if flagged else config)


def _described(suspect: Suspect, pick: Pick) -> str:
    x1, y1, x2, y2 = suspect.box.corners
    across = ("left", "centre", "right")[min(2, int(1.5 * (x1 + x2) / pick.width))]
    down = ("Top", "Middle", "Bottom")[min(2, int(1.5 * (y1 + y2) / pick.height))]
    return f"{down} {across}: {suspect.reason}"


def _flag_results(regions: list[dict[str, Any]], pick: Pick) -> list[dict[str, Any]]:
    """Without these, a crowd would come back as one object."""
    results = []
    for region, box in zip(regions, pick.boxes, strict=True):
        if flags := [name for name in FLAGS if getattr(box, name)]:
            place = {key: v for key, v in region["value"].items() if key != "rectanglelabels"}
            ticks = {"type": "choices", "from_name": FLAG_TAG, "value": place | {"choices": flags}}
            results.append(region | ticks)
    return results


def _with_flags(config: bytes) -> bytes:
    view = fromstring(config)
    tag = {"name": FLAG_TAG, "toName": "image", "perRegion": "true", "choice": "multiple"}
    choices = SubElement(view, "Choices", tag)
    for name in FLAGS:
        SubElement(choices, "Choice", value=name)
    indent(view)
    return tostring(view, encoding="unicode").encode() + b"\n"
