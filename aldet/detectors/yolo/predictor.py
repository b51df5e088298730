"""What a YOLO's anchors say about an image."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, pad
from torchvision.ops import box_convert

from aldet.datasets.pixels import Pixels, load_image
from aldet.detectors.foreign.examples import GREY
from aldet.detectors.foreign.predictor import Candidates, ForeignPredictor
from aldet.detectors.yolo.network import long_side, restore
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import Image
from aldet.runtime.device import fetched, on_best_device, sent


class YoloPredictor(ForeignPredictor):
    nms_iou = 0.7  # as in Ultralytics' own validation

    def __init__(self, checkpoint: Checkpoint, image_size: list[int] | None) -> None:
        super().__init__(checkpoint)
        network = restore(checkpoint).eval()
        network.end2end = False  # every anchor's box, also from a model with an NMS-free head
        self.network = on_best_device(network.fuse(verbose=False))
        self.side, self.stride = long_side(checkpoint, image_size), int(network.stride.max())

    def pixels(self, root: Path, image: Image) -> Pixels:
        return load_image(root, image, [self.side, self.side])

    def candidates(self, pixels: Tensor, features: bool = False) -> Candidates:
        # The letterbox: grey on both sides, up to a multiple of the stride.
        down, across = (-side % self.stride for side in pixels.shape[1:])
        left, top = across // 2, down // 2
        padded = pad(pixels, (left, across - left, top, down - top), value=GREY)
        decoded, raw = self.network(sent(padded[None]) / 255)
        anchors, maps = decoded[0].T, raw["feats"]  # (N, 4 + rows), and (1, D, h, w) a level
        wanted = [anchors[:, :4], anchors[:, 4:], maps[-1][0].mean(dim=(1, 2))]
        if features:
            size = sent(torch.tensor([padded.shape[2], padded.shape[1]]))
            wanted.append(_at(anchors[:, :2] / size, maps[0]))
        centred, *others = fetched(wanted)
        boxes = box_convert(centred, "cxcywh", "xyxy") - torch.tensor([left, top] * 2)
        return Candidates(*(each.numpy() for each in (boxes, *others)))


def _at(points: Tensor, level: Tensor) -> Tensor:
    """(N, 2) shares of the width and height, and a (1, D, h, w) map -> (N, D)."""
    grid = 2 * points[None, None] - 1
    return grid_sample(level, grid, padding_mode="border", align_corners=False)[0, :, 0].T
