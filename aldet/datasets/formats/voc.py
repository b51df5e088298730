"""Pascal VOC: an XML file for each image, in any folder or in VOC's own layout."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from aldet.datasets.locate import FileIndex, files_in
from aldet.datasets.parsing import read_lines, read_xml, reading
from aldet.datasets.raw import (
    SPLITS,
    Notes,
    RawBox,
    RawFrame,
    declared_size,
    flagged,
    split_named,
    turned,
    widened,
)
from aldet.records.errors import AldetError

FIELDS = ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")


def read_voc_layout(root: Path, notes: Notes) -> Iterator[RawFrame]:
    """Annotations/, with the splits of ImageSets/Main/."""
    files = FileIndex(files_in(root / "Annotations", {".xml"}), {".xml"})
    lists = {path.stem.lower(): path for path in files_in(root / "ImageSets" / "Main", {".txt"})}
    whole = lists.pop("trainval", None)
    # The other lists there, such as aeroplane_train.txt, are for classification.
    named = {split: path for name, path in lists.items() if (split := split_named(name))}
    if "test" in named and (withheld := _withheld(named["test"], files)):
        del named["test"]
        notes.left_out["test images without public labels"] += len(withheld)
        files = FileIndex((file for file in files.paths if file.stem not in withheld), {".xml"})
    splits = {split: _listed(path, files) for split, path in named.items()}
    if not splits.get("train"):
        held_out = {file for listed in splits.values() for file in listed}
        rest = _listed(whole, files) if whole else files.paths
        splits["train"] = [file for file in rest if file not in held_out]
    unlisted = set(files.paths).difference(*splits.values())
    notes.left_out["annotated images that no split lists"] += len(unlisted)
    for split in SPLITS:
        for file in splits.get(split, []):
            yield from (replace(frame, split=split) for frame in read_voc(file, notes))


def read_voc(path: Path, notes: Notes) -> Iterator[RawFrame]:
    with reading(path):
        annotation = read_xml(path)
        if annotation.tag != "annotation":
            raise ValueError(f"it holds <{annotation.tag}> in place of <annotation>")
        boxes = [_box(each, n) for n, each in enumerate(annotation.findall("object"), 1)]
        size = [float(_text(annotation, f"size/{side}") or 0) for side in ("width", "height")]
    # The XML file's own name comes first, since <filename> is often out of date.
    name, alias = f"{path.parent.name}/{path.stem}", _text(annotation, "filename")
    yield RawFrame(name, path, boxes, size=declared_size(*size), alias=alias)


def _withheld(path: Path, files: FileIndex) -> set[str]:
    """The list's images, if it is unlabelled. VOC2012 annotates a few of them for other tasks."""
    names = set(filter(None, read_lines(path)))
    annotated = sum(bool(files.namesakes(name)) for name in names)
    return names if annotated <= len(names) / 2 else set()


def _listed(path: Path, files: FileIndex) -> list[Path]:
    listed = []
    for name in filter(None, read_lines(path)):
        if not (file := files.find(name)):
            raise AldetError(
                f"{path} lists {name!r}, which has no file in Annotations/. "
                "Add the file or remove the line."
            )
        listed.append(file)
    return list(dict.fromkeys(listed))


def _box(element: Element, number: int) -> RawBox:
    if missing := [field for field in FIELDS if not _text(element, field)]:
        raise ValueError(f"object {number} has no {missing[0]}")
    x1, y1, x2, y2 = (float(_text(element, field)) for field in FIELDS[1:])
    given = {each.tag: each.text for each in element}
    for attribute in element.findall("attributes/attribute"):
        given[_text(attribute, "name")] = _text(attribute, "value")
    corners = (x1, y1, x2, y2)
    if rotation := given.get("rotation"):  # only CVAT writes one, and it counts pixels from 0
        corners = turned(corners, float(rotation))
    elif x1 != x2 and y1 != y2:  # a stray click stays a box without area
        # Pixels count from 1 and corners are inclusive.
        (x1, x2), (y1, y2) = widened(x1, x2, -1, 0), widened(y1, y2, -1, 0)
        corners = (x1, y1, x2, y2)
    return flagged(_text(element, "name"), corners, given)


def _text(element: Element, field: str) -> str:
    return element.findtext(field, "").strip()
