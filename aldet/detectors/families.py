"""The table of detectors. A plugin file adds to it."""

from typing import Any

from aldet.detectors.fewshot.family import FewShot
from aldet.detectors.huggingface.family import HuggingFace
from aldet.detectors.protocol import Detector
from aldet.detectors.rcnn.family import FasterRcnn
from aldet.detectors.ssd.family import SingleShot
from aldet.detectors.yolo.family import Yolo
from aldet.records.errors import AldetError, suggest

# In order of preference: `aldet select` trains the first that a strategy can use.
FAMILIES: dict[str, type[Detector]] = {
    "fewshot": FewShot,
    "faster_rcnn": FasterRcnn,
    "ssd": SingleShot,
    "huggingface": HuggingFace,
    "yolo": Yolo,
}


def find_family(name: object) -> type[Detector]:
    if not isinstance(name, str) or name not in FAMILIES:
        raise AldetError(f"There is no detector {name!r}. {suggest(str(name), FAMILIES)}")
    return FAMILIES[name]


def model_section(name: str) -> dict[str, Any]:
    """For what a user gave as a detector: a family, a hub name, a folder or a file."""
    if name in FAMILIES:
        return {"detector": name}
    for key, family in FAMILIES.items():
        if section := family.named(name):
            return {"detector": key} | section
    raise AldetError(
        f"{name!r} is no detector, no hub name such as OWNER/MODEL, and no model's file or folder. "
        + suggest(name, FAMILIES)
    )
