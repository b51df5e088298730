"""Pascal VOC: an XML file for each image, in any folder or in VOC's own layout."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from aldet.datasets.locate import FileIndex, files_in
from aldet.datasets.parsing import read_lines, read_xml, reading
from aldet.datasets.raw import SPLITS, Notes, RawBox, RawFrame, declared_size, flagged, split_named
from aldet.records.errors import AldetError

FIELDS = ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")


def read_voc_layout(root: Path, notes: Notes) -> Iterator[RawFrame]:
    """Annotations/, with the splits of ImageSets/Main/."""
    files = FileIndex(files_in(root / "Annotations", {".xml"}), {".xml"})
    lists = {path.stem.lower(): path for path in files_in(root / "ImageSets" / "Main", {".txt"})}
    whole = lists.pop("trainval", None)
    # The other lists there, such as aeroplane_train.txt, are for classification.
    splits = {
        split: _listed(path, files) for name, path in lists.items() if (split := split_named(name))
    }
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
    with reading(path, "a VOC annotation"):
        annotation = read_xml(path)
        if annotation.tag != "annotation":
            raise ValueError(f"it holds <{annotation.tag}> in place of <annotation>")
        boxes = [_box(each, n) for n, each in enumerate(annotation.findall("object"), 1)]
        size = [float(_text(annotation, f"size/{side}") or 0) for side in ("width", "height")]
    # The XML file's own name comes first, since <filename> is often out of date.
    name, alias = f"{path.parent.name}/{path.stem}", _text(annotation, "filename")
    yield RawFrame(name, path, boxes, size=declared_size(*size), alias=alias)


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
    # Pixels count from 1 and corners are inclusive. A stray click stays a box without area.
    corners = (x1 - 1, y1 - 1, x2, y2) if x2 > x1 and y2 > y1 else (x1, y1, x2, y2)
    return flagged(_text(element, "name"), corners, {each.tag: each.text for each in element})


def _text(element: Element, field: str) -> str:
    return element.findtext(field, "").strip()
