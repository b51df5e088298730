"""Whether a GPU trains both detectors, gives all their evidence, and agrees with the CPU."""

import tempfile
from pathlib import Path

import torch

from aldet.detectors.model import Model
from aldet.detectors.networks.family import NetworkDetector
from aldet.evaluation.evaluate import evaluate
from aldet.records.evidence import Request
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.study.folder import Study
from aldet.study.preset import preset_settings
from aldet.study.run import run_study
from benchmarks.networks import detect
from benchmarks.results import record


def agreement(precision: str) -> dict[str, float]:
    """The AP50 of the demo's first model on the GPU that trained it, and on the CPU in float32."""
    found = {}
    for kind, head in {"faster_rcnn": "plain", "ssd": "gmm"}.items():
        with tempfile.TemporaryDirectory() as folder:
            model = {"detector": kind, "precision": precision, "head": head, "loss_module": True}
            shared = {"processes": min(2, max(1, torch.cuda.device_count()))}  # NCCL, if it can
            changes = {"cycles": 0, "model": model, "train": shared}
            study = Study(Path(folder), preset_settings("demo", changes))
            found[f"{kind}_cuda"] = run_study(study).cycles[0].evaluation.overall.ap50
            trained, images = Model.open(study.model_file(0)), study.images("test")
            detector = trained.detector
            assert isinstance(detector, NetworkDetector)
            list(trained.evidence(images.only(images.ids[:2]), Request(detector.gives, passes=2)))
            network = detector.network(trained.checkpoint).cpu()
            network.settings = network.settings.model_copy(update={"precision": "float32"})
            on_cpu = Predictions.collect(images.ids, detect(network, images))
            labels = Labels.load(study.labels_file("test"))
            found[f"{kind}_cpu"] = evaluate(labels, on_cpu).overall.ap50
        if abs(found[f"{kind}_cuda"] - found[f"{kind}_cpu"]) > 0.01 or not found[f"{kind}_cpu"]:
            raise SystemExit(f"CUDA and the CPU disagree in {precision}: {found}")
    return found


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device.")
    record("agreement", {precision: agreement(precision) for precision in ("float32", "mixed")})
