"""The default detector, on a tiny random DINOv2 and a tiny random prior."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

from aldet import api
from aldet.datasets.raw import RawBox
from aldet.detectors.fewshot import prior, trunk
from aldet.detectors.fewshot.family import FewShot
from aldet.detectors.fewshot.fusion import fuse
from aldet.detectors.fewshot.head import Head
from aldet.detectors.fewshot.losses import Truth, dense_loss
from aldet.detectors.fewshot.pseudo_labels import with_pseudo_labels
from aldet.detectors.model import Model
from aldet.detectors.networks import timm_backbone
from aldet.detectors.sizing import DataProfile
from aldet.records.boxes import iou
from aldet.records.errors import AldetError
from aldet.records.evidence import Detections, Need, Request
from aldet.records.images import Image, ImageSet
from aldet.runtime.device import autocast
from aldet.runtime.scratch import Scratch
from aldet.study.preset import preset_text
from aldet.training import state
from aldet.training.job import TrainingJob
from aldet.training.muon import Muon, orthogonalised
from tests.detectors.foreign import BOXES, detector_named, fitted, images_in, same_weights
from tests.detectors.test_huggingface import tiny
from tests.making import labels_of
from tests.pretend_cuda import pretend_cuda

SHORT = {"epochs": 1, "min_steps": 4, "warmup": 0}
ENOUGH = {"min_steps": 80, "warmup": 5}


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    """A model section. The prior knows dog, person and car."""
    root = tmp_path_factory.mktemp("hub")
    torch.manual_seed(0)
    config = hf.Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=2)
    hf.Dinov2Model(config).save_pretrained(root / "dinov2")
    config, processor = tiny("rt_detr")
    hf.AutoModelForObjectDetection.from_config(config).save_pretrained(root / "prior")
    processor.save_pretrained(root / "prior")
    stem = trunk._stem().state_dict()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timm_backbone, "hub_file", lambda name: {})
        patch.setattr(timm_backbone, "timm_weights", lambda name, source: stem)
        folders = {"backbone": str(root / "dinov2"), "prior": str(root / "prior")}
        yield folders | {"image_size": [96, 64], "prior_size": [64, 64], "channels": 16}


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return images_in(tmp_path_factory.mktemp("images"))


def trained(section, images, names, train=SHORT, **job):
    detector = detector_named("fewshot", **section)
    return fitted(detector, detector.pretrained(Path()), images, names, train, **job)[0]


@pytest.fixture(scope="module")
def model(section, images):
    return trained(section, images, ["block"], ENOUGH)


def test_it_learns_a_new_class_and_is_stored_without_its_frozen_parts(model, images, tmp_path):
    model.checkpoint.save(tmp_path / "model.safetensors")
    *found, empty = Model.open(tmp_path / "model.safetensors").detect(images)
    assert all(
        iou(each.boxes[0], np.array(box)) > 0.6 for each, box in zip(found, BOXES, strict=True)
    )
    assert empty.scores.max(initial=0) < min(each.scores[0] for each in found)
    assert {name.split(".")[0] for name in model.checkpoint.weights} == {"stem", "head"}
    assert model.checkpoint.config["trust"] == [0]


def test_skipping_faint_proposals_changes_no_detection(model, images):
    pruned = [each.samples[0] for each in model.evidence(images, Request(Need.DETECTIONS))]
    assert any(len(found.scores) for found in pruned)
    for found, whole in zip(pruned, model.detect(images), strict=True):
        assert found.scores == pytest.approx(whole.scores[whole.scores >= 0.05], abs=1e-5)


def test_pseudo_labels_are_each_classes_best_and_leave_the_rest_unknown(images):
    labels = labels_of([RawBox("a", BOXES[0])] * 2)  # so a class gets two at most
    job = TrainingJob(images.only(["i0"]), labels, FewShot.Train())
    pool = ImageSet(Path("elsewhere"), images.images[1:])
    boxes = np.array([[0, 0, 9, 9], [20, 20, 30, 30], [20, 20, 30, 31]], "f4")
    found = [
        Detections(boxes, np.array([0, 0, 1]), np.array([0.9, 0.8, 0.6])),
        Detections(boxes[:1], np.array([0]), np.array([0.7])),
        Detections(boxes[:2], np.array([1, 1]), np.array([0.4, 0.3])),
    ]
    mixed = with_pseudo_labels(job, pool, found)
    assert (mixed.images.ids, mixed.epoch_size) == (["i0", "i0", "i1", "i3"], 1)
    assert (mixed.images.root / mixed.images.images[0].file).is_file()
    assert [classes.tolist() for _, classes in mixed.labels.all_targets()] == [[0, 0]] * 3 + [[1]]
    assert [len(mixed.labels.ignored(index)) for index in range(4)] == [0, 0, 1, 1]


def test_pseudo_labels_teach_the_head_and_leave_the_priors_trust(section, images):
    plain, taught = (
        trained(section, images, ["dog"], unlabelled=pool) for pool in (images.only([]), images)
    )
    assert not same_weights(plain.checkpoint, taught.checkpoint)
    assert plain.checkpoint.config == taught.checkpoint.config


def test_a_job_takes_as_many_unlabelled_images_as_are_asked_for(images):
    def taken(count):
        job = TrainingJob(images.only([]), labels_of(), FewShot.Train(pseudo_labels=count))
        return job.offering(images).unlabelled.ids

    assert (taken(0), len(taken(2)), taken(9)) == ([], 2, images.ids)


def test_it_gives_all_that_it_claims(section, images):
    model, one = trained(section, images, ["people", "block"]), images.only(["i1"])
    request = Request(FewShot.gives, passes=3, seed=1, for_ap=True)
    (evidence,), (_, again, *_) = model.evidence(one, request), model.evidence(images, request)
    first, second, _ = evidence.samples
    assert np.array_equal(first.scores, again.samples[0].scores)  # whatever the other images
    assert not np.array_equal(first.scores, second.scores)
    for found in (first, evidence.consensus):
        assert (found.boxes >= 0).all() and (found.boxes <= [64, 96, 64, 96]).all()
        assert (np.diff(found.scores) <= 0).all() and len(found.support) == len(found.boxes)
        np.testing.assert_allclose(found.probabilities.sum(axis=1), 1, atol=1e-5)
        own = found.probabilities[np.arange(len(found.scores)), found.classes + 1]
        np.testing.assert_allclose(own, found.scores)
    assert [level.shape for level in evidence.objectness] == [(3, 1, 12, 8), (3, 1, 6, 4)]
    assert evidence.embedding.shape == (16,) and len(evidence.features) == len(first.boxes)


def test_the_prior_helps_by_synonym_and_by_the_users_mapping(section, images):
    mapped = section | {"class_map": {"dog": "wolf"}}
    model = trained(mapped, images, ["Pedestrians", "block", "wolf", "car"])
    person, block, wolf, car = model.checkpoint.config["trust"]
    assert block == 0 and 0 < person < 1 and 0 < wolf < 1
    assert car == 1  # no car is labelled, so the head knows nothing of them


def test_a_prior_is_trusted_as_far_as_it_is_right(section, monkeypatch):
    detector, box = detector_named("fewshot", **section), (0, 0, 10, 10)
    judge = prior.Prior(detector.settings, detector.pretrained(Path()), ["dog", "car"])
    labels = labels_of(*[[RawBox("dog", box), RawBox("car", box)]] * 60, names=("dog", "car"))
    images = ImageSet(Path(), [Image(name, name, 20, 20, name) for name in labels.ids])
    only_dogs = Detections(np.array([box], float), np.array([0]), np.array([0.9]))
    monkeypatch.setattr(judge, "detect", lambda root, image: only_dogs)
    assert judge.trust(images, labels) == pytest.approx([0.577, 0], abs=1e-3)


def test_fusion_adds_the_votes_for_one_object():
    boxes = np.array([[0, 0, 10, 10], [50, 0, 60, 10]], "f4")
    own = Detections.of_distributions(
        boxes, np.array([0, 1]), np.array([[0.1, 0.8, 0.1], [0.4, 0, 0.6]], "f4")
    )
    theirs = np.array([[0, 0, 10, 12], [20, 20, 30, 30], [50, 0, 60, 10]], "f4")
    given = Detections(theirs, np.array([0, 0, 1]), np.array([1, 0.5, 0.5], "f4"))
    fused = fuse(own, given, trust=np.array([0.5, 0], "f4"))
    assert fused.scores == pytest.approx([0.4 + 0.5, 0.6, 0.5 * 0.5**3])
    assert fused.boxes[0] == pytest.approx([0, 0, 10, 10 + 2 * 0.5 / 0.9])
    assert fused.probabilities[0] == pytest.approx([0.05, 0.9, 0.05], abs=1e-6)


def test_an_ignore_region_is_not_background():
    torch.manual_seed(0)
    dense = Head(16, 1, 16).propose(torch.randn(12, 12, 16), torch.randn(24, 24, 128))
    none, left = torch.zeros(0, 4), torch.tensor([[-99.0, -99, 96, 299]])
    truth = Truth(none, torch.zeros(0).long(), left)
    (gradient,) = torch.autograd.grad(dense_loss(dense, truth), dense.logits)
    x = dense.centres[:, 0]
    assert (gradient[x < 80] == 0).all() and (gradient[x > 112] > 0).all()


def test_a_later_round_runs_no_frozen_network(section, images, monkeypatch):
    first = trained(section, images, ["dog"])
    expected = [each.scores for each in first.detect(images)]
    monkeypatch.setattr(trunk.Trunk, "_networks", None)
    monkeypatch.setattr(prior.Prior, "_predictor", None)
    again = trained(section, images, ["dog"])
    assert all(
        map(np.array_equal, expected, (each.scores for each in again.detect(images)), strict=True)
    )


@pytest.mark.parametrize("kind", ["Dinov2", "Dinov2WithRegisters"])
def test_the_fast_layers_give_what_the_stock_ones_do(kind, tmp_path):
    torch.manual_seed(0)
    config = getattr(hf, f"{kind}Config")(
        hidden_size=32, num_hidden_layers=4, num_attention_heads=2
    )
    model = hf.AutoModel.from_config(config)
    for parameter in model.encoder.parameters():  # so that no norm, scale or bias is neutral
        parameter.data += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)
    pixels = torch.randn(1, 3, 56, 84)
    with torch.no_grad():
        stock = torch.cat(model.eval()(pixels, output_hidden_states=True).hidden_states[2:])
        for dtype, int8, error in [("float32", 0, 0), ("float32", 1, 0.04), ("bfloat16", 0, 0.02)]:
            with autocast(getattr(torch, dtype)):
                ours = torch.cat(trunk._layers(str(tmp_path), getattr(torch, dtype), int8)(pixels))
            assert error / 100 <= (ours - stock).norm() / stock.norm() <= error
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_int8_is_used_only_if_asked_for_and_on_a_cpu(section, images):
    assert "int8" not in detector_named("fewshot").device()
    model = trained(section | {"precision": "int8"}, images, ["dog"])
    assert model.detector.device().endswith(" and int8") and list(model.detect(images))
    with pretend_cuda():
        assert "int8" not in model.detector.device()


@pytest.mark.filterwarnings("error:There is a performance drop")
@pytest.mark.parametrize("passes", [0, 2])
def test_images_give_the_same_evidence_in_a_batch_as_alone(section, images, passes):
    model = trained(section, images, ["dog", "block"], ENOUGH)
    predictor, request = model.detector.load(model.checkpoint), Request(FewShot.gives, passes)
    alone = list(predictor.evidence(images, request))
    predictor.at_once = 8  # as on a GPU. The images have three shapes.
    for ours, theirs in zip(predictor.evidence(images, request), alone, strict=True):
        assert ours.features == pytest.approx(theirs.features, abs=1e-3)
        assert ours.objectness[0] == pytest.approx(theirs.objectness[0], abs=1e-4)
        found = [(*each.samples, each.consensus) for each in (ours, theirs)]
        for a, b in zip(*found, strict=True):
            assert a.boxes == pytest.approx(b.boxes, abs=1e-2)
            assert a.probabilities == pytest.approx(b.probabilities, abs=1e-4)
    assert len(alone[0].features)


def test_training_needs_no_store(section, images, monkeypatch, tmp_path):
    stored = trained(section, images, ["block"])
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path))
    monkeypatch.setenv("ALDET_FEATURES_GB", "0")
    assert same_weights(trained(section, images, ["block"]).checkpoint, stored.checkpoint)


def test_an_interrupted_training_ends_the_same(section, images, monkeypatch, tmp_path, capsys):
    whole, save = trained(section, images, ["block"]), state.State.save

    def save_and_stop(self):
        save(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(state.State, "is_due", lambda *_: True)
        patch.setattr(state.State, "save", save_and_stop)
        trained(section, images, ["block"], scratch=Scratch(tmp_path))
    resumed = trained(section, images, ["block"], scratch=Scratch(tmp_path))
    assert "Resuming after step 2" in capsys.readouterr().out
    assert same_weights(resumed.checkpoint, whole.checkpoint)


def test_other_frozen_weights_are_refused(section, images):
    model = trained(section, images, ["block"])
    config = model.checkpoint.config | {"trunk": model.checkpoint.config["trunk"] | {"digest": "0"}}
    with pytest.raises(AldetError, match="not those that this model was built on"):
        next(replace(model, checkpoint=replace(model.checkpoint, config=config)).detect(images))


def test_a_stored_model_cannot_name_a_pickle(section, tmp_path):
    (tmp_path / "yolo.pt").touch()
    with pytest.raises(AldetError, match=r"model\.prior is"):
        detector_named("fewshot", **section | {"prior": str(tmp_path / "yolo.pt")}).pretrained(
            tmp_path
        )


def test_a_training_steps_waits_do_not_grow_with_the_batch(section, images, monkeypatch):
    monkeypatch.setattr(state.State, "is_due", lambda *_: False)  # saving goes by the clock

    def waits_of(steps, batch):
        some = ImageSet(images.root, images.images[:batch])
        labels = labels_of(*[[RawBox("block", BOXES[0])]] * batch, names=["block"])
        detector = detector_named("fewshot", **section | {"prior": None})
        with pretend_cuda() as waits:
            job = TrainingJob(some, labels, FewShot.Train(epochs=steps, min_steps=0, batch=batch))
            model = Model.train(detector.settings, detector.pretrained(Path()), job)
            list(model.evidence(images.only(["i0"]), Request(FewShot.gives, for_ap=True)))
        trunk._transformer.cache_clear()  # it is on the pretended device
        trunk._layers.cache_clear()
        return waits

    waits_of(1, 4)  # this one also fills the store
    small, large = (waits_of(2, batch) - waits_of(1, batch) for batch in (2, 4))
    assert small == large and small.total() <= 2


@pytest.mark.parametrize(
    ("side", "expected"), [(200, [448, 336]), (20, [640, 480]), (9, [1152, 864])]
)
def test_small_objects_get_larger_images(side, expected):
    data = DataProfile(np.array([[1280.0, 960]]), np.array([side]), np.array([0]), 100, gpu=False)
    assert FewShot.recipe(data)["model"]["image_size"] == expected


def test_it_says_how_long_it_will_take_and_chooses_a_first_batch(section, images, tmp_path, capsys):
    (tmp_path / "params.yaml").write_text(preset_text("custom", {"model": section}))
    batch = api.select(images.root, tmp_path / "round", images=2, params=tmp_path / "params.yaml")
    assert batch.method == "diversity" and len(batch.picks) == 2
    assert "the embeddings of 4 images will take a minute or so." in capsys.readouterr().out


def test_the_estimate_grows_with_the_steps(section, images):
    detector, labels = (
        detector_named("fewshot", **section),
        labels_of([], [], [], [], names=["dog"]),
    )
    start = detector.pretrained(Path())
    jobs = [TrainingJob(images, labels, FewShot.Train(min_steps=n)) for n in (20, 10**9)]
    short, long = (detector.estimate(start, job, images) for job in jobs)
    assert 0 < 1000 * short < long


def test_muon_takes_orthogonal_steps():
    torch.manual_seed(0)
    weight = torch.zeros(8, 4, 3, 3, requires_grad=True)
    weight.grad = gradient = torch.randn(8, 4, 3, 3)
    Muon([weight], weight_decay=0).step(0.1)
    u, _, v = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    scales = u.T @ (weight.detach().flatten(1) / -0.1) @ v.T
    torch.testing.assert_close(scales, torch.eye(8), atol=0.35, rtol=0)
    assert weight.grad is None and not orthogonalised(torch.zeros(2, 3)).any()
