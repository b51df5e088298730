"""The store of a frozen backbone's maps, and the views of an image."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from aldet.datasets.pixels import file_digest
from aldet.detectors import features
from aldet.detectors.networks.network import on_best_device
from aldet.detectors.features import FeatureStore
from aldet.detectors.inference import gather
from aldet.detectors.networks.inputs import pixels_of
from aldet.detectors.pretrained import start
from aldet.detectors.networks.views import VIEWS
from aldet.records.errors import AldetError
from aldet.records.evidence import GIVES, Need
from aldet.records.images import Image, ImageSet
from tests.making import picture, tiny_settings


def frozen(seed=0, **model):
    settings = tiny_settings(model={"weights": "a file"} | model).model
    return on_best_device(start(settings, ["a", "b"], {}, seed)).eval().requires_grad_(False)


def one_image(folder, seed=0):
    path = picture(folder / "a.png", seed=seed)
    return ImageSet(folder, [Image("a", path.name, 64, 36, file_digest(path))])


def served(detector, images):
    (body,) = FeatureStore(detector, images.root / "store").bodies(images, [[0]])
    assert_close(body, detector.body_features([pixels_of(detector, images, 0)]), rtol=0, atol=0)


def test_maps_of_other_weights_settings_images_or_code_are_never_served(tmp_path, monkeypatch):
    images = one_image(tmp_path)
    others = [{"image_size": [96, 54]}, {"strides": [4, 8]}, {"image_size": [128, 68]}]
    for detector in [frozen(), frozen(), frozen(seed=1), *(frozen(**each) for each in others)]:
        served(detector, images)
    served(frozen(), one_image(tmp_path, seed=1))
    monkeypatch.setattr(features, "SHAPED_BY", "edited")
    served(frozen(), one_image(tmp_path))
    assert len(list(tmp_path.glob("store/*/*"))) == 7
    served(frozen(precision="mixed"), images)


def test_a_cut_off_file_is_made_again(tmp_path):
    served(frozen(), images := one_image(tmp_path))
    (file,) = tmp_path.glob("store/*/*")
    file.write_bytes(file.read_bytes()[:-4])
    served(frozen(), images)


def test_an_image_that_changed_under_a_run_is_not_stored(tmp_path):
    images, _ = one_image(tmp_path), one_image(tmp_path, seed=1)
    with pytest.raises(AldetError, match="has changed since it was listed"):
        served(frozen(), images)


def test_a_nearly_full_disk_only_slows_it_down(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "LEAVE_FREE", 1)
    served(frozen(), one_image(tmp_path))
    assert not list(tmp_path.glob("store/*/*"))


@pytest.mark.parametrize("kind", ["faster_rcnn", "ssd"])
def test_stored_maps_give_the_same_detections(tmp_path, kind):
    asked = frozen(detector=kind), one_image(tmp_path), Need.DETECTIONS, 2
    (plain,), (stored,) = gather(*asked), gather(*asked, features=tmp_path / "store")
    assert len(plain.samples[1].boxes)
    np.testing.assert_array_equal(plain.samples[1].boxes, stored.samples[1].boxes)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_moves_boxes_with_their_pixels(view):
    image = torch.zeros(3, 200, 300, dtype=torch.uint8)
    image[:, 20:60, 210:280] = 255
    rows, columns = torch.where(view.pixels(image)[0] > 127)
    bright = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(
        view.boxes(np.array([[210.0, 20, 280, 60]]), (200, 300))[0], bright, atol=1
    )


@pytest.mark.parametrize("kind", ["faster_rcnn", "ssd"])
def test_every_kind_of_evidence_copes_without_a_detection(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("aldet.detectors.rcnn.decode.LEAST_SCORE", 1)
    monkeypatch.setattr("aldet.detectors.ssd.evidence.VALUED", 1)
    (found,) = gather(frozen(detector=kind), one_image(tmp_path), GIVES[kind] & ~Need.SPREADS)
    assert (len(found.features), len(found.samples[0].support), len(found.views)) == (0, 0, 4)
