import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ranger_adabelief import RangerAdaBelief
from torch.testing import assert_close

from aldet.detectors.networks import objective
from aldet.detectors.networks.augment import augment, distort_and_crop
from aldet.detectors.networks.settings import AugmentSettings, NetworkTraining
from aldet.detectors.ssd.network import Ssd
from aldet.records.errors import AldetError
from aldet.records.labels import Labels
from aldet.study.preset import preset_settings
from aldet.training import batches, state
from aldet.training.job import TrainingJob
from aldet.training.optimisers import learning_rate
from aldet.training.ranger import Ranger
from tests.detectors.making import start, target_of
from tests.making import tiny_settings


@pytest.mark.parametrize(("eps", "beta2"), [(1e-5, 0.999), (1e-16, 0.999), (1e-12, 0.99)])
def test_ranger_takes_the_reference_packages_steps(eps, beta2):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.Flatten(), torch.nn.Linear(12, 2))
    theirs = copy.deepcopy(ours)
    optimiser = Ranger(ours.parameters(), eps, beta2)
    reference = RangerAdaBelief(theirs.parameters(), lr=0.01, eps=eps, betas=(0.95, beta2))
    for number in range(1, 41):
        batch = torch.randn(4, 2, 4, 4)
        for model in (ours, theirs):
            (model(batch) - 1).square().mean().backward()
        optimiser.step(0.01, number)
        reference.step()
        reference.zero_grad()
        assert_close(list(ours.parameters()), list(theirs.parameters()), atol=1e-6, rtol=1e-5)


def test_the_papers_first_cycle_has_260_steps_and_sees_each_image_ten_times():
    recipe = preset_settings("bdd100k").train
    plan = batches.plan(512, recipe.batch, recipe.steps(512), np.random.default_rng(0))
    assert len(plan) == 260
    assert set(np.bincount(np.concatenate(plan))) == {10}


@pytest.mark.parametrize("change", ["brightness", "contrast", "noise"])
def test_each_augmentation_changes_pixels_within_range(change):
    bounds = {"brightness": 0.0, "contrast": 0.0, "noise": 0.0, "ssd": False} | {change: 0.5}
    image = torch.arange(0, 240, 5, dtype=torch.uint8).view(3, 4, 4)
    changed = augment(image, AugmentSettings(probability=1, **bounds), np.random.default_rng(0))
    assert 0 <= changed.min() <= changed.max() <= 255
    assert (changed - image).abs().max() > 1


def train(study, settings, labels=None, epoch_size=None):
    labels = labels or Labels.load(study.labels_file("pool"))
    job = TrainingJob(
        study.images("pool").only(labels.ids), labels, settings.train, epoch_size=epoch_size
    )
    objective.train_network(start(settings.model, labels.class_names), job)
    return job.history.losses


def test_the_loss_falls(finished):
    losses = train(finished, tiny_settings(train={"min_steps": 60}))
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:10])


def test_images_without_any_box_train(finished):
    empty = Labels.load(finished.labels_file("pool")).keep_boxes(np.zeros(0, int))
    assert np.isfinite(train(finished, tiny_settings(), empty)).all()


def test_a_loss_that_is_not_finite_stops_training(finished):
    with pytest.raises(AldetError, match=r"no model was saved. Lower train.lr"):
        train(finished, tiny_settings(train={"lr": 1e12}))


def test_keeping_pixels_in_memory_changes_nothing(finished, monkeypatch):
    kept = train(finished, tiny_settings())
    monkeypatch.setattr(objective, "MEMORY_LIMIT", 0)
    assert train(finished, tiny_settings()) == kept


def test_stored_features_train_as_computed_ones_do(finished, tmp_path, monkeypatch):
    frozen = {"frozen": 5, "augment": {"probability": 0.0}}
    settings = tiny_settings(model={"weights": "a file"}, train=frozen)
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path))
    cold, warm = (train(finished, settings) for _ in range(2))
    assert len(list(tmp_path.iterdir())) == 18
    monkeypatch.setattr(NetworkTraining, "fixed_features", False)
    assert cold == warm == pytest.approx(train(finished, settings), rel=1e-4)


def test_a_batchs_parts_add_up_to_its_gradient(finished, monkeypatch):
    # SSD without dropout or batch statistics draws nothing, and weighs images by their positives.
    model = {"detector": "ssd", "weights": "a file", "dropout": 0.0}
    plain = {"optimiser": "sgd", "min_steps": 3, "max_norm": None, "augment": {"probability": 0.0}}
    monkeypatch.setattr(
        Ssd, "loss", lambda s, body, *rest: s.detection_loss(s.maps(body), *rest[:3])[1].mean()
    )
    whole, parts = (tiny_settings(model=model, train=plain | {"at_once": n}) for n in (None, 3))
    assert train(finished, parts) == pytest.approx(train(finished, whole), rel=1e-5)


def test_equal_cost_buys_equal_steps(finished):
    settings = tiny_settings(train={"epochs": 2, "min_steps": 0})
    labels = Labels.load(finished.labels_file("pool"))
    sets = [labels.only(labels.ids[:count]) for count in (2, 7, 18)]
    assert [len(train(finished, settings, each, epoch_size=7)) for each in sets] == [4] * 3


def test_ssds_schedule():
    recipe = preset_settings("voc07").train
    rates = [learning_rate(recipe, step, 120_000) for step in (499, 999, 79_999, 80_000, 100_000)]
    assert rates == pytest.approx([1e-3 / 16, 1e-3, 1e-3, 1e-4, 1e-5])


def test_ssds_augmentation_moves_boxes_with_their_pixels():
    image = torch.full((3, 128, 128), 120, dtype=torch.uint8)
    image[0, 32:96, 20:68], image[1:, 32:96, 20:68] = 255, 255
    target = target_of([10, 16, 34, 48], [5])
    torch.manual_seed(0)
    for _ in range(20):
        changed, moved = distort_and_crop(image, target, (64, 64))
        grey = changed.float().mean(dim=0)
        rows, columns = torch.where(grey >= grey.max() - 8)
        bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert moved["boxes"].tolist() == [pytest.approx([float(v) for v in bright], abs=2.1)]
    assert (
        len(distort_and_crop(image, {k: v[:0] for k, v in target.items()}, (64, 64))[1]["boxes"])
        == 0
    )


def test_the_expansion_is_filled_with_the_mean_colour():
    image, corners = torch.zeros(3, 64, 64, dtype=torch.uint8), set()
    torch.manual_seed(0)
    for _ in range(10):
        changed, _ = distort_and_crop(image, target_of([8, 8, 56, 56], [1]), (64, 64))
        corners.add(tuple(changed[:, 0, 0].tolist()))
    assert {(0, 0, 0), (123, 117, 104)} <= corners


@pytest.mark.parametrize("cost", [0.01, 2.3, 30])
def test_saving_takes_at_most_a_fiftieth_of_training(tmp_path, monkeypatch, cost):
    clock = SimpleNamespace(now=0.0, saving=0.0)

    def slow_save(_):
        clock.now, clock.saving = clock.now + cost, clock.saving + cost
        return b""

    monkeypatch.setattr(state, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(state, "save", slow_save)
    saved = state.State.resume(tmp_path / "state", [torch.zeros(1)])
    for _ in range(500):  # epochs of 20 s
        clock.now += 20
        if saved.is_due(epoch_ended=True):
            saved.save()
    assert 2 * cost < clock.saving <= 0.02 * clock.now + cost
