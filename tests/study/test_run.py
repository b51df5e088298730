import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from aldet import api
from aldet.labelling.defaults import NEAR
from aldet.records.boxes import xywh
from aldet.records.errors import AldetError
from aldet.records.files import load
from aldet.records.results import Examples, Run
from aldet.study import report
from aldet.study.annotate import annotate
from aldet.study.conclude import conclude
from aldet.study.folder import Offer, Scores, Study
from aldet.study.prepare import prepare
from aldet.study.preset import preset_names, preset_settings, preset_text
from aldet.study.run import run_study
from aldet.study.score import score
from aldet.study.select import select
from aldet.study.train import train
from tests.making import TINY, tiny_settings
from tests.writers import put


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "draw_all", lambda *_, **__: [])  # most of a tiny run's time
    return lambda **changes: run_study(Study(tmp_path, tiny_settings(**changes)))


def batches(run):
    return [cycle.batch for cycle in run.cycles]


def test_the_pools_difficulty_can_be_left_out(copy, monkeypatch):
    monkeypatch.setattr(report, "draw_all", lambda results, *_, **__: drawn.append(results))
    study, drawn = replace(copy, settings=tiny_settings(evaluate={"difficulty": False})), []
    conclude(study)
    report.report(study)
    assert drawn[0].difficulty is None


def test_a_run_records_its_cycles(finished):
    run = load(finished.root / "metrics/run.json", Run)
    assert [cycle.images for cycle in run.cycles] == [6, 10]
    assert len({*run.cycles[0].batch, *run.cycles[1].batch}) == 10
    assert run.cycles[1].boxes == sum(sum(c.histograms["class"].values()) for c in run.cycles)
    attributes = {"weather", "scene", "timeofday", "occluded", "truncated"}
    assert set(run.pool_histograms) == {"class", "size", *attributes}
    assert "generated" in run.data
    assert json.loads((finished.root / "metrics/summary.json").read_text())["images"] == 10


def test_the_pictures_show_what_was_scored(finished):
    examples = load(finished.built("final/examples.json"), Examples).examples
    assert [each.image for each in examples if each.highest] == finished.selection(1).batch[:3]
    for each in examples:
        assert np.mean(each.utilities) == pytest.approx(each.score, abs=1e-4)


def test_the_seed_decides_the_selections(finished, run):
    first = load(finished.root / "metrics/run.json", Run)
    assert batches(run()) == batches(first)
    assert batches(run(seed=1))[0] != batches(first)[0]


def test_scrambling_the_pools_labels_changes_no_score(finished, copy):
    file, paid = copy.data / "labels/det_20/det_train.json", copy.selection(0).labelled
    frames = json.loads(file.read_text())
    unpaid = [frame for frame in frames[:-6] if frame["name"].removesuffix(".jpg") not in paid]
    labels = [frame["labels"] for frame in unpaid]
    for frame, others in zip(unpaid, labels[1:] + labels[:1], strict=True):
        frame["labels"] = others
    file.write_text(json.dumps(frames))
    prepare(copy)
    assert copy.labels_file("pool").read_bytes() != finished.labels_file("pool").read_bytes()
    annotate(copy, 0)
    shutil.rmtree(copy.built("labels"))
    train(copy, 0)
    score(copy, 1)
    assert load(copy.scores_file(1), Scores).scores == load(finished.scores_file(1), Scores).scores


def test_a_pool_that_runs_out_ends_the_run(run):
    result = run(cycles=4, acquire={"batch": 8})
    assert ([cycle.images for cycle in result.cycles], result.ended) == (
        [6, 14, 18],
        "the pool ran out",
    )


def test_a_target_that_is_reached_ends_the_run(run):
    result = run(cycles=2, stop={"target_ap50": 1e-6}, train={"min_steps": 60})
    assert len(result.cycles) == 1
    assert "reached the target" in result.ended


def test_the_pretrained_model_can_choose_the_first_batch(finished, run):
    result = run(cycles=0, acquire={"first_by": "model"})
    assert result.cycles[0].seconds.score > 0
    assert result.cycles[0].batch != finished.selection(0).batch


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"split": {"test": 24}}, "leaves none for the pool"),
        ({"evaluate": {"skip_classes": ["cat"]}}, "Did you mean 'car'"),
        ({"generate": {"val": 0}, "stop": {"target_ap50": 0.5}}, "need a validation split"),
    ],
)
def test_settings_that_do_not_fit_the_data_stop_before_training(run, tmp_path, changes, message):
    with pytest.raises(AldetError, match=message):
        run(**changes)
    assert not (tmp_path / "aldet-build/models").exists()


def test_divergence_leaves_no_model(copy):
    with pytest.raises(AldetError, match="no model was saved"):
        train(replace(copy, settings=tiny_settings(train={"lr": 1e12})), 0)
    assert not copy.model_file(0).exists()


@pytest.mark.parametrize("name", ["gain", "ppal", "bald"])
def test_a_study_and_select_order_a_pool_alike(copy, tmp_path, name):
    study = replace(copy, settings=tiny_settings(utility=name))
    score(study, 1)
    select(study, 1)
    offer, images = load(study.offer_file(1), Offer), study.images("pool")
    (pool := tmp_path / "pool").mkdir()
    for image in images.images:
        shutil.copy(images.root / image.file, pool / f"{image.id}.jpg")
    labelled = study.labels(0)
    content = {
        "categories": [{"id": n, "name": each} for n, each in enumerate(labelled.class_names)],
        "images": [{"id": n, "file_name": f"{each}.jpg"} for n, each in enumerate(labelled.ids)],
        "annotations": [
            {"image_id": int(image), "category_id": int(kind), "bbox": box.tolist()}
            for image, kind, box in zip(
                labelled.image, labelled.classes, xywh(labelled.boxes), strict=True
            )
        ],
    }
    batch = api.select(
        pool,
        tmp_path / "round",
        labels=put(tmp_path / "labels.json", content),
        model=study.model_file(0),
        params=put(tmp_path / "params.yaml", preset_text("demo", TINY)),
        strategy=name,
        images=4,
        near=0,
        seed=study.seed(1, "score"),
    )
    assert [pick.image for pick in batch.picks] == [f"{each}.jpg" for each in offer.images[:4]]
    assert [pick.score for pick in batch.picks] == pytest.approx(offer.scores[:4], rel=1e-3)


@pytest.mark.parametrize("near", [None, 0.2])
def test_with_near_the_annotator_skips_copies_and_leaves_lookalikes_for_last(copy, near):
    study = replace(copy, settings=tiny_settings(acquire={"near": near, "batch": 99}))
    offered, images = load(study.offer_file(1), Offer).images, study.images("pool")
    path = {image.id: images.root / image.file for image in images.images}
    labelled = path[study.selection(0).batch[0]]
    shutil.copy(labelled, path[offered[0]])
    Image.open(labelled).save(path[offered[1]], quality=50)
    annotate(study, 1)
    assert study.selection(1).batch == ([*offered[2:], offered[1]] if near else offered)
    assert study.labelled(1).last == "the pool ran out"


def test_only_a_study_of_ones_own_data_treats_lookalikes_as_select_does():
    near = {name: preset_settings(name).acquire.near for name in preset_names()}
    assert {name: each for name, each in near.items() if each is not None} == {"custom": NEAR}
