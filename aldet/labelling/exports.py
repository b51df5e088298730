"""A batch as labelling tools import it. Its boxes are marked as predictions in each format."""

from itertools import count
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from aldet.datasets.formats.label_studio import DIGESTS, POOL_NAME
from aldet.datasets.raw import RawBox
from aldet.labelling.batch import Batch, Pick, copy_names


def label_studio_tasks(batch: Batch, url: str, digests: list[str]) -> list[dict[str, Any]]:
    """`url` is where the browser finds the batch's images folder.

    The digests tie each task to its image, wherever the export is saved and whatever other
    images share its name.
    """

    def results(pick: Pick) -> list[dict[str, Any]]:
        return [
            {
                "id": f"box{number}",
                "type": "rectanglelabels",
                "from_name": "label",
                "to_name": "image",
                "original_width": pick.width,
                "original_height": pick.height,
                "image_rotation": 0,
                "score": box.score,
                "value": {
                    "x": 100 * x1 / pick.width,
                    "y": 100 * y1 / pick.height,
                    "width": 100 * (x2 - x1) / pick.width,
                    "height": 100 * (y2 - y1) / pick.height,
                    "rotation": 0,
                    "rectanglelabels": [box.category],
                },
            }
            for number, box in enumerate(pick.boxes, 1)
            for x1, y1, x2, y2 in [box.corners]
        ]

    return [
        {
            "data": {"image": url + quote(name), POOL_NAME: pick.image, DIGESTS: digest},
            "predictions": [{"model_version": "aldet", "result": results(pick)}] * bool(pick.boxes),
        }
        for pick, name, digest in zip(batch.picks, copy_names(batch), digests, strict=True)
    ]


def label_studio_config(batch: Batch) -> bytes:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    labels = SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in batch.classes or ["object"]:
        SubElement(labels, "Label", value=name)
    return _xml(view)


def cvat(batch: Batch) -> bytes:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in batch.classes:
        SubElement(SubElement(labels, "label"), "name").text = name
    for number, (name, pick) in enumerate(_by_name(batch)):
        size = {"width": str(pick.width), "height": str(pick.height)}
        image = SubElement(root, "image", {"id": str(number), "name": name} | size)
        for box in pick.boxes:
            corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, box.corners), strict=True))
            marks = {"label": box.category, "source": "auto", "occluded": "0", "z_order": "0"}
            shape = SubElement(image, "box", marks | corners)
            SubElement(shape, "attribute", name="confidence").text = str(box.score)
    return _xml(root)


def coco(batch: Batch) -> dict[str, Any]:
    frames = [(name, pick.width, pick.height, pick.boxes) for name, pick in _by_name(batch)]
    return coco_data_set(frames, batch.classes, batch.class_ids)


def coco_data_set(
    frames: list[tuple[str, int, int, list[RawBox]]], classes: list[str], given_ids: dict[str, int]
) -> dict[str, Any]:
    """From each image's name, width, height and boxes.

    Classes keep the ids that the user's labels gave them. All others get the next ones.
    """
    free = count(max(given_ids.values(), default=0) + 1)
    ids = {name: given_ids[name] if name in given_ids else next(free) for name in classes}
    images = list(enumerate(frames, 1))
    boxes = [(image, box) for image, (*_, found) in images for box in found]
    return {
        "info": {"description": "A model's predictions, for people to check"},
        "licenses": [],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "images": [
            {"id": number, "file_name": name, "width": width, "height": height}
            for number, (name, width, height, _) in images
        ],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": ids[box.category],
                "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                "area": round((x2 - x1) * (y2 - y1), 2),
                "iscrowd": 0,
                "segmentation": [],
                "score": box.score,
            }
            for number, (image, box) in enumerate(boxes, 1)
            for x1, y1, x2, y2 in [box.corners]
        ],
    }


def _by_name(batch: Batch) -> list[tuple[str, Pick]]:
    """In CVAT's order of frames. Where a name does not match, it takes the id for the frame."""
    return sorted(zip(copy_names(batch), batch.picks, strict=True), key=lambda pair: pair[0])


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, encoding="unicode").encode() + b"\n"
