"""A frozen backbone's maps, computed once and shared by all cycles, seeds and strategies."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from aldet.detectors.base import Body, Detector, identity_of
from aldet.detectors.inputs import pixels_of
from aldet.records.files import replacing
from aldet.records.images import ImageSet
from aldet.records.workspace import code_digest, digest

# All that turns a file into maps. Other code can change without emptying the store.
SHAPED_BY = code_digest(
    [
        "datasets/depth.py",
        "datasets/pixels.py",
        *(
            f"detectors/{name}.py"
            for name in ("backbones", "base", "features", "inputs", "ssd/trunk")
        ),
    ]
)
LEAVE_FREE = 0.1  # of the disk. Beyond that, maps are computed each time.


class FeatureStore:
    """One file an image, named by all that its content rests on."""

    def __init__(self, detector: Detector, folder: Path) -> None:
        self.detector = detector
        scale = detector.mean.tolist(), detector.std.tolist()
        shape = repr([detector.canvas, detector.settings.strides, scale])
        self.folder = folder / digest(identity_of(detector.body, detector), shape, SHAPED_BY)
        self.folder.mkdir(parents=True, exist_ok=True)
        with torch.no_grad():
            blank = detector.body_features([torch.zeros(3, 1, 1)])
        self.shapes = {name: level.permute(0, 2, 3, 1).shape[1:] for name, level in blank.items()}

    def bodies(self, images: ImageSet, batches: Iterable[list[int]]) -> Iterator[Body]:
        detector, pinned = self.detector, self.detector.device.type == "cuda"
        for batch in batches:
            maps = {
                name: torch.empty(len(batch), *shape, dtype=detector.dtype, pin_memory=pinned)
                for name, shape in self.shapes.items()
            }
            for slot, index in enumerate(batch):
                self._fill([level[slot] for level in maps.values()], images, index)
            yield {
                name: level.to(detector.device, non_blocking=True).permute(0, 3, 1, 2)
                for name, level in maps.items()
            }

    def _fill(self, levels: list[torch.Tensor], images: ImageSet, index: int) -> None:
        image = images.images[index]
        height, width = self.detector.size_for(image.width, image.height)
        path = self.folder / f"{image.identity}-{width}x{height}"
        raw = [level.view(torch.uint8).numpy() for level in levels]
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                if all(file.readinto(each.data) == each.nbytes for each in raw):
                    return
        # Alone, since a batch's size can change the rounding, and so the run.
        with torch.no_grad():
            body = self.detector.body_features([pixels_of(self.detector, images, index)])
        for level, computed in zip(levels, body.values(), strict=True):
            level.copy_(computed[0].permute(1, 2, 0))
        disk = shutil.disk_usage(self.folder)
        if disk.free > LEAVE_FREE * (disk.used + disk.free):
            with replacing(path) as scratch, scratch.open("wb") as file:
                file.writelines(each.data for each in raw)
