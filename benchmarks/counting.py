"""Do objectness and edges count objects? Each score's rank correlation with the true box count.

It reads a study's first model and pool, so run it after `dvc repro train_first`.
"""

import numpy as np
from scipy.stats import spearmanr

from aldet.acquisition.strategies import find_strategy
from aldet.records.labels import Labels
from aldet.study.folder import Study
from aldet.study.score import score_pool

NAMES = ["objectness_entropy", "objectness_bald", "edges", "object_count", "most_boxes"]
NAMES += ["bald", "eiou"]

if __name__ == "__main__":
    study = Study.open()
    pool = Labels.load(study.labels_file("pool"))
    boxes = dict(zip(pool.ids, np.bincount(pool.image, minlength=len(pool.ids)), strict=True))
    for name in NAMES:
        scores = score_pool(study, 1, find_strategy(name))[0].scores
        rho = spearmanr(list(scores.values()), [boxes[image] for image in scores]).statistic
        print(f"{name}: {rho:.2f} over {len(scores):,} images", flush=True)
