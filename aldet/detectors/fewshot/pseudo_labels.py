"""Pseudo-labels: the surest detections of each class in unlabelled images, taken as true.

One threshold for all classes would feed the common ones, which are detected with more confidence.
And the rest of such an image is not background: it holds just those objects that the model misses.
"""

from dataclasses import replace

import numpy as np
import torch
from torchvision.ops import nms

from aldet.records.boxes import Bools, Floats, Ints
from aldet.records.evidence import Detections
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.training.job import TrainingJob

TIMES_THE_LABELS = 2  # a class gets at most this many times the mean class's labelled boxes
SAME_OBJECT = 0.7  # the IoU from which two classes' boxes are one object, which keeps the surer
EVERYWHERE = np.array([[-1e5, -1e5, 1e5, 1e5]])  # as an ignored region


def with_pseudo_labels(job: TrainingJob, pool: ImageSet, found: list[Detections]) -> TrainingJob:
    """A job of as many steps, about half of whose images are the pseudo-labelled ones."""
    found = [each[_one_class_an_object(each)] for each in found]
    owner = np.repeat(np.arange(len(found)), [len(each.scores) for each in found])
    boxes, classes, scores = (
        np.concatenate([getattr(each, column) for each in found])
        for column in ("boxes", "classes", "scores")
    )
    labels = job.labels
    most = TIMES_THE_LABELS * int(labels.counted.sum()) / len(labels.class_names)
    kept = surest(classes, scores, most)
    used, owner = np.unique(owner[kept], return_inverse=True)

    pseudo = Labels(
        [f"unlabelled/{index}" for index in used],
        labels.class_names,
        attributes={},
        image=np.append(owner, np.arange(len(used))),
        boxes=np.vstack([boxes[kept], EVERYWHERE.repeat(len(used), axis=0)]),
        classes=np.pad(classes[kept], (0, len(used))),
        crowd=np.repeat([False, True], [len(owner), len(used)]),
        difficult=np.zeros(len(owner) + len(used), bool),
        flags={},
    )
    repeats = max(1, round(len(used) / len(job.images)))
    root = job.images.root.absolute()  # it need not be the pool's
    labelled = [replace(image, file=str(root / image.file)) for image in job.images.images]
    return replace(
        job,
        images=ImageSet(pool.root, labelled * repeats + [pool.images[index] for index in used]),
        labels=_joined([labels] * repeats + [pseudo]),
        epoch_size=job.epoch_size or len(job.images),
    )


def surest(classes: Ints, scores: Floats, most: float) -> Bools:
    """(N,): each class's best, and no more of them than its confidences add up to."""
    kept = np.zeros(len(scores), bool)
    for kind in np.unique(classes):
        (own,) = np.nonzero(classes == kind)
        count = round(min(most, float(scores[own].sum())))
        kept[own[np.argsort(-scores[own], kind="stable")[:count]]] = True
    return kept


def _one_class_an_object(found: Detections) -> Ints:
    boxes, scores = (torch.from_numpy(each).float() for each in (found.boxes, found.scores))
    rows: Ints = nms(boxes, scores, SAME_OBJECT).numpy()
    return rows


def _joined(parts: list[Labels]) -> Labels:
    starts = np.cumsum([0] + [len(part.ids) for part in parts[:-1]])
    image = np.concatenate([part.image + start for part, start in zip(parts, starts, strict=True)])
    columns = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("boxes", "classes", "crowd", "difficult")
    }
    ids = [name for part in parts for name in part.ids]
    joined = Labels(ids, parts[0].class_names, {}, image, flags={}, **columns)
    return joined.keep_boxes(np.argsort(image, kind="stable"))
