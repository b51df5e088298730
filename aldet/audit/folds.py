"""Dividing the images into folds, so that no model is asked about a scene that it has learnt."""

from collections import Counter

import numpy as np

from aldet.records.boxes import Ints
from aldet.records.errors import AldetError
from aldet.records.labels import Labels

MOST_IN_ONE = 0.9  # of the boxes: the other folds would teach too little about them


def assign_folds(labels: Labels, groups: Ints, count: int, seed: int) -> Ints:
    """(M,) each image's fold. A group stays whole, and goes where its classes are scarcest."""
    sizes, counted = np.bincount(groups), labels.keep_boxes(labels.counted)
    totals = np.bincount(counted.classes)
    # Each group's share of each class, and in a last column its share of the images.
    shares = [{len(totals): size / len(groups)} for size in sizes]
    pairs = zip(groups[counted.image].tolist(), counted.classes.tolist(), strict=True)
    for (group, column), boxes in Counter(pairs).items():
        shares[group][column] = boxes / totals[column]

    loads, fold_of = np.zeros((count, len(totals) + 1)), np.zeros(len(sizes), int)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        columns, values = list(shares[group]), np.array(list(shares[group].values()))
        fold_of[group] = fold = (loads[:, columns] @ values).argmin()
        loads[fold, columns] += values

    folds = fold_of[groups]
    if np.bincount(folds[counted.image]).max() > MOST_IN_ONE * len(counted.image):
        raise AldetError(
            "Nearly all the boxes are in one image, or in the frames of one clip. A model that has "
            "seen a clip repeats its errors. Label other scenes too, or give --detections."
        )
    if len(set(fold_of)) < count:
        raise AldetError(f"There are too few separate scenes for {count} folds. Lower --folds.")
    return folds
