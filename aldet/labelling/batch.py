"""A batch to label, as batch.json records it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from aldet.datasets.locate import folded
from aldet.datasets.raw import RawBox
from aldet.records.budget import Budget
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
    held_out: bool = False  # drawn at random to judge the models on, and never trained on


@dataclass(frozen=True)
class Inputs:
    """Where a round found its labels, from its own folder. `aldet status` looks there again."""

    labels: list[str] = field(default_factory=list)
    val: list[str] = field(default_factory=list)
    image_folders: list[str] = field(default_factory=list)
    pool: str | None = None
    class_map: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        out: Path,
        labels: list[Path],
        val: list[Path],
        image_folders: list[Path],
        pool: Path,
        class_map: Mapping[str, str],
    ) -> Inputs:
        def relative(paths: list[Path]) -> list[str]:
            names = (os.path.relpath(path, out) for path in paths)
            return [name.encode(errors="replace").decode() for name in names]  # JSON is UTF-8

        folders, (images,) = relative(image_folders), relative([pool])
        return cls(relative(labels), relative(val), folders, images, dict(class_map))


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
    number: int = 0  # among the rounds, from 1; 0 if it was not recorded
    budget: Budget | None = None
    labelled_boxes: int | None = None  # that there were to train on
    inputs: Inputs = field(default_factory=Inputs)
    status: list[str] = field(default_factory=list)  # of the campaign, as the command printed it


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
