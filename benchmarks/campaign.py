"""Three rounds through the real commands, with a labeller played from a data set's true labels.

python -m benchmarks.campaign voc DATA_FOLDER WORK_FOLDER --seeds 0 1 2

The labeller returns every image with exactly its true boxes, whatever the pre-labels were.
A seed draws the first labels. Its folder in WORK_FOLDER keeps the rounds, and every
command with its output in commands.txt.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aldet import api
from aldet.datasets.splits import make_splits
from aldet.records.images import ImageSet
from aldet.status.records import RoundStatus
from aldet.study.preset import preset_settings, preset_text
from benchmarks.default_detector import WHOLE, write_coco
from benchmarks.results import FILE, record

ROUNDS = 3


@dataclass(frozen=True)
class Campaign:
    preset: str  # whose splits and classes are used
    labelled: int  # random images, before the first round
    pool: int
    budget: str
    model: dict[str, list[int] | None]  # with the sizes, since a GPU would choose larger ones


CAMPAIGNS = {
    "voc": Campaign("voc-boxes", 100, 1000, "--boxes 500", {"image_size": [448, 336]}),
    "voc-unknown": Campaign(
        "voc-boxes", 100, 1000, "--boxes 500", {"image_size": [448, 336], "prior": None}
    ),
    "aquarium": Campaign("aquarium-boxes", 60, 346, "--boxes 500", {"image_size": [480, 640]}),
    "bdd100k": Campaign(
        "bdd100k-boxes",
        50,
        500,
        "--money 40 --price-image 0.1 --price-box 0.06",
        {"image_size": [640, 352], "prior_size": [640, 352]},
    ),
}


def run(work: Path, arguments: str) -> None:
    command = [sys.executable, "-m", "aldet", *arguments.split()]
    output = subprocess.check_output(command, text=True, cwd=work)
    with (work / "commands.txt").open("a") as file:
        file.write(f"$ aldet {arguments}\n{output}\n")


def play(campaign: Campaign, data: Path, work: Path, seed: int) -> None:
    """It goes on after the rounds that `work` has already."""
    settings = preset_settings(campaign.preset, {"split": WHOLE})
    splits = make_splits(data, settings.data.classes, settings.split)
    truth = splits.labels["pool"]
    listed = sorted(splits.manifest.pool, key=lambda image: image.file)
    # All seeds share their images, and so the stored features.
    drawn = np.random.default_rng(seed).permutation(campaign.labelled + campaign.pool)
    images = ImageSet(data, [listed[index] for index in drawn])
    ids = {Path(image.file).name: image.id for image in images.images}

    def label(names: list[str], folder: str) -> None:
        some = images.only([ids[name] for name in names])
        if not (work / folder).exists():
            write_coco(work / folder, some, truth.only(some.ids))

    label(list(ids)[: campaign.labelled], "start")
    (work / "pool").mkdir(exist_ok=True)
    for image in images.images[campaign.labelled :]:
        if not (link := work / "pool" / Path(image.file).name).exists():
            link.symlink_to(data / image.file)
    (work / "params.yaml").write_text(preset_text("custom", {"model": campaign.model}))
    labels = "--labels start/labels.json"
    for number in range(1, ROUNDS + 1):
        if not (work / f"round{number}").exists():
            options = f"--pool pool {campaign.budget} --params params.yaml --seed {seed}"
            run(work, f"select {labels} {options} --out round{number}")
        with (work / f"round{number}/selected.csv").open(encoding="utf-8-sig") as file:
            label([row["image"] for row in csv.DictReader(file)], f"export{number}")
        labels += f" --labels export{number}/labels.json"
    run(work, f"status --labels export{ROUNDS}/labels.json")


def measured(status: RoundStatus) -> dict[str, Any]:
    cost, total = status.cost, status.all_pre_labels
    assert status.budget and status.accuracy and cost.expected and cost.true
    return {
        "images": status.images,
        "held_out": status.held_out,
        "boxes_before": status.labelled_boxes,
        "expected_cost": round(cost.expected, 2),
        "true_cost": round(cost.true, 2),
        "over_budget": round(cost.true / status.budget.amount - 1, 3),
        "pre_labels": total.offered,
        "precision": round(total.kept / total.offered, 3) if total.offered else None,
        "recall": round(total.kept / total.drawn, 3),
        "ap50": {key: round(value, 1) for key, value in vars(status.accuracy.ap50).items()},
    }


def pre_labels_by_class(rounds: list[RoundStatus]) -> dict[str, tuple[int, int]]:
    kept, offered = Counter[str](), Counter[str]()
    for status in rounds:
        kept.update({name: each.kept for name, each in status.pre_labels.items()})
        offered.update({name: each.offered for name, each in status.pre_labels.items()})
    return {name: (kept[name], count) for name, count in offered.most_common() if count}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=CAMPAIGNS)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    given = parser.parse_args()
    campaign, data = CAMPAIGNS[given.name], given.data.absolute()
    rounds = {}
    for seed in given.seeds:
        work = given.work.absolute() / f"seed{seed}"
        play(campaign, data, work, seed)
        rounds[seed] = api.status(work, labels=work / f"export{ROUNDS}/labels.json").rounds
    results = {
        "labelled": campaign.labelled,
        "pool": campaign.pool,
        "budget": campaign.budget,
        "kept_and_offered": pre_labels_by_class([r for each in rounds.values() for r in each]),
        "seeds": {seed: list(map(measured, each)) for seed, each in rounds.items()},
    }
    earlier = json.loads(FILE.read_text()).get("campaign", {})
    record("campaign", earlier | {given.name: results})


if __name__ == "__main__":
    main()
