"""The detector's protocol, for a `Network`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aldet.detectors.networks.settings import NetworkSettings, NetworkTraining
from aldet.detectors.protocol import Detector, Predictor
from aldet.detectors.sizing import DataProfile, most_detections
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need
from aldet.training.job import TrainingJob

if TYPE_CHECKING:
    from aldet.detectors.networks.backbones import Architecture, Weights
    from aldet.detectors.networks.network import Network

NETWORKS_GIVE = (
    Need.DETECTIONS
    | Need.DISTRIBUTIONS
    | Need.DROPOUT
    | Need.CONSENSUS
    | Need.EMBEDDING
    | Need.LOSS
    | Need.SUPPORT
    | Need.FEATURES
    | Need.VIEWS
)


class NetworkDetector(Detector):
    Train = NetworkTraining
    settings: NetworkSettings

    def build(self, classes: list[str], architecture: Architecture) -> Network:
        raise NotImplementedError

    def fetch(self, network: Network, folder: Path) -> Weights:
        """Those that `settings.weights` names."""
        from aldet.detectors.networks.pretrained import fetch

        return fetch(network, folder)

    def pretrained(self, folder: Path) -> Checkpoint:
        from aldet.detectors.networks.choose import describe_backbone, trying
        from aldet.detectors.networks.pretrained import fitted
        from aldet.detectors.tensors import as_arrays

        settings, weights = self.settings, {}
        with trying(settings):
            architecture = describe_backbone(settings, folder)
            network = self.build(["any"], architecture)
            network.body.check()
        if settings.weights != "none":
            weights = fitted(self.fetch(network, folder), network)
        config = {"backbone": architecture} if architecture else {}
        return Checkpoint(as_arrays(weights), config=config)

    def start(self, classes: list[str], start: Checkpoint, seed: int) -> Network:
        """With the pretrained weights, and seeded random ones where those have none."""
        import torch

        from aldet.detectors.tensors import as_tensors
        from aldet.runtime.device import on_best_device

        torch.manual_seed(seed)
        network = self.build(classes, start.config.get("backbone", {}))
        network.load_state_dict(as_tensors(start.weights), strict=False)
        return on_best_device(network)

    def fit(self, start: Checkpoint, job: TrainingJob) -> Checkpoint:
        """An ensemble's first member is the very model that the same seeds give without one."""
        from aldet.detectors.networks.objective import train_network
        from aldet.detectors.tensors import as_arrays

        members = []
        for n in range(self.settings.members):
            members.append(self.start(job.labels.class_names, start, job.init_seed + n))
            train_network(members[-1], replace(job, seed=job.seed + n))
        first, *peers = members
        first.peers.extend(peers)
        config = start.config | {
            "parameters": sum(each.numel() for each in first.parameters()),
            "max_detections": most_detections(job.labels, first.max_detections),
            "frozen": bool(len(job.images)) and job.settings.fixed_features,
        }
        return Checkpoint(as_arrays(first.state_dict()), config=config)

    def network(self, checkpoint: Checkpoint) -> Network:
        from aldet.detectors.tensors import as_tensors
        from aldet.runtime.device import on_best_device

        classes, architecture = checkpoint.classes, checkpoint.config.get("backbone", {})
        first, *peers = (self.build(classes, architecture) for _ in range(self.settings.members))
        first.peers.extend(peers)
        first.load_state_dict(as_tensors(checkpoint.weights))
        first.max_detections = checkpoint.config.get("max_detections", first.max_detections)
        return on_best_device(first)

    def load(self, checkpoint: Checkpoint) -> Predictor:
        from aldet.detectors.networks.inference import NetworkPredictor

        return NetworkPredictor(self.network(checkpoint), checkpoint.config.get("frozen", False))

    @property
    def batch_size(self) -> int:
        from aldet.runtime.device import images_at_once

        return images_at_once(self.settings.image_size)

    def validate(self, train: NetworkTraining) -> None:
        if train.frozen and self.settings.weights == "none":
            raise ValueError(
                "train.frozen would freeze random weights: set it to 0, or set model.weights"
            )
        if self.settings.loss_module and train.micro_batch < 2:
            raise ValueError(
                "the loss module learns from pairs: set train.batch to 2 or more for each process, "
                "and train.at_once too"
            )

    @classmethod
    def recipe(cls, data: DataProfile) -> dict[str, dict[str, Any]]:
        """On a CPU, small heads on a frozen ResNet-18. On a GPU the backbone learns too."""
        usual, most = ((640, 1280), 4096) if data.gpu else ((320, 640), 2048)
        native = float(np.median(data.sizes.max(axis=1)))
        long_side = max(min(data.long_side(usual, most), native), 64)
        # The small and the large ends matter most: a box far from every anchor is never proposed.
        small, large = np.maximum(np.quantile(data.relative_sides, [0.05, 0.95]) * long_side, 8)
        anchors = np.geomspace(small, large, 4).round().astype(int).tolist()
        proposals = max(int(np.clip(5 * data.crowd, 100, 1000)), 2 * data.crowd)
        model = {"backbone": "resnet18", "weights": "imagenet", "strides": [8, 16]}
        sized: dict[str, Any] = {
            "image_size": data.image_size(long_side, 8),
            "anchors": [anchors[:2], anchors[2:]],
            "proposals": proposals,
            "channels": 64,
            "hidden": 256,
            "roi_size": 5,
        }
        train: dict[str, Any] = {
            "epochs": 8,
            "min_steps": int(np.clip(5 * data.most_images, 500, 2000)),
            "batch": 2,
            "optimiser": "ranger",
            "lr": 0.004,
            "eps": 1e-12,
            "frozen": 5,
            "proposals": 2 * proposals,
            "rois": 96,
            "augment": {"probability": 0.0},
        }
        if data.gpu:
            sized |= {"channels": 128, "hidden": 512, "roi_size": 7, "precision": "mixed"}
            train |= {"batch": 8, "lr": 0.001, "frozen": 2, "augment": {"probability": 0.5}}
        return {"model": model | sized, "train": train}
