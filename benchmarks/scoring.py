"""MC-dropout scoring with the paper's model, from JPEG to image score, beside two baselines."""

import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import typer

from aldet.acquisition.strategies import find_strategy
from aldet.datasets.classes import PAPER
from aldet.detectors.networks.inference import NetworkPredictor
from aldet.detectors.rcnn.network import Rcnn
from aldet.detectors.rcnn.thinned import draw_masks
from aldet.records.evidence import Evidence, Request
from aldet.records.images import ImageSet
from aldet.study.preset import preset_settings
from benchmarks.frames import frames
from benchmarks.networks import pretrained_network
from benchmarks.plain import plain_evidence, plain_network
from benchmarks.results import record

MIN_DETECTIONS = 50
GPU = torch.cuda.is_available()


def busy_network(precision: str) -> Rcnn:
    """Timing needs no trained heads, only as many boxes as trained ones give."""
    changes = {"model": {"weights": "imagenet", "precision": precision}}
    model = preset_settings("bdd100k", changes).model
    network = pretrained_network(model, PAPER)
    assert isinstance(network, Rcnn)
    with torch.no_grad():  # most proposals are background, as after training
        network.roi_heads.box_predictor.cls_score.bias[0] = 3.0
    return network


def measure(pool: ImageSet, rounds: int, precision: str) -> dict[str, object]:
    network, bald = busy_network(precision), find_strategy("bald")
    plain, masks = plain_network(network), draw_masks(network.settings, 10, seed=0)
    predictor, request = NetworkPredictor(network), Request(bald.utility.needs, len(masks))
    ways: dict[str, Callable[[ImageSet], Iterator[Evidence]]] = {
        "aldet": lambda images: predictor.evidence(images, request),
        "cached_trunk": lambda images: plain_evidence(plain, images, masks, trunk_once=True),
        "full_passes": lambda images: plain_evidence(plain, images, masks, trunk_once=False),
    }
    for name in ("aldet", "cached_trunk"):  # these warm up every kernel of all three
        list(ways[name](pool.only(pool.ids[: 8 if GPU else 1])))

    seconds: dict[str, list[float]] = {name: [] for name in ways}
    scores, counts = {}, []
    for _ in range(rounds):  # taking turns, so that a slow spell hits all three
        for name, way in ways.items():
            began = time.perf_counter()
            scored = [(bald.score(evidence), evidence.samples) for evidence in way(pool)]
            seconds[name].append((time.perf_counter() - began) / len(pool))
            scores[name] = [score for score, _ in scored]
            counts += [len(sample.boxes) for _, samples in scored for sample in samples]
            print(f"{name}: {seconds[name][-1]:.2f} s an image", flush=True)
    if min(counts) < MIN_DETECTIONS:
        raise SystemExit(f"A pass gave only {min(counts)} detections, which is too easy a case.")

    median = {name: statistics.median(times) for name, times in seconds.items()}
    return {
        "vs_full_passes": round(median["full_passes"] / median["aldet"], 2),
        "vs_cached_trunk": round(median["cached_trunk"] / median["aldet"], 2),
        "seconds_per_image": {name: round(value, 5) for name, value in median.items()},
        "largest_score_difference": float(np.ptp(list(scores.values()), axis=0).max()),
        "mean_score": float(np.mean(scores["aldet"])),
        "fewest_detections_in_a_pass": min(counts),
        "images": len(pool),
        "rounds": rounds,
        "precision": str(network.dtype).removeprefix("torch."),
    }


def main(
    images: Path | None = None,
    count: int = 64 if GPU else 1,
    rounds: int = 3 if GPU else 2,
    precision: str = "float32",
) -> None:
    with frames(images, count) as pool:
        results = measure(pool, rounds, precision)
    section = "scoring" if precision == "float32" else f"scoring_{precision}"
    record(section, results | {"frames": "real" if images else "generated"})


if __name__ == "__main__":
    typer.run(main)
