"""The trained part. It reads one image at a time, so images need no common size.

The first stage proposes a box at every cell of two levels, as FCOS does (Tian et al. 2019).
The second corrects each proposal, predicts its IoU and classifies it. The stages place boxes in
the same way for all classes, so that a class with a few examples gains from the others.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from aldet.detectors.features import Features
from aldet.detectors.fewshot.trunk import STEM_WIDTH, STRIDE

COMPONENTS = 320  # principal components that are kept of the tokens
DILATIONS = (1, 2, 1, 2)
FIRST_REACH = {STRIDE: 48, STRIDE // 2: 12}  # pixels from a cell to an untrained box's edges
FIRST_LOGIT = -4.6  # a confidence of 0.01
ROI_WIDTH, ROI_POINTS, HIDDEN = 24, 5, 128
ROI_REACH = 0.68  # box sizes from its centre: the outer points lie outside the box
CLASS_SCALE = 18  # about the length of a whitened token


@dataclass(frozen=True)
class Dense:
    """The first stage's outputs at A cells, and the maps that the second stage reads."""

    logits: Tensor  # (A, classes)
    boxes: Tensor  # (A, 4), in pixels of the scaled image
    centres: Tensor  # (A, 2)
    strides: Tensor  # (A,)
    tokens: Tensor  # (rows, columns, COMPONENTS)
    roi_map: Tensor  # (1, ROI_WIDTH, 2 rows, 2 columns)


class Whitening(nn.Module):
    """Principal components, scaled halfway to equal variance. That makes learning quick."""

    matrix: Tensor
    offset: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.eye(inputs, outputs))
        self.register_buffer("offset", torch.zeros(outputs))

    def fit(self, samples: Tensor) -> None:
        """(N, inputs)"""
        mean, spread = samples.mean(dim=0), samples.std(dim=0, correction=0) + 1e-2
        standard, kept = (samples - mean) / spread, self.matrix.shape[1]
        variances, directions = torch.linalg.eigh(standard.T @ standard / len(standard))
        variances, directions = variances[-kept:].clamp(min=1e-3), directions[:, -kept:]
        scales = variances**-0.25 / variances.sqrt().mean().sqrt()
        self.matrix.copy_(directions * scales / spread[:, None])
        self.offset.copy_(-mean @ (directions * scales / spread[:, None]))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(
            x.to(self.matrix.device, non_blocking=True).float(), self.matrix.T, self.offset
        )


class Head(nn.Module):
    def __init__(self, width: int, classes: int, channels: int) -> None:
        super().__init__()
        self.components, fine = min(COMPONENTS, width), channels // 2
        self.whiten_tokens = Whitening(width, self.components)
        self.whiten_fine = Whitening(STEM_WIDTH, STEM_WIDTH)
        self.project = nn.Linear(self.components, channels)
        self.norm = nn.GroupNorm(8, channels)
        self.blocks = nn.ModuleList(_block(channels, 8, dilation) for dilation in DILATIONS)
        self.upsample = nn.Linear(channels, 4 * fine)
        self.project_fine = nn.Linear(STEM_WIDTH, fine)
        self.fine_block = _block(fine, 4, 1)
        # For each level: four distances to the edges, a logit that all classes share, and theirs.
        self.outputs = nn.ModuleList(_output(n, 5 + classes, 0.01) for n in (channels, fine))
        self.token_classes = _output(self.components, classes, 0)
        self.roi_inputs = nn.ModuleList(nn.Linear(n, ROI_WIDTH) for n in (channels, fine))
        self.roi_hidden = nn.Linear((ROI_WIDTH + 1) * ROI_POINTS**2 + 2, HIDDEN)
        self.roi_outputs = _output(HIDDEN, 5, 0.01)
        self.object_classes = _output(self.components, classes, 0)

    def fit_whitening(self, images: list[Features]) -> None:
        # Odd steps, so that the samples do not line up in columns. Few images have none to spare.
        coarse_step, fine_step = (5, 29) if len(images) >= 20 else (1, 3)
        tokens = torch.cat([each["tokens"].flatten(0, 1)[::coarse_step] for each in images])
        fine = torch.cat([each["fine"].flatten(0, 1)[::fine_step] for each in images])
        self.whiten_tokens.fit(tokens.float())
        self.whiten_fine.fit(fine.float())

    def whiten(self, features: Features) -> tuple[Tensor, Tensor]:
        return self.whiten_tokens(features["tokens"]), self.whiten_fine(features["fine"])

    def propose(self, tokens: Tensor, fine: Tensor) -> Dense:
        """From whitened maps: (rows, columns, COMPONENTS) and (2 rows, 2 columns, 128)."""
        rows, columns, _ = tokens.shape
        x = self.norm(_as_image(self.project(tokens)))
        for block in self.blocks:
            x = x + block(x)
        coarse = _as_cells(x)
        spread = self.upsample(coarse).view(rows, columns, 2, 2, -1).transpose(1, 2)
        merged = spread.reshape(2 * rows, 2 * columns, -1) + self.project_fine(fine)
        detail = _as_cells(self.fine_block(_as_image(F.gelu(merged))))

        # A linear path from the tokens to the classes learns fastest, and overfits least.
        linear = self.token_classes(tokens)
        levels = [
            _level(self.outputs[0](coarse), linear, STRIDE),
            _level(self.outputs[1](detail), _doubled(linear), STRIDE // 2),
        ]
        logits, boxes, centres, strides = map(torch.cat, zip(*levels, strict=True))
        roi_map = _doubled(self.roi_inputs[0](coarse)) + self.roi_inputs[1](detail)
        return Dense(logits, boxes, centres, strides, tokens, _as_image(roi_map))

    def refine(self, dense: Dense, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(R, 4) -> better boxes (R, 4), logits of their quality (R,), and `objects` of the old."""
        rows, columns, _ = dense.tokens.shape
        centres, sizes = _centres_and_sizes(boxes)
        steps = torch.linspace(-ROI_REACH, ROI_REACH, ROI_POINTS, device=boxes.device)
        pixels = centres[:, None] + torch.cartesian_prod(steps, steps) * sizes[:, None]
        points = torch.stack([pixels[..., 0] / columns, pixels[..., 1] / rows], dim=-1)
        points = 2 * points / STRIDE - 1  # (R, 25, 2), from -1 to 1 across the image
        seen = F.grid_sample(dense.roi_map, points[None], align_corners=False)[0].permute(1, 2, 0)

        # An object ends where the tokens stop resembling its middle, whatever its class.
        objects = object_embeddings(dense.tokens, boxes)
        likeness = objects @ F.normalize(dense.tokens.flatten(0, 1), dim=1).T
        likeness = F.grid_sample(
            likeness.view(-1, 1, rows, columns), points[:, None], align_corners=False
        )
        inputs = [seen.flatten(1), 8 * likeness.flatten(1) - 2, (sizes / 64).log()]
        out = self.roi_outputs(F.gelu(self.roi_hidden(torch.cat(inputs, dim=1))))
        return boxes + 0.2 * out[:, :4] * sizes.repeat(1, 2), out[:, 4], objects

    def classify(self, objects: Tensor) -> Tensor:
        """(R, COMPONENTS) -> logits (R, classes), without background."""
        logits: Tensor = self.object_classes(CLASS_SCALE * objects)
        return logits


def object_embeddings(tokens: Tensor, boxes: Tensor) -> Tensor:
    """(R, COMPONENTS) of unit length: the tokens' mean under a Gaussian on each box."""
    (centres, sizes), (rows, columns, _) = _centres_and_sizes(boxes), tokens.shape

    def along(axis: int, cells: int) -> Tensor:
        at = (torch.arange(cells, device=boxes.device) + 0.5) * STRIDE
        distance = (at - centres[:, axis, None]) / (sizes[:, axis, None] / 4 + 2)
        weights = (-(distance**2) / 2).softmax(dim=1)
        return weights * (weights > 1e-6)  # subnormal numbers would slow a CPU tenfold

    weights = along(1, rows)[:, :, None] * along(0, columns)[:, None]
    return F.normalize(weights.flatten(1) @ tokens.flatten(0, 1), dim=1)


def mirrored(boxes: Tensor, width: int) -> Tensor:
    x1, y1, x2, y2 = boxes.unbind(dim=1)
    return torch.stack([width - x2, y1, width - x1, y2], dim=1)


def _level(out: Tensor, linear: Tensor, stride: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """(H, W, 5 + classes) and (H, W, classes) -> the first four fields of `Dense`."""
    y, x = (torch.arange(n, device=out.device) + 0.5 for n in out.shape[:2])
    centres, out = torch.cartesian_prod(y, x).flip(1) * stride, out.flatten(0, 1)
    logits = out[:, 5:] + linear.flatten(0, 1) + (out[:, 4:5] + FIRST_LOGIT)
    reach = out[:, :4].clamp(max=4).exp() * FIRST_REACH[stride]
    boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1)
    return logits, boxes, centres, out.new_full((len(out),), stride)


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clamp(min=2)


def _block(channels: int, groups: int, dilation: int) -> nn.Module:
    conv = nn.Conv2d(channels, channels, 3, padding=dilation, dilation=dilation)
    return nn.Sequential(conv, nn.GroupNorm(groups, channels), nn.GELU())


def _output(inputs: int, outputs: int, spread: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=spread)
    nn.init.zeros_(layer.bias)
    return layer


def _as_image(cells: Tensor) -> Tensor:
    """(H, W, C) -> (1, C, H, W)"""
    return cells[None].permute(0, 3, 1, 2)


def _as_cells(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(0)


def _doubled(cells: Tensor) -> Tensor:
    return _as_cells(F.interpolate(_as_image(cells), scale_factor=2, mode="bilinear"))
