"""torchvision's two heads with the paper's changes: dropout, and Mish in place of ReLU.

The parameters keep torchvision's names, so that its weights load.
"""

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
