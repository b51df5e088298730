"""How many boxes an image will need, learnt from what the labelled ones did."""

from dataclasses import dataclass

import numpy as np

from aldet.acquisition.confidence import worth_scoring
from aldet.labelling.history import History
from aldet.labelling.sightings import Sightings
from aldet.records.boxes import Floats
from aldet.records.evidence import LEAST_CONFIDENCE

ENOUGH = 20  # images, to say anything about their mean
UNSEEN_BOXES, UNSEEN_SHARE = 1, 0.1  # at first, taken to be there whatever the detector sees
LEAST_RATIO, MOST_RATIO = 0.05, 4  # beyond these, the labels are more likely unlike the pool
GUESS_WEIGHT = 20  # images that the first guess counts as
MOST_APART = 1.25  # a guess that is further from the batches than this factor is drawn towards them
FADING = 0.5  # the weight of a round, against that of the next


def claimed(confidences: Floats, detector: Sightings) -> float:
    """The boxes in one image, if the detector is taken at its word."""
    return float(detector.chances(confidences[worth_scoring(confidences)]).sum())


def counted(confidences: Floats, detector: Sightings) -> float:
    """How crowded one image looks. Labels have to turn this into boxes.

    The objects that a detector misses leave faint detections, so those count for more than their
    confidence.
    """
    chances = detector.chances(confidences)
    return float(np.sqrt(chances[chances >= LEAST_CONFIDENCE]).sum())


@dataclass(frozen=True)
class BoxEstimate:
    """A line from the boxes that the detector sees to those that will be drawn."""

    unseen: float
    per_seen: float

    def __call__(self, seen: float) -> float:
        return self.unseen + self.per_seen * seen


def learn_boxes(now: Sightings, history: History) -> BoxEstimate | None:
    """None if there is nothing to learn from."""
    rows = _earlier_batches(now, history)
    sample = list(now.counts.values()) or [row[0] for row in rows]
    usual = float(np.mean(sample)) if sample else 0
    ratio = _first_ratio(now, history)
    if not usual or (ratio is None and len(rows) < ENOUGH / 2):
        return None
    level = ratio or sum(row[1] for row in rows) / len(rows) / usual
    unseen = min(UNSEEN_SHARE + UNSEEN_BOXES / max(level * usual, 1), 0.5)
    shape = BoxEstimate(unseen * usual, 1 - unseen)
    if len(rows) >= ENOUGH / 2:
        met = sum(w * drawn for _, drawn, w in rows) / sum(w * shape(seen) for seen, _, w in rows)
        level = min(max(level, met / MOST_APART), met * MOST_APART) if ratio else met
    if not level:  # every image came back empty
        return BoxEstimate(0, 0)
    # The guess enters as a few images on its line, so that a batch outweighs it.
    rows += [(seen, level * shape(seen), GUESS_WEIGHT / 2) for seen in (usual / 3, usual * 5 / 3)]
    seen, drawn, weights = np.array(rows).T
    return fit_line(seen, drawn, weights, usual)


def fit_line(seen: Floats, drawn: Floats, weights: Floats, usual: float) -> BoxEstimate:
    """The likeliest line for Poisson counts, of those that never fall and are never negative.

    Its total is that of `drawn`. `usual` is about the mean of `seen`.
    """
    shares = np.linspace(0.01, 1, 100)  # of a usual image's boxes that are unseen
    shapes = shares[:, None] * usual + (1 - shares[:, None]) * seen  # (100, images)
    levels = (weights @ drawn) / (shapes @ weights)
    best = (np.log(levels[:, None] * shapes) @ (weights * drawn)).argmax()
    level, share = float(levels[best]), float(shares[best])
    return BoxEstimate(level * share * usual, level * (1 - share))


def _first_ratio(now: Sightings, history: History) -> float | None:
    """True boxes for each one seen, on images that no strategy chose.

    A model is too good on its own training images. So without enough held-out ones, the labelled
    images' boxes are compared with what it sees in the pool.
    """
    judged = [key for key in history.held_out if key in now.tables]
    if len(judged) >= ENOUGH:
        drawn = [len(history.held_out[key].boxes) for key in judged]
        seen = [counted(now.table(key)[:, 4], now) for key in judged]
    else:
        drawn, seen = [len(frame.boxes) for frame in history.unchosen], list(now.counts.values())
    if min(len(drawn), len(seen)) < ENOUGH or not any(seen):
        return None
    return float(np.clip(np.mean(drawn) / np.mean(seen), LEAST_RATIO, MOST_RATIO))


def _earlier_batches(now: Sightings, history: History) -> list[tuple[float, float, float]]:
    """For each image that came back: the boxes seen, as this detector counts; drawn; a weight."""
    rows, weight = [], 1.0
    for folder in reversed(history.batches):
        then = Sightings.of_batch(folder)
        keys = [k for k in history.picks(folder) if k in history.returned and k in then.tables]
        if keys and (drift := _drift(then, now)):
            for key in keys:
                seen = drift * counted(then.table(key)[:, 4], then)
                rows.append((seen, float(len(history.returned[key].boxes)), weight))
            weight *= FADING
    return rows


def _drift(then: Sightings, now: Sightings) -> float | None:
    """How many more boxes this round's detector sees than an earlier one, in the same images."""
    both = [(count, now.counts[key]) for key, count in then.counts.items() if key in now.counts]
    before, after = np.array(both).reshape(-1, 2).sum(axis=0)
    if len(both) >= ENOUGH and before and after:
        return float(after / before)
    return 1.0 if then.kind == now.kind else None
