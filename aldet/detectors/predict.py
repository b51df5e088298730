"""One pass over many images that can be resumed, and shared among processes."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from aldet.datasets.pixels import load_image
from aldet.detectors.model import FOR_AP, Model
from aldet.detectors.protocol import Predictor
from aldet.records.boxes import Floats
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need, Request
from aldet.records.images import Image, ImageSet
from aldet.records.predictions import Predictions
from aldet.runtime.ahead import ahead
from aldet.runtime.journal import Journal, Values
from aldet.runtime.processes import World, run_together
from aldet.runtime.scratch import Scratch

Reduce = Callable[[Evidence], Values]  # it must pickle

PICTURE_SIZE = [320, 320]
PICTURES_AT_ONCE = 64
GREY = np.array([0.299, 0.587, 0.114], np.float32) / 255


def reduce_evidence(
    model: Model | None, images: ImageSet, request: Request, reduce: Reduce, scratch: Scratch
) -> tuple[list[Values], float]:
    """What `reduce` keeps of each image, and the seconds that all attempts and processes took.

    A request for the picture alone takes no model.
    """
    size = model.detector.batch_size if model else PICTURES_AT_ONCE
    indices = list(range(len(images)))
    batches = [indices[start : start + size] for start in indices[::size]]
    asked = model.checkpoint.identity if model else "", _pickled(request, reduce)
    with scratch.place(images.identity, str(size), *asked) as folder:
        journal = Journal(folder)
        batches = journal.missing(batches)
        work = partial(_record, model, images, request, reduce, journal, batches)
        run_together(work, scratch.processes if model and len(batches) > 1 else 1)
        return journal.whole(len(images))


def predict(model: Model, images: ImageSet, scratch: Scratch) -> tuple[Predictions, float]:
    """The detections that AP is measured on, and the seconds that they took."""
    found, seconds = reduce_evidence(model, images, FOR_AP, _columns, scratch)
    return Predictions.of_columns(images.ids, found), seconds


def detect(model: Model, images: ImageSet, scratch: Scratch) -> list[Detections]:
    """The same, image by image."""
    found, _ = reduce_evidence(model, images, FOR_AP, _columns, scratch)
    return [Detections(boxes, classes, scores) for boxes, classes, scores in found]


def evidence_of(model: Predictor | None, images: ImageSet, request: Request) -> Iterator[Evidence]:
    """The model's evidence, with each image's picture if that is asked for too."""
    if model:
        found = model.evidence(images, replace(request, needs=request.needs & ~Need.PICTURE))
    else:
        found = (Evidence() for _ in images.images)
    if Need.PICTURE not in request.needs:
        return found
    return (replace(each, picture=p) for each, p in zip(found, _pictures(images), strict=True))


def _pickled(request: Request, reduce: Reduce) -> bytes:
    try:
        return pickle.dumps((request, reduce))
    except (pickle.PicklingError, AttributeError) as error:
        raise AldetError(
            "A function that is given to `look` cannot be a lambda, or lie within another "
            f"function. Define it with `def` at the top level of its file ({error})."
        ) from None


def _record(
    model: Model | None,
    images: ImageSet,
    request: Request,
    reduce: Reduce,
    journal: Journal,
    batches: list[list[int]],
    world: World,
) -> None:
    """Processes take whole batches, since a batch's other images can change the rounding."""
    if own := batches[world.rank :: world.size]:
        shown = ImageSet(images.root, [images.images[index] for batch in own for index in batch])
        found = evidence_of(model, shown, request)
        # A GPU goes on to the next batch while another thread reduces the last.
        values = ahead(reduce, found, lead=len(own[0])) if _uses_gpu() else map(reduce, found)
        doing = "running the model" if model else "reading images"
        journal.record(own, values, quiet=world.rank > 0, doing=doing)


def _uses_gpu() -> bool:
    """Once the model is loaded. A detector without torch must not pay for importing it."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_available())


def _pictures(images: ImageSet) -> Iterator[Floats]:
    def grey(image: Image) -> Floats:
        picture: Floats = load_image(images.root, image, PICTURE_SIZE) @ GREY
        return picture

    return ahead(grey, images.images, PICTURES_AT_ONCE, os.process_cpu_count() or 1)


def _columns(evidence: Evidence) -> Values:
    (found,) = evidence.samples
    return [found.boxes, found.classes, found.scores]
