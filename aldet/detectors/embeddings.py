"""What an ImageNet backbone sees in each image, as one vector."""

from collections.abc import Iterator

import numpy as np
import torch

from aldet.detectors.base import Detector, identity_of
from aldet.detectors.inputs import in_order, stream
from aldet.records.boxes import Floats
from aldet.records.images import ImageSet
from aldet.records.journal import Journal, Values
from aldet.records.workspace import Workspace


@torch.inference_mode()
def embed(detector: Detector, images: ImageSet, work: Workspace) -> Floats:
    """(M, channels): the mean of the backbone's coarsest map, without the padding."""

    def vectors(batches: list[list[int]]) -> Iterator[Values]:
        for batch in stream(detector, images, batches):
            *_, coarsest = detector.eval().body_features(batch).values()
            for image, level in zip(batch, coarsest, strict=True):
                rows, columns = (-(-n // detector.settings.strides[-1]) for n in image.shape[1:])
                yield [level[:, :rows, :columns].float().mean(dim=(1, 2)).cpu().numpy()]

    model = identity_of(detector, detector), repr(detector.settings)
    with work.place("embeddings", *model, images.identity) as folder:
        journal = Journal(folder)
        batches = journal.missing(in_order(detector, len(images)))
        journal.record(batches, vectors(batches), quiet=False)
        return np.concatenate(journal.whole(len(images))[0])
