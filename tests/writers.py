"""Random labels, and each format written as its own tools write it."""

import json
import unicodedata
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from aldet.datasets.raw import RawBox, RawFrame
from tests.making import picture

CLASSES = ["car", "no", "007", "fußgänger", "a <b> & 'c'", "=1+1", "Traffic Light"]
NAMES = ["plain", "with space", "v1.2.final", "café", "a&b #1", "=sum", "UPPER"]


def random_frames(seed, count=6):
    rng, frames = np.random.default_rng(seed), []
    for number in range(count):
        size = tuple(rng.integers(40, 120, 2).tolist())
        boxes = []
        for _ in range(rng.integers(0 if number else 1, 4)):
            x, y = (sorted(rng.choice(side // 3, 2, replace=False) * 3.0) for side in size)
            boxes.append(
                RawBox(str(rng.choice(CLASSES)), tuple(map(float, (x[0], y[0], x[1], y[1]))))
            )
        name = f"{rng.choice(NAMES)}_{number}{rng.choice(['.jpg', '.JPG', '.png', '.Jpeg'])}"
        frames.append(RawFrame(name, Path(), boxes, size=size))
    return frames


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def images(folder, frames):
    for seed, frame in enumerate(frames):  # named as macOS would store them
        picture(folder / unicodedata.normalize("NFD", frame.name), frame.size, seed)


def xywh(box):
    x1, y1, x2, y2 = box.corners
    return [x1, y1, x2 - x1, y2 - y1]


def coco(root, frames, first_id=0):
    images(root / "images", frames)
    ids = {name: first_id + 2 * i for i, name in enumerate(reversed(CLASSES))}
    content = {
        "categories": [{"id": i, "name": name} for name, i in ids.items()],
        "images": [
            {"id": i, "file_name": f.name, "width": f.size[0], "height": f.size[1]} | f.attributes
            for i, f in enumerate(frames, first_id)
        ],
        "annotations": [
            {"image_id": i, "category_id": ids[b.category], "bbox": xywh(b), "score": b.score}
            for i, frame in enumerate(frames, first_id)
            for b in frame.boxes
        ],
    }
    return put(root / "annotations/instances.json", content)


def scalabel(root, frames):
    images(root / "images", frames)

    def label(box):
        corners = dict(
            zip(["x1", "y1", "x2", "y2"], np.subtract(box.corners, [0.0, 0, 1, 1]), strict=True)
        )
        return {"category": box.category, "box2d": corners, "score": box.score}

    return put(
        root / "labels.json", [{"name": f.name, "labels": [*map(label, f.boxes)]} for f in frames]
    )


def voc(root, frames):
    images(root / "images", frames)
    for frame in frames:
        objects = "".join(
            f"<object><name>{escape(box.category)}</name><bndbox><xmin>{x1 + 1}</xmin>"
            f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for box in frame.boxes
            for x1, y1, x2, y2 in [box.corners]
        )
        text = f"<annotation><filename>renamed.jpg</filename>{objects}</annotation>"
        put(root / "xml" / f"{Path(frame.name).stem}.xml", text)
    return root / "xml"


def yolo_rows(folder, frames):
    for frame in frames:
        rows = [
            [CLASSES.index(box.category), *np.divide([x + w / 2, y + h / 2, w, h], frame.size * 2)]
            + ([] if box.score is None else [box.score])
            for box in frame.boxes
            for x, y, w, h in [xywh(box)]
        ]
        put(
            folder / f"{Path(frame.name).stem}.txt",
            "\r\n".join(" ".join(map(str, r)) for r in rows),
        )


def yolo(root, frames):
    images(root / "images", frames)
    yolo_rows(root / "labels", frames)
    return put(root / "labels/classes.txt", "\ufeff" + "\r\n".join(CLASSES) + "\r\n\r\n").parent


def ultralytics(root, frames):
    for seed, frame in enumerate(frames):
        picture(root / "train/images" / frame.name, frame.size, seed)
    yolo_rows(root / "train/labels", [frame for frame in frames if frame.boxes])
    names = "".join(f"\n  {i}: {name}" for i, name in enumerate(CLASSES))
    return put(root / "data.yaml", f"train: ../train/images\ntest: ../test/images\nnames:{names}")


def darknet(root, frames):
    images(root / "obj_train_data", frames)
    yolo_rows(root / "obj_train_data", frames)
    put(root / "obj.names", "\n".join(CLASSES))
    put(root / "train.txt", "".join(f"C:\\data\\obj_train_data\\{f.name}\n" for f in frames))
    return root


def cvat(root, frames):
    images(root / "images", frames)
    shape = '<box label={} xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    body = "".join(
        f'<image name={quoteattr(f.name)} width="{f.size[0]}" height="{f.size[1]}">'
        + "".join(shape.format(quoteattr(box.category), *box.corners) for box in f.boxes)
        + "</image>"
        for f in frames
    )
    return put(root / "annotations.xml", f"<annotations>{body}</annotations>")


def label_studio(root, frames):
    images(root / "images", frames)

    def task(frame):
        results = [
            {
                "type": "rectanglelabels",
                "value": {"rectanglelabels": [box.category]}
                | dict(zip(["x", "y", "width", "height"], percent, strict=True)),
            }
            for box in frame.boxes
            for percent in [100 * np.divide(xywh(box), frame.size * 2)]
        ]
        data = {"image": f"/data/upload/3/0a1b2c3d-{quote(frame.name)}"}
        return {"data": data, "annotations": [{"result": results}]}

    return put(root / "export.json", [task(frame) for frame in frames])


def labelme(root, frames):
    images(root, frames)
    for frame in frames:
        shapes = [
            {"label": box.category, "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
            for box in frame.boxes
            for x1, y1, x2, y2 in [box.corners]
        ]
        content = {"shapes": shapes, "imagePath": frame.name, "imageData": None}
        put(root / f"{Path(frame.name).stem}.json", content)
    return root


def megadetector(root, frames):
    images(root / "images", frames)

    def detection(box, size):
        bbox = np.divide(xywh(box), size * 2).tolist()
        return {"category": str(CLASSES.index(box.category) + 1), "conf": box.score, "bbox": bbox}

    content = {
        "detection_categories": dict(enumerate(CLASSES, 1)),
        "images": [
            *(
                {"file": f.name, "detections": [detection(b, f.size) for b in f.boxes]}
                for f in frames
            ),
            {"file": "broken.jpg", "failure": "image access failure"},
        ],
    }
    return put(root / "md.json", content)


WRITERS = {
    each.__name__: each
    for each in (coco, scalabel, voc, yolo, ultralytics, darknet, cvat, label_studio, labelme)
}
