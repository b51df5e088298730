"""SSD (Liu et al. 2016), from torchvision's parts."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.ssd import SSDClassificationHead
from torchvision.ops import box_iou

from aldet.detectors.networks.backbones import Architecture, Body, Size, Weights
from aldet.detectors.networks.network import BODY, TARGET_KEYS, Heads, Network, Target
from aldet.detectors.networks.settings import NetworkTraining
from aldet.detectors.ssd.evidence import SsdHeads
from aldet.detectors.ssd.family import SsdSettings
from aldet.detectors.ssd.heads import CODER, Layout
from aldet.detectors.ssd.losses import IGNORED, multibox_loss
from aldet.detectors.ssd.trunk import Trunk, default_boxes
from aldet.detectors.tensors import mostly_within, padded
from aldet.records.evidence import Request

POSITIVE_IOU = 0.5  # each object's best anchor is positive too


class Ssd(Network):
    settings: SsdSettings
    max_detections = 200

    def __init__(
        self, settings: SsdSettings, class_names: list[str], architecture: Architecture
    ) -> None:
        super().__init__()
        canvas = settings.image_size[1], settings.image_size[0]
        self.backbone, self.grid = Trunk(settings, architecture, canvas), default_boxes(settings)
        self.layout = Layout(settings, len(class_names) + 1)
        # One convolution a map gives all of an anchor's outputs.
        widths, per_cell = self.backbone.widths, self.grid.num_anchors_per_location()
        self.head = SSDClassificationHead(widths, per_cell, self.layout.outputs).module_list
        self._anchors: Tensor | None = None
        self.complete(settings, class_names, canvas, widths)

    def size_for(self, width: int, height: int) -> Size:
        return self.canvas  # SSD stretches its images

    def maps(self, body: Body) -> list[Tensor]:
        with self.mixed():
            maps: list[Tensor] = self.backbone(
                body, lambda x: F.dropout2d(x, self.settings.dropout, self.training)
            )
        return maps

    def heads(self, request: Request) -> Heads:
        return SsdHeads(self, request)

    def map_weights(self, given: Weights) -> tuple[Weights, tuple[str, ...]]:
        if "features.0.weight" in given and self.settings.backbone == "vgg16":
            given = given | _vgg_body(given, self)
        return given, (BODY,)

    def outputs(self, maps: list[Tensor]) -> list[Tensor]:
        """(B, C, H, W) a map -> (B, its anchors, outputs) a map."""
        with self.mixed():
            raw = [conv(each) for conv, each in zip(self.head, maps, strict=True)]
        return [x.float().permute(0, 2, 3, 1).reshape(len(x), -1, self.layout.outputs) for x in raw]

    def outputs_at(self, maps: list[Tensor], chosen: Tensor) -> Tensor:
        """`outputs` for the N anchors that `chosen` (B, A) marks: (N, outputs).

        Few anchors enter the loss, so this spares most of the head's backward pass.
        """
        rows, places, first = [], [], 0
        for conv, level in zip(self.head, maps, strict=True):
            batch, _, height, width = level.shape
            per_cell = conv.out_channels // self.layout.outputs
            own = chosen[:, first : first + height * width * per_cell]
            image, y, x, slot = own.view(batch, height, width, per_cell).nonzero().T
            with self.mixed():
                cells = conv_at(conv, level, image, y, x).unflatten(1, (per_cell, -1))
            rows.append(cells[torch.arange(len(slot), device=slot.device), slot].float())
            places.append(image * chosen.shape[1] + first + (y * width + x) * per_cell + slot)
            first += own.shape[1]
        return torch.cat(rows)[torch.cat(places).argsort()]

    def anchors(self, maps: list[Tensor]) -> Tensor:
        """(A, 4), in the canvas's pixels."""
        if self._anchors is None or self._anchors.device != self.device:
            side = max(self.canvas)
            image = ImageList(torch.empty(1, 0, side, side), [self.canvas])
            (self._anchors,) = self.grid(image, [each.float() for each in maps])
        return self._anchors

    def detection_loss(
        self,
        maps: list[Tensor],
        sizes: list[Size],
        targets: list[Target],
        settings: NetworkTraining,
    ) -> tuple[Tensor, Tensor]:
        classes, offsets = assign(targets, self.anchors(maps))
        with torch.no_grad():
            raw = torch.cat(self.outputs(maps), dim=1)
        outputs_at = partial(self.outputs_at, maps)
        sums = multibox_loss(raw, outputs_at, self.layout, classes, offsets, settings.class_loss)
        positives = (classes > 0).sum(dim=1)
        return sums.sum() / positives.sum().clamp(min=1), sums / positives.clamp(min=1)


def conv_at(conv: nn.Conv2d, level: Tensor, image: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """A 3x3 convolution of `level` (B, C, H, W) at N places only: (N, its outputs)."""
    cells = F.pad(level.permute(0, 2, 3, 1), [0, 0, 1, 1, 1, 1])
    _, height, width, _ = cells.shape
    steps = torch.arange(3, device=level.device)
    window = (steps[:, None] * width + steps).flatten()
    around = ((image * height + y) * width + x)[:, None] + window
    patches = cells.flatten(0, 2).index_select(0, around.flatten()).unflatten(0, around.shape)
    return F.linear(patches.flatten(1), conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)


def assign(targets: list[Target], anchors: Tensor) -> tuple[Tensor, Tensor]:
    """Each anchor's class (B, A), and the true offsets (positives, 4)."""
    boxes, labels, ignored = (
        padded([t[key] for t in targets], anchors.device) for key in TARGET_KEYS
    )
    overlaps = box_iou(boxes, anchors.expand(len(targets), -1, -1))  # (B, G, A)
    overlap, nearest = overlaps.max(dim=1)
    # Where two objects have the same best anchor, the later one gets it.
    objects = torch.arange(boxes.shape[1], device=anchors.device).where(labels > 0, -1)
    best_of = torch.full_like(nearest, -1).scatter_reduce(
        1, overlaps.argmax(dim=2), objects, "amax"
    )
    matched = best_of.where(best_of >= 0, nearest)
    positive = (best_of >= 0) | (overlap >= POSITIVE_IOU)
    background = torch.where(mostly_within(anchors, ignored), IGNORED, 0)
    image, anchor = positive.nonzero().T
    offsets = CODER.encode(boxes[image, matched[image, anchor]], anchors[anchor])
    return labels.gather(1, matched).where(positive, background), offsets


def _vgg_body(classifier: Weights, network: Network) -> Weights:
    """As in SSD, fc6 and fc7 become convolutions by keeping every fourth unit."""
    convs = sorted({int(key.split(".")[1]) for key in classifier if key.startswith("features.")})
    values = [classifier[f"features.{n}.{kind}"] for n in convs for kind in ("weight", "bias")]
    for timm_name, torchvision_name, shape in [
        ("pre_logits.fc1", "classifier.0", (4096, 512, 7, 7)),
        ("pre_logits.fc2", "classifier.3", (4096, 4096, 1, 1)),
    ]:
        name = timm_name if f"{timm_name}.weight" in classifier else torchvision_name
        if f"{name}.weight" in classifier:
            weight = classifier[f"{name}.weight"].reshape(shape)[::4, :, ::3, ::3]
            values += [weight[:, :: 4 if shape[1] == 4096 else 1], classifier[f"{name}.bias"][::4]]
    return {BODY + key: v for key, v in zip(network.body.state_dict(), values, strict=False)}
