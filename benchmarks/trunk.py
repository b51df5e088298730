"""The default detector's frozen trunk against stock transformers: speed, and AP50.

python -m benchmarks.trunk DATA_FOLDER

Both go from a JPEG to the same features, and take each image in turn. With `--labelled 0` only
the time is measured.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from aldet.datasets.pixels import load_image
from aldet.datasets.splits import make_splits
from aldet.detectors.features import Features
from aldet.detectors.fewshot import trunk
from aldet.detectors.fewshot.family import FewShot
from aldet.detectors.fewshot.settings import FewShotSettings, FewShotTraining
from aldet.detectors.model import Model
from aldet.detectors.networks.backbones import IMAGENET_MEAN, IMAGENET_STD
from aldet.detectors.tensors import as_tensors
from aldet.evaluation.evaluate import evaluate
from aldet.records.checkpoint import Checkpoint
from aldet.records.images import Image, ImageSet
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.runtime.device import best_device
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from benchmarks.results import finished, record

# Without the prior, which would hide a loss of AP.
SETTINGS = FewShotSettings.model_validate({"detector": "fewshot", "prior": None})
PLAIN = SETTINGS.model_copy(update={"precision": "float32"})
INT8 = SETTINGS.model_copy(update={"precision": "int8"})


def stock(ours: trunk.Trunk, dtype: torch.dtype) -> Callable[[Path, Image], Features]:
    """The two networks as their libraries give them, with all weights in `dtype`."""
    from transformers import AutoModel

    transformer = AutoModel.from_pretrained(SETTINGS.backbone, dtype=dtype, use_kernels=False)
    stem = trunk._stem().eval()
    stem.load_state_dict(as_tensors(ours.stem_weights))
    transformer, stem = transformer.to(best_device()), stem.to(best_device(), dtype)

    @torch.inference_mode()
    def compute(root: Path, image: Image) -> Features:
        rows, columns = ours.grid(image)
        pixels = load_image(root, image, [16 * columns, 16 * rows], stretch=True)
        x = (torch.from_numpy(pixels) / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(
            IMAGENET_STD
        )
        x = x[None].permute(0, 3, 1, 2).to(best_device())
        patched = F.interpolate(x, (14 * rows, 14 * columns), mode="bicubic").to(dtype)
        states = transformer(patched, output_hidden_states=True).hidden_states
        tokens = torch.cat([transformer.layernorm(states[n][0, 1:]) for n in (6, 9, 12)], dim=1)
        fine = stem(x.to(dtype))[0].permute(1, 2, 0)
        return {"tokens": tokens.view(rows, columns, -1).half(), "fine": fine.half()}

    return compute


def speed(start: Checkpoint, images: ImageSet) -> dict[str, Any]:
    ours = trunk.Trunk(SETTINGS, start)
    ways: dict[str, Callable[[Path, Image], Features]] = {"ours": ours.compute}
    ways["int8"] = trunk.Trunk(INT8, start).compute
    ways |= {"float32": stock(ours, torch.float32), "bfloat16": stock(ours, torch.bfloat16)}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for number, image in enumerate(images.images):
        for name, compute in ways.items():
            began = finished()
            compute(images.root, image)
            seconds[name].append(finished() - began)
        if number == 1 and seconds["bfloat16"][1] > 2 * seconds["float32"][1]:
            del ways["bfloat16"]  # it is emulated, and would take most of the benchmark's time
    typical = {name: float(np.median(each[1:])) for name, each in seconds.items()}
    fastest_stock = min(typical["float32"], typical["bfloat16"])
    return {
        "vs_transformers": round(fastest_stock / typical["ours"], 2),
        "int8_vs_transformers": round(fastest_stock / typical["int8"], 2),
        "seconds_an_image": {name: round(each, 3) for name, each in typical.items()},
        "device": FewShot(SETTINGS).device(),
        "float32_profile": profile(partial(ways["float32"], images.root, images.images[0])),
    }


def profile(compute: Callable[[], object]) -> dict[str, float]:
    """The share of the time that each kind of operator takes."""
    kinds = {"addmm": "linear layers", "attention": "attention", "convolution": "convolutions"}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        compute()
    spent: Counter[str] = Counter()
    for event in profiler.key_averages():
        kind = next((kinds[word] for word in kinds if word in event.key), "the rest")
        spent[kind] += event.self_cpu_time_total
    return {kind: round(each / spent.total(), 2) for kind, each in spent.most_common()}


def accuracy(start: Checkpoint, job: TrainingJob, test: ImageSet, truth: Labels) -> dict[str, Any]:
    """One head, trained on float32 features, reads every kind. So no luck in training enters."""
    model, ap50 = Model.train(PLAIN, start, job), {}
    for name, settings in {"float32": PLAIN, "ours": SETTINGS, "int8": INT8}.items():
        found = list(replace(model, detector=FewShot(settings)).detect(test))
        result = evaluate(truth, Predictions.collect(test.ids, found), "coco")
        ap50[name] = round(result.overall.ap50, 4)
    return {"ap50": ap50, "labelled": len(job.images), "test_images": len(test)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--timed", type=int, default=12)
    parser.add_argument("--labelled", type=int, default=100)
    parser.add_argument("--test", type=int, default=200)
    given = parser.parse_args()
    settings = preset_settings("bccd", {"split": {"test": given.test}})  # the data's own splits
    splits = make_splits(given.data, settings.data.classes, settings.split)
    start, test = FewShot(SETTINGS).pretrained(Path()), ImageSet(given.data, splits.manifest.test)
    results = speed(start, test.only(test.ids[: given.timed]))
    if given.labelled:
        pool = ImageSet(given.data, splits.manifest.pool[: given.labelled])
        labels = splits.labels["pool"].only(pool.ids)
        job = TrainingJob(pool, labels, FewShotTraining.model_validate({}))
        results |= accuracy(start, job, test, splits.labels["test"])
    record("trunk", results)


if __name__ == "__main__":
    main()
