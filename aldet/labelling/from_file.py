"""Another detector's output, as a predictor that only gives evidence. Nothing imports torch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from aldet.acquisition.strategies import Strategy
from aldet.datasets.classes import ClassList, match_classes
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawBox, RawFrame
from aldet.datasets.recognise import RawData
from aldet.labelling.classes import as_labels
from aldet.labelling.pool import Pool
from aldet.records.boxes import Floats
from aldet.records.errors import AldetError
from aldet.records.evidence import LEAST_CONFIDENCE, Detections, Evidence, Need, Request
from aldet.records.images import Image, ImageSet
from aldet.round.checks import check_gives
from aldet.runtime.progress import track

UNUSABLE = f"detections below a confidence of {LEAST_CONFIDENCE}, or without an area"
NOTHING = np.zeros((0, 6), np.float32)


@dataclass(frozen=True)
class DetectionFile:
    classes: list[str]  # the labels', or without labels those that it found
    declared: list[str]  # its own list, with the classes that it did not find
    # Of each image with a detection: (n, 6) corners, score and class, best first, and its frame
    # without the boxes. Arrays take a sixth of the memory of the reader's boxes.
    tables: dict[str, tuple[Floats, RawFrame]]

    @classmethod
    def read(
        cls,
        path: Path,
        pool: Pool,
        rounds: list[RawData],
        declared: ClassList,
        options: DetectionOptions,
        notes: Notes,
        held_out: Mapping[Path, str],
    ) -> DetectionFile:
        """`held_out` names images beyond the pool that the file may be about too."""
        taken = {path.stem for path in pool.listed} if held_out else set()
        others = {path: name for path, name in held_out.items() if path.stem not in taken}
        tables: dict[str, tuple[Floats, RawFrame]] = {}
        name_of = pool.listed | others
        classes = {name: number for number, name in enumerate(declared.names)}
        labels = rounds + as_labels(declared)
        frames = read_detections(path, FileIndex(name_of), notes, labels, options)
        for frame in track(frames, "reading detections", len(name_of)):
            rows = [
                (*box.corners, box.score, classes.setdefault(box.category, len(classes)))
                for box in frame.boxes
                if (box.score or 0) >= LEAST_CONFIDENCE and box.has_area
            ]
            notes.left_out[UNUSABLE] += len(frame.boxes) - len(rows)
            frame.boxes.clear()
            if rows and frame.path:
                rows.sort(key=itemgetter(4), reverse=True)
                tables[name_of[frame.path]] = np.array(rows, np.float32), frame
        own = match_classes([name for name, _ in notes.declared], [], options.class_map)
        return cls(list(classes), list(own.values()), tables)

    @staticmethod
    def check(strategy: Strategy) -> None:
        remedy = "leave out --detections"
        check_gives(strategy, Need.DETECTIONS, "a file of detections", remedy)
        if strategy.utility.reads_labelled:
            raise AldetError(
                f"{strategy.name} needs a model to run on the labelled images. "
                f"Choose another strategy, or {remedy}."
            )

    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        """The boxes of an image that has not been opened stay in the file's own unit."""
        if request.for_ap:  # only these boxes are handed on
            check_convention([self._frame(i) for i in images.images if i.id in self.tables])
        for image in images.images:
            table, frame = self.tables.get(image.id, (NOTHING, None))
            boxes = table[:, :4]
            if frame and frame.fractions and image.width:
                boxes = boxes * np.array([image.width, image.height] * 2, float)
            yield Evidence((Detections(boxes, table[:, 5].astype(int), table[:, 4]),))

    def _frame(self, image: Image) -> RawFrame:
        (table, frame), size = self.tables[image.id], (image.width, image.height)
        if frame.size and frame.size != size:
            raise frame.fault(f"is {frame.size} there, but the image is {size}. Rescale it.")
        boxes = [RawBox("any", tuple(corners)) for corners in table[:, :4].tolist()]
        return replace(frame, boxes=boxes).sized(size)
