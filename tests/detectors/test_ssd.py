"""SSD and its mixture heads, against the paper's counts and values worked out on paper."""

import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from pytest import approx
from torch.testing import assert_close
from torchvision import tv_tensors
from torchvision.models import vgg16
from torchvision.models.detection import ssd300_vgg16
from torchvision.models.detection._utils import SSDMatcher
from torchvision.ops import box_iou
from torchvision.transforms.v2 import RandomIoUCrop

from aldet.datasets.examine import describe
from aldet.datasets.raw import RawBox, RawFrame
from aldet.detectors.model import Model, detector_for
from aldet.detectors.networks.augment import Crop
from aldet.detectors.networks.inputs import stream
from aldet.detectors.networks.learning_loss import ranking_loss
from aldet.detectors.ssd.evidence import SsdHeads
from aldet.detectors.ssd.heads import Layout, Mixture
from aldet.detectors.ssd.losses import class_loss, location_loss, multibox_loss
from aldet.detectors.ssd.network import assign
from aldet.records.checkpoint import Checkpoint
from aldet.records.evidence import Need, Request
from aldet.records.images import ImageSet
from aldet.study.preset import preset_settings
from aldet.training.job import TrainingJob
from tests.detectors.making import detect, evidence_of, start, target_of
from tests.making import labels_of, tiny_settings

LN3 = math.log(3)
VOC_CLASSES = [str(n) for n in range(20)]


def vgg_ssd(**model):
    return detector_for(preset_settings("voc07", {"model": model}).model).build(VOC_CLASSES, {})


def light(**model):
    return tiny_settings(model={"detector": "ssd"} | model).model


@pytest.mark.parametrize(
    ("head", "components", "expected"),
    [
        ("plain", 4, 26_285_486),
        ("gmm", 1, 29_627_036),
        ("gmm", 2, 37_646_756),
        ("gmm", 4, 52_349_576),
        ("gmm", 8, 81_755_216),
        ("eff", 4, 41_121_968),
    ],
)
def test_the_papers_parameter_counts(head, components, expected):
    with torch.device("meta"):
        detector = vgg_ssd(head=head, components=components)
    assert sum(parameter.numel() for parameter in detector.parameters()) == expected


@pytest.mark.parametrize(("side", "anchors", "smallest"), [(300, 8732, 30), (512, 24_564, 35.84)])
@torch.no_grad()
def test_the_default_boxes(side, anchors, smallest):
    with torch.device("meta"):  # only the maps' shapes matter
        detector = vgg_ssd(image_size=[side, side], precision="float32")
    detector.mixed = nullcontext
    maps = detector.maps(detector.body_features([torch.zeros(3, side, side)]))
    boxes = detector.anchors([torch.empty(each.shape) for each in maps])
    assert len(boxes) == torch.cat(detector.outputs(maps), dim=1).shape[1] == anchors
    assert boxes[0].tolist() == approx([4 - smallest / 2] * 2 + [4 + smallest / 2] * 2, abs=1e-3)


def test_a_vgg_classifier_gives_the_body_with_thinned_fc_layers(tmp_path):
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in vgg16().state_dict().items()}
    values = torch.randn(10**6)  # views of them spare drawing and saving 138 million
    state = {
        name: values.as_strided(shape, [101, 11, 3, 1][: len(shape)], storage_offset=number)
        for number, (name, shape) in enumerate(shapes.items())
    }
    torch.save(state, tmp_path / "vgg.pth")
    model = preset_settings("voc07", {"model": {"weights": "vgg.pth"}}).model
    body = start(model, ["a"], folder=tmp_path).body
    *_, conv5_3, fc6, fc7 = (m for m in body.modules() if isinstance(m, torch.nn.Conv2d))
    assert conv5_3.weight.equal(state["features.28.weight"])
    assert fc6.weight[1, 2, 1, 2] == state["classifier.0.weight"][4, 2 * 49 + 3 * 7 + 6]
    assert fc7.weight[3, 5, 0, 0] == state["classifier.3.weight"][12, 20]


def test_the_plain_loss_is_torchvisions():
    torch.manual_seed(0)
    ours, maps = vgg_ssd(), [38, 19, 10, 5, 3, 1]
    maps = [torch.randn(2, c, n, n) for c, n in zip(ours.backbone.widths, maps, strict=True)]
    boxes = torch.tensor([[10.0, 20, 110, 90], [150, 100, 290, 280], [5, 5, 15, 12]])
    targets = [target_of(boxes[:n], [3, 7, 1][:n]) for n in (3, 0)]
    loss, _ = ours.detection_loss(maps, [], targets, preset_settings("voc07").train)

    with torch.device("meta"):  # its loss uses no weight
        stock = ssd300_vgg16(weights_backbone=None, num_classes=21)
    raw, anchors = torch.cat(ours.outputs(maps), dim=1), ours.anchors(maps)
    matched = [stock.proposal_matcher(box_iou(boxes, anchors)), torch.full((len(anchors),), -1)]
    outputs = {"bbox_regression": raw[..., :4], "cls_logits": raw[..., 4:]}
    assert_close(loss, sum(stock.compute_loss(targets, outputs, [anchors] * 2, matched).values()))


def test_a_batch_is_matched_as_torchvision_matches_each_image():
    torch.manual_seed(0)
    corners = torch.randint(60, (500, 2)).float()
    boxes = torch.cat([corners, corners + torch.randint(1, 40, (500, 2))], dim=1)
    anchors, objects = boxes[:450], [boxes[450:], boxes[:0], boxes[[460, 460, 7]]]
    y, offsets = assign([target_of(each, range(1, len(each) + 1)) for each in objects], anchors)
    assert not y[1].any() and len(offsets) == (y > 0).sum()
    for row in (0, 2):
        assert y[row].equal(SSDMatcher(0.5)(box_iou(objects[row], anchors)) + 1)


@pytest.mark.parametrize("count", [0, 1, 6])
def test_a_crop_is_torchvisions_and_uses_up_the_same_draws(count):
    image, cropped = torch.zeros(3, 90, 140), 0
    for seed in range(40):
        torch.manual_seed(seed)
        corners, found = 50 * torch.rand(count, 2), []
        objects = torch.cat([corners, corners + 1 + 39 * torch.rand(count, 2)], dim=1)
        objects = tv_tensors.BoundingBoxes(objects, format="XYXY", canvas_size=(90, 140))
        for crop in (Crop(), RandomIoUCrop()):
            torch.manual_seed(seed)
            found.append((crop.make_params([image, objects]), torch.rand(1)))
        assert_close(*found, rtol=0, atol=0)
        cropped += bool(found[0][0])
    assert cropped > 10 or not count


# One anchor with two components, weighted 1/4 and 3/4. Their means are 0 and 2 with variance 1/2,
# and their classes (1/2, 1/2) and (1/4, 3/4) with variance 1/2 and 3/4.
WEIGHTS = torch.tensor([[[0.0], [LN3]]])
TWO = Mixture(
    mu=torch.tensor([[[0.0] * 4, [2.0] * 4]]),
    raw_variance=torch.zeros(1, 2, 4),
    raw_pi=WEIGHTS.expand(1, 2, 4),
    m=torch.tensor([[[0.0, 0], [0, LN3]]]),
    raw_v=WEIGHTS.expand(1, 2, 2),
    raw_w=WEIGHTS,
)
ONE = torch.tensor([1])


def test_the_location_loss():
    # Each density is exp(-(g - mu)^2) / sqrt(pi).
    expected = -4 * math.log((0.25 + 0.75 * math.exp(-4)) / math.sqrt(math.pi))
    assert location_loss(TWO, torch.zeros(1, 4)).item() == approx(expected)


def test_both_class_losses():
    eff = replace(TWO, raw_v=None)
    type1 = -(0.25 * math.log(0.5) + 0.75 * math.log(0.75))
    assert class_loss(eff, ONE, None, "type1").item() == approx(type1)
    assert class_loss(eff, ONE, None, "type2").item() == approx(-math.log(11 / 16))
    # This noise times sqrt(1/2) makes the first component's logits those of the second.
    noise = torch.tensor([[[0, LN3 * 2**0.5], [0, 0]]])
    assert class_loss(TWO, ONE, noise, "type1").item() == approx(-math.log(0.75))


def test_the_four_uncertainties():
    # The mean offset is 3/2 and the mean probability 11/16.
    epistemic = 0.25 * (3 / 16) ** 2 + 0.75 * (1 / 16) ** 2
    assert TWO.uncertainties(ONE).tolist() == [approx([0.5, 0.75, 11 / 16, epistemic])]
    assert replace(TWO, raw_v=None).uncertainties(ONE)[0, 2].item() == approx(13 / 64)


def test_one_component_has_no_epistemic_uncertainty():
    layout = Layout(light(head="gmm", components=1), classes=3)
    spreads = layout.split(torch.randn(5, layout.outputs)).uncertainties(torch.ones(5).long())
    assert (spreads > 0).tolist() == [[True, False, True, False]] * 5


@pytest.mark.parametrize("kind", ["type1", "type2"])
@pytest.mark.parametrize("head", ["plain", "gmm", "eff"])
@pytest.mark.parametrize("positives", [0, 2])
def test_losses_and_gradients_stay_finite(head, kind, positives):
    layout = Layout(light(head=head), classes=3)
    raw = (300 * torch.randn(1, 20, layout.outputs)).requires_grad_()
    y = (torch.arange(20) < positives).long()[None]
    offsets = torch.full((positives, 4), 1e4)
    loss = multibox_loss(raw.detach(), raw.__getitem__, layout, y, offsets, kind).sum()
    loss.backward()
    assert loss.isfinite() and raw.grad.isfinite().all()
    assert (raw.grad.abs().sum(dim=2) > 0).sum() <= 4 * positives
    assert (loss > 0) == (positives > 0)


@pytest.mark.parametrize("share", [0, 0.01, 1])
def test_outputs_at_chosen_anchors_equal_the_whole_heads_with_their_gradients(share):
    settings = light(head="gmm", anchors=[[16], [32], [64, 90]])
    detector = start(settings, ["a", "b"])
    shapes = [
        (2, settings.channels, 9, 16),
        (2, settings.channels, 5, 8),
        (2, settings.channels, 1, 1),
    ]
    maps = [torch.randn(shape, requires_grad=True) for shape in shapes]
    whole = torch.cat(detector.outputs(maps), dim=1)
    chosen = torch.rand(whole.shape[:2]) < share
    ways = [whole[chosen], detector.outputs_at(maps, chosen)]
    assert_close(*ways)
    inputs = [*maps, *detector.head.parameters()]
    gradients = [torch.autograd.grad(each.square().sum(), inputs) for each in ways]
    assert_close(*gradients, atol=1e-3, rtol=1e-4)


def test_the_ranking_loss():
    # The first pair is in order by 2, past the margin. The second is out of order by 1/2.
    predicted, true = torch.tensor([3.0, 1.0, 1.0, 0.5]), torch.tensor([9.0, 1, 2, 5])
    assert ranking_loss(predicted, true).item() == approx((0 + 1.5) / 2)


@torch.no_grad()
def test_shared_dropout_samples_equal_one_whole_pass_each(finished):
    detector = start(light(anchors=[[16], [32], [64, 90]], dropout=0.5), ["a"]).eval()
    (batch,) = stream(detector, finished.images("val"), [[0, 1]])
    shared = SsdHeads(detector, Request(Need.CONSENSUS, 3, 7)).sampled_maps(
        detector, detector.body_features(batch)
    )
    generator = torch.Generator().manual_seed(7)
    masks = [2.0 * (torch.rand(3, 16, 1, 1, generator=generator) < 0.5) for _ in shared]
    for sample in range(3):
        mine = iter(masks)
        body = detector.body_features(batch)
        plain = detector.backbone(body, lambda x, mine=mine, n=sample: x * next(mine)[n])
        assert_close([each[2 * sample : 2 * sample + 2] for each in shared], plain)


@pytest.mark.parametrize("kind", ["ssd", "faster_rcnn"])
def test_an_ensemble_of_copies_agrees_with_its_member(finished, kind):
    model, images = tiny_settings(model={"detector": kind}).model, finished.images("val")
    first, *peers = (start(model, ["a", "b"], seed) for seed in (0, 0, 0))
    first.peers.extend(peers)
    found = evidence_of(first, images, Need.CONSENSUS, for_ap=True)
    for evidence, alone in zip(found, detect(first, images), strict=True):
        assert evidence.consensus.scores[:5] == approx(alone.scores[:5], abs=1e-5)
    first.peers[0] = start(model, ["a", "b"], seed=1)
    mixed = next(evidence_of(first, images, Need.CONSENSUS)).consensus
    assert mixed.scores[:5] != approx(next(detect(first, images)).scores[:5], abs=1e-5)


def squares(folder, count, rng):
    """Generated red and blue squares. The labels of the blue ones have noisy edges."""
    frames = []
    for number in range(count):
        image, boxes = Image.new("RGB", (96, 64), "grey"), []
        for name, left in zip(rng.permutation(["red", "blue"]).tolist(), (4, 52), strict=True):
            x, y, side = left + rng.integers(12), rng.integers(6, 28), rng.integers(24, 30)
            ImageDraw.Draw(image).rectangle((x, y, x + side - 1, y + side - 1), name)
            corners = np.array([x, y, x + side, y + side]) + rng.normal(
                0, 2.5 * (name == "blue"), 4
            )
            boxes.append(RawBox(name, tuple(corners)))
        image.save(path := folder / f"{number}.png")
        frames.append(RawFrame(path.name, path, boxes, size=image.size, path=path))
    return ImageSet(folder, describe(frames, folder)), [frame.boxes for frame in frames]


def test_a_class_with_noisy_edges_gets_the_higher_aleatoric_location_uncertainty(tmp_path):
    images, boxes = squares(tmp_path, 420, np.random.default_rng(0))
    train, unseen = images.only(images.ids[:400]), images.only(images.ids[400:])
    model = light(head="gmm", image_size=[96, 64], strides=[8], anchors=[[26, 30]], channels=32)
    recipe = tiny_settings(train={"min_steps": 400, "batch": 8, "augment": {"probability": 0.0}})
    labels = labels_of(*boxes[:400], names=("red", "blue"))
    trained = Model.train(model, Checkpoint(), TrainingJob(train, labels, recipe.train))
    found = [
        (each.samples[0].classes[row], each.spreads[row, 0])
        for each in trained.evidence(unseen, Request(Need.SPREADS))
        for row in np.flatnonzero(each.samples[0].scores > 0.5)
    ]
    red, blue = ([spread for index, spread in found if index == wanted] for wanted in (0, 1))
    assert min(len(red), len(blue)) >= 15
    assert np.median(blue) > 2 * np.median(red)
