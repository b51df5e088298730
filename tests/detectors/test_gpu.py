"""The CUDA path, on a pretended device. To add a family, give it a line in CASES."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml

from aldet.detectors import nms
from aldet.detectors.families import model_section
from aldet.detectors.model import Model, detector_for
from aldet.detectors.networks.network import Network
from aldet.detectors.nms import nms_mask
from aldet.detectors.predict import reduce_evidence
from aldet.records.errors import AldetError
from aldet.records.evidence import Need, Request
from aldet.records.files import load
from aldet.records.labels import Labels
from aldet.records.results import Run
from aldet.report.fairness import refuse_mixing
from aldet.runtime import device
from aldet.runtime.device import BATCH_PIXELS
from aldet.runtime.scratch import Scratch
from aldet.study.collect import collect
from aldet.study.preset import preset_settings
from aldet.study.pretrained import pretrained
from aldet.study.run import run_cycle
from aldet.training.job import TrainingJob
from aldet.training.state import State
from tests.detectors import test_huggingface, test_yolo
from tests.making import TINY, merged, tiny_settings
from tests.pretend_cuda import LIBRARIES, pretend_cuda

# Changes to the tiny study. The first cycle's model is trained again with them.
CASES = {
    "faster_rcnn": {"utility": "all", "model": {"loss_module": True}},
    "ssd": {
        "utility": "gmm",
        "model": {"detector": "ssd", "head": "gmm", "precision": "mixed"},
        "train": {"optimiser": "sgd", "augment": {"ssd": True}},
    },
    "timm": {"model": {"backbone": "test_vit"}, "train": {"optimiser": "adamw"}},
}
FOREIGN = ["yolos", "yolo"]  # of transformers, and of Ultralytics


@pytest.fixture(scope="module")
def settings_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    (root / "yolo.yaml").write_text(yaml.safe_dump(test_yolo.TINY))
    sections = {"yolo": model_section(str(root / "yolo.yaml")) | {"image_size": [64, 64]}}
    sections["yolos"] = model_section(str(test_huggingface.saved("yolos", root)))

    def settings(case, **train):
        train = {"train": {"epochs": 1, "min_steps": 0} | train}
        if case in CASES:
            return tiny_settings(**merged(CASES[case], train))
        return preset_settings("demo", TINY, {"utility": "gain", "model": sections[case]} | train)

    return settings


def ours(waits):
    return {name: count for name, count in waits.items() if name not in LIBRARIES}


@pytest.mark.parametrize("case", [*CASES, *FOREIGN])
@pytest.mark.filterwarnings("ignore:'pin_memory' argument")
def test_a_cycle_trains_scores_and_evaluates(copy, settings_of, case, capsys):
    study = replace(copy, settings=settings_of(case))
    with pretend_cuda() as waits:
        pretrained(study)
        for cycle in (0, 1):
            run_cycle(study, cycle)
        model = Model.open(study.model_file(1))
        request = Request(model.detector.gives, passes=2 * (case in CASES), for_ap=True)
        (_, found) = model.evidence(first(2, study), request)
    assert waits and len(found.samples[0].boxes)
    used = "cuda in bfloat16" if case in ("ssd", "yolo") else "cuda in float32"
    assert f"Training on {used}" in capsys.readouterr().out
    assert collect(study).device == used


def first(count, study):
    images = study.images("pool")
    return images.only(images.ids[:count])


@pytest.mark.parametrize("case", [*CASES, *FOREIGN])
@pytest.mark.filterwarnings("ignore:'pin_memory' argument")
def test_a_training_steps_waits_do_not_grow_with_the_batch(
    finished, settings_of, tmp_path, case, monkeypatch
):
    """Those that another library's loss makes are not ours to remove."""
    monkeypatch.setattr(State, "is_due", lambda *_: False)  # saving goes by the clock
    labels = Labels.load(finished.labels_file("pool"))

    def waits_of(steps, batch):
        settings, images = settings_of(case, batch=batch, epochs=steps), first(batch, finished)
        job = TrainingJob(images, labels.only(images.ids), settings.train)
        start = detector_for(settings.model).pretrained(tmp_path)
        with pretend_cuda() as waits:
            Model.train(settings.model, start, job)
        return waits

    with pretend_cuda():
        device.best_device()  # it is tried once
    small, large = (waits_of(2, batch) - waits_of(1, batch) for batch in (2, 8))
    assert ours(small) == ours(large)
    assert 0 < sum(ours(small).values()) <= 12, small


@pytest.mark.parametrize("case", [*CASES, *FOREIGN])
def test_the_waits_in_scoring_do_not_grow_with_the_batch(finished, settings_of, tmp_path, case):
    """Another library's detector has a pass for each image, and one wait for each pass."""
    settings, counts = settings_of(case), []
    images, labels = first(0, finished), Labels.load(finished.labels_file("pool")).only([])
    start = detector_for(settings.model).pretrained(tmp_path)
    model = Model.train(settings.model, start, TrainingJob(images, labels, settings.train))
    request = Request(model.detector.gives & ~Need.VIEWS, passes=2 * (case in CASES))
    with pretend_cuda() as waits:
        predictor = model.detector.load(model.checkpoint)
        for count in (1, 2, 8):  # the first also copies the anchors
            waits.clear()
            list(predictor.evidence(first(count, finished), request))
            counts.append(sum(ours(waits).values()))
    assert counts[1:] == ([2, 8] if case in FOREIGN else [counts[1]] * 2) and counts[1]


def thread_and_best_score(evidence):
    return [np.array(threading.get_ident()), evidence.samples[0].scores[:1]]


def test_evidence_is_reduced_in_order_on_another_thread_while_a_gpu_goes_on(finished, monkeypatch):
    monkeypatch.setitem(BATCH_PIXELS, "cuda", 3 * 128 * 72)
    model, images = Model.open(finished.model_file(1)), first(8, finished)
    asked = model, images, Request(Need.DETECTIONS), thread_and_best_score, Scratch()
    threads, scores = zip(*reduce_evidence(*asked)[0], strict=True)
    with pretend_cuda():
        others, again = zip(*reduce_evidence(*asked)[0], strict=True)
    assert set(map(int, threads)) == {threading.get_ident()} - set(map(int, others))
    np.testing.assert_allclose(again, scores, 1e-4)


def test_the_pretended_device_refuses_and_counts_as_cuda_does():
    with pretend_cuda() as waits:
        there = torch.ones(2, device="cuda")
        for fault in (there.numpy, lambda: there + torch.ones(2), there.pin_memory):
            with pytest.raises((RuntimeError, TypeError)):
                fault()
        assert (there * 2)[there > 0].cpu().tolist() == [2, 2]
    assert waits == {"__getitem__": 1, "copy": 1}


def test_suppression_in_float32_keeps_the_same_boxes():
    torch.manual_seed(0)
    corners, groups = 1200 + 40 * torch.rand(6000, 2), torch.arange(6000) // 10
    boxes, scores = torch.cat([corners, corners + 30], dim=1), torch.rand(6000)
    with pretend_cuda():
        kept = nms_mask(boxes.cuda(), scores.cuda(), groups.cuda(), 0.5).cpu()
    assert (kept != nms_mask(boxes, scores, groups, 0.5)).sum() <= 2 < (~kept).sum()


def test_suppression_waits_once_for_each_full_call(monkeypatch):
    monkeypatch.setitem(nms.BOXES_A_CALL, "cuda", 100)
    with pretend_cuda() as waits:
        boxes = torch.ones(450, 4, device="cuda")
        nms_mask(boxes, boxes[:, 0], torch.arange(450, device="cuda") // 10, 0.5)
    assert waits == {"bincount": 1, "tolist": 1, "nms": 5}


def memory_for(images, monkeypatch):
    run = Network.body_features

    def limited(network, batch):
        if len(batch) > images:
            raise torch.OutOfMemoryError
        return run(network, batch)

    monkeypatch.setattr(Network, "body_features", limited)


def test_scoring_lowers_its_batch_until_it_fits(finished, monkeypatch):
    monkeypatch.setitem(BATCH_PIXELS, "cpu", 8 * 128 * 72)
    model, images = Model.open(finished.model_file(1)), finished.images("test")
    expected = [each.scores[0] for each in model.detect(images)]
    memory_for(2, monkeypatch)
    np.testing.assert_allclose([each.scores[0] for each in model.detect(images)], expected, 1e-4)
    memory_for(0, monkeypatch)
    with pytest.raises(AldetError, match=r"out of memory. Lower model.image_size"):
        list(model.detect(images))


def test_training_names_the_setting_that_saves_memory(copy, monkeypatch):
    memory_for(2, monkeypatch)
    with pytest.raises(AldetError, match=r"out of memory. Set train.at_once to 2"):
        run_cycle(replace(copy, settings=tiny_settings(train={"lr": 0.001})), 1)


@pytest.mark.parametrize(
    ("case", "forward", "setting"),
    [
        ("yolos", "transformers.YolosForObjectDetection.forward", "Set train.at_once to 1"),
        ("yolo", "ultralytics.nn.tasks.DetectionModel.loss", "Lower train.batch"),
    ],
)
def test_another_librarys_training_names_it_too(
    copy, settings_of, monkeypatch, case, forward, setting
):
    def fail(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    pretrained(study := replace(copy, settings=settings_of(case)))
    monkeypatch.setattr(forward, fail)
    with pytest.raises(AldetError, match=f"out of memory. {setting}"):
        run_cycle(study, 0)


def test_a_gpu_that_pytorch_does_not_see_is_an_error_unless_it_is_hidden(tmp_path, monkeypatch):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(device, "DEVICE_FILES", tmp_path)
    monkeypatch.setattr(device, "_has_gpu", device._has_gpu.__wrapped__)
    assert device.best_device().type == "cpu"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.raises(AldetError, match=r"cannot be used.*driver.*CUDA_VISIBLE_DEVICES"):
        device.best_device()


def test_a_gpu_without_kernels_is_an_error(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(device, "_start_gpu", device._start_gpu.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(AldetError, match=r"cannot be used .no kernel image"):
        device.best_device()


def test_runs_of_different_devices_are_not_compared(finished):
    run = load(finished.root / "metrics/run.json", Run)
    refuse_mixing({"a": run, "of an older version": replace(run, device="")}, [])
    with pytest.raises(AldetError, match="device is cpu in float32 in a, and cuda in bfloat16"):
        refuse_mixing({"a": run, "b": replace(run, device="cuda in bfloat16")}, [])
