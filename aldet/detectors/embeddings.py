"""What an ImageNet backbone sees in each image, as one vector."""

import torch

from aldet.detectors.base import Detector
from aldet.detectors.inputs import in_order, stream
from aldet.records.boxes import Floats
from aldet.records.images import ImageSet
from aldet.records.progress import track


@torch.inference_mode()
def embed(detector: Detector, images: ImageSet) -> Floats:
    """(M, channels): the mean of the backbone's coarsest map, without the padding."""
    stride, order = detector.settings.strides[-1], in_order(detector, len(images))
    batches, vectors = stream(detector, images, order), []
    for batch in track(batches, "embedding", len(order), "batch"):
        *_, coarsest = detector.eval().body_features(batch).values()
        for image, level in zip(batch, coarsest, strict=True):
            rows, columns = (-(-side // stride) for side in image.shape[1:])
            vectors.append(level[:, :rows, :columns].mean(dim=(1, 2)).cpu())
    return torch.stack(vectors).numpy()
