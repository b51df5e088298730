"""Small jobs for the tests of other libraries' detectors."""

import numpy as np
from PIL import Image

from aldet.datasets.pixels import image_record
from aldet.datasets.raw import RawBox
from aldet.detectors.families import find_family, model_section
from aldet.detectors.model import Model
from aldet.records.evidence import Need, Request
from aldet.records.images import ImageSet
from aldet.training.job import TrainingJob
from tests.making import labels_of, picture

SIZES = [(96, 64), (64, 96), (120, 60), (96, 64)]
BOXES = [(8, 10, 40, 40), (20, 50, 56, 84), (70, 16, 110, 52)]  # the last image has none
ALL = Need.DETECTIONS | Need.EMBEDDING | Need.SUPPORT | Need.FEATURES | Need.VIEWS


def detector_named(name, **changes):
    section = model_section(str(name)) | changes
    family = find_family(section["detector"])
    return family(family.Model.model_validate(section))


def images_in(folder):
    for n, size in enumerate(SIZES):
        with Image.open(path := picture(folder / f"i{n}.png", size, seed=n)) as blotches:
            image = blotches.point(lambda value: value // 3)
        if n < len(BOXES):
            image.paste("yellow", BOXES[n])
        image.save(path)
    records = [image_record(f"i{n}", folder, f"i{n}.png", size) for n, size in enumerate(SIZES)]
    return ImageSet(folder, records)


def fitted(detector, start, images, names, train, **job):
    """The model and its losses."""
    boxes = [[RawBox(names[n % len(names)], box)] for n, box in enumerate(BOXES)]
    labels = labels_of(*boxes, [], names=names)
    job = TrainingJob(images, labels, detector.Train.model_validate(train), **job)
    return Model.train(detector.settings, start, job), job.history.losses


def same_weights(a, b):
    return all(np.array_equal(each, b.weights[name]) for name, each in a.weights.items())


def check_evidence(model, images, folder):
    """All that both families give, also after storing the model."""
    request = Request(ALL, for_ap=True)
    model.checkpoint.save(folder / "model.safetensors")
    stored = Model.open(folder / "model.safetensors")
    first = ImageSet(images.root, images.images[1:2])
    (evidence,), (again,) = model.evidence(first, request), stored.detect(first)
    (found,) = evidence.samples
    assert len(found.boxes) and np.array_equal(found.boxes, again.boxes)
    assert (found.boxes >= 0).all() and (found.boxes <= np.tile(SIZES[1], 2) + 1e-3).all()
    assert (np.diff(found.scores) <= 0).all() and (found.support >= 1).all()
    assert set(found.classes) <= set(range(len(model.classes)))
    assert evidence.embedding.ndim == 1 and len(evidence.features) == len(found.boxes)
    assert [view.expected.shape for view in evidence.views] == [found.boxes.shape] * 4
    return found
