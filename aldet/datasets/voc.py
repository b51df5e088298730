"""The Pascal VOC layout: Annotations/, JPEGImages/ and ImageSets/Main/."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from aldet.datasets.raw import (
    RawBox,
    RawData,
    RawFrame,
    check_finite,
    files_in,
    images_by_stem,
    stem,
)
from aldet.records.errors import AldetError


def find_voc(root: Path) -> Path | None:
    """The folder that holds Annotations/: `root`, or one below it, as in a clone of BCCD."""
    if (root / "Annotations").is_dir():
        return root
    found = sorted(path.parent for path in root.glob("*/Annotations"))
    if len(found) > 1:
        raise AldetError(
            f"{root} holds several VOC data sets ({', '.join(path.name for path in found)}). "
            "Point data.path at one of them."
        )
    return found[0] if found else None


def read_voc(root: Path) -> RawData:
    left_out: Counter[str] = Counter()
    images = images_by_stem(root / "JPEGImages")
    # The XML file's own name says which image is meant: its <filename> is often out of date.
    files = {path.stem: path for path in files_in(root / "Annotations", {".xml"})}
    val, test = _listed(root, "val", files), _listed(root, "test", files)
    train = _listed(root, "train", files)
    if not train:
        held_out = {*val, *test}
        train = [name for name in _listed(root, "trainval", files) or files if name not in held_out]
    left_out["images without an annotation file"] += len(images.keys() - files.keys())
    left_out["annotated images that no split lists"] += len(files.keys() - {*train, *val, *test})

    def read(names: list[str]) -> list[RawFrame]:
        return [_frame(files[name], images.get(name)) for name in names]

    return RawData(read(train), read(val), read(test), [], left_out)


def _listed(root: Path, split: str, files: dict[str, Path]) -> list[str]:
    path = root / "ImageSets" / "Main" / f"{split}.txt"
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []
    names = list(dict.fromkeys(stem(line.strip()) for line in lines if line.strip()))
    for name in names:
        if name not in files:
            raise AldetError(
                f"{path} lists {name!r}, which has no file in Annotations/. "
                "Add the file or remove the line."
            )
    return names


def _frame(path: Path, image: Path | None) -> RawFrame:
    try:
        annotation = ElementTree.fromstring(path.read_bytes())
        if annotation.tag != "annotation":
            raise ValueError(f"it holds <{annotation.tag}> in place of <annotation>")
        boxes = [_box(element) for element in annotation.findall("object")]
        width, height = (
            int(float(_text(annotation, f"size/{side}") or 0)) for side in ("width", "height")
        )
    except (ParseError, ValueError, LookupError, OverflowError) as error:
        raise AldetError(f"{path} is not a VOC annotation: {error}. Repair the file.") from error
    for box in boxes:
        check_finite(box.corners, path, box.category)
    # Some labelling tools write a size of 0 x 0.
    size = (width, height) if width and height else None
    return RawFrame(path.stem, path, boxes, size=size, path=image)


def _box(element: Element) -> RawBox:
    fields = ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
    if missing := [field for field in fields if not _text(element, field)]:
        raise ValueError(f"an <object> has no {missing[0]}")
    x1, y1, x2, y2 = (float(_text(element, field)) for field in fields[1:])
    # Pixels count from 1 and corners are inclusive. A stray click stays a box without area.
    corners = (x1 - 1, y1 - 1, x2, y2) if x2 > x1 and y2 > y1 else (x1, y1, x2, y2)
    return RawBox(
        _text(element, "name"),
        corners,
        difficult=bool(_flag(element, "difficult")),
        occluded=_flag(element, "occluded"),
        truncated=_flag(element, "truncated"),
    )


def _text(element: Element, field: str) -> str:
    return element.findtext(field, "").strip()


def _flag(element: Element, field: str) -> bool | None:
    return {"0": False, "false": False, "1": True, "true": True}.get(_text(element, field).lower())
