"""Fine-tuning a YOLO with Ultralytics' own trainer, on a copy of the images in a scratch folder."""

import math
import tempfile
from pathlib import Path
from typing import Any

import torch
from PIL import Image as Pillow

from aldet.datasets.pixels import load_image
from aldet.detectors.foreign.examples import example
from aldet.detectors.foreign.head import Head
from aldet.detectors.foreign.settings import MOST_DETECTIONS, ForeignSettings
from aldet.detectors.sizing import most_detections
from aldet.detectors.yolo.library import DetectionTrainer
from aldet.detectors.yolo.network import checkpoint_of, long_side, with_head
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.runtime.device import best_device, compute_dtype, out_of_memory
from aldet.runtime.forking import forking
from aldet.runtime.progress import track
from aldet.training.job import TrainingJob


def precision() -> str:
    return "mixed" if best_device().type == "cuda" else "float32"


def fine_tune(settings: ForeignSettings, start: Checkpoint, job: TrainingJob) -> Checkpoint:
    head = Head.plan(start, job.labels.class_names, settings.class_map, softmax=False)
    network, side = with_head(start, head, job.init_seed), long_side(start, settings.image_size)
    if job.settings.frozen >= (layers := len(network.model)):
        raise AldetError(f"This model has {layers} layers. Set train.frozen below that.")
    if len(job.images) and (job.settings.epochs or job.settings.min_steps):
        with (
            job.scratch.place(job.identity) as place,
            tempfile.TemporaryDirectory(dir=place) as own,
            out_of_memory("Lower train.batch or model.image_size."),
            forking(),  # on a GPU, its data loader has workers
        ):
            _write_images(Path(own), job, side, head.row_classes)
            trainer = Trainer(network, job, side, Path(own).absolute())
            trainer.train()
        network = trainer.ema.ema  # the running average after the last step, as in its last.pt
    most = most_detections(job.labels, MOST_DETECTIONS)
    learnt = {"row_classes": head.row_classes, "max_detections": most}
    return checkpoint_of(network, job.labels.class_names, start.config | learnt)


def _write_images(folder: Path, job: TrainingJob, side: int, row_classes: list[int]) -> None:
    (folder / "images").mkdir()
    (folder / "labels").mkdir()
    for index, image in enumerate(job.images.images):
        given = example(job, index, load_image(job.images.root, image, [side, side]), row_classes)
        Pillow.fromarray(given.pixels).save(folder / f"images/{index:08d}.png", compress_level=1)
        lines = (
            f"{row} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
            for row, (x, y, width, height) in zip(given.rows, given.boxes, strict=True)
        )
        (folder / f"labels/{index:08d}.txt").write_text("".join(lines))


class Trainer(DetectionTrainer):
    """It validates nothing, saves no model, and tells no one."""

    ema: Any  # the weights' running average, once training has begun

    def __init__(self, network: Any, job: TrainingJob, side: int, folder: Path) -> None:
        settings, gpu = job.settings, best_device().type == "cuda"
        epochs = settings.epochs_on(len(job.images), job.epoch_size)
        steps = epochs * math.ceil(len(job.images) / settings.batch)
        self.folder, self.rows, self.history = folder, network.model[-1].nc, job.history
        self.progress = track(range(steps), "training", steps, "step")
        threads = torch.get_num_threads()
        overrides = {
            "model": "given.yaml",  # only a name: the network is set below
            "project": str(folder),
            "device": "0" if gpu else "cpu",
            # Its check of float16 would download a model.
            "amp": "bf16" if compute_dtype(precision()) == torch.bfloat16 else False,
            "imgsz": side,
            "epochs": epochs,
            "batch": settings.batch,
            "nbs": settings.batch,  # a step for each batch: it would wait for 64 images
            "optimizer": "AdamW",
            "lr0": settings.lr,
            "warmup_bias_lr": 0.0,
            "freeze": settings.frozen,
            "mosaic": settings.mosaic,
            "fliplr": settings.mirror,
            "seed": job.seed,
            "val": False,
            "save": False,
            "plots": False,
        }
        super().__init__(overrides=overrides)
        torch.set_num_threads(threads)  # it has just set its own number
        self.model = network

    def get_dataset(self) -> dict[str, Any]:
        """Reading a data.yaml would download a font."""
        images, names = str(self.folder / "images"), {row: str(row) for row in range(self.rows)}
        return {"train": images, "val": images, "names": names, "nc": self.rows, "channels": 3}

    def run_callbacks(self, event: str) -> None:
        """Its telemetry and all its integrations are callbacks. None of them is run."""
        if event == "on_train_batch_end":
            losses = self.history.losses
            losses.append(float(sum(self.loss_items.values())))
            if not math.isfinite(losses[-1]):
                raise AldetError(
                    f"The loss became {losses[-1]} at step {len(losses)}, so no model was saved. "
                    "Lower train.lr and run again."
                )
        if event in ("on_train_batch_start", "on_train_end"):
            next(self.progress, None)

    def validate(self) -> tuple[dict[str, float], None]:
        return {}, None

    def save_model(self) -> bool:
        return False

    def final_eval(self) -> None:
        pass
