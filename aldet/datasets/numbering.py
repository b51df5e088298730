"""What the numbers in a file of detections stand for. Where two readings fit, the user decides."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from aldet.datasets.locate import AmbiguousNameError, FileIndex
from aldet.datasets.raw import ClassNumbers, ImageIds, Notes
from aldet.datasets.recognise import RawData, declared_classes
from aldet.records.errors import AldetError

COCO_DIGITS = 12  # 000000000139.jpg
COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def images_by_id(
    ids: list[str],
    images: FileIndex,
    coco_ids: Mapping[str, Path],
    stated: ImageIds | None,
    path: Path,
) -> tuple[ImageIds, dict[str, Path]]:
    """An image_id is the labels' id in COCO's own results, and the file's name in others."""
    numbered: dict[str, list[Path]] = defaultdict(list)
    for image in images.paths:
        if image.stem.isdecimal():  # Ultralytics writes 0042.jpg as 42
            numbered[str(int(image.stem))].append(image)
    as_ids = {key: [coco_ids[key]] for key in ids if key in coco_ids}
    as_names = {key: found for key in ids if (found := numbered.get(key) or images.namesakes(key))}
    reading = stated or _image_reading(ids, as_ids, as_names, path)
    if reading == "labels":
        return reading, {key: coco_ids[key] for key in as_ids}
    found_by_id = {}
    for key, found in as_names.items():
        if len({image.stem for image in found}) > 1 and key in numbered:
            raise AmbiguousNameError(key, *found[:2])
        if image_path := images.find(found[0].stem if key in numbered else key):
            found_by_id[key] = image_path
    return reading, found_by_id


def _image_reading(
    ids: list[str], as_ids: dict[str, list[Path]], as_names: dict[str, list[Path]], path: Path
) -> ImageIds:
    """`as_ids` and `as_names` hold the images of those `ids` that fit each reading."""
    if not as_names:
        return "labels"
    if not as_ids:
        # If only some numbers are file names, they may be ids of labels that were not given.
        strangers = [key for key in ids if key not in as_names]
        first = next(iter(as_names.values()))[0]
        if strangers and all(map(str.isdecimal, ids)) and len(first.stem) != COCO_DIGITS:
            raise AldetError(
                f"{path} is about other images, such as {strangers[0]!r}, if its image ids are "
                "file names. If they are, give --image-ids names. If not, add each file_name."
            )
        return "names"
    differing = [key for key in as_names if as_ids.get(key, [None])[0] not in as_names[key]]
    all_are_ids, all_are_names = len(as_ids) == len(ids), len(as_names) == len(ids)
    if not differing or (all_are_ids and not all_are_names):
        return "labels"
    if all_are_names and not all_are_ids:
        return "names"
    raise AldetError(
        f"The image_id {differing[0]} of {path} could be an id of the labels, or mean the file "
        f"{as_names[differing[0]][0].name}. Give --image-ids labels, as for COCO's own results, or "
        "--image-ids names, as for Ultralytics."
    )


@dataclass(frozen=True)
class Numbering:
    """A list of classes that a detector's numbers may refer to."""

    format: str  # of the file that it comes from
    ids: list[tuple[str, int]]  # each class with its id, or else with its place in the list

    @classmethod
    def of_names(cls, names: Mapping[int, str]) -> Numbering:
        return cls("YOLO", [(name, number) for number, name in names.items()])

    @classmethod
    def of_labels(cls, labels: Sequence[RawData], highest: int) -> Numbering:
        """`highest` is the detector's highest class number."""
        for data in labels:
            if ids := [(name, n) for name, n in data.notes.declared if n is not None]:
                return cls(data.format, list(dict.fromkeys(ids)))
        if labels[0].format == "YOLO":  # without names, so that any number is a class
            return cls.of_names({n: str(n) for n in range(highest + 1)})
        names = declared_classes(labels).names
        return cls(labels[0].format, [(name, place) for place, name in enumerate(names)])

    def table(self, reading: ClassNumbers) -> dict[int, str]:
        names = {number: name for name, number in self.ids}
        if len(names) < len(self.ids):
            raise AldetError(
                "The label files number their classes differently, so the detections' numbers "
                "have no one meaning. Give one label file, or --detector-classes."
            )
        if reading == "ids":
            return names
        first = int(reading == "from-1")
        if self.format == "YOLO":
            return {number + first: name for number, name in names.items()}
        return {place: names[number] for place, number in enumerate(sorted(names), first)}


def classes_of_results(
    numbers: set[int], numbering: Numbering, readings: list[ClassNumbers], path: Path, notes: Notes
) -> dict[int, str]:
    """Each number's class. `readings` are the numberings that the file's writer may have used.

    Those that explain every number must agree.
    """
    every: list[ClassNumbers] = ["ids", "from-0", "from-1"]
    tables = {reading: numbering.table(reading) for reading in every}
    meanings = {r: {n: t[n] for n in numbers} for r, t in tables.items() if numbers <= t.keys()}
    fitting = [reading for reading in readings if reading in meanings]
    if not fitting and "ids" in readings:
        if any({n + shift for n in numbers} <= tables["ids"].keys() for shift in (-1, 1)):
            raise AldetError(
                f"{path} has the class {min(numbers - tables['ids'].keys())}, which the labels "
                "lack, and all its classes would fit if they were one off. Give --class-numbers "
                "from-0 or from-1, or ids if the detector has more classes than the labels."
            )
        return tables["ids"]  # the detector knows other classes too
    if not fitting:
        raise unexplained(path)
    chosen = meanings[fitting[0]]
    for other in fitting[1:]:
        if differing := [n for n in sorted(numbers) if meanings[other][n] != chosen[n]]:
            number = differing[0]
            raise AldetError(
                f"The classes of {path} could be one off: {number} is {chosen[number]!r} with "
                f"--class-numbers {fitting[0]}, and {meanings[other][number]!r} with "
                f"--class-numbers {other}. Give one of the two."
            )
    rivals = [r for r in meanings if r != "ids" and meanings[r] != chosen]
    notes.other_readings.extend([("class_numbers", reading) for reading in rivals])
    return chosen


def unexplained(path: Path) -> AldetError:
    return AldetError(
        f"{path} gives classes as numbers, which the labels do not explain. Give the detector's "
        "data.yaml or classes.txt with --detector-classes. If it counts the labels' classes in the "
        "order that `aldet inspect` shows, give --class-numbers from-0 or from-1."
    )
