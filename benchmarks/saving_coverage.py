"""By simulation: does the interval of the share saved hold the true share?"""

from dataclasses import dataclass

import numpy as np

from aldet.evaluation.resampling import image_weights, weighted_ap
from aldet.records.boxes import Floats
from aldet.report.saving import saving
from aldet.report.statistics import Curves
from benchmarks.made_up import made_up_labels, made_up_predictions
from benchmarks.results import record

TRIALS = 400
IMAGES = 200
WEIGHTS = image_weights(IMAGES) / image_weights(IMAGES).sum(axis=0)
COST = 1000.0 * np.arange(1, 6)
RISING = 0.3 + 0.06 * np.log(COST / COST[0])
FLAT = np.array([0.3, 0.38, 0.38, 0.38, 0.38])
LATER = np.array([0, 1, 1, 1, 1])  # the first model is shared


@dataclass(frozen=True)
class Case:
    """The true curves, and the standard deviation of one model's AP around them."""

    ours: Floats
    theirs: Floats
    noise: float = 0.006

    @property
    def truth(self) -> float:
        exact = (Curves(COST[None], ap[None], None) for ap in (self.ours, self.theirs))
        return saving(*exact).mean


CASES = {
    "equal": Case(RISING, RISING),
    "equal, noisy": Case(RISING, RISING, noise=0.02),
    "equal, flat": Case(FLAT, FLAT),
    "a little better": Case(RISING + 0.01 * LATER, RISING),
    "much better": Case(RISING + 0.04 * LATER, RISING),
    "better, flat": Case(FLAT + 0.02 * LATER, FLAT),
    "worse": Case(RISING - 0.02 * LATER, RISING),
}


def simulate(case: Case, seeds: int, rng: np.random.Generator) -> list[Curves]:
    """Two strategies' curves. A model's AP is its true one plus a mean over the test images.

    An image is easy or hard for all models, for all of one strategy's, and for each by itself.
    """
    shape = (seeds, len(COST))
    for_all, of_seed = rng.normal(0, 0.015, IMAGES), rng.normal(0, case.noise, (seeds, 1))
    found = []
    for true in (case.ours, case.theirs):
        drift = np.cumsum(rng.normal(0, 0.3, shape), axis=1)
        chance = case.noise * (drift + 0.6 * rng.standard_t(5, shape))
        own = rng.normal(0, 0.004, IMAGES) + rng.normal(0, 0.003, (*shape, IMAGES))
        by_image = np.sqrt(IMAGES) * (for_all + LATER[:, None] * own)
        by_image += (true + of_seed + LATER * chance)[..., None]
        cost = np.cumsum(COST[0] * (1 + LATER * rng.normal(0, 0.03, shape)), axis=1)
        found.append(Curves(cost, by_image.mean(axis=2), (by_image @ WEIGHTS).swapaxes(1, 2)))
    return found


def coverage(case: Case, seeds: int, trials: int, images: bool = True) -> dict[str, float]:
    """Without `images`, the intervals are those of records that lack the resamples."""
    rng, found = np.random.default_rng(seeds), []
    for _ in range(trials):
        both = simulate(case, seeds, rng)
        each = saving(*(c if images else Curves(c.cost, c.ap, None) for c in both))
        found.append((each.mean, each.low, each.high))
    (mean, low, high), truth = np.array(found).T, case.truth
    return {
        "truth": round(truth, 3),
        "median": round(float(np.median(mean)), 3),
        "covered": float(np.mean((low <= truth) & (truth <= high))),
        "overstated": float(np.mean(low > truth)),
        "found": float(np.mean(low > 0)),
    }


def resampling_ratio(splits: int, images: int) -> float:
    """For the difference in AP50 between two models: the spread over one split's resamples,
    as a multiple of that over fresh splits. Both models' detections are made up."""
    rng, differences = np.random.default_rng(0), []
    weights = np.column_stack([np.ones(images), image_weights(images)])
    for _ in range(splits):
        labels = made_up_labels(np.full((images, 2), (1280, 720)), rng)
        labels = labels.keep_boxes(np.isin(labels.classes, [2, 3, 4, 5]))  # the last has 30 boxes
        models = [weighted_ap(labels, made_up_predictions(labels, 12, rng), weights) for _ in "ab"]
        first, second = (np.mean([ap[0] for ap in each.values()], axis=0) for each in models)
        differences.append(first - second)
    found = np.array(differences)
    return float(np.sqrt(found[:, 1:].var(axis=1, ddof=1).mean() / found[:, 0].var(ddof=1)))


if __name__ == "__main__":
    rows = {
        f"{name}, {seeds} seeds": coverage(case, seeds, TRIALS)
        for name, case in CASES.items()
        for seeds in (3, 5)
    }
    rows["equal, 5 seeds, without resamples"] = coverage(CASES["equal"], 5, TRIALS, images=False)
    ratio = round(resampling_ratio(splits=150, images=100), 2)
    record("saving_coverage", rows | {"trials": TRIALS, "resampled_over_true_spread": ratio})
