"""Files that versions 0.1.0 and 0.2.0 wrote, in formats 1 and 2, must open whole."""

import json
from pathlib import Path

import msgspec
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from aldet.detectors.model import Model
from aldet.labelling.batch import Batch
from aldet.records.files import load
from aldet.records.results import Run
from aldet.report.arms import group
from aldet.report.verdicts import judge
from aldet.study.folder import Selection
from aldet.study.settings import load_settings

STORED = {number: Path(__file__).parents[1] / f"stored/format{number}" for number in (1, 2)}
each_format = pytest.mark.parametrize("number", STORED)


@each_format
@pytest.mark.parametrize(
    ("name", "kind"), [("run.json", Run), ("c01.json", Selection), ("batch.json", Batch)]
)
def test_a_record_keeps_every_value(number, name, kind):
    again = json.loads(msgspec.json.encode(load(STORED[number] / name, kind)))
    stored = json.loads((STORED[number] / name).read_bytes())
    assert among(again | {"format": number}, stored) == stored


def among(value, like):
    """Without the fields that later formats added."""
    if isinstance(like, dict):
        return {key: among(value[key], each) for key, each in like.items()}
    if isinstance(like, list):
        return [among(*pair) for pair in zip(value, like, strict=True)]
    return value


@each_format
def test_a_run_can_be_judged(number):
    (verdict,) = judge(group([(load(STORED[number] / "run.json", Run), "")]))
    assert set(verdict.area) == {"images", "boxes"}


def test_settings_mean_what_they_meant():
    s = load_settings(STORED[1] / "params.yaml")
    assert (s.acquire.unit, s.model.precision, s.train.micro_batch) == ("images", "float32", 4)
    recorded = load(STORED[2] / "run.json", Run).settings
    assert among(load_settings(STORED[2] / "params.yaml").model_dump(), recorded) == recorded


@each_format
def test_a_model_keeps_its_weights_and_detects(finished, number):
    model = Model.open(path := STORED[number] / "model.safetensors")
    assert_close(model.detector.network(model.checkpoint).state_dict(), load_file(path))
    assert len(next(model.detect(finished.images("val"))).boxes)


def test_an_ssd_gives_the_scores_that_it_gave(finished):
    found = next(Model.open(STORED[2] / "model.safetensors").detect(finished.images("val")))
    assert found.scores[:3] == pytest.approx([0.145898, 0.145774, 0.145476], abs=1e-5)
