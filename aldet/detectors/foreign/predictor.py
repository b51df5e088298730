"""Evidence from a network that scores a fixed set of boxes: queries, or anchors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms

from aldet.datasets.pixels import Pixels
from aldet.detectors.foreign.head import class_scores
from aldet.detectors.foreign.settings import MOST_DETECTIONS
from aldet.detectors.networks.views import VIEWS
from aldet.records.boxes import Floats, Ints, area
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.evidence import LEAST_CONFIDENCE, Detections, Evidence, Need, Request, View
from aldet.records.images import Image, ImageSet
from aldet.runtime.ahead import ahead
from aldet.runtime.device import out_of_memory

LEAST_FOR_AP = 0.001


@dataclass(frozen=True)
class Candidates:
    """One pass over one image, before any box is dropped."""

    boxes: Floats  # (N, 4), in the pixels that the network was given
    scores: Floats  # (N, rows of the class head), without "no object"
    embedding: Floats  # (D,)
    features: Floats | None = None  # (N, D), if they were asked for


class ForeignPredictor:
    """Each image has a pass of its own, so its result does not depend on the others."""

    softmax = False
    nms_iou: float | None = None  # for a network that repeats boxes

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.row_classes: list[int] = checkpoint.config["row_classes"]
        self.most: int = checkpoint.config.get("max_detections", MOST_DETECTIONS)

    def pixels(self, root: Path, image: Image) -> Pixels:
        raise NotImplementedError

    def candidates(self, pixels: Tensor, features: bool = False) -> Candidates:
        """`pixels` is (3, height, width), from 0 to 255."""
        raise NotImplementedError

    def sampled(self, pixels: Tensor, request: Request) -> list[Candidates]:
        """One for each of the request's dropout samples."""
        raise AldetError("This model has no dropout to sample with. Choose another strategy.")

    @torch.inference_mode()
    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        decoded = ahead(partial(self.pixels, images.root), images.images, lead=1)
        with out_of_memory("Lower model.image_size."):
            for pixels, image in zip(decoded, images.images, strict=True):
                yield self._evidence(torch.from_numpy(pixels).permute(2, 0, 1), image, request)

    def _evidence(self, pixels: Tensor, image: Image, request: Request) -> Evidence:
        needs, (_, height, width) = request.needs, pixels.shape
        if request.passes:
            passes = self.sampled(pixels, request)
        else:
            passes = [self.candidates(pixels, Need.FEATURES in needs)]
        evidence = Evidence(embedding=passes[0].embedding if Need.EMBEDDING in needs else None)
        if needs in Need.EMBEDDING:
            return evidence
        samples, kept = zip(*(self._detect(each, pixels, request) for each in passes), strict=True)
        views = []
        for change in VIEWS if Need.VIEWS in needs else []:
            seen, _ = self._detect(self.candidates(change.pixels(pixels)), pixels, request)
            views.append(View(change.boxes(samples[0].boxes, (height, width)), seen))
        scale = np.array([image.width / width, image.height / height] * 2, np.float32)
        return replace(
            evidence,
            samples=tuple(replace(each, boxes=each.boxes * scale) for each in samples),
            features=None if passes[0].features is None else passes[0].features[kept[0]],
            views=tuple(views),
        )

    def _detect(
        self, candidates: Candidates, pixels: Tensor, request: Request
    ) -> tuple[Detections, Ints]:
        """Each box once, with its best class, and which candidates those are."""
        if not np.isfinite(candidates.scores).all():
            raise AldetError("The model's scores are not finite. Lower train.lr and train again.")
        _, height, width = pixels.shape
        boxes = candidates.boxes.clip(0, np.array([width, height] * 2, np.float32))
        by_class = class_scores(candidates.scores, self.row_classes, self.softmax)
        classes, scores = by_class.argmax(axis=1), by_class.max(axis=1)
        least = LEAST_FOR_AP if request.for_ap else LEAST_CONFIDENCE
        likely = np.flatnonzero((scores >= least) & (area(boxes) > 0))
        if self.nms_iou:
            columns = candidates.boxes[likely], scores[likely], classes[likely]
            order = batched_nms(*map(torch.from_numpy, columns), self.nms_iou).numpy()
        else:
            order = np.argsort(-scores[likely], kind="stable")
        kept = likely[order[: self.most]]
        found = Detections(boxes[kept], classes[kept], scores[kept])
        if self.softmax:  # the rows of other classes count as background
            background = (1 - by_class[kept].sum(axis=1)).clip(min=0)
            found = replace(found, probabilities=np.column_stack([background, by_class[kept]]))
        if Need.SUPPORT in request.needs:
            found = found.supported_by(boxes[likely] if self.nms_iou else boxes)
        return found, kept
