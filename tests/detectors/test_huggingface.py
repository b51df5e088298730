"""DETR is tested with its real weights. RT-DETR, D-FINE and YOLOS are tiny, and random."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from aldet.detectors.families import model_section
from aldet.detectors.hub import load_config
from aldet.detectors.model import Model
from aldet.records.errors import AldetError
from aldet.records.evidence import Need, Request
from aldet.records.images import ImageSet
from aldet.study.check import check
from aldet.study.folder import Study
from aldet.study.preset import preset_settings
from tests.detectors.foreign import check_evidence, detector_named, fitted, images_in, same_weights
from tests.making import merged

DETR = "facebook/detr-resnet-50"
AS_IT_IS = {"epochs": 0}
NAMES = {"id2label": {0: "dog", 1: "person", 2: "car"}}
PYRAMID = NAMES | {
    "encoder_in_channels": [16, 16, 16],
    "decoder_in_channels": [32, 32, 32],
    "encoder_hidden_dim": 32,
    "d_model": 32,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
    "decoder_layers": 2,
    "num_queries": 10,
    "num_denoising": 4,
    "initializer_range": 0.2,
}


def tiny(kind):
    """A config and an image processor."""
    if kind == "yolos":
        sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
        config = hf.YolosConfig(**NAMES, **sizes, image_size=[64, 96], num_detection_tokens=10)
        return config, hf.YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 128})
    backbone = hf.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[16] * 4, depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = {"rt_detr": hf.RTDetrConfig, "d_fine": hf.DFineConfig}[kind]
    processor = hf.RTDetrImageProcessor(size={"height": 64, "width": 64})
    return config(backbone_config=backbone, **PYRAMID), processor


def saved(kind, root):
    config, processor = tiny(kind)
    torch.manual_seed(0)
    network = hf.AutoModelForObjectDetection.from_config(config)
    if kind == "yolos":  # they start at zero, which makes all its queries the same
        torch.nn.init.normal_(network.vit.embeddings.detection_tokens)
    network.save_pretrained(root / kind)
    processor.save_pretrained(root / kind)
    return root / kind


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return images_in(tmp_path_factory.mktemp("images"))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for kind in ("rt_detr", "d_fine", "yolos"):
        saved(kind, root)
    return root


@pytest.fixture(scope="module")
def detr():
    detector = detector_named(DETR, image_size=[96, 64])
    try:
        return Model(detector, detector.pretrained(Path()))
    except AldetError as error:
        if "could not be loaded from huggingface.co" not in str(error):
            raise
        pytest.skip("DETR's weights cannot be downloaded")


def test_detr_as_it_is_has_cocos_classes_and_samples_that_repeat(detr, images):
    assert len(detr.classes) == len(set(detr.classes)) and "N/A" not in detr.classes
    assert detr.classes[:3] == ["person", "bicycle", "car"]
    assert not detr.detector.lacks(Need.DROPOUT | Need.DISTRIBUTIONS, detr.checkpoint)
    shown = ImageSet(images.root, [images.images[n] for n in (0, 3, 0)])
    first, other, second = detr.evidence(shown, Request(Need.DETECTIONS, passes=2, for_ap=True))
    a, b = first.samples
    assert not np.array_equal(a.scores, b.scores)
    assert not np.array_equal(a.scores, other.samples[0].scores)
    assert np.array_equal(b.scores, second.samples[1].scores)
    assert a.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(a.probabilities[np.arange(len(a.scores)), a.classes + 1], a.scores)


def test_detr_keeps_the_rows_of_known_classes(detr, images):
    names = ("cone", "pedestrian")
    model, losses = fitted(detr.detector, detr.checkpoint, images, names, AS_IT_IS)
    old, new = (each.checkpoint.weights["class_labels_classifier.weight"] for each in (detr, model))
    assert not losses and np.array_equal(np.delete(new, -2, axis=0), old)
    row_classes = model.checkpoint.config["row_classes"]
    assert model.classes[row_classes[1]] == "pedestrian" and row_classes[-1] == 0
    assert all((found.probabilities[:, 1] < 0.01).all() for found in model.detect(images))


def test_a_few_steps_lower_detrs_loss_and_leave_its_backbone(detr, images):
    config = detr.checkpoint.config  # without dropout's noise, the losses can be compared
    start = replace(detr.checkpoint, config=merged(config, {"network": {"dropout": 0.0}}))
    train = {"epochs": 3, "batch": 4, "lr": 1e-5, "warmup": 0}
    model, losses = fitted(detr.detector, start, images, ("cone", "person"), train)
    assert losses[-1] < 0.95 * losses[0]
    for name, old in detr.checkpoint.weights.items():
        if ".backbone." in name:
            assert np.array_equal(model.checkpoint.weights[name], old)


@pytest.mark.parametrize("kind", ["rt_detr", "d_fine", "yolos"])
def test_a_folder_as_it_is_finds_what_transformers_finds(kind, folders, images):
    detector, image = detector_named(folders / kind), images.images[0]
    (found, *_) = Model(detector, detector.pretrained(Path())).detect(images)
    network = hf.AutoModelForObjectDetection.from_pretrained(folders / kind, use_kernels=False)
    processor = hf.AutoImageProcessor.from_pretrained(folders / kind)
    size = (image.width, image.height) if kind == "yolos" else (64, 64)
    pixels = Image.open(images.root / image.file).resize(size, Image.Resampling.BILINEAR)
    with torch.no_grad():
        outputs = network(processor(pixels, return_tensors="pt").pixel_values)
    (theirs,) = processor.post_process_object_detection(outputs, 0, [(image.height, image.width)])
    boxes = theirs["boxes"].numpy().clip(0, [image.width, image.height] * 2)
    rows = np.column_stack([boxes, theirs["labels"], theirs["scores"]])
    ours = np.column_stack([found.boxes, found.classes, found.scores])
    assert len(ours) == 10  # one for each query, where a sigmoid head's own results repeat boxes
    ours = ours[found.scores >= rows[:, 5].min()]
    assert np.abs(ours[:, None] - rows).max(axis=2).min(axis=1).max() < 1e-3


@pytest.mark.parametrize("kind", ["rt_detr", "d_fine", "yolos"])
def test_a_folder_is_fine_tuned_and_stored_whole(kind, folders, images, tmp_path):
    folder = shutil.copytree(folders / kind, tmp_path / kind)
    detector = detector_named(folder)
    start = detector.pretrained(Path())
    shutil.rmtree(folder)
    model, losses = fitted(detector, start, images, ("cone", "car"), {"epochs": 1}, epoch_size=6)
    assert len(losses) == 3
    found = check_evidence(model, images, tmp_path)
    assert (found.probabilities is not None) == (kind == "yolos")
    lacking = Need.DROPOUT if kind == "yolos" else Need.DROPOUT | Need.DISTRIBUTIONS
    wanted = Need.DETECTIONS | Need.DROPOUT | Need.DISTRIBUTIONS
    assert detector.lacks(wanted, model.checkpoint) == lacking
    assert detector_named(folders / kind).lacks(wanted, Path()) == lacking


@pytest.mark.parametrize("kind", ["rt_detr", "d_fine"])
def test_every_sigmoid_head_keeps_the_rows_of_known_classes(kind, folders, images):
    detector = detector_named(folders / kind, class_map={"dog": "animal"})
    start = detector.pretrained(Path())
    model, _ = fitted(detector, start, images, ("car", "cone", "animal"), AS_IT_IS)
    assert model.checkpoint.config["row_classes"] == [2, 0, 1]
    heads = [name for name in start.weights if "class_embed" in name or "score_head" in name]
    assert len(heads) >= 7
    for name in heads:
        assert np.array_equal(model.checkpoint.weights[name][:2], start.weights[name][[0, 2]])
    assert all((found.scores[found.classes == 1] < 0.05).all() for found in model.detect(images))


def test_a_strategy_that_needs_dropout_is_refused_before_training(folders, tmp_path):
    model = {"model": model_section(str(folders / "rt_detr"))}
    with pytest.raises(AldetError, match="needs dropout samples, which this model does not give"):
        check(Study(tmp_path, preset_settings("demo", model, {"utility": "eiou"})))
    check(Study(tmp_path, preset_settings("demo", model, {"utility": "entropy"})))


def test_random_weights_follow_the_seeds(folders, images):
    detector = detector_named(folders / "rt_detr")
    detector.settings = detector.settings.model_copy(
        update={"weights": "none", "name": str(folders / "rt_detr")}
    )
    start, train = detector.pretrained(Path()), {"epochs": 1, "freeze_backbone": False}
    a, b, c = (
        fitted(detector, start, images, ("a",), train, init_seed=seed)[0].checkpoint
        for seed in (0, 0, 1)
    )
    assert not start.classes and same_weights(a, b) and not same_weights(a, c)
    with pytest.raises(ValueError, match="random weights"):
        detector.validate(detector.Train())


def test_a_pickle_and_foreign_code_are_refused(folders, tmp_path):
    folder = shutil.copytree(folders / "yolos", tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(AldetError, match="is a pickle"):
        detector_named(folder).pretrained(Path())
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "some/kernel"}))
    assert load_config(folder)._attn_implementation is None
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(AldetError, match="needs code of its own"):
        detector_named(folder).pretrained(Path())


def test_a_model_without_a_detectors_head_is_refused(tmp_path):
    hf.AutoModel.from_config(tiny("yolos")[0]).save_pretrained(tmp_path)
    with pytest.raises(AldetError, match="lacks weights of a YolosForObjectDetection"):
        detector_named(tmp_path).pretrained(Path())
