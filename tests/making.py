"""Small studies, labels and runs for the tests."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from ruamel.yaml import YAML

from aldet.commands.experiments import stage_environment
from aldet.commands.init import lay_out
from aldet.datasets.classes import ClassMap
from aldet.datasets.raw import Notes, RawFrame
from aldet.datasets.table import tabulate
from aldet.records.evidence import Detections
from aldet.records.predictions import Predictions
from aldet.study.preset import preset_settings, preset_text

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not here")

TINY = {
    "cycles": 1,
    "acquire": {"first": 6, "batch": 4},
    "generate": {"train": 24, "val": 4},
    "split": {"test": 6},
    "model": {"image_size": [128, 72], "channels": 16, "hidden": 32, "proposals": 20},
    "train": {"epochs": 1, "min_steps": 12},
    "score": {"samples": 3},
}
PAPER_SHAPE = {
    "backbone": "resnet18",
    "image_size": [256, 144],
    "strides": [4, 8, 16, 32],
    "anchors": [[32], [64], [128], [256], [512]],
    "roi_size": 7,
    "dropout": 0.5,
}


def merged(base, changes):
    nested = {k: merged(base[k], v) for k, v in changes.items() if isinstance(base.get(k), dict)}
    return base | changes | nested


def tiny_settings(**changes):
    return preset_settings("demo", merged(TINY, changes))


def checkout(folder, **changes):
    """A committed study, as `aldet init` lays it out, with a tiny params.yaml."""
    lay_out(folder)
    (folder / "params.yaml").write_text(preset_text("demo", merged(TINY, changes)))
    shell(folder, "git", "init", "--quiet", "--initial-branch", "main")
    commit(folder)
    return folder


def snippets(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)


def follow_the_guides(folder):
    """Write the guides' strategies and detector into plugins.py."""
    code = [*snippets("new-utility.md"), *snippets("new-detector.md")]
    (folder / "plugins.py").write_text("\n\n".join(code))
    return folder / "plugins.py"


def quick_study(folder, **changes):
    """Like `checkout`, with the guide's detector. No stage then has to import torch."""
    lay_out(folder)
    follow_the_guides(folder)
    params = tiny_settings(**{"utility": "margin"} | changes).model_dump()
    params |= {"model": {"detector": "sliding_window", "weights": "none"}}
    YAML().dump(params | {"train": {"processes": 1}}, folder / "params.yaml")
    shell(folder, "git", "init", "--quiet", "--initial-branch", "main")
    commit(folder)
    return folder


def commit(folder):
    shell(folder, "git", "add", "--all")
    shell(folder, "git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-qm", "t")


def environment():
    return stage_environment() | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.fspath(ROOT)}


def shell(folder, *command, fails=False):
    """Run a command as a user would, and return all that it printed."""
    if command[0] in ("dvc", "aldet"):
        command = (sys.executable, "-m", *command)
    done = subprocess.run(
        [os.fspath(word) for word in command],
        cwd=folder,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout


def picture(path, size=(64, 36), seed=0, **options):
    """Blotches, unlike those of any other seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    blotches = np.random.default_rng(seed).integers(0, 255, (9, 16, 3), np.uint8)
    Image.fromarray(blotches).resize(size).save(path, **options)
    return path


def labels_of(*images, names=("a", "b"), attributes=None):
    """Each image is a list of RawBox."""
    attributes = attributes or [{}] * len(images)
    frames = [RawFrame(f"i{i}", Path(), boxes, attributes[i]) for i, boxes in enumerate(images)]
    return tabulate(
        frames, ClassMap(list(names), {name: name for name in names}), Notes(), clip=False
    )


def predictions_of(labels, *rows):
    """Each row is (image, class, score, x1, y1, x2, y2)."""
    table = np.array(rows, float).reshape(-1, 7)
    image, classes = table[:, :2].T.astype(int)
    return Predictions(labels.ids, image, table[:, 3:], classes, table[:, 2])


def detections_of(*rows, classes=2):
    """Each row is a class and a score."""
    kinds, scores = np.array(rows).reshape(-1, 2).T
    p = np.zeros((len(rows), 1 + classes))
    p[:, 0], p[np.arange(len(rows)), kinds.astype(int) + 1] = 1 - scores, scores
    return Detections.of_distributions(
        np.tile([0.0, 0, 10, 10], (len(rows), 1)), kinds.astype(int), p
    )
