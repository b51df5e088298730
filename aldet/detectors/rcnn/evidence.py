"""Faster R-CNN's evidence: the trunk once an image, then each thinned sample."""

import math
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from aldet.detectors.networks.backbones import Body, Size
from aldet.detectors.rcnn.decode import Proposals, decode_detections, decode_proposals
from aldet.detectors.rcnn.roi_align import Pyramid
from aldet.detectors.rcnn.thinned import ThinnedBoxHead, ThinnedRpn, draw_masks, no_dropout
from aldet.records.evidence import Detections, Evidence, Need, Request
from aldet.runtime.device import fetched, sent

if TYPE_CHECKING:
    from aldet.detectors.rcnn.network import Rcnn


class RcnnHeads:
    def __init__(self, first: Rcnn, request: Request) -> None:
        members: list[Any] = [first, *(first.peers if Need.CONSENSUS in request.needs else [])]
        self.members, self.needs, self.most = members, request.needs, first.max_detections
        model, dtype, whole = first.settings, first.dtype, no_dropout(first.settings)
        drawn = draw_masks(model, request.passes, request.seed) or [whole]
        masks = [each.to(first.device) for each in drawn]
        self.proposer = ThinnedRpn(first.rpn.head, whole.to(first.device), dtype)
        self.rpns = [ThinnedRpn(first.rpn.head, each, dtype) for each in masks]
        self.box_heads = [
            [ThinnedBoxHead(member.roi_heads, model, each, dtype) for each in masks]
            for member in members
        ]

    def __call__(self, bodies: list[Body], sizes: list[Size]) -> list[Evidence]:
        """`bodies` has each member's backbone maps."""
        network, needs = self.members[0], self.needs
        levels, strides = network.maps(bodies[0]), network.settings.strides
        pyramid = Pyramid.of(levels, strides) if Need.DETECTIONS in needs else None
        samples, objectness = [], []
        networks = zip(self.rpns, self.box_heads[0], strict=True)
        for rpn, box_head in networks if needs & (Need.DETECTIONS | Need.OBJECTNESS) else []:
            outputs = [rpn(level) for level in levels]
            if Need.OBJECTNESS in needs:
                objectness.append([logits.sigmoid().permute(0, 3, 1, 2) for logits, _ in outputs])
            if pyramid:
                proposals = self._proposals(outputs, levels, sizes)
                judged = box_head(pyramid, proposals.boxes)
                support = Need.SUPPORT in needs
                samples.append(decode_detections(*judged, proposals, sizes, self.most, support))
        maps = [torch.stack(level, dim=1).cpu() for level in zip(*objectness, strict=True)]
        consensus = self._consensus(levels, bodies, sizes) if Need.CONSENSUS in needs else None
        module = network.loss_module if Need.LOSS in needs else None
        losses = module(levels).tolist() if module else None

        def real(level: Tensor, index: int, size: Size) -> Tensor:
            """Without the padding."""
            rows, columns = (math.ceil(n / (strides[0] << index)) for n in size)
            return level[..., :rows, :columns]

        def embedding(slot: int, size: Size) -> Tensor:
            return real(levels[-1][slot], len(levels) - 1, size).float().mean(dim=(1, 2))

        def centres(slot: int) -> Tensor:
            """A single bin of RoIAlign: the features around each detection's centre."""
            boxes = sent(torch.from_numpy(samples[0][slot].boxes))
            own = Pyramid.of([level[slot, None] for level in levels], strides)
            return own.pool(boxes[None], 1).flatten(1)

        slots = range(len(sizes))
        vectors = (
            fetched(list(map(embedding, slots, sizes, strict=True)))
            if Need.EMBEDDING in needs
            else None
        )
        features = fetched(list(map(centres, slots))) if Need.FEATURES in needs else None
        return [
            Evidence(
                tuple(each[slot] for each in samples),
                tuple(real(level[slot], i, size).numpy() for i, level in enumerate(maps)),
                consensus=consensus[slot] if consensus else None,
                embedding=vectors[slot].numpy() if vectors else None,
                loss=losses[slot] if losses else None,
                features=features[slot].numpy() if features else None,
            )
            for slot, size in enumerate(sizes)
        ]

    def _proposals(
        self, outputs: list[tuple[Tensor, Tensor]], levels: list[Tensor], sizes: list[Size]
    ) -> Proposals:
        network = self.members[0]
        _, anchors = network.anchors(levels)
        return decode_proposals(outputs, anchors, sizes, network.proposals)

    def _consensus(
        self, levels: list[Tensor], bodies: list[Body], sizes: list[Size]
    ) -> list[Detections]:
        """All classify the same proposals, which stand in for SSD's shared anchors."""
        proposals = self._proposals([self.proposer(level) for level in levels], levels, sizes)
        votes = []
        for n, (member, heads) in enumerate(zip(self.members, self.box_heads, strict=True)):
            pyramid = Pyramid.of(member.maps(bodies[n]) if n else levels, member.settings.strides)
            votes += [head(pyramid, proposals.boxes) for head in heads]
        logits, offsets = (torch.stack(each) for each in zip(*votes, strict=True))
        log_p = logits.softmax(dim=-1).mean(dim=0).log()
        return decode_detections(log_p, offsets.mean(dim=0), proposals, sizes, self.most)
