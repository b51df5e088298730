"""A wholly frozen backbone's maps, from the store."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version

import torch

from aldet.detectors.features import FeatureCache, Features, weights_digest
from aldet.detectors.networks.backbones import Body
from aldet.detectors.networks.inputs import pixels_of
from aldet.detectors.networks.network import Network
from aldet.records.images import ImageSet
from aldet.runtime.device import pinned


def stored_bodies(
    network: Network, images: ImageSet, batches: Iterable[list[int]]
) -> Iterator[Body]:
    settings, scale = network.settings, [network.mean.tolist(), network.std.tolist()]
    shape = [settings.detector, settings.backbone, settings.image_size, settings.strides, scale]
    own_package = type(network).__module__.split(".")[-2]
    libraries = [version(name) for name in ("pillow", "timm", "torchvision", "transformers")]
    backbone = weights_digest(network.body), network.body.architecture
    cache = FeatureCache(
        repr([backbone, shape, network.dtype, libraries]),
        ["detectors/networks", f"detectors/{own_package}"],
    )

    def compute(index: int) -> Features:
        # Alone, since a batch's size can change the rounding, and so the run.
        body = network.body_features([pixels_of(network, images, index)])
        return {name: level[0].permute(1, 2, 0).to(network.dtype) for name, level in body.items()}

    for batch in batches:
        each = [cache.get(images.images[index], partial(compute, index)) for index in batch]
        maps = {name: torch.stack([one[name] for one in each]) for name in sorted(each[0])}
        yield {
            name: pinned(level).to(network.device, non_blocking=True).permute(0, 3, 1, 2)
            for name, level in maps.items()
        }
