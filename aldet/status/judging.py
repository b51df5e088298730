"""Every round's detector on the same held-out images."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from aldet import __version__
from aldet.datasets.pixels import file_digest
from aldet.datasets.raw import Notes
from aldet.evaluation.resampling import image_weights, weighted_ap
from aldet.labelling.batch import Batch
from aldet.labelling.history import Frames
from aldet.labelling.looking import see_held_out
from aldet.labelling.models import reopen
from aldet.labelling.ranking import Ranking
from aldet.labelling.sightings import FROM_FILE, MODEL_FILE, Sightings
from aldet.records.boxes import Floats, Ints
from aldet.records.errors import AldetError
from aldet.round.model_classes import ModelClasses
from aldet.runtime.digests import digest
from aldet.runtime.store import Store
from aldet.status.records import Accuracy, Estimate

NOT_COVERED = "its detections do not cover the held-out images"


@dataclass(frozen=True)
class Judged:
    accuracy: Accuracy
    resampled: Floats  # its AP50, followed by the same under each resample
    unseen: float  # the variance of its AP50 that the resamples miss


def caught_up(folder: Path, batch: Batch, seen: Sightings, held_out: Frames) -> Sightings:
    """With the detections in the images that were labelled after its round. They are stored."""
    file = folder / MODEL_FILE
    if seen.kind == FROM_FILE or held_out.keys() <= seen.tables.keys():
        return seen
    if not seen.kind and not file.is_file():
        raise AldetError("it kept no detector")
    store, identity = Store(), seen.identity or file_digest(file)
    key = digest("held-out", __version__, identity, repr([seen.classes, seen.targets, batch.scale]))
    with suppress(OSError, msgspec.DecodeError):  # it is missing, or a power cut left it cut off
        stored = msgspec.msgpack.decode(store.use(key).read_bytes(), type=Sightings)
        seen = replace(seen, classes=stored.classes, tables=stored.tables | seen.tables)
    if missing := {key: frame for key, frame in held_out.items() if key not in seen.tables}:
        model = reopen(file, seen.on_hub)
        classes = ModelClasses(seen.classes, seen.targets)
        if not seen.kind:  # a round from before version 0.3
            classes = ModelClasses.of(model.classes, [], {}, Notes())
        seen = replace(seen, classes=classes.names, tables=dict(seen.tables))
        see_held_out(Ranking("", {}, [], model, classes, {}), seen, missing, batch.scale)
        store.write(
            key, msgspec.msgpack.encode(Sightings(classes=seen.classes, tables=seen.tables))
        )
    return seen


def common_images(detectors: dict[Path, Sightings], held_out: Frames) -> tuple[list[Path], Frames]:
    """The rounds that can be compared, and the images that they have all seen.

    Rounds are added from the one that saw most, unless that would leave under half of its images.
    """
    seen = {folder: held_out.keys() & each.tables.keys() for folder, each in detectors.items()}
    order = sorted(seen, key=lambda folder: len(seen[folder]))[::-1]  # of equals, the latest first
    rounds, common = [], set(held_out)
    for folder in order:
        if 2 * len(common & seen[folder]) >= max(1, len(seen[order[0]])):
            rounds.append(folder)
            common &= seen[folder]
    return rounds, {key: held_out[key] for key in held_out if rounds and key in common}


def judge(seen: Sightings, frames: Frames) -> Judged | None:
    """None if the images hold no box. Means are over the classes that have one."""
    labels, predictions = seen.against(frames)
    weights = np.column_stack([np.ones(len(frames)), image_weights(len(frames))])
    classes = {name: 100 * ap for name, ap in weighted_ap(labels, predictions, weights).items()}
    if not classes:
        return None
    mean = np.mean(list(classes.values()), axis=0)  # (IoU thresholds, 1 + resamples)
    counts = np.bincount(labels.classes[labels.counted])
    boxes = counts[counts > 0]  # in the order of `classes`
    ap50s = np.array([ap[0, 0] for ap in classes.values()])
    aps = np.array([ap[:, 0].mean() for ap in classes.values()])
    by_class = {
        name: Estimate.of(ap[0], least_error(ap50s[[n]], boxes[[n]]))
        for n, (name, ap) in enumerate(classes.items())
    }
    ap50 = Estimate.of(mean[0], least_error(ap50s, boxes))
    ap = Estimate.of(mean.mean(axis=0), least_error(aps, boxes))
    unseen = max(least_error(ap50s, boxes) ** 2 - float(mean[0, 1:].var(ddof=1)), 0)
    return Judged(Accuracy(ap50, ap, by_class), mean[0], unseen)


def least_error(ap: Floats, boxes: Ints) -> float:
    """Of the mean of the classes' AP, in points, if each were the share of its boxes found.

    Resampling cannot vary a class with one box, or one whose few boxes were all found.
    """
    share = (boxes * ap / 100 + 0.5) / (boxes + 1)  # under Jeffreys' prior
    return float(100 * np.sqrt((share * (1 - share) / (boxes + 2)).sum()) / len(ap))
