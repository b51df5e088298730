"""Dropout sampling the plain way, with torchvision's own RPN and RoIAlign and whole layers.

It is the benchmark's baseline and the tests' reference. It keeps the tuned path's masks,
channels-last layout and final decoding, so both must give the same scores.
"""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from aldet.detectors.networks.backbones import built_in_backbone
from aldet.detectors.networks.inputs import in_order, sizes_of, stream
from aldet.detectors.rcnn.decode import Proposals, decode_detections
from aldet.detectors.rcnn.network import Rcnn
from aldet.detectors.rcnn.thinned import Masks
from aldet.records.evidence import Evidence
from aldet.records.images import ImageSet
from aldet.runtime.device import images_at_once, on_best_device


class FixedDropout(nn.Module):
    """Dropout with a given mask on the channels."""

    def __init__(self, kept: Tensor) -> None:
        super().__init__()
        self.kept = kept

    def forward(self, x: Tensor) -> Tensor:
        mask = x.new_zeros(x.shape[1])
        mask[self.kept.to(x.device)] = x.shape[1] / len(self.kept)
        return x * mask.view(-1, *[1] * (x.ndim - 2))


def plain_network(network: Rcnn) -> Rcnn:
    """A copy whose backbone has torchvision's own layers again."""
    plain = copy.deepcopy(network)
    plain.backbone.body = built_in_backbone(network.settings, absorb=False)
    plain.body.load_state_dict(network.body.state_dict())
    plain.eval()
    return on_best_device(plain)


def apply_masks(plain: Rcnn, masks: Masks) -> None:
    rpn, box = plain.rpn.head, plain.roi_heads.box_head
    rpn.drop_in, rpn.drop_out = FixedDropout(masks.rpn_in), FixedDropout(masks.rpn_out)
    box.drop_in, box.drop6, box.drop7 = map(FixedDropout, (masks.roi, masks.fc6, masks.fc7))


@torch.inference_mode()
def plain_evidence(
    plain: Rcnn, images: ImageSet, masks: list[Masks], trunk_once: bool
) -> Iterator[Evidence]:
    """Each image's samples, with boxes in the canvas's pixels."""
    heads, most = plain.roi_heads, plain.max_detections
    batches = in_order(len(images), images_at_once(plain.settings.image_size))
    for batch in stream(plain, images, batches):
        sizes, features, samples = sizes_of(batch), None, []
        for each in masks:
            apply_masks(plain, each)
            with plain.mixed():
                if features is None or not trunk_once:
                    features = plain.backbone.fpn(plain.body_features(batch))
                proposals, _ = plain.rpn(plain.image_list(sizes), features)
                boxes = pad_sequence(proposals, batch_first=True).float()
                rois = heads.box_roi_pool(features, list(boxes), sizes)
                logits, offsets = heads.box_predictor(heads.box_head(rois))
            real = Proposals(boxes, boxes[..., 2] > 0)
            samples.append(decode_detections(logits.float(), offsets.float(), real, sizes, most))
        yield from (Evidence(of_image) for of_image in zip(*samples, strict=True))
