import pytest
from ruamel.yaml import YAML

from aldet.records.errors import AldetError
from aldet.study.check import check
from aldet.study.folder import Study
from aldet.study.preset import preset_text
from aldet.study.settings import load_settings
from tests.writers import random_frames, voc


def edited(folder, old, new):
    text = preset_text("demo")
    assert old in text
    (folder / "params.yaml").write_text(text.replace(old, new, 1))
    return folder


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("utility: bald", "utility: blad", "Did you mean 'bald'"),
        ("aggregation: auto", "aggregation: median", "no aggregation 'median'.*p95"),
        ("selection: top_k", "selection: topk", "Did you mean 'top_k'"),
        ("epochs:", "epoch:", "train.epoch is not a setting of .* Did you mean 'epochs'"),
        ("seed: 0", "seed: abc", "seed is 'abc': should be a valid integer"),
        ("seed: 0", "seed: -1", "seed is -1"),
        ("seed: 0", "seed: 0\nseed: 1", "duplicate key"),
        ("batch: 32", "batch: 0", "acquire.batch is 0: should be greater than or equal to 1"),
        ("batch: 32", "batch: true", "acquire.batch is True"),
        ("c02: c01", "c02: c00", "cycles must each name the one before"),
        ("samples: 10", "samples: 1", "compares dropout samples"),
        (
            "samples: 10",
            "samples: 200",
            "score.samples is 200: should be less than or equal to 100",
        ),
        ("dropout: 0.125", "dropout: 0", "compares dropout samples"),
        ("strides: [8, 16]", "strides: [8, 32]", "strides must be consecutive"),
        ("frozen: 0", "frozen: 2", "would freeze random weights"),
        ("utility: bald", "utility: gmm", "set the detector to ssd"),
        ("head: plain", "head: eff", "set detector to ssd"),
        ("weights: none", "weights: coco", "fit only backbone resnet50"),
        ("weights: none", "weights: mine.pth", "put the file in weights/"),
        ("target_ap50: null", "target_ap50: 50", "less than or equal to 1"),
        ("path: aldet-build/generated", "path: nowhere", "nowhere does not exist"),
        ("path: aldet-build/", "path: data/", "set data.path to aldet-build/generated"),
        ("path: aldet-build/generated", "path: .", "no labels in a known layout"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, old, new, message):
    with pytest.raises(AldetError, match=message):
        check(Study.open(edited(tmp_path, old, new)))


def test_a_linked_folder_must_be_listed(tmp_path):
    labels = voc(tmp_path / "data", random_frames(0))
    labels.symlink_to(labels.rename(tmp_path / "elsewhere"))
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    study = Study.open(edited(tmp_path, "path: aldet-build/generated", "path: data"))
    with pytest.raises(AldetError, match=r'linked: \{"link1": "xml"\}'):
        check(study)


def test_a_rate_as_dvc_writes_it_is_a_number(tmp_path):
    rate = YAML().load(preset_text("demo"))["train"]["lr"]
    assert (
        load_settings(edited(tmp_path, f"lr: {rate}", "lr: 1e-05") / "params.yaml").train.lr == 1e-5
    )
