import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import MultiScaleRoIAlign

from aldet.detectors.model import Model
from aldet.detectors.networks.inputs import sizes_of, stream
from aldet.detectors.rcnn.roi_align import Pyramid
from aldet.detectors.rcnn.thinned import draw_masks
from aldet.records.evidence import Need
from benchmarks.plain import apply_masks, plain_network
from tests.detectors.making import detect, evidence_of, start
from tests.making import PAPER_SHAPE, tiny_settings


@pytest.fixture(params=["trained", "the paper's shape"])
def detector(request, finished):
    if request.param == "trained":
        model = Model.open(finished.model_file(1))
        return model.detector.network(model.checkpoint)
    detector = start(tiny_settings(model=PAPER_SHAPE).model, ["a", "b", "c"], seed=0)
    with torch.no_grad():  # spread the scores, so that rounding cannot reorder them
        detector.rpn.head.cls_logits.weight *= 30
        detector.roi_heads.box_predictor.cls_score.weight *= 30
    return detector


@torch.no_grad()
def stock_pass(plain, batch):
    """torchvision's own RPN, RoI heads and post-processing."""
    features, sizes = plain.backbone.fpn(plain.body_features(batch)), sizes_of(batch)
    proposals, _ = plain.rpn(plain.image_list(sizes), features)
    logits, _ = plain.rpn.head(list(features.values()))
    return plain.roi_heads(features, proposals, sizes)[0], logits


def assert_same(ours, theirs, scale):
    assert len(ours.boxes) == len(theirs["boxes"]) > 0
    np.testing.assert_allclose(ours.scores, theirs["scores"], atol=1e-4)
    np.testing.assert_allclose(ours.boxes, theirs["boxes"] * scale, atol=0.05)
    np.testing.assert_array_equal(ours.classes + 1, theirs["labels"])


def test_thinned_heads_equal_the_plain_masked_network(detector, finished):
    images = finished.images("val")
    masks, plain = draw_masks(detector.settings, 3, seed=1), plain_network(detector)
    found = list(evidence_of(detector, images, Need.DETECTIONS | Need.OBJECTNESS, passes=3, seed=1))
    (batch,) = stream(detector, images, [list(range(len(images)))])
    for sample, each in enumerate(masks):
        apply_masks(plain, each)
        detections, logits = stock_pass(plain, batch)
        for image, evidence in enumerate(found):
            assert_same(evidence.samples[sample], detections[image], 512 / batch[0].shape[2])
            for ours, theirs in zip(evidence.objectness, logits, strict=True):
                rows, columns = ours.shape[2:]
                expected = theirs[image, :, :rows, :columns].sigmoid()
                np.testing.assert_allclose(ours[sample], expected, atol=1e-5)


def test_detection_equals_torchvisions_with_dropout_off(detector, finished):
    images = finished.images("val")
    (batch,) = stream(detector, images, [list(range(len(images)))])
    expected, _ = stock_pass(plain_network(detector), batch)
    for ours, theirs in zip(detect(detector, images), expected, strict=True):
        assert_same(ours, theirs, 512 / batch[0].shape[2])


def test_the_papers_shape_has_15_maps_without_padding_and_needs_no_boxes_for_them(finished):
    detector = start(tiny_settings(model=PAPER_SHAPE).model, ["a"], seed=0)
    evidence = next(evidence_of(detector, finished.images("val"), Need.OBJECTNESS, passes=2))
    # The canvas is 160 high, but the image only 144.
    cells = [(36, 64), (18, 32), (9, 16), (5, 8), (3, 4)]
    assert [level.shape for level in evidence.objectness] == [(2, 3, *each) for each in cells]
    assert evidence.samples == ()


def test_roi_align_equals_torchvisions_in_value_and_gradient():
    torch.manual_seed(0)
    levels = {str(s): torch.randn(2, 5, 512 // s, 640 // s, requires_grad=True) for s in (4, 8, 16)}
    corner, side = torch.rand(60, 2) * 500 - 20, 2 ** (torch.rand(60, 2) * 4 + 5)
    boxes = torch.cat([corner, corner + side], dim=1)
    boxes[0] = torch.tensor([3, 3, 3.5, 3.5])  # smaller than a cell
    arguments = levels, [boxes[:30], boxes[30:]], [(512, 640)] * 2
    pyramid = Pyramid.of(list(levels.values()), [4, 8, 16])
    ours = pyramid.pool(boxes.view(2, 30, 4), 7).permute(0, 3, 1, 2)
    theirs = MultiScaleRoIAlign(list(levels), 7, sampling_ratio=2)(*arguments)
    assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = [
        torch.autograd.grad(x.square().sum(), list(levels.values())) for x in (ours, theirs)
    ]
    assert_close(*gradients, atol=2e-3, rtol=1e-4)
