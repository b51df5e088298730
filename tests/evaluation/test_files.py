import json
import shutil
from dataclasses import replace

import pytest
from pytest import approx

from aldet.evaluation.files import evaluate_files
from aldet.records.errors import AldetError
from tests.making import SHARED, needs_real_data
from tests.writers import WRITERS, coco, megadetector, put, random_frames, scalabel, voc, yolo

FRAMES = random_frames(1, 8)
PERFECT = [replace(f, boxes=[box._replace(score=0.9) for box in f.boxes]) for f in FRAMES[::-1]]


@pytest.mark.parametrize(
    "detections", [lambda r, f: coco(r, f, first_id=7), scalabel, yolo, megadetector]
)
@pytest.mark.parametrize("labels", WRITERS)
def test_any_labels_match_any_detections_by_name(tmp_path, labels, detections):
    paths = WRITERS[labels](tmp_path / "a", FRAMES), detections(tmp_path / "b", PERFECT)
    shutil.rmtree(tmp_path / "b/images")
    result, _ = evaluate_files(*paths)
    assert (result.overall.ap, result.overall.boxes) == (
        approx(1),
        sum(len(f.boxes) for f in FRAMES),
    )


def test_bare_results_take_their_ids_from_coco_labels_and_from_no_others(tmp_path):
    results = json.loads(coco(tmp_path / "b", PERFECT[::-1]).read_text())["annotations"]
    path = put(tmp_path / "results.json", results)
    assert evaluate_files(coco(tmp_path / "a", FRAMES), path)[0].overall.ap == approx(1)
    with pytest.raises(AldetError, match="is about other images"):
        evaluate_files(voc(tmp_path / "c", FRAMES), path)
    put(path, [row | {"image_id": FRAMES[row["image_id"]].name} for row in results])
    with pytest.raises(AldetError, match="--detector-classes"):
        evaluate_files(yolo(tmp_path / "d", FRAMES), path)


def test_images_without_detections_are_misses(tmp_path):
    labels = coco(tmp_path / "a", FRAMES)
    assert evaluate_files(labels, put(tmp_path / "none.json", []))[0].overall.ap50 == 0
    result, notes = evaluate_files(labels, scalabel(tmp_path / "b", PERFECT[-1:]))
    assert result.shares["TPgt"] == approx(len(FRAMES[0].boxes) / result.overall.boxes)
    assert "Note: 7 labelled images have no detection" in notes.lines()


def test_labels_in_place_of_detections_are_refused(tmp_path):
    with pytest.raises(AldetError, match="confidence None"):
        evaluate_files(coco(tmp_path, FRAMES), coco(tmp_path, FRAMES))


@needs_real_data
def test_the_official_bdd100k_scores_from_the_files():
    result, _ = evaluate_files(
        *(SHARED / "bdd100k-eval" / f"{n}.json" for n in ("labels", "detections"))
    )
    assert (result.overall.ap, result.overall.ap50) == approx((0.340294, 0.553239), abs=1e-6)


@needs_real_data
def test_voc100s_detections_score_alike_against_three_formats():
    folder = SHARED / "voc100"
    first, *others = (
        evaluate_files(folder / name, folder / "detections.json")[0].overall.ap50
        for name in ("coco.json", "cvat", "yolo")
    )
    assert first > 0.5
    assert others == approx([first] * 2, abs=1e-3)


def test_class_ids_that_are_one_off_are_refused(tmp_path):
    content = json.loads((path := coco(tmp_path / "c", FRAMES)).read_text())
    rows = [a | {"category_id": a["category_id"] + 1, "score": 1} for a in content["annotations"]]
    with pytest.raises(AldetError, match="one off"):
        evaluate_files(path, put(tmp_path / "results.json", rows))


def test_an_empty_folder_of_yolo_detections_gives_zero(tmp_path):
    (tmp_path / "found").mkdir()
    assert evaluate_files(yolo(tmp_path / "a", FRAMES), tmp_path / "found")[0].overall.ap50 == 0
