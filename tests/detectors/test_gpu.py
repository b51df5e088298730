"""The CUDA path, on a pretended device. To add a family, give it a line in CASES."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aldet.detectors.model import Model, detector_for
from aldet.detectors.networks import inputs
from aldet.detectors.networks.network import Network
from aldet.detectors.nms import nms_mask
from aldet.records.errors import AldetError
from aldet.records.evidence import Need, Request
from aldet.records.files import load
from aldet.records.labels import Labels
from aldet.records.results import Run
from aldet.report.fairness import refuse_mixing
from aldet.runtime import device
from aldet.study.collect import collect
from aldet.study.pretrained import pretrained
from aldet.study.run import run_cycle
from aldet.training.job import TrainingJob
from aldet.training.state import State
from tests.making import merged, tiny_settings
from tests.pretend_cuda import pretend_cuda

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


def settings_of(case, **train):
    return tiny_settings(**merged(CASES[case], {"train": {"min_steps": 0} | train}))


@pytest.mark.parametrize("case", CASES)
def test_a_cycle_trains_scores_and_evaluates(copy, case, capsys):
    study = replace(copy, settings=settings_of(case))
    with pretend_cuda() as waits:
        pretrained(study)
        for cycle in (0, 1):
            run_cycle(study, cycle)
        model = Model.open(study.model_file(1))
        (_, found) = model.evidence(two_images(study), Request(model.detector.gives, passes=2))
    assert waits["nms"] and len(found.samples[0].boxes)
    used = "cuda in bfloat16" if study.settings.model.precision == "mixed" else "cuda in float32"
    assert f"Training on {used}" in capsys.readouterr().out
    assert collect(study).device == used


def two_images(study):
    images = study.images("val")
    return images.only(images.ids[:2])


@pytest.mark.parametrize("case", CASES)
def test_a_training_steps_waits_do_not_grow_with_the_batch(finished, tmp_path, case, monkeypatch):
    monkeypatch.setattr(State, "is_due", lambda *_: False)  # saving goes by the clock
    labels = Labels.load(finished.labels_file("pool"))

    def waits_of(steps, batch):
        settings, some = settings_of(case, batch=batch), labels.only(labels.ids[: steps * batch])
        job = TrainingJob(finished.images("pool").only(some.ids), some, settings.train)
        start = detector_for(settings.model).pretrained(tmp_path)
        with pretend_cuda() as waits:
            Model.train(settings.model, start, job)
        return waits

    waits_of(1, 2)  # the device is tried once
    small, large = (waits_of(2, batch) - waits_of(1, batch) for batch in (2, 8))
    assert small == large
    assert 0 < small.total() <= 12, small


def test_faster_rcnns_waits_in_scoring_do_not_grow_with_the_batch(finished):
    counts, pool = [], finished.images("pool")
    with pretend_cuda() as waits:
        model = Model.open(finished.model_file(1))
        predictor = model.detector.load(model.checkpoint)
        for count in (1, 2, 8):  # the first also copies the anchors
            waits.clear()
            list(predictor.evidence(pool.only(pool.ids[:count]), Request(Need.DETECTIONS, 3)))
            counts.append(waits.total())
    assert counts[1] == counts[2] > 0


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


def memory_for(images, monkeypatch):
    run = Network.body_features

    def limited(network, batch):
        if len(batch) > images:
            raise torch.OutOfMemoryError
        return run(network, batch)

    monkeypatch.setattr(Network, "body_features", limited)


def test_scoring_lowers_its_batch_until_it_fits(finished, monkeypatch):
    monkeypatch.setitem(inputs.BATCH_PIXELS, "cpu", 8 * 128 * 72)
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
