"""What an image is expected to cost, before anyone has labelled it."""

import numpy as np
from numpy.typing import ArrayLike

from aldet.records.boxes import Floats
from aldet.records.budget import Prices


def expected_cost(prices: Prices, boxes: ArrayLike) -> Floats:
    """Of each image, from its expected boxes: as a rule, the sum of the confidences that count.

    Even an empty image has to be looked at, which is taken to cost as much as one box.
    """
    return prices.of(1, np.maximum(boxes, 1.0))
