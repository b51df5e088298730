"""Pascal VOC: an XML file for each image, in any folder or in VOC's own layout."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from aldet.datasets.locate import files_in, stem
from aldet.datasets.parsing import read_lines, read_xml, reading
from aldet.datasets.raw import Notes, RawBox, RawFrame, declared_size, flagged
from aldet.records.errors import AldetError

FIELDS = ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")


def read_voc_layout(root: Path, notes: Notes) -> Iterator[RawFrame]:
    """Annotations/, with the splits of ImageSets/Main/."""
    files = {path.stem: path for path in files_in(root / "Annotations", {".xml"})}
    splits = {split: _listed(root, split, files) for split in ("train", "val", "test")}
    if not splits["train"]:
        held_out = {*splits["val"], *splits["test"]}
        rest = _listed(root, "trainval", files) or files
        splits["train"] = [name for name in rest if name not in held_out]
    unlisted = files.keys() - {name for names in splits.values() for name in names}
    notes.left_out["annotated images that no split lists"] += len(unlisted)
    for split, names in splits.items():
        for name in names:
            yield from (replace(frame, split=split) for frame in read_voc(files[name], notes))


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


def _listed(root: Path, split: str, files: dict[str, Path]) -> list[str]:
    path = root / "ImageSets" / "Main" / f"{split}.txt"
    names = list(dict.fromkeys(map(stem, filter(None, read_lines(path))))) if path.is_file() else []
    for name in names:
        if name not in files:
            raise AldetError(
                f"{path} lists {name!r}, which has no file in Annotations/. "
                "Add the file or remove the line."
            )
    return names


def _box(element: Element, number: int) -> RawBox:
    if missing := [field for field in FIELDS if not _text(element, field)]:
        raise ValueError(f"object {number} has no {missing[0]}")
    x1, y1, x2, y2 = (float(_text(element, field)) for field in FIELDS[1:])
    # Pixels count from 1 and corners are inclusive. A stray click stays a box without area.
    corners = (x1 - 1, y1 - 1, x2, y2) if x2 > x1 and y2 > y1 else (x1, y1, x2, y2)
    return flagged(_text(element, "name"), corners, {each.tag: each.text for each in element})


def _text(element: Element, field: str) -> str:
    return element.findtext(field, "").strip()
