"""Backbones from timm and transformers. All have random weights, and a folder is their hub."""

import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel

from aldet import api
from aldet.datasets.raw import RawBox
from aldet.detectors.model import Model, detector_for
from aldet.detectors.networks import dinov2_backbone, timm_backbone
from aldet.records.errors import AldetError
from aldet.records.evidence import Need, Request
from aldet.study.preset import preset_text
from aldet.training.job import TrainingJob
from tests.detectors.making import one_image, start
from tests.making import TINY, labels_of, merged, tiny_settings

SMALL_DINOV2 = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
FROZEN = {"frozen": 5, "min_steps": 2, "augment": {"probability": 0.0}}


def model_with(backbone, weights="none", **others):
    return tiny_settings(model={"backbone": backbone, "weights": weights} | others).model


def published(name, folder, monkeypatch):
    """A classifier whose weights are what the hub gives."""
    classifier = timm.create_model(name).eval()
    for statistic in classifier.buffers():
        if statistic.is_floating_point():
            statistic.uniform_(0.5, 1)
    save_file(classifier.state_dict(), folder / "model.safetensors")
    monkeypatch.setattr(timm_backbone, "hf_hub_download", lambda _, file: str(folder / file))
    return classifier


def saved_dinov2(folder, kind="dinov2"):
    config = AutoConfig.for_model(kind, image_size=56, patch_size=14, **SMALL_DINOV2)
    (model := AutoModel.from_config(config).eval()).save_pretrained(folder)
    inputs = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.5, 0.5]}
    (folder / "preprocessor_config.json").write_text(json.dumps(inputs))
    return model


def trained(model, folder, **train):
    settings = tiny_settings(model=model.model_dump(), train=FROZEN | train)
    job = TrainingJob(one_image(folder), labels_of([RawBox("a", (5, 5, 18, 18))]), settings.train)
    first = detector_for(model).pretrained(folder)
    return first, Model.train(model, first, job)


@pytest.mark.parametrize(
    ("name", "strides", "detector"),
    [
        ("timm/test_resnet", [4, 8], "faster_rcnn"),
        ("test_convnext", [8, 16], "ssd"),  # it rounds its maps' sizes down
        ("test_vit", [8, 16, 32], "faster_rcnn"),  # one stride, and a fixed size
        ("swin_tiny_patch4_window7_224", [4, 8], "faster_rcnn"),  # channels last
    ],
)
@torch.no_grad()
def test_each_stride_gets_its_map(tmp_path, name, strides, detector):
    model = model_with(name, strides=strides, anchors=[[16]] * len(strides), detector=detector)
    network = start(model, ["a"], folder=tmp_path)
    height, width = network.canvas
    maps = network.maps(network.body_features([torch.rand(3, 72, 128)]))
    assert [each.shape for each in maps] == [(1, 16, -(-height // s), width // s) for s in strides]


@pytest.mark.parametrize("weights", ["imagenet", "model.safetensors"])
def test_a_timm_backbone_has_its_classifiers_weights_and_input_scale(
    tmp_path, monkeypatch, weights
):
    classifier = published("test_efficientnet_gn", tmp_path, monkeypatch)
    network = start(model_with("test_efficientnet_gn", weights), ["a"], folder=tmp_path).eval()
    assert network.std.flatten().tolist() == list(classifier.pretrained_cfg["std"]) == [0.5] * 3
    x = torch.randn(1, 3, 96, 128)
    *_, eighth, sixteenth, _ = classifier.forward_intermediates(x, intermediates_only=True)
    assert_close(network.body.stage_maps(x), [eighth, sixteenth])


def test_a_fixed_size_transformers_weights_are_fitted_to_the_canvas(tmp_path, monkeypatch):
    classifier = published("test_vit", tmp_path, monkeypatch)
    vit = start(model_with("test_vit", "hub"), ["a"], folder=tmp_path).body.network.model
    assert vit.pos_embed.shape[1] == 1 + 5 * 8
    assert vit.blocks[-1].attn.qkv.weight.equal(classifier.blocks[-1].attn.qkv.weight)


@pytest.mark.parametrize("frozen", [0, 2, 5])
def test_frozen_counts_from_the_input_and_pretrained_norms_never_change(
    tmp_path, monkeypatch, frozen
):
    published("test_efficientnet", tmp_path, monkeypatch)
    first, model = trained(model_with("test_efficientnet", "hub"), tmp_path, frozen=frozen)
    changed = [
        name.removeprefix("backbone.body.network.")
        for name, each in first.weights.items()
        if not np.array_equal(each, model.checkpoint.weights[name])
    ]
    assert (bool(changed), "conv_stem.weight" in changed) == (frozen < 5, frozen == 0)
    assert not [name for name in changed if "bn" in name]


def test_every_parameter_that_is_to_learn_gets_a_gradient(tmp_path):
    """Several processes would wait for the others for ever."""
    network = start(model_with("test_efficientnet"), ["a"], folder=tmp_path)
    network.body.freeze(0)
    body = network.train().body_features([torch.rand(3, 72, 128)])
    sum(each.sum() for each in body.values()).backward()
    assert {(p.requires_grad, p.grad is not None) for p in network.body.parameters()} == {
        (True, True),
        (False, False),
    }


def test_a_stem_with_a_strided_1x1_convolution_learns_and_keeps_its_values(tmp_path):
    body = start(model_with("mobileone_s1"), ["a"], folder=tmp_path).body.eval()
    plain = timm.create_model("mobileone_s1", **body.options).eval()
    plain.load_state_dict(body.network.state_dict())
    x = torch.randn(2, 3, 96, 128)
    ours = body.network.stem(x.contiguous(memory_format=torch.channels_last))
    assert_close(ours, plain.stem(x))
    ours.sum().backward()
    assert body.network.stem.conv_scale.conv.weight.grad.any()


@pytest.mark.parametrize("kind", dinov2_backbone.MODEL_TYPES)
@torch.no_grad()
def test_dinov2s_tokens_lie_where_their_patches_do(tmp_path, kind):
    dinov2 = saved_dinov2(tmp_path / "mine", kind)
    network = start(model_with("dinov2", "mine"), ["a"], folder=tmp_path).eval()
    assert network.mean.flatten().tolist() == pytest.approx([0.1, 0.2, 0.3])
    x = torch.randn(1, 3, 70, 112)
    assert_close(network.body.stage_maps(x)[0][:, :, 4, 7], dinov2(x).last_hidden_state[:, -1])
    plain = torch.zeros(3, 72, 128)
    marked = plain.clone()
    marked[:, 32:48, 96:112] = 255
    first, second = network.body_features([plain, marked])["0"]
    assert divmod(int((first - second).norm(dim=0).argmax()), 8) == (2, 6)


def test_dinov2s_published_file_alone_gives_what_its_folder_does(tmp_path):
    saved_dinov2(tmp_path / "mine")
    body = start(model_with("dinov2", "mine"), ["a"], folder=tmp_path).body
    given = load_file(tmp_path / "mine/model.safetensors")
    assert_close(body.adopt(given), body.network.state_dict())
    with pytest.raises(AldetError, match="lacks weights"):
        body.adopt(dict([given.popitem()]))


@pytest.mark.parametrize("detector", ["faster_rcnn", "ssd"])
def test_a_stored_model_needs_neither_hub_nor_folder(tmp_path, monkeypatch, detector):
    saved_dinov2(tmp_path / "mine")
    _, model = trained(model_with("dinov2", "mine", detector=detector), tmp_path, frozen=3)
    model.checkpoint.save(tmp_path / "model")
    for name in ("load_config", "load_pretrained"):
        monkeypatch.delattr(dinov2_backbone, name)
    request, images = Request(Need.DETECTIONS | Need.EMBEDDING), one_image(tmp_path)
    (before,), (after,) = (
        m.evidence(images, request) for m in (model, Model.open(tmp_path / "model"))
    )
    assert len(after.samples[0].boxes)
    np.testing.assert_array_equal(before.samples[0].boxes, after.samples[0].boxes)


def test_select_takes_a_backbone_from_its_params(finished, tmp_path, monkeypatch):
    published("test_resnet", tmp_path, monkeypatch)
    changes = {"model": {"backbone": "test_resnet", "weights": "imagenet"}, "train": FROZEN}
    (tmp_path / "params.yaml").write_text(preset_text("demo", merged(TINY, changes)))
    given = {"pool": finished.data / "images/100k/train", "params": tmp_path / "params.yaml"}
    labels = finished.data / "labels/det_20/det_val.json"
    assert len(api.select(**given, labels=labels, images=3, out=tmp_path / "round").picks) == 3
    assert (
        Model.open(tmp_path / "round/model.safetensors").checkpoint.model["backbone"]
        == "test_resnet"
    )


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        ("resnet81", "none", "neither built in nor one of timm's models. Did you mean"),
        ("test_resnet.other", "none", "no weights 'test_resnet.other'.*test_resnet.r160_in1k"),
        ("hf-hub:some/one", "none", "backbone must be tiny"),
        ("test_nfnet", "none", "The backbone test_nfnet gives no feature maps"),
        ("test_resnet", "imagenet", "could not be downloaded.*weights/"),
        ("test_efficientnet", "other.safetensors", "do not fit test_efficientnet"),
        ("dinov2", "vit", "is a vit model, and no DINOv2"),
    ],
)
def test_what_cannot_work_is_refused_before_training(tmp_path, monkeypatch, name, weights, message):
    def only_a_pickle(_, file):
        assert file.endswith(".safetensors")
        raise FileNotFoundError(file)

    monkeypatch.setattr(timm_backbone, "hf_hub_download", only_a_pickle)
    monkeypatch.setattr("timm.models.nfnet.NormFreeNet.__init__", None)  # one that cannot be built
    save_file({"conv_stem.weight": torch.zeros(16, 3, 3, 3)}, tmp_path / "other.safetensors")
    AutoConfig.for_model("vit").save_pretrained(tmp_path / "vit")
    with pytest.raises(AldetError, match=message):
        detector_for(model_with(name, weights)).pretrained(tmp_path)
