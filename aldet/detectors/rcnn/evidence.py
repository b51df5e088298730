"""Faster R-CNN's evidence: the trunk once an image, then each thinned sample."""

import math

import torch
from torch import Tensor

from aldet.detectors.base import Size
from aldet.detectors.inputs import sizes_of
from aldet.detectors.rcnn.decode import decode_detections, decode_proposals
from aldet.detectors.rcnn.network import Rcnn
from aldet.detectors.rcnn.thinned import ThinnedHeads, draw_masks, no_dropout
from aldet.records.evidence import Detections, Evidence, Need


class RcnnReader:
    def __init__(self, detector: Rcnn, needs: Need, passes: int, seed: int) -> None:
        self.detector, self.needs, whole = detector, needs, no_dropout(detector.settings)
        masks = draw_masks(detector.settings, passes, seed) or [whole]
        voting = Need.CONSENSUS in needs
        self.members = [detector, *(p for p in detector.peers if voting and isinstance(p, Rcnn))]
        self.networks = [[ThinnedHeads(member, each) for each in masks] for member in self.members]
        self.proposer = ThinnedHeads(detector, whole) if voting else None

    def __call__(self, batch: list[Tensor]) -> list[Evidence]:
        detector, needs, sizes = self.detector, self.needs, sizes_of(batch)
        levels = detector.maps(detector.body_features(batch))
        samples, objectness = [], []
        for network in self.networks[0] if needs & (Need.DETECTIONS | Need.OBJECTNESS) else []:
            outputs = [network.propose(level) for level in levels]
            if Need.OBJECTNESS in needs:
                objectness.append([logits.sigmoid().permute(0, 3, 1, 2) for logits, _ in outputs])
            if Need.DETECTIONS in needs:
                proposals = decode_proposals(detector, outputs, detector.anchors(levels), sizes)
                logits, offsets = network.classify(levels, proposals)
                samples.append(decode_detections(detector, logits, offsets, proposals, sizes))
        maps = [torch.stack(level, dim=1).cpu() for level in zip(*objectness, strict=True)]
        consensus = self._consensus(self.proposer, batch, levels, sizes) if self.proposer else None
        module = detector.loss_module if Need.LOSS in needs else None
        losses = module(levels).tolist() if module else None

        def real(level: Tensor, index: int, size: Size) -> Tensor:
            """Without the padding."""
            rows, columns = (math.ceil(n / (detector.settings.strides[0] << index)) for n in size)
            return level[..., :rows, :columns]

        return [
            Evidence(
                tuple(each[slot] for each in samples),
                tuple(real(level[slot], i, size).numpy() for i, level in enumerate(maps)),
                consensus=consensus[slot] if consensus else None,
                embedding=real(levels[-1][slot], len(levels) - 1, size)
                .mean(dim=(1, 2))
                .cpu()
                .numpy()
                if Need.EMBEDDING in needs
                else None,
                loss=losses[slot] if losses else None,
            )
            for slot, size in enumerate(sizes)
        ]

    def _consensus(
        self, proposer: ThinnedHeads, batch: list[Tensor], levels: list[Tensor], sizes: list[Size]
    ) -> list[Detections]:
        """All classify the same proposals, which stand in for SSD's shared anchors."""
        outputs = [proposer.propose(level) for level in levels]
        proposals = decode_proposals(self.detector, outputs, self.detector.anchors(levels), sizes)
        seen = [levels, *(peer.maps(peer.body_features(batch)) for peer in self.members[1:])]
        votes = [
            network.classify(theirs, proposals)
            for theirs, networks in zip(seen, self.networks, strict=True)
            for network in networks
        ]
        logits, offsets = (torch.stack(each) for each in zip(*votes, strict=True))
        log_p = logits.softmax(dim=-1).mean(dim=0).log()
        return decode_detections(self.detector, log_p, offsets.mean(dim=0), proposals, sizes)
