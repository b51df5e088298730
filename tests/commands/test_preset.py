import pytest
from PIL import Image

from aldet.commands.preset import write_preset
from aldet.records.errors import AldetError
from aldet.study.folder import Study
from aldet.study.prepare import prepare
from aldet.study.preset import preset_names, preset_settings, preset_text
from aldet.study.settings import load_settings
from tests.making import picture
from tests.writers import WRITERS, random_frames, voc


@pytest.mark.parametrize("name", preset_names())
def test_every_preset_is_whole_and_keeps_the_comments(name):
    assert preset_settings(name).utility in ("bald", "gmm", "recommended")
    text, demo = preset_text(name), preset_text("demo")
    if preset_settings(name).model.detector == "fewshot":  # its keys have comments of their own
        assert "dropout: 0.1  # of the head's input channels\n" in text
        text = preset_text(name, {"model": {"detector": "faster_rcnn"}})
    assert text.count("#") == demo.count("#")


def test_the_papers_protocol():
    s = preset_settings("bdd100k-3class")
    assert s.acquire.first + len(s.cycles) * s.acquire.batch == 30 * 512
    assert (s.train.epochs, s.train.batch, s.train.lr, s.score.samples) == (10, 20, 1e-5, 10)
    assert (s.model.backbone, s.model.weights, s.data.classes) == ("resnet50", "coco", "three")


def test_the_data_path_becomes_absolute_and_the_old_file_is_kept(tmp_path, monkeypatch):
    data = tmp_path / "my data #1: é"
    (data / "Annotations").mkdir(parents=True)
    (data / "Annotations/a.xml").touch()
    (tmp_path / "params.yaml").write_text("mine")
    monkeypatch.chdir(tmp_path)
    write_preset(tmp_path, "bccd", [data.relative_to(tmp_path)], cycles=2)
    settings = load_settings(tmp_path / "params.yaml")
    assert (settings.data.path, settings.cycles) == (str(data), {"c01": "c00", "c02": "c01"})
    assert (tmp_path / "params.yaml.bak").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [("bcd", None, "Did you mean 'bccd'"), ("bccd", None, "--data PATH"), ("bccd", "x", "exist")],
)
def test_a_refused_preset_writes_nothing(tmp_path, name, data, message):
    with pytest.raises(AldetError, match=message):
        write_preset(tmp_path, name, [tmp_path / data] if data else [])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", WRITERS)
def test_a_custom_study_is_sized_and_prepared_from_any_format(tmp_path, kind):
    labels = WRITERS[kind](tmp_path / "data", random_frames(0, count=40))
    (root := tmp_path / "study").mkdir()
    write_preset(root, "custom", [labels])
    prepare(study := Study.open(root))
    assert (len(study.manifest.pool), len(study.manifest.test)) == (32, 8)
    assert (study.settings.acquire.batch, study.data) == (2, tmp_path / "data")
    assert (study.settings.model.detector, study.settings.utility) == ("fewshot", "recommended")


@pytest.mark.parametrize("preset", ["custom", "bccd"])
def test_another_detector_gets_its_own_recipe(tmp_path, preset):
    labels = WRITERS["coco"](tmp_path / "data", random_frames(0, count=250))
    (root := tmp_path / "study").mkdir()
    detector = {"custom": "faster_rcnn", "bccd": "fewshot"}[preset]
    write_preset(root, preset, [labels], detector=detector)
    settings = Study.open(root).settings
    assert (settings.model.detector, settings.utility) == (detector, "recommended")
    if preset == "custom":
        assert settings.model.backbone == "resnet18" and max(settings.model.image_size) <= 120
    else:
        assert max(settings.model.image_size) == 448


def test_hand_edits_survive_any_number_of_presets(tmp_path):
    for edit in ("first", "second", "first"):
        (tmp_path / "params.yaml").write_text(edit)
        write_preset(tmp_path, "demo")
        write_preset(tmp_path, "demo", cycles=1)
    kept = [file.read_text() for file in sorted(tmp_path.glob("params.yaml.bak*"))]
    assert kept == ["first", preset_text("demo"), "second"]


def test_every_given_data_set_is_used(tmp_path):
    parts = [
        WRITERS[kind](tmp_path / f"data/{seed}", random_frames(seed, count=20))
        for seed, kind in enumerate(list(WRITERS)[:2])
    ]
    for seed, image in enumerate(tmp_path.rglob("*.jpg")):
        picture(image, Image.open(image).size, seed)
    write_preset(tmp_path, "custom", parts)
    prepare(study := Study.open(tmp_path))
    assert (len(study.manifest.pool), len(study.manifest.test)) == (32, 8)
    with pytest.raises(AldetError, match="from one folder"):
        write_preset(tmp_path, "voc0712", parts)


def test_data_among_the_built_files_is_refused(tmp_path):
    labels = voc(tmp_path / "aldet-build/generated", random_frames(0, count=20))
    with pytest.raises(AldetError, match="where runs delete files"):
        write_preset(tmp_path, "custom", [labels])
