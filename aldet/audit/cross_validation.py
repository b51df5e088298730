"""Out-of-sample detections: each image's come from a model that was trained on the other folds."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from aldet.acquisition.strategies import find_strategy
from aldet.audit.comparison import LEAST_SCORE
from aldet.audit.folds import assign_folds
from aldet.audit.labelled import Labelled
from aldet.datasets.examine import describe
from aldet.datasets.raw import Notes
from aldet.datasets.siblings import find_siblings
from aldet.detectors.model import Model, detector_for
from aldet.detectors.predict import detect
from aldet.detectors.protocol import Detector
from aldet.labelling.boxes import named_boxes
from aldet.labelling.detected import Detected
from aldet.labelling.labelled import TrainingSet
from aldet.labelling.models import ModelChoice, model_and_train
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import ImageSet
from aldet.training.job import TrainingJob


def cross_validate(
    labelled: Labelled, choice: ModelChoice, count: int, work: Path, notes: Notes
) -> Detected:
    """The models and their detections wait in `work`, so that an interruption loses little."""
    labels, root = labelled.labels, labelled.root
    records = zip(describe(labelled.frames, root), labels.ids, strict=True)
    images = ImageSet(root, [replace(image, id=name) for image, name in records])
    siblings = find_siblings(labelled.frames)
    for kind, kept_together in siblings.found.items():
        notes.assumed[f"images stayed in one fold with their siblings: {kind}"] = kept_together
    folds = assign_folds(labels, siblings.groups, count, choice.seed)
    held_out = [
        images.only([labels.ids[i] for i in np.flatnonzero(folds == n)]) for n in range(count)
    ]

    # The settings come from all the labels, so that the folds share their stored features.
    settings, train = model_and_train(choice, find_strategy("random"), TrainingSet(images, labels))
    detector, scratch, seed = detector_for(settings), choice.scratch(work), choice.seed
    start = detector.pretrained(choice.weights)
    jobs = []
    for fold in held_out:
        rest = images.without(fold.ids)
        job = TrainingJob(rest, labels.only(rest.ids), train, seed, seed, scratch=scratch)
        with scratch.place(job.identity, settings.model_dump_json(), start.identity) as folder:
            jobs.append((job, folder / "model.safetensors"))

    waiting = [job for job, kept in jobs if not kept.is_file()]
    seconds = _estimate(detector, start, waiting, images) if waiting else 0
    if seconds:
        print(f"Training {len(waiting)} of {count} models will take {_about(seconds)}.", flush=True)
    boxes = {}
    for number, (fold, (job, kept)) in enumerate(zip(held_out, jobs, strict=True), 1):
        sizes = f"learning from {len(job.images):,} images to check {len(fold):,}"
        print(f"Fold {number} of {count}: {sizes}", flush=True)
        began = time.perf_counter()
        if not kept.is_file():
            Model.train(settings, start, job).checkpoint.save(kept)
        for image, found in zip(fold.images, detect(Model.open(kept), fold, scratch), strict=True):
            likely = found[found.scores >= LEAST_SCORE]
            boxes[image.id] = named_boxes(likely, labels.class_names, image)
        if seconds is None and job is waiting[0] and number < count:  # now it has been timed
            left = (time.perf_counter() - began) * (count - number)
            print(f"The rest will take {_about(left)}.", flush=True)
    every = [boxes[name] for name in labels.ids]
    return Detected(images.images, every, labels.class_names, labelled.classes.ids, [], [])


def _estimate(
    detector: Detector, start: Checkpoint, jobs: list[TrainingJob], images: ImageSet
) -> float | None:
    """As one training that is as long as all of them, and one pass over all the images.

    It is given a single image to train on, since every image is read once and not twice.
    """
    job, first = jobs[0], jobs[0].images.ids[:1]
    lengths = {key: value for key, value in job.settings if key in ("epochs", "min_steps")}
    longer = job.settings.model_copy(update={key: n * len(jobs) for key, n in lengths.items()})
    size = round(np.mean([len(each.images) for each in jobs]))
    whole = TrainingJob(images.only(first), job.labels.only(first), longer, epoch_size=size)
    return detector.estimate(start, whole, images)


def _about(seconds: float) -> str:
    return f"about {seconds / 60:,.0f} minutes" if seconds > 90 else "a minute or so"
