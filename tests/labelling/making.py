"""Pools, labels and detections for the tests of a labelling round."""

import numpy as np
from PIL import Image

from tests.making import picture
from tests.writers import put


def names(batch):
    return [pick.image for pick in batch.picks]


def reasons(batch):
    return {skip.image: skip.reason for skip in batch.skipped}


def pool_of(folder, *files):
    for seed, name in enumerate(files):
        picture(folder / name, seed=seed)
    return folder


def fixed_camera(path, place, size=(640, 480), noise=0):
    """One scene, with an object of 6 pixels at the `place`th spot."""
    scene = np.array(Image.open(picture(path, size)), float)
    x = 21 + 10 * place
    scene[101:107, x : x + 6] = (scene[103, x] + 128) % 256
    scene += np.random.default_rng(place).normal(0, noise, scene.shape) if noise else 0
    Image.fromarray(scene.clip(0, 255).astype(np.uint8)).save(path)
    return path


def coco_file(path, boxes, classes=None):
    """`boxes` gives each image's class names, or pairs of a name and a confidence."""
    rows = [
        (number, *(box if isinstance(box, tuple) else (box, None)))
        for number, of_image in enumerate(boxes.values())
        for box in of_image
    ]
    classes = classes or {name: n for n, name in enumerate(sorted({row[1] for row in rows}), 1)}
    content = {
        "categories": [{"id": number, "name": name} for name, number in classes.items()],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(boxes)],
        "annotations": [
            {"image_id": image, "category_id": classes[name], "bbox": [8, 4, 20, 16], "score": p}
            for image, name, p in rows
        ],
    }
    return put(path, content)
