"""One labelling of each image, from the label files of all rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from aldet.datasets.classes import ClassList, refuse_misspelt
from aldet.datasets.examine import validated
from aldet.datasets.formats.yolo_config import MOST_CLASSES
from aldet.datasets.frames import moment_named
from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import SPLITS, Notes, RawFrame
from aldet.datasets.recognise import RawData
from aldet.export.rounds import Origin
from aldet.labelling.batch import Batch
from aldet.labelling.classes import settle_classes
from aldet.labelling.labelled import training_frames
from aldet.records.errors import AldetError, first_few


@dataclass(frozen=True)
class Item:
    frame: RawFrame  # examined. Its split is None unless the labels state one.
    digest: str  # of the pool's file, even if the frame's is a batch's converted copy
    source: int  # the first label file that has it
    origin: Origin


def merged_classes(
    rounds: list[RawData], batches: Sequence[Batch], class_map: Mapping[str, str], notes: Notes
) -> tuple[list[RawData], ClassList]:
    """As in selection. But there a likely typo's boxes wait, and here they would be lost."""
    own = Notes()
    rounds, classes = settle_classes(list(map(_numbered, rounds)), batches, class_map, own)
    if typos := [text.removeprefix("class, as ") for text in +own.left_out]:
        raise AldetError(f"Say what these classes are:{first_few(typos)}")
    refuse_misspelt(classes.used)
    notes.assumed.update(own.assumed)
    return rounds, classes


def _numbered(data: RawData) -> RawData:
    """YOLO's classes without names are called by their numbers, which are also their ids."""
    if data.format != "YOLO" or data.notes.declared:
        return data
    count = max(map(int, data.classes.names), default=-1) + 1
    if count > MOST_CLASSES:
        raise AldetError(f"{data.path} has the class {count - 1}. Number the classes from 0.")
    return replace(data, notes=replace(data.notes, declared=[(str(n), n) for n in range(count)]))


def merged_items(rounds: list[RawData], origins: Mapping[str, Origin], notes: Notes) -> list[Item]:
    """In the order in which the images were first labelled. Of two labellings, the later counts."""
    trained_on = set(map(id, training_frames(rounds)))
    frames, sources = [], []
    for source, data in enumerate(rounds):
        for frame in data.frames:
            # A lone instances_val2017.json is trained on, as it is in selection.
            misnamed = frame.split != "train" and id(frame) in trained_on
            frames.append(replace(frame, split=None) if misnamed else frame)
            sources.append(source)
    original = {digest: frame.digests[0] for frame in frames for digest in frame.digests}
    items: dict[str, Item] = {}
    for frame, source in zip(validated(frames, "the labelled"), sources, strict=True):
        assert frame.path
        digest = file_digest(frame.path)
        digest = original.get(digest, digest)
        if moment := moment_named(frame.path.name):  # a frame that a round took from a video
            frame = replace(frame, video=moment[0])
        if earlier := items.get(digest):
            items[digest] = replace(earlier, frame=_relabelled(earlier.frame, frame))
        else:
            items[digest] = Item(frame, digest, source, origins.get(digest, Origin()))
    notes.left_out["earlier labels of images that were labelled again"] += len(frames) - len(items)
    return list(items.values())


def _relabelled(earlier: RawFrame, later: RawFrame) -> RawFrame:
    """A correction leaves the image its name and id, and never moves it into training."""
    stated = [split for split in SPLITS if split in (earlier.split, later.split)]
    return replace(
        earlier,
        boxes=later.boxes,
        attributes=earlier.attributes | later.attributes,
        split=stated[-1] if stated else None,
        key=earlier.key or later.key,
        video=earlier.video or later.video,
    )
