"""Offering only the detections that are likely to save the annotator's time."""

from dataclasses import replace

import numpy as np

from aldet.labelling.batch import Pick
from aldet.labelling.history import Frames, History
from aldet.labelling.sightings import Sightings, logit, sigmoid
from aldet.records.boxes import Bools, Floats, Ints, iou

PAYS = 0.5  # checking a box takes about half as long as drawing one
AIM = 0.8  # the share of each class's pre-labels that should be right
LEAST = 0.2  # of a detection's unlearnt chance: fainter ones are neither offered nor learnt from
DOUBLED = 0.7  # the IoU from which two boxes are one object, whatever their classes
FADING = 0.5  # the weight of a round's evidence, against that of the next round
# How far the slope, the shift and each class's own shift are expected to stray, in logits
SLOPE_SPREAD, SHIFT_SPREAD, CLASS_SPREAD = 0.5, 1.0, 0.7


def with_pre_labels(
    picks: list[Pick], now: Sightings, history: History, min_confidence: float | None
) -> list[Pick]:
    """`picks` come with all their detections, which `now` holds too.

    A held-out image gets none, since its labels would lean towards the model that they judge.
    """
    shown = [pick for pick in picks if pick.boxes and not pick.held_out]
    if min_confidence is None and shown:
        offered = worth_offering([now.table(pick.digest) for pick in shown], now, history)
    else:
        offered = [
            np.array([(b.score or 0) >= (min_confidence or 0) for b in p.boxes]) for p in shown
        ]
    kept = {
        pick.image: [box for box, wanted in zip(pick.boxes, mask, strict=True) if wanted]
        for pick, mask in zip(shown, offered, strict=True)
    }
    return [replace(pick, boxes=kept.get(pick.image, [])) for pick in picks]


def worth_offering(tables: list[Floats], now: Sightings, history: History) -> list[Bools]:
    """Of each class, the most detections that each pay, and that together reach the aim."""
    rows = np.concatenate(tables)
    candidate = np.concatenate([_candidates(table, now) for table in tables])
    classes, logits = rows[:, 5].astype(int), logit(now.chances(rows[:, 4]))
    slope, shifts = calibration(*_evidence(now, history), len(now.classes))
    chances, offered = sigmoid(slope * logits + shifts[classes]), np.zeros(len(rows), bool)
    for index in np.unique(classes):
        own = np.flatnonzero(candidate & (classes == index) & (chances >= PAYS))
        best = np.sort(chances[own])[::-1]
        precision = best.cumsum() / np.arange(1, len(best) + 1)
        offered[own] = chances[own] >= best[precision >= AIM - 1e-6].min(initial=np.inf)
    return np.split(offered, np.cumsum([len(table) for table in tables])[:-1])


def calibration(
    logits: Floats, classes: Ints, right: Bools, weights: Floats, count: int
) -> tuple[float, Floats]:
    """A slope and (count,) shifts, which turn a confidence's logit into that of being right.

    It is Platt scaling with a prior. A class with little evidence follows the other classes, and
    without any evidence a confidence is taken at its word.
    """
    if not len(logits):
        return 1.0, np.zeros(count)
    from scipy.optimize import minimize

    spreads = np.array([SLOPE_SPREAD, SHIFT_SPREAD] + [CLASS_SPREAD] * count)

    def loss(changes: Floats) -> tuple[float, Floats]:
        fitted = (1 + changes[0]) * logits + changes[1] + changes[2:][classes]
        errors = weights * (sigmoid(fitted) - right)
        gradient = np.r_[errors @ logits, errors.sum(), np.bincount(classes, errors, count)]
        misfit = weights @ (np.logaddexp(0, fitted) - right * fitted)
        return misfit + ((changes / spreads) ** 2).sum() / 2, gradient + changes / spreads**2

    changes = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B").x
    return 1 + changes[0], changes[1] + changes[2:]


def _candidates(table: Floats, detector: Sightings) -> Bools:
    """Which of an image's detections are neither faint nor a better one's double."""
    kept = detector.chances(table[:, 4]) >= LEAST
    for row in np.flatnonzero(kept):
        kept[row] = not (iou(table[row, :4], table[:row, :4][kept[:row]]) > DOUBLED).any()
    return kept


def _evidence(now: Sightings, history: History) -> tuple[Floats, Ints, Bools, Floats]:
    """This detector on the held-out images, and earlier ones of its kind on their own batches."""
    sources, weight = [(now, history.held_out, 1.0)], 1.0
    for folder in reversed(history.batches):
        frames = {k: history.returned[k] for k in history.picks(folder) if k in history.returned}
        if frames and (then := Sightings.of_batch(folder)).kind == now.kind:
            weight *= FADING
            sources.append((then, frames, weight))
    columns = [_judged(*source, now.classes) for source in sources]
    logits, classes, right, weights = map(np.concatenate, zip(*columns, strict=True))
    return logits, classes, right, weights


def _judged(
    detector: Sightings, frames: Frames, weight: float, names: list[str]
) -> tuple[Floats, Ints, Bools, Floats]:
    frames = {key: frame for key, frame in frames.items() if key in detector.tables}
    number = np.array([names.index(n) if n in names else -1 for n in detector.classes], int)
    tables = {}
    for key in frames:
        table = detector.table(key)
        tables[key] = table[_candidates(table, detector) & (number[table[:, 5].astype(int)] >= 0)]
    rows = np.concatenate([np.zeros((0, 6)), *tables.values()])
    right = replace(detector, tables={k: t.tobytes() for k, t in tables.items()}).right(frames)
    logits = logit(detector.chances(rows[:, 4]))
    return logits, number[rows[:, 5].astype(int)], right, np.full(len(rows), weight)
