"""The default detector's evidence. The trunk runs once an image, however many the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import batched_nms

from aldet.detectors.features import Features
from aldet.detectors.fewshot.fusion import fuse
from aldet.detectors.fewshot.head import Dense, mirrored, object_embeddings
from aldet.detectors.fewshot.objective import new_head
from aldet.detectors.fewshot.prior import Prior
from aldet.detectors.fewshot.settings import FewShotSettings
from aldet.detectors.fewshot.trunk import DEPTHS, STRIDE, Trunk
from aldet.detectors.tensors import as_tensors
from aldet.records.boxes import Floats, area
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import LEAST_CONFIDENCE, Detections, Evidence, Need, Request
from aldet.records.images import Image, ImageSet
from aldet.runtime.device import best_device, images_at_once, on_best_device, out_of_memory, sent

PROPOSALS = 3  # times the most detections
CANDIDATES = 6  # likewise: pairs of a box and a class that enter NMS
NMS_IOU = 0.5
OBJECT_SHARE = 0.8  # of the class distribution; the rest is the first stage's
LEAST_FOR_AP = 1e-4
USUAL_MOST = 100  # detections, in one sample of an image that a batch has room for

Opinion = Tensor  # (R, 4 + K): a box, and its confidence in each class
Outputs = dict[str, Tensor]  # of the head, for one image


def batch_size(settings: FewShotSettings) -> int:
    return images_at_once(settings.image_size) if best_device().type == "cuda" else 1


class FewShotPredictor:
    def __init__(self, settings: FewShotSettings, checkpoint: Checkpoint) -> None:
        self.head = new_head(settings, checkpoint, checkpoint.classes)
        stored = as_tensors(checkpoint.weights)
        self.head.load_state_dict({key: stored[f"head.{key}"] for key in self.head.state_dict()})
        on_best_device(self.head).eval()
        self.trunk = Trunk(settings, checkpoint)
        self.prior = Prior(settings, checkpoint, checkpoint.classes)
        self.trust = np.array(checkpoint.config["trust"], np.float32)
        self.most, self.dropout = checkpoint.config["max_detections"], settings.dropout
        self.at_once = batch_size(settings)

    @torch.inference_mode()
    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        generator = torch.Generator().manual_seed(request.seed)  # the same masks for every image
        kept = torch.rand(request.passes, self.head.components, generator=generator) >= self.dropout
        masks = (kept / (1 - self.dropout)).to(best_device())
        fitting = max(1, self.at_once * USUAL_MOST // (self.most * (request.passes or 1)))
        for batch in batched(images.images, self.at_once, strict=False):
            with out_of_memory("Lower model.image_size, or ask for fewer dropout samples."):
                features = [self.trunk.features(images.root, image) for image in batch]
                parts = batched(features, fitting, strict=False)
                outputs = [each for part in parts for each in self._run(part, request, masks)]
            for each in zip(batch, features, outputs, strict=True):
                yield self._evidence(images.root, *each, request)

    def _run(self, features: Sequence[Features], request: Request, masks: Tensor) -> list[Outputs]:
        """A GPU takes as long for one small map as for many, so those of one shape go together."""
        if request.needs in Need.EMBEDDING:
            return [{} for _ in features]
        forward = partial(self._forward, request=request, masks=masks)
        if len(features) == 1:
            return [forward(features[0])]
        shapes, outputs = [each["tokens"].shape for each in features], {}
        for shape in set(shapes):
            group = [index for index, each in enumerate(shapes) if each == shape]
            maps = {key: [features[index][key] for index in group] for key in features[0]}
            found = torch.vmap(forward)({key: sent(torch.stack(maps[key])) for key in maps})
            found = {key: each.cpu() for key, each in found.items()}
            for row, index in enumerate(group):
                outputs[index] = {key: each[row] for key, each in found.items()}
        return [outputs[index] for index in range(len(features))]

    def _forward(self, features: Features, request: Request, masks: Tensor) -> Outputs:
        """All that the head computes for one image."""
        needs, (tokens, fine) = request.needs, self.head.whiten(features)
        passes = [self.head.propose(each, fine) for each in [tokens * m for m in masks] or [tokens]]
        # A faint box still counts if the prior's vote can lift it, or if it supports another.
        faint_count = request.for_ap or self.trust.any() or Need.SUPPORT in needs
        opinion_of = partial(self._opinion, least=0 if faint_count else LEAST_CONFIDENCE)

        outputs = {}
        if Need.OBJECTNESS in needs:
            outputs["objectness"] = torch.stack([each.logits.amax(dim=1) for each in passes])
        if Need.CONSENSUS in needs:
            outputs["consensus"] = opinion_of(passes)
        if Need.DETECTIONS in needs:
            opinions = [opinion_of([each]) for each in passes]
            if not request.passes:  # a second look at the mirrored maps
                other = opinion_of([self.head.propose(tokens.flip(1), fine.flip(1))])
                boxes = mirrored(other[:, :4], tokens.shape[1] * STRIDE)
                opinions = [torch.cat([opinions[0], torch.cat([boxes, other[:, 4:]], dim=1)])]
            outputs |= {f"sample {number}": each for number, each in enumerate(opinions)}
            if Need.FEATURES in needs:
                outputs["tokens"] = passes[0].tokens
        return outputs

    def _evidence(
        self, root: Path, image: Image, features: Features, outputs: Outputs, request: Request
    ) -> Evidence:
        needs, evidence = request.needs, Evidence()
        rows, columns, _ = features["tokens"].shape
        if Need.EMBEDDING in needs:
            last_layer = features["tokens"].chunk(len(DEPTHS), dim=2)[-1]
            evidence = Evidence(embedding=last_layer.float().mean(dim=(0, 1)).numpy())
        if Need.OBJECTNESS in needs:
            evidence = replace(evidence, objectness=_levels(outputs["objectness"], rows, columns))
        if needs in Need.EMBEDDING | Need.OBJECTNESS:
            return evidence

        scale = np.array([image.width / columns, image.height / rows] * 2, np.float32) / STRIDE
        prior = self.prior.detect(root, image) if self.trust.any() else None

        def detections(name: str) -> Detections:
            return self._detections(outputs[name].cpu(), scale, image, prior, request)

        if Need.CONSENSUS in needs:
            evidence = replace(evidence, consensus=detections("consensus"))
        if Need.DETECTIONS in needs:
            samples = [detections(f"sample {number}") for number in range(request.passes or 1)]
            evidence = replace(evidence, samples=tuple(samples))
        if "tokens" in outputs:
            boxes = torch.from_numpy(evidence.samples[0].boxes / scale)
            embeddings = object_embeddings(outputs["tokens"].cpu(), boxes)
            evidence = replace(evidence, features=embeddings.numpy())
        return evidence

    def _opinion(self, passes: list[Dense], least: float) -> Opinion:
        """The mean of the passes, which judge the same proposals: those that can reach `least`."""
        first_stage = torch.stack([each.logits for each in passes]).sigmoid().mean(dim=0)
        confidence, cells = first_stage.amax(dim=1).topk(
            min(PROPOSALS * self.most, len(first_stage))
        )
        if least and self.at_once == 1:  # in a batch, all images must keep the same number
            count = max(1, int((_calibrated(confidence) >= least).sum()))
            confidence, cells = confidence[:count], cells[:count]
        shares = (first_stage[cells] / confidence[:, None].clamp(min=1e-12)).square()
        shares /= shares.sum(dim=1, keepdim=True).clamp(min=1e-12)
        boxes, scores = [], []
        for dense in passes:
            refined, quality, _ = self.head.refine(dense, dense.boxes[cells])
            classes = self.head.classify(object_embeddings(dense.tokens, refined)).softmax(dim=1)
            found = _calibrated(confidence * quality.sigmoid())
            boxes.append(refined)
            scores.append(found[:, None] * torch.lerp(shares, classes, OBJECT_SHARE))
        return torch.cat([torch.stack(each).mean(dim=0) for each in (boxes, scores)], dim=1)

    def _detections(
        self,
        opinion: Opinion,
        scale: Floats,
        image: Image,
        prior: Detections | None,
        request: Request,
    ) -> Detections:
        """After NMS and fusion, in the image's own pixels."""
        boxes, by_class = opinion[:, :4], opinion[:, 4:].contiguous()
        limits = torch.tensor([image.width, image.height] * 2)
        boxes = (boxes * torch.from_numpy(scale)).clamp(min=0).minimum(limits)
        scores, slots = by_class.flatten().topk(min(CANDIDATES * self.most, by_class.numel()))
        rows, classes = slots // by_class.shape[1], slots % by_class.shape[1]
        kept = batched_nms(boxes[rows], scores, classes, NMS_IOU)[: self.most]
        background = (1 - by_class.sum(dim=1, keepdim=True)).clamp(min=0)
        columns = boxes[rows], classes, scores, torch.cat([background, by_class], dim=1)[rows]
        found = Detections(*(each[kept].numpy() for each in columns))
        if prior is not None:
            found = fuse(found, prior, self.trust)[: self.most]
        least = LEAST_FOR_AP if request.for_ap else LEAST_CONFIDENCE
        found = found[(found.scores >= least) & (area(found.boxes) > 0)]
        return found.supported_by(boxes.numpy()) if Need.SUPPORT in request.needs else found


def _calibrated(confidence: Tensor) -> Tensor:
    """About the share of such detections that are right, as fitted on three validation sets."""
    return (1.2 * confidence.logit(eps=1e-9) + 1).sigmoid()


def _levels(logits: Tensor, rows: int, columns: int) -> tuple[Floats, ...]:
    """(T, A) -> for each level (T, 1, height, width): the confidence in any class."""
    coarse, fine = np.split(logits.cpu().sigmoid().numpy(), [rows * columns], axis=1)
    return fine.reshape(-1, 1, 2 * rows, 2 * columns), coarse.reshape(-1, 1, rows, columns)
