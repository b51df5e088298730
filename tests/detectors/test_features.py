"""The store of a frozen backbone's maps, and the views of an image."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from aldet.detectors import features
from aldet.detectors.families import FAMILIES
from aldet.detectors.networks.inputs import pixels_of
from aldet.detectors.networks.stored import stored_bodies
from aldet.detectors.networks.views import VIEWS
from aldet.records.errors import AldetError
from aldet.records.evidence import Need
from aldet.runtime import store
from tests.detectors.making import evidence_of, one_image, start
from tests.making import tiny_settings


def frozen(seed=0, **model):
    settings = tiny_settings(model={"weights": "a file"} | model).model
    return start(settings, ["a", "b"], seed).eval().requires_grad_(False)


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("ALDET_FEATURES", str(tmp_path / "store"))


def served(detector, images):
    (body,) = stored_bodies(detector, images, [[0]])
    assert_close(body, detector.body_features([pixels_of(detector, images, 0)]), rtol=0, atol=0)


def test_maps_of_other_weights_settings_images_or_code_are_never_served(tmp_path, monkeypatch):
    images = one_image(tmp_path)
    others = [{"image_size": [96, 54]}, {"strides": [4, 8]}, {"image_size": [128, 68]}]
    for detector in [frozen(), frozen(), frozen(seed=1), *(frozen(**each) for each in others)]:
        served(detector, images)
    served(frozen(), one_image(tmp_path, seed=1))
    monkeypatch.setattr(features, "code_digest", lambda _: "edited")
    served(frozen(), one_image(tmp_path))
    assert len(list(tmp_path.glob("store/*"))) == 7
    served(frozen(precision="mixed"), images)
    renormalised = frozen()
    renormalised.mean += 0.1
    served(renormalised, images)


def test_stored_maps_are_not_computed_again(tmp_path):
    served(network := frozen(), images := one_image(tmp_path))
    network.body_features = None
    (body,) = stored_bodies(network, images, [[0, 0]])
    assert [level.shape for level in body.values()] == [(2, 48, 10, 16), (2, 96, 5, 8)]


@pytest.mark.parametrize("kept", [-4, 20, 0])
def test_a_cut_off_file_is_made_again(tmp_path, kept):
    served(frozen(), images := one_image(tmp_path))
    (file,) = tmp_path.glob("store/*")
    file.write_bytes((whole := file.read_bytes())[:kept])
    served(frozen(), images)
    assert file.read_bytes() == whole


def test_an_image_that_changed_under_a_run_is_not_stored(tmp_path):
    images, _ = one_image(tmp_path), one_image(tmp_path, seed=1)
    with pytest.raises(AldetError, match="has changed since it was listed"):
        served(frozen(), images)


def test_a_nearly_full_disk_only_slows_it_down(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "LEAVE_FREE", 1)
    served(frozen(), one_image(tmp_path))
    assert not list(tmp_path.glob("store/*"))


@pytest.mark.parametrize("kind", ["faster_rcnn", "ssd"])
def test_stored_maps_give_the_same_detections(tmp_path, kind):
    asked = frozen(detector=kind), one_image(tmp_path), Need.DETECTIONS, 2
    (plain,), (stored,) = evidence_of(*asked), evidence_of(*asked, stored=True)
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
    monkeypatch.setattr("aldet.detectors.rcnn.decode.LEAST_CONFIDENCE", 1)
    monkeypatch.setattr("aldet.detectors.ssd.evidence.LEAST_CONFIDENCE", 1)
    (found,) = evidence_of(
        frozen(detector=kind), one_image(tmp_path), FAMILIES[kind].gives & ~Need.SPREADS
    )
    assert (len(found.features), len(found.samples[0].support), len(found.views)) == (0, 0, 4)
