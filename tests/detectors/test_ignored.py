"""A crowd or a difficult object is trained neither as an object nor as background."""

import numpy as np
import pytest
import torch

from aldet.datasets.raw import RawBox
from aldet.detectors.networks.augment import distort_and_crop
from aldet.detectors.networks.objective import NetworkObjective
from aldet.detectors.rcnn.decode import Proposals
from aldet.detectors.rcnn.losses import sample_rois
from aldet.detectors.ssd.heads import Layout
from aldet.detectors.ssd.losses import IGNORED, multibox_loss
from aldet.detectors.ssd.network import assign
from aldet.records.boxes import mostly_within
from aldet.training.job import TrainingJob
from tests.detectors.making import one_image, start, target_of
from tests.making import labels_of, tiny_settings

OBJECT, REGION = [10, 10, 36, 36], [0, 0, 64, 72]  # the object lies within the region
INSIDE, OUTSIDE = [40, 40, 60, 60], [80, 10, 100, 30]


@pytest.mark.parametrize("flag", ["crowd", "difficult"])
def test_the_labels_regions_reach_the_loss_on_the_canvas(tmp_path, flag):
    settings = tiny_settings()
    labels = labels_of([RawBox("a", (5, 5, 18, 18)), RawBox("b", (0, 0, 32, 36), **{flag: True})])
    job = TrainingJob(one_image(tmp_path), labels, settings.train)
    ((_, _, (target,)),) = NetworkObjective(start(settings.model, ["a", "b"]), job).inputs([[0]])
    assert (target["boxes"].tolist(), target["ignored"].tolist()) == ([OBJECT], [REGION])


def test_the_rpn_takes_no_background_from_a_region():
    network = start(tiny_settings().model, ["a"])
    grid, _ = network.anchors(network.maps(network.body_features([torch.zeros(3, 72, 128)])))
    objects, region = np.float32([OBJECT]), np.float32([REGION])
    for ignored, expected in [(region[:0], True), (region, False)]:
        anchors, labels, _ = grid.sample(objects, ignored, np.random.default_rng(0))
        assert mostly_within(grid.boxes[anchors[labels == 0]], region).any() == expected
        assert (labels == 1).any() and (labels >= 0).sum() == 256


def test_the_box_head_takes_no_background_from_a_region():
    boxes = torch.tensor([[INSIDE, OUTSIDE]] * 2).float()
    targets = [target_of(OBJECT, [1], REGION), target_of(OBJECT, [1])]
    rois, labels, _ = sample_rois(Proposals(boxes, torch.ones(2, 2).bool()), targets, 8)
    background = [sorted(each[own == 0].tolist()) for each, own in zip(rois, labels, strict=True)]
    assert background == [[OUTSIDE], [INSIDE, OUTSIDE]]
    assert rois[labels == 1].tolist() == [OBJECT] * 2


def test_ssd_mines_no_negative_in_a_region():
    anchors = torch.tensor([OBJECT, INSIDE, OUTSIDE]).float()
    y, offsets = assign([target_of(OBJECT, [1], REGION), target_of(OBJECT, [1])], anchors)
    assert y.tolist() == [[1, IGNORED, 0], [1, 0, 0]]
    layout = Layout(tiny_settings(model={"detector": "ssd"}).model, classes=2)
    raw = torch.randn(2, 3, layout.outputs, requires_grad=True)
    multibox_loss(raw.detach(), raw.__getitem__, layout, y, offsets, "type1").sum().backward()
    assert raw.grad.any(dim=2).tolist() == [[True, False, True], [True, True, True]]


def test_whatever_a_crop_shows_of_a_region_stays_ignored():
    image = torch.zeros(3, 128, 128, dtype=torch.uint8)
    image[:, :, 64:] = 255
    target, shown = target_of([4, 20, 24, 44], [1], [32, 0, 64, 64]), 0
    torch.manual_seed(0)
    for _ in range(60):
        changed, moved = distort_and_crop(image, target, (64, 64))
        rows, columns = torch.where(changed.amin(dim=0) > 160)
        if len(columns.unique()) > 2:
            bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert moved["ignored"].tolist() == [pytest.approx(list(map(float, bright)), abs=2)]
            shown += 1
    assert shown > 20


def test_a_region_does_not_steer_the_crop():
    image, crops = torch.zeros(3, 64, 64, dtype=torch.uint8), []
    for ignored in ([], [32, 0, 64, 64]):
        torch.manual_seed(0)
        target = target_of([4, 20, 24, 44], [1], ignored)
        crops.append([distort_and_crop(image, target, (64, 64))[1]["boxes"] for _ in range(20)])
    assert torch.cat(crops[0]).equal(torch.cat(crops[1]))
