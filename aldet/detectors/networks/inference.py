"""Running a network over many images."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from aldet.detectors.networks.backbones import Body, Size
from aldet.detectors.networks.inputs import in_order, stream
from aldet.detectors.networks.network import Heads, Network
from aldet.detectors.networks.stored import stored_bodies
from aldet.detectors.networks.views import VIEWS
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Evidence, Need, Request, View
from aldet.records.images import Image, ImageSet
from aldet.runtime.device import fetched, images_at_once, out_of_memory


class NetworkPredictor:
    def __init__(self, network: Network, frozen: bool = False) -> None:
        """It takes the network over. A `frozen` backbone's maps come from the store."""
        self.network, self.frozen = network.eval(), frozen
        self.members: list[Network] = [network, *network.peers]
        for member in self.members:
            member.body.fuse()
        self.batch_size = images_at_once(network.settings.image_size)

    def evidence(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        """The batch is halved until it fits the GPU's memory."""
        done = 0
        with out_of_memory("Lower model.image_size, or ask for fewer dropout samples."):
            while done < len(images):
                try:
                    for each in self._batched(ImageSet(images.root, images.images[done:]), request):
                        done += 1
                        yield each
                except torch.OutOfMemoryError:
                    if self.batch_size == 1:
                        raise
                    self.batch_size //= 2

    @torch.inference_mode()
    def _batched(self, images: ImageSet, request: Request) -> Iterator[Evidence]:
        network, needs = self.network, request.needs
        members = self.members if Need.CONSENSUS in needs else [network]
        heads = network.heads(request) if network.class_names else self._backbone_embeddings
        batches = in_order(len(images), self.batch_size)
        stored = stored_bodies(network, images, batches)
        decoded = stream(network, images, batches)  # each of the two starts only if it is asked
        for batch in batches:
            shown = [images.images[index] for index in batch]
            sizes = [network.size_for(image.width, image.height) for image in shown]
            pixels = next(decoded) if Need.VIEWS in needs or not self.frozen else []
            if self.frozen:
                bodies = [next(stored)] * len(members)
            else:
                bodies = [_finite(member.body_features(pixels)) for member in members]
            found = heads(bodies, sizes)
            if Need.VIEWS in needs:
                found = self._with_views(found, heads, pixels, sizes)
            yield from map(_in_image_pixels, found, sizes, shown, strict=True)

    def _with_views(
        self, found: list[Evidence], heads: Heads, pixels: list[torch.Tensor], sizes: list[Size]
    ) -> list[Evidence]:
        views: list[list[View]] = [[] for _ in found]
        for change in VIEWS:
            body = self.network.body_features([change.pixels(each) for each in pixels])
            for n, seen in enumerate(heads([body], sizes)):
                expected = change.boxes(found[n].samples[0].boxes, sizes[n])
                views[n].append(View(expected, seen.samples[0]))
        return [replace(each, views=tuple(own)) for each, own in zip(found, views, strict=True)]

    def _backbone_embeddings(self, bodies: list[Body], sizes: list[Size]) -> list[Evidence]:
        """All that a network without classes can give: its coarsest map's mean, without padding."""
        *_, coarsest = self.network.body.levels(bodies[0]).values()
        stride, means = self.network.settings.strides[-1], []
        for level, size in zip(coarsest, sizes, strict=True):
            rows, columns = (-(-side // stride) for side in size)
            means.append(level[:, :rows, :columns].float().mean(dim=(1, 2)))
        return [Evidence(embedding=mean.numpy()) for mean in fetched(means)]


def _finite(body: Body) -> Body:
    if not torch.stack([each.sum() for each in body.values()]).isfinite().all():
        raise AldetError("The model's features are not finite. Lower train.lr and train again.")
    return body


def _in_image_pixels(evidence: Evidence, size: Size, image: Image) -> Evidence:
    scale = np.array([image.width / size[1], image.height / size[0]] * 2, np.float32)

    def scaled(detections: Detections) -> Detections:
        return replace(detections, boxes=detections.boxes * scale)

    consensus = scaled(evidence.consensus) if evidence.consensus else None
    return replace(evidence, samples=tuple(map(scaled, evidence.samples)), consensus=consensus)
