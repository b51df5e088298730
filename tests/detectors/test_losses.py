"""Faster R-CNN's fast training path against torchvision's own."""

import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision import models
from torchvision.models._utils import IntermediateLayerGetter
from torchvision.models.detection import _utils
from torchvision.models.detection._utils import Matcher
from torchvision.ops import FrozenBatchNorm2d, box_iou, nms

from aldet.detectors import nms as grouped
from aldet.detectors.networks.backbones import built_in_backbone
from aldet.detectors.networks.box_coder import BoxCoder
from aldet.detectors.networks.norms import NormedConv, absorb_frozen_norms
from aldet.detectors.rcnn import anchors, decode
from aldet.detectors.rcnn.decode import Proposals
from aldet.detectors.rcnn.losses import sample_rois
from aldet.runtime.device import has_bfloat16
from tests.detectors.making import start, target_of
from tests.making import PAPER_SHAPE, tiny_settings


def random_boxes(count, seed, size=(256, 144)):
    generator = torch.Generator().manual_seed(seed)
    corner = torch.rand(count, 2, generator=generator) * torch.tensor(size) * 0.9
    side = 2 ** (torch.rand(count, 2, generator=generator) * 7)
    return torch.cat([corner, (corner + side).minimum(torch.tensor(size))], dim=1)


def case(counts, **model):
    settings = tiny_settings(model=PAPER_SHAPE | model, train={"rois": 10**4})
    detector = start(settings.model, ["a", "b", "c"])
    targets = [
        target_of(random_boxes(n, seed), torch.arange(n) % 3 + 1) for seed, n in enumerate(counts)
    ]
    with torch.no_grad():  # spread the scores, so that rounding cannot reorder them
        if "detector" not in model:
            detector.rpn.head.cls_logits.weight *= 30
        body = detector.body_features([torch.rand(3, 144, 256) * 255 for _ in counts])
    return detector, body, [(144, 256)] * len(counts), targets, settings.train


@pytest.mark.parametrize("counts", [(7, 0, 30), (0, 0)])
def test_losses_and_gradients_are_torchvisions_when_every_sample_is_taken(monkeypatch, counts):
    monkeypatch.setattr(anchors, "SAMPLED", 11_000)
    ours, body, sizes, targets, settings = case(counts, dropout=0.0)
    stock = copy.deepcopy(ours)
    stock.rpn.fg_bg_sampler.batch_size_per_image = anchors.SAMPLED
    stock.roi_heads.fg_bg_sampler.batch_size_per_image = settings.rois
    stock.rpn._pre_nms_top_n["training"] = stock.rpn._post_nms_top_n["training"] = (
        settings.proposals
    )
    maps = stock.backbone.fpn(body)
    proposals, first = stock.rpn(stock.image_list(sizes), maps, targets)
    _, second = stock.roi_heads(maps, proposals, sizes, targets)

    losses = ours.loss(body, sizes, targets, settings, 0), sum((first | second).values())
    assert_close(*losses)
    sum(losses).backward()
    gradients = [{n: p.grad for n, p in each.named_parameters()} for each in (ours, stock)]
    assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_anchors_match_as_in_torchvision_and_are_sampled_by_its_rule(seed):
    detector, body, *_ = case([1])
    grid, every = detector.anchors(detector.maps(body))
    boxes = random_boxes(10 + 20 * seed, seed)
    boxes = boxes.round() + torch.tensor([0, 0, 1, 1]) if seed % 2 else boxes  # exact ties
    expected = Matcher(0.7, 0.3, allow_low_quality_matches=True)(box_iou(boxes, every)).numpy()
    matches, found = grid.match(boxes.numpy()), np.full(len(every), -1)
    found[matches.not_negative], found[matches.positive] = -2, matches.objects
    np.testing.assert_array_equal(found, expected)

    drawn, labels, truth = grid.sample(boxes.numpy(), np.zeros((0, 4)), np.random.default_rng(0))
    assert len(set(drawn)) == 256
    assert (labels == 1).sum() == min(128, (expected >= 0).sum())
    assert set(expected[drawn[labels == 0]]) == {-1}
    np.testing.assert_array_equal(truth[labels == 1], boxes[expected[drawn[labels == 1]]])


def test_at_most_a_quarter_of_the_rois_are_objects():
    targets = [target_of(random_boxes(n, n), [1] * n) for n in (20, 1, 0)]
    far = (random_boxes(40, 0) + 500).expand(3, -1, -1)
    real = torch.arange(40) < torch.tensor([[40], [40], [5]])
    _, labels, _ = sample_rois(Proposals(far, real), targets, 16)
    assert [(row + 1).bincount(minlength=3).tolist() for row in labels] == [
        [0, 12, 4],
        [0, 15, 1],
        [11, 5, 0],
    ]


@pytest.mark.parametrize("at_once", [1, 150, 10**4])
def test_suppression_is_the_same_however_many_groups_share_a_call(monkeypatch, at_once):
    monkeypatch.setitem(grouped.BOXES_A_CALL, "cpu", at_once)
    groups = torch.repeat_interleave(torch.tensor([0, 100, 0, 3, 200, 60]))
    boxes, scores = random_boxes(len(groups), 0), torch.rand(len(groups))
    expected = torch.zeros(len(groups), dtype=torch.bool)
    for members in (torch.where(groups == group)[0] for group in groups.unique()):
        expected[members[nms(boxes[members], scores[members], 0.1)]] = True
    assert 0 < expected.sum() < len(groups)
    assert torch.equal(grouped.nms_mask(boxes, scores, groups, 0.1), expected)


def test_absorbed_norms_give_the_plain_resnets_output_and_gradient():
    ours = built_in_backbone(tiny_settings(model=PAPER_SHAPE | {"weights": "imagenet"}).model)
    for statistic in ours.buffers():
        statistic.uniform_(0.5, 1)
    plain = IntermediateLayerGetter(models.resnet18(norm_layer=FrozenBatchNorm2d), {"layer4": "3"})
    plain.load_state_dict(ours.state_dict())
    x = torch.randn(2, 3, 64, 64).double()
    outputs = [copy.deepcopy(ours).double(), plain.double()]
    results = [each(x)["3"].square().mean() for each in outputs]
    assert_close(*results)
    sum(results).backward()
    assert_close(*([p.grad for p in each.parameters()] for each in outputs))


def test_an_absorbed_norm_keeps_groups_dilation_bias_and_names():
    conv = torch.nn.Conv2d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2)
    plain = torch.nn.Sequential(conv, FrozenBatchNorm2d(6))
    for statistic in plain.buffers():
        statistic.uniform_(0.5, 2)
    absorb_frozen_norms(ours := copy.deepcopy(plain))
    assert isinstance(ours[0], NormedConv)
    assert_close(ours.state_dict(), plain.state_dict())
    assert_close(ours(x := torch.randn(1, 4, 9, 9)), plain(x))


def test_the_box_coder_gives_torchvisions_bits():
    ours, theirs = BoxCoder(10.0, 5.0), _utils.BoxCoder((10.0, 10.0, 5.0, 5.0))
    boxes, around, offsets = random_boxes(999, 0), random_boxes(999, 1), 15 * torch.randn(999, 4)
    assert ours.encode(boxes, around).equal(theirs.encode_single(boxes, around))
    assert ours.decode(offsets, around).equal(theirs.decode_single(offsets, around))


@pytest.mark.skipif(not has_bfloat16("cpu"), reason="mixed precision is float32 on this CPU")
@pytest.mark.parametrize("detector", ["faster_rcnn", "ssd"])
def test_mixed_precision_gives_nearly_the_same_loss(detector):
    losses = []
    for precision in ("float32", "mixed"):
        model, body, *batch = case((7, 3), detector=detector, precision=precision, dropout=0.0)
        losses.append(model.loss(body, *batch, 0))
    assert (body["0"].dtype, losses[1].dtype) == (torch.bfloat16, torch.float32)
    assert_close(*losses, rtol=0.05, atol=0)


def test_only_suppression_makes_the_host_wait_for_the_device(monkeypatch):
    """The meta device has no values, so reading one back, or mixing devices, is an error."""
    detector, body, *batch = case((7, 0))
    grid, every = detector.anchors(detector.maps(body))
    monkeypatch.setattr(decode, "nms_mask", lambda boxes, scores, groups, _: groups >= 0)
    detector.to("meta")._anchors = grid, every.to("meta")
    detector.mixed = lambda: torch.autocast("cpu", enabled=False)
    pixels = [torch.zeros(3, 144, 256, dtype=torch.uint8)] * 2
    detector.loss(detector.body_features(pixels), *batch, 0).backward()
    assert all(p.grad.is_meta for p in detector.parameters())
