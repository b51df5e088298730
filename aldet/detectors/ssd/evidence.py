"""SSD's evidence. All that lies before the first dropout runs once, however many the samples."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms

from aldet.detectors.networks.backbones import Body, Size
from aldet.detectors.ssd.heads import CODER
from aldet.records.evidence import LEAST_CONFIDENCE, Detections, Evidence, Need, Request
from aldet.runtime.device import fetched, sent

if TYPE_CHECKING:
    from aldet.detectors.ssd.network import Ssd

NMS_IOU = 0.45
LEAST_FOR_AP = 0.01


@dataclass(frozen=True)
class Likely:
    """The anchors of one image at which some class passes the threshold. They are on the host."""

    p: Tensor  # (N, C)
    located: Tensor  # offsets (N, 4), or else the raw outputs, of which only a few get decoded
    anchors: Tensor  # (N, 4)


class SsdHeads:
    def __init__(self, network: Ssd, request: Request) -> None:
        self.network = network
        self.peers: list[Any] = [*network.peers]
        self.needs, self.passes, self.seed = request.needs, request.passes, request.seed
        self.threshold = LEAST_FOR_AP if request.for_ap else LEAST_CONFIDENCE
        self.most = network.max_detections  # of a class before NMS, and of an image after it

    def __call__(self, bodies: list[Body], sizes: list[Size]) -> list[Evidence]:
        """`bodies` has each member's backbone maps."""
        network, needs, images = self.network, self.needs, len(sizes)
        maps = self.sampled_maps(network, bodies[0])
        first = [each[:images] for each in maps]  # the first dropout sample's
        found = [Evidence() for _ in sizes]
        if Need.EMBEDDING in needs:
            vectors = _fc7(first).mean(dim=(2, 3)).cpu().numpy()
            found = [replace(e, embedding=v) for e, v in zip(found, vectors, strict=True)]
        if Need.LOSS in needs and network.loss_module:
            losses = network.loss_module(first).tolist()
            found = [replace(e, loss=loss) for e, loss in zip(found, losses, strict=True)]
        if not needs & (Need.DETECTIONS | Need.SPREADS | Need.CONSENSUS):
            return found

        anchors, outputs = network.anchors(maps), _by_sample(network.outputs(maps), images)
        if needs & (Need.DETECTIONS | Need.SPREADS):
            samples = max(len(each) for each in outputs)
            for sample in range(samples):
                raw = torch.cat([each[min(sample, len(each) - 1)] for each in outputs], dim=1)
                p = torch.stack([network.layout.split(each).probabilities() for each in raw])
                found = list(
                    map(self._add_sample, found, self._likely(p, raw, anchors), strict=True)
                )
        if Need.FEATURES in needs:
            features = fetched(list(map(self._features, found, _fc7(first), strict=True)))
            found = [replace(e, features=f.numpy()) for e, f in zip(found, features, strict=True)]
        if Need.CONSENSUS in needs:
            votes = [self._mean_over_samples(outputs)]
            for peer, body in zip(self.peers, bodies[1:], strict=True):
                theirs = _by_sample(peer.outputs(self.sampled_maps(peer, body)), images)
                votes.append(self._mean_over_samples(theirs))
            p, offsets = (torch.stack(each).mean(dim=0) for each in zip(*votes, strict=True))
            for slot, likely in enumerate(self._likely(p, offsets, anchors)):
                _, detections = self._decode(likely)
                found[slot] = replace(found[slot], consensus=detections)
        return found

    def sampled_maps(self, network: Ssd, body: Body) -> list[Tensor]:
        """(B, C, H, W) before the first dropout, and (T * B, C, H, W) after it."""
        generator = torch.Generator().manual_seed(self.seed)  # the same masks for every batch
        keep, images = 1 - network.settings.dropout, len(body["0"])

        def drop(x: Tensor) -> Tensor:
            if not self.passes or keep == 1:
                return x
            masks = torch.rand(self.passes, 1, 1, 1, x.shape[1], generator=generator) < keep
            pixels: Tensor = x.permute(0, 2, 3, 1).unflatten(0, (-1, images))
            return (
                (pixels * (masks.to(x, non_blocking=True) / keep)).flatten(0, 1).permute(0, 3, 1, 2)
            )

        with network.mixed():
            maps: list[Tensor] = network.backbone(body, drop)
        return maps

    def _features(self, evidence: Evidence, level: Tensor) -> Tensor:
        """(N, D), at the centres of the first sample's detections."""
        height, width = self.network.canvas
        boxes = torch.from_numpy(evidence.samples[0].boxes)
        centres = (boxes[:, :2] + boxes[:, 2:]) / boxes.new_tensor([width, height]) - 1
        sampled = F.grid_sample(level[None], sent(centres)[None, None], align_corners=False)
        return sampled[0, :, 0].T

    def _add_sample(self, evidence: Evidence, likely: Likely) -> Evidence:
        rows, found = self._decode(likely)
        spreads = None
        if Need.SPREADS in self.needs:
            mixtures = self.network.layout.split(likely.located[rows])
            spreads = mixtures.uncertainties(torch.from_numpy(found.classes) + 1).numpy()
        return replace(evidence, samples=(*evidence.samples, found), spreads=spreads)

    def _mean_over_samples(self, outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each anchor's probabilities (B, A, C) and offsets (B, A, 4)."""
        mixtures = [self.network.layout.split(each) for each in outputs]
        p = torch.cat([each.probabilities().mean(dim=0) for each in mixtures], dim=1)
        return p, torch.cat([each.offsets().mean(dim=0) for each in mixtures], dim=1)

    def _likely(self, p: Tensor, located: Tensor, anchors: Tensor) -> list[Likely]:
        """From a batch's (B, A, ...). A GPU is waited for here, and not for each image."""
        image, row = torch.where(p[..., 1:].amax(dim=2) > self.threshold)
        counts = image.cpu().bincount(minlength=len(p)).tolist()
        columns = fetched([p[image, row], located[image, row], anchors[row]])
        return list(map(Likely, *(each.split(counts) for each in columns), strict=True))

    def _decode(self, likely: Likely) -> tuple[Tensor, Detections]:
        """One image's detections, best first, and their rows of `likely`."""
        scores, best = likely.p[:, 1:].topk(min(self.most, len(likely.p)), dim=0)
        rank, classes = torch.where(scores > self.threshold)
        rows, scores = best[rank, classes], scores[rank, classes]
        offsets = likely.located[rows]
        if offsets.shape[1] > 4:
            offsets = self.network.layout.split(offsets).offsets()
        height, width = self.network.canvas
        boxes = CODER.decode(offsets, likely.anchors[rows]).clamp(min=0)
        boxes = boxes.minimum(boxes.new_tensor([width, height] * 2))
        (usable,) = torch.where((boxes[:, 2:] > boxes[:, :2]).all(dim=1))
        kept = usable[
            batched_nms(boxes[usable], scores[usable], classes[usable], NMS_IOU)[: self.most]
        ]
        columns = boxes[kept], classes[kept], scores[kept], likely.p[rows[kept]]
        found = Detections(*(each.numpy() for each in columns))
        if Need.SUPPORT in self.needs:
            found = found.supported_by(boxes[usable].numpy())
        return rows[kept], found


def _by_sample(outputs: list[Tensor], images: int) -> list[Tensor]:
    """(1 or T, B, anchors, outputs) a map."""
    return [each.unflatten(0, (-1, images)) for each in outputs]


def _fc7(maps: list[Tensor]) -> Tensor:
    """On VGG-16; on a light backbone, the map in its place."""
    return maps[min(1, len(maps) - 1)].float()
