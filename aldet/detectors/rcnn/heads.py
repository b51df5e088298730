"""torchvision's two heads with the paper's changes: dropout, and Mish in place of ReLU.

The parameters keep torchvision's names, so that its weights load.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.rpn import RPNHead


class DropoutRPNHead(RPNHead):
    """Channel dropout before and after the 3x3 convolution (the paper's Figure 2)."""

    def __init__(self, channels: int, anchors: int, dropout: float) -> None:
        super().__init__(channels, anchors)
        self.conv[0][1] = nn.Mish()
        self.drop_in: nn.Module = nn.Dropout2d(dropout)
        self.drop_out: nn.Module = nn.Dropout2d(dropout)

    def forward(self, levels: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """(B, C, H, W) a level -> logits (B, A, H, W) and offsets (B, 4A, H, W) a level."""
        hidden = [self.drop_out(self.conv(self.drop_in(level))) for level in levels]
        return [self.cls_logits(x) for x in hidden], [self.bbox_pred(x) for x in hidden]

    def hidden_at(self, patches: Tensor, maps: Tensor, count: int) -> Tensor:
        """`forward`'s hidden layer at N places only: (N, 9, C) -> (N, C).

        `maps` (N,) says which of `count` maps each lies in. Those of one map share their dropout.
        """
        conv, ones = self.conv[0][0], patches.new_ones(count, patches.shape[2], 1, 1)
        before, after = (drop(ones).flatten(1)[maps] for drop in (self.drop_in, self.drop_out))
        kernel = conv.weight.permute(0, 2, 3, 1).flatten(1)
        hidden: Tensor = F.mish(F.linear((patches * before[:, None]).flatten(1), kernel, conv.bias))
        return hidden * after  # type: ignore[no-any-return]


class DropoutBoxHead(TwoMLPHead):
    """Channel dropout on the RoI features, and ordinary dropout after each layer."""

    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__(inputs, hidden)
        self.drop_in: nn.Module = nn.Dropout2d(dropout)
        self.drop6: nn.Module = nn.Dropout(dropout)
        self.drop7: nn.Module = nn.Dropout(dropout)

    def forward(self, rois: Tensor) -> Tensor:
        """(R, C, S, S) -> (R, hidden)"""
        x = self.drop6(F.mish(self.fc6(self.drop_in(rois).flatten(1))))
        hidden: Tensor = self.drop7(F.mish(self.fc7(x)))
        return hidden


def joined(first: nn.Module, second: nn.Module) -> tuple[Tensor, Tensor]:
    """The weight and bias of two sibling output layers as one, which reads its input once."""
    weight, bias = (
        torch.cat([first.get_parameter(name), second.get_parameter(name)])
        for name in ("weight", "bias")
    )
    return weight.flatten(1), bias
