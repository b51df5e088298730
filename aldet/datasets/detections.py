"""Any detector's output: COCO results, Scalabel, or YOLO text with confidences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from aldet.datasets.formats.yolo import read_yolo
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.recognise import RawData, recognise
from aldet.records.errors import AldetError


def read_detections(
    path: Path, images: FileIndex, notes: Notes, labels: RawData | None, coco_ids: dict[str, Path]
) -> Iterator[RawFrame]:
    """Frames one at a time, each with the `path` that it has in `images`."""
    source = recognise(path)
    if labels and labels.format == source.format:
        # Class numbers mean the labels' classes only within one format: others count from 0 or 1.
        notes.class_ids.update(labels.notes.class_ids)
    if source.format == "YOLO":
        source = replace(source, reader=partial(read_yolo, scored=True))
    elif source.format not in ("COCO", "Scalabel", "CVAT"):
        raise AldetError(
            f"{path} is {source.format}, which has no confidences. Give detections as COCO "
            "results, Scalabel, or YOLO text with a confidence at the end of each row."
        )
    numbered = {p.stem.lstrip("0") or "0": p for p in images.paths if p.stem.isdigit()}
    unique = len(numbered) == sum(p.stem.isdigit() for p in images.paths)
    # Bare COCO results name an image by the labels' id, or else by the number that is its name.
    by_id = coco_ids or (numbered if unique else {})
    seen: set[Path] = set()
    strangers = []
    for frame in source.frames(notes):
        for box in frame.boxes:
            if box.score is None or not 0 <= box.score <= 1:
                raise frame.fault(
                    f"has a box with the confidence {box.score}. Give each a score from 0 to 1."
                )
        bare = frame.key == frame.name
        found = (by_id.get(frame.name) if bare else None) or images.find(frame.name, frame.split)
        if found in seen:
            raise frame.fault(f"is a second entry for {found}. Give each image's folder too.")
        if found:
            seen.add(found)
            yield replace(frame, path=found)
        else:
            strangers.append(frame.name)
    if strangers and not seen:
        raise AldetError(
            f"{path} is about other images, such as {strangers[0]!r}. Give each detection its "
            "image's file name; in COCO results, as image_id or file_name."
        )
    notes.left_out["images that only the detections have"] += len(strangers)
