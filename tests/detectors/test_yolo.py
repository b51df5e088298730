"""A tiny YOLO with random weights, from a .yaml and from a .pt."""

import os
import shutil
import socket
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from aldet.detectors.model import Model
from aldet.detectors.yolo import family, library
from aldet.detectors.yolo.network import restore
from aldet.records.boxes import iou
from aldet.records.errors import AldetError
from aldet.runtime.scratch import Scratch
from tests.detectors.foreign import (
    BOXES,
    check_evidence,
    detector_named,
    fitted,
    images_in,
    same_weights,
)

TINY = {
    "nc": 20,  # more than the channels, which widens the class branch
    "backbone": [[-1, 1, "Conv", [8, 3, 2]] for _ in range(5)],  # repeats would be YAML aliases
    "head": [[[2, 3, 4], 1, "Detect", ["nc"]]],
}
NAMES = ["dog", "person", "car", *(f"class {n}" for n in range(17))]


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    tried = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: tried.append(address) or [])
    yield
    assert not tried


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return images_in(tmp_path_factory.mktemp("images"))


def saved(path, **changes):
    """As Ultralytics' trainer saves a model."""
    torch.manual_seed(0)
    network = library.DetectionModel(TINY | changes, verbose=False)
    network.names = dict(enumerate(NAMES))
    for name, parameter in network.named_parameters():
        if "cv3" in name:  # scores that differ, and are high enough to count
            torch.nn.init.normal_(parameter, std=0.7)
    for _ in range(100):  # norms' statistics that keep the signal alive
        network(torch.rand(2, 3, 32, 32))
    torch.save({"model": network.half(), "train_args": {"imgsz": 96, "task": "detect"}}, path)
    return path


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("weights") / "Ann's best.pt")


def test_a_file_as_it_is_finds_what_ultralytics_finds(file, images, tmp_path, monkeypatch):
    from ultralytics import YOLO

    # It sets its own number of threads, which would change the rounding in later tests.
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    detector = detector_named(file)
    model = Model(detector, detector.pretrained(Path()))
    found = next(model.detect(images))
    image = Image.open(images.root / images.images[0].file)
    theirs = (
        YOLO(shutil.copy(file, tmp_path / "a.pt"))
        .predict(image, conf=0.001, iou=0.7, imgsz=96, device="cpu")[0]
        .boxes.data.numpy()
    )
    assert model.classes == NAMES and len(theirs) > 10
    ours = np.column_stack([found.boxes, found.scores, found.classes])
    assert ours[:10] == pytest.approx(theirs[:10], abs=1e-3)


@pytest.mark.parametrize("end2end", [False, True])
def test_known_classes_keep_their_weights(end2end, images, tmp_path):
    detector = detector_named(saved(tmp_path / "own.pt", end2end=end2end))
    start = detector.pretrained(Path())
    model, losses = fitted(detector, start, images, ("car", "cone", "pedestrian"), {"epochs": 0})
    assert not losses and model.checkpoint.config["row_classes"] == [2, 0, 1]
    pixels = torch.rand(1, 3, 64, 64)
    old, new = (restore(each).eval()(pixels)[0][0] for each in (start, model.checkpoint))
    assert torch.allclose(new[:6], old[[0, 1, 2, 3, 5, 6]], atol=1e-5) and new[6].max() < 0.01
    tuned, _ = fitted(detector, start, images, ("car", "cone"), {"epochs": 1, "frozen": 2})
    rows, first = "model.5.cv3.0.2.weight", "model.0.conv.weight"
    assert 0 < np.abs(tuned.checkpoint.weights[rows][0] - start.weights[rows][2]).max() < 0.01
    assert tuned.checkpoint.weights[first] == pytest.approx(start.weights[first])
    check_evidence(tuned, images, tmp_path)


def test_training_repeats_and_leaves_nothing(images, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ULTRALYTICS_API_KEY", "made-up")
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY))
    detector = detector_named("tiny.yaml", image_size=[64, 64])
    start, scratch = detector.pretrained(Path()), Scratch(Path("scratch"))
    before = set(images.root.iterdir()), torch.get_num_threads()
    train = {"epochs": 2, "batch": 4, "lr": 0.01, "mosaic": 0.0}
    (a, losses), (b, _), (c, _) = (
        fitted(detector, start, images, ("a", "b"), train, seed=seed, epoch_size=8, scratch=scratch)
        for seed in (0, 0, 1)
    )
    assert same_weights(a.checkpoint, b.checkpoint) and not same_weights(a.checkpoint, c.checkpoint)
    assert len(losses) == 4
    assert (set(images.root.iterdir()), torch.get_num_threads()) == before
    assert [each.name for each in tmp_path.rglob("*") if each.is_file()] == ["tiny.yaml"]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["scratch", "tiny.yaml"]
    assert all(line.startswith("Training on ") for line in capfd.readouterr().out.splitlines())


def test_a_random_yolo_learns_to_find_the_boxes(images, tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    detector = detector_named(tmp_path / "tiny.yaml", image_size=[64, 64])
    train = {"epochs": 0, "min_steps": 100, "lr": 0.02, "mosaic": 0.0}
    model, losses = fitted(detector, detector.pretrained(Path()), images, ("a",), train)
    best = np.array([found.boxes[0] for found in islice(model.detect(images), 3)])
    assert len(losses) == 100 and iou(best, np.array(BOXES)).mean() > 0.4


def test_ultralytics_has_settings_of_its_own_with_everything_off():
    assert library.SETTINGS.file.is_relative_to(library.SWITCHES["YOLO_CONFIG_DIR"])
    assert library.SETTINGS["sync"] is False and library.SETTINGS["dvc"] is False
    assert "YOLO_OFFLINE" not in os.environ and Image.open.__module__ == "PIL.Image"


def test_an_official_name_is_downloaded_or_refused(file, monkeypatch):
    def copy(path):
        return path if Path(path).exists() else shutil.copy(file, path)

    def fail(path):
        raise ConnectionError

    detector = detector_named("yolo11n.pt")
    monkeypatch.setattr(library.downloads, "attempt_download_asset", copy)
    assert detector.pretrained(Path()).classes == NAMES
    monkeypatch.setattr(library.downloads, "attempt_download_asset", fail)
    with pytest.raises(AldetError, match=r"could not be downloaded.*model\.weights"):
        detector.pretrained(Path())
    with pytest.raises(AldetError, match="publishes no yolo99n"):
        detector_named("yolo99n.pt").pretrained(Path())


def test_what_is_no_detector_is_refused(tmp_path):
    (tmp_path / "cut.pt").write_bytes(b"PK")
    (tmp_path / "data.yaml").write_text("names: [a]")
    (tmp_path / "masks.yaml").write_text(
        yaml.safe_dump(TINY | {"head": [[[2, 3, 4], 1, "Segment", ["nc", 8, 8]]]})
    )
    torch.save({"weight": torch.zeros(1)}, tmp_path / "state.pt")
    for path in tmp_path.iterdir():
        with pytest.raises(AldetError, match="is not a YOLO detector"):
            detector_named(path).pretrained(Path())


def test_the_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setattr(family, "find_spec", lambda name: None)
    with pytest.raises(AldetError, match="pip install ultralytics"):
        detector_named(file).pretrained(Path())
