"""The second paper's presets, shortened, on miniature data in the real layouts."""

import json
from dataclasses import replace

import pytest

from aldet.commands.grid import plan
from aldet.commands.preset import write_preset
from aldet.datasets.splits import make_splits
from aldet.records.errors import AldetError
from aldet.report import results_table
from aldet.report.arms import group
from aldet.report.figures.curves import learning_curves
from aldet.report.published import published_curve
from aldet.study import report
from aldet.study.folder import Study
from aldet.study.preset import preset_settings
from aldet.study.run import run_study
from benchmarks.made_up import made_up_run
from tests.writers import coco, put, random_frames, voc

SHORT = {
    "cycles": 2,
    "acquire": {"first": 2, "batch": 2},
    "stop": {"images": 3},
    "model": {"weights": "none"},
    "train": {"epochs": 1, "min_steps": 0, "batch": 2},
}
LIGHT = {"model": {"backbone": "tiny", "image_size": [96, 96], "anchors": [[16], [32], [48, 64]]}}


def frames(prefix, count):
    with_boxes = [frame for frame in random_frames(count, 40) if frame.boxes]
    return [replace(f, name=f"{prefix}{i}.jpg") for i, f in enumerate(with_boxes[:count])]


def devkit(root):
    for year, splits in {"2007": ("train", "val", "test"), "2012": ("train", "val")}.items():
        folder, lists = root / f"VOC{year}", {s: frames(f"{year}_{s}", 2) for s in splits}
        voc(folder, [frame for split in lists.values() for frame in split])
        (folder / "xml").rename(folder / "Annotations")
        (folder / "images").rename(folder / "JPEGImages")
        for name, listed in (lists | {"trainval": lists["train"] + lists["val"]}).items():
            put(folder / f"ImageSets/Main/{name}.txt", "".join(f.name[:-4] + "\n" for f in listed))
        put(folder / "ImageSets/Main/train_val.txt", "not_an_image -1\n")  # for the class train


def coco_download(root):
    for split, count in {"train2014": 5, "val2017": 2}.items():
        some = frames(f"COCO_{split}_", count)
        some[0] = replace(some[0], boxes=[])
        coco(root, some, first_id=1).rename(root / f"annotations/instances_{split}.json")
        (root / "images").rename(root / split)


@pytest.mark.parametrize(
    ("name", "layout", "pool"),
    [("voc07", devkit, 4), ("voc0712", devkit, 8), ("coco", coco_download, 4)],
)
def test_a_shortened_cycle(tmp_path, monkeypatch, name, layout, pool):
    """The presets share their network, which is slow to run, so only voc07 runs it."""
    monkeypatch.setattr(report, "draw_all", lambda *_, **__: [])
    layout(tmp_path / "download")
    (root := tmp_path / "study").mkdir()
    write_preset(root, name, [tmp_path / "download"])
    data = {"data": {"path": Study.open(root).settings.data.path}}
    study = Study(root, preset_settings(name, SHORT, data, {} if name == "voc07" else LIGHT))
    run = run_study(study)
    assert (run.pool_images, len(study.manifest.test), run.strategy) == (pool, 2, "gmm")
    assert ([cycle.images for cycle in run.cycles], run.ended) == ([2, 3], "the budget is spent")
    parameters = json.loads((root / "metrics/run.json").read_text())["parameters"]
    assert (parameters > 22_943_936) == (name == "voc07")
    own, shared = (preset_settings(each).model for each in (name, "voc07"))
    assert own.model_dump(exclude={"anchors"}) == shared.model_dump(exclude={"anchors"})
    assert list(map(len, own.anchors)) == list(map(len, shared.anchors))


def test_voc07_without_its_test_archive_is_refused(tmp_path):
    devkit(tmp_path)
    (tmp_path / "VOC2007/ImageSets/Main/test.txt").unlink()
    with pytest.raises(AldetError, match="VOCtest_06-Nov-2007"):
        make_splits(tmp_path / "VOC2007", "data", preset_settings("voc07").split)


def on_voc0712(strategy, **changes):
    settings = preset_settings("voc0712", changes).model_dump()
    return replace(made_up_run(strategy, 0, [0.5, 0.6]), settings=settings, pool_images=16_551)


def test_a_published_curve_is_drawn_only_for_its_protocol_and_marked_as_quoted():
    images, ap50 = published_curve(on_voc0712("gmm", acquire={"batch": 3000}))
    assert (images, ap50[-1]) == ([1000, 4000, 7000, 10_000], pytest.approx(0.755))
    assert published_curve(on_voc0712("gmm", model={"components": 2})) == ([], [])
    assert published_curve(on_voc0712("random", model={"head": "gmm"})) == ([], [])
    assert published_curve(on_voc0712("gmm", train={"epochs": 1})) == ([], [])
    assert published_curve(made_up_run("gmm", 0, [0.5])) == ([], [])
    chart = learning_curves(group([(on_voc0712("mc25"), "")]), [], "images")
    assert chart.table["strategy"].value_counts().to_dict() == {"mc25 (quoted)": 10, "mc25": 2}
    assert chart.figure.axes[0].get_legend_handles_labels()[1] == ["mc25", "mc25 (quoted)"]


def test_a_sweep_on_all_labels_runs_every_seed_and_is_tabulated():
    sweep = {"model.head": ["gmm"], "model.components": [1, 2]}
    assert len(plan(preset_settings("voc07"), ["ceiling"], [0, 1, 2], sweep)) == 6
    arms = group(
        [(made_up_run("all labels", n, [p]), "K=2") for n, p in enumerate([0.3, 0.6, 0.9])]
    )
    assert results_table.models(arms).rows == [
        ["all labels, K=2", "60.0 ± 30.0", "20.0 ± 10.0", "1.00", "10.0 ± 0.0", ""]
    ]
