from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from aldet.datasets.raw import RawBox
from aldet.evaluation import resampling
from aldet.evaluation.evaluate import evaluate
from aldet.evaluation.resampling import RESAMPLES, image_weights, resample, weighted_ap
from aldet.records.files import decode, encode
from aldet.records.labels import Labels
from aldet.records.predictions import Predictions
from aldet.records.results import Run
from aldet.study.collect import collect
from benchmarks.made_up import made_up_labels, made_up_predictions
from tests.making import labels_of, predictions_of

BOX, FAR = (0, 0, 10, 10), (50, 50, 60, 60)


def scenes(images, seed):
    rng = np.random.default_rng(seed)
    labels = made_up_labels(np.full((images, 2), (1280, 720)), rng)
    crowd, difficult = rng.random((2, len(labels.boxes))) < 0.1
    labels = replace(labels, crowd=crowd, difficult=difficult, attributes={}, flags={})
    return labels, made_up_predictions(labels, 50, rng)


def repeated(labels, p, copies):
    """The same data, with each image there as often as `copies` says."""
    source = np.repeat(np.arange(len(copies)), copies)

    def rows(of):
        each = [np.flatnonzero(of.image == image) for image in source]
        return np.repeat(np.arange(len(source)), list(map(len, each))), np.concatenate(each)

    ids, (image, true), (where, found) = list(map(str, range(len(source)))), rows(labels), rows(p)
    columns = [getattr(labels, name)[true] for name in ("boxes", "classes", "crowd", "difficult")]
    return (
        Labels(ids, labels.class_names, {}, image, *columns, {}),
        Predictions(ids, where, p.boxes[found], p.classes[found], p.scores[found]),
    )


@pytest.mark.parametrize("most", [1, 3])
def test_a_whole_weight_counts_an_image_that_often(most, monkeypatch):
    monkeypatch.setattr(resampling, "AT_ONCE", 7)
    labels, found = scenes(20, seed=0)
    copies = np.random.default_rng(1).integers(1, most + 1, 20)
    weighted = weighted_ap(labels, found, copies[:, None].astype(float))
    expected = evaluate(*repeated(labels, found, copies)).classes
    assert list(weighted) == list(expected)
    for name, ap in weighted.items():
        # COCO's recalls are rounded, so a few of them lie just past the hit that reaches them.
        assert (ap[0, 0], ap.mean()) == approx((expected[name].ap50, expected[name].ap), abs=2e-3)


def test_voc_takes_eleven_recalls():
    labels = labels_of([RawBox("a", BOX)], [RawBox("a", FAR)])
    found = predictions_of(labels, (0, 0, 0.9, *BOX))
    ap = weighted_ap(labels, found, np.array([[1.0, 3.0], [1.0, 1.0]]), "voc07")["a"]
    assert ap[0] == approx([6 / 11, 8 / 11])


def test_perfect_and_absent_detections_do_not_vary():
    labels = labels_of(*[[RawBox("a", BOX)]] * 30)
    perfect = predictions_of(labels, *((image, 0, 1 - image / 50, *BOX) for image in range(30)))
    assert resample(labels, perfect)[0].values("ap").tolist() == [1] * RESAMPLES
    assert resample(labels, predictions_of(labels))[1]["a"].values("ap50").max() == 0
    assert resample(labels_of([]), predictions_of(labels_of([]))) == (None, {})


def test_the_weights_never_change():
    """Stored runs are paired through them."""
    assert image_weights(2)[0, :2] == approx([0.79587451, 1.25593076])


def test_a_run_keeps_every_cycles_resamples_and_the_last_ones_classes(finished):
    run = collect(finished)
    *earlier, last = (cycle.evaluation for cycle in decode(encode(run), Run, "run").cycles)
    assert {len(each.resampled.values("ap50")) for each in [*earlier, last]} == {RESAMPLES}
    assert list(last.resampled_classes) == list(last.classes)
    assert not any(each.resampled_classes for each in earlier)
