"""Whether another round is likely to be worth its price."""

import math

import numpy as np

from aldet.records.boxes import Floats
from aldet.status.records import Estimate, Outlook, Z

WORTHWHILE = 1.0  # points of AP50 for a round
LIKELY = 0.84  # standard errors: four chances in five
TRAINING_NOISE = 1.0  # points by which two trainings on the same labels are assumed to stray
FEWEST_IMAGES = 20
LAST_ROUNDS = 4  # earlier ones say little about the curve's present slope


def outlook(
    curve: list[tuple[int, Floats]], images: int, have: int, more: float, unseen: float = 0
) -> Outlook:
    """AP50 is taken to go on rising with the logarithm of the labelled boxes.

    `curve` has each model's training boxes and its resampled AP50, on so many held-out `images`.
    The next round would add `more` boxes to those that we `have`. `unseen` is the variance of
    an AP50 that the resamples miss. Half of it is taken to be shared by all models, and to cancel.
    """
    distinct: dict[int, Floats] = {}
    for boxes, ap in curve:  # a detector that was not trained again says nothing about more labels
        if boxes and not any(np.array_equal(ap, other) for other in distinct.values()):
            distinct[boxes] = ap
    points = list(distinct.items())[-LAST_ROUNDS:]
    if images < FEWEST_IMAGES:
        return Outlook("too early", f"It takes {FEWEST_IMAGES} labelled held-out images.")
    if len(points) < 2 or not have or not more:
        return Outlook("too early", "It takes two models that learnt from different labels.")
    logs = np.log([boxes for boxes, _ in points])
    centred = logs - logs.mean()
    # The projected gain is a weighted sum of the models' AP: the fitted slope, times the step.
    weights = centred / (centred @ centred) * math.log1p(more / have)
    gains = weights @ np.array([ap for _, ap in points])
    gain = float(gains[0])
    own_noise = math.sqrt(TRAINING_NOISE**2 + unseen / 2)
    error = math.hypot(gains[1:].std(ddof=1), own_noise * np.linalg.norm(weights))
    estimate = Estimate(gain, gain - Z * error, gain + Z * error)
    if abs(gain - WORTHWHILE) < LIKELY * error:
        return Outlook("too early", gain=estimate, boxes=more)
    return Outlook("worth it" if gain > WORTHWHILE else "not worth it", gain=estimate, boxes=more)
