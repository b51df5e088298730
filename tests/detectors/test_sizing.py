"""Crowded images, tiny objects, and classes that a pretrained detector knows."""

from dataclasses import replace
from pathlib import Path

import pytest

from aldet.datasets.raw import RawBox
from aldet.detectors.families import FAMILIES
from aldet.detectors.model import Model
from aldet.detectors.sizing import DataProfile, most_detections, refuse_shrunk
from aldet.detectors.synonyms import known_classes
from aldet.records.checkpoint import Checkpoint
from aldet.records.errors import AldetError
from aldet.records.images import Image, ImageSet
from aldet.training.job import TrainingJob
from tests.detectors.making import one_image
from tests.making import labels_of, tiny_settings


def squares(count, side, **flags):
    corners = [(side * (n % 20), side * (n // 20)) for n in range(count)]
    return [RawBox("a", (x, y, x + side, y + side), **flags) for x, y in corners]


def profile(size, labels, gpu=False):
    return replace(DataProfile.of([size] * len(labels.ids), labels, 100), gpu=gpu)


def test_the_limit_rises_only_for_crowded_labels():
    assert most_detections(labels_of(squares(100, 2), squares(300, 2, crowd=True)), 100) == 100
    assert most_detections(labels_of([]), 100) == 100
    assert most_detections(labels_of(squares(3, 2), squares(300, 2)), 100) == 600


@pytest.mark.parametrize("kind", ["faster_rcnn", "ssd"])
def test_a_model_of_crowded_images_can_report_all_their_objects(tmp_path, kind):
    """The settings allow 20 proposals, and 100 or 200 detections."""
    model = {"detector": kind, "image_size": [320, 180], "strides": [8], "anchors": [[10, 12]]}
    settings, images = tiny_settings(model=model, train={"min_steps": 1}), one_image(tmp_path)
    job = TrainingJob(images, labels_of(squares(300, 2), names=["a"]), settings.train)
    Model.train(settings.model, Checkpoint(), job).checkpoint.save(tmp_path / "model")
    assert len(next(Model.open(tmp_path / "model").detect(images)).boxes) >= 300


def test_the_recipe_has_proposals_for_a_crowd():
    sized = FAMILIES["faster_rcnn"].recipe(profile((640, 480), labels_of(squares(300, 24))))
    assert min(sized["model"]["proposals"], sized["train"]["proposals"]) >= 600


@pytest.mark.parametrize("gpu", [False, True])
def test_small_objects_in_large_images_keep_eight_pixels(gpu):
    labels = labels_of(squares(5, 24))
    size = FAMILIES["faster_rcnn"].recipe(profile((6000, 4000), labels, gpu))["model"]["image_size"]
    assert size == [2000, 1336]
    refuse_shrunk(large_images(), labels, size)


def test_objects_that_no_size_can_keep_are_refused():
    with pytest.raises(AldetError, match=r"about 12 pixels.*tiles of at most 3,072"):
        profile((6000, 4000), labels_of(squares(5, 12))).long_side((320, 640), 2048)


def test_ordinary_objects_get_a_usual_size_and_none_is_enlarged_beyond_it():
    sides = [profile((1000, 500), labels_of(squares(5, side))) for side in (400, 40, 20)]
    assert [each.long_side((320, 640), 2048) for each in sides] == pytest.approx([320, 400, 640])
    assert profile((700, 700), labels_of(squares(5, 3))).long_side((320, 640), 2048) == 700


def large_images():
    return ImageSet(Path(), [Image("i0", "i0.jpg", 6000, 4000, "")])


@pytest.mark.parametrize("height", [500, 3000])  # the second canvas is mostly padding
def test_a_size_that_shrinks_objects_to_three_pixels_is_refused_before_training(height):
    settings = tiny_settings(model={"image_size": [750, height]})
    job = TrainingJob(large_images(), labels_of(squares(5, 24)), settings.train)
    with pytest.raises(AldetError, match=r"from 24 to 3.0 pixels.*Raise it to \[2000, "):
        Model.train(settings.model, Checkpoint(), job)


def test_objects_that_are_tiny_in_the_original_are_not_refused():
    refuse_shrunk(large_images(), labels_of(squares(5, 3)), [6000, 4000])
    refuse_shrunk(large_images(), labels_of([]), [32, 32])


COCO = ["person", "bicycle", "car", "motorcycle", "bus", "truck", "tv", "skis", "wine glass"]


@pytest.mark.parametrize(
    ("wanted", "mapping", "expected"),
    [
        ([], {}, {}),
        (["fish", "van"], {}, {}),
        (["Car", "PERSON"], {}, {"car": "Car", "person": "PERSON"}),
        (["tvmonitor", "motor_bike"], {}, {"tv": "tvmonitor", "motorcycle": "motor_bike"}),
        (["cars", "buses", "ski"], {}, {"car": "cars", "bus": "buses", "skis": "ski"}),
        (["wine-glasses"], {}, {"wine glass": "wine-glasses"}),
        (["pedestrian", "person"], {}, {"person": "person"}),
        (["vehicle"], {"car": "vehicle", "bus": "vehicle"}, {"car": "vehicle", "bus": "vehicle"}),
        (["bike"], {"motorcycle": "bike"}, {"motorcycle": "bike"}),
        (["rider", "pedestrian"], {"person": "rider"}, {"person": "rider"}),
    ],
)
def test_known_classes(wanted, mapping, expected):
    found = known_classes(COCO, wanted, mapping)
    assert {COCO[theirs]: wanted[ours] for theirs, ours in found.items()} == expected


def test_a_mapping_to_no_class_is_refused():
    with pytest.raises(AldetError, match="leads to no class"):
        known_classes(COCO, ["vehicle"], {"car": "vehical"})
