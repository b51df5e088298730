"""A batch to label, as batch.json records it."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from aldet.datasets.locate import folded
from aldet.datasets.raw import RawBox
from aldet.records.images import Scale
from aldet.round.exclusions import Skip

BROWSERS_SHOW = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}


@dataclass(frozen=True)
class Pick:
    image: str  # its path within the pool, or a frame's name
    width: int
    height: int
    score: float | None
    expected_boxes: float | None
    boxes: list[RawBox]  # the pre-labels
    signature: bytes  # a thumbnail, by which later rounds know its lookalikes
    digest: str = ""  # of the pool's file, by which they know its copies
    video: str | None = None  # the path within the pool of the video that it is a frame of
    seconds: float | None = None  # into that video


@dataclass(frozen=True)
class Batch:
    """batch.json"""

    method: str
    seed: int
    classes: list[str]
    picks: list[Pick]  # best first
    skipped: list[Skip]
    notes: list[str]
    labels: list[str] = field(default_factory=list)  # digests of the labels that it started from
    class_ids: dict[str, int] = field(default_factory=dict)  # of the classes that the labels number
    scale: Scale | None = None  # of its images of over 8 bits
    named_classes: list[str] = field(default_factory=list)  # by --classes, now or in earlier rounds


def copy_names(batch: Batch) -> list[str]:
    """Each image's path within the batch's images folder.

    CVAT matches frames without their extensions, so no two names differ only in that. XML cannot
    hold control characters.
    """
    names, taken = [], set()
    for pick in batch.picks:
        path = PurePosixPath(re.sub(r"[\x00-\x1f]", "_", pick.image))
        start = str(path.with_suffix(""))
        while folded(start) in taken:
            start += path.suffix.replace(".", "_")
        taken.add(folded(start))
        names.append(start + (path.suffix if path.suffix.lower() in BROWSERS_SHOW else ".png"))
    return names
