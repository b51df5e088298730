"""Scoring with SSD300 and 21 classes, from JPEG to image score, against one plain pass."""

import statistics
import time
from pathlib import Path

import torch
import typer

from aldet.acquisition.rounds import Round
from aldet.acquisition.strategies import find_strategy
from aldet.detectors.model import Model
from aldet.detectors.networks.inference import NetworkPredictor
from aldet.detectors.ssd.family import SingleShot
from aldet.detectors.ssd.network import Ssd
from aldet.records.budget import Budget
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need, Request
from aldet.records.images import ImageSet
from aldet.round.scoring import Measured, Scoring
from aldet.runtime.scratch import Scratch
from aldet.study.preset import preset_settings
from benchmarks.frames import frames
from benchmarks.networks import pretrained_network
from benchmarks.results import record

SETTINGS = preset_settings("voc07", {"model": {"precision": "float32"}})
PLAIN = "entropy"  # one pass of the plain network, which has no dropout
DETECTIONS = 50


class Loaded(SingleShot):
    """Building the network stays out of the timing."""

    def __init__(self, network: Ssd) -> None:
        super().__init__(network.settings)
        self.predictor = NetworkPredictor(network)

    def load(self, checkpoint: Checkpoint) -> NetworkPredictor:
        return self.predictor


def busy_model(strategy: str, pool: ImageSet) -> tuple[Model, float]:
    """Untrained heads, with background made likelier until an image has about 50 detections."""
    settings = find_strategy(strategy).model_settings(SETTINGS.model)
    network = pretrained_network(settings, [str(n) for n in range(20)])
    assert isinstance(network, Ssd)
    model = Model(Loaded(network), Checkpoint())
    low, high, few = 0.0, 64.0, pool.only(pool.ids[:2])
    for _ in range(10):
        bias = (low + high) / 2
        with torch.no_grad():
            for conv in network.head:
                network.layout.split(conv.bias.view(-1, network.layout.outputs)).m[..., 0] = bias
        found = statistics.mean(
            len(e.samples[0].boxes) for e in model.evidence(few, Request(Need.DETECTIONS))
        )
        low, high = (bias, high) if found > DETECTIONS else (low, bias)
    return model, found


def main(images: Path | None = None, count: int = 11, rounds: int = 2) -> None:
    with frames(images, count) as pool:
        models = {name: busy_model(name, pool) for name in (PLAIN, "gmm", "eff", "mc25")}
        seconds: dict[str, list[float]] = {name: [] for name in models}
        for _ in range(rounds):  # taking turns, so that a slow spell hits all
            for name, (model, _) in models.items():
                began = time.perf_counter()
                scoring = Scoring(find_strategy(name), model, SETTINGS.score, Scratch())
                scored = scoring.score(pool, pool, now := Round(Budget(1), 20))
                if isinstance(scored, Measured):
                    scoring.run_selector(scored, pool, now)
                seconds[name].append((time.perf_counter() - began) / len(pool))
    median = {name: statistics.median(times) for name, times in seconds.items()}
    ratios = {f"{k}_vs_plain": round(v / median[PLAIN], 2) for k, v in median.items() if k != PLAIN}
    record(
        "ssd",
        {
            **ratios,
            "seconds_per_image": {name: round(value, 3) for name, value in median.items()},
            "detections_per_image": {name: found for name, (_, found) in models.items()},
            "images": len(pool),
            "rounds": rounds,
            "frames": "real" if images else "generated",
        },
    )


if __name__ == "__main__":
    typer.run(main)
