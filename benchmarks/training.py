"""Training the paper's model, from JPEG to updated weights, beside stock torchvision."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.io import decode_image
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from aldet.datasets.classes import PAPER
from aldet.detectors.networks.network import Network
from aldet.detectors.networks.objective import train_network
from aldet.records.images import ImageSet
from aldet.records.labels import Labels
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from benchmarks.frames import frames
from benchmarks.made_up import made_up_labels
from benchmarks.networks import pretrained_network
from benchmarks.results import finished, record

GPU = torch.cuda.is_available()


class Frames(Dataset[Any]):
    def __init__(self, images: ImageSet, labels: Labels) -> None:
        self.images, self.labels = images, labels

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        boxes, classes = self.labels.targets(index)
        image = decode_image(self.images.root / self.images.images[index].file)
        return image, torch.from_numpy(boxes).float(), torch.from_numpy(classes + 1)


def stock_training(ours: Network, job: TrainingJob, layout: torch.memory_format) -> float:
    """The same weights without dropout, Mish or Ranger, which can only make it faster."""
    trunk = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    model = FasterRCNN(trunk, len(PAPER) + 1, min_size=720, max_size=1280)
    model.load_state_dict({k: v for k, v in ours.state_dict().items() if k not in ("mean", "std")})
    model.to(ours.device, memory_format=layout).train()
    optimiser = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 1e-5, 0.9)
    data, workers = Frames(job.images, job.labels), 8 if GPU else 0
    loader = DataLoader(
        data, job.settings.batch, num_workers=workers, collate_fn=list, pin_memory=GPU
    )
    began = finished()
    for batch in loader:
        moved = [[each.to(ours.device, non_blocking=True) for each in row] for row in batch]
        targets = [{"boxes": boxes, "labels": labels} for _, boxes, labels in moved]
        with ours.mixed():
            losses = model([image / 255 for image, _, _ in moved], targets)
        torch.stack(list(losses.values())).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
    return finished() - began


def our_training(network: Network, job: TrainingJob) -> float:
    """All of it: with its set-up, and with saving the state to resume from."""
    began = finished()
    train_network(network, job)
    return finished() - began


def paper_case(images: ImageSet, precision: str, **train: object) -> tuple[Network, TrainingJob]:
    changes = {"epochs": 1, "augment": {"probability": 0.0}, **train}
    model = {"weights": "imagenet", "precision": precision}
    settings = preset_settings("bdd100k", {"model": model, "train": changes})
    network = pretrained_network(settings.model, PAPER)
    sizes = np.array([(image.width, image.height) for image in images.images])
    labels = made_up_labels(sizes, np.random.default_rng(0))
    return network, TrainingJob(images, labels, settings.train)


def measure(images: ImageSet, precision: str, batch: int, rounds: int) -> dict[str, Any]:
    network, job = paper_case(images, precision, batch=batch, at_once=None)
    ways: dict[str, Callable[[Network, TrainingJob], float]] = {
        "aldet": our_training,
        "torchvision": partial(stock_training, layout=torch.contiguous_format),
        "torchvision_channels_last": partial(stock_training, layout=torch.channels_last),
    }
    one_step = TrainingJob(ImageSet(images.root, images.images[:batch]), job.labels, job.settings)
    rates: dict[str, list[float]] = {name: [] for name in ways}
    for turn in range(rounds + 1):  # taking turns, so that a slow spell hits all
        for name, way in ways.items():
            seconds = way(network, job if turn else one_step)
            if turn:  # the first only warms the kernels up
                rates[name].append(len(images) / seconds)
                print(f"{precision}, {name}: {rates[name][-1]:.3f} images/s", flush=True)
    ours, *stock = (statistics.median(each) for each in rates.values())
    return {
        "vs_torchvision": round(ours / max(stock), 2),
        "images_per_second": {k: round(statistics.median(v), 3) for k, v in rates.items()},
        "precision": str(network.dtype).removeprefix("torch."),
    }


def main(
    images: Path | None = None,
    count: int = 400 if GPU else 6,
    batch: int = 20 if GPU else 2,
    rounds: int = 3 if GPU else 2,
    precision: str = "mixed",
) -> None:
    with frames(images, count) as pool:
        results = measure(pool, precision, batch, rounds)
    sizes = {"images": count, "batch": batch, "rounds": rounds}
    section = "training" if precision == "mixed" else f"training_{precision}"
    record(section, results | sizes | {"frames": "real" if images else "generated"})


if __name__ == "__main__":
    typer.run(main)
