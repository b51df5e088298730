"""The CUDA path: the share of the card's peak, a 24 GB limit, and a projection of a whole run.

It reads the rate that benchmarks.scoring measured on the same card.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from torch.utils.flop_counter import FlopCounterMode

from aldet.detectors.networks.inference import NetworkPredictor
from aldet.detectors.networks.network import Network
from aldet.detectors.networks.objective import train_network
from aldet.records.evidence import Need, Request
from aldet.records.images import ImageSet
from aldet.study.preset import preset_settings
from aldet.training.settings import LoopSettings
from benchmarks.frames import frames
from benchmarks.networks import detect
from benchmarks.results import FILE, finished, record
from benchmarks.scoring import busy_network
from benchmarks.training import our_training, paper_case

POOL, TEST = 60_000, 10_000


def preset_training(pool: ImageSet) -> tuple[float, float]:
    """Images a second and peak GB with the preset's own batch and augmentation, within 24 GB."""
    network, job = paper_case(pool, "mixed")
    settings = preset_settings("bdd100k", {"train": {"epochs": 1}}).train
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_per_process_memory_fraction(min(1.0, 23e9 / total))  # 1 GB is CUDA's own
    seconds = our_training(network, replace(job, settings=settings))
    torch.cuda.set_per_process_memory_fraction(1.0)
    return len(pool) / seconds, round(torch.cuda.max_memory_reserved() / 1e9, 1)


def peak_flops(network: Network, side: int = 8192) -> float:
    """Of a large matrix product, in the model's precision."""
    matrix = torch.randn(side, side, device=network.device, dtype=network.dtype)
    for repeats in (5, 50):  # the first warm it up
        began = finished()
        for _ in range(repeats):
            matrix @ matrix
    return repeats * 2 * side**3 / (finished() - began)


def flops_an_image(pool: ImageSet) -> dict[str, float]:
    few = ImageSet(pool.root, pool.images[:2])
    with FlopCounterMode(display=False) as training:
        train_network(*paper_case(few, "mixed"))
    predictor = NetworkPredictor(busy_network("mixed"))
    with FlopCounterMode(display=False) as scoring:
        list(predictor.evidence(few, Request(Need.DETECTIONS, passes=10)))
    return {"training": training.get_total_flops() / 2, "scoring": scoring.get_total_flops() / 2}


def projected_hours(rates: dict[str, float]) -> float:
    """One bdd100k run with bald, from images a second. DVC and start-up are not in it."""
    settings = preset_settings("bdd100k")
    labelled = np.array([settings.acquire.total(n) for n in range(len(settings.cycles) + 1)])
    assert isinstance(settings.train, LoopSettings)
    work = {
        "training": settings.train.epochs * int(labelled.sum()),
        "scoring": int((POOL - labelled[:-1]).sum()),
        "detecting": TEST * len(labelled) + POOL,
    }
    return round(sum(count / rates[name] for name, count in work.items()) / 3600, 1)


def main(images: Path | None = None, count: int = 2000) -> None:
    """There are too many images to keep in memory, as in all but a run's first cycles."""
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device.")
    stored = json.loads(FILE.read_text())
    with frames(images, count) as pool:
        training, memory = preset_training(pool)
        network, flops = busy_network("mixed"), flops_an_image(pool)
        for _ in range(2):
            began = finished()
            list(detect(network, pool))
        rates = {
            "detecting": len(pool) / (finished() - began),
            "training": training,
            "scoring": 1 / stored["scoring_mixed"]["seconds_per_image"]["aldet"],
        }
        peak = peak_flops(network)
    results = {
        "images_per_second": rates,
        "peak_tflops": round(peak / 1e12),
        "share_of_peak": {
            name: round(each * rates[name] / peak, 3) for name, each in flops.items()
        },
        "peak_gb_at_batch_20": memory,
        "projected_hours_for_bdd100k": projected_hours(rates),
    }
    record("gpu", results)


if __name__ == "__main__":
    typer.run(main)
