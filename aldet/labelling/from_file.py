"""Ranking a pool from another detector's output. Nothing here imports torch."""

from pathlib import Path

import numpy as np

from aldet.acquisition.rounds import Round
from aldet.acquisition.selection import lots
from aldet.acquisition.strategies import Strategy
from aldet.datasets.classes import ClassList, match_classes
from aldet.datasets.conventions import check_convention
from aldet.datasets.detections import DetectionOptions, read_detections
from aldet.datasets.locate import FileIndex
from aldet.datasets.raw import Notes, RawBox, RawFrame
from aldet.datasets.recognise import RawData
from aldet.labelling.classes import as_labels
from aldet.labelling.confidence import FLOOR, usable, worth_scoring
from aldet.labelling.labelled import training_frames
from aldet.labelling.pool import Pool
from aldet.labelling.ranking import Ranking, best_first, paid_for
from aldet.records.boxes import Floats
from aldet.records.budget import Budget
from aldet.records.errors import AldetError, first_few
from aldet.records.evidence import Detections, Evidence, Need
from aldet.records.images import ImageSet
from aldet.runtime.progress import track

UNUSABLE = f"detections below a confidence of {FLOOR}, or without an area"


def rank_from_file(
    path: Path,
    pool: Pool,
    strategy: Strategy,
    rounds: list[RawData],
    declared: ClassList,
    options: DetectionOptions,
    budget: Budget,
    seed: int,
    notes: Notes,
) -> Ranking:
    utility = strategy.utility
    if utility.sampled or utility.reads_labelled or utility.needs not in Need.DETECTIONS:
        maps = Need.OBJECTNESS in utility.needs
        lacking = (
            "dropout samples" if utility.sampled else "objectness maps" if maps else "the images"
        )
        raise AldetError(
            f"{strategy.name} needs {lacking}, and a file of detections has one box and confidence "
            "for each object. Use recommended or entropy, or leave out --detections."
        )
    name_of = pool.listed
    # Arrays take a sixth of the memory of the reader's boxes: (n, 6) of corners, score and class.
    tables: dict[str, tuple[Floats, RawFrame]] = {}
    classes = {name: number for number, name in enumerate(declared.names)}
    frames = read_detections(path, FileIndex(name_of), notes, rounds + as_labels(declared), options)
    for frame in track(frames, "reading detections", len(name_of)):
        boxes = list(filter(usable, frame.boxes))
        notes.left_out[UNUSABLE] += len(frame.boxes) - len(boxes)
        rows = [(*b.corners, b.score, classes.setdefault(b.category, len(classes))) for b in boxes]
        frame.boxes.clear()
        assert frame.path
        tables[name_of[frame.path]] = np.array(rows, np.float32).reshape(-1, 6), frame
    if utility.needs and not any(len(table) for table, _ in tables.values()):
        raise AldetError(
            f"{path} has no usable detection to select by.{first_few(notes.lines())}\n"
            "Check the file, or use --strategy random."
        )
    tables = {name: each for name, each in tables.items() if name in pool.paths and len(each[0])}
    notes.assumed["pool images have no detection, and score 0"] += len(pool.paths) - len(tables)
    names = list(classes)

    def predict(images: ImageSet) -> list[list[RawBox]]:
        found = []
        for image in images.images:
            table, frame = tables.get(image.id) or (np.zeros((0, 6)), RawFrame(image.id, path, []))
            size = image.width, image.height
            if frame.size and frame.size != size:
                raise frame.fault(f"is {frame.size} there, but the image is {size}. Rescale it.")
            boxes = [
                RawBox(names[int(row[5])], (row[0], row[1], row[2], row[3]), score=row[4])
                for row in table.tolist()
            ]
            found.append(RawFrame(image.id, path, boxes, fractions=frame.fractions).sized(size))
        check_convention(found)
        return [frame.boxes for frame in found]

    if utility.needs:
        # A utility of single detections reads each as a distribution over two outcomes.
        nothing, count = np.zeros((0, 6), np.float32), max(1, len(names))
        found = (tables[name][0] if name in tables else nothing for name in pool.paths)
        values = [strategy.values(_evidence(table)) for table in found]
        paid = paid_for(training_frames(rounds), names)
        now = Round(budget, count, paid, seed)
        scores = dict(zip(pool.paths, strategy.scores(values, [], now), strict=True))
    else:
        scores = lots(list(pool.paths), seed)
    # Without labels, the detector's own list is offered, with the classes that it did not find.
    own = match_classes([name for name, _ in notes.declared], [], options.class_map)
    offered = declared.names or list(dict.fromkeys([*own.values(), *names]))
    method = strategy.name if tables else "random"
    return Ranking(method, best_first(scores, seed), scores, offered, predict)


def _evidence(table: Floats) -> Evidence:
    """Of a file: boxes, classes and confidences."""
    table = table[worth_scoring(table[:, 4])]
    return Evidence((Detections(table[:, :4], table[:, 5].astype(int), table[:, 4]),))
