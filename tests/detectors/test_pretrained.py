import re
import urllib.error

import pytest
import torch
from torch.testing import assert_close
from torchvision.models import resnet18, resnet34
from torchvision.models.detection import FasterRCNN, FasterRCNN_ResNet50_FPN_Weights
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import FrozenBatchNorm2d

from aldet.datasets.classes import PAPER
from aldet.detectors.model import detector_for
from aldet.records.errors import AldetError
from aldet.study.preset import preset_settings
from tests.detectors.making import start
from tests.making import tiny_settings

COCO = type(FasterRCNN_ResNet50_FPN_Weights.COCO_V1)


@pytest.fixture(scope="module")
def stock():
    """torchvision's detector as its COCO weights build it: 91 classes and frozen batch norm."""
    model = FasterRCNN(resnet_fpn_backbone(backbone_name="resnet50", weights=None), 91).eval()
    for name, buffer in model.named_buffers():
        if name.endswith("running_var"):
            buffer.uniform_(1, 3)
    dead = model.backbone.body.bn1  # real ResNets have such channels
    dead.running_var[0], dead.weight[0] = 1e-13, 1e-8
    return model


def legacy(state):
    blocks = r"(inner_blocks\.\d|layer_blocks\.\d)\.0\.|(rpn\.head\.conv)\.0\.0\."
    return {re.sub(blocks, r"\1\2.", key): value for key, value in state.items()}


@pytest.mark.parametrize("names", [dict, legacy])
def test_a_stock_state_dict_loads_but_for_its_predictors(stock, tmp_path, names):
    torch.save(names(stock.state_dict()), tmp_path / "mine.pth")
    model = preset_settings("bdd100k", {"model": {"weights": "mine.pth"}}).model
    detector = start(model, PAPER, folder=tmp_path)
    ours, theirs = detector.state_dict(), stock.state_dict()
    assert ours.keys() - theirs.keys() == {"mean", "std"}
    assert all(ours[key].equal(theirs[key]) for key in theirs if "box_predictor" not in key)
    assert detector.roi_heads.box_predictor.cls_score.out_features == 14
    assert isinstance(detector.backbone.body.bn1, FrozenBatchNorm2d)


def test_coco_weights_give_torchvisions_features(stock, tmp_path, monkeypatch):
    assert "rpn.head.conv.weight" in legacy(stock.state_dict())
    monkeypatch.setattr(COCO, "get_state_dict", lambda *_, **__: legacy(stock.state_dict()))
    for module in stock.modules():
        if isinstance(module, FrozenBatchNorm2d):
            monkeypatch.setattr(module, "eps", 0.0)  # as torchvision does for these weights
    model, image = preset_settings("bdd100k").model, torch.randn(1, 3, 64, 64)
    detector = start(model, PAPER, folder=tmp_path)
    with torch.no_grad():
        assert_close(detector.backbone(image), stock.backbone(image))


@pytest.mark.parametrize("preset", ["bdd100k", "bccd"])
def test_a_failed_download_is_an_error(tmp_path, monkeypatch, preset):
    def offline(*_, **__):
        raise urllib.error.URLError("no route")

    monkeypatch.setattr(COCO, "get_state_dict", offline)
    monkeypatch.setattr("aldet.detectors.networks.timm_backbone.hf_hub_download", offline)
    with pytest.raises(AldetError, match=r"could not be downloaded.*weights/"):
        detector_for(preset_settings(preset).model).pretrained(tmp_path)


def test_a_classifier_gives_the_backbone_only_if_it_is_the_same_resnet(tmp_path):
    model = tiny_settings(model={"backbone": "resnet18", "weights": "mine.pth"}).model
    torch.save(state := resnet18().state_dict(), tmp_path / "mine.pth")
    body = start(model, ["a"], folder=tmp_path).backbone.body
    assert body.layer3[1].conv2.weight.equal(state["layer3.1.conv2.weight"])
    for wrong in (resnet34().state_dict(), {"other": torch.zeros(1)}):
        torch.save(wrong, tmp_path / "mine.pth")
        with pytest.raises(AldetError, match=r"mine.pth do not fit"):
            detector_for(model).pretrained(tmp_path)


def test_a_file_that_holds_code_is_not_loaded(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "mine.pth")
    with pytest.raises(AldetError, match="not a readable state dict"):
        detector_for(tiny_settings(model={"weights": "mine.pth"}).model).pretrained(tmp_path)
